//! The hot nests of some programs, analysed and ready to be timed.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nestwise_compiler::lower::CODE_VERSION;
use nestwise_compiler::{Backend, Isa};
use nestwise_features::{Feature, Features};
use nestwise_frontend::Site;
use nestwise_ir::{Guard, Nest};
use nestwise_kb::{self as kb, Conditions, Instance, Origin, Query, Subject};
use nestwise_optimizer::{Baseline, recorded_as};
use nestwise_runtime::pool;
use nestwise_runtime::profile::Profile;
use nestwise_toolchain::{Compiler, Dialect};
use nestwise_transforms::Recipe;

use super::codegen::{Code, NestCompiler, on_all_cores};
use super::programs::Program;
use super::progress::Progress;
use super::station::{Built, Caches, LikeEntries, Outcome, Pace, Station, Stop};

pub struct HotNest {
    pub program: Program,
    pub site: Site,
    pub compiler: NestCompiler,
    pub subject: Subject,
    pub conditions: Conditions,
    pub station: Station,
    /// The frame, the work and the original's seconds in the entry at which the station stands.
    pub frame: Vec<u64>,
    pub work: f64,
    pub original: f64,
    /// No less than `original`.
    pub in_program: LikeEntries,
}

/// How variants are compiled and run.
#[derive(Clone, Copy, Default)]
pub struct Rig {
    /// By default wide where the processor has AVX2, and else C.
    pub backend: Option<Backend>,
    pub threads: Option<usize>,
}

/// A nest with a station, before it is analysed.
pub struct Found {
    pub program: Program,
    pub site: Site,
    pub stop: Stop,
    pub compiler: NestCompiler,
}

/// What the compilers of all nests share.
pub struct NestCompilers {
    backend: Option<Backend>,
    host_compiler: Compiler,
    profile: Profile,
}

/// Builds and runs the programs, each for at most `limit`. A program that does not build is an error;
/// one without a hot nest gets a warning.
pub fn hot_nests(programs: &[Program], rig: Rig, limit: Duration) -> Result<Vec<HotNest>> {
    let compilers = NestCompilers::new(rig)?;
    let threads = rig.threads.unwrap_or_else(pool::default_threads);
    let progress = Progress::steps("building", programs.len());
    let built = on_all_cores(programs.iter().collect(), |program| {
        progress.step(program.build(program.threads(threads)))
    });
    let built: Vec<Built> = built.into_iter().collect::<Result<_>>()?;
    drop(progress);

    let (progress, mut found) = (Progress::steps("running", programs.len()), Vec::new());
    for (program, built) in programs.iter().zip(built) {
        let dialect = built.description.dialect.clone();
        let stops = progress.step(program.run(built, limit));
        for (site, stop) in
            stops.inspect_err(|why| progress.warn(format!("{}: {why:#}", program.name))).unwrap_or_default()
        {
            let Ok(nest) = site.nest.clone() else { continue };
            let compiler = compilers.for_nest(nest, &site, &dialect, program.threads(threads))?;
            found.push(Found { program: program.clone(), site, stop, compiler });
        }
    }
    drop(progress);

    let nests = ready_to_time(found, limit);
    ensure!(!nests.is_empty(), "there is no nest to time; `nestwise explain` says which are modelled");
    Ok(nests)
}

/// Analyses the nests and times their originals. One that fails is left out with a warning.
pub fn ready_to_time(found: Vec<Found>, limit: Duration) -> Vec<HotNest> {
    let progress = Progress::steps("timing originals", found.len());
    let analyses =
        on_all_cores(found.iter().map(|found| &found.compiler).collect(), |compiler: &NestCompiler| {
            compiler.analysed(|nest| Ok((nest.features(None)?, nest.analysis()?.guard())))
        });
    let mut nests = Vec::new();
    for (found, analysis) in found.into_iter().zip(analyses) {
        let place = Place(&found.program, &found.site).to_string();
        let analysis = analysis.map_err(anyhow::Error::from);
        match progress.step(analysis.and_then(|analysis| HotNest::new(found, analysis, limit))) {
            Ok(nest) => nests.push(nest),
            Err(why) => progress.warn(format!("{place} is left out: {why:#}")),
        }
    }
    nests
}

