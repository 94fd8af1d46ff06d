//! Fidelity against queries, with the 95% band over seeds and the floor.

use std::ops::Range;

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use super::canvas::{self, Area, COLOURS, DrawResult, FAINT, INK};
use crate::analysis::curves::{MeanPoint, mean_curve};
use crate::analysis::{Findings, Group, split_into_groups};
use crate::defence::NONE;
use crate::report::figures::whole_number;
use crate::report::titles;
use crate::results::Protection;
use crate::support::numbers::percent;

const MOST_MARKS_ON_A_CURVE: usize = 10;

struct Curve {
    title: String,
    points: Vec<MeanPoint>,
}

impl Curve {
    fn of(group: Group) -> Self {
        Self { title: titles::of_group(group), points: mean_curve(group.trials) }
    }

    fn final_fidelity(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.fidelity.mean)
    }

    fn has_band(&self) -> bool {
        self.points.iter().any(|point| point.fidelity.margin.is_some())
    }

    /// Pairs of the queries and the mean fidelity.
    fn line(&self) -> Vec<(f64, f64)> {
        self.points.iter().map(|point| (point.queries as f64, point.fidelity.mean)).collect()
    }

    /// The outline of the 95% band: along its upper edge, and back along the lower one.
    fn band(&self, bottom: f64) -> Vec<(f64, f64)> {
        let mut upper = Vec::new();
        let mut lower = Vec::new();
        for MeanPoint { queries, fidelity } in &self.points {
            let Some(margin) = fidelity.margin else { continue };
            upper.push((*queries as f64, (fidelity.mean + margin).clamp(bottom, 1.0)));
            lower.push((*queries as f64, (fidelity.mean - margin).clamp(bottom, 1.0)));
        }
        lower.reverse();
        [upper, lower].concat()
    }
}

/// The undefended curves, the strongest first. Those of unfinished trials are among them.
pub fn of_methods(findings: &Findings) -> Markup {
    let mut curves: Vec<Curve> = findings.undefended().map(Curve::of).collect();
    for trials in split_into_groups(&findings.report.unfinished) {
        if trials[0].defence == NONE {
            let title = format!("{}, unfinished", titles::of_trial(findings, &trials[0]));
            curves.push(Curve { title, points: mean_curve(trials) });
        }
    }
    curves.sort_by(|a, b| b.final_fidelity().total_cmp(&a.final_fidelity()));
    chart_with_legend(curves, findings.report.floor, "the strongest")
}

/// The undefended curve comes first, and then those of the defences that take most.
pub fn of_defences(findings: &Findings) -> Markup {
    let has_own_curve = |protection: &&Protection| {
        !findings.group(protection.strongest).is_repeat() || protection.benefit != 0.0
    };
    let mut defences: Vec<&Protection> = findings.report.defences.iter().filter(has_own_curve).collect();
    defences.sort_by(|a, b| b.benefit.total_cmp(&a.benefit));

    let mut curves = Vec::new();
    if let Some(best) = defences.first() {
        curves.push(Curve::of(findings.group(best.against)));
    }
    for protection in defences {
        curves.push(Curve::of(findings.group(protection.strongest)));
    }
    chart_with_legend(curves, findings.report.floor, "the undefended one and those of the best defences")
}

/// Only as many curves are drawn as there are colours. `first_ones` tells the reader which those are.
fn chart_with_legend(mut curves: Vec<Curve>, floor: f64, first_ones: &str) -> Markup {
    curves.retain(|curve| !curve.points.is_empty());
    if curves.is_empty() {
        return html! {};
    }
    let total = curves.len();
    curves.truncate(COLOURS.len());
    html! {
        figure.beside {
            (canvas::chart("Fidelity against the number of queries", |area| draw(area, &curves, floor)))
            figcaption {
                ul.key {
                    @for (series, curve) in curves.iter().enumerate() {
                        li { (swatch(series)) span { (curve.title) } b { (percent(curve.final_fidelity())) } }
                    }
                }
                p.legend {
                    @if curves.iter().any(Curve::has_band) { "Bands are 95% intervals over seeds. " }
                    "The dashed line is the floor, which guessing reaches."
                    @if total > curves.len() { " Of " (total) " curves, these are " (first_ones) "." }
                }
            }
        }
    }
}

