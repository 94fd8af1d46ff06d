//! Running a method behind the stage that its `recovery` names.

use std::fmt::Display;

use crate::Result;
use crate::defence::{ColumnLimits, Guard};
use crate::method::{Job, Observer};
use crate::model::Model;
use crate::model::fit::blend::Blend;
use crate::oracle::{Averaging, PBayes, Recovery};
use crate::plan::PlannedTrial;

pub fn run_method(trial: &PlannedTrial, job: Job) -> Result<Model> {
    let setup = &trial.setup;
    let Job { oracle, observer, .. } = job;
    match (setup.recovery, setup.defence.imitation()) {
        (Recovery::Average, _) => setup.method.run(Job {
            task: &setup.task_of_method(),
            oracle: &mut Averaging {
                oracle,
                moves_inputs: !setup.defence.varies_on_repeats(),
                threshold: setup.threshold,
            },
            observer: &CountingAll { observer, queries_an_input: setup.recovery.queries_an_input() },
            ..job
        }),
        (Recovery::Pbayes, Some(imitation)) => {
            // The owner's randomness has the trial's seed.
            let imitation =
                Guard::new(imitation, ColumnLimits::default(), !trial.seed).with_threshold(setup.threshold);
            setup.method.run(Job { oracle: &mut PBayes { oracle, imitation }, ..job })
        }
        (Recovery::None | Recovery::Pbayes, _) => setup.method.run(Job { oracle, ..job }),
    }
}

/// Puts each point of the curve at the queries that were really spent.
struct CountingAll<'a> {
    observer: &'a dyn Observer,
    queries_an_input: usize,
}

impl Observer for CountingAll<'_> {
    fn progress(&self, share_done: f64) {
        self.observer.progress(share_done);
    }

    fn point(&self, inputs: usize, copy: &Model) -> Result<()> {
        self.observer.point(self.queries_an_input * inputs, copy)
    }

    fn chose(&self, copy: &dyn Display, blend: Option<&Blend>) {
        self.observer.chose(copy, blend);
    }

    fn note(&self, note: &str) {
        self.observer.note(note);
    }

    fn seconds(&self) -> f64 {
        self.observer.seconds()
    }

    fn set_seconds(&self, seconds: f64) {
        self.observer.set_seconds(seconds);
    }
}
