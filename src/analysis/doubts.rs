//! The reasons for which a low figure is not earned. Each is a sentence or two: what was found, and the remedy.

use super::standing::Climb;
use super::{Findings, caveats, summaries};
use crate::results::{Level, Sign};
use crate::support::numbers::{grouped, percent};
use crate::support::text::counted;

/// The share of the inputs that a target may refuse.
const MOST_REFUSED: f64 = 0.1;
/// A copy needs about so many examples of a class to learn anything of it.
const EXAMPLES_OF_A_CLASS: usize = 10;
const FEWEST_QUERIES: usize = 100;

/// `best` is the undefended group that got furthest.
pub(super) fn reasons(findings: &Findings, best: Option<&Climb>) -> Vec<String> {
    let mut reasons = about_the_target(findings);
    reasons.extend([refusals(findings), failed_trials(findings), unfinished(findings)].into_iter().flatten());
    match best {
        Some(best) => {
            let doubts = [too_few_queries, too_few_scoring_inputs, still_climbing, first_release];
            reasons.extend(doubts.iter().filter_map(|doubt| doubt(findings, best)));
        }
        None if findings.report.classes.len() == 1 => {}
        None if findings.strongest_undefended().is_some() => reasons.push(
            "The scoring inputs are in --log or --train-data too, so a copy may have learned them by heart. \
             Give other rows as --data."
                .into(),
        ),
        None if reasons.is_empty() => {
            reasons.push("No undefended trial has made a copy. Run the whole audit.".into())
        }
        None => {}
    }
    reasons
}

/// The reasons that hold for any copy of this target.
pub(super) fn about_the_target(findings: &Findings) -> Vec<String> {
    let mut reasons = Vec::new();
    if let [only] = &findings.report.classes[..] {
        reasons.push(format!(
            "The target gave only one class, {only:?}, to every scoring input. Check that the data is in the form \
             that it was trained on, and give rows of its other classes too."
        ));
    }
    reasons.extend(findings.report.signs.iter().map(|sign| match sign {
        Sign::Changed => {
            "The target changed its answers during the audit. Audit a version that stays the same.".into()
        }
        Sign::AskedWrongly(how) => {
            format!("The target seems to be asked wrongly: {how}. Mend that, and audit again in a new --out.")
        }
        Sign::Unseen(what) => format!("The copies could not see all that the target does: {what}."),
        Sign::LogDisagrees => {
            "The log's answers do not seem to be this target's. Check that they belong to their rows and to this \
             version, and have its units, or its numbering of the classes (--classes)."
                .into()
        }
    }));
    reasons
}

fn refusals(findings: &Findings) -> Option<String> {
    let report = findings.report;
    let of_scoring = (report.scoring_refused as f64 / report.scoring_queries as f64, "the scoring inputs");
    let of_trials = findings.undefended().filter_map(caveats::refused);
    let of_trials =
        of_trials.map(|refused| (refused.count as f64 / refused.out_of as f64, "one method's queries"));
    let (share, of_what) =
        [of_scoring].into_iter().chain(of_trials).find(|&(share, _)| share > MOST_REFUSED)?;
    Some(format!(
        "The target refused {} of {of_what}. See why with `mimetry probe`, and give data that it takes.",
        percent(share)
    ))
}

fn failed_trials(findings: &Findings) -> Option<String> {
    let errors: Vec<&String> = findings
        .undefended()
        .flat_map(|group| group.trials)
        .filter_map(|trial| trial.error.as_ref())
        .collect();
    Some(format!(
        "{} made no copy: {}. Mend that, and audit again in a new --out.",
        counted(errors.len(), "trial", "trials"),
        errors.first()?
    ))
}

fn unfinished(findings: &Findings) -> Option<String> {
    let trials_have = counted(findings.trials_left(), "trial has", "trials have");
    (!findings.is_finished()).then(|| format!("{trials_have} not finished. Run the audit again to go on."))
}

fn too_few_queries(findings: &Findings, best: &Climb) -> Option<String> {
    let report = findings.report;
    let spent = findings.undefended().map(|group| group.most_queries()).max()?;
    let queries = counted(spent, "query is", "queries are");
    let remedy = |needed: usize| more_queries(best, needed.max(2 * spent));
    let classes = report.classes.len();
    let needed = FEWEST_QUERIES.max(EXAMPLES_OF_A_CLASS * classes);
    if spent < needed {
        let what = if classes > 2 { format!("{} classes", grouped(classes)) } else { "a model".into() };
        return Some(format!("{queries} too few to learn {what}. {}", remedy(needed)));
    }
    if let Some(focus) = &report.focus {
        let needed = EXAMPLES_OF_A_CLASS * summaries::scoring_inputs(report) / best.end().inputs;
        if spent < needed {
            return Some(format!(
                "{queries} too few for a class as rare as {:?}. {}",
                focus.class,
                remedy(needed)
            ));
        }
    }
    let found =
        findings.undefended().flat_map(|group| group.trials).map(|trial| trial.classes_found).max()?;
    (2 * found <= classes && classes > 1).then(|| {
        format!(
            "The queries met only {found} of the target's {classes} classes. Let the copier hold real data, as with \
             --method active, or raise --budget."
        )
    })
}

/// The remedy for too few.
fn more_queries(best: &Climb, needed: usize) -> String {
    if best.group.is_of_a_log() {
        format!("Audit a log of {} or more, or ask new queries with --method log,active.", grouped(needed))
    } else {
        format!("Audit again with --budget {needed} or more.")
    }
}

/// So few that a rough copy cannot be told from none.
fn too_few_scoring_inputs(findings: &Findings, best: &Climb) -> Option<String> {
    let end = best.end();
    let [lowest, highest] = end.interval;
    let is_open = match end.level() {
        Level::NotCopied => Level::of(highest) > Level::NotCopied,
        _ => lowest <= 0.0,
    };
    let inputs = counted(end.inputs, "scoring input", "scoring inputs");
    let of_class = findings.report.focus.as_ref().map(|focus| format!(" of the class {:?}", focus.class));
    is_open.then(|| {
        format!(
            "{inputs}{} cannot tell a rough copy from guessing. Give more rows as --data, or raise --score-rows.",
            of_class.unwrap_or_default()
        )
    })
}

/// At the pace of its last doubling of the queries, two more would take the copy to the next level.
fn still_climbing(_: &Findings, best: &Climb) -> Option<String> {
    let (spent, end) = (best.group.most_queries(), best.end());
    let &(earlier, before) = best.points.iter().rfind(|(queries, _)| 2 * queries <= spent)?;
    let gain = end.share - before.share.max(0.0);
    let pace = gain / (spent as f64 / earlier.max(1) as f64).log2();
    (gain > end.noise() && Level::of(end.share + 2.0 * pace) > end.level()).then(|| {
        format!(
            "The copy was still improving fast between {} and {} queries. {}",
            grouped(earlier),
            grouped(spent),
            more_queries(best, 4 * spent)
        )
    })
}

/// Those methods missed much in real columns, and their folders do not say when.
fn first_release(findings: &Findings, _: &Climb) -> Option<String> {
    findings.undefended().all(|group| group.first().told.held.is_none()).then(|| {
        "The trials are of Mimetry's first release, whose copies are often far too weak. Audit again in a new --out."
            .into()
    })
}
