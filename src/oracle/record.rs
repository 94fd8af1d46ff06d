//! One exchange with the target, and its bytes in the ledger.
//!
//! The `Stored` types are the format: their fields and variants keep their order for good, and the
//! types in memory are free to change. A regressor's numbers follow the `Stored` exchange.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::{Cells, Images, Inputs, Shape, Table};
use crate::explain::Counterfactuals;
use crate::target::Answers;

#[derive(Debug, PartialEq)]
pub struct Exchange {
    pub inputs: Sent,
    pub answers: Answers,
    pub counterfactuals: Option<Counterfactuals>,
    /// As [`Response::state`](super::Response::state).
    pub api_state: Vec<Vec<f32>>,
}

/// The inputs of an exchange, as far as the ledger keeps them.
#[derive(Debug, PartialEq)]
pub enum Sent {
    Inputs(Inputs),
    Hashes(Vec<blake3::Hash>),
}

impl Exchange {
    /// The same without the inputs that the target refused.
    pub fn answered(mut self) -> Self {
        if self.answers.refused.is_empty() {
            return self;
        }
        let kept: Vec<usize> = self.answers.answered().collect();
        self.answers.refused.clear();
        let inputs = match self.inputs {
            Sent::Inputs(inputs) => Sent::Inputs(inputs.pick(kept.iter().copied())),
            Sent::Hashes(hashes) => Sent::Hashes(kept.iter().map(|&row| hashes[row]).collect()),
        };
        let counterfactuals = self.counterfactuals.map(|all| {
            let mut of_kept = all.only(|position| kept.binary_search(&all.explained[position]).is_ok());
            for query in &mut of_kept.explained {
                *query = kept.partition_point(|earlier| earlier < query);
            }
            of_kept
        });
        Self { inputs, counterfactuals, ..self }
    }
}

impl Sent {
    pub fn hashes(&self) -> Vec<blake3::Hash> {
        match self {
            Self::Inputs(inputs) => inputs.hashes().collect(),
            Self::Hashes(hashes) => hashes.clone(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    inputs: StoredInputs<'a>,
    classes: Cow<'a, [String]>,
    labels: Cow<'a, [usize]>,
    scores: Option<Cow<'a, [f32]>>,
    counterfactuals: Option<StoredCounterfactuals<'a>>,
    refused: Cow<'a, [usize]>,
    api_state: Cow<'a, [Vec<f32>]>,
}

#[derive(Serialize, Deserialize)]
enum StoredInputs<'a> {
    Table(#[serde(borrow)] StoredTable<'a>),
    Images {
        dimensions: [usize; 3],
        #[serde(borrow, with = "serde_bytes")]
        bytes: Cow<'a, [u8]>,
    },
    /// From −1 to 1.
    FloatImages {
        dimensions: [usize; 3],
        values: Cow<'a, [f32]>,
    },
    Hashes(Vec<[u8; 32]>),
}

type StoredTable<'a> = Vec<(String, StoredCells<'a>)>;

#[derive(Serialize, Deserialize)]
enum StoredCells<'a> {
    Numbers(Vec<f64>),
    Levels(#[serde(borrow)] Vec<&'a str>),
}

#[derive(Serialize, Deserialize)]
struct StoredCounterfactuals<'a> {
    #[serde(borrow)]
    rows: StoredTable<'a>,
    explained: Cow<'a, [usize]>,
    labels: Cow<'a, [String]>,
    evaluations: u64,
}

impl Exchange {
    pub fn to_bytes(&self) -> Vec<u8> {
        let stored = Stored {
            inputs: match &self.inputs {
                Sent::Inputs(Inputs::Table(table)) => StoredInputs::Table(store(table)),
                Sent::Inputs(Inputs::Images(images)) => match &images.floats {
                    Some(floats) => {
                        StoredInputs::FloatImages { dimensions: images.dimensions(), values: floats.into() }
                    }
                    None => StoredInputs::Images { dimensions: images.dimensions(), bytes: images.bytes() },
                },
                Sent::Hashes(hashes) => {
                    StoredInputs::Hashes(hashes.iter().map(|hash| *hash.as_bytes()).collect())
                }
            },
            classes: Cow::from(&self.answers.classes),
            labels: Cow::from(&self.answers.labels),
            scores: self.answers.scores.as_ref().map(Cow::from),
            counterfactuals: self.counterfactuals.as_ref().map(|found| StoredCounterfactuals {
                rows: store(&found.rows),
                explained: Cow::from(&found.explained),
                labels: Cow::from(&found.labels),
                evaluations: found.evaluations,
            }),
            refused: Cow::from(&self.answers.refused),
            api_state: Cow::from(&self.api_state),
        };
        let bytes = match &self.answers.numbers {
            Some(numbers) => postcard::to_stdvec(&(stored, numbers)),
            None => postcard::to_stdvec(&stored),
        };
        bytes.expect("an exchange is plain data")
    }

