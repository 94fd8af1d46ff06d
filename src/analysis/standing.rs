//! Where a copy stands between guessing and a perfect copy. Every level rests on this.

use super::Group;
use crate::results::{FocusScore, Level, Point, Report, Trial};
use crate::score::{HeldOut, statistics};
use crate::support::numbers::mean;

#[derive(Clone, Copy)]
pub struct Standing {
    pub fidelity: f64,
    pub floor: f64,
    pub focus: Option<FocusScore>,
    /// How much of the way from the floor to a perfect copy it goes, or with a class in focus the lower of
    /// its recall and precision. Below the floor, this is negative.
    pub share: f64,
    /// The 95% interval of that, from the choice of scoring inputs.
    pub interval: [f64; 2],
    /// The scoring inputs that it rests on: all that count, or those of the class in focus.
    pub inputs: usize,
}

impl Standing {
    /// `None` if the inputs that count cannot tell a copy from a constant.
    pub fn of(report: &Report, score: &HeldOut) -> Option<Self> {
        let commonest = score.given.iter().max().map_or(0.0, |&most| most as f64 / score.inputs as f64);
        let floor = report.floor.max(commonest);
        let Some(focus) = &report.focus else { return Self::overall(score.fidelity, floor, score.inputs) };
        let class = report.classes.iter().position(|class| *class == focus.class)?;
        let agreed = *score.agreed.get(class)? as f64;
        let focus = FocusScore {
            recall: agreed / score.given[class] as f64,
            precision: Some(agreed / score.guessed[class].max(1) as f64),
        };
        Self::overall(score.fidelity, floor, score.inputs)?.on_class(focus, score.given[class])
    }

    fn overall(fidelity: f64, floor: f64, inputs: usize) -> Option<Self> {
        let share_at = |fidelity: f64| (fidelity - floor) / (1.0 - floor);
        (inputs > 0 && floor < 1.0).then(|| {
            let interval = statistics::wilson(fidelity, inputs).map(share_at);
            Self { fidelity, floor, focus: None, share: share_at(fidelity), interval, inputs }
        })
    }

    fn on_class(self, focus: FocusScore, inputs: usize) -> Option<Self> {
        let share = match focus.precision {
            // A constant is this precise, which for a common class would be a good copy.
            Some(precision) if precision <= inputs as f64 / self.inputs as f64 => 0.0,
            Some(precision) => precision.min(focus.recall),
            None => focus.recall,
        };
        let interval = statistics::wilson(share, inputs);
        (inputs > 0).then_some(Self { focus: Some(focus), share, interval, inputs, ..self })
    }

    pub fn level(self) -> Level {
        Level::of(self.share)
    }

    /// Half the width of the interval.
    pub fn noise(self) -> f64 {
        (self.interval[1] - self.interval[0]) / 2.0
    }

    /// That of a trial's copy.
    pub fn of_trial(report: &Report, trial: &Trial) -> Option<Self> {
        let fidelity = trial.fidelity?;
        if let Some(score) = trial.curve.last().and_then(|point| point.held_out.as_ref()) {
            return Self::of(report, score);
        }
        // An older record tells only what the copy does on all the inputs, and on those that it never saw.
        let fidelity = if was_handed_rows(trial) { fidelity.min(trial.fidelity_unseen?) } else { fidelity };
        let overall = Self::overall(fidelity, report.floor, super::summaries::scoring_inputs(report))?;
        let Some(focus) = &report.focus else { return Some(overall) };
        overall.on_class(trial.focus?, trial.by_class.iter().find(|class| class.class == focus.class)?.inputs)
    }

    fn at(report: &Report, trial: &Trial, point: &Point) -> Option<Self> {
        match &point.held_out {
            Some(score) => Self::of(report, score),
            None if report.focus.is_some() || was_handed_rows(trial) => None,
            None => Self::overall(point.fidelity, report.floor, super::summaries::scoring_inputs(report)),
        }
    }

    fn mean(all: &[Self]) -> Option<Self> {
        let of = |measure: fn(&Self) -> Option<f64>| mean(all.iter().filter_map(measure));
        let precision = of(|each| each.focus?.precision);
        Some(Self {
            fidelity: of(|each| Some(each.fidelity))?,
            floor: of(|each| Some(each.floor))?,
            focus: of(|each| Some(each.focus?.recall)).map(|recall| FocusScore { recall, precision }),
            share: of(|each| Some(each.share))?,
            interval: [of(|each| Some(each.interval[0]))?, of(|each| Some(each.interval[1]))?],
            inputs: all.iter().map(|each| each.inputs).min()?,
        })
    }
}

fn was_handed_rows(trial: &Trial) -> bool {
    let training_rows = trial.explanations.as_ref().and_then(|quality| quality.training_rows);
    trial.method == "log" || training_rows.is_some_and(|rows| rows > 0)
}

/// A group's standing as the queries add up, as means over its seeds.
#[derive(Clone)]
pub struct Climb<'a> {
    pub group: Group<'a>,
    /// The queries and the standing at each point that all seeds have. The last is that of the final copies.
    pub points: Vec<(usize, Standing)>,
}

impl<'a> Climb<'a> {
    /// `None` if the group has no copy that can be scored.
    pub fn of(report: &Report, group: Group<'a>) -> Option<Self> {
        let (trials, ends): (Vec<&Trial>, Vec<Standing>) =
            group.trials.iter().filter_map(|trial| Some((trial, Standing::of_trial(report, trial)?))).unzip();
        let end = (group.most_queries(), Standing::mean(&ends)?);
        let mut points = Vec::new();
        for queries in trials[0].curve.iter().map(|point| point.queries).filter(|&queries| queries < end.0) {
            let of_seed = |trial: &&Trial| {
                Standing::at(report, trial, trial.curve.iter().find(|point| point.queries == queries)?)
            };
            let seeds: Vec<Standing> = trials.iter().map(of_seed).collect::<Option<_>>().unwrap_or_default();
            points.extend(Standing::mean(&seeds).map(|standing| (queries, standing)));
        }
        points.push(end);
        Some(Self { group, points })
    }

    pub fn end(&self) -> Standing {
        self.points[self.points.len() - 1].1
    }

    /// Whether the final copy of any one seed has `level` or a higher one.
    pub fn has_a_seed_at(&self, report: &Report, level: Level) -> bool {
        let mut ends = self.group.trials.iter().filter_map(|trial| Standing::of_trial(report, trial));
        ends.any(|end| end.level() >= level)
    }

    /// The position of the first point that has `level` or a higher one.
    pub fn first_at(&self, level: Level) -> Option<usize> {
        self.points.iter().position(|(_, standing)| standing.level() >= level)
    }
}
