//! What a run asks before its trials: the probe, and the answers to the scoring inputs.

use std::path::Path;
use std::sync::Arc;

use super::{Plan, traffic};
use crate::Result;
use crate::error::refuse;
use crate::oracle::{Api, Entries, Oracle, Reveal};
use crate::report::{self, Report};
use crate::score::Scorer;
use crate::support::numbers::percent;
use crate::support::progress::Progress;
use crate::target::remote::{Books, Item, Remote};
use crate::target::{Answers, Target};

const SCORING_BATCH: usize = 1000;

pub struct FirstContact {
    books: Option<Arc<Books>>,
    /// To the first scoring inputs.
    answers: Answers,
    rows: usize,
    pub version: Option<String>,
}

impl FirstContact {
    pub fn make(plan: &Plan, run: &Path) -> Result<Self> {
        let books = traffic::books(&plan.subject.target, run, run)?;
        let target = plan.subject.target.with_books(books.clone()).counted_as(Item::Probe);
        let inputs = plan.subject.scoring.inputs.pick(0..plan.probe_size());
        let needs_scores = plan.chosen().iter().any(|trial| trial.setup.task.answers == Reveal::Scores);
        let (answers, rows) = match (inputs.is_empty(), needs_scores) {
            (true, _) => (Answers::default(), 0),
            (_, false) => (target.answer(&inputs)?, inputs.len()),
            (_, true) => {
                target.answer_and_seek_scores(&inputs).map(|sought| (sought.answers, sought.rows))?
            }
        };
        if needs_scores && answers.scores.is_none() {
            match target.remote().and_then(Remote::score_trouble) {
                Some(trouble) => refuse!("the target's scores cannot be used: {trouble}"),
                None => refuse!("the target gives labels only; leave out --answers scores"),
            }
        }
        Ok(Self { books, answers, rows, version: target.remote().and_then(Remote::version) })
    }

    /// How an endpoint differs from the one that gave `version` and the answers in `ledger`.
    pub fn change_since(&self, plan: &Plan, version: Option<&str>, ledger: &Path) -> Result<Option<String>> {
        if let Some((before, now)) =
            version.zip(self.version.as_deref()).filter(|(before, now)| before != now)
        {
            return Ok(Some(format!("the target's version was {before:?} and is now {now:?}")));
        }
        if plan.subject.target.remote().is_none_or(|remote| remote.options().noisy)
            || !Entries::any_in(ledger)
        {
            return Ok(None);
        }
        let Some(earlier) = Entries::open(ledger)?.next().transpose()? else { return Ok(None) };
        let pairs = earlier.answers.each_label().zip(self.answers.each_label());
        let differs = pairs.filter_map(|(before, now)| before.zip(now)).any(|(before, now)| before != now);
        Ok(differs.then(|| {
            "the target has changed its answers to the probe (if they vary by design, --set noisy=true)"
                .into()
        }))
    }

    /// Has the target answer the scoring inputs, or takes its answers from `ledger`.
    /// Returns the scorer, and the report without its trials.
    pub fn score(self, plan: &Plan, ledger: &Path) -> Result<(Scorer, Report)> {
        let (data, target) = (&plan.subject.scoring, plan.subject.target.with_books(self.books.clone()));
        let (total, journal) = (data.inputs.len(), self.books.as_ref().map(|books| &books.journal));
        let api = Api { target: &target, explainer: None, reveal: Reveal::Label };
        let mut oracle = Oracle::open(api, total, 0, ledger)?.with_journal(journal);
        let (mut answered, mut labels) = (Vec::new(), Vec::new());
        let progress = Progress::new("asking about the scoring inputs", 1);
        while oracle.left() > 0 {
            let start = oracle.spent();
            let reply = oracle.ask(data.inputs.pick(start..total.min(start + SCORING_BATCH)))?;
            answered.extend((start..oracle.spent()).filter(|row| !reply.refused.contains(&(row - start))));
            labels.extend(reply.labels.iter().map(|&label| oracle.classes()[label].clone()));
            progress.set(0, oracle.spent() as f64 / total as f64);
        }
        drop(progress);
        journal.inspect(|journal| journal.discard());
        if answered.is_empty() {
            refuse!(
                "the target refused every scoring input; check that the data is in the form that it takes"
            );
        }

        let classes = self.answers.scores.as_ref().map(|_| &self.answers.classes[..]);
        let (scorer, mismatch) = Scorer::new(data.pick(&answered), labels, classes);
        let refused = total - answered.len();
        let refusals = (refused > 0).then(|| {
            format!("the target refused {refused} of the {total} scoring inputs, which are left out")
        });
        let warnings: Vec<String> = [mismatch, doubt(&scorer), refusals]
            .into_iter()
            .flatten()
            .chain(plan.warnings.iter().cloned())
            .collect();
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let baseline = Report {
            format: report::FORMAT,
            floor: scorer.floor(),
            target_accuracy: scorer.target_accuracy(),
            classes: scorer.classes(),
            scoring_queries: total,
            scoring_refused: refused,
            probe_queries: self.rows,
            traffic: None,
            warnings,
            reach: plan.options.reach.iter().map(|accuracy| accuracy.0).collect(),
            summaries: Vec::new(),
            comparisons: Vec::new(),
            explanations_add: None,
            trials: Vec::new(),
            unfinished: Vec::new(),
            not_begun: 0,
        };
        Ok((scorer, baseline))
    }
}

/// A sign that the target does not get its inputs as it wants them.
fn doubt(scorer: &Scorer) -> Option<String> {
    if scorer.classes().len() == 1 {
        return Some(
            "the target gave only one class; check that the data is in the form that it was trained on"
                .into(),
        );
    }
    let accuracy =
        scorer.target_accuracy().filter(|&accuracy| Some(accuracy + 0.05) < scorer.guessing_accuracy())?;
    Some(format!(
        "the target's accuracy is {}, worse than guessing; check the order of the columns and of --classes, and the scaling of pixels",
        percent(accuracy)
    ))
}
