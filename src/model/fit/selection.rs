//! Choosing how to learn a table, by cross-validation on its examples alone.
//!
//! 1. A linear model runs on each view. It is cheap, and shows which scaling suits the target.
//! 2. The other learners run on the best view, and trees on their own.
//! 3. `auto` blends the finishers. Any other choice takes the best of the architectures that it names.

use super::blend::Blend;
use super::candidate::{Candidate, Variant};
use super::race::{Race, Runner};
use super::table::{Examples, TableFitter};
use super::targets::{Form, Targets, Treatment};
use crate::Result;
use crate::model::{Arch, CopyChoice, ViewName};

/// Counterfactuals must cut the held-out error to this share, since a smaller gain is mostly chance.
const CLEAR_GAIN: f64 = 0.9;
/// The views that give each number one feature.
const SCALINGS: [ViewName; 4] = [ViewName::Standard, ViewName::Log, ViewName::Rank, ViewName::Normal];

#[derive(Clone)]
pub struct Selection {
    pub blend: Blend,
    /// The best candidate of another family than the blend's leader: of trees, where those are another.
    pub rival: Option<Blend>,
}

impl TableFitter<'_> {
    pub fn select(&self, choice: &CopyChoice, examples: &Examples) -> Result<Selection> {
        let mut archs = choice.candidates();
        if let Treatment::Clamped(_) = examples.targets.treatment {
            // Trees cannot learn the clamped loss.
            archs.retain(|arch| *arch != Arch::Trees);
        }
        let mut race = Race::new(self, examples);
        let scaling = match self.only_view() {
            Some(view) => view,
            None if archs == [Arch::Trees] => ViewName::Ordinal,
            None => self.best_scaling(&mut race, examples)?,
        };
        let candidates: Vec<Candidate> = archs.iter().map(|arch| self.on_its_view(arch, scaling)).collect();

        let blend = if *choice == CopyChoice::Auto {
            let variants = self.variants(&candidates, &examples.targets);
            race.run(variants)?;
            Blend::best_of(&race.finishers)
        } else if let [only] = &candidates[..] {
            Blend::of_one(only.clone())
        } else {
            race = Race::new(self, examples);
            race.run(candidates)?;
            Blend::of_one(race.finishers[0].candidate.clone())
        };

        let best_first =
            race.finishers.iter().map(|runner| &runner.candidate).chain(race.dropped.iter().rev());
        let others =
            best_first.filter(|other| other.arch != blend.leader().arch && archs.contains(&other.arch));
        let rival = others.min_by_key(|other| other.arch != Arch::Trees).cloned().map(Blend::of_one);
        Ok(Selection { blend, rival })
    }

    /// Whether a blend's leader predicts held-out examples clearly better if it learns the counterfactuals too.
    pub fn counterfactuals_help(&self, blend: &Blend, examples: &Examples) -> Result<bool> {
        let error = |treatment: Treatment| {
            let targets = Targets { treatment, ..examples.targets.clone() };
            let examples = Examples { cells: examples.cells.clone(), targets };
            let mut race = Race::new(self, &examples);
            race.run([blend.leader().clone()]).map(|()| race.finishers[0].error())
        };
        Ok(error(Treatment::Plain)? < CLEAR_GAIN * error(Treatment::Ignored)?)
    }

    /// The view of every candidate, if there is no choice.
    fn only_view(&self) -> Option<ViewName> {
        self.recipe.view.or(self.views.is_wide().then_some(ViewName::Range))
    }

    fn best_scaling(&self, race: &mut Race, examples: &Examples) -> Result<ViewName> {
        let mut distinct: Vec<ViewName> = Vec::new();
        let features = |name: ViewName| self.views.get(name, &examples.cells);
        for name in SCALINGS {
            if distinct.iter().all(|&earlier| features(earlier).columns != features(name).columns) {
                distinct.push(name);
            }
        }
        let linear = distinct.into_iter().map(|view| Candidate::new(Arch::Linear, view));
        race.run(linear.flat_map(|candidate| in_forms_for(candidate, &examples.targets)))?;
        Ok(race.finishers.first().map_or(ViewName::Standard, |best: &Runner| best.candidate.view))
    }

    fn on_its_view(&self, arch: &Arch, scaling: ViewName) -> Candidate {
        let has_own_view = *arch == Arch::Trees && self.only_view().is_none();
        Candidate::new(arch.clone(), if has_own_view { ViewName::Ordinal } else { scaling })
    }

    /// All that `auto` tries, given the usual candidate of each architecture.
    fn variants(&self, usual: &[Candidate], targets: &Targets) -> Vec<Candidate> {
        let mut variants = Vec::new();
        for candidate in usual {
            let on =
                |view: ViewName| Candidate { view: self.only_view().unwrap_or(view), ..candidate.clone() };
            let with = |variant: Variant| candidate.clone().with(variant);
            variants.push(candidate.clone());
            match candidate.arch {
                Arch::Linear => {
                    let combined = on(ViewName::Combined).with(Variant::Sparse);
                    variants.extend([with(Variant::Firm), with(Variant::Sparse), combined]);
                }
                Arch::LinearTanh => {
                    // A linear model is a poor judge of the view that suits a target which is not linear.
                    let other = if candidate.view == ViewName::Standard {
                        ViewName::Rank
                    } else {
                        ViewName::Standard
                    };
                    variants.extend([on(other), with(Variant::Sparse), with(Variant::Firm)]);
                }
                Arch::Trees => {
                    variants.push(with(Variant::Shallow));
                    // Two classes tell too little to grow deep trees from.
                    variants.extend((targets.output.width() != 2).then(|| with(Variant::Deep)));
                }
                _ => {}
            }
        }
        variants.into_iter().flat_map(|candidate| in_forms_for(candidate, targets)).collect()
    }
}

/// The candidate in each form that suits the targets.
fn in_forms_for(candidate: Candidate, targets: &Targets) -> Vec<Candidate> {
    let mut forms = vec![Form::Given];
    forms.extend(targets.are_scores().then_some(Form::Sharpened));
    forms.extend(targets.are_positive_numbers().then_some(Form::Log));
    forms.into_iter().map(|form| Candidate { form, ..candidate.clone() }).collect()
}
