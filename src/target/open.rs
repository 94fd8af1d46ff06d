//! Opening what `--target` names, and reading data to suit it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::classes::ClassNames;
use super::form::Form;
use super::http::Endpoint;
use super::metered::{Meter, Purpose};
use super::onnx::{self, Onnx};
use super::saved::Saved;
use super::{Answers, FirstAnswers, Location, Target, TargetInfo, UrlInfo, http};
use crate::data::{self, Dataset, InputSpec, Inputs, Part};
use crate::error::refuse;
use crate::model::export::Signature;
use crate::model::{Input, Model};
use crate::support::cancel;
use crate::{Error, Result};

/// The settings that say what a target's own file does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// New names for the target's classes, in its order.
    pub classes: Vec<String>,
    #[serde(flatten)]
    pub form: Form,
}

/// A target of any kind, answering under the class names that the user chose.
#[derive(Clone)]
pub struct OpenedTarget {
    source: Source,
    names: ClassNames,
}

#[derive(Clone)]
enum Source {
    Saved(Saved),
    Onnx(Arc<Onnx>),
    Endpoint(Endpoint),
    Custom(Custom),
}

/// A target of the calling program's.
#[derive(Clone)]
pub struct Custom {
    /// What answers.
    pub target: Arc<dyn Target>,
    /// The data that it takes.
    pub wanted: InputSpec,
    /// Whether pixels may be finer than 8 bits.
    pub takes_floats: bool,
    /// Whether it is a Python object.
    pub is_python: bool,
}

impl OpenedTarget {
    pub fn named(path: &Path, options: &Options, for_urls: &http::Options) -> Result<Self> {
        if let Some(url) = path.to_str().filter(|path| http::is_url(path)) {
            return Self::new(
                Source::Endpoint(Endpoint::open(url, for_urls, &options.form, &options.classes)?),
                options,
            );
        }
        let harmless = http::Options {
            authorized: for_urls.authorized,
            pay_for_explainer: for_urls.pay_for_explainer,
            ..Default::default()
        };
        if *for_urls != harmless {
            tracing::warn!("the target is a file, so the settings for URLs have no effect");
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let source = match extension.as_str() {
            "onnx" => Source::Onnx(Arc::new(Onnx::open(path, &options.form)?)),
            "safetensors" => Source::Saved(Saved::open(path)?),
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
        if !matches!(source, Source::Onnx(_) | Source::Endpoint(_)) && options.form != Form::default() {
            refuse!(
                "--codes, --scores, --score-output and the --pixel flags describe ONNX files and URLs only; leave them out"
            );
        }
        let opened = Self { source, names: ClassNames::new(&options.classes)? };
        if let Some(model) = opened.model() {
            opened.names.check_names_for(&model.classes)?;
        }
        Ok(opened)
    }

    /// Reads data with the columns and types that the target takes, and checks that it fits.
    /// No query is spent.
    pub fn load(&self, path: &Path, part: Part, options: &data::Options) -> Result<Dataset> {
        let mut data = data::load(path, part, options, &self.input_spec())?;
        if let Inputs::Table(table) = &mut data.inputs {
            match (&self.source, self.model().map(|model| &model.input)) {
                (Source::Onnx(onnx), _) => *table = onnx.spell(table),
                (_, Some(Input::Table(schema))) => *table = table.spelt_as(schema),
                _ => {}
            }
        }
        self.remote().inspect(|remote| remote.adopt(&data));
        self.check(path, &data.inputs)?;
        Ok(data)
    }

    pub fn input_spec(&self) -> InputSpec {
        match &self.source {
            Source::Saved(saved) => saved.input_spec(),
            Source::Onnx(onnx) => onnx.input_spec(),
            Source::Endpoint(remote) => remote.input_spec(),
            Source::Custom(custom) => custom.wanted.clone(),
        }
    }

    /// Refuses inputs, read from `path`, that do not fit the target. No query is spent.
    pub fn check(&self, path: &Path, inputs: &Inputs) -> Result<()> {
        match &self.source {
            Source::Saved(saved) => saved.check(inputs),
            Source::Onnx(onnx) => onnx.check(inputs),
            Source::Endpoint(remote) => remote.check(inputs),
            Source::Custom(_) => Ok(()),
        }
        .map_err(|cause| Error::in_file(path, cause))
    }

    /// How a copy's ONNX file takes inputs `like` these: as the target's own file does, if it has one.
    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        match (&self.source, like) {
            (Source::Onnx(onnx), _) => onnx.signature(like),
            (_, Inputs::Table(table)) => Ok(Signature::usual(&Input::Table(table.schema().clone()))),
            _ => Ok(Signature::usual(&Input::of(like))),
        }
    }

    /// The library that runs the target, and its version, where that is not Mimetry itself.
    pub fn runtime(&self) -> Option<(&'static str, String)> {
        matches!(self.source, Source::Onnx(_)).then(|| ("ONNX Runtime", onnx::runtime_version()))
    }

    /// Whether pixels may be finer than 8 bits.
    pub fn takes_floats(&self) -> bool {
        match &self.source {
            Source::Onnx(onnx) => onnx.takes_floats(),
            Source::Endpoint(remote) => remote.takes_floats(),
            Source::Custom(custom) => custom.takes_floats,
            Source::Saved(_) => true,
        }
    }

    /// To be deleted once planning takes a `TargetInfo`.
    pub fn imagined(input: Input) -> Self {
        let model = Model::of(input, Vec::new(), Vec::new());
        Self {
            source: Source::Saved(Saved { model: Arc::new(model), hash: blake3::hash(&[]) }),
            names: ClassNames::default(),
        }
    }

    pub fn info(&self) -> TargetInfo {
        let location = match &self.source {
            Source::Saved(_) | Source::Onnx(_) => Location::File,
            Source::Endpoint(endpoint) => Location::Url(Box::new(UrlInfo {
                options: endpoint.options().clone(),
                explainer_address: endpoint.explainer_address(),
            })),
            Source::Custom(custom) if custom.is_python => Location::Python,
            Source::Custom(_) => Location::Rust,
        };
        let model = self.model().cloned();
        TargetInfo { fingerprint: self.fingerprint(), location, takes_floats: self.takes_floats(), model }
    }

    /// The version that a service gave with its answers, if it did.
    pub fn version(&self) -> Option<String> {
        self.remote().and_then(Endpoint::version)
    }

    /// Why the scores that a service gave cannot be used.
    pub fn score_trouble(&self) -> Option<&'static str> {
        self.remote().and_then(Endpoint::score_trouble)
    }

