//! Fitting a model to the rows of a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use burn::tensor::Device;
use rayon::prelude::*;

use super::blend::Blend;
use super::candidate::Candidate;
use super::recipe::Recipe;
use super::samples::{Samples, pick_rows};
use super::targets::Targets;
use crate::Result;
use crate::model::{Arch, Input, Member, Model, Readout, View, ViewName, Views};

/// Larger examples are fitted one candidate at a time, so that their memory does not grow with the threads.
const MOST_CELLS_SIDE_BY_SIDE: usize = 4_000_000;

/// Rows, and what a model should say of each.
pub struct Examples {
    /// `[rows, columns]`, as [`Schema::cells_of`](crate::data::Schema::cells_of) gives them.
    pub cells: Vec<f64>,
    pub targets: Targets,
}

impl Examples {
    pub fn pick(&self, rows: &[usize]) -> Self {
        let cells = pick_rows(&self.cells, self.cells.len() / self.targets.len(), rows);
        Self { cells, targets: self.targets.pick(rows) }
    }

    /// Does `work` on each of `items`, side by side if the examples are small.
    pub(super) fn map<T: Sync, U: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        if self.cells.len() > MOST_CELLS_SIDE_BY_SIDE {
            items.iter().map(work).inspect(|_| mimetry_kernels::trim_heap()).collect()
        } else {
            items.par_iter().map(&work).collect()
        }
    }
}

pub struct TableFitter<'a> {
    pub views: &'a Views,
    pub recipe: &'a Recipe,
    pub device: &'a Device,
    pub seed: u64,
}

/// The examples in each view that was asked for, so that candidates share the encoding.
pub(super) struct Encoded<'a> {
    examples: &'a Examples,
    by_view: BTreeMap<ViewName, (Arc<View>, Arc<Vec<f32>>)>,
}

impl<'a> Encoded<'a> {
    pub fn new(examples: &'a Examples) -> Self {
        Self { examples, by_view: BTreeMap::new() }
    }

    /// What a candidate learns from, and what turns its outputs into answers.
    pub fn samples(&mut self, views: &Views, candidate: &Candidate) -> (Samples, Readout) {
        let cells = &self.examples.cells;
        let (view, encoded) = self.by_view.entry(candidate.view).or_insert_with(|| {
            let view = views.get(candidate.view, cells);
            let encoded = Arc::new(view.encode(cells));
            (view, encoded)
        });
        let (targets, readout) = self.examples.targets.in_form(candidate.form);
        (Samples { view: Arc::clone(view), encoded: Arc::clone(encoded), targets }, readout)
    }
}

impl TableFitter<'_> {
    pub fn fit_one(&self, arch: Arch, view: ViewName, examples: &Examples) -> Result<Model> {
        self.fit(&Blend::of_one(Candidate::new(arch, view)), examples)
    }

    pub fn fit(&self, blend: &Blend, examples: &Examples) -> Result<Model> {
        let mut encoded = Encoded::new(examples);
        let parts: Vec<_> =
            blend.parts.iter().map(|part| (part, encoded.samples(self.views, &part.candidate))).collect();
        let members = examples.map(&parts, |(part, (samples, readout))| {
            Ok(Member {
                view: Some(Arc::clone(&samples.view)),
                function: part.candidate.learn(samples, self.recipe, self.device, self.seed)?,
                readout: Readout { scale: readout.scale * part.confidence, ..*readout },
                weight: part.weight,
            })
        })?;
        let input = Input::Table(self.views.schema().clone());
        Ok(Model { input, output: examples.targets.output.clone(), members, head: None })
    }
}
