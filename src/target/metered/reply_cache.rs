//! The replies to the batch that is under way, which may take many requests before a ledger gets it.
//!
//! The file has a heading that names the release and the batch, and then one record for each request.
//! A file that is damaged, or from another batch or release, is passed over.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::support::access::Access;
use crate::support::records;
use crate::support::threads::lock;
use crate::{Error, Result};

/// A power cut can lose the replies of this long. A crash loses none.
const SYNC_EVERY: Duration = Duration::from_secs(1);
/// It changes with the way that replies are read or stored.
const LAYOUT: u32 = 2;

pub struct ReplyCache {
    path: PathBuf,
    /// Nothing is cached until a batch begins.
    batch: Mutex<Option<OpenBatch>>,
}

/// What a reply was a reply to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CacheKey {
    pub is_explanation: bool,
    pub input_hash: [u8; 32],
}

struct OpenBatch {
    file: File,
    /// What an earlier run paid for, still encoded. Each reply serves once.
    paid_for: HashMap<CacheKey, VecDeque<Vec<u8>>>,
    last_sync: Instant,
}

impl ReplyCache {
    pub fn new(path: PathBuf) -> Self {
        Self { path, batch: Mutex::new(None) }
    }

    /// Begins, or goes on with, the batch that follows `spent` queries.
    pub fn begin_batch(&self, spent: usize) -> Result<()> {
        *lock(&self.batch) = None;
        let batch = OpenBatch::open(&self.path, spent).map_err(|cause| Error::write(&self.path, cause))?;
        *lock(&self.batch) = Some(batch);
        Ok(())
    }

    /// The next reply under `key` that an earlier run paid for.
    pub fn take<T: DeserializeOwned>(&self, key: &CacheKey) -> Option<T> {
        let mut batch = lock(&self.batch);
        let replies = batch.as_mut()?.paid_for.get_mut(key)?;
        postcard::from_bytes(&replies.pop_front()?).ok()
    }

    /// Stores the replies of one request, so that all or none of them survive a crash.
    pub fn add<T: Serialize>(&self, replies: impl Iterator<Item = (CacheKey, T)>) -> Result<()> {
        let encode = |(key, reply)| {
            let bytes = postcard::to_extend(&reply, Vec::with_capacity(64)).expect("a reply is plain data");
            (key, ByteBuf::from(bytes))
        };
        let encoded: Vec<(CacheKey, ByteBuf)> = replies.map(encode).collect();
        let record = postcard::to_stdvec(&encoded).expect("they are bytes");
        match &mut *lock(&self.batch) {
            Some(batch) => batch.append(&record).map_err(|cause| Error::write(&self.path, cause)),
            None => Ok(()),
        }
    }

    /// For when a ledger has every reply. A file that cannot be removed does no harm.
    pub fn discard(&self) {
        *lock(&self.batch) = None;
        fs::remove_file(&self.path).ok();
    }
}

impl OpenBatch {
    /// Keeps the whole records of this batch, and cuts off whatever else the file holds.
    fn open(path: &Path, spent: usize) -> io::Result<Self> {
        let heading = format!("{} {LAYOUT} {spent}", env!("CARGO_PKG_VERSION")).into_bytes();
        let open = || Access::Private.options().read(true).append(true).create(true).open(path);
        let mut file = open()?;
        let mut reader = BufReader::new(&file);
        let mut paid_for: HashMap<CacheKey, VecDeque<Vec<u8>>> = HashMap::new();
        let mut sound_length = 0;
        if records::read(&mut reader)?.as_ref() == Some(&heading) {
            sound_length = records::HEADER + heading.len();
            while let Some(record) = records::read(&mut reader)? {
                sound_length += records::HEADER + record.len();
                let replies: Vec<(CacheKey, Vec<u8>)> = postcard::from_bytes(&record).unwrap_or_default();
                for (key, reply) in replies {
                    paid_for.entry(key).or_default().push_back(reply);
                }
            }
        }
        if sound_length > 0 {
            file.set_len(sound_length as u64)?;
        } else {
            // A file that is emptied and written again makes ext4 wait for the disk. A new one does not.
            drop(file);
            fs::remove_file(path)?;
            file = open()?;
            file.write_all(&records::frame(&heading))?;
        }
        Ok(Self { file, paid_for, last_sync: Instant::now() })
    }

    fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.file.write_all(&records::frame(record))?;
        if self.last_sync.elapsed() > SYNC_EVERY {
            self.last_sync = Instant::now();
            self.file.sync_data()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: CacheKey = CacheKey { is_explanation: false, input_hash: [1; 32] };
    const EXPLANATION: CacheKey = CacheKey { is_explanation: true, input_hash: [1; 32] };

    #[test]
    fn a_file_cut_anywhere_gives_back_its_whole_records_once_and_only_for_their_batch() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache");
        let open_after = |spent| {
            let cache = ReplyCache::new(path.clone());
            cache.begin_batch(spent).unwrap();
            cache
        };
        open_after(5).add([(ANSWER, 10u8), (ANSWER, 11)].into_iter()).unwrap();
        let one_record = fs::read(&path).unwrap().len();
        open_after(5).add([(EXPLANATION, 12u8)].into_iter()).unwrap();
        let whole = fs::read(&path).unwrap();
        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            open_after(5).add([(EXPLANATION, 13u8)].into_iter()).unwrap();
            let cache = open_after(5);
            let take_all = |key| std::iter::from_fn(|| cache.take(key)).collect::<Vec<u8>>();
            assert_eq!(take_all(&ANSWER), if length < one_record { vec![] } else { vec![10, 11] });
            assert_eq!(take_all(&EXPLANATION), if length < whole.len() { vec![13] } else { vec![12, 13] });
        }
        assert_eq!(open_after(6).take::<u8>(&ANSWER), None);
    }

    #[test]
    fn a_key_is_stored_as_a_flag_and_a_hash() {
        assert_eq!(postcard::to_stdvec(&ANSWER).unwrap(), [&[0][..], &[1; 32]].concat());
    }
}
