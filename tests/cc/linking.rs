//! An object links wherever the plain one does, and calls the functions that the plain one calls.

use crate::common::{Outcome, Sandbox, clang, compilers, repository};
use crate::{assert_optimized_and_right, is_optimized, nestwise, plain, project};

const APPLY: &str = "
double weight(double x) { return 2 * x; }
void apply(int n, double *y, const double *x) { for (int i = 0; i < n; i++) y[i] += weight(x[i]); }";

#[test]
fn an_object_needs_no_symbol_that_the_plain_one_does_not() {
    let sandbox = project();
    for compiler in compilers() {
        nestwise(&sandbox, &format!("{compiler} -O2 -fopenmp -c matrix.c")).succeeds();
        let undefined = plain(&sandbox, "nm -u matrix.o").text();
        assert!(undefined.contains("w pthread_create"), "{undefined}");
        assert!(
            undefined.lines().all(|line| line.trim().starts_with("w ") || line.contains("_GLOBAL_OFFSET")),
            "{undefined}"
        );
        for link in ["", "-static", "-nodefaultlibs -lc"] {
            plain(&sandbox, &format!("gcc -O2 main.c matrix.o {link} -o program")).succeeds();
            assert_optimized_and_right(&sandbox, "program");
        }
    }
}

#[test]
fn an_object_stays_plain_where_only_its_optimized_code_would_need_libm() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "#include <math.h>
        void cube(int n, double *y) { for (int i = 0; i < n; i++) y[i] = pow(y[i], 3) + 1; }
        int main(void) {}",
    );
    nestwise(&sandbox, "gcc -Ofast -c main.c").succeeds();
    plain(&sandbox, "gcc main.o").succeeds();
    nestwise(&sandbox, "gcc -O2 -c main.c").succeeds();
    assert!(is_optimized(&sandbox, "main.o"));
}

#[test]
fn code_for_no_system_or_another_one_is_left_alone() {
    let sandbox = project();
    sandbox.write("matrix.h", "");
    let targets = ["x86_64-unknown-freebsd", "aarch64-none-elf", "riscv64-linux-gnu"];
    let others =
        clang().into_iter().flat_map(|clang| targets.map(|target| format!("{clang} --target={target}")));
    for compiler in others.chain(["gcc -ffreestanding".into()]) {
        nestwise(&sandbox, &format!("{compiler} -O2 -c matrix.c")).succeeds();
        assert!(!is_optimized(&sandbox, "matrix.o"), "{compiler}");
    }
}

#[test]
fn a_program_for_aarch64_gives_the_bits_of_its_plain_build() {
    let sandbox = Sandbox::new();
    let emulated = |program: &str| {
        let mut command = plain(&sandbox, &format!("qemu-aarch64 -L /usr/aarch64-linux-gnu {program}"));
        command.env("NESTWISE_THREADS", "3").succeeds()
    };
    for (source, says) in
        [("modelling/modelled.c", ""), ("process/small_stack.c", "threaded\n"), ("process/exceptions.c", "")]
    {
        let sources = [repository("tests").join(source), repository("tests/run/raised.c")];
        let build = "aarch64-linux-gnu-gcc -O2 -ffp-contract=off -fopenmp -o";
        plain(&sandbox, &format!("{build} wanted")).args(&sources).arg("-lm").succeeds();
        nestwise(&sandbox, &format!("{build} built")).args(&sources).arg("-lm").succeeds();
        assert!(is_optimized(&sandbox, "built"));
        let (built, wanted) = (emulated("built"), emulated("wanted"));
        assert_eq!(String::from_utf8_lossy(&built.stdout), String::from_utf8_lossy(&wanted.stdout));
        assert_eq!(String::from_utf8_lossy(&built.stderr), says);
    }
}

#[test]
fn a_library_takes_its_threads_with_it_when_it_is_unloaded() {
    let sandbox = project();
    sandbox.write("product.h", std::fs::read(repository("tests/process/product.h")).unwrap());
    sandbox.write(
        "host.c",
        r#"#include "product.h"
        #include <dlfcn.h>
        int main(void) {
            int most = 1;
            for (int round = 0; round < 20; round++) {
                void *plugin = dlopen("./plugin.so", RTLD_NOW);
                ((void (*)(int, void *, void *, void *))dlsym(plugin, "multiply"))(N, a, b, c);
                if (threads() > most) most = threads();
                dlclose(plugin);
            }
            for (int tries = 0; threads() > 1 && tries < 1000; tries++) usleep(1000);
            printf("%d, then %d\n", most, threads());
        }"#,
    );
    plain(&sandbox, "gcc host.c -o host").succeeds();
    nestwise(&sandbox, "gcc -O2 -fopenmp -fPIC -shared matrix.c -o plugin.so").succeeds();
    assert_eq!(sandbox.command(sandbox.path("host")).env("NESTWISE_THREADS", "2").text(), "2, then 1\n");
}

