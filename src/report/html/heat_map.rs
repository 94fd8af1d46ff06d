//! Mean fidelity over a sweep of two settings, in one map for each method that reads both.

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};
use serde_json::Value;

use super::canvas;
use super::canvas::{Area, Drawn, INK};
use crate::defence::NONE;
use crate::report::{Report, Summary};
use crate::support::numbers::percent;

/// With more values than this across, a cell is too narrow for its figure.
const MOST_WITH_FIGURES: usize = 9;
const LONGEST_NAME: usize = 12;

pub fn figures(report: &Report) -> Markup {
    let swept: Vec<&Summary> =
        report.under(NONE).map(|at| &report.summaries[at]).filter(|each| each.variant.len() == 2).collect();
    let means = || swept.iter().filter_map(|each| Some(each.fidelity.as_ref()?.mean));
    let Some(ends) = means().reduce(f64::min).zip(means().reduce(f64::max)) else { return html! {} };
    html! {
        figure.charts {
            @for cells in swept.chunk_by(|a, b| a.method == b.method && a.variant.keys().eq(b.variant.keys())) {
                (canvas::chart(&format!("The fidelity of {} over two settings", cells[0].method), |area| draw(area, cells, ends)))
            }
        }
        p.legend {
            "Mean fidelity in percent, without a defence. Darker is higher, from " (percent(ends.0)) " to " (percent(ends.1))
            ". The floor is " (percent(report.floor)) "."
        }
    }
}

fn draw(area: &Area, cells: &[&Summary], (lowest, highest): (f64, f64)) -> Drawn {
    let keys: Vec<&String> = cells[0].variant.keys().collect();
    let values = |key: &String| {
        let mut distinct: Vec<&Value> = Vec::new();
        for value in cells.iter().map(|cell| &cell.variant[key]) {
            distinct.extend((!distinct.contains(&value)).then_some(value));
        }
        (key.clone(), distinct)
    };
    let mut axes = [values(keys[0]), values(keys[1])];
    axes.sort_by_key(|(_, values)| values.len());
    let [(across, columns), (up, rows)] = &axes;

    let mut frame = canvas::frame(area);
    frame.margin_top(30).y_label_area_size(110);
    let chart = frame.build_cartesian_2d(0.0..columns.len() as f64, 0.0..rows.len() as f64)?;
    let at = |column: f64, row: f64| chart.backend_coord(&(column, row));
    let write = |text: &str, side, (x, y): (i32, i32), (right, down): (i32, i32)| {
        area.draw_text(text, &canvas::anchored(side, VPos::Center), (x + right, y + down))
    };
    for cell in cells {
        let place = |values: &[&Value], key: &String| {
            values.iter().position(|value| **value == cell.variant[key]).unwrap_or(0) as f64
        };
        let (column, row, Some(fidelity)) = (place(columns, across), place(rows, up), &cell.fidelity) else {
            continue;
        };
        let depth = (fidelity.mean - lowest) / (highest - lowest).max(1e-9);
        let blend = |light: f64, dark: f64| (light + depth * (dark - light)) as u8;
        let corners = [at(column, row + 1.0), at(column + 1.0, row)];
        area.draw(&Rectangle::new(
            corners,
            RGBColor(blend(232.0, 0.0), blend(241.0, 70.0), blend(248.0, 125.0)).filled(),
        ))?;
        area.draw(&Rectangle::new(corners, WHITE.stroke_width(2)))?;
        if columns.len() <= MOST_WITH_FIGURES {
            let style = canvas::anchored(HPos::Center, VPos::Center).color(if depth > 0.58 {
                &WHITE
            } else {
                &BLACK
            });
            area.draw_text(
                percent(fidelity.mean).trim_end_matches('%'),
                &style,
                at(column + 0.5, row + 0.5),
            )?;
        }
    }
    columns.iter().zip(0..).try_for_each(|(value, column)| {
        write(&name(value), HPos::Center, at(f64::from(column) + 0.5, 0.0), (0, 13))
    })?;
    rows.iter().zip(0..).try_for_each(|(value, row)| {
        write(&name(value), HPos::Right, at(0.0, f64::from(row) + 0.5), (-6, 0))
    })?;
    let (middle, top) = (columns.len() as f64 / 2.0, rows.len() as f64);
    write(across, HPos::Center, at(middle, 0.0), (0, 34))?;
    let bold = ("sans-serif", 17, FontStyle::Bold)
        .into_font()
        .color(&INK)
        .pos(canvas::anchored(HPos::Center, VPos::Bottom).pos);
    area.draw_text(&cells[0].method, &bold, (at(middle, top).0, 20))?;
    let upright = canvas::anchored(HPos::Center, VPos::Center).transform(FontTransform::Rotate270);
    Ok(area.draw_text(up, &upright, (10, at(0.0, top / 2.0).1))?)
}

/// The end of a long value, such as a path, tells most.
fn name(value: &Value) -> String {
    let text: Vec<char> = value.as_str().map_or_else(|| value.to_string(), String::from).chars().collect();
    match text.len() {
        0 => "none".into(),
        1..=LONGEST_NAME => text.iter().collect(),
        length => ['…'].iter().chain(&text[length + 1 - LONGEST_NAME..]).collect(),
    }
}
