//! Finding the one reading that a service's first replies allow.
//!
//! A field is taken for the label or the scores if its name is listed, if nothing else could be, or if its values
//! bear that out. Where that leaves several readings, the user must choose.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::Value;

use super::Hints;
use super::field_names::{self, CLASS_LISTS, LABELS, SCORES};
use super::prediction::{Prediction, holds_null, json_label, unwrapped};
use super::reading::{Reading, ScoreFields, class_list, is_error};
use crate::support::numbers::argmax;

/// How far rounded probabilities may add up beside 1.
const SUM_SLACK: f64 = 0.03;
/// With fewer replies, values that all differ show no identifier.
const ENOUGH_TO_SHOW_IDENTIFIERS: usize = 8;

/// The replies have several readings, or none.
#[derive(Debug)]
pub struct Unclear {
    pub choices: Vec<Paths>,
}

/// One reading, as the user would state it. Each path lists the fields that lead from an input's value to the part.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    pub label: Option<Vec<String>>,
    pub scores: Option<Vec<String>>,
    pub classes: Option<Vec<String>>,
}

/// One field of the first replies.
struct Field<'a> {
    name: &'a str,
    /// One for each reply.
    values: Vec<&'a Value>,
    /// Its values as labels, if all can be.
    labels: Option<Vec<String>>,
    /// Its values as scores, if all can be.
    scores: Option<Vec<Prediction>>,
}

/// `values` are what the service said of each of the first inputs. `None` if none of them is an answer.
pub fn infer_reading(values: &[&Value], hints: &Hints) -> Result<Option<Reading>, Unclear> {
    let mut answers: Vec<&Value> = values.iter().map(|value| unwrapped(value)).collect();
    answers.retain(|value| !is_error(value));
    // A reply with more nulls than another is likely one to a refused input.
    let nulls = |value: &Value| match value {
        Value::Object(fields) => fields.values().filter(|value| holds_null(value)).count(),
        other => usize::from(holds_null(other)),
    };
    let Some(fewest_nulls) = answers.iter().map(|value| nulls(value)).min() else { return Ok(None) };
    answers.retain(|value| nulls(value) == fewest_nulls);

    let is_one_part = |value: &&Value| !value.is_object() || json_label(value).is_some();
    if answers.iter().all(is_one_part) {
        return match Reading::Whole.apply(answers[0]) {
            Ok(prediction) => Ok(prediction.map(|_| Reading::Whole)),
            Err(_) => Err(Unclear { choices: Vec::new() }),
        };
    }
    answers.retain(|value| value.is_object());
    let fields = fields_of(&answers);
    if is_object_from_class_to_score(&answers, &fields, hints) {
        return Ok(Some(Reading::Whole));
    }
    if fields.is_empty() {
        return if fewest_nulls > 0 { Ok(None) } else { Err(Unclear { choices: Vec::new() }) };
    }
    let all: Vec<&Field> = fields.iter().collect();
    let answer_fields = only(&all, |field| !field_names::is_no_answer(field.name));
    let candidates = if all.len() == 1 && fewest_nulls == 0 { &all } else { &answer_fields };
    if candidates.is_empty() && fewest_nulls > 0 {
        return Ok(None);
    }
    match from_fields(candidates, hints)? {
        Some(reading) => Ok(Some(reading)),
        None => Err(Unclear { choices: choices(&all) }),
    }
}

/// The fields that all of `objects` have a value in.
fn fields_of<'a>(objects: &[&'a Value]) -> Vec<Field<'a>> {
    let field = |name: &'a String| {
        let values: Vec<&Value> = objects
            .iter()
            .map(|object| object.get(name).filter(|value| !value.is_null()))
            .collect::<Option<_>>()?;
        let labels = values.iter().map(|value| json_label(value)).collect();
        let scores = values.iter().map(|value| Prediction::from_scores(value)).collect();
        Some(Field { name, values, labels, scores })
    };
    objects[0].as_object().into_iter().flat_map(|object| object.keys()).filter_map(field).collect()
}

