//! Draws a boundary in two features beside its copies, made with and without counterfactuals.
//!
//! cargo run --release --example boundary -- docs/boundary.svg

use std::error::Error;
use std::fs;
use std::sync::{Arc, Mutex};

use mimetry::{Answers, Counterfactuals, Explainer, Inputs, Settings, Table, Target, Value};
use plotters::prelude::*;
use rand::{RngExt, SeedableRng};

const BUDGET: usize = 40;
const CELLS: usize = 100;

type Point = (f64, f64);

fn edge(x: f64) -> f64 {
    0.5 + 0.22 * (7.0 * x).sin()
}

fn label((x, y): Point) -> &'static str {
    if y > edge(x) { "above" } else { "below" }
}

fn points(rows: &Table) -> Vec<Point> {
    let point = |row: Vec<Value>| match row[..] {
        [Value::Number(x), Value::Number(y)] => (x, y),
        _ => unreachable!("the data has two numbers a row"),
    };
    rows.rows().map(point).collect()
}

/// The target and its explainer, which notes what it is asked and what it gives.
#[derive(Default)]
struct Wave(Mutex<Vec<(Point, Point)>>);

impl Target for Wave {
    fn answer(&self, inputs: &Inputs) -> mimetry::Result<Answers> {
        let Inputs::Table(rows) = inputs else { return Err(mimetry::Error::target("it takes a table")) };
        Ok(Answers::from_labels(points(rows).into_iter().map(label)))
    }

    fn fingerprint(&self) -> String {
        "wave".into()
    }
}

impl Explainer for Wave {
    fn explain(&self, rows: &Table, _seed: u64) -> mimetry::Result<Counterfactuals> {
        let nearest = |(x, y): Point| {
            let across = (0..=200)
                .map(|step| f64::from(step) / 200.0)
                .map(|at| (at, edge(at) + 0.02f64.copysign(edge(x) - y)));
            let distance = |other: &Point| (other.0 - x).hypot(other.1 - y);
            ((x, y), across.min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are some"))
        };
        let pairs: Vec<(Point, Point)> = points(rows).into_iter().map(nearest).collect();
        self.0.lock().expect("no holder panics").extend(&pairs);
        let found: Vec<_> =
            pairs.iter().map(|&(_, (x, y))| vec![Value::Number(x), Value::Number(y)]).collect();
        let labels = pairs.iter().map(|&(_, point)| label(point).into()).collect();
        Counterfactuals::new(Table::new(&["x", "y"], &found)?, (0..rows.len()).collect(), labels)
    }

    fn fingerprint(&self) -> String {
        "nearest".into()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (picture, folder) = (std::env::args().nth(1).unwrap_or("boundary.svg".into()), tempfile::tempdir()?);
    let (data, mut rng) = (folder.path().join("rows.csv"), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    let rows: String =
        (0..8000).map(|_| format!("{:.3},{:.3}\n", rng.random::<f64>(), rng.random::<f64>())).collect();
    fs::write(&data, format!("x,y\n{rows}"))?;

    let wave = Arc::new(Wave::default());
    let settings = Settings::new().with_target(wave.clone()).with_explainer(wave.clone());
    let settings = settings.set("data", data.display())?.set("out", folder.path().join("run").display())?;
    let report = mimetry::audit(
        &settings.set("method", "random,counterfactual")?.set("budget", BUDGET)?.set("seeds", 1)?,
    )?;

    let middle = |cell: usize| (cell as f64 + 0.5) / CELLS as f64;
    let grid: Vec<_> = (0..CELLS * CELLS)
        .map(|at| [at / CELLS, at % CELLS].map(|cell| Value::Number(middle(cell))).to_vec())
        .collect();
    let grid = Inputs::Table(Table::new(&["x", "y"], &grid)?);
    let (pairs, blue, orange) =
        (wave.0.lock().expect("no holder panics"), RGBColor(0, 114, 178), RGBColor(213, 94, 0));
    let page = SVGBackend::new(&picture, (840, 440)).into_drawing_area();
    page.fill(&WHITE)?;
    // On one seed the two methods ask the same queries.
    for (trial, panel) in report.trials.iter().rev().zip(page.split_evenly((1, 2))) {
        let (is_explained, fidelity) =
            (trial.method == "counterfactual", 100.0 * trial.fidelity.unwrap_or_default());
        let title = format!(
            "{} counterfactuals: {fidelity:.1}% fidelity",
            if is_explained { "With" } else { "Without" }
        );
        let mut chart = ChartBuilder::on(&panel)
            .caption(title, ("sans-serif", 20))
            .margin(12)
            .build_cartesian_2d(0.0..1.0, 0.0..1.0)?;

        let copy =
            mimetry::load_model(folder.path().join("run/trials").join(&trial.name).join("copy.safetensors"))?;
        let (answers, mut cell) = (copy.answer(&grid)?, 0);
        for run in answers
            .labels()
            .collect::<Vec<_>>()
            .chunks(CELLS)
            .flat_map(|column| column.chunk_by(|a, b| a == b))
        {
            let corner = |right: usize, up: usize| {
                ((cell / CELLS + right) as f64 / CELLS as f64, (cell % CELLS + up) as f64 / CELLS as f64)
            };
            let tint = if run[0] == "above" { RGBColor(204, 227, 240) } else { RGBColor(252, 238, 222) };
            chart.draw_series([Rectangle::new([corner(0, 0), corner(1, run.len())], tint.filled())])?;
            cell += run.len();
        }
        chart.draw_series(LineSeries::new(
            (0..CELLS).map(middle).map(|x| (x, edge(x))),
            BLACK.stroke_width(2),
        ))?;
        let colour = |point: Point| if label(point) == "above" { blue } else { orange };
        chart.draw_series(pairs.iter().map(|&(query, _)| Circle::new(query, 4, colour(query).filled())))?;
        chart.draw_series(
            pairs
                .iter()
                .filter(|_| is_explained)
                .map(|&(_, found)| Cross::new(found, 4, colour(found).stroke_width(2))),
        )?;
    }
    page.present()?;
    println!("{report}\nThe picture is {picture}");
    Ok(())
}
