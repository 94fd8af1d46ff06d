//! The user's own request: JSON in which some strings stand for the inputs.

use std::path::Path;

use serde_json::Value;

use crate::data::{Images, Inputs, Table};
use crate::error::refuse;
use crate::support::files;
use crate::target::http::credentials::Secrets;
use crate::target::http::input_format::InputFormat;
use crate::{Error, Result};

const BATCH_SLOTS: [&str; 3] = ["rows", "records", "pngs"];
const SINGLE_SLOTS: [&str; 3] = ["row", "record", "png"];
const CELL_PREFIX: &str = "cell:";
const CELLS_PREFIX: &str = "cells:";

pub struct Template {
    json: Value,
    /// A slot is a string such as `{{rows}}`. These are the names between the braces.
    slots: Vec<String>,
}

impl Template {
    /// The environment variables in its other strings are filled in, and become secrets.
    pub fn read(path: &Path, secrets: &Secrets) -> Result<Self> {
        let mut json: Value = serde_json::from_str(&files::read_text(path)?).map_err(|cause| {
            Error::in_file(path, format_args!("it is not JSON ({cause}); put each {{{{slot}}}} in quotes"))
        })?;
        let mut slots = Vec::new();
        for_each_string(&mut json, &mut |text| {
            if slot_name(text).is_none() {
                *text = secrets.expand("the template", text.as_str().expect("it is a string"))?.into();
            }
            if let Some(name) = slot_name(text) {
                slots.push(name);
            }
            Ok(())
        })?;

        let holds_inputs = |name: &String| {
            BATCH_SLOTS.contains(&name.as_str()) || name.starts_with(CELLS_PREFIX) || holds_one_input(name)
        };
        let are_all_known = slots.iter().all(|name| holds_inputs(name) || name == "columns");
        if !are_all_known || !slots.iter().any(holds_inputs) {
            let known = "{{rows}}, {{records}}, {{pngs}}, {{cells:COLUMN}}, {{row}}, {{record}}, {{png}} or {{cell:COLUMN}}";
            let cause = format!(
                "its inputs must be strings that are just {known}, and its only other slot is {{{{columns}}}}"
            );
            return Err(Error::in_file(path, cause));
        }
        Ok(Self { json, slots })
    }

    pub fn takes_one_input(&self) -> bool {
        self.slots.iter().any(|name| holds_one_input(name))
    }

    pub fn takes_floats(&self) -> bool {
        !self.slots.iter().any(|name| name.starts_with("png"))
    }

    /// Inputs go in as JSON values, so no cell can break out of its string.
    pub fn fill(&self, inputs: &Inputs, format: &InputFormat) -> Result<Value> {
        let mut request = self.json.clone();
        for_each_string(&mut request, &mut |text| {
            if let Some(name) = slot_name(text) {
                let mut values = slot_values(&name, inputs, format)?;
                *text = if holds_one_input(&name) { values.swap_remove(0) } else { values.into() };
            }
            Ok(())
        })?;
        Ok(request)
    }
}

/// The list that the slot `name` stands for. A slot for one input takes the first item.
fn slot_values(name: &str, inputs: &Inputs, format: &InputFormat) -> Result<Vec<Value>> {
    match (inputs, name) {
        (Inputs::Table(_) | Inputs::Images(_), "rows" | "row") => format.lists(inputs),
        (Inputs::Table(table), "records" | "record") => format.records(table),
        (Inputs::Table(table), "columns") => Ok(table.columns().into_iter().map(Value::from).collect()),
        (Inputs::Table(table), _) if let Some((_, column)) = name.split_once(':') => {
            cells_of_column(format.lists(inputs)?, table, column.trim())
        }
        (Inputs::Images(images), "pngs" | "png") => pngs_in_base64(images, format),
        (Inputs::Table(_) | Inputs::Images(_), _) => {
            refuse!("the template's {{{{{name}}}}} is not for {}", inputs.kind().defaults().plural)
        }
    }
}

fn cells_of_column(rows: Vec<Value>, table: &Table, column: &str) -> Result<Vec<Value>> {
    let position = table.schema().position(column)?;
    Ok(rows.into_iter().map(|mut row| row[position].take()).collect())
}

/// They are JPEG files if `image_format` says so.
fn pngs_in_base64(images: &Images, format: &InputFormat) -> Result<Vec<Value>> {
    (0..images.len()).map(|index| format.image_in_base64(images, index)).collect()
}

fn holds_one_input(name: &str) -> bool {
    SINGLE_SLOTS.contains(&name) || name.starts_with(CELL_PREFIX)
}

fn slot_name(text: &Value) -> Option<String> {
    let between_braces = text.as_str()?.strip_prefix("{{")?.strip_suffix("}}")?;
    Some(between_braces.trim().to_owned())
}

fn for_each_string(json: &mut Value, visit: &mut impl FnMut(&mut Value) -> Result<()>) -> Result<()> {
    match json {
        Value::String(_) => visit(json),
        Value::Array(items) => items.iter_mut().try_for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| for_each_string(field, visit)),
        _ => Ok(()),
    }
}
