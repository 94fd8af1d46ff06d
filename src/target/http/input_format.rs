//! How inputs are written for a service that does not publish their types: as JSON, or as PNG files.

use std::collections::HashMap;
use std::io::Cursor;

use image::{ExtendedColorType, ImageFormat};
use serde_json::Value;

use super::options::Layout;
use crate::Result;
use crate::data::{Column, Domain, Images, Inputs, Table, transpose_each};
use crate::error::refuse;
use crate::support::names;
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
    /// By the name of each categorical column. The whole data decides, so that no batch differs from another.
    level_types: HashMap<String, LevelType>,
}

impl InputFormat {
    pub fn new(data: &Inputs, form: &Form, layout: Layout) -> Self {
        let columns = match data {
            Inputs::Table(table) => &table.schema().columns[..],
            Inputs::Images(_) => &[],
        };
        let mut level_types = HashMap::new();
        for Column { name, domain, .. } in columns {
            if let Domain::Categorical { levels } = domain {
                let level_type = if form.is_coded(name) { LevelType::Number } else { LevelType::of(levels) };
                level_types.insert(name.clone(), level_type);
            }
        }
        Self { form: form.clone(), layout, level_types }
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
            Layout::Chw => vec![-1, channels, height, width],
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
    fn rows(&self, table: &Table) -> Result<Vec<Vec<Value>>> {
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
        let Column { name, domain, .. } = &table.schema().columns[column];
        let Domain::Categorical { levels } = domain else { return Ok(None) };
        let as_bool = |level: &String| names::as_number(level).map_or(Value::Null, |bit| (bit != 0.0).into());
        let as_text = |level: &String| match level.as_str() {
            names::EMPTY_STRING => "".into(),
            missing if missing.is_empty() || names::is_placeholder(missing) => Value::Null,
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
}

pub fn png(images: &Images, index: usize) -> Result<Vec<u8>> {
    let [channels, height, width] = images.dimensions();
    let colours = match channels {
        1 => ExtendedColorType::L8,
        3 => ExtendedColorType::Rgb8,
        4 => ExtendedColorType::Rgba8,
        _ => refuse!("a PNG cannot hold images of {channels} channels"),
    };
    // [height, width, channels]
    let pixels = transpose_each(images.image(index), channels, height * width);
    let mut file = Cursor::new(Vec::new());
    image::write_buffer_with_format(
        &mut file,
        &pixels,
        width as u32,
        height as u32,
        colours,
        ImageFormat::Png,
    )
    .expect("the pixels fit the size");
    Ok(file.into_inner())
}
