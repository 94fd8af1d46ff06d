//! The transfer set: all that the target has said, as examples for a copy.

use crate::Result;
use crate::data::Inputs;
use crate::method::{Job, Knowledge, Task};
use crate::model::fit::{Examples, Fitting, Rows};
use crate::model::{Input, Model, Network, loss};
use crate::oracle::Reply;
use crate::support::numbers::argmax;
use crate::support::rng;

/// The most queries in one request, which is also the most that a crash can lose.
const BATCH: usize = 250;

struct TransferSet {
    input: Input,
    encoded: Vec<f32>,
    labels: Vec<usize>,
    /// For each example, the target's scores if it gave any.
    scores: Vec<Option<Vec<f32>>>,
}

impl TransferSet {
    fn add(&mut self, reply: Reply, classes: usize) -> Result<()> {
        self.encoded.extend(self.input.encode(&reply.inputs)?);
        self.labels.extend(reply.labels);
        self.scores.extend(
            reply.scores.iter().flat_map(|scores| scores.chunks(classes)).map(|row| Some(row.to_vec())),
        );
        if let Some((rows, labels)) = reply.counterfactuals.filter(|(rows, _)| !rows.is_empty()) {
            self.encoded.extend(self.input.encode(&Inputs::Table(rows))?);
            self.labels.extend(labels);
        }
        self.scores.resize(self.labels.len(), None);
        Ok(())
    }

    fn targets(&self, classes: usize) -> Vec<f32> {
        let target = |(&label, scores): (&usize, &Option<Vec<f32>>)| {
            // The label is the answer, so scores that favour another class are set aside.
            scores
                .clone()
                .filter(|scores| argmax(scores) == label)
                .unwrap_or_else(|| loss::one_hot(&[label], classes))
        };
        self.labels.iter().zip(&self.scores).flat_map(target).collect()
    }
}

/// Sends queries drawn in advance, and at each milestone fits a new copy to all that came back.
pub fn query_and_fit(job: Job) -> Result<Model> {
    let Job { task, oracle, mut rng, observer, .. } = job;
    let Knowledge::Table(knowledge) = &task.knowledge else { unreachable!("this method is for tables") };
    let queries = knowledge.draw(task.budget, &mut rng);
    let mut set = TransferSet {
        input: task.knowledge.input(),
        encoded: Vec::new(),
        labels: Vec::new(),
        scores: Vec::new(),
    };

    let milestones = task.milestones();
    let (mut work_done, work) = (0.0, milestones.iter().sum::<usize>() as f64 + task.budget as f64);
    let mut copy = None;
    for milestone in milestones {
        while oracle.spent() < milestone {
            let batch = queries.pick(oracle.spent()..milestone.min(oracle.spent() + BATCH));
            let reply = oracle.ask(Inputs::Table(batch))?;
            work_done += reply.inputs.len() as f64;
            set.add(reply, oracle.classes().len())?;
            observer.progress(work_done / work);
        }
        let targets = set.targets(oracle.classes().len());
        let examples = Examples {
            input: &set.input,
            classes: oracle.classes(),
            rows: Rows::Encoded(&set.encoded),
            targets: &targets,
        };
        let progress = |share: f64| observer.progress((work_done + share * milestone as f64) / work);
        let (recipe, rng) = (task.fit.recipe(&set.input), &mut rng::fork(&mut rng));
        let mut fitting = Fitting::new(&task.copy, &examples, &recipe, &task.device, rng);
        while fitting.epochs_left > 0 {
            fitting.epoch(&examples, &recipe, rng, &progress)?;
        }
        let fitted = fitting.into_model(&examples);
        work_done += milestone as f64;
        if oracle.left() > 0 {
            observer.point(oracle.spent(), &fitted)?;
        }
        copy = Some(fitted);
    }
    Ok(copy.expect("the budget is a milestone"))
}

/// Roughly the bytes that [`query_and_fit`] takes, with a counterfactual for each query.
pub fn memory(task: &Task) -> usize {
    let input = task.knowledge.input();
    let network = Network::training_memory(
        input.shape(),
        &task.copy.layers(input.shape(), 2),
        task.fit.recipe(&input).batch,
    );
    network + task.budget * 2 * (64 + 2 * size_of::<f32>() * input.shape().values())
}
