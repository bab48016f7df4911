//! Past a stated limit a nest is declined with that reason, and the program builds and gives its usual output.
//! All of it happens under caps on processor time and memory, far below what a blow-up would take.

mod common;

use std::process::Command;

use common::{EXACT, NESTWISE, Outcome, Sandbox};

fn capped(sandbox: &Sandbox) -> Command {
    let mut shell = sandbox.command("sh");
    shell.args(["-c", r#"ulimit -t 60; ulimit -d 2000000; exec "$@""#, "sh", NESTWISE]);
    shell
}

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// `body` sees `n`, which is 1, and the arrays `a` and `b`.
fn is_declined_for(cause: &str, globals: &str, body: &str) {
    let sandbox = Sandbox::new();
    let source = format!(
        "int printf(const char *, ...);\n{globals}\n\
         void kernel(int n, double *a, double *b) {{\n{body}\n}}\n\
         int main(int argc, char **argv) {{\n\
             static double a[4000] = {{1}}, b[4000] = {{2, 3}};\n\
             kernel(argc, a, b);\n\
             printf(\"%a\\n\", a[0]);\n\
         }}\n"
    );
    let source = sandbox.write("past.c", source);
    let explained = capped(&sandbox).args(["explain", "--json"]).arg(&source).args(EXACT).json();
    let outermost = &explained["nests"][0];
    assert_ne!(outermost["status"], "optimized", "{outermost}");
    assert!(outermost["reason"].as_str().is_some_and(|reason| reason.contains(cause)), "{outermost}");
    capped(&sandbox)
        .arg("cc")
        .args(EXACT)
        .arg(&source)
        .args(["-o", "built"])
        .env("NESTWISE_EAGER", "1")
        .succeeds();
    assert_eq!(sandbox.command(sandbox.path("built")).text(), sandbox.reference(&source, &[]).text());
}

const LOOP: &str = "for (int i = 0; i < n; i++)";

#[test]
fn too_deep() {
    let loops = repeated(14, |level| format!("for (int i{level} = 0; i{level} < n; i{level}++)\n"));
    is_declined_for("deep", "", &format!("{loops} a[i13] += b[i0];"));
}

#[test]
fn too_many_statements() {
    let statements = repeated(2000, |at| format!("a[i + {at}] += b[i];\n"));
    is_declined_for("statements", "", &format!("{LOOP} {{ {statements} }}"));
}

#[test]
fn thousands_of_strides_are_not_compared_in_pairs() {
    let statements = repeated(8000, |at| format!("a[i * {}] += b[i];\n", at + 1));
    let sandbox = Sandbox::new();
    let source = format!("void kernel(int n, double *a, double *b) {{ {LOOP} {{ {statements} }} }}");
    let explained = capped(&sandbox).args(["explain", "--json"]).arg(sandbox.write("past.c", source)).json();
    assert_eq!(explained["nests"][0]["reason"], "the nest has more than 200 statements");
}

#[test]
fn too_many_parameters() {
    let globals = repeated(150, |at| format!("int offset{at};\n"));
    let sum = repeated(150, |at| format!(" + b[i + offset{at}]"));
    is_declined_for("parameters", &globals, &format!("{LOOP} a[i] = 0 {sum};"));
}

#[test]
fn too_deep_an_expression() {
    let (open, close) = ("(b[i] + ".repeat(2000), ")".repeat(2000));
    is_declined_for("deep", "", &format!("{LOOP} a[i] = {open} 1 {close};"));
}

#[test]
fn calls_that_multiply() {
    let doubling = |level| {
        format!("static double f{}(double x) {{ return f{level}(x) + f{level}(x + 1); }}\n", level + 1)
    };
    let functions = format!("static double f0(double x) {{ return x; }}\n{}", repeated(14, doubling));
    is_declined_for("f", &functions, &format!("{LOOP} a[i] = f14(b[i]);"));
}

#[test]
fn too_many_dependences() {
    let statements = repeated(150, |at| format!("a[i + {at}] += a[2 * i + {at} % 7] * a[j + 3];\n"));
    is_declined_for("", "", &format!("for (int j = 0; j < n; j++) {LOOP} {{ {statements} }}"));
}

#[test]
fn too_hard_for_the_solver() {
    let loops = repeated(8, |level| format!("for (int i{level} = 0; i{level} < n; i{level}++)\n"));
    let sum = |shift: usize| {
        repeated(8, |level| format!(" + (i{level} + i{}) / {}", (level + shift) % 8, 3 + 2 * level))
    };
    is_declined_for("divisions", "", &format!("{loops} a[(0 {}) % 97] += a[(0 {}) % 89];", sum(1), sum(3)));
}

#[test]
fn remainders_of_several_multiples_of_a_counter() {
    let body = "for (int j = n; j < 100 * n; j++)
        if (j % 256 >= n && 3 * j % 256 <= 200 * n && 5 * j % 128 >= n) a[0] += b[j % 256 + 3 * j % 256 + 5 * j % 128];";
    is_declined_for("two multiples", "", body);
}
