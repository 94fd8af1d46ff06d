//! Work in progress, saved now and then so that a resume need not repeat it.
//!
//! A checkpoint is only a cache. One that is damaged, or belongs to other work or another release,
//! is passed over, and the work starts from its seed.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter};
use std::path::PathBuf;
use std::time::Instant;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::Access;
use super::files;
use crate::Result;

pub struct Checkpoint {
    path: PathBuf,
    work: String,
    every_seconds: f64,
    last: Cell<Instant>,
}

impl Checkpoint {
    /// `work` is all that decides the result.
    pub fn new(path: PathBuf, work: &impl Serialize, every_seconds: f64) -> Self {
        let work = serde_json::to_string(&(env!("CARGO_PKG_VERSION"), work)).expect("it is plain data");
        Self { path, work, every_seconds, last: Cell::new(Instant::now()) }
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let open = || File::open(&self.path).ok().map(|file| BufReader::new(GzDecoder::new(file)));
        // Gzip checks its sum only at the end, so the file is read once for that alone.
        let is_whole = io::copy(&mut open()?, &mut io::sink()).is_ok();
        let mut file = open()?;
        let is_ours = is_whole && rmp_serde::from_read(&mut file).is_ok_and(|work: String| work == self.work);
        let state = is_ours.then(|| rmp_serde::from_read(file).ok()).flatten();
        if state.is_none() {
            tracing::warn!("{} is damaged or from other work, and is not used", self.path.display());
        }
        state
    }

    pub fn save_if_due(&self, state: &impl Serialize) -> Result<()> {
        if self.last.get().elapsed().as_secs_f64() >= self.every_seconds {
            files::write_with(&self.path, Access::Private, |file| {
                let mut out = BufWriter::new(GzEncoder::new(file, Compression::none()));
                rmp_serde::encode::write(&mut out, &self.work).map_err(io::Error::other)?;
                rmp_serde::encode::write_named(&mut out, state).map_err(io::Error::other)?;
                out.into_inner()?.finish().map(drop)
            })?;
            self.last.set(Instant::now());
        }
        Ok(())
    }

    /// For when the work is done. A checkpoint that stays behind does no harm.
    pub fn discard(self) {
        fs::remove_file(self.path).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_checkpoint_of_the_same_work_is_used() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        let load = |work: &str| Checkpoint::new(path.clone(), &work, 0.0).load::<Vec<u8>>();
        Checkpoint::new(path.clone(), &"this", 600.0).save_if_due(&[1, 2]).unwrap();
        assert!(!path.exists());
        Checkpoint::new(path.clone(), &"this", 0.0).save_if_due(&[1, 2]).unwrap();
        assert_eq!((load("this"), load("that")), (Some(vec![1, 2]), None));

        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            assert_eq!(load("this"), None);
            fs::write(&path, [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat()).unwrap();
            assert!(load("this").is_none_or(|state| state == [1, 2]));
        }
    }
}
