use proptest::prelude::*;
use serde_json::Value as Json;

use super::explanations::ExplanationDefence;
use super::*;
use crate::Result;
use crate::data::Value::Number;
use crate::data::{Inputs, Table};
use crate::explain::Counterfactuals;
use crate::support::numbers::{l1_distance, mean, softmax};
use crate::target::{Answers, Target};
use crate::testing::{assert_close, floats, seeded_cases};

const STATELESS: [&str; 9] = [
    "label",
    "top:1",
    "round:1",
    "cutoff:0.4",
    "noise:0.3:keyed",
    "reverse-sigmoid",
    "mad",
    "modelguard-w",
    "top:1+noise:0.1:keyed",
];

/// The cases that `tests/fixtures/make_defences.py` wrote.
fn fixture(key: &str) -> Json {
    serde_json::from_str::<Json>(include_str!("../../tests/fixtures/defences.json")).unwrap()[key].take()
}

fn cases(key: &str) -> Vec<Json> {
    serde_json::from_value(fixture(key)).unwrap()
}

fn guard(spec: &str) -> Guard {
    let defence = Defence::parse(spec).unwrap();
    let limits = ColumnLimits::of(&defence, Some(&table([0.0, 100.0])), &Default::default()).unwrap();
    Guard::new(defence, limits, 0)
}

fn table(values: impl IntoIterator<Item = f64>) -> Table {
    Table::new(&["x"], &values.into_iter().map(|x| vec![Number(x)]).collect::<Vec<_>>()).unwrap()
}

fn scored(scores: &[f32], classes: usize) -> Answers {
    Answers::from_scores((0..classes).map(|class| class.to_string()), scores.to_vec()).unwrap()
}

/// What a caller gets. The rows are the numbers from `first`, and so are their places among its queries.
fn given(guard: &Guard, scores: &[f32], classes: usize, first: usize) -> Answers {
    let inputs = Inputs::Table(table((first..first + scores.len() / classes).map(|row| row as f64)));
    guard.defend_scores(&inputs, scored(scores, classes), first).unwrap().answers
}

fn defended(spec: &str, scores: &[f32]) -> Vec<f32> {
    given(&guard(spec), scores, scores.len(), 0).scores.unwrap()
}

#[test]
fn the_simple_defences_on_scores_match_art() {
    for case in cases("filters") {
        let spec = case["spec"].as_str().unwrap();
        let classes = case["classes"].as_u64().unwrap() as usize;
        assert_close(
            &given(&guard(spec), &floats(&case["scores"]), classes, 0).scores.unwrap(),
            &floats(&case["given"]),
        );
    }
}

#[test]
fn noise_has_the_mean_and_spread_that_it_has_in_art() {
    let noisy = given(&guard("noise:0.2"), &[0.7, 0.2, 0.1].repeat(20_000), 3, 0);
    // The three means, and then the three standard deviations.
    let expected = floats(&fixture("noise"));
    for class in 0..3 {
        let moment = |power| mean(noisy.score_rows().map(|row| f64::from(row[class]).powi(power))).unwrap();
        assert!((moment(1) - f64::from(expected[class])).abs() < 0.004);
        assert!(((moment(2) - moment(1).powi(2)).sqrt() - f64::from(expected[3 + class])).abs() < 0.004);
    }
}

#[test]
fn modelguard_w_matches_a_linear_solver() {
    for case in cases("modelguard_w") {
        let own = modelguard::mislead(&floats(&case["scores"]), case["budget"].as_f64().unwrap());
        assert_close(&own, &floats(&case["given"]));
    }
}

#[test]
fn mad_matches_the_full_jacobian() {
    for case in cases("mad") {
        let own = mad::poison(
            &floats(&case["scores"]),
            &floats(&case["opinion"]),
            case["budget"].as_f64().unwrap(),
        );
        assert_close(&own, &floats(&case["given"]));
    }
}

#[test]
fn shapiro_wilk_matches_scipy() {
    for case in cases("shapiro") {
        let own = shapiro::statistic(serde_json::from_value(case["values"].clone()).unwrap()).unwrap();
        assert!((own - case["statistic"].as_f64().unwrap()).abs() < 1e-7, "{own}");
    }
    assert_eq!(shapiro::statistic(vec![1.0; 200]), None);
}

