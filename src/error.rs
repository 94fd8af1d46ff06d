//! The one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of anything in Mimetry that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file, setting or model cannot be used as given.
    #[error("{0}")]
    Input(String),

    /// A file could not be written while work was under way.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },

    /// The target or its explainer failed to answer.
    #[error("the target failed: {0}")]
    Target(Box<dyn std::error::Error + Send + Sync>),

    /// The GPU ran out of memory, or failed in another way. What was paid for is kept.
    #[error("{0}")]
    Gpu(String),

    /// The calling program cancelled the work. What was paid for is kept.
    #[error("the work was cancelled")]
    #[doc(hidden)]
    Cancelled,

    /// Training left the finite numbers.
    #[error(
        "training diverged: the network's values are no longer finite; try a lower learning rate, with another --out"
    )]
    #[doc(hidden)]
    Diverged,

    /// The target refused all of a batch, or all of a trial's queries.
    #[error("the target refused every query, so there is no copy and no sign that it is hard to copy")]
    #[doc(hidden)]
    AllRefused,

    /// A method asked for more queries than it had left.
    #[error("{asked} queries were asked for with only {left} left in the budget")]
    #[non_exhaustive]
    #[doc(hidden)]
    OverBudget {
        /// The size of the refused batch.
        asked: usize,
        /// What remained of the budget.
        left: usize,
    },
}

impl Error {
    /// Wraps the failure of a custom [`Target`](crate::Target) or [`Explainer`](crate::Explainer).
    pub fn target(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Target(cause.into())
    }

    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn write(path: &Path, cause: std::io::Error) -> Self {
        Self::Write { path: path.to_owned(), cause }
    }

    /// The same failure met before any work began, when it is the input's fault.
    pub(crate) fn into_input(self) -> Self {
        match self {
            Self::Write { .. } => Self::Input(self.to_string()),
            other => other,
        }
    }
}

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;
