//! The transfer set: all that the target has said, and the copies that are fitted to it.

use rand::RngExt;

use super::texts::{TextLearner, UsualCopy};
use super::threshold::Threshold;
use super::{TableJob, TableKnowledge};
use crate::data::Table;
use crate::model::fit::Selection;
use crate::model::fit::blend::Blend;
use crate::model::fit::table::{Examples, TableFitter};
use crate::model::fit::targets::{Origin, Targets, Treatment};
use crate::model::{CopyChoice, Model, Output, Recipe};
use crate::oracle::Reply;
use crate::{Error, Result};

/// The most queries in one request, which is also the most that a crash can lose.
const BATCH: usize = 250;

pub struct TransferSet<'a> {
    pub job: TableJob<'a>,
    /// The queries and counterfactuals, as `[rows, the copy's columns]`.
    pub cells: Vec<f64>,
    /// One for each row of `cells`.
    pub answers: Vec<Answer>,
    /// How many of the first queries are random, and so show how common each class is.
    pub random_rows: usize,
    /// Whether a copy learns only the most telling of very many answers.
    pub thins: bool,
    recipe: Recipe,
    /// Every fit starts from this seed.
    fit_seed: u64,
    /// Counterfactuals that are ignored still go into a milestone's copy, if they clearly help it.
    treatment: Treatment,
    choice: Option<Choice>,
    texts: Option<TextLearner<'a>>,
    /// The sum of the milestones fitted so far, which measures the work done.
    fitted: usize,
}

#[derive(Default)]
pub struct Answer {
    pub label: usize,
    pub scores: Option<Vec<f32>>,
    /// A regressor's. Its label is always 0.
    pub number: Option<f64>,
    pub origin: Origin,
}

/// What cross-validation found best, and after how many queries.
struct Choice {
    selection: Selection,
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
            cells: Vec::new(),
            answers: Vec::new(),
            random_rows: usize::MAX,
            thins: false,
            recipe: job.task.recipe(&job.task.knowledge.input()),
            fit_seed: job.rng.random(),
            treatment,
            choice: None,
            texts: TextLearner::new(job.task),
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

