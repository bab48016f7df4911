//! The first code of a region's nests, compiled side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use nestwise_runtime::embedded::{Failure, Settings, Tiers, Workspace};
use nestwise_runtime::pool;

use crate::admission::Step;
use crate::binding::Argument;

/// Python's threads may have far less than analysis needs.
const STACK_BYTES: usize = 16 << 20;

/// An entry for each step, which is empty unless that is a nest.
pub fn compile(
    name: &str,
    steps: &[Step],
    arguments: &[Argument],
    settings: &Settings,
) -> Result<Vec<Option<Tiers>>, Failure> {
    let (next, results) = (AtomicUsize::new(0), steps.iter().map(|_| OnceLock::new()).collect::<Vec<_>>());
    let work = || {
        let shared = Workspace::with_lasting_knowledge();
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < steps.len());
        while let Some(at) = claim() {
            let Step::Nest(binding) = &steps[at] else { continue };
            results[at].get_or_init(|| {
                let tiers = Tiers::new(binding.nest.clone(), name, settings.clone(), &shared)?;
                binding.frame(arguments).map(|frame| tiers.turn(&frame, &shared)).transpose()?;
                Ok(tiers)
            });
        }
    };
    let count = settings.threads.unwrap_or_else(pool::default_threads).min(steps.len());
    thread::scope(|scope| {
        let start =
            |_: &usize| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).is_ok();
        if (0..count).filter(start).count() == 0 {
            work();
        }
    });
    results.into_iter().map(|result| result.into_inner().transpose()).collect()
}
