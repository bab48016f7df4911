//! `nestwise bench`.

mod common;

use common::{Outcome, Sandbox};

/// Reports a time of its own choosing, so that the figures can be checked.
const PROGRAM: &str = r#"
#include <stdio.h>
int scale(void);
int main(int argc, char **argv) {
    printf("%s %d\n", argv[argc - 1], RESULT);
    fprintf(stderr, "seconds %d\nseconds 0.5\n", scale());
    return argc != 2;
}
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("program.c", PROGRAM);
    sandbox.write("scale.c", "int scale(void) { return 2; }\n");
    sandbox
}

#[test]
fn every_contestant_gets_the_flags_sources_and_arguments() {
    let words = "bench --only gcc,cc,run program.c -DRESULT=7 --with scale.c --rounds 2 --json -- word";
    let report = sandbox().nestwise().args(words.split(' ')).json();
    for name in ["gcc", "cc", "run"] {
        let result = &report["programs"][0]["results"][name];
        assert_eq!((&result["median"], &result["output"]), (&2.5.into(), &"same".into()), "{report:#}");
        assert_eq!(result["samples"].as_array().unwrap().len(), 2);
    }
    assert_eq!(report["speedups"][0]["geometric_mean"], 1.0);
}

#[test]
fn a_wrong_result_fails_the_race() {
    let sandbox = sandbox();
    let mut bench = sandbox.nestwise();
    bench.args("bench --only gcc,cc --rounds 1 --with scale.c program.c -DRESULT=SKEW -- word".split(' '));
    sandbox.write("skew.h", "#ifndef SKEW\n#define SKEW 1\n#endif\n");
    sandbox.write("program.c", format!("#include \"skew.h\"\n{PROGRAM}"));
    let output = bench.env("NESTWISE_CC", "gcc -DSKEW=2").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("WRONG RESULT"));
}

#[test]
fn bad_programs_are_named() {
    let sandbox = sandbox();
    assert!(sandbox.nestwise().args(["bench", "absent.c"]).fails().contains("cannot find absent.c"));
    assert!(sandbox.nestwise().args(["bench", "--only", "gcc", "program.c"]).fails().contains("RESULT"));
}

#[test]
fn without_files_it_takes_the_corpus() {
    // A flag that breaks the build ends the race before anything has to run.
    let output =
        sandbox().nestwise().args(["bench", "--only", "gcc", "--json", "-Dmain=;"]).output().unwrap();
    assert!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("activation"));
}
