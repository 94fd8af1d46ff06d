//! Choosing a grid's columns: the features that the target takes, and the label.

use std::ops::Range;

use super::decimals::DecimalMark;
use super::{Grid, columns};
use crate::data::read_error::ReadError;
use crate::data::table::notation::has_leading_zero;
use crate::data::{Cells, ColumnType, InputSpec, Options, Table};
use crate::support::{cancel, names};

/// The columns of a grid that are used, by their positions in it.
pub struct Selection<'a> {
    grid: &'a Grid,
    features: Vec<Feature>,
    label: Option<usize>,
    /// Those given to `--categorical`, `--numeric` and `--text`.
    categorical: Vec<usize>,
    numeric: Vec<usize>,
    text: Vec<usize>,
    decimal_mark: Option<DecimalMark>,
}

struct Feature {
    position: usize,
    /// As the target spells it, if the target names its columns.
    name: String,
    /// How the target needs it read.
    column_type: ColumnType,
}

impl<'a> Selection<'a> {
    pub fn new(grid: &'a Grid, options: &Options, spec: &InputSpec) -> Result<Self, String> {
        let find_all = |flag: &str, given: &[String]| -> Result<Vec<usize>, String> {
            given.iter().map(|name| find_column(grid, name, &format!("{flag} names"))).collect()
        };
        let label = find_all("--label", options.label.as_slice())?.pop();
        let categorical = find_all("--categorical", &options.categorical)?;
        let numeric = find_all("--numeric", &options.numeric)?;
        let text = find_all("--text", &options.text)?;
        let ignored = find_all("--ignore", &options.ignore)?;

        let is_available = |position: &usize| label != Some(*position) && !ignored.contains(position);
        let in_order = match &options.columns[..] {
            [] => (0..grid.names.len()).collect(),
            named => find_all("--columns", named)?,
        };
        let available: Vec<usize> = in_order.into_iter().filter(is_available).collect();
        let features = match spec {
            InputSpec::All | InputSpec::Images(_) => features_at(grid, &available, ColumnType::Infer),
            InputSpec::Named(columns) if grid.is_headless && !has_all(grid, columns) => {
                features_in_order(&available, columns)?
            }
            InputSpec::Named(columns) => named_features(grid, &available, columns)?,
            &InputSpec::Count(count, column_type) => {
                features_at(grid, &exactly(count, grid, &available)?, column_type)
            }
        };
        if features.is_empty() {
            return Err("no column is left to use as a feature".into());
        }
        let is_feature = |position: &usize| features.iter().any(|feature| feature.position == *position);
        let is_taken = |position: &&usize| {
            !is_feature(position) || categorical.contains(position) || numeric.contains(position)
        };
        if let Some(&position) = text.iter().find(is_taken) {
            let name = &grid.names[position];
            return Err(format!(
                "--text names {name:?}, which the target does not get, or another flag names too"
            ));
        }
        Ok(Self { grid, features, label, categorical, numeric, text, decimal_mark: options.dialect.decimal })
    }

    /// The features, with their types. Levels are as they were written.
    pub fn table(&self) -> Result<Table, ReadError> {
        let mut columns = Vec::new();
        for feature in &self.features {
            cancel::check()?;
            columns.push(self.read(feature)?);
        }
        let mut table = Table::from_columns(columns);
        for (column, feature) in self.features.iter().enumerate() {
            if self.text.contains(&feature.position) {
                table.mark_as_text(column);
            }
        }
        Ok(table)
    }

    /// [`Self::table`] for the few rows of a reply. It cannot be cancelled, so any error is the reply's fault.
    pub(super) fn small_table(&self) -> Result<Table, String> {
        let columns: Result<Vec<_>, String> =
            self.features.iter().map(|feature| self.read(feature)).collect();
        Ok(Table::from_columns(columns?))
    }

    /// The features that were read as numbers although the target may take them as text, as it would `007`.
    /// Each has its position among the features, and its cells.
    pub fn numbers_that_may_be_text(&self, table: &Table) -> Vec<(usize, Vec<String>)> {
        let mut found = Vec::new();
        for (feature, &Feature { position, column_type, .. }) in self.features.iter().enumerate() {
            let is_inferred = column_type == ColumnType::Infer && !self.numeric.contains(&position);
            if !is_inferred || !table.levels(feature).is_empty() {
                continue;
            }
            let may_be_text = match self.grid.typed_column(position) {
                Some(typed) => typed.has_own_texts(),
                None => self.grid.column(position).into_iter().any(has_leading_zero),
            };
            if may_be_text {
                found.push((feature, self.grid.column(position).into_iter().map(String::from).collect()));
            }
        }
        found
    }

    /// The names of the features that their source holds as strings.
    pub fn strings(&self) -> Vec<String> {
        let holds_strings = |feature: &&Feature| {
            self.grid.typed_column(feature.position).is_some_and(|typed| typed.holds_strings)
        };
        self.features.iter().filter(holds_strings).map(|feature| feature.name.clone()).collect()
    }

