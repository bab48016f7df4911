//! A parser for preprocessed C. It reads the declarations of the whole file, but only the bodies of
//! functions that have loops and of the small functions that those call.
//!
//! The host compiler reports errors, so this parser only has to notice when it is lost. Then it skips the
//! declaration, and gives up any function that mentions a name it does not know.

pub mod ast;
mod attributes;
mod declarations;
pub mod effects;
mod expressions;
mod leading_break;
pub mod lexer;
mod literals;
mod parser;
pub mod pragma;
mod records;
mod statements;
pub mod symbols;
pub mod types;

pub use parser::{Bodies, parse};
