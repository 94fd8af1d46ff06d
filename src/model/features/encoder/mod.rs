//! A public pretrained network, which turns a picture or a text into an embedding. It is never trained.
//!
//! `hub` finds its files, `weights` reads them, and `vision` or `text` runs them through `transformer`.

mod bicubic;
mod cache;
mod config;
mod hub;
#[cfg(test)]
mod tests;
mod text;
mod transformer;
mod vision;
mod weights;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use burn::tensor::Device;
pub use hub::pending_download;
use rayon::prelude::*;

use self::config::Config;
use self::hub::Files;
use self::text::Text;
use self::transformer::Transformer;
use self::vision::Vision;
use self::weights::Weights;
use crate::data::Images;
use crate::error::refuse;
use crate::support::numbers::evenly_spread;
use crate::support::threads::lock;
use crate::support::{cancel, files};
use crate::{Error, Result};

const TIMED_FOR_A_THREAD: usize = 12;

/// What an encoder takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Modality {
    Pictures,
    Texts,
}

impl Modality {
    pub fn default_encoder(self) -> &'static Path {
        Path::new(match self {
            Self::Pictures => "facebook/dinov2-small",
            Self::Texts => "intfloat/e5-small-v2",
        })
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Pictures => "pictures",
            Self::Texts => "texts",
        }
    }
}

/// What is to be embedded.
#[derive(Clone)]
pub enum Items {
    /// They are stretched to a square of this side.
    Pictures(Images, usize),
    Texts(Vec<String>),
}

pub struct Encoder {
    /// Its name on the hub, or its folder.
    pub source: PathBuf,
    /// Its name on the hub, or the last part of its folder, which others may see.
    pub name: String,
    /// Of the weights' file, as the hub shows it.
    pub sha256: String,
    /// Of all its files.
    fingerprint: blake3::Hash,
    network: Network,
    /// The embeddings that [`Self::remember`] has made, by the keys of their items.
    remembered: Mutex<HashMap<blake3::Hash, Box<[f32]>>>,
}

enum Network {
    Vision(Box<Vision>),
    Text(Box<Text>),
}

impl Encoder {
    /// Opens a folder, or else a name on the hub, which is downloaded if the cache lacks it.
    /// It runs on the `gpu`, if one is given.
    pub fn open(source: &Path, modality: Modality, gpu: Option<&Device>) -> Result<Self> {
        let found = Files::find(source, modality)?;
        let config = Config::read(&found.config, modality)?;
        let bytes = files::read(&found.weights)?;
        let sha256 = found.checked_sha256(&bytes)?;
        let weights = Weights::parse(&found.weights, &bytes, &config.model_type)?;
        let network = match modality {
            Modality::Pictures => {
                Network::Vision(Box::new(Vision::read(&config, &weights, &found.preprocessor, gpu)?))
            }
            Modality::Texts => {
                Network::Text(Box::new(Text::read(&config, &weights, &found.preprocessor, gpu)?))
            }
        };
        let mut hasher = blake3::Hasher::new();
        hasher
            .update(sha256.as_bytes())
            .update(&files::read(&found.config)?)
            .update(&files::read(&found.preprocessor)?);
        let Files { source, name, .. } = found;
        Ok(Self {
            source,
            name,
            sha256,
            fingerprint: hasher.finalize(),
            network,
            remembered: Mutex::default(),
        })
    }

    pub fn modality(&self) -> Modality {
        match self.network {
            Network::Vision(_) => Modality::Pictures,
            Network::Text(_) => Modality::Texts,
        }
    }

    /// How many vectors an embedding is joined from.
    pub fn parts(&self) -> usize {
        match self.network {
            Network::Vision(_) => vision::PARTS,
            Network::Text(_) => 1,
        }
    }

    /// How many values an embedding has.
    pub fn width(&self) -> usize {
        self.parts() * self.transformer().width()
    }

    /// The side of the square that becomes one token.
    pub fn patch(&self) -> Option<usize> {
        match &self.network {
            Network::Vision(vision) => Some(vision.patch),
            Network::Text(_) => None,
        }
    }

    /// Whole words of its vocabulary, roughly the commonest first.
    pub fn common_words(&self, count: usize) -> Vec<String> {
        match &self.network {
            Network::Text(text) => text.common_words(count),
            Network::Vision(_) => Vec::new(),
        }
    }

