//! The Open Inference Protocol, as KServe, Triton and MLServer speak it.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::v2_inputs::{InputMetadata, ModelInputs, Rows};
use super::{Codec, ParsedReply, RouteSuffixes};
use crate::Result;
use crate::data::{InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::support::names;
use crate::target::form::Form;
use crate::target::http::address::Address;
use crate::target::http::client::{Body, Client};
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::{Dialect, TableForm};
use crate::target::http::reply::{self, Reading, ScoreFields};
use crate::target::tensors::{self, Data, Tensor, json_number};

const MODELS: &str = "/v2/models/";
/// MLServer's runtimes serve the first without listing it.
const USUAL_SCORE_OUTPUTS: [&str; 3] = ["predict_proba", "probabilities", "scores"];
/// A fixed batch is filled up for every request, so a larger one is refused.
const MOST_FIXED_ROWS: usize = 100_000;

#[derive(Default)]
pub struct V2 {
    inputs: ModelInputs,
    output_names: Vec<String>,
    /// Whether the service has the extension for binary tensors.
    is_binary: bool,
    max_batch_size: Option<usize>,
    /// From `--score-output`. Unlike a path, it leaves the label to be found.
    score_output: Option<String>,
    /// The outputs that the user's paths name.
    label_path: Option<String>,
    score_path: Option<String>,
    class_path: Option<String>,
}

impl V2 {
    pub fn new(dialect: &Dialect, form: &Form) -> Result<Self> {
        let Dialect { label_path, score_path, class_path, .. } = dialect.clone();
        let is_json_path = |path: &String| path.starts_with('$');
        if dialect.template.is_some()
            || dialect.version_path.is_some()
            || [&label_path, &score_path, &class_path].into_iter().flatten().any(is_json_path)
        {
            refuse!(
                "the v2 protocol has no use for a template, and its paths are the names of outputs; add --protocol json"
            );
        }
        Ok(Self {
            score_output: form.score_output.clone(),
            label_path,
            score_path,
            class_path,
            ..Self::default()
        })
    }

    /// How many inputs an output answers, in a reply to `count`.
    fn rows_in(&self, output: &Tensor, count: usize) -> usize {
        // The scores of a lone input may lack the axis for rows.
        let lacks_axis = count == 1 && output.shape.len() < 2 && output.datatype.is_float();
        if lacks_axis || self.inputs.rows == Rows::NoAxis {
            1
        } else {
            output.shape.first().copied().unwrap_or(1)
        }
    }

    /// The name under which an output is read. That of `--score-output` gets one that is listed for scores.
    fn field_of<'a>(&self, output: &'a str) -> Option<&'a str> {
        match &self.score_output {
            Some(scores) if self.stated_reading().is_none() && scores == output => Some("probabilities"),
            Some(_) if self.stated_reading().is_none() && output == "probabilities" => None,
            _ => Some(output),
        }
    }
}

impl Codec for V2 {
    fn route_suffixes(&self) -> RouteSuffixes {
        RouteSuffixes { predict: "/infer", explain: Some("/explain") }
    }

    fn read_metadata(&mut self, model: &Address, client: &Client) -> Result<()> {
        let Some((root, _)) = model.path.split_once(MODELS) else {
            refuse!(
                "{model} is not a model's URL under the v2 protocol, which has {MODELS}NAME in it; add that, or name another --protocol"
            );
        };
        let metadata = client.get_json(model)?.unwrap_or_default();
        let server = client.get_json(&model.with_path(format!("{root}/v2")))?.unwrap_or_default();
        let config = client.get_json(&model.with_suffix("/config"))?.unwrap_or_default();

        let inputs = match Option::<Vec<InputMetadata>>::deserialize(&metadata["inputs"]) {
            Ok(inputs) => inputs.unwrap_or_default(),
            Err(cause) => {
                let cause = client.secrets.scrub(&cause.to_string());
                refuse!("{model} takes inputs that Mimetry cannot send ({cause})")
            }
        };
        self.inputs = ModelInputs::new(model, inputs, config["max_batch_size"] == 0)?;
        if self.fixed_rows().is_some_and(|rows| rows > MOST_FIXED_ROWS) {
            refuse!("{model} takes only batches of more than {MOST_FIXED_ROWS} rows, which is the limit");
        }
        self.max_batch_size =
            config["max_batch_size"].as_u64().filter(|&rows| rows > 0).map(|rows| rows as usize);
        let outputs = metadata["outputs"].as_array().into_iter().flatten();
        self.output_names = outputs.filter_map(|output| output["name"].as_str().map(String::from)).collect();
        self.is_binary = tensors::leaves(&server["extensions"]).contains(&&json!("binary_tensor_data"));
        Ok(())
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat, outputs: &[String]) -> Result<Body> {
        let tensors = self.inputs.fill(inputs, format)?;
        let mut parameters = Map::new();
        if self.inputs.are_columns(inputs, format) {
            // This has MLServer and KServe build a data frame.
            parameters.insert("content_type".into(), "pd".into());
        }
        if self.is_binary {
            parameters.insert("binary_data_output".into(), true.into());
        }

        let mut request = json!({});
        if !parameters.is_empty() {
            request["parameters"] = parameters.into();
        }
        if !outputs.is_empty() {
            request["outputs"] = outputs.iter().map(|name| json!({ "name": name })).collect();
        }
        let (bytes, json_length) = tensors::encode(request, "inputs", tensors, |_| self.is_binary);
        let content_type = if self.is_binary { "application/octet-stream" } else { "application/json" };
        Ok(Body { json_length, ..Body::new(bytes, content_type) })
    }

