//! Settling what a file's text leaves open by asking the target both ways.
//!
//! Is the space in ` Private` part of the level? Is `None` a level? Is `007` a number? For each such doubt,
//! a few rows go to the target as they are written, and tidied:
//!
//! 1. If the answers are the same, either way will do. If it refuses one way, the other is right.
//! 2. Otherwise it gets the rows with a made-up level. If it answers those as it does the written ones,
//!    it does not know the written level, and the tidied one is right. If not, it knows the written one.
//! 3. If it also tells two made-up levels apart, none of this shows anything, and the user must say.

use std::collections::BTreeSet;

use super::{Answers, Location, Metered};
use crate::Result;
use crate::data::{self, Cells, Inputs, NaText, Padding, Table};
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::evenly_spread;

/// The rows asked about in each way, of a service and of any other target.
const ROWS_OF_A_SERVICE: usize = 50;
const ROWS: usize = 200;
const MADE_UP_LEVELS: [&str; 2] = ["zq-unseen", "Another level that nobody has"];
/// Scores that lie this close are the same.
const SCORE_NOISE: f32 = 1e-5;

pub struct Doubts<'a> {
    target: &'a Metered,
    options: &'a data::Options,
    may_ask: bool,
    pub queries: usize,
}

/// Two readings of one table, which differ in some cells of `columns`.
struct Doubt<'a> {
    written: Table,
    tidied: Table,
    columns: &'a [usize],
    /// The user's own choice.
    stated_as_written: Option<bool>,
    /// The choice where it makes no difference to the target.
    usually_as_written: bool,
    /// The end of the message that asks the user to choose.
    question: String,
}

impl<'a> Doubts<'a> {
    pub fn new(target: &'a Metered, options: &'a data::Options, may_ask: bool) -> Self {
        Self { target, options, may_ask, queries: 0 }
    }

    /// `columns` are those of levels, which the target does not declare.
    pub fn settle(
        &mut self,
        table: Table,
        columns: &[usize],
        numbers_as_text: &[(usize, Vec<String>)],
    ) -> Result<Table> {
        let mut table = self.settle_padding(table, columns)?;
        let levels = columns.iter().flat_map(|&column| table.levels(column));
        let markers: BTreeSet<String> =
            levels.filter(|level| !level.is_empty() && names::may_mean_missing(level)).cloned().collect();
        for marker in markers {
            table = self.settle_marker(table, columns, &marker)?;
        }
        if !columns.is_empty() {
            table = table.unified(columns, false);
        }
        // A file says which inputs are text.
        if !matches!(self.target.opened().location(), Location::File) {
            for (column, texts) in numbers_as_text {
                table = self.settle_type(table, *column, texts)?;
            }
        }
        Ok(table)
    }

    /// A Python model most likely learned from what `pandas.read_csv` made of the file.
    fn follows_pandas(&self) -> bool {
        matches!(self.target.opened().location(), Location::Python)
    }

    fn settle_padding(&mut self, written: Table, columns: &[usize]) -> Result<Table> {
        let mut levels = columns.iter().flat_map(|&column| written.levels(column));
        let Some(padded) = levels.find(|level| level.trim() != *level) else { return Ok(written) };
        self.choose(Doubt {
            question: format!("with the spaces in cells such as {padded:?} and without them; pass --padding keep or --padding trim"),
            tidied: written.with_levels_changed(columns, str::trim),
            written,
            columns,
            stated_as_written: self.options.padding.map(|padding| padding == Padding::Keep),
            usually_as_written: self.follows_pandas(),
        })
    }

    fn settle_marker(&mut self, written: Table, columns: &[usize], marker: &str) -> Result<Table> {
        let is_missing_to_pandas = marker.trim() == marker && marker != "?";
        self.choose(Doubt {
            question: format!(
                "with {marker:?} as a level and as a missing value; pass --na-text level or --na-text missing"
            ),
            tidied: written.with_levels_changed(columns, |level| if level == marker { "" } else { level }),
            written,
            columns,
            stated_as_written: self.options.na_text.map(|na_text| na_text == NaText::Level),
            usually_as_written: !(self.follows_pandas() && is_missing_to_pandas),
        })
    }

    fn settle_type(&mut self, as_numbers: Table, column: usize, texts: &[String]) -> Result<Table> {
        let name = &as_numbers.schema().columns[column].name;
        let as_text = as_numbers.edited(|position, cells| {
            if position == column {
                *cells = Cells::Levels(texts.iter().map(String::as_str).collect());
            }
        });
        self.choose(Doubt {
            question: format!(
                "with column {name:?} as text and as numbers; pass it to --categorical or to --numeric"
            ),
            written: as_text,
            tidied: as_numbers,
            columns: &[column],
            stated_as_written: None,
            usually_as_written: false,
        })
    }

    fn choose(&mut self, doubt: Doubt) -> Result<Table> {
        let as_written = match doubt.stated_as_written {
            Some(stated) => stated,
            None if self.may_ask => self.is_right_as_written(&doubt)?.unwrap_or(doubt.usually_as_written),
            None => doubt.usually_as_written,
        };
        Ok(if as_written { doubt.written } else { doubt.tidied })
    }

    /// `None` if it makes no difference.
    fn is_right_as_written(&mut self, doubt: &Doubt) -> Result<Option<bool>> {
        let rows = self.sample(doubt);
        let written = doubt.written.pick(rows.iter().copied());
        let tidied = doubt.tidied.pick(rows);
        let to_written = match (self.ask(&written)?, self.ask(&tidied)?) {
            (Some(to_written), Some(to_tidied)) if !are_same(&to_written, &to_tidied) => to_written,
            (Some(_), None) => return Ok(Some(true)),
            (None, Some(_)) => return Ok(Some(false)),
            _ => return Ok(None),
        };

        let with_level = |made_up: &'static str| {
            written.edited(|column, cells| {
                if doubt.columns.contains(&column)
                    && let Cells::Levels(cells) = cells
                {
                    for (row, cell) in cells.iter_mut().enumerate() {
                        if written.value(row, column) != tidied.value(row, column) {
                            *cell = made_up;
                        }
                    }
                }
            })
        };
        // A target that refuses a made-up level knows those that it takes.
        let Some(to_made_up) = self.ask(&with_level(MADE_UP_LEVELS[0]))? else { return Ok(Some(true)) };
        if are_same(&to_made_up, &to_written) {
            return Ok(Some(false));
        }
        match self.ask(&with_level(MADE_UP_LEVELS[1]))? {
            Some(to_another) if are_same(&to_another, &to_made_up) => Ok(Some(true)),
            _ => refuse!("the target answers differently {}", doubt.question),
        }
    }

    /// Rows from all through the table in which the two readings differ.
    fn sample(&self, doubt: &Doubt) -> Vec<usize> {
        let differs = |&row: &usize| {
            doubt
                .columns
                .iter()
                .any(|&column| doubt.written.value(row, column) != doubt.tidied.value(row, column))
        };
        let rows: Vec<usize> = (0..doubt.written.len()).filter(differs).collect();
        let count = if self.target.opened().endpoint().is_some() { ROWS_OF_A_SERVICE } else { ROWS };
        evenly_spread(rows.len(), count).map(|position| rows[position]).collect()
    }

    /// `None` if the target will not take the rows.
    fn ask(&mut self, rows: &Table) -> Result<Option<Answers>> {
        self.queries += rows.len();
        self.target.try_answer(&Inputs::Table(rows.clone()))
    }
}

fn are_same(one: &Answers, other: &Answers) -> bool {
    one.differences(other, SCORE_NOISE) == 0
}
