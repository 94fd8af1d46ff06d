//! What other users of the machine can read in a run folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::audit::AUDIT;
use crate::formats::with_format_1;
use crate::mock::{status, v2, with_mock};
use crate::sandbox::{Run, Sandbox};

const WITHOUT_ROWS: [&str; 9] = [
    "audit.json",
    "curves.csv",
    "junit.xml",
    "no_queries.json",
    "report.html",
    "report.json",
    "report.md",
    "settings.toml",
    "split.json",
];

/// Runs under the usual umask, whatever that of the tests is.
fn run(sandbox: &Sandbox, arguments: &str) -> Option<i32> {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"umask 022 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_mimetry")]);
    Run::of(shell.args(arguments.split_whitespace()).current_dir(sandbox.path(""))).code
}

/// The files that hold anything, and whose own mode lets others in.
fn readable(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in walkdir::WalkDir::new(sandbox.path(folder)).sort_by_file_name() {
        let entry = entry.unwrap();
        let metadata = fs::symlink_metadata(entry.path()).unwrap();
        if metadata.is_file() && metadata.len() > 0 && metadata.permissions().mode() & 0o077 != 0 {
            names.push(entry.file_name().to_str().unwrap().to_owned());
        }
    }
    names
}

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn only_the_files_without_rows_can_be_read_by_others() {
    let sandbox = Sandbox::with_loans();
    let flags = "--method random --budget 20 --seeds 1 --answers scores --defence label --out run";
    assert_eq!(run(&sandbox, &format!("{AUDIT} {flags}")), Some(0));
    assert_eq!(readable(&sandbox, "run"), WITHOUT_ROWS);
    assert_eq!([mode(&sandbox, "run"), mode(&sandbox, "run/trials")], [0o755, 0o700]);

    run(&sandbox, "report run --show-rows");
    assert_eq!(mode(&sandbox, "run/report.html"), 0o600);
    run(&sandbox, "report run");
    assert_eq!(mode(&sandbox, "run/report.html"), 0o644);
}

#[test]
fn the_replies_that_a_failed_audit_leaves_behind_are_private() {
    let (sandbox, mock) = with_mock(|request| if request.number < 4 { v2(request) } else { status(401, "") });
    let target = format!("http://127.0.0.1:{}/v2/models/loans", mock.port);
    let flags = "--data loans.csv --label decision --request-rows 16 --concurrency 1 --out run";
    assert_eq!(run(&sandbox, &format!("audit --target {target} {flags}")), Some(1));
    assert_eq!(mode(&sandbox, "run/journal.bin"), 0o600);
    assert_eq!(readable(&sandbox, "run"), ["audit.json", "settings.toml", "split.json", "traffic.jsonl"]);
}

#[test]
fn an_old_folder_becomes_private_when_it_is_reopened_even_if_the_resume_is_refused() {
    let resume = "audit --config table/settings.toml --out table";
    for (command, code) in [("report table", 0), (resume, 0), (&format!("{resume} --budget 31"), 2)] {
        let sandbox = with_format_1();
        for entry in walkdir::WalkDir::new(sandbox.path("")) {
            fs::set_permissions(entry.unwrap().path(), Permissions::from_mode(0o755)).unwrap();
        }
        symlink(sandbox.path("rows.csv"), sandbox.path("table/trials/counterfactual-seed0/link")).unwrap();
        assert_eq!(run(&sandbox, command), Some(code));
        let left = readable(&sandbox, "table");
        assert!(left.iter().all(|name| WITHOUT_ROWS.contains(&name.as_str())), "{command}: {left:?}");
        assert_eq!([mode(&sandbox, "table/trials"), mode(&sandbox, "rows.csv")], [0o700, 0o755]);
    }
}
