//! Lowering to one vector loop IR, and the thin back ends that print it.
//!
//! Internal to nestwise: this API changes between releases.

pub mod host;
pub mod lir;
pub mod lower;
mod target;

pub use target::{Isa, Target};
