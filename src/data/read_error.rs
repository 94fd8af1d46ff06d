//! The error of a reader that can be cancelled, and does not know the name of its file.

use std::path::Path;

use crate::Error;

#[derive(Debug)]
pub enum ReadError {
    /// What is wrong with the file.
    Content(String),
    /// An error that is passed on as it is, above all [`Error::Cancelled`].
    Other(Error),
}

impl ReadError {
    pub fn in_file(self, path: &Path) -> Error {
        match self {
            Self::Content(cause) => Error::in_file(path, cause),
            Self::Other(error) => error,
        }
    }
}

impl From<String> for ReadError {
    fn from(cause: String) -> Self {
        Self::Content(cause)
    }
}

impl From<&str> for ReadError {
    fn from(cause: &str) -> Self {
        Self::Content(cause.into())
    }
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
