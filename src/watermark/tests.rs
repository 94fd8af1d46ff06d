use rand::RngExt;
use serde_json::json;

use super::verifier::p_of_cosine;
use super::*;
use crate::Result;
use crate::data::Value::{self, Level, Missing, Number};
use crate::data::{Inputs, Table};
use crate::support::numbers::softmax;
use crate::support::rng;
use crate::target::{Answers, Target};

const COLUMNS: [&str; 6] = ["a", "b", "c", "d", "job", "ignored"];

/// A model of the numbers and the job, with a logit for each class.
struct Formula(fn([f64; 4], bool) -> Vec<f64>);

const BINARY: Formula =
    Formula(|[a, b, c, d], is_pilot| vec![0.0, 4.0 * a + 3.0 * b * c - 2.0 * d + f64::from(is_pilot)]);
const THREE_CLASSES: Formula =
    Formula(|[a, b, c, d], is_pilot| vec![4.0 * a + c, 4.0 * b + f64::from(is_pilot), 3.0 * d]);

impl Target for Formula {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Table(table) = inputs else { unreachable!() };
        let scores = |row: usize| {
            let logits =
                self.0(table.row(row)[..4].try_into().unwrap(), table.value(row, 4) == Level("pilot"));
            softmax(&Vec::from_iter(logits.into_iter().map(|logit| logit as f32)))
        };
        let classes = (0..self.0([0.0; 4], false).len()).map(|class| class.to_string());
        Answers::from_scores(classes, (0..table.len()).flat_map(scores).collect())
    }

    fn fingerprint(&self) -> String {
        String::new()
    }
}

/// The true labels are drawn from the target's scores, so it is perfectly calibrated.
fn answered(target: &Formula, count: usize, seed: u64) -> Answered {
    let rng = &mut rng::seeded(seed, "test");
    let mut row = || {
        let mut row: Vec<Value> = (0..5).map(|_| Number(rng.random_range(-1.0..1.0))).collect();
        row.insert(4, Level(["clerk", "nurse", "pilot"][rng.random_range(0..3)]));
        row
    };
    let inputs = Inputs::Table(Table::new(&COLUMNS, &Vec::from_iter((0..count).map(|_| row()))).unwrap());
    let answers = target.answer(&inputs).unwrap();
    let draw = |scores: &[f32]| {
        let mut left: f32 = rng.random();
        scores
            .iter()
            .take_while(|&&score| {
                left -= score;
                left > 0.0
            })
            .count()
            .to_string()
    };
    Answered { truth: Some(answers.score_rows().map(draw).collect()), inputs, answers }
}

fn design(target: &Formula, answered: &Answered, leave_out: &[String]) -> Design {
    Design::fit(answered, target, None, leave_out, &mut 0).unwrap()
}

/// From Python's `blake3`, and SciPy's `norm.ppf`. Deployed marks rest on these numbers.
#[test]
fn a_secret_gives_the_same_numbers_in_every_release() {
    let secret = Secret::try_from(format!("{}=", "A".repeat(43))).unwrap();
    let own = [secret.normals(None, 3), secret.normals(Some(&ClientId::new(" a17 ").unwrap()), 3)].concat();
    let expected = [-0.064188221, 0.143897212, -0.396315923, -1.28032959, 0.884495371, 0.409440765];
    assert!(own.iter().zip(expected).all(|(own, expected)| (own - expected).abs() < 1e-8), "{own:?}");
}

/// With the numbers above, the key is (−0.0642, 0.1439) at a length of 1: (−0.40738, 0.91326).
#[test]
fn a_stored_design_gives_the_tilt_that_was_worked_out_by_hand() {
    let design: Design = serde_json::from_value(json!({
        "classes": [], "threshold": null, "numbers": { "is_log": false, "deviation": 10.0 },
        "columns": [{ "name": "age", "knots": [20.0, 60.0], "usual": 30.0 }, { "name": "job", "levels": ["pilot"] }],
        "directions": [[2.0, 0.0, -1.0], [0.0, 1.0, -0.25]], "strength": 0.1,
    }))
    .unwrap();
    let rows = [[Level("pilot"), Number(90.0)], [Level("clerk"), Missing]].map(Vec::from);
    let mut answers = Answers::from_numbers(vec![100.0, 100.0]).unwrap();
    let tilt = Tilt::new(&design, &Secret::try_from(format!("{}=", "A".repeat(43))).unwrap(), None);
    tilt.apply(&Inputs::Table(Table::new(&["job", "age"], &rows).unwrap()), &mut answers, None).unwrap();
    let expected = [100.0 - 0.40738 + 0.75 * 0.91326, 100.0 + 0.5 * 0.40738 - 0.25 * 0.91326];
    assert!(
        answers.numbers().unwrap().iter().zip(expected).all(|(own, expected)| (own - expected).abs() < 1e-4)
    );
}

