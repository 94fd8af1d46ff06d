//! The stack of attention blocks that all the architectures share. This file reads it, and `cpu` or `gpu` runs it.

mod cpu;
mod gpu;

use burn::tensor::Device;
pub use cpu::Packed;
use mimetry_kernels::layer_norm;

use super::config::Config;
use super::weights::Weights;
use crate::Result;

/// About this many tokens go through the network together, so that they stay in the processor's cache.
const TOKENS_IN_CACHE: usize = 150;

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
    design: Design,
    blocks: Blocks,
    pub depth: usize,
    pub parameters: usize,
}

#[derive(Clone, Copy)]
struct Design {
    width: usize,
    heads: usize,
    /// Vision transformers normalise before each half of a block, and BERT after it.
    norms_first: bool,
}

enum Blocks {
    Cpu(Vec<Block<Packed, Norm>>),
    Gpu(Vec<Block<gpu::Linear, gpu::Norm>>),
}

struct Block<L, N> {
    /// Gives the queries, keys and values side by side.
    projection: L,
    attention_output: L,
    up: L,
    down: L,
    norms: [N; 2],
}

pub struct Linear {
    /// `[outputs, inputs]`
    weight: Vec<f32>,
    bias: Vec<f32>,
}

pub struct Norm {
    scale: Vec<f32>,
    shift: Vec<f32>,
    epsilon: f32,
}

impl Transformer {
    /// Given a `gpu`, it runs there in Burn's own operations.
    pub fn read(config: &Config, weights: &Weights, gpu: Option<&Device>) -> Result<Self> {
        let (names, norms_first) = match config.model_type.as_str() {
            "dinov2" => (DINO, true),
            "vit" => (VIT, true),
            _ => (BERT, false),
        };
        let width = config.hidden_size;
        let mut parameters = 0;
        let blocks = (0..config.num_hidden_layers).map(|number| {
            let block = Block::read(config, weights, &names, number)?;
            parameters += width * (4 * width + 2 * block.up.bias.len());
            Ok::<_, crate::Error>(block)
        });
        let blocks = match gpu {
            None => {
                let packed = blocks.map(|block| Ok(block?.map(Packed::from, |norm| norm)));
                Blocks::Cpu(packed.collect::<Result<_>>()?)
            }
            Some(device) => {
                let (linear, norm) =
                    (|linear| gpu::Linear::new(linear, device), |norm| gpu::Norm::new(norm, device));
                Blocks::Gpu(blocks.map(|block| Ok(block?.map(linear, norm))).collect::<Result<_>>()?)
            }
        };
        let design = Design { width, heads: config.num_attention_heads, norms_first };
        Ok(Self { design, blocks, depth: config.num_hidden_layers, parameters })
    }

    pub fn width(&self) -> usize {
        self.design.width
    }

    pub fn is_on_a_gpu(&self) -> bool {
        matches!(self.blocks, Blocks::Gpu(_))
    }

    /// About how many tokens [`Self::run`] is best given.
    pub fn tokens_at_a_time(&self) -> usize {
        if self.is_on_a_gpu() { gpu::TOKENS_AT_A_TIME } else { TOKENS_IN_CACHE }
    }

    /// `tokens` is `[tokens, width]`, and holds sequences of these `lengths` one after another.
    /// It gives the tokens as they are after each of `depths` blocks, which are in rising order.
    pub fn run(&self, tokens: Vec<f32>, lengths: &[usize], depths: &[usize]) -> Vec<Vec<f32>> {
        match &self.blocks {
            Blocks::Cpu(blocks) => cpu::run(blocks, self.design, tokens, lengths, depths),
            Blocks::Gpu(blocks) => gpu::run(blocks, self.design, &tokens, lengths, depths),
        }
    }
}

impl Block<Linear, Norm> {
    fn map<L, N>(self, linear: impl Fn(Linear) -> L, norm: impl Fn(Norm) -> N) -> Block<L, N> {
        Block {
            projection: linear(self.projection),
            attention_output: linear(self.attention_output),
            up: linear(self.up),
            down: linear(self.down),
            norms: self.norms.map(norm),
        }
    }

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
            projection: Linear { weight, bias },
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
        Ok(Self { weight, bias })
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
