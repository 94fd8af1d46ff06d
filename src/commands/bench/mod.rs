//! Timing the standard pieces of work, with no data and no checkout, so that any two machines can be compared.

mod rounds;
mod steps;

use std::env::consts;
use std::fmt::{self, Display, Formatter};

use burn::tensor::Device;
use serde::Serialize;

use crate::Result;
use crate::data::InputKind;
use crate::model::device;
use crate::settings::Settings;
use crate::support::{text, threads};

struct Work {
    name: &'static str,
    title: &'static str,
    /// The median seconds.
    time: fn(&Settings, &Device) -> Result<f64>,
}

const WORKS: [Work; 6] = [
    Work {
        name: "cabage",
        title: "CaBaGE round, LeNet",
        time: |settings, _| rounds::seconds("cabage", settings),
    },
    Work {
        name: "collage",
        title: "collage round, LeNet",
        time: |settings, _| rounds::seconds("collage", settings),
    },
    Work { name: "lenet", title: "LeNet step, batch 250", time: |_, device| steps::lenet_seconds(device) },
    Work {
        name: "block64",
        title: "ResNet block step, 64 channels",
        time: |_, device| steps::block_seconds(64, 32, device),
    },
    Work {
        name: "block256",
        title: "ResNet block step, 256 channels",
        time: |_, device| steps::block_seconds(256, 8, device),
    },
    Work { name: "product", title: "Matrix product", time: |_, device| steps::product_seconds(device) },
];

pub fn names() -> [&'static str; 6] {
    WORKS.map(|work| work.name)
}

#[derive(Serialize)]
pub struct Timings {
    version: &'static str,
    device: String,
    system: String,
    threads: usize,
    works: Vec<Timing>,
}

#[derive(Serialize)]
struct Timing {
    name: &'static str,
    title: &'static str,
    seconds: f64,
}

/// Times the works that are `chosen`, or else all.
pub fn bench(settings: &Settings, chosen: &[String]) -> Result<Timings> {
    let run = settings.resolve()?.run;
    let device = run.device.open(InputKind::Image)?;
    let mut works = Vec::new();
    for Work { name, title, time } in WORKS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            tracing::info!("timing {name}");
            works.push(Timing {
                name,
                title,
                seconds: threads::with(run.threads(), || time(settings, &device))?,
            });
        }
    }
    Ok(Timings {
        version: env!("CARGO_PKG_VERSION"),
        device: device::describe(&device),
        system: format!("{} {}", consts::OS, consts::ARCH),
        threads: run.threads(),
        works,
    })
}

impl Display for Timings {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let threads = text::counted(self.threads, "thread", "threads");
        writeln!(out, "Mimetry {} on {}; {}, {threads}\n", self.version, self.device, self.system)?;
        let mut rows = vec![vec!["work".to_owned(), "median ms".into()]];
        rows.extend(
            self.works.iter().map(|work| vec![work.title.into(), format!("{:.1}", 1000.0 * work.seconds)]),
        );
        out.write_str(&text::columns(&rows))
    }
}

/// The higher of the middle two, where they are even.
fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}
