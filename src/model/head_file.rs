//! A head's part of a model's file. The encoder is named there, and not stored.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::features::Source;
use super::features::encoder::{Encoder, Modality};
use super::file::NamedTensor;
use super::head::{Head, Radial, Scaling, Term};
use super::{Input, Readout};
use crate::Result;
use crate::error::refuse;

#[derive(Serialize, Deserialize)]
pub struct StoredHead {
    encoder: Option<StoredEncoder>,
    terms: Vec<StoredTerm>,
    bias: Vec<f32>,
    pub weight: f64,
    #[serde(flatten)]
    readout: Readout,
}

#[derive(Serialize, Deserialize)]
struct StoredEncoder {
    /// Its name on the hub, or its folder.
    source: String,
    sha256: String,
}

#[derive(Serialize, Deserialize)]
struct StoredTerm {
    features: Source,
    parts: usize,
    gamma: Option<f32>,
}

impl Head {
    pub(super) fn stored(&self) -> (StoredHead, Vec<NamedTensor>) {
        let mut tensors = Vec::new();
        let mut terms = Vec::new();
        for (number, Term { source, scaling, radial, weights }) in self.terms.iter().enumerate() {
            let width = scaling.width();
            let mut add = |role: &str, values: &[f32], columns: usize| {
                tensors.push(NamedTensor {
                    name: format!("head.{number}.{role}"),
                    dtype: Dtype::F32,
                    dimensions: vec![values.len() / columns, columns],
                    bytes: values.iter().flat_map(|value| value.to_le_bytes()).collect(),
                });
            };
            add("centre", &scaling.centre, width);
            add("scale", &scaling.scale, width);
            add("weights", weights, self.bias.len());
            if let Some(radial) = radial {
                add("support", &radial.support, width);
            }
            let gamma = radial.as_ref().map(|radial| radial.gamma);
            terms.push(StoredTerm { features: source.clone(), parts: scaling.parts, gamma });
        }
        let encoder = self.encoder.as_ref().map(|encoder| StoredEncoder {
            source: encoder.source.to_string_lossy().into_owned(),
            sha256: encoder.sha256.clone(),
        });
        (
            StoredHead {
                encoder,
                terms,
                bias: self.bias.clone(),
                weight: self.weight,
                readout: self.readout,
            },
            tensors,
        )
    }
}

impl StoredHead {
    /// The very encoder that the head was fitted on: from `folder` if that has it, and else from where it was.
    pub fn open_encoder(&self, input: &Input, folder: Option<&Path>) -> Result<Option<Arc<Encoder>>> {
        let Some(StoredEncoder { source, sha256 }) = &self.encoder else { return Ok(None) };
        let modality = match input {
            Input::Image(_) => Modality::Pictures,
            Input::Table(_) => Modality::Texts,
        };
        let source = PathBuf::from(source);
        let still_there = (source.is_relative() || source.is_dir()).then_some(source.as_path());
        for place in folder.into_iter().chain(still_there) {
            let encoder = Encoder::open(place, modality, None)?;
            if encoder.sha256 == *sha256 {
                return Ok(Some(Arc::new(encoder)));
            }
        }
        refuse!(
            "the model is built on the encoder {source:?}, which is gone or has changed; \
             pass --encoder with a folder whose model.safetensors has the SHA-256 {}",
            sha256.escape_debug()
        )
    }

    pub fn read(
        self,
        tensors: &SafeTensors,
        input: &Input,
        outputs: usize,
        encoder: Option<Arc<Encoder>>,
    ) -> Result<Head, String> {
        let mut terms = Vec::new();
        for (number, StoredTerm { features: source, parts, gamma }) in self.terms.into_iter().enumerate() {
            let width =
                source.width(input, encoder.as_deref()).filter(|width| width.is_multiple_of(parts.max(1)));
            let width = width.ok_or("its head's features do not fit its input")?;
            let read = |role: &str, rows: Option<usize>, columns: usize| {
                read_matrix(tensors, &format!("head.{number}.{role}"), rows, columns)
            };
            let scaling = Scaling {
                centre: read("centre", Some(1), width)?,
                scale: read("scale", Some(1), width)?,
                parts,
            };
            let radial = match gamma {
                Some(gamma) => Some(Radial { gamma, support: read("support", None, width)? }),
                None => None,
            };
            let rows = radial.as_ref().map_or(width, |radial| radial.support.len() / width);
            terms.push(Term { source, scaling, radial, weights: read("weights", Some(rows), outputs)? });
        }
        if self.bias.len() != outputs {
            return Err(format!("its head does not have {outputs} outputs"));
        }
        Ok(Head { encoder, terms, bias: self.bias, readout: self.readout, weight: self.weight })
    }
}

fn read_matrix(
    tensors: &SafeTensors,
    name: &str,
    rows: Option<usize>,
    columns: usize,
) -> Result<Vec<f32>, String> {
    let tensor = tensors.tensor(name).map_err(|cause| cause.to_string())?;
    let own_rows = tensor.shape().first().copied().unwrap_or(0);
    let fits = own_rows > 0 && tensor.shape() == [rows.unwrap_or(own_rows), columns];
    let values: Vec<f32> = tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    if tensor.dtype() == Dtype::F32 && fits && values.iter().all(|value| value.is_finite()) {
        Ok(values)
    } else {
        Err(format!("tensor {name} has another shape or type than its head needs, or is not finite"))
    }
}