    /// `None` if the bytes are not a whole exchange whose parts agree.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (stored, rest): (Stored, _) = postcard::take_from_bytes(bytes).ok()?;
        let numbers: Option<Vec<f64>> =
            if rest.is_empty() { None } else { Some(postcard::from_bytes(rest).ok()?) };
        let shape = |[channels, height, width]: [usize; 3]| Shape::checked(channels, height, width).ok();
        let whole = |inputs: Inputs| (inputs.len(), Sent::Inputs(inputs));
        let (count, inputs) = match stored.inputs {
            StoredInputs::Table(columns) => whole(Inputs::Table(restore(columns)?)),
            StoredInputs::Images { dimensions, bytes } => {
                whole(Inputs::Images(Images::new(shape(dimensions)?, bytes.into_owned())))
            }
            StoredInputs::FloatImages { dimensions, values } => {
                whole(Inputs::Images(Images::unrounded(shape(dimensions)?, values.into())))
            }
            StoredInputs::Hashes(hashes) => {
                (hashes.len(), Sent::Hashes(hashes.into_iter().map(Into::into).collect()))
            }
        };
        let answers = Answers {
            classes: stored.classes.into(),
            labels: stored.labels.into(),
            scores: stored.scores.map(Vec::from),
            numbers,
            refused: stored.refused.into(),
        };
        let counterfactuals = match stored.counterfactuals {
            Some(StoredCounterfactuals { rows, explained, labels, evaluations }) => {
                let found = Counterfactuals::new(restore(rows)?, explained.into(), labels.into()).ok()?;
                Some(Counterfactuals { evaluations, ..found })
            }
            None => None,
        };
        let agree = answers.asked() == count
            && answers.numbers.iter().flatten().all(|number| number.is_finite() && answers.labels.is_empty())
            && answers.answered().count() == answers.len()
            && counterfactuals.iter().flat_map(|found| &found.explained).all(|&query| query < count)
            && answers.labels.iter().all(|&label| label < answers.classes.len())
            && answers
                .scores
                .as_ref()
                .is_none_or(|scores| scores.len() == answers.len() * answers.classes.len());
        agree.then_some(Self { inputs, answers, counterfactuals, api_state: stored.api_state.into() })
    }
}

fn store(table: &Table) -> StoredTable<'_> {
    let store = |(name, cells)| match cells {
        Cells::Numbers(numbers) => (name, StoredCells::Numbers(numbers)),
        Cells::Levels(levels) => (name, StoredCells::Levels(levels)),
    };
    table.to_columns().into_iter().map(store).collect()
}

fn restore(columns: StoredTable<'_>) -> Option<Table> {
    let restore = |(name, cells)| match cells {
        StoredCells::Numbers(numbers) => (numbers.len(), (name, Cells::Numbers(numbers))),
        StoredCells::Levels(levels) => (levels.len(), (name, Cells::Levels(levels))),
    };
    let (lengths, columns): (Vec<usize>, Vec<_>) = columns.into_iter().map(restore).unzip();
    let rows = *lengths.first()?;
    lengths.iter().all(|&length| length == rows).then(|| Table::from_columns(columns))
}
