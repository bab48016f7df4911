//! Make, CMake and Meson, each over gcc and clang.

use std::time::{Duration, SystemTime};

use crate::common::{NESTWISE, Outcome, compilers};
use crate::{assert_optimized_and_right, plain, project};

const NESTWISE_CC: &str = env!("CARGO_BIN_EXE_nestwise-cc");

#[test]
fn make_builds_and_follows_headers() {
    for compiler in compilers() {
        let sandbox = project();
        let make = |words: &str| {
            let mut command = plain(&sandbox, words);
            command
                .arg(format!("CC='{NESTWISE}' cc"))
                .env("NESTWISE_CC", &compiler)
                .env("NESTWISE_EAGER", "1");
            command
        };
        make("make -j2").succeeds();
        assert_optimized_and_right(&sandbox, "program");
        make("make --question").succeeds();
        let header = std::fs::File::open(sandbox.path("matrix.h")).unwrap();
        header.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
        make("make --question matrix.o").fails();
    }
}

#[test]
fn cmake_takes_the_launcher() {
    for compiler in compilers() {
        let sandbox = project();
        let launcher = format!("-DCMAKE_C_COMPILER_LAUNCHER={NESTWISE}");
        plain(&sandbox, "cmake -B build -G Ninja").arg(launcher).env("CC", compiler).succeeds();
        plain(&sandbox, "cmake --build build").env("NESTWISE_EAGER", "1").succeeds();
        assert_optimized_and_right(&sandbox, "build/program");
    }
}

#[test]
fn cmake_takes_the_one_word_compiler() {
    let sandbox = project();
    let log = plain(&sandbox, "cmake -B build").env("CC", NESTWISE_CC).env("NESTWISE_CC", "gcc").text();
    assert!(log.contains("The C compiler identification is GNU"), "{log}");
    plain(&sandbox, "cmake --build build").env("NESTWISE_CC", "gcc").env("NESTWISE_EAGER", "1").succeeds();
    assert_optimized_and_right(&sandbox, "build/program");
}

#[test]
fn meson_takes_the_one_word_compiler() {
    for compiler in compilers() {
        let sandbox = project();
        let settings = [("CC", NESTWISE_CC), ("NESTWISE_CC", &compiler), ("NESTWISE_EAGER", "1")];
        plain(&sandbox, "meson setup build").envs(settings).succeeds();
        plain(&sandbox, "ninja -C build").envs(settings).succeeds();
        assert_optimized_and_right(&sandbox, "build/program");
    }
}
