//! Whether an audit may go on in a folder that holds earlier work. This only compares records.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::TrialRecord;
use crate::plan::Split;
use crate::results::Trial;
use crate::settings::StoredSpec;

/// An audit as a folder has it, or as a run wants it.
pub struct AuditState<'a> {
    pub identity: &'a StoredSpec,
    /// `None` in a folder of the first release, which stored no split.
    pub split: Option<&'a Split>,
    /// In a folder, those that have begun.
    pub trials: &'a BTreeMap<String, TrialRecord>,
}

/// The text says what has changed.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Resume,
    /// The audit is another one, and no trial has begun. Only the scoring answers are lost.
    StartAgain(String),
    Refuse(String),
}

/// `given_keys` are the settings that the user gave to this run.
pub fn decide(stored: &AuditState, wanted: &AuditState, given_keys: &[String]) -> Decision {
    let mut change = stored.identity.change_to(wanted.identity);
    if change.is_none() && stored.split.is_some() && stored.split != wanted.split {
        change = Some("other inputs would score the copies".into());
    }
    match change.or_else(|| change_to_a_trial(stored, wanted, given_keys)) {
        None => Decision::Resume,
        Some(change) if stored.trials.is_empty() => Decision::StartAgain(change),
        Some(change) => Decision::Refuse(change),
    }
}

/// A new seed must match the stored ones too, since the report averages them.
fn change_to_a_trial(stored: &AuditState, wanted: &AuditState, given_keys: &[String]) -> Option<String> {
    let setup = |trial: &Trial| json!([trial.method, trial.defence, trial.variant]).to_string();
    let wanted: HashMap<String, &TrialRecord> =
        wanted.trials.values().map(|record| (setup(&record.result), record)).collect();
    stored.trials.values().find_map(|before| {
        let now = wanted.get(&setup(&before.result))?;
        if before.result.revision == now.result.revision {
            return before.spec.change_to(&now.spec);
        }
        // A method's own defaults, and its choice of a copy, change with its revision. Those that the user gave must still hold.
        let section = format!("{}.", now.result.method.replace('-', "_"));
        let chooses_its_copy = now.spec.0.get("copy").is_some_and(|copy| copy == "auto");
        let comparable = |record: &TrialRecord| {
            let mut spec = record.spec.clone();
            spec.0.retain(|key, _| !key.starts_with(&section) || given_keys.contains(key));
            spec.0.retain(|key, _| !(key == "copy" && chooses_its_copy));
            spec
        };
        comparable(before).change_to(&comparable(now))
    })
}

