//! Gathering a run folder's trials into its reports.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::examples;
use crate::defence::NONE;
use crate::method::registry;
use crate::report::{self, PageExtras};
use crate::results::Report;
use crate::run_dir::records::{AuditRecord, TrialRecord};
use crate::run_dir::{AUDIT_FILE, LEDGER_FILE, SCORING_FILE, SETTINGS_FILE, locks, records, traffic};
use crate::settings::StoredSpec;
use crate::settings::options::AuditOptions;
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result, analysis, run_dir};

const FILE_KEYS: [&str; 7] = ["target", "data", "train_data", "proxy", "log", "template", "ca"];

/// The run folders in `path`, each with its name, or else `path` itself.
pub fn run_folders(path: &Path) -> Vec<(PathBuf, Option<String>)> {
    let entries = path.read_dir().into_iter().flatten().flatten();
    let mut inside: Vec<_> = entries
        .filter(|entry| entry.path().join(AUDIT_FILE).exists())
        .map(|entry| (entry.path(), Some(entry.file_name().to_string_lossy().into_owned())))
        .collect();
    inside.sort();
    if inside.is_empty() || path.join(AUDIT_FILE).exists() { vec![(path.to_owned(), None)] } else { inside }
}

/// Writes the reports. Where `options` has a `reach` or a `price`, that replaces the audit's own.
pub fn rebuild_report(path: &Path, options: &AuditOptions) -> Result<Report> {
    let Some(record) = AuditRecord::read(path)? else {
        return Err(Error::in_file(
            path,
            format_args!("it has no {AUDIT_FILE}; give a folder that was the --out of an audit"),
        ));
    };
    run_dir::keep_private(path);
    let Some(mut report) = record.baseline else {
        return Err(Error::in_file(path, "the audit has no results yet; run it again to go on"));
    };
    let _alone = locks::wait_for_turn(path)?;
    let begun = records::read_trials(path)?;
    report.not_begun = record.planned.iter().filter(|name| !begun.contains_key(*name)).count();
    let paid = || begun.iter().filter(|(_, record)| record.was_paid_for());
    let ended = paid().filter(|(_, record)| record.ended).map(|(_, record)| record.result.queries).sum();
    let ledger = |name| run_dir::of_trial(path, name).join(LEDGER_FILE);
    let unfinished: Vec<PathBuf> =
        paid().filter(|(_, record)| !record.ended).map(|(name, _)| ledger(name)).collect();
    report.traffic = traffic::account(path, report.scoring_queries, ended, &unfinished)?;
    let specs =
        begun.iter().map(|(name, record)| (name.clone(), StoredSpec(record.settings.clone()))).collect();
    let mut records: Vec<TrialRecord> = begun.into_values().collect();
    records.sort_by(|a, b| report_order(&a.result, &b.result, &record.defences));
    for record in records {
        if record.ended { &mut report.trials } else { &mut report.unfinished }.push(record.result);
    }
    if !options.reach.is_empty() {
        report.reach = options.reach.iter().map(|accuracy| accuracy.0).collect();
    }
    report.price = options.price.map(|price| price.0).or(report.price);
    analysis::analyse(&mut report, &specs);

    let featured = analysis::featured(&report).map(|trial| (trial, run_dir::of_trial(path, &trial.name)));
    let mut settings: toml::Table =
        files::read_text(&path.join(SETTINGS_FILE)).unwrap_or_default().parse().unwrap_or_default();
    settings.iter_mut().for_each(|(key, value)| leave_out_folders(key, value));
    let exhibits = PageExtras {
        target: settings.get("target").and_then(|target| target.as_str()).map(String::from),
        settings: settings.to_string(),
        made_with: record.made_with,
        shows_rows: options.show_rows,
        queries: featured.as_ref().and_then(|(trial, own)| examples::queries(trial, own, options.show_rows)),
        disputes: featured
            .filter(|_| options.show_rows)
            .and_then(|(_, own)| examples::disputes(&path.join(SCORING_FILE), &own)),
    };
    let rendered = report::render(&report, &exhibits);
    files::write_json(&path.join(run_dir::JSON_FILE), &report, Access::Shared)?;
    files::write(&path.join(run_dir::CURVES_FILE), rendered.curves_csv.as_bytes(), Access::Shared)?;
    files::write(&path.join(run_dir::MARKDOWN_FILE), rendered.markdown.as_bytes(), Access::Shared)?;
    let access = if exhibits.shows_rows { Access::Private } else { Access::Shared };
    files::write(&path.join(run_dir::PAGE_FILE), rendered.html.as_bytes(), access)?;
    Ok(report)
}

/// The page goes to other people, and a folder says where the auditor keeps things.
fn leave_out_folders(key: &str, value: &mut toml::Value) {
    match value {
        toml::Value::Table(table) => table.iter_mut().for_each(|(key, value)| leave_out_folders(key, value)),
        toml::Value::Array(values) => values.iter_mut().for_each(|value| leave_out_folders(key, value)),
        toml::Value::String(path) if FILE_KEYS.contains(&key) && !path.contains("://") => {
            *path = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        _ => {}
    }
}

/// `defences` are those of the latest run, which come as they were typed.
fn report_order(a: &crate::results::Trial, b: &crate::results::Trial, defences: &[String]) -> Ordering {
    let group = |trial: &crate::results::Trial| {
        let typed = defences.iter().position(|defence| *defence == trial.defence).unwrap_or(usize::MAX);
        let registered = registry().position(|entry| entry.name == trial.method);
        (trial.defence != NONE, typed, trial.defence.clone(), registered, trial.method.clone())
    };
    let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    let values = a.variant.values().zip(b.variant.values());
    let variants =
        values.map(|(a, b)| number(a).total_cmp(&number(b)).then_with(|| a.to_string().cmp(&b.to_string())));
    variants
        .fold(group(a).cmp(&group(b)).then(a.variant.keys().cmp(b.variant.keys())), Ordering::then)
        .then(a.seed.cmp(&b.seed))
}
