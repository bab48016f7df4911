//! `nestwise tune` on an executable, and builds with what it saves.

use nestwise_kb::Tuning;

use crate::common::{Outcome, Sandbox, compilers};
use crate::{has, instrumented, program, shell};

fn tuned() -> Sandbox {
    let sandbox = instrumented();
    shell(&sandbox, "nestwise tune --trials 3 --save app.nwkb -- ./app").succeeds();
    sandbox
}

fn reason(sandbox: &Sandbox, function: &str) -> String {
    let command = format!("NESTWISE_KB=app.nwkb nestwise explain --json -O2 grid.c --function {function}");
    shell(sandbox, &command).json()["nests"][0]["reason"].as_str().unwrap().into()
}

#[test]
fn the_tuned_build_is_reproducible_and_leaves_cold_files_to_the_host() {
    let sandbox = tuned();
    let build = "NESTWISE_KB=app.nwkb nestwise gcc -O2 -c";
    shell(&sandbox, &format!("{build} grid.c -o one.o; NESTWISE_HOME=elsewhere {build} grid.c -o two.o"))
        .succeeds();
    assert!(
        has(&sandbox, "one.o", "nestwise_nest_multiply") && sandbox.read("one.o") == sandbox.read("two.o")
    );

    shell(&sandbox, "mkdir cold; sed -n '/^void unused/,$p' grid.c > cold/grid.c").succeeds();
    shell(&sandbox, &format!("{build} cold/grid.c -o ours.o; gcc -O2 -c cold/grid.c -o theirs.o")).succeeds();
    assert!(sandbox.read("ours.o") == sandbox.read("theirs.o"));
}

#[test]
fn an_edit_costs_only_the_edited_nest_its_tuning() {
    let sandbox = tuned();
    let source = String::from_utf8(sandbox.read("grid.c")).unwrap();
    assert!(reason(&sandbox, "unused").contains("next to no time"));

    sandbox.write("grid.c", format!("\n\n{}", source.replace("/ a[i];", "/ a[i] + 1;")));
    assert!(reason(&sandbox, "multiply").contains("was timed"));
    assert!(reason(&sandbox, "unused").contains("similar nests"));
    let compile = "NESTWISE_KB=app.nwkb nestwise gcc -O2 -c grid.c 2>&1";
    assert_eq!(shell(&sandbox, compile).text(), "");

    sandbox.write("grid.c", source.replace("+= a[i * n + k]", "-= a[i * n + k]"));
    assert!(shell(&sandbox, compile).text().contains("grid.c:4: this nest has changed"));
    assert!(
        has(&sandbox, "grid.o", "nestwise_nest_multiply") && !has(&sandbox, "grid.o", "nestwise_nest_unused")
    );
}

#[test]
fn bad_input_gets_a_clear_error_and_loses_nothing() {
    let sandbox = tuned();
    let saved = sandbox.read("app.nwkb");
    for (words, cause) in [
        ("tune --save app.nwkb -- ./app 5 -11", "nothing is saved"),
        ("tune --save app.nwkb -- sh -c 'kill $PPID; exec sleep 60'", "interrupted"),
        ("tune --save app.nwkb -- true", "no instrumented code"),
        ("tune --save main.c -- ./app", "left alone"),
        ("kb import app.nwkb", "NESTWISE_KB"),
    ] {
        assert!(shell(&sandbox, &format!("nestwise {words}")).fails().contains(cause), "{words}");
        assert_eq!(sandbox.read("app.nwkb"), saved);
    }
    sandbox.write("app.nwkb", &saved[..saved.len() - 1]);
    let compile = "NESTWISE_STRICT=0 NESTWISE_KB=app.nwkb nestwise gcc -O2 -c grid.c 2>&1";
    assert!(shell(&sandbox, compile).text().contains("app.nwkb: the file is truncated"));
}

