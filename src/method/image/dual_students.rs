//! Dual Student networks (Beetham, Kardan, Mian and Shah, 2023).
//!
//! One round updates a generator toward images on which the logits of two students differ, and then
//! trains both on five newly asked batches. Nothing is stored. The copy is a running average of the
//! first student.
//!
//! The students judge the images as they are sent, where the source shows them the values before tanh.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::clones::{CloneOptions, Clones};
use super::generator::ensemble::{Generators, SETTLE};
use super::lesson::LogitError;
use super::rounds::{self, Rounds, Vote};
use super::student::Student;
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::method::{Method, Use};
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
    clones: CloneOptions,
}

impl Default for DualStudents {
    fn default() -> Self {
        Self {
            batch: Count(256),
            clone_steps: Count(5),
            generator_steps: Count(1),
            generator_rate: Amount(1e-4),
            clones: CloneOptions::new(Some(0.3), LogitError::Absolute, &[0.1, 0.3, 0.5]),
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
    type Knowledge = ImageKnowledge;

    const NAME: &str = "dual-students";
    const REVISION: u32 = 2;
    const USES: &[Use] = &[Use::ClassCount];

    fn memory(&self, task: &ImageTask) -> usize {
        let batch = self.batch.0;
        let average = Student::memory(&task.arch(), task, 0);
        Generators::memory(task, 1, batch) + STUDENTS * Student::memory(&task.arch(), task, batch) + average
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for DualStudents {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let generator = Generators::new(job.task, 1, self.generator_rate.0, &mut job.rng);
        let students = Clones::new(STUDENTS, &self.clones, job);
        State { generator, average: students.first().clone(), students }
    }

    fn round(&self, State { generator, students, average }: &mut State, job: &mut ImageJob) -> Result<()> {
        let batch = self.batch.0;
        let share_before = job.share_spent();
        generator.set_rate_scale(self.clones.rate_scale(job));
        students.set_rate_scale(self.clones.rate_scale(job));
        let steps = self.generator_steps.0;
        let batches = self.clone_steps.0.min(job.oracle.left().div_ceil(batch));
        let noise = generator.noise(steps + batches, batch, &job.task.device, &mut job.rng);
        for noise in &noise[..steps] {
            generator.update(&students.networks(), noise, negative_gap)?;
        }

        let mut generated = Vec::new();
        for noise in &noise[steps..] {
            let is_first_batch = job.oracle.spent() == 0 && generated.is_empty();
            generated.push(generator.generate(noise, if is_first_batch { SETTLE } else { Mode::Eval }));
        }
        students.ask_and_learn(&generator.images(generated)?, batch, job)?;

        let head_has_grown = students.classes() > average.outputs();
        if share_before == 0.0 || head_has_grown {
            *average = students.first().clone();
        } else {
            let updates_due = (job.share_spent() - share_before) / AVERAGE_EVERY;
            average.move_toward(students.first(), 0.9f64.powf(updates_due));
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(Vote::of_equals(vec![state.average.clone()])))
    }
}

/// The generator's loss. `logits` are `[students, batch, classes]`.
fn negative_gap(logits: Tensor<3>) -> Tensor<1> {
    let first = logits.clone().narrow(0, 0, 1);
    let second = logits.narrow(0, 1, 1);
    (first - second).abs().mean().neg()
}
