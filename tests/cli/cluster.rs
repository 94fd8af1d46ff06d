//! The script for Slurm, run as separate processes, and the help for shells.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use crate::audit::AUDIT;
use crate::sandbox::{Run, Sandbox, each, loans};

fn task(sandbox: &Sandbox, script: &str, number: usize) -> Run {
    Run::of(
        Command::new("sh")
            .arg(sandbox.path(script))
            .env("SLURM_ARRAY_TASK_ID", number.to_string())
            .current_dir("/"),
    )
}

fn files(sandbox: &Sandbox, folder: &str) -> BTreeMap<PathBuf, SystemTime> {
    let entries = walkdir::WalkDir::new(sandbox.path(folder)).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn tasks_write_only_their_own_files_and_add_up_to_a_local_run() {
    let sandbox = Sandbox::with_loans();
    let audit =
        format!("{AUDIT} --sweep answers=label,scores --budget 30 --seeds 1 --copy linear --defence label");
    sandbox.ok(&format!("{audit} --out local"));
    let out = "$(touch${IFS}x);'run";
    let said = sandbox.ok(&format!("{audit} --slurm --out {out}"));
    let local = sandbox.report("local");
    let originals: Vec<_> =
        local["trials"].as_array().unwrap().iter().filter(|trial| trial["same_as"].is_null()).collect();
    assert!(said.contains(&format!("{} tasks", originals.len())), "{said}");

    let script = format!("{out}/slurm.sh");
    for number in (0..originals.len()).rev() {
        let before = files(&sandbox, out);
        let run = task(&sandbox, &script, number);
        let name = run.stdout.strip_suffix(" has ended\n").expect(&run.stderr);
        let trials = local["trials"].as_array().unwrap().iter();
        let own: Vec<_> = trials
            .filter(|trial| trial["name"] == name || trial["same_as"] == name)
            .map(|trial| &trial["name"])
            .collect();
        for (path, _) in
            files(&sandbox, out).into_iter().filter(|(path, time)| before.get(path) != Some(time))
        {
            assert!(
                own.iter().any(|name| path.parent().unwrap().ends_with(name.as_str().unwrap())),
                "{path:?}"
            );
        }
        if number == 1 {
            assert!(sandbox.ok(&format!("report {out}")).contains("not finished"));
        }
    }
    sandbox.ok(&format!("report {out}"));
    assert_eq!(sandbox.report(out), local);
    assert_eq!(task(&sandbox, &script, originals.len()).code, Some(2));
    assert!(!sandbox.path("x").exists());

    sandbox.write("loans.csv", loans(1000));
    assert!(task(&sandbox, &script, 0).stderr.contains("the data has changed"));
    sandbox.refuses(&format!("{AUDIT} --trial 0 --prepared --out fresh"), "not prepared");
}

#[test]
fn a_preset_is_one_array_over_all_its_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("sets/adult.csv", loans(200).replace("decision", "income"));
    sandbox.write("sets/compas.csv", loans(100).replace("decision", "two_year_recid"));
    let said = sandbox.ok("reproduce s1 --data sets --out out --seeds 1 --budget 10 --method random --slurm");
    assert!(said.contains("4 tasks") && said.contains("sbatch out/s1/slurm.sh"), "{said}");
    assert!((0..4).all(|number| task(&sandbox, "out/s1/slurm.sh", number).code == Some(0)));
    sandbox.ok("report out/s1");
    for row in ["adult", "compas"] {
        assert_eq!(each(&sandbox.report(&format!("out/s1/{row}")), "queries"), [10, 10]);
    }
}

#[test]
fn bash_completes_a_flag_and_each_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.write("mimetry.bash", sandbox.ok("completions bash"));
    let complete = "source mimetry.bash; COMP_WORDS=(mimetry audit --bud); COMP_CWORD=2; _mimetry mimetry --bud audit; echo $COMPREPLY";
    assert_eq!(
        Run::of(Command::new("bash").args(["-c", complete]).current_dir(sandbox.path(""))).stdout,
        "--budget\n"
    );
    assert!(sandbox.ok("man").contains(".TH mimetry 1"));
    sandbox.ok("man --out man1");
    assert!(sandbox.text("man1/mimetry-audit.1").contains(r"\-\-fail\-above"));
}
