//! A log of past answers, as the exchanges of a ledger.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::data::{AnswerLog, Callers, Dataset, Inputs, Table};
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
        answered.rows.trimmings(&answered.rows.copy_schema()).map_err(|cause| Error::in_file(path, cause))?;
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

    /// The position of a query among the rows, which may also be counterfactuals.
    pub fn row_of(&self, query: usize) -> usize {
        self.queries[query]
    }

    /// The first `count` queries with their counterfactuals, under a schema that tells of nothing else.
    pub fn rows(&self, count: usize) -> Table {
        self.answered.rows.pick(self.rows_of(0..count)).detached()
    }

    pub fn callers(&self) -> Option<&Callers> {
        self.answered.callers.as_ref()
    }

    /// Some of its rows, and their answers as the target spells its `classes`.
    pub fn pick(&self, rows: &[usize], classes: &[String]) -> Result<(Table, Answers)> {
        Ok((self.answered.rows.pick(rows.iter().copied()), self.answers(rows, classes)?))
    }

    pub fn fingerprint(&self) -> String {
        let AnswerLog { rows, labels, explains, scores, .. } = &self.answered;
        let rows =
            Dataset { inputs: Inputs::Table(rows.clone()), labels: Some(labels.clone()) }.fingerprint();
        blake3::hash(&postcard::to_stdvec(&(rows, explains, scores)).expect("it is plain data")).to_string()
    }

    /// The log cut into one exchange for each of `ends`, with the labels spelt as the target spells its `classes`.
    pub fn exchanges(&self, ends: &[usize], classes: &[String]) -> Result<Vec<Exchange>> {
        if self.answered.numbers.is_none() {
            self.check_labels(classes)?;
        }
        let mut exchanges = Vec::new();
        let mut start = 0;
        for &end in ends {
            exchanges.push(self.exchange(start..end, classes)?);
            start = end;
        }
        Ok(exchanges)
    }

    fn exchange(&self, range: Range<usize>, classes: &[String]) -> Result<Exchange> {
        let log = &self.answered;
        let queries = &self.queries[range.clone()];
        let answers = self.answers(queries, classes).map_err(|cause| match cause {
            Error::Target(cause) => {
                Error::in_file(&self.path, format_args!("{cause}; correct or remove its p_ columns"))
            }
            other => other,
        })?;

        let mut rows = Vec::new();
        let mut explained = Vec::new();
        let mut labels = Vec::new();
        for row in self.rows_of(range) {
            if let Some(query) = log.explains[row].and_then(|query| queries.binary_search(&query).ok()) {
                rows.push(row);
                explained.push(query);
                labels.push(self.respelt(&log.labels[row], classes));
            }
        }
        let counterfactuals = Counterfactuals::new(log.rows.pick(rows).detached(), explained, labels)?;
        let log_has_counterfactuals = self.len() < log.rows.len();
        Ok(Exchange {
            inputs: Sent::Inputs(Inputs::Table(log.rows.pick(queries.iter().copied()))),
            answers,
            counterfactuals: log_has_counterfactuals.then_some(counterfactuals),
            api_state: Vec::new(),
        })
    }

    /// The answers that the log has for its `rows`.
    fn answers(&self, rows: &[usize], classes: &[String]) -> Result<Answers> {
        if let Some(numbers) = &self.answered.numbers {
            return Answers::from_numbers(rows.iter().map(|&row| numbers[row]).collect());
        }
        let labels = rows.iter().map(|&row| self.respelt(&self.answered.labels[row], classes));
        let Some((scored_classes, all_scores)) = &self.answered.scores else {
            return Ok(Answers::from_labels(labels));
        };
        let width = scored_classes.len();
        let scores = rows.iter().flat_map(|&row| &all_scores[row * width..][..width]).copied().collect();
        let scored_classes = scored_classes.iter().map(|class| self.respelt(class, classes));
        Answers::from_scores(scored_classes, scores)?.with_labels(labels)
    }

    /// An unknown label may be a class too rare for the scoring rows, unless a known one is absent.
    fn check_labels(&self, classes: &[String]) -> Result<()> {
        let labels: BTreeSet<&String> = self.answered.labels.iter().collect();
        let unknown: Vec<&String> =
            labels.iter().copied().filter(|label| self.class_of(label, classes).is_none()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let mismatch = format!(
            "its answers {} are not the target's classes ({})",
            names::list(&unknown),
            names::list(classes)
        );
        let is_absent =
            |class: &String| labels.iter().all(|label| self.class_of(label, classes) != Some(class));
        if classes.iter().any(is_absent) {
            let remedy =
                "respell them or, if they are numbered from 0, list the classes in that order with --classes";
            return Err(Error::in_file(&self.path, format_args!("{mismatch}; {remedy}")));
        }
        tracing::warn!("{}: {mismatch}, and count as further ones", self.path.display());
        Ok(())
    }

    /// The rows of some queries and of their counterfactuals.
    fn rows_of(&self, queries: Range<usize>) -> Range<usize> {
        let end = self.queries.get(queries.end).copied().unwrap_or(self.answered.rows.len());
        self.queries[queries.start]..end
    }

    /// The class that `label` names, by its spelling or else by its number in `--classes`.
    fn class_of<'a>(&'a self, label: &str, classes: &'a [String]) -> Option<&'a String> {
        if let Some(position) = names::find_level(classes, label) {
            return Some(&classes[position]);
        }
        let number: usize = label.strip_suffix(".0").unwrap_or(label).parse().ok()?;
        self.class_names.get(number)
    }

    fn respelt(&self, label: &str, classes: &[String]) -> String {
        self.class_of(label, classes).map_or(label, String::as_str).to_owned()
    }
}
