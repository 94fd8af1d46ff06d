//! The layers of each architecture, up to the linear layer that gives the classes.
//!
//! Most are those of the CaBaGE paper, and several differ from the textbook networks of the same name.

use crate::data::Shape;
use crate::model::Layer::*;
use crate::model::fit::whitening::PATCH;
use crate::model::{Filter, Layer};

pub const TANH_UNITS: usize = 16;

fn conv(channels: usize, kernel: usize) -> Layer {
    Conv(Filter::same(channels, kernel))
}

fn block(channels: usize, kernel: usize) -> [Layer; 3] {
    [conv(channels, kernel), Layer::NORM, Relu]
}

pub fn mlp(hidden: &[usize]) -> Vec<Layer> {
    let mut layers = vec![Flatten];
    for &outputs in hidden {
        layers.extend([Linear { outputs }, Relu]);
    }
    layers
}

pub fn lenet() -> Vec<Layer> {
    [&block(16, 5)[..], &[Layer::POOL], &block(32, 5), &[Layer::POOL, Flatten]].concat()
}

/// The image gets one block at its own size, and `blocks` at each smaller one.
pub fn cnn(Shape { mut height, mut width, .. }: Shape, blocks: usize) -> Vec<Layer> {
    let mut layers = Vec::new();
    for channels in [32, 64].into_iter().chain(std::iter::repeat(128)) {
        layers.extend(block(channels, 3).repeat(if layers.is_empty() { 1 } else { blocks }));
        if height.min(width) >= 2 {
            layers.push(Layer::POOL);
            (height, width) = (height / 2, width / 2);
        }
        if height.max(width) <= 4 || height.min(width) < 2 {
            break;
        }
    }
    layers.push(Flatten);
    layers
}

/// It has no activation between its last three convolutions, or between its linear layers.
pub fn grey_alexnet() -> Vec<Layer> {
    let mut layers = [32, 64].map(|channels| [conv(channels, 3), Layer::POOL, Relu]).concat();
    layers.extend([128, 256, 256].map(|channels| conv(channels, 3)));
    layers.extend([MaxPool { kernel: 3 }, Relu, Flatten, Linear { outputs: 512 }]);
    layers
}

/// Pooling before ReLU gives the same as after, for a quarter of the work.
pub fn colour_alexnet() -> Vec<Layer> {
    let unpadded = |channels| Conv(Filter { padding: 0, ..Filter::same(channels, 3) });
    vec![unpadded(256), Layer::POOL, Relu, unpadded(256), Layer::POOL, Relu, unpadded(128), Relu, Flatten]
}

/// With batch norm. An image that is down to one pixel, as one of 28 is in the last group, is not pooled.
pub fn vgg16(input: Shape) -> Vec<Layer> {
    let mut layers = Vec::new();
    let mut side = input.height.min(input.width);
    for (channels, count) in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)] {
        layers.extend(block(channels, 3).repeat(count));
        if side >= 2 {
            layers.push(Layer::POOL);
        }
        side /= 2;
    }
    layers.extend([AveragePool { side: 7 }, Flatten]);
    layers.extend([Linear { outputs: 4096 }, Relu, Dropout].repeat(2));
    layers
}

/// For small images: the first layer is 3×3, and no pooling follows it.
pub fn resnet(blocks: [usize; 4]) -> Vec<Layer> {
    let normed = |channels, kernel, stride| {
        [Conv(Filter { stride, bias: false, ..Filter::same(channels, kernel) }), Layer::NORM]
    };
    let mut layers = [&normed(64, 3, 1)[..], &[Relu]].concat();
    for (stage, count) in blocks.into_iter().enumerate() {
        for index in 0..count {
            let channels = 64 << stage;
            let halves = stage > 0 && index == 0;
            layers.push(Branch);
            layers.extend(normed(channels, 3, if halves { 2 } else { 1 }));
            layers.push(Relu);
            layers.extend(normed(channels, 3, 1));
            layers.push(Shortcut);
            if halves {
                layers.extend(normed(channels, 1, 2));
            }
            layers.push(Join);
        }
    }
    layers.extend([AveragePool { side: 1 }, Flatten]);
    layers
}

/// Keller Jordan's airbench, with ReLU for its GELU. Its first layer has room for the filters that whiten a patch.
pub fn airbench(input: Shape) -> Vec<Layer> {
    let filters = 2 * input.channels * PATCH.pow(2);
    let mut layers = vec![Conv(Filter { padding: 0, ..Filter::same(filters, PATCH) }), Relu];
    for channels in [64, 256, 256] {
        let conv = Conv(Filter { bias: false, ..Filter::same(channels, 3) });
        layers.extend([conv, Layer::POOL, Layer::NORM, Relu, conv, Layer::NORM, Relu]);
    }
    layers.extend([MaxPool { kernel: 3 }, Flatten]);
    layers
}

/// The output sees the input itself beside the tanh units, so those need only learn what is not linear.
pub fn linear_tanh() -> Vec<Layer> {
    vec![Linear { outputs: TANH_UNITS }, Tanh, AppendInput]
}
