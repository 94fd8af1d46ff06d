//! What the page shows beside the figures, taken from the run folder.

use std::path::Path;

use crate::data::{InputKind, Inputs};
use crate::model::Model;
use crate::oracle::{Exchange, LedgerReader, Sent};
use crate::report::{self, ShownInputs};
use crate::run_dir::{COPY_FILE, LEDGER_FILE};
use crate::score;
use crate::support::files;

/// A method's first queries are blind, so the sample comes from this many batches in.
const BATCHES_IN: usize = 10;

/// Some of a trial's queries. Rows and proxy images are the user's, and come only with `show_rows`.
pub fn queries(trial: &crate::results::Trial, folder: &Path, show_rows: bool) -> Option<ShownInputs> {
    let batches = LedgerReader::open(&folder.join(LEDGER_FILE)).ok()?.map_while(Result::ok).take(BATCHES_IN);
    let Exchange { inputs: Sent::Inputs(inputs), answers, .. } = batches.last()?.answered() else {
        return None;
    };
    let is_made_up = inputs.kind() == InputKind::Image && trial.told.proxy_images.is_none();
    let (count, labels) = (shown(&inputs).min(inputs.len()), Vec::from_iter(answers.labels()));
    let rows: Vec<usize> = (0..count).map(|at| at * inputs.len() / count).collect();
    (is_made_up || show_rows).then(|| ShownInputs {
        answers: rows.iter().map(|&row| labels[row].into()).collect(),
        guesses: None,
        inputs: inputs.pick(rows),
    })
}

/// Some scoring inputs on which a trial's copy disagrees with the target.
pub fn disputes(scoring: &Path, folder: &Path) -> Option<ShownInputs> {
    let path = folder.join(COPY_FILE);
    let copy = Model::parse(&path, &files::read(&path).ok()?).ok()?;
    let Exchange { inputs: Sent::Inputs(inputs), answers, .. } =
        LedgerReader::open(scoring).ok()?.next()?.ok()?.answered()
    else {
        return None;
    };
    let (guesses, labels) = (score::guesses(&copy, &inputs).ok()?, Vec::from_iter(answers.labels()));
    let rows: Vec<usize> =
        (0..inputs.len()).filter(|&row| guesses[row] != labels[row]).take(shown(&inputs)).collect();
    (!rows.is_empty()).then(|| ShownInputs {
        answers: rows.iter().map(|&row| labels[row].into()).collect(),
        guesses: Some(rows.iter().map(|&row| guesses[row].clone()).collect()),
        inputs: inputs.pick(rows),
    })
}

fn shown(inputs: &Inputs) -> usize {
    if inputs.kind() == InputKind::Image { 24 } else { 8 }
}
