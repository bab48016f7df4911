//! Everything that a built program depends on, so that a cached one is never stale.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use nestwise_runtime::cache::Key;
use nestwise_runtime::processor;
use serde::{Deserialize, Serialize};

use crate::{CommandLine, Compiler, Role};

const COMPILER_ENVIRONMENT: &str = "PATH CPATH C_INCLUDE_PATH LIBRARY_PATH COMPILER_PATH GCC_EXEC_PREFIX \
    LD_RUN_PATH LD_LIBRARY_PATH SOURCE_DATE_EPOCH SDKROOT CCC_OVERRIDE_OPTIONS LANG LC_ALL LC_CTYPE";
/// A source with one of these depends on more than the files that we know of.
const UNCACHEABLE: [&str; 6] =
    ["__TIME__", "__DATE__", "__TIMESTAMP__", "__has_embed", ".incbin", ".include"];
const LINKABLE: [&str; 3] = ["o", "a", "so"];
/// A younger file could change again and keep its times.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(2);

/// The files that were read, and the places where a new file would have been read instead.
#[derive(Serialize, Deserialize)]
pub(super) struct Inputs(BTreeMap<OsString, Witness>);

#[derive(PartialEq, Serialize, Deserialize)]
enum Witness {
    Absent,
    Stamp(Stamp),
    Contents([u8; 32]),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
    changed: SystemTime,
}

/// What the compiler said while it built the program.
pub(super) struct Evidence<'a> {
    pub texts: &'a [Vec<u8>],
    /// The diagnostics of `cc -E -v`.
    pub search_paths: &'a [u8],
    /// The output of `ld --trace`.
    pub link_trace: &'a [u8],
}

/// What is known of a build before any file is read.
pub(super) fn identity(compiler: &Compiler, line: &CommandLine) -> Key {
    let words: Vec<_> = line.arguments.iter().map(|argument| &argument.words).collect();
    let environment: Vec<_> = COMPILER_ENVIRONMENT.split(' ').map(std::env::var_os).collect();
    let folder = std::env::current_dir().ok().map(PathBuf::into_os_string);
    let command = format!("{:?}", compiler.command());
    Key::of(&(words, environment, folder, command, Stamp::of(compiler.path()), processor::description()))
}

impl Inputs {
    pub(super) fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, witness)| match witness {
            Witness::Absent => !Path::new(path).exists(),
            Witness::Stamp(stamp) => Stamp::of(path).as_ref() == Some(stamp),
            Witness::Contents(digest) => digest_of(path).as_ref() == Some(digest),
        })
    }

    /// `None` when the build depends on something that cannot be checked, or a file changed during it.
    pub(super) fn gather(
        line: &CommandLine,
        evidence: &Evidence,
        ours: &Path,
        began: SystemTime,
    ) -> Option<Inputs> {
        let is_linkable =
            |name: &OsStr| LINKABLE.iter().any(|&kind| Path::new(name).extension() == Some(kind.as_ref()));
        let mut words = line.arguments.iter().flat_map(|argument| &argument.words);
        if !line.words(&[Role::OtherInput]).all(is_linkable)
            || words.any(|word| is_uncacheable(word.as_bytes()))
        {
            return None;
        }
        let paths = source_paths(line, evidence)?.into_iter().chain(link_paths(line, evidence));
        let mut witnesses = BTreeMap::new();
        for path in paths.filter(|path| !path.starts_with(ours)) {
            let (path, witness) = match Stamp::of(&path) {
                // One missing folder stands for all that could appear in it.
                None => {
                    let missing = path.ancestors().take_while(|folder| *folder != "" && !folder.exists());
                    (missing.last()?.into(), Witness::Absent)
                }
                Some(_) if path.is_dir() => continue,
                Some(stamp) if stamp.changed > began || !path.is_file() => return None,
                Some(stamp) if stamp.changed + CLOCK_RESOLUTION < began => (path, Witness::Stamp(stamp)),
                Some(_) => (path.clone(), Witness::Contents(digest_of(&path)?)),
            };
            witnesses.insert(path.into_os_string(), witness);
        }
        Some(Inputs(witnesses))
    }
}

