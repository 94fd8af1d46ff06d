//! Cross-validation as a race: after each fold, the candidates that are clearly behind drop out.

use super::candidate::Candidate;
use super::recipe::FOLDS;
use super::samples::{Samples, pick_rows};
use super::table::{Encoded, Examples, TableFitter};
use super::targets::{Form, SHARPNESS, Targets, Treatment};
use crate::Result;
use crate::model::{Output, Readout};
use crate::support::numbers::mean_and_deviation;

/// A candidate drops out once its error is this many times the best one's, and so many standard errors above it.
const BEHIND: f64 = 1.3;
const STANDARD_ERRORS: f64 = 2.5;
/// A classifier's logits are tried at each of these scales, and judged at its best.
const CONFIDENCES: [f64; 6] = [1.0, 2.0, 0.5, 0.25, 0.125, 0.0625];

pub struct Race<'a> {
    fitter: &'a TableFitter<'a>,
    examples: &'a Examples,
    encoded: Encoded<'a>,
    folds: Vec<Fold>,
    /// The answers that the held-out rows should get, fold after fold.
    wanted: Vec<f64>,
    entered: Vec<Candidate>,
    /// The best first, and the earlier on a tie.
    pub finishers: Vec<Runner>,
    /// The later that one dropped out, the later it comes.
    pub dropped: Vec<Candidate>,
}

struct Fold {
    training: Vec<usize>,
    held_out: Vec<usize>,
}

pub struct Runner {
    pub candidate: Candidate,
    /// What its logits are best multiplied by.
    pub confidence: f64,
    /// Its answers less the wanted ones, for the held-out rows so far.
    pub residuals: Vec<f64>,
    samples: Samples,
    readout: Readout,
    /// `[held-out rows so far, outputs]`.
    outputs: Vec<f32>,
}

impl Runner {
    /// The squared error. Unlike the log loss, one confident mistake cannot swamp it.
    pub fn error(&self) -> f64 {
        self.residuals.iter().map(|residual| residual * residual).sum()
    }
}

impl<'a> Race<'a> {
    /// Rows that the treatment ignores are never learned from, so that two races can be judged on the same rows.
    pub fn new(fitter: &'a TableFitter, examples: &'a Examples) -> Self {
        let targets = &examples.targets;
        let folds = folds(targets, fitter.recipe.folds);
        let held_out: Vec<usize> = folds.iter().flat_map(|fold| &fold.held_out).copied().collect();
        // Fidelity is about labels, so an error in a score counts for most near the boundary.
        let wanted = match targets.output {
            Output::Classes(_) => targets.pick(&held_out).in_form(Form::Sharpened).0.values,
            Output::Number => targets.pick(&held_out).values,
        };
        let (entered, finishers, dropped) = Default::default();
        Self { fitter, examples, encoded: Encoded::new(examples), folds, wanted, entered, finishers, dropped }
    }

    /// Runs the candidates that have not run yet, against each other and those that have finished.
    pub fn run(&mut self, candidates: impl IntoIterator<Item = Candidate>) -> Result<()> {
        let mut runners = Vec::new();
        for candidate in candidates {
            if !self.entered.contains(&candidate) {
                self.entered.push(candidate.clone());
                let (samples, readout) = self.encoded.samples(self.fitter.views, &candidate);
                let (residuals, outputs) = Default::default();
                runners.push(Runner { candidate, confidence: 1.0, residuals, samples, readout, outputs });
            }
        }
        for (number, fold) in self.folds.iter().enumerate() {
            let outputs = self.examples.map(&runners, |runner| self.held_out_outputs(runner, fold))?;
            for (runner, outputs) in runners.iter_mut().zip(outputs) {
                runner.outputs.extend(outputs);
                self.judge(runner);
            }
            if number + 1 < self.folds.len() {
                let behind = self.take_those_behind(&mut runners);
                self.dropped.extend(behind);
            }
        }
        self.finishers.extend(runners);
        self.finishers.sort_by(|a, b| a.error().total_cmp(&b.error()));
        Ok(())
    }

