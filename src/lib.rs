//! A loop optimizer for numerical C.

#[doc(hidden)]
pub mod cli;
