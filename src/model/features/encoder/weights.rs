//! An encoder's tensors, under the names that `transformers` gives them.

use std::path::Path;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result};

pub struct Weights<'a> {
    path: &'a Path,
    tensors: SafeTensors<'a>,
    /// A model that was saved with a head has its architecture before each name, as in `bert.`.
    prefix: String,
}

impl<'a> Weights<'a> {
    pub fn parse(path: &'a Path, bytes: &'a [u8], model_type: &str) -> Result<Self> {
        let tensors = SafeTensors::deserialize(bytes).map_err(|cause| {
            Error::in_file(path, format_args!("the file is truncated or damaged ({cause}); get it again"))
        })?;
        let prefix = format!("{}.", model_type.trim_start_matches("xlm-"));
        let has_prefix = tensors.names().iter().any(|name| name.starts_with(&prefix));
        Ok(Self { path, tensors, prefix: if has_prefix { prefix } else { String::new() } })
    }

    /// The values of a tensor that must have this many.
    pub fn exactly(&self, name: &str, count: usize) -> Result<Vec<f32>> {
        let values = self.rows(name, count)?;
        if values.len() == count { Ok(values) } else { Err(self.misfit(name)) }
    }

    /// The values of a tensor that has any number of rows of this `width`.
    pub fn rows(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        // The first BERT files have TensorFlow's names for a norm's tensors.
        let older_name =
            name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        let find = |name: &str| self.tensors.tensor(&format!("{}{name}", self.prefix));
        let tensor = find(name).or_else(|_| find(&older_name)).map_err(|_| self.misfit(name))?;
        let halves = || tensor.data().as_chunks().0.iter().copied();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => halves().map(|bytes| f16::from_le_bytes(bytes).into()).collect(),
            Dtype::BF16 => halves().map(|bytes| bf16::from_le_bytes(bytes).into()).collect(),
            other => {
                let cause =
                    format!("{name} is {other:?}; use an encoder whose weights are floats of 16 or 32 bits");
                return Err(Error::in_file(self.path, cause));
            }
        };
        if values.is_empty() || !values.len().is_multiple_of(width) {
            Err(self.misfit(name))
        } else {
            Ok(values)
        }
    }

    pub fn misfit(&self, name: &str) -> Error {
        Error::in_file(self.path, format_args!("its tensor {name} is missing, or does not fit config.json"))
    }
}
