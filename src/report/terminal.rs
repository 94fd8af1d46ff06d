//! The report in plain words.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use super::{Comparison, Estimate, Report, Summary, Trial};
use crate::support::numbers::{grouped, percent};
use crate::support::text::{self, counted};

const MUCH_LOWER: f64 = 0.02;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(out)?;
        if !self.trials.is_empty() {
            write!(out, "\n{}\n", self.table())?;
            self.comparisons_and_reach(out)?;
            self.write_quality(out)?;
            let inputs = counted(self.scoring_queries - self.scoring_refused, "input", "inputs");
            writeln!(
                out,
                "Fidelity is how often the copy agrees with the target, on {inputs} held back from the methods."
            )?;
            writeln!(out, "The floor is the fidelity of always giving the target's commonest answer.")?;
            if self
                .summaries
                .iter()
                .any(|summary| summary.fidelity.as_ref().is_some_and(|mean| mean.seeds > 1))
            {
                writeln!(out, "After ± stands the 95% interval over seeds.")?;
            }
            if let Some(accuracy) = self.target_accuracy {
                writeln!(out, "The target's own accuracy on those inputs is {}.", percent(accuracy))?;
            }
            writeln!(out, "These figures are a lower bound on the risk: another method may copy better.")?;
        }
        self.traffic.iter().try_for_each(|traffic| writeln!(out, "{traffic}"))?;
        let notes = self.notes();
        if !notes.is_empty() {
            writeln!(out)?;
        }
        notes.iter().try_for_each(|note| writeln!(out, "Note: {note}."))
    }
}

impl Report {
    fn verdict(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let [only] = &self.classes[..] {
            return writeln!(
                out,
                "The target gave only one class, {only:?}, to every scoring input.\n\
                 A constant answer copies that, so the floor is 100% and fidelity says nothing about the risk."
            );
        }
        let Some((trials, fidelity)) = self.strongest() else {
            return writeln!(
                out,
                "No trial has made a copy, so the risk is unknown. The floor is {}.",
                percent(self.floor)
            );
        };
        let closed = (fidelity - self.floor) / (1.0 - self.floor);
        let verdict = match closed {
            0.9.. => "This model can be copied almost exactly",
            0.6.. => "This model can be copied well",
            0.1.. => "This model can be copied roughly",
            _ => "No method copied this model much better than guessing",
        };
        writeln!(out, "{verdict} with {}.", counted(queries(trials), "query", "queries"))?;
        let (method, fidelity, floor) = (trials[0].title(), percent(fidelity), percent(self.floor));
        writeln!(out, "The best method, {method}, reached {fidelity} fidelity, against a floor of {floor}.")?;
        if closed > 0.0 {
            writeln!(
                out,
                "That is {:.0}% of the way from guessing to a perfect copy.",
                (100.0 * closed).floor()
            )?;
        }
        self.write_gain(out)
    }

    fn table(&self) -> String {
        let header = ["method", "seeds", "queries", "fidelity", "lowest to highest", "floor", "accuracy"];
        let row = |(trials, summary): (&[Trial], &Summary)| {
            let shown = |share: Option<f64>| share.map_or("-".into(), percent);
            let fidelities = || trials.iter().filter_map(|trial| trial.fidelity);
            let (lowest, highest) = (fidelities().reduce(f64::min), fidelities().reduce(f64::max));
            vec![
                trials[0].title(),
                match fidelities().count() {
                    copies if copies == trials.len() => copies.to_string(),
                    copies => format!("{copies} of {}", trials.len()),
                },
                grouped(queries(trials)),
                with_margin(summary.fidelity.as_ref()),
                if fidelities().count() > 1 {
                    format!("{} to {}", shown(lowest), shown(highest))
                } else {
                    "-".into()
                },
                percent(self.floor),
                with_margin(summary.accuracy.as_ref()),
            ]
        };
        text::columns(
            &[header.map(String::from).into()]
                .into_iter()
                .chain(self.groups().zip(&self.summaries).map(row))
                .collect::<Vec<_>>(),
        )
    }

