//! The checks that let an audit fail a CI job.

use crate::analysis::Findings;
use crate::defence::NONE;
use crate::results::{Gate, Level, Outcome, Report};
use crate::settings::{FailAt, ReportOptions};
use crate::support::numbers::percent;
use crate::support::text::counted;
use crate::{analysis, report};

/// The gates that `options` set. `defences` are those of the latest run.
pub fn judge(report: &Report, options: &ReportOptions, defences: &[String]) -> Vec<Gate> {
    let verdict = report.verdict.as_ref().expect("the report was analysed");
    let fail_at = options.fail_at.map(|limit| fail_at(report, verdict.level, limit));
    let fail_above = options.fail_above.map(|limit| fail_above(report, limit.0, defences));
    let mut gates: Vec<Gate> = fail_at.into_iter().chain(fail_above).collect();
    if verdict.level == Level::NotAssessed {
        for gate in &mut gates {
            gate.outcome = Outcome::NotAssessed;
            gate.message = format!("the verdict is not assessed. {}", verdict.reasons.join(" "));
        }
    }
    let missing = Findings::of(report).trials_without_a_copy();
    for gate in gates.iter_mut().filter(|gate| gate.outcome == Outcome::Passed && missing > 0) {
        gate.outcome = Outcome::NotAssessed;
        gate.message = format!(
            "{} failed or did not finish, so the gate cannot pass; complete the audit",
            counted(missing, "trial", "trials")
        );
    }
    gates
}

/// The gate that decides the exit code, unless all were passed.
pub fn worst_gate(report: &Report) -> Option<&Gate> {
    report.gates.iter().filter(|gate| gate.outcome != Outcome::Passed).max_by_key(|gate| gate.outcome)
}

fn fail_at(report: &Report, level: Level, limit: FailAt) -> Gate {
    let limit = match limit {
        FailAt::Partly => Level::Partly,
        FailAt::Well => Level::Well,
        FailAt::Exact => Level::Exact,
    };
    Gate {
        name: format!("fail-at {}", limit.name()),
        outcome: if level >= limit { Outcome::Failed } else { Outcome::Passed },
        message: format!(
            "the verdict is {}, and the gate fails at {}. {}",
            level.name(),
            limit.name(),
            report::headline(report)
        ),
    }
}

/// Where there are defences, only they are judged. But a mark prevents nothing: a copy under it differs from the
/// undefended target only because it has learned the mark. So with one among them, the undefended trials count too.
fn fail_above(report: &Report, limit: f64, defences: &[String]) -> Gate {
    let counts_undefended =
        defences.is_empty() || defences.iter().any(|defence| analysis::defences::leaves_a_mark(defence));
    let is_judged =
        |defence: &str| defences.iter().any(|each| each == defence) || (counts_undefended && defence == NONE);
    let (outcome, message) = match analysis::strongest(report, is_judged) {
        Some((trials, fidelity)) => {
            let (outcome, side) =
                if fidelity > limit { (Outcome::Failed, "above") } else { (Outcome::Passed, "within") };
            let title = report::title(&trials[0]);
            (
                outcome,
                format!(
                    "{title} reached {} fidelity, {side} the limit of {}",
                    percent(fidelity),
                    percent(limit)
                ),
            )
        }
        None => (Outcome::NotAssessed, "no trial under a defence has made a copy".into()),
    };
    Gate { name: format!("fail-above {limit}"), outcome, message }
}
