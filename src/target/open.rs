//! Opening what `--target` names.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::classes::ClassNames;
use super::decision::{self, Task, Threshold};
use super::form::Form;
use super::http::Endpoint;
use super::metered::{Meter, Purpose};
use super::onnx::{self, Onnx, OutputLayout};
use super::saved::Saved;
use super::{Answers, Custom, FirstAnswers, Location, PythonModel, Target, TargetInfo, UrlInfo, ask, http};
use crate::data::{InputSpec, Inputs};
use crate::error::refuse;
use crate::model::export::Signature;
use crate::model::{Input, Model};
use crate::support::cancel;
use crate::{Error, Result};

const ROWS_TO_SEEK_SCORES: usize = 16;

/// The settings that say what a target's own file does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// New names for the target's classes, in its order.
    pub classes: Vec<String>,
    pub threshold: Option<Threshold>,
    #[serde(flatten)]
    pub form: Form,
}

/// A target of any kind, answering under the class names that the user chose.
///
/// It keeps no count of what it is asked. [`Metered`](super::Metered) does.
#[derive(Clone)]
pub struct OpenedTarget {
    pub(super) source: Source,
    class_names: ClassNames,
    threshold: Option<Threshold>,
    is_regressor: bool,
}

#[derive(Clone)]
pub(super) enum Source {
    Saved(Saved),
    Onnx(Arc<Onnx>),
    Endpoint(Arc<Endpoint>),
    Custom(Custom),
}

impl OpenedTarget {
    /// Opens a file, or a URL. A copy that is built on an encoder looks for it at `encoder` first.
    pub fn named(
        path: &Path,
        options: &Options,
        for_urls: &http::Options,
        encoder: Option<&Path>,
    ) -> Result<Self> {
        if let Some(url) = path.to_str().filter(|path| http::is_url(path)) {
            let endpoint = Endpoint::open(url, for_urls, &options.form, &options.classes)?;
            return Self::new(Source::Endpoint(Arc::new(endpoint)), options);
        }
        // These two only give permission, so a file with them needs no warning.
        let only_permissions = http::Options {
            authorized: for_urls.authorized,
            pay_for_explainer: for_urls.pay_for_explainer,
            ..Default::default()
        };
        if *for_urls != only_permissions {
            tracing::warn!("the target is a file, so the settings for URLs have no effect");
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let source = match extension.as_str() {
            "onnx" => Source::Onnx(Arc::new(Onnx::open(path, &options.form)?)),
            "safetensors" => Source::Saved(Saved::open(path, encoder)?),
            // This may be a URL without its scheme, and hold a secret, so it is not repeated.
            _ => refuse!(
                "a target is an .onnx file, a .safetensors file from `train`, or a URL that starts with http:// or https://"
            ),
        };
        Self::new(source, options)
    }

    pub fn custom(target: Custom, options: &Options) -> Result<Self> {
        Self::new(Source::Custom(target), options)
    }

    fn new(source: Source, options: &Options) -> Result<Self> {
        let Form { task, ref output, .. } = options.form;
        let for_any_target = Form { task, output: output.clone(), ..Form::default() };
        if !matches!(source, Source::Onnx(_) | Source::Endpoint(_)) && options.form != for_any_target {
            refuse!(
                "--codes, --scores, --score-output, --channel-order and the --pixel flags describe ONNX files and URLs only; leave them out"
            );
        }
        let (gives_numbers, has_one_output) = match &source {
            Source::Saved(saved) => (saved.is_regressor(), true),
            Source::Onnx(onnx) => (onnx.is_regressor(), false),
            Source::Endpoint(_) => (false, false),
            Source::Custom(custom) => (custom.target.is_regressor(), custom.python.is_none()),
        };
        if has_one_output && output.is_some() {
            refuse!("the target has only one output; leave out --output");
        }
        if gives_numbers && task == Some(Task::Classification) {
            refuse!("the target is a regressor; leave out --task classification");
        }
        let is_regressor = gives_numbers || options.form.is_regression();
        if is_regressor && (options.threshold.is_some() || !options.classes.is_empty()) {
            refuse!(
                "--threshold and --classes are for classifiers, and the target gives numbers; leave them out"
            );
        }
        let class_names = ClassNames::new(&options.classes)?;
        let opened = Self { source, class_names, threshold: options.threshold, is_regressor };
        if let Some(model) = opened.model() {
            opened.class_names.check_one_for_each(model.classes())?;
        }
        Ok(opened)
    }

    pub fn input_spec(&self) -> InputSpec {
        match &self.source {
            Source::Saved(saved) => saved.input_spec(),
            Source::Onnx(onnx) => onnx.input_spec(),
            Source::Endpoint(endpoint) => endpoint.input_spec(),
            Source::Custom(custom) => custom.input_spec.clone(),
        }
    }

    /// Refuses inputs, read from `path`, that do not fit the target. No query is spent.
    pub fn check(&self, path: &Path, inputs: &Inputs) -> Result<()> {
        let outcome = match &self.source {
            Source::Saved(saved) => saved.check(inputs),
            Source::Onnx(onnx) => onnx.check(inputs),
            Source::Endpoint(endpoint) => endpoint.check(inputs),
            Source::Custom(_) => Ok(()),
        };
        outcome.map_err(|cause| Error::in_file(path, cause))
    }

    /// How a copy's ONNX file takes inputs `like` these: as the target's own file does, if it has one.
    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        if let Source::Onnx(onnx) = &self.source {
            return onnx.signature(like);
        }
        let input = match like {
            Inputs::Table(table) => Input::Table(table.schema_with_numbers()),
            Inputs::Images(_) => Input::of(like),
        };
        Ok(Signature::usual(&input))
    }

