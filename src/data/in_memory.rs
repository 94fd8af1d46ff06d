//! Data that the calling program holds in memory, each under a name that stands where a path would.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::RawData;

#[derive(Clone, Default)]
pub struct InMemory(HashMap<PathBuf, Arc<RawData>>);

impl InMemory {
    pub fn put(&mut self, name: &Path, data: RawData) {
        self.0.insert(name.to_owned(), Arc::new(data));
    }

    pub(super) fn get(&self, name: &Path) -> Option<RawData> {
        self.0.get(name).map(|data| RawData::clone(data))
    }
}
