//! The user's own request: JSON in which some strings stand for the inputs.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::data::Inputs;
use crate::error::refuse;
use crate::support::files;
use crate::target::http::input_format;
use crate::target::http::input_format::Cells;
use crate::target::http::secrets::Secrets;
use crate::{Error, Result};

const BATCHES: [&str; 3] = ["rows", "records", "pngs"];
const SINGLES: [&str; 3] = ["row", "record", "png"];
const CELL: &str = "cell:";

pub struct Template {
    json: Value,
    /// The names between the braces.
    slots: Vec<String>,
}

impl Template {
    pub fn of(json: Value) -> Self {
        let (mut slots, mut json) = (Vec::new(), json);
        let note = &mut |text: &mut Value| {
            slots.extend(slot(text));
            Ok(())
        };
        each_string(&mut json, note).expect("noting cannot fail");
        Self { json, slots }
    }

    pub fn read(path: &Path, secrets: &mut Secrets) -> Result<Self> {
        let mut json: Value = serde_json::from_str(&files::read_text(path)?).map_err(|cause| {
            Error::in_file(path, format_args!("it is not JSON ({cause}); put each {{{{slot}}}} in quotes"))
        })?;
        each_string(&mut json, &mut |text| {
            if slot(text).is_none() {
                *text = secrets.expand("the template", text.as_str().expect("it is a string"))?.into();
            }
            Ok(())
        })?;
        let template = Self::of(json);
        let holds_inputs = |name: &String| BATCHES.contains(&name.as_str()) || is_single(name);
        if !template.slots.iter().any(holds_inputs)
            || !template.slots.iter().all(|name| holds_inputs(name) || name == "columns")
        {
            let forms = "{{rows}}, {{records}}, {{pngs}}, {{row}}, {{record}}, {{png}} or {{cell:COLUMN}}";
            return Err(Error::in_file(
                path,
                format_args!(
                    "its inputs must be strings that are just {forms}, and its only other slot is {{{{columns}}}}"
                ),
            ));
        }
        Ok(template)
    }

    pub fn takes_one_input(&self) -> bool {
        self.slots.iter().any(|name| is_single(name))
    }

    pub fn takes_floats(&self) -> bool {
        !self.slots.iter().any(|name| name.starts_with("png"))
    }

    /// Inputs go in as JSON values, so no cell can break out of its string.
    pub fn fill(&self, inputs: &Inputs, cells: &Cells) -> Result<Value> {
        let mut request = self.json.clone();
        each_string(&mut request, &mut |text| {
            let Some(name) = slot(text) else { return Ok(()) };
            let mut each: Vec<Value> = match (name.as_str(), inputs) {
                ("rows" | "row", _) => cells.lists(inputs)?,
                ("records" | "record", Inputs::Table(table)) => cells.records(table)?,
                ("columns", Inputs::Table(table)) => table.columns().into_iter().map(Value::from).collect(),
                ("pngs" | "png", Inputs::Images(images)) => {
                    let encode = |index| Ok(BASE64_STANDARD.encode(input_format::png(images, index)?).into());
                    (0..images.len()).map(encode).collect::<Result<_>>()?
                }
                (name, Inputs::Table(table)) if name.starts_with(CELL) => {
                    vec![cells.lists(inputs)?[0][table.schema().position(name[CELL.len()..].trim())?].take()]
                }
                _ => refuse!("the template's {{{{{name}}}}} is not for {}", inputs.kind().defaults().plural),
            };
            *text = if is_single(&name) { each.swap_remove(0) } else { each.into() };
            Ok(())
        })?;
        Ok(request)
    }
}

fn is_single(name: &str) -> bool {
    SINGLES.contains(&name) || name.starts_with(CELL)
}

fn slot(text: &Value) -> Option<String> {
    Some(text.as_str()?.strip_prefix("{{")?.strip_suffix("}}")?.trim().to_owned())
}

fn each_string(json: &mut Value, visit: &mut impl FnMut(&mut Value) -> Result<()>) -> Result<()> {
    match json {
        Value::String(_) => visit(json),
        Value::Array(items) => items.iter_mut().try_for_each(|item| each_string(item, visit)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| each_string(field, visit)),
        _ => Ok(()),
    }
}
