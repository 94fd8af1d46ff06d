//! The report in plain words.

use std::fmt::{self, Formatter};

use super::{Report, Trial, mean};
use crate::support::numbers::{grouped, percent};
use crate::support::text::{self, counted};

impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(out)?;
        if !self.trials.is_empty() {
            write!(out, "\n{}\n", self.table())?;
            let inputs = counted(self.scoring_queries, "input", "inputs");
            writeln!(
                out,
                "Fidelity is how often the copy agrees with the target, on {inputs} held back from the methods."
            )?;
            writeln!(out, "The floor is the fidelity of always giving the target's commonest answer.")?;
            if let Some(accuracy) = self.target_accuracy {
                writeln!(out, "The target's own accuracy on those inputs is {}.", percent(accuracy))?;
            }
            writeln!(out, "These figures are a lower bound on the risk: another method may copy better.")?;
        }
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
        Ok(())
    }

    fn table(&self) -> String {
        let header = ["method", "seeds", "queries", "fidelity", "lowest to highest", "floor", "accuracy"];
        let row = |trials: &[Trial]| {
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
                shown(mean(trials, |trial| trial.fidelity)),
                if fidelities().count() > 1 {
                    format!("{} to {}", shown(lowest), shown(highest))
                } else {
                    "-".into()
                },
                percent(self.floor),
                shown(mean(trials, |trial| trial.accuracy)),
            ]
        };
        text::columns(
            &[header.map(String::from).into()].into_iter().chain(self.groups().map(row)).collect::<Vec<_>>(),
        )
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.warnings.clone();
        for trials in self.groups() {
            let title = trials[0].title();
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
            let unexplained: usize = trials
                .iter()
                .filter_map(|trial| trial.explanations.as_ref())
                .map(|given| given.unexplained)
                .sum();
            if unexplained > 0 {
                let asked = grouped(trials.iter().map(|trial| trial.queries).sum());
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

fn queries(trials: &[Trial]) -> usize {
    trials.iter().map(|trial| trial.queries).max().unwrap_or(0)
}
