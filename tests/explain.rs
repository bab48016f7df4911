//! `nestwise explain`.

mod common;

use std::process::Command;

use common::{Outcome, Sandbox};
use serde_json::Value;

const SOURCE: &str = "\
void log_row(int);
void multiply(int n, double a[n][n], double b[n][n], double c[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
void tiny(double a[3][3]) {
    for (int i = 0; i < 3; i++) a[i][i] *= 2;
}
void noisy(int n) {
    for (int i = 0; i < n; i++)
        log_row(i);
}
void prefix(int n, double *a) {
    for (int i = 1; i < n; i++) a[i] += a[i - 1];
}
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("loops.c", SOURCE);
    sandbox
}

fn explain(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.nestwise();
    command.args(["explain", "loops.c"]).args(words.split_whitespace());
    command
}

fn nest<'a>(explanation: &'a Value, function: &str) -> &'a Value {
    explanation["nests"].as_array().unwrap().iter().find(|nest| nest["function"] == function).unwrap()
}

#[test]
fn each_nest_has_its_place_status_and_reason() {
    let explanation = explain(&sandbox(), "--json").json();
    let multiply = nest(&explanation, "multiply");
    assert_eq!((&multiply["file"], &multiply["line"]), (&"loops.c".into(), &3.into()));
    assert_eq!((&multiply["depth"], &multiply["status"]), (&3.into(), &"optimized".into()));
    assert!(multiply["recipe"].as_str().unwrap().contains("vectorize"));
    assert_eq!(nest(&explanation, "tiny")["status"], "kept");
    let noisy = nest(&explanation, "noisy");
    assert_eq!((&noisy["status"], &noisy["reason_line"]), (&"declined".into(), &12.into()));
    assert!(noisy["reason"].as_str().unwrap().contains("log_row"));
}

#[test]
fn it_shows_the_prediction_and_how_an_object_chooses() {
    let sandbox = sandbox();
    let multiply = |flags: &str| nest(&explain(&sandbox, flags).json(), "multiply").clone();
    let (exact, fused) = (multiply("--json -O2 -ffp-contract=off"), multiply("--json -Ofast"));
    assert_eq!((&exact["choice"], &fused["choice"]), (&"timing".into(), &"sizes".into()));
    let prediction = &exact["prediction"];
    assert!(prediction["seconds"].as_f64() < prediction["original_seconds"].as_f64(), "{prediction}");
    let largest = prediction["terms"][0]["term"].as_str().unwrap();
    assert!(explain(&sandbox, "-O2 -ffp-contract=off").text().contains(&format!("spent on: {largest}")));
}

#[test]
fn the_text_quotes_the_source_however_it_was_saved() {
    let sandbox = sandbox();
    let clean = explain(&sandbox, "").text();
    assert!(clean.contains("loops.c:11: declined") && clean.contains("12 | log_row(i);\n"), "{clean}");
    sandbox.write("loops.c", [b"\xef\xbb\xbf/* \xe9 */", SOURCE.replace('\n', "\r\n").as_bytes()].concat());
    assert_eq!(explain(&sandbox, "").text(), clean);
}

#[test]
fn require_fails_with_the_reason() {
    let sandbox = sandbox();
    explain(&sandbox, "-O2 --require multiply").succeeds();
    assert!(explain(&sandbox, "-O2 --require multiply --require noisy").fails().contains("log_row"));
    assert!(explain(&sandbox, "-O2 -ftrapv --require multiply").fails().contains("-ftrapv"));
    assert!(explain(&sandbox, "--require absent").fails().contains("`absent`"));
}

#[test]
fn every_form_is_emitted() {
    let sandbox = sandbox();
    let forms =
        [("ir", "for"), ("features", "depth = 3"), ("mapping", "->"), ("c", "nestwise_"), ("asm", "mul")];
    for (form, word) in forms {
        let explanation = explain(&sandbox, &format!("--function multiply --json --emit {form}")).json();
        assert_eq!(explanation["nests"].as_array().unwrap().len(), 1);
        assert!(explanation["nests"][0]["emitted"].as_str().unwrap().contains(word), "{explanation:#}");
    }
}

