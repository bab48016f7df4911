//! Compiling the rewritten sources into a shared object, or failing that the originals into an executable.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use nestwise_frontend::{Options, Site, Unit};
use nestwise_runtime::contain;

use super::inputs::{Evidence, Inputs};
use super::linkage::Linkage;
use super::{Description, load};
use crate::{CommandLine, Compiler, Role, finish, output_of, start, switched_on};

const SHARED_FLAGS: [&str; 8] = [
    "-w",
    "-shared",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fvisibility=default",
    "-Wl,-Bsymbolic",
    "-Wl,--no-undefined",
    "-Wl,--undefined=main",
];
const ONLY_FOR_EXECUTABLES: [&str; 4] = ["-static", "-static-pie", "-pie", "-no-pie"];

pub(super) struct Builder<'a> {
    pub compiler: &'a Compiler,
    pub line: &'a CommandLine,
    pub folder: &'a Path,
}

pub(super) struct Built {
    pub description: Description,
    pub object: PathBuf,
    pub warnings: Vec<u8>,
    /// `None` when the result must not be cached.
    pub inputs: Option<Inputs>,
}

impl Builder<'_> {
    pub(super) fn build(&self, plain: Option<&str>, announce: &mut dyn FnMut(&Description)) -> Result<Built> {
        let began = SystemTime::now();
        let sources = self.line.sources();
        let first = self.compiler.preprocess(self.line, sources[0])?;
        let mut texts = vec![first.text];
        for source in &sources[1..] {
            texts.push(self.compiler.expand(self.line, source)?);
        }
        let mut probe = self.front_end_command();
        let search_paths = start(probe.args(["-w", "-E", "-v", "-x", "c", "/dev/null"]).env("LC_ALL", "C"))?;

        let plain = plain.map(String::from).or(first.dialect.obstacle.clone());
        let mut description =
            Description { dialect: first.dialect, units: Vec::new(), plain, may_handle_signals: false };
        let object = self.folder.join("program");
        let (link, warnings) = match self.shared_object(&texts, &mut description, &object, announce)? {
            Some(built) => built,
            None => {
                let link = output_of(&mut self.link_command(&object, None))?;
                let warnings = link.stderr.clone();
                (link, warnings)
            }
        };
        let inputs = finish(search_paths).ok().and_then(|search| {
            let evidence = Evidence { texts: &texts, search_paths: &search.stderr, link_trace: &link.stdout };
            Inputs::gather(self.line, &evidence, self.folder, began)
        });
        Ok(Built { description, object, warnings, inputs })
    }

    /// Gives the link's output and the warnings, or leaves in `description` why the program stays plain.
    fn shared_object(
        &self,
        texts: &[Vec<u8>],
        description: &mut Description,
        object: &Path,
        announce: &mut dyn FnMut(&Description),
    ) -> Result<Option<(Output, Vec<u8>)>> {
        if description.plain.is_some() {
            return Ok(None);
        }
        let mut rewritten = Vec::new();
        for (number, text) in texts.iter().enumerate() {
            let (sites, text) = match contain(|| rewrite(number, text, &description.dialect.options)) {
                Ok(rewritten) => rewritten,
                Err(bug) if switched_on("NESTWISE_STRICT") => return Err(anyhow!("internal failure: {bug}")),
                Err(_) => (Vec::new(), text.clone()),
            };
            description.units.push(sites);
            rewritten.push(self.folder.join(format!("unit{number}.i")));
            fs::write(&rewritten[number], text).context("cannot write a temporary file")?;
        }
        if description.units.iter().flatten().all(|site| site.nest.is_err()) {
            description.plain = Some("no nest is modelled".into());
            return Ok(None);
        }

        announce(description);

        // Preprocessed text warns differently, so the diagnostics come from the user's own sources.
        let check =
            start(self.front_end_command().args(["-fsyntax-only", "-x", "c"]).args(self.line.sources()))?;
        let exposes_aggregate = description.units.iter().flatten().any(|site| site.exposes_aggregate);
        let first_flags = description.dialect.first_flags(exposes_aggregate);
        let mut link = self.link_command(object, Some((&first_flags, &rewritten)));
        let link = output_of(link.args(self.start_up_files()).env("LC_ALL", "C"));
        let warnings = finish(check)?.stderr;
        description.plain = match link {
            Ok(link) => {
                let linkage = Linkage::of(object, &link.stdout, description.units.iter().flatten());
                if linkage.needs_an_executable.is_none() {
                    description.may_handle_signals = linkage.may_handle_signals;
                    return Ok(Some((link, warnings)));
                }
                linkage.needs_an_executable
            }
            Err(error) => {
                let mut compile = self.compiler.command();
                compile.args(self.line.words(&[Role::Flag])).args(["-w", "-fsyntax-only"]).args(&rewritten);
                let ours = switched_on("NESTWISE_STRICT") && output_of(&mut compile).is_err();
                ensure!(!ours, "internal failure: the rewritten program does not compile: {error:#}");
                tracing::debug!("{error:#}");
                Some("the program does not link as a shared object".into())
            }
        };
        Ok(None)
    }

    /// Those that flags such as `-ffast-math` add to an executable, and that compilers leave out of a library.
    fn start_up_files(&self) -> Vec<String> {
        const FILES: [&str; 4] = ["crtfastmath.o", "crtprec32.o", "crtprec64.o", "crtprec80.o"];
        let files = |shared: &[&str]| {
            let mut command = self.compiler.command();
            command.args(self.line.words(&[Role::Flag, Role::Link])).args(shared).args([
                "-###",
                "-x",
                "c",
                "/dev/null",
            ]);
            let shown = output_of(&mut command).map_or(Vec::new(), |output| output.stderr);
            let shown = String::from_utf8_lossy(&shown).into_owned();
            let words =
                shown.lines().filter(|line| line.starts_with(' ')).flat_map(shell_words::split).flatten();
            words.filter(|word| FILES.iter().any(|file| word.ends_with(file))).collect::<Vec<_>>()
        };
        let mut missing = files(&[]);
        if !missing.is_empty() {
            let present = files(&["-shared"]);
            missing.retain(|file| !present.contains(file));
        }
        missing
    }

    fn front_end_command(&self) -> Command {
        let mut command = self.compiler.command();
        command.args(self.line.words(&Role::FOR_SOURCE));
        command
    }

    /// Keeps the order of the user's arguments, which matters to the linker.
    fn link_command(&self, object: &Path, rewritten: Option<(&[&str], &[PathBuf])>) -> Command {
        let mut command = self.compiler.command();
        command.args(rewritten.iter().flat_map(|(first_flags, _)| *first_flags));
        let rewritten = rewritten.map(|(_, units)| units);
        let mut units = rewritten.into_iter().flatten();
        for argument in &self.line.arguments {
            let is_for_executables = ONLY_FOR_EXECUTABLES.iter().any(|flag| argument.words[0] == *flag);
            match argument.role {
                Role::Dependency => {}
                Role::Link if rewritten.is_some() && is_for_executables => {}
                Role::Source if rewritten.is_some() => {
                    command.args(["-x", "cpp-output"]).args(units.next()).args(["-x", "none"]);
                }
                _ => _ = command.args(&argument.words),
            }
        }
        if rewritten.is_some() {
            command.args(SHARED_FLAGS).args(["-x", "none"]);
        }
        command.args(["-lm", "-Wl,--trace", "-o"]).arg(object);
        command
    }
}

fn rewrite(number: usize, text: &[u8], options: &Options) -> (Vec<Site>, Vec<u8>) {
    let unit = Unit::parse(text, options);
    let sites = unit.sites().iter().enumerate();
    let hookups: Vec<_> =
        sites.map(|(at, site)| site.nest.is_ok().then(|| load::hookup(number, at))).collect();
    (unit.sites().to_vec(), unit.rewrite(load::prelude(number, hookups.len()).as_bytes(), &hookups))
}
