//! IDX files, as MNIST and Fashion-MNIST are shipped.

use std::io::Read;
use std::path::Path;

use super::{RawData, array, list, name, only};
use crate::data::Part;
use crate::support::files;
use crate::{Error, Result};

const UNSIGNED_BYTES: u8 = 0x08;

/// The part of an IDX file's name that says what it holds, such as `train-images`.
fn stem(name: &str) -> Option<&str> {
    let (stem, ending) = name.trim_end_matches(".gz").rsplit_once("idx")?;
    (ending.ends_with("ubyte") || ending.chars().all(|c| c.is_ascii_digit()))
        .then(|| stem.trim_end_matches(['-', '.', '_']))
}

pub fn is_idx(name: &str) -> bool {
    stem(name).is_some()
}

pub fn holds_images(name: &str) -> bool {
    stem(name).is_some_and(|stem| stem.contains("images"))
}

pub fn read(given: &Path, files: &[&Path], part: Part) -> Result<RawData> {
    let stem_of = |file: &Path| stem(&name(file)).map(String::from);
    let mut chosen = part.choose(files.iter().copied(), |file| name(file));
    // A file may be there both plain and gzipped.
    chosen.dedup_by_key(|file| stem_of(file));
    let path = only(given, &chosen)?;
    let (sizes, bytes) = read_array(path)?;
    let images = array::images(&sizes, bytes).map_err(|cause| Error::in_file(path, cause))?;

    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let wanted = stem_of(path).map(|stem| stem.replace("images", "labels"));
    let beside = list(folder)?.1.into_iter().find(|file| wanted != stem_of(path) && stem_of(file) == wanted);
    let labels = beside.map(|path| read_labels(&path, images.len())).transpose()?;
    Ok(RawData::Images(images, labels))
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<String>> {
    let (sizes, bytes) = read_array(path)?;
    if sizes != [images] {
        return Err(Error::in_file(path, format_args!("it has {} labels for {images} images", bytes.len())));
    }
    Ok(bytes.iter().map(u8::to_string).collect())
}

/// The sizes of the dimensions, of which there is at least one, and the data.
fn read_array(path: &Path) -> Result<(Vec<usize>, Vec<u8>)> {
    let mut file = files::open(path)?;
    let mut word = || {
        let mut word = [0; 4];
        file.read_exact(&mut word).map(|()| word).map_err(|cause| files::unreadable(path, cause))
    };
    let [0, 0, UNSIGNED_BYTES, dimensions @ (1..)] = word()? else {
        return Err(Error::in_file(path, "this is not an IDX file of unsigned bytes"));
    };
    let sizes: Vec<usize> =
        (0..dimensions).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Result<_>>()?;
    let promised = array::promised_bytes(&sizes, 1).map_err(|cause| Error::in_file(path, cause))?;
    // The buffer grows with what is really there, and the extra byte makes gzip check its sum.
    let mut bytes = Vec::new();
    file.take(promised + 1).read_to_end(&mut bytes).map_err(|cause| files::unreadable(path, cause))?;
    if bytes.len() as u64 != promised {
        let fault = if (bytes.len() as u64) < promised { "truncated" } else { "longer than that" };
        let cause = format!("its header promises {promised} bytes, but it is {fault}; download it again");
        return Err(Error::in_file(path, cause));
    }
    Ok((sizes, bytes))
}
