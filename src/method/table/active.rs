//! `active`: ask where the copy is least sure. It needs labels alone.
//!
//! 1. Spend the first tenth of the budget at random, and go on so until two classes have been seen.
//! 2. In each round, fit the copy that does best on held-out answers, and a rival of another family.
//! 3. Spend a part of the round on rows that the two dispute. Near the copy's boundary every model is
//!    right half the time, so only these can show which family is the better.
//! 4. Spend the rest where the copy's two likeliest classes are closest. Once the rows at hand have no
//!    such place left, breed new rows from those already asked about.
//!
//! `active-counterfactual` is the same with an explainer. Steering by counterfactuals does as much harm as
//! good, so it asks just what `active` does. A second copy that has learned them joins the first in a vote,
//! if they clearly help on held-out answers.

use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::transfer::Transfer;
use crate::Result;
use crate::data::{InputKind, Inputs, Table};
use crate::method::{Job, Method, Use};
use crate::model::Model;
use crate::model::fit::table::Treatment;
use crate::support::checked::{Count, Share};
use crate::support::numbers::argmax;

/// The copy's family is chosen anew once the queries have grown by more than this many times.
const GROWTH: f64 = 2.0;
/// One query in so many goes to a dispute.
const DISPUTE_EVERY: usize = 3;
/// The copy is sure of a row once its first class leads by this much.
const SURE: f32 = 0.25;
/// Rows bred for each that is wanted.
const BROOD: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Active {
    /// The share of the budget that is spent at random.
    opening: Share,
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
    const NAME: &str = "active";
    const KIND: InputKind = InputKind::Table;
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: Job) -> Result<Model> {
        self.copy(job, Treatment::Plain)
    }
}

impl Method for ActiveCounterfactual {
    const NAME: &str = "active-counterfactual";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::Explainer];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: Job) -> Result<Model> {
        self.0.copy(job, Treatment::Ignored)
    }
}

impl Active {
    fn copy(&self, job: Job, treatment: Treatment) -> Result<Model> {
        let budget = job.task.budget;
        let opening = ((self.opening.0 * budget as f64).ceil() as usize).clamp(1, budget);
        let round = (budget - opening).div_ceil(self.rounds.0).max(1);
        let mut transfer = Transfer::new(job, treatment);
        let mut candidates = Candidates::draw(transfer.knowledge(), budget, &mut transfer.job.rng);
        // A round may be longer than one request, or than what is left to a milestone.
        let mut planned = candidates.take(0..opening)?;
        transfer.at_milestones(|transfer, most| {
            if planned.is_empty() {
                planned = next_round(transfer, &mut candidates, round.min(transfer.job.oracle.left()))?;
            }
            let now = planned.len().min(most);
            transfer.ask(planned.pick(0..now))?;
            planned = planned.pick(now..planned.len());
            Ok(())
        })
    }
}

fn next_round(transfer: &mut Transfer, candidates: &mut Candidates, count: usize) -> Result<Table> {
    if transfer.queries_agree() {
        return candidates.take(0..count);
    }
    let (copy, rival) = transfer.copy_and_rival(GROWTH)?;
    let own = opinions(&copy, candidates.unasked())?;
    let others = rival.map(|rival| opinions(&rival, candidates.unasked())).transpose()?;
    let is_disputed = |&(own, other): &(&Opinion, &Opinion)| own.class != other.class;
    let disputed = own.iter().zip(others.iter().flatten()).filter(is_disputed).map(|(own, _)| own.row);
    let disputed: Vec<usize> = disputed.take(count / DISPUTE_EVERY).collect();

    let (mut drawn, wanted) = (least_sure_first(own), count - disputed.len());
    drawn.retain(|opinion| disputed.binary_search(&opinion.row).is_err());
    let short = wanted - drawn.iter().take(wanted).filter(|opinion| opinion.lead < SURE).count();
    let brood = candidates.breed(BROOD * short, &mut transfer.job.rng);
    let ranked = least_sure_first(opinions(&copy, &brood)?);
    let bred = candidates.take_new(&brood, ranked.iter().map(|opinion| opinion.row), short);

    let drawn = drawn.iter().take(wanted - bred.len()).map(|opinion| opinion.row);
    let mut queries = candidates.take(disputed.iter().copied().chain(drawn))?;
    queries.append(&bred).map(|()| queries)
}

/// A model's first class for a row, and how far it leads the second.
struct Opinion {
    row: usize,
    class: usize,
    lead: f32,
}

fn opinions(model: &Model, rows: &Table) -> Result<Vec<Opinion>> {
    let opinion = |(row, probabilities): (usize, &[f32])| {
        let class = argmax(probabilities);
        let others = probabilities.iter().enumerate().filter(|&(other, _)| other != class);
        Opinion {
            row,
            class,
            lead: probabilities[class] - others.map(|(_, &other)| other).fold(0.0, f32::max),
        }
    };
    let probabilities = model.probabilities(&Inputs::Table(rows.clone()))?;
    Ok(probabilities.chunks(model.classes.len()).enumerate().map(opinion).collect())
}

fn least_sure_first(mut opinions: Vec<Opinion>) -> Vec<Opinion> {
    opinions.sort_by(|a, b| a.lead.total_cmp(&b.lead));
    opinions
}
