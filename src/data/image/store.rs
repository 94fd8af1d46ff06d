//! Where the bytes of a set of images are: in memory, or if they are many, in a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use crate::support::threads::lock;

/// A set with more bytes than this goes to a file.
const MOST_IN_MEMORY: usize = 64_000_000;

#[derive(Clone, Debug)]
pub enum Store {
    Memory(Vec<u8>),
    File {
        /// It has no name, so the system removes it however the program ends.
        file: Arc<Mutex<File>>,
        /// Where each image starts in it.
        offsets: Vec<u64>,
    },
}

impl Store {
    /// An empty one, for about so many bytes.
    pub fn for_size(bytes: usize) -> Result<Self, String> {
        if bytes <= MOST_IN_MEMORY { Ok(Self::Memory(Vec::with_capacity(bytes))) } else { Self::in_a_file() }
    }

    fn in_a_file() -> Result<Self, String> {
        let file = tempfile::tempfile().map_err(no_room)?;
        Ok(Self::File { file: Arc::new(Mutex::new(file)), offsets: Vec::new() })
    }

    pub fn push(&mut self, image: &[u8]) -> Result<(), String> {
        match self {
            Self::Memory(bytes) => bytes.extend_from_slice(image),
            Self::File { file, offsets } => {
                let mut file = lock(file);
                offsets.push(file.seek(SeekFrom::End(0)).map_err(no_room)?);
                file.write_all(image).map_err(no_room)?;
            }
        }
        Ok(())
    }

    /// Here and below, `size` is the bytes of one image.
    pub fn len(&self, size: usize) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len() / size,
            Self::File { offsets, .. } => offsets.len(),
        }
    }

    /// The bytes of the images from `start` to `end`.
    pub fn read(&self, start: usize, end: usize, size: usize) -> Cow<'_, [u8]> {
        match self {
            Self::Memory(bytes) => Cow::from(&bytes[start * size..end * size]),
            Self::File { file, offsets } => {
                let mut bytes = vec![0; (end - start) * size];
                let mut file = lock(file);
                for (image, &offset) in bytes.chunks_mut(size).zip(&offsets[start..end]) {
                    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(image));
                    read.expect("nothing else can reach the file, which holds all that was written");
                }
                Cow::from(bytes)
            }
        }
    }

    /// Images in a file stay there.
    pub fn pick(&self, indices: &[usize], size: usize) -> Self {
        match self {
            Self::Memory(bytes) => Self::Memory(
                Vec::from_iter(indices.iter().map(|index| &bytes[index * size..][..size])).concat(),
            ),
            Self::File { file, offsets } => Self::File {
                file: Arc::clone(file),
                offsets: indices.iter().map(|&index| offsets[index]).collect(),
            },
        }
    }
}

fn no_room(cause: std::io::Error) -> String {
    let folder = std::env::temp_dir();
    format!(
        "the images cannot be kept in {} ({cause}); set TMPDIR to a folder with room for them",
        folder.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_what_memory_does() {
        for mut store in [Store::Memory(Vec::new()), Store::in_a_file().unwrap()] {
            for image in [[1, 2], [3, 4], [5, 6]] {
                store.push(&image).unwrap();
                assert_eq!(*store.read(0, 1, 2), [1, 2]);
            }
            let picked = store.pick(&[2, 0, 2, 1], 2);
            assert_eq!((picked.len(2), &*picked.read(1, 4, 2)), (4, &[1, 2, 5, 6, 3, 4][..]));
        }
    }
}
