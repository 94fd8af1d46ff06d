//! Counting the words of a text, or its pairs of neighbouring words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::data::words;

const MOST_TERMS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// How many words a term has.
    pub length: usize,
    /// In order. The words of a term have a space between them.
    pub terms: Vec<String>,
}

impl Vocabulary {
    /// The terms that are in the most `texts`. A pair must be in two.
    pub fn of(texts: &[String], length: usize) -> Self {
        let mut counts = BTreeMap::new();
        for text in texts {
            for term in BTreeSet::from_iter(terms(text, length)) {
                *counts.entry(term).or_insert(0) += 1;
            }
        }
        let mut commonest = Vec::from_iter(counts.into_iter().filter(|&(_, count)| count >= length));
        commonest.sort_by_key(|&(_, count)| Reverse(count));
        let mut terms = Vec::from_iter(commonest.into_iter().take(MOST_TERMS).map(|(term, _)| term));
        terms.sort();
        Self { length, terms }
    }

    /// `[texts, terms]`
    pub fn count(&self, texts: &[String]) -> Vec<f32> {
        let mut counts = vec![0.0; texts.len() * self.terms.len()];
        for (text, counts) in texts.iter().zip(counts.chunks_mut(self.terms.len())) {
            for position in
                terms(text, self.length).iter().filter_map(|term| self.terms.binary_search(term).ok())
            {
                counts[position] += 1.0;
            }
        }
        counts
    }
}

fn terms(text: &str, length: usize) -> Vec<String> {
    words(text).windows(length).map(|words| words.join(" ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_recurring_pairs_are_counted() {
        let texts = ["Not good, not good", "not GOOD at all", ""].map(String::from);
        let single = Vocabulary::of(&texts, 1);
        assert_eq!(single.terms, ["all", "at", "good", "not"]);
        assert_eq!(single.count(&texts), [[0.0, 0.0, 2.0, 2.0], [1.0; 4], [0.0; 4]].as_flattened());
        let pairs = Vocabulary::of(&texts, 2);
        assert_eq!((pairs.count(&texts), pairs.terms), (vec![2.0, 1.0, 0.0], vec!["not good".to_owned()]));
    }
}
