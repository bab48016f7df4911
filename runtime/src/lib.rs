//! Dispatch, tiers, threads, code cache and outcomes.
//!
//! Internal to nestwise: this API changes between releases.

pub mod pool;
