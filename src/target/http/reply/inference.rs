//! Finding the one reading that a service's first replies allow.
//!
//! A field is taken for the label or the scores if its name is listed, if nothing else could be, or if its values
//! bear that out. Where that leaves several readings, the user must choose.

use serde_json::Value;

use super::Hints;
use super::choices::{Paths, choices};
use super::field::{Field, are_probabilities_as_text, fields_of, go_together, is_from_class_to_score, only};
use super::field_names::{self, CLASS_LISTS, LABELS, MAY_HOLD_CLASSES};
use super::prediction::{Prediction, holds_null, json_label, unwrapped};
use super::reading::{Reading, ScoreFields, is_error};

/// The replies have several readings, or none.
#[derive(Debug, Default)]
pub struct Unclear {
    pub choices: Vec<Paths>,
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

    if answers.iter().all(|value| !value.is_object() || json_label(value).is_some()) {
        return if fewest_nulls > 0 { Ok(None) } else { without_fields(&answers, hints).map(Some) };
    }
    answers.retain(|value| value.is_object());
    if is_from_class_to_score(&answers, hints) {
        return Ok(Some(Reading::Whole));
    }
    let fields = fields_of(&answers, hints);
    let all: Vec<&Field> = fields.iter().collect();
    let candidates =
        if all.len() == 1 && fewest_nulls == 0 { all.clone() } else { answer_fields(&all, hints) };
    if candidates.is_empty() && fewest_nulls > 0 {
        return Ok(None);
    }
    match from_fields(&candidates, hints)? {
        Some(reading) => Ok(Some(reading)),
        None => Err(Unclear { choices: choices(&all, hints) }),
    }
}

/// For values that are texts, numbers or lists.
fn without_fields(answers: &[&Value], hints: &Hints) -> Result<Reading, Unclear> {
    if are_probabilities_as_text(answers, hints) {
        return Ok(Reading::Scores);
    }
    let read_all = |reading: &Reading| -> Option<Vec<Prediction>> {
        answers.iter().map(|value| reading.apply(value).ok().flatten()).collect()
    };
    let Some(labelled) = read_all(&Reading::LabelFirst) else {
        return Reading::Whole.apply(answers[0]).map(|_| Reading::Whole).map_err(|_| Unclear::default());
    };
    let Some(as_scores) = read_all(&Reading::Whole) else { return Ok(Reading::LabelFirst) };

    // `[1, 0.98]` is a label and its score, but `[1, 1e-12]` and `[3, 7]` are two scores.
    let after_label = || labelled.iter().flat_map(|each| &each.scores);
    let add_up_exactly = as_scores.iter().all(|each| (each.scores.iter().sum::<f64>() - 1.0).abs() < 1e-4);
    let label_varies = labelled.iter().any(|each| each.label != labelled[0].label);
    let is_one_probability = labelled.iter().all(|each| matches!(each.scores[..], [0.0..=1.0]));
    if add_up_exactly || after_label().all(|score| score.fract() == 0.0) {
        Ok(Reading::Whole)
    } else if is_one_probability || (label_varies && labelled.iter().all(Prediction::adds_up_to_one)) {
        Ok(Reading::LabelFirst)
    } else if label_varies && !as_scores.iter().all(Prediction::adds_up_to_one) {
        Err(Unclear::default())
    } else {
        Ok(Reading::Whole)
    }
}

/// All but those that are known to be no answer.
fn answer_fields<'a>(all: &[&'a Field<'a>], hints: &Hints) -> Vec<&'a Field<'a>> {
    let is_other = |field: &Field| field_names::is_no_answer(field.name) && !field.is_distribution();
    let plain = only(all, |field| !is_other(field) && !hints.is_volatile(field.name));
    let scores_each_class = plain.iter().any(|field| field.width() > 1);
    let lacks_label = matches!(plain[..], [field] if field.is_confidence());
    // An `index` or an `id` may be the class's, and not the row's.
    let holds_classes = |field: &Field| match field.labels {
        None => scores_each_class && field.width() > 1,
        Some(_) if scores_each_class => false,
        Some(_) if field.is_constant() => lacks_label,
        Some(_) => !field.counts_up() && (lacks_label || field.repeats()),
    };
    only(all, |field| {
        plain.iter().any(|plain| plain.name == field.name)
            || (field_names::rank(MAY_HOLD_CLASSES, field.name).is_some() && holds_classes(field))
    })
}

