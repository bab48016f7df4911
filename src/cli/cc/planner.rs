//! Decides what becomes of each nest when its sizes are unknown. `cc` acts on it and `explain` shows it.

use std::cell::OnceCell;

use anyhow::{Result, bail};
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::{CODE_VERSION, lower};
use nestwise_compiler::{Isa, Target};
use nestwise_features::Features;
use nestwise_ir::{Cond, Guard, Nest};
use nestwise_kb::{Basis, Choice, Knowledge, Query, Scope, Strategy};
use nestwise_runtime::cache::{Cache, Key, Shelf};
use nestwise_runtime::{Chosen, Decision, Request, choose, contain};
use nestwise_transforms::{Analysis, Recipe, Refusal, Step, StepKind};
use serde::{Deserialize, Serialize};

use super::dense::Dense;
use super::repayment::{self, Host};
use crate::cli::toolchain::{CommandLine, Dialect, switched_on};

const NO_FASTER_RECIPE: &str = "it was timed, and no recipe was faster";

pub struct Planner {
    /// Narrowest first.
    targets: Vec<Target>,
    host: Host,
    scope: Scope,
    eager: bool,
    forced: Option<Recipe>,
    knowledge: OnceCell<Result<Knowledge, nestwise_kb::Error>>,
    cache: Cache,
}

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    Optimized(Box<Optimization>),
    Kept(String),
}

#[derive(Serialize, Deserialize)]
pub struct Optimization {
    /// The steps of the chosen recipe that changed something.
    pub recipe: Recipe,
    pub choice: Choice,
    pub guard: Guard,
    /// Narrowest first.
    pub kernels: Vec<Kernel>,
    pub mappings: String,
    pub scratch_note: Option<String>,
}

/// What becomes of a nest when its guard passes. No two versions' guards pass together.
pub struct Version {
    pub nest: Nest,
    pub verdict: Verdict,
}

/// The one failure of planning that is the user's to mend.
#[derive(Debug, thiserror::Error)]
#[error("NESTWISE_KB: {0}")]
pub struct UnusablePin(String);

impl Optimization {
    fn has_threads(&self) -> bool {
        self.recipe.steps().iter().any(|step| step.kind() == StepKind::Parallelize)
    }
}

impl Verdict {
    pub fn optimization(&self) -> Option<&Optimization> {
        match self {
            Verdict::Optimized(optimization) => Some(optimization),
            Verdict::Kept(_) => None,
        }
    }

    fn only_if(mut self, condition: Cond) -> Verdict {
        if let Verdict::Optimized(optimization) = &mut self {
            optimization.guard.condition = Cond::all([condition, optimization.guard.condition.clone()]);
        }
        self
    }
}

impl Planner {
    /// As `nestwise cc` decides.
    pub fn ahead_of_time(dialect: &Dialect, line: &CommandLine) -> Planner {
        let native = line.flags().iter().rfind(|flag| flag.starts_with("-march=")) == Some(&"-march=native");
        let widest = if native { dialect.isa } else { dialect.widest_isa };
        // Where there are wider sets, a processor without AVX2 is too rare to repay a third copy of the code.
        let least = dialect.isa.max(Isa::Avx2).min(widest);
        let isas =
            [Isa::Baseline, Isa::Avx2, Isa::Avx512].into_iter().filter(|isa| (least..=widest).contains(isa));
        let threads = dialect.options.openmp;
        Planner {
            targets: isas.map(|isa| Target { architecture: dialect.architecture, isa, threads }).collect(),
            host: Host::new(dialect, widest),
            scope: Scope::AheadOfTime,
            eager: switched_on("NESTWISE_EAGER"),
            forced: None,
            knowledge: OnceCell::new(),
            cache: Cache::from_environment(),
        }
    }

    /// As `nestwise run` starts out on this machine, for a nest that turns out to be long.
    pub fn just_in_time(dialect: &Dialect, line: &CommandLine) -> Planner {
        Planner {
            targets: vec![Target::native(dialect.isa.min(Isa::detect()), true)],
            host: Host::Unmatched,
            scope: Scope::Everything,
            ..Planner::ahead_of_time(dialect, line)
        }
    }

    /// Tries this recipe on every nest, and no other.
    pub fn forcing(self, recipe: Option<Recipe>) -> Planner {
        Planner { eager: self.eager || recipe.is_some(), forced: recipe, ..self }
    }

    pub fn is_eager(&self) -> bool {
        self.eager
    }

    pub fn is_forced(&self) -> bool {
        self.forced.is_some()
    }

    fn knowledge(&self) -> Result<&Knowledge, UnusablePin> {
        let opened = self.knowledge.get_or_init(|| {
            let opened = Knowledge::open(self.scope);
            opened.iter().filter_map(Knowledge::warning).for_each(|warning| tracing::warn!("{warning}"));
            opened
        });
        opened.as_ref().map_err(|error| UnusablePin(error.to_string()))
    }

    /// The nest as written comes last, after its version for unit strides if it has one.
    pub fn versions(&self, nest: &Nest, threaded: bool) -> Result<Vec<Version>> {
        let verdict = self.decide(nest, threaded)?;
        let lost_when_timed = matches!(&verdict, Verdict::Kept(why) if why == NO_FASTER_RECIPE);
        let Some(dense) = Dense::of(nest).filter(|_| self.scope == Scope::AheadOfTime && !lost_when_timed)
        else {
            return Ok(vec![Version { nest: nest.clone(), verdict }]);
        };
        let timed = verdict.optimization().filter(|how| how.choice.basis == Basis::Measured);
        let if_dense =
            match timed.map(|how| contain(|| self.realize(how.choice.clone(), &how.recipe, &dense.nest))) {
                Some(Ok(Ok(same_recipe))) => same_recipe,
                _ => self.decide(&dense.nest, threaded)?,
            };
        Ok(vec![
            Version { nest: dense.nest, verdict: if_dense.only_if(dense.holds.clone()) },
            Version { nest: nest.clone(), verdict: verdict.only_if(!dense.holds) },
        ])
    }

