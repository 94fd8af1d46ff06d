//! Data that the calling program holds in memory, each under a name that stands where a path would.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Found;

#[derive(Clone, Default)]
pub struct Shelf(HashMap<PathBuf, Arc<Found>>);

impl Shelf {
    pub fn put(&mut self, name: &Path, data: Found) {
        self.0.insert(name.to_owned(), Arc::new(data));
    }

    pub(super) fn get(&self, name: &Path) -> Option<Found> {
        self.0.get(name).map(|held| Found::clone(held))
    }
}
