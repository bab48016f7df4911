//! The cache of `nestwise run`: it is used, and it is never stale.

mod common;

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use common::{Outcome, Sandbox};
use nestwise_runtime::profile::Profile;

const PROGRAM: &str = "#include <stdio.h>
#include <value.h>
#if __has_include(<extra.h>)
#include <extra.h>
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
int library(void), a[64];
int main(int n, char **v) {
    for (int i = 0; i < 32 * n; i++) a[i] = i * VALUE + EXTRA;
    printf(\"%d %d\", a[1], library());
}";

/// A sandbox whose compiler leaves a mark whenever it is called.
struct Project(Sandbox);

impl Project {
    fn new() -> Project {
        let project = Project(Sandbox::new());
        project.0.write("main.c", PROGRAM);
        project.0.write("second/value.h", "#define VALUE 1");
        project.0.write("marking-cc", "touch called; exec cc \"$@\"");
        project.library("late", 7);
        project
    }

    fn library(&self, folder: &str, value: i32) {
        self.0.write(format!("{folder}/own.c"), format!("int library(void) {{ return {value}; }}"));
        let script = "cc -fPIC -c own.c && ar rc libown.a own.o";
        self.0.command("sh").args(["-c", script]).current_dir(self.0.path(folder)).succeeds();
    }

    fn run(&self) -> Command {
        let mut command = self.0.nestwise();
        command.args("run --eager --recipe=normal main.c -Ifirst -Isecond -Learly -Llate -lown".split(' '));
        command.env("NESTWISE_CC", "sh marking-cc");
        command
    }

    /// The output, and whether the compiler was called for it.
    fn outcome(&self, command: &mut Command) -> (String, bool) {
        (command.text(), fs::remove_file(self.0.path("called")).is_ok())
    }

    fn builds_once(&self, expected: &str) {
        assert_eq!(self.outcome(&mut self.run()), (expected.into(), true));
        assert_eq!(self.outcome(&mut self.run()), (expected.into(), false));
    }
}

#[test]
fn a_changed_or_shadowed_header_is_seen() {
    let project = Project::new();
    project.builds_once("1 7");
    let header = project.0.path("second/value.h");
    let modified = header.metadata().unwrap().modified().unwrap();
    project.0.write(&header, "#define VALUE 2");
    fs::File::open(header).unwrap().set_modified(modified).unwrap();
    project.builds_once("2 7");
    project.0.write("first/value.h", "#define VALUE 3");
    project.builds_once("3 7");
    project.0.write("second/extra.h", "#define EXTRA 10");
    project.builds_once("13 7");
}

#[test]
fn a_changed_or_shadowed_library_is_seen() {
    let project = Project::new();
    project.builds_once("1 7");
    project.library("late", 8);
    project.builds_once("1 8");
    project.library("early", 9);
    project.builds_once("1 9");
}

#[test]
fn flags_and_the_compilers_environment_are_in_the_key() {
    let project = Project::new();
    project.builds_once("1 7");
    assert_eq!(project.run().arg("-DEXTRA=20").text(), "21 7");
    project.0.write("elsewhere/extra.h", "#define EXTRA 30");
    assert_eq!(project.outcome(project.run().env("CPATH", "elsewhere")), ("31 7".into(), true));
    assert_eq!(project.outcome(&mut project.run()), ("1 7".into(), false));
}

#[test]
fn a_program_that_knows_the_time_is_never_cached() {
    let project = Project::new();
    project.0.write("second/value.h", "#define VALUE sizeof __TIME__");
    for _ in 0..2 {
        assert_eq!(project.outcome(&mut project.run()), ("9 7".into(), true));
    }
}

#[test]
fn a_damaged_or_missing_cache_only_costs_time() {
    let project = Project::new();
    let runs: Vec<_> = (0..3).map(|_| project.run().stdout(Stdio::piped()).spawn().unwrap()).collect();
    runs.into_iter().for_each(|run| assert_eq!(run.wait_with_output().unwrap().stdout, b"1 7"));
    for shelf in ["code", "objects"] {
        for entry in fs::read_dir(project.0.path("home/cache").join(shelf)).unwrap() {
            let path = entry.unwrap().path();
            let bytes = fs::read(&path).unwrap();
            fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
        }
    }
    project.builds_once("1 7");

    let entries = || project.0.nestwise().args(["cache", "stats", "--json"]).json()["entries"].clone();
    assert_ne!(entries(), 0);
    project.0.nestwise().args(["cache", "clear"]).succeeds();
    assert_eq!(entries(), 0);

    fs::remove_dir_all(project.0.path("home/cache")).unwrap();
    project.0.write("home/cache", "a file in the way");
    assert_eq!(project.outcome(&mut project.run()), ("1 7".into(), true));
}

#[test]
fn work_for_the_next_run_leaves_the_caller_time_to_delete_the_home() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "double a[1 << 22];
        int main(void) { for (int i = 1; i < 1 << 22; i++) a[i] = a[i - 1] * 0.5 + 1; return a[9] < 1; }",
    );
    // Nothing repays a compile while the program runs, and everything does after it.
    let mut profile = Profile { analysis_rate: 1e-6, ..Profile::default() };
    profile.settings.idle_cost = 0.0;
    profile.levels.truncate(1);
    profile.save(&sandbox.path("home/profile.json")).unwrap();
    sandbox.nestwise().args(["run", "--no-learn", "-O2", "main.c"]).succeeds();

    let written = |shelf: &str| {
        let mut entries = fs::read_dir(sandbox.path("home/cache").join(shelf)).unwrap();
        entries.next()?.ok()?.metadata().ok()?.modified().ok()
    };
    let analysed = (0..30_000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(10));
        written("analyses")
    });
    let pause = analysed.expect("the nest is analysed").duration_since(written("histories").unwrap());
    // The clock of files ticks coarsely.
    assert!(pause.as_ref().is_ok_and(|pause| *pause >= Duration::from_millis(90)), "{pause:?}");
}
