use super::*;
use crate::data::{Table, Value};
use crate::defence::{Defence, Guard};
use crate::model::{Init, Input, Layer, Network};
use crate::support::rng;
use crate::testing::assert_close;

fn rows(values: &[f64]) -> Inputs {
    Inputs::Table(
        Table::new(&["x"], &values.iter().map(|&x| vec![Value::Number(x)]).collect::<Vec<_>>()).unwrap(),
    )
}

fn scorer(labels: [&str; 5]) -> (Scorer, Option<String>) {
    let data =
        Dataset { inputs: rows(&[1.0, 1.0, 2.0, 3.0, 4.0]), labels: Some(labels.map(String::from).into()) };
    Scorer::new(data, ["1", "1", "1", "0", "0"].map(String::from).into(), Some(&["0".into(), "1".into()]))
}

#[test]
fn the_measures_match_a_count_by_hand() {
    let (scorer, mismatch) = scorer(["1.0", "0.0", "0.0", "0.0", "0.0"]);
    assert_eq!((scorer.floor(), scorer.target_accuracy(), mismatch), (0.6, Some(0.6), None));

    let input = Input::of(&scorer.inputs);
    let network = Network::new(
        input.shape(),
        &[Layer::Linear { outputs: 1 }],
        Init::Glorot,
        &mut rng::seeded(0, "test"),
    );
    let always_one = Model::of(input, vec!["1".into()], vec![network]);
    let seen = scorer.matches(rows(&[9.0, 1.0]).hashes()).collect();
    let score = scorer.score(&always_one, &seen, &seen).unwrap();
    let held_out = HeldOut {
        inputs: 3,
        fidelity: 1.0 / 3.0,
        given: vec![2, 1],
        guessed: vec![0, 3],
        agreed: vec![0, 1],
    };
    assert_eq!([&score.held_out, &scorer.held_out(&always_one, &[2, 3, 4]).unwrap()], [&held_out; 2]);
    assert_eq!((score.fidelity, score.fidelity_unseen, score.accuracy), (0.6, Some(1.0 / 3.0), Some(0.2)));
}

#[test]
fn the_breakdown_and_a_defences_cost_match_a_count_by_hand() {
    let scores = vec![0.1, 0.9, 0.1, 0.9, 0.45, 0.55, 0.7, 0.3, 1.0, 0.0];
    let scorer =
        scorer(["1", "1", "0", "0", "0"]).0.with_scores(Answers::from_scores(["0", "1"], scores).ok());
    let [no, yes] = ["0", "1"].map(String::from);
    let classes = scorer.by_class(&[&yes, &yes, &no, &no, &no]);
    let counts: Vec<_> =
        classes.iter().map(|each| (each.inputs, each.fidelity, each.mistaken_for.clone())).collect();
    assert_eq!(counts, [(2, 1.0, None), (3, 2.0 / 3.0, Some(no))]);
    assert_eq!(scorer.near_boundary(&[true, true, false, true, true]), Some(0.0));

    let cost = |spec| {
        scorer.cost(&Guard::new(Defence::parse(spec).unwrap(), Default::default(), 0)).unwrap().unwrap()
    };
    let of_labels = cost("label");
    assert_close(
        &[of_labels.distortion, of_labels.largest_distortion].map(|value| value as f32),
        &[0.38, 0.9],
    );
    assert_eq!((of_labels.labels_changed, of_labels.accuracy), (0.0, Some(0.8)));
    let reversed = cost("reverse-sigmoid:10:1");
    assert_eq!((reversed.labels_changed, reversed.accuracy), (1.0, Some(0.2)));
}

#[test]
fn a_weak_spot_is_the_worst_quarter_of_a_column() {
    let values: Vec<f64> = (0..120).map(f64::from).collect();
    let scorer = Scorer::new(Dataset { inputs: rows(&values), labels: None }, vec!["a".into(); 120], None).0;
    let spots = scorer.weak_spots(&Vec::from_iter((0..120).map(|row| !(55..75).contains(&row))));
    assert_eq!((&*spots[0].part, spots[0].inputs, spots[0].fidelity), ("third quarter", 30, 0.5));
}

#[test]
fn labels_that_are_not_the_targets_leave_accuracy_out() {
    let (scorer, mismatch) = scorer(["1", "2", "2", "1", "1"]);
    assert_eq!(scorer.target_accuracy(), None);
    assert!(mismatch.unwrap().contains("--classes"));
}
