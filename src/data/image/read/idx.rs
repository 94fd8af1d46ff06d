//! IDX files, as MNIST and Fashion-MNIST are shipped.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::array;
use crate::data::RawData;
use crate::data::folder::{self, lowercase_name};
use crate::data::formats::{Format, Request};
use crate::data::part::only_file;
use crate::support::files;
use crate::{Error, Result};

pub const FORMAT: Format = Format {
    // In a folder, the files of labels are found later, from the names of the images.
    claims: |request, name| stem(name).is_some_and(|stem| !request.is_folder || stem.contains("images")),
    read,
};

const UNSIGNED_BYTES: u8 = 0x08;

struct Array {
    /// There is at least one.
    sizes: Vec<usize>,
    bytes: Vec<u8>,
}

/// The part of an IDX file's name that says what it holds, such as `train-images`. Other files have none.
fn stem(name: &str) -> Option<&str> {
    let (stem, ending) = name.trim_end_matches(".gz").rsplit_once("idx")?;
    let is_idx = ending.ends_with("ubyte") || ending.chars().all(|c| c.is_ascii_digit());
    if is_idx { Some(stem.trim_end_matches(['-', '.', '_'])) } else { None }
}

fn stem_of(file: &Path) -> Option<String> {
    stem(&lowercase_name(file)).map(String::from)
}

fn read(request: &Request, files: &[&Path]) -> Result<RawData> {
    let mut chosen = request.part.choose(files.iter().copied(), |file| lowercase_name(file));
    // A file may be there both plain and gzipped.
    chosen.dedup_by_key(|file| stem_of(file));
    let path = only_file(request.path, &chosen)?;
    let Array { sizes, bytes } = read_array(path)?;
    let images = array::images(&sizes, bytes).map_err(|cause| Error::in_file(path, cause))?;
    let labels = match labels_beside(path)? {
        Some(label_file) => Some(read_labels(&label_file, images.len())?),
        None => None,
    };
    Ok(RawData::Images(images, labels))
}

/// The file in the same folder whose name has "labels" for "images".
fn labels_beside(image_file: &Path) -> Result<Option<PathBuf>> {
    let parent = image_file.parent().filter(|parent| !parent.as_os_str().is_empty());
    let neighbours = folder::list(parent.unwrap_or(Path::new(".")))?.files;
    let Some(image_stem) = stem_of(image_file).filter(|stem| stem.contains("images")) else {
        return Ok(None);
    };
    let label_stem = Some(image_stem.replace("images", "labels"));
    Ok(neighbours.into_iter().find(|file| stem_of(file) == label_stem))
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<String>> {
    let Array { sizes, bytes } = read_array(path)?;
    if sizes != [images] {
        return Err(Error::in_file(path, format_args!("it has {} labels for {images} images", bytes.len())));
    }
    Ok(bytes.iter().map(u8::to_string).collect())
}

fn read_array(path: &Path) -> Result<Array> {
    let unreadable = |cause| files::unreadable(path, cause);
    let mut file = files::open(path)?;
    let mut word = [0; 4];
    file.read_exact(&mut word).map_err(unreadable)?;
    let [0, 0, UNSIGNED_BYTES, dimensions @ (1..)] = word else {
        return Err(Error::in_file(path, "this is not an IDX file of unsigned bytes"));
    };
    let mut sizes = Vec::new();
    for _ in 0..dimensions {
        file.read_exact(&mut word).map_err(unreadable)?;
        sizes.push(u32::from_be_bytes(word) as usize);
    }

    let promised = array::promised_bytes(&sizes, 1).map_err(|cause| Error::in_file(path, cause))?;
    // The buffer grows with what is really there, and the extra byte makes gzip verify its checksum.
    let mut bytes = Vec::new();
    file.take(promised + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 != promised {
        let fault = if (bytes.len() as u64) < promised { "truncated" } else { "longer than that" };
        let cause = format!("its header promises {promised} bytes, but it is {fault}; download it again");
        return Err(Error::in_file(path, cause));
    }
    Ok(Array { sizes, bytes })
}
