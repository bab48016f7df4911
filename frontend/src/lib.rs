//! C in: nests out, and the host file rewritten to call them.
//!
//! Internal to nestwise: this API changes between releases.

mod api;
mod arithmetic;
mod emit;
mod entry;
mod function;
mod limits;
mod liveness;
mod model;
mod sites;
mod syntax;
mod unit;

pub use api::{Declined, Family, Hookup, Options, Site};
pub use function::{Frame, Function, Parameter, ParameterKind, parse_function};
pub use unit::Unit;
