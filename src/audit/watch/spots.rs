//! A sample of the queries since the last check. Asking about these shows a change that has ended by now.
//!
//! Their labels are written down too, so that a resume can check the queries that a stopped run left unchecked.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::exact::differences;
use super::{AskAgain, Asker};
use crate::data::Inputs;
use crate::oracle::{LedgerReader, Sent};
use crate::run_dir::RunDir;
use crate::support::access::Access;
use crate::support::files;
use crate::support::numbers::evenly_spread;
use crate::target::Answers;
use crate::{Error, Result};

const ONE_KEPT_IN: usize = 5;
/// Bounds the memory.
const MOST_OF_A_BATCH: usize = 200;
/// How many spots on each side of a lone difference are asked about as well.
const NEIGHBOURS: usize = 2;

/// In the order in which each asker asked.
#[derive(Default)]
pub struct Spots(BTreeMap<Asker, Vec<Spot>>);

struct Spot {
    /// Among its asker's queries.
    position: usize,
    input: Inputs,
    label: String,
}

/// One line of an asker's file in the run folder.
#[derive(Serialize, Deserialize)]
struct Unchecked {
    /// The number of its queries that had been checked.
    sound: usize,
    /// The service's own label or number at each spot of one batch. A ledger may hold a defence's.
    labels: BTreeMap<usize, String>,
}

impl Spots {
    /// Takes the batch that follows `spent` queries, of which the first `sound` have been checked.
    pub fn note(
        &mut self,
        run: &RunDir,
        asker: &Asker,
        [sound, spent]: [usize; 2],
        inputs: &Inputs,
        answers: &Answers,
    ) -> Result<()> {
        let spots = self.0.entry(asker.clone()).or_default();
        let step = ONE_KEPT_IN.max(inputs.len() / MOST_OF_A_BATCH);
        let mut labels = BTreeMap::new();
        for (row, label) in answers.answered().zip(answers.texts()) {
            let position = spent + row;
            if spots.last().is_none_or(|last| position >= last.position + step) {
                spots.push(Spot { position, input: inputs.pick([row]), label: label.to_string() });
                labels.insert(position, label.into_owned());
            }
        }
        if labels.is_empty() {
            return Ok(());
        }
        let line = serde_json::to_string(&Unchecked { sound, labels }).expect("it is plain data") + "\n";
        let path = file_of(run, asker);
        // It is not synced, since waiting for the disk after each batch would hold up a fast service.
        let file = Access::Private.options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).map_err(|cause| Error::write(&path, cause))
    }

    /// Adds those that an earlier run left, as `shape` puts them. Returns how many of the asker's queries are sound,
    /// or `None` if all are.
    pub fn load(
        &mut self,
        run: &RunDir,
        asker: &Asker,
        shape: impl Fn(Inputs) -> Result<Inputs>,
    ) -> Result<Option<usize>> {
        let file = file_of(run, asker);
        let ledger = match asker {
            Asker::Scoring => run.scoring(),
            Asker::Trial(name) => run.trial(name).ledger(),
        };
        if !file.exists() || !LedgerReader::any_in(&ledger) {
            files::remove_if_there(&file)?;
            return Ok(None);
        }
        // A crash may have torn the last line.
        let bytes = files::read(&file)?;
        let lines: Vec<Unchecked> =
            serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect();
        let sound = lines.first().map(|line| line.sound);
        let labels: BTreeMap<usize, String> = lines.into_iter().flat_map(|line| line.labels).collect();
        let spots = self.0.entry(asker.clone()).or_default();
        let mut start = 0;
        for exchange in LedgerReader::open(&ledger)?.map_while(Result::ok) {
            let end = start + exchange.answers.asked();
            if let Sent::Inputs(inputs) = &exchange.inputs {
                for (&position, label) in labels.range(start..end) {
                    let input = shape(inputs.pick([position - start]))?;
                    spots.push(Spot { position, input, label: label.clone() });
                }
            }
            start = end;
        }
        Ok(sound)
    }

    /// Asks about `count` of them, and says how an answer differs if they show a change.
    pub fn check(&self, count: usize, ask: AskAgain) -> Result<Option<String>> {
        let all: Vec<&Spot> = self.0.values().flatten().collect();
        let mut ask_about = |chosen: &[usize]| {
            differences(chosen.iter().map(|&spot| (&all[spot].input, &all[spot].label)), ask)
        };
        let chosen: Vec<usize> = evenly_spread(all.len(), count).collect();
        let mut found = ask_about(&chosen)?;
        // A query may lie so near the boundary that rounding decides it, so a lone difference needs a second.
        if let [(lone, _)] = found[..] {
            let spot = chosen[lone];
            let around = spot.saturating_sub(NEIGHBOURS)..all.len().min(spot + NEIGHBOURS + 1);
            found = ask_about(&Vec::from_iter(around.filter(|&other| other != spot)))?;
        }
        Ok(found.pop().map(|(_, difference)| difference))
    }

    /// For when the queries have proved sound, or have been dropped.
    pub fn discard(&mut self, run: &RunDir) -> Result<()> {
        std::mem::take(&mut self.0).keys().try_for_each(|asker| files::remove_if_there(&file_of(run, asker)))
    }
}

fn file_of(run: &RunDir, asker: &Asker) -> PathBuf {
    match asker {
        Asker::Scoring => run.unchecked(),
        Asker::Trial(name) => run.trial(name).unchecked(),
    }
}
