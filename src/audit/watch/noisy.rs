//! The check of a service whose answers vary by design: does it still agree with itself as often as it did?
//!
//! The scoring rows are parted into two halves by their labels, so that a fallback to any one answer fails one half
//! outright. Each half gets Wald's sequential test, which asks about a few rows of a steady service and about more only
//! while they disagree. A regressor's numbers count as two labels, by their side of the probe's median.

use std::collections::{BTreeMap, HashSet};

use super::AskAgain;
use crate::Result;
use crate::data::Inputs;
use crate::score::statistics::wilson;
use crate::support::numbers::percent;
use crate::target::Answers;

/// The test sets the usual rate of agreement against half of it. It ends once the log of the odds on the lower rate
/// passes one of these. A steady service then fails it less than once in 10,000 times.
const ALARM: f64 = 9.3;
const ALL_CLEAR: f64 = -2.0;
const MOST_ROWS_OF_A_HALF: usize = 150;
/// What a test of a steady service takes, on average.
const USUAL_ROWS: usize = 10;
/// This many of the probe's labels cannot all be missing from the scoring answers by chance.
const LOST_LABELS_TO_ALARM: usize = 3;

pub struct NoisyTest {
    median: f64,
    /// The probe's labels for the first scoring inputs. They are the first measure of the rate.
    probe: Vec<Option<String>>,
    seen_labels: HashSet<String>,
    halves: Vec<Half>,
    /// Set if the scoring answers show a change since the probe.
    change: Option<String>,
}

#[derive(Default)]
struct Half {
    rows: Vec<(Inputs, String)>,
    /// The next of them to ask about.
    next: usize,
    /// How often its rows would agree with answers that ignore the input. No steady service agrees less.
    chance: f64,
    /// How many of its rows have been asked about again, and how many agreed.
    asked: usize,
    agreed: usize,
}

impl NoisyTest {
    pub fn new(probe: &Answers) -> Self {
        let mut numbers = probe.numbers.clone().unwrap_or_default();
        numbers.sort_by(f64::total_cmp);
        let median = numbers.get(numbers.len() / 2).copied().unwrap_or_default();
        let probe = as_labels(probe, median);
        Self {
            median,
            probe: probe.each_label().map(|label| label.map(String::from)).collect(),
            seen_labels: probe.labels().map(String::from).collect(),
            halves: Vec::new(),
            change: None,
        }
    }

    /// Returns whether a label is new.
    pub fn note(&mut self, answers: &Answers) -> bool {
        let known_before = self.seen_labels.len();
        self.seen_labels.extend(as_labels(answers, self.median).classes);
        self.seen_labels.len() > known_before
    }

    /// `positions` are those of `inputs` among all the scoring inputs.
    pub fn learn_from_scoring(&mut self, inputs: &Inputs, answers: &Answers, positions: &[usize]) {
        self.note(answers);
        let answers = &as_labels(answers, self.median);
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for label in answers.labels() {
            *counts.entry(label).or_default() += 1;
        }
        // Labels that came just once show how likely it is to meet yet another (Good and Turing).
        let rarely_meets_new_labels =
            200 * (counts.values().filter(|&&count| count == 1).count() + 1) <= answers.len();
        let lost: Vec<&String> =
            self.probe.iter().flatten().filter(|label| !counts.contains_key(label.as_str())).collect();
        if rarely_meets_new_labels && lost.len() >= LOST_LABELS_TO_ALARM {
            self.change = Some(format!("no scoring input got {:?}, as the probe's did", lost[0]));
        }

        let mut commonest_first = Vec::from_iter(counts);
        commonest_first.sort_by_key(|&(_, count)| std::cmp::Reverse(count));

        let mut halves = [Half::default(), Half::default()];
        let mut sizes = [0, 0];
        let mut half_of = BTreeMap::new();
        for (label, count) in commonest_first {
            let smaller = usize::from(sizes[1] < sizes[0]);
            half_of.insert(label, smaller);
            sizes[smaller] += count;
            halves[smaller].chance += (count * count) as f64 / answers.len() as f64;
        }
        for (row, label) in answers.labels().enumerate() {
            let half = &mut halves[half_of[label]];
            if half.rows.len() < MOST_ROWS_OF_A_HALF {
                half.rows.push((inputs.pick([row]), label.into()));
            }
            if let Some(Some(in_probe)) = self.probe.get(positions[row]) {
                half.asked += 1;
                half.agreed += usize::from(in_probe == label);
            }
        }
        let in_use = halves.into_iter().zip(sizes).filter(|&(_, size)| size > 0);
        self.halves = in_use.map(|(half, size)| Half { chance: half.chance / size as f64, ..half }).collect();
    }

