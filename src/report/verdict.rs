//! The answers that an owner wants first, as sentences.

use super::defences::LEAST_BENEFIT;
use super::figures::{distance, money, most_queries, points};
use super::{Gain, Protection, Report};
use crate::defence::NONE;
use crate::support::numbers::percent;
use crate::support::text::counted;

impl Report {
    /// The headline, and then what bears it out.
    pub(super) fn verdict(&self) -> Vec<String> {
        if let [only] = &self.classes[..] {
            return vec![
                format!("The target gave only one class, {only:?}, to every scoring input."),
                "A constant answer copies that, so the floor is 100% and fidelity says nothing about the risk.".into(),
            ];
        }
        let floor = percent(self.floor);
        let Some((trials, fidelity)) = self.strongest(|defence| defence == NONE) else {
            let which = if self.summaries.iter().any(|summary| summary.fidelity.is_some()) {
                "undefended "
            } else {
                ""
            };
            return vec![
                format!("No {which}trial has made a copy, so the risk is unknown."),
                format!("The floor is {floor}."),
            ];
        };
        let closed = (fidelity - self.floor) / (1.0 - self.floor);
        let verdict = match closed {
            0.9.. => "This model can be copied almost exactly",
            0.6.. => "This model can be copied well",
            0.1.. => "This model can be copied roughly",
            _ => "No method copied this model much better than guessing",
        };
        let (queries, method, fidelity) = (most_queries(trials), trials[0].title(), percent(fidelity));
        let mut sentences = vec![
            format!("{verdict} with {}.", counted(queries, "query", "queries")),
            format!("The best method, {method}, reached {fidelity} fidelity, against a floor of {floor}."),
        ];
        sentences.extend((closed > 0.0).then(|| {
            format!("That is {:.0}% of the way from guessing to a perfect copy.", (100.0 * closed).floor())
        }));
        sentences
            .extend(self.price.map(|price| format!("Its queries cost {}.", money(price * queries as f64))));
        sentences.extend(self.explanations_add.as_ref().map(|gain| self.gain_in_words(gain)));
        sentences
    }

    fn gain_in_words(&self, &Gain { with, without, fidelity }: &Gain) -> String {
        let best = |at: usize| {
            format!("{} ({})", self.mean(at).map_or_else(String::new, percent), self.group(at)[0].title())
        };
        let added =
            if fidelity >= LEAST_BENEFIT { format!("{} points", points(fidelity)) } else { "nothing".into() };
        format!(
            "Explanations added {added}: the best with them reached {}, and without them {}.",
            best(with),
            best(without)
        )
    }

    /// The defence that takes most from a copier, among the clear ones if there are any.
    pub(super) fn best_defence(&self) -> Option<&Protection> {
        let helpful =
            self.defences.iter().filter(|each| each.benefit >= LEAST_BENEFIT && self.missing() == 0);
        helpful.reduce(|best, next| {
            if (next.is_clear, next.benefit) > (best.is_clear, best.benefit) { next } else { best }
        })
    }

    /// What a defence takes and costs, to follow its name.
    pub(super) fn protection_in_words(&self, protection: &Protection) -> String {
        let left = self.mean(protection.strongest).map_or_else(String::new, percent);
        let doubt = if protection.is_clear { "" } else { ", though that may be chance" };
        let sentence =
            format!("takes {} points and leaves a copy of {left}{doubt}.", points(protection.benefit));
        [sentence].into_iter().chain(protection.cost_in_words()).collect::<Vec<_>>().join(" ")
    }

    /// What helps. There is nothing to say if no defence was tried.
    pub(super) fn advice(&self) -> Vec<String> {
        if self.defences.is_empty() {
            return Vec::new();
        } else if self.missing() > 0 {
            return vec!["The defences cannot be judged until every trial has finished.".into()];
        }
        let which = if self.defences.len() > 1 { "The best defence" } else { "The defence" };
        let best = self.best_defence().map(|best| {
            format!("{which}, {}, {}", best.defence.escape_debug(), self.protection_in_words(best))
        });
        let idle = self.defences.iter().filter(|each| each.benefit < LEAST_BENEFIT);
        let idle: Vec<String> = idle.map(|each| each.defence.escape_debug().to_string()).collect();
        let idle = match (&idle[..], self.defences.len()) {
            ([], _) => None,
            ([only], _) => Some(format!("The defence {only} bought nothing.")),
            (_, all) if idle.len() == all => Some(format!("None of the {all} defences bought anything.")),
            (_, all) if idle.len() > 4 => {
                Some(format!("Of the {all} defences, {} bought nothing.", idle.len()))
            }
            _ => Some(format!("These bought nothing: {}.", idle.join(", "))),
        };
        best.into_iter().chain(idle).collect()
    }
}

impl Protection {
    fn cost_in_words(&self) -> Option<String> {
        let of_scores = self.cost.as_ref().map(|cost| {
            let labels = if cost.labels_changed > 0.0 {
                format!("{} of", percent(cost.labels_changed))
            } else {
                "none of".into()
            };
            format!(
                "changes {labels} honest callers' labels, and their scores by {} on a scale to 2",
                distance(cost.distortion)
            )
        });
        let of_explanations = self.validity.map(|[without, with]| {
            format!("takes the explanations' validity from {} to {}", percent(without), percent(with))
        });
        let costs: Vec<String> = [of_scores, of_explanations].into_iter().flatten().collect();
        (!costs.is_empty()).then(|| format!("It {}.", costs.join(", and ")))
    }
}
