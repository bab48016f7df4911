//! The compiler commands in a `compile_commands.json`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nestwise_toolchain::{CommandLine, Compiler, cc};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub struct Compile {
    /// In which it runs.
    pub folder: PathBuf,
    pub compiler: Compiler,
    pub line: CommandLine,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Those for C, each with `more` flags.
pub fn read(path: &Path, more: &[OsString]) -> Result<Vec<Compile>> {
    let entries: Vec<Entry> = read_json(path, "a list of compile commands")?;
    let base = std::path::absolute(path)?.with_file_name("");
    let mut compiles = Vec::new();
    for Entry { directory, arguments, command } in entries {
        let split = || Ok(shell_words::split(command.as_deref().context("it has no command")?)?);
        let words: Result<Vec<String>> = arguments.map_or_else(split, Ok);
        let words = words.with_context(|| format!("{}: an entry cannot be read", path.display()))?;
        let words: Vec<OsString> = words.into_iter().map(OsString::from).chain(more.to_vec()).collect();
        let folder = base.join(directory);
        // Response files and a compiler's path are relative to it.
        std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))?;
        if CommandLine::parse(&words).sources().is_empty() {
            continue;
        }
        let (compiler, words) = cc::host_command(&words)?;
        if !compiler.is_for_cplusplus() {
            compiles.push(Compile { folder, compiler, line: CommandLine::parse(words) });
        }
    }
    Ok(compiles)
}

pub fn read_json<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not {what}", path.display()))
}
