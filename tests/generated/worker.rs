//! Takes one program through every stage, from the first to the last, until one disagrees with the host.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nestwise_compiler::c::{Build, Optimized, Threads, ahead_of_time};
use nestwise_compiler::cranelift::Effort;
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::lower;
use nestwise_compiler::wide::{Allocator, Passes};
use nestwise_compiler::{Isa, Target};
use nestwise_frontend::{Hookup, Options, Unit};
use nestwise_ir::{Guard, Nest, interpret};
use nestwise_runtime::{Generator, contain, pool};
use nestwise_transforms::{Analysis, Plan, Recipe, Refusal};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::hosted::{self, Hosted};
use crate::schedule;

/// The environment variable that holds a [`Job`].
pub const JOB: &str = "NESTWISE_TRIAL";
const VARIANTS: u32 = 12;
/// A stage that takes longer has hung.
const STAGE_SECONDS: u32 = 120;
/// The statement instances that an interpreter is given in one entry.
const INTERPRETED_WORK: f64 = if cfg!(debug_assertions) { 2_000.0 } else { 8_000.0 };

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub source: PathBuf,
    pub headers: PathBuf,
    pub support: PathBuf,
    /// Each with whether to try the C back end too.
    pub recipes: Vec<(Recipe, bool)>,
    /// While shrinking: the only stage whose results are compared.
    pub only: Option<String>,
    pub explain: bool,
}

/// A line of the worker's output.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Stage(String),
    Recipe(Recipe),
    Count(String),
    Failed(String),
}

/// A nest of the program that is modelled and analysed.
struct Subject<'a> {
    site: usize,
    nest: &'a Nest,
    analysis: Analysis,
}

struct Trial<'a> {
    job: &'a Job,
    unit: &'a Unit,
    rewritten: Hosted,
    /// By variant.
    has_shares: bool,
    expected: Vec<Vec<u64>>,
}

/// A way to run the nest at a site.
struct Entry<'a> {
    site: usize,
    nest: &'a Nest,
    guard: &'a Guard,
    run: Box<Run<'a>>,
}

/// Takes a frame, and tells whether it ran.
type Run<'a> = dyn Fn(&[u64]) -> Result<bool> + 'a;

pub fn main(job: &Job) -> Result<()> {
    if let Err(error) = contain(|| try_program(job)).unwrap_or_else(|panic| Err(anyhow!("panic: {panic}"))) {
        send(&Report::Failed(format!("{error:#}")));
    }
    Ok(())
}

fn send(report: &Report) {
    println!("{}", serde_json::to_string(report).unwrap());
}

fn count(what: impl Into<String>) {
    send(&Report::Count(what.into()));
}

fn stage(name: &str) {
    // SAFETY: the signal only ends this process.
    unsafe { libc::alarm(STAGE_SECONDS) };
    send(&Report::Stage(name.into()));
}

/// A refusal is counted; only an internal one is a failure.
fn accepted<T>(what: &str, result: Result<T, Refusal>) -> Result<Option<T>> {
    match result {
        Ok(value) => return Ok(Some(value)),
        Err(Refusal::Illegal(_)) => count(format!("{what} refused as illegal")),
        Err(Refusal::Limit(_)) => count(format!("{what} refused at a limit")),
        Err(internal) => bail!(internal),
    }
    Ok(None)
}

