//! Averaging a defence's noise away: each input is asked about three times, and each time is counted.
//!
//! Where an input always gets the same noise, the second and third are moved a little.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::recovery::VIEWS;
use super::{Ask, Reply};
use crate::Result;
use crate::data::{Domain, Images, Inputs, Table, round_to};
use crate::support::numbers::argmax;
use crate::support::rng::{self, Rng};
use crate::target::Threshold;

pub struct Averaging<'a> {
    pub oracle: &'a mut dyn Ask,
    pub moves_inputs: bool,
    pub threshold: Option<Threshold>,
}

impl Averaging<'_> {
    /// The views of an input stand together, the input itself first.
    fn views(&self, inputs: &Inputs) -> Inputs {
        let repeated = inputs.pick((0..VIEWS * inputs.len()).map(|view| view / VIEWS));
        let rng = &mut rng::seeded(self.oracle.spent() as u64, "views");
        match repeated {
            Inputs::Table(rows) if self.moves_inputs => Inputs::Table(move_numbers(&rows, rng)),
            Inputs::Images(images) if self.moves_inputs => Inputs::Images(move_pixels(&images, rng)),
            Inputs::Table(_) | Inputs::Images(_) => repeated,
        }
    }

    fn average(&self, of_views: Reply) -> Reply {
        let classes = self.oracle.classes().len();
        let asked = of_views.inputs.len() + of_views.refused.len();
        // For each input, the positions of its views among the answers.
        let mut groups = vec![Vec::new(); asked / VIEWS];
        let answered = (0..asked).filter(|view| of_views.refused.binary_search(view).is_err());
        answered.enumerate().for_each(|(position, view)| groups[view / VIEWS].push(position));
        let refused = (0..groups.len()).filter(|&input| groups[input].is_empty()).collect();
        groups.retain(|views| !views.is_empty());

        let mean = |views: &[usize], value: &dyn Fn(usize) -> f64| {
            views.iter().map(|&view| value(view)).sum::<f64>() / views.len() as f64
        };
        let (mut labels, mut scores) = (Vec::new(), Vec::new());
        for views in groups.iter().filter(|_| of_views.numbers.is_none()) {
            let vote = |view: usize, class: usize| match &of_views.scores {
                Some(scores) => scores[view * classes + class].into(),
                None => f64::from(of_views.labels[view] == class),
            };
            let shares: Vec<f32> =
                (0..classes).map(|class| mean(views, &|view| vote(view, class)) as f32).collect();
            let threshold = self.threshold.filter(|_| of_views.scores.is_some());
            labels.push(threshold.map_or_else(|| argmax(&shares), |threshold| threshold.label(&shares)));
            scores.extend(shares);
        }
        let mean_numbers =
            |numbers: &Vec<f64>| groups.iter().map(|views| mean(views, &|view| numbers[view])).collect();
        Reply {
            inputs: of_views.inputs.pick(groups.iter().map(|views| views[0])),
            refused,
            labels,
            scores: of_views.scores.is_some().then_some(scores),
            numbers: of_views.numbers.as_ref().map(mean_numbers),
            counterfactuals: None,
        }
    }
}

impl Ask for Averaging<'_> {
    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        let reply = self.oracle.ask(self.views(&inputs))?;
        Ok(self.average(reply))
    }

    fn recall(&mut self) -> Result<Reply> {
        let reply = self.oracle.recall()?;
        Ok(self.average(reply))
    }

    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        self.oracle.skip_to(VIEWS * spent)
    }

    fn spent(&self) -> usize {
        self.oracle.spent() / VIEWS
    }

    fn left(&self) -> usize {
        self.oracle.left() / VIEWS
    }

    fn classes(&self) -> &[String] {
        self.oracle.classes()
    }
}

/// One number of a row moves up in its second view, and down in its third. At the end of its range it goes inward.
fn move_numbers(rows: &Table, rng: &mut Rng) -> Table {
    let mut movable = Vec::new();
    for (position, column) in rows.schema().columns.iter().enumerate() {
        if let Domain::Numeric { min, max, decimals, .. } = column.domain {
            // The last digit is enough to change a hash, and more might change the answer.
            let step = 10f64.powi(-i32::from(decimals));
            // In a column of few values, a step is no small change.
            if max - min >= 20.0 * step {
                movable.push((position, min..=max, step, decimals));
            }
        }
    }
    let mut cells = rows.cells().to_vec();
    for views in cells.chunks_mut(VIEWS * rows.width()) {
        let Some((column, range, step, decimals)) = movable.choose(rng) else { break };
        for (view, step) in views.chunks_mut(rows.width()).skip(1).zip([*step, -step]) {
            let cell = &mut view[*column];
            if !cell.is_nan() {
                *cell = round_to(
                    if range.contains(&(*cell + step)) { *cell + step } else { *cell - 2.0 * step },
                    *decimals,
                );
            }
        }
    }
    rows.with_cells(cells)
}

/// The lowest bit of one pixel is enough to change a hash.
fn move_pixels(images: &Images, rng: &mut Rng) -> Images {
    let mut bytes = images.bytes().into_owned();
    for (_, image) in bytes.chunks_mut(images.shape.values()).enumerate().filter(|(view, _)| view % VIEWS > 0)
    {
        image[rng.random_range(0..image.len())] ^= 1;
    }
    Images::new(images.shape, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::Number;
    use crate::oracle::{Api, Oracle, Response, Reveal};
    use crate::target::Answers;

    /// Refuses the last two views of the first input, and all of the second.
    struct Scripted;

    impl Api for Scripted {
        fn respond(&self, inputs: &Inputs, _: usize) -> Result<Response> {
            let Inputs::Table(rows) = inputs else { unreachable!() };
            assert_eq!(rows.cells(), [0.0, 1.0, 2.0, 500.0, 501.0, 499.0, 1000.0, 998.0, 999.0]);
            let answers = Answers::from_scores(["a", "b"], vec![0.25, 0.75, 0.25, 0.75, 1.0, 0.0, 1.0, 0.0])?;
            let answers = Answers { refused: vec![1, 2, 3, 4, 5], ..answers };
            Ok(Response { answers, counterfactuals: None, state: Vec::new() })
        }

        fn restore(&self, _: &[Vec<f32>]) {}
    }

    #[test]
    fn each_input_gets_the_mean_of_its_views_that_were_answered() {
        let folder = tempfile::tempdir().unwrap();
        let mut oracle = Oracle::open(&Scripted, Reveal::Scores, 10, &folder.path().join("ledger")).unwrap();
        let rows = Table::new(&["x"], &[0.0, 500.0, 1000.0].map(|x| vec![Number(x)])).unwrap();
        let mut averaging = Averaging { oracle: &mut oracle, moves_inputs: true, threshold: None };
        let reply = averaging.ask(Inputs::Table(rows.clone())).unwrap();
        assert_eq!((averaging.spent(), averaging.left()), (3, 0));
        assert_eq!(reply.inputs, Inputs::Table(rows.pick([0, 2])));
        assert_eq!((reply.refused, reply.labels), (vec![1], vec![1, 0]));
        assert_eq!(reply.scores.unwrap(), [0.25, 0.75, 0.75, 0.25]);
        assert_eq!(oracle.spent(), 9);
    }
}
