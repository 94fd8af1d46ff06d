//! How a classifier is trained: the usual recipes, and the settings that change them.

use serde::{Deserialize, Serialize};

use crate::data::Augment;
use crate::model::{Input, Rule};
use crate::support::checked::{Amount, Count};

pub const FOLDS: usize = 4;

/// The `fit.*` settings. Each but the first replaces one value of the recipe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub recipe: Option<Named>,
    pub epochs: Option<Count<100_000>>,
    pub batch: Option<Count<65_536>>,
    pub rate: Option<Amount>,
    pub l1: Option<Amount>,
    pub augment: Augment,
    pub l2: Option<Amount>,
    pub trees: Option<Count<10_000>>,
    pub depth: Option<Count<16>>,
    pub folds: Option<Count<FOLDS>>,
}

/// The recipes for networks that learn batch by batch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Named {
    Quick,
    /// That of the counterfactual paper for tables, and of the CaBaGE paper's targets for images.
    Paper,
}

/// What is serialised are the settings that it resolves.
#[derive(Debug, Serialize)]
pub struct Recipe {
    pub recipe: Named,
    pub epochs: usize,
    pub batch: usize,
    pub rate: f64,
    pub l1: f64,
    /// The penalty on squared weights in `linear` and `linear-tanh`, beside the summed loss.
    pub l2: f64,
    pub trees: usize,
    pub depth: usize,
    /// How many of the folds are held out in turn, to choose among architectures.
    pub folds: usize,
    #[serde(skip)]
    pub rule: Rule,
    #[serde(skip)]
    pub schedule: Schedule,
    #[serde(skip)]
    pub augment: Augment,
}

/// How the rate changes as the work goes on.
#[derive(Clone, Copy, Debug)]
pub enum Schedule {
    Constant,
    /// Rises to one over the first fifth of the work, and falls to zero over the rest.
    Peak,
    /// Multiplied by `factor` after `every` share of the work.
    Steps {
        every: f64,
        factor: f64,
    },
    /// Rises in a line over the share `warm_up`, and falls to zero along a cosine.
    Cosine {
        warm_up: f64,
    },
}

impl Schedule {
    pub fn factor(self, done: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Peak => (done / 0.2).min((1.0 - done) / 0.8),
            Self::Steps { every, factor } => factor.powi((done / every) as i32),
            Self::Cosine { warm_up } if done < warm_up => done / warm_up,
            Self::Cosine { warm_up } => {
                0.5 + 0.5 * (std::f64::consts::PI * (done - warm_up) / (1.0 - warm_up)).cos()
            }
        }
    }
}

impl Options {
    pub fn recipe(&self, input: &Input) -> Recipe {
        let sgd = Rule::Sgd { momentum: 0.9, decay: 5e-4 };
        let recipe =
            self.recipe.unwrap_or(if matches!(input, Input::Table(_)) { Named::Paper } else { Named::Quick });
        let (epochs, batch, rate, l1, rule, schedule) = match (input, recipe) {
            // The counterfactual paper's, with Keras's defaults where the paper is silent.
            (Input::Table(_), Named::Paper) => (100, 32, 0.001, 0.001, Rule::RmsProp, Schedule::Constant),
            (Input::Table(_), Named::Quick) => {
                (40, 128, 0.02, 1e-4, Rule::Adam { momentum: 0.9 }, Schedule::Peak)
            }
            (Input::Image(_), Named::Quick) => (5, 128, 0.1, 0.0, sgd, Schedule::Peak),
            (Input::Image(_), Named::Paper) => {
                (240, 250, 0.1, 0.0, sgd, Schedule::Steps { every: 1.0 / 6.0, factor: 0.2 })
            }
        };
        Recipe {
            recipe,
            epochs: self.epochs.map_or(epochs, |epochs| epochs.0),
            batch: self.batch.map_or(batch, |batch| batch.0),
            rate: self.rate.map_or(rate, |rate| rate.0),
            l1: self.l1.map_or(l1, |l1| l1.0),
            l2: self.l2.map_or(0.01, |l2| l2.0),
            trees: self.trees.map_or(150, |trees| trees.0),
            depth: self.depth.map_or(4, |depth| depth.0),
            folds: self.folds.map_or(FOLDS, |folds| folds.0),
            rule,
            schedule,
            augment: self.augment,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::testing::assert_close;

    #[test]
    fn the_papers_rate_is_divided_by_five_every_forty_epochs() {
        let recipe = Options { recipe: Some(Named::Paper), ..Options::default() }
            .recipe(&Input::Image(Shape::flat(1)));
        let rate =
            |epoch: f64| (1e3 * recipe.rate * recipe.schedule.factor(epoch / recipe.epochs as f64)) as f32;
        assert_close(&[0.1, 39.9, 40.1, 80.1, 239.9].map(rate), &[100.0, 100.0, 20.0, 4.0, 0.032]);
    }

    #[test]
    fn a_cosine_follows_its_warm_up() {
        let factor = |done| Schedule::Cosine { warm_up: 0.2 }.factor(done) as f32;
        assert_close(&[0.05, 0.2, 0.6, 1.0].map(factor), &[0.25, 1.0, 0.5, 0.0]);
    }
}
