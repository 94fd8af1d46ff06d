//! Flags that several commands share. A flag is the setting of the same name, which checks its value.

use std::ops::Not;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::url_flags::UrlFlags;
use crate::Result;
use crate::error::refuse;
use crate::settings::{Config, Settings};

#[derive(Args, Serialize)]
#[command(next_help_heading = "Data")]
struct DataFlags {
    /// A table (CSV, .xlsx, Parquet, ARFF, JSON Lines), or images: IDX, CIFAR, SVHN or Parquet files, NumPy arrays, or a folder a class
    #[arg(long, value_name = "D")]
    data: Option<String>,
    /// The table's column of true labels
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// Columns to read as levels, although they look like numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Columns that must be read as numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    numeric: Vec<String>,
    /// Columns of free text [default: those whose cells mostly differ and have many words]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    text: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The columns to send, in the target's order [default: the file's order]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Columns of 0 and 1 that stand for one level, such as job_*. Repeatable; none stops the search for others
    #[arg(long, value_name = "A,B")]
    one_hot: Vec<String>,
    /// Whether the spaces around a cell are part of its level [default: as the target shows]
    #[arg(long, value_name = "keep|trim")]
    padding: Option<String>,
    /// What text such as NA, None or ? is among levels [default: as the target shows]
    #[arg(long, value_name = "level|missing")]
    na_text: Option<String>,
    /// Whether 01/02/2024 has the day or the month first, where no other cell shows it
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<String>,
    /// The line of a table's header, from 1, or 0 if it has none [default: the last above the data that names every column]
    #[arg(long, value_name = "N")]
    header_row: Option<String>,
    /// The sheet of a workbook that has several tables
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The decimal mark, where a number such as 1,234 leaves it open
    #[arg(long, value_name = "point|comma")]
    decimal: Option<String>,
    /// The shape to give the images, where neither they nor the target settle it
    #[arg(long, value_name = "1x28x28")]
    shape: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// An .onnx file, a .safetensors model from `train`, or a URL
    #[arg(long, value_name = "T")]
    target: Option<String>,
    /// Names for the target's classes, in its order
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    classes: Option<String>,
    /// Whether it gives classes or a number [default: as the model says, or else classification]
    #[arg(long, value_name = "classification|regression")]
    task: Option<String>,
    /// The one output or tag to audit, by name or position, where there are several
    #[arg(long, value_name = "NAME")]
    output: Option<String>,
    /// The deployed decision is the second class if its score is at least this
    #[arg(long, value_name = "T")]
    threshold: Option<String>,
    /// ONNX, URL: the levels that the model takes as 0, 1, 2 in a column. Repeatable
    #[arg(long, value_name = "COL=A,B,C")]
    codes: Vec<String>,
    /// ONNX, URL: what the scores are [default: told from the graph and the first answers]
    #[arg(long, value_name = "probabilities|logits")]
    scores: Option<String>,
    /// ONNX, URL: the output that holds the scores, where there are several
    #[arg(long, value_name = "NAME")]
    score_output: Option<String>,
    /// ONNX, URL: the value of a white pixel [default: 1, or 255 for bytes]
    #[arg(long, value_name = "N")]
    pixel_max: Option<String>,
    /// ONNX, URL: what to subtract from pixels; one value, or one a channel
    #[arg(long, value_name = "M")]
    pixel_mean: Option<String>,
    /// ONNX, URL: what to divide them by after that
    #[arg(long, value_name = "S")]
    pixel_std: Option<String>,
    /// ONNX, URL: the order of the colours [default: rgb]
    #[arg(long, value_name = "rgb|bgr")]
    channel_order: Option<String>,
    /// The public pretrained network that copies of photographs and texts are built on: a Hugging Face name,
    /// a folder, or none [default: facebook/dinov2-small or intfloat/e5-small-v2]
    #[arg(long, value_name = "NAME|FOLDER|none")]
    encoder: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    url: UrlFlags,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Counterfactuals")]
pub struct ExplainerFlags {
    /// How they are found [default: gradient for networks from `train`, else random]
    #[arg(long, value_name = "gradient|random|genetic|kdtree|nearest|remote")]
    explainer: Option<String>,
    /// How many each row gets [default: 1]
    #[arg(long, value_name = "N")]
    k: Option<String>,
    /// Columns that they may not change
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    freeze: Vec<String>,
    /// Where a column may go: COL=LO..HI, or COL=A,B for levels. Repeatable
    #[arg(long, value_name = "COL=LO..HI")]
    range: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Watermark")]
pub struct WatermarkFlags {
    /// The secret key. An absent file is made, and none is ever overwritten
    #[arg(long, value_name = "F")]
    key_file: Option<String>,
    /// Mark the answers with this client's own key
    #[arg(long, value_name = "ID")]
    client: Vec<String>,
    /// Columns that a new key's tilt may not depend on
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    leave_out: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "The report")]
pub struct ReportFlags {
    /// Exit with 3 if the verdict is this or worse, and with 4 if it is not assessed
    #[arg(long, value_name = "partly|well|exact")]
    fail_at: Option<String>,
    /// Likewise if any method's mean fidelity exceeds this, such as 0.9. With --defence, only defended trials count
    #[arg(long, value_name = "F")]
    fail_above: Option<String>,
    /// How many queries an honest client makes in all, to set beside the advised quotas
    #[arg(long, value_name = "N")]
    honest_queries: Option<String>,
    /// Give the queries needed to reach these accuracies, such as 0.8,0.9
    #[arg(long, value_name = "A,B")]
    reach: Option<String>,
    /// What one query costs, in any currency, such as 0.001
    #[arg(long, value_name = "P")]
    price: Option<String>,
    /// The class on whose recall and precision the verdict rests [default: one of two with under a tenth of the answers]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    focus: Option<String>,
    /// Let report.html hold some rows or images of your data
    #[arg(long)]
    #[serde(skip_serializing_if = "Not::not")]
    show_rows: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Computing")]
pub struct MachineFlags {
    /// Where networks are trained [default: auto, which is a GPU for images if this build reaches one]
    #[arg(long, value_name = "auto|cpu|cuda|wgpu")]
    device: Option<String>,
    /// The most threads to use. Results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<String>,
}

#[derive(Args, Serialize)]
pub struct CommonFlags {
    #[command(flatten)]
    #[serde(flatten)]
    data: DataFlags,
    #[command(flatten)]
    #[serde(flatten)]
    machine: MachineFlags,
    /// A TOML file of settings. Flags win over it
    #[arg(long, value_name = "F.toml", help_heading = "Any setting")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// One setting, such as cabage.selection=false. Repeatable
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Any setting")]
    #[serde(skip)]
    set: Vec<String>,
}

impl CommonFlags {
    /// The file, then `--set`, then all the command's `flags` that were given.
    pub fn settings(&self, flags: &impl Serialize) -> Result<Settings> {
        self.settings_over(Settings::new(), flags)
    }