    fn held_out_outputs(&self, runner: &Runner, fold: &Fold) -> Result<Vec<f32>> {
        let TableFitter { recipe, device, seed, .. } = *self.fitter;
        let samples = &runner.samples;
        let function = runner.candidate.learn(&samples.pick(&fold.training), recipe, device, seed)?;
        Ok(function
            .outputs(&pick_rows(&samples.encoded, samples.features(), &fold.held_out), samples.features()))
    }

    fn judge(&self, runner: &mut Runner) {
        let targets = &self.examples.targets;
        let rows = runner.outputs.len() / targets.output.outputs();
        let sharpness = if targets.are_scores() { SHARPNESS } else { 1.0 };
        let confidences = if targets.output == Output::Number { &CONFIDENCES[..1] } else { &CONFIDENCES };
        let mut least_error = f64::INFINITY;
        for &confidence in confidences {
            let readout = Readout { scale: runner.readout.scale * confidence * sharpness, ..runner.readout };
            let answers = readout.answers(&runner.outputs, rows, &targets.output);
            let residuals: Vec<f64> =
                answers.iter().zip(&self.wanted).map(|(given, wanted)| given - wanted).collect();
            let error: f64 = residuals.iter().map(|residual| residual * residual).sum();
            if error < least_error || confidence == 1.0 {
                (least_error, runner.confidence, runner.residuals) = (error, confidence, residuals);
            }
        }
    }

    fn take_those_behind(&self, runners: &mut Vec<Runner>) -> Vec<Candidate> {
        let Some(so_far) = runners.first().map(|runner| runner.residuals.len()) else { return Vec::new() };
        let width = self.examples.targets.output.width();
        let by_row = |runner: &Runner| -> Vec<f64> {
            runner.residuals[..so_far]
                .chunks(width)
                .map(|row| row.iter().map(|value| value * value).sum())
                .collect()
        };
        let total = |errors: &[f64]| errors.iter().sum::<f64>();
        let all = runners.iter().chain(&self.finishers).map(by_row);
        let best = all.min_by(|a, b| total(a).total_cmp(&total(b))).expect("there is a runner");
        let is_behind = |runner: &mut Runner| {
            let errors = by_row(runner);
            let excess: Vec<f64> = errors.iter().zip(&best).map(|(own, best)| own - best).collect();
            let (mean, deviation) = mean_and_deviation(&excess);
            total(&errors) > BEHIND * total(&best)
                && mean * (best.len() as f64).sqrt() > STANDARD_ERRORS * deviation
        };
        runners.extract_if(.., is_behind).map(|runner| runner.candidate).collect()
    }
}

/// The first `count` folds, without those that have nothing to learn from or nothing to judge by.
fn folds(targets: &Targets, count: usize) -> Vec<Fold> {
    let rows = 0..targets.len();
    let mut queries_by_class = vec![0; targets.output.width()];
    for row in rows.clone().filter(|&row| !targets.is_counterfactual(row)) {
        queries_by_class[targets.label(row)] += 1;
    }
    // Counterfactuals are not like real rows, so they are judged by only while a class has too few queries.
    let judges_by_counterfactuals = queries_by_class.iter().any(|&count| count <= FOLDS);
    let is_judged = |&row: &usize| judges_by_counterfactuals || !targets.is_counterfactual(row);
    let is_learned =
        |&row: &usize| targets.treatment != Treatment::Ignored || !targets.is_counterfactual(row);
    let fold = |number: usize| {
        // A query and its counterfactuals stay in one fold, or each would give the others away.
        let (held_out, training): (Vec<usize>, Vec<usize>) =
            rows.clone().partition(|&row| targets.origins[row].query % FOLDS == number);
        Fold {
            training: training.into_iter().filter(is_learned).collect(),
            held_out: held_out.into_iter().filter(is_judged).collect(),
        }
    };
    (0..count).map(fold).filter(|fold| !fold.training.is_empty() && !fold.held_out.is_empty()).collect()
}
