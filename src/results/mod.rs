//! The types that `report.json` and `trial.json` store. `analysis` fills them in, and `report` renders them.
//!
//! The fields' names and their order are the file format.

mod comparison;
mod focus;
mod report;
mod summary;
mod traffic;
mod trial;

pub use comparison::{Comparison, Gain, Protection};
pub use focus::{Focus, FocusScore};
pub use report::{Report, SpecsByTrial};
pub use summary::{Effort, Estimate, Summary};
pub use traffic::Traffic;
pub use trial::{Granted, Ingredient, Point, Revision, Trial};

/// The version of the format of `report.json`.
pub const FORMAT: u32 = 1;
