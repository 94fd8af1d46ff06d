//! Recall and precision for the class that matters. Fidelity hides a class of 1%: a copy without it has 99%.

use crate::results::{Focus, FocusScore, Report};
use crate::score::ClassFidelity;

/// Unless the user names a class, it is the one of two that has under this share of the answers.
const RARE: f64 = 0.1;

pub fn fill_in(report: &mut Report) {
    if report.focus.is_none() {
        report.focus = report.trials.iter().find_map(|trial| rare_class(&trial.by_class));
    }
    for trial in &mut report.trials {
        trial.focus = report.focus.as_ref().and_then(|focus| score(&trial.by_class, &focus.class));
    }
}

fn rare_class(classes: &[ClassFidelity]) -> Option<Focus> {
    let [first, second] = classes else { return None };
    let rare =
        classes.iter().find(|class| (class.inputs as f64) < RARE * (first.inputs + second.inputs) as f64)?;
    Some(Focus { class: rare.class.clone() })
}

fn score(classes: &[ClassFidelity], name: &str) -> Option<FocusScore> {
    let agreed = |class: &ClassFidelity| (class.fidelity * class.inputs as f64).round();
    let own = classes.iter().find(|class| class.class == name)?;
    let guessed = match (own.guessed, classes) {
        (Some(guessed), _) => Some(guessed as f64),
        // With two classes, each mistake on the other one is a guess of this one.
        (None, [first, second]) => {
            let other = if first.class == name { second } else { first };
            Some(agreed(own) + other.inputs as f64 - agreed(other))
        }
        (None, _) => None,
    };
    Some(FocusScore {
        recall: own.fidelity,
        precision: guessed.map(|guessed| agreed(own) / guessed.max(1.0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recall_and_precision_are_those_worked_out_by_hand() {
        let class = |name: &str, inputs, fidelity, guessed| ClassFidelity {
            class: name.into(),
            inputs,
            fidelity,
            guessed,
            mistaken_for: None,
        };
        // The copy finds 6 of 8 frauds, and takes 4 of 200 others for frauds.
        for guessed in [Some(10), None] {
            let classes = [class("fraud", 8, 0.75, guessed), class("honest", 200, 0.98, None)];
            assert_eq!(rare_class(&classes).unwrap().class, "fraud");
            assert_eq!(score(&classes, "fraud"), Some(FocusScore { recall: 0.75, precision: Some(0.6) }));
        }
        assert_eq!(rare_class(&[class("a", 10, 1.0, None), class("b", 90, 1.0, None)]), None);
    }
}
