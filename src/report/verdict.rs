//! The verdict as sentences, which is what an owner wants first.

use super::figures::{money, percentage_points, r2};
use super::titles;
use crate::analysis::verdict::{self, BestCopy, Level, Verdict};
use crate::analysis::{Findings, Group, is_noticeable};
use crate::results::Gain;
use crate::support::numbers::percent;
use crate::support::text::counted;

pub struct VerdictText {
    pub headline: String,
    /// The sentences that bear the headline out.
    pub details: Vec<String>,
}

pub fn in_words(findings: &Findings) -> VerdictText {
    let risk_unknown = |which_trial: &str| VerdictText {
        headline: format!("No {which_trial} has made a copy, so the risk is unknown."),
        details: vec![format!("The floor is {}.", percent(findings.report.floor))],
    };
    match verdict::verdict(findings) {
        Verdict::OneClass(class) => VerdictText {
            headline: format!("The target gave only one class, {class:?}, to every scoring input."),
            details: vec![
                "A constant answer copies that, so the floor is 100% and fidelity says nothing about the risk."
                    .into(),
            ],
        },
        Verdict::NoCopy => risk_unknown("trial"),
        Verdict::NoUndefendedCopy => risk_unknown("undefended trial"),
        Verdict::Measured(best) => VerdictText { headline: headline(&best), details: details(findings, &best) },
    }
}

fn headline(best: &BestCopy) -> String {
    let claim = match best.level {
        Level::Exact => "This model can be copied almost exactly",
        Level::Well => "This model can be copied well",
        Level::Partly => "This model can be copied roughly",
        Level::NotCopied => "No method copied this model much better than guessing",
    };
    format!("{claim} with {}.", counted(best.queries, "query", "queries"))
}

fn details(findings: &Findings, best: &BestCopy) -> Vec<String> {
    let mut sentences = vec![format!(
        "The best method, {}, reached {} fidelity, against a floor of {}.",
        titles::of_group(best.group),
        percent(best.fidelity),
        percent(findings.report.floor)
    )];
    if best.gap_closed > 0.0 {
        // Rounded down, so that only a perfect copy reads as 100%.
        let closed = (100.0 * best.gap_closed).floor();
        sentences.push(format!("That is {closed:.0}% of the way from guessing to a perfect copy."));
    }
    if let Some(value) = best.group.r2() {
        sentences.push(format!("Its r2 against the target is {}.", r2(value)));
    }
    if let (Some(focus), Some(recall)) = (&findings.report.focus, best.group.recall()) {
        let precision =
            best.group.precision().map(|share| format!(", with a precision of {}", percent(share)));
        let (recall, precision) = (percent(recall), precision.unwrap_or_default());
        sentences.push(format!("It finds {recall} of the class {:?}{precision}.", focus.class));
    }
    if let Some(price) = best.price {
        sentences.push(format!("Its queries cost {}.", money(price)));
    }
    if let Some(gain) = &findings.report.explanations_add {
        sentences.push(gain_in_words(findings, gain));
    }
    sentences
}

fn gain_in_words(findings: &Findings, gain: &Gain) -> String {
    let added = if is_noticeable(gain.fidelity) {
        format!("{} points", percentage_points(gain.fidelity))
    } else {
        "nothing".into()
    };
    let with = fidelity_and_title(findings.group(gain.with));
    let without = fidelity_and_title(findings.group(gain.without));
    format!("Explanations added {added}: the best with them reached {with}, and without them {without}.")
}

fn fidelity_and_title(group: Group) -> String {
    let fidelity = group.mean_fidelity().map(percent).unwrap_or_default();
    format!("{fidelity} ({})", titles::of_group(group))
}
