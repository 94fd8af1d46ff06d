//! Fitting a head by kernel ridge regression: to one-hot labels, to centred logits, or to numbers.
//!
//! Each source of features gives a kernel, and the head uses a weighted sum of them. The weights and the
//! penalty are those with the least error on answers that are left out one at a time.

use std::sync::Arc;

use mimetry_kernels::{Factor, add_scaled, dot};

use super::ridge::Ridge;
use super::targets::{Form, Targets};
use crate::Result;
use crate::data::{Inputs, transpose_each};
use crate::model::features::Source;
use crate::model::features::encoder::Encoder;
use crate::model::head::{Head, Radial, Scaling, Term, likenesses, products};
use crate::model::{Input, Model, Output, Readout};
use crate::support::numbers::{evenly_spread, mean_row, softmax};

/// A choice is made on at most so many answers.
const MOST_TO_CHOOSE: usize = 1000;
/// The work grows with the cube of the answers, so more are dealt into groups whose fits are averaged.
pub const MOST_TOGETHER: usize = 3000;
/// The first stands until another does better.
const PENALTIES: [f32; 8] = [0.3, 0.003, 0.01, 0.03, 0.1, 1.0, 3.0, 10.0];
/// What a kernel's weight is tried with, as multiples of what it is.
const STEPS: [f32; 3] = [0.0, 0.25, 4.0];
/// A lower score counts as this, so that its logit does not outweigh all others.
const LEAST_SCORE: f64 = 1e-4;

pub struct HeadFitter<'a> {
    pub input: Input,
    pub encoder: Option<&'a Arc<Encoder>>,
    /// Those without features are passed over. With none at all, the head is a constant.
    pub sources: Vec<Source>,
    /// Whether the queries are like the inputs of the task, and so show how common each class is.
    pub are_of_the_task: bool,
}

#[derive(Clone)]
pub struct Choice {
    /// The weight of each source, by name. They add up to 1.
    pub mix: Vec<(String, f32)>,
    penalty: f32,
    /// What the outputs are multiplied by, so that the head is as sure as it deserves to be.
    confidence: f64,
    /// The rows that it was made on.
    pub rows: Vec<usize>,
    /// For each of those, the answer of a head that did not learn it.
    pub held_out: Vec<f64>,
}

/// What the head should give.
struct Goals {
    /// `[outputs, rows]`, less each output's `bias`.
    values: Vec<f32>,
    bias: Vec<f32>,
    /// How much each row counts.
    weights: Vec<f32>,
    readout: Readout,
}

