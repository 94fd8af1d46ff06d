//! The copies' own learners, for rows whose answers are all at hand: true labels, or one client's part of a log.

use super::TableTask;
use super::texts::{TextLearner, UsualCopy};
use super::transfer_set::{Answer, targets};
use crate::Result;
use crate::data::Table;
use crate::method::Task;
use crate::model::fit::blend::Blend;
use crate::model::fit::table::{Examples, TableFitter};
use crate::model::fit::targets::Origin;
use crate::model::{CopyChoice, Model, Recipe};
use crate::target::Answers;

pub struct TableLearner {
    task: TableTask,
    recipe: Recipe,
}

impl TableLearner {
    /// It learns as a method with this task would.
    pub fn new(task: &Task) -> Result<Self> {
        Ok(Self { task: task.of_one_kind()?, recipe: task.recipe(&task.knowledge.input()) })
    }

    /// How best to learn rows like these. `None` if they are all free text.
    pub fn choose(&self, rows: &Table, answers: &Answers) -> Result<Option<Blend>> {
        if self.task.knowledge.schema().has_only_text() {
            return Ok(None);
        }
        Ok(Some(self.fitter().select(&self.task.copy, &self.examples(rows, answers)?)?.blend))
    }

    /// The `blend` may have been chosen on other rows.
    pub fn fit(&self, blend: Option<&Blend>, rows: &Table, answers: &Answers) -> Result<Model> {
        let mut usual = None;
        if let Some(blend) = blend {
            let fitter = self.fitter();
            let model = fitter.fit(blend, &fitter.thin(blend, self.examples(rows, answers)?)?)?;
            usual = Some(UsualCopy { model, fitter, blend });
        }
        let Some(mut texts) = TextLearner::new(&self.task) else {
            return Ok(usual.expect("a table has a column").model);
        };
        texts.queries.append(rows)?;
        texts.fit(&self.examples(rows, answers)?, usual, 1.0)
    }

    fn fitter(&self) -> TableFitter<'_> {
        TableFitter {
            views: self.task.knowledge.views(),
            recipe: &self.recipe,
            device: &self.task.device,
            seed: 0,
        }
    }

    fn examples(&self, rows: &Table, given: &Answers) -> Result<Examples> {
        let classes = given.classes.len();
        let answer = |row: usize| Answer {
            label: given.labels.get(row).copied().unwrap_or(0),
            scores: given.scores.as_ref().map(|scores| scores[row * classes..][..classes].to_vec()),
            number: given.numbers.as_ref().map(|numbers| numbers[row]),
            origin: Origin { query: row, is_counterfactual: false },
        };
        let answers = Vec::from_iter((0..rows.len()).map(answer));
        let mut targets = targets(&answers, &given.classes, self.task.is_regression);
        if self.task.copy == CopyChoice::Auto {
            targets.weigh_rare_classes(rows.len());
        }
        Ok(Examples { cells: self.task.knowledge.schema().cells_of(rows)?, targets })
    }
}
