//! Telling which format a file or folder is in, and so which kind of input it holds.
//!
//! To add a format, write a file with a [`Format`] in it, and list that in [`FORMATS`].

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::{self, lowercase_name};
use super::image::read::{cifar, idx, parquet_images, picture_folders, svhn};
use super::table::read::{self as table, Dialect};
use super::{Grid, Images, Part, ShapeSpec, numpy};
use crate::support::files;
use crate::{Error, Result};

/// The first that claims a file reads it.
const FORMATS: &[Format] = &[
    idx::FORMAT,
    cifar::FORMAT,
    svhn::FORMAT,
    numpy::FORMAT,
    cifar::PICKLED,
    parquet_images::FORMAT,
    picture_folders::FORMAT,
    ARCHIVE,
    // This one claims any single file, so it stays last.
    table::FORMAT,
];

pub struct Format {
    /// Whether a file with this name, in lower case, is in the format.
    pub claims: fn(&Request, &str) -> bool,
    /// Reads the files that were claimed. There is at least one.
    pub read: fn(&Request, &[&Path]) -> Result<RawData>,
}

/// What is to be read, and how.
pub struct Request<'a> {
    /// A file, or the folder that the claimed files are in.
    pub path: &'a Path,
    pub is_folder: bool,
    pub has_subfolders: bool,
    pub part: Part,
    /// Given if images are expected. A reader may resize them to it, and `load` does if it does not.
    pub shape_spec: Option<ShapeSpec>,
    pub dialect: &'a Dialect,
    /// The column of labels, if the user named one.
    pub label: Option<&'a str>,
}

/// Inputs as a file has them, and any labels that stand apart from them.
#[derive(Clone)]
pub enum RawData {
    Table(Grid, Option<Vec<String>>),
    Images(Images, Option<Vec<String>>),
}

/// Whether the reader of tables would take `path`.
pub fn is_table_file(path: &Path) -> bool {
    let dialect = &Dialect::default();
    let request = Request {
        path,
        is_folder: false,
        has_subfolders: false,
        part: Part::Test,
        shape_spec: None,
        dialect,
        label: None,
    };
    let claims = FORMATS.iter().filter(|format| (format.claims)(&request, &lowercase_name(path)));
    path.is_file() && claims.count() == 1
}

pub fn read(
    path: &Path,
    part: Part,
    shape_spec: Option<ShapeSpec>,
    dialect: &Dialect,
    label: Option<&str>,
) -> Result<RawData> {
    let is_folder = fs::metadata(path).map_err(|cause| files::unreadable(path, cause))?.is_dir();
    let listing = if is_folder {
        folder::list(path)?
    } else {
        folder::Listing { files: vec![path.to_owned()], subfolders: Vec::new() }
    };
    let has_subfolders = !listing.subfolders.is_empty();
    let request = Request { path, is_folder, has_subfolders, part, shape_spec, dialect, label };

    for format in FORMATS {
        let files = listing.files.iter().map(PathBuf::as_path);
        let claimed: Vec<&Path> =
            files.filter(|file| (format.claims)(&request, &lowercase_name(file))).collect();
        if !claimed.is_empty() {
            return (format.read)(&request, &claimed);
        }
    }
    // Archives unpack into a folder of their own, and torchvision adds `raw`.
    if let [only] = &listing.subfolders[..]
        && picture_folders::first_picture_in(only)?.is_none()
    {
        return read(only, part, shape_spec, dialect, label);
    }
    picture_folders::read(&request)
}

const ARCHIVE: Format = Format {
    claims: |request, name| {
        let endings = [".tar", ".tar.gz", ".tgz", ".tar.xz", ".zip"];
        !request.is_folder && endings.iter().any(|ending| name.ends_with(ending))
    },
    read: |request, _| {
        Err(Error::in_file(request.path, "this is an archive; unpack it, and give the folder"))
    },
};
