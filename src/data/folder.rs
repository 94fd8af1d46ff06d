//! Listing a folder of data, without what systems and archivers leave in it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::support::files;

/// Both are sorted by name.
pub struct Listing {
    pub subfolders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

pub fn list(folder: &Path) -> Result<Listing> {
    let unreadable = |cause| files::unreadable(folder, cause);
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if !is_clutter(&path) {
            paths.push(path);
        }
    }
    paths.sort();
    let (subfolders, files) = paths.into_iter().partition(|path| path.is_dir());
    Ok(Listing { subfolders, files })
}

/// Whether it is hidden, or was left behind by a system or an archiver.
pub fn is_clutter(path: &Path) -> bool {
    let name = lowercase_name(path);
    name.starts_with('.') || ["__macosx", "__pycache__", "@eadir"].contains(&name.as_str())
}

/// The name of the file or folder itself, without those above it.
pub fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
