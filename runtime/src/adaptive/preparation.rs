//! What a run does before its program is loaded.

use std::cmp::Reverse;

use nestwise_ir::Nest;

use super::history::History;
use super::{Policy, Subject, knowledge_revision};
use crate::cache::{Cache, Key, Shelf};
use crate::helper::{CompileContext, Helper};
use crate::profile::Profile;

const MOST_PREPARED_NESTS: usize = 4;
/// In [`Profile::size`]. An entry of another nest would have to wait for a larger one.
const LARGEST_PREPARED_NEST: f64 = 100.0;

/// The helpers of a run that has yet to begin. They can work while its program is being built.
pub struct Preparation {
    pub(super) policy: Policy,
    pub(super) context: CompileContext,
    pub(super) revision: u64,
    pub(super) history_key: Key,
    pub(super) stored: Option<History>,
    pub(super) urgent: Helper,
    pub(super) background: Helper,
}

impl Preparation {
    /// Must be called while this process has one thread, and before the program is loaded. The deepest of `nests` are
    /// analysed until the program starts, so that a first entry finds its plans made.
    pub fn new(policy: Policy, subject: Subject, cache: Cache, nests: &[&Nest]) -> Preparation {
        let Policy { eager, strategy, seed, backend, threads, verify, .. } = policy;
        let history_key =
            Key::of(&(subject.identity, eager, strategy, seed, &policy.recipe, backend, threads, verify));
        let revision = knowledge_revision();
        let stored: Option<History> = cache.get(Shelf::Histories, history_key);
        let context = CompileContext {
            cache,
            isa: subject.isa,
            host: subject.host,
            threads,
            strategy,
            seed,
            host_compiler: subject.host_compiler,
            host_compiler_version: subject.host_compiler_version,
            advice_key: Key::of(&(history_key, revision)),
        };
        let (mut urgent, background) = (Helper::start(&context), Helper::start(&context));
        if stored.is_none() && policy.recipe.is_none() {
            let is_promising =
                |nest: &&Nest| nest.depth() > 1 && Profile::size(nest) <= LARGEST_PREPARED_NEST;
            let mut promising: Vec<&Nest> = nests.iter().copied().filter(is_promising).collect();
            promising.sort_by_cached_key(|nest| Reverse((nest.depth(), Profile::size(nest) as u64)));
            urgent.prepare(promising.into_iter().take(MOST_PREPARED_NESTS).cloned().collect());
        }
        Preparation { policy, context, revision, history_key, stored, urgent, background }
    }

    /// For a program that turns out to need an executable of its own.
    pub fn abandon(self) {
        self.urgent.dismiss();
        self.background.dismiss();
    }
}
