//! What is written down about each request: that it was sent, and what it brought.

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
use crate::support::threads::lock;
use crate::support::{files, records};
use crate::{Error, Result};

const TALLY_FORMAT: i64 = 1;
/// A power cut can lose the answers of this long. A crash loses none.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// What a line of the tally counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Format,
    /// Rows about to be sent, for any reason. They are taken back if no connection was made.
    Sent,
    Probe,
    Explainer,
}

/// The count of rows over all the runs in a folder, as lines such as `["sent",250]`.
pub struct RowCounts {
    file: File,
    path: PathBuf,
}

impl RowCounts {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let tally = Self { file: file.map_err(|cause| Error::write(path, cause))?, path: path.to_owned() };
        if Self::sums(path)?.is_empty() {
            tally.add(Purpose::Format, TALLY_FORMAT)?;
        }
        Ok(tally)
    }

    /// The line break comes first, so that a line which a full disk cut short spoils no other.
    pub fn add(&self, item: Purpose, rows: i64) -> Result<()> {
        let line = format!("\n{}", serde_json::json!([item, rows]));
        (&self.file).write_all(line.as_bytes()).map_err(|cause| Error::write(&self.path, cause))
    }

    pub fn sums(path: &Path) -> Result<HashMap<Purpose, i64>> {
        let mut sums = HashMap::new();
        for line in files::read(path)?.split(|&byte| byte == b'\n') {
            match serde_json::from_slice::<(Purpose, i32)>(line) {
                Ok((Purpose::Format, format)) => {
                    files::check_format(path, format.unsigned_abs(), TALLY_FORMAT as u32)?;
                    sums.insert(Purpose::Format, format.into());
                }
                Ok((item, rows)) => *sums.entry(item).or_default() += i64::from(rows),
                Err(_) => {}
            }
        }
        Ok(sums)
    }
}

/// The answers to the batch that is under way, which may take many requests before a ledger gets it.
/// It is a cache: one that is damaged, or from another batch or release, is passed over.
pub struct ReplyCache {
    path: PathBuf,
    page: Mutex<Option<Page>>,
}

/// Whether it is an explanation, and the hash of the input.
pub type Key = (bool, [u8; 32]);

struct Page {
    file: File,
    /// What an earlier run paid for. Each answer serves once.
    paid_for: HashMap<Key, VecDeque<Vec<u8>>>,
    synced: Instant,
}

impl ReplyCache {
    pub fn new(path: PathBuf) -> Self {
        Self { path, page: Mutex::new(None) }
    }

    /// Begins, or goes on with, the batch that follows `spent` queries.
    pub fn turn_to(&self, spent: usize) -> Result<()> {
        let heading = format!("{} {spent}", env!("CARGO_PKG_VERSION")).into_bytes();
        let turn = || -> io::Result<Page> {
            let mut file = Access::Private.options().read(true).append(true).create(true).open(&self.path)?;
            let (mut reader, mut paid_for, mut end) =
                (BufReader::new(&file), HashMap::<_, VecDeque<_>>::new(), 0);
            if records::read(&mut reader)?.as_ref() == Some(&heading) {
                end = records::HEADER + heading.len();
                while let Some(record) = records::read(&mut reader)? {
                    end += records::HEADER + record.len();
                    for (key, said) in
                        postcard::from_bytes::<Vec<(Key, Vec<u8>)>>(&record).unwrap_or_default()
                    {
                        paid_for.entry(key).or_default().push_back(said);
                    }
                }
            }
            file.set_len(end as u64)?;
            if end == 0 {
                file.write_all(&records::frame(&heading))?;
            }
            Ok(Page { file, paid_for, synced: Instant::now() })
        };
        *lock(&self.page) = Some(turn().map_err(|cause| Error::write(&self.path, cause))?);
        Ok(())
    }

    pub fn take<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        postcard::from_bytes(&lock(&self.page).as_mut()?.paid_for.get_mut(key)?.pop_front()?).ok()
    }

    pub fn add<T: Serialize>(&self, answers: impl Iterator<Item = (Key, T)>) -> Result<()> {
        let encode = |(key, said)| {
            (
                key,
                ByteBuf::from(
                    postcard::to_extend(&said, Vec::with_capacity(64)).expect("an answer is plain data"),
                ),
            )
        };
        let record = postcard::to_stdvec(&answers.map(encode).collect::<Vec<_>>()).expect("they are bytes");
        let Some(page) = &mut *lock(&self.page) else { return Ok(()) };
        let mut write = || {
            page.file.write_all(&records::frame(&record))?;
            if page.synced.elapsed() > SYNC_EVERY {
                page.synced = Instant::now();
                page.file.sync_data()?;
            }
            Ok(())
        };
        write().map_err(|cause| Error::write(&self.path, cause))
    }

    /// For when a ledger has it all. A journal that stays behind does no harm.
    pub fn discard(&self) {
        lock(&self.page).take();
        fs::remove_file(&self.path).ok();
    }
}

/// The books of one trial, or of the probe and the scoring.
pub struct Meter {
    pub tally: RowCounts,
    pub journal: ReplyCache,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_cut_anywhere_gives_back_its_whole_records_once_and_only_for_their_batch() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let at = |spent| {
            let journal = ReplyCache::new(path.clone());
            journal.turn_to(spent).unwrap();
            journal
        };
        let (first, second) = ((false, [1; 32]), (true, [1; 32]));
        at(5).add([(first, 10u8), (first, 11)].into_iter()).unwrap();
        let one_record = fs::read(&path).unwrap().len();
        at(5).add([(second, 12u8)].into_iter()).unwrap();
        let whole = fs::read(&path).unwrap();
        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            at(5).add([(second, 13u8)].into_iter()).unwrap();
            let journal = at(5);
            let all = |key| std::iter::from_fn(|| journal.take(key)).collect::<Vec<u8>>();
            assert_eq!(all(&first), if length < one_record { vec![] } else { vec![10, 11] });
            assert_eq!(all(&second), if length < whole.len() { vec![13] } else { vec![12, 13] });
        }
        assert_eq!(at(6).take::<u8>(&first), None);
    }

    #[test]
    fn a_torn_line_of_the_tally_counts_for_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tally");
        fs::write(&path, "[\"format\",1]\n[\"sent\",250]\n[\"sent\",25").unwrap();
        RowCounts::open(&path).unwrap().add(Purpose::Sent, -50).unwrap();
        assert_eq!(RowCounts::sums(&path).unwrap()[&Purpose::Sent], 200);
        fs::write(&path, "[\"format\",2]").unwrap();
        assert!(RowCounts::open(&path).err().unwrap().to_string().contains("upgrade"));
    }
}
