//! The input tensors of a model under the Open Inference Protocol: what it publishes of them, and how they are filled.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Map;

use crate::Result;
use crate::data::{Column, ColumnType, Images, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::target::http::address::Address;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::TableForm;
use crate::target::tensors::{Data, Datatype, Tensor};
use crate::target::{form, pixels};

#[derive(Default)]
pub struct ModelInputs {
    /// Empty if the service does not publish them. Each shape here begins with a free axis for rows.
    tensors: Vec<InputMetadata>,
    pub rows: Rows,
}

/// How many rows the model's own shapes take.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rows {
    #[default]
    Any,
    Exactly(usize),
    /// One, with no axis for it, as in a Triton model whose `max_batch_size` is 0.
    NoAxis,
}

/// One input tensor of the model.
#[derive(Deserialize)]
pub struct InputMetadata {
    name: String,
    datatype: Datatype,
    /// A free dimension is negative.
    shape: Vec<i64>,
}

impl ModelInputs {
    /// `adds_no_axis` if the service says that it puts no axis for rows before the model's own.
    pub fn new(model: &Address, mut tensors: Vec<InputMetadata>, adds_no_axis: bool) -> Result<Self> {
        let rows_of = |tensor: &InputMetadata| match tensor.shape[..] {
            [] => Rows::NoAxis,
            [(2..)] if tensors.len() == 1 => Rows::NoAxis,
            [3, _, _] | [(2..), _, 1 | 3] => Rows::NoAxis,
            [-1, -1, 3] if adds_no_axis => Rows::NoAxis,
            [rows @ (1..), ..] => Rows::Exactly(rows as usize),
            _ => Rows::Any,
        };
        let rows = tensors.iter().map(rows_of).find(|&rows| rows != Rows::Any).unwrap_or_default();
        let count = tensors.len();
        for InputMetadata { name, shape, .. } in &mut tensors {
            match rows {
                Rows::NoAxis => shape.insert(0, -1),
                _ if shape.is_empty() => {
                    refuse!("{model} takes {name:?} without the axis for rows that its other inputs have")
                }
                _ => shape[0] = -1,
            }
            if count > 1 && shape[1..].iter().any(|&size| size > 1) {
                refuse!(
                    "{model} takes several columns as {name:?}, and does not say which; use --protocol json with a --template"
                );
            }
        }
        Ok(Self { tensors, rows })
    }

    pub fn are_published(&self) -> bool {
        !self.tensors.is_empty()
    }

    pub fn spec(&self) -> InputSpec {
        let mut tensors = Vec::new();
        for InputMetadata { name, datatype, shape } in &self.tensors {
            let column_type =
                if *datatype == Datatype::Bytes { ColumnType::Levels } else { ColumnType::Infer };
            tensors.push((name.clone(), &shape[..], column_type));
        }
        form::input_spec(tensors)
    }

    pub fn take_floats(&self) -> bool {
        self.tensors.iter().all(|input| input.datatype.is_float())
    }

    /// Whether each column of a table goes as a tensor of its own.
    pub fn are_columns(&self, inputs: &Inputs, format: &InputFormat) -> bool {
        let is_one_tensor = self.tensors.len() == 1 || format.table_form() == Some(TableForm::Rows);
        matches!(inputs, Inputs::Table(_)) && (self.tensors.len() > 1 || !is_one_tensor)
    }

    pub fn fill(&self, inputs: &Inputs, format: &InputFormat) -> Result<Vec<Tensor>> {
        let shapes: Vec<&[i64]> = self.tensors.iter().map(|input| &input.shape[..]).collect();
        form::check_kind(inputs, &shapes)?;
        let mut tensors = match inputs {
            Inputs::Images(images) => vec![self.image_tensor(images, format)?],
            Inputs::Table(table) if self.are_columns(inputs, format) => {
                self.tensor_for_each_column(table, format)?
            }
            Inputs::Table(table) => {
                let guessed =
                    InputMetadata { name: "input-0".into(), datatype: Datatype::Fp64, shape: vec![-1, -1] };
                vec![self.tensors.first().unwrap_or(&guessed).tensor_of_columns(
                    table,
                    0..table.width(),
                    format,
                )?]
            }
        };
        if self.rows == Rows::NoAxis {
            for tensor in &mut tensors {
                tensor.shape.remove(0);
            }
        }
        Ok(tensors)
    }

    fn image_tensor(&self, images: &Images, format: &InputFormat) -> Result<Tensor> {
        let guessed = InputMetadata {
            name: "input".into(),
            datatype: Datatype::Fp32,
            shape: format.dimensions(images),
        };
        let input = self.tensors.first().unwrap_or(&guessed);
        let as_bytes = input.datatype == Datatype::Uint8;
        let (shape, values) = pixels::arrange(images, &input.shape, as_bytes, &format.form.pixels)?;
        input.tensor(shape, Data::Numbers(values))
    }

    /// If the service publishes no inputs, each column of the table is taken to be one.
    fn tensor_for_each_column(&self, table: &Table, format: &InputFormat) -> Result<Vec<Tensor>> {
        let guess = |column: &Column| {
            let datatype = if format.is_text(column) { Datatype::Bytes } else { Datatype::Fp64 };
            InputMetadata { name: column.name.clone(), datatype, shape: vec![-1, 1] }
        };
        let guessed: Vec<InputMetadata> = table.schema().columns.iter().map(guess).collect();
        let inputs = if self.tensors.is_empty() { &guessed } else { &self.tensors };
        let mut tensors = Vec::new();
        for input in inputs {
            let column = table.schema().position(&input.name)?;
            tensors.push(input.tensor_of_columns(table, column..column + 1, format)?);
        }
        Ok(tensors)
    }
}

impl InputMetadata {
    fn tensor_of_columns(
        &self,
        table: &Table,
        columns: Range<usize>,
        format: &InputFormat,
    ) -> Result<Tensor> {
        let shape = form::block_shape(self.shape.len(), table.len(), columns.len());
        if self.datatype != Datatype::Bytes {
            return self.tensor(shape, Data::Numbers(format.form.numbers(table, columns)?));
        }
        // [rows, columns]
        let mut texts = Vec::with_capacity(table.len() * columns.len());
        for row in 0..table.len() {
            texts.extend(columns.clone().map(|column| table.value(row, column).to_string()));
        }
        self.tensor(shape, Data::Texts(texts))
    }

    fn tensor(&self, shape: Vec<usize>, data: Data) -> Result<Tensor> {
        let mut parameters = Map::new();
        match &data {
            Data::Texts(_) => {
                parameters.insert("content_type".into(), "str".into());
            }
            Data::Numbers(_) if self.datatype == Datatype::Bytes => {
                refuse!(
                    "the target takes images as BYTES; use --protocol json with {{{{pngs}}}} in a --template"
                )
            }
            Data::Numbers(numbers) => {
                if let Some(&value) = numbers.iter().find(|&&value| !self.datatype.holds(value)) {
                    return Err(form::cannot_hold(&self.name, self.datatype.name(), value));
                }
            }
        }
        Ok(Tensor { name: self.name.clone(), datatype: self.datatype, shape, parameters, data })
    }
}
