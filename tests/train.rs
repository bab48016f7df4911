//! `tune`, `kb train`, `kb evaluate` and `calibrate`, on small programs.

mod common;

use std::collections::HashSet;
use std::process::Command;

use common::{NESTWISE, Outcome, Sandbox};
use nestwise_kb::{Instance, Origin, Store};

/// Walks down the columns, so nearly every recipe beats it.
const COLUMNS: &str =
    "for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) b[i * n + j] += 2 * a[i * n + j];";
const SCALE: &str = "for (int i = 0; i < n * n; i++) b[i] = 3 * a[i];";
const RUNNING_SUM: &str = "for (int i = 1; i < n * n; i++) b[i] = b[i - 1] + a[i];";

/// It appends a line to the file `runs` whenever it ends.
fn program(family: &str, nest: &str) -> String {
    format!(
        r#"/* family: {family} */
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void kernel(int n, const double *a, double *b) {{
    {nest}
}}
int main(int argc, char **argv) {{
    int n = argc > 1 ? atoi(argv[1]) : 256;
    volatile double *a = calloc(n * n, 8), *b = calloc(n * n, 8);
    for (int i = 0; i < n * n; i++) a[i] = i % 17 + 0.25;
    FILE *runs = fopen("runs", "a");
    fputs("ran\n", runs);
    kernel(n, (double *)a, (double *)b);
    printf("result %a\n", b[n]);
    return 0;
}}
"#
    )
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("columns.c", program("dense", COLUMNS));
    sandbox.write("scale.c", program("dense", SCALE));
    sandbox.write("sum.c", program("sweep", RUNNING_SUM));
    sandbox
}

fn nestwise(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.nestwise();
    command.args(shell_words::split(line).unwrap());
    command
}

fn stored(sandbox: &Sandbox) -> Vec<Instance> {
    Store::at(sandbox.path("home")).instances().unwrap()
}

fn recipes(instances: &[Instance]) -> HashSet<String> {
    instances.iter().filter_map(|instance| Some(instance.recipe.as_ref()?.to_string())).collect()
}

fn warnings(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.succeeds().stderr).into()
}

#[test]
fn tune_runs_the_program_once_and_stores_the_original_and_each_trial() {
    let sandbox = sandbox();
    let report = nestwise(&sandbox, "tune columns.c --trials 4 -- 300").text();
    assert!(report.contains("columns.c:5") && report.contains("its trials were used up"), "{report}");
    assert!(!report.contains("result"), "{report}");
    assert_eq!(sandbox.read("runs"), b"ran\n");
    let instances = stored(&sandbox);
    assert_eq!(recipes(&instances).len(), 4);
    assert_eq!(instances.iter().filter(|instance| instance.recipe.is_none()).count(), 1);
    assert!(instances.iter().all(|instance| instance.origin == Origin::Tune && instance.work == 90_000.0));
}

#[test]
fn training_resumes() {
    let sandbox = sandbox();
    nestwise(&sandbox, "kb train --trials 3 scale.c").succeeds();
    let before = recipes(&stored(&sandbox));
    let report = nestwise(&sandbox, "kb train --trials 5 scale.c").text();
    let after = recipes(&stored(&sandbox));
    assert!(report.contains("New trials: 2."), "{report}");
    assert!(after.len() == 5 && after.is_superset(&before));
}

#[test]
fn the_corpus_is_built_in_and_keeps_its_families() {
    let sandbox = Sandbox::new();
    let report = nestwise(&sandbox, "kb train --only livermore12 --trials 1").text();
    assert!(report.contains("livermore12:"), "{report}");
    let subject = stored(&sandbox).remove(0).subject;
    assert_eq!((subject.program.as_str(), subject.family.as_str()), ("livermore12", "livermore"));
}

#[test]
fn shards_under_gnu_parallel_merge_into_one_store() {
    if which::which("parallel").is_err() {
        return eprintln!("skipped: GNU parallel is not installed");
    }
    let sandbox = sandbox();
    let job = "export NESTWISE_HOME=shard{}; \"$NESTWISE\" kb train --trials 2 --shard {}/2 columns.c scale.c sum.c \
               && \"$NESTWISE\" kb export shard{}.nwkb";
    let mut parallel = sandbox.command("parallel");
    parallel
        .env("NESTWISE", NESTWISE)
        .env("PARALLEL_HOME", sandbox.path(""))
        .args([job, ":::", "1", "2"])
        .succeeds();
    nestwise(&sandbox, "kb import shard2.nwkb").succeeds();
    let programs =
        || stored(&sandbox).into_iter().map(|instance| instance.subject.program).collect::<HashSet<_>>();
    assert_eq!(programs(), ["scale".to_owned()].into());
    nestwise(&sandbox, "kb import shard1.nwkb shard2.nwkb").succeeds();
    assert_eq!(programs().len(), 3);
    assert_eq!(sandbox.read("runs"), b"ran\nran\nran\n");
}

