//! Inputs as JSON, for the protocols that have no types of their own.

use std::collections::HashMap;
use std::io::Cursor;

use image::{ExtendedColorType, ImageFormat};
use serde_json::Value;

use super::options::Layout;
use crate::Result;
use crate::data::{Domain, Images, Inputs, Table, transpose_each};
use crate::error::refuse;
use crate::support::names;
use crate::target::form::Form;
use crate::target::pixels;
use crate::target::tensors::json_number;

/// What a column's levels are to the service.
#[derive(Clone, Copy, PartialEq)]
pub enum Levels {
    Text,
    Numbers,
    Truths,
}

pub struct Cells {
    pub form: Form,
    pub layout: Layout,
    /// By column. The whole data decides, so that no batch differs from another.
    pub levels: HashMap<String, Levels>,
}

impl Cells {
    /// Levels are taken as pandas would have read them when the model was trained.
    pub fn new(data: &Inputs, form: &Form, layout: Layout) -> Self {
        let kind = |name: &str, levels: &[String]| {
            let all =
                |is: fn(&str) -> bool| levels.iter().all(|level| names::means_missing(level) || is(level));
            if form.is_coded(name)
                || all(|level| level.parse::<i64>().is_ok_and(|number| number.to_string() == level))
            {
                Levels::Numbers
            } else if all(|level| level.to_lowercase().parse::<bool>().is_ok()) {
                Levels::Truths
            } else {
                Levels::Text
            }
        };
        let columns = if let Inputs::Table(table) = data { &table.schema().columns[..] } else { &[] };
        let levels = columns.iter().filter_map(|column| match &column.domain {
            Domain::Categorical { levels } => Some((column.name.clone(), kind(&column.name, levels))),
            Domain::Numeric { .. } => None,
        });
        Self { form: form.clone(), layout, levels: levels.collect() }
    }

    pub fn has_text(&self) -> bool {
        self.levels.values().any(|&levels| levels == Levels::Text)
    }

    /// One list an input: a row's cells, or an image's pixels, nested.
    pub fn lists(&self, inputs: &Inputs) -> Result<Vec<Value>> {
        match inputs {
            Inputs::Table(table) => Ok(self.rows(table)?.into_iter().map(Value::from).collect()),
            Inputs::Images(images) => {
                let (shape, values) =
                    pixels::arrange(images, &self.dimensions(images), false, &self.form.pixels)?;
                // Seven decimals hold all that 32 bits do of a pixel, in a third of the text.
                let mut nested: Vec<Value> =
                    values.iter().map(|value| json_number((value * 1e7).round() / 1e7)).collect();
                for &size in shape[1..].iter().rev() {
                    let mut items = nested.into_iter();
                    nested = (0..items.len() / size).map(|_| items.by_ref().take(size).collect()).collect();
                }
                Ok(nested)
            }
        }
    }

    /// One object a row.
    pub fn records(&self, table: &Table) -> Result<Vec<Value>> {
        let names = table.columns();
        Ok(self.rows(table)?.into_iter().map(|row| names.iter().copied().zip(row).collect()).collect())
    }

    /// Those of a tensor of `images`, with -1 for the batch.
    pub fn dimensions(&self, images: &Images) -> Vec<i64> {
        let [channels, height, width] = images.dimensions().map(|size| size as i64);
        match self.layout {
            Layout::Chw => vec![-1, channels, height, width],
            Layout::Hwc => vec![-1, height, width, channels],
            Layout::Hw => vec![-1, height, width],
            Layout::Flat => vec![-1, channels * height * width],
        }
    }

    fn rows(&self, table: &Table) -> Result<Vec<Vec<Value>>> {
        let mut rows = vec![Vec::with_capacity(table.width()); table.len()];
        for (position, column) in table.schema().columns.iter().enumerate() {
            let levels: Option<Vec<Value>> = match (&column.domain, self.levels.get(&column.name)) {
                (Domain::Numeric { .. }, _) => None,
                (_, Some(Levels::Numbers)) => self
                    .form
                    .codes(table, position)?
                    .map(|codes| codes.into_iter().map(json_number).collect()),
                (Domain::Categorical { levels }, Some(Levels::Truths)) => Some(
                    levels.iter().map(|level| names::as_number(level).map(|bit| bit != 0.0).into()).collect(),
                ),
                (Domain::Categorical { levels }, _) => Some(
                    levels.iter().map(|level| (!level.is_empty()).then_some(level.as_str()).into()).collect(),
                ),
            };
            for (row, cell) in rows.iter_mut().zip(table.column(position)) {
                row.push(
                    levels.as_ref().map_or_else(|| json_number(cell), |levels| levels[cell as usize].clone()),
                );
            }
        }
        Ok(rows)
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
    let (pixels, mut file) =
        (transpose_each(images.image(index), channels, height * width), Cursor::new(Vec::new()));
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
