//! The helper process, which holds isl, the knowledge base and the host compiler, and its client.

mod order;
pub(crate) mod process;
mod service;

use std::collections::HashMap;

use nestwise_ir::Nest;
use serde::{Deserialize, Serialize};

pub(crate) use self::order::{Answer, CompileContext, Compiled, Measured, Order, Outcome, RecipeSource};
use self::process::Channel;
use crate::cache::Key;
use crate::encoding::{decode, encode};

#[derive(Serialize, Deserialize)]
enum Job {
    /// Opens the knowledge base ahead of need. No reply.
    Prepare,
    /// The reply is an [`Answer`].
    Compile(Nest, Order),
    /// Fills the cache for the next run, at idle priority. It is the last job, and has no reply.
    Later(Vec<(Nest, Order)>),
    /// Appends outcomes. The reply is an `Option<String>`, a warning.
    Record(Vec<Measured>),
}

/// Works on one order at a time.
pub(crate) struct Helper {
    /// `None` when it could not be started or is no longer reachable.
    channel: Option<Channel>,
    outstanding: Option<Key>,
    answers: HashMap<Key, Answer>,
}

impl Helper {
    /// Must be called while this process has one thread.
    pub(crate) fn start(context: &CompileContext) -> Helper {
        let channel = Channel::to_server(|channel| service::serve(context, channel));
        let channel = channel.inspect_err(|error| tracing::warn!("no nest can be compiled: {error}")).ok();
        Helper { channel, outstanding: None, answers: HashMap::new() }
    }

    pub(crate) fn prepare(&mut self) {
        self.send(&Job::Prepare);
    }

    /// Sends the order unless it is under way or another one is, and gives the answer once it has come.
    pub(crate) fn pursue(
        &mut self,
        key: Key,
        nest: impl FnOnce() -> Nest,
        order: &Order,
        wait: bool,
    ) -> Option<Answer> {
        self.collect(wait);
        if self.outstanding.is_none() && !self.answers.contains_key(&key) {
            self.send(&Job::Compile(nest(), order.clone()));
            self.outstanding = Some(key);
            self.collect(wait);
        }
        self.answers.remove(&key)
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.outstanding == Some(key) || self.answers.contains_key(&key)
    }

    pub(crate) fn leave_for_later(&mut self, orders: Vec<(Nest, Order)>) {
        if !orders.is_empty() {
            self.channel.iter().for_each(Channel::stop_receiving);
            self.send(&Job::Later(orders));
        }
    }

    /// Returns when the outcomes are on disk, with a warning if they are not.
    pub(crate) fn record(&mut self, outcomes: Vec<Measured>) -> Option<String> {
        self.collect(true);
        self.send(&Job::Record(outcomes));
        decode(&self.channel.as_ref()?.receive().ok()?)?
    }

    fn send(&mut self, job: &Job) {
        self.channel.take_if(|channel| channel.send(&encode(job)).is_err());
    }

    fn collect(&mut self, wait: bool) {
        let is_ready = || self.channel.as_ref().is_none_or(Channel::is_ready);
        let Some(key) = self.outstanding.take_if(|_| wait || is_ready()) else { return };
        let outcome = match self.channel.as_ref().map(Channel::receive) {
            Some(Ok(reply)) => decode(&reply).ok_or(Outcome::Failed("the helper process crashed".into())),
            _ => {
                self.channel = None;
                Err(Outcome::Unanswered)
            }
        };
        self.answers.insert(key, outcome.unwrap_or_else(Answer::from));
    }
}
