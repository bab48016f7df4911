//! `nestwise cc`, `nestwise-cc` and the launcher, in real builds.

mod build_systems;
#[path = "../common/mod.rs"]
mod common;
mod drop_in;
mod linking;
mod objects;
mod shapes;
mod wrapping;

use std::process::Command;

use common::{Outcome, Sandbox, repository};

/// A copy of `tests/cc/project`, whose one nest is in `matrix.c`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in repository("tests/cc/project").read_dir().unwrap().map(Result::unwrap) {
        sandbox.write(entry.file_name(), std::fs::read(entry.path()).unwrap());
    }
    sandbox
}

/// `nestwise` with these words, optimizing every nest whatever the built-in knowledge thinks of it.
fn nestwise(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.nestwise();
    command.env("NESTWISE_EAGER", "1").args(words.split_whitespace());
    command
}

fn plain(sandbox: &Sandbox, words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = sandbox.command(words.next().unwrap());
    command.args(words);
    command
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn is_optimized(sandbox: &Sandbox, file: &str) -> bool {
    contains(&sandbox.read(file), "nestwise_nest")
}

/// The program has optimized code in it, and prints what gcc's build of the project prints.
fn assert_optimized_and_right(sandbox: &Sandbox, program: &str) {
    assert!(is_optimized(sandbox, program), "{program} is not optimized");
    let wanted = sandbox.reference("main.c", &["matrix.c"]).text();
    assert_eq!(sandbox.command(sandbox.path(program)).text(), wanted);
}
