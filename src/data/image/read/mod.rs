//! Data sets as their makers ship them, one file a layout. This one tells them apart, by name.

pub mod array;
mod cifar;
mod idx;
mod picture;
mod picture_folders;
mod svhn;

use std::fs;
use std::path::{Path, PathBuf};

pub use array::{images, pixels};

use crate::data::table::read;
use crate::data::table::read::{Dialect, Grid};
use crate::data::{Images, Part, ShapeSpec, numpy};
use crate::support::files;
use crate::{Error, Result};

/// Inputs, and any labels that stand apart from them.
#[derive(Clone)]
pub enum RawData {
    Table(Grid, Option<Vec<String>>),
    Images(Images, Option<Vec<String>>),
}

/// `frame` is given if images are expected. Only picture files are converted to it here, as they are read.
pub fn read(path: &Path, part: Part, frame: Option<ShapeSpec>, dialect: &Dialect) -> Result<RawData> {
    fs::metadata(path).map_err(|cause| files::unreadable(path, cause))?;
    let (folders, files) = if path.is_dir() { list(path)? } else { (Vec::new(), vec![path.to_owned()]) };
    let those = |is_one: fn(&str) -> bool| {
        let those: Vec<&Path> =
            files.iter().map(PathBuf::as_path).filter(|file| is_one(&name(file))).collect();
        Some(those).filter(|those| !those.is_empty())
    };
    if let Some(files) = those(if path.is_dir() { idx::holds_images } else { idx::is_idx }) {
        idx::read(path, &files, part)
    } else if let Some(files) = those(cifar::is_batch) {
        cifar::read(&files, part)
    } else if let Some(files) = those(svhn::is_matlab).filter(|_| folders.is_empty()) {
        svhn::read(path, &files, part)
    } else if let Some(files) = those(numpy::is_array).filter(|_| folders.is_empty()) {
        numpy::read(path, &files, part, frame.is_some())
    } else if those(cifar::is_pickled).is_some() {
        Err(Error::in_file(path, "this is CIFAR's Python version; download its binary version"))
    } else if those(picture::is_picture).is_some() {
        picture_folders::read(path, part, frame.unwrap_or_default())
    } else if !path.is_dir() {
        if [".tar", ".tar.gz", ".tgz", ".tar.xz", ".zip"].iter().any(|ending| name(path).ends_with(ending)) {
            return Err(Error::in_file(path, "this is an archive; unpack it, and give the folder"));
        }
        Ok(RawData::Table(read::read(path, dialect)?, None))
    } else if let [only] = &folders[..]
        && !list(only)?.1.iter().any(|file| picture::is_picture(&name(file)))
    {
        // Archives unpack into a folder of their own, and torchvision adds `raw`.
        read(only, part, frame, dialect)
    } else {
        picture_folders::read(path, part, frame.unwrap_or_default())
    }
}

/// The last part of a path, in lower case.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What systems and archivers leave behind.
fn is_stray(path: &Path) -> bool {
    name(path).starts_with('.') || ["__macosx", "__pycache__", "@eadir"].contains(&name(path).as_str())
}

/// A folder's subfolders and files, in order and without the strays.
fn list(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| files::unreadable(folder, cause))?;
    paths.retain(|path| !is_stray(path));
    paths.sort();
    Ok(paths.into_iter().partition(|path| path.is_dir()))
}

impl Part {
    /// Those of `all` whose names put them in this part. A set that lacks it gives its other part.
    pub fn choose<T>(self, all: impl IntoIterator<Item = T>, name: impl Fn(&T) -> String) -> Vec<T> {
        let preferred = match self {
            Self::Train => ["train", "", "val", "test"],
            Self::Test => ["test", "val", "", "train"],
        };
        let rank = |item: &T| {
            let name = name(item).replace("t10k", "test");
            let own = ["train", "test", "val"].into_iter().find(|part| name.contains(part)).unwrap_or("");
            preferred.iter().position(|part| *part == own)
        };
        let mut all: Vec<T> = all.into_iter().collect();
        let best = all.iter().map(rank).min();
        all.retain(|item| Some(rank(item)) == best);
        all
    }
}

/// The one file that holds a part.
pub fn only<'a>(folder: &Path, chosen: &[&'a Path]) -> Result<&'a Path> {
    match chosen {
        [only] => Ok(only),
        several => {
            let names =
                crate::support::names::list(&several.iter().map(|file| name(file)).collect::<Vec<_>>());
            Err(Error::in_file(
                folder,
                format_args!("it has several data sets ({names}); give one of the files"),
            ))
        }
    }
}

#[cfg(test)]
mod tests;
