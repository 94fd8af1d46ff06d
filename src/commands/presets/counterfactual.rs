//! The counterfactual paper's scenarios.

use super::{Contents, DataSet, Preset, Row, preset, row};

const fn set(name: &'static str, label: &'static str, columns: usize, scoring: usize) -> DataSet {
    DataSet { name, budget: "1k", scoring, contents: Contents::Table { label, columns } }
}

/// The files' own sweep has the architecture of the first two targets.
const ROWS: &[Row] = &[
    row("adult", set("adult.csv", "income", 11, 8059), "mlp:75,50", &[]),
    row("compas", set("compas.csv", "two_year_recid", 8, 1190), "mlp:75,50", &[]),
    row(
        "credit",
        set("default_credit.csv", "default_payment", 23, 4948),
        "mlp:50",
        &[("sweep.copy", r#"["mlp:50", "mlp:50/mlp:100/mlp:75,50/mlp:100,50/mlp:100,75,50"]"#)],
    ),
];

pub static PRESETS: &[Preset] = &[
    preset!("counterfactual/s1.toml", ["s1"], "real rows to query", ROWS),
    preset!("counterfactual/s2.toml", ["s2"], "only the marginals known", &[ROWS[0]]),
    preset!("counterfactual/s3.toml", ["s3"], "only ranges and levels known", &[ROWS[0]]),
    preset!("counterfactual/s4.toml", ["s4"], "several counterfactuals a query", &[ROWS[0]]),
    preset!("counterfactual/s5.toml", ["s5"], "the weights of proximity and diversity", &[ROWS[0]]),
];
