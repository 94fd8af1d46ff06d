//! The Open Inference Protocol, as KServe, Triton and MLServer speak it.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Codec, ParsedReply, RouteSuffixes};
use crate::Result;
use crate::data::{Column, ColumnType, Images, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::target::http::address::Address;
use crate::target::http::client::{Body, Client};
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Dialect;
use crate::target::http::prediction::Prediction;
use crate::target::tensors::{self, Data, Datatype, Tensor, json_number};
use crate::target::{form, pixels};

const MODELS: &str = "/v2/models/";
/// MLServer's runtimes serve the first without listing it.
const USUAL_SCORE_OUTPUTS: [&str; 3] = ["predict_proba", "probabilities", "scores"];

#[derive(Default)]
pub struct V2 {
    /// Empty if the service does not publish them.
    inputs: Vec<InputMetadata>,
    output_names: Vec<String>,
    /// Whether the service has the extension for binary tensors.
    is_binary: bool,
    batch_limit: Option<usize>,
    /// From `--score-output`.
    score_output: Option<String>,
}

/// One input tensor of the model.
#[derive(Deserialize)]
struct InputMetadata {
    name: String,
    datatype: Datatype,
    /// The batch comes first. A free dimension is negative.
    shape: Vec<i64>,
}

impl Codec for V2 {
    fn route_suffixes(&self, _given_path: &str) -> RouteSuffixes {
        RouteSuffixes { predict: "/infer", explain: Some("/explain") }
    }

    fn read_metadata(&mut self, model: &Address, client: &Client, dialect: &Dialect) -> Result<()> {
        let paths = [&dialect.label_path, &dialect.score_path, &dialect.version_path];
        if dialect.template.is_some() || paths.iter().any(|path| path.is_some()) {
            refuse!("the v2 protocol has no use for a template or paths; add --protocol json");
        }
        let Some((root, _)) = model.path.split_once(MODELS) else {
            refuse!(
                "{model} is not a model's URL under the v2 protocol, which has {MODELS}NAME in it; add that, or name another --protocol"
            );
        };
        let metadata = client.get_json(model)?.unwrap_or_default();
        let server = client.get_json(&model.with_path(format!("{root}/v2")))?.unwrap_or_default();
        let config = client.get_json(&model.with_suffix("/config"))?.unwrap_or_default();

        self.inputs = match Option::<Vec<InputMetadata>>::deserialize(&metadata["inputs"]) {
            Ok(inputs) => inputs.unwrap_or_default(),
            Err(cause) => {
                let cause = client.secrets.scrub(&cause.to_string());
                refuse!("{model} takes inputs that Mimetry cannot send ({cause})")
            }
        };
        check_shapes(model, &self.inputs)?;
        self.batch_limit = if self.inputs.iter().any(|input| input.shape[0] == 1) {
            Some(1)
        } else {
            config["max_batch_size"].as_u64().filter(|&rows| rows > 0).map(|rows| rows as usize)
        };
        let outputs = metadata["outputs"].as_array().into_iter().flatten();
        self.output_names = outputs.filter_map(|output| output["name"].as_str().map(String::from)).collect();
        self.is_binary = tensors::leaves(&server["extensions"]).contains(&&json!("binary_tensor_data"));
        Ok(())
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat, outputs: &[String]) -> Result<Body> {
        let shapes: Vec<&[i64]> = self.inputs.iter().map(|input| &input.shape[..]).collect();
        form::check_kind(inputs, &shapes)?;
        let mut parameters = Map::new();
        let tensors = match (inputs, &self.inputs[..]) {
            (Inputs::Images(images), _) => vec![self.image_tensor(images, format)?],
            (Inputs::Table(table), [only]) => {
                vec![only.tensor_of_columns(table, 0..table.width(), format)?]
            }
            (Inputs::Table(table), _) => {
                // This has MLServer and KServe build a data frame.
                parameters.insert("content_type".into(), "pd".into());
                self.tensor_for_each_column(table, format)?
            }
        };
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
        Ok(Body { bytes, content_type, json_length })
    }

    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String> {
        let (message, outputs) = tensors::decode(&reply.bytes, reply.json_length, "outputs")?;
        for output in &outputs {
            let rows = rows_in(output, count);
            if rows != count {
                return Err(format!("{:?} has {rows} answers to {count} inputs", output.name));
            }
        }
        let class_names = outputs.iter().find_map(class_names);
        let mut predictions = Vec::with_capacity(count);
        for row in 0..count {
            let values: Vec<Value> = outputs.iter().map(|output| row_as_json(output, row, count)).collect();
            let fields: Vec<_> = outputs.iter().map(|output| output.name.as_str()).zip(&values).collect();
            let mut prediction = Prediction::from_fields(&fields, self.score_output.as_deref())?;
            if let Some(names) = &class_names
                && names.len() == prediction.scores.len()
            {
                prediction.classes.clone_from(names);
            }
            predictions.push(prediction);
        }
        Ok(ParsedReply {
            predictions,
            version: message["model_version"].as_str().map(String::from),
            outputs: outputs.into_iter().map(|output| output.name).collect(),
        })
    }

    fn input_spec(&self) -> InputSpec {
        let mut tensors = Vec::new();
        for InputMetadata { name, datatype, shape } in &self.inputs {
            let column_type =
                if *datatype == Datatype::Bytes { ColumnType::Levels } else { ColumnType::Infer };
            tensors.push((name.clone(), &shape[..], column_type));
        }
        form::input_spec(tensors)
    }

    fn batch_limit(&self) -> Option<usize> {
        self.batch_limit
    }

    fn takes_floats(&self) -> bool {
        self.inputs.iter().all(|input| input.datatype.is_float())
    }

    fn hidden_outputs(&self) -> Vec<String> {
        if let Some(name) = &self.score_output {
            return vec![name.clone()];
        }
        let mut names: Vec<String> = Vec::new();
        for name in self.output_names.iter().map(String::as_str).chain(USUAL_SCORE_OUTPUTS) {
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        names
    }
}

impl V2 {
    pub fn new(score_output: Option<String>) -> Self {
        Self { score_output, ..Self::default() }
    }

    fn image_tensor(&self, images: &Images, format: &InputFormat) -> Result<Tensor> {
        let guessed = InputMetadata {
            name: "input".into(),
            datatype: Datatype::Fp32,
            shape: format.dimensions(images),
        };
        let input = self.inputs.first().unwrap_or(&guessed);
        let as_bytes = input.datatype == Datatype::Uint8;
        let (shape, values) = pixels::arrange(images, &input.shape, as_bytes, &format.form.pixels)?;
        input.tensor(shape, Data::Numbers(values))
    }

    /// If the service publishes no inputs, each column of the table is taken to be one.
    fn tensor_for_each_column(&self, table: &Table, format: &InputFormat) -> Result<Vec<Tensor>> {
        let guess = |column: &Column| {
            let datatype = if format.is_text(column) { Datatype::Bytes } else { Datatype::Fp64 };
            InputMetadata { name: column.name.clone(), datatype, shape: vec![-1, 1] }
        };
        let guessed: Vec<InputMetadata> = table.schema().columns.iter().map(guess).collect();
        let inputs = if self.inputs.is_empty() { &guessed } else { &self.inputs };
        let mut tensors = Vec::new();
        for input in inputs {
            let column = table.schema().position(&input.name)?;
            tensors.push(input.tensor_of_columns(table, column..column + 1, format)?);
        }
        Ok(tensors)
    }
}

impl InputMetadata {
    fn tensor_of_columns(
        &self,
        table: &Table,
        columns: Range<usize>,
        format: &InputFormat,
    ) -> Result<Tensor> {
        let shape = form::block_shape(self.shape.len(), table.len(), columns.len());
        if self.datatype != Datatype::Bytes {
            return self.tensor(shape, Data::Numbers(format.form.numbers(table, columns)?));
        }
        // [rows, columns]
        let mut texts = Vec::with_capacity(table.len() * columns.len());
        for row in 0..table.len() {
            texts.extend(columns.clone().map(|column| table.value(row, column).to_string()));
        }
        self.tensor(shape, Data::Texts(texts))
    }

    fn tensor(&self, shape: Vec<usize>, data: Data) -> Result<Tensor> {
        let mut parameters = Map::new();
        match &data {
            Data::Texts(_) => {
                parameters.insert("content_type".into(), "str".into());
            }
            Data::Numbers(_) if self.datatype == Datatype::Bytes => {
                refuse!(
                    "the target takes images as BYTES; use --protocol json with {{{{pngs}}}} in a --template"
                )
            }
            Data::Numbers(numbers) => {
                if let Some(&value) = numbers.iter().find(|&&value| !self.datatype.holds(value)) {
                    return Err(form::cannot_hold(&self.name, self.datatype.name(), value));
                }
            }
        }
        Ok(Tensor { name: self.name.clone(), datatype: self.datatype, shape, parameters, data })
    }
}

/// Each input needs an axis for rows. Where there are several inputs, each must be one column.
fn check_shapes(model: &Address, inputs: &[InputMetadata]) -> Result<()> {
    for InputMetadata { name, shape, .. } in inputs {
        let has_axis_for_rows = shape.first().is_some_and(|&rows| rows < 0 || rows == 1);
        if !has_axis_for_rows {
            refuse!(
                "{model} takes {name:?} in the shape {shape:?}; Mimetry needs a first axis for rows that is -1 or 1"
            );
        }
    }
    for InputMetadata { name, shape, .. } in inputs {
        if inputs.len() > 1 && shape[1..].iter().any(|&size| size > 1) {
            refuse!(
                "{model} takes several columns as {name:?}, and does not say which; use --protocol json with a --template"
            );
        }
    }
    Ok(())
}

/// How many inputs an output answers, in a reply to `count`.
fn rows_in(output: &Tensor, count: usize) -> usize {
    // The scores of a lone input may lack the axis for rows.
    if count == 1 && output.shape.len() < 2 && output.datatype.is_float() {
        return 1;
    }
    output.shape.first().copied().unwrap_or(1)
}

/// `mimetry serve` names the classes of its scores in a parameter.
fn class_names(output: &Tensor) -> Option<Vec<String>> {
    let json = output.parameters.get("classes")?.as_str()?;
    serde_json::from_str(json).ok()
}

/// One of an output's `count` rows, as a flat list.
fn row_as_json(output: &Tensor, row: usize, count: usize) -> Value {
    let width = output.data.len() / count;
    let range = row * width..(row + 1) * width;
    match &output.data {
        Data::Numbers(numbers) => numbers[range].iter().copied().map(json_number).collect(),
        Data::Texts(texts) => Value::from(&texts[range]),
    }
}
