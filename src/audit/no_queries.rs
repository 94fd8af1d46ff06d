//! What needs no queries: how far a model that learns the true labels alone agrees with the target.

use super::prepare::Prepared;
use crate::data::Inputs;
use crate::method::{self, Held, Knowledge, KnowledgeLevel, TableKnowledge, TableLearner, Task};
use crate::model::Model;
use crate::plan::CopierData;
use crate::results::NoQueries;
use crate::score::Scorer;
use crate::support::names;
use crate::target::Answers;
use crate::{Error, Result};

/// The labels that it learns. Pictures and texts get fewer, since each must be embedded.
const MOST_ROWS: usize = 5000;
const MOST_EMBEDDED: usize = 2000;
/// How to learn them is chosen on so many.
const MOST_TO_CHOOSE: usize = 1000;

/// Stores it in the run folder, unless that has it or there are no true labels.
pub fn measure(prepared: &Prepared) -> Result<()> {
    let Prepared { audit, run, reference, .. } = prepared;
    let scorer = &reference.scorer;
    let (Some(pool_labels), Some(scoring_labels)) = (&audit.data.pool_labels, scorer.true_labels()) else {
        return Ok(());
    };
    if run.dir.no_queries().exists() {
        return Ok(());
    }
    let pool = match &audit.data.for_copier {
        CopierData::Table { pool } => Inputs::Table(pool.clone()),
        CopierData::Images { pool } => Inputs::Images(pool.clone()),
    };
    let setups = audit.plan.trials.iter().map(|trial| &trial.setup);
    let task = &setups.min_by_key(|setup| setup.task.encoder.is_none()).expect("there is a trial").task;
    let is_embedded = task.encoder.is_some() || matches!(pool, Inputs::Images(_));
    let most = if is_embedded { MOST_EMBEDDED } else { MOST_ROWS };

    // Where all images score the copies, some of those are learned, and the others score.
    let (inputs, labels, first_to_score) = if pool.is_empty() {
        let count = most.min(scorer.len() / 2);
        (scorer.examples().0.pick(0..count), &scoring_labels[..count], count)
    } else {
        let count = most.min(pool.len());
        (pool.pick(0..count), &pool_labels[..count], 0)
    };
    let Some(answers) = as_answers(labels, scorer).filter(|_| !labels.is_empty()) else { return Ok(()) };
    let scored = fit(task, &inputs, labels, &answers, scorer)
        .and_then(|model| scorer.held_out(&model, &Vec::from_iter(first_to_score..scorer.len())));
    match scored {
        Ok(score) => NoQueries { labels: labels.len(), score }.save(&run.dir),
        Err(Error::Diverged) => Ok(()),
        Err(failure) => Err(failure),
    }
}

/// `None` if a regressor's labels are not all numbers.
fn as_answers(labels: &[String], scorer: &Scorer) -> Option<Answers> {
    if scorer.tolerance().is_some() {
        return Answers::from_numbers(
            labels.iter().map(|label| names::as_number(label)).collect::<Option<_>>()?,
        )
        .ok();
    }
    let classes = scorer.all_classes();
    let respelt =
        labels.iter().map(|label| names::find_level(&classes, label).map_or(label, |class| &classes[class]));
    Some(Answers::from_labels(respelt))
}

/// With the learners and the encoder that `task` gives a copy.
fn fit(task: &Task, inputs: &Inputs, labels: &[String], answers: &Answers, scorer: &Scorer) -> Result<Model> {
    let task = Task { held: Held::Task, ..task.clone() };
    let Inputs::Table(rows) = inputs else { return method::fit_head(&task, inputs, answers) };
    let knowledge = Knowledge::Table(TableKnowledge::new(KnowledgeLevel::Rows, rows.clone()));
    let learner = TableLearner::new(&Task { knowledge, ..task })?;
    let first = MOST_TO_CHOOSE.min(rows.len());
    let first_answers = as_answers(&labels[..first], scorer).expect("all the labels were read");
    learner.fit(learner.choose(&rows.pick(0..first), &first_answers)?.as_ref(), rows, answers)
}