/// From SciPy's `beta.sf`.
#[test]
fn the_p_of_a_cosine_matches_scipy() {
    for (cosine, dimension, expected) in
        [(0.5, 24, 0.005461248148), (-0.2, 6, 0.6663904372), (0.97, 26, 3.586452255e-17)]
    {
        assert!((p_of_cosine(cosine, dimension) / expected - 1.0).abs() < 1e-7);
    }
}

#[test]
fn over_a_thousand_keys_an_innocent_models_p_is_uniform() {
    let linear = Formula(|[a, _, _, d], _| vec![0.0, 4.0 * a - 2.0 * d + 0.3]);
    let bent = Formula(|[a, b, c, d], _| vec![4.0 * a + c * c, 4.0 * b, 3.0 * d + b.abs()]);
    for (target, innocent) in [(BINARY, linear), (THREE_CLASSES, bent)] {
        let answered = answered(&target, 1500, 0);
        let verifier = Verifier::new(&design(&target, &answered, &[]), &answered, 600).unwrap();
        let departure = verifier.measure(&innocent.answer(&verifier.inputs).unwrap()).unwrap();
        let mut p_values: Vec<f64> =
            (0..1000).map(|seed| departure.p(&Secret::of_seed(seed), None)).collect();
        p_values.sort_by(f64::total_cmp);
        // Kolmogorov and Smirnov's bound, at the level 0.01.
        let gap = p_values
            .iter()
            .zip(0..)
            .map(|(p, rank)| (p - f64::from(rank) / 1000.0).abs())
            .fold(0.0, f64::max);
        assert!(gap < 1.63 / 1000f64.sqrt(), "{gap}");
        assert!(p_values[20] > LEVEL, "{p_values:?}");

        let itself = verifier.measure(&target.answer(&verifier.inputs).unwrap()).unwrap();
        assert_eq!(itself.p(&Secret::of_seed(0), None), 1.0);
        assert!(verifier.measure(&Answers::from_labels(vec!["1"; 600])).is_err());
    }
}

#[test]
fn a_marked_model_shows_its_own_key_and_costs_what_was_planned() {
    for target in [BINARY, THREE_CLASSES] {
        let (owners, fresh) = (answered(&target, 3000, 0), answered(&target, 20_000, 1));
        let design = design(&target, &owners, &[]);
        let verifier = Verifier::new(&design, &owners, 1000).unwrap();
        let mut lost = 0.0;
        for seed in 0..5 {
            let secret = Secret::of_seed(seed);
            let tilt = Tilt::new(&design, &secret, None);
            let mut answers = target.answer(&verifier.inputs).unwrap();
            tilt.apply(&verifier.inputs, &mut answers, None).unwrap();
            assert!(verifier.measure(&answers).unwrap().p(&secret, None) < 1e-5);

            // The scores are the true chances, so this is the accuracy without the luck of the labels.
            let mut marked = fresh.answers.clone();
            tilt.apply(&fresh.inputs, &mut marked, None).unwrap();
            let labels = fresh.answers.labels.iter().zip(&marked.labels);
            lost += fresh
                .answers
                .score_rows()
                .zip(labels)
                .map(|(scores, (&a, &b))| scores[a] - scores[b])
                .sum::<f32>();
        }
        let points = 100.0 * lost / (5.0 * 20_000.0);
        assert!((0.25..0.42).contains(&points), "{points}");
    }
}

#[test]
fn a_column_that_the_target_ignores_or_the_owner_leaves_out_is_not_used() {
    let answered = answered(&BINARY, 600, 0);
    assert_eq!(design(&BINARY, &answered, &[]).column_names(), ["a", "b", "c", "d", "job"]);
    assert_eq!(design(&BINARY, &answered, &["Job".into()]).column_names(), ["a", "b", "c", "d"]);
}

#[test]
fn labels_that_follow_a_threshold_of_the_targets_own_keep_to_it() {
    let mut answered = answered(&BINARY, 2000, 0);
    answered.answers.labels =
        answered.answers.score_rows().map(|scores| usize::from(scores[1] >= 0.2)).collect();
    let design = design(&BINARY, &answered, &[]);
    assert!((design.threshold.unwrap() - 0.2).abs() < 0.005);
    let impact = Impact::of(&Tilt::new(&design, &Secret::of_seed(0), None), None, &answered, &[]).unwrap();
    assert!((0.01..0.06).contains(&impact.changed), "{}", impact.changed);

    answered.answers.labels.rotate_left(1);
    let message = Design::fit(&answered, &BINARY, None, &[], &mut 0).err().unwrap().to_string();
    assert!(message.contains("labels do not follow"), "{message}");
}
