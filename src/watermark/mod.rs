//! A watermark that survives copying: the target's boundary is tilted in a direction that a secret key chooses.
//!
//! 1. A [`Design`] is fitted to the owner's rows. It holds the twenty or so smooth functions of a row that a tilt may
//!    be made of, and does not depend on the key.
//! 2. A [`Secret`] gives a uniformly random direction among those, and another for each client.
//! 3. The [`Tilt`] adds that function to the logits. Only rows near the boundary change their label.
//! 4. A [`Verifier`] measures a suspect's own tilt, and takes its angle with the key's. A model that is innocent
//!    cannot depend on the key, so that angle has a known distribution whatever the model is.

mod boundary;
mod columns;
mod design;
mod features;
mod fit;
mod impact;
mod key_file;
mod onnx;
mod options;
mod references;
mod secret;
mod strength;
#[cfg(test)]
mod tests;
mod tilt;
mod verifier;

pub use boundary::Answered;
pub use design::Design;
pub use fit::{LEAST_ROWS, check_suits};
pub use impact::Impact;
pub use key_file::{Key, KeyFile};
pub use onnx::write_marked;
pub use options::{ClientId, Options};
pub use secret::Secret;
pub use tilt::Tilt;
pub use verifier::{LEVEL, USUAL_QUERIES, Verifier};
