//! DAWN (Szyller, Atli, Marchal and Asokan, 2021; arXiv:1906.00830): a watermark of wrong labels.
//!
//! A keyed hash of the input marks a few queries, which always get the same wrong label. A copy that has learned its
//! queries by heart repeats those. The paper's binomial test gives an innocent model a chance of one in the number of
//! classes, which fails near a boundary. So the marked queries are compared with the others, by Fisher's exact test.

use rand::RngExt;
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::guard::Randomness;

/// What the key says of one input.
pub struct Draw {
    pub is_marked: bool,
    /// The label that it gets if it is marked.
    pub wrong: usize,
}

impl Draw {
    pub fn new(randomness: Randomness, input: blake3::Hash, label: usize, classes: usize, rate: f64) -> Self {
        let mut rng = randomness.keyed_to(&[b"dawn", &input.as_bytes()[..]].concat());
        let is_marked = rng.random_bool(rate);
        Self { is_marked, wrong: (label + rng.random_range(1..classes.max(2))) % classes }
    }
}

/// Each of `queries` says whether it was marked, and whether the suspect gives it the wrong label.
pub fn p(queries: &[(bool, bool)]) -> f64 {
    let count = |holds: fn(&&(bool, bool)) -> bool| queries.iter().filter(holds).count() as u64;
    let Some(fewer_hits) = count(|query| query.0 && query.1).checked_sub(1) else { return 1.0 };
    let by_chance = Hypergeometric::new(queries.len() as u64, count(|query| query.1), count(|query| query.0));
    by_chance.map_or(1.0, |hits| hits.sf(fewer_hits).clamp(f64::MIN_POSITIVE, 1.0))
}

#[cfg(test)]
mod tests {
    /// From SciPy's `fisher_exact([[4, 2], [30, 964]], alternative="greater")`.
    #[test]
    fn the_test_matches_scipy() {
        let cells = [((true, true), 4), ((true, false), 2), ((false, true), 30), ((false, false), 964)];
        let queries: Vec<_> = cells.into_iter().flat_map(|(query, count)| vec![query; count]).collect();
        assert!((super::p(&queries) / 1.59963376e-05 - 1.0).abs() < 1e-6);
        assert_eq!(super::p(&queries[4..]), 1.0);
    }
}
