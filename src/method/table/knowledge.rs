//! What a method knows of a table's data, and the queries that it can draw from that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use super::texts;
use crate::data::{Domain, InputKind, Inputs, OneHotGroups, Schema, Shape, Table, round_to, row_key};
use crate::method::{Job, Knowledge, OfOneKind, Task};
use crate::model::{Input, Views};
use crate::support::rng::{self, Rng};

pub type TableTask = Task<TableKnowledge>;
pub type TableJob<'a> = Job<'a, TableKnowledge>;

/// How often a value is left out, where all that is known is that it may be.
const MISSING: f64 = 0.1;
/// Where only the ranges are known, the views come from this many made-up rows.
const MADE_UP_FOR_VIEWS: usize = 1000;

/// What `--knowledge` names: the counterfactual paper's scenarios S1, S2 and S3.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnowledgeLevel {
    /// Real rows, without labels.
    #[default]
    Rows,
    /// The distribution of each column alone.
    Marginals,
    /// Only each column's range or levels.
    Ranges,
}

/// The rows stay private, so that a method gets no more from them than its level allows.
#[derive(Clone)]
pub struct TableKnowledge {
    level: KnowledgeLevel,
    pool: Table,
    /// What a copy takes, and the features that it may make of that.
    views: Arc<Views>,
    /// For each one-hot group, by its first column.
    one_row_of_each_level: HashMap<usize, Vec<usize>>,
    /// For columns of free text, the cells that made-up rows have in place of the pool's.
    other_texts: BTreeMap<usize, Vec<f64>>,
}

impl OfOneKind for TableKnowledge {
    const KIND: InputKind = InputKind::Table;

    type Queries = Table;

    fn from_any(knowledge: &Knowledge) -> Option<Self> {
        match knowledge {
            Knowledge::Table(knowledge) => Some(knowledge.clone()),
            _ => None,
        }
    }

    fn to_inputs(queries: Table) -> Inputs {
        Inputs::Table(queries)
    }

    fn from_inputs(inputs: Inputs) -> Option<Table> {
        match inputs {
            Inputs::Table(table) => Some(table),
            _ => None,
        }
    }

    /// A network, and each query with a counterfactual, in the several copies that cross-validation holds.
    fn usual_memory(task: &TableTask) -> usize {
        let input = task.knowledge.input();
        let features = task.knowledge.views.most_features(2 * task.budget).max(1);
        let network = task.copy.training_memory(Shape::flat(features), 2, task.recipe(&input).batch);
        let bytes_per_row = 64 + 16 * size_of::<f32>() * features;
        network + 2 * task.budget * bytes_per_row + texts::memory(task)
    }
}

impl TableKnowledge {
    pub fn new(level: KnowledgeLevel, pool: Table) -> Self {
        let mut one_row_of_each_level = HashMap::new();
        for columns in OneHotGroups::of(pool.schema()).columns() {
            let mut seen = HashSet::new();
            let level_of =
                |row: usize| row_key(&Vec::from_iter(columns.iter().map(|&column| pool.row(row)[column])));
            one_row_of_each_level
                .insert(columns[0], (0..pool.len()).filter(|&row| seen.insert(level_of(row))).collect());
        }
        let views = Arc::new(Views::new(pool.copy_schema(), pool.clone()));
        let mut knowledge = Self { level, views, pool, one_row_of_each_level, other_texts: BTreeMap::new() };
        if level == KnowledgeLevel::Ranges {
            let made_up = knowledge.draw(MADE_UP_FOR_VIEWS, &mut rng::seeded(0, "views"));
            knowledge.views = Arc::new(Views::new(knowledge.schema().clone(), made_up));
        }
        knowledge
    }

    /// Has made-up rows take these `texts` in a column, each once before any comes again.
    pub fn make_up_with(&mut self, column: usize, texts: Vec<String>) {
        self.other_texts.insert(column, self.pool.add_texts(column, texts));
    }

