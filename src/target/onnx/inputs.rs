//! Turning inputs into the tensors that an ONNX model takes.

use std::collections::BTreeSet;
use std::ops::Range;

use ort::session::Session;
use ort::value::{DynValue, Tensor, TensorElementType as Element, ValueType};

use crate::data::{ColumnType, Domain, InputSpec, Inputs, Table, Value};
use crate::error::refuse;
use crate::model::export;
use crate::model::export::{Layout, Signature, Source};
use crate::onnx::proto::element;
use crate::support::names;
use crate::target::form::{self, Form};
use crate::target::pixels;
use crate::{Error, Result};

const MAX_FIXED_BATCH: i64 = 65_536;

pub struct Feed {
    ports: Vec<Port>,
    form: Form,
    /// Those among the levels that the model knows.
    marks_of_missing: Vec<String>,
}

/// One input of the model.
struct Port {
    name: String,
    element: Element,
    /// The batch comes first. A free dimension is negative.
    dimensions: Vec<i64>,
}

impl Feed {
    pub fn new(session: &Session, categories: &[Vec<String>], form: &Form) -> Result<Self> {
        let marks: BTreeSet<&String> =
            categories.iter().flatten().filter(|level| names::means_missing(level)).collect();
        let mut ports = Vec::new();
        for input in session.inputs() {
            let name = input.name().to_owned();
            match input.dtype() {
                ValueType::Tensor { ty, shape, .. }
                    if shape.first().is_some_and(|&batch| batch != 0 && batch <= MAX_FIXED_BATCH) =>
                {
                    ports.push(Port { name, element: *ty, dimensions: shape.to_vec() });
                }
                other => refuse!(
                    "its input {name:?} is {other}, not a batch; export it with a first axis for rows"
                ),
            }
        }
        let is_wide = |port: &&Port| port.dimensions[1..].iter().any(|&size| size > 1);
        match ports.iter().find(is_wide) {
            _ if ports.is_empty() => refuse!("it takes no input"),
            Some(wide) if ports.len() > 1 => refuse!(
                "its input {:?} takes several columns, and the file does not say which; \
                 export it with a single input, or with one for each column",
                wide.name
            ),
            _ => {
                Ok(Self { ports, form: form.clone(), marks_of_missing: marks.into_iter().cloned().collect() })
            }
        }
    }

    /// The batch size, if the exporter froze it.
    pub fn fixed_batch(&self) -> Option<usize> {
        self.ports.iter().find_map(|port| port.dimensions[0].try_into().ok())
    }

    pub fn takes_text(&self, column: &str) -> bool {
        self.ports
            .iter()
            .any(|port| port.element == Element::String && (self.ports.len() == 1 || port.name == column))
    }

    pub fn takes_floats(&self) -> bool {
        self.ports.iter().all(|port| matches!(port.element, Element::Float32 | Element::Float64))
    }

    pub fn input_spec(&self) -> InputSpec {
        let reading = |port: &Port| {
            if port.element == Element::String { ColumnType::Levels } else { ColumnType::Infer }
        };
        form::wanted(
            self.ports.iter().map(|port| (port.name.clone(), &port.dimensions[..], reading(port))).collect(),
        )
    }

    pub fn tensors(&self, inputs: &Inputs) -> Result<Vec<(&str, DynValue)>> {
        self.form.check_suits(inputs)?;
        form::check_kind(inputs, &Vec::from_iter(self.ports.iter().map(|port| &port.dimensions[..])))?;
        let tensors = match (inputs, &self.ports[..]) {
            (Inputs::Images(images), ports) => {
                let port = &ports[0];
                let as_bytes = port.element == Element::Uint8;
                let (shape, values) = pixels::arrange(images, &port.dimensions, as_bytes, &self.form.pixels)?;
                vec![port.numbers(shape, &values)?]
            }
            (Inputs::Table(table), [port]) => vec![self.columns(port, table, 0..table.width())?],
            (Inputs::Table(table), ports) => {
                let column = |port: &Port| {
                    let position = table.schema().position(&port.name)?;
                    self.columns(port, table, position..position + 1)
                };
                ports.iter().map(column).collect::<Result<_>>()?
            }
        };
        Ok(self.ports.iter().map(|port| port.name.as_str()).zip(tensors).collect())
    }

