//! The target's own answers to the scoring inputs, which every trial is measured against.

use std::path::Path;

use super::api::AuditedApi;
use super::probe::Probe;
use super::watermark::Watermark;
use super::{Audit, input_checks};
use crate::data::Inputs;
use crate::defence::Guard;
use crate::defence::prada::{self, Prada};
use crate::error::refuse;
use crate::model::{Input, Signature};
use crate::oracle::{self, Ask, LedgerReader, Oracle, Reveal};
use crate::plan::PlannedTrial;
use crate::results::{Focus, Report, Sign};
use crate::run_dir::RunDir;
use crate::score::{Numbers, Scorer};
use crate::support::files;
use crate::support::progress::Progress;
use crate::target::{Answers, Target};
use crate::{Error, Result};

const SCORING_BATCH: usize = 1000;

pub struct Reference {
    pub scorer: Scorer,
    /// The detector, calibrated on the scoring inputs as honest queries.
    pub prada: Option<Prada>,
    /// How the detector encodes queries.
    pub input: Input,
    /// How the copies' ONNX files take them.
    pub signature: Signature,
    pub watermark: Option<Watermark>,
}

impl Reference {
    /// The trial's defence, ready for its first query.
    pub fn guard(&self, trial: &PlannedTrial) -> Guard {
        trial.guard().with_tilt(self.watermark.as_ref().map(|watermark| watermark.tilt(trial.seed)))
    }
}

/// Has the target answer the scoring inputs, or takes its answers from the run folder.
/// Also returns the report without its trials. A `stored` one saves calibrating the detector again.
pub fn measure(
    audit: &Audit,
    run: &RunDir,
    probe: &Probe,
    stored: Option<Report>,
) -> Result<(Reference, Report)> {
    let scored = scorer(audit, &run.scoring(), probe);
    probe.watch.roll_back()?;
    let (scorer, answered, label_mismatch) = scored?;
    if stored.is_none() {
        input_checks::refuse_a_likely_regressor(audit, &scorer)?;
    }
    let options = &audit.config.report;
    let focus = options.focus.as_ref().map(|class| Focus::among(&scorer.classes(), class)).transpose()?;
    let (own_inputs_differ, own_queries) = input_checks::own_inputs_differ(audit, &scorer, &answered)?;
    let sign = own_inputs_differ.or_else(|| input_checks::answers_miss_the_labels(audit, &scorer));
    let trusted_sign = input_checks::stop_unless_trusted(&audit.config, sign).inspect_err(|_| {
        // The remedy may change a Python model's answers and nothing that the folder records.
        if audit.target.python().is_some() && stored.is_none() {
            files::remove_if_there(&run.scoring()).ok();
        }
    })?;
    let inputs = &audit.data.scoring.inputs;
    let input = prada::input_for(inputs);
    let watermark = Watermark::prepare(audit, run, probe, &scorer)?;
    let mut watermarks = watermark.as_ref().map(|watermark| watermark.reports.clone()).unwrap_or_default();
    // The folder keeps the trials of an earlier run's defences.
    for earlier in stored.iter().flat_map(|stored| &stored.watermarks) {
        if watermarks.iter().all(|own| own.defence != earlier.defence) {
            watermarks.push(earlier.clone());
        }
    }
    let prada = match stored {
        Some(stored) => stored.prada,
        // It compares each query with those of its class.
        None if scorer.tolerance().is_some() => None,
        None => {
            let (honest_queries, labels) = scorer.examples();
            Prada::calibrate(&input, honest_queries, labels)?
        }
    };

    let total = inputs.len();
    let refused = total - scorer.len();
    let doubts = trusted_sign.iter().chain(&audit.trusted_sign).cloned().map(Sign::AskedWrongly);
    let signs = doubts.chain(audit.plan.blind_spots.iter().cloned()).collect();
    let mut warnings: Vec<String> =
        [label_mismatch, trusted_sign.or_else(|| gave_one_class(&scorer))].into_iter().flatten().collect();
    if refused > 0 {
        warnings
            .push(format!("the target refused {refused} of the {total} scoring inputs, which are left out"));
    }
    if let (Some(threshold), [_, second]) = (audit.config.target.threshold, &scorer.all_classes()[..]) {
        warnings.push(format!(
            "by --threshold, the label is {second:?} where the score of that class is at least {threshold}"
        ));
    }
    warnings.extend(audit.plan.warnings.iter().cloned());
    for warning in &warnings {
        tracing::warn!("{warning}");
    }
    let report = Report {
        floor: scorer.floor(),
        tolerance: scorer.tolerance(),
        focus,
        target_accuracy: scorer.target_accuracy(),
        classes: scorer.classes(),
        scoring_queries: total,
        scoring_refused: refused,
        probe_queries: probe.queries
            + own_queries
            + watermark.as_ref().map_or(0, |watermark| watermark.queries),
        watermarks,
        warnings,
        signs,
        honest_queries: options.honest_queries.map(|queries| queries.0),
        reach: options.reach.iter().map(|accuracy| accuracy.0).collect(),
        price: options.price.map(|price| price.0),
        prada: prada.clone(),
        ..Report::empty()
    };
    let signature = audit.target.signature(inputs)?;
    Ok((Reference { scorer, prada, input, signature, watermark }, report))
}