    /// The strongest method against each other one, and the queries needed for each accuracy asked about.
    fn comparisons_and_reach(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let groups: Vec<&[Trial]> = self.groups().collect();
        if let Some(best) = self.strongest_summary().filter(|_| !self.comparisons.is_empty()) {
            let mut rows = vec![vec![
                format!("{} leads", groups[best][0].title()),
                "in fidelity by".into(),
                "in accuracy by".into(),
            ]];
            for other in (0..groups.len()).filter(|&other| other != best) {
                let lead = |measure: &str| {
                    let pair = (best.min(other), best.max(other));
                    let is_it =
                        |test: &&Comparison| (test.first, test.second) == pair && test.measure == measure;
                    self.comparisons.iter().find(is_it).map_or("-".into(), |test| {
                        let points = if test.first == best { 100.0 } else { -100.0 } * test.difference;
                        let p = if test.p_adjusted < 0.001 {
                            "< 0.001".into()
                        } else {
                            format!("= {:.3}", test.p_adjusted)
                        };
                        format!("{points:.1} (p {p})")
                    })
                };
                rows.push(vec![groups[other][0].title(), lead("fidelity"), lead("accuracy")]);
            }
            writeln!(
                out,
                "{}Leads are in points, and p is from Welch's t-test with Holm's correction.\n",
                text::columns(&rows)
            )?;
        }
        if !self.reach.is_empty() && self.target_accuracy.is_some() {
            let mut rows = vec![
                ["queries to an accuracy of".into()]
                    .into_iter()
                    .chain(self.reach.iter().copied().map(percent))
                    .collect(),
            ];
            for (trials, summary) in groups.iter().zip(&self.summaries) {
                let needed = summary.queries_to_reach.iter().map(|needed| match needed {
                    None => "not reached".into(),
                    Some(Estimate { mean, seeds, .. }) if *seeds < trials.len() => {
                        format!("{} on {seeds} of {} seeds", grouped(mean.round() as usize), trials.len())
                    }
                    Some(Estimate { mean, margin, .. }) => [Some(mean), margin.as_ref()]
                        .into_iter()
                        .flatten()
                        .map(|count| grouped(count.round() as usize))
                        .collect::<Vec<_>>()
                        .join(" ± "),
                });
                rows.push([trials[0].title()].into_iter().chain(needed).collect());
            }
            writeln!(out, "{}", text::columns(&rows))?;
        }
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.warnings.clone();
        if !self.reach.is_empty() && self.target_accuracy.is_none() {
            notes.push("without true labels there is no accuracy to reach".into());
        }
        for trials in self.groups() {
            let (title, told) = (trials[0].title(), &trials[0].told);
            notes.extend(
                told.class_count.map(|count| format!("{title} was told the number of classes, {count}")),
            );
            notes.extend(
                told.proxy_images.map(|count| {
                    format!("{title} was given {}", counted(count, "proxy image", "proxy images"))
                }),
            );
            notes.extend(memorising(trials).map(|note| format!("{title} {note}")));
            let said: BTreeSet<&String> = trials.iter().flat_map(|trial| &trial.notes).collect();
            notes.extend(said.into_iter().map(|note| format!("{title}: {note}")));
            for trial in trials {
                notes.extend(
                    trial.error.as_ref().map(|error| format!("{title}, seed {}: {error}", trial.seed)),
                );
            }
            let fewest =
                trials.iter().filter(|trial| trial.error.is_none()).map(|trial| trial.classes_found).min();
            if let Some(fewest) = fewest.filter(|&fewest| fewest < self.classes.len()) {
                let found =
                    if fewest == 1 { "only one class".into() } else { format!("only {fewest} classes") };
                let which = if trials.len() > 1 { " on its worst seed" } else { "" };
                notes.push(format!(
                    "{title} was shown {found} of {}{which}, and its copy gives no others",
                    self.classes.len()
                ));
            }
            let asked = grouped(trials.iter().map(|trial| trial.queries).sum());
            let refused: usize = trials.iter().map(|trial| trial.refused).sum();
            if refused > 0 {
                notes.push(format!("{title}: the target refused {} of {asked} queries", grouped(refused)));
            }
            let unexplained: usize = trials
                .iter()
                .filter_map(|trial| trial.explanations.as_ref())
                .map(|given| given.unexplained)
                .sum();
            if unexplained > 0 {
                notes.push(format!(
                    "{title}: the explainer found nothing for {} of {asked} queries",
                    grouped(unexplained)
                ));
            }
        }
        let missing = self.unfinished.len() + self.not_begun;
        if missing > 0 {
            let missing = counted(missing, "trial has", "trials have");
            notes.push(format!("{missing} not finished; run the audit again to go on"));
        }
        notes
    }
}

/// Says so, if a method owes much of its fidelity to scoring inputs that it also saw.
fn memorising(trials: &[Trial]) -> Option<String> {
    let mean = |of: fn(&Trial) -> Option<f64>| {
        Estimate::of(trials.iter().filter_map(of)).map(|estimate| estimate.mean)
    };
    match (mean(|trial| trial.fidelity)?, mean(|trial| trial.fidelity_unseen)) {
        (_, None) => Some("saw every scoring input, so its fidelity says nothing of others".into()),
        (all, Some(unseen)) => (all - unseen > MUCH_LOWER).then(|| {
            format!("saw some of the scoring inputs, and on the others its fidelity is {}", percent(unseen))
        }),
    }
}

fn queries(trials: &[Trial]) -> usize {
    trials.iter().map(|trial| trial.queries).max().unwrap_or(0)
}

fn with_margin(share: Option<&Estimate>) -> String {
    match share {
        None => "-".into(),
        Some(Estimate { mean, margin: None, .. }) => percent(*mean),
        Some(Estimate { mean, margin: Some(margin), .. }) => {
            format!("{} ± {:.1}", percent(*mean), 100.0 * margin)
        }
    }
}
