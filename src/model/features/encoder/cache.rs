//! Embeddings that are made once, for all the trials and runs of a folder.
//!
//! A file holds a few hundred as little-endian floats, and then the hash of those bytes. Its name is a hash
//! of the encoder and the items, so a file is never out of date.

use std::path::Path;

use super::{Encoder, Items};
use crate::Result;
use crate::support::access::Access;
use crate::support::files;
use crate::support::threads::lock;

/// So many are lost at most when a run is interrupted.
const ITEMS_A_FILE: usize = 200;
/// Raise it with any change to what an embedding is.
const REVISION: u8 = 1;

impl Encoder {
    /// Embeds `items` now, or reads them from `folder`, so that [`Self::embed`] finds them made.
    /// `progress` is told how many are done.
    pub fn remember(&self, items: &Items, folder: &Path, progress: impl Fn(usize)) -> Result<()> {
        let positions: Vec<usize> = (0..items.len()).collect();
        for positions in positions.chunks(ITEMS_A_FILE) {
            progress(positions[0]);
            let some = items.pick(positions);
            let keys = some.keys();
            let mut name = blake3::Hasher::new();
            name.update(&[REVISION]).update(self.fingerprint.as_bytes());
            for key in &keys {
                name.update(key.as_bytes());
            }
            let path = folder.join(&name.finalize().to_hex()[..32]);
            let embeddings = match read(&path) {
                Some(stored) => stored,
                None => write(&path, self.embed(&some)?)?,
            };
            lock(&self.remembered)
                .extend(keys.into_iter().zip(embeddings.chunks(self.width()).map(Box::from)));
        }
        Ok(())
    }
}

/// `None` if the file is absent or damaged, since it can be made again.
fn read(path: &Path) -> Option<Vec<f32>> {
    let bytes = std::fs::read(path).ok()?;
    let (values, hash) = bytes.split_last_chunk()?;
    let is_whole = blake3::hash(values) == blake3::Hash::from_bytes(*hash);
    is_whole.then(|| values.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

fn write(path: &Path, embeddings: Vec<f32>) -> Result<Vec<f32>> {
    let mut bytes: Vec<u8> = embeddings.iter().flat_map(|value| value.to_le_bytes()).collect();
    bytes.extend(blake3::hash(&bytes).as_bytes());
    files::write(path, &bytes, Access::Private)?;
    Ok(embeddings)
}
