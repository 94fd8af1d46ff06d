//! The views that a model of a table may choose from. They are made from rows alone, without any answer.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use super::distribution::Distribution;
use super::{ColumnFeatures, Curve, View, ViewName, calendar};
use crate::data::{Column, Domain, Notation, Schema, Table};
use crate::support::numbers::evenly_spread;

/// The views are made from at most this many rows.
const MOST_ROWS: usize = 10_000;
/// A column with more levels has flags only for those in the rows that a model learns from.
const ALL_LEVELS: usize = 100;
/// And of those, for the commonest.
const MOST_FLAGS: usize = 2000;

/// The views that are made from the rows.
const MADE: [ViewName; 6] = [
    ViewName::Standard,
    ViewName::Log,
    ViewName::Rank,
    ViewName::Normal,
    ViewName::Combined,
    ViewName::Ordinal,
];

pub struct Views {
    schema: Schema,
    rows: Table,
    range: Arc<View>,
    /// In the order of [`MADE`]. Planning has no need of them.
    made: OnceLock<[Arc<View>; 6]>,
}

impl Views {
    /// `rows` have the columns of `schema`, and show how their numbers are spread.
    pub fn new(schema: Schema, rows: Table) -> Self {
        Self { range: Arc::new(View::range(&schema)), schema, rows, made: OnceLock::new() }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether the table is so wide that each further view would fill the memory.
    pub fn is_wide(&self) -> bool {
        self.rows.is_wide()
    }

    /// The view for a model that learns from `cells`, which are `[rows, columns]`.
    pub fn get(&self, name: ViewName, cells: &[f64]) -> Arc<View> {
        let mut view = Arc::clone(match MADE.iter().position(|&made| made == name) {
            Some(position) => &self.made.get_or_init(|| self.make())[position],
            None => &self.range,
        });
        for (position, levels) in self.columns_with_many_levels() {
            let column = cells.iter().copied().skip(position).step_by(self.schema.columns.len());
            Arc::make_mut(&mut view).columns[position] = ColumnFeatures::Levels(seen_levels(column, levels));
        }
        view
    }

    /// The position of each, and how many levels it has.
    pub fn columns_with_many_levels(&self) -> impl Iterator<Item = (usize, usize)> {
        self.schema.columns.iter().enumerate().filter_map(|(position, column)| match &column.domain {
            Domain::Categorical { levels } if levels.len() > ALL_LEVELS => Some((position, levels.len())),
            _ => None,
        })
    }

    /// The most features that the range view has, for a model that learns from so many rows.
    pub fn most_features(&self, rows: usize) -> usize {
        let unflagged =
            self.columns_with_many_levels().map(|(_, levels)| levels - levels.min(rows).min(MOST_FLAGS));
        self.range.width() - unflagged.sum::<usize>()
    }

    fn make(&self) -> [Arc<View>; 6] {
        let rows = self.rows.pick(evenly_spread(self.rows.len(), MOST_ROWS));
        let cells = self.schema.cells_of(&rows).expect("the rows have the schema's columns");
        let mut views = MADE.map(|name| View { name, columns: self.range.columns.clone() });
        for (position, column) in self.schema.columns.iter().enumerate() {
            if let Domain::Numeric { .. } = column.domain {
                let numbers = cells.iter().copied().skip(position).step_by(self.schema.columns.len());
                for (view, curves) in views.iter_mut().zip(curves_of(column, &Distribution::of(numbers))) {
                    view.columns[position] = ColumnFeatures::Curves(curves);
                }
            }
        }
        views.map(Arc::new)
    }
}

/// A numeric column's curves in each view, in the order of [`MADE`].
fn curves_of(column: &Column, numbers: &Distribution) -> [Vec<Curve>; 6] {
    let Domain::Numeric { min, max, missing, .. } = column.domain else { unreachable!("it is numeric") };
    let is_missing = Vec::from_iter(missing.then(Curve::is_missing));
    if let Some(flag) = numbers.as_flag() {
        return MADE.map(|_| [std::slice::from_ref(&flag), &is_missing[..]].concat());
    }
    let flags = [is_missing, numbers.outlier_flags()].concat();
    let with_flags = |curves: &[&Curve]| curves.iter().copied().chain(&flags).cloned().collect::<Vec<_>>();
    let (standard, log, rank) = (numbers.standard(), numbers.log(), numbers.rank());

    let mut combined = with_flags(&[&standard, &log, &rank]);
    let mut ordinal = vec![rank.clone()];
    if missing {
        let [lowest, highest] = [rank.at(min) - 1.0, rank.at(max) + 1.0];
        ordinal = [lowest, highest].map(|missing| Curve { missing, ..rank.clone() }).into();
    }
    if matches!(column.notation, Some(Notation::Date(_))) || calendar::may_be_dates(min, max) {
        combined.extend(calendar::flags());
        ordinal.extend(calendar::ordinals());
    }
    [
        with_flags(&[&standard]),
        with_flags(&[if numbers.is_skewed(&log) { &log } else { &standard }]),
        with_flags(&[&rank]),
        with_flags(&[&numbers.normal()]),
        combined,
        ordinal,
    ]
}

/// In rising order. The first level is always among them, so that no view is empty.
fn seen_levels(cells: impl Iterator<Item = f64>, levels: usize) -> Vec<usize> {
    let mut counts = vec![0; levels];
    for cell in cells.filter(|cell| !cell.is_nan()) {
        counts[cell as usize] += 1;
    }
    let mut seen: Vec<usize> = (0..levels).filter(|&level| level == 0 || counts[level] > 0).collect();
    seen.sort_by_key(|&level| Reverse(counts[level]));
    seen.truncate(MOST_FLAGS);
    seen.sort_unstable();
    seen
}
