use proptest::prelude::*;
use serde_json::Value as Json;

use super::*;
use crate::data::Value::Number;
use crate::support::numbers::{l1_distance, mean, softmax};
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
fn reference(key: &str) -> Json {
    serde_json::from_str::<Json>(include_str!("../../tests/fixtures/defences.json")).unwrap()[key].take()
}

fn cases(key: &str) -> Vec<Json> {
    serde_json::from_value(reference(key)).unwrap()
}

fn guard(spec: &str) -> Guard {
    let limits =
        ColumnLimits::of(&Defence::parse(spec).unwrap(), Some(&table([0.0, 100.0])), &Default::default());
    Guard::new(Defence::parse(spec).unwrap(), limits.unwrap(), 0)
}

fn table(values: impl IntoIterator<Item = f64>) -> Table {
    Table::new(&["x"], &values.into_iter().map(|x| vec![Number(x)]).collect::<Vec<_>>()).unwrap()
}

fn scored(scores: &[f32], classes: usize) -> Answers {
    Answers::from_scores((0..classes).map(|class| class.to_string()), scores.to_vec()).unwrap()
}

/// The rows are the numbers from `first`, and so are their places among the caller's queries.
fn given(guard: &Guard, scores: &[f32], classes: usize, first: usize) -> Answers {
    let inputs = Inputs::Table(table((first..first + scores.len() / classes).map(|row| row as f64)));
    guard.filter(&inputs, scored(scores, classes), first).unwrap().0
}

fn filtered(spec: &str, scores: &[f32]) -> Vec<f32> {
    given(&guard(spec), scores, scores.len(), 0).scores.unwrap()
}

#[test]
fn the_filters_are_arts() {
    for case in cases("filters") {
        let (spec, classes) = (case["spec"].as_str().unwrap(), case["classes"].as_u64().unwrap() as usize);
        assert_close(
            &given(&guard(spec), &floats(&case["scores"]), classes, 0).scores.unwrap(),
            &floats(&case["given"]),
        );
    }
}

#[test]
fn noise_has_the_mean_and_spread_of_arts() {
    let (noisy, expected) =
        (given(&guard("noise:0.2"), &[0.7, 0.2, 0.1].repeat(20_000), 3, 0), floats(&reference("noise")));
    for class in 0..3 {
        let moment = |power| mean(noisy.score_rows().map(|row| f64::from(row[class]).powi(power))).unwrap();
        assert!((moment(1) - f64::from(expected[class])).abs() < 0.004);
        assert!(((moment(2) - moment(1).powi(2)).sqrt() - f64::from(expected[3 + class])).abs() < 0.004);
    }
}

