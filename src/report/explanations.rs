//! What explanations give away, and how good they are.

use std::fmt::{self, Formatter};

use serde::{Deserialize, Serialize};

use super::{Report, Trial};
use crate::explain::Explanations;
use crate::support::numbers::{grouped, percent};
use crate::support::text::{self, counted};

/// The best method with explanations against the best without, on the same terms and with no more queries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gain {
    /// A position in [`Report::summaries`].
    pub with: usize,
    /// Another.
    pub without: usize,
    /// The first mean fidelity less the second.
    pub fidelity: f64,
}

impl Report {
    pub(super) fn gain(&self) -> Option<Gain> {
        let firsts: Vec<&Trial> = self.groups().map(|trials| &trials[0]).collect();
        let best = |counts: &dyn Fn(&Trial) -> bool| {
            let rated = (0..firsts.len())
                .filter(|&at| counts(firsts[at]))
                .filter_map(|at| Some((at, self.mean(at)?)));
            rated.reduce(|best, next| if next.1 > best.1 { next } else { best })
        };
        let (with, better) = best(&|trial| trial.explanations.is_some())?;
        let (without, worse) = best(&|trial| {
            trial.explanations.is_none()
                && trial.queries <= firsts[with].queries
                && trial
                    .variant
                    .iter()
                    .all(|(key, value)| firsts[with].variant.get(key).is_none_or(|own| own == value))
        })?;
        Some(Gain { with, without, fidelity: better - worse })
    }

    fn mean(&self, summary: usize) -> Option<f64> {
        Some(self.summaries[summary].fidelity.as_ref()?.mean)
    }

    pub(super) fn write_gain(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Some(Gain { with, without, fidelity }) = self.explanations_add else { return Ok(()) };
        let best = |at: usize| {
            let title = self.groups().nth(at).map_or_else(String::new, |trials| trials[0].title());
            format!("{} ({title})", self.mean(at).map_or_else(String::new, percent))
        };
        let added =
            if fidelity >= 0.0005 { format!("{:.1} points", 100.0 * fidelity) } else { "nothing".into() };
        writeln!(
            out,
            "Explanations added {added}: the best with them reached {}, and without them {}.",
            best(with),
            best(without)
        )
    }

    /// A row for each method that got counterfactuals, with the means of its seeds.
    pub(super) fn write_quality(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let header =
            ["counterfactuals of", "validity", "proximity", "sparsity", "diversity", "training rows"];
        let mut rows = vec![header.map(String::from).to_vec()];
        for trials in self.groups().filter(|trials| trials[0].explanations.is_some()) {
            let mean = |measure: fn(&Explanations) -> Option<f64>, show: fn(f64) -> String| {
                let values: Vec<f64> =
                    trials.iter().filter_map(|trial| measure(trial.explanations.as_ref()?)).collect();
                if values.is_empty() {
                    "-".into()
                } else {
                    show(values.iter().sum::<f64>() / values.len() as f64)
                }
            };
            rows.push(vec![
                trials[0].title(),
                mean(|given| given.validity, percent),
                mean(|given| given.proximity, distance),
                mean(|given| given.sparsity, percent),
                mean(|given| given.diversity, distance),
                mean(
                    |given| Some(given.training_rows? as f64 / given.counterfactuals.max(1) as f64),
                    percent,
                ),
            ]);
        }
        if rows.len() == 1 {
            return Ok(());
        }
        let legend =
            "Proximity and diversity are distances, and sparsity is the share of cells left unchanged.";
        writeln!(out, "{}{legend}\n", text::columns(&rows))
    }
}

fn distance(value: f64) -> String {
    format!("{value:.2}")
}

impl fmt::Display for Explanations {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let measures = [
            ("validity", self.validity.map(percent)),
            ("proximity", self.proximity.map(distance)),
            ("sparsity", self.sparsity.map(percent)),
            ("diversity", self.diversity.map(distance)),
            ("exact training rows", self.training_rows.map(grouped)),
        ];
        let measures: Vec<String> =
            measures.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?))).collect();
        write!(
            out,
            "{}: {}",
            counted(self.counterfactuals, "counterfactual", "counterfactuals"),
            measures.join(", ")
        )
    }
}
