//! Files that a long command is to write at its end.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Finds out now, and not after the run, whether a report can be written there.
pub fn check_report(option: &str, file: &Path) -> Result<()> {
    let is_source = file.extension().is_some_and(|extension| extension == "c" || extension == "h");
    ensure!(!is_source, "{option} would overwrite the source {}; name a .json or .html file", file.display());
    let is_program =
        file.is_file() && which::which(std::path::absolute(file)?).is_ok() && file.extension().is_none();
    ensure!(
        !is_program,
        "{option} would overwrite the program {}; name a .json or .html file",
        file.display()
    );
    check_writable(file).with_context(|| format!("cannot write the report {}", file.display()))
}

pub fn check_writable(file: &Path) -> std::io::Result<()> {
    let existed = file.symlink_metadata().is_ok();
    File::options().create(true).append(true).open(file)?;
    if existed { Ok(()) } else { fs::remove_file(file) }
}
