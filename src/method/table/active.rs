//! `active`: ask where the copy is least sure. It needs labels alone.
//!
//! 1. Spend the first tenth of the budget at random. Until two classes have been seen, go on so, and at the edges
//!    of the data, where a rare class is likelier.
//! 2. In each round, fit the copy that does best on held-out answers, and a rival of another family.
//! 3. Spend a part of the round on rows that the two dispute. Near the copy's boundary every model is
//!    right half the time, so only these can show which family is the better.
//! 4. Spend a part on common levels that have not been asked about.
//! 5. Spend the rest where the copy's two likeliest classes are closest. Once the rows at hand have no
//!    such place left, breed new rows from those already asked about, as many from a rare class as from another.
//!
//! A regressor has no boundary, so each query is the one of a few random rows on which the two differ most.
//!
//! `active-counterfactual` is the same with an explainer. Steering by counterfactuals does as much harm as
//! good, so it asks just what `active` does. A second copy that has learned them joins the first in a vote,
//! if they clearly help on held-out answers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge, scouting};
use crate::Result;
use crate::data::{Inputs, Table};
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::targets::Treatment;
use crate::support::checked::{Count, Share};
use crate::support::numbers::{argmax, leader};

/// The copy's family is chosen anew once the queries have grown by more than this many times.
const GROWTH: f64 = 2.0;
/// One query in so many goes to a dispute.
const DISPUTE_EVERY: usize = 3;
/// The copy is sure of a row once its first class leads by this much.
const SURE: f32 = 0.1;
/// Rows bred for each that is wanted.
const BRED_FOR_EACH: usize = 20;
/// A round looks at this many rows, but no more than have so many cells, and at least at so many for each query.
/// A third of them are the least sure of the round before, so that the rows near the boundary add up.
const ROWS_LOOKED_AT: usize = 6000;
const CELLS_LOOKED_AT: usize = 2_000_000;
const LEAST_LOOKED_AT_FOR_EACH: usize = 40;
/// A regressor's query is chosen from this many rows. With more, the queries would crowd into one corner.
const COMPARED_FOR_EACH: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct Active {
    /// The share of the budget that is spent at random.
    opening: Share,
    /// How many equal parts the rest is spent in.
    rounds: Count<1000>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ActiveCounterfactual(Active);

impl Default for Active {
    fn default() -> Self {
        Self { opening: Share(0.1), rounds: Count(18) }
    }
}

impl Method for Active {
    type Knowledge = TableKnowledge;

    const NAME: &str = "active";
    const REVISION: u32 = 3;
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        self.copy(job, Treatment::Plain)
    }
}

impl Method for ActiveCounterfactual {
    type Knowledge = TableKnowledge;

    const NAME: &str = "active-counterfactual";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Explainer];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        self.0.copy(job, Treatment::Ignored)
    }
}

impl Active {
    fn copy(&self, job: TableJob, treatment: Treatment) -> Result<Model> {
        let budget = job.task.budget;
        let opening = ((self.opening.0 * budget as f64).ceil() as usize).clamp(1, budget);
        let round = (budget - opening).div_ceil(self.rounds.0).max(1);
        let mut set = TransferSet::new(job, treatment);
        set.random_rows = opening;
        let candidates = Candidates::draw(set.knowledge(), budget, &mut set.job.rng);
        let mut chooser = Chooser { asked: candidates.peek(0..0), labels: Vec::new(), candidates };
        // A round may be longer than one request, or than what is left to a milestone.
        let mut planned = chooser.candidates.take(0..opening);
        set.fit_at_milestones(|set, most| {
            if planned.is_empty() {
                planned = chooser.next_round(set, set.job.affordable(round))?;
            }
            let now = planned.len().min(most);
            let reply = set.ask(planned.pick(0..now))?;
            chooser.asked.append(&reply.inputs)?;
            chooser.labels.extend(reply.labels);
            planned = planned.pick(now..planned.len());
            Ok(())
        })
    }
}

struct Chooser {
    candidates: Candidates,
    /// The queries that were answered, and their labels.
    asked: Table,
    labels: Vec<usize>,
}