/// `None` if the fields allow several readings, or none.
fn from_fields(fields: &[&Field], hints: &Hints) -> Result<Option<Reading>, Unclear> {
    if let [field] = fields {
        return within(field, hints);
    }
    let mut named =
        only(fields, |field| field.labels.is_some() && field_names::rank(LABELS, field.name).is_some());
    named.sort_by_key(|field| field_names::rank(LABELS, field.name));
    let others = only(fields, |field| !named.iter().any(|label| label.name == field.name));
    let scores = find_scores(&others, fields, hints).unwrap_or(None);

    // A `label` that never varies may be the model's own name.
    let are_outdone = named.iter().all(|field| field.is_constant() && !field.holds_known_classes(hints))
        && others
            .iter()
            .any(|field| field.may_be_label() && !field.is_constant() && field.is_borne_out(scores, hints));
    if named.is_empty() || are_outdone {
        return from_unlisted_fields(&others, hints);
    }
    // The labels are enough, so scores that are in doubt are left out.
    Ok(one_decision(&named, hints).map(|label| labelled_reading(label, scores, fields, hints)))
}

/// For fields among which no name gives the label away.
fn from_unlisted_fields(fields: &[&Field], hints: &Hints) -> Result<Option<Reading>, Unclear> {
    let found = find_scores(fields, fields, hints);
    let scores = found.unwrap_or(None);
    if let Some(scores) = scores
        && scores.is_ranked()
        && listed_classes(scores, fields).is_none()
        && scores.class_list_in(fields, |_| Some(0)).is_some()
    {
        return Ok(None);
    }
    let labels = only(fields, |field| field.may_be_label() && !field.is_identifier(scores, hints));
    let borne_out =
        only(&labels, |field| field.is_borne_out(scores, hints) && (found.is_ok() || !field.is_constant()));
    if let Some(label) = one_decision(&borne_out, hints) {
        return Ok(Some(labelled_reading(label, scores, fields, hints)));
    }
    if found.is_err() {
        return Ok(None);
    }

    let varying = only(&labels, |field| !field.is_constant());
    let mut objects = only(fields, |field| field.is_object() && field.scores.is_none());
    let names_an_answer = |field: &Field| {
        fields_of(&field.objects(), hints).iter().any(|inner| field_names::is_answer(inner.name))
    };
    let has_nested_answer = objects.iter().any(|field| names_an_answer(field));
    objects.retain(|field| !has_nested_answer || names_an_answer(field));
    let is_confidence = scores.is_some_and(Field::is_confidence);
    let is_weak =
        scores.is_some_and(|field| field.is_lone() && (is_confidence || !field.is_named_as_score()));
    let has_scores = scores.is_some() || scores_by_class(fields).is_some();

    let reading = match (&varying[..], &objects[..]) {
        ([], [object]) if has_nested_answer && is_weak && scores.is_some_and(Field::is_constant) => {
            within(object, hints)?
        }
        _ if has_nested_answer && is_weak => None,
        ([], _) if has_scores => Some(fields_reading(None, scores, fields)),
        ([label], []) if is_confidence => Some(fields_reading(Some(label), scores, fields)),
        ([field], []) | ([], [field]) if !has_scores => within(field, hints)?,
        _ => None,
    };
    let constants = only(&labels, |field| field.is_constant());
    if constants.is_empty() {
        return Ok(reading);
    }
    let constants = constants.iter().map(|field| (field.name.to_owned(), field.values[0].clone())).collect();
    Ok(reading.map(|reading| Reading::WhileConstant(constants, Box::new(reading))))
}

