//! How inputs are written for a service that does not publish their types: as JSON, or as image files.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use serde_json::{Value, json};

use super::client::Body;
use super::options::{ImageFormat, Layout, TableForm};
use crate::Result;
use crate::data::{Column, Domain, Images, Inputs, Table, transpose_each};
use crate::error::refuse;
use crate::support::names;
use crate::support::threads::lock;
use crate::target::form::Form;
use crate::target::pixels;
use crate::target::tensors::json_number;

/// The JSON type that a column's levels are sent as.
#[derive(Clone, Copy, PartialEq)]
enum LevelType {
    Text,
    Number,
    Bool,
}

impl LevelType {
    /// As pandas would have read the levels when the model was trained.
    fn of(levels: &[String]) -> Self {
        let present = || levels.iter().map(|level| level.trim()).filter(|level| !names::means_missing(level));
        // A code such as `007` would not survive as a number.
        let is_integer = |level: &str| level.parse::<i64>().is_ok_and(|number| number.to_string() == level);
        let is_bool = |level: &str| level.to_lowercase().parse::<bool>().is_ok();
        if present().all(is_integer) {
            Self::Number
        } else if present().all(is_bool) {
            Self::Bool
        } else {
            Self::Text
        }
    }
}

pub struct InputFormat {
    pub form: Form,
    layout: Layout,
    image_format: ImageFormat,
    /// These two are changed until the service takes the inputs.
    table_form: Mutex<Option<TableForm>>,
    writes_nan: AtomicBool,
    /// By the name of each categorical column. The whole data decides, so that no batch differs from another.
    level_types: HashMap<String, LevelType>,
}

impl InputFormat {
    pub fn new(data: &Inputs, form: &Form, layout: Layout, image_format: ImageFormat) -> Self {
        let columns = match data {
            Inputs::Table(table) => &table.schema().columns[..],
            Inputs::Images(_) => &[],
        };
        let mut level_types = HashMap::new();
        for Column { name, domain, is_text, .. } in columns {
            if let (Domain::Categorical { levels }, false) = (domain, is_text) {
                let level_type = if form.is_coded(name) { LevelType::Number } else { LevelType::of(levels) };
                level_types.insert(name.clone(), level_type);
            }
        }
        let (table_form, writes_nan) = Default::default();
        Self { form: form.clone(), layout, image_format, table_form, writes_nan, level_types }
    }

    /// `None` where the protocol leaves no choice.
    pub fn table_form(&self) -> Option<TableForm> {
        *lock(&self.table_form)
    }

    pub fn set_table_form(&self, form: Option<TableForm>) {
        *lock(&self.table_form) = form;
    }

    /// Whether a missing number goes as `NaN`. Missing text is then empty, so that every null is a number's.
    pub fn writes_nan(&self) -> bool {
        self.writes_nan.load(Relaxed)
    }

    pub fn set_writes_nan(&self, writes_nan: bool) {
        self.writes_nan.store(writes_nan, Relaxed);
    }

    /// `--codes` still wins.
    pub fn send_as_text(&mut self, columns: &[String]) {
        for name in columns.iter().filter(|name| !self.form.is_coded(name)) {
            self.level_types.insert(name.clone(), LevelType::Text);
        }
    }

    pub fn is_text(&self, column: &Column) -> bool {
        let level_type = self.level_types.get(&column.name).unwrap_or(&LevelType::Text);
        matches!(column.domain, Domain::Categorical { .. }) && *level_type == LevelType::Text
    }

    pub fn has_text(&self, table: &Table) -> bool {
        table.schema().columns.iter().any(|column| self.is_text(column))
    }

    /// One list an input: a row's cells, or an image's pixels, nested.
    pub fn lists(&self, inputs: &Inputs) -> Result<Vec<Value>> {
        match inputs {
            Inputs::Table(table) => Ok(self.rows(table)?.into_iter().map(Value::from).collect()),
            Inputs::Images(images) if self.layout == Layout::B64 => (0..images.len())
                .map(|index| Ok(json!({ "b64": self.image_in_base64(images, index)? })))
                .collect(),
            Inputs::Images(images) => self.nested_pixels(images),
        }
    }

    /// One object a row.
    pub fn records(&self, table: &Table) -> Result<Vec<Value>> {
        let names = table.columns();
        let record = |cells: Vec<Value>| names.iter().copied().zip(cells).collect();
        Ok(self.rows(table)?.into_iter().map(record).collect())
    }

