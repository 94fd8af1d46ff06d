//! The stack of attention blocks that all the architectures share.

use std::path::Path;

use mimetry_kernels::{Factor, add_scaled, attend, gelu_each, layer_norm};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Modality;
use super::weights::Weights;
use crate::support::files;
use crate::{Error, Result};

/// More than any encoder has, which keeps the sizes of a damaged file from overflowing.
const MOST_WIDTH: usize = 1 << 14;

/// What is read of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub model_type: String,
    pub hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    hidden_act: String,
    layer_norm_eps: f32,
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

/// What an architecture calls the parts of a block.
struct Names {
    /// Before `query`, `key` and `value`.
    attention: &'static str,
    up_and_down: [&'static str; 2],
    norms: [&'static str; 2],
    /// What the outputs of attention and of the dense layers are multiplied by.
    scales: Option<[&'static str; 2]>,
}

const VIT: Names = Names {
    attention: "attention.attention",
    up_and_down: ["intermediate.dense", "output.dense"],
    norms: ["layernorm_before", "layernorm_after"],
    scales: None,
};
const DINO: Names = Names {
    up_and_down: ["mlp.fc1", "mlp.fc2"],
    norms: ["norm1", "norm2"],
    scales: Some(["layer_scale1.lambda1", "layer_scale2.lambda1"]),
    ..VIT
};
const BERT: Names =
    Names { attention: "attention.self", norms: ["attention.output.LayerNorm", "output.LayerNorm"], ..VIT };

pub struct Transformer {
    pub width: usize,
    heads: usize,
    /// Vision transformers normalise before each half of a block, and BERT after it.
    norms_first: bool,
    blocks: Vec<Block>,
}

struct Block {
    /// Gives the queries, keys and values side by side.
    projection: Linear,
    attention_output: Linear,
    up: Linear,
    down: Linear,
    norms: [Norm; 2],
}

pub struct Linear {
    weight: Factor,
    bias: Vec<f32>,
}

pub struct Norm {
    scale: Vec<f32>,
    shift: Vec<f32>,
    epsilon: f32,
}

impl Transformer {
    pub fn read(config: &Config, weights: &Weights) -> Result<Self> {
        let (names, norms_first) = match config.model_type.as_str() {
            "dinov2" => (DINO, true),
            "vit" => (VIT, true),
            _ => (BERT, false),
        };
        let blocks = (0..config.num_hidden_layers).map(|number| Block::read(config, weights, &names, number));
        let blocks = blocks.collect::<Result<_>>()?;
        Ok(Self { width: config.hidden_size, heads: config.num_attention_heads, norms_first, blocks })
    }

    pub fn depth(&self) -> usize {
        self.blocks.len()
    }

    pub fn parameters(&self) -> usize {
        self.blocks.iter().map(|block| self.width * (4 * self.width + 2 * block.up.bias.len())).sum()
    }

    /// `tokens` is `[tokens, width]`, and holds sequences of these `lengths` one after another.
    /// `after_block` gets the number of blocks done, and the tokens as they are then.
    pub fn run(&self, tokens: &mut [f32], lengths: &[usize], mut after_block: impl FnMut(usize, &[f32])) {
        let (mut narrow, mut wide, mut change) = (tokens.to_vec(), Vec::new(), Vec::new());
        for (block, done) in self.blocks.iter().zip(1..) {
            for (half, norm) in block.norms.iter().enumerate() {
                narrow.copy_from_slice(tokens);
                if self.norms_first {
                    norm.apply(&mut narrow);
                }
                if half == 0 {
                    block.projection.apply(&narrow, &mut wide);
                    self.attend_each(&wide, lengths, &mut narrow);
                    block.attention_output.apply(&narrow, &mut change);
                } else {
                    block.up.apply(&narrow, &mut wide);
                    gelu_each(&mut wide);
                    block.down.apply(&wide, &mut change);
                }
                add_scaled(tokens, 1.0, &change);
                if !self.norms_first {
                    norm.apply(tokens);
                }
            }
            after_block(done, tokens);
        }
    }

    fn attend_each(&self, projected: &[f32], lengths: &[usize], output: &mut [f32]) {
        let mut start = 0;
        for length in lengths {
            let end = start + length * self.width;
            attend(&projected[3 * start..3 * end], self.width, self.heads, &mut output[start..end]);
            start = end;
        }
    }
}

impl Block {
    fn read(config: &Config, weights: &Weights, names: &Names, number: usize) -> Result<Self> {
        let width = config.hidden_size;
        let named = |part: &str| format!("encoder.layer.{number}.{part}");
        let (mut weight, mut bias) = (Vec::new(), Vec::new());
        for part in ["query", "key", "value"].map(|part| named(&format!("{}.{part}", names.attention))) {
            weight.extend(weights.exactly(&format!("{part}.weight"), width * width)?);
            bias.extend(weights.exactly(&format!("{part}.bias"), width)?);
        }
        let scale = |half: usize| match names.scales {
            Some(scales) => weights.exactly(&named(scales[half]), width),
            None => Ok(vec![1.0; width]),
        };
        let [up, down] = names.up_and_down.map(named);
        let inner = weights.rows(&format!("{up}.bias"), 1)?.len();
        let [first_norm, second_norm] = names.norms.map(|name| Norm::read(config, weights, &named(name)));
        Ok(Self {
            projection: Linear { weight: Factor::transposed(&weight, width), bias },
            attention_output: Linear::read(weights, &named("attention.output.dense"), width, &scale(0)?)?,
            up: Linear::read(weights, &up, width, &vec![1.0; inner])?,
            down: Linear::read(weights, &down, inner, &scale(1)?)?,
            norms: [first_norm?, second_norm?],
        })
    }
}

impl Linear {
    /// It has an output for each of `scales`, which is multiplied by that.
    pub fn read(weights: &Weights, name: &str, inputs: usize, scales: &[f32]) -> Result<Self> {
        let mut weight = weights.exactly(&format!("{name}.weight"), scales.len() * inputs)?;
        let mut bias = weights.exactly(&format!("{name}.bias"), scales.len())?;
        for ((row, bias), scale) in weight.chunks_mut(inputs).zip(&mut bias).zip(scales) {
            row.iter_mut().chain([bias]).for_each(|value| *value *= scale);
        }
        Ok(Self { weight: Factor::transposed(&weight, inputs), bias })
    }

    pub fn apply(&self, rows: &[f32], outputs: &mut Vec<f32>) {
        self.weight.write_after(rows, Some(&self.bias), outputs);
    }
}

impl Norm {
    pub fn read(config: &Config, weights: &Weights, name: &str) -> Result<Self> {
        let scale = weights.exactly(&format!("{name}.weight"), config.hidden_size)?;
        let shift = weights.exactly(&format!("{name}.bias"), config.hidden_size)?;
        Ok(Self { scale, shift, epsilon: config.layer_norm_eps })
    }

    pub fn apply(&self, rows: &mut [f32]) {
        layer_norm(rows, &self.scale, &self.shift, self.epsilon);
    }
}
