//! Fields that do not depend on the input, such as timings and trace ids. Asking twice shows them.

use serde_json::Value;

use super::field_names;
use super::prediction::unwrapped;

/// A volatile field differs between two replies to one input by at least this share of what it does between inputs.
/// A score with a little noise stays under it.
const LEAST_SHARE: f64 = 0.25;

/// The unlisted names, at any depth, of such fields. `first` and `again` are replies to the same inputs.
pub fn volatile_fields(first: &[&Value], again: &[&Value]) -> Vec<String> {
    fn column<'a>(objects: &[&'a Value], name: &str) -> Vec<&'a Value> {
        objects.iter().map(|object| unwrapped(&unwrapped(object)[name])).collect()
    }
    let example = first.first().and_then(|value| unwrapped(value).as_object());
    let mut volatile = Vec::new();
    for name in example.into_iter().flat_map(|object| object.keys()) {
        let (first, again) = (column(first, name), column(again, name));
        let between_replies: f64 = first.iter().zip(&again).map(|(a, b)| distance(a, b)).sum();
        let between_inputs: f64 = first.windows(2).map(|pair| distance(pair[0], pair[1])).sum();
        if first[0].is_object() {
            volatile.extend(volatile_fields(&first, &again));
        } else if between_replies > LEAST_SHARE * between_inputs && !field_names::is_listed(name) {
            volatile.push(name.clone());
        }
    }
    volatile
}

fn distance(one: &Value, other: &Value) -> f64 {
    match (one, other, one.as_f64().zip(other.as_f64())) {
        (.., Some((one, other))) => (one - other).abs(),
        (Value::Array(one), Value::Array(other), _) => {
            one.iter().zip(other).map(|(a, b)| distance(a, b)).sum()
        }
        _ => f64::from(u8::from(one != other)),
    }
}