#[test]
fn a_given_recipe_is_applied_or_refused() {
    let sandbox = sandbox();
    let explanation = explain(&sandbox, "--json --recipe reverse(lane)").json();
    assert_eq!(nest(&explanation, "multiply")["recipe"], "reverse(lane)");
    assert_eq!(nest(&explanation, "prefix")["status"], "kept");
    assert!(explain(&sandbox, "--function prefix --recipe reverse(lane)").fails().contains("no nest"));
    assert!(explain(&sandbox, "--recipe shuffle").fails().contains("`shuffle` is not a step"));
}

#[test]
fn bad_input_gets_one_clear_message() {
    let sandbox = sandbox();
    assert_eq!(explain(&sandbox, "absent.c").fails(), "nestwise: cannot find absent.c\n");
    sandbox.write("loops.c", "int f(void) { return missing; }\n");
    let message = explain(&sandbox, "").fails();
    assert!(message.contains("loops.c:1:") && message.contains("missing"), "{message}");
}

#[test]
fn a_register_tile_gets_its_sums_innermost_and_a_strided_loop_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "void gradient(int B, int T, int C, int O, float *w, float *x, float *y) {
            for (int o = 0; o < O; o++) for (int b = 0; b < B; b++) for (int t = 0; t < T; t++) {
                float d = y[(b * T + t) * O + o];
                for (int i = 0; i < C; i++) w[o * C + i] += x[(b * T + t) * C + i] * d;
            }
        }
        void odd(int n, float *a, float *b) { for (int i = 1; i < n; i += 2) a[i] = a[i - 1] + b[i]; }",
    );
    let explanation = explain(&sandbox, "--json --emit mapping -O2").json();
    let gradient = nest(&explanation, "gradient");
    let mapping = gradient["emitted"].as_str().unwrap();
    // The sum over `t` runs between the tile's groups and their members.
    let (groups, _) = mapping.split_once(", t, 0, o, 0, i, 0]").expect(mapping);
    assert!(groups.contains("(o div") && groups.contains("lanes"), "{mapping}");
    assert!(!gradient["recipe"].as_str().unwrap().contains("parallelize"), "{gradient:#}");
    assert_eq!(nest(&explanation, "odd")["status"], "kept");
}

#[test]
fn a_sweep_over_bytes_is_left_to_a_host_that_vectorizes_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "void add(int n, unsigned char a[n][n], unsigned char b[n][n]) {
            for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) a[i][j] = b[i][j - 1] + b[i][j];
        }",
    );
    let status = |flags: &str| nest(&explain(&sandbox, flags).json(), "add")["status"].clone();
    assert_eq!(
        (status("--json -O3 -mavx2 -mfma"), status("--json -O2")),
        ("kept".into(), "optimized".into())
    );
}

#[test]
fn a_batch_of_small_products_is_not_copied() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "void batch(int n, float a[][4][4], float b[][4][4], float c[][4][4]) {
            for (int p = 0; p < n; p++) for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++) {
                float sum = 0;
                for (int k = 0; k < 4; k++) sum += a[p][i][k] * b[p][k][j];
                c[p][i][j] = sum;
            }
        }",
    );
    let explanation = explain(&sandbox, "--json --emit mapping -O2 -fopenmp").json();
    let batch = nest(&explanation, "batch");
    assert!(batch["emitted"].as_str().unwrap().contains("vector j"), "{batch:#}");
    assert!(!["store", "pack"].iter().any(|step| batch["recipe"].to_string().contains(step)), "{batch:#}");
}

