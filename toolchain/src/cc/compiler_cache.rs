//! Telling a compiler cache in front of nestwise what else an object depends on.
//!
//! A cache hashes the preprocessed source, so a line marker at its end carries a digest of those inputs.
//! ccache can also go by the included files alone, without asking again, unless one of them has `__TIME__`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use nestwise_runtime::cache::{Cache, Key, Shelf};

use crate::planner::knowledge_key;
use crate::{CommandLine, Compiler, Role, Stage, is_called_back, manifest, switched_on};

const CACHES: [&str; 3] = ["ccache", "sccache", "buildcache"];
const NOTE: &[u8] = b"/* Objects from nestwise depend on more than their files, as if on __TIME__. */\n";

/// Whether a cache wants the preprocessed text of a C source.
pub fn is_asking(words: &[OsString]) -> bool {
    let line = CommandLine::parse(words);
    let is_cache = |program: &Path| CACHES.iter().any(|name| program.ends_with(name));
    line.words(&[Role::Stage(Stage::Query)]).eq(["-E"])
        && !line.sources().is_empty()
        && fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id()))
            .is_ok_and(|parent| is_cache(&parent))
}

/// After the compiler has written that text.
pub fn add_hidden_inputs(compiler: &Compiler, words: &[OsString]) -> Result<()> {
    let mut markers = format!("# 1 \"<nestwise {:016x}>\"\n", hidden_inputs(compiler).short()).into_bytes();
    let (cache, key) = (Cache::from_environment(), Key::of(&NOTE));
    let note = cache.get_file(Shelf::Objects, key).or_else(|| {
        cache.put_file(Shelf::Objects, key, NOTE);
        cache.get_file(Shelf::Objects, key)
    });
    // Without the note, the program itself serves: it has that word too, but takes longer to hash.
    let note = note.map_or_else(std::env::current_exe, Ok)?;
    markers.extend([b"# 1 \"", note.as_os_str().as_bytes(), b"\"\n"].concat());
    match CommandLine::parse(words).output().filter(|output| *output != "-") {
        Some(output) => File::options().append(true).open(output)?.write_all(&markers)?,
        None => io::stdout().write_all(&markers)?,
    }
    Ok(())
}

/// Every key also covers nestwise itself.
fn hidden_inputs(compiler: &Compiler) -> Key {
    let stamp =
        |word: &OsString| which::which(word).ok()?.metadata().ok().map(|file| (file.len(), file.mtime()));
    let compiler: Vec<_> = compiler.words().into_iter().map(|word| (stamp(&word), word)).collect();
    // A manifest names the folder of its build.
    let instrumented_in =
        manifest::is_asked_for().then(|| std::env::current_dir().unwrap_or_default().into_os_string());
    Key::of(&(knowledge_key(), compiler, instrumented_in, switched_on("NESTWISE_EAGER"), is_called_back()))
}
