//! Audits a classifier that is plain Rust code: `cargo run --release --example custom_target -- RUN_FOLDER`

use std::sync::Arc;

use mimetry::{Answers, Error, Inputs, Result, Settings, Target, Value};

/// Grants credit by a rule that its owner would like to keep secret.
struct CreditRule;

impl Target for CreditRule {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Table(table) = inputs else { return Err(Error::target("it takes rows")) };
        let column = |name| {
            let position = table.columns().iter().position(|column| *column == name);
            position.ok_or_else(|| Error::target(format!("it needs the column {name}")))
        };
        let (age, hours) = (column("age")?, column("hours_per_week")?);
        let decide = |row: Vec<Value>| match (row[age], row[hours]) {
            (Value::Number(age), Value::Number(hours)) if age.min(55.0) + 0.8 * hours > 72.0 => "grant",
            _ => "refuse",
        };
        Ok(Answers::from_labels(table.rows().map(decide)))
    }

    fn fingerprint(&self) -> String {
        "credit rule 1".into()
    }
}

fn main() -> Result<()> {
    let settings = Settings::new()
        .with_target(Arc::new(CreditRule))
        .set("data", concat!(env!("CARGO_MANIFEST_DIR"), "/assets/adult/test.csv.gz"))?
        .set("ignore", "income")?
        .set("method", "active,random")?
        .set("budget", 200)?
        .set("out", std::env::args().nth(1).unwrap_or("mimetry-demo/custom".into()))?;
    let report = mimetry::audit(&settings)?;
    println!("{report}");
    Ok(())
}
