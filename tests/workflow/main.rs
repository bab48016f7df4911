//! Instrument, profile, tune and build again, on a small project.

mod build_systems;
#[path = "../common/mod.rs"]
mod common;
mod profile;
mod tune;

use std::process::Command;

use common::{NESTWISE, Outcome, Sandbox, repository};
use serde_json::Value;

/// A copy of `tests/workflow/project`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in repository("tests/workflow/project").read_dir().unwrap().map(Result::unwrap) {
        sandbox.write(entry.file_name(), std::fs::read(entry.path()).unwrap());
    }
    sandbox
}

/// With nestwise on the path, over gcc.
fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let own = std::path::Path::new(NESTWISE).parent().unwrap().display();
    let mut command = sandbox.command("sh");
    command.args(["-ec", script]).env("PATH", format!("{own}:{}", std::env::var("PATH").unwrap()));
    command.env("NESTWISE_CC", "gcc");
    command
}

fn instrumented() -> Sandbox {
    let sandbox = project();
    shell(&sandbox, "NESTWISE_INSTRUMENT=1 make CC=nestwise-cc").succeeds();
    sandbox
}

/// One instrumented file, as `app`.
fn program(source: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.c", source);
    shell(&sandbox, &format!("NESTWISE_INSTRUMENT=1 nestwise {flags} app.c -o app -lm")).succeeds();
    sandbox
}

fn profile_of(sandbox: &Sandbox, command: &str) -> Value {
    shell(sandbox, &format!("nestwise profile --json loops.json -- {command}")).succeeds();
    last_profile(sandbox)
}

fn last_profile(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read("loops.json")).unwrap()
}

/// The busiest of the function.
fn loop_in<'a>(profile: &'a Value, function: &str) -> &'a Value {
    profile["loops"].as_array().unwrap().iter().find(|it| it["function"] == function).unwrap()
}

fn has(sandbox: &Sandbox, file: &str, text: &str) -> bool {
    sandbox.read(file).windows(text.len()).any(|window| window == text.as_bytes())
}
