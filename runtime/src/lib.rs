//! Dispatch, tiers, threads, code cache and outcomes.
//!
//! Internal to nestwise: this API changes between releases.

pub mod adaptive;
mod aside;
mod build;
pub mod cache;
mod channel;
mod contain;
pub mod embedded;
pub mod encoding;
mod helper;
mod hooks;
pub mod pool;
pub mod processor;
pub mod profile;
pub mod verify;

pub use aside::aside;
pub use build::{Artifact, BuildError, Generator, HostCompiler};
pub use channel::Channel;
pub use contain::contain;
pub use hooks::Hooks;
