//! The kernels that are built into the binary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../corpus/kernels");

/// The function of a corpus program that holds its hot nests.
pub const HOT_FUNCTION: &str = "kernel";

/// Writes the corpus into `folder`, and gives its programs in the order of their names.
pub fn unpack(folder: &Path) -> Result<Vec<PathBuf>> {
    KERNELS.extract(folder).with_context(|| format!("cannot write the corpus to {}", folder.display()))?;
    let programs = KERNELS.files().filter(|file| file.path().extension().is_some_and(|end| end == "c"));
    let mut programs: Vec<PathBuf> = programs.map(|file| folder.join(file.path())).collect();
    programs.sort();
    Ok(programs)
}

/// The word in a first line such as `/* family: stencil */`.
pub fn family(source: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(source.split(|&byte| byte == b'\n').next()?);
    let (tag, _) = line.split_once("/* family:")?.1.split_once("*/")?;
    Some(tag.trim().to_owned()).filter(|word| !word.is_empty())
}