    /// The same inputs for a copy, so that it takes whatever the target is fed. `like` has passed [`Self::tensors`].
    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        let table = match like {
            Inputs::Table(table) => table,
            Inputs::Images(images) => {
                let port = &self.ports[0];
                let (sizes, is_channels_last) = pixels::layout(images.shape, &port.dimensions)?;
                let ends = self.form.pixels.ends(images.shape.channels, port.element == Element::Uint8)?;
                return Ok(Signature {
                    ports: vec![port.of_a_copy(sizes)],
                    layout: Layout::Pixels { is_channels_last, ends },
                });
            }
        };
        let source = |port: usize, position: usize, column: usize| {
            let own = &table.schema().columns[column];
            let codes = match &own.domain {
                Domain::Categorical { levels } if self.ports[port].element != Element::String => {
                    levels.iter().cloned().zip(self.form.codes(table, column)?.unwrap_or_default()).collect()
                }
                _ => Vec::new(),
            };
            let mark_of_missing = Some(self.mark_of_missing("").into());
            Ok(Source { column: own.name.clone(), port, position, codes, mark_of_missing })
        };
        let (width, sources): (usize, Result<_>) = match &self.ports[..] {
            [_] => (table.width(), (0..table.width()).map(|column| source(0, column, column)).collect()),
            ports => (
                1,
                ports
                    .iter()
                    .zip(0..)
                    .map(|(port, at)| source(at, 0, table.schema().position(&port.name)?))
                    .collect(),
            ),
        };
        let port = |port: &Port| port.of_a_copy(port.shape(0, width)[1..].to_vec());
        Ok(Signature { ports: self.ports.iter().map(port).collect(), layout: Layout::Columns(sources?) })
    }

    fn columns(&self, port: &Port, table: &Table, columns: Range<usize>) -> Result<DynValue> {
        let shape = port.shape(table.len(), columns.len());
        let cells = (0..table.len()).flat_map(|row| columns.clone().map(move |column| (row, column)));
        if port.element == Element::String {
            let text = |(row, column)| match table.value(row, column) {
                Value::Level(level) if names::means_missing(level) => self.mark_of_missing(level).to_owned(),
                value => value.to_string(),
            };
            let texts: Vec<String> = cells.map(text).collect();
            return Ok(Tensor::from_string_array((shape, texts.as_slice()))
                .map_err(Error::target)?
                .into_dyn());
        }
        port.numbers(shape, &self.form.numbers(table, columns)?)
    }

    /// The model's own way of writing "no value", if it has just one.
    fn mark_of_missing<'a>(&'a self, typed: &'a str) -> &'a str {
        if let [only] = &self.marks_of_missing[..] { only } else { typed }
    }
}

impl Port {
    fn shape(&self, rows: usize, columns: usize) -> Vec<usize> {
        form::block_shape(self.dimensions.len(), rows, columns)
    }

    fn of_a_copy(&self, sizes: Vec<usize>) -> export::Port {
        let element = match self.element {
            Element::Float64 => element::DOUBLE,
            Element::Int64 => element::INT64,
            Element::Int32 => element::INT32,
            Element::Int16 => element::INT16,
            Element::Int8 => element::INT8,
            Element::Uint8 => element::UINT8,
            Element::Bool => element::BOOL,
            Element::String => element::STRING,
            _ => element::FLOAT,
        };
        export::Port { name: self.name.clone(), element, sizes }
    }

    fn numbers(&self, shape: Vec<usize>, values: &[f64]) -> Result<DynValue> {
        let whole = |limits: (f64, f64)| match values
            .iter()
            .find(|value| value.fract() != 0.0 || !(limits.0..=limits.1).contains(*value))
        {
            Some(&value) => Err(form::cannot_hold(&self.name, self.element, value)),
            None => Ok(()),
        };
        macro_rules! tensor {
            ($convert:expr) => {
                Tensor::from_array((shape, values.iter().copied().map($convert).collect::<Vec<_>>()))
                    .map(Tensor::into_dyn)
            };
        }
        macro_rules! integers {
            ($integer:ty) => {{
                whole((<$integer>::MIN as f64, <$integer>::MAX as f64))?;
                tensor!(|value| value as $integer)
            }};
        }
        match self.element {
            Element::Float32 => tensor!(|value| value as f32),
            Element::Float64 => tensor!(|value| value),
            Element::Int64 => integers!(i64),
            Element::Int32 => integers!(i32),
            Element::Int16 => integers!(i16),
            Element::Int8 => integers!(i8),
            Element::Uint8 => integers!(u8),
            Element::Bool => whole((0.0, 1.0)).map(|()| tensor!(|value| value == 1.0))?,
            other => refuse!("the target takes {:?} as {other}; export it with float32 inputs", self.name),
        }
        .map_err(Error::target)
    }
}
