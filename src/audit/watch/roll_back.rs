//! Removing from a run folder all that came after the last check which the service passed.

use super::Asker;
use crate::Result;
use crate::oracle::{self, LedgerReader};
use crate::results::Trial;
use crate::run_dir::{RunDir, TrialDir, TrialRecord};
use crate::support::files;

/// Each asker comes with the number of its queries that are sound.
pub fn to<'a>(run: &RunDir, sound_queries: impl Iterator<Item = (&'a Asker, usize)>) -> Result<()> {
    // Nothing says when these were asked for.
    files::remove_if_there(&run.training_answers())?;
    for (asker, sound) in sound_queries {
        match asker {
            Asker::Scoring => {
                files::remove_if_there(&run.reply_cache())?;
                oracle::cut_ledger(&run.scoring(), sound)?;
            }
            Asker::Trial(name) => roll_back_trial(&run.trial(name), sound)?,
        }
    }
    Ok(())
}

fn roll_back_trial(folder: &TrialDir, sound: usize) -> Result<()> {
    files::remove_if_there(&folder.reply_cache())?;
    let mut stored = 0;
    for exchange in LedgerReader::open(&folder.ledger())?.map_while(Result::ok) {
        stored += exchange.answers.asked();
    }
    if stored <= sound {
        return Ok(());
    }
    // The record goes first, so that a crash leaves no result of the answers that are dropped.
    if let Some(mut record) = TrialRecord::read(folder)? {
        let Trial { name, method, revision, defence, variant, seed, told, copy, mut curve, .. } =
            record.result;
        curve.retain(|point| point.queries <= sound);
        let queries = curve.last().map_or(0, |point| point.queries);
        record.result = Trial {
            name,
            method,
            revision,
            defence,
            variant,
            seed,
            told,
            copy,
            curve,
            queries,
            ..Trial::default()
        };
        record.ended = false;
        record.save(folder)?;
    }
    for file in [folder.copy(), folder.copy_onnx(), folder.checkpoint()] {
        files::remove_if_there(&file)?;
    }
    oracle::cut_ledger(&folder.ledger(), sound)
}
