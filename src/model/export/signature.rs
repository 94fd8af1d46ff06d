//! The inputs that an exported model takes.

use crate::data::{Domain, Schema, Shape};
use crate::model::Input;
use crate::onnx::proto::DataType;

/// The tensors that raw inputs come in, and what is where in them.
#[derive(Clone)]
pub struct Signature {
    pub tensors: Vec<InputTensor>,
    pub contents: TensorContents,
}

#[derive(Clone)]
pub struct InputTensor {
    pub name: String,
    pub data_type: DataType,
    /// The sizes of its axes after the batch.
    pub sizes: Vec<usize>,
}

#[derive(Clone)]
pub enum TensorContents {
    Columns(Vec<ColumnSource>),
    Pixels {
        is_channels_last: bool,
        is_bgr: bool,
        /// For each channel, the values of a black and of a white pixel.
        black_and_white: Vec<[f64; 2]>,
    },
}

/// Where a column comes in.
#[derive(Clone)]
pub struct ColumnSource {
    pub column: String,
    /// The position of its tensor in the signature.
    pub tensor: usize,
    /// Its position in a row of that tensor.
    pub position: usize,
    /// The number for each level, where the tensor holds numbers for levels, or text for numbers.
    pub codes: Vec<(String, f64)>,
    /// What the model's callers write for a missing level.
    pub missing_marker: Option<String>,
}

impl Signature {
    /// One tensor a column, or pixels from 0 to 1 with their channels first.
    pub fn usual(input: &Input) -> Self {
        match input {
            Input::Image(shape) => Self::for_images(*shape),
            Input::Table(schema) => Self::for_table(schema),
        }
    }

    fn for_images(Shape { channels, height, width }: Shape) -> Self {
        let sizes = vec![channels, height, width];
        let black_and_white = vec![[0.0, 1.0]; channels];
        Self {
            tensors: vec![InputTensor { name: "input".into(), data_type: DataType::Float, sizes }],
            contents: TensorContents::Pixels { is_channels_last: false, is_bgr: false, black_and_white },
        }
    }

    fn for_table(schema: &Schema) -> Self {
        let mut tensors = Vec::new();
        let mut sources = Vec::new();
        for column in &schema.columns {
            let data_type = match column.domain {
                Domain::Categorical { .. } => DataType::String,
                // Far from zero, as dates are, 32 bits would blur a narrow range.
                Domain::Numeric { min, max, .. } if max > min && min.abs() > 100.0 * (max - min) => {
                    DataType::Double
                }
                Domain::Numeric { .. } => DataType::Float,
            };
            sources.push(ColumnSource {
                column: column.name.clone(),
                tensor: tensors.len(),
                position: 0,
                codes: Vec::new(),
                missing_marker: None,
            });
            tensors.push(InputTensor { name: column.name.clone(), data_type, sizes: vec![1] });
        }
        Self { tensors, contents: TensorContents::Columns(sources) }
    }
}
