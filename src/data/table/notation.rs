//! Text that stands for numbers: dates, and numbers that a program left as text.
//!
//! Such a column stays a column of levels, so the target gets only text that the user has.
//! A model of ours reads each level as its number.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Table;
use super::dates::{self, DateOrder};
use crate::data::{Column, Domain, Options, Schema};
use crate::support::names;

/// A column of dates or numbers may have this share of other text, such as "unknown". A model takes that as missing.
const STRAY_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    Number,
    Date(DateOrder),
}

impl Notation {
    /// NaN if the text is no such number.
    pub fn number(self, text: &str) -> f64 {
        let number = match self {
            Self::Number => text.trim().parse().ok().filter(|number: &f64| number.abs() <= f32::MAX.into()),
            Self::Date(order) => dates::seconds(text, order),
        };
        number.unwrap_or(f64::NAN)
    }
}

impl Table {
    /// Gives each column its notation, if it has one. Returns a warning for each guess that may be wrong.
    pub(crate) fn find_notations(&mut self, options: &Options) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for position in 0..self.width() {
            let column = &self.schema.columns[position];
            let name = &column.name;
            let Domain::Categorical { levels } = &column.domain else { continue };
            let texts: Vec<&str> = levels
                .iter()
                .map(|level| level.trim())
                .filter(|level| !names::may_mean_missing(level))
                .collect();

            let notation = if column.is_text || column.is_among(&options.categorical) {
                None
            } else if column.is_among(&options.numeric) {
                if let Some(text) = texts.iter().find(|text| Notation::Number.number(text).is_nan()) {
                    return Err(format!(
                        "column {name:?} holds {text:?}, which is no number; correct it, or leave the column out of --numeric"
                    ));
                }
                Some(Notation::Number)
            } else if self.are_measurements(&texts) {
                warnings.push(format!(
                    "column {name:?} holds numbers as text, so copies learn them as numbers; if they are codes, pass the column to --categorical"
                ));
                Some(Notation::Number)
            } else {
                date_order(&texts, options.date_order)
                    .map_err(|cause| format!("column {name:?} {cause}"))?
                    .map(Notation::Date)
            };
            if notation.is_some() {
                Arc::make_mut(&mut self.schema).columns[position].notation = notation;
            }
        }
        Ok(warnings)
    }

    /// Finds how the columns are written that a model takes as dates. Returns a warning for each with other text.
    pub(crate) fn find_dates_for(
        &mut self,
        model: &Schema,
        options: &Options,
    ) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for (likely, Column { name, notation, .. }) in model.columns.iter().enumerate() {
            let (Some(Notation::Date(_)), Ok(position)) = (notation, self.schema.position_near(name, likely))
            else {
                continue;
            };
            let texts = self.levels(position).iter().map(|level| level.trim());
            let (dates, others): (Vec<&str>, Vec<&str>) =
                texts.filter(|level| !names::may_mean_missing(level)).partition(|text| dates::is_date(text));
            if others.len() > dates.len() {
                return Err(format!(
                    "the model takes dates in column {name:?}, which holds {:?}; write them as in 2024-03-05",
                    others[0]
                ));
            }
            if !others.is_empty() {
                let others = names::list(&others);
                warnings.push(format!("the model takes dates in column {name:?}, and {others} as missing"));
            }
            let order =
                order_of(&dates, options.date_order).map_err(|cause| format!("column {name:?} {cause}"))?;
            Arc::make_mut(&mut self.schema).columns[position].notation = Some(Notation::Date(order));
        }
        Ok(warnings)
    }

    /// Whether these distinct texts are numbers, and unlike codes, which are few, or whole and often repeated.
    fn are_measurements(&self, texts: &[&str]) -> bool {
        let numbers: Vec<f64> = texts
            .iter()
            .map(|text| Notation::Number.number(text))
            .filter(|number| !number.is_nan())
            .collect();
        let has_fractions = numbers.iter().any(|number| number.fract() != 0.0);
        numbers.len() as f64 >= (1.0 - STRAY_SHARE) * texts.len() as f64
            && self.are_too_many_to_learn(numbers.len())
            && !texts.iter().any(|text| has_leading_zero(text))
            && (has_fractions || 2 * numbers.len() > self.len())
    }
}

/// As in `007`, which a number would not keep.
pub fn has_leading_zero(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// `None` if the distinct `texts` are not dates. The error follows the column's name.
fn date_order(texts: &[&str], stated: Option<DateOrder>) -> Result<Option<DateOrder>, String> {
    let most_strays = (STRAY_SHARE * texts.len() as f64) as usize;
    let mut strays = texts.iter().filter(|text| !dates::is_date(text));
    // Two dates are as well learned as levels.
    if texts.len() <= 2 || strays.nth(most_strays).is_some() {
        return Ok(None);
    }
    order_of(texts, stated).map(Some)
}

/// Text that is no date has no say. The error follows the column's name.
fn order_of(texts: &[&str], stated: Option<DateOrder>) -> Result<DateOrder, String> {
    use DateOrder::{Dmy, Mdy};

    let mut only_dmy = None;
    let mut only_mdy = None;
    let mut doubtful = None;
    for text in texts {
        match (dates::seconds(text, Dmy), dates::seconds(text, Mdy)) {
            (Some(_), None) => only_dmy = Some(text),
            (None, Some(_)) => only_mdy = Some(text),
            (one, other) if one != other => doubtful = Some(text),
            _ => {}
        }
    }
    match (only_dmy, only_mdy, doubtful) {
        (Some(one), Some(other), _) => Err(format!(
            "has the day first in {one:?} and the month first in {other:?}; write them alike, or pass the column to --categorical"
        )),
        (None, Some(_), _) => Ok(Mdy),
        (None, None, Some(text)) => stated.ok_or_else(|| format!(
            "holds dates such as {text:?}, which may have the day or the month first; pass --date-order dmy or --date-order mdy"
        )),
        _ => Ok(Dmy),
    }
}
