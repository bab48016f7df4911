//! From a kernel's nest to loaded code, and from its times to the knowledge base.

use std::cell::LazyCell;
use std::sync::Arc;

use nestwise_compiler::lower::CODE_VERSION;
use nestwise_compiler::{Backend, Isa, Loaded, host};
use nestwise_ir::{Guard, Nest};
use nestwise_kb::{Conditions, Instance, Knowledge, Origin, Scope, Store, Subject};
use nestwise_optimizer::{Advice, AnalysedNest, Kept, Recipes, Situation, optimize, recorded_as};
use nestwise_runtime::{Generator, pool};
use nestwise_transforms::Recipe;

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
    /// Its own, where that asks more of the sizes than the guard of all variants does.
    pub guard: Option<Guard>,
    pub generator: Generator,
    /// `None` for the untransformed loops.
    pub recipe: Option<Recipe>,
}

impl Compiler {
    /// Also gives the guard of all variants, and the untransformed one.
    pub fn new(nest: Arc<Nest>, name: &str, options: Options) -> Result<(Compiler, Guard, Code), Error> {
        let analysed = AnalysedNest::for_all_sizes(Nest::clone(&nest));
        let guard = analysed.analysis().map_err(Error::refused)?.guard();
        let subject = Subject::new(&nest, analysed.features(None).map_err(Error::refused)?, name);
        let threads = options.threads.unwrap_or_else(pool::default_threads);
        let compiler = Compiler { nest, threads, subject, options };
        let unchanged = Recipe::default();
        let situation =
            Situation::in_process(Backend::Cranelift, Isa::Baseline, 1, Recipes::Given(&unchanged));
        let plain = compiler.compile(&analysed, &situation, Backend::Cranelift.into())?;
        let plain = plain.ok_or_else(|| Error::internal("the untransformed loops have no code"))?;
        Ok((compiler, guard, Code { recipe: None, ..plain }))
    }

    /// With `recipe`, or else with the knowledge base's best for this frame that is not among `tried`, if one is left.
    pub fn variant(
        &self,
        generator: Generator,
        recipe: Option<&Recipe>,
        frame: &[u64],
        tried: &[Recipe],
    ) -> Result<Option<Code>, Error> {
        let knowledge = LazyCell::new(|| self.knowledge());
        // Precedents keep the original when a C compiler's code is as good, and there is none here.
        let recipes = recipe.map_or(Recipes::Advised(Advice::learned(&knowledge, true)), Recipes::Given);
        let situation = Situation {
            sizes: Some(frame),
            is_tried: &|recipe: &Recipe| tried.contains(recipe),
            ..Situation::in_process(generator.backend(), Isa::detect(), self.threads, recipes)
        };
        self.compile(&AnalysedNest::for_all_sizes(Nest::clone(&self.nest)), &situation, generator)
    }

    fn compile(
        &self,
        nest: &AnalysedNest,
        situation: &Situation,
        generator: Generator,
    ) -> Result<Option<Code>, Error> {
        let how = match optimize(nest, situation).map_err(Error::refused)?.into_result() {
            Ok(optimization) => optimization,
            Err(Kept::Refused(refusal)) => return Err(Error::refused(refusal)),
            Err(_) => return Ok(None),
        };
        let artifact = generator.generate(how.widest_kernel(), None).map_err(Error::internal)?;
        let loaded = artifact.load(&self.subject.program).map_err(Error::internal)?;
        let shared = nest.analysis().map_err(Error::refused)?.guard();
        let guard = (how.guard.condition != shared.condition).then_some(how.guard);
        Ok(Some(Code { nest: self.nest.clone(), loaded, guard, generator, recipe: Some(how.recipe) }))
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