/// The sources and headers, the compiler proper, and each header's name in each folder that is searched.
fn source_paths(line: &CommandLine, evidence: &Evidence) -> Option<BTreeSet<PathBuf>> {
    let mut folders = BTreeSet::new();
    let mut paths = BTreeSet::new();
    for said in evidence.search_paths.split(|&byte| byte == b'\n') {
        let missing =
            said.strip_prefix(b"ignoring nonexistent directory \"").and_then(|rest| rest.strip_suffix(b"\""));
        let indented = said.strip_prefix(b" ").map(path_of);
        folders.extend(missing.map(path_of).or(indented.filter(|path| path.is_dir())));
        let program = said.split(|byte| b" \"".contains(byte)).find(|word| !word.is_empty());
        paths.extend(program.map(path_of).filter(|path| path.is_absolute() && path.is_file()));
    }

    let mut read: BTreeSet<PathBuf> = line.sources().into_iter().map(PathBuf::from).collect();
    let mut own_folders: BTreeSet<_> =
        read.iter().filter_map(|path| path.parent()).map(PathBuf::from).collect();
    for (header, is_system) in evidence.texts.iter().flat_map(|text| entered_files(text)) {
        own_folders.extend(header.parent().filter(|_| !is_system).map(PathBuf::from));
        read.insert(header);
    }
    if line.words(&[Role::Preprocessor]).any(|word| word == "-include" || word == "-imacros") {
        own_folders.insert(PathBuf::new());
    }

    let mut names = BTreeSet::new();
    for path in &read {
        let text =
            path.is_file().then(|| fs::read(path).ok()).flatten().filter(|text| !is_uncacheable(text))?;
        names.extend(probed_names(&text));
        let relative = folders.iter().chain(&own_folders).filter_map(|folder| path.strip_prefix(folder).ok());
        names.extend(relative.map(PathBuf::from));
    }
    for folder in folders.iter().chain(&own_folders) {
        paths.extend(names.iter().map(|name| folder.join(name)));
    }
    Some(&paths | &read)
}

/// The files that the linker read or a flag names, and each library's names in the user's folders.
fn link_paths(line: &CommandLine, evidence: &Evidence) -> BTreeSet<PathBuf> {
    let traced = evidence.link_trace.split(|&byte| byte == b'\n');
    let traced = traced.flat_map(|said| said.split(|byte| b"()".contains(byte)));
    let words = line.words(&[Role::OtherInput, Role::Link, Role::Flag]).map(OsStr::as_bytes);
    let named = words.flat_map(|word| word.split(|byte| b",=".contains(byte)).chain([word]));
    let mut paths: BTreeSet<_> = traced.chain(named).map(path_of).filter(|path| path.is_file()).collect();

    let values = |flag: &'static str| {
        let joined = line.arguments.iter().map(|argument| argument.words.join(OsStr::new("")));
        joined.filter_map(move |word| Some(path_of(word.as_bytes().strip_prefix(flag.as_bytes())?)))
    };
    let library_path = std::env::var_os("LIBRARY_PATH").unwrap_or_default();
    for folder in values("-L").chain(std::env::split_paths(&library_path)) {
        for library in values("-l") {
            paths.extend(["so", "a"].map(|kind| folder.join(format!("lib{}.{kind}", library.display()))));
        }
    }
    paths
}

/// From the line markers `# 1 "name" 1`, with whether each is a system header.
fn entered_files(text: &[u8]) -> impl Iterator<Item = (PathBuf, bool)> {
    memmem::find_iter(text, b"\n# 1 \"").filter_map(|at| {
        let marker = text[at + 6..].split(|&byte| byte == b'\n').next()?;
        let (name, flags) = marker.split_at(memchr::memrchr(b'"', marker)?);
        let is_file = flags.starts_with(b"\" 1") && !name.starts_with(b"<");
        is_file.then(|| (OsString::from_vec(unescape(name)).into(), flags.contains(&b'3')))
    })
}

fn unescape(mut name: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match name {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        name = rest;
    }
}

/// The headers that `__has_include` asks about.
fn probed_names(text: &[u8]) -> impl Iterator<Item = PathBuf> {
    memmem::find_iter(text, b"__has_include").filter_map(|at| {
        let call = text[at..].split(|byte| b")\n".contains(byte)).next()?;
        call.split(|byte| b"<>\"".contains(byte)).nth(1).map(path_of)
    })
}

fn is_uncacheable(text: &[u8]) -> bool {
    UNCACHEABLE.iter().any(|word| memmem::find(text, word.as_bytes()).is_some()) || may_embed(text)
}

/// Blanks, comments and line splices may stand between `#` and `embed`, so only what is surely no directive passes.
fn may_embed(text: &[u8]) -> bool {
    memmem::find_iter(text, b"embed").any(|at| {
        let is_whole = !text.get(at + "embed".len()).is_some_and(u8::is_ascii_alphanumeric);
        is_whole && text[..at].trim_ascii_end().last().is_some_and(|before| b"#:/\\=".contains(before))
    })
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn digest_of(path: impl AsRef<Path>) -> Option<[u8; 32]> {
    Some(blake3::hash(&fs::read(path).ok()?).into())
}

impl Stamp {
    fn of(path: impl AsRef<Path>) -> Option<Stamp> {
        let file = fs::metadata(path).ok()?;
        let changed = UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Some(Stamp {
            inode: file.ino(),
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::is_uncacheable;

    #[test]
    fn an_embedded_file_is_noticed_however_its_directive_is_spelled() {
        for text in ["#embed \"a\"", "#\t embed <a>", "%: embed A", "#/* */embed \"a\"", "#\\\nembed \"a\""] {
            assert!(is_uncacheable(text.as_bytes()), "{text}");
        }
        assert!(!is_uncacheable(b"float *embed, x = y / embedding; // embedded"));
    }
}
