//! Which code an object runs at which sizes. A trap at the start of each version shows when one is entered.
#![cfg(target_arch = "x86_64")]

use nestwise_compiler::Isa;

use crate::common::{Outcome, Sandbox};
use crate::plain;

const PRODUCT: &str = "
void multiply(int m, int n, int p, const double *a, const double *b, double *c) {
    for (int i = 0; i < m; i++)
        for (int k = 0; k < p; k++)
            if (!SKIPS || a[i * p + k] != 0)
                for (int j = 0; j < n; j++) c[i * n + j] += a[i * p + k] * b[k * n + j];
}";

const MAIN: &str = r#"
#include <stdio.h>
#include <stdlib.h>
void multiply(int m, int n, int p, const double *a, const double *b, double *c);
static double a[1 << 20], b[1 << 20], c[1 << 20];
int main(int argc, char **argv) {
    double sum = 0;
    for (int i = 0; i < 1 << 20; i++) a[i] = 1.0 / (1 + i % 97), b[i] = 1.0 / (1 + i % 89);
    for (int entry = 0; entry < atoi(argv[4]); entry++) multiply(atoi(argv[1]), atoi(argv[2]), atoi(argv[3]), a, b, c);
    for (int i = 0; i < 1 << 20; i++) sum += c[i];
    printf("%a\n", sum);
}"#;

/// Its rows follow each other in memory only at the declared size.
const BLOCKS: &str = "
static double x[48][48][48][5], m[48][48][48][5][5];
void multiply(int n, int unused, int also_unused, const double *a, const double *b, double *c) {
    for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
        for (int r = 0; r < 5; r++) for (int s = 0; s < 5; s++) x[i][j][k][r] -= m[i][j][k][r][s] * x[i - 1][j][k][s];
}
void *arrays[] = {x, m};";

/// With the programs `ours`, `trapped` and `theirs`. Nothing where no version could run.
fn built(flags: &str) -> Option<Sandbox> {
    built_from(PRODUCT, flags)
}

fn built_from(source: &str, flags: &str) -> Option<Sandbox> {
    let sandbox = (Isa::detect() >= Isa::Avx2).then(Sandbox::new)?;
    sandbox.write("product.c", source);
    sandbox.write("main.c", MAIN);
    sandbox.nestwise().args(["gcc", "-S", "product.c"]).args(flags.split(' ')).succeeds();
    let assembly = String::from_utf8(sandbox.read("product.s")).unwrap();
    let is_kernel =
        |line: &str| line.starts_with("nestwise_nest") && line.contains("_avx") && line.ends_with(':');
    let trap = |line: &str| if is_kernel(line) { " ud2\n" } else { "\n" };
    sandbox.write("trapped.s", assembly.lines().flat_map(|line| [line, trap(line)]).collect::<String>());
    for (program, file) in [("ours", "product.s"), ("trapped", "trapped.s"), ("theirs", "product.c")] {
        plain(&sandbox, &format!("gcc {flags} main.c {file} -o {program}")).succeeds();
    }
    Some(sandbox)
}

/// The arguments are the three sizes and the number of entries.
fn runs_a_version(sandbox: &Sandbox, arguments: &str) -> bool {
    !plain(sandbox, &format!("./trapped {arguments}")).output().unwrap().status.success()
}

fn result(sandbox: &Sandbox, program: &str, arguments: &str) -> String {
    plain(sandbox, &format!("./{program} {arguments}")).text()
}

#[test]
fn under_a_licence_the_sizes_alone_choose() {
    let Some(sandbox) = built("-Ofast -mavx2 -mfma -DSKIPS=0") else { return };
    assert!(runs_a_version(&sandbox, "300 300 300 1"));
    assert!(!runs_a_version(&sandbox, "1 200000 1 300"));
    assert_eq!(result(&sandbox, "ours", "90 90 90 300"), result(&sandbox, "ours", "90 90 90 300"));
}

#[test]
fn a_size_is_predicted_at_the_length_that_its_array_declares() {
    let Some(sandbox) = built_from(BLOCKS, "-O2") else { return };
    assert!(runs_a_version(&sandbox, "48 0 0 1"));
}

#[test]
fn a_short_entry_runs_a_version_if_no_other_shape_can_be_meant() {
    let row =
        "void multiply(int n, int unused, int also_unused, const double *a, const double *b, double *c) {
        for (int i = 0; i < n; i++) c[i] += a[i] * b[i];
    }";
    let Some(sandbox) = built_from(row, "-O2") else { return };
    assert!(runs_a_version(&sandbox, "1500 0 0 1"));
    assert!(!runs_a_version(&sandbox, "100 0 0 1000"));
}

#[test]
fn timed_choices_keep_the_originals_bits() {
    let Some(sandbox) = built("-O2 -fopenmp -DSKIPS=0") else { return };
    assert!(runs_a_version(&sandbox, "300 300 300 1"));
    for arguments in ["150 140 130 40", "9000 3 3 400", "1 1 50000 400", "2 5000 2 400"] {
        assert_eq!(result(&sandbox, "ours", arguments), result(&sandbox, "theirs", arguments));
    }
}

#[test]
fn an_original_that_data_may_speed_up_runs_first() {
    let Some(sandbox) = built("-O2 -DSKIPS=1") else { return };
    assert!(!runs_a_version(&sandbox, "300 300 300 1"));
    assert!(runs_a_version(&sandbox, "300 300 300 200"));
}
