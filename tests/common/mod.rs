//! What whole-program tests share: a scratch folder with its own nestwise home, and commands run in it.
#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const NESTWISE: &str = env!("CARGO_BIN_EXE_nestwise");

/// Flags under which every build must give the same bits.
pub const EXACT: [&str; 3] = ["-O2", "-march=native", "-ffp-contract=off"];

pub struct Sandbox {
    folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox { folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs in the folder, with `NESTWISE_HOME` at `home` inside it, `NESTWISE_STRICT=1`, and no other setting.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if ["NESTWISE_", "OMP_", "MAKE", "MFLAGS", "CONFIG_SITE"]
                .iter()
                .any(|own| name.to_string_lossy().starts_with(own))
            {
                command.env_remove(name);
            }
        }
        command.current_dir(self.folder.path());
        command.env("NESTWISE_HOME", self.path("home")).env("NESTWISE_STRICT", "1");
        command
    }

    pub fn nestwise(&self) -> Command {
        self.command(NESTWISE)
    }

    /// Builds `source` with plain gcc, [`EXACT`] and `flags`, and gives the command that runs it.
    pub fn reference(&self, source: impl AsRef<Path>, flags: &[&str]) -> Command {
        let (source, program) = (source.as_ref(), self.path("reference"));
        self.command("gcc").args(EXACT).arg(source).args(flags).arg("-o").arg(&program).arg("-lm").succeeds();
        self.command(program)
    }
}

pub trait Outcome {
    /// Runs the command and demands status 0.
    fn succeeds(&mut self) -> Output;
    /// Runs the command, demands another status, and gives its standard error.
    fn fails(&mut self) -> String;

    /// The standard output of a command that succeeds.
    fn text(&mut self) -> String {
        String::from_utf8_lossy(&self.succeeds().stdout).into()
    }

    fn json(&mut self) -> serde_json::Value {
        serde_json::from_slice(&self.succeeds().stdout).unwrap()
    }
}

impl Outcome for Command {
    fn succeeds(&mut self) -> Output {
        let output = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{self:?}: {}\n{stdout}{stderr}", output.status);
        output
    }

    fn fails(&mut self) -> String {
        let output = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        assert!(!output.status.success(), "{self:?} succeeded");
        String::from_utf8_lossy(&output.stderr).into()
    }
}

/// A file of the repository.
pub fn repository(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// An installed clang, or a message that the test leaves it out.
pub fn clang() -> Option<String> {
    let mut names = ["clang".into()].into_iter().chain((14..30).rev().map(|major| format!("clang-{major}")));
    let found = names.find(|name: &String| which::which(name).is_ok());
    if found.is_none() {
        eprintln!("skipped with clang, which is not installed");
    }
    found
}

/// gcc, and clang if it is installed.
pub fn compilers() -> Vec<String> {
    ["gcc".into()].into_iter().chain(clang()).collect()
}