/// Under `NESTWISE_STRICT`, a trial whose result differs from the original's fails the search.
#[test]
fn rows_index_arrays_strides_sums_and_teams_are_timed_on_the_programs_data() {
    let source = r#"#include <stdlib.h>
        #define APART __attribute__((noinline))
        enum { N = 400 };
        APART void rows(int n, double **to, double **from) {
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) to[i][j] += from[j][i] / 3;
        }
        APART long gathered(int n, const int *values, const int *at) {
            long sum = 0;
            for (int i = 0; i < n; i++) sum += values[at[i]] / (i + 1);
            return sum;
        }
        APART void strided(int n, double *y, int step) {
            for (int i = 0; i < n; i++) y[i * step] = 3 / (y[i * step] + 1);
        }
        APART void team(int n, double *y) {
            #pragma omp parallel for
            for (int i = 0; i < n; i++) y[i] = 7 / (y[i] + 2) / 3;
        }
        int values[N * N], at[N * N];
        double y[N * N];
        int main(int argc, char **argv) {
            double *to[N], *from[N];
            long sum = 0;
            for (int i = 0; i < N; i++) to[i] = calloc(N, 8), from[i] = calloc(N, 8), from[i][i / 2] = i;
            for (int i = 0; i < N * N; i++) values[i] = i, at[i] = i * 7 % (N * N);
            for (int round = 0; round < 400; round++) {
                rows(N * argc, to, from), strided(N * N * argc, y, argc), team(N * N * argc, y);
                sum += gathered(N * N * argc, values, at), values[0]++;
            }
            return sum == 0;
        }"#;
    for compiler in compilers() {
        let sandbox = program(source, &format!("{compiler} -O2 -fopenmp"));
        let table =
            shell(&sandbox, "OMP_WAIT_POLICY=passive nestwise tune --trials 3 --save app.nwkb -- ./app 2>&1")
                .text();
        let tuning = Tuning::read(&sandbox.path("app.nwkb")).unwrap();
        assert_eq!(
            tuning.warm.values().filter(|usage| usage.timed.is_some()).count(),
            4,
            "{compiler}: {table}"
        );
    }
}

#[test]
fn a_tuning_of_the_first_format_opens_whole() {
    let tuning = Tuning::read(&crate::repository("kb/tests/version-1/tuning.nwkb")).unwrap();
    let timed: Vec<_> =
        tuning.warm.values().filter_map(|usage| Some((usage.timed.as_ref()?, &usage.sizes))).collect();
    assert_eq!((tuning.cold.len(), tuning.warm.len(), timed.len()), (2, 2, 1));
    assert!(timed[0].0.recipe.as_ref().unwrap().to_string().contains("vectorize(lane, 8)"));
    assert_eq!((timed[0].0.speed_up.round(), timed[0].1[0].parameters[0]), (21.0, 160));
}

/// The loops that copy hide the gain of the one that divides, unless the region is taken apart.
#[test]
fn the_loops_of_a_kept_region_are_profiled_and_tuned_one_by_one() {
    let copy = "\n#pragma omp for\nfor (int i = 0; i < n; i++) memcpy(to + i * 64L, from + i * 64L, 256);";
    let source = format!(
        "#include <string.h>
        enum {{ N = 20000 }};
        float a[64 * N], b[64 * N], c[N];
        __attribute__((noinline)) void step(int n, float *to, float *from, float *ratio) {{
        #pragma omp parallel
            {{ {copy}{copy}{copy}
        #pragma omp for
                for (int i = 0; i < n; i++) ratio[i] = (i + ratio[i]) / (ratio[i] + 2) / (ratio[i] + 3);
            }}
        }}
        int main(int argc, char **argv) {{ for (volatile int r = 0; r < 100; r++) step(N * argc, a, b, c); }}"
    );
    let sandbox = program(&source, "gcc -O2 -fopenmp");
    let profile = crate::profile_of(&sandbox, "./app");
    let of_step = profile["loops"].as_array().unwrap().iter().filter(|it| it["function"] == "step");
    let mut loops: Vec<_> = of_step.collect();
    loops.sort_by_key(|it| (it["line"].as_u64(), it["entries"].as_u64()));
    assert_eq!((loops.len(), &loops[0]["status"]), (5, &"kept".into()), "{profile}");
    assert!(loops[4]["ran_optimized"].as_u64() > Some(0), "{profile}");

    shell(&sandbox, "OMP_WAIT_POLICY=passive nestwise tune --trials 3 --save app.nwkb -- ./app").succeeds();
    let tuned =
        shell(&sandbox, "NESTWISE_KB=app.nwkb nestwise explain --json --function step app.c -O2 -fopenmp")
            .json();
    assert_eq!(tuned["nests"].as_array().unwrap().len(), 5, "{tuned}");
}
