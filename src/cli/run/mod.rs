//! `nestwise run` and `nestwise cache`.
