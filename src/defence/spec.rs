//! A defence as the user types it, such as `top:1+noise:0.1`.

use std::fmt::{self, Display};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::names;
use crate::{Error, Result};

pub const NONE: &str = "none";

const FORMS: &str = "\
A defence is one of these, or several joined by +. What stands in brackets may be left out.
On scores, with --answers scores:
  label                           the label alone
  top:K                           the K highest scores, for K below the number of classes
  round:D                         D decimals, from 0 to 7
  cutoff:P                        no score below P, which is above 0 and at most 1
  noise:S[:keyed]                 Gaussian noise of deviation S, above 0 and at most 1
  reverse-sigmoid[:BETA[:GAMMA]]  each above 0 and at most 10
  mad[:E], modelguard-w[:E], modelguard-s[:E]
                                  scores moved by at most E, which is above 0 and at most 2
On the explanations of a table:
  no-explanations                 none at all
  fewer:K                         at most K a query, for K below --k
  one-sided[:CLASS]               only for rows that get one class
  push:F                          numbers changed 1 + F times as far, for F above 0 and at most 100
  jitter:S                        noise of S times a number's range, above 0 and at most 1
  no-training-rows                made without --train-data";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Defence {
    typed: String,
    /// Each kind works in the order typed.
    pub(super) filters: Vec<Filter>,
    pub(super) curbs: Vec<Curb>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Label,
    Top(usize),
    Round(i32),
    Cutoff(f32),
    Noise { deviation: f64, is_keyed: bool },
    ReverseSigmoid { beta: f64, gamma: f64 },
    Mad(f64),
    ModelGuardW(f64),
    ModelGuardS(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Curb {
    Withhold,
    Fewer(usize),
    OneSided(Option<String>),
    Push(f64),
    Jitter(f64),
    NoTrainingRows,
}

impl Default for Defence {
    fn default() -> Self {
        Self { typed: NONE.into(), filters: Vec::new(), curbs: Vec::new() }
    }
}

impl Defence {
    pub fn parse(typed: &str) -> Result<Self, String> {
        let mut defence = Self { typed: typed.into(), ..Self::default() };
        if !typed.trim().eq_ignore_ascii_case(NONE) {
            for part in parts(typed) {
                defence.add(part).map_err(|cause| format!("{part:?} {cause}.\n{FORMS}"))?;
            }
        }
        Ok(defence)
    }

    fn add(&mut self, part: &str) -> Result<(), &'static str> {
        let (name, rest) =
            part.split_once(':').map_or((part, None), |(name, rest)| (name, Some(rest.trim())));
        let values: Vec<&str> = rest.iter().flat_map(|rest| rest.split(':')).map(str::trim).collect();
        let whole = |at: usize, least: usize, most: usize| {
            let value = values[at].parse().ok().filter(|value| (least..=most).contains(value));
            value.ok_or("needs a whole number in its range")
        };
        let amount = |at: usize, most: f64| {
            let value = values[at].parse().ok().filter(|&value| value > 0.0 && value <= most);
            value.ok_or("needs a number in its range")
        };
        let or = |default: f64, at: usize, most: f64| {
            if at < values.len() { amount(at, most) } else { Ok(default) }
        };
        let (filters, curbs) = (&mut self.filters, &mut self.curbs);
        match (name.trim().to_lowercase().replace('_', "-").as_str(), &values[..]) {
            ("label", []) => push(filters, Filter::Label),
            ("top", [_]) => push(filters, Filter::Top(whole(0, 1, usize::MAX)?)),
            ("round", [_]) => push(filters, Filter::Round(whole(0, 0, 7)? as i32)),
            ("cutoff", [_]) => push(filters, Filter::Cutoff(amount(0, 1.0)? as f32)),
            ("noise", [_] | [_, "fresh" | "keyed"]) => push(
                filters,
                Filter::Noise { deviation: amount(0, 1.0)?, is_keyed: values.contains(&"keyed") },
            ),
            ("reverse-sigmoid", [] | [_] | [_, _]) => {
                push(filters, Filter::ReverseSigmoid { beta: or(1.0, 0, 10.0)?, gamma: or(0.1, 1, 10.0)? })
            }
            ("mad", [] | [_]) => push(filters, Filter::Mad(or(0.5, 0, 2.0)?)),
            ("modelguard-w", [] | [_]) => push(filters, Filter::ModelGuardW(or(1.0, 0, 2.0)?)),
            ("modelguard-s", [] | [_]) => push(filters, Filter::ModelGuardS(or(1.0, 0, 2.0)?)),
            ("no-explanations", []) => push(curbs, Curb::Withhold),
            ("fewer", [_]) => push(curbs, Curb::Fewer(whole(0, 1, usize::MAX)?)),
            ("one-sided", _) if rest != Some("") => push(curbs, Curb::OneSided(rest.map(String::from))),
            ("push", [_]) => push(curbs, Curb::Push(amount(0, 100.0)?)),
            ("jitter", [_]) => push(curbs, Curb::Jitter(amount(0, 1.0)?)),
            ("no-training-rows", []) => push(curbs, Curb::NoTrainingRows),
            _ => Err("is not one of the valid forms"),
        }
    }

    pub fn is_none(&self) -> bool {
        !self.is_on_scores() && !self.is_on_explanations()
    }

    pub fn is_on_scores(&self) -> bool {
        !self.filters.is_empty()
    }

    pub fn is_on_explanations(&self) -> bool {
        !self.curbs.is_empty()
    }

    /// Whether the scores that are left say no more than the label.
    pub fn hides_scores(&self) -> bool {
        self.filters.last() == Some(&Filter::Label)
    }

    pub fn withholds_explanations(&self) -> bool {
        self.curbs.contains(&Curb::Withhold)
    }

    pub fn withholds_training_rows(&self) -> bool {
        self.curbs.contains(&Curb::NoTrainingRows)
    }

    /// Whether it changes counterfactuals, and so asks the target about them again.
    pub fn moves_counterfactuals(&self) -> bool {
        self.curbs.iter().any(|curb| matches!(curb, Curb::Push(_) | Curb::Jitter(_)))
    }

    /// The part that a caller would notice who sees only some of each answer. Equal parts have equal text.
    pub fn as_seen(&self, sees_scores: bool, sees_explanations: bool) -> Self {
        let may_change_label = |filter: &Filter| {
            matches!(filter, Filter::Noise { .. } | Filter::ReverseSigmoid { .. } | Filter::Mad(_))
        };
        let noticed = sees_scores || self.filters.iter().any(may_change_label);
        let filters = if noticed { self.filters.clone() } else { Vec::new() };
        let curbs = if sees_explanations { self.curbs.clone() } else { Vec::new() };
        Self { typed: format!("{filters:?}{curbs:?}"), filters, curbs }
    }

    /// Refuses what does nothing to an explainer that gives `k` counterfactuals a query.
    pub fn check_count(&self, k: Option<usize>) -> Result<()> {
        match k.filter(|&k| self.curbs.iter().any(|curb| matches!(*curb, Curb::Fewer(most) if most >= k))) {
            Some(k) => Err(self.meaningless(format_args!("the explainer gives only {k} a query; raise --k"))),
            None => Ok(()),
        }
    }

    /// Refuses what does not suit a target with these classes.
    pub fn check_classes(&self, classes: &[String]) -> Result<()> {
        if self.filters.iter().any(|filter| matches!(*filter, Filter::Top(count) if count >= classes.len())) {
            return Err(self.meaningless(format_args!("the target has only {} classes", classes.len())));
        }
        for curb in &self.curbs {
            if let Curb::OneSided(Some(class)) = curb
                && names::find_level(classes, class).is_none()
            {
                return Err(
                    self.meaningless(format_args!("the target's classes are {}", names::list(classes)))
                );
            }
        }
        Ok(())
    }

    pub fn meaningless(&self, cause: impl Display) -> Error {
        Error::Input(format!("the defence {:?} does not apply: {cause}.\n{FORMS}", self.typed))
    }
}

/// Splits at each `+` that a word follows, since a class may be called `A+` or `65+`.
fn parts(typed: &str) -> Vec<&str> {
    let joins = |&at: &usize| typed[at + 1..].trim_start().starts_with(char::is_alphabetic);
    let mut starts: Vec<usize> = typed.match_indices('+').map(|(at, _)| at).filter(joins).collect();
    starts.push(typed.len());
    let mut start = 0;
    starts.into_iter().map(|end| typed[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}

fn push<T>(parts: &mut Vec<T>, part: T) -> Result<(), &'static str> {
    if parts.iter().any(|earlier| discriminant(earlier) == discriminant(&part)) {
        return Err("is the second of its kind; to compare the two, give each its own --defence");
    }
    parts.push(part);
    Ok(())
}

impl TryFrom<Value> for Defence {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Self::parse(&value.as_str().map_or_else(|| value.to_string(), String::from))
    }
}

impl From<Defence> for String {
    fn from(defence: Defence) -> Self {
        defence.typed
    }
}

impl Display for Defence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.typed.fmt(out)
    }
}
