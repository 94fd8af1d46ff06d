//! The transfer set: all that the target has said, and the copies that are fitted to it.

use rand::RngExt;

use super::TableKnowledge;
use crate::Result;
use crate::data::{Inputs, Table};
use crate::method::{Job, Task};
use crate::model::fit::table::{Learner, Origin, Samples, Treatment};
use crate::model::nn::loss;
use crate::model::{Arch, Input, Model, Network};
use crate::oracle::Reply;
use crate::support::numbers::argmax;

/// The most queries in one request, which is also the most that a crash can lose.
const BATCH: usize = 250;

pub struct Transfer<'a> {
    pub job: Job<'a>,
    pub input: Input,
    /// Each query and counterfactual, encoded.
    pub encoded: Vec<f32>,
    pub examples: Vec<Example>,
    learner: Learner<'a>,
    /// Counterfactuals that are ignored still go into a milestone's copy, if they clearly help it.
    treatment: Treatment,
    /// The architecture that cross-validation found best, and after how many queries.
    choice: Option<(Arch, usize)>,
    /// The sum of the milestones fitted so far.
    fitted: usize,
}

pub struct Example {
    pub label: usize,
    pub scores: Option<Vec<f32>>,
    pub origin: Origin,
}

impl<'a> Transfer<'a> {
    pub fn new(mut job: Job<'a>, treatment: Treatment) -> Self {
        let (task, input) = (job.task, job.task.knowledge.input());
        let learner = Learner { recipe: task.recipe(), device: &task.device, seed: job.rng.random() };
        let (encoded, examples) = (Vec::new(), Vec::new());
        Self { job, input, encoded, examples, learner, treatment, choice: None, fitted: 0 }
    }

