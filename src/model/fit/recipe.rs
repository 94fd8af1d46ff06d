//! How a classifier is trained: the usual recipes, and the settings that change them.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::Augment;
use crate::error::refuse;
use crate::model::{Input, Optimiser, Rule, ViewName};
use crate::support::checked::{Amount, Count};

/// Cross-validation splits the answers into this many parts.
pub(super) const FOLDS: usize = 4;

/// The `fit.*` settings. Each but the first replaces one value of the recipe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FitOptions {
    pub recipe: Option<RecipeName>,
    pub epochs: Option<Count<100_000>>,
    pub batch: Option<Count<65_536>>,
    pub rate: Option<Amount>,
    pub l1: Option<Amount>,
    pub augment: Augment,
    pub l2: Option<Amount>,
    pub trees: Option<Count<10_000>>,
    pub depth: Option<Count<16>>,
    pub folds: Option<Count<FOLDS>>,
    pub view: Option<ViewName>,
}

/// The recipes for networks that learn batch by batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecipeName {
    Quick,
    /// That of the counterfactual paper for tables, and of the CaBaGE paper's targets for images.
    Paper,
    /// After Keller Jordan's airbench, for images.
    Airbench,
}

/// A recipe with every value filled in. It serialises to the `fit.*` settings that a trial ran with.
#[derive(Clone, Debug, Serialize)]
pub struct Recipe {
    pub recipe: RecipeName,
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
    /// The only view of a table. With none, cross-validation chooses.
    pub view: Option<ViewName>,
    #[serde(skip)]
    pub descent: Descent,
    /// The share of each label that is spread evenly over the classes.
    #[serde(skip)]
    pub smoothing: f32,
    #[serde(skip)]
    pub schedule: Schedule,
    #[serde(skip)]
    pub augment: Augment,
}

/// What turns gradients into steps.
#[derive(Clone, Copy, Debug)]
pub enum Descent {
    By(Rule),
    Muon { decay: f64 },
}

/// How the rate changes as the work goes on.
#[derive(Clone, Copy, Debug)]
pub enum Schedule {
    Constant,
    /// Rises to one over the first fifth of the work, and falls to zero over the rest.
    Peak,
    /// Falls in a line to zero.
    Falling,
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
    /// What the rate is multiplied by once the share `done` of the work is done.
    pub fn rate_scale(self, done: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Peak => (done / 0.2).min((1.0 - done) / 0.8),
            Self::Falling => 1.0 - done,
            Self::Steps { every, factor } => factor.powi((done / every) as i32),
            Self::Cosine { warm_up } if done < warm_up => done / warm_up,
            Self::Cosine { warm_up } => {
                0.5 + 0.5 * (std::f64::consts::PI * (done - warm_up) / (1.0 - warm_up)).cos()
            }
        }
    }
}

impl Recipe {
    /// The recipe called `name` for this kind of input, or with no name the kind's usual one.
    fn named(name: Option<RecipeName>, input: &Input) -> Self {
        // The counterfactual paper's, with Keras's defaults where the paper is silent.
        let table_paper = Self {
            recipe: RecipeName::Paper,
            epochs: 100,
            batch: 32,
            rate: 0.001,
            l1: 0.001,
            l2: 0.01,
            trees: 150,
            depth: 4,
            folds: FOLDS,
            view: None,
            descent: Descent::By(Rule::RmsProp),
            smoothing: 0.0,
            schedule: Schedule::Constant,
            augment: Augment::None,
        };
        let table_quick = Self {
            recipe: RecipeName::Quick,
            epochs: 40,
            batch: 128,
            rate: 0.02,
            l1: 1e-4,
            descent: Descent::By(Rule::Adam { momentum: 0.9 }),
            schedule: Schedule::Peak,
            ..table_paper
        };
        let image_quick = Self {
            epochs: 5,
            rate: 0.1,
            l1: 0.0,
            descent: Descent::By(Rule::Sgd { momentum: 0.9, decay: 5e-4 }),
            ..table_quick
        };
        let image_paper = Self {
            recipe: RecipeName::Paper,
            epochs: 240,
            batch: 250,
            schedule: Schedule::Steps { every: 1.0 / 6.0, factor: 0.2 },
            ..image_quick
        };
        let airbench = Self {
            recipe: RecipeName::Airbench,
            epochs: 8,
            batch: 250,
            rate: 0.01,
            descent: Descent::Muon { decay: 0.1 },
            smoothing: 0.2,
            schedule: Schedule::Falling,
            ..image_quick
        };
        match (input, name) {
            (_, Some(RecipeName::Airbench)) => airbench,
            (Input::Table(_), Some(RecipeName::Paper) | None) => table_paper,
            (Input::Table(_), Some(RecipeName::Quick)) => table_quick,
            (Input::Image(_), Some(RecipeName::Quick) | None) => image_quick,
            (Input::Image(_), Some(RecipeName::Paper)) => image_paper,
        }
    }

    pub fn optimiser(&self) -> Optimiser {
        match self.descent {
            Descent::By(rule) => Optimiser::new(rule, self.rate).with_l1(self.l1),
            Descent::Muon { decay } => Optimiser::muon(self.rate).with_l1(self.l1).with_decay(decay),
        }
    }
}

impl FitOptions {
    pub fn check_for_a_table(&self) -> Result<()> {
        if self.recipe == Some(RecipeName::Airbench) {
            refuse!("the recipe airbench is for images; for a table, use quick or paper");
        }
        Ok(())
    }

    pub fn recipe(&self, input: &Input) -> Recipe {
        let usual = Recipe::named(self.recipe, input);
        Recipe {
            epochs: self.epochs.map_or(usual.epochs, |epochs| epochs.0),
            batch: self.batch.map_or(usual.batch, |batch| batch.0),
            rate: self.rate.map_or(usual.rate, |rate| rate.0),
            l1: self.l1.map_or(usual.l1, |l1| l1.0),
            l2: self.l2.map_or(usual.l2, |l2| l2.0),
            trees: self.trees.map_or(usual.trees, |trees| trees.0),
            depth: self.depth.map_or(usual.depth, |depth| depth.0),
            folds: self.folds.map_or(usual.folds, |folds| folds.0),
            view: self.view,
            augment: self.augment,
            ..usual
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
        let recipe = FitOptions { recipe: Some(RecipeName::Paper), ..FitOptions::default() }
            .recipe(&Input::Image(Shape::flat(1)));
        let rate = |epoch: f64| {
            (1e3 * recipe.rate * recipe.schedule.rate_scale(epoch / recipe.epochs as f64)) as f32
        };
        assert_close(&[0.1, 39.9, 40.1, 80.1, 239.9].map(rate), &[100.0, 100.0, 20.0, 4.0, 0.032]);
    }

    #[test]
    fn a_cosine_follows_its_warm_up() {
        let factor = |done| Schedule::Cosine { warm_up: 0.2 }.rate_scale(done) as f32;
        assert_close(&[0.05, 0.2, 0.6, 1.0].map(factor), &[0.25, 1.0, 0.5, 0.0]);
    }
}