    pub fn rows(&self) -> usize {
        if self.halves.is_empty() { 0 } else { USUAL_ROWS }
    }

    /// Says how the answers differ, if they do.
    pub fn run(&mut self, ask: AskAgain) -> Result<Option<String>> {
        if self.change.is_some() {
            return Ok(self.change.clone());
        }
        for half in &mut self.halves {
            if let Some(difference) = half.test(&mut |row| Ok(as_labels(&ask(row)?, self.median)))? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }
}

fn as_labels(answers: &Answers, median: f64) -> Answers {
    let Some(numbers) = &answers.numbers else { return answers.labels_only() };
    let sides = numbers.iter().map(|&number| if number < median { "a low number" } else { "a high number" });
    Answers { refused: answers.refused.clone(), ..Answers::from_labels(sides) }
}

impl Half {
    /// A rate that it very likely reaches while the service is steady.
    fn usual_rate(&self) -> f64 {
        let measured =
            if self.asked == 0 { 0.0 } else { wilson(self.agreed as f64 / self.asked as f64, self.asked)[0] };
        // One disagreement must never be enough.
        measured.max(self.chance).min(0.8)
    }

    fn test(&mut self, ask: AskAgain) -> Result<Option<String>> {
        let usual = self.usual_rate();
        let mut log_odds = 0.0;
        let mut agreed = 0;
        let mut asked = 0;
        while asked < self.rows.len() && log_odds > ALL_CLEAR {
            let (row, label) = &self.rows[self.next % self.rows.len()];
            let agrees = ask(row)?.labels().next() == Some(label);
            self.next += 1;
            asked += 1;
            agreed += usize::from(agrees);
            log_odds += if agrees { 0.5f64.ln() } else { ((1.0 - usual / 2.0) / (1.0 - usual)).ln() };
            if log_odds >= ALARM {
                let usual = percent(usual);
                return Ok(Some(format!(
                    "{agreed} of {asked} inputs got their earlier label, where at least {usual} used to"
                )));
            }
        }
        self.asked += asked;
        self.agreed += agreed;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::{Table, Value};
    use crate::support::rng;

    /// How many of 200 services raise the alarm in five checks. Each gives the class of a row after `change`,
    /// or one time in ten a random one.
    fn alarms(classes: usize, change: impl Fn(usize) -> usize) -> usize {
        let rows: Vec<Vec<Value>> = (0..600).map(|row| vec![Value::Number((row % classes) as f64)]).collect();
        let inputs = Inputs::Table(Table::new(&["class"], &rows).unwrap());
        let raises_alarm = |&seed: &u64| {
            let mut rng = rng::seeded(seed, "service");
            let mut answer = |inputs: &Inputs, change: &dyn Fn(usize) -> usize| {
                let Inputs::Table(table) = inputs else { unreachable!() };
                let label = |class: f64| {
                    change(if rng.random_bool(0.1) { rng.random_range(0..classes) } else { class as usize })
                };
                Answers::from_labels(table.column(0).map(label).map(|class| class.to_string()))
            };
            let mut test = NoisyTest::new(&answer(&inputs.pick(0..16), &|class| class));
            test.learn_from_scoring(&inputs, &answer(&inputs, &|class| class), &Vec::from_iter(0..600));
            (0..5).any(|_| test.run(&mut |row| Ok(answer(row, &change))).unwrap().is_some())
        };
        (0..200).filter(raises_alarm).count()
    }

    #[test]
    fn a_steady_service_passes_and_a_changed_one_fails() {
        for classes in [2, 10] {
            assert_eq!(alarms(classes, |class| class), 0);
            assert_eq!(alarms(classes, |class| (class + 1) % classes), 200);
            assert_eq!(alarms(classes, |_| 0), 200);
        }
    }
}
