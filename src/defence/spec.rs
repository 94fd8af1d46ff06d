//! A defence as the user types it, such as `top:1+noise:0.1`.

use std::fmt::{self, Display};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::explanations::{self, ExplanationDefence};
use super::scores::{self, ScoreDefence};
use super::syntax::{self, Mistake, Part};
use crate::{Error, Result};

/// The name of having no defence.
pub const NONE: &str = "none";

/// Any number of defences on scores and on explanations. Each list works in the order typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Defence {
    typed: String,
    /// It works before the others.
    pub watermark: Option<Watermark>,
    pub(super) on_scores: Vec<ScoreDefence>,
    pub(super) on_explanations: Vec<ExplanationDefence>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watermark {
    /// `None` for that of the key.
    strength: Option<f64>,
}

const MARKS_USAGE: &str = "\
To prove copying, with either --answers:
  watermark[:S]                   a keyed tilt of S logits, or of S standard deviations of a regressor, at most 5
  dawn[:R]                        a wrong label for the share R of the inputs, at most 0.5";

impl Default for Defence {
    fn default() -> Self {
        Self { typed: NONE.into(), watermark: None, on_scores: Vec::new(), on_explanations: Vec::new() }
    }
}

impl Defence {
    pub fn parse(typed: &str) -> Result<Self, String> {
        let mut defence = Self { typed: typed.into(), ..Self::default() };
        if typed.trim().eq_ignore_ascii_case(NONE) {
            return Ok(defence);
        }
        for part in syntax::parts(typed) {
            defence.add(&part).map_err(|mistake| format!("{:?} {mistake}.\n{}", part.text, usage()))?;
        }
        Ok(defence)
    }

    fn add(&mut self, part: &Part) -> Result<(), Mistake> {
        if let ("watermark", [] | [_]) = (part.name.as_str(), &part.values[..]) {
            if self.is_on_scores() {
                return Err("must come once, and before any other defence on scores");
            }
            let strength = part.values.first().map(|value| syntax::positive(value, 5.0)).transpose()?;
            self.watermark = Some(Watermark { strength });
            Ok(())
        } else if let Some(defence) = ScoreDefence::parse(part)? {
            add_once(&mut self.on_scores, defence)
        } else if let Some(defence) = ExplanationDefence::parse(part)? {
            add_once(&mut self.on_explanations, defence)
        } else {
            Err("is not one of the valid forms")
        }
    }

    pub fn is_none(&self) -> bool {
        !self.is_on_scores() && !self.is_on_explanations()
    }

    pub fn is_on_scores(&self) -> bool {
        !self.on_scores.is_empty() || self.watermark.is_some()
    }

    pub fn watermark_strength(&self) -> Option<f64> {
        self.watermark?.strength
    }

    pub fn is_only_a_watermark(&self) -> bool {
        self.watermark.is_some() && self.on_scores.is_empty() && self.on_explanations.is_empty()
    }

    /// Whether it is there to prove copying. Such a defence works on labels too.
    pub fn leaves_a_mark(&self) -> bool {
        self.watermark.is_some() || self.dawn_rate().is_some()
    }

    pub fn dawn_rate(&self) -> Option<f64> {
        self.on_scores.iter().find_map(|defence| match *defence {
            ScoreDefence::Dawn { rate } => Some(rate),
            _ => None,
        })
    }

    /// Whether inputs that are nearly the same get changes that are independent.
    pub fn is_random(&self) -> bool {
        self.on_scores
            .iter()
            .any(|defence| matches!(defence, ScoreDefence::Noise { .. } | ScoreDefence::Dawn { .. }))
    }

    /// Whether asking about the very same input again averages all that away.
    pub fn varies_on_repeats(&self) -> bool {
        let is_fresh =
            |defence: &ScoreDefence| matches!(defence, ScoreDefence::Noise { is_keyed: false, .. });
        self.on_scores.iter().any(is_fresh) && self.dawn_rate().is_none()
    }

