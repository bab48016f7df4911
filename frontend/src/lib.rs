//! C in: nests out, and the host file rewritten to call them.
//!
//! Internal to nestwise: this API changes between releases.

mod api;

pub use api::{Declined, Hookup, Options, Site};
