//! `mimetry audit`

use std::collections::HashSet;
use std::ffi::OsString;

use clap::Args;
use serde::Serialize;

use super::flags::{self, CommonFlags, ExplainerFlags, ReportFlags, TargetFlags, WatermarkFlags};
use super::{Exit, output};
use crate::Result;
use crate::audit::{self, Audit};
use crate::commands::slurm::JobArray;
use crate::data::InputKind;
use crate::error::refuse;
use crate::method::registry;
use crate::results::Sign;
use crate::settings::Settings;

#[derive(Args, Serialize)]
pub struct AuditFlags {
    /// The run folder. Given again, the audit resumes
    #[arg(long, value_name = "DIR")]
    out: Option<String>,
    #[arg(long, value_name = "A,B", value_delimiter = ',', help = method_help())]
    method: Vec<String>,
    /// Queries a trial, such as 25000, 25k or 2M [default: 1k for tables, 10k for images, and less for large ones]
    #[arg(long, value_name = "N")]
    budget: Option<String>,
    /// Repeats, with seeds 0 to N - 1 [default: 5 for tables, 1 for images]
    #[arg(long, value_name = "N")]
    seeds: Option<String>,
    /// What the API reveals [default: label]
    #[arg(long, value_name = "label|scores")]
    answers: Option<String>,
    /// A defence to try beside the undefended target, such as top:1+noise:0.1. Repeatable.
    /// On scores: label, top:K, round:D, cutoff:P, noise:S[:keyed], reverse-sigmoid, mad, modelguard-w, modelguard-s, misinformation.
    /// On explanations: no-explanations, fewer:K, one-sided, push:F, jitter:S, no-training-rows.
    /// To prove copying: watermark[:S], dawn[:R]
    #[arg(long, value_name = "SPEC", alias = "defense")]
    defence: Vec<String>,
    /// The copy: mlp, mlp:75,50, linear, linear-tanh, trees, lenet, cnn, deep-cnn, alexnet, vgg16, resnet18, resnet34, airbench.
    /// For tables auto chooses by cross-validation, and A/B among those named; for images it is cnn, or collage's own choice [default: auto]
    #[arg(long, value_name = "ARCH")]
    copy: Option<String>,
    /// What the copier knows of the data. With ranges it holds no picture or text of it [default: rows]
    #[arg(long, value_name = "rows|marginals|ranges")]
    knowledge: Option<String>,
    /// The target's training rows, for the explainer. Without them it gets only ranges and levels
    #[arg(long, value_name = "D")]
    train_data: Option<String>,
    /// What the API has already answered: rows and labels as CSV or JSON Lines, or DiCE's JSON. Only that is then audited
    #[arg(long, value_name = "F")]
    log: Option<String>,
    /// The log's column of answers [default: label, or else as --label]
    #[arg(long, value_name = "COL")]
    log_label: Option<String>,
    /// The log's column of clients. The report then says which hold enough for a copy
    #[arg(long, value_name = "COL")]
    log_by: Option<String>,
    /// The log's column of times. The report then says since when
    #[arg(long, value_name = "COL")]
    log_time: Option<String>,
    /// Images or texts of something else, which the copier holds in place of those of --data
    #[arg(long, value_name = "D")]
    proxy: Option<String>,
    /// The most inputs that score the copies [default: those that the copier does not hold; 2000 for a URL]
    #[arg(long, value_name = "N")]
    score_rows: Option<String>,
    /// Run trials for each value of a setting, such as k=1,3,5. Repeat it for other settings
    #[arg(long, value_name = "KEY=A,B")]
    #[serde(skip)]
    sweep: Vec<String>,
    /// For a regressor, how far a copy's number may lie from the target's [default: a quarter of their standard deviation]
    #[arg(long, value_name = "D")]
    tolerance: Option<String>,
    /// Go on although the target seems to get its inputs in the wrong form
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    trust_inputs: bool,
    /// Print the trials and their cost, and stop
    #[arg(long)]
    #[serde(skip)]
    dry_run: bool,
    /// Run only the trial with this number. Such runs may share a folder
    #[arg(long, value_name = "I")]
    trial: Option<String>,
    /// Prepare the run folder, and write a script that runs the trials as a Slurm job array
    #[arg(long, conflicts_with = "prepared")]
    #[serde(skip)]
    slurm: bool,
    /// With --trial, in a folder that --slurm prepared: write only that trial's files, and no report
    #[arg(long, requires = "trial")]
    #[serde(skip)]
    prepared: bool,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    explainer: ExplainerFlags,
    #[command(flatten)]
    #[serde(flatten)]
    watermark: WatermarkFlags,
    #[command(flatten)]
    #[serde(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

fn method_help() -> String {
    let names = |kind: InputKind| {
        let methods = registry().filter(|method| method.kind == kind);
        methods.map(|method| method.name).collect::<Vec<_>>().join(", ")
    };
    let tables = names(InputKind::Table);
    let images = names(InputKind::Image);
    format!("For tables {tables}. For images {images} [default: the strongest that apply, and random]")
}

impl AuditFlags {
    pub fn run(self, launcher: &[OsString]) -> Result<Exit> {
        let config = self.settings()?.resolve()?;
        if self.dry_run {
            output::print(&Audit::dry_run(config)?)?;
            return Ok(Exit::Done);
        }
        let audit = Audit::open(config)?;
        if self.slurm {
            let mut array = JobArray::default();
            array.add(&audit)?;
            output::print(array.write(audit.config.run.out()?, launcher)?)?;
        } else if self.prepared {
            let trial = audit.run_task()?;
            output::print(format_args!(
                "{} has ended
",
                trial.name
            ))?;
            if let Some(error) = trial.error {
                tracing::error!("{error}");
                return Ok(Exit::Failed);
            }
        } else {
            return run_and_judge(&audit);
        }
        Ok(Exit::Done)
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = self.common.settings(self)?;
        let flags = serde_json::json!(self);
        let mut swept = HashSet::new();
        for pair in &self.sweep {
            let (key, values) = flags::split("--sweep", pair)?;
            let name = key.replace('-', "_");
            if flags[&name].is_string() || !swept.insert(name) {
                refuse!("{key} is given twice; list all its values in one --sweep");
            }
            settings = settings.set(&format!("sweep.{key}"), values)?;
        }
        Ok(settings)
    }
}

/// Runs the audit, prints its summary, and chooses the exit code.
pub fn run_and_judge(audit: &Audit) -> Result<Exit> {
    let (report, outcome) = audit.run_to_a_report()?;
    match outcome {
        // A service that changed needs another audit, which is what this exit code tells a CI job.
        Err(change)
            if report.signs.contains(&Sign::Changed) && Exit::of_gates(&report) == Exit::NotAssessed =>
        {
            tracing::error!("{change}");
        }
        outcome => outcome?,
    }
    output::print(&report)?;
    output::name_the_page(&audit.run_dir()?)?;
    if let Some(gate) = audit::worst_gate(&report) {
        tracing::error!("{}", gate.message);
        return Ok(Exit::of_gates(&report));
    }
    let failed = report.trials.iter().filter(|trial| trial.error.is_some()).count();
    if failed > 0 {
        tracing::error!(
            "{failed} of {} trials diverged or got no answer, and made no copy",
            report.trials.len()
        );
        return Ok(Exit::Failed);
    }
    Ok(Exit::Done)
}
