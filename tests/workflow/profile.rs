//! `nestwise profile`.

use serde_json::json;

use crate::common::{Outcome, compilers};
use crate::{instrumented, last_profile, loop_in, profile_of, program, project, shell};

#[test]
fn each_loop_has_its_share_counts_and_reason() {
    let sandbox = instrumented();
    let output =
        shell(&sandbox, "nestwise profile --json loops.json --html loops.html -- ./app 1500").succeeds();
    assert_eq!(String::from_utf8_lossy(&output.stdout), shell(&sandbox, "./app 1500").text());
    let profile = last_profile(&sandbox);
    let shares: Vec<f64> =
        profile["loops"].as_array().unwrap().iter().map(|it| it["share"].as_f64().unwrap()).collect();
    assert!(shares.is_sorted_by(|a, b| a >= b) && shares.iter().sum::<f64>() <= 1.0, "{shares:?}");

    let [multiply, shift, steps, unused] =
        ["multiply", "shift", "steps_to_one", "unused"].map(|it| loop_in(&profile, it));
    assert_eq!(
        [&multiply["file"], &multiply["line"], &multiply["status"]],
        [&json!("grid.c"), &json!(4), &json!("optimized")]
    );
    assert_eq!([&multiply["entries"], &multiply["sizes"]], [&json!(1500), &json!([160, 160, 160])]);
    assert!(multiply["ran_optimized"].as_u64() > Some(0) && multiply["speed_up"].is_f64(), "{multiply:#}");
    assert!(shift["ran_optimized"] == 0 && shift["guard_failures"].as_u64() > Some(0), "{shift:#}");
    assert_eq!(shift["reason"], "its guard failed: `from` overlaps `to`");
    assert!(steps["status"] == "declined" && steps["share"].as_f64() > Some(0.0), "{steps:#}");
    assert_eq!([&unused["entries"], &unused["share"]], [&json!(0), &json!(0.0)]);

    let table = String::from_utf8_lossy(&output.stderr);
    assert!(table.contains("| while (n != 1) {") && table.contains("nestwise tune --save"), "{table}");
    let page = String::from_utf8(sandbox.read("loops.html")).unwrap();
    assert!(page.contains("&lt;script&gt;alert") && !page.contains("<script"));
}

#[test]
fn a_program_that_fails_crashes_or_is_interrupted_keeps_its_status_and_its_profile() {
    let sandbox = instrumented();
    for (command, status) in
        [("./app 9 3", 3), ("./app 9 -11", 139), ("sh -c './app 9; kill $PPID; exec sleep 60'", 143)]
    {
        let output =
            shell(&sandbox, &format!("nestwise profile --json loops.json -- {command}")).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert_eq!(loop_in(&last_profile(&sandbox), "multiply")["entries"], 9);
        std::fs::remove_file(sandbox.path("loops.json")).unwrap();
    }
}

#[test]
fn bad_input_gets_a_clear_error_and_loses_nothing() {
    let sandbox = project();
    shell(&sandbox, "make CC=nestwise-cc").succeeds();
    sandbox.write("loops.json", "earlier");
    for (words, cause) in [
        ("--json loops.json -- ./app 1", "NESTWISE_INSTRUMENT=1"),
        ("--json loops.json -- ./absent", "cannot start ./absent"),
        ("--html main.c -- ./app", "would overwrite the source"),
        ("--html ./app -- ./app", "would overwrite the program"),
        ("--json no/folder.json -- ./app", "cannot write"),
    ] {
        assert!(shell(&sandbox, &format!("nestwise profile {words}")).fails().contains(cause), "{words}");
    }
    assert_eq!(sandbox.read("loops.json"), b"earlier");
    for words in ["-O2 grid.c --profile loops.json", "loops.json"] {
        assert!(shell(&sandbox, &format!("nestwise explain {words}")).fails().contains("loops.json is not"));
    }
}

#[test]
fn a_source_that_has_changed_is_not_quoted() {
    let sandbox = instrumented();
    sandbox.write("main.c", "moved\n".repeat(40));
    let table = shell(&sandbox, "nestwise profile --html loops.html -- ./app 200 2>&1").text();
    assert!(table.contains("steps_to_one") && !table.contains("moved"), "{table}");
    assert!(crate::has(&sandbox, "loops.html", "has changed since the build"));
}

#[test]
fn threads_forks_and_jumps_are_counted_exactly() {
    let source = r#"#include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int find(int wanted) {
            for (int i = 0;; i++) if (i == wanted) return i;
        }
        int jumps(int n) {
            int sum = 0;
            if (n % 2) goto inside;
            while (n > 0) { sum++; inside: n--; }
            switch (sum % 2) { case 0: do { sum++; case 1: sum++; } while (sum < 9); }
            return sum;
        }
        int main(void) {
            long sum = 0;
            if (!fork()) return find(find(3)) - 3;
            wait(0);
            #pragma omp parallel for default(none) reduction(+: sum) num_threads(3)
            for (int i = 0; i < 30000; i++) sum += find(i % 50) + jumps(i % 7);
            printf("%ld", sum);
        }"#;
    for compiler in compilers() {
        let sandbox = program(source, &format!("{compiler} -O2 -fopenmp"));
        assert_eq!(
            shell(&sandbox, "nestwise profile -- ./app").text(),
            sandbox.reference("app.c", &[]).text()
        );
        assert_eq!(loop_in(&profile_of(&sandbox, "./app"), "find")["entries"], 30_002);
    }
}

#[test]
fn under_a_licence_the_original_is_timed_aside_and_no_bit_changes() {
    let source = r#"#include <stdio.h>
        enum { N = 200 };
        float a[N][N], b[N][N], c[N][N];
        __attribute__((noinline)) void multiply(void) {
            for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) for (int k = 0; k < N; k++) c[i][j] += a[i][k] * b[k][j];
        }
        int main(void) {
            for (int i = 0; i < N * N; i++) a[i / N][i % N] = 1.0f / (1 + i % 97), b[i / N][i % N] = 1.0f / (1 + i % 89);
            for (int round = 0; round < 5000; round++) multiply(), fflush(0);
            printf("%a", c[3][4]);
        }"#;
    let sandbox = program(source, "gcc -Ofast -march=native");
    let observed = shell(&sandbox, "nestwise profile --json loops.json -- ./app").text();
    assert_eq!(observed, shell(&sandbox, "./app").text());
    let multiply = loop_in(&last_profile(&sandbox), "multiply").clone();
    assert!(multiply["ran_optimized"] == 5000 && multiply["speed_up"].is_f64(), "{multiply:#}");
}
