//! Noticing that a service changes while it is audited. A copy would then be scored against another model than the
//! one it learned from, and the service would pass for hard to copy.
//!
//! Rows whose answers are known are asked about again: at intervals, when a new label appears, and when a trial or the
//! audit ends. So are a few `spots` among the queries since the last check. Answers count as sound once a later check
//! has passed. After a change, `roll_back` drops the others.

mod exact;
mod noisy;
mod roll_back;
mod spots;

use std::collections::BTreeMap;
use std::sync::Mutex;

use self::exact::ExactTest;
use self::noisy::NoisyTest;
use self::spots::Spots;
use crate::data::Inputs;
use crate::run_dir::RunDir;
use crate::support::numbers::grouped;
use crate::support::threads::lock;
use crate::target::{self, Answers, Metered, Purpose, RowCounts};
use crate::{Error, Result};

/// The checks may take this many rows, or one in [`ONE_CHECKED_IN`] if that is more.
const LEAST_ALLOWANCE: usize = 50;
const ONE_CHECKED_IN: usize = 50;
/// A check asks about one in this many of the queries since the last, which takes two fifths of the allowance.
const ONE_SPOT_IN: usize = 125;
/// While the allowance lasts, a few queries get one spot in 20, up to this many.
const USUAL_SPOTS: usize = 12;
/// A long run is checked after each twentieth of its queries so far, or after this many.
const LONGEST_INTERVAL: usize = 5000;

/// Whose queries these are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asker {
    Scoring,
    Trial(String),
}

/// All the trials of a run share one. It does nothing unless the target is a URL.
#[derive(Default)]
pub struct Watch(Option<Mutex<State>>);

struct State {
    target: Metered,
    run: RunDir,
    test: Test,
    spots: Spots,
    /// An earlier run's, which the service still agrees with.
    left_over: Vec<Spots>,
    /// For each asker of this run, the number of its queries that are sound, and of all of them.
    askers: BTreeMap<Asker, [usize; 2]>,
    /// The queries of this run, and the rows that checked them.
    queries: usize,
    checked_rows: usize,
    /// The rows that earlier runs in the folder sent.
    sent_earlier: usize,
    /// The rows sent to the service when the last check began.
    sent_at_last_check: usize,
    /// The message, once a check has failed.
    change: Option<String>,
}

enum Test {
    Exact(ExactTest),
    Noisy(NoisyTest),
}

/// Asks the service, and counts the rows.
type AskAgain<'a> = &'a mut dyn FnMut(&Inputs) -> Result<Answers>;

impl Watch {
    /// `answers` are the service's to the first of the `probe` inputs.
    pub fn new(target: &Metered, run: &RunDir, probe: &Inputs, answers: &Answers) -> Result<Self> {
        let info = target.opened().info();
        let Some(url) = info.url() else { return Ok(Self::default()) };
        let test = if url.options.noisy {
            Test::Noisy(NoisyTest::new(answers))
        } else {
            Test::Exact(ExactTest::new(probe, answers))
        };
        let sent =
            RowCounts::sums(&run.row_counts())?.get(&Purpose::Sent).map_or(0, |&rows| rows.max(0) as usize);
        let sent_earlier = sent.saturating_sub(target.opened().rows_sent());
        Ok(Self(Some(Mutex::new(State {
            target: target.for_checks(),
            run: run.clone(),
            test,
            spots: Spots::default(),
            left_over: Vec::new(),
            askers: BTreeMap::new(),
            queries: 0,
            checked_rows: 0,
            sent_earlier,
            sent_at_last_check: sent_earlier,
            change: None,
        }))))
    }

    fn with_state(&self, work: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        let Some(state) = &self.0 else { return Ok(()) };
        let mut state = lock(state);
        state.stop_if_changed()?;
        work(&mut state)
    }

    /// Comes before the batch that follows `spent` queries is sent.
    pub fn begin_batch(&self, asker: &Asker, spent: usize) -> Result<()> {
        self.with_state(|state| {
            state.askers.entry(asker.clone()).or_insert([spent; 2]);
            Ok(())
        })
    }

