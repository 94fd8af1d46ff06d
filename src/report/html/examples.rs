//! What the strongest method asked, and where its copy goes wrong.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use maud::{Markup, html};

use super::{PageExtras, ShownInputs, table};
use crate::analysis::Findings;
use crate::data::{Images, Inputs};
use crate::report::text_table::{TextTable, or_blank};
use crate::report::titles;
use crate::results::Trial;
use crate::score::ClassFidelity;
use crate::support::numbers::{grouped, percent};

const MOST_CHARACTERS: usize = 400;
const MOST_CLASSES: usize = 12;
/// A larger image is shrunk to this many pixels, to keep the page small.
const LARGEST_SIDE: u32 = 96;

pub fn queries(findings: &Findings, extras: &PageExtras) -> Markup {
    let Some(trial) = findings.featured() else { return html! {} };
    html! {
        @match &extras.queries {
            Some(queries) => {
                p { "Some of what " (titles::of_trial(findings, trial)) " asked, with the model's answers." }
                (inputs_with_answers(queries))
            }
            None => p {
                "This page shows none, since a query may hold your data. "
                code { "mimetry report --show-rows" } " adds some, if the ledger has kept them."
            },
        }
    }
}

pub fn disagreements(findings: &Findings, extras: &PageExtras) -> Markup {
    let Some(strongest) = findings.strongest_undefended() else { return html! {} };
    let Some(trial) = findings.featured() else { return html! {} };
    let title = titles::of_trial(findings, trial);
    html! {
        @if let Some(fidelity) = strongest.fidelity_near_boundary() {
            p {
                "Near the boundary, on the tenth of the inputs that the model is least sure of, "
                (title) " has a fidelity of " strong { (percent(fidelity)) } "."
            }
        }
        p { "Below is the copy that " (title) " made on seed " (trial.seed) ", with its worst parts first." }
        (table::markup(worst_classes(trial)))
        (table::markup(weak_spots(trial, extras.shows_rows)))
        @if let Some(disputes) = &extras.disputes {
            p { "Some inputs on which the two differ, with the model's answer and then the copy's." }
            (inputs_with_answers(disputes))
        }
    }
}

fn worst_classes(trial: &Trial) -> Option<TextTable> {
    let mut classes: Vec<&ClassFidelity> = trial.by_class.iter().collect();
    classes.sort_by(|a, b| a.fidelity.total_cmp(&b.fidelity));
    let mut rows = Vec::new();
    for class in classes.iter().take(MOST_CLASSES) {
        let mistaken_for = or_blank(class.mistaken_for.as_deref(), String::from);
        rows.push(vec![class.class.clone(), percent(class.fidelity), mistaken_for]);
    }
    let legend = if classes.len() > MOST_CLASSES {
        format!("These are the worst of {} classes.", classes.len())
    } else {
        String::new()
    };
    TextTable::new(&["the model's answer", "fidelity", "mostly mistaken for"], rows, &legend)
}

fn weak_spots(trial: &Trial, shows_rows: bool) -> Option<TextTable> {
    let mut rows = Vec::new();
    for spot in &trial.weak_spots {
        // A level is a value from the user's data.
        let part = if spot.is_level && !shows_rows { "one level" } else { &spot.part };
        rows.push(vec![format!("{}: {part}", spot.column), grouped(spot.inputs), percent(spot.fidelity)]);
    }
    TextTable::new(&["part of a column", "rows", "fidelity"], rows, "")
}

fn inputs_with_answers(shown: &ShownInputs) -> Markup {
    let caption = |at: usize| match &shown.guesses {
        Some(guesses) => format!("{} → {}", shown.answers[at], guesses[at]),
        None => shown.answers[at].clone(),
    };
    match &shown.inputs {
        Inputs::Images(images) => html! {
            div.gallery {
                @for at in 0..images.len() {
                    figure { img alt="An input" src=(data_url(images, at)); figcaption { (caption(at)) } }
                }
            }
        },
        Inputs::Table(table) => html! {
            ul.rows {
                @for (at, values) in table.rows().enumerate() {
                    li {
                        strong { (caption(at)) }
                        @for (name, value) in table.columns().iter().zip(values) {
                            " " span { i { (name) } " " (shortened(value.to_string())) }
                        }
                    }
                }
            }
        },
    }
}

/// A text may be pages long.
fn shortened(mut cell: String) -> String {
    if let Some((end, _)) = cell.char_indices().nth(MOST_CHARACTERS) {
        cell.replace_range(end.., "…");
    }
    cell
}

/// One image as a PNG that lives in the page itself.
fn data_url(images: &Images, at: usize) -> String {
    let mut picture = DynamicImage::from(rgb_image(images, at));
    if picture.width().max(picture.height()) > LARGEST_SIDE {
        picture = picture.thumbnail(LARGEST_SIDE, LARGEST_SIDE);
    }
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png).expect("writing to memory cannot fail");
    format!("data:image/png;base64,{}", STANDARD.encode(png.into_inner()))
}

fn rgb_image(images: &Images, at: usize) -> RgbImage {
    let shape = images.shape;
    let bytes = images.image(at); // [channels, height, width]
    // With fewer than three channels, the first is shown as grey.
    let channels = if shape.channels >= 3 { [0, 1, 2] } else { [0, 0, 0] };
    RgbImage::from_fn(shape.width as u32, shape.height as u32, |x, y| {
        let pixel = y as usize * shape.width + x as usize;
        Rgb(channels.map(|channel| bytes[channel * shape.area() + pixel]))
    })
}
