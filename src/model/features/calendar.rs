//! The parts of a date, as curves of its seconds since 1970.

use chrono::{DateTime, Datelike};

use super::Curve;

const DAY: f64 = 86_400.0;
/// From 1901 to 2099, the calendar repeats after this many days.
const FOUR_YEARS: i64 = 1461;
/// A curve steps from one day's value to the next's in this many seconds before midnight.
const STEP: f64 = 1e-3;

/// From 0 for Monday.
fn weekday(day: i64) -> u32 {
    date(day).weekday().num_days_from_monday()
}

/// From 0 for January.
fn month(day: i64) -> u32 {
    date(day).month0()
}

fn date(day: i64) -> impl Datelike {
    DateTime::from_timestamp(day * DAY as i64, 0).expect("the day is in the seventies")
}

/// Whether a numeric column may hold dates, as those of a data frame come: all from 1980 to 2100.
pub fn may_be_dates(min: f64, max: f64) -> bool {
    min > 3.15e8 && max < 4.1e9
}

/// The weekday, the month, the day of the month and the time of day, each as one number.
pub fn ordinals() -> Vec<Curve> {
    vec![
        daily(7, |day| weekday(day).into()),
        daily(FOUR_YEARS, |day| month(day).into()),
        day_of_month(),
        Curve { period: Some(DAY), ..Curve::range(0.0, DAY) },
    ]
}

/// A flag for each weekday, each month and each quarter of the day.
pub fn flags() -> Vec<Curve> {
    let weekdays = (0..7).map(|flagged| daily(7, move |day| (weekday(day) == flagged).into()));
    let months = (0..12).map(|flagged| daily(FOUR_YEARS, move |day| (month(day) == flagged).into()));
    let quarters = (0..4).map(|flagged| steps(DAY / 4.0, 4, move |quarter| (quarter == flagged).into()));
    weekdays.chain(months).chain(quarters).collect()
}

/// The days since the month began, with their fractions.
fn day_of_month() -> Curve {
    let mut knots = vec![[0.0, 0.0]];
    for day in (1..=FOUR_YEARS).filter(|&day| date(day).day() == 1) {
        let midnight = day as f64 * DAY;
        knots.extend([[midnight - STEP, date(day - 1).day().into()], [midnight, 0.0]]);
    }
    Curve { period: Some(FOUR_YEARS as f64 * DAY), ..Curve::through(knots) }
}

fn daily(days: i64, feature: impl Fn(i64) -> f64) -> Curve {
    steps(DAY, days, feature)
}

/// A curve that repeats after `count` spans of so many `seconds`, and is flat in each.
fn steps(seconds: f64, count: i64, feature: impl Fn(i64) -> f64) -> Curve {
    let period = count as f64 * seconds;
    let mut knots = vec![[0.0, feature(0)]];
    for span in (1..count).filter(|&span| feature(span) != feature(span - 1)) {
        let start = span as f64 * seconds;
        knots.extend([[start - STEP, feature(span - 1)], [start, feature(span)]]);
    }
    knots.push([period, feature(count - 1)]);
    Curve { period: Some(period), ..Curve::through(knots) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds are those of Python's `datetime.timestamp`.
    #[test]
    fn the_parts_of_a_date_are_those_of_the_calendar() {
        for (seconds, parts, flagged) in [
            // Thursday 29 February 2024, at noon.
            (1_709_208_000.0, [3.0, 1.0, 28.5, 0.5], [3, 8, 21]),
            // Sunday 31 December 1961, at midnight.
            (-252_547_200.0, [6.0, 11.0, 30.0, 0.0], [6, 18, 19]),
        ] {
            for (curve, part) in ordinals().iter().zip(parts) {
                assert!((curve.at(seconds) - part).abs() < 1e-6, "{seconds}: {part}");
            }
            for (flag, curve) in flags().iter().enumerate() {
                assert_eq!(curve.at(seconds), f64::from(flagged.contains(&flag)), "{seconds}: {flag}");
            }
        }
    }
}
