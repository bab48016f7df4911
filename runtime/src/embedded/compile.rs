//! From a nest to loaded code, and from its times to the knowledge base.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, OnceLock};

use nestwise_compiler::lower::CODE_VERSION;
use nestwise_compiler::{Backend, Isa, Loaded, host};
use nestwise_features::Features;
use nestwise_ir::{Guard, Nest};
use nestwise_kb::{Basis, Conditions, Instance, Knowledge, Origin, Scope, Store, Subject};
use nestwise_optimizer::{
    Advice, AnalysedNest, Kept, Optimization, Recipes, Situation, optimize, recorded_as,
};
use nestwise_transforms::{Recipe, Traits};
use serde::{Deserialize, Serialize};

use super::{Failure, Settings};
use crate::adaptive::knowledge_revision;
use crate::cache::{Key, Shelf};
use crate::{Artifact, Generator, contain, pool, processor};

/// For a caller that would otherwise go on at once. Later trials look further.
const FIRST_ENTRIES: f64 = 30.0;

/// What the compiles of one call share. It cannot move between threads.
#[derive(Default)]
pub struct Workspace {
    knowledge: Arc<OnceLock<Knowledge>>,
    analysed: RefCell<HashMap<u128, Rc<AnalysedNest>>>,
}

pub(super) struct Compiler {
    pub nest: Arc<Nest>,
    pub threads: usize,
    /// What the guards of all variants include.
    pub guard: Guard,
    hash: u128,
    subject: Subject,
    settings: Settings,
}

/// One variant of a nest.
pub struct Code {
    nest: Arc<Nest>,
    loaded: Loaded,
    pub(super) stored: Stored,
}

/// All of a variant that the cache keeps.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    artifact: Artifact,
    /// Its own, where that asks more of the sizes than the guard of all variants does.
    guard: Option<Guard>,
    generator: Generator,
    /// `None` for the untransformed loops.
    recipe: Option<Recipe>,
    basis: Basis,
}

impl Compiler {
    pub fn new(
        nest: Arc<Nest>,
        name: &str,
        settings: Settings,
        shared: &Workspace,
    ) -> Result<Compiler, Failure> {
        let hash = nest.hash();
        let key = Key::of(&(hash, &settings.build));
        let (guard, traits): (Guard, Traits) = match settings.cache.get(Shelf::Analyses, key) {
            Some(known) => known,
            None => {
                let analysed = shared.analysed(hash, &nest, settings.has_original);
                let analysis = std::thread::scope(|scope| {
                    let (knowledge, settings) = (&shared.knowledge, &settings);
                    if settings.eager && knowledge.get().is_none() {
                        // It will be needed next. Without a thread, it is opened then.
                        let open = move || contain(|| knowledge.get_or_init(|| open_knowledge(settings)));
                        _ = std::thread::Builder::new().spawn_scoped(scope, open);
                    }
                    analysed.analysis()
                })?;
                let found = (analysis.guard(), analysis.traits());
                settings.cache.put(Shelf::Analyses, key, &found);
                found
            }
        };
        let subject = Subject::new(&nest, Features::of(&nest, &traits), name);
        let threads = settings.threads.unwrap_or_else(pool::default_threads);
        Ok(Compiler { nest, threads, guard, hash, subject, settings })
    }

    /// The untransformed loops, with no bound on their scratch memory.
    pub fn plain(&self, shared: &Workspace) -> Result<Code, Failure> {
        let unchanged = Recipe::default();
        let situation =
            Situation::in_process(Backend::Cranelift, Isa::Baseline, 1, Recipes::Given(&unchanged));
        let analysed = match self.settings.has_original {
            true => Rc::new(AnalysedNest::for_all_sizes(Nest::clone(&self.nest))),
            false => shared.analysed(self.hash, &self.nest, false),
        };
        let how = optimized(&analysed, &situation)?;
        let how = how.ok_or_else(|| Failure::internal("the untransformed loops have no code"))?;
        self.load(Stored { recipe: None, ..self.generate(how, Backend::Cranelift.into())? })
    }

    /// With `recipe`, or else with the knowledge base's best for this frame that is not among `tried`, if one is left.
    pub fn variant(
        &self,
        generator: Generator,
        recipe: Option<&Recipe>,
        frame: &[u64],
        tried: &[Recipe],
        shared: &Workspace,
    ) -> Result<Option<Code>, Failure> {
        let knowledge;
        let recipes = match recipe {
            Some(recipe) => Recipes::Given(recipe),
            None => {
                knowledge = shared.knowledge.get_or_init(|| open_knowledge(&self.settings));
                // Precedents keep the original when a C compiler's code is as good, and there is none here.
                Recipes::Advised(Advice::learned(&knowledge, true))
            }
        };
        let situation = Situation {
            sizes: Some(frame),
            repaid_within: (self.settings.has_original && tried.is_empty()).then_some(FIRST_ENTRIES),
            is_tried: &|recipe: &Recipe| tried.contains(recipe),
            ..Situation::in_process(generator.backend(), Isa::detect(), self.threads, recipes)
        };
        let analysed = shared.analysed(self.hash, &self.nest, self.settings.has_original);
        optimized(&analysed, &situation)?.map(|how| self.load(self.generate(how, generator)?)).transpose()
    }

