//! A nest that is compiled and run in its caller's own process, as the library and the Python package have it.
//!
//! This carries out what the controller decides. The caller checks the guard and runs the code.

mod compile;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use nestwise_ir::{Guard, Nest};
use nestwise_kb::Instance;
use nestwise_transforms::Refusal;

use self::compile::Compiler;
pub use self::compile::{Code, Workspace};
use crate::adaptive::standalone::{self, Job, Rate, Standalone};
use crate::cache::Cache;
use crate::contain;

#[derive(Clone)]
pub struct Settings {
    pub threads: Option<usize>,
    /// The first call of each class of sizes gets the knowledge base's advice, however small it is.
    pub eager: bool,
    /// The caller can do the work in another way, so guards may fail where that is as good.
    pub has_original: bool,
    pub record: bool,
    /// That may start threads of the database, which a forked child would wait for in vain.
    pub maintains_store: bool,
    pub home: Option<PathBuf>,
    pub cache: Cache,
    /// Tells this build of nestwise from others, where it is not the executable.
    pub build: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Refused(Refusal),
    #[error("internal failure: {0}")]
    Internal(String),
}

/// The variants of one nest. Several threads may use it at once.
pub struct Tiers {
    compiler: Compiler,
    plain: OnceLock<Arc<Code>>,
    state: Mutex<State>,
    /// A forked child leaves the recording to its parent.
    process: u32,
}

/// `None` stands for the untransformed loops, which are compiled only if they are needed.
type Candidate = Option<Arc<Code>>;

struct State {
    controller: Standalone<Candidate>,
    unrecorded: Vec<Instance>,
}

/// What one call is to run.
#[derive(Clone)]
pub struct Turn {
    pub code: Arc<Code>,
    pub threads: usize,
    chosen: standalone::Turn<Candidate>,
}

impl Tiers {
    pub fn new(
        nest: Arc<Nest>,
        name: &str,
        settings: Settings,
        shared: &Workspace,
    ) -> Result<Tiers, Failure> {
        let eager = settings.eager;
        let compiler = contained(|| Compiler::new(nest, name, settings, shared))?;
        let controller = Standalone::new(&compiler.nest, None, compiler.threads, eager);
        let state = Mutex::new(State { controller, unrecorded: Vec::new() });
        Ok(Tiers { compiler, plain: OnceLock::new(), state, process: std::process::id() })
    }

    /// What the guards of all variants include.
    pub fn guard(&self) -> &Guard {
        &self.compiler.guard
    }

    /// The code for when a turn's own guard fails, or it finds no scratch memory.
    pub fn plain(&self, shared: &Workspace) -> Result<Arc<Code>, Failure> {
        if let Some(plain) = self.plain.get() {
            return Ok(plain.clone());
        }
        let plain = contained(|| self.compiler.plain(shared))?;
        Ok(self.plain.get_or_init(|| Arc::new(plain)).clone())
    }

    /// Compiles first if that is due. Meanwhile other threads go on with what there is.
    pub fn turn(&self, frame: &[u64], shared: &Workspace) -> Result<Turn, Failure> {
        let nest = &self.compiler.nest;
        let work = nest.work(frame).max(1.0);
        let job = self.state().controller.order(nest, frame, work);
        job.inspect(|job| self.compile(job, frame, shared));
        let chosen = self.state().controller.turn(frame, work);
        let code = chosen.code.clone().map_or_else(|| self.plain(shared), Ok)?;
        Ok(Turn { code, threads: chosen.threads, chosen })
    }

    /// A failure costs only speed.
    fn compile(&self, job: &Job, frame: &[u64], shared: &Workspace) {
        let (start, compiler) = (Instant::now(), &self.compiler);
        let remembered = if job.is_first_advice() { compiler.remembered(job.class) } else { None };
        let build = || compiler.variant(job.generator, job.recipe.as_ref(), frame, &job.tried, shared);
        let code = remembered.or_else(|| {
            contained(build)
                .inspect_err(|error| tracing::warn!("a nest is not optimized further: {error}"))
                .ok()?
        });
        let built = code.and_then(|code| Some((code.recipe()?.clone(), Some(Arc::new(code)))));
        self.state().controller.install(job, built, start.elapsed().as_secs_f64());
    }

    /// Whether there are outcomes to record.
    pub fn observe(&self, turn: &Turn, seconds: f64) -> bool {
        let mut state = self.state();
        let rates = state.controller.observe(&turn.chosen, seconds);
        state.unrecorded.extend(rates.iter().filter_map(|rate| self.outcome(rate)));
        !state.unrecorded.is_empty()
    }

    /// Whether the next call of this size will get the same turn.
    pub fn is_settled(&self, turn: &Turn) -> bool {
        self.state().controller.is_settled(&turn.chosen)
    }

    fn outcome(&self, rate: &Rate<Candidate>) -> Option<Instance> {
        let code = rate.code.as_ref().or(self.plain.get())?;
        Some(self.compiler.outcome(code, &rate.parameters, rate.seconds))
    }

    pub fn record(&self) {
        let outcomes = std::mem::take(&mut self.state().unrecorded);
        if std::process::id() == self.process {
            self.compiler.record(&outcomes);
        }
    }

    /// Records all that has been measured, and leaves the fastest code for the next process.
    pub fn finish(&self) {
        let mut state = self.state();
        let rates = state.controller.remaining_rates();
        state.unrecorded.extend(rates.iter().filter_map(|rate| self.outcome(rate)));
        let leaders = state.controller.leaders();
        drop(state);
        for (class, code) in leaders {
            code.inspect(|code| self.compiler.remember(class, code));
        }
        self.record();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Tiers {
    fn drop(&mut self) {
        _ = contain(|| self.finish());
    }
}

impl Failure {
    fn internal(cause: impl ToString) -> Failure {
        Failure::Internal(cause.to_string())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        match refusal {
            Refusal::Internal(bug) => Failure::Internal(bug),
            other => Failure::Refused(other),
        }
    }
}

fn contained<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    contain(work).map_err(Failure::Internal)?
}
