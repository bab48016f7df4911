//! What is particular to C: its syntax, its meaning, and the C that enters a nest.

mod emit;
pub mod function;
mod inline_hint;
mod liveness;
mod model;
mod patch;
mod resume;
mod share;
mod sites;
pub mod syntax;
pub mod unit;
