//! An append-only file of checksummed records. `docs/formats.md` describes the layout.

use std::io::{self, BufRead, Read};

/// The payload's length, the payload's checksum, and a checksum of those two.
pub const HEADER: usize = 16;

pub fn frame(payload: &[u8]) -> Vec<u8> {
    let mut record = (payload.len() as u64).to_le_bytes().to_vec();
    record.extend(crc32fast::hash(payload).to_le_bytes());
    record.extend(crc32fast::hash(&record).to_le_bytes());
    record.extend(payload);
    record
}

/// The next payload, or `None` if no whole record follows.
pub fn read(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let Ok(header) = <[u8; HEADER]>::try_from(read_up_to(file, HEADER as u64)?) else { return Ok(None) };
    let matches = |bytes: &[u8], checksum: &[u8]| crc32fast::hash(bytes).to_le_bytes() == checksum;
    if !matches(&header[..12], &header[12..]) {
        return Ok(None);
    }
    let length = u64::from_le_bytes(*header.first_chunk().expect("the header is longer"));
    let payload = read_up_to(file, length)?;
    Ok((payload.len() as u64 == length && matches(&payload, &header[8..12])).then_some(payload))
}

pub fn read_up_to(file: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes).map(|_| bytes)
}
