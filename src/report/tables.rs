//! The report's tables, which the terminal, the Markdown and the page each set in their own way.

use super::defences::{LEAST_BENEFIT, quality};
use super::figures::{BLANK, chance, distance, money, most_queries, points, shown, whole, with_margin};
use super::summary::FIDELITIES;
use super::{Comparison, Estimate, Protection, Report, Trial};
use crate::defence::NONE;
use crate::explain::ExplanationQuality;
use crate::support::numbers::{grouped, mean, percent};
use crate::support::text::counted;

pub struct Sheet {
    /// The header comes first.
    pub rows: Vec<Vec<String>>,
    pub legend: String,
}

impl Sheet {
    /// Columns with nothing in them are left out. `None` if there are no rows.
    pub fn new(
        header: &[impl ToString],
        rows: impl IntoIterator<Item = Vec<String>>,
        legend: impl Into<String>,
    ) -> Option<Self> {
        let mut rows: Vec<Vec<String>> =
            [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
        for column in (1..header.len()).rev() {
            if rows[1..].iter().all(|row| row[column] == BLANK) {
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        (rows.len() > 1).then(|| Self { rows, legend: legend.into() })
    }
}

impl Report {
    pub(super) fn methods(&self, summaries: impl Iterator<Item = usize>) -> Option<Sheet> {
        let header = [
            "method",
            "seeds",
            "queries",
            "fidelity",
            "lowest to highest",
            "over inputs",
            "floor",
            "accuracy",
        ];
        let range = |[low, high]: [f64; 2]| format!("{} to {}", percent(low), percent(high));
        let row = |at: usize| {
            let (trials, summary) = (self.group(at), &self.summaries[at]);
            let fidelities = || trials.iter().filter_map(|trial| trial.fidelity);
            let ends = fidelities().reduce(f64::min).zip(fidelities().reduce(f64::max));
            vec![
                trials[0].title(),
                match fidelities().count() {
                    copies if copies == trials.len() => copies.to_string(),
                    copies => format!("{copies} of {}", trials.len()),
                },
                grouped(most_queries(trials)),
                shown(summary.fidelity.as_ref(), with_margin),
                shown(ends.filter(|_| fidelities().count() > 1).map(Into::into), range),
                shown(summary.fidelity_interval, range),
                percent(self.floor),
                shown(summary.accuracy.as_ref(), with_margin),
            ]
        };
        let has_margins =
            self.summaries.iter().any(|summary| summary.fidelity.as_ref().is_some_and(|each| each.seeds > 1));
        let margins = if has_margins { "After ± stands the 95% interval over seeds. " } else { "" };
        Sheet::new(
            &header,
            summaries.map(row),
            format!("{margins}\"Over inputs\" is the 95% interval from the choice of scoring inputs."),
        )
    }

    /// The strongest undefended method against each other one.
    pub(super) fn leads(&self) -> Option<Sheet> {
        let best = self.best_of(self.under(NONE))?;
        let row = |other: usize| {
            let lead = |test: &Comparison| {
                format!(
                    "{} (p {})",
                    points(if test.first == best { test.difference } else { -test.difference }),
                    chance(test.p_adjusted)
                )
            };
            let [fidelity, accuracy] =
                ["fidelity", "accuracy"].map(|measure| self.comparison(best, other, measure));
            fidelity
                .or(accuracy)
                .map(|_| vec![self.group(other)[0].title(), shown(fidelity, lead), shown(accuracy, lead)])
        };
        Sheet::new(
            &[&format!("{} leads", self.group(best)[0].title()), "in fidelity by", "in accuracy by"],
            self.under(NONE).filter_map(row),
            "Leads are in points, and p is from Welch's t-test with Holm's correction.",
        )
    }

    pub(super) fn benefits(&self) -> Option<Sheet> {
        let row = |protection: &Protection| {
            let test = self.comparison(protection.against, protection.strongest, "fidelity");
            let helps = match protection.is_clear {
                _ if self.missing() > 0 => "too early",
                true => "yes",
                false if protection.benefit < LEAST_BENEFIT => "no",
                false => "not clearly",
            };
            vec![
                protection.defence.escape_debug().to_string(),
                helps.into(),
                points(protection.benefit),
                shown(self.summaries[protection.strongest].fidelity.as_ref(), with_margin),
                percent(self.floor),
                shown(test, |test| chance(test.p_adjusted).replace("= ", "")),
                self.group(protection.strongest)[0].method_title(),
            ]
        };
        Sheet::new(
            &["defence", "helps", "points taken", "best copy", "floor", "p", "made by"],
            self.defences.iter().map(row),
            "The best copy is the strongest of any method, on scores or on labels alone. Points below the floor do not count. \
             \"Yes\" takes p below 0.05, by Welch's test with Holm's correction. With one seed it takes intervals over inputs that lie apart.",
        )
    }

    pub(super) fn costs_to_scores(&self) -> Option<Sheet> {
        let row = |Protection { defence, cost, .. }: &Protection| {
            let cost = cost.as_ref()?;
            Some(vec![
                defence.escape_debug().to_string(),
                percent(cost.labels_changed),
                shown(self.target_accuracy.zip(cost.accuracy), |both| change(both.into(), percent)),
                distance(cost.distortion),
                distance(cost.largest_distortion),
            ])
        };
        Sheet::new(
            &["cost to honest callers", "labels changed", "accuracy", "distortion", "at most"],
            self.defences.iter().filter_map(row),
            "Distortion is the mean L1 distance from the true scores, on a scale to 2.",
        )
    }

    pub(super) fn costs_to_explanations(&self) -> Option<Sheet> {
        let row = |Protection { defence, validity, proximity, .. }: &Protection| {
            Some(vec![
                defence.escape_debug().to_string(),
                change((*validity)?, percent),
                shown(*proximity, |both| change(both, distance)),
            ])
        };
        Sheet::new(
            &["cost to explanations", "validity", "proximity"],
            self.defences.iter().filter_map(row),
            "Validity is the share of the counterfactuals due that a caller gets. Proximity is their distance from the query.",
        )
    }

    /// Each undefended summary, and the strongest under each defence unless it repeats another.
    fn leading(&self) -> impl Iterator<Item = usize> {
        let defended = self.defences.iter().map(|protection| protection.strongest);
        self.under(NONE).chain(defended.filter(|&at| self.group(at)[0].same_as.is_none()))
    }

    pub(super) fn efforts(&self) -> Option<Sheet> {
        let row = |at: usize| {
            let cells = self.summaries[at].queries_to_fidelity.iter().map(|effort| {
                match effort.fidelity <= self.floor {
                    true => "guessing".into(),
                    false => {
                        let price =
                            effort.price.map_or(String::new(), |price| format!(", costing {}", money(price)));
                        needed(effort.queries.as_ref(), self.group(at)) + &price
                    }
                }
            });
            [self.group(at)[0].title()].into_iter().chain(cells).collect()
        };
        let legend = "Each is the first point of a curve that gets there, so fewer queries may do.";
        Sheet::new(&levels("queries to a fidelity of", &FIDELITIES), self.leading().map(row), legend)
    }

    pub(super) fn reaches(&self) -> Option<Sheet> {
        let row = |at: usize| {
            let cells = self.summaries[at]
                .queries_to_reach
                .iter()
                .map(|queries| needed(queries.as_ref(), self.group(at)));
            [self.group(at)[0].title()].into_iter().chain(cells).collect()
        };
        let applies = !self.reach.is_empty() && self.target_accuracy.is_some();
        Sheet::new(
            &levels("queries to an accuracy of", &self.reach),
            self.leading().filter(|_| applies).map(row),
            "",
        )
    }

    /// A row for each undefended method that got counterfactuals, with the means of its seeds.
    pub(super) fn counterfactuals(&self) -> Option<Sheet> {
        let row = |trials: &[Trial]| {
            let disclosed = |given: &ExplanationQuality| {
                Some(given.training_rows? as f64 / given.counterfactuals.max(1) as f64)
            };
            vec![
                trials[0].title(),
                shown(quality(trials, |given| given.validity), percent),
                shown(quality(trials, |given| given.proximity), distance),
                shown(quality(trials, |given| given.sparsity), percent),
                shown(quality(trials, |given| given.diversity), distance),
                shown(quality(trials, disclosed), percent),
            ]
        };
        Sheet::new(
            &["counterfactuals of", "validity", "proximity", "sparsity", "diversity", "training rows"],
            self.under(NONE)
                .map(|at| self.group(at))
                .filter(|trials| trials[0].explanations.is_some())
                .map(row),
            "Proximity and diversity are distances, and sparsity is the share of cells left unchanged.",
        )
    }

    pub(super) fn alarms(&self) -> Option<Sheet> {
        let prada = self.prada.as_ref()?;
        let row = |trials: &[Trial]| {
            let detections = || trials.iter().filter_map(|trial| trial.detection.as_ref());
            let alarms: Vec<f64> =
                detections().filter_map(|detection| Some(detection.alarm? as f64)).collect();
            let watched = detections().map(|detection| detection.watched).max()?;
            let after = mean(alarms.iter().copied()).map_or(format!("none in {}", grouped(watched)), whole);
            Some(vec![trials[0].title(), format!("{} of {}", alarms.len(), detections().count()), after])
        };
        let legend = format!(
            "The detector raised a false alarm on {} of {} honest callers who made {} each. \
             Other honest rows set its threshold, {:.3}.",
            prada.false_alarms,
            prada.callers,
            counted(prada.watched, "query", "queries"),
            prada.threshold,
        );
        Sheet::new(
            &["PRADA against", "seeds caught", "queries to the alarm"],
            self.under(NONE).filter_map(|at| row(self.group(at))),
            legend,
        )
    }
}

fn change([without, with]: [f64; 2], show: fn(f64) -> String) -> String {
    format!("{} → {}", show(without), show(with))
}

fn levels(title: &str, levels: &[f64]) -> Vec<String> {
    [title.into()].into_iter().chain(levels.iter().copied().map(percent)).collect()
}

fn needed(queries: Option<&Estimate>, trials: &[Trial]) -> String {
    match queries {
        None => "not reached".into(),
        Some(&Estimate { mean, seeds, .. }) if seeds < trials.len() => {
            format!("{} on {seeds} of {} seeds", whole(mean), trials.len())
        }
        Some(&Estimate { mean, margin: Some(margin), .. }) if margin >= 0.5 => {
            format!("{} ± {}", whole(mean), whole(margin))
        }
        Some(&Estimate { mean, .. }) => whole(mean),
    }
}
