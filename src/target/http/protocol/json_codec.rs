//! What the protocols of plain JSON share: the user's template may replace their request, and the
//! user's paths their way of reading a reply.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::template::Template;
use super::{Codec, ParsedReply, RouteSuffixes};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::{Dialect, Layout};
use crate::target::http::prediction::{Prediction, json_label};
use crate::target::http::secrets::Secrets;

/// What a protocol does without a template or paths. Items that [`Codec`] also has mean the same.
pub trait JsonProtocol: Send + Sync + 'static {
    const USUAL_LAYOUT: Layout = Layout::Chw;
    const BATCH_LIMIT: Option<usize> = None;
    const TAKES_FLOATS: bool = true;

    fn route_suffixes(&self, _given_path: &str) -> RouteSuffixes {
        RouteSuffixes::default()
    }

    /// Refuses settings that the protocol cannot work with.
    fn check(&self, _dialect: &Dialect) -> Result<()> {
        Ok(())
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body>;

    fn parse(&self, reply: &[u8]) -> Result<Value, String> {
        parse_json(reply)
    }

    /// One for each input.
    fn predictions(&self, reply: &Value) -> Result<Vec<Prediction>, String> {
        let list = reply.get("predictions").unwrap_or(reply).as_array();
        let list = list.ok_or("it has no list of \"predictions\"")?;
        list.iter().map(Prediction::from_json).collect()
    }
}

pub struct JsonCodec<P> {
    protocol: P,
    template: Option<Template>,
    label_path: Option<JsonPath>,
    score_path: Option<JsonPath>,
    version_path: Option<JsonPath>,
}

impl<P: JsonProtocol> JsonCodec<P> {
    pub fn boxed(protocol: P, dialect: &Dialect, secrets: &mut Secrets) -> Result<Box<dyn Codec>> {
        let label_path = json_path("--label-path", dialect.label_path.as_ref())?;
        let score_path = json_path("--score-path", dialect.score_path.as_ref())?;
        let version_path = json_path("version_path", dialect.version_path.as_ref())?;
        protocol.check(dialect)?;
        let template = match &dialect.template {
            Some(path) => Some(Template::read(path, secrets)?),
            None => None,
        };
        Ok(Box::new(Self { protocol, template, label_path, score_path, version_path }))
    }

    fn predictions_by_paths(&self, reply: &Value, count: usize) -> Result<Vec<Prediction>, String> {
        let find = |path: &Option<JsonPath>, part| match path {
            Some(path) => one_for_each_input(path, part, reply, count).map(Some),
            None => Ok(None),
        };
        let labels = find(&self.label_path, Part::Label)?;
        let scores = find(&self.score_path, Part::Scores)?;
        let prediction = |row: usize| {
            let label = labels.as_ref().map(|labels| labels[row]);
            let scores = scores.as_ref().map(|scores| scores[row]);
            Prediction::from_parts(label, scores)
        };
        (0..count).map(prediction).collect()
    }

    fn version(&self, reply: &Value) -> Option<String> {
        let version = self.version_path.as_ref()?.query(reply).first()?;
        Some(json_label(version).unwrap_or_else(|| version.to_string()))
    }
}

impl<P: JsonProtocol> Codec for JsonCodec<P> {
    fn route_suffixes(&self, given_path: &str) -> RouteSuffixes {
        self.protocol.route_suffixes(given_path)
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat, _outputs: &[String]) -> Result<Body> {
        match &self.template {
            Some(template) => Ok(Body::from_json(&template.fill(inputs, format)?)),
            None => self.protocol.write(inputs, format),
        }
    }

    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String> {
        let reply = self.protocol.parse(&reply.bytes)?;
        let predictions = if self.label_path.is_some() || self.score_path.is_some() {
            self.predictions_by_paths(&reply, count)?
        } else {
            self.protocol.predictions(&reply)?
        };
        Ok(ParsedReply { predictions, version: self.version(&reply), outputs: Vec::new() })
    }

    fn usual_layout(&self) -> Layout {
        P::USUAL_LAYOUT
    }

    fn batch_limit(&self) -> Option<usize> {
        match &self.template {
            Some(template) if template.takes_one_input() => Some(1),
            Some(_) => None,
            None => P::BATCH_LIMIT,
        }
    }

    fn takes_floats(&self) -> bool {
        match &self.template {
            Some(template) => template.takes_floats(),
            None => P::TAKES_FLOATS,
        }
    }
}

pub fn parse_json(reply: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(reply).map_err(|cause| format!("it is not JSON ({cause})"))
}

/// A JSONPath, which may be typed without its `$`. An error names the setting as `flag`.
pub fn json_path(flag: &str, typed: Option<&String>) -> Result<Option<JsonPath>> {
    let Some(typed) = typed else { return Ok(None) };
    let root = match typed.chars().next() {
        Some('$') => "",
        Some('[' | '.') => "$",
        _ => "$.",
    };
    match JsonPath::parse(&format!("{root}{typed}")) {
        Ok(path) => Ok(Some(path)),
        Err(cause) => refuse!("{flag} {typed:?} is not a JSONPath such as $.results[*].label ({cause})"),
    }
}

/// The part of a prediction that a path leads to.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Label,
    Scores,
}

/// What `path` finds for each of `count` inputs. It may find the list of them, or each by itself.
fn one_for_each_input<'a>(
    path: &JsonPath,
    part: Part,
    reply: &'a Value,
    count: usize,
) -> Result<Vec<&'a Value>, String> {
    let mut values = path.query(reply).all();
    if let [Value::Array(items)] = values[..] {
        // The scores of a lone input are a list too, which must stay whole.
        let wraps_scores = matches!(&items[..], [only] if !only.is_number());
        if count > 1 || part == Part::Label || wraps_scores {
            values = items.iter().collect();
        }
    }
    if values.len() != count {
        return Err(format!("{path} finds {} answers to {count} inputs", values.len()));
    }
    Ok(values)
}
