//! The cost model. It answers three questions: whether a nest is worth analysing, how a recipe that was timed
//! elsewhere would do on it, and at which sizes a plan gains.

mod cycles;
mod screen;
mod sizes;
mod trivial;

pub(crate) use cycles::Cycles;
pub use screen::{Prediction, predict};
pub use sizes::suitable_sizes;
pub(crate) use trivial::has_fixed_size;
pub use trivial::{LEAST_WORK, rules_out};
