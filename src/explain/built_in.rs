//! The explainer that the settings choose: a search of ours, or the service's own.

use std::sync::Arc;

use serde_json::{Value, json};

use super::local::{Background, Local, Options, Search};
use super::remote::Remote;
use super::{Counterfactuals, Explainer};
use crate::Result;
use crate::data::Table;
use crate::error::refuse;
use crate::target::{Metered, Purpose, TargetInfo};

#[derive(Clone)]
pub enum BuiltIn {
    Local(Arc<Local>),
    Remote(Arc<Remote>),
}

/// Why a URL has no explainer unless the user asks for one.
pub const UNAVAILABLE: &str = "a local explainer calls its target thousands of times; use --explainer remote for the service's own, or allow those calls with --pay-for-explainer";

impl BuiltIn {
    /// A URL has none, unless the user asks for one.
    pub fn is_wanted(target: &TargetInfo, options: &Options) -> bool {
        options.explainer.is_some() || Self::is_available(target, options)
    }

    fn is_available(target: &TargetInfo, options: &Options) -> bool {
        options.explainer == Some(Search::Remote)
            || target.url().is_none_or(|remote| remote.options.pay_for_explainer)
    }

    /// No query is spent.
    pub fn new(target: &TargetInfo, background: Background, options: &Options) -> Result<Self> {
        match (options.explainer, target.url()) {
            (Some(Search::Remote), Some(remote)) => Ok(Self::Remote(Arc::new(Remote::new(remote)?))),
            (Some(Search::Remote), None) => {
                refuse!("--explainer remote asks the service itself, so the target must be a URL")
            }
            _ if !Self::is_available(target, options) => refuse!("{UNAVAILABLE}"),
            _ => Ok(Self::Local(Arc::new(Local::new(target, background, options)?))),
        }
    }

    /// The counterfactuals that a row should get, where that is ours to say.
    pub fn k(&self) -> Option<usize> {
        if let Self::Local(local) = self { Some(local.options().k.0) } else { None }
    }

    /// All that bears on its counterfactuals.
    pub fn settings(&self) -> Value {
        match self {
            Self::Local(local) => {
                let mut settings = json!(local.options());
                settings["train_data"] = local.fingerprint().into();
                settings
            }
            Self::Remote(remote) => {
                json!({ "explainer": Search::Remote, "remote explainer": remote.fingerprint() })
            }
        }
    }

    /// `target` is the one that it was made for, perhaps with another meter. `classes` are those that it is known to give.
    pub fn on(&self, target: &Metered, classes: &[String]) -> impl Explainer + use<> {
        Working {
            explainer: self.clone(),
            target: target.counted_as(Purpose::Explainer),
            classes: classes.to_vec(),
        }
    }
}

struct Working {
    explainer: BuiltIn,
    target: Metered,
    classes: Vec<String>,
}

impl Explainer for Working {
    fn explain(&self, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        match &self.explainer {
            BuiltIn::Local(local) => local.explain(&self.target, rows, seed),
            BuiltIn::Remote(remote) => remote.explain(&self.target, &self.classes, rows),
        }
    }

    fn fingerprint(&self) -> String {
        self.explainer.settings().to_string()
    }
}
