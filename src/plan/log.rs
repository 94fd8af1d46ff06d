//! A log of past answers, as the exchanges of a ledger.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::data::{AnswerLog, Dataset, Inputs, Table};
use crate::explain::Counterfactuals;
use crate::oracle::{Exchange, Sent};
use crate::support::names;
use crate::target::Answers;
use crate::{Error, Result};

pub struct Log {
    path: PathBuf,
    answered: AnswerLog,
    /// The positions of the rows that are queries.
    queries: Vec<usize>,
    /// What `--classes` calls the labels 0, 1, 2.
    class_names: Vec<String>,
}

impl Log {
    pub fn new(path: &Path, answered: AnswerLog, class_names: Vec<String>) -> Result<Self> {
        answered.rows.trimmings().map_err(|cause| Error::in_file(path, cause))?;
        let queries = (0..answered.rows.len()).filter(|&row| answered.explains[row].is_none()).collect();
        Ok(Self { path: path.to_owned(), answered, queries, class_names })
    }

    /// The name that the column of answers was found by.
    pub fn label_column(&self) -> Option<&str> {
        self.answered.label_column.as_deref()
    }

    pub fn len(&self) -> usize {
        self.queries.len()
    }

    /// The first `count` queries with their counterfactuals, under a schema that tells of nothing else.
    pub fn rows(&self, count: usize) -> Table {
        self.answered.rows.pick(self.span(0..count)).detached()
    }

    pub fn fingerprint(&self) -> String {
        let AnswerLog { rows, labels, explains, scores, .. } = &self.answered;
        let rows =
            Dataset { inputs: Inputs::Table(rows.clone()), labels: Some(labels.clone()) }.fingerprint();
        blake3::hash(&postcard::to_stdvec(&(rows, explains, scores)).expect("it is plain data")).to_string()
    }

    /// One exchange up to each of `ends`, with the labels spelt as the target spells its `classes`.
    pub fn exchanges(&self, ends: &[usize], classes: &[String]) -> Result<Vec<Exchange>> {
        let AnswerLog { rows, labels, explains, scores, .. } = &self.answered;
        let spelt = |label: &String| self.spelt(label, classes).unwrap_or(label).clone();
        self.check_labels(classes)?;
        let exchange = |(&start, &end): (&usize, &usize)| {
            let queries = &self.queries[start..end];
            let given = queries.iter().map(|&row| spelt(&labels[row]));
            let answers = match scores {
                None => Answers::from_labels(given),
                Some((scored, scores)) => {
                    let scores =
                        queries.iter().flat_map(|&row| &scores[row * scored.len()..][..scored.len()]);
                    Answers::from_scores(scored.iter().map(spelt), scores.copied().collect())?
                        .with_labels(given)?
                }
            };
            let (found, explained): (Vec<usize>, Vec<usize>) = self
                .span(start..end)
                .filter_map(|row| Some((row, queries.binary_search(&explains[row]?).ok()?)))
                .unzip();
            let labels = found.iter().map(|&row| spelt(&labels[row])).collect();
            let counterfactuals = Counterfactuals::new(rows.pick(found).detached(), explained, labels)?;
            Ok(Exchange {
                inputs: Sent::Inputs(Inputs::Table(rows.pick(queries.iter().copied()))),
                answers,
                counterfactuals: (self.len() < rows.len()).then_some(counterfactuals),
                centroids: Vec::new(),
            })
        };
        [0].iter().chain(ends).zip(ends).map(exchange).collect::<Result<_>>().map_err(|cause| match cause {
            Error::Target(cause) => {
                Error::in_file(&self.path, format_args!("{cause}; correct or remove its p_ columns"))
            }
            other => other,
        })
    }

    /// An unknown label may be a class too rare for the scoring rows, unless a known one is absent.
    fn check_labels(&self, classes: &[String]) -> Result<()> {
        let labels: BTreeSet<&String> = self.answered.labels.iter().collect();
        let unknown: Vec<&String> =
            labels.iter().copied().filter(|label| self.spelt(label, classes).is_none()).collect();
        let is_absent = |class: &String| labels.iter().all(|label| self.spelt(label, classes) != Some(class));
        let mismatch = format!(
            "its answers {} are not the target's classes ({})",
            names::list(&unknown),
            names::list(classes)
        );
        match unknown[..] {
            [] => {}
            _ if classes.iter().any(is_absent) => {
                let remedy = "respell them or, if they are numbered from 0, list the classes in that order with --classes";
                return Err(Error::in_file(&self.path, format_args!("{mismatch}; {remedy}")));
            }
            _ => tracing::warn!("{}: {mismatch}, and count as further ones", self.path.display()),
        }
        Ok(())
    }

    /// The rows of some queries and of their counterfactuals.
    fn span(&self, queries: Range<usize>) -> Range<usize> {
        self.queries[queries.start]
            ..self.queries.get(queries.end).map_or(self.answered.rows.len(), |&next| next)
    }

    fn spelt<'a>(&'a self, label: &str, classes: &'a [String]) -> Option<&'a String> {
        let numbered =
            || self.class_names.get(label.strip_suffix(".0").unwrap_or(label).parse::<usize>().ok()?);
        names::find_level(classes, label).map(|class| &classes[class]).or_else(numbered)
    }
}
