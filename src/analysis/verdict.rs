//! How well the undefended target can be copied. A high figure always stands, and a low one must be earned.

use super::standing::Climb;
use super::{Findings, doubts, summaries};
use crate::results::{Client, Level, Report, Verdict};

pub(super) fn judge(findings: &Findings) -> Verdict {
    let report = findings.report;
    let climbs = findings.climbs();
    let best =
        climbs.iter().reduce(|best, next| if next.end().share > best.end().share { next } else { best });
    let by_a_method = best.map_or(Level::NotAssessed, |best| best.end().level());
    // One client's good queries can drown in a long log of poor ones.
    let leading_client = leading_client(report, by_a_method);
    let measured = leading_client.map_or(by_a_method, |client| client.level);
    let reasons = if measured >= Level::Well { Vec::new() } else { doubts::reasons(findings, best) };
    // Of several methods on a few scoring inputs, one closes a tenth of the gap by luck.
    let beats_guessing = measured >= Level::Partly && best.is_some_and(|best| best.end().interval[0] > 0.0);
    let level = if reasons.is_empty() || beats_guessing { measured } else { Level::NotAssessed };

    let quickest = quickest_to(&climbs, level).filter(|_| level >= Level::Partly);
    let queries = fewest_queries(report, &climbs, level).filter(|_| level >= Level::Partly);
    Verdict {
        level,
        queries,
        reasons,
        price: queries.and_then(|queries| summaries::price_of(report, queries as f64)),
        held: quickest.map(|(_, climb)| climb).or(best).and_then(|climb| climb.group.first().told.held),
        summary: best.map(|best| best.group.position),
        fidelity: leading_client.map_or(best.map(|best| best.end().fidelity), |client| client.fidelity),
    }
}

/// The client with the best copy, if that has a higher level than the methods reached.
pub fn leading_client(report: &Report, by_a_method: Level) -> Option<&Client> {
    report.clients.first().filter(|client| client.level > by_a_method.max(Level::NotCopied))
}

/// The fewest with which any group, or any client of a log, reached `level`.
pub fn fewest_queries(report: &Report, climbs: &[Climb], level: Level) -> Option<usize> {
    let clients = report.clients.iter().filter(|client| client.level >= level);
    let of_groups = quickest_to(climbs, level).map(|(queries, _)| queries);
    clients.filter_map(|client| client.enough_queries).chain(of_groups).min()
}

/// The fewest queries at which any group reached `level`, and that group.
fn quickest_to<'a, 'b>(climbs: &'b [Climb<'a>], level: Level) -> Option<(usize, &'b Climb<'a>)> {
    let reached = climbs.iter().filter_map(|climb| Some((climb.points[climb.first_at(level)?].0, climb)));
    reached.min_by_key(|&(queries, _)| queries)
}