#[test]
fn the_detector_matches_prada_written_with_scipy() {
    let case = fixture("prada");
    let queries = floats(&case["queries"]); // [queries, 3]
    let mut detector = detector::Detector::default();
    let mut own = Vec::new();
    for (query, label) in queries.chunks(3).zip(case["labels"].as_array().unwrap()) {
        if let Some(statistic) = detector.observe(query, &label.to_string()) {
            own.push(statistic as f32);
        }
    }
    assert_close(&own, &floats(&case["statistics"]));
}

#[test]
fn defences_on_scores_match_a_hand_calculation_and_work_in_the_order_typed() {
    assert_close(&defended("top:2", &[0.1, 0.7, 0.2]), &[0.0, 0.7, 0.2]);
    assert_close(&defended("modelguard-w:0.4", &[0.7, 0.2, 0.1]), &[0.5, 0.2, 0.3]);
    assert_close(&defended("round:1+cutoff:0.3", &[0.27, 0.73]), &[0.3, 0.7]);
    assert_close(&defended("cutoff:0.3+round:1", &[0.27, 0.73]), &[0.0, 0.7]);
}

#[test]
fn the_label_follows_the_scores_only_when_another_class_takes_the_lead() {
    let label = |spec: &str, own: &str| {
        let answers = scored(&[0.46, 0.54], 2).with_labels([own]).unwrap();
        guard(spec).defend_scores(&Inputs::Table(table([0.0])), answers, 0).unwrap().answers.labels[0]
    };
    assert_eq!(
        [label("round:1", "1"), label("cutoff:0.9", "1"), label("top:1", "0"), label("label", "0")],
        [1, 1, 0, 0]
    );
    assert_eq!(label("reverse-sigmoid:10:1", "1"), 0);
}

#[test]
fn keyed_noise_cannot_be_averaged_away_and_fresh_noise_can() {
    let twice = |spec: &str| {
        let answers = guard(spec)
            .defend_scores(&Inputs::Table(table([5.0; 2])), scored(&[0.5; 4], 2), 0)
            .unwrap()
            .answers;
        answers.score_rows().next() == answers.score_rows().last()
    };
    assert_eq!([twice("noise:0.1:keyed"), twice("noise:0.1")], [true, false]);
}

#[test]
fn modelguard_s_gives_the_earliest_centroid_of_the_class_and_can_resume() {
    let first = guard("modelguard-s:0.5");
    let inputs = Inputs::Table(table([0.0; 3]));
    let answers = scored(&[1.0, 0.0, 0.45, 0.55, 0.7, 0.3], 2);
    let stored = first.defend_scores(&inputs, answers, 0).unwrap().state_to_store;
    assert_eq!(stored.len(), 3);
    let resumed = guard("modelguard-s:0.5");
    resumed.restore(&stored);
    for guard in [first, resumed] {
        assert_close(
            &given(&guard, &[0.8, 0.2, 0.52, 0.48, 0.3, 0.7], 2, 3).scores.unwrap(),
            &[1.0, 0.0, 0.7, 0.3, 0.45, 0.55],
        );
    }
}

/// Gives "yes" from 50 to 70.
struct Band;

impl Target for Band {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Table(table) = inputs else { unreachable!() };
        Ok(Answers::from_labels(
            table.column(0).map(|x| if (50.0..=70.0).contains(&x) { "yes" } else { "no" }),
        ))
    }

    fn fingerprint(&self) -> String {
        String::new()
    }
}

/// What is left of some counterfactuals of 40, 60 and 10, as pairs of the query and the counterfactual.
fn counterfactuals_left(spec: &str, only: impl Fn(usize) -> bool) -> Vec<(f64, f64)> {
    let rows = table([40.0, 60.0, 10.0]);
    let labels = ["yes", "yes", "no", "yes"].map(String::from).into();
    let found = Counterfactuals::new(table([50.0, 52.0, 49.0, 50.0]), vec![0, 0, 1, 2], labels).unwrap();
    let answers = Band.answer(&Inputs::Table(rows.clone())).unwrap();
    let left = guard(spec).defend_explanations(&Band, &rows, &answers, found.only(only)).unwrap();
    left.explained.iter().map(|&row| rows.row(row)[0]).zip(left.rows.column(0)).collect()
}

