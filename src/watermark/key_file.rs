//! The key file, which is written once, and the list of clients beside it, which grows.

use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{ClientId, Design, Options, Secret};
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub secret: Secret,
    pub design: Design,
    /// What the owner publishes. It covers the design too, or an accuser could fit that to an innocent model.
    #[serde(skip)]
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    hash: String,
    key: Value,
}

#[derive(Clone)]
pub struct KeyFile(pub PathBuf);

impl KeyFile {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn read(&self) -> Result<Key> {
        // A parser's own message may quote the secret, so it is not passed on.
        let damaged =
            || Error::in_file(&self.0, "it is damaged or no key file of Mimetry's; restore it from a backup");
        let stored: Stored = serde_json::from_str(&files::read_text(&self.0)?).map_err(|_| damaged())?;
        files::check_format(&self.0, stored.format, FORMAT)?;
        if hash_of(&stored.key) != stored.hash {
            return Err(damaged());
        }
        match serde_json::from_value::<Key>(stored.key) {
            Ok(key) if key.design.is_whole() => Ok(Key { hash: stored.hash, ..key }),
            _ => Err(damaged()),
        }
    }

    /// Reads the file, or makes it with a new secret and this `design`.
    pub fn read_or_make(&self, options: &Options, design: impl FnOnce() -> Result<Design>) -> Result<Key> {
        if !self.0.exists() {
            let is_written_over =
                |extension: &str| self.0.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
            if is_written_over("onnx") || is_written_over("safetensors") {
                return Err(Error::in_file(
                    &self.0,
                    "a model could be saved over a key of this name; end it in .key",
                ));
            }
            files::check_writable(&self.0)?;
            let key = json!(Key { secret: Secret::random(), design: design()?, hash: String::new() });
            let text = json!(Stored { format: FORMAT, hash: hash_of(&key), key }).to_string() + "\n";
            if files::write_unless_there(&self.0, text.as_bytes(), Access::Private)? {
                tracing::info!("made the key file {}; keep it secret, and back it up", self.0.display());
            }
        }
        let key = self.read()?;
        key.design.check_leaves_out(&options.leave_out).map_err(|cause| Error::in_file(&self.0, cause))?;
        Ok(key)
    }

    fn clients_path(&self) -> PathBuf {
        self.0.with_added_extension("clients")
    }

    /// Everyone whom answers were marked for, each once.
    pub fn clients(&self) -> Result<Vec<ClientId>> {
        let path = self.clients_path();
        let text = if path.exists() { files::read_text(&path)? } else { String::new() };
        let mut seen = HashSet::new();
        let mut clients = Vec::new();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let client = ClientId::new(line)
                .map_err(|cause| Error::in_file(&path, format_args!("line {number}: {cause}")))?;
            if seen.insert(client.clone()) {
                clients.push(client);
            }
        }
        Ok(clients)
    }

    /// Comes before a client's first answer, so that `verify` knows whom to test.
    pub fn add_client(&self, client: &ClientId) -> Result<()> {
        if !self.clients()?.contains(client) {
            self.append_client(client)?;
            tracing::info!(
                "added the client to {}; keep that list with the key",
                self.clients_path().display()
            );
        }
        Ok(())
    }

    /// As [`add_client`](Self::add_client), for a caller that knows the client to be new.
    pub fn append_client(&self, client: &ClientId) -> Result<()> {
        let path = self.clients_path();
        let append = || {
            let mut file = Access::Private.options().create(true).read(true).append(true).open(&path)?;
            // An editor may have left the last line open.
            let mut last = *b"\n";
            if file.seek(SeekFrom::End(-1)).is_ok() {
                file.read_exact(&mut last)?;
            }
            let opening = if last == *b"\n" { "" } else { "\n" };
            file.write_all(format!("{opening}{client}\n").as_bytes())?;
            file.sync_data()
        };
        append().map_err(|cause| Error::write(&path, cause))
    }
}

/// Of the JSON with sorted keys and no spaces, so that reformatting the file changes nothing.
fn hash_of(key: &Value) -> String {
    let mut key = key.clone();
    key.sort_all_objects();
    Sha256::digest(key.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}
