//! Turning rows and images into the tensors that an ONNX model takes.

use std::ops::Range;

use ort::session::Session;
use ort::value::{DynValue, Tensor, TensorElementType as Element, ValueType};

use super::graph::Graph;
use crate::data::{ColumnType, Domain, Images, InputSpec, Inputs, Table, Value};
use crate::error::refuse;
use crate::model::export::{ColumnSource, InputTensor, Signature, TensorContents};
use crate::onnx::proto::DataType;
use crate::support::names;
use crate::target::form::{self, Form};
use crate::target::pixels::{self, ChannelOrder};
use crate::{Error, Result};

const MAX_FIXED_BATCH: i64 = 65_536;

/// All the inputs of a model: a single one, or one for each column.
pub struct ModelInputs {
    inputs: Vec<ModelInput>,
    form: Form,
}

pub struct ModelInput {
    name: String,
    element: Element,
    /// The batch comes first. A free dimension is negative.
    dimensions: Vec<i64>,
    /// For each encoder that it reaches, the levels that this knows.
    pub categories: Vec<Vec<String>>,
}

impl ModelInputs {
    pub fn new(session: &Session, graph: &Graph, form: &Form) -> Result<Self> {
        let mut inputs = Vec::new();
        for input in session.inputs() {
            let name = input.name().to_owned();
            match input.dtype() {
                ValueType::Tensor { ty, shape, .. }
                    if shape.first().is_some_and(|&batch| batch != 0 && batch <= MAX_FIXED_BATCH) =>
                {
                    let categories = graph.categories_after(&name);
                    inputs.push(ModelInput { name, element: *ty, dimensions: shape.to_vec(), categories });
                }
                other => refuse!(
                    "its input {name:?} is {other}, not a batch; export it with a first axis for rows"
                ),
            }
        }
        if inputs.is_empty() {
            refuse!("it takes no input");
        }
        if inputs.len() > 1
            && let Some(wide) = inputs.iter().find(|input| input.takes_several_columns())
        {
            refuse!(
                "its input {:?} takes several columns, and the file does not say which; \
                 export it with a single input, or with one for each column",
                wide.name
            );
        }
        Ok(Self { inputs, form: form.clone() })
    }

    /// The batch size, if the exporter froze it.
    pub fn fixed_batch(&self) -> Option<usize> {
        self.inputs.iter().find_map(|input| input.dimensions[0].try_into().ok())
    }

    /// The input that a column goes to.
    pub fn input_for(&self, column: &str) -> Option<&ModelInput> {
        self.inputs.iter().find(|input| self.inputs.len() == 1 || input.name == column)
    }

    pub fn takes_floats(&self) -> bool {
        self.inputs
            .iter()
            .all(|input| matches!(input.element, Element::Float16 | Element::Float32 | Element::Float64))
    }

    pub fn input_spec(&self) -> InputSpec {
        let mut declared = Vec::new();
        for input in &self.inputs {
            let column_type =
                if input.element == Element::String { ColumnType::Levels } else { ColumnType::Infer };
            declared.push((input.name.clone(), &input.dimensions[..], column_type));
        }
        form::input_spec(declared)
    }

    /// The name and the tensor of each of the model's inputs.
    pub fn tensors(&self, batch: &Inputs) -> Result<Vec<(&str, DynValue)>> {
        let dimensions: Vec<&[i64]> = self.inputs.iter().map(|input| &input.dimensions[..]).collect();
        self.form.check_suits(batch)?;
        form::check_kind(batch, &dimensions)?;
        let tensors = match batch {
            Inputs::Images(images) => vec![self.image_tensor(images)?],
            Inputs::Table(table) => self.table_tensors(table)?,
        };
        Ok(self.inputs.iter().map(|input| input.name.as_str()).zip(tensors).collect())
    }

    fn image_tensor(&self, images: &Images) -> Result<DynValue> {
        let input = &self.inputs[0];
        let as_bytes = input.element == Element::Uint8;
        let (shape, values) = pixels::arrange(images, &input.dimensions, as_bytes, &self.form.pixels)?;
        input.numeric_tensor(shape, &values)
    }

    fn table_tensors(&self, table: &Table) -> Result<Vec<DynValue>> {
        let mut tensors = Vec::new();
        for input in &self.inputs {
            tensors.push(self.column_tensor(input, table, self.columns_of(input, table)?)?);
        }
        Ok(tensors)
    }

    /// A single input takes all columns. Where there are several, each takes the column of its name.
    fn columns_of(&self, input: &ModelInput, table: &Table) -> Result<Range<usize>> {
        if self.inputs.len() == 1 {
            return Ok(0..table.width());
        }
        let position = table.schema().position(&input.name)?;
        Ok(position..position + 1)
    }

    fn column_tensor(&self, input: &ModelInput, table: &Table, columns: Range<usize>) -> Result<DynValue> {
        let shape = input.shape(table.len(), columns.len());
        if input.element != Element::String {
            return input.numeric_tensor(shape, &self.form.numbers(table, columns)?);
        }
        let markers: Vec<Option<&str>> =
            columns.clone().map(|column| input.missing_marker(table.levels(column))).collect();
        let mut texts = Vec::with_capacity(table.len() * columns.len()); // [rows, columns]
        for row in 0..table.len() {
            for (column, marker) in columns.clone().zip(&markers) {
                texts.push(match (table.value(row, column), marker) {
                    (Value::Level(level), Some(marker)) if names::means_missing(level) => {
                        (*marker).to_owned()
                    }
                    (value, _) => value.to_string(),
                });
            }
        }
        let tensor = Tensor::from_string_array((shape, texts.as_slice())).map_err(Error::target)?;
        Ok(tensor.into_dyn())
    }

