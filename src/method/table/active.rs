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
use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge};
use crate::Result;
use crate::data::{Inputs, Table};
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::samples::Treatment;
use crate::support::checked::{Count, Share};
use crate::support::numbers::argmax;
use crate::support::rng::Rng;

/// The copy's family is chosen anew once the queries have grown by more than this many times.
const GROWTH: f64 = 2.0;
/// One query in so many goes to a dispute.
const DISPUTE_EVERY: usize = 3;
/// The copy is sure of a row once its first class leads by this much.
const SURE: f32 = 0.25;
/// Rows bred for each that is wanted.
const BRED_FOR_EACH: usize = 20;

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
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        self.copy(job, Treatment::Plain)
    }
}

impl Method for ActiveCounterfactual {
    type Knowledge = TableKnowledge;

    const NAME: &str = "active-counterfactual";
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
        let mut candidates = Candidates::draw(set.knowledge(), budget, &mut set.job.rng);
        // A round may be longer than one request, or than what is left to a milestone.
        let mut planned = candidates.take(0..opening);
        set.fit_at_milestones(|set, most| {
            if planned.is_empty() {
                planned = next_round(set, &mut candidates, set.job.affordable(round))?;
            }
            let now = planned.len().min(most);
            set.ask(planned.pick(0..now))?;
            planned = planned.pick(now..planned.len());
            Ok(())
        })
    }
}

/// Chooses the next `count` queries.
fn next_round(set: &mut TransferSet, candidates: &mut Candidates, count: usize) -> Result<Table> {
    if set.queries_agree() {
        return Ok(candidates.take(0..count));
    }
    let (copy, rival) = set.copy_and_rival(GROWTH)?;
    let predictions = predict(&copy, candidates.unasked())?;

    let mut disputed = Vec::new();
    if let Some(rival) = rival {
        for (own, rivals) in predictions.iter().zip(predict(&rival, candidates.unasked())?) {
            if own.class != rivals.class {
                disputed.push(own.row);
            }
        }
        disputed.truncate(count / DISPUTE_EVERY);
    }

    let mut unsure = least_sure_first(predictions);
    unsure.retain(|prediction| disputed.binary_search(&prediction.row).is_err());
    let places = count - disputed.len();
    let truly_unsure = unsure.iter().take(places).filter(|prediction| prediction.lead < SURE).count();
    let bred = breed_unsure_rows(&copy, candidates, places - truly_unsure, &mut set.job.rng)?;

    let unsure = unsure.iter().take(places - bred.len()).map(|prediction| prediction.row);
    let mut queries = candidates.take(disputed.iter().copied().chain(unsure));
    queries.append(&bred)?;
    Ok(queries)
}

/// At most `count` new rows: of many that are bred, those of which the copy is least sure.
fn breed_unsure_rows(
    copy: &Model,
    candidates: &mut Candidates,
    count: usize,
    rng: &mut Rng,
) -> Result<Table> {
    let bred = candidates.breed(BRED_FOR_EACH * count, rng);
    let ranked = least_sure_first(predict(copy, [bred.clone()])?);
    Ok(candidates.take_new(&bred, ranked.iter().map(|prediction| prediction.row), count))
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
    for (row, probabilities) in all.chunks(model.classes.len()).enumerate() {
        let class = argmax(probabilities);
        let others = probabilities[..class].iter().chain(&probabilities[class + 1..]);
        let second = others.copied().fold(0.0, f32::max);
        predictions.push(RowPrediction { row, class, lead: probabilities[class] - second });
    }
    Ok(predictions)
}

fn least_sure_first(mut predictions: Vec<RowPrediction>) -> Vec<RowPrediction> {
    predictions.sort_by(|a, b| a.lead.total_cmp(&b.lead));
    predictions
}
