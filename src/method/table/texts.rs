//! Copies of a table with free text. A head sees each text's embedding, its words and its pairs of words,
//! since many targets count words themselves.
//!
//! Where the table has other columns, the head sees those too. It then shares the vote with the usual copy of
//! those columns, as far as held-out answers favour that.

use super::knowledge::TableTask;
use crate::Result;
use crate::data::{Inputs, Table};
use crate::method::Held;
use crate::model::features::{Source, Vocabulary};
use crate::model::fit::blend::Blend;
use crate::model::fit::head::{Choice, HeadFitter, MOST_TOGETHER};
use crate::model::fit::table::{Examples, TableFitter};
use crate::model::{Model, ViewName};

const FOLDS: usize = 3;
const SHARES: [f64; 6] = [0.0, 0.25, 0.5, 0.75, 0.9, 1.0];

/// The answered queries of a table with text, and how they were last found to be best learned.
pub struct TextLearner<'a> {
    task: &'a TableTask,
    pub queries: Table,
    chosen: Option<Chosen>,
}

struct Chosen {
    head: Choice,
    /// The share of the vote that goes to the usual copy.
    share: f64,
    queries: usize,
}

/// The usual copy of the other columns, and what made it.
pub struct UsualCopy<'a> {
    pub model: Model,
    pub fitter: TableFitter<'a>,
    pub blend: &'a Blend,
}

/// Roughly the bytes that fitting a head takes: the word counts, several times over, and the kernels.
pub fn memory(task: &TableTask) -> usize {
    let together = task.budget.min(MOST_TOGETHER);
    let features = 3 * (10 * together).min(20_000) + 6 * together;
    task.knowledge.schema().text_columns().len() * size_of::<f32>() * together * features
}

impl<'a> TextLearner<'a> {
    /// `None` if the table has no text.
    pub fn new(task: &'a TableTask) -> Option<Self> {
        task.knowledge.schema().has_text().then(|| Self {
            task,
            queries: task.knowledge.no_rows(),
            chosen: None,
        })
    }

    /// `examples` are those of the queries. A choice stands until they have grown by more than `growth` times.
    pub fn fit(&mut self, examples: &Examples, usual: Option<UsualCopy>, growth: f64) -> Result<Model> {
        let fitter = self.fitter(examples);
        let inputs = Inputs::Table(self.queries.clone());
        let chosen = match self.chosen.take() {
            Some(chosen) if inputs.len() as f64 <= growth * chosen.queries as f64 => chosen,
            _ => {
                let head = fitter.choose(&inputs, &examples.targets)?;
                let share = usual.as_ref().map_or(Ok(0.0), |usual| best_share(&head, usual, examples))?;
                Chosen { head, share, queries: inputs.len() }
            }
        };
        let head = fitter.fit(&chosen.head, &inputs, &examples.targets)?;
        let share = chosen.share;
        // A choice among copies of a single class is worth nothing later.
        self.chosen = (head.classes().len() != 1).then_some(chosen);
        Ok(match usual {
            Some(usual) => head.sharing_with(usual.model, share),
            None => head,
        })
    }

    /// Whether the head has most of the last copy's vote.
    pub fn head_leads(&self) -> bool {
        !self.queries.is_empty() && self.chosen.as_ref().is_none_or(|chosen| chosen.share <= 0.5)
    }

    fn fitter(&self, examples: &Examples) -> HeadFitter<'a> {
        let knowledge = &self.task.knowledge;
        let mut sources = Vec::new();
        for position in self.queries.schema().text_columns() {
            let column = || self.queries.schema().columns[position].name.clone();
            let texts = self.queries.texts(position);
            sources.push(Source::Text { column: column() });
            sources.extend([1, 2].map(|length| Source::Words {
                column: column(),
                vocabulary: Vocabulary::of(&texts, length),
            }));
        }
        if !knowledge.schema().has_only_text() {
            let view = knowledge.views().get(ViewName::Standard, &examples.cells);
            sources.push(Source::Cells { view: view.as_ref().clone() });
        }
        HeadFitter {
            input: knowledge.input(),
            encoder: self.task.encoder.as_ref(),
            sources,
            are_of_the_task: self.task.held == Held::Task,
        }
    }
}

fn best_share(head: &Choice, usual: &UsualCopy, examples: &Examples) -> Result<f64> {
    let rows = &head.rows;
    if rows.len() < 2 * FOLDS {
        return Ok(0.5);
    }
    let width = examples.targets.output.width();
    let mut errors = [0.0; SHARES.len()];
    for fold in 0..FOLDS {
        let (held_out, learned): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|at| at % FOLDS == fold);
        let pick = |positions: &[usize]| examples.pick(&Vec::from_iter(positions.iter().map(|&at| rows[at])));
        let guesses =
            usual.fitter.fit(usual.blend, &pick(&learned))?.predict_cells(&pick(&held_out).cells)?;
        for (&at, guess) in held_out.iter().zip(guesses.chunks(width)) {
            for ((guess, of_head), answer) in
                guess.iter().zip(&head.held_out[at * width..]).zip(examples.targets.row(rows[at]))
            {
                for (error, share) in errors.iter_mut().zip(SHARES) {
                    *error += (share * guess + (1.0 - share) * of_head - answer).powi(2);
                }
            }
        }
    }
    Ok(errors.into_iter().zip(SHARES).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are shares").1)
}
