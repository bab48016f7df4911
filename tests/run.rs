//! `nestwise run`: the program must not notice it.

mod common;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use common::{Outcome, Sandbox, repository};
use serde_json::Value;

const THREADED: [&str; 5] = ["--eager", "--threads", "3", "--recipe", "vectorize(lane, 2); parallelize"];

/// Runs the nest of `nest.h` as many times as its argument says.
const SIMPLE: &str = "#include \"nest.h\"
int main(int argc, char **argv) { printf(\"%lx\\n\", exercise(argc > 1 ? atoi(argv[1]) : 2)); }";

fn sandbox_with(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nest.h", fs::read(repository("tests/run/nest.h")).unwrap());
    sandbox.write("main.c", source);
    sandbox
}

fn run(sandbox: &Sandbox, options: &[&str]) -> Command {
    let mut command = sandbox.nestwise();
    command.args(["run", "--report", "report.json"]).args(options).arg("main.c");
    command
}

fn nest_in(sandbox: &Sandbox, function: &str) -> Value {
    let report: Value = serde_json::from_slice(&sandbox.read("report.json")).unwrap();
    let mut nests = report["nests"].as_array().unwrap().iter();
    nests.find(|nest| nest["function"] == function).unwrap_or_else(|| panic!("{report:#}")).clone()
}

fn instances(sandbox: &Sandbox) -> u64 {
    sandbox.nestwise().args(["kb", "stats", "--json"]).json()["instances"].as_u64().unwrap()
}

/// Holds a program of `tests/run` against gcc's build of it, with its nest on threads.
fn behaves_as_under_gcc(name: &str, flags: &[&str]) -> Sandbox {
    let sandbox = sandbox_with(&fs::read_to_string(repository("tests/run").join(name)).unwrap());
    let expected = sandbox.reference("main.c", flags).output().unwrap();
    assert_eq!(run(&sandbox, &THREADED).args(flags).output().unwrap(), expected);
    let nest = nest_in(&sandbox, "kernel");
    assert!(nest["recipe"].as_str().is_some_and(|recipe| recipe.contains("parallelize")), "{nest:#}");
    assert_eq!(nest["guard_failures"], 0);
    sandbox
}

#[test]
fn fork_and_wait() {
    behaves_as_under_gcc("fork.c", &[]);
}

#[test]
fn the_programs_own_threads() {
    behaves_as_under_gcc("threads.c", &["-pthread"]);
}

#[test]
fn a_worker_that_outlives_the_program_still_reports() {
    let sandbox = sandbox_with(
        "#include <pthread.h>\n#include \"nest.h\"\nint main(void) { exercise(20); pthread_exit(NULL); }",
    );
    run(&sandbox, &THREADED).arg("-pthread").succeeds();
    assert_eq!(nest_in(&sandbox, "kernel")["guard_failures"], 0);
}

#[test]
fn the_programs_own_openmp() {
    behaves_as_under_gcc("openmp.c", &["-fopenmp"]);
}

#[test]
fn signals() {
    behaves_as_under_gcc("signals.c", &[]);
}

#[test]
fn exit_from_another_thread_still_records_outcomes() {
    let sandbox = behaves_as_under_gcc("exit.c", &["-pthread"]);
    assert!(instances(&sandbox) > instances(&Sandbox::new()));
}

#[test]
fn rounding_mode_exceptions_and_errno() {
    let sandbox = behaves_as_under_gcc("rounding.c", &[repository("tests/run/raised.c").to_str().unwrap()]);
    assert_ne!(nest_in(&sandbox, "roots")["backend"], "host");
}

#[test]
fn descriptors_that_the_program_takes_over() {
    assert_eq!(behaves_as_under_gcc("descriptors.c", &[]).read("scratch"), b"");
}

#[test]
fn input_arguments_and_a_fatal_signal_are_the_programs() {
    let sandbox = sandbox_with(
        "#include <signal.h>\n#include \"nest.h\"
        int main(int argc, char **argv) {
            exercise(1);
            printf(\"%c\", getchar());
            for (int i = 1; i < argc; i++) printf(\" [%s]\", argv[i]);
            fflush(stdout), raise(SIGTERM);
        }",
    );
    let input = File::open(sandbox.write("input", "x")).unwrap();
    let output =
        run(&sandbox, &["--eager"]).args(["--", "--eager", "a b", "--", ""]).stdin(input).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "x [--eager] [a b] [--] []");
    assert_eq!((output.status.signal(), output.stderr), (Some(libc::SIGTERM), Vec::new()));
}

#[test]
fn each_back_end_is_compiled_once_and_then_cached() {
    let sandbox = sandbox_with(SIMPLE);
    let expected = sandbox.reference("main.c", &[]).text();
    let has_wide = nestwise_compiler::Isa::detect() > nestwise_compiler::Isa::Baseline;
    for backend in ["cranelift", "c"].into_iter().chain(has_wide.then_some("wide")) {
        for cached in [false, true] {
            assert_eq!(run(&sandbox, &["--eager", "--no-learn", "--backend", backend]).text(), expected);
            let nest = nest_in(&sandbox, "kernel");
            assert_eq!((&nest["backend"], &nest["cached"]), (&backend.into(), &cached.into()));
            assert_eq!((&nest["entries"], nest["compile_ms"] == 0.0), (&2.into(), cached));
        }
    }
    assert_eq!(instances(&sandbox), instances(&Sandbox::new()));
}

#[test]
fn small_entries_never_reach_the_runtime() {
    let sandbox = sandbox_with(
        "#include \"nest.h\"\nGrid a, b;\nint main(int n, char **v) { kernel(n + 4, 2, a, b); }",
    );
    run(&sandbox, &[]).succeeds();
    assert_eq!(nest_in(&sandbox, "kernel")["entries"], 0);
}

#[test]
fn a_failing_guard_runs_the_original() {
    let sandbox = sandbox_with(
        "#include \"nest.h\"\ndouble a[N + 1][N] = {{1}};
        int main(void) { kernel(N, 2, a, a + 1); printf(\"%a\\n\", a[N][0]); }",
    );
    assert_eq!(run(&sandbox, &THREADED).text(), sandbox.reference("main.c", &[]).text());
    let nest = nest_in(&sandbox, "kernel");
    assert_eq!((&nest["guard_failures"], &nest["backend"]), (&1.into(), &"host".into()));
}

#[test]
fn programs_that_cannot_be_loaded_run_plainly() {
    let allocator = "static char heap[1 << 23], *top = heap;
        void *malloc(size_t bytes) { return (top += (bytes + 15) & ~15ul) - ((bytes + 15) & ~15ul); }
        void *calloc(size_t count, size_t bytes) { return malloc(count * bytes); }
        void free(void *memory) { (void)memory; }";
    for (source, flag, why) in [(allocator, "-fno-builtin-malloc", "has its own"), ("", "-O0", "-O0")] {
        let sandbox = sandbox_with(&format!("{SIMPLE}\n{source}"));
        let output = run(&sandbox, &["-v"]).arg(flag).succeeds();
        assert_eq!(output.stdout, sandbox.reference("main.c", &[flag]).succeeds().stdout);
        assert!(String::from_utf8_lossy(&output.stderr).contains(why));
    }
}

#[test]
fn bad_input_gets_one_clear_message() {
    let sandbox = sandbox_with(SIMPLE);
    let cases: [(&[&str], &str); 6] = [
        (&["missing.c"], "cannot read missing.c"),
        (&["-O2"], "no C file is named"),
        (&["main.c", "-o", "main"], "`-o` makes no sense"),
        (&["--recipe", "twist", "main.c"], "`twist` is not a step"),
        (&["--report", "nowhere/report.json", "main.c"], "cannot write the report"),
        (&["--report", "main.c", "main.c"], "would overwrite the source"),
    ];
    for (words, message) in cases {
        let said = sandbox.nestwise().arg("run").args(words).fails();
        assert!(said.contains(message), "{words:?}: {said}");
    }
    assert!(run(&sandbox, &[]).env("NESTWISE_CC", "no-such-cc").fails().contains("`no-such-cc`"));
    assert!(run(&sandbox, &[]).env("NESTWISE_NESTS", "x").fails().contains("NESTWISE_NESTS"));

    for broken in ["int wrong = undeclared;", "void absent(void);\nvoid call(void) { absent(); }"] {
        sandbox.write("main.c", format!("{SIMPLE}\n{broken}"));
        let plain = sandbox.command("cc").args(["-O3", "main.c"]).output().unwrap();
        let ours = run(&sandbox, &[]).output().unwrap();
        let last_line = |text: &[u8]| String::from_utf8_lossy(text).lines().last().map(String::from);
        assert_eq!((ours.status, last_line(&ours.stderr)), (plain.status, last_line(&plain.stderr)));
    }
}

#[test]
fn an_illegal_recipe_is_named_in_every_run() {
    let sandbox = sandbox_with(
        "#include <stdio.h>\ndouble a[99] = {1};
        int main(int n, char **v) { for (int i = 1; i < 98 * n; i++) a[i] = a[i - 1] * 3; printf(\"%a\\n\", a[97]); }",
    );
    for _ in 0..2 {
        let output = run(&sandbox, &["--eager", "--recipe", "reverse(inner)"]).succeeds();
        assert_eq!(output.stdout, sandbox.reference("main.c", &[]).succeeds().stdout);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.lines().count() == 1 && said.contains("main.c:3: the recipe `reverse(inner)`"),
            "{said}"
        );
    }
}

#[test]
fn a_damaged_store_gets_a_warning_and_is_left_alone() {
    let sandbox = sandbox_with(SIMPLE);
    sandbox.write("home/kb/journal", "this is not a journal, and is long enough to be taken for one");
    let before = sandbox.read("home/kb/journal");
    let output = run(&sandbox, &["--eager"]).succeeds();
    assert_eq!(String::from_utf8_lossy(&output.stderr).lines().count(), 1);
    assert_ne!(nest_in(&sandbox, "kernel")["backend"], "host");
    assert!(sandbox.read("home/kb/journal").starts_with(&before));
}

#[test]
fn the_range_of_nests_limits_optimization() {
    let sandbox = sandbox_with(SIMPLE);
    for (range, entries) in [("0", 2), ("1-", 0)] {
        run(&sandbox, &THREADED).env("NESTWISE_NESTS", range).succeeds();
        assert_eq!(nest_in(&sandbox, "kernel")["entries"], entries);
    }
}

#[test]
fn verify_checks_every_entry_and_keeps_the_results() {
    let sandbox = sandbox_with(SIMPLE);
    let text = run(&sandbox, &THREADED).args(["--verify", "--", "3"]).text();
    assert_eq!(text, sandbox.reference("main.c", &[]).arg("3").text());
    assert_eq!(nest_in(&sandbox, "kernel")["verified"], 3);
}

#[test]
fn verify_names_the_first_wrong_element() {
    let sandbox = sandbox_with(SIMPLE);
    let faulty =
        "for word; do case $word in */nest.c) sed -i 's| / | * |' \"$word\";; esac; done; exec cc \"$@\"";
    let compiler = format!("sh {}", sandbox.write("faulty-cc", faulty).display());
    let said =
        run(&sandbox, &["--verify", "--backend=c", "--recipe=normal"]).env("NESTWISE_CC", compiler).fails();
    assert!(said.contains("recipe `normal`: to[0][0], written on line 11, is "), "{said}");
}

#[test]
fn the_page_keeps_names_as_text() {
    let sandbox = sandbox_with(SIMPLE);
    sandbox.write("<b>.h", sandbox.read("nest.h"));
    sandbox.write("main.c", SIMPLE.replace("nest.h", "<b>.h"));
    sandbox.nestwise().args(["run", "--report=page.html", "main.c"]).args(THREADED).succeeds();
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(page.contains("&lt;b&gt;.h:10 in kernel") && !page.contains("<b>"));
    assert!(page.contains("<rect class=\"optimized\""));
}

#[test]
fn rows_that_a_product_skips_are_never_touched() {
    let sandbox = sandbox_with(
        r#"#include <stdio.h>
        #include <sys/mman.h>
        double a[12][40], b[40][512];
        void product(int n, double c[][512]) {
            for (int i = 0; i < 12; i++) for (int k = 0; k < 40; k++)
                if (a[i][k] != 0) for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
        }
        int main(void) {
            double (*c)[512] = mmap(0, 12 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (int k = 0; k < 40 * 512; k++) b[k / 512][k % 512] = k % 7;
            for (int i = 0; i < 12; i += 2) a[i][3 * i] = a[i][39] = i + 1, mprotect(c[i + 1], 4096, PROT_NONE);
            product(509, c);
            for (int i = 0; i < 12; i += 2) printf("%g %g\n", c[i][1], c[i][508]);
        }"#,
    );
    let wanted = sandbox.reference("main.c", &[]).text();
    for backend in ["cranelift", "c"] {
        let recipe = "sink; jam(reuse, 4); vectorize(lane, 2)";
        assert_eq!(run(&sandbox, &["--eager", "--backend", backend, "--recipe", recipe]).text(), wanted);
        assert!(nest_in(&sandbox, "product")["recipe"].to_string().contains("vectorize"));
    }
}

#[test]
fn a_program_that_could_tell_it_is_a_library_runs_as_an_executable() {
    let cases = [
        ("its own argp_program_version", "#include <argp.h>
            const char *argp_program_version = \"demo 1\";
            int main(void) { argp_parse(&(struct argp){0}, 2, (char *[]){\"demo\", \"--version\", 0}, 0, 0, 0); }"),
        ("its own tanh", "#include <math.h>
            double x[9000];
            int main(void) { for (int i = 0; i < 9000; i++) x[i] += tanh(x[i]); printf(\"%g\\n\", x[5]); }"),
        ("/proc/self/exe", "#include <unistd.h>
            int main(void) { if (!getenv(\"AGAIN\")) setenv(\"AGAIN\", \"\", 1), execl(\"/proc/self/exe\", \"x\", NULL); puts(\"again\"); }"),
    ];
    for (why, source) in cases {
        let sandbox = sandbox_with(&format!("#include \"nest.h\"\n{source}"));
        sandbox.write(
            "other.c",
            if why.contains("tanh") { "double tanh(double x) { return 7; }" } else { "int other;" },
        );
        let output = run(&sandbox, &["--eager", "-v"]).arg("other.c").succeeds();
        assert_eq!(String::from_utf8_lossy(&output.stdout), sandbox.reference("main.c", &["other.c"]).text());
        assert!(String::from_utf8_lossy(&output.stderr).contains(why), "{output:?}");
    }
}

#[test]
fn a_name_of_the_c_library_that_nothing_else_wants_costs_no_optimization() {
    let sandbox = sandbox_with(&format!("{SIMPLE}\ndouble y1 = 1, step = 2;"));
    run(&sandbox, &["--eager"]).arg("-w").succeeds();
    assert_ne!(nest_in(&sandbox, "kernel")["backend"], "host");
}

#[test]
fn fast_math_flushes_subnormals_as_in_an_executable() {
    let source = "#include \"nest.h\"
        int main(void) { volatile float x = 1e-30f, y = 1e-10f; exercise(2); printf(\"%g\\n\", x * y); }";
    for compiler in common::compilers() {
        let sandbox = sandbox_with(source);
        assert_eq!(run(&sandbox, &["--eager"]).arg("-ffast-math").env("NESTWISE_CC", compiler).text(), "0\n");
        assert_ne!(nest_in(&sandbox, "kernel")["backend"], "host");
    }
}

#[test]
fn powers_that_the_compiler_rewrites_keep_its_bits() {
    let source = "#include <math.h>
        #include <stdio.h>
        double x[9000], y[9000], z[9000];
        int main(void) {
            for (volatile int i = 0; i < 9000; i++) x[i] = i * 1.37e-3;
            for (int i = 0; i < 9000; i++) y[i] = pow(8, x[i]);
            puts(\"\");
            for (int i = 0; i < 9000; i++) z[i] = pow(x[i], 0.5);
            for (int i = 0; i < 9000; i++) printf(\"%a %a\\n\", y[i], z[i]);
        }";
    for compiler in common::compilers() {
        let sandbox = sandbox_with(source);
        let flags = ["-O3", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-lm"];
        sandbox.command(&compiler).arg("main.c").args(flags).succeeds();
        let output = run(&sandbox, &["--eager"]).args(flags).env("NESTWISE_CC", &compiler).text();
        assert!(output == sandbox.command(sandbox.path("a.out")).text(), "{compiler}");
    }
}

#[test]
fn an_exponent_that_the_compiler_learns_by_inlining_keeps_its_bits() {
    let source = "#include <errno.h>
        #include <math.h>
        #include <stdio.h>
        double x[9000], y[9000];
        static inline __attribute__((always_inline)) void raise_to(double p) {
            for (int i = 0; i < 9000; i++) y[i] = pow(x[i], p);
        }
        int main(void) {
            for (volatile int i = 0; i < 9000; i++) x[i] = i ? i * 1.37e-3 : 1e200;
            raise_to(2.5);
            for (int i = 0; i < 9000; i++) printf(\"%a %d\\n\", y[i], errno);
            errno = 0, raise_to(2);
            for (int i = 0; i < 9000; i++) printf(\"%a %d\\n\", y[i], errno);
        }";
    let sandbox = Sandbox::new();
    let path = sandbox.write("power.c", source);
    let mut run = sandbox.nestwise();
    run.args(["run", "--eager", "--report=report.json", "power.c"]).args(common::EXACT);
    assert!(run.text() == sandbox.reference(path, &[]).text());
    let report: serde_json::Value = serde_json::from_slice(&sandbox.read("report.json")).unwrap();
    let nest =
        report["nests"].as_array().unwrap().iter().find(|nest| nest["function"] == "raise_to").unwrap();
    assert!(
        nest["entries"] == 2
            && nest["guard_failures"] == 1
            && nest["timeline"].to_string().contains("optimized"),
        "{nest}"
    );
}

#[test]
fn a_recipe_that_would_make_a_matrix_of_a_row_leaves_large_sizes_to_the_original() {
    let source = "#include <stdio.h>
        #include <stdlib.h>
        #include <sys/resource.h>
        double a[120000], row[6000], c[6001];
        int main(int argc, char **argv) {
            struct rusage usage;
            int n = atoi(argv[1]);
            for (int i = 0; i < n; i++) {
                for (int j = 0; j < n; j++) {
                    row[j] = 0;
                    for (int k = 0; k < 2 * argc; k++) row[j] += a[i + k] * a[k * n + j];
                }
                double s = c[i];
                for (int j = 0; j < n; j++) s += row[j] * row[j];
                c[i + 1] = s;
            }
            getrusage(RUSAGE_SELF, &usage);
            printf(\"%ld\", usage.ru_maxrss >> 10);
        }";
    let sandbox = Sandbox::new();
    sandbox.write("row.c", source);
    let with_recipe = |command: &str| {
        let mut nestwise = sandbox.nestwise();
        nestwise.args([command, "--recipe", "vectorize(lane, 1)", "row.c"]);
        nestwise
    };
    assert!(with_recipe("explain").text().contains("for `row` ([n][n] elements)"));
    // The matrix would have 275 MB.
    let megabytes: u32 = with_recipe("run").args(["--", "6000"]).text().parse().unwrap();
    assert!(megabytes < 200, "{megabytes}");
}
