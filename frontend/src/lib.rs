//! C in: nests out, and the host file rewritten to call them.
//!
//! Internal to nestwise: this API changes between releases.

mod api;
mod function;
mod unit;

pub use api::{Declined, Hookup, Options, Site};
pub use function::{Frame, Function, Parameter, ParameterKind, parse_function};
pub use unit::Unit;
