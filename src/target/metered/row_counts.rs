//! How many rows went to a service, and what for, over all the runs in a folder.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::files;
use crate::{Error, Result};

const FORMAT: u32 = 1;

/// What a line of the file counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The first line, which gives the version of the file's format and counts no rows.
    Format,
    /// Rows about to be sent, for any reason. They are taken back if no connection was made.
    Sent,
    Probe,
    Explainer,
}

/// A file of lines such as `["sent",250]`, to which all the trials of a run append.
pub struct RowCounts {
    file: File,
    path: PathBuf,
}

impl RowCounts {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.map_err(|cause| Error::write(path, cause))?;
        let row_counts = Self { file, path: path.to_owned() };
        if Self::sums(path)?.is_empty() {
            row_counts.add(Purpose::Format, FORMAT.into())?;
        }
        Ok(row_counts)
    }

    pub(super) fn add(&self, purpose: Purpose, rows: i64) -> Result<()> {
        // The line break comes first, so that a line which a full disk cut short spoils no other.
        let line = format!("\n{}", serde_json::json!([purpose, rows]));
        (&self.file).write_all(line.as_bytes()).map_err(|cause| Error::write(&self.path, cause))
    }

    /// The total for each purpose. A line that was cut short counts for nothing.
    pub fn sums(path: &Path) -> Result<HashMap<Purpose, i64>> {
        let mut sums = HashMap::new();
        for line in files::read(path)?.split(|&byte| byte == b'\n') {
            match serde_json::from_slice::<(Purpose, i32)>(line) {
                Ok((Purpose::Format, format)) => {
                    files::check_format(path, format.unsigned_abs(), FORMAT)?;
                    sums.insert(Purpose::Format, format.into());
                }
                Ok((purpose, rows)) => *sums.entry(purpose).or_default() += i64::from(rows),
                Err(_) => {}
            }
        }
        Ok(sums)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_torn_line_counts_for_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("row_counts");
        fs::write(&path, "[\"format\",1]\n[\"sent\",250]\n[\"sent\",25").unwrap();
        RowCounts::open(&path).unwrap().add(Purpose::Sent, -50).unwrap();
        assert_eq!(RowCounts::sums(&path).unwrap()[&Purpose::Sent], 200);
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("row_counts");
        fs::write(&path, "[\"format\",2]").unwrap();
        assert!(RowCounts::open(&path).err().unwrap().to_string().contains("upgrade"));
    }
}