    /// The same inputs for a copy, so that it can stand in for the target. `like` has passed [`Self::tensors`].
    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        match like {
            Inputs::Images(images) => self.image_signature(images),
            Inputs::Table(table) => self.table_signature(table),
        }
    }

    fn image_signature(&self, images: &Images) -> Result<Signature> {
        let input = &self.inputs[0];
        let (sizes, is_channels_last) = pixels::layout(images.shape, &input.dimensions)?;
        let black_and_white =
            self.form.pixels.ends(images.shape.channels, input.element == Element::Uint8)?;
        Ok(Signature {
            tensors: vec![input.for_a_copy(sizes)],
            contents: TensorContents::Pixels {
                is_channels_last,
                is_bgr: self.form.pixels.channel_order == ChannelOrder::Bgr,
                black_and_white,
            },
        })
    }

    fn table_signature(&self, table: &Table) -> Result<Signature> {
        let mut tensors = Vec::new();
        let mut sources = Vec::new();
        for (tensor, input) in self.inputs.iter().enumerate() {
            let columns = self.columns_of(input, table)?;
            let sizes_after_batch = input.shape(0, columns.len())[1..].to_vec();
            tensors.push(input.for_a_copy(sizes_after_batch));
            for (position, column) in columns.enumerate() {
                sources.push(ColumnSource {
                    column: table.schema().columns[column].name.clone(),
                    tensor,
                    position,
                    codes: self.level_codes(input, table, column)?,
                    missing_marker: Some(
                        input.missing_marker(table.levels(column)).unwrap_or_default().into(),
                    ),
                });
            }
        }
        Ok(Signature { tensors, contents: TensorContents::Columns(sources) })
    }

    /// The number for each level, if `input` takes this categorical column as numbers, or a copy learns it as such.
    fn level_codes(&self, input: &ModelInput, table: &Table, column: usize) -> Result<Vec<(String, f64)>> {
        match &table.schema().columns[column].domain {
            Domain::Categorical { levels } if input.element != Element::String => {
                let codes = self.form.codes(table, column)?.unwrap_or_default();
                Ok(levels.iter().cloned().zip(codes).collect())
            }
            Domain::Categorical { levels } => {
                let Some(notation) = table.schema().columns[column].notation else { return Ok(Vec::new()) };
                Ok(levels.iter().map(|level| (level.clone(), notation.number(level))).collect())
            }
            Domain::Numeric { .. } => Ok(Vec::new()),
        }
    }
}

impl ModelInput {
    pub fn takes_text(&self) -> bool {
        self.element == Element::String
    }

    /// The model's own way of writing "no value", for a column with these `levels`. There is none to use
    /// if it has several, or if the column tells its own from others.
    fn missing_marker(&self, levels: &[String]) -> Option<&str> {
        let mut markers = self.categories.iter().flatten().filter(|level| names::means_missing(level));
        let marker = markers.next().filter(|&first| markers.all(|other| other == first))?;
        (marker.is_empty() || !levels.contains(marker)).then_some(marker)
    }

    fn takes_several_columns(&self) -> bool {
        self.dimensions[1..].iter().any(|&size| size > 1)
    }

    fn shape(&self, rows: usize, columns: usize) -> Vec<usize> {
        form::block_shape(self.dimensions.len(), rows, columns)
    }

    fn for_a_copy(&self, sizes: Vec<usize>) -> InputTensor {
        let data_type = match self.element {
            Element::Float16 => DataType::Float16,
            Element::Float64 => DataType::Double,
            Element::Int64 => DataType::Int64,
            Element::Int32 => DataType::Int32,
            Element::Int16 => DataType::Int16,
            Element::Int8 => DataType::Int8,
            Element::Uint8 => DataType::Uint8,
            Element::Bool => DataType::Bool,
            Element::String => DataType::String,
            _ => DataType::Float,
        };
        InputTensor { name: self.name.clone(), data_type, sizes }
    }

    fn numeric_tensor(&self, shape: Vec<usize>, values: &[f64]) -> Result<DynValue> {
        macro_rules! tensor {
            ($convert:expr) => {{
                let converted: Vec<_> = values.iter().copied().map($convert).collect();
                Tensor::from_array((shape, converted)).map(Tensor::into_dyn).map_err(Error::target)
            }};
        }
        macro_rules! integers {
            ($integer:ty) => {{
                self.check_whole(values, <$integer>::MIN as f64, <$integer>::MAX as f64)?;
                tensor!(|value| value as $integer)
            }};
        }
        match self.element {
            Element::Float16 => {
                if let Some(&value) = values.iter().find(|&&value| half::f16::from_f64(value).is_infinite()) {
                    return Err(form::cannot_hold(&self.name, self.element, value));
                }
                tensor!(half::f16::from_f64)
            }
            Element::Float32 => tensor!(|value| value as f32),
            Element::Float64 => tensor!(|value| value),
            Element::Int64 => integers!(i64),
            Element::Int32 => integers!(i32),
            Element::Int16 => integers!(i16),
            Element::Int8 => integers!(i8),
            Element::Uint8 => integers!(u8),
            Element::Bool => {
                self.check_whole(values, 0.0, 1.0)?;
                tensor!(|value| value == 1.0)
            }
            other => refuse!("the target takes {:?} as {other}; export it with float32 inputs", self.name),
        }
    }

    /// Refuses any value that is not a whole number from `min` to `max`.
    fn check_whole(&self, values: &[f64], min: f64, max: f64) -> Result<()> {
        for &value in values {
            if value.fract() != 0.0 || !(min..=max).contains(&value) {
                return Err(form::cannot_hold(&self.name, self.element, value));
            }
        }
        Ok(())
    }
}
