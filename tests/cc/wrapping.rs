//! nestwise among other wrappers, and under parents that are hard on it.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::common::{NESTWISE, Outcome, Sandbox, compilers};
use crate::{assert_optimized_and_right, is_optimized, nestwise, plain, project};

const NESTWISE_CC: &str = env!("CARGO_BIN_EXE_nestwise-cc");

fn script(sandbox: &Sandbox, name: &str, body: &str) -> PathBuf {
    let path = sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

fn link(sandbox: &Sandbox, name: &str, to: impl Into<PathBuf>) {
    std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    symlink(to.into(), sandbox.path(name)).unwrap();
}

/// With these folders of the sandbox first on the path, a private ccache, and an end.
fn on_path(sandbox: &Sandbox, folders: &[&str], words: &str) -> Command {
    let inherited = std::env::var_os("PATH").unwrap();
    let path = folders.iter().map(|folder| sandbox.path(folder)).chain(std::env::split_paths(&inherited));
    let mut command = plain(sandbox, &format!("timeout 120 {words}"));
    command.env("PATH", std::env::join_paths(path).unwrap()).env("NESTWISE_EAGER", "1");
    command.env("CCACHE_DIR", sandbox.path("ccache"));
    command
}

fn eventually(holds: impl Fn() -> bool) {
    assert!((0..3000).any(|_| holds() || {
        std::thread::sleep(Duration::from_millis(20));
        false
    }));
}

#[test]
fn flags_that_a_wrapper_adds_count() {
    let sandbox = project();
    for compiler in compilers() {
        script(&sandbox, "exact", &format!("exec {compiler} -ffp-contract=off \"$@\""));
        nestwise(&sandbox, "./exact -O2 -march=native main.c matrix.c -o program").succeeds();
        assert_optimized_and_right(&sandbox, "program");
        for last in ["-O0", "-frounding-math", "--coverage"] {
            script(&sandbox, "careful", &format!("exec {compiler} \"$@\" {last}"));
            nestwise(&sandbox, "./careful -O2 -c matrix.c").succeeds();
            assert!(!is_optimized(&sandbox, "matrix.o"), "{compiler} {last}");
        }
    }
}

#[test]
fn flags_behind_wp_count() {
    let sandbox = project();
    for compiler in compilers() {
        nestwise(&sandbox, &format!("{compiler} -O2 -Wp,-MD,matrix.d,-Dmultiply=renamed -c matrix.c"))
            .succeeds();
        assert!(
            is_optimized(&sandbox, "matrix.o") && plain(&sandbox, "nm matrix.o").text().contains("T renamed")
        );
        assert!(String::from_utf8(sandbox.read("matrix.d")).unwrap().contains("matrix.h"));
        nestwise(&sandbox, &format!("{compiler} -O2 -Wp,-fwrapv -c matrix.c")).succeeds();
        assert!(!is_optimized(&sandbox, "matrix.o"));
    }
}

#[test]
fn wrappers_that_find_each_other_end_at_the_compiler() {
    let sandbox = project();
    link(&sandbox, "links/cc", NESTWISE_CC);
    link(&sandbox, "caches/cc", which::which("ccache").unwrap());
    script(&sandbox, "scripts/cc", &format!("exec {NESTWISE} cc \"$@\""));
    let version = plain(&sandbox, "cc --version").text();
    for folders in
        [&["links", "caches"][..], &["caches", "links"], &["scripts"], &["scripts", "caches", "links"]]
    {
        // A compile that loops would multiply, so it is tried only once the question has been answered.
        assert_eq!(on_path(&sandbox, folders, "cc --version").text(), version, "{folders:?}");
        on_path(&sandbox, folders, "cc -O2 -c matrix.c").succeeds();
        assert!(is_optimized(&sandbox, "matrix.o"), "{folders:?}");
    }
}

#[test]
fn a_cache_in_front_hits_until_the_knowledge_changes() {
    let sandbox = project();
    let long_ago = "touch -d 2020-01-01 matrix.c matrix.h";
    plain(&sandbox, long_ago).succeeds();
    sandbox.nestwise().args(["kb", "export", "--built-in", "full.nwkb"]).succeeds();
    let compile = || {
        let mut command = on_path(&sandbox, &[], &format!("ccache {NESTWISE_CC} -O2 -c matrix.c"));
        command.env("NESTWISE_KB", "pinned.nwkb").env_remove("NESTWISE_STRICT").succeeds();
        let statistics = on_path(&sandbox, &[], "ccache --print-stats").text();
        let hits =
            statistics.lines().filter_map(|line| line.split_once("_cache_hit\t")?.1.parse::<u32>().ok());
        (is_optimized(&sandbox, "matrix.o"), hits.sum::<u32>())
    };
    sandbox.write("pinned.nwkb", "no knowledge");
    assert!(!compile().0);
    // ccache distrusts a file that is as new as the compile.
    std::thread::sleep(Duration::from_secs(2));
    let hits = compile().1;
    assert_eq!(compile(), (false, hits + 1));
    sandbox.write("pinned.nwkb", sandbox.read("full.nwkb"));
    assert_eq!([compile(), compile()], [(true, hits + 1), (true, hits + 2)]);
}

#[test]
fn a_compiler_may_be_two_words() {
    let sandbox = project();
    script(&sandbox, "toolbox", "[ \"$1\" = cc ] && shift && exec gcc \"$@\"");
    let build = ["-O2", "main.c", "matrix.c", "-o", "program"];
    for words in [&["cc"][..], &["./toolbox", "cc"], &["./toolbox cc"]] {
        nestwise(&sandbox, "").env("NESTWISE_CC", "./toolbox cc").args(words).args(build).succeeds();
        assert_optimized_and_right(&sandbox, "program");
    }
    let mut run = nestwise(&sandbox, "run --backend c main.c matrix.c");
    assert_eq!(
        run.env("NESTWISE_CC", "./toolbox cc").text(),
        sandbox.reference("main.c", &["matrix.c"]).text()
    );
}

#[test]
fn an_ignored_sigchld_stops_no_compile_and_reaches_the_program() {
    let sandbox = project();
    let ignoring =
        |words: &str| on_path(&sandbox, &[], &format!("env --ignore-signal=CHLD {NESTWISE} {words}"));
    ignoring("cc -O2 main.c matrix.c -o program").succeeds();
    assert_optimized_and_right(&sandbox, "program");
    sandbox.write(
        "asks.c",
        "#include <signal.h>\nint main(void) { return signal(SIGCHLD, SIG_DFL) != SIG_IGN; }",
    );
    ignoring("run asks.c matrix.c").succeeds();
    ignoring("run asks.c").succeeds();
}

#[test]
fn an_interrupt_leaves_no_files() {
    let sandbox = project();
    script(&sandbox, "slowcc", "case \"$*\" in *.i*) touch waiting; exec sleep 60;; esac; exec gcc \"$@\"");
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let left = || sandbox.path("tmp").read_dir().unwrap().count();
    for (words, signal) in [("cc -O2 -c matrix.c", "INT"), ("run main.c matrix.c", "KILL")] {
        let mut command = nestwise(&sandbox, words);
        command.env("NESTWISE_CC", "./slowcc").env("TMPDIR", sandbox.path("tmp")).process_group(0);
        let mut running = command.spawn().unwrap();
        eventually(|| std::fs::remove_file(sandbox.path("waiting")).is_ok());
        assert!(left() > 0);
        sandbox.command("sh").args(["-c", &format!("kill -{signal} -{}", running.id())]).succeeds();
        assert!(!running.wait().unwrap().success());
        eventually(|| left() == 0);
    }
}
