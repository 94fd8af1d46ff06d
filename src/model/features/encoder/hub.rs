//! Finding an encoder's files: in a folder, in Hugging Face's cache, or on its hub.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::DecimalBytes;
use sha2::{Digest, Sha256};

use super::Modality;
use super::config::Config;
use crate::error::refuse;
use crate::support::cancel;
use crate::{Error, Result};

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
/// The hub's client for Rust does not read this variable, which that for Python does.
const OFFLINE: &str = "HF_HUB_OFFLINE";

pub struct Files {
    /// The name on the hub, or the absolute path of the folder.
    pub source: PathBuf,
    pub name: String,
    pub config: PathBuf,
    /// The tokeniser, or the scaling of pixels.
    pub preprocessor: PathBuf,
    pub weights: PathBuf,
}

fn file_names(modality: Modality) -> [&'static str; 3] {
    match modality {
        Modality::Pictures => [CONFIG, "preprocessor_config.json", WEIGHTS],
        Modality::Texts => [CONFIG, "tokenizer.json", WEIGHTS],
    }
}

/// What opening `source` would download, in words. Only its size and licence are fetched.
pub fn pending_download(source: &Path, modality: Modality) -> Result<Option<String>> {
    if source.is_dir() {
        return Ok(None);
    }
    let repository = Repository::named(source, modality)?;
    if repository.cached().is_some() { Ok(None) } else { repository.describe().map(Some) }
}

impl Files {
    pub fn find(source: &Path, modality: Modality) -> Result<Self> {
        let (source, name, [config, preprocessor, weights]) = if source.is_dir() {
            let folder = std::path::absolute(source).map_err(|cause| Error::in_file(source, cause))?;
            if let Some(missing) = file_names(modality).iter().find(|name| !folder.join(name).is_file()) {
                let cause = format!("it has no {missing}, which an encoder of {} needs", modality.plural());
                return Err(Error::in_file(source, cause));
            }
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            (folder.clone(), name, file_names(modality).map(|name| folder.join(name)))
        } else {
            let repository = Repository::named(source, modality)?;
            let paths = repository.cached().map_or_else(|| repository.download(), Ok)?;
            (source.to_owned(), repository.name, paths)
        };
        Ok(Self { source, name, config, preprocessor, weights })
    }

    /// The hash of the weights' `bytes`. The cache names a file for its hash, which shows a damaged download.
    pub fn checked_sha256(&self, bytes: &[u8]) -> Result<String> {
        let sha256: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        let stored = self.weights.canonicalize().unwrap_or_default();
        let name = stored.file_name().unwrap_or_default().to_string_lossy();
        let is_a_hash = name.len() == sha256.len() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_a_hash && name != sha256 {
            return Err(Error::in_file(&stored, "the download is damaged; delete this file, and run again"));
        }
        Ok(sha256)
    }
}

struct Repository {
    name: String,
    modality: Modality,
    client: HFClient,
    handle: HFRepositorySync<RepoTypeModel>,
}

impl Repository {
    fn named(source: &Path, modality: Modality) -> Result<Self> {
        let name = source.to_string_lossy().into_owned();
        let is_plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        let Some((owner, model)) =
            name.split_once('/').filter(|(owner, model)| is_plain(owner) && is_plain(model))
        else {
            let example = modality.default_encoder().display();
            refuse!("the encoder {name:?} is no folder, and no Hugging Face name such as {example}");
        };
        let unusable = |cause| Error::Input(format!("cannot set up Hugging Face's client ({cause})"));
        let builder = HFClient::builder().user_agent(concat!("Mimetry/", env!("CARGO_PKG_VERSION")));
        let client = builder.retry_max_attempts(2).retry_base_delay(Duration::from_millis(300)).build();
        let client = client.map_err(unusable)?;
        let handle = hf_hub::HFClientSync::from_inner(client.clone()).map_err(unusable)?.model(owner, model);
        Ok(Self { name, modality, client, handle })
    }

    /// The hub is not asked whether it has newer ones, so that an audit's encoder stays the same.
    fn cached(&self) -> Option<[PathBuf; 3]> {
        let find = |name: &str| self.handle.download_file().filename(name).local_files_only(true).send().ok();
        let [config, preprocessor, weights] = file_names(self.modality).map(find);
        Some([config?, preprocessor?, weights?])
    }

    fn describe(&self) -> Result<String> {
        let is_set = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        if std::env::var(OFFLINE).is_ok_and(is_set) {
            return Err(self.unavailable(format!("{OFFLINE} is set")));
        }
        let info = self.handle.info().send().map_err(|cause| self.failed(cause))?;
        let licence =
            info.card_data.as_ref().and_then(|card| card["license"].as_str()).unwrap_or("not stated");
        let bytes_of =
            |(dtype, count): (&String, &u64)| count.saturating_mul(if dtype.ends_with("16") { 2 } else { 4 });
        let size = match &info.safetensors {
            Some(tensors) => DecimalBytes(tensors.parameters.iter().map(bytes_of).sum()).to_string(),
            None => "size not stated".into(),
        };
        Ok(format!(
            "the encoder {} ({size}, licence {}) from Hugging Face to {}",
            self.name,
            licence.escape_debug(),
            self.client.cache_dir().display()
        ))
    }

    fn download(&self) -> Result<[PathBuf; 3]> {
        tracing::warn!("downloading {}", self.describe()?);
        let get = |name: &str| {
            cancel::check()?;
            self.handle.download_file().filename(name).send().map_err(|cause| self.failed(cause))
        };
        let [config, preprocessor, weights] = file_names(self.modality);
        let config = get(config)?;
        // An architecture that cannot be run is not worth the rest.
        Config::read(&config, self.modality)?;
        Ok([config, get(preprocessor)?, get(weights)?])
    }

    /// The library's own messages may hold a signed URL.
    fn failed(&self, cause: HFError) -> Error {
        self.unavailable(match cause {
            HFError::EntryNotFound { path, .. } => format!("it has no {path}"),
            HFError::RepoNotFound { .. } => "the hub has no such model, and there is no such folder".into(),
            HFError::AuthRequired { .. } | HFError::Forbidden { .. } => {
                "the hub has no such model, or it needs HF_TOKEN".into()
            }
            HFError::RateLimited { .. } => "the hub asks to try again later".into(),
            HFError::Http { context } => format!("the hub answered {}", context.status),
            HFError::Io(cause) => format!("{}: {cause}", self.client.cache_dir().display()),
            _ => "the hub cannot be reached, or the download broke off".into(),
        })
    }

    fn unavailable(&self, cause: String) -> Error {
        let name = &self.name;
        Error::Input(format!(
            "cannot get the encoder {name}: {cause}. To bring it from another machine, run \
             `hf download {name} {} --local-dir encoder` there, copy that folder, and pass it to --encoder. \
             Or pass --encoder none for a much weaker copy",
            file_names(self.modality).join(" ")
        ))
    }
}