    fn generate(&self, how: Optimization, generator: Generator) -> Result<Stored, Failure> {
        let artifact = generator.generate(how.widest_kernel(), None).map_err(Failure::internal)?;
        let guard = (how.guard.condition != self.guard.condition).then_some(how.guard);
        Ok(Stored { artifact, guard, generator, recipe: Some(how.recipe), basis: how.choice.basis })
    }

    fn load(&self, stored: Stored) -> Result<Code, Failure> {
        let loaded = stored.artifact.load(&self.subject.program).map_err(Failure::internal)?;
        Ok(Code { nest: self.nest.clone(), loaded, stored })
    }

    /// The fastest code that an earlier process had for this class of sizes.
    pub fn remembered(&self, class: u8) -> Option<Code> {
        self.settings.cache.folder()?;
        self.load(self.settings.cache.get(Shelf::Code, self.key_of(class))?).ok()
    }

    pub fn remember(&self, class: u8, code: &Code) {
        if self.settings.cache.folder().is_some() {
            self.settings.cache.put(Shelf::Code, self.key_of(class), &code.stored);
        }
    }

    fn key_of(&self, class: u8) -> Key {
        let machine = (self.threads, Isa::detect(), processor::description());
        Key::of(&(self.hash, class, &self.settings.build, machine, knowledge_revision()))
    }

    fn store(&self) -> Result<Store, nestwise_kb::Error> {
        self.settings.home.as_ref().map_or_else(Store::home, |home| Ok(Store::at(home)))
    }

    /// `frame` is that of any call in the size class.
    pub fn outcome(&self, code: &Code, frame: &[u64], seconds_per_work: f64) -> Instance {
        let subject =
            Subject { features: self.subject.features.with_sizes(&self.nest, frame), ..self.subject.clone() };
        let conditions =
            Conditions::here(self.threads as u32, recorded_as(Some(code.backend())), CODE_VERSION);
        let work = self.nest.work(frame);
        Instance::new(
            &subject,
            &conditions,
            Origin::Run,
            code.recipe().cloned(),
            seconds_per_work * work,
            work,
        )
    }

    pub fn record(&self, outcomes: &[Instance]) {
        if self.settings.record
            && !outcomes.is_empty()
            && let Err(error) = self.store().and_then(|store| {
                store.append(outcomes)?;
                if self.settings.maintains_store { store.maintain() } else { Ok(()) }
            })
        {
            tracing::warn!("the times of `{}` are not recorded: {error}", self.subject.program);
        }
    }
}

fn open_knowledge(settings: &Settings) -> Knowledge {
    let opened = match &settings.home {
        Some(home) => Ok(Store::at(home).knowledge(Scope::Everything)),
        None => Knowledge::open(Scope::Everything),
    };
    let knowledge =
        opened.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_else(|_| Knowledge::built_in());
    knowledge.warning().inspect(|warning| tracing::warn!("{warning}"));
    knowledge
}

fn optimized(nest: &AnalysedNest, situation: &Situation) -> Result<Option<Optimization>, Failure> {
    match optimize(nest, situation)?.into_result() {
        Ok(optimization) => Ok(Some(optimization)),
        Err(Kept::Refused(refusal)) => Err(refusal.into()),
        Err(_) => Ok(None),
    }
}

impl Workspace {
    /// One that opens the knowledge only if no other of its kind has, and keeps it until the process ends.
    pub fn with_lasting_knowledge() -> Workspace {
        static KNOWLEDGE: LazyLock<Arc<OnceLock<Knowledge>>> = LazyLock::new(Arc::default);
        Workspace { knowledge: KNOWLEDGE.clone(), analysed: RefCell::default() }
    }

    fn analysed(&self, hash: u128, nest: &Nest, has_original: bool) -> Rc<AnalysedNest> {
        let analyse = if has_original { AnalysedNest::new } else { AnalysedNest::for_all_sizes };
        self.analysed.borrow_mut().entry(hash).or_insert_with(|| analyse(nest.clone()).into()).clone()
    }
}

impl Code {
    pub fn is_of(&self, nest: &Arc<Nest>) -> bool {
        Arc::ptr_eq(&self.nest, nest)
    }

    pub fn entry(&self) -> host::Code {
        self.loaded.entry()
    }

    /// What must pass besides the guard of all variants.
    pub fn own_guard(&self) -> Option<&Guard> {
        self.stored.guard.as_ref()
    }

    pub fn backend(&self) -> Backend {
        self.stored.generator.backend()
    }

    /// `None` for the untransformed loops.
    pub fn recipe(&self) -> Option<&Recipe> {
        self.stored.recipe.as_ref()
    }

    pub fn basis(&self) -> Basis {
        self.stored.basis
    }
}