    /// An internal failure keeps the nest, or is an error under `NESTWISE_STRICT`.
    fn decide(&self, nest: &Nest, threaded: bool) -> Result<Verdict> {
        if let Some(why) = repayment::why_not(nest, self.host).filter(|_| !self.eager) {
            return Ok(Verdict::Kept(why));
        }
        let knowledge = self.knowledge()?;
        let verdict = contain(|| match &self.forced {
            Some(recipe) => self.force(recipe, nest),
            None => self.consult(knowledge, nest),
        });
        match verdict.map_err(Refusal::Internal).flatten() {
            Ok(Verdict::Optimized(how)) if threaded && !self.eager && !how.has_threads() => Ok(
                Verdict::Kept("its OpenMP pragma runs it on threads, and the best recipe would not".into()),
            ),
            Ok(verdict) => Ok(verdict),
            Err(refusal @ Refusal::Internal(_)) if switched_on("NESTWISE_STRICT") => bail!("{refusal}"),
            Err(refusal) => Ok(Verdict::Kept(refusal.to_string())),
        }
    }

    pub fn features(&self, nest: &Nest) -> Result<Features, Refusal> {
        contain(|| self.features_with(nest, &OnceCell::new())).map_err(Refusal::Internal).flatten()
    }

    fn features_with(&self, nest: &Nest, analysis: &LazyAnalysis) -> Result<Features, Refusal> {
        let traits = self.cached(&("traits", nest), || Ok(analyse(nest, analysis)?.traits()))?;
        let features = Features::of(nest, &traits);
        Ok(if repayment::has_fixed_size(nest) { features.with_sizes(nest, &[]) } else { features })
    }

    fn consult(&self, knowledge: &Knowledge, nest: &Nest) -> Result<Verdict, Refusal> {
        let analysis = OnceCell::new();
        let target = self.targets[self.targets.len() - 1];
        let features = self.features_with(nest, &analysis)?;
        let query = &Query::ahead_of_time(nest.hash(), features, target.threads, CODE_VERSION);
        let request = Request { query, strategy: Strategy::Learned, seed: 0, eager: self.eager, tried: &[] };
        // With the advice in the key, no change of knowledge can meet a stale verdict.
        let advice = knowledge.candidates(query, request.strategy, request.seed);
        self.cached(&("verdict", nest, advice, &self.targets, self.eager), || {
            Ok(match choose(analyse(nest, &analysis)?, knowledge, &request, target)? {
                Decision::Transform(chosen) => self.complete(*chosen)?,
                Decision::Keep(advice) => Verdict::Kept(
                    match advice.map(|advice| advice.basis) {
                        Some(Basis::Measured) => NO_FASTER_RECIPE,
                        Some(Basis::Precedent) => "no legal recipe has made similar nests faster",
                        Some(Basis::Guess) | None => "no known recipe is both legal and promising",
                    }
                    .into(),
                ),
            })
        })
    }

    fn force(&self, recipe: &Recipe, nest: &Nest) -> Result<Verdict, Refusal> {
        let choice = Choice {
            recipe: Some(recipe.clone()),
            basis: Basis::Guess,
            speedup: None,
            precedents: Vec::new(),
        };
        self.realize(choice, recipe, nest)
    }

    fn realize(&self, choice: Choice, recipe: &Recipe, nest: &Nest) -> Result<Verdict, Refusal> {
        let plan = Analysis::new(nest)?.plan(recipe)?;
        let kernel = lower(&plan, self.targets[self.targets.len() - 1])?;
        self.complete(Chosen { choice, plan, kernel })
    }

    /// Adds the kernels for the narrower targets.
    fn complete(&self, Chosen { choice, plan, kernel }: Chosen) -> Result<Verdict, Refusal> {
        let narrower = self.targets.iter().filter(|target| target.isa < kernel.isa);
        let mut kernels = narrower.map(|&target| lower(&plan, target)).collect::<Result<Vec<_>, _>>()?;
        kernels.push(kernel);
        let has_effect = |step: &&Step| self.targets[0].threads || step.kind() != StepKind::Parallelize;
        let steps = plan.recipe().steps().iter().filter(has_effect).cloned().collect();
        let is_guess = !self.eager && choice.basis != Basis::Measured;
        let verdict = Verdict::Optimized(Box::new(Optimization {
            recipe: Recipe::new(steps).unwrap_or_default(),
            choice,
            guard: plan.guard().clone(),
            kernels,
            mappings: plan.mappings(),
            scratch_note: plan.scratch_note(),
        }));
        Ok(if is_guess { verdict.only_if(plan.suitable_sizes) } else { verdict })
    }

    fn cached<T>(&self, key: &impl Serialize, make: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal>
    where
        T: Serialize + serde::de::DeserializeOwned,
    {
        let key = Key::of(&("planner", key));
        self.cache.get(Shelf::Analyses, key).unwrap_or_else(|| {
            let made = make();
            self.cache.put(Shelf::Analyses, key, &made);
            made
        })
    }
}

/// A warm cache answers without isl.
type LazyAnalysis = OnceCell<Result<Analysis, Refusal>>;

fn analyse<'a>(nest: &Nest, analysis: &'a LazyAnalysis) -> Result<&'a Analysis, Refusal> {
    analysis.get_or_init(|| Analysis::new(nest)).as_ref().map_err(Refusal::clone)
}
