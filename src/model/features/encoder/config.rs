//! An encoder's `config.json`, and whether it is of a kind that can be run.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Modality;
use crate::support::files;
use crate::{Error, Result};

/// More than any encoder has, which keeps the sizes of a damaged file from overflowing.
const MOST_WIDTH: usize = 1 << 14;

/// What is read of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub model_type: String,
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    hidden_act: String,
    pub layer_norm_eps: f32,
    #[serde(default)]
    use_swiglu_ffn: bool,
    position_embedding_type: Option<String>,
    #[serde(default)]
    pub patch_size: usize,
    pub pad_token_id: Option<usize>,
}

impl Config {
    pub fn read(path: &Path, modality: Modality) -> Result<Self> {
        let supported: &[&str] = match modality {
            Modality::Pictures => &["dinov2", "vit"],
            Modality::Texts => &["bert", "roberta", "xlm-roberta"],
        };
        let unsupported = |what: String| {
            let (plural, usual) = (modality.plural(), modality.default_encoder().display());
            let known = supported.join(" or ");
            Error::in_file(
                path,
                format_args!("{what} is not supported; for {plural}, use a {known} model such as {usual}"),
            )
        };
        let architecture = read_json::<serde_json::Value>(path)?["model_type"].clone();
        if !supported.iter().any(|&name| architecture == name) {
            return Err(unsupported(format!("the architecture {architecture}")));
        }
        let config: Self = read_json(path)?;
        let has_usual_positions =
            config.position_embedding_type.as_ref().is_none_or(|kind| kind == "absolute");
        if config.hidden_act != "gelu" || config.use_swiglu_ffn || !has_usual_positions {
            return Err(unsupported("an activation other than GELU, or relative positions,".into()));
        }
        if !(1..=MOST_WIDTH).contains(&config.hidden_size)
            || !config.hidden_size.is_multiple_of(config.num_attention_heads)
            || config.num_hidden_layers == 0
            || (modality == Modality::Pictures && !(1..=64).contains(&config.patch_size))
        {
            return Err(Error::in_file(path, "its sizes do not fit each other; get it again"));
        }
        Ok(config)
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path)?)
        .map_err(|cause| Error::in_file(path, format_args!("the file is damaged ({cause}); get it again")))
}
