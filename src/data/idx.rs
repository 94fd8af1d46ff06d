//! Folders of IDX files, as MNIST and Fashion-MNIST are shipped.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Dataset, Images, Inputs, Part, Shape, transpose_each};
use crate::support::{files, names};
use crate::{Error, Result};

const MAX_BYTES: u64 = 1 << 32;
const UNSIGNED_BYTES: u8 = 0x08;

pub fn load(folder: &Path, part: Part) -> Result<Dataset> {
    let listed = list(folder)?;
    let images_name = choose_images(&listed, part).map_err(|cause| Error::in_file(folder, cause))?;
    let images = read_images(path_of(&listed, images_name).expect("the name came from this list"))?;
    let labels = match path_of(&listed, &images_name.replace("images", "labels")) {
        Some(path) => Some(read_labels(path, images.len())?),
        None => None,
    };
    Ok(Dataset { inputs: Inputs::Images(images), labels })
}

/// Each IDX file with the part of its name that says what it holds, such as `train-images`.
/// A file that is there both plain and gzipped is listed once.
fn list(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut listed = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| files::unreadable(folder, cause))? {
        let entry = entry.map_err(|cause| files::unreadable(folder, cause))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if let Some((stem, _)) = name.rsplit_once("idx")
            && !name.starts_with('.')
            && entry.path().is_file()
        {
            listed.push((stem.trim_end_matches(['-', '.', '_']).to_owned(), entry.path()));
        }
    }
    listed.sort();
    listed.dedup_by(|a, b| a.0 == b.0);
    Ok(listed)
}

fn path_of<'a>(listed: &'a [(String, PathBuf)], name: &str) -> Option<&'a Path> {
    listed.iter().find(|(stem, _)| stem == name).map(|(_, path)| path.as_path())
}

fn choose_images(listed: &[(String, PathBuf)], part: Part) -> Result<&str, String> {
    let all = listed.iter().map(|(stem, _)| stem.as_str()).filter(|stem| stem.contains("images"));
    let (wanted, others): (Vec<&str>, Vec<&str>) =
        all.partition(|stem| stem.contains("train") == (part == Part::Train));
    match if wanted.is_empty() { &others[..] } else { &wanted[..] } {
        [] => Err("it has no IDX image file, such as t10k-images-idx3-ubyte.gz".into()),
        [only] => Ok(only),
        several => Err(format!("it has several image sets ({}); keep one a folder", names::list(several))),
    }
}

fn read_images(path: &Path) -> Result<Images> {
    let (sizes, mut bytes) = read(path)?;
    let (shape, channels_last) = match sizes[1..] {
        [values] => (Shape::checked(1, 1, values), false),
        [height, width] => (Shape::checked(1, height, width), false),
        [height, width, channels @ (1 | 3)] => (Shape::checked(channels, height, width), true),
        [channels, height, width] => (Shape::checked(channels, height, width), false),
        _ => (Err(format!("it has {} dimensions, and images have 2 to 4", sizes.len())), false),
    };
    let shape = shape.map_err(|cause| Error::in_file(path, cause))?;
    if channels_last {
        bytes = transpose_each(&bytes, shape.area(), shape.channels);
    }
    Ok(Images { shape, bytes })
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<String>> {
    let (sizes, bytes) = read(path)?;
    if sizes != [images] {
        return Err(Error::in_file(path, format_args!("it has {} labels for {images} images", bytes.len())));
    }
    Ok(bytes.iter().map(u8::to_string).collect())
}

/// The sizes of the dimensions, of which there is at least one, and the data.
fn read(path: &Path) -> Result<(Vec<usize>, Vec<u8>)> {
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
    let promised = sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size as u64));
    if !(1..=MAX_BYTES).contains(&promised) {
        let cause = format!("its header gives the sizes {sizes:?}, outside the limit of 1 byte to 4 GiB");
        return Err(Error::in_file(path, cause));
    }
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
