//! A service, and what its replies have shown of it. All the trials of a run share one.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::address::Address;
use super::batch::{Route, RouteKind, Sender};
use super::client::{Body, Client};
use super::fault::Fault;
use super::input_format::InputFormat;
use super::options::Options;
use super::prediction::Prediction;
use super::protocol::{self, Codec};
use super::score_layout::{Hints, ScoreLayout};
use super::secrets::Secrets;
use crate::data::{Dataset, InputSpec, Inputs};
use crate::error::refuse;
use crate::support::{files, names};
use crate::target::Answers;
use crate::target::form::Form;
use crate::target::metered::Meter;
use crate::{Error, Result};

const ROWS_PER_REQUEST: usize = 1000;
/// Keeps a request of images as JSON under the megabyte that many gateways allow.
const PIXELS_PER_REQUEST: usize = 75_000;
/// Explainers take seconds for a row.
const EXPLAINED_ROWS_PER_REQUEST: usize = 16;

pub struct Endpoint {
    /// The model's URL, without the suffix of any route.
    pub(super) address: Address,
    fingerprint: String,
    options: Options,
    form: Form,
    /// From `--classes`.
    classes: Vec<String>,
    pub(super) client: Client,
    pub(super) codec: Box<dyn Codec>,
    predict_route: Route,
    pub(super) explain_route: Option<Route>,
    from_data: OnceLock<FromData>,
    pub(super) from_replies: FromReplies,
    /// Set once a run has asked for scores. A reply without one for each class is then a fault.
    pub(super) needs_scores: AtomicBool,
}

/// What is worked out from the first data that is loaded or sent.
struct FromData {
    input_format: InputFormat,
    /// The distinct true labels, sorted.
    true_labels: Vec<String>,
}

/// What is worked out from the first replies.
#[derive(Default)]
pub(super) struct FromReplies {
    score_layout: OnceLock<ScoreLayout>,
    version: OnceLock<String>,
    /// The outputs that come when none are asked for.
    pub default_outputs: OnceLock<Vec<String>>,
    /// The outputs to ask for by name, where the scores are not among the default ones.
    pub outputs_to_ask_for: OnceLock<Vec<String>>,
}

impl Endpoint {
    /// Connects only once the URL is allowed, and sends no input.
    pub fn open(url: &str, options: &Options, form: &Form, classes: &[String]) -> Result<Self> {
        let given = Address::parse("--target", url)?;
        let given_explainer = match &options.explanations.explainer_url {
            Some(url) => Some(Address::parse("--explainer-url", url)?),
            None => None,
        };
        let mut secrets = Secrets::default();
        for address in given_explainer.iter().chain([&given]) {
            check_allowed(address, options)?;
            for secret in address.secrets() {
                secrets.add(&secret);
            }
        }

        let mut codec = protocol::codec(options.protocol, &options.dialect, form, &mut secrets)?;
        let suffixes = codec.route_suffixes(&given.path);
        let address = given.without_suffix(suffixes.predict);
        let client = Client::new(&address, options, secrets)?;
        codec.read_metadata(&address, &client, &options.dialect)?;

        let most_rows = codec.batch_limit().unwrap_or(usize::MAX).min(client.rate_limit.most_rows_at_once());
        let predicted_rows = options.request_rows.map_or(ROWS_PER_REQUEST, |rows| rows.0).min(most_rows);
        let predict_route =
            Route::new(address.with_suffix(suffixes.predict), RouteKind::Predict, predicted_rows);

        let explained_rows = options.explanations.explainer_rows.map(|rows| rows.0);
        let explained_rows = explained_rows.unwrap_or(EXPLAINED_ROWS_PER_REQUEST).min(most_rows);
        let explainer = given_explainer.or(suffixes.explain.map(|suffix| address.with_suffix(suffix)));
        let explain_route = explainer.map(|address| Route::new(address, RouteKind::Explain, explained_rows));

        Ok(Self {
            fingerprint: fingerprint(&address, options)?,
            address,
            options: options.clone(),
            form: form.clone(),
            classes: classes.to_vec(),
            client,
            codec,
            predict_route,
            explain_route,
            from_data: OnceLock::new(),
            from_replies: FromReplies::default(),
            needs_scores: false.into(),
        })
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn input_spec(&self) -> InputSpec {
        self.codec.input_spec()
    }

    pub fn takes_floats(&self) -> bool {
        self.codec.takes_floats()
    }

    pub fn batch_limit(&self) -> Option<usize> {
        self.codec.batch_limit()
    }

    /// The version that the service gave with its answers, if it did.
    pub fn version(&self) -> Option<String> {
        self.from_replies.version.get().map(|version| self.client.secrets.scrub(version))
    }

    /// Why the scores that came cannot be used.
    pub fn score_trouble(&self) -> Option<&'static str> {
        match self.from_replies.score_layout.get()? {
            ScoreLayout::Unusable { reason } => Some(reason),
            ScoreLayout::LabelsOnly | ScoreLayout::ByClass { .. } => None,
        }
    }

