//! Dual Student networks (Beetham, Kardan, Mian and Shah, 2023).
//!
//! One round updates a generator toward images on which the logits of two students differ, and then
//! trains both on five newly asked batches. Nothing is stored. The copy is a running average of the
//! first student.
//!
//! The students judge the images as they are sent, where the source shows them the values before tanh.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::generator::ensemble::{Generators, SETTLE};
use super::rounds::Rounds;
use super::student::{Clones, ScoreLoss};
use super::{rounds, student};
use crate::Result;
use crate::data::InputKind;
use crate::method::{Job, Method, Task, Use};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};

const STUDENTS: usize = 2;
/// The source keeps 0.9 of the average every 12,800 of its 20 million queries.
const AVERAGE_EVERY: f64 = 12_800.0 / 20e6;

#[derive(Serialize, Deserialize)]
pub struct DualStudents {
    batch: Count<10_000>,
    clone_steps: Count<1000>,
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    #[serde(flatten)]
    clones: student::Options,
}

impl Default for DualStudents {
    fn default() -> Self {
        Self {
            batch: Count(256),
            clone_steps: Count(5),
            generator_steps: Count(1),
            generator_rate: Amount(1e-4),
            clones: student::Options::new(Some(0.3), ScoreLoss::Absolute, &[0.1, 0.3, 0.5]),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    generator: Generators,
    students: Clones,
    average: Network,
}

impl Method for DualStudents {
    const NAME: &str = "dual-students";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::ClassCount];

    fn plan(&self, task: &Task) -> Result<usize> {
        Ok(Generators::memory(task, 1, self.batch.0)
            + Clones::memory(STUDENTS, task, self.batch.0)
            + Clones::memory(1, task, 0))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for DualStudents {
    type State = State;

    fn begin(&self, job: &mut Job) -> State {
        let generator = Generators::new(job.task, 1, self.generator_rate.0, &mut job.rng);
        let students = Clones::new(STUDENTS, &self.clones, job);
        State { generator, average: students.networks().remove(0), students }
    }

    fn round(&self, State { generator, students, average }: &mut State, job: &mut Job) -> Result<()> {
        let (batch, classes, before) = (self.batch.0, students.classes(), job.share_spent());
        generator.set_rate_factor(self.clones.rate_factor(job));
        students.set_rate_factor(self.clones.rate_factor(job));
        for _ in 0..self.generator_steps.0 {
            generator.update(&students.networks(), batch, negative_gap, &mut job.rng);
        }
        for _ in 0..self.clone_steps.0 {
            if job.oracle.left() > 0 {
                let mode = if job.oracle.spent() == 0 { SETTLE } else { Mode::Eval };
                let queries =
                    generator.generate(1, batch, mode, &mut job.rng)?.pick(0..batch.min(job.oracle.left()));
                let lesson = students.ask(queries, job)?;
                students.learn(&[lesson])?;
            }
        }
        let first = students.networks().remove(0);
        if before == 0.0 || students.classes() > classes {
            *average = first;
        } else {
            average.move_toward(&first, 0.9f64.powf((job.share_spent() - before) / AVERAGE_EVERY));
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &Job) -> Option<Vec<Network>> {
        Some(vec![state.average.clone()])
    }
}

fn negative_gap(logits: Tensor<3>) -> Tensor<1> {
    (logits.clone().narrow(0, 0, 1) - logits.narrow(0, 1, 1)).abs().mean().neg()
}