    /// The dimensions of a tensor of `images`, with -1 for the batch.
    pub fn dimensions(&self, images: &Images) -> Vec<i64> {
        let [channels, height, width] = images.dimensions().map(|size| size as i64);
        match self.layout {
            Layout::Chw | Layout::B64 => vec![-1, channels, height, width],
            Layout::Hwc => vec![-1, height, width, channels],
            Layout::Hw => vec![-1, height, width],
            Layout::Flat => vec![-1, channels * height * width],
        }
    }

    fn nested_pixels(&self, images: &Images) -> Result<Vec<Value>> {
        let (shape, values) = pixels::arrange(images, &self.dimensions(images), false, &self.form.pixels)?;
        // Seven decimals hold all that 32 bits do of a pixel, in a third of the text.
        let mut nested: Vec<Value> =
            values.iter().map(|value| json_number((value * 1e7).round() / 1e7)).collect();
        // Each pass gathers one axis into lists, from the innermost to the last before the batch.
        for &size in shape[1..].iter().rev() {
            let list_count = nested.len() / size;
            let mut items = nested.into_iter();
            nested = (0..list_count).map(|_| items.by_ref().take(size).collect()).collect();
        }
        Ok(nested)
    }

    /// `[rows][columns]`
    pub fn rows(&self, table: &Table) -> Result<Vec<Vec<Value>>> {
        let mut rows = vec![Vec::with_capacity(table.width()); table.len()];
        for column in 0..table.width() {
            let levels = self.levels_as_json(table, column)?;
            for (row, cell) in rows.iter_mut().zip(table.column(column)) {
                row.push(match &levels {
                    Some(levels) => levels[cell as usize].clone(),
                    None => json_number(cell),
                });
            }
        }
        Ok(rows)
    }

    /// `None` for a numeric column.
    fn levels_as_json(&self, table: &Table, column: usize) -> Result<Option<Vec<Value>>> {
        let Column { name, domain, is_text, .. } = &table.schema().columns[column];
        let Domain::Categorical { levels } = domain else { return Ok(None) };
        let as_bool = |level: &String| names::as_number(level).map_or(Value::Null, |bit| (bit != 0.0).into());
        let as_text = |level: &String| match level.as_str() {
            names::EMPTY_STRING => "".into(),
            missing if missing.is_empty() || names::is_placeholder(missing) => {
                if *is_text || self.writes_nan() { "".into() } else { Value::Null }
            }
            text => text.into(),
        };
        Ok(match self.level_types.get(name) {
            Some(LevelType::Number) => {
                let codes = self.form.codes(table, column)?;
                codes.map(|codes| codes.into_iter().map(json_number).collect())
            }
            Some(LevelType::Bool) => Some(levels.iter().map(as_bool).collect()),
            Some(LevelType::Text) | None => Some(levels.iter().map(as_text).collect()),
        })
    }

    pub fn image_in_base64(&self, images: &Images, index: usize) -> Result<Value> {
        Ok(BASE64_STANDARD.encode(self.image_file(images, index)?.bytes).into())
    }

    pub fn image_file(&self, images: &Images, index: usize) -> Result<Body> {
        let [channels, height, width] = images.dimensions();
        let colours = match (channels, self.image_format) {
            (1, _) => ExtendedColorType::L8,
            (3, _) => ExtendedColorType::Rgb8,
            (4, ImageFormat::Png) => ExtendedColorType::Rgba8,
            _ => refuse!("the image file that is sent cannot hold {channels} channels"),
        };
        // [height, width, channels]
        let pixels = transpose_each(&images.image(index), channels, height * width);
        let (width, height) = (width as u32, height as u32);
        let mut bytes = Vec::new();
        let (written, content_type) = match self.image_format {
            ImageFormat::Png => {
                (PngEncoder::new(&mut bytes).write_image(&pixels, width, height, colours), "image/png")
            }
            // The best quality keeps what the service sees nearest to what the copy learns.
            ImageFormat::Jpeg => (
                JpegEncoder::new_with_quality(&mut bytes, 100).write_image(&pixels, width, height, colours),
                "image/jpeg",
            ),
        };
        match written {
            Ok(()) => Ok(Body::new(bytes, content_type)),
            Err(cause) => refuse!("an image cannot be written as {content_type} ({cause})"),
        }
    }
}
