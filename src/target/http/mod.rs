//! A model behind a URL as a target.
//!
//! `protocol/` writes requests and reads replies, `courier.rs` gets them through, and `books.rs`
//! sees to it that no row goes uncounted and no answer is lost.

mod address;
pub mod batch;
mod client;
mod endpoint;
mod fault;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod input_format;
mod options;
pub mod prediction;
mod protocol;
pub mod rate_limit;
pub mod score_layout;
mod secrets;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use address::{is_url, without_secrets};
#[cfg(any(test, fuzzing))]
pub use fuzzing::read_in_every_protocol;
pub use options::Options;
pub use prediction::label as json_label;
pub use protocol::path as json_path;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::batch::Courier;
use self::client::Body;
use self::endpoint::Service;
use self::fault::{Fault, FaultKind};
use self::prediction::Said;
use self::score_layout::{Hints, Key};
use super::form::Form;
use super::{Answers, FirstAnswers, Target, tensors};
use crate::data::{Dataset, InputSpec, Inputs};
use crate::target::metered::{Meter, Purpose};
use crate::{Error, Result};

/// A service, and the books in which this user of it accounts for its requests.
#[derive(Clone)]
pub struct Endpoint {
    service: Arc<Service>,
    pub books: Option<Arc<Meter>>,
    /// What its answers count as, unless a ledger counts them.
    pub item: Option<Purpose>,
}

impl Endpoint {
    pub fn open(url: &str, options: &Options, form: &Form, classes: &[String]) -> Result<Self> {
        Ok(Self { service: Arc::new(Service::open(url, options, form, classes)?), books: None, item: None })
    }

    pub fn options(&self) -> &Options {
        &self.service.options
    }

    pub fn input_spec(&self) -> InputSpec {
        self.service.wire.input_spec()
    }

    pub fn takes_floats(&self) -> bool {
        self.service.wire.takes_floats()
    }

    pub fn batch_limit(&self) -> Option<usize> {
        self.service.wire.limit()
    }

    /// The version that the service gave with its answers, if it did.
    pub fn version(&self) -> Option<String> {
        self.service.version.get().map(|version| self.service.client.secrets.scrub(version))
    }