#[test]
fn a_named_recipe_is_timed_or_refused_with_its_reason() {
    let sandbox = sandbox();
    let output =
        nestwise(&sandbox, "tune --trials 0 --recipe 'reverse(inner)' --recipe 'unroll(4)' sum.c").succeeds();
    assert!(String::from_utf8_lossy(&output.stderr).contains("`reverse(inner)` is refused"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("unroll(4)"));
    assert_eq!(recipes(&stored(&sandbox)), ["unroll(4)".to_owned()].into());
}

/// A host compiler whose first, second and third compiled nests crash, hang and do nothing.
#[test]
fn candidates_that_crash_hang_or_differ_are_survived() {
    let sandbox = sandbox();
    let compiler = format!(
        r#"for source; do case $source in */nest.c)
    if mkdir crash; then body='*(volatile int *)0 = 0;'
    elif mkdir hang; then body='for (;;);'
    elif mkdir idle; then body=
    else break; fi 2>/dev/null
    echo "long {}(void) {{ $body return 1; }}" > "$source"
esac; done
exec gcc "$@"
"#,
        nestwise_compiler::c::ENTRY
    );
    sandbox.write("faulty.sh", compiler);
    let mut command = nestwise(&sandbox, "tune --backend c --trials 4 scale.c");
    let log = warnings(
        command.env("NESTWISE_CC", "sh faulty.sh").env("NESTWISE_STRICT", "0").env("NESTWISE_LOG", "info"),
    );
    for expected in ["it crashed with signal 11", "of `b` is 0e0", "Stopped"] {
        assert!(log.contains(expected), "{expected}: {log}");
    }
    assert_eq!(recipes(&stored(&sandbox)).len(), 4);
}

#[test]
fn a_live_scalar_and_an_openmp_original_are_checked() {
    let sandbox = Sandbox::new();
    let nest = "double sum = 0;\n#pragma omp parallel\n{ b[0] = b[0]; }\n#pragma omp parallel for reduction(+ : sum)\n\
                for (int i = 0; i < n * n; i++) sum += a[i];\nb[n] = sum;";
    sandbox.write("total.c", program("sums", nest));
    nestwise(&sandbox, "tune --trials 2 --threads 2 total.c -fopenmp").succeeds();
    assert_eq!(recipes(&stored(&sandbox)).len(), 2);
}

#[test]
fn trials_never_write_a_mapped_file() {
    let sandbox = Sandbox::new();
    sandbox.write("counts", [0; 1 << 16]);
    let source = r#"#include <fcntl.h>
#include <sys/mman.h>
int main(void) {
    char *counts = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_SHARED, open("counts", O_RDWR), 0);
    for (int i = 0; i < 1 << 16; i++) counts[i] += 1;
}"#;
    sandbox.write("mapped.c", source);
    assert!(nestwise(&sandbox, "tune mapped.c").fails().contains("a mapped file"));
    assert_eq!(sandbox.read("counts"), [1; 1 << 16]);
}

#[test]
fn bad_input_is_named() {
    let sandbox = sandbox();
    sandbox.write("broken.c", "int main(void) { return missing; }");
    sandbox.write("plain.c", "int main(void) { return 0; }");
    sandbox.write(
        "usage.c",
        program("none", SCALE)
            .replace("int n = argc", "fputs(\"usage: N\", stderr); if (argc < 2) return 2; int n = argc"),
    );
    for (line, expected) in [
        ("tune absent.c", "cannot read absent.c"),
        ("tune broken.c", "broken.c:1"),
        ("tune plain.c", "no nest is modelled"),
        ("tune usage.c", "usage: N"),
        ("tune scale.c -- 4", "enough work"),
        ("kb train --shard 3/2", "from 1 to N"),
        ("kb train --only nothing", "no program or family is named `nothing`"),
        ("kb evaluate columns.c scale.c", "two families"),
        ("calibrate scale.c", "at least two programs"),
    ] {
        let message = nestwise(&sandbox, line).fails();
        assert!(message.contains(expected), "{line}: {message}");
    }
    assert!(stored(&sandbox).is_empty());
}

#[test]
fn evaluate_tops_up_the_trials_and_compares_every_method() {
    let sandbox = sandbox();
    let report = nestwise(&sandbox, "kb evaluate --trials 3 --draws 2 columns.c scale.c sum.c").text();
    let rows = |start: &str| report.lines().filter(|line| line.starts_with(start)).count();
    for start in
        ["columns.c:5", "sum.c:5", "iblo ", "learned ", "random ", "fixed ", "Leaving one family out"]
    {
        assert_eq!(rows(start), 2, "{start}: {report}");
    }
    assert!(report.contains("3 to 3 trials") && !report.contains("NaN"), "{report}");
}

#[test]
fn calibrate_stores_a_profile_only_if_it_is_no_worse() {
    let sandbox = sandbox();
    let report = nestwise(&sandbox, "calibrate --budget 1s --goal start-up scale.c sum.c").text();
    assert!(report.contains("compile rate") && report.contains("level 1"), "{report}");
    let row = report.lines().find_map(|line| line.strip_prefix("start-up")).unwrap();
    let ratio: f64 = row.split_whitespace().next().unwrap().parse().unwrap();
    match nestwise_runtime::profile::Profile::load(&sandbox.path("home/profile.json")) {
        Ok(profile) => assert!(ratio <= 1.0 && (1..=3).contains(&profile.levels.len()), "{report}"),
        Err(_) => assert!(ratio >= 1.0 && report.contains("Stored nothing"), "{report}"),
    }
}
