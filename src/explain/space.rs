//! Where counterfactuals may lie: the data's ranges and levels, narrowed by `--freeze` and `--range`.

use std::collections::HashMap;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Options;
use super::distance::{Metric, Spread};
use crate::Result;
use crate::data::{Domain, OneHotGroups, Schema, round_to, same};
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::evenly_spread;
use crate::support::rng::Rng;

/// The most dates, or other numbers as text, that a search tries in a column.
const MOST_TEXTS: usize = 100;

pub struct Space {
    /// One for each column of the rows being explained.
    pub allowed: Vec<Allowed>,
    /// Whether `--range` names the column.
    is_ranged: Vec<bool>,
    pub metric: Metric,
    one_hot_groups: OneHotGroups,
    /// One for each column, if the explainer has training rows.
    pub spreads: Option<Vec<Spread>>,
}

#[derive(Debug, PartialEq)]
pub enum Allowed {
    Frozen,
    /// It never changes, like a frozen column, but a training row with another value may still be a neighbour.
    Identifier,
    /// Both ends lie on the grid of `decimals`.
    Interval {
        low: f64,
        high: f64,
        decimals: u8,
    },
    /// Positions among the column's levels.
    Levels(Vec<usize>),
}

impl Space {
    /// `rows` must have all the levels of `usual`, which lacks their identifiers.
    pub fn new(rows: &Schema, usual: &Schema, options: &Options) -> Result<Self> {
        let usual_ranges = Metric::of_ranges(usual);
        let mut allowed = Vec::new();
        let mut units = Vec::new();
        let positions: HashMap<&str, usize> = usual.names().into_iter().zip(0..).collect();
        for column in &rows.columns {
            let Some(&position) = positions.get(column.name.as_str()) else {
                allowed.push(Allowed::Identifier);
                units.push(None);
                continue;
            };
            allowed.push(Allowed::within(&usual.columns[position].domain, &column.domain));
            units.push(
                usual_ranges.units[position].filter(|_| matches!(column.domain, Domain::Numeric { .. })),
            );
        }

        let position =
            |flag: &str, name: &str| rows.position(name.trim()).or_else(|cause| refuse!("{flag}: {cause}"));
        let mut taken: Vec<usize> =
            options.freeze.iter().map(|name| position("--freeze", name)).collect::<Result<_>>()?;
        for range in options.range.iter() {
            let Some((name, limits)) = range.split_once('=') else {
                refuse!("--range {range:?} is not of the form COLUMN=LOW..HIGH or COLUMN=A,B");
            };
            let column = position("--range", name)?;
            if taken.contains(&column) {
                refuse!("column {name:?} is given twice to --freeze and --range; keep one");
            }
            taken.push(column);
            allowed[column] = narrowed(&allowed[column], &rows.columns[column].domain, limits)
                .or_else(|cause| refuse!("--range {range:?}: {cause}"))?;
        }
        let (frozen, ranged) = taken.split_at(options.freeze.len());
        for &column in frozen.iter() {
            allowed[column] = Allowed::Frozen;
        }
        let is_ranged = (0..allowed.len()).map(|column| ranged.contains(&column)).collect();
        let space = Self {
            allowed,
            is_ranged,
            metric: Metric { units },
            one_hot_groups: OneHotGroups::of(rows),
            spreads: None,
        };
        if space.free_columns().is_empty() {
            refuse!("--freeze leaves no column that a counterfactual could change");
        }
        Ok(space)
    }

    /// Measures distances by the training rows' spread in each column.
    pub fn take_spreads(&mut self, spreads: Vec<Spread>) {
        self.metric.use_spreads(&spreads);
        self.spreads = Some(spreads);
    }

    /// Leaves one column of each one-hot group on in `cells`, which are a counterfactual of the row `own`.
    pub fn mend(&self, cells: &mut [f64], own: &[f64]) {
        self.one_hot_groups.mend(cells, own, |column| self.allowed[column] != Allowed::Frozen);
    }

    pub fn free_columns(&self) -> Vec<usize> {
        let is_free =
            |&column: &usize| !matches!(self.allowed[column], Allowed::Frozen | Allowed::Identifier);
        (0..self.allowed.len()).filter(is_free).collect()
    }

    /// Whether a counterfactual may have `cell` where its row has `own`. A missing value or an unusual
    /// level may stay, unless `--range` says otherwise, but no counterfactual brings one in.
    pub fn permits(&self, column: usize, own: f64, cell: f64) -> bool {
        let may_stay = same(own, cell) && !self.is_ranged[column];
        match &self.allowed[column] {
            Allowed::Frozen | Allowed::Identifier => may_stay,
            Allowed::Interval { low, high, .. } => {
                (*low..=*high).contains(&cell) || may_stay && cell.is_nan()
            }
            Allowed::Levels(levels) => may_stay || levels.contains(&(cell as usize)),
        }
    }

    pub fn nearest_permitted(&self, column: usize, own: f64, cell: f64) -> f64 {
        match &self.allowed[column] {
            _ if self.permits(column, own, cell) => cell,
            &Allowed::Interval { low, high, .. } if !cell.is_nan() => cell.clamp(low, high),
            _ if self.permits(column, own, own) => own,
            &Allowed::Interval { low, high, .. } => own.max(low).min(high),
            Allowed::Levels(levels) => levels[0] as f64,
            Allowed::Frozen | Allowed::Identifier => own,
        }
    }
}