#[test]
fn a_function_is_inlined_unless_the_compiler_lets_another_module_replace_it() {
    let sandbox = Sandbox::new();
    let is_inlined = |before: &str, flags: &str| {
        sandbox.write("apply.c", format!("{before}{APPLY}"));
        nestwise(&sandbox, &format!("gcc -O2 {flags} -c apply.c")).succeeds();
        is_optimized(&sandbox, "apply.o")
    };
    let exported = "__attribute__((visibility(\"default\"))) double weight(double);";
    assert!(is_inlined("", "-fPIE") && !is_inlined("", "-fPIC"));
    assert!(
        is_inlined("", "-fPIC -fno-semantic-interposition")
            && is_inlined("static double weight(double);", "-fPIC")
    );
    assert!(
        is_inlined("", "-fPIC -fvisibility=hidden") && !is_inlined(exported, "-fPIC -fvisibility=hidden")
    );
    assert!(is_inlined("#pragma GCC visibility push(hidden)", "-fPIC"));
    assert!(!is_inlined("__attribute__((weak)) double weight(double);", "-fPIE"));
}

#[test]
fn a_short_function_is_still_inlined_and_exported_when_it_is_rewritten() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "free.c",
        "int is_free(const char *cell, long n) { long i; for (i = 0; i < n; i++) if (cell[i]) return 0; return 1; }
        void use(long);
        void each(const char *cell, long n) { while (n--) use(is_free(cell, n) + is_free(cell + n, n / 2)); }",
    );
    let calls_it = |command: &mut std::process::Command| {
        command.succeeds();
        assert!(plain(&sandbox, "nm free.o").text().contains("T is_free"));
        plain(&sandbox, "objdump -dr free.o")
            .text()
            .lines()
            .any(|line| line.contains("is_free-0x") || line.contains("call") && line.ends_with("<is_free>"))
    };
    for (flags, is_called) in [("-std=gnu89", false), ("-std=c11", false), ("-fPIC", true)] {
        let words = format!("gcc -O3 -Wall -Werror {flags} -c free.c");
        assert_eq!(calls_it(&mut plain(&sandbox, &words)), is_called, "{flags}");
        assert_eq!(calls_it(&mut nestwise(&sandbox, &words)), is_called, "{flags}");
        assert!(is_optimized(&sandbox, "free.o"));
    }
}

#[test]
fn a_fortified_copy_is_optimized_and_still_stops_an_overflow() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "copy.c",
        "#include <stdlib.h>
        #include <string.h>
        double row[300], after[100], a[200 * 400];
        int main(int argc, char **argv) {
            int n = atoi(argv[1]);
            double *heap = malloc(atoi(argv[2]) * sizeof *heap);
            for (int i = 0; i < 200; i++) {
                memcpy(row, a + i * n, n * sizeof(double));
                memset(heap, 0, n * sizeof(double));
                for (int j = 0; j < n; j++) a[i * n + j] += row[j] * 2 + heap[j];
            }
        }",
    );
    let flags = "-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 copy.c";
    assert_eq!(
        nestwise(&sandbox, &format!("explain --json {flags}")).json()["nests"][0]["status"],
        "optimized"
    );
    nestwise(&sandbox, &format!("gcc {flags} -o copy")).succeeds();
    let copy = |sizes: [&str; 2]| {
        sandbox.command(sandbox.path("copy")).args(sizes).output().unwrap().status.success()
    };
    assert_eq!([["300", "300"], ["301", "301"], ["300", "299"]].map(copy), [true, false, false]);
}

#[test]
fn the_original_runs_where_the_compiler_lays_a_struct_out_otherwise() {
    let sandbox = Sandbox::new();
    // `typeof` carries the alignment, which the front end does not follow.
    sandbox.write(
        "main.c",
        "typedef float Wide __attribute__((aligned(16)));
        Wide sample;
        struct __attribute__((aligned(32))) { float mass; __typeof__(sample) x; } points[9000];
        int main(void) {
            points[7].mass = 2;
            for (int i = 0; i < 9000; i++) points[i].x += 3 * points[i].mass;
            return points[7].x != 6;
        }",
    );
    nestwise(&sandbox, "gcc -O2 main.c -o main").succeeds();
    sandbox.command(sandbox.path("main")).succeeds();
}
