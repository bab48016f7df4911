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

/// How a kernel is built and run besides in its usual way, so that the knowledge is of code as people build it.
pub struct Setting {
    pub flags: &'static [&'static str],
    pub has_threads: bool,
    /// Its size is the usual one to this power, made odd.
    pub size_power: f64,
}

pub const SETTINGS: [Setting; 5] = [
    Setting { flags: &["-O2"], has_threads: false, size_power: 0.9 },
    Setting { flags: &["-O3"], has_threads: false, size_power: 0.65 },
    Setting { flags: &["-Ofast", "-march=native"], has_threads: false, size_power: 0.8 },
    Setting { flags: &["-O2"], has_threads: true, size_power: 0.75 },
    Setting { flags: &["-O3", "-march=native", "-ffp-contract=off"], has_threads: false, size_power: 0.55 },
];

/// The word in a first line such as `/* family: stencil */`.
pub fn family(source: &[u8]) -> Option<String> {
    tag(source, 0, "family")
}

/// The lists of arguments in a second line such as `/* shapes: 4000 3, 3 4000 */`.
pub fn shapes(source: &[u8]) -> Vec<Vec<String>> {
    let words = |shape: &str| shape.split_whitespace().map(String::from).collect();
    tag(source, 1, "shapes").map_or(Vec::new(), |shapes| shapes.split(',').map(words).collect())
}

fn tag(source: &[u8], line: usize, name: &str) -> Option<String> {
    let line = String::from_utf8_lossy(source.split(|&byte| byte == b'\n').nth(line)?);
    let (tag, _) = line.split_once(&format!("/* {name}:"))?.1.split_once("*/")?;
    Some(tag.trim().to_owned()).filter(|word| !word.is_empty())
}
