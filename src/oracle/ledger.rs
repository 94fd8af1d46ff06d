//! The append-only file of a trial's exchanges. `docs/formats.md` describes the layout.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::Exchange;
use crate::support::access::Access;
use crate::support::{files, records};
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"MIMETRYL";
const FORMAT: u32 = 2;
const FILE_HEADER: u64 = 12;

pub struct Ledger {
    /// The exchanges already paid for, until they run out.
    paid_for: Option<LedgerReader>,
    file: File,
    path: PathBuf,
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            files::write(path, &[&MAGIC[..], &FORMAT.to_le_bytes()].concat(), Access::Private)?;
        }
        let file = OpenOptions::new().write(true).open(path).map_err(|cause| Error::write(path, cause))?;
        Ok(Self { paid_for: Some(LedgerReader::open(path)?), file, path: path.to_owned() })
    }

    /// The next exchange that was paid for earlier. Once this gives `None`, appending may begin.
    /// An exchange that is not usable is dropped, with all that follow it.
    pub fn replay(&mut self, is_usable: impl Fn(&Exchange) -> bool) -> Result<Option<Exchange>> {
        let Some(reader) = &mut self.paid_for else { return Ok(None) };
        let end_of_kept = reader.end_of_last;
        if let Some(exchange) = reader.next().transpose()?
            && is_usable(&exchange)
        {
            return Ok(Some(exchange));
        }
        // This also drops a record that a crash cut short. It was never used, so nothing is lost with it.
        let unwritable = |cause| Error::write(&self.path, cause);
        self.file.set_len(end_of_kept).map_err(unwritable)?;
        self.file.seek(SeekFrom::Start(end_of_kept)).map_err(unwritable)?;
        self.paid_for = None;
        Ok(None)
    }

    /// Makes [`Self::replay`] start again from the first exchange.
    pub fn rewind(&mut self) -> Result<()> {
        self.paid_for = Some(LedgerReader::open(&self.path)?);
        Ok(())
    }

    pub fn append(&mut self, exchange: &Exchange) -> Result<()> {
        self.file
            .write_all(&records::frame(&exchange.to_bytes()))
            .and_then(|()| self.file.sync_data())
            .map_err(|cause| Error::write(&self.path, cause))
    }
}

/// Drops all that follows the first `queries` from the ledger at `path`.
pub fn cut_ledger(path: &Path, queries: usize) -> Result<()> {
    let mut ledger = Ledger::open(path)?;
    let mut kept = 0;
    while let Some(exchange) = ledger.replay(|exchange| kept + exchange.answers.asked() <= queries)? {
        kept += exchange.answers.asked();
    }
    Ok(())
}

/// Makes the ledger at `path` hold just these exchanges.
pub fn replace_ledger(path: &Path, exchanges: &[Exchange]) -> Result<()> {
    let mut ledger = Ledger::open(path)?;
    ledger.replay(|_| false)?;
    exchanges.iter().try_for_each(|exchange| ledger.append(exchange))
}

/// Reads a ledger's whole records, one at a time.
pub struct LedgerReader {
    file: BufReader<File>,
    path: PathBuf,
    end_of_last: u64,
}

impl LedgerReader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| files::unreadable(path, cause))?;
        let mut reader = Self { file: BufReader::new(file), path: path.to_owned(), end_of_last: FILE_HEADER };
        let header = records::read_up_to(&mut reader.file, FILE_HEADER)
            .map_err(|cause| files::unreadable(path, cause))?;
        match header.strip_prefix(MAGIC).map(<[u8; 4]>::try_from) {
            Some(Ok(format)) => files::check_format(path, u32::from_le_bytes(format), FORMAT)?,
            _ => {
                return Err(Error::in_file(
                    path,
                    "this is not a Mimetry ledger; restore it, or remove it to ask again",
                ));
            }
        }
        Ok(reader)
    }

    /// Whether a ledger is there and holds anything.
    pub fn any_in(path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() > FILE_HEADER)
    }

    fn read_record(&mut self) -> Result<Option<Exchange>> {
        if let Some(payload) =
            records::read(&mut self.file).map_err(|cause| files::unreadable(&self.path, cause))?
        {
            let exchange = Exchange::from_bytes(&payload).ok_or_else(|| self.damaged())?;
            self.end_of_last += (records::HEADER + payload.len()) as u64;
            return Ok(Some(exchange));
        }
        // A crash can spoil only the last record, and may leave zeros after it.
        let has_more_data = (&mut self.file).bytes().any(|byte| !matches!(byte, Ok(0)));
        if has_more_data { Err(self.damaged()) } else { Ok(None) }
    }

    fn damaged(&self) -> Error {
        let at = self.end_of_last;
        let remedy = format!("restore it from a backup, or cut it to {at} bytes to ask the rest again");
        Error::in_file(&self.path, format_args!("the ledger is damaged after byte {at}; {remedy}"))
    }
}

impl Iterator for LedgerReader {
    type Item = Result<Exchange>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_record().transpose()
    }
}
