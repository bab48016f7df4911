//! Dispatch, tiers, threads, code cache and outcomes.
//!
//! Internal to nestwise: this API changes between releases.

mod build;
pub mod cache;
mod contain;
mod encoding;
mod hooks;
pub mod pool;
pub mod profile;

pub use build::{Artifact, BuildError, Generator, HostCompiler};
pub use contain::contain;
pub use hooks::Hooks;
