//! The transfer set: all that the target has said, and the copies that are fitted to it.

use rand::RngExt;

use super::{TableJob, TableKnowledge};
use crate::data::Table;
use crate::model::fit::samples::{Origin, Samples, Treatment};
use crate::model::fit::table::TableFitter;
use crate::model::nn::loss;
use crate::model::{Arch, Model, Recipe};
use crate::oracle::Reply;
use crate::support::numbers::argmax;
use crate::{Error, Result};

/// The most queries in one request, which is also the most that a crash can lose.
const BATCH: usize = 250;

pub struct TransferSet<'a> {
    pub job: TableJob<'a>,
    /// The queries and counterfactuals, as `[rows, features]`.
    pub encoded: Vec<f32>,
    /// One for each row of `encoded`.
    pub answers: Vec<Answer>,
    recipe: Recipe,
    /// Every fit starts from this seed.
    fit_seed: u64,
    /// Counterfactuals that are ignored still go into a milestone's copy, if they clearly help it.
    treatment: Treatment,
    choice: Option<Choice>,
    /// The sum of the milestones fitted so far, which measures the work done.
    fitted: usize,
}

pub struct Answer {
    pub label: usize,
    pub scores: Option<Vec<f32>>,
    pub origin: Origin,
}

/// The architecture that cross-validation found best, and after how many queries.
struct Choice {
    arch: Arch,
    queries: usize,
}

/// Sends queries that were all drawn in advance, and fits a copy to the answers.
pub fn query_and_fit(job: TableJob, treatment: Treatment) -> Result<Model> {
    let mut set = TransferSet::new(job, treatment);
    let queries = set.draw_whole_budget();
    set.fit_at_milestones(|set, count| set.ask_next(&queries, count))
}

impl<'a> TransferSet<'a> {
    pub fn new(mut job: TableJob<'a>, treatment: Treatment) -> Self {
        Self {
            encoded: Vec::new(),
            answers: Vec::new(),
            recipe: job.task.recipe(&job.task.knowledge.input()),
            fit_seed: job.rng.random(),
            treatment,
            choice: None,
            fitted: 0,
            job,
        }
    }

