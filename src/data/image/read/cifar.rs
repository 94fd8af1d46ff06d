//! The binary versions of CIFAR-10 and CIFAR-100.
//!
//! A record is its label and then a red, a green and a blue plane. CIFAR-100 puts a coarse label
//! before the fine one, which is the one used.

use std::io::Read;
use std::path::Path;

use super::array;
use crate::data::folder::lowercase_name;
use crate::data::formats::{Format, Request};
use crate::data::{Images, RawData, Shape};
use crate::support::{cancel, files};
use crate::{Error, Result};

pub const FORMAT: Format = Format { claims: |_, name| is_batch(name), read };

/// The version for Python, which is known only so that it can be refused with a remedy.
pub const PICKLED: Format = Format {
    claims: |_, name| (is_of_cifar10(name) && !name.contains('.')) || name == "meta",
    read: |request, _| {
        Err(Error::in_file(request.path, "this is CIFAR's Python version; download its binary version"))
    },
};

const SHAPE: Shape = Shape { channels: 3, height: 32, width: 32 };

fn is_of_cifar10(name: &str) -> bool {
    name.starts_with("data_batch") || name.starts_with("test_batch")
}

fn is_batch(name: &str) -> bool {
    let stem = name.trim_end_matches(".gz").strip_suffix(".bin");
    stem.is_some_and(|stem| is_of_cifar10(stem) || ["train", "test"].contains(&stem))
}

fn read(request: &Request, files: &[&Path]) -> Result<RawData> {
    let mut batches = request.part.choose(files, |file| lowercase_name(file).replace("data_batch", "train"));
    // A file may be there both plain and gzipped.
    batches.dedup_by_key(|file| lowercase_name(file).replace(".gz", ""));
    let mut pixels = Vec::new();
    let mut labels = Vec::new();
    for path in batches {
        cancel::check()?;
        read_batch(path, &mut pixels, &mut labels)?;
    }
    Ok(RawData::Images(Images::new(SHAPE, pixels), Some(labels)))
}

fn read_batch(path: &Path, pixels: &mut Vec<u8>, labels: &mut Vec<String>) -> Result<()> {
    let mut bytes = Vec::new();
    let mut file = files::open(path)?.take(array::MAX_BYTES);
    file.read_to_end(&mut bytes).map_err(|cause| files::unreadable(path, cause))?;

    let (label_bytes, classes) = if is_of_cifar10(&lowercase_name(path)) { (1, 10) } else { (2, 100) };
    let record_bytes = label_bytes + SHAPE.values();
    if bytes.is_empty() || !bytes.len().is_multiple_of(record_bytes) {
        let cause = format!(
            "it is truncated, or not CIFAR-{classes}, whose records have {record_bytes} bytes; download it again"
        );
        return Err(Error::in_file(path, cause));
    }
    for (record, number) in bytes.chunks(record_bytes).zip(1..) {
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
    Ok(())
}