fn try_program(job: &Job) -> Result<()> {
    stage("host compiler");
    let text = std::fs::read_to_string(&job.source)?;
    let mut options = Options { signed_wraps: text.contains("// flags: -fwrapv"), ..Options::default() };
    options.char_is_unsigned = std::ffi::c_char::MIN == 0;
    options.permissions.contract = text.contains("// flags: -ffast-math");
    options.permissions.reassociate = options.permissions.contract;
    options.openmp = text.contains("// flags: -fopenmp");
    let flags: &[&str] = if options.openmp { &["-fopenmp"] } else { &[] };
    let preprocessed =
        hosted::output_of(hosted::compiler().args(["-E", "-I"]).arg(&job.headers).arg(&job.source))?;
    let original = Hosted::build(&preprocessed, &job.support, flags)?;
    let expected = (0..VARIANTS).map(|variant| original.log(variant, &|_, _| false)).collect();
    count("programs");

    stage("front end");
    let unit = Unit::parse(&preprocessed, &options);
    let mut nests = Vec::new();
    for (index, site) in unit.sites().iter().enumerate().filter(|(_, site)| site.function == "kernel") {
        count(if site.nest.is_ok() { "nests modelled" } else { "nests declined" });
        if site.nest.is_ok() && site.shared_loops > 0 {
            count("shares modelled");
        }
        if job.explain {
            eprintln!(
                "{}",
                site.nest.as_ref().map_or_else(|declined| format!("{declined:?}"), Nest::to_string)
            );
        }
        if let Ok(nest) = &site.nest {
            nest.verify()?;
            ensure!(
                nest.to_string().parse::<Nest>()?.hash() == nest.hash(),
                "the nest's text reads back differently"
            );
            nests.push((index, nest));
        }
    }
    let hooks = nests.iter().map(|&(site, _)| (site, hosted::enter_text(site)));
    let rewritten = Hosted::build(&rewrite(&unit, hosted::PRELUDE, hooks), &job.support, flags)?;
    let trial = Trial { job, unit: &unit, rewritten, expected, has_shares: options.openmp };
    trial.compare("rewritten source", &[])?;

    stage("analysis");
    let mut subjects = Vec::new();
    for (site, nest) in nests {
        subjects.extend(accepted("nests", Analysis::new(nest))?.map(|analysis| Subject {
            site,
            nest,
            analysis,
        }));
    }
    let guards: Vec<Guard> = subjects.iter().map(|subject| subject.analysis.guard()).collect();
    let entries = subjects.iter().zip(&guards).map(|(&Subject { site, nest, .. }, guard)| {
        // SAFETY: the program has just entered the nest with this frame, and the guard passes.
        let run =
            move |frame: &[u64]| Ok(is_small(nest, frame) && (unsafe { interpret(nest, frame) }, true).1);
        Entry { site, nest, guard, run: Box::new(run) }
    });
    trial.compare("nest interpreter", &entries.collect::<Vec<_>>())?;

    let mut seen = HashSet::new();
    for (recipe, through_c) in &job.recipes {
        send(&Report::Recipe(recipe.clone()));
        stage("planning");
        let mut plans = Vec::new();
        for subject in &subjects {
            plans.extend(accepted("recipes", subject.analysis.plan(recipe))?.map(|plan| (subject, plan)));
        }
        plans.retain(|(subject, plan)| seen.insert((subject.site, plan.recipe().clone())));
        if !plans.is_empty() {
            trial.try_plans(recipe, &plans, *through_c)?;
        }
    }
    Ok(())
}

fn is_small(nest: &Nest, frame: &[u64]) -> bool {
    nest.work(frame) <= INTERPRETED_WORK
}

fn rewrite(unit: &Unit, prelude: &str, hooks: impl Iterator<Item = (usize, String)>) -> Vec<u8> {
    let mut hookups = vec![None; unit.sites().len()];
    for (site, enter) in hooks {
        hookups[site] = Some(Hookup { least_work: "0".into(), enter, leave: None });
    }
    unit.rewrite(prelude.as_bytes(), &hookups)
}

