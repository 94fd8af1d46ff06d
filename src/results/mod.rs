//! The stored results.

pub use crate::report::{Estimate, FORMAT, Granted, Point, Report, Revision, Summary, Traffic, Trial};
