//! What the protocols with replies of plain JSON share: the user's template may replace their request, and the
//! user's paths their way of reading a reply.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::paths::{AnswerPaths, json_path, step_to};
use super::template::Template;
use super::{Codec, ParsedReply, RouteSuffixes};
use crate::Result;
use crate::data::{Inputs, Table};
use crate::support::json;
use crate::target::http::client::Body;
use crate::target::http::credentials::Secrets;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::{Dialect, Layout, TableForm};
use crate::target::http::reply::{self, Reading, abridged, json_label};

/// What a protocol does without a template or paths. Items that [`Codec`] also has mean the same.
pub trait JsonProtocol: Send + Sync + 'static {
    const USUAL_LAYOUT: Layout = Layout::Chw;
    const BATCH_LIMIT: Option<usize> = None;
    const MOST_IMAGES: Option<usize> = None;
    const TAKES_FLOATS: bool = true;
    const MAY_WANT_NAN: bool = false;
    /// The fields that may hold the list with a value for each input. The reply itself may be that list.
    const LIST_FIELDS: &[&str] = &["predictions"];
    /// Whether the reply to one input may be just that input's value.
    const MAY_LACK_LIST: bool = false;

    fn route_suffixes(&self) -> RouteSuffixes {
        RouteSuffixes::default()
    }

    /// Refuses settings that the protocol cannot work with.
    fn check(&self, _dialect: &Dialect) -> Result<()> {
        Ok(())
    }

    fn table_forms(&self, _table: &Table, _format: &InputFormat) -> Vec<TableForm> {
        Vec::new()
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body>;

    /// `count` is the number of inputs.
    fn parse(&self, reply: &Body, _count: usize) -> Result<Value, String> {
        parse_json(&reply.bytes)
    }
}

pub struct JsonCodec<P> {
    protocol: P,
    template: Option<Template>,
    answer_paths: Option<AnswerPaths>,
    version_path: Option<JsonPath>,
    /// The path to each input's value in the first reply.
    path_to_values: OnceLock<String>,
}

impl<P: JsonProtocol> JsonCodec<P> {
    pub fn boxed(protocol: P, dialect: &Dialect, secrets: &Secrets) -> Result<Box<dyn Codec>> {
        let answer_paths = AnswerPaths::new(dialect)?;
        let version_path = json_path("version_path", dialect.version_path.as_ref())?;
        protocol.check(dialect)?;
        let template = match &dialect.template {
            Some(path) => Some(Template::read(path, secrets)?),
            None => None,
        };
        Ok(Box::new(Self { protocol, template, answer_paths, version_path, path_to_values: OnceLock::new() }))
    }

    /// What the reply says of each of `count` inputs.
    fn values(&self, mut reply: Value, count: usize) -> Result<Vec<Value>, String> {
        // With one input a request, fields beside the list are about that input too.
        let has_answers_beside_list = reply.as_object().is_some_and(|fields| {
            fields.keys().any(|name| reply::is_answer(name) && !P::LIST_FIELDS.contains(&name.as_str()))
        });
        if P::MAY_LACK_LIST && self.batch_limit() == Some(1) && has_answers_beside_list {
            self.path_to_values.get_or_init(|| "$".into());
            return Ok(vec![reply]);
        }
        let (list, path) = match P::LIST_FIELDS.iter().find(|&&field| reply[field].is_array()) {
            Some(field) => (&mut reply[field], format!("$.{field}[*]")),
            None => (&mut reply, "$[*]".into()),
        };
        // A longer list in the reply to one input holds that input's scores.
        let may_be_one_value = count == 1 && P::MAY_LACK_LIST;
        let (values, path) = match list {
            Value::Array(values) if values.len() == 1 || !may_be_one_value => (std::mem::take(values), path),
            _ if may_be_one_value => (vec![reply], "$".into()),
            _ => {
                return Err(format!(
                    "it has no list of {:?}, so say where the answers are with --label-path or --score-path: {}",
                    P::LIST_FIELDS[0],
                    abridged(&reply)
                ));
            }
        };
        self.path_to_values.get_or_init(|| path);
        Ok(values)
    }

    fn version(&self, reply: &Value) -> Option<String> {
        let version = self.version_path.as_ref()?.query(reply).first()?;
        Some(json_label(version).unwrap_or_else(|| version.to_string()))
    }
}

impl<P: JsonProtocol> Codec for JsonCodec<P> {
    fn route_suffixes(&self) -> RouteSuffixes {
        self.protocol.route_suffixes()
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat, _outputs: &[String]) -> Result<Body> {
        match &self.template {
            Some(template) => Ok(Body::from_json(&template.fill(inputs, format)?)),
            None => self.protocol.write(inputs, format),
        }
    }

    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String> {
        let reply = self.protocol.parse(reply, count)?;
        let version = self.version(&reply);
        let values = match &self.answer_paths {
            Some(paths) => paths.values(&reply, count)?,
            None => self.values(reply, count)?,
        };
        Ok(ParsedReply { values, version, outputs: Vec::new() })
    }

    fn stated_reading(&self) -> Option<Reading> {
        self.answer_paths.as_ref().map(AnswerPaths::reading)
    }

    fn path_to(&self, fields: &[String]) -> String {
        let to_values = self.path_to_values.get().cloned().unwrap_or_default();
        fields.iter().fold(to_values, |path, field| path + &step_to(field))
    }

    fn table_forms(&self, table: &Table, format: &InputFormat) -> Vec<TableForm> {
        if self.template.is_some() { Vec::new() } else { self.protocol.table_forms(table, format) }
    }

    fn may_want_nan(&self) -> bool {
        P::MAY_WANT_NAN && self.template.is_none()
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

    fn most_images(&self) -> Option<usize> {
        P::MOST_IMAGES
    }

    fn takes_floats(&self) -> bool {
        match &self.template {
            Some(template) => template.takes_floats(),
            None => P::TAKES_FLOATS,
        }
    }
}

/// `NaN` and `Infinity`, as Python and TensorFlow Serving write them, become null.
/// A handler that returns JSON as a string, as Azure ML's often do, has it encoded twice.
pub fn parse_json(reply: &[u8]) -> Result<Value, String> {
    let parse = |text: &str| json::from_python(text).map_err(|cause| format!("it is not JSON ({cause})"));
    match parse(&String::from_utf8_lossy(reply))? {
        Value::String(text) if text.starts_with(['{', '[']) => {
            Ok(parse(&text).unwrap_or(Value::String(text)))
        }
        json => Ok(json),
    }
}

/// Reads replies that are JSON, or a label as plain text.
#[derive(Default)]
pub struct JsonOrLabel {
    /// Once a reply has been an object or a list, plain text is an error page and no label.
    replies_in_json: AtomicBool,
}

impl JsonOrLabel {
    pub fn parse(&self, reply: &Body) -> Result<Value, String> {
        match parse_json(&reply.bytes) {
            Ok(json) => {
                if json.is_object() || json.is_array() {
                    self.replies_in_json.store(true, Relaxed);
                }
                Ok(json)
            }
            Err(not_json) => self.plain_label(&reply.bytes).map(Value::from).ok_or(not_json),
        }
    }

    /// TorchServe and BentoML send a handler's string as it is, without quotes.
    fn plain_label<'a>(&self, reply: &'a [u8]) -> Option<&'a str> {
        let text = str::from_utf8(reply).ok()?.trim();
        let is_markup = text.starts_with(['{', '[', '"']) || (text.starts_with('<') && text.contains('>'));
        if text.is_empty() || is_markup || self.replies_in_json.load(Relaxed) {
            return None;
        }
        Some(text)
    }
}