impl Trial<'_> {
    fn skips(&self, name: &str) -> bool {
        self.job.only.as_ref().is_some_and(|only| !only.starts_with(name))
    }

    /// Runs every variant, and gives the numbers of entries that ran and of guards that failed.
    fn compare(&self, name: &str, entries: &[Entry]) -> Result<(usize, usize)> {
        if self.skips(name) {
            return Ok((0, 0));
        }
        stage(name);
        let (ran, guarded, error) = (Cell::new(0), Cell::new(0), RefCell::new(None));
        let enter = |site: usize, frame: *const u64| {
            let Some(entry) = entries.iter().find(|entry| entry.site == site) else { return false };
            // SAFETY: the rewritten program passes the frame of this site's nest.
            let frame = unsafe { std::slice::from_raw_parts(frame, entry.nest.frame_words()) };
            // SAFETY: the original is about to run on this frame.
            if !unsafe { entry.guard.passes(entry.nest, frame) } {
                guarded.update(|count| count + 1);
                return false;
            }
            let outcome =
                contain(|| (entry.run)(frame)).unwrap_or_else(|panic| Err(anyhow!("panic: {panic}")));
            ran.update(|count| count + usize::from(matches!(outcome, Ok(true))));
            outcome.map_err(|cause| error.replace(Some(cause))).unwrap_or(true)
        };
        for (variant, expected) in (0..).zip(&self.expected) {
            let compared = self.rewritten.check(variant, expected, &enter);
            error.take().map_or(compared, Err)?;
        }
        if ran.get() > 0 {
            count(format!("stage: {}", name.split(',').next().unwrap()));
        }
        Ok((ran.get(), guarded.get()))
    }

    fn try_plans(&self, recipe: &Recipe, plans: &[(&Subject, Plan)], through_c: bool) -> Result<()> {
        // The choices below follow from the recipe, so that a stored case repeats them.
        let mut rng = ChaCha8Rng::from_seed(*blake3::hash(recipe.to_string().as_bytes()).as_bytes());
        if self.job.explain {
            plans.iter().for_each(|(_, plan)| {
                eprintln!("{}\n{}\n{:?}", plan.recipe(), plan.mappings(), plan.guard())
            });
        }
        let entries = plans.iter().map(|(subject, plan)| {
            let run = |frame: &[u64]| {
                // SAFETY: as for the nest interpreter.
                Ok(is_small(subject.nest, frame) && unsafe { schedule::run(subject.nest, plan, frame) }?)
            };
            Entry { site: subject.site, nest: subject.nest, guard: plan.guard(), run: Box::new(run) }
        });
        self.compare("schedule", &entries.collect::<Vec<_>>())?;

        let isas: Vec<Isa> =
            [Isa::Baseline, Isa::Avx2, Isa::Avx512].into_iter().filter(|&isa| isa <= Isa::detect()).collect();
        let (chosen, stored_case) = (*isas.choose(&mut rng).unwrap(), self.job.recipes.len() == 1);
        let mut tally = None;
        for isa in isas {
            let target = Target::native(isa, rng.random_bool(0.8));
            let passes = Passes {
                reduce_strength: rng.random_bool(0.9),
                fold_loads: rng.random_bool(0.9),
                ..Passes::default()
            };
            let mut generators = match isa {
                Isa::Baseline => {
                    vec![Generator::Cranelift(*[Effort::Quick, Effort::Optimize].choose(&mut rng).unwrap())]
                }
                _ => vec![Generator::Wide(
                    *[Allocator::LinearScan, Allocator::Colouring].choose(&mut rng).unwrap(),
                    passes,
                )],
            };
            let (threads, openmp) = (rng.random_range(2..=3), rng.random_bool(0.5));
            let with_c = through_c && isa == chosen;
            generators.extend(with_c.then_some(Generator::C(2)));
            stage(&format!("lowering, {isa:?}"));
            let mut kernels = Vec::new();
            for (subject, plan) in plans {
                if let Some(kernel) = accepted("lowerings", lower(plan, target))? {
                    kernel.verify()?;
                    kernels.push((*subject, plan.guard(), kernel));
                }
            }
            for generator in generators {
                let name = format!("{} {isa:?}, {generator}", generator.backend());
                if !self.skips(&name) {
                    let outcome = self.try_back_end(&name, generator, &kernels, threads);
                    // The loop IR is slow to interpret, so it mostly serves to blame lowering or the back end.
                    if outcome.is_err() && self.job.only.is_none() {
                        self.interpret_kernels(isa, &kernels)?;
                        stage(&name);
                    }
                    tally = tally.max(Some(outcome?));
                }
            }
            if stored_case || with_c {
                self.interpret_kernels(isa, &kernels)?;
            }
            if with_c && (stored_case || openmp) {
                self.try_ahead_of_time(&kernels, isa, target.threads)?;
            }
        }
        let (ran, guarded) = tally.unwrap_or_default();
        count("pairs");
        (0..guarded).for_each(|_| count("entries whose guard failed"));
        (0..ran).for_each(|_| count("entries that ran optimized"));
        if ran > 0 {
            count("pairs that ran optimized");
            let kinds: HashSet<_> =
                plans.iter().flat_map(|(_, plan)| plan.recipe().steps()).map(|step| step.kind()).collect();
            kinds.iter().for_each(|kind| count(format!("step: {}", kind.name())));
        }
        Ok(())
    }

    fn try_back_end(
        &self,
        name: &str,
        generator: Generator,
        kernels: &[Lowered],
        threads: usize,
    ) -> Result<(usize, usize)> {
        stage(name);
        let compiler = || Command::new(hosted::compiler().get_program());
        let mut loaded = Vec::new();
        for (_, _, kernel) in kernels {
            loaded.push(generator.generate(kernel, Some(&compiler))?.load("trial")?);
        }
        let compare = |name: &str, threads: usize| {
            let entries = kernels.iter().zip(&loaded).map(|(&(subject, guard, _), code)| {
                // SAFETY: the code is loaded, and its guard passes.
                let run = move |frame: &[u64]| Ok(unsafe { pool::run(code.entry(), frame, threads) });
                Entry { site: subject.site, nest: subject.nest, guard, run: Box::new(run) }
            });
            self.compare(name, &entries.collect::<Vec<_>>())
        };
        let tally = compare(name, 1)?;
        if kernels.iter().any(|(_, _, kernel)| kernel.functions.len() > 1) {
            compare(name, threads).with_context(|| format!("on {threads} threads"))?;
            count("runs on several threads");
        }
        Ok(tally)
    }

    fn interpret_kernels(&self, isa: Isa, kernels: &[Lowered]) -> Result<()> {
        let entries = kernels.iter().map(|(subject, guard, kernel)| {
            // SAFETY: its guard passes.
            let interpret = |frame: &[u64]| unsafe { nestwise_compiler::interpret(kernel, frame) };
            let run = move |frame: &[u64]| Ok(is_small(subject.nest, frame) && interpret(frame) != 0);
            Entry { site: subject.site, nest: subject.nest, guard, run: Box::new(run) }
        });
        self.compare(&format!("loop IR interpreter, {isa:?}"), &entries.collect::<Vec<_>>()).map(drop)
    }

    /// What `nestwise cc` makes: the guards and the threads are C too.
    fn try_ahead_of_time(&self, kernels: &[Lowered], isa: Isa, openmp: bool) -> Result<()> {
        if kernels.is_empty() || self.skips("ahead of time") {
            return Ok(());
        }
        stage(&format!("ahead of time, {isa:?}"));
        let nests = kernels.iter().map(|(subject, guard, kernel)| Optimized {
            nest: subject.nest,
            guard,
            kernels: std::slice::from_ref(kernel),
            threads: match subject.site % 2 {
                _ if !openmp || self.has_shares => Threads::None,
                0 => Threads::Pool,
                _ => Threads::Team,
            },
        });
        let added = ahead_of_time(
            &nests.map(Into::into).collect::<Vec<_>>(),
            Build {
                notes_teams: false,
                architecture: nestwise_compiler::Architecture::NATIVE,
                isa: Isa::Baseline,
                takes_assembly: true,
                is_instrumented: false,
            },
        );
        let hooks = kernels.iter().map(|(subject, ..)| subject.site).zip(added.enter);
        // A program's own `simd` was dormant for the front end, and may be wrong.
        let source =
            String::from_utf8(rewrite(self.unit, "/*prelude*/", hooks))?.replace("#pragma omp simd", "//");
        let source = source.replacen("/*prelude*/", &added.prelude, 1);
        let program = Hosted::build(
            source.as_bytes(),
            &self.job.support,
            if openmp || self.has_shares { &["-fopenmp"] } else { &[] },
        )?;
        count("stage: ahead of time");
        (0..)
            .zip(&self.expected)
            .try_for_each(|(variant, expected)| program.check(variant, expected, &|_, _| false))
    }
}

type Lowered<'a> = (&'a Subject<'a>, &'a Guard, Kernel);