    /// Whether every query so far got the same label, or the same number.
    pub fn queries_agree(&self) -> bool {
        let mut to_queries = self.answers.iter().filter(|answer| !answer.origin.is_counterfactual);
        to_queries
            .all(|answer| (answer.label, answer.number) == (self.answers[0].label, self.answers[0].number))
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
        self.cells.extend(self.knowledge().schema().cells_of(&reply.inputs)?);
        if let Some(texts) = &mut self.texts {
            texts.queries.append(&reply.inputs)?;
        }
        let classes = self.job.oracle.classes().len();
        for row in 0..reply.inputs.len() {
            self.answers.push(Answer {
                label: reply.labels.get(row).copied().unwrap_or(0),
                number: reply.numbers.as_ref().map(|numbers| numbers[row]),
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
            self.cells.extend(self.knowledge().schema().cells_of(&counterfactuals.rows)?);
            for (&label, &explained) in counterfactuals.labels.iter().zip(&counterfactuals.explained) {
                let origin = Origin { query: query_of(explained), is_counterfactual: true };
                self.answers.push(Answer { label, origin, ..Answer::default() });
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
        let usual =
            if self.knowledge().schema().has_only_text() { None } else { Some(self.best_usual_copy()?) };
        let copy = self.with_texts(usual, 1.0)?;
        if self.texts.as_ref().is_some_and(TextLearner::head_leads) {
            self.job.observer.chose(&"head", None);
        }
        Ok(copy)
    }

    /// The copy of all columns, from the `usual` one of those that are no text.
    fn with_texts(&mut self, usual: Option<(Model, Blend)>, growth: f64) -> Result<Model> {
        // A method may have kept counterfactuals alone.
        let Some(mut texts) = self.texts.take_if(|texts| usual.is_none() || !texts.queries.is_empty()) else {
            return Ok(usual.expect("a table has a column").0);
        };
        let (model, blend) = usual.unzip();
        let usual =
            model.zip(blend.as_ref()).map(|(model, blend)| UsualCopy { model, fitter: self.fitter(), blend });
        let copy = texts.fit(&only_queries(&self.examples()), usual, growth);
        self.texts = Some(texts);
        copy
    }

    fn best_usual_copy(&mut self) -> Result<(Model, Blend)> {
        let (Selection { blend, .. }, examples) = self.select(1.0)?;
        self.job.observer.chose(&blend.leader().arch, Some(&blend));
        let fitter = self.fitter();
        let mut copy = fitter.fit(&blend, &examples)?;

        // Chosen queries lie where the copy is unsure, and so cannot show harm that is done elsewhere.
        // In a vote, counterfactuals decide only where the copy is unsure.
        if self.treatment == Treatment::Ignored && examples.targets.len() < self.answers.len() {
            let with_counterfactuals = self.examples();
            if fitter.counterfactuals_help(&blend, &with_counterfactuals)? {
                copy = copy.averaged_with(fitter.fit(&blend, &with_counterfactuals)?);
            }
        }
        Ok((copy, blend))
    }

    /// The copy that does best, and a rival of another family.
    /// Both are chosen anew once the queries have grown by more than `growth` times.
    pub fn copy_and_rival(&mut self, growth: f64) -> Result<(Model, Option<Model>)> {
        if self.knowledge().schema().has_only_text() {
            return Ok((self.with_texts(None, growth)?, None));
        }
        let (Selection { blend, rival }, examples) = self.select(growth)?;
        let fitter = self.fitter();
        let copy = fitter.fit(&blend, &examples)?;
        let rival = match rival {
            Some(rival) => Some(match blend.position_of(rival.leader()) {
                Some(member) => copy.only_member(member),
                None => fitter.fit(&rival, &examples)?,
            }),
            None => None,
        };
        let copy = self.with_texts(Some((copy, blend)), growth)?;
        // A rival that cannot read would dispute all that the text decides.
        Ok((copy, rival.filter(|_| !self.texts.as_ref().is_some_and(TextLearner::head_leads))))
    }

    /// What does best on held-out answers, and what it should learn from.
    /// A choice stands until the queries have grown by more than `growth` times.
    fn select(&mut self, growth: f64) -> Result<(Selection, Examples)> {
        if self.knowledge().is_wide() {
            mimetry_kernels::trim_heap();
        }
        let mut examples = self.examples();
        match self.treatment {
            // While all the queries are of one class, only counterfactuals tell of another.
            Treatment::Ignored if self.queries_agree() => {}
            Treatment::Ignored => examples = only_queries(&examples),
            other => examples.targets.treatment = other,
        }
        let copy = &self.job.task.copy;
        if *copy == CopyChoice::Auto {
            examples.targets.weigh_rare_classes(self.random_rows);
        }
        let sample = if self.thins { self.fitter().sample(&examples) } else { None };
        let choice = match self.choice.take() {
            Some(choice) if self.spent() as f64 <= growth * choice.queries as f64 => choice,
            _ => Choice {
                selection: self.fitter().select(copy, sample.as_ref().unwrap_or(&examples))?,
                queries: self.spent(),
            },
        };
        let selection = choice.selection.clone();
        // A choice among copies of a single class is worth nothing later.
        if !self.queries_agree() {
            self.choice = Some(choice);
        }
        if self.thins {
            examples = self.fitter().thin(&selection.blend, examples)?;
        }
        Ok((selection, examples))
    }

    fn fitter(&self) -> TableFitter<'_> {
        let views = self.knowledge().views();
        TableFitter { views, recipe: &self.recipe, device: &self.job.task.device, seed: self.fit_seed }
    }

    fn examples(&self) -> Examples {
        let targets = targets(&self.answers, self.job.oracle.classes(), self.job.task.is_regression);
        Examples { cells: self.cells.clone(), targets }
    }

    fn show_progress(&self) {
        let all_work = self.job.task.milestones().iter().sum::<usize>() + self.job.task.budget;
        self.job.observer.progress((self.fitted + self.spent()) as f64 / all_work as f64);
    }
}

/// What a copy should say of each row, given the target's `answers`.
pub fn targets(answers: &[Answer], classes: &[String], is_regression: bool) -> Targets {
    let targets = if is_regression {
        Targets::plain(Output::Number, answers.iter().filter_map(|answer| answer.number).collect())
    } else {
        let threshold = Threshold::learn(answers, classes.len());
        let values = answers.iter().flat_map(|answer| threshold.target_for(answer)).collect();
        Targets::plain(Output::Classes(classes.to_vec()), values)
    };
    Targets { origins: answers.iter().map(|answer| answer.origin).collect(), ..targets }
}

fn only_queries(examples: &Examples) -> Examples {
    let targets = &examples.targets;
    examples.pick(&Vec::from_iter((0..targets.len()).filter(|&row| !targets.is_counterfactual(row))))
}
