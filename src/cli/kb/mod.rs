//! `nestwise kb`.
