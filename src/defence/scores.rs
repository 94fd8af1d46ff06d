//! The defences on scores: how each is typed, and what it does to one answer.
//!
//! The simple ones are written out here, and mean what those of the Adversarial Robustness Toolbox (ART) do.

use std::sync::{Mutex, OnceLock};

use rand::RngExt;
use rand_distr::StandardNormal;

use super::dawn::Draw;
use super::guard::{GuardState, Randomness};
use super::mad::{self, Surrogate};
use super::modelguard::{self, Centroids};
use super::syntax::{Mistake, Part, positive, positive_or, whole_number};
use crate::data::Inputs;
use crate::model::nn::loss;
use crate::support::numbers::argmax;
use crate::support::rng::Rng;
use crate::support::threads::lock;

pub const USAGE: &str = "\
On scores, with --answers scores:
  label                           the label alone
  top:K                           the K highest scores, for K below the number of classes
  round:D                         D decimals, from 0 to 7
  cutoff:P                        no score below P, which is above 0 and at most 1
  noise:S[:keyed]                 Gaussian noise of deviation S, above 0 and at most 1
  reverse-sigmoid[:BETA[:GAMMA]]  each above 0 and at most 10
  mad[:E], modelguard-w[:E], modelguard-s[:E]
                                  scores moved by at most E, which is above 0 and at most 2
  misinformation[:T]              wrong scores wherever the top one is below T, 0.7 by default
On a regressor's numbers:
  round:D                         D decimals, from -15 to 15, so that round:-3 gives thousands
  noise:S[:keyed]                 Gaussian noise of deviation S, in the numbers' own unit";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreDefence {
    Label,
    Top {
        count: usize,
    },
    Round {
        decimals: i32,
    },
    Cutoff {
        least: f32,
    },
    /// Keyed noise is the same each time an input is asked about, so it cannot be averaged away.
    Noise {
        deviation: f64,
        is_keyed: bool,
    },
    ReverseSigmoid {
        beta: f64,
        gamma: f64,
    },
    Mad {
        max_distortion: f64,
    },
    ModelGuardW {
        max_distortion: f64,
    },
    ModelGuardS {
        max_distortion: f64,
    },
    Misinformation {
        least_confidence: f64,
    },
    Dawn {
        rate: f64,
    },
}

/// What a defence may use besides the answer that it changes.
pub struct Query<'a> {
    pub inputs: &'a Inputs,
    /// The query's position in `inputs`.
    pub row: usize,
    /// Its position among all the caller's queries.
    pub number: usize,
    pub randomness: Randomness,
    pub memory: &'a Memory,
    /// A defence adds here whatever it adds to `memory` and could not make again on a resume.
    pub state_to_store: &'a mut GuardState,
}

impl Query<'_> {
    fn surrogate_scores(&self, classes: usize) -> Vec<f32> {
        let new = || Surrogate::new(self.inputs, classes, &mut self.randomness.keyed_to(b"stand-in"));
        self.memory.surrogate.get_or_init(new).probabilities(self.inputs, self.row)
    }

    fn rng(&self, is_keyed: bool) -> Rng {
        if is_keyed {
            self.randomness.keyed_to(self.inputs.hash(self.row).as_bytes())
        } else {
            self.randomness.keyed_to(&(self.number as u64).to_le_bytes())
        }
    }
}

/// What the defences keep from one of a caller's queries to the next.
#[derive(Default)]
pub struct Memory {
    surrogate: OnceLock<Surrogate>,
    centroids: Mutex<Centroids>,
}

impl Memory {
    /// Only ModelGuard-S stores any state, so all of it is centroids.
    pub fn restore(&self, stored: &[Vec<f32>]) {
        lock(&self.centroids).extend(stored);
    }
}

