//! What an owner can put between the target and its callers: defences on scores, defences on
//! explanations, and a detector.
//!
//! A [`Defence`] is what the user typed, and a [`Guard`] applies it to one caller's queries. All that there
//! is to say of a single defence is in `scores.rs` or in `explanations.rs`, and a new one is added there.

mod column_limits;
mod dawn;
mod detector;
mod explanations;
mod guard;
mod mad;
mod modelguard;
pub mod prada;
mod scores;
mod shapiro;
mod spec;
mod syntax;
#[cfg(test)]
mod tests;

pub use column_limits::ColumnLimits;
pub use guard::{Defended, Guard};
pub use spec::{Defence, NONE};