    /// Roughly the bytes that it takes while it is read, which is the most.
    pub fn memory(&self) -> usize {
        let table = match &self.network {
            Network::Text(text) => text.table_size(),
            Network::Vision(_) => 0,
        };
        2 * size_of::<f32>() * (self.transformer().parameters + table)
    }

    /// How long embedding `items` would take, by the time that a few of them do.
    pub fn time_for(&self, items: &Items) -> Result<Duration> {
        let sample: Vec<usize> =
            evenly_spread(items.len(), TIMED_FOR_A_THREAD * rayon::current_num_threads()).collect();
        // A GPU compiles its programs on first use.
        if self.transformer().is_on_a_gpu() {
            self.compute(&items.pick(&sample))?;
        }
        let start = Instant::now();
        self.compute(&items.pick(&sample))?;
        Ok(start.elapsed().mul_f64(items.len() as f64 / sample.len().max(1) as f64))
    }

    /// `[items, width]`
    pub fn embed(&self, items: &Items) -> Result<Vec<f32>> {
        let keys = items.keys();
        let width = self.width();
        let mut embeddings = vec![0.0; keys.len() * width];
        let mut unknown = Vec::new();
        {
            let remembered = lock(&self.remembered);
            for (item, (key, embedding)) in keys.iter().zip(embeddings.chunks_mut(width)).enumerate() {
                match remembered.get(key) {
                    Some(known) => embedding.copy_from_slice(known),
                    None => unknown.push(item),
                }
            }
        }
        let computed = self.compute(&items.pick(&unknown))?;
        for (item, embedding) in unknown.into_iter().zip(computed.chunks(width)) {
            embeddings[item * width..][..width].copy_from_slice(embedding);
        }
        Ok(embeddings)
    }

    /// On the CPU an item's embedding does not depend on its batch, and so not on the threads.
    fn compute(&self, items: &Items) -> Result<Vec<f32>> {
        let mut batches: Vec<Vec<usize>> = Vec::new();
        let at_a_time = self.transformer().tokens_at_a_time();
        let mut tokens = at_a_time;
        for item in 0..items.len() {
            if tokens >= at_a_time {
                batches.push(Vec::new());
                tokens = 0;
            }
            batches.last_mut().expect("one was begun").push(item);
            tokens += self.rough_tokens(items, item);
        }
        let of_batch = |batch: &Vec<usize>| {
            cancel::check()?;
            match (&self.network, items.pick(batch)) {
                (Network::Vision(vision), Items::Pictures(images, side)) => vision.embed(&images, side),
                (Network::Text(text), Items::Texts(texts)) => text.embed(&texts),
                _ => refuse!("the encoder {} is for {}", self.name, self.modality().plural()),
            }
        };
        let embeddings = batches.par_iter().map(of_batch).collect::<Result<Vec<_>>>()?.concat();
        if !embeddings.iter().all(|value| value.is_finite()) {
            return Err(Error::in_file(
                &self.source,
                "the encoder gives values that are not finite; get it again",
            ));
        }
        Ok(embeddings)
    }

    fn rough_tokens(&self, items: &Items, item: usize) -> usize {
        match items {
            Items::Pictures(_, side) => 1 + (side / self.patch().unwrap_or(1)).pow(2),
            Items::Texts(texts) => (4 + texts[item].len() / 4).min(text::MOST_TOKENS),
        }
    }

    fn transformer(&self) -> &Transformer {
        match &self.network {
            Network::Vision(vision) => &vision.transformer,
            Network::Text(text) => &text.transformer,
        }
    }
}

impl Items {
    pub fn len(&self) -> usize {
        match self {
            Self::Pictures(images, _) => images.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    fn pick(&self, positions: &[usize]) -> Self {
        match self {
            Self::Pictures(images, side) => Self::Pictures(images.pick(positions.iter().copied()), *side),
            Self::Texts(texts) => {
                Self::Texts(positions.iter().map(|&position| texts[position].clone()).collect())
            }
        }
    }

    /// Items that have one key have one embedding.
    fn keys(&self) -> Vec<blake3::Hash> {
        match self {
            Self::Pictures(images, side) => {
                let key = |index| {
                    blake3::hash(format!("{} {} {side}", images.hash(index), images.shape).as_bytes())
                };
                (0..images.len()).map(key).collect()
            }
            Self::Texts(texts) => texts.iter().map(|text| blake3::hash(text.as_bytes())).collect(),
        }
    }
}
