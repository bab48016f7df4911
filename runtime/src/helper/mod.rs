//! The helper process, which holds isl, the knowledge base and the host compiler, and its client.

mod order;
pub(crate) mod process;
mod service;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use nestwise_ir::Nest;
use serde::{Deserialize, Serialize};

pub(crate) use self::order::{Answer, CompileContext, Compiled, Measured, Order, Outcome, RecipeSource};
use self::process::Connection;
use crate::cache::Key;

#[derive(Serialize, Deserialize)]
enum Job {
    /// Opens the knowledge base and plans these nests ahead of need, until the next job comes. No reply.
    Prepare(Vec<Nest>),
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
    connection: Option<Connection>,
    outstanding: Option<Key>,
    answers: HashMap<Key, Answer>,
}

impl Helper {
    /// Must be called while this process has one thread.
    pub(crate) fn start(context: &CompileContext) -> Helper {
        let connection = Connection::to_server(|connection| service::serve(context, connection));
        let connection =
            connection.inspect_err(|error| tracing::warn!("no nest can be compiled: {error}")).ok();
        Helper { connection, outstanding: None, answers: HashMap::new() }
    }

    pub(crate) fn prepare(&mut self, nests: Vec<Nest>) {
        self.send(&Job::Prepare(nests));
    }

    pub(crate) fn stop_preparing(&mut self) {
        self.prepare(Vec::new());
    }

    pub(crate) fn dismiss(self) {
        self.connection.into_iter().for_each(Connection::dismiss);
    }

    /// Sends the order unless it is under way or another one is, and gives the answer once it has come.
    /// It waits for at most `patience` seconds.
    pub(crate) fn pursue(
        &mut self,
        key: Key,
        nest: impl FnOnce() -> Nest,
        order: &Order,
        patience: f64,
    ) -> Option<Answer> {
        let began = Instant::now();
        self.collect(patience);
        if self.outstanding.is_none() && !self.answers.contains_key(&key) {
            self.send(&Job::Compile(nest(), order.clone()));
            self.outstanding = Some(key);
            self.collect((patience - began.elapsed().as_secs_f64()).max(0.0));
        }
        self.answers.remove(&key)
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.outstanding == Some(key) || self.answers.contains_key(&key)
    }

    pub(crate) fn leave_for_later(&mut self, orders: Vec<(Nest, Order)>) {
        if !orders.is_empty() {
            self.connection.iter().for_each(Connection::stop_receiving);
            self.send(&Job::Later(orders));
        }
    }

    /// Returns when the outcomes are on disk, with a warning if they are not.
    pub(crate) fn record(&mut self, outcomes: Vec<Measured>) -> Option<String> {
        self.collect(f64::INFINITY);
        self.send(&Job::Record(outcomes));
        self.connection.as_ref()?.channel().ok()?.receive().ok()?
    }

    fn send(&mut self, job: &Job) {
        self.connection
            .take_if(|connection| connection.channel().and_then(|channel| channel.send(job)).is_err());
    }

    fn collect(&mut self, patience: f64) {
        let is_ready = |connection: &Connection| match Duration::try_from_secs_f64(patience) {
            Ok(patience) => connection.is_ready_within(patience),
            Err(_) => true,
        };
        let Some(key) = self.outstanding.take_if(|_| self.connection.as_ref().is_none_or(is_ready)) else {
            return;
        };
        let outcome = match self.connection.as_ref().map(|connection| connection.channel()?.receive()) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                Err(Outcome::Failed("the helper process crashed".into()))
            }
            _ => {
                self.connection = None;
                Err(Outcome::Unanswered)
            }
        };
        self.answers.insert(key, outcome.unwrap_or_else(Answer::from));
    }
}
