//! `nestwise run` and `nestwise cache`.

pub mod program;
