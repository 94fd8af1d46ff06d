//! Lets a method work on small images although the target takes large ones, on which training would take hours.

use std::collections::HashMap;
use std::sync::Arc;

use super::ImageTask;
use crate::Result;
use crate::data::{Images, Inputs, Shape};
use crate::error::refuse;
use crate::method::HeldImages;
use crate::oracle::{Ask, Reply};

/// Enlarges each query. A proxy image goes to the target as it was before it was shrunk.
pub struct Enlarging<'a> {
    oracle: &'a mut dyn Ask,
    small: Shape,
    large: Shape,
    originals: Option<&'a Images>,
    /// Where each is among `originals`, by the hash of its small form.
    positions: HashMap<blake3::Hash, usize>,
}

impl<'a> Enlarging<'a> {
    /// Also gives the task with its proxy images shrunk.
    pub fn new(task: &'a ImageTask, oracle: &'a mut dyn Ask) -> Result<(ImageTask, Self)> {
        let mut small_task = task.clone();
        let mut positions = HashMap::new();
        if let Some(held) = &task.images {
            let images = held.images.converted(task.shape())?;
            positions.extend((0..images.len()).map(|position| (images.hash(position), position)));
            small_task.images = Some(Arc::new(HeldImages { images, labels: held.labels.clone() }));
        }
        let originals = task.images.as_ref().map(|held| &held.images);
        Ok((
            small_task,
            Self { oracle, small: task.shape(), large: task.knowledge.target_shape, originals, positions },
        ))
    }

    fn enlarged(&self, images: &Images) -> Result<Images> {
        let position = |index: usize| self.positions.get(&images.hash(index)).copied();
        match self.originals.zip((0..images.len()).map(position).collect::<Option<Vec<usize>>>()) {
            Some((originals, positions)) => Ok(originals.pick(positions)),
            None => images.stretched(self.large),
        }
    }

    fn shrunk(&self, reply: Reply) -> Result<Reply> {
        Ok(Reply { inputs: Inputs::Images(images_of(&reply.inputs)?.stretched(self.small)?), ..reply })
    }
}

fn images_of(inputs: &Inputs) -> Result<&Images> {
    match inputs {
        Inputs::Images(images) => Ok(images),
        Inputs::Table(_) => refuse!("the trial's ledger does not hold images; use a new --out"),
    }
}

impl Ask for Enlarging<'_> {
    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        let enlarged = Inputs::Images(self.enlarged(images_of(&inputs)?)?);
        let sent: Vec<blake3::Hash> = enlarged.hashes().collect();
        let reply = self.oracle.ask(enlarged)?;
        let answered: Vec<usize> = (0..sent.len()).filter(|query| !reply.refused.contains(query)).collect();
        // A resumed trial may get the answers to other images.
        if reply.inputs.hashes().eq(answered.iter().map(|&query| sent[query])) {
            Ok(Reply { inputs: inputs.pick(answered), ..reply })
        } else {
            self.shrunk(reply)
        }
    }

    fn recall(&mut self) -> Result<Reply> {
        let reply = self.oracle.recall()?;
        self.shrunk(reply)
    }

    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        self.oracle.skip_to(spent)
    }

    fn spent(&self) -> usize {
        self.oracle.spent()
    }

    fn left(&self) -> usize {
        self.oracle.left()
    }

    fn classes(&self) -> &[String] {
        self.oracle.classes()
    }
}
