//! Reading data to suit a target, so that it is asked what the user's data says.

use std::path::Path;

use super::doubts::Doubts;
use super::open::Source;
use super::{Metered, OpenedTarget, Purpose, RowCounts};
use crate::data::{self, Column, Dataset, Domain, Inputs, Part, Table, Written};
use crate::model::Input;
use crate::support::numbers::percent;
use crate::support::{files, names};
use crate::{Error, Result};

/// An audit stops if a column has this share of common levels that the target does not know.
const MOST_UNKNOWN: f64 = 0.2;

pub struct Loaded {
    pub data: Dataset,
    /// The rows that the target was asked about, to settle what a file's text leaves open.
    pub queries: usize,
}

impl OpenedTarget {
    /// Reads data with the columns, types and spellings that the target takes, and checks that it fits.
    pub fn load(&self, path: &Path, part: Part, options: &data::Options) -> Result<Dataset> {
        Ok(self.load_counting(path, part, options, true)?.data)
    }

    /// As [`Self::load`]. Unless it `may_ask` the target, each doubt is settled in the usual way.
    pub fn load_counting(
        &self,
        path: &Path,
        part: Part,
        options: &data::Options,
        may_ask: bool,
    ) -> Result<Loaded> {
        let Written { dataset: mut data, is_loose, numbers_as_text, strings } =
            data::load_as_written(path, part, options, &self.input_spec())?;
        if let Inputs::Table(table) = &mut data.inputs {
            if let Some(Input::Table(trained)) = self.model().map(|model| &model.input) {
                trained.text_columns().into_iter().for_each(|column| table.mark_as_text(column));
            }
            *table = table.respelt(|column| self.spelling_of(table, column));
        }
        if let Some(endpoint) = self.endpoint() {
            endpoint.learn_from(&data, &strings);
        }
        let mut queries = 0;
        if let Inputs::Table(table) = &mut data.inputs {
            if is_loose {
                let open_columns: Vec<usize> = table
                    .columns_of_levels()
                    .filter(|&column| self.spelling_of(table, column).is_none())
                    .collect();
                // The run folder is not ours yet, so a service's rows are counted elsewhere for now.
                let scratch = files::scratch_folder()?;
                let row_counts = scratch.path().join("rows");
                let target = Metered::new(self, &row_counts, &scratch.path().join("replies"))?;
                let mut doubts = Doubts::new(&target, options, may_ask);
                let settled = doubts.settle(table.clone(), &open_columns, &numbers_as_text);
                *table = settled.map_err(|error| match error {
                    Error::Input(cause) => Error::in_file(path, cause),
                    other => other,
                })?;
                queries = match self.endpoint() {
                    Some(_) => {
                        RowCounts::sums(&row_counts)?.get(&Purpose::Sent).map_or(0, |&rows| rows as usize)
                    }
                    None => doubts.queries,
                };
            }
            table.warn_of_lookalikes();
            if let Some(Input::Table(trained)) = self.model().map(|model| &model.input) {
                let warnings = table.find_dates_for(trained, options);
                for warning in warnings.map_err(|cause| Error::in_file(path, cause))? {
                    tracing::warn!("{warning}");
                }
            }
        }
        self.check(path, &data.inputs)?;
        Ok(Loaded { data, queries })
    }

    /// The levels of a column as the target's file spells them, if it does.
    fn spelling_of(&self, table: &Table, column: usize) -> Option<&[String]> {
        let Column { name, is_text: false, .. } = &table.schema().columns[column] else { return None };
        match &self.source {
            Source::Saved(saved) => {
                let Input::Table(schema) = &saved.model.input else { return None };
                match &schema.columns[schema.position_near(name, column).ok()?].domain {
                    Domain::Categorical { levels } => Some(levels),
                    Domain::Numeric { .. } => None,
                }
            }
            Source::Onnx(onnx) => onnx.known_levels(name, table.levels(column)),
            Source::Endpoint(_) | Source::Custom(_) => None,
        }
    }

    /// The levels of a column that the target is known to tell apart.
    pub fn known_levels(&self, table: &Table, column: usize) -> Option<&[String]> {
        match &self.source {
            Source::Custom(custom) => {
                custom.known_levels.get(&table.schema().columns[column].name).map(Vec::as_slice)
            }
            _ => self.spelling_of(table, column),
        }
    }

    /// Says which column mostly holds levels that the target does not know, if one does.
    /// Rare levels do not count, since new rows of a column such as a town always bring some.
    pub fn many_unknown_levels(&self, table: &Table) -> Option<String> {
        let least_common = (table.len() / 100).max(5);
        (0..table.width()).find_map(|column| {
            let levels = table.levels(column);
            let known = self.known_levels(table, column).filter(|_| !levels.is_empty())?;
            let mut counts = vec![0; levels.len()];
            for level in table.column(column) {
                counts[level as usize] += 1;
            }
            let is_unknown = |&level: &usize| {
                counts[level] >= least_common
                    && !names::means_missing(&levels[level])
                    && !known.contains(&levels[level])
            };
            let unknown: Vec<usize> = (0..levels.len()).filter(is_unknown).collect();
            let share = unknown.iter().map(|&level| counts[level]).sum::<usize>() as f64 / table.len() as f64;
            (share > MOST_UNKNOWN).then(|| {
                format!(
                    "{} of column {:?} holds levels that the target does not know ({}), where it knows {}; \
                     spell them as it does, and check that the columns are in its order (--columns)",
                    percent(share),
                    table.schema().columns[column].name,
                    names::list(&Vec::from_iter(unknown.iter().map(|&level| &levels[level]))),
                    names::list(known),
                )
            })
        })
    }
}
