//! The defences' benefit against their cost, in one chart for each kind of cost.

use std::ops::Range;

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use super::canvas;
use super::canvas::{Area, COLOURS, Drawn, FAINT, INK};
use crate::report::{Protection, Report};

type Measure = fn(&Protection) -> Option<f64>;

const COSTS: [(&str, Measure); 3] = [
    ("labels changed, in percent", |each| Some(100.0 * each.cost.as_ref()?.labels_changed)),
    ("distortion of the scores", |each| Some(each.cost.as_ref()?.distortion)),
    ("validity of explanations lost, in points", |each| {
        each.validity.map(|[without, with]| 100.0 * (without - with))
    }),
];

/// The room that a label needs, in pixels.
const LETTER: i32 = 6;
const LINE: i32 = 14;

struct Dot {
    number: usize,
    cost: f64,
    benefit: f64,
    is_clear: bool,
}

pub fn figure(report: &Report) -> Markup {
    let dots = |measure: Measure| {
        let dot = |(each, number): (&Protection, usize)| {
            Some(Dot { number, cost: measure(each)?, benefit: 100.0 * each.benefit, is_clear: each.is_clear })
        };
        report.defences.iter().zip(1..).filter_map(dot).collect::<Vec<_>>()
    };
    let mut charts: Vec<(&str, Vec<Dot>)> = COSTS.map(|(name, measure)| (name, dots(measure))).into();
    // Where no label changes, the chart of distortion says it all.
    charts.retain(|(name, dots)| dots.iter().any(|dot| dot.cost > 0.0 || *name != COSTS[0].0));
    let up = canvas::span(report.defences.iter().map(|each| 100.0 * each.benefit).chain([0.0]), 1.0);
    html! {
        figure.charts {
            @for (name, dots) in &charts {
                (canvas::chart(&format!("Benefit against {name}"), |area| draw(area, name, dots, up.clone())))
            }
            figcaption {
                ol.numbered { @for each in &report.defences { li { (each.defence) } } }
                p.legend { "Higher takes more from a copier, and further left costs honest callers less. A filled mark helps beyond chance; a ring does not." }
            }
        }
    }
}

fn draw(area: &Area, cost: &str, dots: &[Dot], up: Range<f64>) -> Drawn {
    let across = canvas::span(dots.iter().map(|dot| dot.cost).chain([0.0]), 0.01);
    let mut chart = canvas::frame(area).build_cartesian_2d(across.clone(), up)?;
    chart
        .configure_mesh()
        .x_labels(6)
        .y_labels(7)
        .max_light_lines(0)
        .bold_line_style(FAINT)
        .axis_style(INK)
        .label_style(canvas::font())
        .x_label_formatter(&|&value| canvas::tick(value))
        .y_label_formatter(&|&value| canvas::tick(value))
        .x_desc(format!("cost: {cost}"))
        .y_desc("benefit: points of fidelity taken")
        .draw()?;
    chart.draw_series(LineSeries::new([(across.start, 0.0), (across.end, 0.0)], INK.mix(0.5)))?;

    // Dots that nearly touch share one label.
    let mut labels: Vec<((i32, i32), Vec<String>)> = Vec::new();
    let mut taken: Vec<(Range<i32>, i32)> = Vec::new();
    for dot in dots {
        let (x, y) = chart.backend_coord(&(dot.cost, dot.benefit));
        area.draw(&Circle::new(
            (x, y),
            5,
            if dot.is_clear { COLOURS[0].filled() } else { INK.stroke_width(2) },
        ))?;
        taken.push((x - 5..x + 5, y));
        match labels.iter_mut().find(|((left, top), _)| (x - left).abs() < 17 && (y - top).abs() < 14) {
            Some((_, numbers)) => numbers.push(dot.number.to_string()),
            None => labels.push(((x, y), vec![dot.number.to_string()])),
        }
    }
    let (width, height) = (canvas::SIZE.0 as i32, canvas::SIZE.1 as i32);
    for ((x, y), numbers) in labels {
        let text = numbers.join(", ");
        let length = LETTER * text.len() as i32;
        let left = (x - length / 2).max(width / 7).min(width - length);
        let step = if y < height / 8 { 1 } else { -1 };
        let is_free = |middle: &i32| {
            taken.iter().all(|(span, at)| {
                (middle - at).abs() >= LINE || span.end < left || left + length < span.start
            })
        };
        let middle = (LINE..).map(|pixels| y + pixels * step).find(is_free).expect("few lines are taken");
        area.draw_text(&text, &canvas::anchored(HPos::Center, VPos::Center), (left + length / 2, middle))?;
        taken.push((left..left + length, middle));
    }
    Ok(())
}
