//! The example inputs that the report's page shows beside the figures, taken from the run folder.

use crate::data::{InputKind, Inputs};
use crate::model::Model;
use crate::oracle::{Exchange, LedgerReader, Sent};
use crate::report::ShownInputs;
use crate::results::Trial;
use crate::run_dir::{RunDir, TrialDir};
use crate::score;
use crate::support::files;
use crate::target::Answers;

/// A method's first queries are blind, so the sample comes from this batch, or else the last.
const SAMPLED_BATCH: usize = 10;

/// Some of a trial's queries. Rows and proxy images are the user's, and come only with `show_rows`.
pub fn queries(run: &RunDir, trial: &Trial, show_rows: bool) -> Option<ShownInputs> {
    let batches = LedgerReader::open(&run.trial(&trial.name).ledger()).ok()?.map_while(Result::ok);
    let (inputs, answers) = answered_inputs(batches.take(SAMPLED_BATCH).last()?)?;
    let are_made_up = inputs.kind() == InputKind::Image && trial.told.proxy_images.is_none();
    if !are_made_up && !show_rows {
        return None;
    }
    let count = inputs.kind().defaults().examples_shown.min(inputs.len());
    let rows: Vec<usize> = (0..count).map(|step| step * inputs.len() / count).collect();
    let labels: Vec<&str> = answers.labels().collect();
    Some(ShownInputs {
        answers: rows.iter().map(|&row| labels[row].into()).collect(),
        guesses: None,
        inputs: inputs.pick(rows),
    })
}

/// Some scoring inputs on which a trial's copy disagrees with the target.
pub fn disagreements(run: &RunDir, trial: &Trial) -> Option<ShownInputs> {
    let copy = read_copy(&run.trial(&trial.name))?;
    let first_batch = LedgerReader::open(&run.scoring()).ok()?.next()?.ok()?;
    let (inputs, answers) = answered_inputs(first_batch)?;
    let guesses = score::guesses(&copy, &inputs).ok()?;
    let labels: Vec<&str> = answers.labels().collect();
    let mut rows: Vec<usize> = (0..inputs.len()).filter(|&row| guesses[row] != labels[row]).collect();
    rows.truncate(inputs.kind().defaults().examples_shown);
    if rows.is_empty() {
        return None;
    }
    Some(ShownInputs {
        answers: rows.iter().map(|&row| labels[row].into()).collect(),
        guesses: Some(rows.iter().map(|&row| guesses[row].clone()).collect()),
        inputs: inputs.pick(rows),
    })
}

/// `None` if the trial has no copy that can be read.
pub fn read_copy(trial: &TrialDir) -> Option<Model> {
    Model::parse(&trial.copy(), &files::read(&trial.copy()).ok()?).ok()
}

/// `None` if the ledger holds only hashes.
fn answered_inputs(exchange: Exchange) -> Option<(Inputs, Answers)> {
    match exchange.answered() {
        Exchange { inputs: Sent::Inputs(inputs), answers, .. } => Some((inputs, answers)),
        _ => None,
    }
}
