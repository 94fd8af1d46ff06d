//! BERT and its kin. A text's embedding is its mean token at the end.

use std::collections::HashSet;
use std::path::Path;

use burn::tensor::Device;
use mimetry_kernels::add_scaled;
use tokenizers::{DecodeOptions, EncodeOptions, Override, Tokenizer, TruncationParams};

use super::config::Config;
use super::transformer::{Norm, Transformer};
use super::weights::Weights;
use crate::support::numbers::mean_row;
use crate::support::{files, panics};
use crate::{Error, Result};

/// The rest of a longer text is not embedded. Its words are still counted.
pub const MOST_TOKENS: usize = 256;
/// More than so many tokens can hold, so that a huge text is not tokenised for nothing.
const MOST_BYTES: usize = 32 * MOST_TOKENS;
/// E5 was trained with this before each text. Other encoders take it as two more words.
const PREFIX: &str = "query: ";
const POSITIONS: &str = "embeddings.position_embeddings.weight";

pub struct Text {
    pub transformer: Transformer,
    tokenizer: Tokenizer,
    /// `[vocabulary, width]`
    token_table: Vec<f32>,
    /// `[positions, width]`, with the vector of the first segment added.
    positions: Vec<f32>,
    first_norm: Norm,
}

impl Text {
    pub fn read(config: &Config, weights: &Weights, tokenizer: &Path, gpu: Option<&Device>) -> Result<Self> {
        let width = config.hidden_size;
        // RoBERTa counts its positions from after the padding's.
        let skipped =
            if config.model_type == "bert" { 0 } else { config.pad_token_id.unwrap_or(1).saturating_add(1) };
        let segments = weights.rows("embeddings.token_type_embeddings.weight", width)?;
        let mut positions = Vec::new();
        for position in weights.rows(POSITIONS, width)?.chunks_mut(width).skip(skipped).take(MOST_TOKENS) {
            add_scaled(position, 1.0, &segments);
            positions.extend_from_slice(position);
        }
        if positions.len() < 8 * width {
            return Err(weights.misfit(POSITIONS));
        }
        let json = files::read_text(tokenizer)?;
        let unusable = |cause: String| {
            Error::in_file(tokenizer, format_args!("it is damaged or not supported ({cause})"))
        };
        let parsed = panics::catch(|| tokenizers::from_str(&json).map_err(|cause| cause.to_string()));
        Ok(Self {
            transformer: Transformer::read(config, weights, gpu)?,
            tokenizer: parsed.flatten().map_err(unusable)?,
            token_table: weights.rows("embeddings.word_embeddings.weight", width)?,
            positions,
            first_norm: Norm::read(config, weights, "embeddings.LayerNorm")?,
        })
    }

    pub fn table_size(&self) -> usize {
        self.token_table.len()
    }

    /// `[texts, width]`
    pub fn embed(&self, texts: &[String]) -> Result<Vec<f32>> {
        let width = self.transformer.width();
        let mut tokens = Vec::new();
        let mut lengths = Vec::new();
        for text in texts {
            let ids =
                self.ids(&format!("{PREFIX}{}", &text[..text.floor_char_boundary(MOST_BYTES)]), true)?;
            for (&id, position) in ids.iter().zip(self.positions.chunks(width)) {
                let vector = self.token_table.chunks(width).nth(id as usize).ok_or_else(mismatch)?;
                tokens.extend(vector.iter().zip(position).map(|(token, position)| token + position));
            }
            lengths.push(ids.len());
        }
        if lengths.contains(&0) || tokens.len() != width * lengths.iter().sum::<usize>() {
            return Err(mismatch());
        }
        self.first_norm.apply(&mut tokens);
        let at_the_end = self.transformer.run(tokens, &lengths, &[self.transformer.depth]);
        let mut rest = &at_the_end[0][..];
        let mean =
            |length: usize| mean_row(rest.split_off(..length * width).expect("the lengths add up"), width);
        Ok(lengths.into_iter().flat_map(mean).collect())
    }

    /// A vocabulary is made from a large body of text, and roughly in the order of frequency.
    pub fn common_words(&self, count: usize) -> Vec<String> {
        let mut seen = HashSet::new();
        let whole_word = |id: u32| {
            let word = self.tokenizer.decode(&[id], &DecodeOptions::default()).ok()?.trim().to_owned();
            let is_a_word = word.chars().count() > 1 && word.chars().all(char::is_alphabetic);
            (is_a_word && self.ids(&format!(" {word}"), false).ok()? == [id]).then_some(word)
        };
        let ids = 0..(self.token_table.len() / self.transformer.width()) as u32;
        ids.filter_map(whole_word).filter(|word| seen.insert(word.to_lowercase())).take(count).collect()
    }

    fn ids(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>> {
        let max_length = self.positions.len() / self.transformer.width();
        let mut options = EncodeOptions::default();
        options.add_special_tokens = add_special_tokens;
        options.padding = Override::Off;
        options.truncation = TruncationParams::new(max_length).into();
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(|_| mismatch())?;
        Ok(encodings[0].ids().to_vec())
    }
}

fn mismatch() -> Error {
    Error::Input("the encoder's tokenizer.json does not fit its weights; get both again".into())
}
