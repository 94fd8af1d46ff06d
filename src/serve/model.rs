//! What the routes of a served model say.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::HeaderMap;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::input_tensors::InputTensors;
use super::{Callers, dice};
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
const NUMBER: &str = "number";

pub struct Served {
    target: OpenedTarget,
    explainer: Option<BuiltIn>,
    guard: Guard,
    /// Set under a watermark.
    callers: Option<Callers>,
    input_tensors: InputTensors,
    reveal: Reveal,
    pub(super) version: String,
    /// The rows that it was sent, to infer or to explain.
    rows: AtomicUsize,
}

impl Served {
    pub fn new(
        target: OpenedTarget,
        input_spec: InputSpec,
        explainer: Option<BuiltIn>,
        guard: Guard,
        callers: Option<Callers>,
        reveal: Reveal,
    ) -> Result<Self> {
        let all = json!([target.fingerprint(), explainer.as_ref().map(BuiltIn::settings), guard.defence()]);
        let version = blake3::hash(all.to_string().as_bytes()).to_hex()[..12].to_owned();
        Ok(Self {
            target,
            explainer,
            guard,
            callers,
            input_tensors: InputTensors::of(input_spec)?,
            reveal,
            version,
            rows: 0.into(),
        })
    }

    pub fn explains(&self) -> bool {
        self.explainer.is_some()
    }

    fn outputs(&self) -> &'static [&'static str] {
        match self.reveal {
            _ if self.target.is_regressor() => &[NUMBER],
            Reveal::Scores => &[LABEL, SCORES],
            Reveal::Label => &[LABEL],
        }
    }

    pub(super) fn metadata(&self, name: &str) -> Value {
        let mut outputs = vec![
            json!({ "name": LABEL, "datatype": Datatype::Bytes, "shape": [-1] }),
            json!({ "name": SCORES, "datatype": Datatype::Fp32, "shape": [-1, -1] }),
            json!({ "name": NUMBER, "datatype": Datatype::Fp64, "shape": [-1] }),
        ];
        let inputs = self.input_tensors.inputs();
        outputs.retain(|output| self.outputs().iter().any(|name| output["name"] == *name));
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
        headers: &HeaderMap,
        body: &[u8],
        json_length: Option<usize>,
    ) -> Result<(Vec<u8>, Option<usize>)> {
        let request = self.read(body, json_length)?;
        let names = self.requested_outputs(&request)?;
        let answers = self.answer(&request.inputs)?;
        let answers =
            self.guard_for(headers)?.defend_scores(&request.inputs, answers, request.rows_before)?.answers;
        let outputs = names.into_iter().map(|name| output(name, &answers)).collect::<Result<_>>()?;

        let mut reply = json!({ "model_name": name, "model_version": self.version });
        if request.json["id"].is_string() {
            reply["id"] = request.json["id"].clone();
        }
        Ok(tensors::encode(reply, "outputs", outputs, |name| request.wants_binary(name)))
    }

    /// In the model's own order. A request that names none gets them all.
    fn requested_outputs(&self, request: &InferRequest) -> Result<Vec<&'static str>> {
        let named: Vec<&str> =
            request.outputs().iter().map(|output| output["name"].as_str().unwrap_or_default()).collect();
        if let Some(other) = named.iter().find(|name| !self.outputs().contains(name)) {
            refuse!("there is no output {other:?}; choose from {}", names::list(self.outputs()));
        }
        Ok(self.outputs().iter().copied().filter(|name| named.is_empty() || named.contains(name)).collect())
    }

    /// Each row is explained by itself, so that it gets the same counterfactuals in any request.
    pub(super) fn explain(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        json_length: Option<usize>,
    ) -> Result<Value> {
        let guard = self.guard_for(headers)?;
        let InferRequest { inputs, rows_before, .. } = self.read(body, json_length)?;
        let (Some(explainer), Inputs::Table(rows)) = (&self.explainer, &inputs) else {
            refuse!("there is no explainer");
        };
        let explainer = explainer.on(&Metered::unrecorded(&self.target), &[]);
        let answers = self.answer(&inputs)?;
        let explain_row = |position: usize| {
            let row = rows.pick([position]).detached();
            let found = guard.explain(&explainer, &row, 0)?;
            guard.defend_explanations(&self.target, &row, &answers.only(position), found)
        };
        let found = (0..rows.len()).into_par_iter().map(explain_row).collect::<Result<Vec<_>>>()?;
        let answers = guard.defend_scores(&inputs, answers, rows_before)?.answers;
        Ok(dice::export(rows, &answers, &found))
    }

    /// With the caller's own tilt, if the request names a client.
    fn guard_for(&self, headers: &HeaderMap) -> Result<Cow<'_, Guard>> {
        let tilt = self.callers.as_ref().map_or(Ok(None), |callers| callers.tilt_for(headers))?;
        Ok(if tilt.is_some() {
            Cow::Owned(self.guard.clone().with_tilt(tilt))
        } else {
            Cow::Borrowed(&self.guard)
        })
    }

    /// Every input has an answer, or the whole request fails.
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let answers = self.target.answer(inputs)?;
        match answers.refused.first() {
            Some(row) => refuse!("the target refuses row {row}"),
            None => Ok(answers),
        }
    }

    fn read(&self, body: &[u8], json_length: Option<usize>) -> Result<InferRequest> {
        let malformed = |cause| Error::Input(format!("the request cannot be read: {cause}"));
        let (json, tensors) = tensors::decode(body, json_length, "inputs").map_err(malformed)?;
        let inputs = self.input_tensors.read(&tensors)?;
        let rows_before = self.rows.fetch_add(inputs.len(), Ordering::Relaxed);
        if inputs.len() > MOST_ROWS {
            refuse!("a batch may have at most {MOST_ROWS} rows");
        }
        Ok(InferRequest { json, inputs, rows_before })
    }
}

struct InferRequest {
    json: Value,
    inputs: Inputs,
    /// How many rows the model was sent before these.
    rows_before: usize,
}

impl InferRequest {
    fn outputs(&self) -> &[Value] {
        self.json["outputs"].as_array().map_or(&[], Vec::as_slice)
    }

    /// An output's own parameter wins over the request's.
    fn wants_binary(&self, name: &str) -> bool {
        let output = self.outputs().iter().find(|output| output["name"] == name);
        let own_choice = output.and_then(|output| output["parameters"]["binary_data"].as_bool());
        own_choice.unwrap_or(self.json["parameters"]["binary_data_output"] == true)
    }
}

fn output(name: &str, answers: &Answers) -> Result<Tensor> {
    if name != SCORES {
        let (datatype, data) = match &answers.numbers {
            Some(numbers) => (Datatype::Fp64, Data::Numbers(numbers.clone())),
            None => (Datatype::Bytes, Data::Texts(answers.labels().map(String::from).collect())),
        };
        return Ok(Tensor {
            name: name.into(),
            datatype,
            shape: vec![answers.len()],
            parameters: Map::new(),
            data,
        });
    }
    let Some(scores) = &answers.scores else {
        refuse!("the target gives labels only; serve it without --answers scores");
    };
    // A parameter cannot be a list, so the classes go as JSON text.
    let classes = json!(answers.classes).to_string();
    Ok(Tensor {
        name: name.into(),
        datatype: Datatype::Fp32,
        shape: vec![answers.len(), answers.classes.len()],
        parameters: Map::from_iter([("classes".into(), classes.into())]),
        data: Data::Numbers(scores.iter().copied().map(f64::from).collect()),
    })
}
