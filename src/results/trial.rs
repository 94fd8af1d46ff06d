//! The result of one trial, as `trial.json` and `report.json` have it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::FocusScore;
use crate::defence::prada::Detection;
use crate::explain::ExplanationQuality;
use crate::method::Held;
use crate::score::{ClassFidelity, Cost, HeldOut, WeakSpot};

/// One method's attempt, on one seed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The name of its folder, under the run folder's `trials`.
    #[serde(default)]
    pub name: String,
    /// The method's name.
    pub method: String,
    /// What stood between the target and the method, as it was typed, or `none`.
    pub defence: String,
    /// The values of the swept settings that bear on this method. Under a defence on scores,
    /// the run on labels alone also has `answers`.
    pub(crate) variant: Map<String, Value>,
    /// The revision of the method that ran it.
    #[serde(default, skip_serializing_if = "Revision::is_first")]
    pub(crate) revision: Revision,
    /// The source of all the trial's randomness.
    pub seed: u64,
    /// The name of the trial whose queries and result it shares, because it would have got the very same answers.
    pub same_as: Option<String>,
    /// What the method was given, beyond what the inputs look like.
    #[serde(default)]
    pub(crate) told: Granted,
    /// The architecture of the copy, also where the method chose it.
    #[serde(default)]
    pub copy: String,
    /// What a copy of a table is blended from, the heaviest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) blend: Vec<Ingredient>,
    /// The queries spent.
    pub queries: usize,
    /// How many of those the target refused.
    #[serde(default)]
    pub refused: usize,
    /// The copy's fidelity. `None` if there is no copy.
    pub fidelity: Option<f64>,
    /// Its fidelity without the scoring inputs that equal a query or a counterfactual. `None` if that leaves none.
    pub fidelity_unseen: Option<f64>,
    /// The 95% interval of its fidelity over the scoring inputs.
    pub fidelity_interval: Option<[f64; 2]>,
    /// Its fidelity on the tenth of the scoring inputs that the target is least sure of. `None` without the target's scores.
    pub fidelity_near_boundary: Option<f64>,
    /// Its fidelity for each class that the target gave.
    #[serde(default)]
    pub(crate) by_class: Vec<ClassFidelity>,
    /// The parts of a table in which it does worst.
    #[serde(default)]
    pub(crate) weak_spots: Vec<WeakSpot>,
    /// Its accuracy, if there are true labels.
    pub accuracy: Option<f64>,
    /// For a regressor, the share of the variance of the target's answers that the copy explains.
    pub r2: Option<f64>,
    /// How well it finds the class in focus.
    pub(crate) focus: Option<FocusScore>,
    /// What its defence does to honest callers, if that is one on scores.
    pub(crate) cost: Option<Cost>,
    /// The p-value of a test for its defence's mark in the copy, if that leaves one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark_p: Option<f64>,
    /// What the detector made of its queries. `None` without one, or if the ledger holds only hashes.
    pub(crate) detection: Option<Detection>,
    /// The processor time of the method's own work, over all its threads. The target's and the scoring's is left out.
    pub seconds: f64,
    /// The copy's quality as the queries add up. It ends with the final copy.
    pub curve: Vec<Point>,
    /// How many classes the method came to know.
    pub classes_found: usize,
    /// What the explainer gave, if the method used it.
    pub(crate) explanations: Option<ExplanationQuality>,
    /// What the method has to say of its result.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Why an ended trial has no copy.
    pub error: Option<String>,
}

impl Trial {
    /// The swept settings that bear on its method, with their values.
    pub fn variant(&self) -> impl Iterator<Item = (&str, String)> {
        values_as_text(&self.variant)
    }
}

/// Each key of a variant, with its value as the user would type it.
pub(super) fn values_as_text(variant: &Map<String, Value>) -> impl Iterator<Item = (&str, String)> {
    variant.iter().map(|(key, value)| match value {
        Value::String(text) => (key.as_str(), text.clone()),
        other => (key.as_str(), other.to_string()),
    })
}

/// A method's revision rises with each change that alters its results. Files leave out the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub u32);

impl Default for Revision {
    fn default() -> Self {
        Self(1)
    }
}

impl Revision {
    pub fn is_first(&self) -> bool {
        *self == Self::default()
    }
}

/// One member of a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ingredient {
    /// Its architecture.
    pub copy: String,
    pub view: String,
    /// Its share of the vote.
    pub weight: f64,
}

/// What a method did not have to find out by its queries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Granted {
    /// The number of the target's classes.
    pub class_count: Option<usize>,
    /// How many real images of something else it had.
    pub proxy_images: Option<usize>,
    /// What real data it held. `None` in a record from before that was stored.
    pub held: Option<Held>,
    /// The name of the pretrained network that it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoder: Option<String>,
}

/// A point on a trial's curve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The queries spent until then.
    pub queries: usize,
    /// The fidelity of the copy at that point.
    pub fidelity: f64,
    /// Its accuracy, if there are true labels.
    pub accuracy: Option<f64>,
    /// As in [`Trial`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark_p: Option<f64>,
    /// What the verdict rests on. `None` in a record from before that was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) held_out: Option<HeldOut>,
}
