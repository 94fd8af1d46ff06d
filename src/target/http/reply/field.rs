//! One field of a service's first replies, and what its values show of it.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::Value;

use super::Hints;
use super::field_names::{self, CONFIDENCES, PREDICTIONS, SCORES};
use super::prediction::{Prediction, json_label, number, unwrapped};
use super::reading::class_list;
use crate::support::numbers::argmax;

/// With fewer replies, values that all differ show no identifier.
const ENOUGH_TO_SHOW_IDENTIFIERS: usize = 8;

pub struct Field<'a> {
    pub name: &'a str,
    /// One for each reply.
    pub values: Vec<&'a Value>,
    /// Its values as labels, if all can be.
    pub labels: Option<Vec<String>>,
    /// Its values as scores, if all can be.
    pub scores: Option<Vec<Prediction>>,
}

/// The fields that all of `objects` have a value in.
pub fn fields_of<'a>(objects: &[&'a Value], hints: &Hints) -> Vec<Field<'a>> {
    let field = |name: &'a String| {
        let values: Vec<&Value> = objects
            .iter()
            .map(|object| object.get(name).filter(|value| !value.is_null()))
            .collect::<Option<_>>()?;
        let labels: Option<_> = values.iter().map(|value| json_label(value)).collect();
        let labels = labels.filter(|_| !are_probabilities_as_text(&values, hints));
        let scores = values.iter().map(|value| Prediction::from_scores(value)).collect();
        let mut field = Field { name, values, labels, scores };
        // Timings and echoed inputs are objects of numbers too.
        if field.is_object()
            && field_names::rank(SCORES, name).is_none()
            && !is_from_class_to_score(&field.objects(), hints)
        {
            field.scores = None;
        }
        Some(field)
    };
    objects[0].as_object().into_iter().flat_map(|object| object.keys()).filter_map(field).collect()
}

/// Such as `"0.98"`, which would otherwise pass for a label.
pub fn are_probabilities_as_text(values: &[&Value], hints: &Hints) -> bool {
    let as_probability = |value: &&Value| {
        let value = unwrapped(value);
        let probability = number(value).filter(|number| (0.0..=1.0).contains(number))?;
        Some(probability.fract() != 0.0 && !hints.names_a_class(value.as_str()?))
    };
    let are_no_classes: Option<Vec<bool>> = values.iter().map(as_probability).collect();
    are_no_classes.is_some_and(|each| each.contains(&true))
}

/// A class may have any name, so the numbers decide wherever they can.
pub fn is_from_class_to_score(objects: &[&Value], hints: &Hints) -> bool {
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
    let names_vary = read.iter().any(|each| each.classes.len() < names.len());
    let names_scores = !names_vary && names.iter().all(|name| field_names::class_in(name).is_some());
    if names_scores || !all_numbers().all(|number| (0.0..=1.001).contains(number)) {
        return false;
    }
    let has_listed_name = names.iter().any(|name| field_names::is_listed(name));
    if read.iter().all(Prediction::adds_up_to_one) {
        return !has_listed_name || all_numbers().any(|number| number.fract() != 0.0);
    }
    if names_vary {
        // These are the top few.
        return !has_listed_name || read.iter().all(|each| each.scores.len() == read[0].scores.len());
    }
    // Scores need not add up. But no field may stand out as a decision, a threshold or a timing.
    let looks_like_scores = |name: &&String| {
        let values: Vec<&Value> = objects.iter().map(|object| unwrapped(&object[name])).collect();
        values.iter().any(|value| number(value).is_some_and(|number| number.fract() != 0.0))
            && (values.len() == 1 || values.iter().any(|value| *value != values[0]))
            && !hints.is_volatile(name)
    };
    let tops: Vec<_> = read.iter().map(Prediction::top_class).collect();
    !has_listed_name
        && names.iter().all(looks_like_scores)
        && read.iter().all(|each| each.scores.iter().sum::<f64>() >= 0.5)
        && (names.len() > 2 || distinct(&tops) > 1)
}

impl<'a> Field<'a> {
    pub fn labels(&self) -> &[String] {
        self.labels.as_deref().unwrap_or_default()
    }

    pub fn scores(&self) -> &[Prediction] {
        self.scores.as_deref().unwrap_or_default()
    }

    pub fn is_object(&self) -> bool {
        self.labels.is_none() && self.values.iter().all(|value| unwrapped(value).is_object())
    }