    /// Learns how to write inputs, and what the classes may be called. Only the first data counts.
    /// `strings` name the columns that are sent as text whatever they look like.
    pub fn learn_from(&self, data: &Dataset, strings: &[String]) {
        self.from_data.get_or_init(|| {
            let distinct: BTreeSet<&String> = data.labels.iter().flatten().collect();
            let mut true_labels: Vec<String> = distinct.into_iter().cloned().collect();
            names::sort(&mut true_labels);
            let mut from_data = self.prepare_for(&data.inputs, true_labels);
            from_data.input_format.send_as_text(strings);
            from_data
        });
    }

    fn prepare_for(&self, inputs: &Inputs, true_labels: Vec<String>) -> FromData {
        if self.options.request_rows.is_none() {
            match inputs {
                Inputs::Table(_) => {}
                Inputs::Images(images) => {
                    self.predict_route.lower_limit(PIXELS_PER_REQUEST / images.shape.values());
                }
            }
        }
        let layout = self.options.dialect.layout.unwrap_or(self.codec.usual_layout());
        FromData { input_format: InputFormat::new(inputs, &self.form, layout), true_labels }
    }

    /// Refuses inputs that cannot be written as a request. Nothing is sent.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        self.form.check_suits(inputs)?;
        // Any row may hold a cell that does not fit, but images are all alike.
        let to_check = match inputs {
            Inputs::Table(_) => inputs,
            Inputs::Images(_) => &inputs.pick([0]),
        };
        for chunk in to_check.chunks(ROWS_PER_REQUEST) {
            self.write_request(&chunk, &[])?;
        }
        Ok(())
    }

    pub fn answer(&self, inputs: &Inputs, meter: &Meter) -> Result<Answers> {
        self.to_answers(&self.predict(inputs, meter)?)
    }

    /// For inputs that may be in a form which the service does not take. `None` if it refuses any.
    /// The replies do not settle the score layout, since they may be to the wrong inputs.
    pub fn try_answer(&self, inputs: &Inputs, meter: &Meter) -> Result<Option<Answers>> {
        if self.write_request(inputs, &[]).is_err() {
            return Ok(None);
        }
        let sender = Sender { expects_refusals: true, ..self.prediction_sender(&[], meter) };
        let predictions = sender.send_batch(inputs)?;
        let Some(predictions) = predictions.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        Ok(ScoreLayout::infer(&predictions, &self.hints()).answers(&predictions).ok())
    }

    /// The prediction for each input, or `None` for one that the service refuses.
    pub(super) fn predict(&self, inputs: &Inputs, meter: &Meter) -> Result<Vec<Option<Prediction>>> {
        let outputs = self.from_replies.outputs_to_ask_for.get().map_or(&[][..], Vec::as_slice);
        self.prediction_sender(outputs, meter).send_batch(inputs)
    }

    /// With no `outputs`, the service chooses which to give.
    pub(super) fn prediction_sender<'a>(
        &'a self,
        outputs: &'a [String],
        meter: &'a Meter,
    ) -> Sender<'a, Prediction> {
        Sender {
            client: &self.client,
            route: &self.predict_route,
            meter,
            expects_refusals: false,
            write: Box::new(|inputs| self.write_request(inputs, outputs)),
            read: Box::new(|reply, count| self.read_predictions(reply, count)),
        }
    }

    pub(super) fn write_request(&self, inputs: &Inputs, outputs: &[String]) -> Result<Body> {
        let from_data = self.from_data.get_or_init(|| self.prepare_for(inputs, Vec::new()));
        self.codec.write(inputs, &from_data.input_format, outputs)
    }

    /// A reply that does not fit the first ones is a fault, so that it is never cached.
    fn read_predictions(&self, reply: &Body, count: usize) -> Result<Vec<Prediction>, Fault> {
        let reply = self.codec.read(reply, count).map_err(Fault::unusable_reply)?;
        self.from_replies.default_outputs.get_or_init(|| reply.outputs);
        if let Some(version) = reply.version {
            self.check_version(&version)?;
        }
        self.check_score_layout(&reply.predictions)?;
        Ok(reply.predictions)
    }

    fn check_version(&self, now: &str) -> Result<(), Fault> {
        let before = self.from_replies.version.get_or_init(|| now.to_owned());
        if before != now {
            return Err(Fault::permanent(format!(
                "its model's version changed from {before:?} to {now:?}; name the first in the URL, or audit the second in another --out"
            )));
        }
        Ok(())
    }

    fn check_score_layout(&self, predictions: &[Prediction]) -> Result<(), Fault> {
        let Some(layout) = self.from_replies.score_layout.get() else { return Ok(()) };
        let needs_scores = matches!(layout, ScoreLayout::ByClass { .. }) && self.needs_scores.load(Relaxed);
        match layout.answers(&Vec::from_iter(predictions)) {
            Ok(answers) if needs_scores && answers.scores.is_none() => {
                Err(Fault::unusable_reply("it lacks a score for each class"))
            }
            Ok(_) => Ok(()),
            Err(Error::Target(cause)) => Err(Fault::unusable_reply(cause)),
            Err(other) => Err(Fault::unusable_reply(other)),
        }
    }

    /// The score layout, which is worked out from `predictions` if they are the first.
    pub(super) fn score_layout(&self, predictions: &[&Prediction]) -> &ScoreLayout {
        self.from_replies.score_layout.get_or_init(|| ScoreLayout::infer(predictions, &self.hints()))
    }

    fn hints(&self) -> Hints<'_> {
        let true_labels = self.from_data.get().map_or(&[][..], |data| &data.true_labels);
        Hints { kind: self.form.scores, classes: &self.classes, true_labels }
    }

    pub(super) fn to_answers(&self, predictions: &[Option<Prediction>]) -> Result<Answers> {
        let answered: Vec<&Prediction> = predictions.iter().flatten().collect();
        if answered.is_empty() && self.from_replies.score_layout.get().is_none() {
            return Err(Error::target("it refuses every input that it was tried with"));
        }
        let answers = self.score_layout(&answered).answers(&answered)?;
        let refused = (0..predictions.len()).filter(|&row| predictions[row].is_none()).collect();
        Ok(Answers { refused, ..answers })
    }
}

/// Refuses another machine unless the user says that they may test it.
fn check_allowed(address: &Address, options: &Options) -> Result<()> {
    if address.is_loopback() {
        return Ok(());
    }
    if !options.authorized {
        refuse!(
            "{address} is not on this machine; if you own it or have permission to test it, say so with --authorized"
        );
    }
    if !address.is_encrypted() && !options.header.is_empty() {
        tracing::warn!("{address} is not HTTPS, so anyone on the way can read the headers");
    }
    Ok(())
}

/// A hash of where the model is and how it is asked. It covers no secret.
fn fingerprint(address: &Address, options: &Options) -> Result<String> {
    let dialect = &options.dialect;
    let template = match &dialect.template {
        Some(path) => Some(files::read_text(path)?.split_whitespace().collect::<String>()),
        None => None,
    };
    let identity = json!([
        address.to_string(),
        options.protocol,
        template,
        dialect.label_path,
        dialect.score_path,
        dialect.layout
    ]);
    Ok(blake3::hash(identity.to_string().as_bytes()).to_string())
}
