//! Comparing a table's levels with those that the encoders in a model's graph know.

use std::collections::BTreeSet;

use super::Onnx;
use crate::data::{Column, Domain, Table};
use crate::support::names;

/// How well an encoder's levels match a column's. An earlier field counts before a later one.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    /// The levels that it knows in any spelling.
    matched: usize,
    /// Of those, the ones that it spells the same.
    identical: usize,
    /// Of those matched, the ones that are words on both sides or on neither, unlike `True` and `1`.
    both_words_or_neither: usize,
}

impl Likeness {
    fn of(known: &[String], levels: &[String]) -> Self {
        let is_word = |level: &str| level.starts_with(char::is_alphabetic);
        let mut likeness = Self::default();
        for (level, position) in levels.iter().zip(names::find_levels(known, levels)) {
            let Some(position) = position else { continue };
            likeness.matched += 1;
            likeness.identical += usize::from(known[position] == *level);
            likeness.both_words_or_neither += usize::from(is_word(&known[position]) == is_word(level));
        }
        likeness
    }
}

impl Onnx {
    /// The levels of the encoder that `column` goes to: of those that its input reaches, the one that knows most of `levels`.
    pub fn known_levels(&self, column: &str, levels: &[String]) -> Option<&[String]> {
        let input = self.inputs.input_for(column).filter(|input| input.takes_text())?;
        // An imputer lists only the missing value.
        let encoders =
            input.categories.iter().filter(|known| !known.iter().all(|level| names::means_missing(level)));
        encoders.map(Vec::as_slice).max_by_key(|known| Likeness::of(known, levels))
    }

    /// An encoder may take a level that it never saw as no level, and say nothing.
    pub(super) fn warn_of_unknown_levels(&self, table: &Table) {
        for (position, Column { name, domain, .. }) in table.schema().columns.iter().enumerate() {
            let Some(input) = self.inputs.input_for(name).filter(|input| !input.categories.is_empty()) else {
                continue;
            };
            match domain {
                Domain::Categorical { levels } => {
                    let known: BTreeSet<&String> = input.categories.iter().flatten().collect();
                    let takes_missing = known.iter().any(|level| names::means_missing(level));
                    let is_known = |level: &String| {
                        known.contains(level) || takes_missing && names::means_missing(level)
                    };
                    let unknown: Vec<&String> = levels.iter().filter(|level| !is_known(level)).collect();
                    if input.takes_text() && !unknown.is_empty() {
                        tracing::warn!("the model never saw {} in column {name:?}", names::list(&unknown));
                    }
                }
                Domain::Numeric { .. } => {
                    let values: BTreeSet<String> =
                        table.column(position).map(|value| value.to_string()).collect();
                    if input.categories.iter().any(|known| values == known.iter().cloned().collect()) {
                        tracing::warn!(
                            "the model seems to take column {name:?} as levels; pass it to --categorical"
                        );
                    }
                }
            }
        }
    }
}
