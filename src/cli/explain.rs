//! `mimetry explain`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::Exit;
use super::flags::{CommonFlags, ExplainerFlags, TargetFlags};
use super::output;
use crate::Result;
use crate::audit::{self, AuditOptions};
use crate::data::{self, CsvWriter, Inputs, Part};
use crate::error::refuse;
use crate::explain::{Background, BuiltIn, Explainer, Yardstick};
use crate::support::progress::Progress;
use crate::support::threads;
use crate::target::Target;

const BATCH: usize = 1000;

#[derive(Args, Serialize)]
pub struct Explain {
    /// The rows to explain. --data is the target's training rows
    #[arg(long, value_name = "R.csv")]
    #[serde(skip)]
    rows: PathBuf,
    /// Give the explainer only the ranges and levels of --data, not its rows
    #[arg(long)]
    #[serde(skip)]
    ranges_only: bool,
    /// The source of all randomness
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(skip)]
    seed: u32,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    explainer: ExplainerFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl Explain {
    pub fn run(self) -> Result<Exit> {
        let settings = self.common.settings(&self)?;
        let options: AuditOptions = settings.read();
        let target = audit::open_target(&settings)?;
        let Inputs::Table(training) = target.load(options.data()?, Part::Train, &settings.read())?.inputs
        else {
            refuse!("counterfactuals are for tables, and the data holds images");
        };
        let rows = data::load_like(&self.rows, &settings.read(), training.schema())?;
        target.check(&self.rows, &Inputs::Table(rows.clone()))?;
        let background = match self.ranges_only {
            true => Background::RangesAndLevels(&training),
            false => Background::TrainingRows(&training),
        };
        let built_in = BuiltIn::new(&target, background, &settings.read())?;
        let (explainer, wanted) = (built_in.on(&target, &[]), built_in.k().unwrap_or(1));
        let yardstick = Yardstick::new(&training, Some(&training), built_in.k());
        let mut tally = yardstick.tally();

        options.device.open_for_target()?;
        let progress = Progress::new("explaining", 1);
        let mut csv = CsvWriter::new(["row", "label"].into_iter().chain(rows.columns()));
        for start in (0..rows.len()).step_by(BATCH) {
            let batch = rows.pick(start..rows.len().min(start + BATCH));
            let found = threads::with(options.threads(), || {
                explainer.explain(&batch, (u64::from(self.seed) << 32) + start as u64)
            })?;
            tally.add(Some(&batch), &target.answer(&Inputs::Table(batch.clone()))?, &found)?;
            for ((values, row), label) in found.rows.rows().zip(&found.explained).zip(&found.labels) {
                csv.row(
                    [(start + row).to_string(), label.clone()]
                        .into_iter()
                        .chain(values.iter().map(ToString::to_string)),
                );
            }
            for row in 0..batch.len() {
                match found.explained.iter().filter(|&&explained| explained == row).count() {
                    0 => tracing::warn!("row {}: no counterfactual was found", start + row),
                    count if count < wanted => tracing::warn!(
                        "row {}: only {count} of {wanted} counterfactuals were found",
                        start + row
                    ),
                    _ => {}
                }
            }
            progress.set(0, (start + batch.len()) as f64 / rows.len() as f64);
        }
        drop(progress);
        tally.total().inspect(|quality| tracing::info!("{quality}"));
        output::print(csv.finish())?;
        Ok(Exit::Done)
    }
}