#[test]
fn defences_on_explanations_match_a_hand_calculation() {
    let all = |spec| counterfactuals_left(spec, |_| true);
    assert_eq!(all("fewer:1"), [(40.0, 50.0), (60.0, 49.0), (10.0, 50.0)]);
    assert_eq!(all("one-sided"), [(40.0, 50.0), (40.0, 52.0), (10.0, 50.0)]);
    assert_eq!(all("one-sided:yes"), [(60.0, 49.0)]);
    assert_eq!(all("push:1"), [(40.0, 60.0), (40.0, 64.0), (60.0, 38.0)]);
    assert_eq!(all("push:9+fewer:1"), [(60.0, 0.0)]);

    let jittered = all("jitter:0.05");
    assert!(jittered != all("none") && !jittered.is_empty());
    let gets_yes = |x: f64| (50.0..=70.0).contains(&x);
    for &(query, counterfactual) in &jittered {
        assert!(counterfactual.fract() == 0.0 && gets_yes(counterfactual) != gets_yes(query));
    }
    let alone = |only: usize| counterfactuals_left("jitter:0.05", |at| at == only);
    assert_eq!(jittered, (0..4).flat_map(alone).collect::<Vec<_>>());
}

#[test]
fn a_bad_spec_gets_the_valid_forms() {
    let misspelt = [
        "",
        "rnd:2",
        "round",
        "round:2+",
        "label:1",
        "noise:0.1:salted",
        "one-sided:",
        "top:1+top:2",
        "none+label",
    ];
    let out_of_range = [
        "top:0",
        "top:1.5",
        "round:-16",
        "round:0.5",
        "cutoff:1.5",
        "noise:0",
        "noise:nan",
        "mad:3",
        "push:inf",
    ];
    for typed in misspelt.into_iter().chain(out_of_range) {
        assert!(Defence::parse(typed).unwrap_err().contains("reverse-sigmoid[:BETA"), "{typed}");
    }
}

#[test]
fn a_class_may_end_in_a_plus_and_a_spec_is_shown_as_typed() {
    assert_eq!(
        Defence::parse("one-sided:A++fewer:1").unwrap().on_explanations[0],
        ExplanationDefence::OneSided { class: Some("A+".into()) }
    );
    assert_eq!(Defence::parse("Top:1 + noise:.1").unwrap().to_string(), "Top:1 + noise:.1");
}

proptest! {
    #![proptest_config(seeded_cases(40))]

    #[test]
    fn a_stateless_defence_gives_a_row_the_same_alone_as_in_a_batch(
        classes in 2usize..6,
        logits in prop::collection::vec(-30f32..30.0, 20),
    ) {
        let scores: Vec<f32> = logits.chunks_exact(classes).flat_map(softmax).collect();
        for spec in STATELESS {
            let batch = given(&guard(spec), &scores, classes, 0);
            for (row, (own, label)) in batch.score_rows().zip(&batch.labels).enumerate() {
                let alone = given(&guard(spec), &scores[row * classes..][..classes], classes, row);
                prop_assert_eq!((alone.scores.as_deref(), alone.labels[0]), (Some(own), *label));
                prop_assert!(own.iter().all(|score| (0.0..=1.0).contains(score)), "{spec}: {own:?}");
            }
        }
    }

    /// Trials on labels share their queries on the strength of this.
    #[test]
    fn a_defence_that_claims_to_keep_labels_does_and_distortion_stays_within_its_bound(
        logits in prop::collection::vec(prop_oneof![-9f32..9.0, Just(0.0)], 24),
        bound in 0.001f64..2.0,
    ) {
        let scores: Vec<f32> = logits.chunks(4).flat_map(softmax).collect();
        let honest = scored(&scores, 4);
        let no_defence = Defence::default().as_seen(false, false);
        let bounded = ["mad", "modelguard-w", "modelguard-s"].map(|name| format!("{name}:{bound}"));
        for spec in STATELESS.map(String::from).iter().chain(&bounded) {
            let given = given(&guard(spec), &scores, 4, 0);
            if guard(spec).defence().as_seen(false, false) == no_defence {
                prop_assert_eq!(&given.labels, &honest.labels, "{}", spec);
            }
            if bounded.contains(spec) {
                let distances = honest.score_rows().zip(given.score_rows()).map(|(a, b)| l1_distance(a, b));
                let furthest = distances.fold(0.0, f64::max);
                prop_assert!(furthest <= bound + 1e-5, "{spec}: {furthest}");
            }
        }
    }
}

#[test]
fn misinformation_spares_confident_answers_and_gives_the_top_class_of_the_others_nothing() {
    let answers = given(&guard("misinformation"), &[0.9, 0.05, 0.05, 0.2, 0.6, 0.2], 3, 0);
    let scores = answers.scores().unwrap();
    assert_close(&[scores[0], scores[1], scores[4], scores[3] + scores[5]], &[0.9, 0.05, 0.0, 1.0]);
    assert!(answers.labels[0] == 0 && answers.labels[1] != 1);
}