impl HeadFitter<'_> {
    pub fn choose(&self, inputs: &Inputs, targets: &Targets) -> Result<Choice> {
        let rows: Vec<usize> = evenly_spread(targets.len(), MOST_TO_CHOOSE).collect();
        let (inputs, targets) = (inputs.pick(rows.iter().copied()), targets.pick(&rows));
        let goals = Goals::of(&targets, self.are_of_the_task);
        let (mut names, mut kernels) = (Vec::new(), Vec::new());
        for source in self.usable_sources() {
            let (term, features) = self.unfitted_term(source, &inputs)?;
            names.push(source.name());
            kernels.push(kernel(&term, &features).0);
        }

        let attempt = |weights: &[f32], penalty: f32| Attempt::new(&kernels, weights, penalty, &goals);
        let mut best = attempt(&vec![1.0; kernels.len()], PENALTIES[0])?;
        // The penalty and the weights depend on each other, so each is chosen twice.
        for _ in 0..if kernels.len() > 1 { 2 } else { 1 } {
            for penalty in PENALTIES {
                if penalty != best.penalty {
                    best.keep_better(attempt(&best.weights, penalty)?);
                }
            }
            for source in 0..kernels.len() {
                let so_far = best.weights.clone();
                for step in STEPS.into_iter().filter(|_| so_far[source] > 0.0 && so_far[source] < 1.0) {
                    let mut weights = so_far.clone();
                    weights[source] *= step;
                    best.keep_better(attempt(&weights, best.penalty)?);
                }
            }
        }

        let is_of_labels = targets.output != Output::Number && !targets.are_scores();
        let confidence = if is_of_labels { best_confidence(&best.held_out, &targets) } else { 1.0 };
        let readout = Readout { scale: goals.readout.scale * confidence, ..goals.readout };
        let held_out = readout.answers(&best.held_out, rows.len(), &targets.output);
        let mix = names.into_iter().zip(best.weights).filter(|&(_, weight)| weight > 0.0).collect();
        Ok(Choice { mix, penalty: best.penalty, confidence, rows, held_out })
    }

    /// `choice` may have been made on fewer of the answers.
    pub fn fit(&self, choice: &Choice, inputs: &Inputs, targets: &Targets) -> Result<Model> {
        let Goals { values, bias, weights: row_weights, readout } = Goals::of(targets, self.are_of_the_task);
        let groups = targets.len().div_ceil(MOST_TOGETHER);
        let group = |number: usize| (number..targets.len()).step_by(groups);
        let mut terms = Vec::new();
        for source in self.usable_sources() {
            if let Some(&(_, weight)) = choice.mix.iter().find(|(name, _)| *name == source.name()) {
                terms.push((self.unfitted_term(source, &inputs.pick(group(0)))?.0, weight));
            }
        }

        for number in 0..groups {
            let (inputs, count) = (inputs.pick(group(number)), group(number).len());
            let mut mixed = vec![0.0; count * count];
            let mut each_term = Vec::new();
            for (term, weight) in &terms {
                let features = term.scaling.apply(self.features(&term.source, &inputs)?);
                let (kernel, factor) = kernel(term, &features);
                add_scaled(&mut mixed, *weight, &kernel);
                each_term.push((features, weight * factor / groups as f32));
            }
            let ridge = Ridge::new(
                &mixed,
                &Vec::from_iter(group(number).map(|row| choice.penalty / row_weights[row])),
            )?;
            let of_output =
                |values: &[f32]| ridge.solve(&Vec::from_iter(group(number).map(|row| values[row])));
            let coefficients: Vec<f32> = values.chunks(targets.len()).flat_map(of_output).collect(); // [outputs, rows]
            for ((term, _), (features, factor)) in terms.iter_mut().zip(each_term) {
                absorb(
                    term,
                    features,
                    &Vec::from_iter(coefficients.iter().map(|value| value * factor)),
                    bias.len(),
                );
            }
        }
        let terms: Vec<Term> = terms.into_iter().map(|(term, _)| term).collect();
        let is_embedding = |term: &Term| matches!(term.source, Source::Picture { .. } | Source::Text { .. });
        let encoder = self.encoder.filter(|_| terms.iter().any(is_embedding)).cloned();
        let readout = Readout { scale: readout.scale * choice.confidence, ..readout };
        let head = Head { encoder, terms, bias, readout, weight: 1.0 };
        Ok(Model::of_head(self.input.clone(), targets.output.clone(), head))
    }

    /// The inputs as points among which the first source's kernel measures distances, and how wide they are.
    pub fn points(&self, inputs: &Inputs) -> Result<(Vec<f32>, usize)> {
        let (term, features) = self.unfitted_term(&self.sources[0], inputs)?;
        Ok((features, term.scaling.width()))
    }

    fn usable_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources
            .iter()
            .filter(|source| source.width(&self.input, self.encoder.map(Arc::as_ref)).is_some())
    }

    fn features(&self, source: &Source, inputs: &Inputs) -> Result<Vec<f32>> {
        source.features(inputs, &self.input, self.encoder.map(Arc::as_ref))
    }

    /// A term with a scaling that suits `inputs`, and their scaled features.
    fn unfitted_term(&self, source: &Source, inputs: &Inputs) -> Result<(Term, Vec<f32>)> {
        let features = self.features(source, inputs)?;
        let width = features.len() / inputs.len();
        let centred = |parts| Scaling { centre: mean_row(&features, width), scale: vec![1.0; width], parts };
        let (scaling, is_radial) = match source {
            Source::Picture { .. } | Source::Text { .. } => {
                (centred(self.encoder.map_or(1, |encoder| encoder.parts())), true)
            }
            Source::Thumbnail { .. } => (centred(1), true),
            Source::Words { .. } => (tf_idf(&features, width), false),
            Source::Cells { .. } => (centred(0), false),
        };
        // Centred vectors of length 1 lie at a mean squared distance of 2, which this takes to a half.
        let radial = is_radial.then(|| Radial { gamma: 0.25 / scaling.parts as f32, support: Vec::new() });
        let features = scaling.apply(features);
        Ok((Term { source: source.clone(), scaling, radial, weights: Vec::new() }, features))
    }
}

/// Weighs each word by how rare it is, as scikit-learn's `TfidfVectorizer` does.
fn tf_idf(counts: &[f32], width: usize) -> Scaling {
    let texts = (counts.len() / width) as f32;
    let shares = mean_row(&Vec::from_iter(counts.iter().map(|count| count.min(1.0))), width);
    let scale = shares.iter().map(|share| ((1.0 + texts) / (1.0 + share * texts)).ln() + 1.0).collect();
    Scaling { centre: vec![0.0; width], scale, parts: 1 }
}

/// A term's kernel among rows with these `features`, and the factor that gave it a variance of 1.
fn kernel(term: &Term, features: &[f32]) -> (Vec<f32>, f32) {
    let width = term.scaling.width();
    let mut kernel = match &term.radial {
        Some(radial) => likenesses(features, features, width, radial.gamma),
        None => products(features, features, width),
    };
    let rows = features.len() / width;
    let mean = kernel.iter().map(|&entry| f64::from(entry)).sum::<f64>() / kernel.len() as f64;
    let variance = kernel.iter().step_by(rows + 1).sum::<f32>() / rows as f32 - mean as f32;
    let factor = if variance > 1e-4 { variance.recip() } else { 0.0 };
    kernel.iter_mut().for_each(|entry| *entry *= factor);
    (kernel, factor)
}

