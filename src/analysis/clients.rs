//! Which clients of a log hold enough for a copy, and since when.

use super::standing::Standing;
use super::{Findings, doubts};
use crate::results::{Client, ClientCurve, ClientPoint, Level, Report};

/// The best copy comes first.
pub fn judge(report: &Report, curves: &[ClientCurve]) -> Vec<Client> {
    let is_in_doubt = !doubts::about_the_target(&Findings::of(report)).is_empty();
    let mut clients = Vec::new();
    for ClientCurve { client, points } in curves {
        let Some(last) = points.last() else { continue };
        let standing = Standing::of(report, &last.score);
        let level = match standing.map(Standing::level) {
            Some(level) if level > Level::NotCopied || !is_in_doubt => level,
            _ => Level::NotAssessed,
        };
        let has_level = |point: &&ClientPoint| level_of(report, point) >= level;
        let first = points.iter().find(has_level).filter(|_| level > Level::NotCopied);
        let client = Client {
            client: client.clone(),
            queries: last.queries,
            fidelity: (last.score.inputs > 0).then_some(last.score.fidelity),
            level,
            enough_queries: first.map(|point| point.queries),
            since: first.and_then(|point| point.time.clone()),
        };
        clients.push((standing.map_or(f64::MIN, |standing| standing.share), client));
    }
    clients.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    clients.into_iter().map(|(_, client)| client).collect()
}

pub fn level_of(report: &Report, point: &ClientPoint) -> Level {
    Standing::of(report, &point.score).map_or(Level::NotAssessed, Standing::level)
}
