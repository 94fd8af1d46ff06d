//! The command line: one file a command, and one place that turns an outcome into an exit code.

mod audit;
mod bench;
mod compare;
mod demo;
mod explain;
mod flags;
mod manual;
mod output;
mod predict;
mod probe;
mod protect;
mod report;
mod reproduce;
mod serve;
mod train;
mod url_flags;
mod verify;

use std::ffi::OsString;
use std::time::Duration;

use clap::Parser;

use crate::Error;
use crate::audit::worst_gate;
use crate::results::{Outcome, Report};
use crate::support::interrupt;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    OverThreshold = 3,
    NotAssessed = 4,
    Interrupted = 130,
}

impl Exit {
    fn of_gates(report: &Report) -> Self {
        match worst_gate(report).map(|gate| gate.outcome) {
            Some(Outcome::Failed) => Self::OverThreshold,
            Some(Outcome::NotAssessed) => Self::NotAssessed,
            Some(Outcome::Passed) | None => Self::Done,
        }
    }
}

/// How long Ctrl-C waits for the answers to requests in flight.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Measures how easily a classifier can be copied through its API.
#[derive(Parser)]
#[command(name = "mimetry", version, max_term_width = 100, after_help = "Start with `mimetry demo`.")]
enum Command {
    /// Train a target on bundled public data, and audit it
    Demo(demo::DemoFlags),
    /// Try to copy a target, and report how well that works
    Audit(Box<audit::AuditFlags>),
    /// Show what a target takes, and what its answers reveal
    Probe(probe::ProbeFlags),
    /// Rebuild the reports of a run folder, even an unfinished one
    Report(report::ReportCommandFlags),
    /// Say what changed beyond the noise between two run folders
    Compare(compare::CompareFlags),
    /// Write a model with a watermark that survives copying
    Protect(protect::ProtectFlags),
    /// Test a suspect model for that watermark
    Verify(verify::VerifyFlags),
    /// Rerun an experiment of either paper
    Reproduce(Box<reproduce::ReproduceFlags>),
    /// Train a reference target
    Train(train::TrainFlags),
    /// Print a target's answers as CSV
    Predict(predict::PredictFlags),
    /// Print counterfactuals as CSV
    Explain(explain::ExplainFlags),
    /// Put a target behind HTTP on 127.0.0.1, to rehearse an audit
    Serve(serve::ServeFlags),
    /// Time the standard pieces of work on this machine or its GPU
    Bench(bench::BenchFlags),
    /// Print a script that completes these commands in a shell
    Completions(manual::Completions),
    /// Print the man page
    Man(manual::Manual),
}

/// Runs the `mimetry` command, and returns its exit code. `launcher` is how a script would start it.
pub fn main(launcher: &[OsString], arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = Command::parse_from(["mimetry".into()].into_iter().chain(arguments));
    output::show_progress_and_warnings();
    let resumes =
        matches!(command, Command::Demo(_) | Command::Audit(_) | Command::Reproduce(_) | Command::Train(_));
    let handler = ctrlc::set_handler(move || {
        interrupt::shut_down(SHUTDOWN_TIMEOUT);
        tracing::info!("interrupted{}", if resumes { "; run the same command again to go on" } else { "" });
        std::process::exit(Exit::Interrupted as i32);
    });
    if let Err(cause) = handler {
        tracing::warn!("Ctrl-C will end the program without a message: {cause}");
    }
    let outcome = match command {
        Command::Demo(demo) => demo.run(),
        Command::Audit(audit) => audit.run(launcher),
        Command::Probe(probe) => probe.run(),
        Command::Serve(serve) => serve.run(),
        Command::Report(report) => report.run(),
        Command::Compare(compare) => compare.run(),
        Command::Protect(protect) => protect.run(),
        Command::Verify(verify) => verify.run(),
        Command::Reproduce(reproduce) => reproduce.run(launcher),
        Command::Train(train) => train.run(),
        Command::Predict(predict) => predict.run(),
        Command::Explain(explain) => explain.run(),
        Command::Bench(bench) => bench.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(manual) => manual.run(),
    };
    let exit = outcome.unwrap_or_else(|error| {
        tracing::error!("{error}");
        if resumes && matches!(error, Error::Target(_) | Error::Write { .. } | Error::Gpu(_)) {
            tracing::info!("the work so far is kept; run the same command again to go on");
        }
        if matches!(error, Error::Input(_)) { Exit::BadInput } else { Exit::Failed }
    });
    exit as u8
}
