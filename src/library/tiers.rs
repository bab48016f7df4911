//! Running a kernel's calls on the code that the runtime chooses.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use nestwise_ir::{Guard, Nest};
use nestwise_runtime::embedded::{self, Code, Workspace};
use nestwise_transforms::Recipe;

use super::checked::Call;
use super::{Error, Options, Status};

pub struct Tiers {
    variants: embedded::Tiers,
    plain: Arc<Code>,
    latest: Mutex<Arc<Code>>,
}

impl Tiers {
    pub fn new(nest: Arc<Nest>, name: &str, options: Options) -> Result<(Tiers, Guard), Error> {
        let shared = Workspace::default();
        let variants =
            embedded::Tiers::new(nest, name, options.settings(), &shared).map_err(Error::failed)?;
        let (plain, guard) = (variants.plain(&shared).map_err(Error::failed)?, variants.guard().clone());
        Ok((Tiers { variants, latest: Mutex::new(plain.clone()), plain }, guard))
    }

    pub fn status(&self) -> Status {
        let latest = self.latest();
        Status { backend: latest.backend().name(), recipe: latest.recipe().map(Recipe::to_string) }
    }

    pub fn run(&self, call: &mut Call) -> Result<(), Error> {
        let turn = self.variants.turn(call.frame(), &Workspace::default()).map_err(Error::failed)?;
        let start = Instant::now();
        if !call.run(&turn.code, turn.threads) {
            // A recipe may limit the strides, or want far more scratch memory than the loops themselves.
            *self.latest() = self.plain.clone();
            return if call.run(&self.plain, 1) { Ok(()) } else { Err(Error::OutOfMemory) };
        }
        if self.variants.observe(&turn, start.elapsed().as_secs_f64()) {
            self.variants.record();
        }
        *self.latest() = turn.code;
        Ok(())
    }

    fn latest(&self) -> MutexGuard<'_, Arc<Code>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
