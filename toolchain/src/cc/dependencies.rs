//! Adds the knowledge to the prerequisites that `-MD` lists, so that a build follows it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nestwise_kb::Store;

use crate::planner::pinned_file;
use crate::{CommandLine, Role, manifest};

/// After the compiler has written its dependency files.
pub fn add_knowledge(line: &CommandLine) -> io::Result<()> {
    let files = dependency_files(line);
    let knowledge = if files.is_empty() { Vec::new() } else { knowledge_files() };
    for file in files.iter().filter(|file| file.is_file() && !knowledge.is_empty()) {
        fs::write(file, with_prerequisites(&fs::read(file)?, &knowledge))?;
    }
    Ok(())
}

fn dependency_files(line: &CommandLine) -> Vec<PathBuf> {
    let all: Vec<&OsStr> = line.words(&[Role::Dependency]).collect();
    let words: Vec<&OsStr> = all.iter().copied().filter(|word| *word != "-Xpreprocessor").collect();
    let asks = |word: &OsStr| {
        ["-MD", "-MMD", "--write-dependencies", "--write-user-dependencies"].iter().any(|flag| word == *flag)
    };
    let named =
        words.iter().enumerate().rev().find_map(|(at, word)| match word.as_bytes().strip_prefix(b"-MF") {
            Some(b"") => words.get(at + 1).copied(),
            Some(joined) => Some(OsStr::from_bytes(joined)),
            // Behind `-Wp,` these take the file's name.
            None => {
                words.get(at + 1).copied().filter(|next| asks(word) && !next.as_bytes().starts_with(b"-"))
            }
        });
    match named {
        _ if !words.iter().any(|word| asks(word)) => Vec::new(),
        Some(file) => vec![file.into()],
        None => line.outputs().iter().map(|output| output.with_extension("d")).collect(),
    }
}

/// An instrumented object always depends on the store's revision, so that it is built again after `tune`.
fn knowledge_files() -> Vec<PathBuf> {
    let revision = Store::home().ok().map(|store| store.revision_file());
    let revision = match manifest::is_asked_for() {
        true => revision.inspect(|file| drop(create_old(file))),
        false => revision.filter(|_| pinned_file().is_none()),
    };
    let existing = pinned_file().into_iter().chain(revision).filter(|file| file.is_file());
    existing.filter_map(|file| std::path::absolute(file).ok()).collect()
}

/// Were it new, objects that were just built would be out of date.
fn create_old(file: &Path) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    File::create_new(file)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))
}

/// They join the first rule, and get empty rules so that deleting one does not stop the build.
fn with_prerequisites(rules: &[u8], files: &[PathBuf]) -> Vec<u8> {
    let ends_rule = |&at: &usize| !rules[..at].ends_with(b"\\");
    let (first, rest) =
        rules.split_at(memchr::memchr_iter(b'\n', rules).find(ends_rule).unwrap_or(rules.len()));
    let names: Vec<Vec<u8>> = files.iter().filter_map(|file| for_make(file)).collect();
    let prerequisites = names.iter().flat_map(|name| [&b" \\\n "[..], name]);
    let empty_rules = names.iter().flat_map(|name| [&name[..], b":\n"]);
    [first].into_iter().chain(prerequisites).chain([rest]).chain(empty_rules).flatten().copied().collect()
}

/// Nothing for a name that Make and Ninja do not read alike.
fn for_make(file: &Path) -> Option<Vec<u8>> {
    let escaped = |&byte: &u8| match byte {
        b' ' | b'#' => Some(vec![b'\\', byte]),
        b'$' => Some(b"$$".to_vec()),
        _ if byte.is_ascii_control() || b":;=%\\*?[(|".contains(&byte) => None,
        _ => Some(vec![byte]),
    };
    Some(file.as_os_str().as_bytes().iter().map(escaped).collect::<Option<Vec<_>>>()?.concat())
}
