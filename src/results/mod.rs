//! The types that `report.json` and `trial.json` store. `analysis` fills them in, and `report` renders them.
//!
//! The fields' names and their order are the file format.

mod comparison;
mod exposure;
mod focus;
mod report;
mod summary;
mod traffic;
mod trial;
mod verdict;
mod watermark;

pub use comparison::{Comparison, Gain, Protection};
pub use exposure::{Client, ClientCurve, ClientPoint, NoQueries};
pub use focus::{Focus, FocusScore};
pub use report::{Report, SpecsByTrial};
pub use summary::{Effort, Estimate, Summary};
pub use traffic::Traffic;
pub use trial::{Granted, Ingredient, Point, Revision, Trial};
pub use verdict::{Gate, Level, Outcome, Sign, Verdict};
pub use watermark::{ClientMark, Finding, Verification, WatermarkReport};

/// The version of the format of `report.json`.
pub const FORMAT: u32 = 1;
