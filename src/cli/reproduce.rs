//! `mimetry reproduce`

use std::ffi::OsString;

use clap::Args;
use serde::Serialize;

use super::audit::run_and_judge;
use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::reproduce::Reproduction;
use crate::commands::slurm::JobArray;

#[derive(Args, Serialize)]
#[command(
    mut_arg("data", |flag| flag.help("A folder that holds the data sets, each under its name; or one row's data set")),
    mut_arg("target", |flag| flag.help("One row's target, in place of one trained with the paper's recipe")),
)]
pub struct ReproduceFlags {
    /// A preset such as table1 or s1, or one row of it such as table1/mnist-lenet. Without it, all are listed
    #[serde(skip)]
    preset: Option<String>,
    /// Where the targets and each row's run folder go. Given again, the work resumes
    #[arg(long, value_name = "DIR")]
    out: Option<String>,
    /// Other methods than the preset's
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    method: Vec<String>,
    /// Another budget than the paper's
    #[arg(long, value_name = "N")]
    budget: Option<String>,
    /// Another number of seeds than the paper's
    #[arg(long, value_name = "N")]
    seeds: Option<String>,
    /// Passes over the data for each target [default: 240 for images, 100 for tables]
    #[arg(long, value_name = "N")]
    #[serde(rename = "fit.epochs")]
    epochs: Option<String>,
    /// Print the cost, and stop. This needs no data
    #[arg(long)]
    #[serde(skip)]
    dry_run: bool,
    /// Run only one row's trial with this number
    #[arg(long, value_name = "I")]
    trial: Option<String>,
    /// Train the targets, and write a script that runs the trials as a Slurm job array
    #[arg(long, conflicts_with = "trial", requires = "preset")]
    #[serde(skip)]
    slurm: bool,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl ReproduceFlags {
    pub fn run(self, launcher: &[OsString]) -> Result<Exit> {
        let Some(name) = &self.preset else {
            output::print(Reproduction::list())?;
            return Ok(Exit::Done);
        };
        let reproduction = Reproduction::new(name, |preset| self.common.settings_over(preset, &self))?;
        let mut exit = Exit::Done;
        if self.dry_run {
            output::print(reproduction.cost()?)?;
        } else if self.slurm {
            let mut array = JobArray::default();
            reproduction.for_each_audit(|_, audit| array.add(audit))?;
            output::print(array.write(&reproduction.folder()?, launcher)?)?;
        } else {
            reproduction.for_each_audit(|row, audit| {
                output::print(format_args!("{row}\n\n"))?;
                match run_and_judge(audit)? {
                    Exit::Done => {}
                    failure => exit = failure,
                }
                output::print("\n")
            })?;
        }
        Ok(exit)
    }
}
