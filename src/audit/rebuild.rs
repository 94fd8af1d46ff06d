//! Gathering a run folder's trials into its reports.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{examples, gate};
use crate::defence::NONE;
use crate::method::registry;
use crate::report::{self, Compared, PageExtras};
use crate::results::{Focus, NoQueries, Report, Trial};
use crate::run_dir::{AuditRecord, ClientsRecord, RunDir, TrialRecord, locks, traffic};
use crate::settings::{self, ReportOptions};
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result, analysis};

/// The run folders inside a preset's folder, each with its name. For any other `path`, just that.
pub fn run_folders(path: &Path) -> Vec<(RunDir, Option<String>)> {
    let mut inside = Vec::new();
    for entry in path.read_dir().into_iter().flatten().flatten() {
        let run = RunDir::new(&entry.path());
        if run.record().exists() {
            inside.push((run, Some(entry.file_name().to_string_lossy().into_owned())));
        }
    }
    inside.sort_by(|(_, a), (_, b)| a.cmp(b));
    let itself = RunDir::new(path);
    if inside.is_empty() || itself.record().exists() { vec![(itself, None)] } else { inside }
}

/// Writes the reports. Where `options` has a `reach`, a `price` or a `focus`, that replaces the audit's own.
pub fn rebuild_report(run: &RunDir, options: &ReportOptions) -> Result<Report> {
    let mut record = read_record(run)?;
    run.make_private();
    let _turn = locks::wait_for_turn(run)?;
    let report = gather(run, &mut record, options)?;
    write_reports(run, &report, &page_extras(run, &report, record, options.show_rows))?;
    Ok(report)
}

/// Sets two run folders side by side, and writes to neither.
pub fn compare(old: &RunDir, new: &RunDir, options: &ReportOptions) -> Result<Compared> {
    let [mut old_record, mut new_record] = [read_record(old)?, read_record(new)?];
    let has_same_data = old_record.identity.0.get("data") == new_record.identity.0.get("data");
    let old = gather(old, &mut old_record, options)?;
    Ok(report::compare(&old, &gather(new, &mut new_record, options)?, has_same_data))
}

fn read_record(run: &RunDir) -> Result<AuditRecord> {
    let missing =
        || Error::in_file(run.path(), "it has no audit.json; give a folder that was the --out of an audit");
    AuditRecord::read(run)?.ok_or_else(missing)
}

/// Takes the report without its trials from `record`, and completes it.
fn gather(run: &RunDir, record: &mut AuditRecord, options: &ReportOptions) -> Result<Report> {
    let Some(mut report) = record.reference.take() else {
        return Err(Error::in_file(run.path(), "the audit has no results yet; run it again to go on"));
    };
    if !options.reach.is_empty() {
        report.reach = options.reach.iter().map(|accuracy| accuracy.0).collect();
    }
    if let Some(price) = options.price {
        report.price = Some(price.0);
    }
    if let Some(queries) = options.honest_queries {
        report.honest_queries = Some(queries.0);
    }
    if let Some(class) = &options.focus {
        report.focus = Some(Focus::among(&report.classes, class)?);
    }

    let begun = TrialRecord::read_begun(run)?;
    report.not_begun = record.planned.iter().filter(|name| !begun.contains_key(*name)).count();
    report.traffic = traffic::account(run, report.scoring_queries, &begun)?;
    let mut trials: Vec<TrialRecord> = begun.into_values().collect();
    trials.sort_by(|a, b| report_order(&a.result, &b.result, &record.defences));
    let mut specs = BTreeMap::new();
    for TrialRecord { spec, ended, result } in trials {
        specs.insert(result.name.clone(), spec);
        if ended {
            report.trials.push(result);
        } else {
            report.unfinished.push(result);
        }
    }
    report.no_queries = NoQueries::read(run)?;
    analysis::analyse(&mut report, &specs);
    if let Some(stored) = ClientsRecord::read(run)? {
        report.clients = analysis::clients::judge(&report, &stored.clients);
        // The verdict counts the clients' copies too.
        analysis::refresh(&mut report);
    }
    report.advice = report::advice(&report);
    report.gates = gate::judge(&report, options, &record.defences);
    Ok(report)
}

fn page_extras(run: &RunDir, report: &Report, record: AuditRecord, shows_rows: bool) -> PageExtras {
    let stored_settings = files::read_text(&run.settings()).unwrap_or_default().parse().unwrap_or_default();
    let settings = settings::without_folders(stored_settings);
    let featured = analysis::featured(report);
    PageExtras {
        target: settings.get("target").and_then(|target| target.as_str()).map(String::from),
        settings: settings.to_string(),
        made_with: record.made_with,
        shows_rows,
        queries: featured.and_then(|trial| examples::queries(run, trial, shows_rows)),
        disputes: featured
            .filter(|_| shows_rows)
            .and_then(|trial| examples::disagreements(run, trial, report.tolerance)),
    }
}

fn write_reports(run: &RunDir, report: &Report, extras: &PageExtras) -> Result<()> {
    let rendered = report::render(report, extras);
    files::write_json(&run.report_json(), report, Access::Shared)?;
    files::write(&run.curves(), rendered.curves_csv.as_bytes(), Access::Shared)?;
    files::write(&run.report_markdown(), rendered.markdown.as_bytes(), Access::Shared)?;
    files::write(&run.junit(), rendered.junit.as_bytes(), Access::Shared)?;
    let access = if extras.shows_rows { Access::Private } else { Access::Shared };
    files::write(&run.report_html(), rendered.html.as_bytes(), access)
}

/// By defence, method, revision, variant and seed. `defences` are the latest run's, in the order typed.
fn report_order(a: &Trial, b: &Trial, defences: &[String]) -> Ordering {
    let defence = |trial: &Trial| {
        let typed_as = defences.iter().position(|defence| *defence == trial.defence).unwrap_or(usize::MAX);
        (trial.defence != NONE, typed_as, trial.defence.clone())
    };
    let method = |trial: &Trial| {
        let registered_as = registry().position(|entry| entry.name == trial.method);
        (registered_as, trial.method.clone(), trial.revision)
    };
    defence(a)
        .cmp(&defence(b))
        .then_with(|| method(a).cmp(&method(b)))
        .then_with(|| variant_order(a, b))
        .then(a.seed.cmp(&b.seed))
}

/// Numbers come by value, and ahead of text.
fn variant_order(a: &Trial, b: &Trial) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    let mut order = a.variant.keys().cmp(b.variant.keys());
    for (a, b) in a.variant.values().zip(b.variant.values()) {
        order = order.then(number(a).total_cmp(&number(b))).then_with(|| a.to_string().cmp(&b.to_string()));
    }
    order
}
