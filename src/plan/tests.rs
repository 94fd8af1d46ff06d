use serde_json::json;

use super::*;
use crate::data::{Cells, Dataset, Images, Inputs, Shape, Table};
use crate::settings::{Settings, SplitOptions};
use crate::support::checked::Count;
use crate::target::{Location, UrlInfo};

fn table(rows: usize) -> Inputs {
    let column = ("x".to_owned(), Cells::Numbers((0..rows).map(|row| row as f64).collect()));
    Inputs::Table(Table::from_columns(vec![column]))
}

fn images() -> Inputs {
    Inputs::Images(Images::new(Shape { channels: 1, height: 8, width: 8 }, vec![0; 20 * 64]))
}

fn url() -> TargetInfo {
    let info = UrlInfo { options: Default::default(), explainer_address: None };
    TargetInfo { location: Location::Url(Box::new(info)), ..TargetInfo::any_file() }
}

/// `pairs` are typed as `KEY=VALUE KEY=VALUE`.
fn plan_for(target: &TargetInfo, inputs: Inputs, pairs: &str) -> Result<Plan> {
    let mut settings = Settings::new().set("seeds", 1)?;
    for pair in pairs.split_whitespace() {
        let (key, value) = pair.split_once('=').unwrap();
        settings = settings.set(key, value)?;
    }
    let config = settings.resolve()?;
    let split = Split::draw(&inputs, &config.split, target, false).unwrap();
    Plan::new(&config, target, &split.apply(&Dataset { inputs, labels: None }))
}

fn plan(pairs: &str) -> Plan {
    plan_for(&TargetInfo::any_file(), table(40), pairs).unwrap()
}

fn titles(plan: &Plan) -> Vec<String> {
    plan.trials.iter().map(|trial| crate::report::title(&trial.empty_result())).collect()
}

#[test]
fn a_default_method_is_left_out_where_a_named_one_is_refused() {
    assert_eq!(titles(&plan_for(&url(), table(40), "").unwrap()), ["active", "random"]);
    let refusal = plan_for(&url(), table(40), "method=counterfactual").err().unwrap();
    assert!(refusal.to_string().contains("needs counterfactuals"), "{refusal}");
}

#[test]
fn a_sweep_repeats_only_the_methods_that_read_its_setting() {
    let plan = plan("method=counterfactual,random sweep.k=1,3");
    assert_eq!(titles(&plan), ["counterfactual (k=1)", "counterfactual (k=3)", "random"]);
}

#[test]
fn under_a_defence_on_scores_a_method_also_runs_on_labels_unless_it_needs_scores() {
    assert_eq!(
        titles(&plan("method=active,equations answers=scores defence=round:1"))[2..],
        [
            "active under round:1",
            "active (answers=label) under round:1",
            "active (recovery=pbayes) under round:1",
            "equations under round:1",
            "random (answers=label) under round:1",
            "equations (recovery=pbayes) under round:1"
        ]
    );
}

#[test]
fn a_copier_averages_where_a_defence_is_random_and_its_queries_can_be_repeated() {
    assert_eq!(
        titles(&plan("method=counterfactual,random defence=dawn"))[2..],
        ["counterfactual under dawn", "random under dawn", "random (recovery=average) under dawn"]
    );
    assert_eq!(titles(&plan("method=random defence=dawn recovery=none"))[1..], ["random under dawn"]);
}

#[test]
fn a_trial_that_cannot_notice_its_defence_repeats_the_undefended_one() {
    let plan = plan("method=counterfactual,random defence=no-explanations budget=10");
    let originals: Vec<_> = plan.trials.iter().map(|trial| trial.same_as.as_deref()).collect();
    assert_eq!(originals, [None, None, None, Some("random-seed0")]);
    assert!(plan.cost().starts_with("4 trials with 30 queries"), "{}", plan.cost());
}

#[test]
fn a_trial_records_the_settings_that_its_method_reads() {
    let keys_outside_sections = |plan: Plan| -> Vec<String> {
        plan.trials[0].setup.spec.0.keys().filter(|key| !key.contains('.')).cloned().collect()
    };
    assert_eq!(keys_outside_sections(plan("method=pool")), ["answers", "copy"]);
    assert_eq!(
        keys_outside_sections(plan("method=random k=2")),
        ["answers", "budget", "copy", "curve_points", "knowledge"]
    );
    assert_eq!(
        keys_outside_sections(plan_for(&url(), images(), "method=dfms").unwrap()),
        ["answers", "budget", "copy", "curve_points", "proxy"]
    );
}

#[test]
fn the_settings_file_names_the_default_methods_that_ran() {
    let file = plan_for(&url(), table(40), "").unwrap().settings_file;
    assert!(file.contains(r#"method = ["active", "random"]"#), "{file}");
}

#[test]
fn the_defaults_follow_the_kind_of_input() {
    for (inputs, budget, copy) in [(table(40), 1000, "auto"), (images(), 10_000, "cnn")] {
        let plan = plan_for(&url(), inputs, "method=random").unwrap();
        let spec = &plan.trials[0].setup.spec.0;
        assert_eq!((&spec["budget"], &spec["copy"]), (&json!(budget), &json!(copy)));
    }
}

#[test]
fn a_table_is_halved_and_a_url_gets_at_most_2000_scoring_rows() {
    let draw = |target, score_rows| {
        Split::draw(&table(5001), &SplitOptions { score_rows, ..SplitOptions::default() }, &target, false)
            .unwrap()
    };
    let split = draw(TargetInfo::any_file(), None);
    let mut all = [split.pool.clone(), split.scoring.clone()].concat();
    all.sort_unstable();
    assert_eq!((split.scoring.len(), all), (2500, Vec::from_iter(0..5001)));
    assert_eq!(draw(url(), None).scoring, split.scoring[..2000]);
    assert_eq!(draw(url(), Some(Count(2400))).scoring, split.scoring[..2400]);
    assert!(split.fits(&table(5001)) && !split.fits(&table(5000)));
}