    /// The most rows in a request, where a service publishes that.
    pub fn batch_limit(&self) -> Option<usize> {
        self.remote().and_then(Endpoint::batch_limit)
    }

    pub fn remote(&self) -> Option<&Endpoint> {
        if let Source::Endpoint(remote) = &self.source { Some(remote) } else { None }
    }

    /// The same target, whose requests go into `books` if it is a URL.
    pub fn with_books(&self, books: Option<Arc<Meter>>) -> Self {
        self.changing_remote(|remote| remote.books = books)
    }

    /// The same target, whose answers count as `item` if it is a URL.
    pub fn counted_as(&self, item: Purpose) -> Self {
        self.changing_remote(|remote| remote.item = Some(item))
    }

    fn changing_remote(&self, change: impl FnOnce(&mut Endpoint)) -> Self {
        let mut changed = self.clone();
        if let Source::Endpoint(remote) = &mut changed.source {
            change(remote);
        }
        changed
    }

    /// As [`Target::answer`], but a URL is also asked for its scores by name.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs) -> Result<FirstAnswers> {
        let Some(remote) = self.remote() else {
            return Ok(FirstAnswers { answers: self.answer(inputs)?, rows: inputs.len(), by_name: None });
        };
        let sought = remote.answer_and_seek_scores(inputs)?;
        Ok(FirstAnswers { answers: self.names.renamed(sought.answers)?, ..sought })
    }

    /// The model itself, where it is ours. Only explainers may see it: they work for the owner.
    pub fn model(&self) -> Option<&Arc<Model>> {
        match &self.source {
            Source::Saved(saved) => Some(&saved.model),
            _ => None,
        }
    }

    fn inner(&self) -> &dyn Target {
        match &self.source {
            Source::Saved(saved) => saved,
            Source::Onnx(onnx) => onnx.as_ref(),
            Source::Endpoint(remote) => remote,
            Source::Custom(custom) => custom.target.as_ref(),
        }
    }

    /// What `--classes` calls the class with this number.
    pub fn numbered(&self, number: &str) -> Option<&String> {
        self.names.numbered(number)
    }
}

impl Target for OpenedTarget {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        cancel::check()?;
        self.names.renamed(super::ask(self.inner(), inputs)?)
    }

    fn fingerprint(&self) -> String {
        self.inner().fingerprint()
    }
}