impl TrialRecord {
    /// Keeps the curve of an `earlier` run of the very same trial, since a checkpoint skips its points.
    pub fn continue_from(&mut self, earlier: Self) {
        if earlier.result.revision == self.result.revision && earlier.spec.change_to(&self.spec).is_none() {
            self.result.queries = earlier.result.queries;
            self.result.curve = earlier.result.curve;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::results::{Point, Revision};

    fn spec(pairs: Value) -> StoredSpec {
        serde_json::from_value(pairs).unwrap()
    }

    fn trial(method: &str, seed: u64, revision: u32, settings: Value) -> TrialRecord {
        let result = Trial { method: method.into(), seed, revision: Revision(revision), ..Trial::default() };
        TrialRecord { spec: spec(settings), ended: true, result }
    }

    /// One audit, for [`decide`].
    struct Case {
        identity: Value,
        split: Option<Split>,
        trials: Vec<TrialRecord>,
    }

    fn with_trials(trials: Vec<TrialRecord>) -> Case {
        let split = Some(Split { pool: vec![0], scoring: vec![1] });
        Case { identity: json!({"target": "a", "split_seed": 0}), split, trials }
    }

    fn decision(stored: Case, wanted: Case, given_keys: &[&str]) -> Decision {
        let parts = |case: Case| {
            let by_name = case.trials.into_iter().enumerate().map(|(at, trial)| (at.to_string(), trial));
            (spec(case.identity), case.split, by_name.collect::<BTreeMap<_, _>>())
        };
        let parts = [parts(stored), parts(wanted)];
        let [stored, wanted] = parts.each_ref().map(|(identity, split, trials)| AuditState {
            identity,
            split: split.as_ref(),
            trials,
        });
        decide(&stored, &wanted, &given_keys.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    fn refusal(change: &str) -> Decision {
        Decision::Refuse(change.into())
    }

    #[test]
    fn another_target_is_refused_only_once_a_trial_has_begun() {
        let other = || Case { identity: json!({"target": "b", "split_seed": 0}), ..with_trials(Vec::new()) };
        assert_eq!(
            decision(with_trials(Vec::new()), other(), &[]),
            Decision::StartAgain("the target has changed".into())
        );
        let begun = with_trials(vec![trial("random", 0, 1, json!({}))]);
        assert_eq!(decision(begun, other(), &[]), refusal("the target has changed"));
    }

    #[test]
    fn another_split_is_refused_and_a_folder_without_one_is_not() {
        let begun = |split| Case { split, ..with_trials(vec![trial("random", 0, 1, json!({}))]) };
        let swapped = Some(Split { pool: vec![1], scoring: vec![0] });
        assert_eq!(
            decision(begun(swapped), with_trials(Vec::new()), &[]),
            refusal("other inputs would score the copies")
        );
        assert_eq!(decision(begun(None), with_trials(Vec::new()), &[]), Decision::Resume);
    }

    #[test]
    fn a_new_seed_must_have_the_settings_of_the_others_and_a_new_method_need_not() {
        let stored = || with_trials(vec![trial("random", 0, 1, json!({"budget": 20}))]);
        let adding = |method| with_trials(vec![trial(method, 1, 1, json!({"budget": 30}))]);
        assert_eq!(decision(stored(), adding("random"), &[]), refusal("budget was 20 and is now 30"));
        assert_eq!(decision(stored(), adding("active"), &[]), Decision::Resume);
    }

    #[test]
    fn a_setting_that_is_newer_than_the_record_must_stand_at_its_default() {
        let stored = || with_trials(vec![trial("random", 0, 1, json!({}))]);
        let with = |knowledge| with_trials(vec![trial("random", 0, 1, json!({"knowledge": knowledge}))]);
        assert_eq!(decision(stored(), with("rows"), &[]), Decision::Resume);
        assert_eq!(
            decision(stored(), with("ranges"), &[]),
            refusal("knowledge was unset and is now \"ranges\"")
        );
    }

    #[test]
    fn a_new_revision_may_change_its_own_defaults_and_nothing_that_the_user_gave() {
        let audit = |revision, rounds, budget| {
            with_trials(vec![trial(
                "active",
                0,
                revision,
                json!({"active.rounds": rounds, "budget": budget}),
            )])
        };
        let more_rounds = refusal("active.rounds was 9 and is now 18");
        assert_eq!(decision(audit(1, 9, 20), audit(2, 18, 20), &[]), Decision::Resume);
        assert_eq!(decision(audit(1, 9, 20), audit(2, 18, 20), &["active.rounds"]), more_rounds);
        assert_eq!(decision(audit(1, 9, 20), audit(1, 18, 20), &[]), more_rounds);
        assert_eq!(decision(audit(1, 9, 20), audit(2, 9, 30), &[]), refusal("budget was 20 and is now 30"));
    }

    #[test]
    fn a_new_revision_may_choose_another_copy_unless_the_user_chose() {
        let audit = |revision, copy| with_trials(vec![trial("collage", 0, revision, json!({"copy": copy}))]);
        assert_eq!(decision(audit(1, "cnn"), audit(2, "auto"), &[]), Decision::Resume);
        assert!(decision(audit(1, "cnn"), audit(2, "lenet"), &["copy"]) != Decision::Resume);
        assert!(decision(audit(2, "cnn"), audit(2, "auto"), &[]) != Decision::Resume);
    }

    #[test]
    fn a_curve_is_kept_only_from_the_same_revision() {
        for (revision, points) in [(1, 1), (2, 0)] {
            let mut earlier = trial("active", 0, 1, json!({}));
            earlier.result.curve.push(Point { queries: 10, fidelity: 0.5, ..Point::default() });
            let mut now = trial("active", 0, revision, json!({}));
            now.continue_from(earlier);
            assert_eq!(now.result.curve.len(), points);
        }
    }
}