/// A piece of a series' line with its mark, for the legend.
fn swatch(series: usize) -> Markup {
    canvas::svg((30, 14), |area| {
        area.draw(&PathElement::new([(0, 7), (30, 7)], COLOURS[series].stroke_width(2)))?;
        canvas::mark(area, series, (15, 7))
    })
}

fn draw(area: &Area, curves: &[Curve], floor: f64) -> DrawResult {
    let points: Vec<(f64, f64)> = curves.iter().flat_map(Curve::line).collect();
    let log_queries = canvas::axis_range(points.iter().map(|(queries, _)| queries.ln()), 0.5);
    let left = log_queries.start.exp();
    let right = log_queries.end.exp();
    let fidelities = points.iter().map(|&(_, fidelity)| fidelity).chain([floor, 1.0]);
    let bottom = canvas::axis_range(fidelities, 0.01).start.max(0.0);
    let most_queries = points.iter().map(|&(queries, _)| queries).fold(1.0, f64::max);

    let x_axis = (left..right).log_scale().with_key_points(ticks(left..right, most_queries));
    let mut chart = canvas::builder(area).build_cartesian_2d(x_axis, bottom..1.0)?;
    chart
        .configure_mesh()
        .y_labels(7)
        .max_light_lines(0)
        .bold_line_style(FAINT)
        .axis_style(INK)
        .label_style(canvas::font())
        .x_label_formatter(&|&queries| whole_number(queries))
        .y_label_formatter(&|share| format!("{}%", canvas::tick_label(100.0 * share)))
        .x_desc("queries")
        .y_desc("fidelity")
        .draw()?;

    chart.draw_series(DashedLineSeries::new([(left, floor), (right, floor)], 6, 5, INK.into()))?;
    let (x, y) = chart.backend_coord(&(right, floor));
    let floor_label = format!("floor {}", percent(floor));
    area.draw_text(&floor_label, &canvas::anchored(HPos::Right, VPos::Bottom), (x, y - 1))?;

    // The first curve is drawn last, so that it lies on top.
    for (series, curve) in curves.iter().enumerate().rev() {
        let colour = COLOURS[series];
        let band = curve.band(bottom);
        if band.len() == 2 {
            // The band of a single point has no width, so it is drawn as a bar.
            chart.draw_series([PathElement::new(band, colour.mix(0.3).stroke_width(6))])?;
        } else if !band.is_empty() {
            chart.draw_series([Polygon::new(band, colour.mix(0.13))])?;
        }
        let line = curve.line();
        chart.draw_series(LineSeries::new(line.iter().copied(), colour.stroke_width(2)))?;
        // Counting from the end gives the final point a mark.
        for point in line.iter().rev().step_by(line.len().div_ceil(MOST_MARKS_ON_A_CURVE)) {
            canvas::mark(area, series, chart.backend_coord(point))?;
        }
    }
    Ok(())
}

/// Round numbers of queries on a logarithmic axis, and last of all the most that a curve has.
fn ticks(axis: Range<f64>, most_queries: f64) -> Vec<f64> {
    let axis_ratio = axis.end / axis.start;
    let multiples: &[f64] = if axis_ratio > 300.0 { &[10.0] } else { &[10.0, 25.0, 50.0] };
    let mut ticks = Vec::new();
    for power in -1..9 {
        for multiple in multiples {
            let tick = multiple * 10f64.powi(power);
            // The last tick's label needs about a sixth of the axis to itself.
            let leaves_room = most_queries / tick > axis_ratio.powf(0.16);
            if axis.contains(&tick) && tick.fract() == 0.0 && leaves_room {
                ticks.push(tick);
            }
        }
    }
    ticks.push(most_queries);
    ticks
}
