//! Recognising a folder whose rows reached the target tidied: trimmed, with kinds of missing value merged,
//! or rounded to 8 bits. Its results are of other inputs than the data holds, and its reports must say so.

use std::collections::HashMap;

use super::{Audit, add_sign, rebuild_report};
use crate::data::{Inputs, Table, same};
use crate::oracle::{LedgerReader, Sent};
use crate::results::Sign;
use crate::run_dir::{AuditRecord, RunDir, TrialRecord};
use crate::support::names;
use crate::{Error, Result};

/// Refuses such a folder, if it has trials, and adds a warning to its reports.
pub fn refuse(audit: &Audit, run: &RunDir) -> Result<()> {
    let Some(record) = AuditRecord::read(run)? else { return Ok(()) };
    let now = audit.identity.stored();
    let is_same = |key: &str| record.identity.0.get(key) == now.0.get(key);
    if is_same("data")
        || !is_same("target")
        || TrialRecord::read_begun(run)?.is_empty()
        || !LedgerReader::any_in(&run.scoring())
    {
        return Ok(());
    }
    let Some(Sent::Inputs(sent)) =
        LedgerReader::open(&run.scoring())?.next().transpose()?.map(|exchange| exchange.inputs)
    else {
        return Ok(());
    };
    let scoring = &audit.data.scoring.inputs;
    let Some(how) = how_tidied(&sent, &scoring.pick(0..sent.len().min(scoring.len()))) else { return Ok(()) };

    let warning = format!(
        "this folder's inputs were sent to the target {how}, so its figures may describe another model"
    );
    if record.reference.is_some() {
        add_sign(run, Sign::AskedWrongly(warning.clone()))?;
        rebuild_report(run, &audit.config.report)?;
    }
    Err(Error::in_file(
        run.path(),
        format_args!("{warning}; it takes no new trials, so choose another --out"),
    ))
}

/// `None` unless `sent` is a tidied form of `now`.
fn how_tidied(sent: &Inputs, now: &Inputs) -> Option<&'static str> {
    match (sent, now) {
        (Inputs::Table(sent), Inputs::Table(now))
            if sent.columns() == now.columns() && sent.len() == now.len() =>
        {
            how_rows_were_tidied(sent, now)
        }
        (Inputs::Images(sent), Inputs::Images(now)) if sent.floats.is_none() && now.floats.is_some() => {
            let are_alike = sent.shape == now.shape
                && sent.bytes().iter().zip(now.bytes().iter()).all(|(a, b)| a.abs_diff(*b) <= 1);
            are_alike.then_some("rounded to 8 bits")
        }
        _ => None,
    }
}

fn how_rows_were_tidied(sent: &Table, now: &Table) -> Option<&'static str> {
    let mut how = None;
    for column in 0..now.width() {
        let sent_levels = sent.levels(column);
        let levels = now.levels(column);
        if sent_levels.is_empty() != levels.is_empty() {
            return None;
        }
        let mut first_sent_as = HashMap::new();
        for (sent_cell, cell) in sent.column(column).zip(now.column(column)) {
            if levels.is_empty() {
                if !same(sent_cell, cell) {
                    return None;
                }
                continue;
            }
            let sent_level = &sent_levels[sent_cell as usize];
            let level = &levels[cell as usize];
            if level != sent_level && level.trim() == sent_level {
                how = Some("trimmed");
            } else if names::means_missing(sent_level) && names::may_mean_missing(level) {
                if *first_sent_as.entry(sent_level).or_insert(level) != level {
                    how = how.or(Some("with their kinds of missing value merged"));
                }
            } else if level != sent_level {
                return None;
            }
        }
    }
    how
}