    /// Whether it is a file that `protect` wrote.
    pub fn is_marked(&self) -> bool {
        matches!(&self.source, Source::Onnx(onnx) if onnx.is_marked)
    }

    /// For an ONNX file that has given scores or numbers.
    pub fn output_layout(&self) -> Result<OutputLayout, &'static str> {
        match &self.source {
            Source::Onnx(onnx) => onnx.output_layout(),
            Source::Saved(_) | Source::Endpoint(_) | Source::Custom(_) => Err("it is no ONNX file"),
        }
    }

    /// The library that runs the target, and its version, where that is not Mimetry itself.
    pub fn runtime(&self) -> Option<(&'static str, String)> {
        match self.source {
            Source::Onnx(_) => Some(("ONNX Runtime", onnx::runtime_version())),
            Source::Saved(_) | Source::Endpoint(_) | Source::Custom(_) => None,
        }
    }

    /// Whether pixels may be finer than 8 bits.
    pub fn takes_floats(&self) -> bool {
        match &self.source {
            Source::Saved(_) => true,
            Source::Onnx(onnx) => onnx.takes_floats(),
            Source::Endpoint(endpoint) => endpoint.takes_floats(),
            Source::Custom(custom) => custom.takes_floats,
        }
    }

    pub fn info(&self) -> TargetInfo {
        TargetInfo {
            fingerprint: self.fingerprint(),
            location: self.location(),
            takes_floats: self.takes_floats(),
            is_regressor: self.is_regressor,
            // Its gradient leads to where its top score changes, and not to the threshold.
            model: self.model().filter(|_| self.threshold.is_none()).cloned(),
        }
    }

    pub(super) fn location(&self) -> Location {
        match &self.source {
            Source::Saved(_) | Source::Onnx(_) => Location::File,
            Source::Endpoint(endpoint) => Location::Url(Box::new(UrlInfo {
                options: endpoint.options().clone(),
                explainer_address: endpoint.explainer_address(),
            })),
            Source::Custom(custom) if custom.python.is_some() => Location::Python,
            Source::Custom(_) => Location::Rust,
        }
    }

    /// The model itself, where it is ours. Only explainers may see it: they work for the owner.
    pub fn model(&self) -> Option<&Arc<Model>> {
        match &self.source {
            Source::Saved(saved) => Some(&saved.model),
            Source::Onnx(_) | Source::Endpoint(_) | Source::Custom(_) => None,
        }
    }

    pub(super) fn endpoint(&self) -> Option<&Endpoint> {
        match &self.source {
            Source::Endpoint(endpoint) => Some(endpoint),
            Source::Saved(_) | Source::Onnx(_) | Source::Custom(_) => None,
        }
    }

    /// The version that a service gave with its answers, if it did.
    pub fn version(&self) -> Option<String> {
        self.endpoint()?.version()
    }

    /// A service's first reply, and what was made of it.
    pub fn sample_reply(&self) -> Option<http::SampleReply> {
        self.endpoint()?.sample_reply()
    }

    /// The rows that a service has been sent since it was opened.
    pub fn rows_sent(&self) -> usize {
        self.endpoint().map_or(0, Endpoint::rows_sent)
    }

    /// Text from a service, made safe to show.
    pub fn scrub(&self, text: &str) -> String {
        self.endpoint().map_or_else(|| text.into(), |endpoint| endpoint.scrub(text))
    }

    /// For when a service has taken the user's own data. It may then refuse most of a batch, such as one of noise.
    pub fn allow_refusing_most(&self) {
        if let Some(endpoint) = self.endpoint() {
            endpoint.allow_refusing_most();
        }
    }

    /// Why the scores that the target gives cannot be used.
    pub fn score_trouble(&self) -> Option<&'static str> {
        match &self.source {
            Source::Endpoint(endpoint) => endpoint.score_trouble(),
            Source::Onnx(onnx) => onnx.score_trouble(),
            Source::Saved(_) | Source::Custom(_) => None,
        }
    }

    /// The most rows in a request, where a service publishes that.
    pub fn batch_limit(&self) -> Option<usize> {
        self.endpoint()?.batch_limit()
    }

    /// What `--classes` calls the class with this number.
    pub fn class_numbered(&self, number: &str) -> Option<&String> {
        self.class_names.numbered(number)
    }

    /// As [`Target::answer`], but a URL is also asked for its scores by name.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs) -> Result<FirstAnswers> {
        self.first_answers(inputs, &Meter::default())
    }

    /// [`Self::answer_and_seek_scores`], with a URL's requests reported to `meter`.
    pub(super) fn first_answers(&self, inputs: &Inputs, meter: &Meter) -> Result<FirstAnswers> {
        let Source::Endpoint(endpoint) = &self.source else {
            let answers = self.answer_on(inputs, meter)?;
            return Ok(FirstAnswers { answers, rows: inputs.len(), by_name: None });
        };
        let first = endpoint.answer_and_seek_scores(inputs, meter)?;
        Ok(FirstAnswers { answers: self.as_audited(first.answers)?, ..first })
    }

    /// The target, if it is a Python object.
    pub fn python(&self) -> Option<&dyn PythonModel> {
        match &self.source {
            Source::Custom(custom) => custom.python.as_deref(),
            Source::Saved(_) | Source::Onnx(_) | Source::Endpoint(_) => None,
        }
    }

    /// A Python model's answers to the user's own inputs at these positions in the data, if it can be given those.
    pub fn answer_own(&self, positions: &[usize]) -> Result<Option<Answers>> {
        let Some(python) = self.python() else { return Ok(None) };
        python.answer_own(positions)?.map(|answers| self.as_audited(answers)).transpose()
    }

    /// For inputs that may be in a form which the target does not take. `None` if it does not.
    pub(super) fn try_answer(&self, inputs: &Inputs, meter: &Meter) -> Result<Option<Answers>> {
        if let Some(endpoint) = self.endpoint() {
            return endpoint.try_answer(inputs, meter);
        }
        if let Some(python) = self.python() {
            return python.try_answer(inputs);
        }
        match self.answer_on(inputs, meter) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            outcome => Ok(outcome.ok()),
        }
    }

    /// [`Target::answer`], with a URL's requests reported to `meter`.
    pub(super) fn answer_on(&self, inputs: &Inputs, meter: &Meter) -> Result<Answers> {
        cancel::check()?;
        let answers = match &self.source {
            Source::Saved(saved) => ask(saved, inputs)?,
            Source::Onnx(onnx) => ask(onnx.as_ref(), inputs)?,
            Source::Endpoint(endpoint) => {
                // Its scores may come only when they are asked for by name, which the first request settles.
                if self.threshold.is_some() && endpoint.sample_reply().is_none() {
                    endpoint.answer_and_seek_scores(
                        &inputs.pick(0..inputs.len().min(ROWS_TO_SEEK_SCORES)),
                        &meter.counted_as(Purpose::Probe),
                    )?;
                }
                endpoint.answer(inputs, meter)?
            }
            Source::Custom(custom) => ask(custom.target.as_ref(), inputs)?,
        };
        self.as_audited(answers)
    }

    /// The target's own answers, as the user's settings say that callers get them.
    fn as_audited(&self, answers: Answers) -> Result<Answers> {
        if self.is_regressor {
            return decision::as_numbers(answers);
        }
        if answers.numbers.is_some() {
            refuse!("the target gives numbers; pass --task regression");
        }
        let answers = self.class_names.apply_to(answers)?;
        match self.threshold {
            Some(threshold) => threshold.apply(answers),
            None => Ok(answers),
        }
    }
}

impl Target for OpenedTarget {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        self.answer_on(inputs, &Meter::default())
    }

    fn fingerprint(&self) -> String {
        match &self.source {
            Source::Saved(saved) => saved.fingerprint(),
            Source::Onnx(onnx) => onnx.fingerprint(),
            Source::Endpoint(endpoint) => endpoint.fingerprint().to_owned(),
            Source::Custom(custom) => custom.target.fingerprint(),
        }
    }

    fn is_regressor(&self) -> bool {
        self.is_regressor
    }
}
