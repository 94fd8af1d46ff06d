//! Changing how a table's levels are spelt: to tidy a file's text, or to suit a model that knows them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Table;
use crate::data::{Cells, Domain, Grid, Schema};
use crate::support::names;

/// Whether the spaces around a cell are part of its value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Padding {
    Keep,
    Trim,
}

/// What text such as `NA`, `None` or `?` is in a column of levels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NaText {
    Level,
    Missing,
}

impl Table {
    /// The levels of a column. A numeric one has none.
    pub(crate) fn levels(&self, column: usize) -> &[String] {
        match &self.schema.columns[column].domain {
            Domain::Categorical { levels } => levels,
            Domain::Numeric { .. } => &[],
        }
    }

    /// The positions of the columns that hold neither numbers nor free text.
    pub(crate) fn columns_of_levels(&self) -> impl Iterator<Item = usize> {
        (0..self.width())
            .filter(|&column| !self.levels(column).is_empty() && !self.schema.columns[column].is_text)
    }

    /// The same rows after `edit` has seen each column's position and cells.
    pub(crate) fn edited<'a>(&'a self, mut edit: impl FnMut(usize, &mut Cells<'a>)) -> Self {
        let mut columns = self.to_columns();
        for (position, (_, cells)) in columns.iter_mut().enumerate() {
            edit(position, cells);
        }
        self.rebuilt(columns)
    }

    /// The same rows with each level of `columns` replaced.
    pub(crate) fn with_levels_changed<'a>(
        &'a self,
        columns: &[usize],
        change: impl Fn(&'a str) -> &'a str,
    ) -> Self {
        self.edited(|position, cells| {
            if columns.contains(&position)
                && let Cells::Levels(cells) = cells
            {
                for cell in cells {
                    *cell = change(cell);
                }
            }
        })
    }

    /// Where a file mixes `30.0` and `30`, or `TRUE` and `True`, each gets its first spelling.
    /// So do the markers of a missing value, if `with_markers`.
    pub(crate) fn unified(&self, columns: &[usize], with_markers: bool) -> Self {
        self.edited(|position, cells| {
            if columns.contains(&position)
                && let Cells::Levels(cells) = cells
            {
                unify(cells, with_markers);
            }
        })
    }

    /// A file's text as a model of ours learns it: without padding, and with one spelling for each value.
    pub(crate) fn tidied(&self) -> Self {
        let columns: Vec<usize> = self.columns_of_levels().collect();
        if columns.is_empty() {
            return self.clone();
        }
        self.with_levels_changed(&columns, str::trim).unified(&columns, true)
    }

    /// A second table, from `grid`, with the spellings of a first. Levels that the first lacks are trimmed.
    pub(crate) fn tidied_like(&self, grid: &Grid, first: &Schema) -> Self {
        let table = self.spelt_as(first);
        if !grid.is_loose() {
            return table;
        }
        table.edited(|position, cells| {
            if let (Cells::Levels(cells), Domain::Categorical { levels }) =
                (cells, &first.columns[position].domain)
                && levels.iter().all(|level| level.trim() == level)
            {
                for cell in cells {
                    *cell = cell.trim();
                }
            }
        })
    }

    /// A warning for each column with two levels that may be one.
    pub(crate) fn warn_of_lookalikes(&self) {
        for column in self.columns_of_levels() {
            let name = &self.schema.columns[column].name;
            let levels =
                self.levels(column).iter().map(String::as_str).filter(|level| !names::means_missing(level));
            if let Some([one, other]) = names::lookalikes(levels) {
                tracing::warn!(
                    "column {name:?} has both {one:?} and {other:?}, which count as different levels"
                );
            }
        }
    }

    /// The same rows with their levels spelt as a model knows them. `known` gets a column's position.
    pub(crate) fn respelt<'a>(&'a self, known: impl Fn(usize) -> Option<&'a [String]>) -> Self {
        if (0..self.width()).all(|column| self.levels(column).is_empty()) {
            return self.clone();
        }
        self.edited(|position, cells| {
            if let (Cells::Levels(cells), Some(known)) = (cells, known(position)) {
                let spellings = spellings_among(known, self.levels(position));
                *cells = self.column(position).map(|level| spellings[level as usize]).collect();
            }
        })
    }

    /// [`Self::respelt`] with the levels of `other`'s columns of the same name.
    pub(crate) fn spelt_as(&self, other: &Schema) -> Self {
        self.respelt(|column| {
            let position = other.position_near(&self.schema.columns[column].name, column).ok()?;
            match &other.columns[position].domain {
                Domain::Categorical { levels } => Some(levels),
                Domain::Numeric { .. } => None,
            }
        })
    }
}

/// For each of `levels`, the one of `known` that it means, or else itself.
fn spellings_among<'a>(known: &'a [String], levels: &'a [String]) -> Vec<&'a str> {
    // `NA` may be North America. If the data has it beside other missing values, it is none of them.
    let is_a_level_of_its_own =
        |known: &String| levels.contains(known) && !known.is_empty() && !known.eq_ignore_ascii_case("nan");
    // Of several ways to say "missing", a blank cell means the one that pandas would have made of it.
    let known_missing =
        ["nan", "", "None"].iter().find_map(|marker| known.iter().find(|known| known == marker));
    let knows = |text: &str| known.iter().any(|known| known == text);
    let spelling = |(level, position): (&'a String, Option<usize>)| -> &'a str {
        match position.map(|position| &known[position]) {
            // skl2onnx writes Python's `None` as text.
            _ if level == "‹None›" && knows("None") && !knows("") && !knows(level) => "None",
            Some(known) if names::means_missing(known) && is_a_level_of_its_own(known) => level,
            Some(known) => known,
            None if names::may_mean_missing(level) => known_missing.unwrap_or(level),
            None => level,
        }
    };
    levels.iter().zip(names::find_levels(known, levels)).map(spelling).collect()
}

pub(super) fn unify(cells: &mut [&str], with_markers: bool) {
    let is_whole = |text: &str| text.parse::<i64>().is_ok();
    let mut first_spellings = HashMap::new();
    for cell in cells {
        let text = cell.strip_suffix(",0").filter(|whole| is_whole(whole)).unwrap_or(*cell);
        let meaning = match text.strip_suffix(".0").unwrap_or(text) {
            _ if with_markers && names::means_missing(text) => "",
            _ if text.eq_ignore_ascii_case("true") => "true",
            _ if text.eq_ignore_ascii_case("false") => "false",
            whole if is_whole(whole) => whole,
            _ => continue,
        };
        *cell = *first_spellings.entry(meaning).or_insert(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_take_the_spelling_that_a_model_knows_and_distinct_ones_stay_distinct() {
        for (known, levels, expected) in [
            (&["clerk", "True"][..], &[" clerk", "TRUE", "pilot"][..], &["clerk", "True", "pilot"][..]),
            (&[" clerk"], &["clerk"], &[" clerk"]),
            (&["a", " a"], &["a", " a"], &["a", " a"]),
            (&["None", "nan"], &["None", "", "NA"], &["None", "nan", "nan"]),
            (&["EU", "nan"], &["None"], &["nan"]),
            (&["EU", "NA"], &["NA", ""], &["NA", ""]),
            (&["EU", "?"], &["NA"], &["?"]),
        ] {
            let owned = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| text.to_string()));
            assert_eq!(spellings_among(&owned(known), &owned(levels)), expected);
        }
    }
}
