//! An audit's results as a whole, which is `report.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Client, Comparison, FORMAT, Focus, Gain, Gate, NoQueries, Protection, Sign, Summary, Traffic, Trial,
    Verdict, WatermarkReport,
};
use crate::defence::prada::Prada;
use crate::settings::StoredSpec;

/// What an audit found. Displaying it gives the summary in plain words, and serialising it gives all of
/// `report.json`, which also has the defences, the tests and the detector.
///
/// *Fidelity* is the share of scoring inputs on which a copy and the undefended target agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the format of `report.json`.
    pub format: u32,
    /// Whether the target can be copied. `None` only in a `report.json` from before that was stored.
    pub verdict: Option<Verdict>,
    /// What to do about it, as sentences.
    #[serde(default)]
    pub advice: Vec<String>,
    /// The gates that were set for this report.
    #[serde(default)]
    pub(crate) gates: Vec<Gate>,
    /// `None` without true labels.
    pub(crate) no_queries: Option<NoQueries>,
    /// With `--log-by` or `--log-time`, the log's clients, the best copy first.
    #[serde(default)]
    pub(crate) clients: Vec<Client>,
    /// The fidelity of always giving the target's commonest answer, or for a regressor the best constant.
    pub floor: f64,
    /// For a regressor, how far a copy's number may lie from the target's and still agree with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    /// The class that matters, if one does.
    pub(crate) focus: Option<Focus>,
    /// The target's accuracy on the scoring inputs, if they have true labels.
    pub target_accuracy: Option<f64>,
    /// The classes that the target gave to the scoring inputs.
    pub classes: Vec<String>,
    /// The inputs that score the copies. Each was asked about once, outside the trials' budgets.
    pub scoring_queries: usize,
    /// How many of those the target refused. They score nothing.
    #[serde(default)]
    pub scoring_refused: usize,
    /// The inputs with which a run first tries out the target. They too are outside the budgets.
    pub probe_queries: usize,
    /// The rows sent, if the target is a URL.
    pub(crate) traffic: Option<Traffic>,
    /// What a reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// What would leave a low figure unearned.
    #[serde(default)]
    pub(crate) signs: Vec<Sign>,
    /// The accuracies for which the summaries give the queries needed.
    #[serde(default)]
    pub(crate) reach: Vec<f64>,
    /// What one query costs, if that was given.
    pub(crate) price: Option<f64>,
    /// How many queries an honest client makes, if that was given.
    pub(crate) honest_queries: Option<usize>,
    /// The detector. `None` if the scoring inputs are too few to calibrate it.
    pub(crate) prada: Option<Prada>,
    /// What each defence buys and costs.
    #[serde(default)]
    pub(crate) defences: Vec<Protection>,
    /// What each defence that has the watermark changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) watermarks: Vec<WatermarkReport>,
    /// One for each method, revision, defence and variant, in the order of the trials.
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
    /// The settings of the trials, kept so that the report can be analysed again after a caller edits it.
    #[serde(skip)]
    pub(crate) specs: SpecsByTrial,
}

impl Report {
    /// A report in today's format with nothing in it, to be filled with `Report { floor, ..Report::empty() }`.
    pub(crate) fn empty() -> Self {
        Self {
            format: FORMAT,
            verdict: None,
            advice: Vec::new(),
            gates: Vec::new(),
            no_queries: None,
            clients: Vec::new(),
            floor: 0.0,
            tolerance: None,
            focus: None,
            target_accuracy: None,
            classes: Vec::new(),
            scoring_queries: 0,
            scoring_refused: 0,
            probe_queries: 0,
            traffic: None,
            warnings: Vec::new(),
            signs: Vec::new(),
            reach: Vec::new(),
            price: None,
            honest_queries: None,
            prada: None,
            defences: Vec::new(),
            watermarks: Vec::new(),
            summaries: Vec::new(),
            comparisons: Vec::new(),
            explanations_add: None,
            trials: Vec::new(),
            unfinished: Vec::new(),
            not_begun: 0,
            specs: SpecsByTrial::default(),
        }
    }
}

/// Each trial's settings, by the trial's name. A report that was read from `report.json` has none.
#[derive(Clone, Debug, Default)]
pub struct SpecsByTrial(pub BTreeMap<String, StoredSpec>);

/// The settings are not stored with a report, and it must equal itself once it is saved and read again.
impl PartialEq for SpecsByTrial {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
