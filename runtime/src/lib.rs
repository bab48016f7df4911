//! Dispatch, tiers, threads, code cache and outcomes.
//!
//! Internal to nestwise: this API changes between releases.

pub mod cache;
mod contain;
mod encoding;
mod hooks;
pub mod pool;

pub use contain::contain;
pub use hooks::Hooks;
