//! A log client by client: a copy from each one's own answers, and a search for how soon it had enough.
//!
//! Choosing how to learn takes far longer than learning, so it is done once for each size of client.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::seq::index;
use rayon::prelude::*;

use super::prepare::Prepared;
use crate::Result;
use crate::analysis;
use crate::analysis::clients::level_of;
use crate::data::Callers;
use crate::method::TableLearner;
use crate::model::fit::blend::Blend;
use crate::plan::Log;
use crate::results::{ClientCurve, ClientPoint, Level, Report};
use crate::run_dir::{AuditRecord, ClientsRecord};
use crate::score::Scorer;
use crate::support::progress::Progress;
use crate::support::rng;

/// A copy is learned in the way that suits the first of these sizes which is not below its own, or the last.
const SIZES: [usize; 4] = [50, 200, 800, 3200];
/// The clients with the most queries get more steps of the search, and more scoring inputs.
const LARGEST_CLIENTS: usize = 50;
const CLOSE_LOOK: Effort = Effort { steps: 6, scoring_inputs: 20_000 };
const QUICK_LOOK: Effort = Effort { steps: 2, scoring_inputs: 2000 };
/// The search begins here.
const FEWEST_QUERIES: usize = 5;

struct Effort {
    steps: usize,
    scoring_inputs: usize,
}

struct Copier<'a> {
    log: &'a Log,
    callers: &'a Callers,
    learner: TableLearner,
    /// By size.
    blends: BTreeMap<usize, Option<Blend>>,
    scorer: &'a Scorer,
    /// The report without its trials.
    report: Report,
}

/// Stores the copies' scores in the run folder, unless that has them or the log names no clients.
pub fn measure(prepared: &Prepared) -> Result<()> {
    let Prepared { audit, run, reference, .. } = prepared;
    let Some((log, task)) = audit.plan.log() else { return Ok(()) };
    let Some(callers) = log.callers() else { return Ok(()) };
    let all =
        postcard::to_stdvec(&(log.fingerprint(), &callers.rows, &callers.times)).expect("it is plain data");
    let fingerprint = blake3::hash(&all).to_string();
    if ClientsRecord::read(&run.dir)?.is_some_and(|stored| stored.fingerprint == fingerprint) {
        return Ok(());
    }

    let scorer = &reference.scorer;
    let mut report =
        AuditRecord::read(&run.dir)?.and_then(|record| record.reference).unwrap_or_else(Report::empty);
    let inputs_of = |class: &String| scorer.examples().1.iter().filter(|answer| *answer == class).count();
    let rare_class = analysis::rare_class(report.classes.iter().map(|class| (class, inputs_of(class))));
    report.focus = report.focus.or(rare_class);
    let mut copier =
        Copier { log, callers, learner: TableLearner::new(task)?, blends: BTreeMap::new(), scorer, report };

    let mut clients = Vec::from_iter(&callers.rows);
    clients.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    copier.choose_blends(clients[0].1.len())?;
    let (progress, done) = (Progress::new("copying for each client", 1), AtomicUsize::new(0));
    let curves = clients.par_iter().enumerate().with_max_len(1).map(|(rank, &(client, rows))| {
        let points = copier.search(rows, if rank < LARGEST_CLIENTS { CLOSE_LOOK } else { QUICK_LOOK })?;
        progress.set(0, (done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / clients.len() as f64);
        Ok(ClientCurve { client: client.clone(), points })
    });
    ClientsRecord { fingerprint, clients: curves.collect::<Result<_>>()? }.save(&run.dir)
}

fn size_for(queries: usize) -> usize {
    SIZES.into_iter().find(|&size| size >= queries).unwrap_or(SIZES[SIZES.len() - 1])
}

impl Copier<'_> {
    /// Each on a random sample of the whole log.
    fn choose_blends(&mut self, most_queries: usize) -> Result<()> {
        for size in SIZES.into_iter().filter(|&size| size <= size_for(most_queries)) {
            let sample =
                index::sample(&mut rng::seeded(0, "clients"), self.log.len(), size.min(self.log.len()));
            let (rows, answers) = self.log.pick(&sample.into_vec(), &self.report.classes)?;
            self.blends.insert(size, self.learner.choose(&rows, &answers)?);
        }
        Ok(())
    }

    /// The copy from all of a client's `rows`, and those of a bisection for the fewest that reach its level.
    fn search(&self, rows: &[usize], effort: Effort) -> Result<Vec<ClientPoint>> {
        let (asked, _) = self.log.pick(rows, &self.report.classes)?;
        let seen: HashSet<usize> =
            self.scorer.matches((0..asked.len()).map(|row| asked.row_hash(row))).collect();
        let mut scoring = self.scorer.all_but(&seen);
        // A rare class needs all the inputs that there are.
        if self.report.focus.is_none() {
            scoring.truncate(effort.scoring_inputs);
        }
        let mut points = vec![self.point(rows, &scoring)?];
        let level = level_of(&self.report, &points[0]);
        let (mut too_few, mut enough) = (FEWEST_QUERIES, rows.len());
        for _ in 0..effort.steps {
            let middle = (too_few as f64 * enough as f64).sqrt() as usize;
            if level < Level::Partly || middle <= too_few {
                break;
            }
            let point = self.point(&rows[..middle], &scoring)?;
            if level_of(&self.report, &point) >= level {
                enough = middle;
            } else {
                too_few = middle;
            }
            points.push(point);
        }
        points.sort_by_key(|point| point.queries);
        Ok(points)
    }

    fn point(&self, rows: &[usize], scoring: &[usize]) -> Result<ClientPoint> {
        let (table, answers) = self.log.pick(rows, &self.report.classes)?;
        let copy = self.learner.fit(self.blends[&size_for(rows.len())].as_ref(), &table, &answers)?;
        Ok(ClientPoint {
            queries: rows.len(),
            time: self.callers.times.as_ref().map(|times| times[rows[rows.len() - 1]].clone()),
            score: self.scorer.held_out(&copy, scoring)?,
        })
    }
}
