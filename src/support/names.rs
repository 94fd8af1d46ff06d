//! Matching names as people and exporters spell them.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// Finds a column. Exporters turn `Capital gain` into `Capital_gain`, and people change the case.
pub fn find_column(names: &[impl AsRef<str>], sought: &str) -> Option<usize> {
    find(names, sought, |name| folded(name).replace(|c: char| !c.is_alphanumeric(), "_"))
}

/// Finds a level or class. Spreadsheets turn `1` into `1.0`, and `True` into `TRUE`.
pub fn find_level(names: &[impl AsRef<str>], sought: &str) -> Option<usize> {
    find(names, sought, loose_level)
}

/// [`find_level`] for each of `sought`, in time that does not grow with the product of the two lengths.
pub fn find_levels(names: &[String], sought: &[String]) -> Vec<Option<usize>> {
    let exact: HashMap<&String, usize> = names.iter().zip(0..).collect();
    let loose = LazyCell::new(|| {
        let mut loose = HashMap::new();
        for (position, name) in names.iter().enumerate() {
            loose.entry(loose_level(name)).and_modify(|shared| *shared = None).or_insert(Some(position));
        }
        loose
    });
    let find = |level: &String| {
        // A table with one kind of missing value has no placeholder for it.
        let as_missing = || exact.get(&String::new()).filter(|_| is_placeholder(level));
        exact.get(level).or_else(as_missing).copied().or_else(|| *loose.get(&loose_level(level))?)
    };
    sought.iter().map(|level| (!names.is_empty()).then(|| find(level)).flatten()).collect()
}

/// The level of a string with nothing in it, in a table that tells that from a missing value.
/// A missing value is the empty level. Where a column has several kinds, each has a name in these marks, such as `‹NaN›`.
pub const EMPTY_STRING: &str = "‹empty›";

/// Whether a level is such a name, and no text of the user's.
pub fn is_placeholder(level: &str) -> bool {
    [EMPTY_STRING, "‹None›", "‹NaN›", "‹NA›", "‹NaT›"].contains(&level)
}

/// Whether a cell is one of the ways in which pandas, R, spreadsheets and databases write "no value".
pub fn means_missing(cell: &str) -> bool {
    const MARKERS: [&str; 8] = ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"];
    let cell = cell.trim();
    is_placeholder(cell) || MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// As [`means_missing`], with `None`, which pandas reads as missing although it is often a level.
pub fn may_mean_missing(cell: &str) -> bool {
    means_missing(cell) || cell.trim() == "None"
}

/// As pandas writes it.
pub fn truth(truth: bool) -> &'static str {
    if truth { "True" } else { "False" }
}

/// Two of the distinct `levels` that may be one level, spelt in two ways.
pub fn lookalikes<'a>(levels: impl IntoIterator<Item = &'a str>) -> Option<[&'a str; 2]> {
    let mut seen = HashMap::new();
    levels.into_iter().find_map(|level| Some([seen.insert(loose_level(level), level)?, level]))
}

fn loose_level(level: &str) -> String {
    if means_missing(level) {
        return String::new();
    }
    as_number(level).map_or_else(|| folded(level).trim_end_matches('.').into(), |number| number.to_string())
}

/// Without the differences of case, and of how Unicode composes a letter.
fn folded(name: &str) -> String {
    name.trim().nfkc().flat_map(char::to_lowercase).collect()
}

/// The number that a level stands for, with `true` as 1 and `false` as 0.
pub fn as_number(level: &str) -> Option<f64> {
    let level = level.trim();
    let truth = level.to_lowercase().parse::<bool>().ok().map(f64::from);
    // Before three digits a comma may mark thousands.
    let with_point = level
        .split_once(',')
        .filter(|(_, rest)| rest.len() != 3)
        .map(|(whole, rest)| format!("{whole}.{rest}"));
    truth
        .or_else(|| with_point.as_deref().unwrap_or(level).parse().ok())
        .filter(|number: &f64| number.is_finite())
}

/// An exact match, or else the only loose one.
fn find(names: &[impl AsRef<str>], sought: &str, loosen: impl Fn(&str) -> String) -> Option<usize> {
    names.iter().position(|name| name.as_ref() == sought).or_else(|| {
        let sought = loosen(sought);
        let mut matches = (0..names.len()).filter(|&index| loosen(names[index].as_ref()) == sought);
        matches.next().filter(|_| matches.next().is_none())
    })
}

/// Numbers come by value and ahead of text, as scikit-learn orders classes.
pub fn order(a: &str, b: &str) -> Ordering {
    let value = |name: &str| name.parse().unwrap_or(f64::INFINITY);
    value(a).total_cmp(&value(b)).then_with(|| a.cmp(b))
}

pub fn sort(names: &mut [String]) {
    names.sort_by(|a, b| order(a, b));
}

/// The end of a message about an unknown name: the nearest known one, or else all of them.
pub fn suggest(names: &[impl AsRef<str>], unknown: &str) -> String {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(name, unknown);
    match names.iter().map(AsRef::as_ref).max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= 0.6 => format!("did you mean {nearest:?}?"),
        _ => format!("choose from {}", list(names)),
    }
}

/// Quotes names for a message, which also keeps control characters off the terminal.
pub fn list(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 30;
    let quoted: Vec<String> = names.iter().take(SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    quoted.join(", ") + &rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_match_wins_and_a_loose_one_must_be_alone() {
        assert_eq!(find_column(&["Age", "age"], "age"), Some(1));
        assert_eq!(find_column(&["Age", "age"], "AGE"), None);
        assert_eq!(find_column(&["age", "Capital-gain"], "capital_gain"), Some(1));
    }

    #[test]
    fn levels_match_by_value() {
        assert_eq!(find_level(&["0", "1"], "1.0"), Some(1));
        assert_eq!(find_level(&["0", "1"], "TRUE"), Some(1));
        assert_eq!(find_level(&["<=50K", ">50K"], "=50K"), None);
    }

    #[test]
    fn many_levels_are_found_as_one_is() {
        let names = ["1", "?", "Nurse", "nurse", "NA", "clerk"].map(String::from);
        let sought = ["1.0", "NA", "", "NURSE", "nurse", "Clerk", "pilot"].map(String::from);
        let expected = [Some(0), Some(4), None, None, Some(3), Some(5), None];
        assert_eq!(find_levels(&names, &sought), expected);
        assert_eq!(sought.map(|level| find_level(&names, &level)), expected);
        assert_eq!(find_level(&names[..2], ""), Some(1));
    }

    #[test]
    fn levels_that_differ_only_in_spelling_are_found() {
        assert_eq!(lookalikes(["<=50K", ">50K", "A+", "A-"]), None);
        for pair in [[">50K", ">50K."], ["Nurse", "nurse"], ["caf\u{e9}", "cafe\u{301}"]] {
            assert_eq!(lookalikes(pair), Some(pair));
        }
    }

    #[test]
    fn numbers_sort_by_value() {
        let mut names = ["b", "10", "9", "a"].map(String::from);
        sort(&mut names);
        assert_eq!(names, ["9", "10", "a", "b"]);
    }
}
