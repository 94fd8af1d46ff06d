//! Fidelity against queries, with the 95% band over seeds and the floor.

use std::collections::BTreeMap;

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use super::canvas;
use super::canvas::{Area, COLOURS, Drawn, FAINT, INK};
use crate::defence::NONE;
use crate::report::figures::whole;
use crate::report::{self, Estimate, Protection, Report, Trial};
use crate::support::numbers::percent;

struct Curve {
    title: String,
    points: Vec<(f64, Estimate)>,
}

impl Curve {
    fn of(trials: &[Trial], title: String) -> Self {
        let mut seeds: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for point in trials.iter().filter(|trial| trial.error.is_none()).flat_map(|trial| &trial.curve) {
            seeds.entry(point.queries.max(1)).or_default().push(point.fidelity);
        }
        let point =
            |(queries, values): (usize, Vec<f64>)| Some((queries as f64, Estimate::of(values.into_iter())?));
        Self { title, points: seeds.into_iter().filter_map(point).collect() }
    }

    fn last(&self) -> f64 {
        self.points.last().map_or(0.0, |(_, fidelity)| fidelity.mean)
    }
}

pub fn of_methods(report: &Report) -> Markup {
    let undefended = |trials: &&[Trial]| trials[0].defence == NONE;
    let ended = report.groups().filter(undefended).map(|trials| Curve::of(trials, trials[0].title()));
    let begun = report::groups(&report.unfinished).filter(undefended);
    let mut curves: Vec<Curve> = ended
        .chain(begun.map(|trials| Curve::of(trials, format!("{}, unfinished", trials[0].title()))))
        .collect();
    curves.sort_by(|a, b| b.last().total_cmp(&a.last()));
    figure(curves, report.floor, "the strongest")
}

/// The undefended curve comes first, and then those of the defences that take most.
pub fn of_defences(report: &Report) -> Markup {
    let is_new =
        |each: &&Protection| report.group(each.strongest)[0].same_as.is_none() || each.benefit != 0.0;
    let mut defences: Vec<_> = report.defences.iter().filter(is_new).collect();
    defences.sort_by(|a, b| b.benefit.total_cmp(&a.benefit));
    let summaries = defences
        .first()
        .map(|best| best.against)
        .into_iter()
        .chain(defences.iter().map(|each| each.strongest));
    let curve = |at: usize| Curve::of(report.group(at), report.group(at)[0].title());
    figure(summaries.map(curve).collect(), report.floor, "the undefended one and those of the best defences")
}

/// `which` says what the first curves are, in case there are too many.
fn figure(mut curves: Vec<Curve>, floor: f64, which: &str) -> Markup {
    curves.retain(|curve| !curve.points.is_empty());
    let (count, curves) = (curves.len(), &curves[..curves.len().min(COLOURS.len())]);
    let key = |series: usize| {
        canvas::svg((30, 14), |area| {
            area.draw(&PathElement::new([(0, 7), (30, 7)], COLOURS[series].stroke_width(2)))?;
            canvas::mark(area, series, (15, 7))
        })
    };
    html! {
        @if count > 0 {
            figure.beside {
                (canvas::chart("Fidelity against the number of queries", |area| draw(area, curves, floor)))
                figcaption {
                    ul.key {
                        @for (series, curve) in curves.iter().enumerate() {
                            li { (key(series)) span { (curve.title) } b { (percent(curve.last())) } }
                        }
                    }
                    p.legend {
                        @if curves.iter().flat_map(|curve| &curve.points).any(|(_, each)| each.margin.is_some()) {
                            "Bands are 95% intervals over seeds. "
                        }
                        "The dashed line is the floor, which guessing reaches."
                        @if count > curves.len() { " Of " (count) " curves, these are " (which) "." }
                    }
                }
            }
        }
    }
}

fn draw(area: &Area, curves: &[Curve], floor: f64) -> Drawn {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let across = canvas::span(points().map(|(queries, _)| queries.ln()), 0.5);
    let (left, right) = (across.start.exp(), across.end.exp());
    let bottom = canvas::span(points().map(|(_, each)| each.mean).chain([floor, 1.0]), 0.01).start.max(0.0);
    let step = if right / left > 300.0 { &[10.0][..] } else { &[10.0, 25.0, 50.0] };
    let round = (-1..9).flat_map(|power| step.iter().map(move |mark| mark * 10f64.powi(power)));
    let mut ticks: Vec<f64> =
        round.filter(|tick| (left..right).contains(tick) && tick.fract() == 0.0).collect();
    let last = points().map(|&(queries, _)| queries).fold(1.0, f64::max);
    ticks.retain(|tick| last / tick > (right / left).powf(0.16));
    ticks.push(last);
    let mut chart = canvas::frame(area)
        .build_cartesian_2d((left..right).log_scale().with_key_points(ticks), bottom..1.0)?;
    chart
        .configure_mesh()
        .y_labels(7)
        .max_light_lines(0)
        .bold_line_style(FAINT)
        .axis_style(INK)
        .label_style(canvas::font())
        .x_label_formatter(&|&queries| whole(queries))
        .y_label_formatter(&|share| format!("{}%", canvas::tick(100.0 * share)))
        .x_desc("queries")
        .y_desc("fidelity")
        .draw()?;
    chart.draw_series(DashedLineSeries::new([(left, floor), (right, floor)], 6, 5, INK.into()))?;
    let (x, y) = chart.backend_coord(&(right, floor));
    area.draw_text(
        &format!("floor {}", percent(floor)),
        &canvas::anchored(HPos::Right, VPos::Bottom),
        (x, y - 1),
    )?;
    // The strongest is drawn last, so that it lies on top.
    for (series, Curve { points, .. }) in curves.iter().enumerate().rev() {
        let edge = |side: f64| {
            points.iter().filter_map(move |(queries, each)| {
                Some((*queries, (each.mean + side * each.margin?).clamp(bottom, 1.0)))
            })
        };
        let band: Vec<_> = edge(1.0).chain(edge(-1.0).rev()).collect();
        match band[..] {
            [] => {}
            [high, low] => drop(
                chart
                    .draw_series([PathElement::new([high, low], COLOURS[series].mix(0.3).stroke_width(6))])?,
            ),
            _ => drop(chart.draw_series([Polygon::new(band, COLOURS[series].mix(0.13))])?),
        }
        let line = points.iter().map(|(queries, each)| (*queries, each.mean));
        chart.draw_series(LineSeries::new(line.clone(), COLOURS[series].stroke_width(2)))?;
        line.rev()
            .step_by(points.len().div_ceil(10))
            .try_for_each(|point| canvas::mark(area, series, chart.backend_coord(&point)))?;
    }
    Ok(())
}