    pub fn knowledge(&self) -> &'a TableKnowledge {
        self.job.task.table_knowledge()
    }

    pub fn spent(&self) -> usize {
        self.job.oracle.spent()
    }

    /// Whether every query so far got the same label.
    pub fn queries_agree(&self) -> bool {
        let mut queries = self.examples.iter().filter(|example| !example.origin.is_counterfactual);
        queries.all(|query| query.label == self.examples[0].label)
    }

    /// Asks about `queries`, and keeps all that comes back.
    pub fn ask(&mut self, queries: Table) -> Result<Reply> {
        let first = self.spent();
        let reply = self.job.oracle.ask(Inputs::Table(queries))?;
        self.add(&reply, first).map(|()| reply)
    }

    /// Keeps a reply whose queries are numbered from `first`.
    pub fn add(&mut self, reply: &Reply, first: usize) -> Result<()> {
        self.encoded.extend(self.input.encode(&reply.inputs)?);
        let mut scores =
            reply.scores.iter().flat_map(|scores| scores.chunks(self.job.oracle.classes().len()));
        self.examples.extend(reply.labels.iter().zip(first..).map(|(&label, query)| Example {
            label,
            scores: scores.next().map(Vec::from),
            origin: Origin { query, is_counterfactual: false },
        }));
        self.add_counterfactuals(reply, |explained| first + explained)
    }

    /// Keeps a reply's counterfactuals alone. `number` gives the query that a row of the reply goes with.
    pub fn add_counterfactuals(&mut self, reply: &Reply, number: impl Fn(usize) -> usize) -> Result<()> {
        if let Some(found) = reply.counterfactuals.as_ref().filter(|found| !found.rows.is_empty()) {
            self.encoded.extend(self.input.encode(&Inputs::Table(found.rows.clone()))?);
            self.examples.extend(found.labels.iter().zip(&found.explained).map(|(&label, &explained)| {
                Example {
                    label,
                    scores: None,
                    origin: Origin { query: number(explained), is_counterfactual: true },
                }
            }));
        }
        self.show_progress();
        Ok(())
    }

    /// Calls `spend` with the queries left until the next milestone, and at each fits a new copy.
    pub fn at_milestones(mut self, mut spend: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<Model> {
        let before = self.spent();
        for milestone in self.job.task.milestones().into_iter().filter(|&milestone| milestone >= before) {
            while self.spent() < milestone {
                let left = milestone - self.spent();
                spend(&mut self, left.min(BATCH))?;
            }
            let copy = self.best_copy()?;
            self.fitted += milestone;
            self.show_progress();
            if self.job.oracle.left() == 0 {
                return Ok(copy);
            }
            self.job.observer.point(self.spent(), &copy)?;
        }
        unreachable!("the budget is a milestone")
    }

    fn best_copy(&mut self) -> Result<Model> {
        let ((arch, samples), all) = (self.choose(1.0)?, self.samples());
        self.job.observer.chose(&arch);
        let copy = self.learner.fit(&arch, &samples)?;
        // Chosen queries lie where the copy is unsure, and so cannot show harm that is done elsewhere.
        // In a vote, counterfactuals decide only where the copy is unsure.
        match all.len() > samples.len() && self.learner.counterfactuals_help(&arch, &all)? {
            true => Ok(copy.averaged_with(self.learner.fit(&arch, &all)?)),
            false => Ok(copy),
        }
    }

    /// A copy of the architecture that does best, and one of the candidate that is least like it.
    pub fn copy_and_rival(&mut self, growth: f64) -> Result<(Model, Option<Model>)> {
        let (chosen, samples) = self.choose(growth)?;
        let others = self.job.task.copy.candidates().into_iter().filter(|arch| *arch != chosen);
        let rival =
            others.min_by_key(|arch| *arch != Arch::Trees).map(|arch| self.learner.fit(&arch, &samples));
        Ok((self.learner.fit(&chosen, &samples)?, rival.transpose()?))
    }

    /// The architecture that does best on held-out answers, and what it should learn from.
    /// A choice stands until the queries have grown by more than `growth` times.
    fn choose(&mut self, growth: f64) -> Result<(Arch, Samples)> {
        let mut samples = self.samples();
        match self.treatment {
            // While all the queries are of one class, only counterfactuals tell of another.
            Treatment::Ignored if self.queries_agree() => {}
            Treatment::Ignored => samples = samples.only(|row| !samples.origins[row].is_counterfactual),
            other => samples.treatment = other,
        }
        let (arch, since) = match self.choice.take() {
            Some((arch, since)) if self.spent() as f64 <= growth * since as f64 => (arch, since),
            _ => {
                let mut candidates = self.job.task.copy.candidates();
                candidates
                    .retain(|arch| *arch != Arch::Trees || !matches!(self.treatment, Treatment::Clamped(_)));
                (self.learner.choose(&candidates, &samples)?, self.spent())
            }
        };
        self.choice = (!self.queries_agree()).then(|| (arch.clone(), since));
        Ok((arch, samples))
    }

    fn samples(&self) -> Samples {
        let classes = self.job.oracle.classes().to_vec();
        let target = |Example { label, scores, .. }: &Example| {
            // The label is the answer, so scores that favour another class are set aside.
            let scores = scores.clone().filter(|scores| argmax(scores) == *label);
            scores.unwrap_or_else(|| loss::one_hot(&[*label], classes.len()))
        };
        let targets = self.examples.iter().flat_map(target).collect();
        Samples {
            origins: self.examples.iter().map(|example| example.origin).collect(),
            ..Samples::plain(self.input.clone(), classes, self.encoded.clone(), targets)
        }
    }

    fn show_progress(&self) {
        let work = self.job.task.milestones().iter().sum::<usize>() + self.job.task.budget;
        self.job.observer.progress((self.fitted + self.spent()) as f64 / work as f64);
    }
}

/// Sends queries that were all drawn in advance.
pub fn query_and_fit(job: Job, treatment: Treatment) -> Result<Model> {
    let mut transfer = Transfer::new(job, treatment);
    let queries = transfer.knowledge().draw(transfer.job.task.budget, &mut transfer.job.rng);
    transfer.at_milestones(|transfer, count| {
        transfer.ask(queries.pick(transfer.spent()..transfer.spent() + count)).map(drop)
    })
}

/// Roughly the bytes that a trial takes, with a counterfactual for each query and a few folds in hand.
pub fn memory(task: &Task) -> usize {
    let shape = task.knowledge.input().shape();
    let network = Network::training_memory(shape, &task.copy.layers(shape, 2), task.recipe().batch);
    network + task.budget * 2 * (64 + 8 * size_of::<f32>() * shape.values())
}
