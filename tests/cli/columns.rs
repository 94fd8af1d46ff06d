//! Columns as companies have them must not make a model look safe.

use std::sync::Arc;

use mimetry::{Answers, Inputs, Report, Result, Settings, Target, Value};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::sandbox::Sandbox;

struct Rule(fn(&[Value]) -> bool);

impl Target for Rule {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Table(table) = inputs else { unreachable!() };
        Ok(Answers::from_labels(table.rows().map(|row| if self.0(&row) { "yes" } else { "no" })))
    }

    fn fingerprint(&self) -> String {
        String::new()
    }
}

fn number(value: Value) -> f64 {
    value.to_string().parse().unwrap_or(f64::NAN)
}

/// `active` on so many rows of three cells each.
fn audit(rows: usize, budget: usize, cells: fn(&mut ChaCha8Rng) -> String, rule: Rule) -> (Sandbox, Report) {
    let (sandbox, mut rng) = (Sandbox::new(), ChaCha8Rng::seed_from_u64(0));
    let lines: Vec<String> = (0..rows).map(|_| cells(&mut rng)).collect();
    sandbox.write("rows.csv", format!("a,b,c\n{}\n", lines.join("\n")));
    let mut settings = Settings::new().with_target(Arc::new(rule));
    for (key, value) in [
        ("data", sandbox.path("rows.csv").display().to_string()),
        ("out", sandbox.path("run").display().to_string()),
        ("budget", budget.to_string()),
        ("method", "active".into()),
        ("seeds", "1".into()),
        ("curve_points", "0".into()),
    ] {
        settings = settings.set(key, &value).unwrap();
    }
    let report = mimetry::audit(&settings).unwrap();
    (sandbox, report)
}

fn uniform(rng: &mut ChaCha8Rng) -> f64 {
    f64::from(rng.random_range(0..1000)) / 1000.0
}

#[track_caller]
fn assert_copied(report: &Report, least: f64) {
    let fidelity = report.trials[0].fidelity.unwrap();
    assert!(report.floor < 0.8 && fidelity > least, "{fidelity}, with a floor of {}", report.floor);
}

#[test]
fn a_sentinel_does_not_flatten_its_column() {
    let cells = |rng: &mut ChaCha8Rng| {
        let first = if rng.random_bool(0.005) { -9_999_999_999.0 } else { uniform(rng) };
        format!("{first},{},{}", uniform(rng), uniform(rng))
    };
    let (_, report) = audit(2000, 150, cells, Rule(|row| 3.0 * number(row[0]) + number(row[1]) > 2.0));
    assert_copied(&report, 0.985);
}

#[test]
fn amounts_are_learned_by_their_logarithms() {
    let cells = |rng: &mut ChaCha8Rng| {
        [(); 3].map(|()| format!("{:.2}", (3.0 + 12.0 * uniform(rng)).exp())).join(",")
    };
    let (_, report) =
        audit(2000, 150, cells, Rule(|row| number(row[0]) * number(row[1]) > number(row[2]).powi(2)));
    assert_copied(&report, 0.98);
}

#[test]
fn hundreds_of_levels_are_all_learned() {
    let cells =
        |rng: &mut ChaCha8Rng| format!("shop {},{},{}", rng.random_range(0..200), uniform(rng), uniform(rng));
    let rule = Rule(|row| blake3::hash(row[0].to_string().as_bytes()).as_bytes()[0] < 128);
    let (_, report) = audit(4000, 400, cells, rule);
    assert_copied(&report, 0.97);
    assert_eq!(report.warnings, [""; 0]);
}

#[test]
fn the_month_of_a_date_is_learned() {
    let cells = |rng: &mut ChaCha8Rng| {
        let (year, month, day) =
            (rng.random_range(1995..2025), rng.random_range(1..=12), rng.random_range(1..=28));
        format!("{year}-{month:02}-{day:02},{},{}", uniform(rng), uniform(rng))
    };
    let (_, report) = audit(2000, 150, cells, Rule(|row| ("04".."10").contains(&&row[0].to_string()[5..7])));
    assert_copied(&report, 0.98);
}

#[test]
fn a_class_of_one_in_a_hundred_is_found_and_reported() {
    let cells = |rng: &mut ChaCha8Rng| format!("{},{},{}", uniform(rng), uniform(rng), uniform(rng));
    let (sandbox, _) =
        audit(8000, 200, cells, Rule(|row| row.iter().map(|&cell| number(cell)).sum::<f64>() > 2.61));
    let report = sandbox.report("run");
    assert!(report["floor"].as_f64() > Some(0.985) && report["focus"]["class"] == "yes");
    let found = &report["trials"][0]["focus"];
    assert!(found["recall"].as_f64() > Some(0.9) && found["precision"].as_f64() > Some(0.9), "{found}");

    assert!(sandbox.ok("report run --focus no").contains("of what the model calls \"no\""));
    sandbox.refuses("report run --focus maybe", "it gave \"no\", \"yes\"");
}
