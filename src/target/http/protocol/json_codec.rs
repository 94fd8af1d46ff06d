//! The protocols that are plain JSON: `v1`, `mlflow`, `torchserve`, and the user's own.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use serde_json_path::JsonPath;

use super::template::Template;
use super::{Heard, Wire};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::Cells;
use crate::target::http::options::{Dialect, Protocol};
use crate::target::http::prediction::Said;
use crate::target::http::secrets::Secrets;
use crate::target::http::{input_format, prediction};

pub struct Json {
    protocol: Protocol,
    template: Option<Template>,
    paths: Paths,
    /// From the first object or list on, plain text is an error page and no label.
    speaks_json: AtomicBool,
}

struct Paths {
    label: Option<JsonPath>,
    scores: Option<JsonPath>,
    version: Option<JsonPath>,
}

/// A JSONPath, which may be typed without its `$`.
pub fn path(flag: &str, typed: Option<&String>) -> Result<Option<JsonPath>> {
    let Some(typed) = typed else { return Ok(None) };
    let root = if typed.starts_with('$') {
        ""
    } else if typed.starts_with(['[', '.']) {
        "$"
    } else {
        "$."
    };
    match JsonPath::parse(&format!("{root}{typed}")) {
        Ok(path) => Ok(Some(path)),
        Err(cause) => refuse!("{flag} {typed:?} is not a JSONPath such as $.results[*].label ({cause})"),
    }
}

impl Json {
    pub fn new(protocol: Protocol, dialect: &Dialect, secrets: &mut Secrets) -> Result<Self> {
        let paths = Paths {
            label: path("--label-path", dialect.label_path.as_ref())?,
            scores: path("--score-path", dialect.score_path.as_ref())?,
            version: path("version_path", dialect.version_path.as_ref())?,
        };
        if protocol == Protocol::Json
            && (dialect.template.is_none() || paths.label.is_none() && paths.scores.is_none())
        {
            refuse!(
                "--protocol json needs the request as --template, and --label-path or --score-path for the reply"
            );
        }
        let template = dialect.template.as_deref().map(|path| Template::read(path, secrets)).transpose()?;
        Ok(Self { protocol, template, paths, speaks_json: false.into() })
    }
}

impl Wire for Json {
    fn write(&self, inputs: &Inputs, cells: &Cells, _: &[String]) -> Result<Body> {
        Ok(Body::of(&match (&self.template, self.protocol, inputs) {
            (Some(template), ..) => template.fill(inputs, cells)?,
            (_, Protocol::Torchserve, Inputs::Images(images)) => {
                return Ok(Body {
                    bytes: input_format::png(images, 0)?,
                    content_type: "image/png",
                    json_length: None,
                });
            }
            (_, Protocol::Torchserve, Inputs::Table(table)) => cells.records(table)?.swap_remove(0),
            (_, Protocol::Mlflow, Inputs::Table(table)) => {
                json!({ "dataframe_split": { "columns": table.columns(), "data": cells.lists(inputs)? } })
            }
            (_, Protocol::Mlflow, _) => json!({ "inputs": cells.lists(inputs)? }),
            // A list must be one tensor, which cannot mix text with numbers.
            (_, _, Inputs::Table(table)) if cells.has_text() => json!({ "instances": cells.records(table)? }),
            _ => json!({ "instances": cells.lists(inputs)? }),
        }))
    }

    fn read(&self, reply: &Body, count: usize) -> Result<Heard, String> {
        let (Paths { label, scores, version }, is_torchserve) =
            (&self.paths, self.protocol == Protocol::Torchserve);
        let reply: Value = match (serde_json::from_slice(&reply.bytes), str::from_utf8(&reply.bytes)) {
            (Ok(json), _) => json,
            // TorchServe sends a handler's string as it is.
            (_, Ok(text))
                if is_torchserve
                    && !self.speaks_json.load(Relaxed)
                    && !text.trim().is_empty()
                    && !text.contains(['{', '[', '<', '"']) =>
            {
                text.trim().into()
            }
            (Err(cause), _) => return Err(format!("it is not JSON ({cause})")),
        };
        self.speaks_json.fetch_or(reply.is_object() || reply.is_array(), Relaxed);
        let said = match (label, scores) {
            (None, None) if is_torchserve => Said::of(&reply).map(|said| vec![said]),
            (None, None) => {
                let predictions = reply.get("predictions").unwrap_or(&reply).as_array();
                predictions.ok_or("it has no list of \"predictions\"")?.iter().map(Said::of).collect()
            }
            _ => {
                let labels = label.as_ref().map(|path| one_each(path, &reply, count, 0)).transpose()?;
                let scores = scores.as_ref().map(|path| one_each(path, &reply, count, 1)).transpose()?;
                let said = |row: usize| {
                    Said::of_parts(
                        labels.as_ref().map(|labels| labels[row]),
                        scores.as_ref().map(|scores| scores[row]),
                    )
                };
                (0..count).map(said).collect()
            }
        }?;
        let version = version.as_ref().and_then(|path| path.query(&reply).first());
        Ok(Heard {
            said,
            version: version.map(|version| prediction::label(version).unwrap_or_else(|| version.to_string())),
            outputs: Vec::new(),
        })
    }

    fn limit(&self) -> Option<usize> {
        self.template
            .as_ref()
            .map_or(self.protocol == Protocol::Torchserve, Template::takes_one_input)
            .then_some(1)
    }

    fn takes_floats(&self) -> bool {
        self.template.as_ref().map_or(self.protocol != Protocol::Torchserve, Template::takes_floats)
    }
}

/// What `path` finds for each of `count` inputs. It may find the list of them, or each by itself.
/// One input's value is a list if its `depth` is 1.
fn one_each<'a>(
    path: &JsonPath,
    reply: &'a Value,
    count: usize,
    depth: usize,
) -> Result<Vec<&'a Value>, String> {
    let found = match path.query(reply).all()[..] {
        [Value::Array(items)]
            if count > 1 || depth == 0 || items.iter().all(|item| !item.is_number()) && items.len() == 1 =>
        {
            items.iter().collect()
        }
        ref found => found.to_vec(),
    };
    match found.len() == count {
        true => Ok(found),
        false => Err(format!("{path} finds {} answers to {count} inputs", found.len())),
    }
}
