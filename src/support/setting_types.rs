//! Types that tell how a setting is typed, stored and shown. [`checked`](super::checked) has the numbers.
//!
//! A path, a URL or a secret serialises as its [`Privacy`] and never as its value. So no record can
//! hold one by mistake, and `settings::keys` learns from the type alone which keys need care.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Privacy {
    /// It is stored without a URL's password and query, and shown to others without its folders.
    #[serde(rename = "<path or URL>")]
    PathOrUrl,
    /// It is never stored or shown.
    #[serde(rename = "<secret>")]
    Secret,
}

/// A file or folder. That of `target` may be a URL.
#[derive(Clone, PartialEq, Deserialize)]
pub struct FilePath(PathBuf);

#[derive(Clone, PartialEq, Deserialize)]
pub struct Url(String);

#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Secret<T>(T);

/// A list whose flag is given once for each item, so that an item may hold commas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct Repeatable(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for Repeatable {
    fn from(typed: OneOrMany) -> Self {
        match typed {
            OneOrMany::One(item) => Self(vec![item]),
            OneOrMany::Many(items) => Self(items),
        }
    }
}

/// The path, unless it is absent or empty. An empty one lets a sweep compare with and without a file.
pub fn given_path(path: &Option<FilePath>) -> Option<&Path> {
    path.as_deref().filter(|path| !path.as_os_str().is_empty())
}

impl Serialize for FilePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Privacy::PathOrUrl.serialize(serializer)
    }
}

impl Serialize for Url {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Privacy::PathOrUrl.serialize(serializer)
    }
}

impl<T> Serialize for Secret<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Privacy::Secret.serialize(serializer)
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Deref for Url {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<T> Deref for Secret<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Deref for Repeatable {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}
