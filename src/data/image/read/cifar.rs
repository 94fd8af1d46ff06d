//! The binary versions of CIFAR-10 and CIFAR-100.
//!
//! A record is its label and then a red, a green and a blue plane. CIFAR-100 puts a coarse label
//! before the fine one, which is the one used.

use std::io::Read;
use std::path::Path;

use super::{RawData, array, name};
use crate::data::{Images, Part, Shape};
use crate::support::files;
use crate::{Error, Result};

const SHAPE: Shape = Shape { channels: 3, height: 32, width: 32 };

fn is_of_cifar10(name: &str) -> bool {
    name.starts_with("data_batch") || name.starts_with("test_batch")
}

pub fn is_batch(name: &str) -> bool {
    let stem = name.trim_end_matches(".gz").strip_suffix(".bin");
    stem.is_some_and(|stem| is_of_cifar10(stem) || ["train", "test"].contains(&stem))
}

pub fn is_pickled(name: &str) -> bool {
    is_of_cifar10(name) && !name.contains('.') || name == "meta"
}

pub fn read(files: &[&Path], part: Part) -> Result<RawData> {
    let (mut pixels, mut labels) = (Vec::new(), Vec::new());
    let mut chosen = part.choose(files, |file| name(file).replace("data_batch", "train"));
    chosen.dedup_by_key(|file| name(file).replace(".gz", ""));
    for path in chosen {
        let mut bytes = Vec::new();
        files::open(path)?
            .take(array::MAX_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|cause| files::unreadable(path, cause))?;
        let (label_bytes, classes) = if is_of_cifar10(&name(path)) { (1, 10) } else { (2, 100) };
        let length = label_bytes + SHAPE.values();
        if bytes.is_empty() || !bytes.len().is_multiple_of(length) {
            let cause = format!(
                "it is truncated, or not CIFAR-{classes}, whose records have {length} bytes; download it again"
            );
            return Err(Error::in_file(path, cause));
        }
        for (record, number) in bytes.chunks(length).zip(1..) {
            let label = record[label_bytes - 1];
            if label >= classes {
                let cause = format!(
                    "image {number} has the label {label}, which CIFAR-{classes} lacks; download it again"
                );
                return Err(Error::in_file(path, cause));
            }
            labels.push(label.to_string());
            pixels.extend(&record[label_bytes..]);
        }
    }
    Ok(RawData::Images(Images::new(SHAPE, pixels), Some(labels)))
}
