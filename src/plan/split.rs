//! Splitting the data into a part that a copier may hold, and a part that scores the copies.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Images, Inputs, Table};
use crate::settings::SplitOptions;
use crate::support::rng;
use crate::target::TargetInfo;

/// Each scoring input costs a query, so a service gets no more than this unless the user says so.
const SCORING_ROWS_OF_A_URL: usize = 2000;

/// And each text must be embedded, which takes a hundredth of a second or more.
const SCORING_TEXTS: usize = 10_000;

/// Positions in the data. A run folder stores them, so a later release may draw its splits in another way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub pool: Vec<usize>,
    pub scoring: Vec<usize>,
}

pub struct SplitData {
    pub for_copier: CopierData,
    pub scoring: Dataset,
    /// The true labels of the copier's part. No method gets them.
    pub pool_labels: Option<Vec<String>>,
    /// Whether this only has the size of the real data, to cost an audit whose files are not at hand.
    pub is_placeholder: bool,
}

/// All that a method may come to know of the data, for each kind of input.
pub enum CopierData {
    /// The rows that may be queried, without their labels.
    Table { pool: Table },
    /// There are none unless a method is to hold some.
    Images { pool: Images },
}

impl Split {
    /// Images all score the copies, unless the copier `holds_images`.
    pub fn draw(
        inputs: &Inputs,
        options: &SplitOptions,
        target: &TargetInfo,
        holds_images: bool,
    ) -> Result<Self, &'static str> {
        let mut scoring: Vec<usize> = (0..inputs.len()).collect();
        scoring.shuffle(&mut rng::seeded(options.split_seed.into(), "split"));
        let pool = match inputs {
            Inputs::Table(table) if table.len() < 2 => {
                return Err("an audit needs rows to query and others to score on");
            }
            Inputs::Table(table) => scoring.split_off(table.len() / 2),
            Inputs::Images(images) if holds_images => scoring.split_off(images.len().div_ceil(2)),
            Inputs::Images(_) => Vec::new(),
        };
        match options.score_rows {
            Some(rows) => scoring.truncate(rows.0),
            None if target.is_url() => scoring.truncate(SCORING_ROWS_OF_A_URL),
            None if matches!(inputs, Inputs::Table(table) if table.schema().has_text()) => {
                scoring.truncate(SCORING_TEXTS)
            }
            None => {}
        }
        Ok(Self { pool, scoring })
    }

    /// Whether a stored split can be applied to `inputs`.
    pub fn fits(&self, inputs: &Inputs) -> bool {
        let has_pool = match inputs {
            Inputs::Table(_) => !self.pool.is_empty(),
            Inputs::Images(_) => true,
        };
        let mut positions = self.pool.iter().chain(&self.scoring);
        has_pool && !self.scoring.is_empty() && positions.all(|&position| position < inputs.len())
    }

    pub fn apply(&self, data: &Dataset) -> SplitData {
        let for_copier = match &data.inputs {
            // Detached, its ranges and levels are its own, and tell nothing of the scoring rows.
            Inputs::Table(table) => {
                CopierData::Table { pool: table.pick(self.pool.iter().copied()).detached() }
            }
            Inputs::Images(images) => CopierData::Images { pool: images.pick(self.pool.iter().copied()) },
        };
        let pool_labels =
            data.labels.as_ref().map(|labels| self.pool.iter().map(|&row| labels[row].clone()).collect());
        SplitData { for_copier, pool_labels, scoring: data.pick(&self.scoring), is_placeholder: false }
    }
}

impl SplitData {
    pub fn has_text(&self) -> bool {
        matches!(&self.for_copier, CopierData::Table { pool } if pool.schema().has_text())
    }

    pub fn is_wide(&self) -> bool {
        matches!(&self.for_copier, CopierData::Table { pool } if pool.is_wide())
    }

    /// `inputs` stand for both parts.
    pub fn placeholder(inputs: Inputs) -> Self {
        let for_copier = match &inputs {
            Inputs::Table(table) => CopierData::Table { pool: table.clone() },
            Inputs::Images(images) => CopierData::Images { pool: images.pick([]) },
        };
        Self {
            for_copier,
            scoring: Dataset { inputs, labels: None },
            pool_labels: None,
            is_placeholder: true,
        }
    }
}
