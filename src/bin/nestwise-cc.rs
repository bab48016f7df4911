//! `nestwise cc` in one word, for build systems that take no arguments in the compiler's name.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let own_path = std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
    let nestwise = own_path.with_file_name("nestwise");
    let mut words = std::env::args_os();
    let error = Command::new(&nestwise).arg0(words.next().unwrap_or_default()).arg("cc").args(words).exec();
    eprintln!("nestwise-cc: cannot start {}: {error}", nestwise.display());
    ExitCode::FAILURE
}
