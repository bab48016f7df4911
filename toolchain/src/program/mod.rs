//! The user's program, rewritten to report its nests and built to be loaded into this process.

mod build;
mod inputs;
mod linkage;
mod load;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nestwise_frontend::Site;
use nestwise_runtime::cache::{Cache, Key, Shelf};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use self::build::Builder;
use self::inputs::Inputs;
pub use self::load::{Hooks, LoadedProgram, at_exit};
use crate::{CommandLine, Compiler, Dialect, Role, Stage, TemporaryFolder};

/// What `run` starts from; the user's flags come after.
pub const FIRST_FLAGS: [&str; 3] = ["-O3", "-march=native", "-ffp-contract=off"];

pub struct Program {
    pub description: Description,
    /// Stands for the command line, the compiler and the processor, but not for the sources' contents.
    pub identity: Key,
    pub cached: bool,
    /// The compiler's warnings on the user's own sources, unless the program was cached.
    pub warnings: Vec<u8>,
    object: PathBuf,
    _folder: Option<TempDir>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub dialect: Dialect,
    /// The sites of each source file.
    pub units: Vec<Vec<Site>>,
    /// Why this is an ordinary executable that reports no nests, if it is.
    pub plain: Option<String>,
    pub may_handle_signals: bool,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    inputs: Inputs,
    description: Description,
    object: Key,
}

impl Program {
    /// `line` is complete: the caller has put [`FIRST_FLAGS`] in it.
    pub fn build(compiler: &Compiler, line: &CommandLine, cache: &Cache) -> Result<Program> {
        Program::build_announcing(compiler, line, cache, &mut |_, _| {})
    }

    /// If it has to be compiled, `announce` gets its identity and its nests before the host compiler does.
    pub fn build_announcing(
        compiler: &Compiler,
        line: &CommandLine,
        cache: &Cache,
        announce: &mut dyn FnMut(Key, &Description),
    ) -> Result<Program> {
        Program::obtain(compiler, line, cache, None, announce)
    }

    /// The ordinary executable, for a program that would not load.
    pub fn build_plain(compiler: &Compiler, line: &CommandLine, cache: &Cache, why: &str) -> Result<Program> {
        Program::obtain(compiler, line, cache, Some(why), &mut |_, _| {})
    }

    /// All sites, in the order by which [`LoadedProgram::hook`] numbers them.
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.description.units.iter().flatten()
    }

    fn obtain(
        compiler: &Compiler,
        line: &CommandLine,
        cache: &Cache,
        plain: Option<&str>,
        announce: &mut dyn FnMut(Key, &Description),
    ) -> Result<Program> {
        check(line)?;
        let identity = inputs::identity(compiler, line);
        let key = Key::of(&(identity, plain.is_some()));
        if let Some(Manifest { inputs, description, object }) = cache.get(Shelf::Programs, key)
            && inputs.are_unchanged()
            && let Some(object) = cache.get_file(Shelf::Objects, object)
        {
            let warnings = Vec::new();
            return Ok(Program { description, identity, cached: true, warnings, object, _folder: None });
        }

        let folder = TemporaryFolder::new()?;
        let built = Builder { compiler, line, folder: folder.path() }
            .build(plain, &mut |description| announce(identity, description))?;
        let (description, mut object) = (built.description, built.object);
        if let Some(inputs) = built.inputs {
            let bytes = fs::read(&object)?;
            let object_key = Key::of(blake3::hash(&bytes).as_bytes());
            cache.put_file(Shelf::Objects, object_key, &bytes);
            let manifest = Manifest { inputs, description: description.clone(), object: object_key };
            cache.put(Shelf::Programs, key, &manifest);
            // Debuggers and profilers can still find this copy after the temporary one is gone.
            object = cache.get_file(Shelf::Objects, object_key).unwrap_or(object);
        }
        Ok(Program {
            description,
            identity,
            cached: false,
            warnings: built.warnings,
            object,
            _folder: Some(folder.unwatched()),
        })
    }
}

fn check(line: &CommandLine) -> Result<()> {
    for input in line.words(&[Role::Source, Role::OtherInput]) {
        ensure!(input != "-", "a program cannot be read from standard input, which is the program's own");
        fs::metadata(input).with_context(|| format!("cannot read {}", input.display()))?;
    }
    ensure!(!line.sources().is_empty(), "no C file is named; the program's own arguments go after `--`");
    let stops =
        [Role::Output, Role::Stage(Stage::Query), Role::Stage(Stage::Assembly), Role::Stage(Stage::Object)];
    if let Some(flag) = line.words(&stops).next() {
        bail!("`{}` makes no sense when running a program; `nestwise cc` takes it", flag.display());
    }
    Ok(())
}