fn within(field: &Field, hints: &Hints) -> Result<Option<Reading>, Unclear> {
    match infer_reading(&field.values, hints) {
        Ok(inner) => Ok(Some(Reading::Within(field.name.into(), Box::new(inner.unwrap_or(Reading::Whole))))),
        Err(Unclear { choices }) => {
            Err(Unclear { choices: choices.into_iter().map(|paths| paths.under(field.name)).collect() })
        }
    }
}

/// A lone number of unlisted name is no score beside a label, unless the user says that there are scores.
fn labelled_reading(label: &Field, scores: Option<&Field>, all: &[&Field], hints: &Hints) -> Reading {
    let scores = scores.filter(|field| field.is_named_as_score() || !field.is_lone() || hints.kind.is_some());
    fields_reading(Some(label), scores, all)
}

fn fields_reading(label: Option<&Field>, scores: Option<&Field>, all: &[&Field]) -> Reading {
    let classes = scores.and_then(|scores| listed_classes(scores, all));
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

fn listed_classes<'a>(scores: &Field<'a>, fields: &[&'a Field<'a>]) -> Option<&'a Field<'a>> {
    scores.class_list_in(fields, |name| field_names::rank(CLASS_LISTS, name))
}

/// One of these fields, if they all tell one decision, as a class's name and its number do.
fn one_decision<'a>(fields: &[&'a Field<'a>], hints: &Hints) -> Option<&'a Field<'a>> {
    let varying = only(fields, |field| !field.is_constant());
    if !varying.iter().all(|other| go_together(varying[0].labels(), other.labels())) {
        return None;
    }
    let fields = if varying.is_empty() { fields } else { &varying };
    fields.iter().find(|field| field.holds_known_classes(hints)).or(fields.first()).copied()
}

/// The one of `fields` that holds the scores, if any does. It is an error if that is in doubt.
/// `all` has the fields that may hold the label too.
fn find_scores<'a>(
    fields: &[&'a Field<'a>],
    all: &[&Field],
    hints: &Hints,
) -> Result<Option<&'a Field<'a>>, ()> {
    let mut named = only(fields, |field| field.rank_as_score().is_some());
    named.sort_by_key(|field| (field.is_lone(), field.rank_as_score()));
    if named.first().is_some_and(|field| !field.is_lone()) {
        return Ok(Some(named[0]));
    }

    // Embeddings, attributions and echoed inputs are lists of numbers too.
    let lists =
        only(fields, |field| field.width() > 1 && field_names::rank(CLASS_LISTS, field.name).is_none());
    let fitting = only(&lists, |list| hints.class_count().is_none_or(|count| list.width() == count));
    let is_borne_out = |list: &Field| {
        list.is_distribution() || all.iter().any(|label| label.repeats() && label.follows_from(list))
    };
    if let [list] = only(&fitting, is_borne_out)[..] {
        return Ok(Some(list));
    }
    if let Some(lone) = named.first() {
        return Ok(Some(lone));
    }
    if scores_by_class(fields).is_some() {
        return Ok(None);
    }
    if let Some(first) = lists.first() {
        let is_rival = |field: &&Field| {
            let may_answer =
                field.labels.is_some() || field.is_lone() || (field.is_object() && field.scores.is_none());
            let is_named = field_names::is_answer(field.name);
            may_answer && (is_named || !field.is_constant()) && !field.is_identifier(Some(first), hints)
        };
        return match (&lists[..], &fitting[..]) {
            ([list], _) if list.is_distribution() || list.is_object() => Ok(Some(list)),
            ([list], _) | (_, [list]) if !all.iter().any(is_rival) => Ok(Some(list)),
            _ => Err(()),
        };
    }

    let mut fractions = only(fields, |field| field.may_be_scores() && field.is_lone());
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
    let lone = fields.iter().filter(|field| field.is_lone());
    let by_class: Vec<(String, String)> = lone
        .filter_map(|field| Some((field.name.into(), field_names::class_in(field.name)?.into())))
        .collect();
    (by_class.len() > 1).then_some(by_class)
}
