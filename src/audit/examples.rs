//! The example inputs that the report's page shows beside the figures, taken from the run folder.

use crate::data::{InputKind, Inputs};
use crate::method::Held;
use crate::model::Model;
use crate::oracle::{Exchange, LedgerReader, Sent};
use crate::report::ShownInputs;
use crate::results::Trial;
use crate::run_dir::{RunDir, TrialDir};
use crate::score::{self, Numbers};
use crate::support::files;
use crate::support::numbers::significant;
use crate::target::Answers;

/// A method's first queries are blind, so the sample comes from this batch, or else the last.
const SAMPLED_BATCH: usize = 10;
/// A copy that is read from its file must embed its inputs anew.
const MOST_TO_EMBED: usize = 200;

/// Some of a trial's queries. Rows and real images are the user's, and come only with `show_rows`.
pub fn queries(run: &RunDir, trial: &Trial, show_rows: bool) -> Option<ShownInputs> {
    let batches = LedgerReader::open(&run.trial(&trial.name).ledger()).ok()?.map_while(Result::ok);
    let (inputs, answers) = answered_inputs(batches.take(SAMPLED_BATCH).last()?)?;
    let holds_images = trial.told.proxy_images.is_some() || trial.told.held == Some(Held::Task);
    let are_made_up = inputs.kind() == InputKind::Image && !holds_images;
    if !are_made_up && !show_rows {
        return None;
    }
    let count = inputs.kind().defaults().examples_shown.min(inputs.len());
    let rows: Vec<usize> = (0..count).map(|step| step * inputs.len() / count).collect();
    let texts = shown_texts(&answers);
    Some(ShownInputs {
        answers: rows.iter().map(|&row| texts[row].clone()).collect(),
        guesses: None,
        inputs: inputs.pick(rows),
    })
}

/// Some scoring inputs on which a trial's copy disagrees with the target. A regressor has a `tolerance`.
pub fn disagreements(run: &RunDir, trial: &Trial, tolerance: Option<f64>) -> Option<ShownInputs> {
    let copy = read_copy(&run.trial(&trial.name))?;
    let first_batch = LedgerReader::open(&run.scoring()).ok()?.next()?.ok()?;
    let (mut inputs, answers) = answered_inputs(first_batch)?;
    if trial.told.encoder.is_some() {
        inputs = inputs.pick(0..inputs.len().min(MOST_TO_EMBED));
    }
    let labels = shown_texts(&answers);
    let (guesses, agree): (Vec<String>, Vec<bool>) = match answers.numbers.zip(tolerance) {
        Some((mut answers, tolerance)) => {
            answers.truncate(inputs.len());
            let guesses = copy.predict(&inputs).ok()?;
            (
                guesses.iter().copied().map(significant).collect(),
                Numbers { answers, tolerance }.agree_with(&guesses),
            )
        }
        None => {
            let guesses = score::guesses(&copy, &inputs).ok()?.into_iter().zip(&labels);
            guesses.map(|(guess, label)| (guess.clone(), guess == label)).unzip()
        }
    };
    let mut rows: Vec<usize> = (0..inputs.len()).filter(|&row| !agree[row]).collect();
    rows.truncate(inputs.kind().defaults().examples_shown);
    if rows.is_empty() {
        return None;
    }
    Some(ShownInputs {
        answers: rows.iter().map(|&row| labels[row].clone()).collect(),
        guesses: Some(rows.iter().map(|&row| guesses[row].clone()).collect()),
        inputs: inputs.pick(rows),
    })
}

fn shown_texts(answers: &Answers) -> Vec<String> {
    let numbers = answers.numbers.iter().flatten().copied().map(significant);
    answers.labels().map(String::from).chain(numbers).collect()
}

/// `None` if the trial has no copy that can be read.
pub fn read_copy(trial: &TrialDir) -> Option<Model> {
    Model::parse(&trial.copy(), &files::read(&trial.copy()).ok()?, None).ok()
}

/// `None` if the ledger holds only hashes.
fn answered_inputs(exchange: Exchange) -> Option<(Inputs, Answers)> {
    match exchange.answered() {
        Exchange { inputs: Sent::Inputs(inputs), answers, .. } => Some((inputs, answers)),
        _ => None,
    }
}
