//! Finding one part of what a service says of an input: the output that the user named, or a regressor's number.

use serde_json::Value;

use super::field_names::{self, MAY_HOLD_CLASSES};
use super::prediction::{class_and_score, number, unwrapped};
use super::reading::is_error;
use crate::target::decision::find_output;

/// The parts of a value, each with its name: an object's fields, a ranking's classes, or a list's positions.
fn parts(value: &Value) -> Vec<(String, Value)> {
    match unwrapped(value) {
        Value::Object(fields) => fields.iter().map(|(name, part)| (name.clone(), part.clone())).collect(),
        Value::Array(items) => {
            let is_ranking = items.iter().all(|item| item.is_object() || item[0].is_string());
            let ranking: Option<Vec<_>> = items.iter().map(class_and_score).collect();
            match ranking.filter(|_| is_ranking) {
                Some(mut ranking) => {
                    // A ranking's order differs from input to input.
                    ranking.sort_by(|a, b| a.0.cmp(&b.0));
                    ranking.into_iter().map(|(class, score)| (class, score.into())).collect()
                }
                None => items.iter().enumerate().map(|(at, item)| (at.to_string(), item.clone())).collect(),
            }
        }
        _ => Vec::new(),
    }
}

/// The part that `--output` names, at any depth. The error lists those that there are.
pub fn named_output(value: &Value, named: &str) -> Result<Value, Vec<String>> {
    if is_error(unwrapped(value)) {
        return Ok(Value::Null);
    }
    let (names, mut parts): (Vec<String>, Vec<Value>) = parts(value).into_iter().unzip();
    if let Some(position) = names.iter().position(|name| name == named) {
        return Ok(parts.swap_remove(position));
    }
    let nested = parts.iter().filter(|part| matches!(unwrapped(part), Value::Array(_) | Value::Object(_)));
    let mut within: Vec<_> = nested.map(|part| named_output(part, named)).collect();
    if within.len() > 1 {
        within.retain(Result::is_ok);
    }
    match (within.pop(), find_output(&names, named)) {
        (Some(only), _) if within.is_empty() => only,
        (_, Some(position)) => Ok(parts.swap_remove(position)),
        _ => Err(names),
    }
}

/// The names of the fields that lead to the one number in each of `values`, of which none is an error.
/// The error lists the parts that it may be.
pub fn fields_to_number(values: &[&Value]) -> Result<Vec<String>, Vec<String>> {
    let first = unwrapped(values[0]);
    let names: Vec<String> = parts(first).into_iter().map(|(name, _)| name).collect();
    if !first.is_object() {
        return if names.is_empty() { Ok(Vec::new()) } else { Err(names) };
    }
    let of_field = |name: &String| values.iter().map(|value| &unwrapped(value)[name]).collect::<Vec<_>>();
    let mut candidates = names.clone();
    if candidates.len() > 1 {
        // An `index` with a fraction numbers no row.
        let may_answer = |name: &String| {
            let has_fraction =
                of_field(name).into_iter().filter_map(number).any(|number| number.fract() != 0.0);
            !field_names::is_no_answer(name)
                || (has_fraction && field_names::rank(MAY_HOLD_CLASSES, name).is_some())
        };
        candidates.retain(|name| holds_a_number(&first[name]) && may_answer(name));
        // A number beside a label may be the confidence in that label, which is no quantity.
        if names.iter().any(|name| field_names::is_answer(name) && !candidates.contains(name)) {
            return Err(names);
        }
    }
    // A version or a threshold is the same for every input.
    let varies = |name: &String| of_field(name).iter().any(|value| **value != first[name]);
    if candidates.iter().any(varies) {
        candidates.retain(varies);
    }
    match &candidates[..] {
        [only] => Ok([vec![only.clone()], fields_to_number(&of_field(only))?].concat()),
        [] => Err(names),
        _ => Err(candidates),
    }
}

fn holds_a_number(value: &Value) -> bool {
    number(value).is_some()
        || parts(value).iter().any(|(_, part)| holds_a_number(part))
        || (value.is_array() && number(unwrapped(value)).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_output_is_found_by_its_name_or_position_at_any_depth() {
        let ranking = json!([{"label": "spam", "score": 0.9}, {"label": "rude", "score": 0.7}]);
        for (value, named, expected) in [
            (json!([0.25, 0.5]), "1", json!(0.5)),
            (json!({"id": "a", "scores": [[0.25, 0.5]]}), "1", json!(0.5)),
            (json!({"tags": {"spam": 0.9, "rude": 0.7}}), "rude", json!(0.7)),
            (json!({"price": 3.5, "days": 2}), "1", json!(2)),
            (ranking.clone(), "spam", json!(0.9)),
            (json!({"error": "no"}), "spam", Value::Null),
        ] {
            assert_eq!(named_output(&value, named), Ok(expected), "{value}");
        }
        assert_eq!(
            named_output(&json!({ "tags": ranking }), "kind"),
            Err(vec!["rude".into(), "spam".into()])
        );
    }

    #[test]
    fn a_number_is_taken_only_where_no_other_could_be_the_answer() {
        let fields = |values: [Value; 2]| fields_to_number(&values.each_ref());
        let priced = |price| json!({"unit": "EUR", "revision": 3, "result": {"price": [price]}});
        assert_eq!(fields([priced(1.5), priced(2.5)]), Ok(vec!["result".into(), "price".into()]));
        assert_eq!(fields([json!([7]), json!([8])]), Ok(Vec::new()));
        assert!(
            fields([0.9, 0.8].map(|confidence| json!({"label": "yes", "confidence": confidence}))).is_err()
        );
        assert!(fields([0.5, 1.5].map(|index| json!({"index": index, "band": index as u8}))).is_err());
        let bounds = |low: f64| json!({"low": low, "high": low + 1.0});
        assert_eq!(fields([bounds(1.0), bounds(2.0)]), Err(vec!["low".into(), "high".into()]));
        assert_eq!(fields([json!([1, 2]), json!([3, 4])]), Err(vec!["0".into(), "1".into()]));
    }
}
