//! Which methods an audit runs.

use super::planner::Planner;
use super::{CopierData, explainer, image};
use crate::Result;
use crate::data::InputKind;
use crate::error::refuse;
use crate::method::{MethodEntry, Use, registry};
use crate::oracle::Reveal;
use crate::settings::TrialOptions;
use crate::support::names;

/// The `named` methods, or with none named the default ones, in the order of the reports.
pub fn choose(named: &[String], kind: InputKind) -> Result<Vec<&'static MethodEntry>> {
    let mut methods: Vec<&MethodEntry> = registry().filter(|method| method.kind == kind).collect();
    let known: Vec<&str> = methods.iter().map(|method| method.name).collect();
    if let Some(unknown) = named.iter().find(|name| !known.contains(&name.as_str())) {
        let suggestion = names::suggest(&known, unknown);
        refuse!("there is no method {unknown:?} for {}; {suggestion}", kind.defaults().plural);
    }
    if named.is_empty() {
        methods.retain(|method| method.runs_by_default);
    } else {
        methods.retain(|method| named.iter().any(|name| name == method.name));
    }
    Ok(methods)
}

impl Planner<'_> {
    /// Whether a chosen method runs with these options. One that the user named always does, or is
    /// refused. A default one is left out if it lacks something that it needs.
    pub fn runs(&self, method: &MethodEntry, options: &TrialOptions) -> bool {
        if !self.config.audit.method.is_empty() {
            return true;
        }
        let has = |needed: &Use| match needed {
            Use::Explainer => explainer::is_available(self, options),
            Use::Proxy => options.files.proxy().is_some(),
            Use::Pictures => image::has_photographs(self, options),
            // The one method that needs them solves equations, and free text has too many unknowns.
            Use::Scores if self.data.has_text() => false,
            Use::Scores => options.api.answers == Reveal::Scores || self.target.is_regressor,
            Use::Log => options.files.log().is_some(),
            Use::ClassCount | Use::ProxyIfGiven | Use::OwnCopy | Use::Floats | Use::WholePool => true,
        };
        // Given a log, only that is audited.
        let audits_a_log = matches!(self.data.for_copier, CopierData::Table { .. }) && has(&Use::Log);
        method.uses.iter().all(has) && (!audits_a_log || method.uses.contains(&Use::Log))
    }
}
