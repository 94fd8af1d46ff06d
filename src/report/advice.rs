//! What to do, from this audit's own figures.

use super::figures::percentage_points;
use super::verdict::{a_copy, is_of_a_log};
use super::{defences, titles};
use crate::analysis::quotas::{Limit, Quota, quotas};
use crate::analysis::standing::Standing;
use crate::analysis::{Findings, Group, explanations, is_noticeable};
use crate::results::{Gain, Level};
use crate::support::numbers::{grouped, percent, significant};
use crate::support::text::counted;

/// An audit without any of these has not tried its best.
const STRONGEST_METHODS: [&str; 3] = ["active", "active-counterfactual", "collage"];

const FRAMEWORKS: &str = "For your records, this risk is MITRE ATLAS AML.T0024.002, OWASP ML05:2023 and NIST \
    NISTAML.031. ATLAS's mitigations are AML.M0004 (query limits), AML.M0002 (obfuscated output) and AML.M0024 \
    (logging). An audit is evidence toward these, and certifies nothing.";

/// Each is one piece of advice, the most urgent first.
pub fn all(findings: &Findings) -> Vec<String> {
    let report = findings.report;
    let level = findings.verdict().level;
    let mut advice = Vec::new();
    if level == Level::NotAssessed {
        advice
            .push("Mend what the verdict names, and audit again before you rely on any figure here.".into());
    }
    advice.extend(quotas(findings).iter().map(|quota| quota_in_words(findings, quota)));
    advice.extend(how_to_use_quotas(findings));
    advice.extend(needs_no_queries(findings));
    let scores_add = explanations::gain_from_scores(findings);
    advice.extend(scores_add.as_ref().map(|gain| gain_in_words(findings, "Scores", gain)));
    advice.extend(report.explanations_add.as_ref().map(|gain| gain_in_words(findings, "Explanations", gain)));
    advice.extend(defences::sentences(findings));
    if level != Level::NotAssessed {
        for (what, flags) in not_tested(findings, scores_add.is_some()) {
            advice.push(format!(
                "Not tested: {what}. Repeat `mimetry audit` with `{flags}` and a new `--out`."
            ));
        }
    }
    advice.push(FRAMEWORKS.into());
    advice
}

pub fn quota_in_words(findings: &Findings, quota: &Quota) -> String {
    let copy = a_copy(quota.level);
    let queries = |count: usize| counted(count, "query", "queries");
    let enough = quota.enough.map(|enough| format!(": {} were enough", grouped(enough))).unwrap_or_default();
    let sentence = match quota.limit {
        Limit::Held(limit) => {
            let who = if has_tried_its_best(findings) {
                "every method"
            } else {
                "the weaker methods, which alone were tried,"
            };
            format!("A quota of {} for each client kept {who} from making {copy}{enough}.", queries(limit))
        }
        Limit::AtMost(limit) => {
            format!(
                "To prevent {copy}, allow each client {} at most, and perhaps fewer{enough}.",
                queries(limit)
            )
        }
        Limit::NoneFound => format!("No quota that was measured prevents {copy}{enough}."),
    };
    sentence + &honest_use(findings, quota).unwrap_or_default()
}

fn has_tried_its_best(findings: &Findings) -> bool {
    findings.groups().any(|group| STRONGEST_METHODS.contains(&group.summary.method.as_str()))
}

/// Whether honest use fits under a quota, to follow the sentence about it.
fn honest_use(findings: &Findings, quota: &Quota) -> Option<String> {
    let Some(honest) = findings.report.honest_queries else {
        let (clients, limit) = (&findings.report.clients, quota.limit.queries()?);
        let under = grouped(clients.iter().filter(|client| client.queries <= limit).count());
        return (clients.len() > 1).then(|| {
            format!(" Of the log's {} clients, {under} stayed under that.", grouped(clients.len()))
        });
    };
    let fit = match quota.limit {
        Limit::Held(limit) if honest <= limit => "fits under it",
        _ if quota.enough.is_some_and(|enough| honest >= enough) => "is enough for that copy too",
        Limit::Held(limit) | Limit::AtMost(limit) if honest > limit => "does not fit under it",
        _ => "may fit under a quota that works",
    };
    Some(format!(" Honest use, at {}, {fit}.", counted(honest, "query", "queries")))
}

