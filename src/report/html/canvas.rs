//! What the charts share: their size, colours, marks and axes.

use std::error::Error;
use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), Box<dyn Error>>;

/// Small enough that its text can still be read on a phone.
pub const SIZE: (u32, u32) = (440, 310);
pub const INK: RGBColor = RGBColor(40, 46, 54);
pub const FAINT: RGBColor = RGBColor(226, 230, 235);
/// From Okabe and Ito's palette. Each colour also has a mark of its own, for print and for any eye.
pub const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 138, 100),
    RGBColor(185, 95, 145),
    RGBColor(180, 125, 0),
    RGBColor(70, 70, 70),
];

/// Inline SVG. Plotters escapes the text in it.
pub fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> Markup {
    let mut text = String::new();
    let drawn = draw(&SVGBackend::with_string(&mut text, size).into_drawing_area());
    drawn.expect("drawing into memory cannot fail");
    PreEscaped(text)
}

pub fn chart(description: &str, draw: impl FnOnce(&Area) -> Drawn) -> Markup {
    html! { div.chart role="img" aria-label=(description) { (svg(SIZE, draw)) } }
}

pub fn frame<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'b, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(12).margin_right(24).x_label_area_size(46).y_label_area_size(60);
    builder
}

pub fn font() -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&INK)
}

pub fn anchored(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    font().pos(Pos::new(horizontal, vertical))
}

/// The mark of a series, at a pixel.
pub fn mark(area: &Area, series: usize, (x, y): (i32, i32)) -> Drawn {
    let (colour, corners) = (COLOURS[series % COLOURS.len()], |corners: &[(i32, i32)]| {
        corners.iter().map(|(right, down)| (x + right, y + down)).collect::<Vec<_>>()
    });
    match series % COLOURS.len() {
        0 => area.draw(&Circle::new((x, y), 4, colour.filled()))?,
        1 => area.draw(&Rectangle::new([(x - 4, y - 4), (x + 4, y + 4)], colour.filled()))?,
        2 => area.draw(&Polygon::new(corners(&[(0, -6), (5, 4), (-5, 4)]), colour))?,
        3 => area.draw(&Polygon::new(corners(&[(0, -6), (6, 0), (0, 6), (-6, 0)]), colour))?,
        4 => area.draw(&Polygon::new(corners(&[(0, 6), (5, -4), (-5, -4)]), colour))?,
        _ => area.draw(&Cross::new((x, y), 4, colour.stroke_width(2)))?,
    }
    Ok(())
}

/// From the lowest value to the highest, at least `least` wide, with some room at either end.
pub fn span(values: impl Iterator<Item = f64>, least: f64) -> Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let high = high.max(low + least);
    low - 0.06 * (high - low)..high + 0.06 * (high - low)
}

/// A tick's number, without the noise of its arithmetic.
pub fn tick(value: f64) -> String {
    ((value * 1e6).round() / 1e6 + 0.0).to_string()
}
