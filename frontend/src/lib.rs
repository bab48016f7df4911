//! Source in, nests out. `build` is what any language needs, and `c` is what is particular to C.
//!
//! Internal to nestwise: this API changes between releases.

mod api;
mod arithmetic;
mod build;
mod c;
mod limits;

pub use api::{Additions, Declined, Family, Hookup, Options, Site};
pub use c::function::{Frame, Function, Parameter, ParameterKind, parse_function};
pub use c::syntax::lexer::may_have_loops;
pub use c::unit::Unit;