impl ScoreDefence {
    /// `None` if the part is no defence on scores.
    pub fn parse(part: &Part) -> Result<Option<Self>, Mistake> {
        let values = &part.values[..];
        let distortion_or = |default: f64| positive_or(default, values.first(), 2.0);
        let defence = match (part.name.as_str(), values) {
            ("label", []) => Self::Label,
            ("top", [count]) => Self::Top { count: whole_number(count, 1..=usize::MAX)? },
            ("round", [decimals]) => match decimals.parse() {
                Ok(decimals @ -15..=15) => Self::Round { decimals },
                _ => return Err("needs a whole number in its range"),
            },
            ("cutoff", [least]) => Self::Cutoff { least: positive(least, 1.0)? as f32 },
            ("noise", [deviation] | [deviation, "fresh"]) => {
                Self::Noise { deviation: positive(deviation, 1e30)?, is_keyed: false }
            }
            ("noise", [deviation, "keyed"]) => {
                Self::Noise { deviation: positive(deviation, 1e30)?, is_keyed: true }
            }
            ("reverse-sigmoid", [] | [_] | [_, _]) => Self::ReverseSigmoid {
                beta: positive_or(1.0, values.first(), 10.0)?,
                gamma: positive_or(0.1, values.get(1), 10.0)?,
            },
            ("mad", [] | [_]) => Self::Mad { max_distortion: distortion_or(0.5)? },
            ("modelguard-w", [] | [_]) => Self::ModelGuardW { max_distortion: distortion_or(1.0)? },
            ("modelguard-s", [] | [_]) => Self::ModelGuardS { max_distortion: distortion_or(1.0)? },
            ("misinformation", [] | [_]) => {
                Self::Misinformation { least_confidence: positive_or(0.7, values.first(), 1.0)? }
            }
            ("dawn", [] | [_]) => Self::Dawn { rate: positive_or(0.005, values.first(), 0.5)? },
            _ => return Ok(None),
        };
        Ok(Some(defence))
    }

    /// If it cannot, a trial on labels takes the result of the undefended one and asks nothing.
    pub fn may_change_label(&self) -> bool {
        match self {
            Self::Noise { .. }
            | Self::ReverseSigmoid { .. }
            | Self::Mad { .. }
            | Self::Misinformation { .. }
            | Self::Dawn { .. } => true,
            Self::Label
            | Self::Top { .. }
            | Self::Round { .. }
            | Self::Cutoff { .. }
            | Self::ModelGuardW { .. }
            | Self::ModelGuardS { .. } => false,
        }
    }

    /// What a copier who knows the defence, and no key, can run to see what it does. `None` if that would tell it nothing.
    pub fn imitation(self) -> Option<Self> {
        match self {
            Self::Noise { deviation, .. } => Some(Self::Noise { deviation, is_keyed: false }),
            Self::Label | Self::ModelGuardS { .. } | Self::Dawn { .. } => None,
            _ => Some(self),
        }
    }

    /// Says why it does not suit a regressor, or a classifier, if it does not.
    pub fn check_task(&self, is_regressor: bool) -> Result<(), &'static str> {
        match *self {
            Self::Round { .. } | Self::Noise { .. } if is_regressor => Ok(()),
            _ if is_regressor => Err("only round, noise and watermark work on a regressor's numbers"),
            Self::Round { decimals: ..0 | 8.. } => Err("scores have from 0 to 7 decimals"),
            Self::Noise { deviation, .. } if deviation > 1.0 => {
                Err("noise on scores has a deviation of at most 1")
            }
            _ => Ok(()),
        }
    }

    /// A regressor's answer, after a defence that [suits it](Self::check_task).
    pub fn defended_number(&self, number: f64, query: &Query) -> f64 {
        match *self {
            Self::Round { decimals } => {
                // Dividing by a power of ten is exact where multiplying by its inverse is not.
                let [up, down] = [decimals, -decimals].map(|exponent| 10f64.powi(exponent.max(0)));
                (number * up / down).round_ties_even() * down / up
            }
            Self::Noise { deviation, is_keyed } => {
                number + deviation * query.rng(is_keyed).sample::<f64, _>(StandardNormal)
            }
            _ => number,
        }
    }

    /// Says why it does not suit a target with these classes, if it does not.
    pub fn check_classes(&self, classes: &[String]) -> Result<(), String> {
        match *self {
            Self::Top { count } if count >= classes.len() => {
                Err(format!("the target has only {} classes", classes.len()))
            }
            _ => Ok(()),
        }
    }

    /// Changes one answer, whose `scores` are `[classes]`.
    pub fn apply(&self, scores: &mut [f32], label: &mut usize, query: &mut Query) {
        if let Self::Dawn { rate } = *self {
            let draw = Draw::new(query.randomness, query.inputs.hash(query.row), *label, scores.len(), rate);
            if draw.is_marked {
                scores.swap(*label, draw.wrong);
                *label = draw.wrong;
            }
            return;
        }
        let leader_before = if *self == Self::Label { *label } else { argmax(scores) };
        let defended = self.defended_scores(scores, *label, query);
        // A true label beside the scores would undo the defence, so it follows when another class takes the lead.
        let leader = argmax(&defended);
        if defended[leader_before] < defended[leader] {
            *label = leader;
        }
        scores.copy_from_slice(&defended);
    }

    fn defended_scores(&self, scores: &[f32], label: usize, query: &mut Query) -> Vec<f32> {
        match *self {
            Self::Label => loss::one_hot(&[label], scores.len()),
            Self::Top { count } => top(scores, count),
            Self::Round { decimals } => round(scores, decimals),
            Self::Cutoff { least } => cutoff(scores, least),
            Self::Noise { deviation, is_keyed } => noise(scores, deviation, &mut query.rng(is_keyed)),
            Self::ReverseSigmoid { beta, gamma } => reverse_sigmoid(scores, beta, gamma),
            Self::Mad { max_distortion } => {
                mad::poison(scores, &query.surrogate_scores(scores.len()), max_distortion)
            }
            Self::Misinformation { least_confidence } => {
                misinform(scores, &query.surrogate_scores(scores.len()), least_confidence)
            }
            Self::Dawn { .. } => scores.to_vec(),
            Self::ModelGuardW { max_distortion } => modelguard::mislead(scores, max_distortion),
            Self::ModelGuardS { max_distortion } => {
                lock(&query.memory.centroids).quantise(scores, max_distortion, query.state_to_store)
            }
        }
    }
}