    /// The parts that a copier can run for itself, if there are any and the scores are not hidden.
    pub fn imitation(&self) -> Option<Self> {
        let on_scores: Vec<_> = self.on_scores.iter().filter_map(|defence| defence.imitation()).collect();
        (!on_scores.is_empty() && !self.hides_scores()).then(|| Self { on_scores, ..Self::default() })
    }

    pub fn is_on_explanations(&self) -> bool {
        !self.on_explanations.is_empty()
    }

    /// Whether the scores that are left say no more than the label.
    pub fn hides_scores(&self) -> bool {
        self.on_scores.last() == Some(&ScoreDefence::Label)
    }

    pub fn withholds_explanations(&self) -> bool {
        self.on_explanations.contains(&ExplanationDefence::Withhold)
    }

    pub fn withholds_training_rows(&self) -> bool {
        self.on_explanations.contains(&ExplanationDefence::NoTrainingRows)
    }

    /// Whether it changes counterfactuals, and so asks the target about them again.
    pub fn moves_counterfactuals(&self) -> bool {
        self.on_explanations.iter().any(ExplanationDefence::moves_counterfactuals)
    }

    /// What a caller would notice of the defence, who gets only some of each answer.
    ///
    /// Two defences that look alike to that caller give the same text here, however they were typed.
    pub fn as_seen(&self, sees_scores: bool, sees_explanations: bool) -> Self {
        let notices_scores = sees_scores || self.on_scores.iter().any(ScoreDefence::may_change_label);
        let on_scores = if notices_scores { self.on_scores.clone() } else { Vec::new() };
        let on_explanations = if sees_explanations { self.on_explanations.clone() } else { Vec::new() };
        let watermark = self.watermark;
        Self {
            typed: format!("{watermark:?}{on_scores:?}{on_explanations:?}"),
            watermark,
            on_scores,
            on_explanations,
        }
    }

    /// Refuses what does nothing to an explainer that gives `k` counterfactuals a query.
    pub fn check_count(&self, k: Option<usize>) -> Result<()> {
        let Some(k) = k else { return Ok(()) };
        for defence in &self.on_explanations {
            defence.check_count(k).map_err(|cause| self.meaningless(cause))?;
        }
        Ok(())
    }

    /// Refuses what does not suit a regressor, or a classifier.
    pub fn check_task(&self, is_regressor: bool) -> Result<()> {
        if is_regressor && self.is_on_explanations() {
            return Err(self.meaningless("a regressor has no counterfactuals"));
        }
        self.on_scores
            .iter()
            .try_for_each(|defence| defence.check_task(is_regressor).map_err(|cause| self.meaningless(cause)))
    }

    /// Refuses what does not suit a target with these classes.
    pub fn check_classes(&self, classes: &[String]) -> Result<()> {
        for defence in &self.on_scores {
            defence.check_classes(classes).map_err(|cause| self.meaningless(cause))?;
        }
        for defence in &self.on_explanations {
            defence.check_classes(classes).map_err(|cause| self.meaningless(cause))?;
        }
        Ok(())
    }

    /// The error for a defence that is well typed, but that does not apply for this `cause`.
    pub fn meaningless(&self, cause: impl Display) -> Error {
        Error::Input(format!("the defence {:?} does not apply: {cause}.\n{}", self.typed, usage()))
    }
}

fn add_once<T>(defences: &mut Vec<T>, new: T) -> Result<(), Mistake> {
    if defences.iter().any(|earlier| discriminant(earlier) == discriminant(&new)) {
        return Err("is the second of its kind; to compare the two, give each its own --defence");
    }
    defences.push(new);
    Ok(())
}

/// Every defence that can be typed.
fn usage() -> String {
    let opening =
        "A defence is one of these, or several joined by +. What stands in brackets may be left out.";
    [opening, scores::USAGE, explanations::USAGE, MARKS_USAGE].join("\n")
}

impl TryFrom<Value> for Defence {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(typed) => Self::parse(&typed),
            other => Self::parse(&other.to_string()),
        }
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