    /// Why the scores that came cannot be used.
    pub fn score_trouble(&self) -> Option<&'static str> {
        if let Some(Key::Labels(reason)) = self.service.key.get() { *reason } else { None }
    }

    pub fn adopt(&self, data: &Dataset) {
        self.service.adopt(data);
    }

    /// Refuses inputs that cannot be written as a request. Nothing is sent.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        self.service.form.check_suits(inputs)?;
        let all = if let Inputs::Table(_) = inputs { inputs } else { &inputs.pick([0]) };
        all.chunks(1000).try_for_each(|chunk| self.write(&chunk, &[]).map(drop))
    }

    /// Gets the first answers of a run, and asks for scores by name if none come by themselves.
    /// No more rows are sent than there are `inputs`, so the last few are held back.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs) -> Result<FirstAnswers> {
        let Service { wire, first_outputs, named_outputs, .. } = &*self.service;
        self.service.needs_scores.store(true, Relaxed);
        let names = wire.hidden_outputs();
        let spare = if names.is_empty() { 0 } else { inputs.len() / 4 };
        let (mut rows, said) = (inputs.len() - spare, self.ask(&inputs.pick(0..inputs.len() - spare))?);
        let is_bare = |said: &Said| said.scores.len() + usize::from(said.label.is_some()) == 1;
        if let Some(row) = said.iter().position(|said| said.as_ref().is_some_and(is_bare)) {
            let usual = first_outputs.get().cloned().unwrap_or_default();
            for name in names.into_iter().filter(|name| !usual.contains(name)).take(spare) {
                let outputs = [&usual[..], std::slice::from_ref(&name)].concat();
                rows += 1;
                let scored = self.ask_by_name(&inputs.pick([row]), &outputs)?;
                let Some(scored) = scored.filter(|said| !is_bare(said)) else { continue };
                named_outputs.get_or_init(|| outputs);
                // The other answers have no scores, but their labels tell of the classes.
                let labels: Vec<Said> = said.iter().flatten().map(Said::as_label).collect();
                self.settle(&[&scored].into_iter().chain(&labels).collect::<Vec<_>>());
                let answers = self.answers([vec![None; row], vec![Some(scored)]].concat())?;
                return Ok(FirstAnswers { answers, rows, by_name: Some(name) });
            }
        }
        Ok(FirstAnswers { answers: self.answers(said)?, rows, by_name: None })
    }

    /// The service's own explanation of each row, as `read` finds it in a reply, or `None` if it refuses the row.
    pub fn explain<T: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        inputs: &Inputs,
        read: impl Fn(&Value, &Inputs) -> Result<Vec<T>, String> + Sync,
    ) -> Result<Vec<Option<T>>> {
        let read = |reply: &Body, inputs: &Inputs| {
            let documents = explanation(reply).map_err(unusable)?;
            match &documents[..] {
                [all] => read(all, inputs),
                each if each.len() == inputs.len() => {
                    let one = |(row, document)| read(document, &inputs.pick([row]));
                    each.iter()
                        .enumerate()
                        .map(one)
                        .collect::<Result<Vec<_>, _>>()
                        .map(|found| found.into_iter().flatten().collect())
                }
                other => Err(format!("it has {} explanations of {} rows", other.len(), inputs.len())),
            }
            .map_err(unusable)
        };
        let route = self.service.explaining.as_ref().expect("`explainer_address` was checked");
        let (client, books) = (&self.service.client, self.books.as_deref());
        Courier {
            client,
            route,
            books,
            item: Some(Purpose::Explainer),
            write: &|inputs| self.write(inputs, &[]),
            read: &read,
        }
        .deliver(inputs)
    }

    /// Without its secrets.
    pub fn explainer_address(&self) -> Option<String> {
        self.service.explaining.as_ref().map(|route| route.address.to_string())
    }

    fn write(&self, inputs: &Inputs, outputs: &[String]) -> Result<Body> {
        self.service.wire.write(inputs, self.service.cells(inputs), outputs)
    }

    fn read(&self, reply: &Body, inputs: &Inputs) -> Result<Vec<Said>, Fault> {
        let heard = self.service.wire.read(reply, inputs.len()).map_err(unusable)?;
        self.service.first_outputs.get_or_init(|| heard.outputs);
        match heard.version.map(|now| (self.service.version.get_or_init(|| now.clone()), now)) {
            Some((before, now)) if *before != now => Err(Fault::lasting(format!(
                "its model's version changed from {before:?} to {now:?}; name the first in the URL, or audit the second in another --out"
            ))),
            _ => self.check_fit(&heard.said).map(|()| heard.said),
        }
    }

    /// A reply that does not fit the first ones must not be kept.
    fn check_fit(&self, said: &[Said]) -> Result<(), Fault> {
        let Some(key) = self.service.key.get() else { return Ok(()) };
        let needs_scores = matches!(key, Key::Scores { .. }) && self.service.needs_scores.load(Relaxed);
        match key.answers(&Vec::from_iter(said)) {
            Ok(answers) if needs_scores && answers.scores.is_none() => {
                Err(unusable("it lacks a score for each class".into()))
            }
            Ok(_) => Ok(()),
            Err(Error::Target(cause)) => Err(unusable(cause.to_string())),
            Err(other) => Err(unusable(other.to_string())),
        }
    }

    fn with_courier<R>(&self, outputs: &[String], work: impl FnOnce(Courier<Said>) -> R) -> R {
        let (client, route, books) = (&self.service.client, &self.service.answering, self.books.as_deref());
        let (write, read) =
            (&|inputs: &Inputs| self.write(inputs, outputs), &|reply: &Body, inputs: &Inputs| {
                self.read(reply, inputs)
            });
        work(Courier { client, route, books, item: self.item, write, read })
    }

    fn ask(&self, inputs: &Inputs) -> Result<Vec<Option<Said>>> {
        self.with_courier(self.service.named_outputs.get().map_or(&[], Vec::as_slice), |courier| {
            courier.deliver(inputs)
        })
    }

    /// `None` if the service has no such outputs.
    fn ask_by_name(&self, input: &Inputs, outputs: &[String]) -> Result<Option<Said>> {
        let mut patience = self.service.client.patience();
        if let Some(books) = &self.books {
            books.tally.add(Purpose::Probe, 1)?;
        }
        for attempt in 0.. {
            match self.with_courier(outputs, |courier| courier.try_once(input))? {
                Ok(mut said) => return Ok(said.pop()),
                Err(fault)
                    if matches!(fault.kind, FaultKind::Busy | FaultKind::Unreachable)
                        || fault.kind == FaultKind::Unclear && attempt < 2 =>
                {
                    patience.wait(&self.service.address, &fault)?;
                }
                Err(_) => break,
            }
        }
        Ok(None)
    }

    fn settle(&self, first: &[&Said]) -> &Key {
        let Service { key, form, classes, data, .. } = &*self.service;
        let truths = data.get().map_or(&[][..], |data| &data.1);
        key.get_or_init(|| Key::settle(first, &Hints { kind: form.scores, classes, truths }))
    }

    fn answers(&self, said: Vec<Option<Said>>) -> Result<Answers> {
        let answered: Vec<&Said> = said.iter().flatten().collect();
        let answers = match answered.is_empty() && self.service.key.get().is_none() {
            true => return Err(Error::target("it refuses every input that it was tried with")),
            false => self.settle(&answered).answers(&answered)?,
        };
        Ok(Answers { refused: (0..said.len()).filter(|&row| said[row].is_none()).collect(), ..answers })
    }
}

impl Target for Endpoint {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        self.answers(self.ask(inputs)?)
    }

    fn fingerprint(&self) -> String {
        self.service.fingerprint.clone()
    }
}

fn unusable(cause: String) -> Fault {
    Fault::unclear(format!("its reply cannot be used: {cause}"))
}

/// The JSON of an explainer's reply. As a v2 model it sends that as the strings of an output.
fn explanation(reply: &Body) -> Result<Vec<Value>, String> {
    let parse = |text: &str| {
        crate::support::json::from_python(text).map_err(|cause| format!("it is not JSON ({cause})"))
    };
    let outputs = tensors::decode(&reply.bytes, reply.json_length, "outputs").map(|(_, outputs)| outputs);
    match outputs.as_deref() {
        Ok([tensors::Tensor { data: tensors::Data::Texts(texts), .. }]) => {
            texts.iter().map(|text| parse(text)).collect()
        }
        _ => Ok(vec![parse(&String::from_utf8_lossy(&reply.bytes))?]),
    }
}
