//! Step one: the plans that are Pareto-optimal in compile rate and speed-up.
//!
//! A plan is a back end with its options. Each nest keeps the recipe that the knowledge base chooses,
//! so plans differ only in how they compile it. No controller takes part.

use std::time::Instant;

use anyhow::{Result, ensure};
use nestwise_compiler::Backend;
use nestwise_compiler::cranelift::Effort;
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::wide::{Allocator, Passes};
use nestwise_ir::Guard;
use nestwise_kb::{Knowledge, Scope};
use nestwise_optimizer::{Advice, AnalysedNest, Kept, Optimization, Recipes, Situation};
use nestwise_runtime::Generator;
use nestwise_runtime::profile::{Level, Profile};
use nestwise_search::{Budget, Random, Space, Spea2, Stop, thin};
use rand::Rng;

use crate::nests::HotNest;
use crate::progress::Progress;
use crate::station::Caches;
use crate::statistics::geometric_mean;

const POPULATION: usize = 8;
const MOST_KEPT: usize = 8;

pub struct Survey {
    pub measured: Vec<Level>,
    /// The thinned frontier, quickest to compile first.
    pub kept: Vec<Level>,
    pub analysis_rate: f64,
    /// What one operation of an original loop takes.
    pub operation_seconds: f64,
    pub stop: Stop,
}

/// A nest with its recipe lowered for each back end that can serve it.
struct Specimen {
    nest: HotNest,
    guard: Guard,
    analysis_seconds: f64,
    /// With the seconds from the recipe to the kernel.
    kernels: Vec<(Backend, Kernel, f64)>,
}

struct Plans;

pub fn survey(nests: Vec<HotNest>, deadline: Instant, seed: u64) -> Result<Survey> {
    let (progress, knowledge) = (Progress::shares("measuring plans"), Knowledge::open(Scope::Everything)?);
    let specimens: Vec<Specimen> =
        nests.into_iter().filter_map(|nest| Specimen::new(nest, &knowledge).ok()).collect();
    ensure!(!specimens.is_empty(), "no nest of these programs can be compiled");
    let size: f64 = specimens.iter().map(|specimen| Profile::size(&specimen.nest.compiler.nest)).sum();

    let default = Profile::default();
    let founders: Vec<Generator> = default.levels.iter().map(|level| level.generator).collect();
    let (began, budget) = (Instant::now(), deadline.saturating_duration_since(Instant::now()));
    let mut search = Spea2::new(founders.clone(), POPULATION, Budget::default(), seed);
    let mut asked = 0;
    let stop = loop {
        progress.show(began.elapsed().div_duration_f64(budget), format!("{asked} plans"));
        // The default levels are measured whatever the budget, so that every back end has its chance.
        if asked >= founders.len() && Instant::now() >= deadline {
            break Stop::Time;
        }
        let plan = match search.ask(&Plans) {
            Ok(plan) => plan,
            Err(stop) => break stop,
        };
        asked += 1;
        let measured: Option<Vec<(f64, f64)>> =
            specimens.iter().map(|specimen| specimen.measure(plan)).collect::<Result<_>>()?;
        let costs = measured.map(|measured| {
            let seconds: f64 = measured.iter().map(|pair| pair.0).sum();
            [-size / seconds, -geometric_mean(measured.iter().map(|pair| pair.1))]
        });
        search.tell(&plan, costs);
    };
    ensure!(!search.measured().is_empty(), "no plan compiles these programs' nests");

    let level = |plan: &nestwise_search::Measured<Generator>| Level {
        generator: plan.point,
        compile_rate: -plan.costs[0],
        speed_up: -plan.costs[1],
    };
    let over_assumed = |Specimen { nest, .. }: &Specimen| {
        nest.original
            / default.settings.assumed_seconds(&nest.compiler.nest, nest.compiler.baseline.host, &nest.frame)
    };
    Ok(Survey {
        measured: search.measured().iter().map(level).collect(),
        kept: thin(search.frontier(), MOST_KEPT, |plan| plan.costs).into_iter().map(level).collect(),
        analysis_rate: size / specimens.iter().map(|specimen| specimen.analysis_seconds).sum::<f64>(),
        operation_seconds: default.settings.operation_seconds
            * geometric_mean(specimens.iter().map(over_assumed)),
        stop,
    })
}

impl Specimen {
    fn new(nest: HotNest, knowledge: &Knowledge) -> Result<Specimen, Kept> {
        let compiler = &nest.compiler;
        let (analysed, analysis_seconds) =
            timed(|| AnalysedNest::new(compiler.nest.clone()).analysis().map(drop));
        analysed?;
        let advised = Recipes::Advised(Advice::learned(&knowledge, true));
        let situation = Situation {
            sizes: Some(&nest.frame),
            ..compiler.situation(compiler.generator.backend(), advised)
        };
        let Optimization { recipe, guard, .. } = compiler.optimize(&situation)?;
        let backends = Backend::ALL.into_iter().filter(|backend| backend.isa(compiler.widest).is_some());
        let kernels = backends.map(|backend| {
            let (how, seconds) =
                timed(|| compiler.optimize(&compiler.situation(backend, Recipes::Given(&recipe))));
            Ok((backend, how?.widest_kernel().clone(), seconds))
        });
        let kernels = kernels.collect::<Result<_, Kept>>()?;
        Ok(Specimen { nest, guard, analysis_seconds, kernels })
    }

    /// The seconds to compile and the speed-up, or `None` if the plan does not serve.
    fn measure(&self, plan: Generator) -> Result<Option<(f64, f64)>> {
        let Some((_, kernel, lowering)) = self.kernels.iter().find(|kernel| kernel.0 == plan.backend())
        else {
            return Ok(None);
        };
        let (Ok(artifact), generating) = timed(|| self.nest.compiler.generate(kernel, plan)) else {
            return Ok(None);
        };
        let seconds = self.nest.time_evenly(&[(self.guard.clone(), artifact)], Caches::Warm)?[0];
        Ok(Some((lowering + generating, self.nest.original / seconds)))
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (work(), began.elapsed().as_secs_f64())
}

impl Space for Plans {
    type Point = Generator;

    fn random(&self, rng: &mut Random) -> Generator {
        // The wide back end has the most options, so it is drawn most.
        match rng.random_range(0..6) {
            0 => Generator::Cranelift(if rng.random() { Effort::Quick } else { Effort::Optimize }),
            1 => Generator::C(rng.random_range(1..=3)),
            _ => wide(rng.random()),
        }
    }

    fn mutate(&self, &plan: &Generator, rng: &mut Random) -> Generator {
        match switches(plan) {
            Some(switches) => wide(switches.map(|switch| switch ^ rng.random_bool(0.25))),
            None => self.random(rng),
        }
    }

    fn crossover(&self, &first: &Generator, &second: &Generator, rng: &mut Random) -> Generator {
        match switches(first).zip(switches(second)) {
            Some((first, second)) => {
                wide(std::array::from_fn(|at| if rng.random() { first[at] } else { second[at] }))
            }
            None => self.mutate(&first, rng),
        }
    }
}

fn wide([colouring, reduce_strength, fold_loads, align_loops]: [bool; 4]) -> Generator {
    let allocator = if colouring { Allocator::Colouring } else { Allocator::LinearScan };
    Generator::Wide(allocator, Passes { reduce_strength, fold_loads, align_loops })
}

fn switches(plan: Generator) -> Option<[bool; 4]> {
    let Generator::Wide(allocator, passes) = plan else { return None };
    Some([allocator == Allocator::Colouring, passes.reduce_strength, passes.fold_loads, passes.align_loops])
}
