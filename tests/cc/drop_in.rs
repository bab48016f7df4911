//! Whatever the command, the user sees what the host compiler shows.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::{Outcome, Sandbox, compilers};
use crate::{assert_optimized_and_right, is_optimized, nestwise, plain, project};

fn assert_same_as_plain(sandbox: &Sandbox, words: &str) {
    let outcome = |mut command: Command| {
        let output = command.stdin(File::open(sandbox.path("matrix.c")).unwrap()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (output.status, text(&output.stdout), text(&output.stderr))
    };
    let wanted = outcome(plain(sandbox, words));
    assert_eq!(outcome(nestwise(sandbox, words)), wanted, "{words}");
}

#[test]
fn probes_streams_and_mistakes_pass_through() {
    let sandbox = project();
    sandbox.write("broken.c", "void f(int *a) { for (int i = 0; i < 9; i++) a[i] = missing; }\n");
    for words in [
        "gcc",
        "gcc --version",
        "gcc --help",
        "gcc -O2 -E matrix.c",
        "gcc -O2 -dM -E -x c /dev/null",
        "gcc -O2 -MM matrix.c",
        "gcc -O2 -S -o - matrix.c",
        "gcc -O2 -S -o - -x c -",
        "gcc -O2 -S -o /dev/stdout -x c /dev/stdin",
        "gcc -O2 -c -o /dev/null matrix.c",
        "gcc -O2 -c broken.c",
        "gcc -O2 -c absent.c",
        "gcc -O2 -c matrix.c -fno-such-flag",
        "gcc -O2 -c matrix.c -o",
        "gcc -O2 -c matrix.c main.c -o both.o",
        "gcc -O2 -c matrix.c -o no/such/folder.o",
    ] {
        assert_same_as_plain(&sandbox, words);
    }
}

#[test]
fn warnings_are_the_host_compilers_alone() {
    for compiler in compilers() {
        let sandbox = project();
        let strict = "-O2 -Wall -Wextra -Wshadow -Werror -pedantic-errors -std=c89 -c matrix.c";
        assert_eq!(nestwise(&sandbox, &format!("{compiler} {strict}")).succeeds().stderr, b"");
        assert!(is_optimized(&sandbox, "matrix.o"));

        sandbox.write("matrix.c", [&sandbox.read("matrix.c")[..], b"static int unused;\n"].concat());
        assert_same_as_plain(&sandbox, &format!("{compiler} -O2 -Wall -c matrix.c"));
        assert!(is_optimized(&sandbox, "matrix.o"));
    }
}

#[test]
fn dependency_files_name_the_users_files() {
    let sandbox = project();
    for flags in ["-MMD -MP -MT target -MF matrix.d", "-Wp,-MD,matrix.d"] {
        let words = format!("gcc -O2 -c matrix.c {flags}");
        plain(&sandbox, &words).succeeds();
        let wanted = sandbox.read("matrix.d");
        fs::remove_file(sandbox.path("matrix.d")).unwrap();
        nestwise(&sandbox, &words).succeeds();
        assert_eq!(sandbox.read("matrix.d"), wanted);
        assert!(is_optimized(&sandbox, "matrix.o"));
    }
}

#[test]
fn one_command_compiles_mixed_languages_and_links() {
    let sandbox = project();
    sandbox.write("other.cpp", "template <class T> T twice(T x) { return x + x; }\nint four = twice(2);\n");
    sandbox.write("empty.s", ".section .note.GNU-stack,\"\"\n");
    sandbox.write("matrix.txt", sandbox.read("matrix.c"));
    sandbox.write("main.txt", sandbox.read("main.c"));
    sandbox.write("flags", "-O2 -ffp-contract=off\n-o 'the program'\n");
    nestwise(&sandbox, "cc @flags other.cpp empty.s -x c matrix.txt main.txt").succeeds();
    assert_optimized_and_right(&sandbox, "the program");
}

#[test]
fn debugging_sanitizers_and_coverage_get_the_plain_object() {
    let sandbox = project();
    for words in ["gcc", "gcc -O2 -O0", "gcc -O2 -fsanitize=undefined", "gcc -O2 --coverage", "g++ -O2"] {
        nestwise(&sandbox, &format!("{words} -c matrix.c")).succeeds();
        assert!(!is_optimized(&sandbox, "matrix.o"), "{words}");
    }
}

#[test]
fn source_as_people_save_it_is_optimized() {
    for compiler in compilers() {
        let sandbox = project();
        let clean = String::from_utf8(sandbox.read("matrix.c")).unwrap();
        let old_style = clean.replace(
            "(int n, const double *a, const double *b, double *c) {",
            "(n, a, b, c) int n; const double *a, *b; double *c; {",
        );
        let latin1 = b"/* caf\xe9 */ const char *word = \"gr\xfc\xdfe\";";
        let name = "mes données/ma \"matrice\".c";
        sandbox.write(name, [b"\xef\xbb\xbf", old_style.replace('\n', "\r\n").as_bytes(), latin1].concat());
        nestwise(&sandbox, &format!("{compiler} -O2 -g -ffp-contract=off -I. main.c")).arg(name).succeeds();
        assert_optimized_and_right(&sandbox, "a.out");
        assert!(sandbox.read("a.out").windows(5).any(|word| word == b"gr\xfc\xdfe"));
    }
}

#[test]
fn a_failure_costs_only_the_optimization() {
    let sandbox = project();
    // Like a real compiler, these delete their output when they fail.
    let refuses_rewrites = "case \"$*\" in *.i) exit 1;; esac";
    let refuses_relinks = "case \"$*\" in *-xnone*) rm a.out; exit 1;; esac";
    for refusal in [refuses_rewrites, refuses_relinks] {
        let picky = sandbox.write("picky-gcc", format!("#!/bin/sh\n{refusal}\nexec gcc \"$@\"\n"));
        fs::set_permissions(picky, fs::Permissions::from_mode(0o755)).unwrap();
        let build = || nestwise(&sandbox, "./picky-gcc -O2 main.c matrix.c");
        build().fails();
        assert!(!sandbox.path("a.out").exists());
        assert_eq!(build().env("NESTWISE_STRICT", "0").succeeds().stderr, b"");
        assert!(!is_optimized(&sandbox, "a.out"));
        sandbox.command(sandbox.path("a.out")).succeeds();
    }
}

#[test]
fn a_missing_compiler_gets_one_message() {
    let message = nestwise(&project(), "cc -c matrix.c").env("NESTWISE_CC", "absent-cc").fails();
    assert!(message.contains("cannot find the C compiler `absent-cc`"), "{message}");
    assert_eq!(message.lines().count(), 1);
}

#[test]
fn strides_that_are_arguments_get_a_version_for_one_element() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "strides.c",
        r#"#include <stdio.h>
        __attribute__((noinline)) void pick(int n, float *y, int dy, float *x, int *at, int step) {
            for (int i = 0; i < n; i++) y[i * dy] += 2 * x[at[i * step]];
        }
        float x[100], y[300];
        int at[300], one = 7;
        int main(void) {
            for (int i = 0; i < 300; i++) x[i % 100] = i, at[i] = i * 7 % 100;
            for (int dy = -1; dy < 3; dy++) for (int step = -1; step < 3; step++) pick(99, y + 100, dy, x, at + 100, step);
            pick(50000000, y, 0, x, &one, 0);
            for (int i = 0; i < 300; i++) printf("%a\n", y[i]);
        }"#,
    );
    let flags = "strides.c -O2 -ffp-contract=off";
    let explanation = nestwise(&sandbox, &format!("explain --json --emit ir --function pick {flags}")).json();
    let shown = &explanation["nests"][0];
    assert!(shown["strides"].as_str().unwrap().contains("not one element"), "{shown:#}");
    assert!(shown["emitted"].as_str().unwrap().contains(r#"strided(4) live "y""#), "{shown:#}");

    nestwise(&sandbox, &format!("cc {flags} -o strides")).text();
    assert_eq!(sandbox.command(sandbox.path("strides")).text(), sandbox.reference("strides.c", &[]).text());
}

#[test]
fn rewritten_files_have_aligned_loops_unless_the_user_says_otherwise() {
    let sandbox = project();
    let aligned_loops = |flags: &str| {
        nestwise(&sandbox, &format!("gcc -O2 {flags} -S matrix.c")).text();
        String::from_utf8(sandbox.read("matrix.s")).unwrap().matches(".p2align 6,,31").count()
    };
    assert!(aligned_loops("") > 0);
    assert_eq!(aligned_loops("-falign-loops=8"), 0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_original_of_a_nest_over_local_arrays_is_still_vectorized() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "edges.c",
        "void use(float, float);
        void edges(int rows, int n, float **a, float **b) {
            float across[512], along[512];
            for (int i = 1; i < rows; i++) {
                for (int j = 0; j < n; j++) {
                    across[j] = a[i - 1][j] / a[i][j] - a[i + 1][j];
                    along[j] = b[i - 1][j] / b[i][j] - b[i + 1][j];
                }
                use(across[i], along[i]);
            }
        }",
    );
    let divides_vectors = |mut command: std::process::Command| {
        command.succeeds();
        plain(&sandbox, "objdump --disassemble=edges edges.o").text().contains("divps")
    };
    assert!(divides_vectors(plain(&sandbox, "gcc -O3 -c edges.c")));
    assert!(divides_vectors(nestwise(&sandbox, "gcc -O3 -c edges.c")));
    assert!(is_optimized(&sandbox, "edges.o"));
    let usual_limit = "gcc -O3 --param vect-max-version-for-alias-checks=10 -c edges.c";
    assert!(
        divides_vectors(plain(&sandbox, usual_limit)) && !divides_vectors(nestwise(&sandbox, usual_limit))
    );
}

#[test]
fn a_file_without_array_variables_keeps_the_usual_limit_on_overlap_tests() {
    let sandbox = Sandbox::new();
    let loops = |type_of_sum: &str| {
        format!(
            "{type_of_sum} sum;
            void product(int n, double *restrict c, double *a, double *b) {{
                for (int i = 0; i < n; i++)
                    for (int j = 0; j < n; j++)
                        for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
            }}
            void clear(int n) {{ for (int i = 0; i < n; i++) sum[i] = 0; }}"
        )
    };
    for (type_of_sum, is_raised) in [("double *", false), ("__typeof__(double[900])", true)] {
        sandbox.write("loops.c", loops(type_of_sum));
        nestwise(&sandbox, "gcc -O3 -frecord-gcc-switches -c loops.c").succeeds();
        assert!(is_optimized(&sandbox, "loops.o"));
        let switches = plain(&sandbox, "readelf -p .GCC.command.line loops.o").text();
        assert_eq!(switches.contains("alias-checks"), is_raised, "{switches}");
    }
}

#[test]
fn a_file_is_compiled_once_unless_only_the_plain_compile_can_show_a_warning() {
    let sandbox = project();
    let logging = sandbox.write("logging-gcc", "#!/bin/sh\necho \"$*\" >> log\nexec gcc \"$@\"\n");
    fs::set_permissions(logging, fs::Permissions::from_mode(0o755)).unwrap();
    let full_compiles = |flags: &str| {
        sandbox.write("log", "");
        nestwise(&sandbox, &format!("./logging-gcc -O2 {flags} -c matrix.c")).succeeds();
        assert!(is_optimized(&sandbox, "matrix.o"));
        let log = String::from_utf8(sandbox.read("log")).unwrap();
        log.lines().filter(|line| line.contains(" -c ") && !line.contains("-fsyntax-only")).count()
    };
    assert_eq!([full_compiles("-Wall"), full_compiles("-Werror")], [1, 2]);

    let calls_libm = b"double exp(double);
        void grow(int n, double (*restrict a)[n], double (*b)[n]) {
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] = exp(b[j][i]);
        }\n";
    sandbox.write("matrix.c", [&sandbox.read("matrix.c")[..], calls_libm].concat());
    assert_eq!(full_compiles("-Wall"), 1);

    let late_warning = b"int small[2]; int beyond(void) { return small[3]; }\n";
    sandbox.write("matrix.c", [&sandbox.read("matrix.c")[..], late_warning].concat());
    assert_eq!(full_compiles("-Wall"), 2);
    assert_same_as_plain(&sandbox, "gcc -O2 -Wall -c matrix.c");
}