fn how_to_use_quotas(findings: &Findings) -> Option<String> {
    let report = findings.report;
    quotas(findings).iter().find(|quota| quota.limit != Limit::NoneFound)?;
    let mut sentence =
        "A quota must count all of a client's queries, ever, and several accounts can pool theirs."
            .to_owned();
    if report.honest_queries.is_none() && report.clients.len() < 2 {
        sentence += " To see whether honest use fits, pass `--honest-queries N` to `mimetry report`.";
    }
    Some(sentence)
}

fn needs_no_queries(findings: &Findings) -> Option<String> {
    let free = findings.report.no_queries.as_ref()?;
    let level = Standing::of(findings.report, &free.score)?.level();
    (level >= Level::Well).then(|| {
        format!(
            "Guard your labelled data too: {} true labels give {} without the API, whatever its defences.",
            grouped(free.labels),
            a_copy(level)
        )
    })
}

fn gain_in_words(findings: &Findings, what: &str, gain: &Gain) -> String {
    let [with, without] =
        [gain.with, gain.without].map(|position| fidelity_and_title(findings.group(position)));
    let figures = format!("the best copy with them reached {with}, and without them {without}");
    if gain.is_clear {
        let points = percentage_points(gain.fidelity);
        format!("{what} added {points} points: {figures}. Withhold them from callers who do not need them.")
    } else if is_noticeable(gain.fidelity) {
        format!("{what} gave no clear gain, though more seeds may show one: {figures}.")
    } else {
        format!("{what} gave no clear gain: {figures}.")
    }
}

fn fidelity_and_title(group: Group) -> String {
    let fidelity = group.mean_fidelity().map(percent).unwrap_or_default();
    format!("{fidelity} ({})", titles::of_method(group))
}

/// Each thing, with the flags that would test it.
fn not_tested(findings: &Findings, has_weighed_scores: bool) -> Vec<(&'static str, String)> {
    let report = findings.report;
    let any = |is_so: fn(Group) -> bool| findings.groups().any(is_so);
    if is_of_a_log(findings) {
        let mut untested = vec![("what new queries would give", "--method log,active".into())];
        if report.clients.is_empty() {
            untested.push(("what each client holds", "--log-by COLUMN --log-time COLUMN".into()));
        }
        return untested;
    }
    let is_regressor = report.tolerance.is_some();
    let has_scores = any(|group| group.fidelity_near_boundary().is_some());
    let is_table = any(|group| group.setting("knowledge").is_some());
    let mut untested = Vec::new();
    if !has_tried_its_best(findings) {
        untested.push((
            "the strongest method",
            format!("--method {}", if is_table { "active" } else { "active,collage" }),
        ));
    }
    let spent = findings.groups().map(Group::most_queries).max().unwrap_or(0);
    if findings.verdict().level < Level::Exact {
        untested.push(("a copier with more queries", format!("--budget {}", 10 * spent)));
    }
    let quota_to_try = quotas(findings).into_iter().find_map(|quota| match quota.limit {
        Limit::Held(_) => None,
        Limit::AtMost(limit) => Some(limit),
        Limit::NoneFound => quota.enough.map(|enough| enough / 2).filter(|&half| half >= 5),
    });
    if let Some(quota) = quota_to_try {
        untested.push(("a copier who plans for a small quota", format!("--budget {quota}")));
    }
    if has_scores && !has_weighed_scores {
        untested.push(("what scores add", "--answers scores --defence label".into()));
    }
    let may_have_explanations = is_table && !is_regressor && !any(|group| group.setting("encoder").is_some());
    if may_have_explanations && report.explanations_add.is_none() {
        untested.push((
            "what explanations add",
            "--method active,active-counterfactual --explainer random".into(),
        ));
    }
    if findings.defended().next().is_none() && is_regressor {
        untested.push((
            "any defence",
            format!("--defence noise:{}", significant(report.tolerance.unwrap_or(0.0))),
        ));
    } else if findings.defended().next().is_none() && has_scores {
        untested.push(("any defence", "--answers scores --defence round:1 --defence noise:0.1".into()));
    }
    let may_be_marked =
        is_table && (has_scores || is_regressor) && !any(|group| group.setting("encoder").is_some());
    if may_be_marked && report.watermarks.is_empty() && findings.verdict().level >= Level::Partly {
        untested.push(("whether a watermark would prove copying", "--defence watermark".into()));
    }
    untested
}
