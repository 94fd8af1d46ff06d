//! An audit, or all the audits of a preset, as one Slurm job array.
//!
//! All that the trials share is written beforehand, so that no two tasks write the same file.

use std::ffi::OsString;
use std::path::{self, Path};

use indicatif::DecimalBytes;

use crate::audit::{Audit, rebuild_report};
use crate::error::refuse;
use crate::model::device::DeviceChoice;
use crate::run_dir::locks;
use crate::support::access::Access;
use crate::support::files;
use crate::support::text::counted;
use crate::{Error, Result};

const SCRIPT_FILE: &str = "slurm.sh";
/// Slurm refuses higher task numbers, unless its `MaxArraySize` was raised.
const TASKS_AN_ARRAY: usize = 1000;

#[derive(Default)]
pub struct JobArray {
    /// The arguments of each task, quoted for the shell.
    tasks: Vec<String>,
    /// The bytes that the largest trial takes.
    memory: usize,
    threads: Option<usize>,
    needs_gpu: bool,
}

impl JobArray {
    /// Prepares the audit's run folder, and adds a task for each trial. A trial's repeats go with it.
    pub fn add(&mut self, audit: &Audit) -> Result<()> {
        let options = &audit.config.run;
        if audit.target.info().is_url() {
            refuse!("tasks on several machines cannot keep to one --rate, so audit a URL without --slurm");
        }
        if options.trial.is_some() {
            refuse!("--slurm makes a task of every trial; leave out --trial");
        }
        let run = audit.run_dir()?;
        let common_arguments = format!(
            "--config={} --out={} --device={} --set=checkpoint_every={}",
            quoted(run.settings())?,
            quoted(run.path())?,
            serde_json::json!(options.device).as_str().unwrap_or("auto"),
            options.checkpoint_every(),
        );
        let prepared = audit.prepare()?;
        prepared.measure_beside_trials()?;
        for (number, trial) in audit.plan.trials.iter().enumerate() {
            locks::create_for_trial(&run, &trial.name())?;
            self.memory = self.memory.max(trial.setup.memory);
            if trial.same_as.is_none() {
                self.tasks.push(format!("--trial={number} {common_arguments}"));
            }
        }
        rebuild_report(&run, &audit.config.report)?;
        self.threads = options.threads.map(|threads| threads.0);
        self.needs_gpu = matches!(options.device, DeviceChoice::Cuda | DeviceChoice::Wgpu);
        Ok(())
    }

    /// Writes the script into `folder`, and says how to submit it. `launcher` is the command that starts Mimetry.
    pub fn write(&self, folder: &Path, launcher: &[OsString]) -> Result<String> {
        let path = folder.join(SCRIPT_FILE);
        files::write(&path, self.script(launcher)?.as_bytes(), Access::Shared)?;
        let script = quoted(&path)?;
        let count = self.tasks.len();
        let submit = |first: usize| match first {
            0 => format!("  sbatch {script}\n"),
            _ => format!("  sbatch --array=0-{} {script} {first}\n", TASKS_AN_ARRAY.min(count - first) - 1),
        };
        Ok(format!(
            "The job array has {}. Submit it, adding your cluster's partition, time and memory:\n{}\
             Gather what has finished, at any time:\n  mimetry report {}\n",
            counted(count, "task", "tasks"),
            (0..count).step_by(TASKS_AN_ARRAY).map(submit).collect::<String>(),
            quoted(folder)?,
        ))
    }

    fn script(&self, launcher: &[OsString]) -> Result<String> {
        let here = path::absolute(".").map_err(|cause| files::unreadable(Path::new("."), cause))?;
        let launcher: Vec<String> = launcher.iter().map(quoted).collect::<Result<_>>()?;
        let mut tasks = String::new();
        for (number, arguments) in self.tasks.iter().enumerate() {
            tasks += &format!(
                "    {number}) run {arguments} ;;
"
            );
        }
        Ok(format!(
            r#"#!/bin/sh
#SBATCH --job-name=mimetry
#SBATCH --array=0-{last}
#SBATCH --cpus-per-task={threads}
#SBATCH --requeue
#SBATCH --open-mode=append
{gpu}
# A task needs about {memory} beside its data. Started again, it resumes.
# To rerun task 3 alone: sbatch --array=3 {SCRIPT_FILE}
# An argument is added to the task's number, for tasks past the largest number that Slurm allows.
set -eu
cd {here}

run() {{
    exec {launcher} audit --prepared --threads="${{SLURM_CPUS_PER_TASK:-1}}" "$@"
}}

case $((SLURM_ARRAY_TASK_ID + ${{1:-0}})) in
{tasks}    *) echo "error: there is no such task" >&2; exit 2 ;;
esac
"#,
            last = self.tasks.len().min(TASKS_AN_ARRAY) - 1,
            threads = self.threads.unwrap_or(1),
            gpu = if self.needs_gpu { "#SBATCH --gres=gpu:1\n" } else { "" },
            memory = DecimalBytes(self.memory as u64),
            here = quoted(here)?,
            launcher = launcher.join(" "),
        ))
    }
}

fn quoted(path: impl AsRef<Path>) -> Result<String> {
    let text = path.as_ref().to_str().and_then(|text| shlex::try_quote(text).ok());
    text.map(String::from)
        .ok_or_else(|| Error::in_file(path.as_ref(), "a script cannot name this path; rename it"))
}
