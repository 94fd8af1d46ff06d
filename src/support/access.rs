//! Who may read the files that Mimetry writes. On Windows they all inherit their folder's rules.

use std::fs::OpenOptions;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Whoever the user's umask allows.
    Shared,
    /// The owner alone: for anything that holds the user's rows, or a copy of their model.
    Private,
}

impl Access {
    /// A file that these options create has this access from its first byte.
    pub fn options(self) -> OpenOptions {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        if self == Self::Private {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        options
    }
}

/// Takes away all rights but the owner's from `path` and all that lies under it, if it exists.
#[cfg(unix)]
pub fn make_private(path: &Path) {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    const GROUP_AND_OTHERS: u32 = 0o077;
    for entry in walkdir::WalkDir::new(path).into_iter().flatten() {
        // A link inside the folder may lead to something that is not ours to change.
        if entry.depth() > 0 && entry.path_is_symlink() {
            continue;
        }
        // A trial that runs beside this one may have removed the file.
        let Ok(metadata) = fs::metadata(entry.path()) else { continue };
        let mode = metadata.permissions().mode();
        if mode & GROUP_AND_OTHERS == 0 {
            continue;
        }
        if let Err(cause) =
            fs::set_permissions(entry.path(), Permissions::from_mode(mode & !GROUP_AND_OTHERS))
        {
            tracing::warn!("others can read {}, and that cannot be changed: {cause}", entry.path().display());
            return;
        }
    }
}

#[cfg(not(unix))]
pub fn make_private(_path: &Path) {}
