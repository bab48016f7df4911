//! The command line.

pub mod kb;
pub mod run;
pub mod train;

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
