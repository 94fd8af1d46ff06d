//! What the strongest method asked, and where its copy goes wrong.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, RgbImage};
use maud::{Markup, html};

use super::{PageExtras, ShownInputs, sheets};
use crate::data::{Images, Inputs};
use crate::defence::NONE;
use crate::report::Report;
use crate::report::figures::shown;
use crate::report::tables::Sheet;
use crate::score::{ClassFidelity, WeakSpot};
use crate::support::numbers::{grouped, mean, percent};

const MOST_CLASSES: usize = 12;
const LARGEST_SIDE: u32 = 96;

pub fn queries(report: &Report, exhibits: &PageExtras) -> Markup {
    let Some(trial) = report.featured() else { return html! {} };
    html! {
        @match &exhibits.queries {
            Some(sample) => {
                p { "Some of what " (trial.title()) " asked, with the model's answers." }
                (inputs(sample))
            }
            None => p {
                "This page shows none, since a query may hold your data. "
                code { "mimetry report --show-rows" } " adds some, if the ledger has kept them."
            },
        }
    }
}

pub fn disagreements(report: &Report, exhibits: &PageExtras) -> Markup {
    let (Some((trials, _)), Some(trial)) = (report.strongest(|defence| defence == NONE), report.featured())
    else {
        return html! {};
    };
    let mut classes: Vec<&ClassFidelity> = trial.by_class.iter().collect();
    classes.sort_by(|a, b| a.fidelity.total_cmp(&b.fidelity));
    let class = |each: &ClassFidelity| {
        vec![each.class.clone(), percent(each.fidelity), shown(each.mistaken_for.clone(), String::from)]
    };
    let spot = |each: &WeakSpot| {
        let part = if each.is_level && !exhibits.shows_rows { "one level" } else { &each.part };
        vec![format!("{}: {part}", each.column), grouped(each.inputs), percent(each.fidelity)]
    };
    let which = if classes.len() > MOST_CLASSES {
        format!("These are the worst of {} classes.", classes.len())
    } else {
        String::new()
    };
    html! {
        @if let Some(near) = mean(trials.iter().filter_map(|trial| trial.fidelity_near_boundary)) {
            p {
                "Near the boundary, on the tenth of the inputs that the model is least sure of, "
                (trial.title()) " has a fidelity of " strong { (percent(near)) } "."
            }
        }
        p { "Below is the copy that " (trial.title()) " made on seed " (trial.seed) ", with its worst parts first." }
        (sheets([
            Sheet::new(&["the model's answer", "fidelity", "mostly mistaken for"], classes.into_iter().take(MOST_CLASSES).map(class), which),
            Sheet::new(&["part of a column", "rows", "fidelity"], trial.weak_spots.iter().map(spot), ""),
        ]))
        @if let Some(sample) = &exhibits.disputes {
            p { "Some inputs on which the two differ, with the model's answer and then the copy's." }
            (inputs(sample))
        }
    }
}

fn inputs(ShownInputs { inputs, answers, guesses }: &ShownInputs) -> Markup {
    let caption = |at: usize| {
        guesses.as_ref().map_or(answers[at].clone(), |guesses| format!("{} → {}", answers[at], guesses[at]))
    };
    match inputs {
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
                        @for (name, value) in table.columns().iter().zip(values) { " " span { i { (name) } " " (value) } }
                    }
                }
            }
        },
    }
}

fn data_url(images: &Images, at: usize) -> String {
    let (shape, bytes) = (images.shape, images.image(at));
    let pixel = |x: u32, y: u32| {
        let plane = |channel: usize| if shape.channels >= 3 { channel } else { 0 } * shape.area();
        image::Rgb([0, 1, 2].map(|channel| bytes[plane(channel) + y as usize * shape.width + x as usize]))
    };
    let mut picture =
        image::DynamicImage::from(RgbImage::from_fn(shape.width as u32, shape.height as u32, pixel));
    if picture.width().max(picture.height()) > LARGEST_SIDE {
        picture = picture.thumbnail(LARGEST_SIDE, LARGEST_SIDE);
    }
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png).expect("writing to memory cannot fail");
    format!("data:image/png;base64,{}", STANDARD.encode(png.into_inner()))
}