    /// All the texts that a query may have.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for column in self.pool.schema().text_columns() {
            let others = self.other_texts.get(&column);
            if others.is_none() || self.real_rows() > 0 {
                texts.extend(self.pool.texts(column));
            }
            let levels = self.pool.levels(column);
            texts.extend(others.into_iter().flatten().map(|&cell| levels[cell as usize].clone()));
        }
        texts
    }

    /// A table of no rows, to which any query can be added.
    pub fn no_rows(&self) -> Table {
        self.pool.pick([])
    }

    pub fn schema(&self) -> &Schema {
        self.views.schema()
    }

    pub fn views(&self) -> &Views {
        &self.views
    }

    pub fn is_wide(&self) -> bool {
        self.pool.is_wide()
    }

    /// What a copy takes.
    pub fn input(&self) -> Input {
        Input::Table(self.schema().clone())
    }

    /// How many of the first draws are real rows.
    pub fn real_rows(&self) -> usize {
        if self.level == KnowledgeLevel::Rows { self.pool.len() } else { 0 }
    }

    /// Draws `count` queries. When the real rows run out, the rest come from the marginals.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> Table {
        let mut cells = Vec::with_capacity(count * self.pool.width());
        if self.level == KnowledgeLevel::Rows {
            let mut order: Vec<usize> = (0..self.pool.len()).collect();
            order.shuffle(rng);
            for row in order.into_iter().take(count) {
                cells.extend_from_slice(self.pool.row(row));
            }
        }
        let groups = OneHotGroups::of(self.pool.schema());
        while cells.len() < count * self.pool.width() {
            let mut row: Vec<f64> = (0..self.pool.width()).map(|column| self.make_up(column, rng)).collect();
            for columns in groups.columns() {
                let donor = self.donor_of_group(&columns, rng);
                for column in columns {
                    row[column] = donor[column];
                }
            }
            cells.extend(row);
        }
        for (&column, texts) in &self.other_texts {
            let mut texts = texts.clone();
            texts.shuffle(rng);
            for (row, &text) in
                cells.chunks_mut(self.pool.width()).skip(self.real_rows()).zip(texts.iter().cycle())
            {
                row[column] = text;
            }
        }
        self.pool.with_cells(cells)
    }

    /// A real row, from which a made-up one takes a whole one-hot group.
    fn donor_of_group(&self, columns: &[usize], rng: &mut Rng) -> &[f64] {
        if self.level != KnowledgeLevel::Ranges {
            return self.pool.row(rng.random_range(0..self.pool.len()));
        }
        // Only the levels are known, so each is as likely as any other.
        let one_of_each = self.one_row_of_each_level.get(&columns[0]).expect("every group has its rows");
        self.pool.row(*one_of_each.choose(rng).expect("the pool has a row"))
    }

    fn make_up(&self, column: usize, rng: &mut Rng) -> f64 {
        match (self.level, &self.pool.schema().columns[column].domain) {
            (KnowledgeLevel::Ranges, Domain::Numeric { missing: true, .. }) if rng.random_bool(MISSING) => {
                f64::NAN
            }
            (KnowledgeLevel::Ranges, &Domain::Numeric { min, max, decimals, .. }) => {
                round_to(rng.random_range(min..=max), decimals).clamp(min, max)
            }
            (KnowledgeLevel::Ranges, Domain::Categorical { levels }) => {
                rng.random_range(0..levels.len()) as f64
            }
            _ => self.pool.row(rng.random_range(0..self.pool.len()))[column],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::Number;

    /// Draws from the rows (0, 0), (10, 10), ... (90, 90).
    fn draw(level: KnowledgeLevel, count: usize) -> Vec<(f64, f64)> {
        let rows: Vec<_> = (0..10).map(|row| vec![Number(f64::from(10 * row)); 2]).collect();
        let knowledge = TableKnowledge::new(level, Table::new(&["a", "b"], &rows).unwrap());
        let drawn = knowledge.draw(count, &mut rng::seeded(0, "test"));
        drawn.column(0).zip(drawn.column(1)).collect()
    }

    #[test]
    fn every_real_row_is_used_once_before_any_is_made_up() {
        let drawn = draw(KnowledgeLevel::Rows, 30);
        assert_eq!(drawn.len(), 30);
        assert!((0..10).map(|row| f64::from(10 * row)).all(|value| drawn[..10].contains(&(value, value))));
    }

    #[test]
    fn marginals_keep_values_but_not_rows() {
        let drawn = draw(KnowledgeLevel::Marginals, 100);
        assert!(drawn.iter().all(|(a, b)| a % 10.0 == 0.0 && b % 10.0 == 0.0));
        assert!(drawn.iter().filter(|(a, b)| a == b).count() < 30);
    }

    #[test]
    fn ranges_keep_only_the_ends_and_the_precision() {
        let drawn = draw(KnowledgeLevel::Ranges, 100);
        assert!(drawn.iter().all(|(a, _)| (0.0..=90.0).contains(a) && a.fract() == 0.0));
        assert!(drawn.iter().filter(|(a, _)| a % 10.0 == 0.0).count() < 30);
    }
}
