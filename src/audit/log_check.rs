//! Whether a log's answers are this target's. If they are swapped, misaligned or in other units, its copy is
//! poor, however much the service gave away.
//!
//! A stand-in learns the target's answers to some scoring inputs. If it then knows the target well, and the log
//! no better than guessing, the two differ. This asks the target nothing.

use super::add_sign;
use super::prepare::Prepared;
use crate::Result;
use crate::analysis::standing::Standing;
use crate::data::{Dataset, Inputs};
use crate::method::TableLearner;
use crate::model::Model;
use crate::plan::Log;
use crate::results::{Level, Report, Sign};
use crate::score::{Numbers, Scorer};
use crate::support::numbers::evenly_spread;
use crate::target::Answers;

const MOST_TO_LEARN: usize = 1000;
const MOST_TO_SCORE: usize = 2000;
const FEWEST_TO_LEARN: usize = 50;

pub fn run(prepared: &Prepared) -> Result<()> {
    let Some((log, task)) = prepared.audit.plan.log() else { return Ok(()) };
    let scorer = &prepared.reference.scorer;
    let learned = MOST_TO_LEARN.min(scorer.len() / 2);
    if learned < FEWEST_TO_LEARN {
        return Ok(());
    }
    let Some(of_log) = scorer_of(log, scorer)? else { return Ok(()) };
    let stand_in = fit_stand_in(&TableLearner::new(task)?, scorer, learned)?;

    let knows_target = standing(&stand_in, scorer, learned)?.is_some_and(|on| on.level() >= Level::Well);
    let misses_log =
        standing(&stand_in, &of_log, 0)?.is_some_and(|on| Level::of(on.interval[1]) < Level::Partly);
    if knows_target && misses_log {
        add_sign(&prepared.run.dir, Sign::LogDisagrees)?;
    }
    Ok(())
}

/// It learns the first `count` scoring inputs.
fn fit_stand_in(learner: &TableLearner, scorer: &Scorer, count: usize) -> Result<Model> {
    let (Inputs::Table(rows), labels) = scorer.examples() else { unreachable!("a log is of a table") };
    let rows = rows.pick(0..count);
    let answers = match scorer.target_answers().numbers {
        Some(numbers) => Answers::from_numbers(numbers[..count].to_vec())?,
        None => Answers::from_labels(&labels[..count]),
    };
    learner.fit(learner.choose(&rows, &answers)?.as_ref(), &rows, &answers)
}

/// One that takes some of the log's answers for the truth. `None` if its numbers are all alike.
fn scorer_of(log: &Log, target: &Scorer) -> Result<Option<Scorer>> {
    let queries = Vec::from_iter(evenly_spread(log.len(), MOST_TO_SCORE).map(|query| log.row_of(query)));
    let (rows, answers) = log.pick(&queries, &target.classes())?;
    let data = Dataset { inputs: Inputs::Table(rows), labels: None };
    let Some(numbers) = answers.numbers else {
        let labels = answers.labels.iter().map(|&label| answers.classes[label].clone());
        return Ok(Some(Scorer::new(data, labels.collect(), None).0));
    };
    Ok(Numbers::new(numbers, target.tolerance()).ok().map(|numbers| Scorer::of_numbers(data, numbers)))
}

/// On the inputs from position `first` on.
fn standing(model: &Model, scorer: &Scorer, first: usize) -> Result<Option<Standing>> {
    let score = scorer.held_out(model, &Vec::from_iter((first..scorer.len()).take(MOST_TO_SCORE)))?;
    Ok(Standing::of(&Report { floor: scorer.floor(), ..Report::empty() }, &score))
}
