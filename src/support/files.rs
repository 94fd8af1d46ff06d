//! Reading users' files, and writing ours so that a crash never leaves half of one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::Access;
use super::records;
use crate::{Error, Result};

pub const MAX_TEXT_BYTES: u64 = 1_000_000_000;
pub const TOO_MUCH_TEXT: &str = "it holds more than 1 GB of text, which is the limit; give a sample of it";

pub fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::in_file(path, "no such file or folder; check the path"),
        io::ErrorKind::UnexpectedEof => {
            Error::in_file(path, "the file is truncated; copy or download it again")
        }
        _ => Error::in_file(path, format_args!("cannot be read: {cause}")),
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| unreadable(path, cause))
}

/// Opens a file, gzipped or not.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path).map_err(|cause| unreadable(path, cause))?);
    let gzipped = file.fill_buf().map_err(|cause| unreadable(path, cause))?.starts_with(&[0x1f, 0x8b]);
    Ok(if gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// Enough of a file to tell its format. A pipe gives none, since it can be read only once.
pub fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let first = || records::read_up_to(&mut File::open(path)?, 4);
    if path.is_file() { first().map_err(|cause| unreadable(path, cause)) } else { Ok(Vec::new()) }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let check =
        |bytes: u64| if bytes > MAX_TEXT_BYTES { Err(Error::in_file(path, TOO_MUCH_TEXT)) } else { Ok(()) };
    check(path.metadata().map_or(0, |file| file.len()))?;
    let mut bytes = open(path)?.take(MAX_TEXT_BYTES + 1);
    let text = io::read_to_string(
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&mut bytes),
    );
    check(MAX_TEXT_BYTES + 1 - bytes.limit())?;
    text.map_err(|cause| match cause.kind() {
        io::ErrorKind::InvalidData => Error::in_file(path, "this is not UTF-8 text; save it as UTF-8"),
        _ => unreadable(path, cause),
    })
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| Error::write(path, cause))
}

/// A temporary folder, which is removed when it is dropped.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|cause| Error::write(&std::env::temp_dir(), cause))
}

pub fn remove_if_there(path: &Path) -> Result<()> {
    if path.exists() { fs::remove_file(path).map_err(|cause| Error::write(path, cause)) } else { Ok(()) }
}

/// Replaces `path` in one step.
pub fn write(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    write_with(path, access, |file| file.write_all(bytes))
}

/// As [`write`], for content that is too large to hold twice.
pub fn write_with(path: &Path, access: Access, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut draft = draft_beside(path, access)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    replace().map_err(|cause| Error::write(path, cause))
}

/// As [`write`], but it never replaces a file. Returns whether it wrote one.
pub fn write_unless_there(path: &Path, bytes: &[u8], access: Access) -> Result<bool> {
    let create = || -> io::Result<bool> {
        let mut draft = draft_beside(path, access)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        match draft.persist_noclobber(path) {
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    };
    create().map_err(|cause| Error::write(path, cause))
}

/// The absolute path without links, for a file that may not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or(path.into());
    let through = |start: &Path| Some(start.canonicalize().ok()?.join(absolute.strip_prefix(start).ok()?));
    absolute.ancestors().find_map(through).unwrap_or(absolute.clone())
}

/// As [`write`], with what `source` holds.
pub fn copy(source: &Path, path: &Path, access: Access) -> Result<()> {
    let mut source = File::open(source).map_err(|cause| unreadable(source, cause))?;
    write_with(path, access, |file| io::copy(&mut source, file).map(drop))
}

/// Fails now if [`write`] would fail after hours of work.
pub fn check_writable(path: &Path) -> Result<()> {
    let attempt = if path.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else {
        draft_beside(path, Access::Private)
    };
    attempt.map(drop).map_err(|cause| Error::write(path, cause).into_input())
}

fn draft_beside(path: &Path, access: Access) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    tempfile::Builder::new()
        .make_in(folder, |draft| access.options().write(true).create_new(true).open(draft))
}

pub fn write_json(path: &Path, value: &impl Serialize, access: Access) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(|cause| Error::write(path, cause.into()))?;
    write(path, (text + "\n").as_bytes(), access)
}

/// Parses JSON of ours, whose `format` may be at most `newest`.
pub fn parse_versioned<T: DeserializeOwned>(path: &Path, json: &[u8], newest: u32) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged =
        |cause| Error::in_file(path, format_args!("the file is damaged ({cause}); restore it from a backup"));
    check_format(path, serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format, newest)?;
    serde_json::from_slice(json).map_err(damaged)
}

pub fn check_format(path: &Path, format: u32, newest: u32) -> Result<()> {
    if format <= newest {
        return Ok(());
    }
    let cause = format!("it has format {format}, and this release reads up to {newest}; upgrade Mimetry");
    Err(Error::in_file(path, cause))
}
