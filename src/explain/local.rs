//! Our own explainers: a search, then the sparsity pass, then the target's word on each result.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::distance::{self, Spread};
use super::problem::{Candidate, Problem};
use super::space::Space;
use super::{Counterfactuals, genetic, gradient, kdtree, nearest, random, sparsity};
use crate::Result;
use crate::data::{Dataset, Inputs, Schema, Table, row_key};
use crate::error::refuse;
use crate::model::Dense;
use crate::support::checked::{Count, Share};
use crate::support::rng;
use crate::support::setting_types::Repeatable;
use crate::target::{Answers, Metered, Target, TargetInfo};

/// Rows are explained this many at a time. The size is fixed, so that no result depends on threads.
const CHUNK: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// By default `gradient` for our own networks, and otherwise `random`.
    pub explainer: Option<Search>,
    /// Counterfactuals a row.
    pub k: Count<100>,
    pub freeze: Vec<String>,
    /// `COLUMN=LOW..HIGH`, or `COLUMN=A,B` for levels.
    pub range: Repeatable,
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
            range: Repeatable::default(),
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
    Genetic,
    Kdtree,
    Nearest,
    /// The service's own.
    Remote,
}

/// What an explainer knows of the data.
#[derive(Clone, Copy)]
pub enum Background<'a> {
    /// Of these rows it keeps only the ranges and levels.
    RangesAndLevels(&'a Table),
    TrainingRows(&'a Table),
}

pub struct Local {
    /// The target, where it has a gradient.
    network: Option<Dense>,
    search: Search,
    background: Schema,
    /// The background without its identifiers and rare levels.
    usual: Schema,
    /// One for each column of the background. Only training rows give them.
    spreads: Option<Vec<Spread>>,
    /// The distinct training rows for a search that starts from them, and the target's answers once it has.
    training: Option<(Table, OnceLock<Vec<String>>)>,
    options: Options,
    fingerprint: String,
}

impl Local {
    /// Checks the options against the target and the data. No query is spent.
    pub fn new(target: &TargetInfo, background: Background, options: &Options) -> Result<Self> {
        let (rows, training) = match background {
            Background::RangesAndLevels(rows) => (rows, None),
            Background::TrainingRows(rows) => (rows, Some(rows)),
        };
        let network = target.model.as_ref().and_then(|model| Dense::of(model));
        let search =
            options.explainer.unwrap_or(if network.is_some() { Search::Gradient } else { Search::Random });
        match search {
            Search::Gradient if network.is_none() => refuse!(
                "the target has no gradient, which only a network from `mimetry train` has, without --threshold; use --explainer random, genetic, kdtree or nearest"
            ),
            Search::Kdtree if training.is_none() => refuse!(
                "the kdtree explainer needs the target's training rows; give an audit --train-data, and `explain` no --ranges-only"
            ),
            _ => {}
        }
        let options = Options { explainer: Some(search), ..options.clone() };
        let background = rows.schema().clone();
        let usual = rows.model_schema();
        Space::new(&background, &usual, &options)?;

        let fingerprint =
            |rows: &Table| Dataset { inputs: Inputs::Table(rows.clone()), labels: None }.fingerprint();
        let distinct = |rows: &Table| {
            let mut seen = HashSet::new();
            let first_of_their_kind = (0..rows.len()).filter(|&row| seen.insert(row_key(rows.row(row))));
            (rows.pick(first_of_their_kind), OnceLock::new())
        };
        Ok(Self {
            spreads: training.map(|rows| distance::spreads(rows, options.sparsity.0)),
            fingerprint: training.map_or("none".into(), fingerprint),
            training: training.filter(|_| !matches!(search, Search::Gradient | Search::Random)).map(distinct),
            network,
            search,
            background,
            usual,
            options,
        })
    }

    /// The options, with the default search filled in.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// A row that the target refuses gets an empty label.
    fn labels_of(answers: &Answers) -> Vec<String> {
        answers.each_label().map(|label| label.unwrap_or_default().into()).collect()
    }

    /// The training rows under the schema of `like`, and their answers.
    fn training(&self, target: &Metered, like: &Table) -> Result<Option<(Table, &[String])>> {
        let Some((rows, labels)) = &self.training else { return Ok(None) };
        let labels = match labels.get() {
            Some(known) => known,
            None => {
                let answers = target.answer_training_rows(&Inputs::Table(rows.clone()))?;
                labels.get_or_init(|| Self::labels_of(&answers))
            }
        };
        let mut converted = like.pick([]);
        converted.append(rows)?;
        Ok(Some((converted, labels)))
    }

    fn solve(&self, target: &Metered, problem: &Problem, seed: u64) -> Result<Vec<(Candidate, String)>> {
        let rng = &mut rng::seeded(seed, "explainer");
        let mut found = match self.search {
            Search::Gradient => {
                let (model, network) =
                    target.opened().model().zip(self.network.as_ref()).expect("`new` checked");
                gradient::search(problem, model, network, &self.options.gradient)
            }
            Search::Random => problem.each_row(|row| random::search(problem, row, rng)),
            Search::Genetic => problem.each_row(|row| genetic::search(problem, row, rng)),
            Search::Kdtree => problem.each_row(|row| Ok(kdtree::search(problem, row))),
            Search::Nearest => nearest::search(problem, rng),
            Search::Remote => unreachable!("that is no search of ours"),
        }?;
        problem.mend(&mut found);
        found.sort_by_key(|candidate| candidate.row);
        let mut sparse = found.clone();
        sparsity::undo_small_changes(problem, &mut sparse)?;
        // Where the pass makes two of a row's counterfactuals one, the second stays as it was.
        let mut seen = HashSet::new();
        let mut is_new = |candidate: &Candidate| seen.insert((candidate.row, row_key(&candidate.cells)));
        let mut kept = Vec::new();
        for (sparse, original) in sparse.into_iter().zip(found) {
            if is_new(&sparse) {
                kept.push(sparse);
            } else if is_new(&original) {
                kept.push(original);
            }
        }
        let labels = problem.new_labels(&kept)?;
        Ok(kept.into_iter().zip(labels).filter_map(|(candidate, label)| Some((candidate, label?))).collect())
    }

    /// `target` is the one that it was made for.
    pub fn explain(&self, target: &Metered, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        let all = rows.with_levels_of(&self.background)?.with_structure_of(&self.background);
        let mut space = Space::new(all.schema(), &self.usual, &self.options)?;
        if let Some(spreads) = &self.spreads {
            let spread = |name: &str| Ok(spreads[self.background.position(name)?]);
            space.take_spreads(all.columns().into_iter().map(spread).collect::<Result<_>>()?);
        }
        let training = self.training(target, &all)?;
        let evaluations = AtomicU64::new(all.len() as u64);
        let explain_from = |start: usize| {
            let rows = all.pick(start..all.len().min(start + CHUNK));
            let problem = Problem {
                rows: &rows,
                labels: &Self::labels_of(&target.answer(&Inputs::Table(rows.clone()))?),
                training: training.as_ref().map(|(rows, labels)| (rows, *labels)),
                space: &space,
                k: self.options.k.0,
                target,
                evaluations: &evaluations,
            };
            Ok((start, self.solve(target, &problem, seed.wrapping_add(start as u64))?))
        };
        let chunks: Vec<_> =
            (0..all.len()).into_par_iter().step_by(CHUNK).map(explain_from).collect::<Result<_>>()?;

        let mut cells = Vec::new();
        let mut explained = Vec::new();
        let mut labels = Vec::new();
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

    /// A hash of the training rows. The options need no place in it, since a trial records those too.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}
