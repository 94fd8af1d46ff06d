//! Choosing the training or the test part of a data set, by the names of its files.

use std::path::Path;

use super::folder::lowercase_name;
use crate::support::names;
use crate::{Error, Result};

/// Which part to take of a data set that has two.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Train,
    Test,
}

impl Part {
    /// Those of `all` whose names put them in this part. A set that lacks it gives its other part.
    pub(super) fn choose<T>(self, all: impl IntoIterator<Item = T>, name: impl Fn(&T) -> String) -> Vec<T> {
        let mut all: Vec<T> = all.into_iter().collect();
        let best = all.iter().map(|item| self.rank(&name(item))).min();
        all.retain(|item| Some(self.rank(&name(item))) == best);
        all
    }

    /// The one of `folder`'s `files` that holds this part.
    pub(super) fn choose_file<'a>(self, folder: &Path, files: &[&'a Path]) -> Result<&'a Path> {
        only_file(folder, &self.choose(files.iter().copied(), |file| lowercase_name(file)))
    }

    /// How well a name suits this part. Zero is best.
    fn rank(self, name: &str) -> usize {
        // The empty word stands for a name that mentions no part.
        let preferred = match self {
            Self::Train => ["train", "", "val", "test"],
            Self::Test => ["test", "val", "", "train"],
        };
        // MNIST calls its test part "t10k".
        let name = name.replace("t10k", "test");
        let mentioned = ["train", "test", "val"].into_iter().find(|word| name.contains(word)).unwrap_or("");
        preferred.iter().position(|word| *word == mentioned).expect("every word is ranked")
    }
}

/// Refuses a `folder` in which several files were chosen for one part.
pub fn only_file<'a>(folder: &Path, chosen: &[&'a Path]) -> Result<&'a Path> {
    if let [only] = chosen {
        return Ok(only);
    }
    let file_names: Vec<String> = chosen.iter().map(|file| lowercase_name(file)).collect();
    let cause = format!("it has several data sets ({}); give one of the files", names::list(&file_names));
    Err(Error::in_file(folder, cause))
}
