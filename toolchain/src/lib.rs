//! Driving the host compiler: its command line and dialect, `cc` jobs, and building programs to be loaded.
//!
//! Internal to nestwise: this API changes between releases.

pub mod cc;
mod command_line;
mod compiler;
mod dialect;
mod folder;
pub mod manifest;
mod planner;
pub mod program;
mod real_flags;
pub mod signals;
mod symbols;

pub use command_line::{Argument, CommandLine, Role, Stage};
pub use compiler::{Compiler, Preprocessed, Rejected, exit_code, output_of, switched_on};
use compiler::{finish, is_called_back, start};
pub use dialect::Dialect;
pub use folder::TemporaryFolder;
pub use nestwise_frontend::Family;
pub use planner::Planner;
