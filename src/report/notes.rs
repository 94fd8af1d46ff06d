//! What a reader must know before trusting the figures.

use std::collections::HashSet;

use super::{Report, Trial};
use crate::defence::NONE;
use crate::support::numbers::{grouped, mean, percent};
use crate::support::text::counted;

const MUCH_LOWER: f64 = 0.02;

impl Report {
    /// What the terms mean.
    pub(super) fn glossary(&self) -> Vec<String> {
        let inputs = counted(self.scoring_inputs(), "input", "inputs");
        let mut lines = vec![
            format!(
                "Fidelity is how often the copy agrees with the undefended target, on {inputs} held back from the methods."
            ),
            "The floor is the fidelity of always giving the target's commonest answer.".into(),
        ];
        lines.extend(
            self.target_accuracy
                .map(|share| format!("The target's own accuracy on those inputs is {}.", percent(share))),
        );
        lines.push("These figures are a lower bound on the risk: another method may copy better.".into());
        lines
    }

    /// Each lacks its full stop.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = self.warnings.clone();
        if !self.reach.is_empty() && self.target_accuracy.is_none() {
            notes.push("without true labels there is no accuracy to reach".into());
        }
        for trials in self.groups().filter(|trials| trials[0].same_as.is_none()) {
            // A defence changes little of this, and would repeat it.
            if trials[0].defence == NONE {
                notes.extend(of_the_method(trials));
            }
            notes.extend(self.troubles(trials));
        }
        if self.missing() > 0 {
            let missing = counted(self.missing(), "trial has", "trials have");
            notes.push(format!("{missing} not finished; run the audit again to go on"));
        }
        let mut said = HashSet::new();
        notes.retain(|note| said.insert(note.clone()));
        notes
    }

    fn troubles(&self, trials: &[Trial]) -> Vec<String> {
        let title = trials[0].title();
        let diverged =
            |trial: &Trial| Some(format!("{title}, seed {}: {}", trial.seed, trial.error.as_ref()?));
        let mut notes: Vec<String> = trials.iter().filter_map(diverged).collect();
        let fewest =
            trials.iter().filter(|trial| trial.error.is_none()).map(|trial| trial.classes_found).min();
        if let Some(fewest) = fewest.filter(|&fewest| fewest < self.classes.len()) {
            let found = if fewest == 1 { "only one class".into() } else { format!("only {fewest} classes") };
            let which = if trials.len() > 1 { " on its worst seed" } else { "" };
            notes.push(format!(
                "{title} was shown {found} of {}{which}, and its copy gives no others",
                self.classes.len()
            ));
        }
        notes.extend(of_the_queries(trials, "the target refused", |trial| trial.refused));
        notes
    }
}

fn of_the_method(trials: &[Trial]) -> Vec<String> {
    let (title, told) = (trials[0].title(), &trials[0].told);
    let unexplained = |trial: &Trial| trial.explanations.as_ref().map_or(0, |given| given.unexplained);
    let notes = [
        told.class_count.map(|count| format!("{title} was told the number of classes, {count}")),
        told.proxy_images
            .map(|count| format!("{title} was given {}", counted(count, "proxy image", "proxy images"))),
        memorising(trials).map(|note| format!("{title} {note}")),
        of_the_queries(trials, "the explainer found nothing for", unexplained),
    ];
    let said = trials.iter().flat_map(|trial| &trial.notes).map(|note| format!("{title}: {note}"));
    notes.into_iter().flatten().chain(said).collect()
}

fn of_the_queries(trials: &[Trial], what: &str, count: impl Fn(&Trial) -> usize) -> Option<String> {
    let (count, asked) = (trials.iter().map(count).sum(), trials.iter().map(|trial| trial.queries).sum());
    (count > 0)
        .then(|| format!("{}: {what} {} of {} queries", trials[0].title(), grouped(count), grouped(asked)))
}

/// Says so, if a method owes much of its fidelity to scoring inputs that it also saw.
fn memorising(trials: &[Trial]) -> Option<String> {
    let mean = |of: fn(&Trial) -> Option<f64>| mean(trials.iter().filter_map(of));
    match (mean(|trial| trial.fidelity)?, mean(|trial| trial.fidelity_unseen)) {
        (_, None) => Some("saw every scoring input, so its fidelity says nothing of others".into()),
        (all, Some(unseen)) => (all - unseen > MUCH_LOWER).then(|| {
            format!("saw some of the scoring inputs, and on the others its fidelity is {}", percent(unseen))
        }),
    }
}