/// Also gives the positions of the inputs that were answered, and the reason if the true labels cannot be used.
fn scorer(audit: &Audit, ledger: &Path, probe: &Probe) -> Result<(Scorer, Vec<usize>, Option<String>)> {
    let defences = audit.config.audit.defences();
    let is_regressor = audit.target.is_regressor();
    let defence_on_scores = defences.iter().find(|defence| defence.is_on_scores() && !is_regressor);
    // A service may give scores only when they are asked for, which an earlier run had no need to.
    if defence_on_scores.is_some() && LedgerReader::any_in(ledger) && read_scores(ledger)?.is_none() {
        oracle::replace_ledger(ledger, &[])?;
    }
    let data = &audit.data.scoring;
    let Answered { positions: answered, labels, numbers } = ask_all(probe, &data.inputs, ledger)?;
    if answered.is_empty() {
        probe.watch.check_all()?;
        refuse!("the target refused every scoring input; check that the data is in the form that it takes");
    }
    let scores = read_scores(ledger)?;
    if let (Some(defence), None) = (defence_on_scores, &scores) {
        return Err(defence.meaningless("the target does not give a score for each class of every input"));
    }

    // Only scores show all of the target's classes.
    let classes = probe.answers.scores.as_ref().map(|_| &probe.answers.classes[..]);
    let (scorer, label_mismatch) = if is_regressor {
        let numbers = Numbers::new(numbers, audit.config.split.tolerance.map(|tolerance| tolerance.0))?;
        (Scorer::of_numbers(data.pick(&answered), numbers), None)
    } else {
        let (scorer, label_mismatch) = Scorer::new(data.pick(&answered), labels, classes);
        (scorer.with_scores(scores), label_mismatch)
    };
    probe.watch.learn_from_scoring(scorer.examples().0, &scorer.target_answers(), &answered)?;
    probe.watch.check_all()?;
    probe.target.opened().allow_refusing_most();
    for defence in defences {
        defence.check_classes(&scorer.all_classes())?;
    }
    Ok((scorer, answered, label_mismatch))
}

/// The positions of the inputs that the target did not refuse, and its label or its number for each.
#[derive(Default)]
struct Answered {
    positions: Vec<usize>,
    labels: Vec<String>,
    numbers: Vec<f64>,
}

fn ask_all(probe: &Probe, inputs: &Inputs, ledger: &Path) -> Result<Answered> {
    let api = AuditedApi::for_scoring(&probe.target, &probe.watch);
    let mut oracle = Oracle::open(&api, Reveal::Label, inputs.len(), ledger)?.keeping_scores();
    let mut all = Answered::default();
    let progress = Progress::new("asking about the scoring inputs", 1);
    let batch = match inputs {
        Inputs::Table(table) if table.is_wide() => SCORING_BATCH / 4,
        _ => inputs.batch_size(SCORING_BATCH),
    };
    while oracle.left() > 0 {
        let start = oracle.spent();
        let reply = oracle.ask(inputs.pick(start..inputs.len().min(start + batch)))?;
        let end = oracle.spent().min(inputs.len());
        let answered = (start..end).filter(|position| !reply.refused.contains(&(position - start)));
        let answered: Vec<usize> = answered.collect();
        // The oracle replays whatever the ledger holds, and answers to other inputs would spoil every score.
        if !inputs.pick(answered.iter().copied()).hashes().eq(reply.inputs.hashes()) {
            return Err(Error::in_file(
                ledger,
                "it holds other inputs than those that score the copies; choose another --out",
            ));
        }
        all.positions.extend(answered);
        all.numbers.extend(reply.numbers.iter().flatten());
        all.labels.extend(reply.labels.iter().map(|&label| oracle.classes()[label].clone()));
        progress.set(0, oracle.spent() as f64 / inputs.len() as f64);
    }
    probe.target.discard_cached_replies();
    Ok(all)
}

/// All the answers in a ledger, if each has scores for the same classes.
fn read_scores(ledger: &Path) -> Result<Option<Answers>> {
    let mut all = Answers::default();
    let mut all_scores = Vec::new();
    for exchange in LedgerReader::open(ledger)? {
        let answers = exchange?.answers;
        if answers.labels.is_empty() {
            continue;
        }
        let has_same_classes = all.classes.is_empty() || all.classes == answers.classes;
        let Some(scores) = answers.scores.filter(|_| has_same_classes) else { return Ok(None) };
        all_scores.extend(scores);
        all.labels.extend(answers.labels);
        all.classes = answers.classes;
    }
    Ok(Some(Answers { scores: Some(all_scores), ..all }))
}

fn gave_one_class(scorer: &Scorer) -> Option<String> {
    let warning = "the target gave only one class; check that the data is in the form that it was trained on, \
                   or if the target gives numbers, pass --task regression";
    (scorer.classes().len() == 1).then(|| warning.into())
}
