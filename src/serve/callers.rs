//! Marking each caller's answers with a key of their own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;

use crate::error::refuse;
use crate::support::threads::lock;
use crate::watermark::{ClientId, Key, KeyFile, Tilt};
use crate::{Error, Result};

/// The owner's gateway sets it, once it knows who is calling.
const CLIENT_HEADER: &str = "mimetry-client";
const MOST_CLIENTS: usize = 100_000;

pub struct Callers {
    key: Key,
    file: KeyFile,
    /// Those on the key's list.
    listed: Mutex<HashSet<ClientId>>,
}

impl Callers {
    pub fn new(key: Key, file: KeyFile) -> Result<Self> {
        Ok(Self { key, listed: Mutex::new(file.clients()?.into_iter().collect()), file })
    }

    /// `None` if the request names no client.
    pub(super) fn tilt_for(&self, headers: &HeaderMap) -> Result<Option<Arc<Tilt>>> {
        let named: Vec<_> = headers.get_all(CLIENT_HEADER).iter().collect();
        let id = match named[..] {
            [] => return Ok(None),
            [only] => str::from_utf8(only.as_bytes()).unwrap_or_default(),
            // A caller's own beside the gateway's could put the mark on someone else.
            _ => refuse!("the request has several Mimetry-Client headers"),
        };
        let client = ClientId::new(id).map_err(|cause| Error::Input(format!("Mimetry-Client: {cause}")))?;
        let mut listed = lock(&self.listed);
        if !listed.contains(&client) {
            if listed.len() >= MOST_CLIENTS {
                refuse!("the key already has {MOST_CLIENTS} clients, which is the limit");
            }
            self.file.append_client(&client)?;
            listed.insert(client.clone());
        }
        drop(listed);
        Ok(Some(Arc::new(Tilt::new(&self.key.design, &self.key.secret, Some(&client)))))
    }
}
