//! The Open Inference Protocol, as KServe, Triton and MLServer speak it.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Heard, Wire};
use crate::Result;
use crate::data::{ColumnType, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::target::http::address::Address;
use crate::target::http::client::{Body, Client};
use crate::target::http::input_format::{Cells, Levels};
use crate::target::http::prediction::Said;
use crate::target::tensors::{self, Data, Datatype, Tensor, json_number};
use crate::target::{form, pixels};

const MODELS: &str = "/v2/models/";
/// MLServer's runtimes serve the first without listing it.
const USUAL_SCORE_OUTPUTS: [&str; 3] = ["predict_proba", "probabilities", "scores"];

#[derive(Default)]
pub struct V2 {
    /// None, if the service does not publish them.
    inputs: Vec<Port>,
    outputs: Vec<String>,
    is_binary: bool,
    limit: Option<usize>,
    score_output: Option<String>,
}

#[derive(Deserialize)]
struct Port {
    name: String,
    datatype: Datatype,
    /// The batch comes first. A free dimension is negative.
    shape: Vec<i64>,
}

impl V2 {
    /// Reads what the service publishes of `model`. No input is sent.
    pub fn meet(model: &Address, client: &Client, score_output: Option<String>) -> Result<Self> {
        let Some((root, _)) = model.path.split_once(MODELS) else {
            refuse!(
                "{model} is not a model's URL under the v2 protocol, which has {MODELS}NAME in it; add that, or name another --protocol"
            );
        };
        let look_up = |path: String| client.look_up(&model.at(path)).map(Option::unwrap_or_default);
        let metadata = look_up(model.path.clone())?;
        let server = look_up(format!("{root}/v2"))?;
        let config = look_up(format!("{}/config", model.path))?;

        let inputs = match Option::<Vec<Port>>::deserialize(&metadata["inputs"]) {
            Ok(inputs) => inputs.unwrap_or_default(),
            Err(cause) => refuse!(
                "{model} takes inputs that Mimetry cannot send ({})",
                client.secrets.scrub(&cause.to_string())
            ),
        };
        let batch = |port: &Port| port.shape.first().copied().unwrap_or(0);
        if let Some(Port { name, shape, .. }) =
            inputs.iter().find(|port| batch(port) != 1 && batch(port) >= 0)
        {
            refuse!(
                "{model} takes {name:?} in the shape {shape:?}; Mimetry needs a first axis for rows that is -1 or 1"
            );
        }
        if let Some(wide) =
            inputs.iter().find(|port| inputs.len() > 1 && port.shape[1..].iter().any(|&size| size > 1))
        {
            refuse!(
                "{model} takes several columns as {:?}, and does not say which; use --protocol json with a --template",
                wide.name
            );
        }
        let published = config["max_batch_size"].as_u64().filter(|&rows| rows > 0).map(|rows| rows as usize);
        let outputs = metadata["outputs"].as_array().into_iter().flatten();
        Ok(Self {
            limit: inputs.iter().any(|port| batch(port) == 1).then_some(1).or(published),
            inputs,
            outputs: outputs.filter_map(|output| output["name"].as_str().map(String::from)).collect(),
            is_binary: tensors::leaves(&server["extensions"]).contains(&&json!("binary_tensor_data")),
            score_output,
        })
    }

    /// The service's inputs, if they stand for a column each.
    fn columns(&self) -> Option<&[Port]> {
        (self.inputs.len() > 1).then_some(&self.inputs)
    }
}

impl Wire for V2 {
    fn write(&self, inputs: &Inputs, cells: &Cells, outputs: &[String]) -> Result<Body> {
        let mut parameters = Map::new();
        form::check_kind(inputs, &Vec::from_iter(self.inputs.iter().map(|port| &port.shape[..])))?;
        let tensors = match (inputs, &self.inputs[..]) {
            (Inputs::Images(images), _) => {
                let guessed =
                    Port { name: "input".into(), datatype: Datatype::Fp32, shape: cells.dimensions(images) };
                let port = self.inputs.first().unwrap_or(&guessed);
                let (shape, values) = pixels::arrange(
                    images,
                    &port.shape,
                    port.datatype == Datatype::Uint8,
                    &cells.form.pixels,
                )?;
                vec![port.tensor(shape, Data::Numbers(values))?]
            }
            (Inputs::Table(table), [port]) => vec![port.of_columns(table, 0..table.width(), cells)?],
            (Inputs::Table(table), _) => {
                // This has MLServer and KServe build a data frame.
                parameters.insert("content_type".into(), "pd".into());
                let guess = |name: &str| {
                    let datatype = match cells.levels.get(name) {
                        Some(Levels::Text) => Datatype::Bytes,
                        _ => Datatype::Fp64,
                    };
                    Port { name: name.into(), datatype, shape: vec![-1, 1] }
                };
                let guessed: Vec<Port> = table.columns().into_iter().map(guess).collect();
                let column = |port: &Port| {
                    let position = table.schema().position(&port.name)?;
                    port.of_columns(table, position..position + 1, cells)
                };
                self.columns().unwrap_or(&guessed).iter().map(column).collect::<Result<_>>()?
            }
        };
        parameters.extend(self.is_binary.then(|| ("binary_data_output".into(), true.into())));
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

    fn read(&self, reply: &Body, count: usize) -> Result<Heard, String> {
        let (message, outputs) = tensors::decode(&reply.bytes, reply.json_length, "outputs")?;
        // Only a reply to one input may lack the axis for rows.
        let rows = |output: &Tensor| {
            if count == 1 && output.shape.len() < 2 && output.datatype.is_float() {
                1
            } else {
                output.shape.first().copied().unwrap_or(1)
            }
        };
        if let Some(output) = outputs.iter().find(|output| rows(output) != count) {
            return Err(format!("{:?} has {} answers to {count} inputs", output.name, rows(output)));
        }
        // `mimetry serve` names the classes of its scores.
        let classes = outputs.iter().find_map(|output| {
            serde_json::from_str::<Vec<String>>(output.parameters.get("classes")?.as_str()?).ok()
        });
        let said = |row: usize| {
            let cells = |Tensor { data, .. }: &Tensor| {
                let range = row * data.len() / count..(row + 1) * data.len() / count;
                match data {
                    Data::Numbers(numbers) => numbers[range].iter().copied().map(json_number).collect(),
                    Data::Texts(texts) => Value::from(&texts[range]),
                }
            };
            let values: Vec<Value> = outputs.iter().map(cells).collect();
            let fields: Vec<_> = outputs.iter().map(|output| output.name.as_str()).zip(&values).collect();
            let said = Said::of_fields(&fields, self.score_output.as_deref())?;
            Ok(Said {
                names: classes
                    .clone()
                    .filter(|classes| classes.len() == said.scores.len())
                    .unwrap_or(said.names),
                ..said
            })
        };
        Ok(Heard {
            said: (0..count).map(said).collect::<Result<_, String>>()?,
            version: message["model_version"].as_str().map(String::from),
            outputs: outputs.into_iter().map(|output| output.name).collect(),
        })
    }

    fn input_spec(&self) -> InputSpec {
        let reading = |port: &Port| {
            if port.datatype == Datatype::Bytes { ColumnType::Levels } else { ColumnType::Infer }
        };
        form::wanted(
            self.inputs.iter().map(|port| (port.name.clone(), &port.shape[..], reading(port))).collect(),
        )
    }

    fn limit(&self) -> Option<usize> {
        self.limit
    }

    fn takes_floats(&self) -> bool {
        self.inputs.iter().all(|port| port.datatype.is_float())
    }

    fn hidden_outputs(&self) -> Vec<String> {
        let mut names: Vec<String> = self.score_output.iter().cloned().collect();
        for name in self.outputs.iter().map(String::as_str).chain(USUAL_SCORE_OUTPUTS) {
            if self.score_output.is_none() && !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        names
    }
}

impl Port {
    fn of_columns(&self, table: &Table, columns: Range<usize>, cells: &Cells) -> Result<Tensor> {
        let shape = form::block_shape(self.shape.len(), table.len(), columns.len());
        let data = match self.datatype {
            Datatype::Bytes => {
                let places =
                    (0..table.len()).flat_map(|row| columns.clone().map(move |column| (row, column)));
                Data::Texts(places.map(|(row, column)| table.value(row, column).to_string()).collect())
            }
            _ => Data::Numbers(cells.form.numbers(table, columns)?),
        };
        self.tensor(shape, data)
    }

    fn tensor(&self, shape: Vec<usize>, data: Data) -> Result<Tensor> {
        let (name, datatype, mut parameters) = (self.name.clone(), self.datatype, Map::new());
        match &data {
            Data::Texts(_) => drop(parameters.insert("content_type".into(), "str".into())),
            Data::Numbers(_) if datatype == Datatype::Bytes => {
                refuse!(
                    "the target takes images as BYTES; use --protocol json with {{{{pngs}}}} in a --template"
                )
            }
            Data::Numbers(numbers) => {
                if let Some(value) = numbers.iter().find(|&&value| !datatype.holds(value)) {
                    return Err(form::cannot_hold(&name, datatype.name(), *value));
                }
            }
        }
        Ok(Tensor { name, datatype, shape, parameters, data })
    }
}