/// `current` as `--range` narrows it. `limits` is `A,B` or `LOW..HIGH`, where an end that is left out stays as it is.
fn narrowed(current: &Allowed, domain: &Domain, limits: &str) -> Result<Allowed, String> {
    if let Domain::Categorical { levels } = domain {
        let find = |level: &str| {
            names::find_level(levels, level.trim()).ok_or_else(|| {
                format!(
                    "the rows that the explainer knows have no level {level:?}; {}",
                    names::suggest(levels, level)
                )
            })
        };
        return limits.split(',').map(find).collect::<Result<_, _>>().map(Allowed::Levels);
    }
    let &Allowed::Interval { low, high, decimals } = current else { unreachable!("the column is numeric") };
    let end = |typed: &str, default: f64| match typed.trim() {
        "" => Some(default),
        typed => typed.parse().ok().filter(|end: &f64| end.abs() <= f64::from(f32::MAX)),
    };
    let ends = limits.split_once("..").and_then(|(from, to)| end(from, low).zip(end(to, high)));
    let (from, to) = ends.ok_or("expected LOW..HIGH, such as 18..65")?;
    let step = 10f64.powi(-i32::from(decimals));
    let inward = |end: f64, direction: f64| match round_to(end, decimals) {
        rounded if (rounded - end) * direction < 0.0 => round_to(rounded + direction * step, decimals),
        rounded => rounded,
    };
    match (inward(from, 1.0), inward(to, -1.0)) {
        (low, high) if low <= high => Ok(Allowed::Interval { low, high, decimals }),
        _ => Err(format!("it is empty: no value with {decimals} decimals lies from {from} to {to}")),
    }
}

impl Allowed {
    /// All of the `usual` values, for a column of the rows being explained that has the domain `own`.
    fn within(usual: &Domain, own: &Domain) -> Self {
        match (usual, own) {
            // A number that the target takes as text, such as a date, can only become another of those texts.
            (Domain::Numeric { .. }, Domain::Categorical { levels }) => {
                let present: Vec<usize> =
                    (0..levels.len()).filter(|&level| !names::may_mean_missing(&levels[level])).collect();
                let some: Vec<usize> =
                    evenly_spread(present.len(), MOST_TEXTS).map(|position| present[position]).collect();
                if some.is_empty() { Self::Frozen } else { Self::Levels(some) }
            }
            (&Domain::Numeric { min, max, decimals, .. }, _) => {
                Self::Interval { low: round_to(min, decimals), high: round_to(max, decimals), decimals }
            }
            (Domain::Categorical { levels: usual_levels }, Domain::Categorical { levels }) => {
                Self::Levels(names::find_levels(levels, usual_levels).into_iter().flatten().collect())
            }
            (Domain::Categorical { .. }, Domain::Numeric { .. }) => Self::Identifier,
        }
    }

    /// A uniform draw, in place of `cell`.
    pub fn draw(&self, cell: f64, rng: &mut Rng) -> f64 {
        match self {
            Self::Frozen | Self::Identifier => cell,
            &Self::Interval { low, high, decimals } => round_to(rng.random_range(low..=high), decimals),
            Self::Levels(levels) => *levels.choose(rng).expect("a column has a level") as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Table;
    use crate::data::Value::{Level, Number};
    use crate::support::setting_types::Repeatable;

    fn allowed(freeze: &[&str], range: &[&str]) -> Result<Vec<Allowed>> {
        let rows = [(20.0, "actor"), (60.0, "nurse")].map(|(age, job)| vec![Number(age), Level(job)]);
        let table = Table::new(&["age", "job"], &rows).unwrap();
        let texts = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
        let options =
            Options { freeze: texts(freeze), range: Repeatable(texts(range)), ..Options::default() };
        Space::new(table.schema(), table.schema(), &options).map(|space| space.allowed)
    }

    #[test]
    fn ranges_are_rounded_inward_and_may_be_open() {
        let interval = |low, high| Allowed::Interval { low, high, decimals: 0 };
        assert_eq!(allowed(&["job"], &["age=30.2..40.7"]).unwrap(), [interval(31.0, 40.0), Allowed::Frozen]);
        assert_eq!(
            allowed(&[], &["age=-5..", "job=nurse"]).unwrap(),
            [interval(-5.0, 60.0), Allowed::Levels(vec![1])]
        );
    }

    #[test]
    fn impossible_constraints_are_named() {
        let cases: [(&[&str], &[&str], &str); 8] = [
            (&["agee"], &[], "did you mean \"age\""),
            (&["age", "job"], &[], "no column that"),
            (&["age"], &["age=1..2"], "twice"),
            (&[], &["age=20..30", "age=40..50"], "twice"),
            (&[], &["age=50..40"], "empty"),
            (&[], &["age=30.2..30.8"], "empty"),
            (&[], &["age=30"], "LOW..HIGH"),
            (&[], &["job=pilot"], "no level \"pilot\""),
        ];
        for (freeze, range, cause) in cases {
            let message = allowed(freeze, range).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
