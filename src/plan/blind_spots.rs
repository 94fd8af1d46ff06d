//! What none of an audit's copies can see of the inputs. The target may depend on just that.

use super::{PlannedTrial, Setup};
use crate::data::{Domain, Inputs, Table};
use crate::method::{Knowledge, TableKnowledge};
use crate::results::Sign;
use crate::support::names;

/// A copy may lack the levels of this share of the rows.
const MOST_UNKNOWN: f64 = 0.2;

/// Those of the undefended method that sees most.
pub fn of(trials: &[PlannedTrial], scoring: &Inputs) -> Vec<Sign> {
    let undefended = trials.iter().filter(|trial| trial.seed == 0 && trial.setup.defence.is_none());
    let fewest = undefended.map(|trial| of_setup(&trial.setup, scoring)).min_by_key(Vec::len);
    fewest.into_iter().flatten().map(Sign::Unseen).collect()
}

fn of_setup(setup: &Setup, scoring: &Inputs) -> Vec<String> {
    let mut unseen = Vec::new();
    match (&setup.task.knowledge, scoring) {
        (Knowledge::Table(knowledge), Inputs::Table(scoring)) => {
            unseen = of_columns(knowledge, scoring, setup.log.is_some());
        }
        (Knowledge::Image(knowledge), _) if knowledge.working_shape != knowledge.target_shape => {
            unseen.push(format!(
                "they saw the pictures shrunk to {}. Let active run, on --data or on --proxy",
                knowledge.working_shape
            ));
        }
        _ => {}
    }
    if setup.spec.0.get("encoder").is_some_and(|encoder| encoder == "none") {
        unseen.push("they had no encoder. Leave out --encoder none".into());
    }
    unseen
}

fn of_columns(knowledge: &TableKnowledge, scoring: &Table, is_of_a_log: bool) -> Vec<String> {
    let known = knowledge.schema();
    let mut unseen = Vec::new();
    let mut learned = known.columns.iter().peekable();
    for (position, column) in scoring.schema().columns.iter().enumerate() {
        let name = &column.name;
        let is_unseen = match learned.next_if(|learned| learned.name == *name) {
            None => true,
            Some(learned) => match &learned.domain {
                Domain::Categorical { levels } if !learned.is_text => {
                    let found = names::find_levels(levels, scoring.levels(position));
                    let unknown =
                        scoring.column(position).filter(|&level| found.get(level as usize) == Some(&None));
                    unknown.count() as f64 > MOST_UNKNOWN * scoring.len() as f64
                }
                _ => false,
            },
        };
        if is_unseen && is_of_a_log {
            unseen.push(format!(
                "the log lacks many of the data's values in column {name:?}. Check that both spell them alike"
            ));
        } else if is_unseen {
            unseen.push(format!(
                "column {name:?} has too many different values to learn. Pass it to --text if it is text, or give \
                 more rows, or pass it to --ignore if the target does not take it"
            ));
        }
    }
    unseen
}