/// Sizes are constants here, so `explain` knows all that `run` finds out.
#[test]
fn it_shows_the_decisions_that_cc_and_run_act_on() {
    let sandbox = Sandbox::new();
    sandbox.write("loops.c", "enum { N = 260 };
        double a[N][N], b[N][N], c[N][N];
        __attribute__((noinline)) void multiply(void) {
            for (int i = 0; i < N; i++)
                for (int j = 0; j < N; j++)
                    for (int k = 0; k < N; k++) c[i][j] += a[i][k] * b[k][j];
        }
        __attribute__((noinline)) void smooth(void) {
            for (int i = 1; i < N - 1; i++)
                for (int j = 1; j < N - 1; j++) b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
        }
        int main(void) { multiply(), smooth(); }");
    let recipes = |all: &Value| -> Vec<String> {
        let nests = all["nests"].as_array().unwrap().iter();
        nests.map(|nest| nest["recipe"].as_str().unwrap_or_else(|| panic!("{nest}")).to_owned()).collect()
    };
    let eagerly = |words: &str| {
        let mut command = sandbox.nestwise();
        command.args(words.split(' ')).env("NESTWISE_EAGER", "1").env("NESTWISE_THREADS", "2");
        command
    };

    let log = eagerly("cc -O2 -fopenmp -c loops.c").env("NESTWISE_LOG", "info").succeeds().stderr;
    let log = String::from_utf8(log).unwrap();
    let compiled: Vec<&str> =
        log.lines().filter_map(|line| Some(line.split_once(": optimized: ")?.1)).collect();
    sandbox.nestwise().args(["cache", "clear"]).succeeds();
    assert_eq!(recipes(&eagerly("explain --json loops.c -O2 -fopenmp").json()), compiled);

    let explained = recipes(&eagerly("explain --json loops.c").json());
    eagerly("run --report report.json loops.c").succeeds();
    assert_eq!(recipes(&serde_json::from_slice(&sandbox.read("report.json")).unwrap()), explained);
    assert_eq!((compiled.len(), explained.len()), (2, 2));
}

#[test]
fn a_nest_inside_a_team_counts_on_no_threads() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "void note(int);
        void rows(int n, float a[n][n], float b[n][n]) {
        #pragma omp for
            for (int i = 0; i < n; i++) {
                note(i);
                for (int j = 0; j < n; j++) a[i][j] = a[i][j] / b[i][j];
            }
        }",
    );
    let inner = |flags: &str| explain(&sandbox, flags).json()["nests"][1]["prediction"]["threads"].clone();
    assert_eq!(inner("--json -O2 -fopenmp --recipe parallelize"), 1);
    sandbox.write("loops.c", String::from_utf8(sandbox.read("loops.c")).unwrap().replace("#pragma", "//"));
    assert_eq!(inner("--json -O2 -fopenmp --recipe parallelize"), 4);
}

#[test]
fn gcc_is_not_bound_by_the_floating_point_pragmas_of_clang() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "#pragma float_control(precise, on)
        float total(int n, float *a) { float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }",
    );
    let choice = |compiler: &str| {
        explain(&sandbox, "--json -O2 -ffast-math").env("NESTWISE_CC", compiler).json()["nests"][0]["choice"]
            .take()
    };
    assert_eq!(choice("gcc"), "sizes");
    common::clang().inspect(|clang| assert_ne!(choice(clang), "sizes"));
}

#[test]
fn it_starts_with_a_summary_points_at_the_blocker_and_lists_the_conditions() {
    let text = explain(&sandbox(), "-O2").text();
    assert!(text.lines().next().unwrap().ends_with("and 1 declined under `nestwise cc`."), "{text}");
    assert!(text.contains("12 | log_row(i);\n             | ^^^^^^^^^^\n"), "{text}");
    assert!(text.contains("runs if: n >= 1\n              `c` does not overlap `a`, `b`\n"), "{text}");
}

#[test]
fn a_condition_tells_a_pointer_from_what_it_points_to() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loops.c",
        "struct grid { double *cells; };
        void square(int n, struct grid *g, double *a) {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++)
                    for (int k = 0; k < n; k++) g->cells[i * n + j] += a[i * n + k] * a[k * n + j];
        }",
    );
    let text = explain(&sandbox, "-O2 -fno-strict-aliasing").text();
    assert!(text.contains("`g->cells` does not overlap `a`, the storage of `g->cells`\n"), "{text}");
}

#[test]
fn it_takes_a_list_of_compile_commands_however_it_was_saved() {
    let sandbox = sandbox();
    let commands = r#"[
        {"directory": "..", "command": "nestwise-cc -O2 '-DNAME=a b' -c loops.c -o loops.o"},
        {"directory": "..", "arguments": ["gcc", "-O2", "-fPIC", "-c", "loops.c"]},
        {"directory": "..", "arguments": ["gcc", "-O2", "-c", "generated.c"]},
        {"directory": "..", "arguments": ["absent++", "-c", "other.cpp"]}]"#;
    sandbox.write("build/compile_commands.json", format!("\u{feff}{}", commands.replace('\n', "\r\n")));
    let output = sandbox.nestwise().args(["explain", "build/compile_commands.json"]).succeeds();
    assert_eq!(String::from_utf8_lossy(&output.stdout), explain(&sandbox, "-O2").text());
    assert!(String::from_utf8_lossy(&output.stderr).contains("generated.c is left out"));
}
