//! Mimetry tells a model's owner how easily their classifier can be copied through its API.
//!
//! [`audit()`] runs extraction methods against a target, within a query budget, and scores their
//! copies on data that they never saw. The target is a file, a URL, or anything that implements [`Target`].
//!
//! ```no_run
//! let settings = mimetry::Settings::new()
//!     .set("target", "model.onnx")?
//!     .set("data", "rows.csv")?
//!     .set("label", "income")?
//!     .set("out", "run")?;
//! let report = mimetry::audit(&settings)?;
//! println!("{report}");
//! # Ok::<(), mimetry::Error>(())
//! ```
//!
//! This crate turns on `serde_json`'s features `preserve_order` and `float_roundtrip`.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod analysis;
mod audit;
mod cli;
mod commands;
mod data;
mod defence;
mod error;
mod explain;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
#[doc(hidden)]
pub mod internal;
mod method;
mod model;
mod onnx;
mod oracle;
mod plan;
mod report;
mod results;
mod run_dir;
mod score;
mod serve;
mod settings;
mod support;
mod target;
#[cfg(test)]
mod testing;
mod watermark;

pub use audit::audit;
pub use data::{Images, Inputs, Table, Value};
pub use error::{Error, Result};
pub use explain::{Counterfactuals, Explainer};
pub use results::{Estimate, Level, Point, Report, Summary, Trial, Verdict};
pub use settings::Settings;
pub use target::{Answers, Target, load_model};