#[test]
fn modelguard_w_is_the_solvers_and_mad_the_jacobians() {
    for case in cases("modelguard_w") {
        let own = modelguard::mislead(&floats(&case["scores"]), case["budget"].as_f64().unwrap());
        assert_close(&own, &floats(&case["given"]));
    }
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
fn shapiro_wilk_and_prada_are_scipys() {
    for case in cases("shapiro") {
        let own = shapiro::statistic(serde_json::from_value(case["values"].clone()).unwrap()).unwrap();
        assert!((own - case["statistic"].as_f64().unwrap()).abs() < 1e-7, "{own}");
    }
    assert_eq!(shapiro::statistic(vec![1.0; 200]), None);

    let (case, mut detector) = (reference("prada"), prada::Detector::default());
    let observe = |(query, label): (&[f32], &Json)| Some(detector.observe(query, &label.to_string())? as f32);
    let own: Vec<f32> = floats(&case["queries"])
        .chunks(3)
        .zip(case["labels"].as_array().unwrap())
        .filter_map(observe)
        .collect();
    assert_close(&own, &floats(&case["statistics"]));
}

#[test]
fn filters_by_hand_and_in_the_order_typed() {
    assert_close(&filtered("top:2", &[0.1, 0.7, 0.2]), &[0.0, 0.7, 0.2]);
    assert_close(&filtered("modelguard-w:0.4", &[0.7, 0.2, 0.1]), &[0.5, 0.2, 0.3]);
    assert_close(&filtered("round:1+cutoff:0.3", &[0.27, 0.73]), &[0.3, 0.7]);
    assert_close(&filtered("cutoff:0.3+round:1", &[0.27, 0.73]), &[0.0, 0.7]);
}

#[test]
fn the_label_follows_the_scores_only_when_another_class_takes_the_lead() {
    let label = |spec: &str, own: &str| {
        let answers = scored(&[0.46, 0.54], 2).with_labels([own]).unwrap();
        guard(spec).filter(&Inputs::Table(table([0.0])), answers, 0).unwrap().0.labels[0]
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
        let answers = guard(spec).filter(&Inputs::Table(table([5.0; 2])), scored(&[0.5; 4], 2), 0).unwrap().0;
        answers.score_rows().next() == answers.score_rows().last()
    };
    assert_eq!([twice("noise:0.1:keyed"), twice("noise:0.1")], [true, false]);
}

#[test]
fn modelguard_s_gives_the_earliest_centroid_of_the_class_and_can_resume() {
    let (first, inputs) = (guard("modelguard-s:0.5"), Inputs::Table(table([0.0; 3])));
    let (_, remembered) = first.filter(&inputs, scored(&[1.0, 0.0, 0.45, 0.55, 0.7, 0.3], 2), 0).unwrap();
    assert_eq!(remembered.len(), 3);
    let resumed = guard("modelguard-s:0.5");
    resumed.remember(&remembered);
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
fn curbed(spec: &str, only: impl Fn(usize) -> bool) -> Vec<(f64, f64)> {
    let (rows, found) = (table([40.0, 60.0, 10.0]), table([50.0, 52.0, 49.0, 50.0]));
    let found =
        Counterfactuals::new(found, vec![0, 0, 1, 2], ["yes", "yes", "no", "yes"].map(String::from).into());
    let answers = Band.answer(&Inputs::Table(rows.clone())).unwrap();
    let left = guard(spec).curb(&Band, &rows, &answers, found.unwrap().only(only)).unwrap();
    left.explained.iter().map(|&row| rows.row(row)[0]).zip(left.rows.column(0)).collect()
}

#[test]
fn curbs_by_hand() {
    let all = |spec| curbed(spec, |_| true);
    assert_eq!(all("fewer:1"), [(40.0, 50.0), (60.0, 49.0), (10.0, 50.0)]);
    assert_eq!(all("one-sided"), [(40.0, 50.0), (40.0, 52.0), (10.0, 50.0)]);
    assert_eq!(all("one-sided:yes"), [(60.0, 49.0)]);
    assert_eq!(all("push:1"), [(40.0, 60.0), (40.0, 64.0), (60.0, 38.0)]);
    assert_eq!(all("push:9+fewer:1"), [(60.0, 0.0)]);

    let noised = all("jitter:0.05");
    assert!(noised != all("none") && !noised.is_empty());
    assert!(
        noised
            .iter()
            .all(|&(query, found)| found.fract() == 0.0 && (50.0..=70.0).contains(&found) != (query == 60.0))
    );
    assert_eq!(noised, (0..4).flat_map(|alone| curbed("jitter:0.05", |at| at == alone)).collect::<Vec<_>>());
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
        "round:-1",
        "round:8",
        "cutoff:1.5",
        "noise:0",
        "noise:nan",
        "mad:3",
        "push:inf",
    ];
    for typed in misspelt.into_iter().chain(out_of_range) {
        assert!(Defence::parse(typed).unwrap_err().contains("reverse-sigmoid[:BETA"), "{typed}");
    }
    assert_eq!(
        Defence::parse("one-sided:A++fewer:1").unwrap().curbs[0],
        super::spec::Curb::OneSided(Some("A+".into()))
    );
    assert_eq!(Defence::parse("Top:1 + noise:.1").unwrap().to_string(), "Top:1 + noise:.1");
}

proptest! {
    #![proptest_config(seeded_cases(40))]

    #[test]
    fn a_stateless_filter_gives_a_row_the_same_alone_as_in_a_batch(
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
    fn a_filter_that_claims_to_keep_labels_does_and_budgets_hold(
        logits in prop::collection::vec(prop_oneof![-9f32..9.0, Just(0.0)], 24),
        budget in 0.001f64..2.0,
    ) {
        let (scores, nothing) = (logits.chunks(4).flat_map(softmax).collect::<Vec<_>>(), Defence::default().as_seen(false, false));
        let bounded = ["mad", "modelguard-w", "modelguard-s"].map(|name| format!("{name}:{budget}"));
        for spec in STATELESS.map(String::from).iter().chain(&bounded) {
            let (honest, given) = (scored(&scores, 4), given(&guard(spec), &scores, 4, 0));
            prop_assert!(guard(spec).defence.as_seen(false, false) != nothing || given.labels == honest.labels, "{spec}");
            let furthest = honest.score_rows().zip(given.score_rows()).map(|(a, b)| l1_distance(a, b)).fold(0.0, f64::max);
            prop_assert!(!bounded.contains(spec) || furthest <= budget + 1e-5, "{spec}: {furthest}");
        }
    }
}
