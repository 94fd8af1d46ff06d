//! Giving a table method what it uses: rows to query, an explainer, or a log.

use std::path::Path;
use std::sync::Arc;

use super::log::Log;
use super::planner::{Draft, Planner};
use super::{encoder, explainer, text};
use crate::Result;
use crate::data::{self, AnswerLog, CallerColumns, Table};
use crate::defence::ColumnLimits;
use crate::error::refuse;
use crate::explain::{QualityMetrics, UNAVAILABLE};
use crate::method::{Held, Knowledge, KnowledgeLevel, TableKnowledge, Use};
use crate::model::features::encoder::Modality;
use crate::oracle::Reveal;
use crate::settings::LogSpec;
use crate::support::numbers::grouped;
use crate::support::text::counted;

/// `pool` holds the rows that may be queried.
pub fn provide(planner: &mut Planner, draft: &mut Draft, pool: &Table) -> Result<()> {
    draft.task.fit.check_for_a_table()?;
    draft.spec.fit = Some(draft.task.recipe(&draft.task.knowledge.input()));
    let training_rows = match draft.options.files.train_data() {
        Some(path) => Some(read_training_rows(planner, path, pool)?),
        None => None,
    };
    provide_explainer(planner, draft, pool, training_rows.as_deref())?;
    draft.task.held = Held::Task;
    if pool.schema().has_text() {
        encoder::provide(planner, draft, Modality::Texts)?;
    }

    if draft.uses(Use::Log) {
        draft.task.is_of_a_log = true;
        draft.quality_metrics = Some(QualityMetrics::new(pool, training_rows.as_deref(), None));
        return provide_log(planner, draft, pool);
    }
    if draft.uses(Use::WholePool) {
        draft.task.budget = pool.len();
        draft.task.curve_points = 0;
        draft.task.knowledge = knowing_only(pool.clone());
        draft.spec.spending = None;
        return Ok(());
    }
    let copier = &draft.options.copier;
    draft.spec.copier = Some(copier.clone());
    if copier.knowledge == KnowledgeLevel::Ranges {
        draft.task.held = Held::Nothing;
    }
    if pool.schema().has_text() {
        return text::provide(planner, draft, pool);
    }
    if copier.knowledge == KnowledgeLevel::Rows && draft.task.budget > pool.len() {
        planner.warn(format!(
            "the budget of {} is more than the {} rows that may be queried; the rest are made up, column by column",
            grouped(draft.task.budget),
            grouped(pool.len())
        ));
    }
    Ok(())
}

fn knowing_only(rows: Table) -> Knowledge {
    Knowledge::Table(TableKnowledge::new(KnowledgeLevel::Rows, rows))
}

fn read_training_rows(planner: &mut Planner, path: &Path, pool: &Table) -> Result<Arc<Table>> {
    if !planner.training_rows.contains_key(path) {
        let rows = if planner.data.is_placeholder {
            pool.clone()
        } else {
            data::load_like(path, &planner.config.data.for_other_tables(), pool.schema())?
        };
        planner.training_rows.insert(path.to_owned(), Arc::new(rows));
    }
    Ok(Arc::clone(&planner.training_rows[path]))
}

fn provide_explainer(
    planner: &mut Planner,
    draft: &mut Draft,
    pool: &Table,
    training_rows: Option<&Table>,
) -> Result<()> {
    let defence = draft.defence;
    let withholds_rows = training_rows.is_some() && defence.withholds_training_rows();
    let known_rows = if withholds_rows { None } else { training_rows };
    // It is built even for a method that does not use it, so that a mistake in its settings always shows.
    let explainer = match explainer::plan(planner, &draft.options.explainer, pool, known_rows) {
        Err(cause) if withholds_rows => return Err(defence.meaningless(cause)),
        built => built?,
    };
    if !draft.uses(Use::Explainer) {
        if let Some(warning) = explainer::left_out(planner, draft.options).filter(|_| !draft.uses(Use::Log)) {
            planner.warn(warning);
        }
        return Ok(());
    }
    if draft.task.is_regression {
        refuse!(
            "{} needs counterfactuals, and a regressor has none; use active, random or equations",
            draft.entry.name
        );
    }
    let Some(explainer) = explainer else {
        refuse!("{} needs counterfactuals, and {UNAVAILABLE}", draft.entry.name);
    };
    draft.spec.explainer = Some(explainer.spec());
    draft.quality_metrics = Some(QualityMetrics::new(pool, training_rows, explainer.k()));
    draft.limits = ColumnLimits::of(defence, Some(known_rows.unwrap_or(pool)), &draft.options.explainer)?;
    draft.explainer = Some(explainer);
    if (defence.moves_counterfactuals() || defence.watermark.is_some()) && planner.target.is_url() {
        planner
            .warn(format!("{defence} sends each counterfactual to the target once more, beside the budget"));
    }
    Ok(())
}

/// The method knows only what the log holds, scores included.
fn provide_log(planner: &mut Planner, draft: &mut Draft, pool: &Table) -> Result<()> {
    let options = draft.options;
    let log = read_log(planner, draft, pool)?;
    let wanted = options.spending.budget.map_or(log.len(), |budget| budget.0);
    if wanted > log.len() {
        let held = counted(log.len(), "query", "queries");
        planner.warn(format!("log stops after {held}, since --log has no more"));
    }
    draft.task.budget = wanted.min(log.len());
    draft.task.knowledge = knowing_only(log.rows(draft.task.budget));
    draft.task.answers = Reveal::Label;

    draft.spec.api = None;
    if let Some(spending) = &mut draft.spec.spending {
        // Left unset, it means the whole log.
        spending.budget = options.spending.budget;
    }
    draft.spec.log = Some(LogSpec { fingerprint: log.fingerprint(), options: options.log.clone() });
    draft.log = Some(log);
    Ok(())
}

fn read_log(planner: &mut Planner, draft: &Draft, pool: &Table) -> Result<Log> {
    let config = planner.config;
    let Some(path) = draft.options.files.log() else {
        refuse!("the method log needs what the API has answered; give that as --log");
    };
    let named_column = draft.options.log.log_label.as_deref();
    let true_label_column = config.data.label.as_deref();
    let answer_columns: Vec<&str> = match named_column {
        Some(name) => vec![name],
        None if draft.task.is_regression => {
            ["number", "label"].into_iter().chain(true_label_column).collect()
        }
        None => ["label"].into_iter().chain(true_label_column).collect(),
    };
    let callers = CallerColumns {
        client: config.audit.log_by.as_deref(),
        time: config.audit.log_time.as_deref(),
        date_order: config.data.date_order,
    };
    let answered = AnswerLog::read(
        path,
        &config.data,
        pool.schema(),
        &answer_columns,
        callers,
        draft.task.is_regression,
    )?;
    let log = Log::new(path, answered, config.target.classes.clone())?;
    if let (None, Some(name)) = (named_column, true_label_column)
        && log.label_column() == Some(name)
    {
        planner.warn(format!(
            "the log's column {name:?} is taken as the API's answers; if it holds true labels, name the answers with --log-label"
        ));
    }
    Ok(log)
}
