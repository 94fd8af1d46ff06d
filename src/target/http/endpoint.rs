//! An endpoint, as all the trials of a run share it.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::address::Address;
use super::batch::Route;
use super::client::Client;
use super::input_format::Cells;
use super::options::{Layout, Options, Protocol};
use super::protocol::{Json, V2, Wire};
use super::score_layout::Key;
use super::secrets::Secrets;
use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::error::refuse;
use crate::support::{files, names};
use crate::target::form::Form;

const TABLE_ROWS: usize = 1000;
/// Keeps a request of images as JSON under the megabyte that many gateways allow.
const PIXELS: usize = 75_000;
/// Explainers take seconds for a row.
const EXPLAINED_ROWS: usize = 16;

pub struct Service {
    /// The model's URL.
    pub address: Address,
    pub fingerprint: String,
    pub options: Options,
    pub form: Form,
    /// From `--classes`.
    pub classes: Vec<String>,
    pub client: Client,
    pub wire: Box<dyn Wire>,
    pub answering: Route,
    pub explaining: Option<Route>,
    /// How inputs are written, and the true labels. The data settles both.
    pub data: OnceLock<(Cells, Vec<String>)>,
    /// These the first answers settle.
    pub key: OnceLock<Key>,
    pub version: OnceLock<String>,
    pub first_outputs: OnceLock<Vec<String>>,
    /// The outputs to ask for by name, where the scores do not come by themselves.
    pub named_outputs: OnceLock<Vec<String>>,
    /// Whether a reply without fitting scores is a fault.
    pub needs_scores: AtomicBool,
}

impl Service {
    /// Connects only once the URL is allowed, and sends no input.
    pub fn open(url: &str, options: &Options, form: &Form, classes: &[String]) -> Result<Self> {
        let given = Address::parse("--target", url)?;
        let explainer = options
            .explanations
            .explainer_url
            .as_deref()
            .map(|url| Address::parse("--explainer-url", url))
            .transpose()?;
        let mut secrets = Secrets::default();
        for address in explainer.iter().chain([&given]) {
            if !address.is_loopback() && !options.authorized {
                refuse!(
                    "{address} is not on this machine; if you own it or have permission to test it, say so with --authorized"
                );
            }
            if !address.is_loopback() && !address.is_encrypted() && !options.header.is_empty() {
                tracing::warn!("{address} is not HTTPS, so anyone on the way can read the headers");
            }
            address.secrets().iter().for_each(|secret| secrets.add(secret));
        }

        let (protocol, dialect) = (options.protocol, &options.dialect);
        let (suffix, explains_at) = match protocol {
            Protocol::V2 => ("/infer", Some("/explain")),
            Protocol::V1 if given.path.ends_with(":classify") => (":classify", None),
            Protocol::V1 => (":predict", Some(":explain")),
            Protocol::Mlflow => ("/invocations", None),
            Protocol::Torchserve | Protocol::Json => ("", None),
        };
        let path = if suffix.is_empty() { &given.path } else { given.path.trim_end_matches('/') };
        let address = given.at(path.strip_suffix(suffix).unwrap_or(path));
        let beneath = |suffix: &str| address.at(format!("{}{suffix}", address.path));

        let json =
            (protocol != Protocol::V2).then(|| Json::new(protocol, dialect, &mut secrets)).transpose()?;
        let client = Client::new(&address, options, secrets)?;
        let wire: Box<dyn Wire> = match json {
            Some(json) => Box::new(json),
            None if dialect.template.is_some()
                || [&dialect.label_path, &dialect.score_path, &dialect.version_path]
                    .iter()
                    .any(|path| path.is_some()) =>
            {
                refuse!("the v2 protocol has no use for a template or paths; add --protocol json")
            }
            None => Box::new(V2::meet(&address, &client, form.score_output.clone())?),
        };
        let most = wire.limit().unwrap_or(usize::MAX).min(client.pace.burst());
        let explained_rows = options.explanations.explainer_rows.map_or(EXPLAINED_ROWS, |rows| rows.0);
        let answered_rows = options.request_rows.map_or(TABLE_ROWS, |rows| rows.0);
        let (data, key, version, first_outputs, named_outputs) = Default::default();
        let template = dialect.template.as_deref().map(files::read_text).transpose()?;
        let template = template.map(|text| text.split_whitespace().collect::<String>());
        let identity = json!([
            address.to_string(),
            protocol,
            template,
            dialect.label_path,
            dialect.score_path,
            dialect.layout
        ]);
        Ok(Self {
            fingerprint: blake3::hash(identity.to_string().as_bytes()).to_string(),
            answering: Route::new(beneath(suffix), false, answered_rows.min(most)),
            explaining: explainer
                .or(explains_at.map(beneath))
                .map(|address| Route::new(address, true, explained_rows.min(most))),
            address,
            options: options.clone(),
            form: form.clone(),
            classes: classes.to_vec(),
            client,
            wire,
            data,
            key,
            version,
            first_outputs,
            named_outputs,
            needs_scores: false.into(),
        })
    }

    /// Learns how to write inputs from the first data that it is given.
    pub fn adopt(&self, data: &Dataset) {
        self.data.get_or_init(|| {
            let mut truths: Vec<String> =
                data.labels.iter().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            names::sort(&mut truths);
            (self.cells_for(&data.inputs), truths)
        });
    }

    pub fn cells(&self, inputs: &Inputs) -> &Cells {
        &self.data.get_or_init(|| (self.cells_for(inputs), Vec::new())).0
    }

    fn cells_for(&self, inputs: &Inputs) -> Cells {
        if let (Inputs::Images(images), None) = (inputs, self.options.request_rows) {
            self.answering.lower_limit(PIXELS / images.shape.values());
        }
        // TensorFlow puts channels last, and nearly everything else first.
        let usual = if self.options.protocol == Protocol::V1 { Layout::Hwc } else { Layout::Chw };
        Cells::new(inputs, &self.form, self.options.dialect.layout.unwrap_or(usual))
    }
}