impl Chooser {
    /// Chooses the next `count` queries.
    fn next_round(&mut self, set: &mut TransferSet, count: usize) -> Result<Table> {
        // A resumed trial is answered in the batches of its ledger, and may use up more rows than queries.
        if self.candidates.len() < count {
            self.candidates = Candidates::draw(set.knowledge(), set.job.task.budget, &mut set.job.rng);
        }
        let shortlisted = self.candidates.shuffle(&mut set.job.rng);
        let affordable =
            (CELLS_LOOKED_AT / self.asked.width()).min(ROWS_LOOKED_AT).max(LEAST_LOOKED_AT_FOR_EACH * count);
        let looked_at = affordable.min(self.candidates.len());
        if set.queries_agree() {
            let rows = self.candidates.peek(0..looked_at);
            let extremes = scouting::extremes(set.knowledge(), &rows, count / 2, &mut set.job.rng)?;
            return Ok(self.candidates.take(first_distinct(extremes.into_iter().chain(0..count), count)));
        }
        let (copy, rival) = set.copy_and_rival(GROWTH)?;
        if set.job.task.is_regression {
            return self.most_disputed_numbers(&copy, rival.as_ref(), count);
        }

        let mut unsure = predict(&copy, self.candidates.unasked(0..looked_at))?;
        let mut chosen = match rival {
            Some(rival) => self.disputed_rows(&unsure, shortlisted, &rival, count / DISPUTE_EVERY)?,
            None => Vec::new(),
        };
        unsure.sort_by(|a, b| a.lead.total_cmp(&b.lead));
        if looked_at < self.candidates.len() {
            self.candidates.shortlist(unsure[..looked_at / 3].iter().map(|prediction| prediction.row));
        }
        let knowledge = set.knowledge();
        if knowledge.views().columns_with_many_levels().next().is_some() {
            let cells = knowledge.schema().cells_of(&self.candidates.peek(0..looked_at))?;
            let order = unsure.iter().map(|prediction| prediction.row);
            // A level that random queries would likely miss is not worth one.
            let least_share = 0.5 / set.job.task.budget as f64;
            chosen.extend(scouting::new_levels(knowledge, &set.cells, &cells, order, count / 2, least_share));
        }

        let truly_unsure = unsure.iter().take_while(|prediction| prediction.lead < SURE).count();
        let bred = self.breed_unsure_rows(set, &copy, count.saturating_sub(chosen.len() + truly_unsure))?;
        let in_order = chosen.into_iter().chain(unsure.iter().map(|prediction| prediction.row));
        let mut queries = self.candidates.take(first_distinct(in_order, count - bred.len()));
        queries.append(&bred)?;
        Ok(queries)
    }

    /// The first `count` of the rows to which `rival` gives another class than the copy's `predictions` do.
    /// The shortlist is passed over, since it would put them all at the copy's own boundary.
    fn disputed_rows(
        &self,
        predictions: &[RowPrediction],
        shortlisted: usize,
        rival: &Model,
        count: usize,
    ) -> Result<Vec<usize>> {
        let mut disputed = Vec::new();
        let fresh = shortlisted.min(predictions.len())..predictions.len();
        let mut own = predictions[fresh.clone()].iter();
        for rows in self.candidates.unasked(fresh) {
            let pairs = predict(rival, [rows])?.into_iter().zip(&mut own);
            disputed.extend(pairs.filter(|(rivals, own)| own.class != rivals.class).map(|(_, own)| own.row));
            if disputed.len() >= count {
                break;
            }
        }
        disputed.truncate(count);
        Ok(disputed)
    }

    /// At most `count` new rows: of many that are bred, those of which the copy is least sure.
    fn breed_unsure_rows(&mut self, set: &mut TransferSet, copy: &Model, count: usize) -> Result<Table> {
        let mut by_class = vec![Vec::new(); copy.classes().len()];
        for (row, &label) in self.labels.iter().enumerate() {
            by_class[label].push(row);
        }
        by_class.retain(|rows| !rows.is_empty());
        let bred = self.candidates.breed(&self.asked, &by_class, BRED_FOR_EACH * count, &mut set.job.rng);
        let mut ranked = predict(copy, [bred.clone()])?;
        ranked.sort_by(|a, b| a.lead.total_cmp(&b.lead));
        Ok(self.candidates.take_new(&bred, ranked.iter().map(|prediction| prediction.row), count))
    }

    /// With no rival there is no dispute, and the rows are random.
    fn most_disputed_numbers(&mut self, copy: &Model, rival: Option<&Model>, count: usize) -> Result<Table> {
        let group = COMPARED_FOR_EACH.min(self.candidates.len() / count);
        let rows = Inputs::Table(self.candidates.peek(0..group * count));
        let pairs = copy.predict(&rows)?.into_iter().zip(rival.unwrap_or(copy).predict(&rows)?);
        let gaps: Vec<f32> = pairs.map(|(own, rivals)| (own - rivals).abs() as f32).collect();
        Ok(self
            .candidates
            .take(gaps.chunks(group).zip(0..).map(|(gaps, number)| number * group + argmax(gaps))))
    }
}

fn first_distinct(positions: impl Iterator<Item = usize>, count: usize) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    positions.filter(move |&position| seen.insert(position)).take(count)
}

/// A model's first class for a row, and how far its probability leads the second's.
struct RowPrediction {
    row: usize,
    class: usize,
    lead: f32,
}

/// The rows of all the `parts` are numbered through.
fn predict(model: &Model, parts: impl IntoIterator<Item = Table>) -> Result<Vec<RowPrediction>> {
    let mut all = Vec::new(); // [rows, classes]
    for part in parts {
        all.extend(model.probabilities(&Inputs::Table(part))?);
    }
    let mut predictions = Vec::new();
    for (row, probabilities) in all.chunks(model.classes().len()).enumerate() {
        let (class, lead) = leader(probabilities);
        predictions.push(RowPrediction { row, class, lead });
    }
    Ok(predictions)
}
