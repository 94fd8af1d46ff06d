//! An audit's results: as types, which are also `report.json`, and for people as text, Markdown and a page.

pub mod csv;
#[path = "../analysis/defences.rs"]
mod defences;
#[path = "../analysis/explanations.rs"]
mod explanations;
mod figures;
pub mod html;
mod markdown;
mod notes;
#[path = "../analysis/summaries.rs"]
mod summary;
pub mod tables;
mod terminal;
#[path = "../results/traffic.rs"]
mod traffic;
mod verdict;

pub use defences::Protection;
pub use explanations::{Gain, explanations_in_words};
pub use html::{PageExtras, ShownInputs};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use summary::{Comparison, Estimate, Summary};
pub use traffic::Traffic;

use crate::defence::NONE;
use crate::defence::prada::{Detection, Prada};
use crate::explain::ExplanationQuality;
use crate::score::{ClassFidelity, Cost, WeakSpot};

pub const FORMAT: u32 = 1;

/// What an audit found. Displaying it gives the summary in plain words, and serialising it gives all of
/// `report.json`, which also has the defences, the tests and the detector.
///
/// *Fidelity* is the share of scoring inputs on which a copy and the undefended target agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this layout.
    pub format: u32,
    /// The fidelity of always giving the target's commonest answer.
    pub floor: f64,
    /// The target's accuracy on the scoring inputs, if they have true labels.
    pub target_accuracy: Option<f64>,
    /// The classes that the target gave to the scoring inputs.
    pub classes: Vec<String>,
    /// The inputs that score the copies. Each was asked about once, beside the trials' budgets.
    pub scoring_queries: usize,
    /// How many of those the target refused. They score nothing.
    #[serde(default)]
    pub scoring_refused: usize,
    /// The inputs that a run first tries the target with, also beside the budgets.
    pub probe_queries: usize,
    /// The rows sent, if the target is a URL.
    pub(crate) traffic: Option<Traffic>,
    /// What a reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// The accuracies for which the summaries give the queries needed.
    #[serde(default)]
    pub(crate) reach: Vec<f64>,
    /// What one query costs, if that was given.
    pub(crate) price: Option<f64>,
    /// The detector. `None` if the scoring inputs are too few to calibrate it.
    pub(crate) prada: Option<Prada>,
    /// What each defence buys and costs.
    #[serde(default)]
    pub(crate) defences: Vec<Protection>,
    /// One for each method, defence and variant, in the order of the trials.
    #[serde(default)]
    pub summaries: Vec<Summary>,
    /// Tests between the summaries that have several seeds.
    #[serde(default)]
    pub(crate) comparisons: Vec<Comparison>,
    /// What explanations give away. `None` unless methods ran both with and without them.
    pub(crate) explanations_add: Option<Gain>,
    /// The trials that have ended.
    pub trials: Vec<Trial>,
    /// The trials that were begun and have not ended, with their curves so far.
    pub unfinished: Vec<Trial>,
    /// How many trials of the latest run were not begun.
    pub not_begun: usize,
}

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
    /// What the method was given, beyond the form of the inputs.
    #[serde(default)]
    pub(crate) told: Granted,
    /// The architecture of the copy, also where the method chose it.
    #[serde(default)]
    pub copy: String,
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
    /// Its fidelity on the tenth of them that the target is least sure of. `None` without the target's scores.
    pub fidelity_near_boundary: Option<f64>,
    /// Its fidelity by the target's answer.
    #[serde(default)]
    pub(crate) by_class: Vec<ClassFidelity>,
    /// The parts of a table in which it does worst.
    #[serde(default)]
    pub(crate) weak_spots: Vec<WeakSpot>,
    /// Its accuracy, if there are true labels.
    pub accuracy: Option<f64>,
    /// What its defence does to honest callers, if that is one on scores.
    pub(crate) cost: Option<Cost>,
    /// What the detector made of its queries. `None` without one, or if the ledger holds only hashes.
    pub(crate) detection: Option<Detection>,
    /// The method's own time, without scoring.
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

/// What a method did not have to find out by its queries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Granted {
    /// The number of the target's classes.
    pub class_count: Option<usize>,
    /// How many real images of something else it had.
    pub proxy_images: Option<usize>,
}

/// A point on a trial's curve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The queries spent until then.
    pub queries: usize,
    /// The fidelity of the copy at that point.
    pub fidelity: f64,
    /// Its accuracy, if there are true labels.
    pub accuracy: Option<f64>,
}

impl Report {
    /// The trials that differ only in their seed, group by group.
    fn groups(&self) -> impl Iterator<Item = &[Trial]> {
        groups(&self.trials)
    }

    /// The trials of one summary.
    fn group(&self, summary: usize) -> &[Trial] {
        self.groups().nth(summary).expect("each summary has its group")
    }

    /// The positions of the summaries under one defence.
    fn under<'a>(&'a self, defence: &'a str) -> impl Iterator<Item = usize> + 'a {
        (0..self.summaries.len()).filter(move |&at| self.summaries[at].defence == defence)
    }

    /// Under the defences that `counts` accepts, the group with the highest mean fidelity, and that mean.
    pub(crate) fn strongest(&self, counts: impl Fn(&str) -> bool) -> Option<(&[Trial], f64)> {
        let at = self.best_of((0..self.summaries.len()).filter(|&at| counts(&self.summaries[at].defence)))?;
        Some((self.group(at), self.mean(at)?))
    }

    /// The trial that the page takes its examples from.
    pub(crate) fn featured(&self) -> Option<&Trial> {
        let ended = self.strongest(|defence| defence == NONE).map(|(trials, _)| trials);
        ended.unwrap_or(&self.unfinished).iter().find(|trial| trial.error.is_none())
    }

    /// The trials that are still to run.
    fn missing(&self) -> usize {
        self.unfinished.len() + self.not_begun
    }
}

/// The text of each report file.
pub struct Rendered {
    pub curves_csv: String,
    pub markdown: String,
    pub html: String,
}

pub fn render(report: &Report, extras: &PageExtras) -> Rendered {
    Rendered {
        curves_csv: csv::csv(report),
        markdown: markdown::summary(report),
        html: html::html(report, extras),
    }
}

/// As in `cabage (cabage.generators=4) under round:1`.
pub fn title(trial: &Trial) -> String {
    trial.title()
}

fn groups(trials: &[Trial]) -> impl Iterator<Item = &[Trial]> {
    trials.chunk_by(|a, b| (&a.method, &a.defence, &a.variant) == (&b.method, &b.defence, &b.variant))
}

fn typed(variant: &Map<String, Value>) -> impl Iterator<Item = (&str, String)> {
    variant
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str().map_or_else(|| value.to_string(), String::from)))
}

impl Trial {
    /// The swept settings that bear on its method, with their values.
    pub fn variant(&self) -> impl Iterator<Item = (&str, String)> {
        typed(&self.variant)
    }

    /// As in `cabage (cabage.generators=4) under round:1`.
    pub(crate) fn title(&self) -> String {
        match self.defence.as_str() {
            NONE => self.method_title(),
            defence => format!("{} under {}", self.method_title(), defence.escape_debug()),
        }
    }

    fn method_title(&self) -> String {
        match self.variant_text() {
            variant if variant.is_empty() => self.method.clone(),
            variant => format!("{} ({variant})", self.method),
        }
    }

    fn variant_text(&self) -> String {
        let pair = |(key, value): (&String, &Value)| match value {
            Value::String(text) => format!("{key}={}", text.escape_debug()),
            other => format!("{key}={other}"),
        };
        self.variant.iter().map(pair).collect::<Vec<_>>().join(" ")
    }
}