    pub fn objects(&self) -> Vec<&'a Value> {
        self.values.iter().map(|value| unwrapped(value)).collect()
    }

    /// The most scores that it has for an input.
    pub fn width(&self) -> usize {
        self.scores().iter().map(|each| each.scores.len()).max().unwrap_or(0)
    }

    pub fn is_lone(&self) -> bool {
        self.width() == 1
    }

    pub fn is_constant(&self) -> bool {
        self.values.iter().all(|value| *value == self.values[0])
    }

    pub fn is_distribution(&self) -> bool {
        self.width() > 1 && self.scores().iter().all(Prediction::adds_up_to_one)
    }

    pub fn is_ranked(&self) -> bool {
        !self.is_lone() && self.scores().iter().all(|each| each.scores.is_sorted_by(|a, b| a >= b))
    }

    /// Its place among the names for scores. A `prediction` that can be no label comes last.
    pub fn rank_as_score(&self) -> Option<usize> {
        self.scores.as_ref()?;
        let is_prediction = self.labels.is_none() && field_names::rank(PREDICTIONS, self.name).is_some();
        field_names::rank(SCORES, self.name).or(is_prediction.then_some(SCORES.len()))
    }

    pub fn is_named_as_score(&self) -> bool {
        self.rank_as_score().is_some()
            || (self.scores.is_some() && field_names::class_in(self.name).is_some())
    }

    /// A confidence is in some label, and no answer without it.
    pub fn is_confidence(&self) -> bool {
        self.is_lone() && field_names::rank(CONFIDENCES, self.name).is_some()
    }

    pub fn may_be_label(&self) -> bool {
        self.labels.is_some() && !self.is_named_as_score()
    }

    pub fn may_be_scores(&self) -> bool {
        self.scores.is_some() && !self.may_be_label()
    }

    pub fn repeats(&self) -> bool {
        distinct(self.labels()) < self.labels().len()
    }

    /// Whether it numbers the rows of each request.
    pub fn counts_up(&self) -> bool {
        let numbers: Option<Vec<i64>> = self.labels().iter().map(|label| label.parse().ok()).collect();
        let Some(numbers) = numbers else { return false };
        let period = distinct(&numbers);
        numbers
            .iter()
            .enumerate()
            .all(|(row, number)| number.checked_sub(numbers[0]) == Some((row % period) as i64))
    }

    /// Whether its values all differ, and are too many for the classes.
    pub fn is_identifier(&self, scores: Option<&Field>, hints: &Hints) -> bool {
        let count = self.labels().len();
        let classes = scores.filter(|scores| !scores.is_lone()).map(Field::width).max(hints.class_count());
        count >= ENOUGH_TO_SHOW_IDENTIFIERS
            && !self.repeats()
            && classes.is_some_and(|classes| classes < count)
    }

    pub fn holds_known_classes(&self, hints: &Hints) -> bool {
        self.labels.as_ref().is_some_and(|labels| labels.iter().all(|label| hints.names_a_class(label)))
    }

    /// Whether its values are known classes, or follow from the `scores`.
    pub fn is_borne_out(&self, scores: Option<&Field>, hints: &Hints) -> bool {
        if !self.is_constant() {
            return self.holds_known_classes(hints) || scores.is_some_and(|scores| self.follows_from(scores));
        }
        // A flag that is always 1 would pass for a class by its value alone.
        let is_text = unwrapped(self.values[0]).is_string();
        let decisions = scores.map(Field::decisions).unwrap_or_default();
        self.holds_known_classes(hints)
            && (is_text || decisions.iter().all(|decision| decision.to_string() == self.labels()[0]))
    }

    /// Whether its labels vary, and go with the top score or with one side of a threshold.
    pub fn follows_from(&self, scores: &Field) -> bool {
        let labels = self.labels();
        if distinct(labels) < 2 {
            return false;
        }
        if go_together(labels, &scores.decisions()) {
            return true;
        }
        let last_score = |row: usize| *scores.scores()[row].scores.last().expect("scores are not empty");
        let mut rows: Vec<usize> = (0..labels.len()).collect();
        rows.sort_by(|&a, &b| last_score(a).total_cmp(&last_score(b)));
        let sides: Vec<&[usize]> = rows.chunk_by(|&a, &b| labels[a] == labels[b]).collect();
        // A single row lies at one end by chance too often.
        scores.width() <= 2
            && matches!(sides[..], [low, high] if low.len() > 1 && high.len() > 1
                && last_score(low[low.len() - 1]) < last_score(high[0]))
    }

    /// The position of each top score.
    fn decisions(&self) -> Vec<usize> {
        let decision = |each: &Prediction| match each.scores[..] {
            [second] => usize::from(second >= 0.5),
            _ => argmax(&each.scores_as_f32()),
        };
        self.scores().iter().map(decision).collect()
    }

    /// The list among `fields` that has a class for each of its scores. `rank` orders the names that may be taken.
    pub fn class_list_in(
        &self,
        fields: &[&'a Field<'a>],
        rank: impl Fn(&str) -> Option<usize>,
    ) -> Option<&'a Field<'a>> {
        let fits = |field: &Field| {
            let mut pairs = field.values.iter().zip(self.scores());
            pairs.all(|(list, scores)| {
                class_list(list).is_some_and(|names| names.len() == scores.scores.len())
            })
        };
        // Under v2 a label is a list of one too. Only a ranking has its scores under a plural name.
        let is_ranking = !self.is_lone() || self.name.ends_with('s');
        let lists = fields.iter().filter(|field| is_ranking && field.name != self.name && fits(field));
        lists
            .filter_map(|field| Some((rank(field.name)?, *field)))
            .min_by_key(|&(rank, _)| rank)
            .map(|(_, field)| field)
    }
}

/// Whether each value of one list always stands beside the same value of the other.
pub fn go_together<A: Eq + Hash, B: Eq + Hash>(one: &[A], other: &[B]) -> bool {
    let pairs = one.iter().zip(other).collect::<HashSet<_>>().len();
    pairs == distinct(one) && pairs == distinct(other)
}

fn distinct<T: Eq + Hash>(values: &[T]) -> usize {
    values.iter().collect::<HashSet<_>>().len()
}

pub fn only<'a>(fields: &[&'a Field<'a>], test: impl Fn(&Field) -> bool) -> Vec<&'a Field<'a>> {
    fields.iter().copied().filter(|field| test(field)).collect()
}