    /// An input's value is an object from each output's name to its row.
    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String> {
        let (message, outputs) = tensors::decode(&reply.bytes, reply.json_length, "outputs")?;
        let names: Vec<String> = outputs.iter().map(|output| output.name.clone()).collect();
        if let Some(missing) =
            self.label_path.as_ref().or(self.score_path.as_ref()).filter(|name| !names.contains(name))
        {
            return Err(format!("it has no output {missing:?}, only {}", names::list(&names)));
        }
        let mut values = vec![Map::new(); count];
        for output in &outputs {
            let Some(field) = self.field_of(&output.name) else { continue };
            let rows = self.rows_in(output, count);
            if rows != count {
                return Err(format!("{:?} has {rows} answers to {count} inputs", output.name));
            }
            let class_names = class_names(output);
            for (row, value) in values.iter_mut().enumerate() {
                value.insert(field.into(), row_as_json(output, row, count, class_names.as_ref()));
            }
        }
        Ok(ParsedReply {
            values: values.into_iter().map(Value::Object).collect(),
            version: message["model_version"].as_str().map(String::from),
            outputs: names,
        })
    }

    fn stated_reading(&self) -> Option<Reading> {
        self.label_path.as_ref().or(self.score_path.as_ref())?;
        let scores = self.score_path.clone().or(self.score_output.clone());
        Some(Reading::Fields {
            label: self.label_path.clone(),
            scores: scores.map_or(ScoreFields::None, ScoreFields::One),
            classes: self.class_path.clone(),
        })
    }

    fn path_to(&self, fields: &[String]) -> String {
        fields.concat()
    }

    fn table_forms(&self, table: &Table, format: &InputFormat) -> Vec<TableForm> {
        if self.inputs.are_published() || format.has_text(table) {
            Vec::new()
        } else {
            vec![TableForm::Named, TableForm::Rows]
        }
    }

    fn input_spec(&self) -> InputSpec {
        self.inputs.spec()
    }

    fn batch_limit(&self) -> Option<usize> {
        match self.inputs.rows {
            Rows::Any => self.max_batch_size,
            Rows::Exactly(rows) => Some(rows),
            Rows::NoAxis => Some(1),
        }
    }

    fn fixed_rows(&self) -> Option<usize> {
        if let Rows::Exactly(rows) = self.inputs.rows { Some(rows) } else { None }
    }

    fn takes_floats(&self) -> bool {
        self.inputs.take_floats()
    }

    fn hidden_outputs(&self) -> Vec<(String, String)> {
        let stated = self.score_path.as_ref().or(self.score_output.as_ref());
        let mut names: Vec<&str> = stated.map(String::as_str).into_iter().collect();
        if stated.is_none() {
            for name in self.output_names.iter().map(String::as_str).chain(USUAL_SCORE_OUTPUTS) {
                if !names.contains(&name) && !reply::is_no_answer(name) {
                    names.push(name);
                }
            }
        }
        names.into_iter().filter_map(|name| Some((name.into(), self.field_of(name)?.into()))).collect()
    }
}

/// `mimetry serve` names the classes of its scores in a parameter.
fn class_names(output: &Tensor) -> Option<Vec<String>> {
    let json = output.parameters.get("classes")?.as_str()?;
    serde_json::from_str(json).ok()
}

/// One input's part of an output, as JSON.
fn row_as_json(output: &Tensor, row: usize, count: usize, class_names: Option<&Vec<String>>) -> Value {
    let width = output.data.len() / count;
    let range = row * width..(row + 1) * width;
    match (&output.data, class_names) {
        (Data::Numbers(numbers), Some(names)) if names.len() == width => {
            names.iter().zip(&numbers[range]).map(|(name, &score)| json!([name, score])).collect()
        }
        (Data::Numbers(numbers), _) => numbers[range].iter().copied().map(json_number).collect(),
        (Data::Texts(texts), _) => Value::from(&texts[range]),
    }
}