    /// Takes the service's own answers to that batch, before any ledger or method has them.
    pub fn end_batch(&self, asker: &Asker, spent: usize, inputs: &Inputs, answers: &Answers) -> Result<()> {
        self.with_state(|state| {
            let [sound, all] = state.askers.entry(asker.clone()).or_insert([spent; 2]);
            *all = spent + inputs.len();
            if let Test::Exact(_) = state.test {
                state.spots.note(&state.run, asker, [*sound, spent], inputs, answers)?;
            }
            state.queries += inputs.len();
            let has_new_label = match &mut state.test {
                Test::Exact(test) => test.note(inputs, answers),
                Test::Noisy(test) => test.note(answers),
            };
            let is_due = state.unchecked_queries() >= state.interval();
            if (has_new_label || is_due) && state.can_afford_a_check() {
                state.check(state.kept_for_last_check())
            } else {
                Ok(())
            }
        })
    }

    /// Takes the answers to all the scoring inputs, among which it finds the rows that show a change best.
    pub fn learn_from_scoring(&self, inputs: &Inputs, answers: &Answers, answered: &[usize]) -> Result<()> {
        self.with_state(|state| {
            match &mut state.test {
                Test::Exact(test) => test.learn_from_scoring(inputs, answers)?,
                Test::Noisy(test) => test.learn_from_scoring(inputs, answers, answered),
            }
            Ok(())
        })
    }

    /// Comes before a trial's result is written.
    pub fn end_trial(&self) -> Result<()> {
        self.with_state(|state| {
            if state.unchecked_queries() > 0 && state.can_afford_a_check() {
                state.check(state.kept_for_last_check())
            } else {
                Ok(())
            }
        })
    }

    /// After this, every answer so far is sound.
    pub fn check_all(&self) -> Result<()> {
        self.with_state(|state| if state.unchecked_queries() > 0 { state.check(0) } else { Ok(()) })
    }

    /// For a resume, where the checks are only of rates. Says how the service differs from the scoring answers, if it does.
    pub fn noisy_change(&self) -> Result<Option<String>> {
        let Some(state) = &self.0 else { return Ok(None) };
        let mut state = lock(state);
        if let Test::Noisy(_) = state.test { state.run_test(0) } else { Ok(None) }
    }

    /// For a resume. Checks the queries of `askers` that an earlier run left unchecked, and drops them if the service
    /// now answers them otherwise. `shape` gives stored inputs the schema that they were sent in.
    pub fn check_left_over(&self, askers: &[Asker], shape: impl Fn(Inputs) -> Result<Inputs>) -> Result<()> {
        self.with_state(|state| {
            if let Test::Noisy(_) = state.test {
                return Ok(());
            }
            let mut spots = Spots::default();
            let mut sound_queries = Vec::new();
            for asker in askers {
                sound_queries.extend(spots.load(&state.run, asker, &shape)?.map(|sound| (asker, sound)));
            }
            let mut ask = |inputs: &Inputs| {
                state.checked_rows += inputs.len();
                target::ask(&state.target, inputs)
            };
            let Some(difference) = spots.check(USUAL_SPOTS, &mut ask)? else {
                state.left_over.push(spots);
                return Ok(());
            };
            let difference = state.target.opened().scrub(&difference);
            tracing::warn!("dropping the answers that came after the last check of the target: {difference}");
            roll_back::to(&state.run, sound_queries.into_iter())?;
            spots.discard(&state.run)
        })
    }

    /// For a resume that has found the service unchanged. What was left over is then sound.
    pub fn accept_left_over(&self) -> Result<()> {
        self.with_state(|state| state.left_over.drain(..).try_for_each(|mut spots| spots.discard(&state.run)))
    }

    /// Counts the rows of a resume's own check against the allowance.
    pub fn charge(&self, rows: usize) {
        if let Some(state) = &self.0 {
            lock(state).checked_rows += rows;
        }
    }

    pub fn saw_a_change(&self) -> bool {
        self.0.as_ref().is_some_and(|state| lock(state).change.is_some())
    }

