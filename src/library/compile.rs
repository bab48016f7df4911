//! From a kernel's nest to loaded code, and from its times to the knowledge base.

use std::sync::Arc;

use nestwise_compiler::lower::{CODE_VERSION, lower};
use nestwise_compiler::{Backend, Isa, Loaded, Target, host, lir};
use nestwise_features::Features;
use nestwise_ir::{Guard, Nest};
use nestwise_kb::{Conditions, Instance, Knowledge, Origin, Query, Scope, Store, Strategy, Subject};
use nestwise_runtime::{Decision, Generator, Request, choose, pool, recorded_as};
use nestwise_transforms::{Analysis, Recipe};

use super::{Error, Options, Status};

pub struct Compiler {
    pub nest: Arc<Nest>,
    pub threads: usize,
    subject: Subject,
    options: Options,
}

/// One variant of a nest.
pub struct Code {
    nest: Arc<Nest>,
    loaded: Loaded,
    pub generator: Generator,
    /// `None` for the untransformed loops.
    pub recipe: Option<Recipe>,
}

impl Compiler {
    /// Also gives the guard of all variants, and the untransformed one.
    pub fn new(nest: Arc<Nest>, name: &str, options: Options) -> Result<(Compiler, Guard, Code), Error> {
        let analysis = Analysis::for_all_sizes(&nest).map_err(Error::refused)?;
        let subject = Subject::new(&nest, Features::of(&nest, &analysis.traits()), name);
        let threads = options.threads.unwrap_or_else(pool::default_threads);
        let compiler = Compiler { nest, threads, subject, options };
        let plan = analysis.plan(&Recipe::default()).map_err(Error::refused)?;
        let kernel = lower(&plan, Target::native(Isa::Baseline, false)).map_err(Error::refused)?;
        let plain = compiler.load(&kernel, Backend::Cranelift.into(), None)?;
        Ok((compiler, analysis.guard(), plain))
    }

    /// The knowledge base's best recipe for this frame that is not among `tried`, if one is left.
    pub fn next_choice(
        &self,
        generator: Generator,
        frame: &[u64],
        tried: &[Recipe],
    ) -> Result<Option<Code>, Error> {
        let analysis = Analysis::for_all_sizes(&self.nest).map_err(Error::refused)?;
        let features = self.subject.features.with_sizes(&self.nest, frame);
        let mut query = Query::new(self.subject.nest, features, self.threads as u32, CODE_VERSION);
        query.backend = recorded_as(Some(generator.backend()));
        // Precedents keep the original when a C compiler's code is as good, and there is none here.
        let request = Request { query: &query, strategy: Strategy::Learned, seed: 0, eager: true, tried };
        match choose(&analysis, &self.knowledge(), &request, self.target(generator))
            .map_err(Error::refused)?
        {
            Decision::Transform(chosen) => {
                self.load(&chosen.kernel, generator, Some(chosen.plan.recipe().clone())).map(Some)
            }
            Decision::Keep(_) => Ok(None),
        }
    }

    pub fn with_recipe(&self, generator: Generator, recipe: &Recipe) -> Result<Code, Error> {
        let analysis = Analysis::for_all_sizes(&self.nest).map_err(Error::refused)?;
        let plan = analysis.plan(recipe).map_err(Error::refused)?;
        let kernel = lower(&plan, self.target(generator)).map_err(Error::refused)?;
        self.load(&kernel, generator, Some(recipe.clone()))
    }

    fn target(&self, generator: Generator) -> Target {
        Target::native(generator.backend().isa(Isa::detect()).unwrap_or(Isa::Baseline), self.threads > 1)
    }

    fn load(
        &self,
        kernel: &lir::Kernel,
        generator: Generator,
        recipe: Option<Recipe>,
    ) -> Result<Code, Error> {
        let artifact = generator.generate(kernel, None).map_err(Error::internal)?;
        let loaded = artifact.load(&self.subject.program).map_err(Error::internal)?;
        Ok(Code { nest: self.nest.clone(), loaded, generator, recipe })
    }

    fn store(&self) -> Result<Store, nestwise_kb::Error> {
        self.options.home.as_ref().map_or_else(Store::home, |home| Ok(Store::at(home)))
    }

    fn knowledge(&self) -> Knowledge {
        let opened = match &self.options.home {
            Some(home) => Ok(Store::at(home).knowledge(Scope::Everything)),
            None => Knowledge::open(Scope::Everything),
        };
        let knowledge =
            opened.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_else(|_| Knowledge::built_in());
        knowledge.warning().inspect(|warning| tracing::warn!("{warning}"));
        knowledge
    }

    /// `frame` is that of any call in the size class.
    pub fn outcome(&self, code: &Code, frame: &[u64], seconds_per_work: f64) -> Instance {
        let subject =
            Subject { features: self.subject.features.with_sizes(&self.nest, frame), ..self.subject.clone() };
        let conditions =
            Conditions::here(self.threads as u32, recorded_as(Some(code.generator.backend())), CODE_VERSION);
        let work = self.nest.work(frame);
        Instance::new(&subject, &conditions, Origin::Run, code.recipe.clone(), seconds_per_work * work, work)
    }

    pub fn record(&self, outcomes: &[Instance]) {
        if self.options.record
            && !outcomes.is_empty()
            && let Err(error) =
                self.store().and_then(|store| store.append(outcomes).and_then(|()| store.maintain()))
        {
            tracing::warn!("the times of `{}` are not recorded: {error}", self.subject.program);
        }
    }
}

impl Code {
    pub fn is_of(&self, nest: &Arc<Nest>) -> bool {
        Arc::ptr_eq(&self.nest, nest)
    }

    pub fn entry(&self) -> host::Code {
        self.loaded.entry()
    }

    pub fn status(&self) -> Status {
        Status {
            backend: self.generator.backend().name(),
            recipe: self.recipe.as_ref().map(Recipe::to_string),
        }
    }
}
