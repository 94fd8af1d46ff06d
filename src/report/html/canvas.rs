//! What the charts share: their size, colours, marks and axes.

use std::error::Error;
use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type DrawResult = Result<(), Box<dyn Error>>;
/// How far a pixel is from the left, and how far from the top.
pub type Pixel = (i32, i32);

/// A chart's width and height, small enough that its text can still be read on a phone.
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

/// The corners of the marks, from their centre.
const TRIANGLE_UP: [Pixel; 3] = [(0, -6), (5, 4), (-5, 4)];
const TRIANGLE_DOWN: [Pixel; 3] = [(0, 6), (5, -4), (-5, -4)];
const DIAMOND: [Pixel; 4] = [(0, -6), (6, 0), (0, 6), (-6, 0)];

/// Inline SVG. Plotters escapes the text in it.
pub fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> DrawResult) -> Markup {
    let mut text = String::new();
    let drawn = draw(&SVGBackend::with_string(&mut text, size).into_drawing_area());
    drawn.expect("drawing into memory cannot fail");
    PreEscaped(text)
}

/// `description` is for those who use a screen reader.
pub fn chart(description: &str, draw: impl FnOnce(&Area) -> DrawResult) -> Markup {
    html! { div.chart role="img" aria-label=(description) { (svg(SIZE, draw)) } }
}

/// The start of a chart, with room around it for the axes' labels.
pub fn builder<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'b, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(12).margin_right(24).x_label_area_size(46).y_label_area_size(60);
    builder
}

pub fn font() -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&INK)
}

/// The font, for text that is placed by this side or corner of itself.
pub fn anchored(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    font().pos(Pos::new(horizontal, vertical))
}

/// Draws the mark of the series with this number.
pub fn mark(area: &Area, series: usize, (x, y): Pixel) -> DrawResult {
    let series = series % COLOURS.len();
    let colour = COLOURS[series];
    let polygon = |offsets: &[Pixel]| {
        let corners: Vec<Pixel> = offsets.iter().map(|(right, down)| (x + right, y + down)).collect();
        Polygon::new(corners, colour)
    };
    match series {
        0 => area.draw(&Circle::new((x, y), 4, colour.filled()))?,
        1 => area.draw(&Rectangle::new([(x - 4, y - 4), (x + 4, y + 4)], colour.filled()))?,
        2 => area.draw(&polygon(&TRIANGLE_UP))?,
        3 => area.draw(&polygon(&DIAMOND))?,
        4 => area.draw(&polygon(&TRIANGLE_DOWN))?,
        _ => area.draw(&Cross::new((x, y), 4, colour.stroke_width(2)))?,
    }
    Ok(())
}

/// An axis for these values, at least `least_width` wide, with some room at either end.
pub fn axis_range(values: impl Iterator<Item = f64>, least_width: f64) -> Range<f64> {
    let mut low = f64::MAX;
    let mut high = f64::MIN;
    for value in values {
        low = low.min(value);
        high = high.max(value);
    }
    let high = high.max(low + least_width);
    let room = 0.06 * (high - low);
    low - room..high + room
}

/// A tick's number, without the rounding errors of its arithmetic.
pub fn tick_label(value: f64) -> String {
    let rounded = (value * 1e6).round() / 1e6;
    // Adding zero turns -0 into 0.
    (rounded + 0.0).to_string()
}