/// A class may have any name, so the numbers decide wherever they can.
fn is_object_from_class_to_score(objects: &[&Value], shared: &[Field], hints: &Hints) -> bool {
    let read: Option<Vec<Prediction>> =
        objects.iter().map(|object| Prediction::from_scores(object)).collect();
    let Some(read) = read else { return false };
    let names: HashSet<&String> = read.iter().flat_map(|each| &each.classes).collect();
    if names.len() < 2 {
        return false;
    }
    if names.iter().all(|name| hints.names_a_class(name)) {
        return true;
    }
    let all_numbers = || read.iter().flat_map(|each| &each.scores);
    let names_vary = names.len() > shared.len();
    let names_scores = !names_vary && names.iter().all(|name| field_names::class_in(name).is_some());
    if names_scores || !all_numbers().all(|number| (0.0..=1.001).contains(number)) {
        return false;
    }
    let has_listed_name = names.iter().any(|name| field_names::is_listed(name));
    if read.iter().all(adds_up_to_one) {
        return !has_listed_name || all_numbers().any(|number| number.fract() != 0.0);
    }
    if names_vary {
        // These are the top few.
        return !has_listed_name || read.iter().all(|each| each.scores.len() == read[0].scores.len());
    }
    // Scores that need not add up, unless a field stands out as a decision or a threshold.
    !has_listed_name
        && shared.iter().all(|field| field.labels.is_none() && (objects.len() == 1 || !field.is_constant()))
}

/// `None` if the fields allow several readings, or none.
fn from_fields(fields: &[&Field], hints: &Hints) -> Result<Option<Reading>, Unclear> {
    if let [field] = fields {
        return within(field, hints);
    }
    let named_labels = in_order(fields, LABELS, |field| field.labels.is_some());
    let others = only(fields, |field| !named_labels.iter().any(|label| label.name == field.name));
    if !named_labels.is_empty() {
        let Some(label) = one_decision(&named_labels) else { return Ok(None) };
        // The labels are enough, so scores that are in doubt are left out.
        let scores = find_scores(&others, hints).unwrap_or(None);
        let scores =
            scores.filter(|field| field.is_named_as_score() || !field.is_lone() || hints.kind.is_some());
        return Ok(Some(fields_reading(Some(label), scores, fields)));
    }

    let by_class = scores_by_class(fields);
    let Ok(scores) = find_scores(fields, hints) else { return Ok(None) };
    if let Some(scores) = scores
        && class_list_of(scores, fields, |name| field_names::rank(CLASS_LISTS, name)).is_none()
        && scores.is_ranked()
        && class_list_of(scores, fields, |_| Some(0)).is_some()
    {
        return Ok(None);
    }
    let has_scores = scores.is_some() || by_class.is_some();
    let mut labels = only(fields, |field| field.labels.is_some() && !field.is_named_as_score());
    labels.retain(|field| !field.is_identifier(scores, hints));

    let borne_out = only(&labels, |field| field.is_borne_out(scores, hints));
    if let Some(label) = one_decision(&borne_out) {
        let scores =
            scores.filter(|field| field.is_named_as_score() || !field.is_lone() || hints.kind.is_some());
        return Ok(Some(fields_reading(Some(label), scores, fields)));
    }
    let constants = only(&labels, |field| field.is_constant());
    let varying = only(&labels, |field| !field.is_constant());
    let objects = only(fields, |field| field.labels.is_none() && unwrapped(field.values[0]).is_object());
    let reading = match (&varying[..], &objects[..]) {
        ([], _) if has_scores => fields_reading(None, scores, fields),
        ([field], []) | ([], [field]) if !has_scores => match within(field, hints)? {
            Some(reading) => reading,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    if constants.is_empty() {
        return Ok(Some(reading));
    }
    let constants = constants.iter().map(|field| (field.name.to_owned(), field.values[0].clone())).collect();
    Ok(Some(Reading::WhileConstant(constants, Box::new(reading))))
}

fn within(field: &Field, hints: &Hints) -> Result<Option<Reading>, Unclear> {
    match infer_reading(&field.values, hints) {
        Ok(inner) => Ok(Some(Reading::Within(field.name.into(), Box::new(inner.unwrap_or(Reading::Whole))))),
        Err(mut unclear) => {
            for Paths { label, scores, classes } in &mut unclear.choices {
                for path in [label, scores, classes].into_iter().flatten() {
                    path.insert(0, field.name.into());
                }
            }
            Err(unclear)
        }
    }
}

fn fields_reading(label: Option<&Field>, scores: Option<&Field>, all: &[&Field]) -> Reading {
    let classes =
        scores.and_then(|scores| class_list_of(scores, all, |name| field_names::rank(CLASS_LISTS, name)));
    let name = |field: &Field| field.name.to_owned();
    Reading::Fields {
        // A ranking that had just one class so far may have more later.
        label: label.filter(|label| classes.is_none_or(|classes| classes.name != label.name)).map(name),
        scores: match (scores, scores_by_class(all)) {
            (Some(field), None) => ScoreFields::One(name(field)),
            (Some(field), Some(_)) if !field.is_lone() => ScoreFields::One(name(field)),
            (_, Some(by_class)) => ScoreFields::ByClass(by_class),
            (None, None) => ScoreFields::None,
        },
        classes: classes.map(name),
    }
}

/// The first of these fields, if they all tell one decision, as a class's name and its number do.
fn one_decision<'a>(fields: &[&'a Field<'a>]) -> Option<&'a Field<'a>> {
    let varying = only(fields, |field| !field.is_constant());
    let Some((first, others)) = varying.split_first() else { return fields.first().copied() };
    others.iter().all(|other| go_together(first.labels(), other.labels())).then_some(first)
}

/// Whether each value of one list always stands beside the same value of the other.
fn go_together<A: Eq + Hash, B: Eq + Hash>(one: &[A], other: &[B]) -> bool {
    let pairs = one.iter().zip(other).collect::<HashSet<_>>().len();
    pairs == distinct(one) && pairs == distinct(other)
}

fn distinct<T: Eq + Hash>(values: &[T]) -> usize {
    values.iter().collect::<HashSet<_>>().len()
}

/// The one field that holds the scores, if any does. It is an error if several might.
fn find_scores<'a>(fields: &[&'a Field<'a>], hints: &Hints) -> Result<Option<&'a Field<'a>>, ()> {
    let mut named = in_order(fields, SCORES, |field| field.scores.is_some());
    named.sort_by_key(|field| field.is_lone());
    if named.first().is_some_and(|field| !field.is_lone()) {
        return Ok(Some(named[0]));
    }
    let is_listed = |field: &Field| field_names::rank(CLASS_LISTS, field.name).is_some();
    let mut lists = only(fields, |field| field.scores.is_some() && !field.is_lone() && !is_listed(field));
    let fits_the_classes = |field: &Field| hints.class_count().is_none_or(|count| field.width() == count);
    let is_distribution = |field: &Field| field.scores().iter().all(adds_up_to_one);
    // Beside another answer, a list of unlisted name must look like scores.
    if lists.len() > 1 || !named.is_empty() {
        let was_in_doubt = lists.len() > 1 && named.is_empty();
        lists.retain(|field| fits_the_classes(field));
        if lists.len() > 1 || !named.is_empty() {
            lists.retain(|field| is_distribution(field));
        }
        if was_in_doubt && lists.len() != 1 {
            return Err(());
        }
    }
    if let Some(field) = lists.first().or(named.first()) {
        return Ok(Some(field));
    }
    if scores_by_class(fields).is_some() {
        return Ok(None);
    }
    let mut fractions =
        only(fields, |field| field.scores.is_some() && (field.labels.is_none() || field.is_named_as_score()));
    fractions.retain(|field| field.is_lone());
    if fractions.len() > 1 {
        fractions.retain(|field| !field.is_constant());
        if fractions.len() != 1 {
            return Err(());
        }
    }
    Ok(fractions.pop())
}

