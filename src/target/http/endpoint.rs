//! A service, and what its replies have shown of it. All the trials of a run share one.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::address::Address;
use super::batch::{Outcome, Patience, Sender};
use super::client::{Body, Client};
use super::credentials::Secrets;
use super::fault::{Fault, FaultKind};
use super::first_contact::Understood;
use super::input_format::InputFormat;
use super::options::{Layout, Options};
use super::protocol::{self, Codec};
use super::reply::{self, Hints, Prediction, ScoreLayout, Unreadable};
use super::route::{Route, RouteKind};
use crate::data::{Dataset, InputSpec, Inputs};
use crate::error::refuse;
use crate::support::{files, names};
use crate::target::Answers;
use crate::target::decision::which_output;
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
    pub(super) options: Options,
    pub(super) form: Form,
    /// From `--classes`.
    classes: Vec<String>,
    pub(super) client: Client,
    pub(super) codec: Box<dyn Codec>,
    pub(super) predict_route: Route,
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
    pub understood: OnceLock<Understood>,
    /// The body of the first reply that could be read, as text.
    pub first_body: OnceLock<String>,
    version: OnceLock<String>,
    /// The fields that differ between two replies to one input, if that was looked into.
    pub volatile_fields: OnceLock<Vec<String>>,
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
        let addresses: Vec<&Address> = [&given].into_iter().chain(&given_explainer).collect();
        let secrets = Secrets::default();
        for address in &addresses {
            check_allowed(address, options)?;
            for secret in address.secrets() {
                secrets.add(&secret);
            }
        }

        let mut codec = protocol::codec(options.protocol, &given.path, &options.dialect, form, &secrets)?;
        let suffixes = codec.route_suffixes();
        let address = given.without_suffix(suffixes.predict);
        let client = Client::new(&addresses, options, secrets)?;
        codec.read_metadata(&address, &client)?;

        let most_rows = codec.batch_limit().unwrap_or(usize::MAX).min(client.rate_limit.most_rows_at_once());
        let most_rows = codec.fixed_rows().unwrap_or(most_rows);
        let predicted_rows = options.request_rows.map_or(ROWS_PER_REQUEST, |rows| rows.0).min(most_rows);
        let predict_route =
            Route::new(address.with_suffix(suffixes.predict), RouteKind::Predict, predicted_rows);
        if let Some(rows) = codec.fixed_rows() {
            predict_route.start_at(rows);
        }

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
        self.codec.takes_floats() && self.options.dialect.layout != Some(Layout::B64)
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
        match self.from_replies.understood.get()?.score_layout {
            ScoreLayout::Unusable { reason } => Some(reason),
            _ => None,
        }
    }

    pub fn rows_sent(&self) -> usize {
        self.client.rows_sent.load(Relaxed)
    }

    /// Text from the service, made safe to show.
    pub fn scrub(&self, text: &str) -> String {
        self.client.secrets.scrub(text)
    }

    /// For when it has taken the user's own data. It may then refuse most of a batch, such as one of noise.
    pub fn allow_refusing_most(&self) {
        for route in [&self.predict_route].into_iter().chain(&self.explain_route) {
            route.allow_refusing_most();
        }
    }

    /// Learns how to write inputs, and what the classes may be called. Only the first data counts.
    /// `strings` name the columns that are sent as text whatever they look like.
    pub fn learn_from(&self, data: &Dataset, strings: &[String]) {
        self.from_data.get_or_init(|| {
            let distinct: BTreeSet<&String> = data.labels.iter().flatten().collect();
            let mut true_labels: Vec<String> = distinct.into_iter().cloned().collect();
            names::sort(&mut true_labels);
            self.prepare_for(&data.inputs, true_labels, strings)
        });
    }

    fn prepare_for(&self, inputs: &Inputs, true_labels: Vec<String>, strings: &[String]) -> FromData {
        let dialect = &self.options.dialect;
        let layout = dialect.layout.unwrap_or(self.codec.usual_layout());
        let mut input_format =
            InputFormat::new(inputs, &self.form, layout, dialect.image_format.unwrap_or_default());
        input_format.send_as_text(strings);
        match inputs {
            Inputs::Table(table) => {
                let likeliest = self.codec.table_forms(table, &input_format).first().copied();
                input_format.set_table_form(dialect.table_form.or(likeliest));
            }
            Inputs::Images(images) => {
                self.predict_route.lower_limit(self.codec.most_images().unwrap_or(usize::MAX));
                if self.options.request_rows.is_none() && self.codec.fixed_rows().is_none() {
                    self.predict_route.lower_limit(PIXELS_PER_REQUEST / images.shape.values());
                }
            }
        }
        FromData { input_format, true_labels }
    }

    pub(super) fn input_format(&self, inputs: &Inputs) -> &InputFormat {
        &self.from_data.get_or_init(|| self.prepare_for(inputs, Vec::new(), &[])).input_format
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
        let Some(understood) = self.from_replies.understood.get() else {
            let values = self.first_values(inputs, meter)?;
            let understood = self.understand(&values, None)?;
            return self.settle(understood, inputs, &values);
        };
        let outputs = self.from_replies.outputs_to_ask_for.get().map_or(&[][..], Vec::as_slice);
        let read = |reply: &Body, count| self.read_predictions(understood, reply, count);
        understood.answers(&self.sender(outputs, meter, read).send_batch(inputs)?)
    }

    /// With no `outputs`, the service chooses which to give.
    pub(super) fn sender<'a, T>(
        &'a self,
        outputs: &'a [String],
        meter: &'a Meter,
        read: impl Fn(&Body, usize) -> Outcome<T> + Sync + 'a,
    ) -> Sender<'a, T> {
        Sender {
            client: &self.client,
            route: &self.predict_route,
            meter,
            patience: Patience::Full,
            write: Box::new(|inputs| self.write_request(inputs, outputs)),
            read: Box::new(read),
            fixed_rows: self.codec.fixed_rows(),
        }
    }

    pub(super) fn write_request(&self, inputs: &Inputs, outputs: &[String]) -> Result<Body> {
        self.codec.write(inputs, self.input_format(inputs), outputs)
    }

    /// What a reply says of each input.
    pub(super) fn read_values(&self, reply: &Body, count: usize) -> Result<Vec<Value>, Fault> {
        let parsed = self.codec.read(reply, count).map_err(Fault::unusable_reply)?;
        self.from_replies.default_outputs.get_or_init(|| parsed.outputs);
        self.from_replies.first_body.get_or_init(|| {
            let json = &reply.bytes[..reply.json_length.unwrap_or(usize::MAX).min(reply.bytes.len())];
            self.scrub(&String::from_utf8_lossy(json))
        });
        if let Some(version) = parsed.version {
            self.check_version(&version)?;
        }
        let Some(named) = &self.form.output else { return Ok(parsed.values) };
        let picked = parsed.values.iter().map(|value| reply::named_output(value, named));
        picked.collect::<Result<_, _>>().map_err(|outputs| Fault {
            kind: FaultKind::Ambiguous,
            cause: self.scrub(&which_output(&outputs, Some(named)).to_string()),
        })
    }

    /// A reply that does not fit the first ones is a fault, so that it is never cached.
    fn read_predictions(&self, understood: &Understood, reply: &Body, count: usize) -> Outcome<Prediction> {
        let needs_scores = understood.score_layout.has_scores() && self.needs_scores.load(Relaxed);
        let mut predictions = Vec::with_capacity(count);
        for value in self.read_values(reply, count)? {
            let prediction = understood.reading.apply(&value).map_err(|unreadable| match unreadable {
                Unreadable::Malformed(cause) => Fault::unusable_reply(cause),
                Unreadable::Disproved => {
                    Fault { kind: FaultKind::Ambiguous, cause: self.disproof(understood, &value) }
                }
            })?;
            let prediction = prediction.map(|prediction| self.without_secrets(prediction));
            predictions.push(prediction.filter(|prediction| !needs_scores || !prediction.scores.is_empty()));
        }
        match understood.answers(&predictions) {
            Ok(answers) if needs_scores && answers.scores.is_none() => Err(Fault::permanent(
                "its scores no longer fit the classes of its first answers; unless it has changed, list all its classes with --classes",
            )),
            Ok(_) => Ok(predictions),
            Err(Error::Target(cause)) => Err(Fault::unusable_reply(cause)),
            Err(other) => Err(Fault::unusable_reply(other)),
        }
    }

    /// Labels reach the run folder, and a service may give an error that repeats its key as one.
    pub(super) fn without_secrets(&self, mut prediction: Prediction) -> Prediction {
        for class in prediction.label.iter_mut().chain(&mut prediction.classes) {
            if let Some(hidden) = self.client.secrets.hidden_in_label(class)
                && !self.hints().names_a_class(class)
            {
                *class = hidden;
            }
        }
        prediction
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

    pub(super) fn hints(&self) -> Hints<'_> {
        let true_labels = self.from_data.get().map_or(&[][..], |data| &data.true_labels);
        let volatile = self.from_replies.volatile_fields.get().map_or(&[][..], Vec::as_slice);
        Hints { kind: self.form.scores, classes: &self.classes, true_labels, volatile }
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
    let has_credentials =
        !options.header.is_empty() || options.token_command.is_some() || options.sigv4.is_some();
    if !address.is_encrypted() && has_credentials {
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
    let mut identity = json!([
        address.to_string(),
        options.protocol,
        template,
        dialect.label_path,
        dialect.score_path,
        dialect.layout
    ]);
    // These count only where they are set, so that a folder from before they existed still resumes.
    let others = json!([dialect.class_path, dialect.table_form, dialect.image_format, dialect.csv_header]);
    if others != json!([null, null, null, null]) {
        identity = json!([identity, others]);
    }
    Ok(blake3::hash(identity.to_string().as_bytes()).to_string())
}