    pub fn config(&self, flags: &impl Serialize) -> Result<Config> {
        self.settings(flags)?.resolve()
    }

    /// As [`settings`](Self::settings), laid over earlier ones.
    pub fn settings_over(&self, mut settings: Settings, flags: &impl Serialize) -> Result<Settings> {
        if let Some(path) = &self.config {
            settings = settings.set_from_file(path)?;
        }
        for pair in &self.set {
            let (key, value) = split("--set", pair)?;
            settings = settings.set(key, value)?;
        }
        apply(settings, flags)
    }
}

/// Sets the setting of each flag that was given.
pub fn apply(mut settings: Settings, flags: &impl Serialize) -> Result<Settings> {
    let Ok(Value::Object(flags)) = serde_json::to_value(flags) else {
        unreachable!("flags are a struct of text")
    };
    for (key, value) in flags {
        match value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Array(items) => {
                let trimmed = items.iter().filter_map(Value::as_str).map(str::trim).collect();
                settings.given.set(&key, &trimmed)?;
            }
            value => settings.given.set(&key, &value)?,
        }
    }
    Ok(settings)
}

pub fn split<'a>(flag: &str, pair: &'a str) -> Result<(&'a str, &'a str)> {
    match pair.split_once('=') {
        Some((key, value)) => Ok((key, value.trim())),
        None => refuse!("{flag} {pair:?} is not of the form KEY=VALUE"),
    }
}
