//! Counterfactuals in the layout of DiCE's `to_json`, version 2.0.

use serde_json::{Value, json};

use crate::data::{self, Table};
use crate::explain::Counterfactuals;
use crate::target::Answers;
use crate::target::tensors::json_number;

/// `found` has the counterfactuals of each of `rows`.
pub fn export(rows: &Table, answers: &Answers, found: &[Counterfactuals]) -> Value {
    let features = rows.columns();
    let mut outcome = String::from("outcome");
    while rows.schema().position(&outcome).is_ok() {
        outcome.push('_');
    }
    let queries: Vec<Value> =
        rows.rows().zip(answers.labels()).map(|(values, label)| json!([row(values, label)])).collect();
    let own = |found: &Counterfactuals| {
        let all: Vec<Value> =
            found.rows.rows().zip(&found.labels).map(|(values, label)| row(values, label)).collect();
        (!all.is_empty()).then_some(all)
    };
    json!({
        "test_data": queries,
        "cfs_list": found.iter().map(own).collect::<Vec<_>>(),
        "local_importance": null,
        "summary_importance": null,
        "data_interface": { "outcome_name": outcome, "data_df": "dummy_data" },
        "feature_names": features,
        "feature_names_including_target": ([&features[..], &[&outcome]].concat()),
        "model_type": "classifier",
        "desired_class": "opposite",
        "desired_range": null,
        "metadata": { "version": "2.0" },
    })
}

fn row(values: Vec<data::Value>, label: &str) -> Value {
    let cell = |value| match value {
        data::Value::Number(number) => json_number(number),
        data::Value::Level(level) => Value::from(level),
        data::Value::Missing => Value::Null,
    };
    values.into_iter().map(cell).chain([label.into()]).collect()
}
