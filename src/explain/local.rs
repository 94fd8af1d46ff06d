//! Our own explainers: a search, then the sparsity pass, then the target's word on each result.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::space::Space;
use super::{Counterfactuals, Explainer, gradient, random, sparsity};
use crate::Result;
use crate::data::{Inputs, Schema, Table};
use crate::error::refuse;
use crate::support::numbers::{Count, Share};
use crate::support::rng;
use crate::target::{Opened, Target};

/// Rows are explained this many at a time. The size is fixed, so that no result depends on threads.
const CHUNK: usize = 250;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// By default `gradient` for our own models, and otherwise `random`.
    pub explainer: Option<Search>,
    /// Counterfactuals a row.
    pub k: Count<100>,
    pub freeze: Vec<String>,
    /// `COLUMN=LOW..HIGH`, or `COLUMN=A,B` for levels.
    pub range: Vec<String>,
    /// The quantile that bounds the changes which the sparsity pass undoes. Zero turns it off.
    pub sparsity: Share,
    pub gradient: gradient::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            explainer: None,
            k: Count(1),
            freeze: Vec::new(),
            range: Vec::new(),
            sparsity: Share(0.1),
            gradient: gradient::Options::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    Gradient,
    Random,
}

/// What an explainer knows of the data.
#[derive(Clone)]
pub enum Background {
    RangesAndLevels(Schema),
    TrainingRows(Table),
}

impl Background {
    pub fn schema(&self) -> &Schema {
        match self {
            Self::RangesAndLevels(schema) => schema,
            Self::TrainingRows(rows) => rows.schema(),
        }
    }
}

pub struct Local {
    target: Arc<Opened>,
    background: Schema,
    /// One for each column of the background. Only training rows give them.
    spreads: Option<Vec<sparsity::Spread>>,
    options: Options,
    fingerprint: String,
}

/// The rows that a search works on, and its means of asking about others.
pub struct Problem<'a> {
    pub rows: &'a Table,
    /// The target's answer to each.
    pub labels: &'a [String],
    pub space: &'a Space,
    pub k: usize,
    target: &'a dyn Target,
    evaluations: &'a AtomicU64,
}

/// A counterfactual in the making.
pub struct Candidate {
    /// The position of the row that it explains.
    pub row: usize,
    pub cells: Vec<f64>,
}

impl Problem<'_> {
    /// The target's answer to each candidate that differs from the answer to its row.
    pub fn judge(&self, candidates: &[Candidate]) -> Result<Vec<Option<String>>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        self.count(candidates.len());
        let cells = candidates.iter().flat_map(|candidate| &candidate.cells).copied().collect();
        let answers = self.target.answer(&Inputs::Table(self.rows.with_cells(cells)))?;
        let changed = |(label, candidate): (&str, &Candidate)| {
            (label != self.labels[candidate.row]).then(|| label.into())
        };
        Ok(answers.labels().zip(candidates).map(changed).collect())
    }

    pub fn count(&self, evaluations: usize) {
        self.evaluations.fetch_add(evaluations as u64, Ordering::Relaxed);
    }
}

impl Local {
    /// Checks the options against the target and the data. No query is spent.
    pub fn new(target: Arc<Opened>, background: &Background, options: &Options) -> Result<Self> {
        let search = match (options.explainer, target.model()) {
            (Some(Search::Gradient), None) => {
                refuse!("the gradient explainer needs a model from `mimetry train`; use --explainer random")
            }
            (Some(search), _) => search,
            (None, Some(_)) => Search::Gradient,
            (None, None) => Search::Random,
        };
        let options = Options { explainer: Some(search), ..options.clone() };
        let schema = background.schema().clone();
        Space::new(&schema, &schema, None, &options)?;
        let (spreads, fingerprint) = match background {
            Background::RangesAndLevels(_) => (None, "none".into()),
            Background::TrainingRows(rows) => {
                let fingerprint =
                    crate::data::Dataset { inputs: Inputs::Table(rows.clone()), labels: None }.fingerprint();
                (Some(sparsity::spreads(rows, options.sparsity.0)), fingerprint)
            }
        };
        Ok(Self { target, background: schema, spreads, options, fingerprint })
    }

    /// The options, with the default search filled in.
    pub fn options(&self) -> &Options {
        &self.options
    }

    fn solve(&self, problem: &Problem, seed: u64) -> Result<Vec<(Candidate, String)>> {
        let mut found = match (self.options.explainer, self.target.model()) {
            (Some(Search::Gradient), Some(model)) => {
                gradient::search(problem, model, &self.options.gradient)?
            }
            _ => random::search(problem, &mut rng::seeded(seed, "random explainer"))?,
        };
        sparsity::undo_small_changes(problem, &mut found)?;
        found.sort_by_key(|candidate| candidate.row);
        let labels = problem.judge(&found)?;
        let mut kept: Vec<(Candidate, String)> = Vec::new();
        for (candidate, label) in found.into_iter().zip(labels) {
            let mut same_row = kept.iter().rev().take_while(|(other, _)| other.row == candidate.row);
            let is_new = same_row.all(|(other, _)| other.cells != candidate.cells);
            kept.extend(label.filter(|_| is_new).map(|label| (candidate, label)));
        }

        Ok(kept)
    }
}

impl Explainer for Local {
    fn explain(&self, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        let all = rows.with_levels_of(&self.background)?;
        let space = Space::new(all.schema(), &self.background, self.spreads.as_deref(), &self.options)?;
        let evaluations = AtomicU64::new(all.len() as u64);
        let explain_from = |start: usize| {
            let rows = all.pick(start..all.len().min(start + CHUNK));
            let answers = self.target.answer(&Inputs::Table(rows.clone()))?;
            let labels: Vec<String> = answers.labels().map(String::from).collect();
            let (target, k) = (self.target.as_ref(), self.options.k.0);
            let problem =
                Problem { rows: &rows, labels: &labels, space: &space, k, target, evaluations: &evaluations };
            Ok((start, self.solve(&problem, seed.wrapping_add(start as u64))?))
        };
        let chunks: Vec<_> =
            (0..all.len()).into_par_iter().step_by(CHUNK).map(explain_from).collect::<Result<_>>()?;

        let (mut cells, mut explained, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for (start, found) in chunks {
            for (candidate, label) in found {
                cells.extend(candidate.cells);
                explained.push(start + candidate.row);
                labels.push(label);
            }
        }
        Ok(Counterfactuals {
            rows: all.with_cells(cells),
            explained,
            labels,
            evaluations: evaluations.into_inner(),
        })
    }

    /// The options are stored beside it, so it need only cover the training rows.
    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}