    /// The true labels, if the options name their column.
    pub fn labels(&self) -> Result<Option<Vec<String>>, String> {
        let Some(position) = self.label else { return Ok(None) };
        columns::read_labels(self.grid, position, self.categorical.contains(&position)).map(Some)
    }

    fn read(&self, feature: &Feature) -> Result<(String, Cells<'a>), String> {
        let Feature { position, name, column_type } = feature;
        let is_categorical = self.categorical.contains(position) || self.text.contains(position);
        let is_numeric = self.numeric.contains(position);
        let column_type = match (*column_type, is_categorical, is_numeric) {
            (_, true, true) => return Err(format!("{name:?} is given to both --categorical and --numeric")),
            (ColumnType::Numbers, true, _) | (ColumnType::Levels, _, true) => {
                return Err(format!(
                    "the target fixes the type of column {name:?}, so it cannot be overridden"
                ));
            }
            (_, true, false) => ColumnType::Levels,
            (_, false, true) => ColumnType::Numbers,
            (column_type, false, false) => column_type,
        };
        Ok((name.clone(), columns::read(self.grid, *position, column_type, self.decimal_mark)?))
    }
}

/// `who_asks` begins the error, as in "the target takes".
fn find_column(grid: &Grid, name: &str, who_asks: &str) -> Result<usize, String> {
    names::find_column(&grid.names, name).ok_or_else(|| {
        format!("{who_asks} a column {name:?}, which is not there; {}", names::suggest(&grid.names, name))
    })
}

fn features_at(grid: &Grid, positions: &[usize], column_type: ColumnType) -> Vec<Feature> {
    let feature = |&position: &usize| Feature { position, name: grid.names[position].clone(), column_type };
    positions.iter().map(feature).collect()
}

fn has_all(grid: &Grid, columns: &[(String, ColumnType)]) -> bool {
    columns.iter().all(|(name, _)| names::find_column(&grid.names, name).is_some())
}

/// A table without a header has the target's columns in the target's order.
fn features_in_order(available: &[usize], columns: &[(String, ColumnType)]) -> Result<Vec<Feature>, String> {
    let taken = names::list(&Vec::from_iter(columns.iter().map(|(name, _)| name)));
    if available.len() != columns.len() {
        return Err(format!(
            "the target takes {} columns ({taken}), but there are {}; name the label with --label and other extras with --ignore",
            columns.len(),
            available.len()
        ));
    }
    tracing::info!("the table has no header, so its columns are taken as {taken}");
    let feature = |(&position, (name, column_type)): (&usize, &(String, ColumnType))| Feature {
        position,
        name: name.clone(),
        column_type: *column_type,
    };
    Ok(available.iter().zip(columns).map(feature).collect())
}

fn named_features(
    grid: &Grid,
    available: &[usize],
    columns: &[(String, ColumnType)],
) -> Result<Vec<Feature>, String> {
    let mut features = Vec::new();
    for (name, column_type) in columns {
        let position = find_column(grid, name, "the target takes")?;
        if !available.contains(&position) {
            return Err(format!("the target takes column {name:?}, so it cannot be the label or be ignored"));
        }
        features.push(Feature { position, name: name.clone(), column_type: *column_type });
    }
    Ok(features)
}

/// The positions of the columns for a target that takes `count` and names none.
fn exactly(count: usize, grid: &Grid, available: &[usize]) -> Result<Vec<usize>, String> {
    let list = |positions: &[usize]| {
        let names: Vec<&String> = positions.iter().map(|&position| &grid.names[position]).collect();
        names::list(&names)
    };
    let has_extras = available.len() > count;
    let mut positions = available.to_vec();
    if has_extras {
        let added = columns_added_by_mimetry(&grid.names);
        positions.retain(|position| !added.contains(position));
    }
    if positions.len() != count {
        let remedy = if has_extras {
            "name the label with --label and other extras with --ignore"
        } else {
            "give the columns that the model was trained on, encoded as it takes them"
        };
        let number = available.len();
        let listed = list(available);
        return Err(format!("the target takes {count} columns, but there are {number} ({listed}); {remedy}"));
    }
    if count > 1 {
        tracing::info!("the target names no columns, so it gets them in this order: {}", list(&positions));
    }
    Ok(positions)
}

/// The columns that `explain` writes first or `predict` writes last, so that a file with them reads as it is.
fn columns_added_by_mimetry(names: &[String]) -> Range<usize> {
    let scores = names.iter().rev().take_while(|name| name.starts_with("p_")).count();
    match &names[..names.len() - scores] {
        [row, label, ..] if row == "row" && label == "label" => 0..2,
        [.., label] if label == "label" && scores > 0 => names.len() - scores - 1..names.len(),
        _ => 0..0,
    }
}
