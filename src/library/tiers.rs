//! Carrying out what the controller decides for a kernel: compiling, running and recording its variants.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use nestwise_ir::{Guard, Nest};
use nestwise_runtime::adaptive::standalone::{Job, Rate, Standalone};
use nestwise_runtime::contain;

use super::checked::Call;
use super::compile::{Code, Compiler};
use super::{Error, Options, Status};

pub struct Tiers {
    compiler: Compiler,
    plain: Arc<Code>,
    state: Mutex<State>,
}

struct State {
    controller: Standalone<Arc<Code>>,
    latest: Arc<Code>,
}

impl Tiers {
    pub fn new(nest: Arc<Nest>, name: &str, options: Options) -> Result<(Tiers, Guard), Error> {
        let eager = options.eager;
        let (compiler, guard, plain) = Compiler::new(nest, name, options)?;
        let plain = Arc::new(plain);
        let controller = Standalone::new(&compiler.nest, plain.clone(), compiler.threads, eager);
        let state = Mutex::new(State { controller, latest: plain.clone() });
        Ok((Tiers { compiler, plain, state }, guard))
    }

    pub fn status(&self) -> Status {
        self.state().latest.status()
    }

    pub fn run(&self, call: &mut Call) -> Result<(), Error> {
        let nest = &self.compiler.nest;
        let work = nest.work(call.frame()).max(1.0);
        let job = self.state().controller.order(nest, call.frame(), work);
        job.inspect(|job| self.compile(job, call.frame()));

        let turn = self.state().controller.turn(call.frame(), work);
        let start = Instant::now();
        if !call.run(&turn.code, turn.threads) {
            // A recipe may limit the strides, or want far more scratch memory than the loops themselves.
            self.state().latest = self.plain.clone();
            return if call.run(&self.plain, 1) { Ok(()) } else { Err(Error::OutOfMemory) };
        }
        let seconds = start.elapsed().as_secs_f64();
        let rates = self.state().controller.observe(&turn, seconds);
        self.state().latest = turn.code;
        self.record(&rates);
        Ok(())
    }

    /// Other threads go on with what there is, and a failure costs only speed.
    fn compile(&self, job: &Job, frame: &[u64]) {
        let start = Instant::now();
        let compiled =
            contain(|| self.compiler.variant(job.generator, job.recipe.as_ref(), frame, &job.tried));
        let code = compiled.map_err(Error::Internal).flatten().unwrap_or_else(|error| {
            tracing::warn!("a kernel is not optimized further: {error}");
            None
        });
        let built = code.and_then(|code| Some((code.recipe.clone()?, Arc::new(code))));
        self.state().controller.install(job, built, start.elapsed().as_secs_f64());
    }

    fn record(&self, rates: &[Rate<Arc<Code>>]) {
        let outcome =
            |rate: &Rate<Arc<Code>>| self.compiler.outcome(&rate.code, &rate.parameters, rate.seconds);
        self.compiler.record(&rates.iter().map(outcome).collect::<Vec<_>>());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Tiers {
    fn drop(&mut self) {
        let rates = self.state().controller.remaining_rates();
        self.record(&rates);
    }
}
