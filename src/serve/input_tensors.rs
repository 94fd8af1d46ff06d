//! The tensors that a served model takes, and how they become its inputs.

use serde_json::{Value, json};

use crate::Result;
use crate::data::{Cells, ColumnType, Images, InputSpec, Inputs, Shape, ShapeSpec, Table};
use crate::error::refuse;
use crate::support::names;
use crate::target::tensors::{Data, Datatype, Tensor};

const ONLY_INPUT: &str = "input";

pub enum InputTensors {
    /// One tensor a column, each with whether it holds text.
    Columns(Vec<(String, bool)>),
    /// All the columns in one tensor.
    Matrix { width: usize, is_text: bool },
    /// Channels first, from 0 to 1, or as bytes.
    Images(Shape),
}

impl InputTensors {
    pub fn of(input_spec: InputSpec) -> Result<Self> {
        Ok(match input_spec {
            InputSpec::Named(columns) => Self::Columns(
                columns.into_iter().map(|(name, reading)| (name, reading == ColumnType::Levels)).collect(),
            ),
            InputSpec::Count(width, reading) => {
                Self::Matrix { width, is_text: reading == ColumnType::Levels }
            }
            InputSpec::Images(ShapeSpec { channels: Some(channels), sides: Some((height, width)) }) => {
                Self::Images(Shape { channels, height, width })
            }
            _ => refuse!(
                "the target does not say what it takes; give some inputs as --data, or for images --shape"
            ),
        })
    }

    /// As the model's metadata lists them.
    pub fn inputs(&self) -> Vec<Value> {
        let input = |name: &str, datatype, sizes: &[usize]| {
            let shape: Vec<i64> = [-1].into_iter().chain(sizes.iter().map(|&size| size as i64)).collect();
            json!({ "name": name, "datatype": datatype, "shape": shape })
        };
        let cells = |is_text: bool| if is_text { Datatype::Bytes } else { Datatype::Fp64 };
        match self {
            Self::Columns(columns) => {
                columns.iter().map(|(name, is_text)| input(name, cells(*is_text), &[1])).collect()
            }
            &Self::Matrix { width, is_text } => vec![input(ONLY_INPUT, cells(is_text), &[width])],
            Self::Images(shape) => {
                vec![input(ONLY_INPUT, Datatype::Fp32, &[shape.channels, shape.height, shape.width])]
            }
        }
    }

    /// Numbers may come in any datatype.
    pub fn read(&self, tensors: &[Tensor]) -> Result<Inputs> {
        let rows = tensors.first().and_then(|tensor| tensor.shape.first()).copied().unwrap_or(0);
        if rows == 0 {
            refuse!("the request has no rows");
        }
        let check = |tensor: &Tensor, sizes: &[usize]| {
            // An axis of size 1 may be there or not.
            let squeezed =
                |sizes: &[usize]| sizes.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
            match tensor.shape.split_first() {
                Some((&own, rest)) if own == rows && squeezed(rest) == squeezed(sizes) => Ok(()),
                _ => refuse!(
                    "the input {:?} has the shape {:?}, not {:?}",
                    tensor.name,
                    tensor.shape,
                    [&[rows], sizes].concat()
                ),
            }
        };
        match (self, tensors) {
            (Self::Columns(columns), _) => {
                let known: Vec<&String> = columns.iter().map(|column| &column.0).collect();
                if let Some(other) = tensors.iter().find(|tensor| !known.contains(&&tensor.name)) {
                    refuse!("there is no input {:?}; {}", other.name, names::suggest(&known, &other.name));
                }
                let column = |(name, is_text): &(String, bool)| {
                    let mut found = tensors.iter().filter(|tensor| tensor.name == *name);
                    match (found.next(), found.next()) {
                        (Some(tensor), None) => {
                            check(tensor, &[1])?;
                            Ok((name.clone(), cells(tensor, 0, 1, *is_text)?))
                        }
                        (None, _) => refuse!("the input {name:?} is missing"),
                        _ => refuse!("the input {name:?} is given twice"),
                    }
                };
                Ok(Inputs::Table(Table::from_columns(columns.iter().map(column).collect::<Result<_>>()?)))
            }
            (&Self::Matrix { width, is_text }, [tensor]) => {
                check(tensor, &[width])?;
                let column = |at: usize| Ok((at.to_string(), cells(tensor, at, width, is_text)?));
                Ok(Inputs::Table(Table::from_columns((0..width).map(column).collect::<Result<_>>()?)))
            }
            (&Self::Images(shape), [tensor]) => {
                check(tensor, &[shape.channels, shape.height, shape.width])?;
                images(tensor, shape).map(Inputs::Images)
            }
            _ => refuse!("the model takes one input, not {}", tensors.len()),
        }
    }
}

/// One column of a tensor that has `width`.
fn cells(tensor: &Tensor, column: usize, width: usize, is_text: bool) -> Result<Cells<'_>> {
    match (&tensor.data, is_text) {
        (Data::Texts(texts), true) => {
            Ok(Cells::Levels(texts.iter().skip(column).step_by(width).map(String::as_str).collect()))
        }
        (Data::Numbers(numbers), false) => {
            let cells: Vec<f64> = numbers.iter().skip(column).step_by(width).copied().collect();
            if cells.iter().any(|cell| cell.abs() > f64::from(f32::MAX)) {
                refuse!("the input {:?} holds a number that is too great for 32 bits", tensor.name);
            }
            Ok(Cells::Numbers(cells))
        }
        (_, true) => refuse!("the input {:?} must be text, with the datatype BYTES", tensor.name),
        (_, false) => refuse!("the input {:?} must be numbers, not BYTES", tensor.name),
    }
}

fn images(tensor: &Tensor, shape: Shape) -> Result<Images> {
    let Data::Numbers(pixels) = &tensor.data else {
        refuse!("the input {:?} must be numbers, not BYTES", tensor.name)
    };
    let scale = if tensor.datatype.is_float() { 255.0 } else { 1.0 };
    let bytes: Vec<f64> = pixels.iter().map(|pixel| pixel * scale).collect();
    if !bytes.iter().all(|byte| (0.0..=255.0).contains(byte)) {
        refuse!("the input {:?} must hold pixels from 0 to 1, or whole ones to 255 as UINT8", tensor.name);
    }
    // Pixels that were bytes become those again, so that the answers are the file's own.
    let were_bytes = bytes.iter().all(|byte| (byte - byte.round()).abs() < 1e-4);
    Ok(if were_bytes {
        Images::new(shape, bytes.iter().map(|byte| byte.round() as u8).collect())
    } else {
        Images::unrounded(shape, bytes.iter().map(|byte| (byte / 127.5 - 1.0) as f32).collect())
    })
}
