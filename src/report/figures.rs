//! Numbers as the reports write them.

use crate::results::Estimate;
use crate::support::numbers::{grouped, percent};

/// Two seeds that lie far apart give a margin that is wider than the scale.
const WIDEST_MARGIN: f64 = 0.25;

/// As in `96.1% ± 0.4`, or `96.1%` for one seed.
pub fn percent_with_margin(share: &Estimate) -> String {
    match share.margin {
        Some(margin) if margin > WIDEST_MARGIN => format!("{} (too few seeds)", percent(share.mean)),
        Some(margin) => format!("{} ± {}", percent(share.mean), percentage_points(margin)),
        None => percent(share.mean),
    }
}

/// `2499.6` as `2,500`.
pub fn whole_number(count: f64) -> String {
    grouped(count.round() as usize)
}

/// A difference of two shares, `0.0123` as `1.2`.
pub fn percentage_points(difference: f64) -> String {
    let points = (1000.0 * difference).round() / 10.0;
    // Adding zero turns -0.0 into 0.0.
    format!("{:.1}", points + 0.0)
}

/// Only a perfect copy reads 1.000.
pub fn r2(value: f64) -> String {
    format!("{:.3}", if value < 1.0 { value.min(0.999) } else { value })
}

pub fn distance(value: f64) -> String {
    format!("{value:.2}")
}

/// A large amount is rounded, an ordinary one has cents, and a tiny one keeps two significant digits.
pub fn money(amount: f64) -> String {
    if amount >= 1000.0 {
        return whole_number(amount);
    }
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 12.0) as usize } else { 2 };
    format!("{amount:.decimals$}")
}

/// As in `0.020` or `< 0.001`.
pub fn p_value(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }
}

/// As in `p = 0.020` or `p < 0.001`.
pub fn p_statement(p: f64) -> String {
    let value = p_value(p);
    if value.starts_with('<') { format!("p {value}") } else { format!("p = {value}") }
}
