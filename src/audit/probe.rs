//! The first few queries of each run. They show whether the target gives what the trials need, and
//! whether it still is the one that the run folder knows.

use std::path::Path;

use super::Audit;
use super::recheck::SCORE_NOISE;
use super::watch::Watch;
use crate::oracle::{LedgerReader, Reveal};
use crate::run_dir::RunDir;
use crate::target::{Answers, Metered, Purpose, Target};
use crate::{Error, Result};

pub struct Probe {
    /// The target, with its rows counted in the run folder.
    pub target: Metered,
    /// To the first scoring inputs.
    pub answers: Answers,
    /// How many queries this run has spent on checks.
    pub queries: usize,
    /// The version that an endpoint gave.
    pub version: Option<String>,
    pub watch: Watch,
}

impl Probe {
    pub fn send(audit: &Audit, run: &RunDir) -> Result<Self> {
        let target = Metered::new(&audit.target, &run.row_counts(), &run.reply_cache())?;
        target.add_probe_rows(audit.queries_to_read)?;
        let probed = target.counted_as(Purpose::Probe);
        let inputs = audit.data.scoring.inputs.pick(0..audit.plan.probe_size);
        let defences = audit.config.audit.defences();
        let uses_scores = audit.plan.chosen().iter().any(|trial| trial.setup.task.answers == Reveal::Scores)
            || defences.iter().any(|defence| defence.is_on_scores())
            || audit.config.target.threshold.is_some();
        let needs_scores = uses_scores && !target.is_regressor();

        let (answers, queries) = if inputs.is_empty() {
            (Answers::default(), 0)
        } else if needs_scores {
            let first = probed.answer_and_seek_scores(&inputs)?;
            (first.answers, first.rows)
        } else {
            (probed.answer(&inputs)?, inputs.len())
        };
        if answers.scores.is_some() {
            for defence in defences {
                defence.check_classes(&answers.classes)?;
            }
        } else if needs_scores {
            return Err(missing_scores(audit));
        }
        Ok(Self {
            watch: Watch::new(&target, run, &inputs, &answers)?,
            target,
            answers,
            queries: queries + audit.queries_to_read,
            version: audit.target.version(),
        })
    }

    /// How the target differs from the one that gave `version` and the answers in the `scoring` ledger.
    pub fn change_since(
        &self,
        audit: &Audit,
        version: Option<&str>,
        scoring: &Path,
    ) -> Result<Option<String>> {
        if let (Some(before), Some(now)) = (version, self.version.as_deref())
            && before != now
        {
            return Ok(Some(format!("the target's version was {before:?} and is now {now:?}")));
        }
        let target = audit.target.info();
        if audit.config.http.noisy || !LedgerReader::any_in(scoring) {
            return Ok(None);
        }
        let Some(earlier) = LedgerReader::open(scoring)?.next().transpose()? else { return Ok(None) };
        let scoring_inputs = audit.data.scoring.inputs.pick(0..audit.plan.probe_size);
        if !scoring_inputs.hashes().zip(earlier.inputs.hashes()).all(|(now, before)| now == before) {
            // Reading the reference refuses such a ledger, and says why.
            return Ok(None);
        }
        // A service may round or cut its scores in another way from one day to the next.
        let has_changed = labels_differ(&earlier.answers, &self.answers)
            || (!target.is_url() && scores_differ(&earlier.answers, &self.answers));
        let change = if target.is_file() {
            // Its hash is the same, so the difference is in the runtime or in how its outputs are read.
            "the target's answers are now read otherwise than the folder has them (if they vary by design, --set noisy=true)"
        } else {
            "the target has changed its answers to the probe (if they vary by design, --set noisy=true)"
        };
        Ok(has_changed.then(|| change.into()))
    }
}

fn missing_scores(audit: &Audit) -> Error {
    if let Some(trouble) = audit.target.score_trouble() {
        return Error::Input(format!("the target's scores cannot be used: {trouble}"));
    }
    match audit.config.audit.defences().iter().find(|defence| defence.is_on_scores()) {
        Some(defence) => defence.meaningless("the target gives labels only"),
        None => Error::Input("the target gives labels only; leave out --answers scores".into()),
    }
}

/// An input that was refused either time tells nothing.
fn labels_differ(before: &Answers, now: &Answers) -> bool {
    let mut pairs = before.each_text().zip(now.each_text()).filter_map(|(before, now)| before.zip(now));
    pairs.any(|(one, other)| !now.are_same(&one, &other))
}

fn scores_differ(before: &Answers, now: &Answers) -> bool {
    let mut pairs = before.score_rows().flatten().zip(now.score_rows().flatten());
    pairs.any(|(before, now)| (before - now).abs() > SCORE_NOISE)
}