/// Fields such as `prob_yes` and `prob_no`, each with its class.
fn scores_by_class(fields: &[&Field]) -> Option<Vec<(String, String)>> {
    let lone = fields.iter().filter(|field| field.scores.is_some() && field.is_lone());
    let by_class: Vec<(String, String)> = lone
        .filter_map(|field| Some((field.name.into(), field_names::class_in(field.name)?.into())))
        .collect();
    (by_class.len() > 1).then_some(by_class)
}

/// The list that has a class for each of the `scores`. `rank` orders the names that may be taken.
fn class_list_of<'a>(
    scores: &Field,
    fields: &[&'a Field<'a>],
    rank: impl Fn(&str) -> Option<usize>,
) -> Option<&'a Field<'a>> {
    let fits = |field: &Field| {
        let mut pairs = field.values.iter().zip(scores.scores());
        pairs.all(|(list, scores)| class_list(list).is_some_and(|names| names.len() == scores.scores.len()))
    };
    // Under v2 a label is a list of one too. Only a ranking has its scores under a plural name.
    let is_ranking = !scores.is_lone() || scores.name.ends_with('s');
    let lists = fields.iter().filter(|field| is_ranking && field.name != scores.name && fits(field));
    lists
        .filter_map(|field| Some((rank(field.name)?, *field)))
        .min_by_key(|&(rank, _)| rank)
        .map(|(_, field)| field)
}