#[test]
fn dependency_files_name_the_knowledge() {
    let sandbox = project();
    nestwise(&sandbox, "kb export --built-in").arg("our $team.nwkb").succeeds();
    sandbox.write("Makefile", "-include matrix.d");
    for flags in ["-MMD", "-MD -MP -MF matrix.d", "-Wp,-MD,matrix.d"] {
        nestwise(&sandbox, &format!("gcc -O2 -c matrix.c {flags}"))
            .env("NESTWISE_KB", "our $team.nwkb")
            .succeeds();
        plain(&sandbox, "make --question matrix.o").succeeds();
        let changed = sandbox.path("our $team.nwkb");
        plain(&sandbox, "make --question matrix.o --what-if").arg(changed).fails();
    }
}

#[test]
fn a_check_that_fires_does_so_where_it_would_under_the_host_compiler() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "checks.c",
        r#"#include <stdio.h>
        #include <stdlib.h>
        double a[5000];
        _Noreturn void fail(int at) { printf("%d %g %g", at, a[at ? at - 1 : 0], a[at]), exit(0); }
        __attribute__((noinline)) void fill(int n, int room, const double *value) {
            for (int i = 0; i < n; i++) {
                if (i >= room) fail(i);
                a[i] = *value + i;
            }
        }
        int main(int argc, char **argv) {
            const double one = 1;
            fill(4000, atoi(argv[1]), atoi(argv[1]) ? &one : 0);
            printf("%g", a[3999]);
        }"#,
    );
    nestwise(&sandbox, "gcc -O2 checks.c").env("NESTWISE_INSTRUMENT", "1").succeeds();
    for (room, ran_optimized) in [("4000", 1), ("3999", 0), ("0", 0)] {
        let ours = nestwise(&sandbox, &format!("profile --json loops.json -- ./a.out {room}")).text();
        assert_eq!(ours, sandbox.reference("checks.c", &[]).arg(room).text());
        let profile: serde_json::Value = serde_json::from_slice(&sandbox.read("loops.json")).unwrap();
        assert_eq!(profile["loops"][0]["ran_optimized"], ran_optimized, "{profile:#}");
    }
}