    /// After a change, removes from the run folder all that may have come of it. No trial may be running.
    pub fn roll_back(&self) -> Result<()> {
        let Some(mut state) = self.0.as_ref().map(lock).filter(|state| state.change.is_some()) else {
            return Ok(());
        };
        roll_back::to(&state.run, state.askers.iter().map(|(asker, &[sound, _])| (asker, sound)))?;
        let State { spots, run, .. } = &mut *state;
        spots.discard(run)
    }
}

impl State {
    fn stop_if_changed(&self) -> Result<()> {
        self.change.as_ref().map_or(Ok(()), |change| Err(Error::target(change.clone())))
    }

    fn rows_sent(&self) -> usize {
        self.sent_earlier + self.target.opened().rows_sent()
    }

    fn unchecked_queries(&self) -> usize {
        self.askers.values().map(|[sound, all]| all - sound).sum()
    }

    /// The queries between two checks. These take at most a third of the allowance, beside their spots.
    fn interval(&self) -> usize {
        let of_a_long_run = (self.queries / 20).min(LONGEST_INTERVAL);
        of_a_long_run.max(3 * ONE_CHECKED_IN * self.test.rows())
    }

    fn allowance_left(&self) -> usize {
        LEAST_ALLOWANCE.max(self.queries / ONE_CHECKED_IN).saturating_sub(self.checked_rows)
    }

    fn kept_for_last_check(&self) -> usize {
        self.test.rows() + USUAL_SPOTS / 2
    }

    fn can_afford_a_check(&self) -> bool {
        let spots = (self.unchecked_queries() / ONE_SPOT_IN).max(self.usual_spots() / 2);
        self.test.rows() > 0 && self.test.rows() + spots + self.kept_for_last_check() <= self.allowance_left()
    }

    fn usual_spots(&self) -> usize {
        self.unchecked_queries().div_ceil(20).min(USUAL_SPOTS)
    }

    /// Its spots leave `kept` rows of the allowance.
    fn check(&mut self, kept: usize) -> Result<()> {
        let sent_before = self.rows_sent();
        let wanted = (self.unchecked_queries() / ONE_SPOT_IN).max(self.usual_spots());
        let spots = wanted.min(self.allowance_left().saturating_sub(self.test.rows() + kept));
        match self.run_test(spots)? {
            Some(difference) => self.change = Some(self.describe(&difference)),
            None => {
                self.sent_at_last_check = sent_before;
                for [sound, all] in self.askers.values_mut() {
                    *sound = *all;
                }
                self.spots.discard(&self.run)?;
            }
        }
        self.stop_if_changed()
    }

    fn run_test(&mut self, spots: usize) -> Result<Option<String>> {
        let mut ask = |inputs: &Inputs| {
            self.checked_rows += inputs.len();
            target::ask(&self.target, inputs)
        };
        let difference = match &mut self.test {
            Test::Exact(test) => match test.run(&mut ask)? {
                None => self.spots.check(spots, &mut ask)?,
                difference => difference,
            },
            Test::Noisy(test) => test.run(&mut ask)?,
        };
        Ok(difference.map(|difference| self.target.opened().scrub(&difference)))
    }

    fn describe(&self, difference: &str) -> String {
        let mut spans = Vec::new();
        for (asker, &[sound, all]) in self.askers.iter().filter(|(_, [sound, all])| all > sound) {
            let whose = match asker {
                Asker::Scoring => "the scoring",
                Asker::Trial(name) => name,
            };
            spans.push(format!("queries {} to {} of {whose}", grouped(sound + 1), grouped(all)));
        }
        let or_noisy = match self.test {
            Test::Exact(_) => "; if its answers vary by design, --set noisy=true",
            Test::Noisy(_) => "",
        };
        format!(
            "it changed between queries {} and {}, counting every row sent to it: {difference}. \
             The answers from between are dropped ({}){or_noisy}",
            grouped(self.sent_at_last_check),
            grouped(self.rows_sent()),
            spans.join(", ")
        )
    }
}

impl Test {
    /// About how many rows it takes of a steady service. With 0 it cannot run yet.
    fn rows(&self) -> usize {
        match self {
            Self::Exact(test) => test.rows(),
            Self::Noisy(test) => test.rows(),
        }
    }
}
