//! Counting labels, and matching the data's labels to the target's classes.

use std::collections::BTreeMap;

use crate::support::names;

/// The true `labels` as the target spells its classes, such as `1` for `1.0`.
///
/// `classes` are all the target's, where it tells them. The error is a warning for the user.
pub fn spell_as_target(
    labels: &[String],
    answers: &[String],
    classes: Option<&[String]>,
) -> Result<Vec<String>, String> {
    let in_data = distinct(labels);
    let answered = distinct(answers);
    let known = classes.unwrap_or(&answered);
    // A target that gives only labels may have classes that it never showed.
    let may_be_unseen_classes = classes.is_none() && are_all_among(known, &in_data);
    if !are_all_among(&in_data, known) && !may_be_unseen_classes {
        return Err(format!(
            "the data's labels ({}) do not match the target's classes ({}), so accuracy is left out; \
             to name the target's classes as the data does, list them in the target's order with --classes",
            names::list(&in_data),
            names::list(known)
        ));
    }
    let respell = |label: &String| match names::find_level(known, label) {
        Some(class) => known[class].clone(),
        None => label.clone(),
    };
    Ok(labels.iter().map(respell).collect())
}

fn are_all_among(some: &[String], all: &[String]) -> bool {
    some.iter().all(|name| names::find_level(all, name).is_some())
}

/// Each label once, in the order of names.
pub fn distinct(labels: &[String]) -> Vec<String> {
    let mut distinct: Vec<String> = counts(labels).into_keys().cloned().collect();
    names::sort(&mut distinct);
    distinct
}

/// The share that the commonest label has.
pub fn commonest_share(labels: &[String]) -> f64 {
    let most = counts(labels).into_values().max().unwrap_or(0);
    most as f64 / labels.len() as f64
}

fn counts(labels: &[String]) -> BTreeMap<&String, usize> {
    let mut counts = BTreeMap::new();
    for label in labels {
        *counts.entry(label).or_default() += 1;
    }
    counts
}
