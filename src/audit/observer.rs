//! Keeping a trial's record up to date while its method runs.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;

use super::ledger_stats::Leak;
use super::watermark::MarkTest;
use crate::Result;
use crate::method::Observer;
use crate::model::Model;
use crate::model::fit::blend::{Blend, Part};
use crate::results::{Ingredient, Point, Trial};
use crate::run_dir::{TrialDir, TrialRecord};
use crate::score::{Score, Scorer};
use crate::support::threads::processor_seconds;

pub struct Recorder<'a> {
    record: RefCell<TrialRecord>,
    folder: &'a TrialDir,
    scorer: &'a Scorer,
    show_progress: &'a dyn Fn(f64),
    leak: Leak,
    mark_test: &'a MarkTest<'a>,
    /// The processor time at which the method's clock stood at zero.
    zero: Cell<f64>,
}

impl<'a> Recorder<'a> {
    /// Starts the method's clock.
    pub fn new(
        record: TrialRecord,
        folder: &'a TrialDir,
        scorer: &'a Scorer,
        leak: Leak,
        mark_test: &'a MarkTest<'a>,
        show_progress: &'a dyn Fn(f64),
    ) -> Self {
        let record = RefCell::new(record);
        Self { record, folder, scorer, show_progress, leak, mark_test, zero: Cell::new(processor_seconds()) }
    }

    /// Stops the clock.
    pub fn finish(self) -> TrialRecord {
        let seconds = self.seconds();
        let mut record = self.record.into_inner();
        record.result.seconds = seconds;
        record
    }
}

/// Ends the curve with this point. Those of an earlier run stay until this run comes to them.
pub fn add_point(result: &mut Trial, queries: usize, score: &Score, watermark_p: Option<f64>) {
    result.curve.retain(|point| point.queries < queries);
    result.curve.push(Point {
        queries,
        fidelity: score.fidelity,
        accuracy: score.accuracy,
        watermark_p,
        held_out: Some(score.held_out.clone()),
    });
}

impl Observer for Recorder<'_> {
    fn progress(&self, share_done: f64) {
        (self.show_progress)(share_done);
    }

    fn point(&self, queries: usize, copy: &Model) -> Result<()> {
        let seconds = self.seconds();
        let handed_over = self.leak.scoring_inputs(&self.folder.ledger(), queries, self.scorer)?;
        let score = self.scorer.score(copy, &HashSet::new(), &handed_over)?;
        let mut record = self.record.borrow_mut();
        record.result.queries = queries;
        record.result.classes_found = copy.classes().len();
        add_point(&mut record.result, queries, &score, self.mark_test.p(copy, queries)?);
        record.save(self.folder)?;
        self.set_seconds(seconds);
        Ok(())
    }

    fn chose(&self, copy: &dyn Display, blend: Option<&Blend>) {
        let result = &mut self.record.borrow_mut().result;
        result.copy = copy.to_string();
        let ingredient = |part: &Part| Ingredient {
            copy: part.candidate.arch.to_string(),
            view: part.candidate.view.to_string(),
            weight: part.weight,
        };
        result.blend = blend.iter().flat_map(|blend| &blend.parts).map(ingredient).collect();
    }

    fn note(&self, note: &str) {
        self.record.borrow_mut().result.notes.push(note.into());
    }

    fn seconds(&self) -> f64 {
        processor_seconds() - self.zero.get()
    }

    fn set_seconds(&self, seconds: f64) {
        self.zero.set(processor_seconds() - seconds);
    }
}
