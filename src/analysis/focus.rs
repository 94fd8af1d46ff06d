//! Recall and precision for the class that matters. Fidelity hides a class of 1%: a copy without it has 99%.

use crate::results::{Focus, FocusScore, Report};
use crate::score::ClassFidelity;

/// Unless the user names a class, it is the one of two that has under this share of the answers.
const RARE: f64 = 0.1;

pub fn fill_in(report: &mut Report) {
    if report.focus.is_none() {
        report.focus = report
            .trials
            .iter()
            .find_map(|trial| rare_class(trial.by_class.iter().map(|class| (&class.class, class.inputs))));
    }
    for trial in &mut report.trials {
        trial.focus = report.focus.as_ref().and_then(|focus| score(&trial.by_class, &focus.class));
    }
}

/// Each of the target's `classes` comes with the number of scoring inputs that got it.
pub fn rare_class<'a>(classes: impl Iterator<Item = (&'a String, usize)>) -> Option<Focus> {
    let both: [(&String, usize); 2] = Vec::from_iter(classes).try_into().ok()?;
    let all = both[0].1 + both[1].1;
    let (class, _) = both.into_iter().find(|&(_, inputs)| (inputs as f64) < RARE * all as f64)?;
    Some(Focus { class: class.clone() })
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
            assert_eq!(score(&classes, "fraud"), Some(FocusScore { recall: 0.75, precision: Some(0.6) }));
        }
        let names = ["a".to_owned(), "b".to_owned()];
        assert_eq!(rare_class(names.iter().zip([9, 91])).unwrap().class, "a");
        assert_eq!(rare_class(names.iter().zip([10, 90])), None);
    }
}
