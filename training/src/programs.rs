//! The programs that a command line names, and which of their nests are hot.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nestwise_frontend::Site;
use nestwise_toolchain::program::FIRST_FLAGS;
use nestwise_toolchain::{CommandLine, Role};
use tempfile::TempDir;

use super::corpus::{self, SETTINGS, Setting};
use super::station::{Built, Job, Stop};

const CORPUS_FLAGS: [&str; 3] = ["-ffp-contract=fast", "-fno-math-errno", "-lm"];
/// A nest is hot when it has this share of the time in its program's nests.
const HOT_SHARE: f64 = 0.03;
/// Stands in for the time of an entry that had not ended when its program was stopped.
const LEAST_SECONDS_PER_WORK: f64 = 1e-10;

/// The programs that a command learns from.
pub struct Selection {
    /// Names of programs or families. Empty for all.
    pub only: Vec<String>,
    /// Programs of one C file each, and compiler flags. Without a file, it is the corpus.
    pub words: Vec<OsString>,
    /// For every program.
    pub arguments: Vec<OsString>,
}

#[derive(Clone, Default)]
pub struct Program {
    pub name: String,
    /// Empty unless the source's first line names one.
    pub family: String,
    /// Its files and flags, without those that `run` starts from.
    pub words: Vec<OsString>,
    pub arguments: Vec<OsString>,
    pub in_corpus: bool,
    /// Whether it gets this process's standard input.
    pub reads_input: bool,
    /// Its other shapes, as lists of arguments.
    pub(crate) shapes: Vec<Vec<String>>,
    /// In place of the flags that `run` starts from, and of the trainer's threads.
    pub(crate) setting: Option<&'static Setting>,
}

impl Selection {
    pub fn is_corpus(&self) -> bool {
        CommandLine::parse(&self.words).sources().is_empty()
    }

    /// The folder holds the corpus, and must outlive the programs.
    pub fn programs(&self) -> Result<(Vec<Program>, TempDir)> {
        let (line, folder) = (CommandLine::parse(&self.words), tempfile::tempdir()?);
        let in_corpus = self.is_corpus();
        let files: Vec<PathBuf> = match in_corpus {
            true => corpus::unpack(folder.path())?,
            false => line.sources().into_iter().map(Path::to_owned).collect(),
        };
        let flags = line.arguments.iter().filter(|argument| argument.role != Role::Source);
        let flags = flags.flat_map(|argument| argument.words.clone());
        let flags = CORPUS_FLAGS.iter().filter(|_| in_corpus).map(OsString::from).chain(flags);
        let mut programs = Vec::new();
        for file in files {
            let words = [file.into()].into_iter().chain(flags.clone()).collect();
            programs.push(Program { in_corpus, ..Program::new(words, &self.arguments)? });
        }
        let is = |program: &Program, name: &String| *name == program.name || *name == program.family;
        if let Some(name) = self.only.iter().find(|name| !programs.iter().any(|program| is(program, name))) {
            bail!("no program or family is named `{name}`");
        }
        programs.retain(|program| self.only.is_empty() || self.only.iter().any(|name| is(program, name)));
        Ok((programs, folder))
    }

    /// The programs, and after each of the corpus its other shapes and settings, unless arguments are given.
    pub fn programs_in_all_settings(&self) -> Result<(Vec<Program>, TempDir)> {
        let (programs, folder) = self.programs()?;
        let with_others = |program: Program| {
            let others = if program.in_corpus && self.arguments.is_empty() {
                program.in_other_settings()
            } else {
                Vec::new()
            };
            [program].into_iter().chain(others)
        };
        Ok((programs.into_iter().flat_map(with_others).collect(), folder))
    }
}

