//! Who races: the compilers that are installed, and nestwise in its two modes.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, bail};
use serde::Serialize;

use nestwise_toolchain::{CommandLine, Compiler, Family, output_of};

const POLLY: [&str; 4] = ["-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"];
const POLLY_THREADS: [&str; 4] = ["-mllvm", "-polly-parallel", "-mllvm", "-polly-omp-backend=LLVM"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Gcc,
    Clang,
    Polly,
    Cc,
    Run,
}

#[derive(Clone, Serialize)]
pub struct Contestant {
    #[serde(rename = "name")]
    pub kind: Kind,
    version: String,
    #[serde(skip)]
    words: Vec<OsString>,
}

impl Kind {
    pub const ALL: [Kind; 5] = [Kind::Gcc, Kind::Clang, Kind::Polly, Kind::Cc, Kind::Run];
    pub const NAMES: [&str; 5] = ["gcc", "clang", "polly", "cc", "run"];

    pub fn named(name: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|&kind| Kind::NAMES[kind as usize] == name)
    }

    pub fn is_peer(self) -> bool {
        self < Kind::Cc
    }

    pub fn title(self) -> &'static str {
        ["gcc", "clang", "Polly", "nestwise cc", "nestwise run"][self as usize]
    }
}

impl Contestant {
    /// Peers come first, so the first one's output is the reference.
    pub fn find_all(only: &[Kind], threads: usize) -> Result<Vec<Contestant>> {
        let mut found = Vec::new();
        for &kind in Kind::ALL.iter().filter(|kind| only.is_empty() || only.contains(kind)) {
            match Contestant::find(kind, threads) {
                Some(contestant) => found.push(contestant),
                None if only.is_empty() => {}
                None => bail!("cannot find {} on PATH", kind.title()),
            }
        }
        Ok(found)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    fn find(kind: Kind, threads: usize) -> Option<Contestant> {
        let mut clangs = (14..40).rev().map(|major| format!("clang-{major}")).chain(["clang".into()]);
        let nestwise = |subcommand: &str| {
            let words = vec![std::env::current_exe().ok()?.into(), subcommand.into()];
            Some(Contestant { kind, version: env!("CARGO_PKG_VERSION").into(), words })
        };
        match kind {
            Kind::Gcc => Contestant::peer(kind, "gcc", Family::Gcc, &[]),
            Kind::Clang => clangs.find_map(|name| Contestant::peer(kind, &name, Family::Clang, &[])),
            Kind::Polly => {
                let flags = [&POLLY[..], if threads > 1 { &POLLY_THREADS } else { &[] }].concat();
                clangs.find_map(|name| Contestant::peer(kind, &name, Family::Clang, &flags))
            }
            Kind::Cc => nestwise("cc"),
            Kind::Run => nestwise("run"),
        }
    }

    fn peer(kind: Kind, name: &str, family: Family, flags: &[&str]) -> Option<Contestant> {
        let compiler = Compiler::named(name).ok()?;
        let dialect =
            compiler.dialect(&CommandLine::default()).ok().filter(|found| found.options.family == family)?;
        let empty_file = ["-O3", "-S", "-o", "-", "-x", "c", "/dev/null"];
        output_of(compiler.command().args(flags).args(empty_file)).ok()?;
        let words = [compiler.path().into()].into_iter().chain(flags.iter().map(OsString::from)).collect();
        Some(Contestant { kind, version: dialect.version, words })
    }
}