impl NestCompilers {
    pub fn new(rig: Rig) -> Result<NestCompilers> {
        Ok(NestCompilers {
            backend: rig.backend,
            host_compiler: Compiler::from_environment()?,
            profile: Profile::current(),
        })
    }

    pub fn for_nest(
        &self,
        nest: Nest,
        site: &Site,
        dialect: &Dialect,
        threads: usize,
    ) -> Result<NestCompiler> {
        let widest = dialect.widest_isa.min(Isa::detect());
        let backend = self.backend.unwrap_or(if Backend::Wide.isa(widest).is_some() {
            Backend::Wide
        } else {
            Backend::C
        });
        let level = self.profile.levels_for(widest, Some(backend)).pop();
        Ok(NestCompiler {
            hash: nest.hash(),
            nest,
            widest,
            threads,
            baseline: Baseline { host: dialect.host_compiler(), is_threaded: site.threaded, seconds: None },
            generator: level.with_context(|| format!("the {backend} back end needs AVX2"))?.generator,
            host_compiler: self.host_compiler.clone(),
        })
    }
}

impl HotNest {
    fn new(
        Found { program, site, stop, compiler }: Found,
        (features, guard): (Features, Guard),
        limit: Duration,
    ) -> Result<HotNest> {
        let original = stop.station.time_original(guard, limit.as_secs_f64())?;
        let in_program = stop.like_entries.unwrap_or(LikeEntries { least: original, mean: original });
        let name = if program.family.is_empty() { &site.function } else { &program.name };
        let subject = Subject::new(&compiler.nest, features.with_sizes(&compiler.nest, &stop.frame), name);
        let backend = recorded_as(Some(compiler.generator.backend()));
        Ok(HotNest {
            subject: Subject { family: program.family.clone(), ..subject },
            program,
            conditions: Conditions::here(compiler.threads as u32, backend, CODE_VERSION),
            station: stop.station,
            work: compiler.nest.work(&stop.frame),
            frame: stop.frame,
            original: original.min(in_program.least),
            in_program,
            site,
            compiler,
        })
    }

    pub fn query(&self) -> Query {
        let Conditions { threads, backend, code_version, .. } = self.conditions;
        Query { backend, ..Query::new(self.subject.nest, self.subject.features, threads, code_version) }
    }

    pub fn instance(&self, origin: Origin, recipe: Option<Recipe>, seconds: f64) -> Instance {
        let backend = if recipe.is_some() { self.conditions.backend } else { kb::Backend::Host };
        let conditions = Conditions { backend, ..self.conditions.clone() };
        Instance::new(&self.subject, &conditions, origin, recipe, seconds, self.work)
    }

    /// Whether a search timed this nest here, at this size and shape and in the same way.
    pub fn is_measured_by(&self, instance: &Instance) -> bool {
        let (there, here) = (instance.subject.features.or(&self.subject.features), &self.subject.features);
        instance.subject.nest == self.subject.nest
            && instance.origin != Origin::Run
            && instance.conditions == self.conditions
            && [Feature::Size, Feature::ShortSizes].iter().all(|&size| there.get(size) == here.get(size))
    }

    /// Times every code equally often. One that cannot be used costs what the original does.
    pub fn time_evenly(&self, codes: &[Code], caches: Caches) -> Result<Vec<f64>> {
        let outcomes = self.station.time(codes, Pace { original: self.original, best: None, caches });
        let seconds = |outcome| match outcome {
            Outcome::Seconds(seconds) | Outcome::Stopped(seconds) => seconds,
            Outcome::NotRun => self.original,
            Outcome::Faulty(what) => {
                tracing::warn!("{self}: a variant is discarded: {what}");
                self.original
            }
        };
        Ok(outcomes.with_context(|| format!("cannot time {self}"))?.into_iter().map(seconds).collect())
    }
}

struct Place<'a>(&'a Program, &'a Site);

impl Display for Place<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Place(program, site) = self;
        let file = if program.in_corpus { &program.name } else { &site.file };
        write!(f, "{file}:{}{}", site.line, program.setting_name())
    }
}

impl Display for HotNest {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Place(&self.program, &self.site).fmt(f)
    }
}
