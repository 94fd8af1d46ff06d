//! Mean fidelity over a sweep of two settings, in one map for each method that reads both.

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde_json::Value;

use super::canvas::{self, Area, DrawResult, INK, Pixel};
use crate::analysis::{Findings, Group};
use crate::report::titles;
use crate::support::numbers::percent;

/// With more columns than this, a cell is too narrow for its number.
const MOST_COLUMNS_WITH_NUMBERS: usize = 9;
/// In characters.
const LONGEST_LABEL: usize = 12;

/// The fidelities that get the lightest and the darkest colour, in all the maps alike.
#[derive(Clone, Copy)]
struct ColourScale {
    lowest: f64,
    highest: f64,
}

impl ColourScale {
    /// `None` if no group made a copy.
    fn of(groups: &[Group]) -> Option<Self> {
        let fidelities = || groups.iter().filter_map(|group| group.mean_fidelity());
        Some(Self { lowest: fidelities().reduce(f64::min)?, highest: fidelities().reduce(f64::max)? })
    }

    /// From 0 to 1.
    fn darkness(self, fidelity: f64) -> f64 {
        (fidelity - self.lowest) / (self.highest - self.lowest).max(1e-9)
    }
}

/// One swept setting, with its values in the order of the trials.
struct Axis<'a> {
    setting: &'a str,
    values: Vec<&'a Value>,
}

impl<'a> Axis<'a> {
    fn new(setting: &'a str, cells: &[Group<'a>]) -> Self {
        let mut values = Vec::new();
        for cell in cells {
            let value = &cell.summary.variant[setting];
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Self { setting, values }
    }

    fn length(&self) -> f64 {
        self.values.len() as f64
    }

    /// Where a cell begins on this axis.
    fn position(&self, cell: Group) -> f64 {
        let own = &cell.summary.variant[self.setting];
        self.values.iter().position(|&value| value == own).unwrap_or(0) as f64
    }
}

pub fn charts(findings: &Findings) -> Markup {
    let swept: Vec<Group> = findings.undefended().filter(|group| group.summary.variant.len() == 2).collect();
    let Some(scale) = ColourScale::of(&swept) else { return html! {} };
    html! {
        figure.charts {
            @for cells in swept.chunk_by(share_a_map) {
                @let description = format!("The fidelity of {} over two settings", titles::of_method(cells[0]));
                (canvas::chart(&description, |area| draw(area, cells, scale)))
            }
        }
        p.legend {
            "Mean fidelity in percent, without a defence. Darker is higher, from " (percent(scale.lowest))
            " to " (percent(scale.highest)) ". The floor is " (percent(findings.report.floor)) "."
        }
    }
}

fn share_a_map(one: &Group, other: &Group) -> bool {
    let one = one.summary;
    let other = other.summary;
    one.method == other.method
        && one.revision == other.revision
        && one.variant.keys().eq(other.variant.keys())
}

fn draw(area: &Area, cells: &[Group], scale: ColourScale) -> DrawResult {
    let settings = cells[0].summary.variant.keys();
    let mut axes: Vec<Axis> = settings.map(|setting| Axis::new(setting, cells)).collect();
    // The setting with fewer values runs across, where labels need more room.
    axes.sort_by_key(|axis| axis.values.len());
    let columns = &axes[0];
    let rows = &axes[1];

    let mut builder = canvas::builder(area);
    builder.margin_top(30).y_label_area_size(110);
    let chart = builder.build_cartesian_2d(0.0..columns.length(), 0.0..rows.length())?;
    let pixel_at = |column: f64, row: f64| chart.backend_coord(&(column, row));
    let centred = canvas::anchored(HPos::Center, VPos::Center);

    for &cell in cells {
        let Some(fidelity) = cell.mean_fidelity() else { continue };
        let column = columns.position(cell);
        let row = rows.position(cell);
        let darkness = scale.darkness(fidelity);
        fill_cell(area, [pixel_at(column, row + 1.0), pixel_at(column + 1.0, row)], darkness)?;
        if columns.values.len() <= MOST_COLUMNS_WITH_NUMBERS {
            let style = centred.color(if darkness > 0.58 { &WHITE } else { &BLACK });
            area.draw_text(
                percent(fidelity).trim_end_matches('%'),
                &style,
                pixel_at(column + 0.5, row + 0.5),
            )?;
        }
    }

    for (column, value) in columns.values.iter().enumerate() {
        let (x, y) = pixel_at(column as f64 + 0.5, 0.0);
        area.draw_text(&value_label(value), &centred, (x, y + 13))?;
    }
    for (row, value) in rows.values.iter().enumerate() {
        let (x, y) = pixel_at(0.0, row as f64 + 0.5);
        area.draw_text(&value_label(value), &canvas::anchored(HPos::Right, VPos::Center), (x - 6, y))?;
    }

    let (middle_x, bottom_y) = pixel_at(columns.length() / 2.0, 0.0);
    let (_, middle_y) = pixel_at(0.0, rows.length() / 2.0);
    area.draw_text(columns.setting, &centred, (middle_x, bottom_y + 34))?;
    area.draw_text(&titles::of_method(cells[0]), &heading_style(), (middle_x, 20))?;
    area.draw_text(rows.setting, &centred.transform(FontTransform::Rotate270), (10, middle_y))?;
    Ok(())
}

/// A blue rectangle with a white edge.
fn fill_cell(area: &Area, corners: [Pixel; 2], darkness: f64) -> DrawResult {
    let blend = |light: f64, dark: f64| (light + darkness * (dark - light)) as u8;
    let blue = RGBColor(blend(232.0, 0.0), blend(241.0, 70.0), blend(248.0, 125.0));
    area.draw(&Rectangle::new(corners, blue.filled()))?;
    area.draw(&Rectangle::new(corners, WHITE.stroke_width(2)))?;
    Ok(())
}

fn heading_style() -> TextStyle<'static> {
    let font = ("sans-serif", 17, FontStyle::Bold).into_font();
    font.color(&INK).pos(Pos::new(HPos::Center, VPos::Bottom))
}

/// A long value loses its start, since the end of a path tells most.
fn value_label(value: &Value) -> String {
    let text = match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match text.chars().count() {
        0 => "none".into(),
        1..=LONGEST_LABEL => text,
        length => {
            let end: String = text.chars().skip(length + 1 - LONGEST_LABEL).collect();
            format!("…{end}")
        }
    }
}
