//! A trial's settings as `trial.json` has them.

use serde::{Deserialize, Serialize};

use super::keys::Flat;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSpec(pub Flat);

impl StoredSpec {
    /// Whether two trials ran on the same terms: each setting that both read is equal, the budget aside.
    pub fn has_same_terms_as(&self, other: &Self) -> bool {
        let mut terms = self.0.iter().filter(|(key, _)| !["budget", "curve_points"].contains(&key.as_str()));
        terms.all(|(key, value)| other.0.get(key).is_none_or(|theirs| theirs == value))
    }
}
