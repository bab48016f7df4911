//! What a program may assume of its process and its floating-point environment, under `cc` and under `run`.

mod common;

use std::process::Output;

use common::{EXACT, Outcome, Sandbox, repository};
use serde_json::Value;

/// Holds a program of `tests/process` against gcc's build of it, and gives what it did under `cc` and `run`.
/// Every function named `kernel...` must have run optimized.
fn behaves_as_under_gcc(name: &str) -> [Output; 2] {
    behaves_as_under_gcc_but_for(name, 0)
}

fn behaves_as_under_gcc_but_for(name: &str, most_guard_failures: u64) -> [Output; 2] {
    let (sandbox, source) = (Sandbox::new(), repository("tests/process").join(name));
    let raised = repository("tests/run/raised.c");
    let flags = [raised.to_str().unwrap(), "-fopenmp", "-lm"];
    let wanted = sandbox.reference(&source, &flags).text();
    let nestwise = |words: &[&str]| {
        let mut command = sandbox.nestwise();
        command.args(words).arg(&source).args(EXACT).args(flags);
        command.env("NESTWISE_EAGER", "1").env("NESTWISE_THREADS", "3");
        command
    };
    nestwise(&["cc", "-o", "built"]).succeeds();
    let built = sandbox.command(sandbox.path("built")).env("NESTWISE_THREADS", "3").succeeds();
    let outputs = [built, nestwise(&["run", "--report=report.json"]).succeeds()];
    for output in &outputs {
        assert_eq!(String::from_utf8_lossy(&output.stdout), wanted);
    }

    let kernels = |all: &Value| -> Vec<Value> {
        let is_kernel = |nest: &&Value| nest["function"].as_str().unwrap().starts_with("kernel");
        all["nests"].as_array().unwrap().iter().filter(is_kernel).cloned().collect()
    };
    let explained = kernels(&nestwise(&["explain", "--json"]).json());
    let reported = kernels(&serde_json::from_slice(&sandbox.read("report.json")).unwrap());
    assert!(!reported.is_empty() && reported.len() == explained.len());
    for (planned, ran) in explained.iter().zip(&reported) {
        assert_eq!(planned["status"], "optimized", "{planned}");
        let failures = ran["guard_failures"].as_u64().unwrap();
        assert!(ran["backend"] != "host" && failures <= most_guard_failures, "{ran}");
    }
    outputs
}

fn survives_threads(name: &str) {
    for output in behaves_as_under_gcc(name) {
        assert_eq!(String::from_utf8_lossy(&output.stderr), "threaded\n");
    }
}

#[test]
fn a_forked_child_can_start_an_openmp_team() {
    survives_threads("forked_team.c");
}

#[test]
fn a_nest_is_no_cancellation_point() {
    survives_threads("cancelled.c");
}

#[test]
fn a_nest_fits_the_smallest_stack() {
    survives_threads("small_stack.c");
}

#[test]
fn a_handler_may_return_to_a_nest_or_jump_out_of_it() {
    survives_threads("long_jumps.c");
}

#[test]
fn workers_take_no_signal_and_do_not_keep_the_process_alive() {
    survives_threads("last_thread.c");
}

#[test]
fn only_what_the_source_evaluates_raises_exceptions() {
    behaves_as_under_gcc("exceptions.c");
}

#[test]
fn errno_comes_from_the_last_failing_call() {
    behaves_as_under_gcc("last_errno.c");
}

#[test]
fn a_failing_call_on_constants_that_is_never_made_leaves_errno_alone() {
    let (sandbox, source) = (Sandbox::new(), repository("tests/process/unmade_call.c"));
    let mut build = sandbox.nestwise();
    build
        .arg("cc")
        .arg(source)
        .args(EXACT)
        .args(["-o", "built", "-lm"])
        .env("NESTWISE_EAGER", "1")
        .succeeds();
    assert_eq!(sandbox.command(sandbox.path("built")).text(), "0\n");
}

#[test]
fn a_search_reads_no_page_and_raises_no_exception_past_its_end() {
    behaves_as_under_gcc("searches.c");
}

#[test]
fn complex_products_keep_their_infinities() {
    behaves_as_under_gcc("complex_infinities.c");
}

#[test]
fn blocks_that_share_no_column_pass_the_guard() {
    behaves_as_under_gcc("blocks.c");
}

#[test]
fn inner_loops_run_optimized_when_only_their_rows_overlap() {
    behaves_as_under_gcc("rows.c");
}

#[test]
fn each_thread_of_a_team_runs_its_own_share_of_an_omp_for() {
    // The guard turns away the empty shares.
    behaves_as_under_gcc_but_for("shares.c", 40);
}

#[test]
fn the_pool_borrows_an_idle_team_and_never_starts_one() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return eprintln!("skipped, since a team needs a second core to spin on");
    }
    let (sandbox, source) = (Sandbox::new(), repository("tests/process/idle_team.c"));
    let mut build = sandbox.nestwise();
    build
        .args(["cc", "-fopenmp", "-o", "built"])
        .arg(&source)
        .args(EXACT)
        .env("NESTWISE_EAGER", "1")
        .succeeds();
    let printed = sandbox.command(sandbox.path("built")).text();
    assert!(printed.starts_with("2 threads\n"), "{printed}");
    assert_eq!(printed, sandbox.reference(&source, &["-fopenmp"]).text());
}

#[test]
fn a_worker_that_stalls_in_a_task_is_lent_the_callers_core() {
    let (sandbox, source) = (Sandbox::new(), repository("tests/process/stalled_worker.c"));
    let mut build = sandbox.nestwise();
    build
        .args(["cc", "-fopenmp", "-o", "built"])
        .arg(source)
        .args(EXACT)
        .env("NESTWISE_EAGER", "1")
        .succeeds();
    let printed = sandbox.command(sandbox.path("built")).env("NESTWISE_THREADS", "3").text();
    assert_eq!(printed, "lent\n");
}
