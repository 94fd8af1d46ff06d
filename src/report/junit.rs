//! `junit.xml`: the verdict and each gate as a test case, for a CI system's own pages.

use maud::html;

use super::verdict;
use crate::analysis::Findings;
use crate::results::{Level, Outcome};

pub fn suite(findings: &Findings) -> String {
    let gates = &findings.report.gates;
    let count = |outcome: Outcome| gates.iter().filter(|gate| gate.outcome == outcome).count();
    let is_assessed = findings.verdict().level != Level::NotAssessed;
    let headline = verdict::headline(findings);
    let lines =
        [vec![headline.clone()], findings.verdict().reasons.clone(), verdict::details(findings)].concat();
    // Maud's escaping suits XML too.
    let suites = html! {
        testsuites {
            testsuite name="mimetry" tests=(1 + gates.len()) failures=(count(Outcome::Failed))
                errors=(count(Outcome::NotAssessed)) skipped=(usize::from(!is_assessed)) {
                testcase classname="mimetry" name="verdict" {
                    @if !is_assessed { skipped message=(headline) {} }
                    system-out { (lines.join("\n")) }
                }
                @for gate in gates {
                    testcase classname="mimetry" name=(gate.name) {
                        @match gate.outcome {
                            Outcome::Passed => { system-out { (gate.message) } },
                            Outcome::NotAssessed => { error message=(gate.message) {} },
                            Outcome::Failed => { failure message=(gate.message) {} },
                        }
                    }
                }
            }
        }
    };
    // XML has no way to write these.
    let is_forbidden =
        |character: char| matches!(character, '\0'..='\t' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}');
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suites.0.replace(is_forbidden, " "))
}
