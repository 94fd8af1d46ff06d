//! The readings that the user may choose among, where the first replies allow several.

use serde_json::Value;

use super::Hints;
use super::field::{Field, fields_of, only};
use super::prediction::unwrapped;

/// One reading, as the user would state it. Each path lists the fields that lead from an input's value to the part.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    pub label: Option<Vec<String>>,
    pub scores: Option<Vec<String>>,
    pub classes: Option<Vec<String>>,
}

impl Paths {
    /// The same, as seen from the object that has all this in `field`.
    pub fn under(mut self, field: &str) -> Self {
        for path in [&mut self.label, &mut self.scores, &mut self.classes].into_iter().flatten() {
            path.insert(0, field.into());
        }
        self
    }
}

/// Every reading that the fields' values allow.
pub fn choices(fields: &[&Field], hints: &Hints) -> Vec<Paths> {
    let path = |field: &Field| Some(vec![field.name.to_owned()]);
    let mut all = Vec::new();
    let scored = only(fields, |field| field.may_be_scores());
    for label in only(fields, |field| field.may_be_label()) {
        let scores = if let [only] = scored[..] { path(only) } else { None };
        all.push(Paths { label: path(label), scores, classes: None });
    }
    for scores in scored {
        if let Some(classes) = scores.class_list_in(fields, |_| Some(0)) {
            all.push(Paths { label: None, scores: path(scores), classes: path(classes) });
        }
        if !scores.is_confidence() {
            all.push(Paths { scores: path(scores), ..Paths::default() });
        }
    }
    if fields.len() > 1 && fields.iter().all(|field| field.is_lone() && !field.is_confidence()) {
        all.push(Paths { scores: Some(Vec::new()), ..Paths::default() });
    }
    for object in only(fields, |field| field.is_object() && field.scores.is_none()) {
        let inner = fields_of(&object.objects(), hints);
        all.extend(choices(&Vec::from_iter(&inner), hints).into_iter().map(|paths| paths.under(object.name)));
    }
    all
}

/// The readings to choose among, once a reply has disproved the one that the `first` reply suggested.
pub fn choices_after(first: &Value, disproving: &Value, hints: &Hints) -> Vec<Paths> {
    let objects = [unwrapped(first), unwrapped(disproving)];
    choices(&Vec::from_iter(&fields_of(&objects, hints)), hints)
}