/// Adds rows with these `features` to a term. `coefficients` is `[outputs, rows]`.
fn absorb(term: &mut Term, features: Vec<f32>, coefficients: &[f32], outputs: usize) {
    let (rows, width) = (coefficients.len() / outputs, term.scaling.width());
    if let Some(radial) = &mut term.radial {
        radial.support.extend(features);
        term.weights.extend(transpose_each(coefficients, outputs, rows));
    } else {
        let weights = Factor::new(&features, rows).after(coefficients, None); // [outputs, features]
        term.weights.resize(weights.len(), 0.0);
        add_scaled(&mut term.weights, 1.0, &transpose_each(&weights, outputs, width));
    }
}

impl Goals {
    fn of(targets: &Targets, are_of_the_task: bool) -> Self {
        let (formed, readout) = targets.in_form(Form::Given);
        let (rows, outputs) = (targets.len(), targets.output.width());
        let mut values = Vec::from_iter(formed.values.iter().map(|&value| value as f32));
        let mut weights = vec![1.0; rows];
        if targets.are_scores() {
            for (logits, scores) in values.chunks_mut(outputs).zip(targets.values.chunks(outputs)) {
                let logit = |score: &f64| score.max(LEAST_SCORE).ln() as f32;
                let mean = scores.iter().map(logit).sum::<f32>() / outputs as f32;
                logits.iter_mut().zip(scores).for_each(|(value, score)| *value = logit(score) - mean);
            }
        } else if targets.output != Output::Number {
            // A rare class weighs more. Among other inputs than the task's, its rarity means nothing at all.
            let power = if are_of_the_task { 0.5 } else { 1.0 };
            let shares = mean_row(&values, outputs);
            weights = (0..rows).map(|row| shares[targets.label(row)].powf(-power)).collect();
            let mean = weights.iter().sum::<f32>() / rows as f32;
            weights.iter_mut().for_each(|weight| *weight /= mean);
        }
        let mut values = transpose_each(&values, rows, outputs);
        let bias: Vec<f32> = values.chunks(rows).map(|values| dot(values, &weights) / rows as f32).collect();
        for (values, bias) in values.chunks_mut(rows).zip(&bias) {
            values.iter_mut().for_each(|value| *value -= bias);
        }
        Self { values, bias, weights, readout }
    }
}

/// One mix of kernels with one penalty, and how it does on answers that are left out.
struct Attempt {
    /// They add up to 1.
    weights: Vec<f32>,
    penalty: f32,
    /// `[rows, outputs]`
    held_out: Vec<f32>,
    error: f32,
}

impl Attempt {
    fn new(kernels: &[Vec<f32>], weights: &[f32], penalty: f32, goals: &Goals) -> Result<Self> {
        let total: f32 = weights.iter().sum();
        let weights: Vec<f32> = weights.iter().map(|weight| weight / total).collect();
        let mut mixed = vec![0.0; goals.weights.len().pow(2)];
        for (kernel, &weight) in kernels.iter().zip(&weights) {
            add_scaled(&mut mixed, weight, kernel);
        }
        let ridge = Ridge::new(&mixed, &Vec::from_iter(goals.weights.iter().map(|weight| penalty / weight)))?;
        let diagonal = ridge.inverse_diagonal();
        let (mut held_out, mut error) = (Vec::new(), 0.0);
        for (values, bias) in goals.values.chunks(diagonal.len()).zip(&goals.bias) {
            for (row, coefficient) in ridge.solve(values).into_iter().enumerate() {
                let miss = coefficient / diagonal[row];
                held_out.push(bias + values[row] - miss);
                error += goals.weights[row] * miss * miss;
            }
        }
        Ok(Self {
            weights,
            penalty,
            held_out: transpose_each(&held_out, goals.bias.len(), diagonal.len()),
            error,
        })
    }

    fn keep_better(&mut self, other: Self) {
        if other.error < self.error {
            *self = other;
        }
    }
}

/// The factor that makes `outputs` the likeliest logits of the labels.
fn best_confidence(outputs: &[f32], targets: &Targets) -> f64 {
    let loss = |confidence: &f32| -> f32 {
        let of_row = |(row, outputs): (usize, &[f32])| {
            -softmax(&Vec::from_iter(outputs.iter().map(|output| output * confidence)))[targets.label(row)]
                .ln()
        };
        outputs.chunks(targets.output.width()).enumerate().map(of_row).sum()
    };
    let confidences = [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0];
    confidences.into_iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).expect("there are some").into()
}
