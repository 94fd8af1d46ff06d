//! What the routes of a served model say.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::dice;
use super::input_tensors::Signature;
use crate::data::{InputSpec, Inputs};
use crate::defence::Guard;
use crate::error::refuse;
use crate::explain::BuiltIn;
use crate::oracle::Reveal;
use crate::support::names;
use crate::target::tensors::{self, Data, Datatype, Tensor};
use crate::target::{Answers, Metered, OpenedTarget, Target};
use crate::{Error, Result};

const MOST_ROWS: usize = 10_000;
const LABEL: &str = "label";
const SCORES: &str = "probabilities";

pub struct Served {
    target: OpenedTarget,
    explainer: Option<BuiltIn>,
    guard: Guard,
    signature: Signature,
    reveal: Reveal,
    pub(super) version: String,
    /// The rows that it was sent, to infer or to explain.
    rows: AtomicUsize,
}

impl Served {
    pub fn new(
        target: OpenedTarget,
        wanted: InputSpec,
        explainer: Option<BuiltIn>,
        guard: Guard,
        reveal: Reveal,
    ) -> Result<Self> {
        let all = json!([target.fingerprint(), explainer.as_ref().map(BuiltIn::settings), guard.defence()]);
        let version = blake3::hash(all.to_string().as_bytes()).to_hex()[..12].to_owned();
        Ok(Self {
            target,
            explainer,
            guard,
            signature: Signature::of(wanted)?,
            reveal,
            version,
            rows: 0.into(),
        })
    }

    pub fn explains(&self) -> bool {
        self.explainer.is_some()
    }

    fn outputs(&self) -> &'static [&'static str] {
        if self.reveal == Reveal::Scores { &[LABEL, SCORES] } else { &[LABEL] }
    }

    pub(super) fn metadata(&self, name: &str) -> Value {
        let outputs = [
            json!({ "name": LABEL, "datatype": Datatype::Bytes, "shape": [-1] }),
            json!({ "name": SCORES, "datatype": Datatype::Fp32, "shape": [-1, -1] }),
        ];
        let (inputs, outputs) = (self.signature.inputs(), &outputs[..self.outputs().len()]);
        json!({ "name": name, "versions": [self.version], "platform": "mimetry", "inputs": inputs, "outputs": outputs })
    }

    pub(super) fn config(&self, name: &str) -> Value {
        json!({ "name": name, "max_batch_size": MOST_ROWS })
    }

    pub(super) fn statistics(&self, name: &str) -> Value {
        json!({ "model_stats": [{ "name": name, "version": self.version, "inference_count": self.rows.load(Ordering::Relaxed) }] })
    }

    /// The reply's body, and the length of its JSON if binary data follows that.
    pub(super) fn infer(
        &self,
        name: &str,
        body: &[u8],
        json_length: Option<usize>,
    ) -> Result<(Vec<u8>, Option<usize>)> {
        let (request, inputs, before) = self.read(body, json_length)?;
        let asked = request["outputs"].as_array().map_or(&[][..], Vec::as_slice);
        let mut wanted: Vec<&str> =
            asked.iter().map(|output| output["name"].as_str().unwrap_or_default()).collect();
        if let Some(other) = wanted.iter().find(|name| !self.outputs().contains(name)) {
            refuse!("there is no output {other:?}; choose from {}", names::list(self.outputs()));
        }
        wanted = self
            .outputs()
            .iter()
            .copied()
            .filter(|name| wanted.is_empty() || wanted.contains(name))
            .collect();

        let (answers, rows) =
            (self.guard.defend_scores(&inputs, self.answer(&inputs)?, before)?.answers, inputs.len());
        let output = |name: &str| {
            let (datatype, shape, parameters, data) = match (name, &answers.scores) {
                (LABEL, _) => (
                    Datatype::Bytes,
                    vec![rows],
                    Map::new(),
                    Data::Texts(answers.labels().map(String::from).collect()),
                ),
                (_, Some(scores)) => {
                    // A parameter cannot be a list.
                    let parameters =
                        Map::from_iter([("classes".into(), json!(answers.classes).to_string().into())]);
                    (
                        Datatype::Fp32,
                        vec![rows, answers.classes.len()],
                        parameters,
                        Data::Numbers(scores.iter().copied().map(f64::from).collect()),
                    )
                }
                (_, None) => refuse!("the target gives labels only; serve it without --answers scores"),
            };
            Ok(Tensor { name: name.into(), datatype, shape, parameters, data })
        };
        let is_binary = |name: &str| {
            let own = asked
                .iter()
                .find(|output| output["name"] == name)
                .and_then(|output| output["parameters"]["binary_data"].as_bool());
            own.unwrap_or(request["parameters"]["binary_data_output"] == true)
        };
        let mut reply = json!({ "model_name": name, "model_version": self.version });
        if request["id"].is_string() {
            reply["id"] = request["id"].clone();
        }
        Ok(tensors::encode(
            reply,
            "outputs",
            wanted.into_iter().map(output).collect::<Result<_>>()?,
            is_binary,
        ))
    }

    /// Each row is explained by itself, so that it gets the same counterfactuals in any request.
    pub(super) fn explain(&self, body: &[u8], json_length: Option<usize>) -> Result<Value> {
        let (_, inputs, before) = self.read(body, json_length)?;
        let Inputs::Table(rows) = &inputs else { unreachable!("only a model of tables has an explainer") };
        let (answers, explainer) = (
            self.answer(&inputs)?,
            self.explainer.as_ref().expect("the route checked").on(&Metered::unrecorded(&self.target), &[]),
        );
        let explain = |(row, label): (usize, &str)| {
            let row = rows.pick([row]).detached();
            let found = self.guard.explain(&explainer, &row, 0)?;
            self.guard.defend_explanations(&self.target, &row, &Answers::from_labels([label]), found)
        };
        let found = Vec::from_iter(answers.labels())
            .into_par_iter()
            .enumerate()
            .map(explain)
            .collect::<Result<Vec<_>>>()?;
        Ok(dice::export(rows, &self.guard.defend_scores(&inputs, answers, before)?.answers, &found))
    }

    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let answers = self.target.answer(inputs)?;
        match answers.refused.first() {
            Some(row) => refuse!("the target refuses row {row}"),
            None => Ok(answers),
        }
    }

    /// The request, its inputs, and how many rows came before them.
    fn read(&self, body: &[u8], json_length: Option<usize>) -> Result<(Value, Inputs, usize)> {
        let malformed = |cause| Error::Input(format!("the request cannot be read: {cause}"));
        let (request, tensors) = tensors::decode(body, json_length, "inputs").map_err(malformed)?;
        let inputs = self.signature.read(&tensors)?;
        let before = self.rows.fetch_add(inputs.len(), Ordering::Relaxed);
        if inputs.len() > MOST_ROWS {
            refuse!("a batch may have at most {MOST_ROWS} rows");
        }
        Ok((request, inputs, before))
    }
}
