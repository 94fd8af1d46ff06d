//! Columns of free text. Each text is a level, so the target gets it just as the user has it.

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::{Table, dates};
use crate::data::{Domain, Options};
use crate::support::numbers::evenly_spread;

/// Beside other columns, one is taken for text if half its cells have so many words. Names have fewer.
const WORDS_OF_PROSE: usize = 5;
/// And where it is the only column, which could not be learned from otherwise.
const WORDS_ALONE: usize = 2;
const SAMPLED: usize = 500;

/// The runs of letters and digits, in lower case. Chinese and Japanese have no spaces, so each character counts.
pub fn words(text: &str) -> Vec<String> {
    let stands_alone = |letter: char| matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let mut words = Vec::new();
    for run in String::from_iter(text.nfc()).to_lowercase().split(|letter: char| !letter.is_alphanumeric()) {
        let letters: Vec<char> = run.chars().collect();
        words.extend(letters.chunk_by(|&a, &b| !stands_alone(a) && !stands_alone(b)).map(String::from_iter));
    }
    words
}

impl Table {
    /// A column's cells as texts. A missing one is empty.
    pub(crate) fn texts(&self, column: usize) -> Vec<String> {
        (0..self.len()).map(|row| self.value(row, column).to_string()).collect()
    }

    /// Whether free text is all that a copy can learn from.
    pub(crate) fn is_only_text(&self) -> bool {
        self.schema.has_text() && self.copy_schema().has_only_text()
    }

    pub(crate) fn mark_as_text(&mut self, column: usize) {
        Arc::make_mut(&mut self.schema).columns[column].is_text = true;
    }

    /// Marks the columns that hold too many different cells to be levels, and many words in each.
    pub(crate) fn find_texts(&mut self, options: &Options) {
        let least_words = if self.width() == 1 { WORDS_ALONE } else { WORDS_OF_PROSE };
        for position in 0..self.width() {
            let (column, levels) = (&self.schema.columns[position], self.levels(position));
            if !self.are_too_many_to_learn(levels.len()) || column.is_among(&options.categorical) {
                continue;
            }
            // An identifier such as a UUID has many runs too, but digits in them.
            let is_prose = |level: &&String| {
                let words = words(level).into_iter().filter(|word| !word.contains(char::is_numeric));
                words.count() >= least_words && !dates::is_date(level)
            };
            let sample: Vec<&String> =
                evenly_spread(levels.len(), SAMPLED).map(|level| &levels[level]).collect();
            // Long names of products or places come again and again, and texts seldom do.
            let are_mostly_new = self.width() == 1 || 4 * levels.len() > self.len();
            if are_mostly_new && 2 * sample.iter().copied().filter(is_prose).count() >= sample.len() {
                self.mark_as_text(position);
            }
        }
    }

    /// Adds `texts` to the levels of a column, and returns the cell that stands for each.
    pub(crate) fn add_texts(&mut self, column: usize, texts: Vec<String>) -> Vec<f64> {
        let Domain::Categorical { levels } = &mut Arc::make_mut(&mut self.schema).columns[column].domain
        else {
            unreachable!("texts are levels")
        };
        let mut positions: HashMap<String, usize> = levels.iter().cloned().zip(0..).collect();
        let cell = |text: String| {
            *positions.entry(text).or_insert_with_key(|text| {
                levels.push(text.clone());
                levels.len() - 1
            }) as f64
        };
        texts.into_iter().map(cell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::Level;

    #[test]
    fn words_are_found_in_any_script() {
        assert_eq!(words("It's  GOOD—tre\u{300}s bon, 2x!"), ["it", "s", "good", "très", "bon", "2x"]);
        assert_eq!(words("很好ok 用"), ["很", "好", "ok", "用"]);
        assert!(words(" ?! ").is_empty());
    }

    #[test]
    fn prose_is_text_and_names_identifiers_and_long_levels_are_not() {
        let rows = Vec::from_iter((0..1000).map(|row| {
            [
                format!("parcel {row} came late and was wet"),
                format!("Firm {row} and Sons"),
                format!("a{row}-b1-c2-d3-e4-f5"),
                format!("the big red shop of town {}", row % 200),
            ]
        }));
        let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| Level(cell)))));
        let mut table = Table::new(&["note", "firm", "id", "shop"], &rows).unwrap();
        table.find_texts(&Options { categorical: vec!["Note".into()], ..Options::default() });
        assert!(!table.schema().has_text());
        table.find_texts(&Options::default());
        assert_eq!(table.detached().schema().text_columns(), [0]);
    }
}
