//! The defences' benefit against their cost, in one chart for each kind of cost.

use std::ops::Range;

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use super::canvas::{self, Area, COLOURS, DrawResult, FAINT, INK, Pixel};
use crate::results::Protection;

/// Sizes in pixels.
const DOT_RADIUS: i32 = 5;
const LETTER_WIDTH: i32 = 6;
const LINE_HEIGHT: i32 = 14;

/// A kind of cost, which runs across one chart.
#[derive(Clone, Copy, PartialEq)]
enum CostAxis {
    LabelsChanged,
    Distortion,
    ValidityLost,
}

impl CostAxis {
    const ALL: [Self; 3] = [Self::LabelsChanged, Self::Distortion, Self::ValidityLost];

    fn name(self) -> &'static str {
        match self {
            Self::LabelsChanged => "labels changed, in percent",
            Self::Distortion => "distortion of the scores",
            Self::ValidityLost => "validity of explanations lost, in points",
        }
    }

    /// `None` if the defence has no cost of this kind.
    fn value(self, protection: &Protection) -> Option<f64> {
        match self {
            Self::LabelsChanged => Some(100.0 * protection.cost.as_ref()?.labels_changed),
            Self::Distortion => Some(protection.cost.as_ref()?.distortion),
            Self::ValidityLost => protection.validity.map(|[without, with]| 100.0 * (without - with)),
        }
    }
}

/// One defence in one chart.
struct Dot {
    /// Its number in the list beside the charts.
    number: usize,
    cost: f64,
    /// In percentage points.
    benefit: f64,
    is_clear: bool,
}

pub fn charts(defences: &[Protection]) -> Markup {
    let benefits = defences.iter().map(|protection| 100.0 * protection.benefit);
    let benefit_range = canvas::axis_range(benefits.chain([0.0]), 1.0);
    html! {
        figure.charts {
            @for axis in CostAxis::ALL { (chart(defences, axis, benefit_range.clone())) }
            figcaption {
                ol.numbered { @for protection in defences { li { (protection.defence) } } }
                p.legend {
                    "Higher takes more from a copier, and further left costs honest callers less. "
                    "A filled mark helps beyond chance; a ring does not."
                }
            }
        }
    }
}

fn chart(defences: &[Protection], axis: CostAxis, benefit_range: Range<f64>) -> Markup {
    let mut dots = Vec::new();
    for (protection, number) in defences.iter().zip(1..) {
        let Some(cost) = axis.value(protection) else { continue };
        dots.push(Dot { number, cost, benefit: 100.0 * protection.benefit, is_clear: protection.is_clear });
    }
    // Where no label changes, the chart of distortion says it all.
    let says_nothing = axis == CostAxis::LabelsChanged && !dots.iter().any(|dot| dot.cost > 0.0);
    if dots.is_empty() || says_nothing {
        return html! {};
    }
    canvas::chart(&format!("Benefit against {}", axis.name()), |area| draw(area, axis, &dots, benefit_range))
}

fn draw(area: &Area, axis: CostAxis, dots: &[Dot], benefit_range: Range<f64>) -> DrawResult {
    let cost_range = canvas::axis_range(dots.iter().map(|dot| dot.cost).chain([0.0]), 0.01);
    let mut chart = canvas::builder(area).build_cartesian_2d(cost_range.clone(), benefit_range)?;
    chart
        .configure_mesh()
        .x_labels(6)
        .y_labels(7)
        .max_light_lines(0)
        .bold_line_style(FAINT)
        .axis_style(INK)
        .label_style(canvas::font())
        .x_label_formatter(&|&value| canvas::tick_label(value))
        .y_label_formatter(&|&value| canvas::tick_label(value))
        .x_desc(format!("cost: {}", axis.name()))
        .y_desc("benefit: points of fidelity taken")
        .draw()?;
    let no_benefit = [(cost_range.start, 0.0), (cost_range.end, 0.0)];
    chart.draw_series(LineSeries::new(no_benefit, INK.mix(0.5)))?;

    let mut labels: Vec<DotLabel> = Vec::new();
    let mut taken = Vec::new();
    for dot in dots {
        let (x, y) = chart.backend_coord(&(dot.cost, dot.benefit));
        let style = if dot.is_clear { COLOURS[0].filled() } else { INK.stroke_width(2) };
        area.draw(&Circle::new((x, y), DOT_RADIUS, style))?;
        taken.push(Strip { left: x - DOT_RADIUS, right: x + DOT_RADIUS, y });
        match labels.iter_mut().find(|label| label.is_near((x, y))) {
            Some(label) => label.text += &format!(", {}", dot.number),
            None => labels.push(DotLabel { first_dot: (x, y), text: dot.number.to_string() }),
        }
    }
    for label in labels {
        let strip = label.free_place(&taken);
        let middle = strip.left + (strip.right - strip.left) / 2;
        area.draw_text(&label.text, &canvas::anchored(HPos::Center, VPos::Center), (middle, strip.y))?;
        taken.push(strip);
    }
    Ok(())
}

/// The numbers of one dot, or of several that nearly touch.
struct DotLabel {
    first_dot: Pixel,
    text: String,
}

impl DotLabel {
    fn is_near(&self, (x, y): Pixel) -> bool {
        let (own_x, own_y) = self.first_dot;
        (x - own_x).abs() < 17 && (y - own_y).abs() < LINE_HEIGHT
    }

    /// The nearest place above the dot that covers nothing, or below it for a dot at the top of the chart.
    fn free_place(&self, taken: &[Strip]) -> Strip {
        let (x, y) = self.first_dot;
        let chart_width = canvas::SIZE.0 as i32;
        let chart_height = canvas::SIZE.1 as i32;
        let width = LETTER_WIDTH * self.text.len() as i32;
        // The label keeps clear of the left axis and inside the right edge.
        let left = (x - width / 2).max(chart_width / 7).min(chart_width - width);
        let direction = if y < chart_height / 8 { 1 } else { -1 };

        let mut strip = Strip { left, right: left + width, y: y + direction * LINE_HEIGHT };
        while taken.iter().any(|other| strip.overlaps(other)) {
            strip.y += direction;
        }
        strip
    }
}

/// The room that a dot or a label takes. It is one line high, with its middle at `y`.
struct Strip {
    left: i32,
    right: i32,
    y: i32,
}

impl Strip {
    fn overlaps(&self, other: &Self) -> bool {
        (self.y - other.y).abs() < LINE_HEIGHT && other.right >= self.left && self.right >= other.left
    }
}
