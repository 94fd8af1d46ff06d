//! A vision transformer. A picture's embedding is eight vectors: the class token and the mean patch token, after
//! each quarter of the blocks.
//!
//! The early blocks keep the colour and the texture on which a small target relies.

use std::path::Path;

use burn::tensor::Device;
use mimetry_kernels::add_scaled;
use serde::Deserialize;

use super::bicubic;
use super::config::{Config, read_json};
use super::transformer::{Linear, Norm, Packed, Transformer};
use super::weights::Weights;
use crate::Result;
use crate::data::{Images, Shape};
use crate::support::numbers::mean_row;

pub const PARTS: usize = 8;
const POSITIONS: &str = "embeddings.position_embeddings";

/// What is read of `preprocessor_config.json`.
#[derive(Deserialize)]
struct PixelScaling {
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

pub struct Vision {
    pub patch: usize,
    pub transformer: Transformer,
    scaling: PixelScaling,
    projection: Packed,
    /// With its position added.
    class_token: Vec<f32>,
    /// `[rows, columns, width]`, for the size that it was trained on.
    patch_positions: Vec<f32>,
    last_norm: Norm,
}

impl Vision {
    pub fn read(
        config: &Config,
        weights: &Weights,
        preprocessor: &Path,
        gpu: Option<&Device>,
    ) -> Result<Self> {
        let (width, patch) = (config.hidden_size, config.patch_size);
        let mut positions = weights.rows(POSITIONS, width)?;
        let patch_positions = positions.split_off(width);
        let patches = patch_positions.len() / width;
        if patches == 0 || patches.isqrt().pow(2) != patches {
            return Err(weights.misfit(POSITIONS));
        }
        let mut class_token = weights.exactly("embeddings.cls_token", width)?;
        add_scaled(&mut class_token, 1.0, &positions);
        let projection = "embeddings.patch_embeddings.projection";
        Ok(Self {
            patch,
            transformer: Transformer::read(config, weights, gpu)?,
            scaling: read_json(preprocessor)?,
            projection: Linear::read(weights, projection, 3 * patch * patch, &vec![1.0; width])?.into(),
            class_token,
            patch_positions,
            last_norm: Norm::read(config, weights, "layernorm")?,
        })
    }

    /// `[images, PARTS, width]`. `side` is a multiple of the patch.
    pub fn embed(&self, images: &Images, side: usize) -> Result<Vec<f32>> {
        let width = self.transformer.width();
        let length = 1 + (side / self.patch).pow(2);
        let tokens = self.tokens(&images.converted(Shape { channels: 3, height: side, width: side })?);
        let depths = [1, 2, 3, 4].map(|quarter| (quarter * self.transformer.depth).div_ceil(4));
        let mut by_depth = self.transformer.run(tokens, &vec![length; images.len()], &depths);
        self.last_norm.apply(&mut by_depth[3]);

        let mut embeddings = vec![Vec::with_capacity(PARTS * width); images.len()];
        for tokens in by_depth {
            for (embedding, tokens) in embeddings.iter_mut().zip(tokens.chunks(length * width)) {
                embedding.extend(&tokens[..width]);
                embedding.extend(mean_row(&tokens[width..], width));
            }
        }
        Ok(embeddings.concat())
    }

    /// `[images, 1 + patches, width]`
    fn tokens(&self, images: &Images) -> Vec<f32> {
        let (side, patch) = (images.shape.width, self.patch);
        let positions = bicubic::resize(&self.patch_positions, self.transformer.width(), side / patch);
        let (mut tokens, mut projected) = (Vec::new(), Vec::new());
        for image in images.bytes().chunks(images.shape.values()) {
            let mut patches = Vec::with_capacity(image.len()); // [patches, channels, rows, columns]
            for top in (0..side).step_by(patch) {
                for left in (0..side).step_by(patch) {
                    for (channel, plane) in image.chunks(side * side).enumerate() {
                        let (mean, deviation) =
                            (self.scaling.image_mean[channel], self.scaling.image_std[channel]);
                        let pixels =
                            plane.chunks(side).skip(top).take(patch).flat_map(|row| &row[left..][..patch]);
                        patches.extend(pixels.map(|&byte| (f32::from(byte) / 255.0 - mean) / deviation));
                    }
                }
            }
            self.projection.apply(&patches, &mut projected);
            add_scaled(&mut projected, 1.0, &positions);
            tokens.extend(self.class_token.iter().chain(&projected));
        }
        tokens
    }
}
