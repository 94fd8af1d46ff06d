//! Keeping a trial's record up to date while its method runs.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::time::Instant;

use crate::Result;
use crate::method::Observer;
use crate::model::Model;
use crate::model::fit::blend::{Blend, Part};
use crate::results::{Ingredient, Point, Trial};
use crate::run_dir::{TrialDir, TrialRecord};
use crate::score::{Score, Scorer};

pub struct Recorder<'a> {
    record: RefCell<TrialRecord>,
    folder: &'a TrialDir,
    scorer: &'a Scorer,
    show_progress: &'a dyn Fn(f64),
    start: Instant,
    /// The seconds of earlier runs, less those spent on scoring.
    extra_seconds: Cell<f64>,
}

impl<'a> Recorder<'a> {
    /// Starts the method's clock.
    pub fn new(
        record: TrialRecord,
        folder: &'a TrialDir,
        scorer: &'a Scorer,
        show_progress: &'a dyn Fn(f64),
    ) -> Self {
        let record = RefCell::new(record);
        Self { record, folder, scorer, show_progress, start: Instant::now(), extra_seconds: Cell::default() }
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
pub fn add_point(result: &mut Trial, queries: usize, score: &Score) {
    result.curve.retain(|point| point.queries < queries);
    result.curve.push(Point { queries, fidelity: score.fidelity, accuracy: score.accuracy });
}

impl Observer for Recorder<'_> {
    fn progress(&self, share_done: f64) {
        (self.show_progress)(share_done);
    }

    fn point(&self, queries: usize, copy: &Model) -> Result<()> {
        let start = Instant::now();
        let score = self.scorer.score(copy, |_| false)?;
        let mut record = self.record.borrow_mut();
        record.result.queries = queries;
        record.result.classes_found = copy.classes().len();
        add_point(&mut record.result, queries, &score);
        record.save(self.folder)?;
        self.add_seconds(-start.elapsed().as_secs_f64());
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
        self.start.elapsed().as_secs_f64() + self.extra_seconds.get()
    }

    fn add_seconds(&self, seconds: f64) {
        self.extra_seconds.update(|extra| extra + seconds);
    }
}
