//! What `mimetry compare` prints.

use serde_json::{Value, json};

use super::figures::percentage_points;
use super::text_table::TextTable;
use super::{titles, verdict};
use crate::analysis::Findings;
use crate::analysis::changes::{self, Change, Direction};
use crate::results::{Level, Report};
use crate::support::numbers::percent;

/// Two audits side by side.
pub struct Compared {
    pub text: String,
    pub json: Value,
}

/// Both reports must have been through `analysis::analyse`.
pub fn compare(old: &Report, new: &Report, has_same_data: bool) -> Compared {
    let (old, new) = (Findings::of(old), Findings::of(new));
    let changes = changes::between(&old, &new);
    let headline = headline(&old, &new, &changes);
    let mut text =
        format!("{headline}\nOld: {}\nNew: {}\n", verdict::headline(&old), verdict::headline(&new));
    if !has_same_data {
        text += "The data differs too, so a change may be due to that.\n";
    }
    for (age, one, other) in [("old", &old, &new), ("new", &new, &old)] {
        let titles = Vec::from_iter(changes::only_in(one, other).into_iter().map(titles::of_group));
        if !titles.is_empty() {
            text += &format!("Only the {age} audit has {}.\n", titles.join("; "));
        }
    }
    if let Some(table) = table(&new, &changes) {
        text += &format!("\n{table}");
    }
    let change = |change: &Change| {
        let summary = change.group.summary;
        json!({
            "method": summary.method,
            "defence": summary.defence,
            "variant": summary.variant,
            "fidelity": change.standings.map(|standing| standing.fidelity),
            "floor": change.standings.map(|standing| standing.floor),
            "share": change.standings.map(|standing| standing.share),
            "noise": change.noise,
            "change": change.direction,
        })
    };
    let json = json!({
        "headline": headline,
        "old": old.verdict(),
        "new": new.verdict(),
        "same_data": has_same_data,
        "changes": Vec::from_iter(changes.iter().map(change)),
    });
    Compared { text, json }
}

fn headline(old: &Findings, new: &Findings, changes: &[Change]) -> &'static str {
    let any = |direction: Direction| changes.iter().any(|change| change.direction == direction);
    if [old, new].iter().any(|findings| findings.verdict().level == Level::NotAssessed) {
        "An audit is not assessed, so the two models cannot be compared."
    } else if any(Direction::Easier) && any(Direction::Harder) {
        "The new model is easier to copy in some ways, and harder in others."
    } else if any(Direction::Easier) {
        "The new model is easier to copy."
    } else if !old.is_finished() || !new.is_finished() {
        "An audit has not finished, so the two models cannot be compared."
    } else if changes.iter().all(|change| change.direction == Direction::NotComparable) {
        "No method ran on the same terms in both audits. Audit both models with the same flags and release."
    } else if has_unmatched_best(old, new) || has_unmatched_best(new, old) {
        "The method that copied best ran in only one audit. Audit both models with the same flags."
    } else if any(Direction::Harder) {
        "The new model is harder to copy."
    } else if any(Direction::NeedsSeeds) {
        "The figures differ, but one seed cannot tell that from chance. Run both audits with --seeds 3."
    } else {
        "Nothing changed beyond the noise."
    }
}

fn has_unmatched_best(one: &Findings, other: &Findings) -> bool {
    changes::only_in(one, other).iter().any(|group| Some(group.position) == one.verdict().summary)
}

fn table(new: &Findings, changes: &[Change]) -> Option<TextTable> {
    let row = |change: &Change| {
        let [old, new] = change.standings;
        let direction = match change.direction {
            Direction::Easier => "easier to copy",
            Direction::Harder => "harder to copy",
            Direction::WithinNoise => "within the noise",
            Direction::NeedsSeeds => "needs more seeds",
            Direction::NotComparable => "other terms",
        };
        let both = |old: f64, new: f64| format!("{} → {}", percent(old), percent(new));
        vec![
            titles::of_group(change.group),
            both(old.fidelity, new.fidelity),
            both(old.floor, new.floor),
            both(old.share.max(0.0), new.share.max(0.0)),
            percentage_points(change.noise),
            direction.into(),
        ]
    };
    let share = if new.report.focus.is_some() { "recall or precision" } else { "gap closed" };
    let legend = format!(
        "The noise is the 95% margin of the change in {share}, in points, from the seeds and the scoring inputs."
    );
    TextTable::new(
        &["method", "fidelity", "floor", share, "noise", "change"],
        changes.iter().map(row).collect(),
        &legend,
    )
}
