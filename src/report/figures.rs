//! Figures as the reports write them.

use super::{Estimate, Trial};
use crate::support::numbers::{grouped, percent};

pub const BLANK: &str = "-";

pub fn shown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or(BLANK.into(), show)
}

pub fn most_queries(trials: &[Trial]) -> usize {
    trials.iter().map(|trial| trial.queries).max().unwrap_or(0)
}

pub fn with_margin(share: &Estimate) -> String {
    percent(share.mean) + &share.margin.map_or(String::new(), |margin| format!(" ± {}", points(margin)))
}

pub fn whole(count: f64) -> String {
    grouped(count.round() as usize)
}

/// A difference of shares in percentage points, and never as -0.0.
pub fn points(difference: f64) -> String {
    format!("{:.1}", (1000.0 * difference).round() / 10.0 + 0.0)
}

pub fn distance(value: f64) -> String {
    format!("{value:.2}")
}

/// With cents, or with two digits of what is less.
pub fn money(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 12.0) } else { 2.0 } as usize;
    if amount >= 1000.0 { whole(amount) } else { format!("{amount:.decimals$}") }
}

pub fn chance(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("= {p:.3}") }
}
