//! Dates and times in their usual spellings, as seconds.

use chrono::{FixedOffset, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

/// Whether `01/02/2024` has the day first or the month.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

const YEAR_FIRST: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
const DAY_FIRST: [&str; 6] = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y"];
const MONTH_FIRST: [&str; 6] = ["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y", "%m.%d.%y", "%m-%d-%y"];
/// `%B` also reads a month's first three letters.
const MONTH_NAMED: [&str; 8] =
    ["%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d%B%Y", "%B %d, %Y", "%B %d %Y", "%A, %d %B %Y", "%A, %B %d, %Y"];
/// Each is read with the first of the month before it.
const MONTH_ALONE: [&str; 3] = ["%d %Y-%m", "%d %B %Y", "%d %B-%Y"];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// The seconds since 1970 in UTC, or for a time alone since midnight. `None` if `text` is neither.
pub fn seconds(text: &str, order: DateOrder) -> Option<f64> {
    let text = text.trim();
    let in_order = if order == DateOrder::Dmy { &DAY_FIRST } else { &MONTH_FIRST };
    let mut formats = YEAR_FIRST.iter().chain(in_order).chain(&MONTH_NAMED);
    formats.find_map(|format| date_and_time(text, format)).or_else(|| time_of_day(text)).or_else(|| {
        let first_of_month = format!("1 {text}");
        MONTH_ALONE.iter().find_map(|format| date_and_time(&first_of_month, format))
    })
}

/// In either order.
pub fn is_date(text: &str) -> bool {
    [DateOrder::Dmy, DateOrder::Mdy].iter().any(|&order| seconds(text, order).is_some())
}

fn date_and_time(text: &str, format: &str) -> Option<f64> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    // `%Y` would take the 24 of `01/02/24` as the year 24.
    if date < NaiveDate::from_ymd_opt(1000, 1, 1)? {
        return None;
    }
    let time = if rest.is_empty() { 0.0 } else { time_of_day(rest.strip_prefix(['T', ' ', ','])?.trim())? };
    Some(date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64 + time)
}

fn time_of_day(text: &str) -> Option<f64> {
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(text, format).ok()?;
        let offset = match zone.trim() {
            "" | "Z" | "UTC" | "GMT" => 0,
            // PostgreSQL leaves out the minutes.
            hours if hours.len() == 3 => hours.parse::<i32>().ok()? * 3600,
            zone => zone.parse::<FixedOffset>().ok()?.local_minus_utc(),
        };
        Some(
            f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9
                - f64::from(offset),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those of Python's `datetime.timestamp`.
    #[test]
    fn the_usual_spellings_give_one_time() {
        let midnight = 1_709_596_800.0;
        for text in [
            "2024-03-05",
            "2024/3/5",
            " 05.03.2024",
            "5/3/24",
            "5 March 2024",
            "05-Mar-24",
            "Mar 5, 2024",
            "05MAR2024",
        ] {
            assert_eq!(seconds(text, DateOrder::Dmy), Some(midnight), "{text}");
        }
        for text in [
            "2024-03-05 14:30",
            "2024-03-05T14:30:00Z",
            "2024-03-05 15:30:00.000+01:00",
            "2024-03-05 09:30:00-05",
            "3/5/2024 2:30 PM",
            "Tue, 05 Mar 2024 14:30:00 GMT",
        ] {
            assert_eq!(seconds(text, DateOrder::Mdy), Some(midnight + 52_200.0), "{text}");
        }
        assert_eq!(seconds("14:30", DateOrder::Dmy), Some(52_200.0));
        assert_eq!(seconds("Mar-2024", DateOrder::Dmy), seconds("2024-03", DateOrder::Dmy));
        assert_eq!(seconds("2024-03", DateOrder::Dmy), Some(midnight - 4.0 * 86_400.0));
    }

    #[test]
    fn other_text_is_no_date() {
        for text in [
            "",
            "2024",
            "20240305",
            "1.5",
            "10-19",
            "13/13/2024",
            "2023-02-29",
            "May",
            "1.2.3.4",
            "2024-03-05x",
        ] {
            assert_eq!(seconds(text, DateOrder::Dmy), None, "{text}");
        }
    }
}
