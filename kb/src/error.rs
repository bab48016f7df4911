//! What can go wrong with stored knowledge.

use std::io;
use std::path::{Path, PathBuf};

use crate::{FORMAT_VERSION, LARGEST_EXPORT};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {flaw}", path.display())]
    Refused { path: PathBuf, flaw: Flaw },
    #[error("the knowledge base is damaged at {}; `nestwise kb check` repairs it", .0.display())]
    Damaged(PathBuf),
    #[error("the knowledge base's index: {0}")]
    Index(#[from] sled::Error),
    #[error("there is no folder for the knowledge base: set NESTWISE_HOME")]
    NoHome,
}

/// Why bytes are not a usable record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("not a nestwise knowledge file")]
    Foreign,
    #[error("this is one program's tuning, which serves its build through NESTWISE_KB")]
    Tuning,
    #[error("the file is truncated")]
    Truncated,
    #[error("the file is damaged: its checksum does not match")]
    Checksum,
    #[error(
        "the file is from a newer nestwise: it has format {0}, and this one reads up to {FORMAT_VERSION}"
    )]
    Newer(u32),
    #[error("too large: a knowledge file has at most {} MiB", LARGEST_EXPORT >> 20)]
    Oversized,
    #[error("the file is malformed: {0}")]
    Malformed(String),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
        move |cause| Error::Io { path: path.into(), cause }
    }

    pub(crate) fn refusing(path: &Path) -> impl Fn(Flaw) -> Error {
        move |flaw| Error::Refused { path: path.into(), flaw }
    }
}
