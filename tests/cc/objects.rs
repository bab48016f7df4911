//! What is in the objects.

use crate::common::{Outcome, compilers};
use crate::{assert_optimized_and_right, contains, is_optimized, nestwise, plain, project};

#[test]
fn objects_link_with_the_plain_compiler() {
    for compiler in compilers() {
        let sandbox = project();
        nestwise(&sandbox, &format!("{compiler} -O2 -ffp-contract=off -c main.c matrix.c")).succeeds();
        plain(&sandbox, "gcc main.o matrix.o").succeeds();
        assert_optimized_and_right(&sandbox, "a.out");
        assert!(!contains(&sandbox.read("matrix.o"), "omp_get"), "threads without -fopenmp");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_portable_build_runs_the_widest_code_that_the_processor_has() {
    let sandbox = project();
    nestwise(&sandbox, "gcc -O2 -march=x86-64 -S matrix.c").succeeds();
    let assembly = String::from_utf8(sandbox.read("matrix.s")).unwrap();
    let widest =
        format!("nestwise_nest_multiply_line5_0_v0_{:?}", nestwise_compiler::Isa::detect()).to_lowercase();
    let trap = |line: &str| if line.starts_with(&widest) && line.ends_with(':') { " ud2\n" } else { "\n" };
    sandbox.write("trapped.s", assembly.lines().flat_map(|line| [line, trap(line)]).collect::<String>());
    plain(&sandbox, "gcc -O2 main.c matrix.s").succeeds();
    assert_optimized_and_right(&sandbox, "a.out");
    plain(&sandbox, "gcc -O2 main.c trapped.s").succeeds();
    sandbox.command(sandbox.path("a.out")).fails();
}

#[test]
fn equal_input_gives_equal_bytes() {
    for compiler in compilers() {
        let sandbox = project();
        let build = |home: &str| {
            let words = format!("{compiler} -O2 -g -march=native -c matrix.c");
            nestwise(&sandbox, &words).env("NESTWISE_HOME", sandbox.path(home)).succeeds();
            sandbox.read("matrix.o")
        };
        let first = build("one");
        assert!(is_optimized(&sandbox, "matrix.o"));
        assert!(build("one") == first, "{compiler} differs with a warm cache");
        assert!(build("another") == first, "{compiler} differs with a cold cache");
    }
}

#[test]
fn debug_information_has_the_users_lines() {
    for compiler in compilers() {
        let sandbox = project();
        nestwise(&sandbox, &format!("{compiler} -O2 -g3 -gdwarf-4 -march=native -c matrix.c")).succeeds();
        assert!(is_optimized(&sandbox, "matrix.o"));
        let symbols = plain(&sandbox, "nm --line-numbers matrix.o").text();
        let classify = symbols.lines().find(|line| line.contains(" classify")).unwrap();
        assert!(classify.ends_with("matrix.c:12"), "{classify}");
        assert!(!contains(&sandbox.read("matrix.o"), "matrix.i"), "{compiler} names our scratch file");
    }
}

#[test]
fn split_debug_information_lies_beside_the_object() {
    let sandbox = project();
    nestwise(&sandbox, "gcc -O2 -g -gsplit-dwarf -march=native -c matrix.c -o split.o").succeeds();
    assert!(is_optimized(&sandbox, "split.o") && is_optimized(&sandbox, "split.dwo"));
}

#[test]
fn shared_libraries_and_link_time_optimization_work() {
    let sandbox = project();
    nestwise(&sandbox, "gcc -O2 -ffp-contract=off -fPIC -shared matrix.c -o libmatrix.so").succeeds();
    assert!(is_optimized(&sandbox, "libmatrix.so"));
    assert!(!plain(&sandbox, "nm --dynamic libmatrix.so").text().contains("nestwise"));
    plain(&sandbox, "gcc -O2 main.c ./libmatrix.so").succeeds();
    let wanted = sandbox.reference("main.c", &["matrix.c"]).text();
    assert_eq!(sandbox.command(sandbox.path("a.out")).text(), wanted);

    nestwise(&sandbox, "gcc -O2 -ffp-contract=off -flto -c main.c matrix.c").succeeds();
    plain(&sandbox, "gcc -O2 -flto -Wall -Wextra -Werror main.o matrix.o").succeeds();
    assert_optimized_and_right(&sandbox, "a.out");
}

#[test]
fn threads_give_the_same_bits() {
    let sandbox = project();
    nestwise(&sandbox, "gcc -O2 -march=native -ffp-contract=off -fopenmp main.c matrix.c").succeeds();
    assert_optimized_and_right(&sandbox, "a.out");
    let with = |threads| sandbox.command(sandbox.path("a.out")).env("OMP_NUM_THREADS", threads).text();
    assert_eq!(with("1"), with("3"));
}

#[test]
fn a_nest_that_cannot_repay_leaves_the_plain_object() {
    let sandbox = project();
    sandbox.write("small.c", "void f(float a[3][3]) { for (int i = 0; i < 3; i++) a[i][i] *= 2; }\n");
    plain(&sandbox, "gcc -O2 -c small.c -o plain.o").succeeds();
    nestwise(&sandbox, "gcc -O2 -c small.c").env_remove("NESTWISE_EAGER").succeeds();
    assert!(sandbox.read("small.o") == sandbox.read("plain.o"));
}

#[test]
fn a_pinned_file_is_the_only_knowledge() {
    let sandbox = project();
    nestwise(&sandbox, "kb export team.nwkb").succeeds();
    let build = |file| {
        let mut command = nestwise(&sandbox, "gcc -O2 -march=native -c matrix.c");
        command.env("NESTWISE_KB", file).env_remove("NESTWISE_STRICT").succeeds().stderr
    };
    assert_eq!(build("team.nwkb"), b"");
    assert!(is_optimized(&sandbox, "matrix.o"));
    assert!(contains(&build("absent.nwkb"), "absent.nwkb"));
    assert!(!is_optimized(&sandbox, "matrix.o"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_backtrace_leads_from_the_new_code_to_the_users() {
    let source = r#"#include <execinfo.h>
        #include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        double __wrap_log(double x) {
            void *frames[32];
            for (int count = backtrace(frames, 32), at = 0; at < count; at++) printf("%p\n", frames[at]);
            exit(0);
        }
        __attribute__((noinline)) void logarithms(int n, double *a) {
            for (int i = 0; i < n; i++) a[i] = log(a[i]);
        }
        double a[100];
        int main(int argc, char **argv) { return logarithms(100 * argc, a), 1; }"#;
    for compiler in compilers() {
        let sandbox = project();
        sandbox.write("trace.c", source);
        nestwise(&sandbox, &format!("{compiler} -O2 -no-pie trace.c -Wl,--wrap=log -lm")).succeeds();
        let names = plain(&sandbox, &format!("addr2line -f {}", plain(&sandbox, "./a.out").text())).text();
        let kernel = names.find("nestwise_nest_logarithms_line11_0_v0_avx");
        assert!(
            kernel.is_some() && names.find("\nlogarithms\n") > kernel && names.contains("\nmain\n"),
            "{names}"
        );
    }
}
