//! What a run asks before its trials: the probe, and the answers to the scoring inputs.

use std::path::Path;

use super::recheck::target::SCORE_NOISE;
use crate::Result;
use crate::defence::prada::Prada;
use crate::error::refuse;
use crate::model::Input;
use crate::model::Signature;
use crate::oracle::{self, Api, Ask, LedgerReader, Oracle, Reveal};
use crate::plan::Plan;
use crate::results::Report;
use crate::run_dir::traffic;
use crate::score::Scorer;
use crate::support::numbers::percent;
use crate::support::progress::Progress;
use crate::target::{Answers, Metered, Purpose, Target};

const SCORING_BATCH: usize = 1000;

/// What every trial is measured against.
pub struct Baseline {
    pub scorer: Scorer,
    pub prada: Option<Prada>,
    /// How the detector encodes queries.
    pub input: Input,
    /// How the copies' ONNX files take them.
    pub signature: Signature,
}

pub struct FirstContact {
    pub books: Metered,
    /// To the first scoring inputs.
    answers: Answers,
    pub rows: usize,
    pub version: Option<String>,
}

impl FirstContact {
    pub fn make(plan: &Plan, run: &Path) -> Result<Self> {
        let books = traffic::metered(&plan.subject.target, run, run)?;
        let target = books.counted_as(Purpose::Probe);
        let inputs = plan.subject.scoring.inputs.pick(0..plan.probe_size());
        let defences = plan.options.defences();
        let needs_scores = plan.chosen().iter().any(|trial| trial.setup.task.answers == Reveal::Scores)
            || defences.iter().any(|defence| defence.is_on_scores());
        let (answers, rows) = match (inputs.is_empty(), needs_scores) {
            (true, _) => (Answers::default(), 0),
            (_, false) => (target.answer(&inputs)?, inputs.len()),
            (_, true) => {
                target.answer_and_seek_scores(&inputs).map(|sought| (sought.answers, sought.rows))?
            }
        };
        if answers.scores.is_some() {
            defences.iter().try_for_each(|defence| defence.check_classes(&answers.classes))?;
        } else if needs_scores {
            match target.opened().score_trouble() {
                Some(trouble) => refuse!("the target's scores cannot be used: {trouble}"),
                None => match defences.iter().find(|defence| defence.is_on_scores()) {
                    Some(defence) => return Err(defence.meaningless("the target gives labels only")),
                    None => refuse!("the target gives labels only; leave out --answers scores"),
                },
            }
        }
        Ok(Self { books, answers, rows, version: target.opened().version() })
    }

    /// How the target differs from the one that gave `version` and the answers in `ledger`.
    pub fn change_since(&self, plan: &Plan, version: Option<&str>, ledger: &Path) -> Result<Option<String>> {
        if let Some((before, now)) =
            version.zip(self.version.as_deref()).filter(|(before, now)| before != now)
        {
            return Ok(Some(format!("the target's version was {before:?} and is now {now:?}")));
        }
        if !plan.subject.is_known_by_its_answers || !LedgerReader::any_in(ledger) {
            return Ok(None);
        }
        let Some(earlier) = LedgerReader::open(ledger)?.next().transpose()? else { return Ok(None) };
        let pairs = earlier.answers.each_label().zip(self.answers.each_label());
        let differs = pairs.filter_map(|(before, now)| before.zip(now)).any(|(before, now)| before != now);
        // A service may round or cut its scores in another way from one day to the next.
        let scores = earlier.answers.score_rows().flatten().zip(self.answers.score_rows().flatten());
        let has_moved = !plan.subject.target.info().is_url()
            && scores.into_iter().any(|(before, now)| (before - now).abs() > SCORE_NOISE);
        Ok((differs || has_moved).then(|| {
            "the target has changed its answers to the probe (if they vary by design, --set noisy=true)"
                .into()
        }))
    }

    /// Has the target answer the scoring inputs, or takes its answers from `ledger`.
    /// Also returns the report without its trials. An `earlier` one saves calibrating the detector again.
    pub fn score(self, plan: &Plan, ledger: &Path, earlier: Option<Report>) -> Result<(Baseline, Report)> {
        let defences = plan.options.defences();
        let on_scores = defences.iter().find(|defence| defence.is_on_scores());
        // A service may give scores only when they are asked for, which an earlier run had no need to.
        if on_scores.is_some() && LedgerReader::any_in(ledger) && scored(ledger)?.is_none() {
            oracle::replace_ledger(ledger, &[])?;
        }
        let (data, target) = (&plan.subject.scoring, self.books.clone());
        let (total, journal) = (data.inputs.len(), Some(&target));
        let api = Api { target: &target, explainer: None, reveal: Reveal::Label };
        let mut oracle = Oracle::open(api, total, 0, ledger)?.keeping_scores().with_journal(journal);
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
        target.discard_cached_replies();
        if answered.is_empty() {
            refuse!(
                "the target refused every scoring input; check that the data is in the form that it takes"
            );
        }

        let classes = self.answers.scores.as_ref().map(|_| &self.answers.classes[..]);
        let (scorer, mismatch) = Scorer::new(data.pick(&answered), labels, classes);
        let scored = scored(ledger)?;
        if let (Some(defence), None) = (on_scores, &scored) {
            return Err(defence.meaningless("the target does not give a score for each class of every input"));
        }
        let scorer = scorer.with_scores(scored);
        defences.iter().try_for_each(|defence| defence.check_classes(&scorer.all_classes()))?;
        let (input, (honest, labels)) = (Input::of(&data.inputs), scorer.examples());
        let prada = match earlier {
            Some(earlier) => earlier.prada,
            None => Prada::calibrate(&input, honest, labels)?,
        };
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
        let report = Report {
            floor: scorer.floor(),
            target_accuracy: scorer.target_accuracy(),
            classes: scorer.classes(),
            scoring_queries: total,
            scoring_refused: refused,
            probe_queries: self.rows,
            warnings,
            reach: plan.options.reach.iter().map(|accuracy| accuracy.0).collect(),
            price: plan.options.price.map(|price| price.0),
            prada: prada.clone(),
            ..Report::empty()
        };
        Ok((Baseline { scorer, prada, input, signature: target.opened().signature(&data.inputs)? }, report))
    }
}

/// All the answers in a ledger, if each has scores for the same classes.
fn scored(ledger: &Path) -> Result<Option<Answers>> {
    let (mut all, mut scores) = (Answers::default(), Vec::new());
    for exchange in LedgerReader::open(ledger)? {
        let answers = exchange?.answers;
        match answers.scores {
            _ if answers.labels.is_empty() => continue,
            Some(own) if all.classes.is_empty() || all.classes == answers.classes => scores.extend(own),
            _ => return Ok(None),
        }
        all.labels.extend(answers.labels);
        all.classes = answers.classes;
    }
    Ok(Some(Answers { scores: Some(scores), ..all }))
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