impl Program {
    /// It is named after its first source file.
    pub fn new(words: Vec<OsString>, arguments: &[OsString]) -> Result<Program> {
        let line = CommandLine::parse(&words);
        let file =
            *line.sources().first().context("no C file is named; the program's arguments go after `--`")?;
        let source = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Program {
            name: file.file_stem().unwrap_or_default().to_string_lossy().into(),
            family: corpus::family(&source).unwrap_or_default(),
            words,
            arguments: arguments.to_vec(),
            in_corpus: false,
            reads_input: false,
            shapes: corpus::shapes(&source),
            setting: None,
        })
    }

    /// One that is built already.
    pub(crate) fn named(name: &str) -> Program {
        Program { name: name.into(), ..Program::default() }
    }

    /// Each shape takes the next setting. A kernel without shapes gets a smaller size.
    fn in_other_settings(&self) -> Vec<Program> {
        let first: usize = self.name.bytes().map(usize::from).sum();
        let in_setting = |(at, shape): (usize, &Vec<String>)| {
            let setting = &SETTINGS[(first + at) % SETTINGS.len()];
            let mut words = self.words.clone();
            words.drain(1..=CORPUS_FLAGS.len());
            words.extend([
                "-lm".into(),
                "-DREPEATED".into(),
                format!("-DSIZE_POWER={}", setting.size_power).into(),
            ]);
            let arguments = shape.iter().map(OsString::from).collect();
            Program { words, arguments, setting: Some(setting), ..self.clone() }
        };
        let shapes = if self.shapes.is_empty() { &[Vec::new()][..] } else { &self.shapes };
        shapes.iter().enumerate().map(in_setting).collect()
    }

    pub(crate) fn threads(&self, on_offer: usize) -> usize {
        if self.setting.is_none_or(|setting| setting.has_threads) { on_offer } else { 1 }
    }

    /// What tells it from the same kernel in its usual setting, after a space.
    pub(crate) fn setting_name(&self) -> String {
        let Some(setting) = self.setting else { return String::new() };
        let sizes: Vec<_> = self.arguments.iter().map(|size| size.to_string_lossy()).collect();
        format!(" {} {}", if sizes.is_empty() { "small".into() } else { sizes.join("x") }, setting.flags[0])
    }

    pub(crate) fn build(&self, threads: usize) -> Result<Built> {
        let first_flags = self.setting.map_or(&FIRST_FLAGS[..], |setting| setting.flags);
        let compiler_words = first_flags.iter().map(OsString::from).chain(self.words.clone()).collect();
        let arguments = [self.name.clone().into()].into_iter().chain(self.arguments.clone()).collect();
        let input = if self.reads_input { Stdio::inherit() } else { Stdio::null() };
        Built::new(&Job { compiler_words, arguments, threads }, input)
    }

    /// Runs it, and gives the stations of its hot nests.
    pub(crate) fn run(&self, built: Built, limit: Duration) -> Result<Vec<(Site, Stop)>> {
        if let Some(why) = &built.description.plain {
            bail!("{why}");
        }
        let sites: Vec<Site> = built.description.units.concat();
        let watched =
            |site: &Site| site.nest.is_ok() && (!self.in_corpus || site.function == corpus::HOT_FUNCTION);
        let (stops, failure) =
            built.run((0..sites.len()).filter(|&at| watched(&sites[at])).collect(), limit)?;
        match failure {
            Some(failure) if stops.is_empty() => bail!("it ended with {}\n{failure}", failure.status),
            None if stops.is_empty() => bail!("it entered no modelled nest with enough work to time"),
            Some(failure) => tracing::warn!("{} ended with {}", self.name, failure.status),
            None => {}
        }
        let weight = |stop: &Stop| {
            let work = sites[stop.site].nest.as_ref().map_or(0.0, |nest| nest.work(&stop.frame));
            stop.total.max(work * LEAST_SECONDS_PER_WORK)
        };
        let least = HOT_SHARE * stops.iter().map(weight).sum::<f64>();
        let hot = stops.into_iter().filter(|stop| weight(stop) >= least);
        Ok(hot.map(|stop| (sites[stop.site].clone(), stop)).collect())
    }
}