    pub fn knowledge(&self) -> &'a TableKnowledge {
        &self.job.task.knowledge
    }

    pub fn spent(&self) -> usize {
        self.job.oracle.spent()
    }

    /// As many random rows as the budget has queries.
    pub fn draw_whole_budget(&mut self) -> Table {
        self.knowledge().draw(self.job.task.budget, &mut self.job.rng)
    }

    /// Whether every query so far got the same label.
    pub fn queries_agree(&self) -> bool {
        let mut to_queries = self.answers.iter().filter(|answer| !answer.origin.is_counterfactual);
        to_queries.all(|answer| answer.label == self.answers[0].label)
    }

    /// Asks about `queries`, and keeps all that comes back.
    pub fn ask(&mut self, queries: Table) -> Result<Reply<Table>> {
        let first_query = self.spent();
        let reply = self.job.ask(queries)?;
        self.add(&reply, first_query)?;
        Ok(reply)
    }

    /// Asks about `count` rows of `drawn`, which has a row for every query of the budget.
    pub fn ask_next(&mut self, drawn: &Table, count: usize) -> Result<()> {
        let first = self.spent();
        self.ask(drawn.pick(first..first + count))?;
        Ok(())
    }

    /// Keeps a reply whose queries are numbered from `first_query`.
    pub fn add(&mut self, reply: &Reply<Table>, first_query: usize) -> Result<()> {
        self.encoded.extend(self.knowledge().schema().encode(&reply.inputs)?);
        let classes = self.job.oracle.classes().len();
        for (row, &label) in reply.labels.iter().enumerate() {
            self.answers.push(Answer {
                label,
                scores: reply.scores.as_ref().map(|scores| scores[row * classes..][..classes].to_vec()),
                origin: Origin { query: first_query + row, is_counterfactual: false },
            });
        }
        self.add_counterfactuals(reply, |row| first_query + row)
    }

    /// Keeps a reply's counterfactuals alone. `query_of` numbers the query that a row of the reply goes with.
    pub fn add_counterfactuals(
        &mut self,
        reply: &Reply<Table>,
        query_of: impl Fn(usize) -> usize,
    ) -> Result<()> {
        if let Some(counterfactuals) = &reply.counterfactuals
            && !counterfactuals.rows.is_empty()
        {
            self.encoded.extend(self.knowledge().schema().encode(&counterfactuals.rows)?);
            for (&label, &explained) in counterfactuals.labels.iter().zip(&counterfactuals.explained) {
                let origin = Origin { query: query_of(explained), is_counterfactual: true };
                self.answers.push(Answer { label, scores: None, origin });
            }
        }
        self.show_progress();
        Ok(())
    }

    /// Spends the budget through `spend`, which is told the most that it may spend in that call.
    /// At each milestone a new copy is fitted, and the last one is returned.
    pub fn fit_at_milestones(
        mut self,
        mut spend: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<Model> {
        let spent_before = self.spent();
        for milestone in self.job.task.milestones().into_iter().filter(|&milestone| milestone >= spent_before)
        {
            while self.spent() < milestone {
                let left = milestone - self.spent();
                spend(&mut self, left.min(BATCH))?;
            }
            if self.answers.is_empty() {
                continue;
            }
            let copy = self.best_copy()?;
            self.fitted += milestone;
            self.show_progress();
            if self.job.oracle.left() == 0 {
                return Ok(copy);
            }
            self.job.observer.point(self.spent(), &copy)?;
        }
        // The budget is a milestone, so only a trial with no answer comes here.
        Err(Error::AllRefused)
    }

    fn best_copy(&mut self) -> Result<Model> {
        let (arch, samples) = self.choose(1.0)?;
        self.job.observer.chose(&arch);
        let fitter = self.fitter();
        let copy = fitter.fit(&arch, &samples)?;

        // Chosen queries lie where the copy is unsure, and so cannot show harm that is done elsewhere.
        // In a vote, counterfactuals decide only where the copy is unsure.
        let with_counterfactuals = self.samples();
        let some_were_ignored = with_counterfactuals.len() > samples.len();
        if some_were_ignored && fitter.counterfactuals_help(&arch, &with_counterfactuals)? {
            return Ok(copy.averaged_with(fitter.fit(&arch, &with_counterfactuals)?));
        }
        Ok(copy)
    }

    /// A copy of the architecture that does best, and a rival of another: of trees, where those are another.
    /// The architecture is chosen anew once the queries have grown by more than `growth` times.
    pub fn copy_and_rival(&mut self, growth: f64) -> Result<(Model, Option<Model>)> {
        let (chosen, samples) = self.choose(growth)?;
        let others = self.job.task.copy.candidates().into_iter().filter(|arch| *arch != chosen);
        let rival = match others.min_by_key(|arch| *arch != Arch::Trees) {
            Some(arch) => Some(self.fitter().fit(&arch, &samples)?),
            None => None,
        };
        Ok((self.fitter().fit(&chosen, &samples)?, rival))
    }

    /// The architecture that does best on held-out answers, and what it should learn from.
    /// A choice stands until the queries have grown by more than `growth` times.
    fn choose(&mut self, growth: f64) -> Result<(Arch, Samples)> {
        if self.knowledge().is_wide() {
            mimetry_kernels::trim_heap();
        }
        let mut samples = self.samples();
        match self.treatment {
            // While all the queries are of one class, only counterfactuals tell of another.
            Treatment::Ignored if self.queries_agree() => {}
            Treatment::Ignored => samples = samples.only(|row| !samples.is_counterfactual(row)),
            other => samples.treatment = other,
        }
        let choice = match self.choice.take() {
            Some(choice) if self.spent() as f64 <= growth * choice.queries as f64 => choice,
            _ => Choice { arch: self.fitter().choose(&self.candidates(), &samples)?, queries: self.spent() },
        };
        let arch = choice.arch.clone();
        // A choice among copies of a single class is worth nothing later.
        if !self.queries_agree() {
            self.choice = Some(choice);
        }
        Ok((arch, samples))
    }

    fn candidates(&self) -> Vec<Arch> {
        let mut candidates = self.job.task.copy.candidates();
        if let Treatment::Clamped(_) = self.treatment {
            // Trees cannot learn the clamped loss.
            candidates.retain(|arch| *arch != Arch::Trees);
        }
        candidates
    }

    fn fitter(&self) -> TableFitter<'_> {
        TableFitter { recipe: &self.recipe, device: &self.job.task.device, seed: self.fit_seed }
    }

    fn samples(&self) -> Samples {
        let classes = self.job.oracle.classes().to_vec();
        let mut targets = Vec::new();
        for Answer { label, scores, .. } in &self.answers {
            match scores {
                // The label is the answer, so scores that favour another class are set aside.
                Some(scores) if argmax(scores) == *label => targets.extend(scores),
                _ => targets.extend(loss::one_hot(&[*label], classes.len())),
            }
        }
        Samples {
            origins: self.answers.iter().map(|answer| answer.origin).collect(),
            ..Samples::plain(self.knowledge().schema().clone(), classes, self.encoded.clone(), targets)
        }
    }

    fn show_progress(&self) {
        let all_work = self.job.task.milestones().iter().sum::<usize>() + self.job.task.budget;
        self.job.observer.progress((self.fitted + self.spent()) as f64 / all_work as f64);
    }
}
