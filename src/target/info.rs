//! What planning may know of a target, without a way to ask it.

use std::sync::Arc;

use super::http;
use crate::model::Model;

#[derive(Clone)]
pub struct TargetInfo {
    pub fingerprint: String,
    pub location: Location,
    /// Whether pixels may be finer than 8 bits.
    pub takes_floats: bool,
    pub is_regressor: bool,
    /// The model itself, where it is ours. Only explainers may see it: they work for the owner.
    pub model: Option<Arc<Model>>,
}

/// Where the target runs, which decides what a query costs and how a change in it can be noticed.
#[derive(Clone)]
pub enum Location {
    /// Asking costs nothing but time, and the fingerprint is a hash of the file.
    File,
    Url(Box<UrlInfo>),
    /// A [`Target`](super::Target) of the calling Rust program, which vouches for its fingerprint.
    Rust,
    /// A Python object. Its fingerprint covers at most its weights, and never its code.
    Python,
}

#[derive(Clone)]
pub struct UrlInfo {
    pub options: http::Options,
    /// Where the service explains its answers, without secrets. Some protocols have no such route.
    pub explainer_address: Option<String>,
}

impl TargetInfo {
    /// A file of which nothing is known, to cost an audit whose target is not at hand.
    pub fn any_file() -> Self {
        Self {
            fingerprint: String::new(),
            location: Location::File,
            takes_floats: true,
            is_regressor: false,
            model: None,
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.location, Location::File)
    }

    pub fn is_url(&self) -> bool {
        self.url().is_some()
    }

    pub fn url(&self) -> Option<&UrlInfo> {
        match &self.location {
            Location::Url(url) => Some(url),
            Location::File | Location::Rust | Location::Python => None,
        }
    }
}
