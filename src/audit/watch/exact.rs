//! The check of a service that must give each input the same label every time.
//!
//! It asks about the first row that got each of the commonest labels, which shows swapped classes, a fallback to one
//! answer, and an error given as a label. It also asks about a few rows near the boundary, which show a retrained model.
//! Any row shows a change in a regressor.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::AskAgain;
use crate::Result;
use crate::audit::recheck;
use crate::data::Inputs;
use crate::target::Answers;

const MOST_CLASSES: usize = 10;
/// The most labels that one check looks into for the first time.
const MOST_NEW_LABELS: usize = 3;
/// Rows near the boundary fill a check up to this size.
const LEAST_ROWS: usize = 6;
/// Labels beyond this many are not tracked, which bounds the memory.
const MOST_TRACKED: usize = 1000;

#[derive(Default)]
pub struct ExactTest {
    labels: HashMap<String, Label>,
    /// Rows near the boundary, or the first of a regressor, with their answers.
    telling_rows: Vec<(Inputs, String)>,
}

struct Label {
    first_row: Inputs,
    count: usize,
    /// Whether a check has seen it again, and so shown that it was no passing error.
    is_confirmed: bool,
}

impl ExactTest {
    pub fn new(probe: &Inputs, answers: &Answers) -> Self {
        let mut test = Self::default();
        test.note(probe, answers);
        if answers.numbers.is_some() {
            let rows = answers.answered().zip(answers.texts()).take(LEAST_ROWS);
            test.telling_rows = rows.map(|(row, number)| (probe.pick([row]), number.into())).collect();
        }
        test
    }

    /// Returns whether a label is new.
    pub fn note(&mut self, inputs: &Inputs, answers: &Answers) -> bool {
        let known_before = self.labels.len();
        for (row, name) in answers.answered().zip(answers.labels()) {
            if let Some(label) = self.labels.get_mut(name) {
                label.count += 1;
            } else if self.labels.len() < MOST_TRACKED {
                self.labels.insert(
                    name.into(),
                    Label { first_row: inputs.pick([row]), count: 1, is_confirmed: false },
                );
            }
        }
        self.labels.len() > known_before
    }

    pub fn learn_from_scoring(&mut self, inputs: &Inputs, answers: &Answers) -> Result<()> {
        // After a resume these come from the ledger, and were never noted.
        self.note(inputs, answers);
        let count = if answers.numbers.is_some() { 0 } else { LEAST_ROWS.saturating_sub(self.labels.len()) };
        let labels: Vec<&str> = answers.labels().collect();
        for row in recheck::nearest_to_boundary(inputs, answers, count)? {
            self.telling_rows.push((inputs.pick([row]), labels[row].into()));
        }
        Ok(())
    }

    /// The labels that the next check asks about.
    fn chosen_labels(&self) -> Vec<String> {
        let mut commonest_first: Vec<(&String, &Label)> = self.labels.iter().collect();
        commonest_first.sort_by_key(|&(name, label)| (Reverse(label.count), name));
        let rare = commonest_first.split_off(MOST_CLASSES.min(commonest_first.len()));
        let new = rare.into_iter().filter(|(_, label)| !label.is_confirmed).take(MOST_NEW_LABELS);
        commonest_first.into_iter().chain(new).map(|(name, _)| name.clone()).collect()
    }

    pub fn rows(&self) -> usize {
        self.chosen_labels().len() + self.telling_rows.len()
    }

    /// Says how an answer differs, if one does.
    pub fn run(&mut self, ask: AskAgain) -> Result<Option<String>> {
        let chosen = self.chosen_labels();
        let first_rows = chosen.iter().map(|name| (&self.labels[name].first_row, name));
        let known = first_rows.chain(self.telling_rows.iter().map(|(row, label)| (row, label)));
        if let Some((_, difference)) = differences(known, ask)?.into_iter().next() {
            return Ok(Some(difference));
        }
        for name in chosen {
            self.labels.get_mut(&name).expect("it was chosen among them").is_confirmed = true;
        }
        Ok(None)
    }
}

/// Asks about rows whose answers are `known`. For each that now gets another answer, gives its position and says how.
pub fn differences<'a>(
    known: impl Iterator<Item = (&'a Inputs, &'a String)>,
    ask: AskAgain,
) -> Result<Vec<(usize, String)>> {
    let (rows, before): (Vec<&Inputs>, Vec<&String>) = known.unzip();
    let mut before = before.into_iter().enumerate();
    let mut found = Vec::new();
    for batch in in_few_batches(&rows)? {
        let answers = ask(&batch)?;
        for (now, (position, before)) in answers.each_text().zip(&mut before) {
            match now {
                Some(now) if answers.are_same(&now, before) => {}
                Some(now) => found.push((position, format!("an input that got {before:?} now gets {now:?}"))),
                None => found.push((position, format!("an input that got {before:?} is now refused"))),
            }
        }
    }
    Ok(found)
}

/// Images go one by one, since some may be rounded to 8 bits and others not.
fn in_few_batches(rows: &[&Inputs]) -> Result<Vec<Inputs>> {
    let mut batches: Vec<Inputs> = Vec::new();
    for &row in rows {
        match (batches.last_mut(), row) {
            (Some(Inputs::Table(batch)), Inputs::Table(row)) => batch.append(row)?,
            _ => batches.push(row.clone()),
        }
    }
    Ok(batches)
}