/// Every reading that the fields' values allow.
fn choices(fields: &[&Field]) -> Vec<Paths> {
    let path = |field: &Field| Some(vec![field.name.to_owned()]);
    let mut choices = Vec::new();
    let scored =
        only(fields, |field| field.scores.is_some() && (field.labels.is_none() || field.is_named_as_score()));
    for label in only(fields, |field| field.labels.is_some() && !field.is_named_as_score()) {
        let scores = if let [only] = scored[..] { path(only) } else { None };
        choices.push(Paths { label: path(label), scores, classes: None });
    }
    for scores in scored {
        if let Some(classes) = class_list_of(scores, fields, |_| Some(0)) {
            choices.push(Paths { label: None, scores: path(scores), classes: path(classes) });
        }
        choices.push(Paths { scores: path(scores), ..Paths::default() });
    }
    if fields.iter().all(|field| field.scores.is_some() && field.is_lone()) {
        choices.push(Paths { scores: Some(Vec::new()), ..Paths::default() });
    }
    choices
}

/// The readings to choose among, once a reply has disproved the one that the `first` reply suggested.
pub fn choices_after(first: &Value, disproving: &Value) -> Vec<Paths> {
    let objects = [unwrapped(first), unwrapped(disproving)];
    choices(&Vec::from_iter(&fields_of(&objects)))
}

fn adds_up_to_one(prediction: &Prediction) -> bool {
    let scores = &prediction.scores;
    scores.iter().all(|score| *score >= 0.0) && (scores.iter().sum::<f64>() - 1.0).abs() <= SUM_SLACK
}

fn only<'a>(fields: &[&'a Field<'a>], test: impl Fn(&Field) -> bool) -> Vec<&'a Field<'a>> {
    fields.iter().copied().filter(|field| test(field)).collect()
}

/// Those that pass `test` and have one of `names`, in the order of the names.
fn in_order<'a>(
    fields: &[&'a Field<'a>],
    names: &[&str],
    test: impl Fn(&Field) -> bool,
) -> Vec<&'a Field<'a>> {
    let mut named = only(fields, |field| field_names::rank(names, field.name).is_some() && test(field));
    named.sort_by_key(|field| field_names::rank(names, field.name));
    named
}

impl Field<'_> {
    fn labels(&self) -> &[String] {
        self.labels.as_deref().unwrap_or_default()
    }

    fn scores(&self) -> &[Prediction] {
        self.scores.as_deref().unwrap_or_default()
    }

    /// The most scores that it has for an input.
    fn width(&self) -> usize {
        self.scores().iter().map(|each| each.scores.len()).max().unwrap_or(0)
    }

    fn is_lone(&self) -> bool {
        self.width() == 1
    }

    fn is_constant(&self) -> bool {
        self.values.iter().all(|value| *value == self.values[0])
    }

    fn is_named_as_score(&self) -> bool {
        let is_listed = field_names::rank(SCORES, self.name).is_some();
        self.scores.is_some() && (is_listed || field_names::class_in(self.name).is_some())
    }

    fn is_ranked(&self) -> bool {
        !self.is_lone() && self.scores().iter().all(|each| each.scores.is_sorted_by(|a, b| a >= b))
    }

    /// Whether its values all differ, and are too many for the classes.
    fn is_identifier(&self, scores: Option<&Field>, hints: &Hints) -> bool {
        let count = self.labels().len();
        let classes = scores.filter(|scores| !scores.is_lone()).map(Field::width).max(hints.class_count());
        count >= ENOUGH_TO_SHOW_IDENTIFIERS
            && distinct(self.labels()) == count
            && classes.is_some_and(|classes| classes < count)
    }

    /// Whether its values are known classes, or follow from the `scores`.
    fn is_borne_out(&self, scores: Option<&Field>, hints: &Hints) -> bool {
        let labels = self.labels();
        let scores = scores.map_or(&[][..], Field::scores);
        let decision = |each: &Prediction| match each.scores[..] {
            [second] => usize::from(second >= 0.5),
            _ => argmax(&each.scores_as_f32()),
        };
        let decisions: Vec<usize> = scores.iter().map(decision).collect();
        let are_classes = labels.iter().all(|label| hints.names_a_class(label));
        if self.is_constant() {
            // A flag that is always 1 would pass for a class by its value alone.
            let is_text = unwrapped(self.values[0]).is_string();
            return are_classes
                && (is_text || decisions.iter().all(|decision| decision.to_string() == labels[0]));
        }
        are_classes || (!decisions.is_empty() && go_together(labels, &decisions))
    }
}
