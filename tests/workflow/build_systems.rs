//! The four commands, with nothing cleaned between them.

use crate::common::{Outcome, Sandbox};
use crate::{has, loop_in, profile_of, project, shell};

/// `command` runs 50 rounds in all, and `library` ends up with the code of `grid.c`.
fn assert_workflow(sandbox: &Sandbox, build: &str, command: &str, app: &str, library: &str) {
    let wanted = sandbox.reference("main.c", &["grid.c"]).text();
    shell(sandbox, build).env("NESTWISE_INSTRUMENT", "1").succeeds();
    assert_eq!(shell(sandbox, app).text(), wanted);
    assert!(
        has(sandbox, library, "nestwise_nest_unused_line15") && has(sandbox, library, "NESTWISE_OBSERVER")
    );

    let profile = profile_of(sandbox, command);
    assert_eq!(loop_in(&profile, "multiply")["entries"], 50);
    assert_eq!(loop_in(&profile, "steps_to_one")["entries"], 100_000);
    shell(sandbox, &format!("nestwise tune --trials 3 --save app.nwkb -- {command}")).succeeds();

    shell(sandbox, build).env("NESTWISE_KB", sandbox.path("app.nwkb")).succeeds();
    assert_eq!(shell(sandbox, app).text(), wanted);
    assert!(
        has(sandbox, library, "nestwise_nest_multiply_line4")
            && !has(sandbox, library, "nestwise_nest_unused")
    );
    assert!(
        shell(sandbox, &format!("nestwise profile -- {command}")).fails().contains("no instrumented code")
    );
}

#[test]
fn make_with_a_static_library_and_a_script() {
    let sandbox = project();
    sandbox.write("run.sh", "./app 20 & ./app 30; wait");
    assert_workflow(&sandbox, "make CC=nestwise-cc", "sh run.sh", "./app", "app");
}

#[test]
fn cmake_with_a_shared_library_and_ctest() {
    let sandbox = project();
    shell(&sandbox, "cmake -B build -DCMAKE_C_COMPILER=gcc -DCMAKE_C_COMPILER_LAUNCHER=nestwise").succeeds();
    assert_workflow(
        &sandbox,
        "cmake --build build",
        "ctest --test-dir build",
        "build/app",
        "build/libgrid.so",
    );

    shell(&sandbox, "sleep 0.1; touch app.nwkb").succeeds();
    let log = shell(&sandbox, "cmake --build build").env("NESTWISE_KB", sandbox.path("app.nwkb")).text();
    assert!(log.contains("grid.c.o"), "changed knowledge rebuilds nothing: {log}");

    let explained =
        shell(&sandbox, "nestwise explain build/compile_commands.json --json --profile loops.json").json();
    let nests = explained["nests"].as_array().unwrap();
    let shares: Vec<f64> = nests.iter().map(|nest| nest["profile"]["share"].as_f64().unwrap()).collect();
    assert!(shares.is_sorted_by(|a, b| a >= b) && shares[0] > 0.0, "{explained:#}");
    assert!(
        nests.iter().any(|nest| nest["file"] == "grid.c")
            && nests.iter().any(|nest| nest["file"] == "main.c")
    );
}

#[test]
fn meson_with_a_shared_library() {
    let sandbox = project();
    shell(&sandbox, "CC=nestwise-cc meson setup build").succeeds();
    assert_workflow(&sandbox, "ninja -C build", "build/app", "build/app", "build/libgrid.so");
}

#[test]
fn libtool_with_its_wrapper_script() {
    let sandbox = project();
    shell(&sandbox, "autoreconf -i && ./configure CC=gcc").succeeds();
    assert_workflow(&sandbox, "make CC=nestwise-cc", "./app", "./app", ".libs/libgrid.so");
}
