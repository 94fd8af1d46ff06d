//! Learning from more examples than there is time for. A random sample shows the whole, and the rows on which
//! its copy is least sure fill in the boundary.

use rand::seq::index;

use super::blend::Blend;
use super::table::{Examples, TableFitter};
use crate::Result;
use crate::model::Output;
use crate::support::numbers::leader;
use crate::support::rng;

/// Up to so many examples are all learned. Of more, half as many are a random sample.
pub const MOST_LEARNED: usize = 10_000;
/// The other half is sought among so many.
const MOST_SEARCHED: usize = 100_000;
const PREDICTED_AT_A_TIME: usize = 2000;

impl TableFitter<'_> {
    /// What to choose a blend on, if the examples are too many.
    pub fn sample(&self, examples: &Examples) -> Option<Examples> {
        Some(examples.pick(&self.shuffled_rows(examples)?[..MOST_LEARNED / 2]))
    }

    pub fn thin(&self, blend: &Blend, examples: Examples) -> Result<Examples> {
        let Some(rows) = self.shuffled_rows(&examples) else { return Ok(examples) };
        let Output::Classes(classes) = &examples.targets.output else {
            return Ok(examples.pick(&rows[..MOST_LEARNED]));
        };
        let (sample, others) = rows.split_at(MOST_LEARNED / 2);
        let copy = self.fit(blend, &examples.pick(sample))?;
        let mut by_lead = Vec::new();
        for rows in others.chunks(PREDICTED_AT_A_TIME) {
            let guesses = copy.predict_cells(&examples.pick(rows).cells)?;
            let guesses = Vec::from_iter(guesses.into_iter().map(|guess| guess as f32));
            by_lead.extend(guesses.chunks(classes.len()).map(|guess| leader(guess).1).zip(rows));
        }
        by_lead.sort_by(|a, b| a.0.total_cmp(&b.0));
        let least_sure = by_lead.into_iter().map(|(_, row)| row);
        Ok(examples.pick(&Vec::from_iter(sample.iter().chain(least_sure).take(MOST_LEARNED).copied())))
    }

    /// `None` if all the examples can be learned.
    fn shuffled_rows(&self, examples: &Examples) -> Option<Vec<usize>> {
        let count = examples.targets.len();
        let rng = &mut rng::seeded(self.seed, "thinning");
        (count > MOST_LEARNED).then(|| index::sample(rng, count, count.min(MOST_SEARCHED)).into_vec())
    }
}