/// The other scores become zero, and nothing is scaled up.
fn top(scores: &[f32], count: usize) -> Vec<f32> {
    let mut highest_first: Vec<usize> = (0..scores.len()).collect();
    highest_first.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut kept = vec![0.0; scores.len()];
    for class in highest_first.into_iter().take(count) {
        kept[class] = scores[class];
    }
    kept
}

/// Halves go to the even digit. In 32 bits, as in NumPy, 0.35 is such a half.
fn round(scores: &[f32], decimals: i32) -> Vec<f32> {
    let scale = 10f32.powi(decimals);
    scores.iter().map(|score| (score * scale).round_ties_even() / scale).collect()
}

fn cutoff(scores: &[f32], least: f32) -> Vec<f32> {
    scores.iter().map(|&score| if score < least { 0.0 } else { score }).collect()
}

fn noise(scores: &[f32], deviation: f64, rng: &mut Rng) -> Vec<f32> {
    let mut noisy = Vec::with_capacity(scores.len());
    for &score in scores {
        let draw: f64 = rng.sample(StandardNormal);
        noisy.push((f64::from(score) + deviation * draw).max(0.0));
    }
    normalised(&noisy)
}

/// Lee, Edwards, Molloy and Su, 2019; arXiv:1806.00054.
fn reverse_sigmoid(scores: &[f32], beta: f64, gamma: f64) -> Vec<f32> {
    let mut perturbed = Vec::with_capacity(scores.len());
    for &score in scores {
        let score = f64::from(score);
        let clipped = score.clamp(1e-9, 1.0 - 1e-9);
        // The sigmoid of gamma times the score's logit.
        let flattened = 1.0 / (1.0 + ((1.0 - clipped) / clipped).powf(gamma));
        perturbed.push((score - beta * (flattened - 0.5)).clamp(0.0, 1.0));
    }
    normalised(&perturbed)
}

/// Adaptive misinformation (Kariyappa and Qureshi, 2020; arXiv:1911.07100). The paper trains a model to give the
/// right class nothing. Here that is the surrogate without the top class, and the target is not trained again.
fn misinform(scores: &[f32], surrogate: &[f32], least_confidence: f64) -> Vec<f32> {
    const STEEPNESS: f64 = 1000.0;
    let top = argmax(scores);
    let mut wrong: Vec<f64> = surrogate.iter().map(|&score| f64::from(score)).collect();
    wrong[top] = 0.0;
    let share = (1.0 / (1.0 + (STEEPNESS * (f64::from(scores[top]) - least_confidence)).exp())) as f32;
    scores
        .iter()
        .zip(normalised(&wrong))
        .map(|(score, wrong)| (1.0 - share) * score + share * wrong)
        .collect()
}

/// Scaled to add up to 1. A row that was clipped to nothing becomes even, where ART divides by zero.
fn normalised(weights: &[f64]) -> Vec<f32> {
    let total: f64 = weights.iter().sum();
    if total > 0.0 {
        weights.iter().map(|weight| (weight / total) as f32).collect()
    } else {
        vec![(1.0 / weights.len() as f64) as f32; weights.len()]
    }
}
