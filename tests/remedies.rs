//! Following a remedy that `explain` offers changes the verdict.

mod common;

use common::{Outcome, Sandbox};
use serde_json::Value;

const HEADER: &str =
    "#include <math.h>\n#include <string.h>\ntypedef struct { double x[40], y[40]; } Large;\n";

/// A part of the remedy, flags, and the code as it is declined and with the remedy followed. What stands before a `@`
/// is at file scope, and flags behind a `|` are the remedy's.
const CASES: &[[&str; 4]] = &[
    ["a loop of its own", "", "FOR { if (b[i] < 0) __builtin_trap(); a[i] = b[i]; }", "FOR a[i] = b[i];"],
    ["move the call", "", "void g(void); @ FOR { g(); a[i] = 1; }", "void g(void); @ g(); FOR a[i] = 1;"],
    [
        "`static` in this file",
        "-fPIC",
        "double g(double); @ FOR a[i] = g(b[i]);",
        "static double g(double x) { return x + 1; } @ FOR a[i] = g(b[i]);",
    ],
    [
        "move the call",
        "",
        "double g(int k) { return k ? g(k - 1) : 1; } @ FOR a[i] = g(n);",
        "double g(int k) { return k ? g(k - 1) : 1; } @ double x = g(n); FOR a[i] = x;",
    ],
    [
        "make the function",
        "-fPIC",
        "double g(double x) { return x; } @ FOR a[i] = g(b[i]);",
        "static double g(double x) { return x; } @ FOR a[i] = g(b[i]);",
    ],
    [
        "not `weak`",
        "",
        "__attribute__((weak)) double g(double x) { return x; } @ FOR a[i] = g(b[i]);",
        "static double g(double x) { return x; } @ FOR a[i] = g(b[i]);",
    ],
    [
        "by name",
        "",
        "double (*g)(double); @ FOR a[i] = g(b[i]);",
        "static double g(double x) { return x; } @ FOR a[i] = g(b[i]);",
    ],
    [
        "a statement of its own",
        "",
        "int s; static int g(void) { return s++; } @ FOR a[i] = g() + g();",
        "int s; static int g(void) { return s++; } @ FOR { int x = g(); int y = g(); a[i] = x + y; }",
    ],
    [
        "only the counter",
        "",
        "FOR { a[i] = 1; if (i > 8) break; }",
        "for (int i = 0; i < n && i <= 9; i++) a[i] = 1;",
    ],
    [
        "within the loop",
        "",
        "FOR { if (b[i] < 0) goto next; a[i] = 1; next:; }",
        "FOR { if (b[i] < 0) continue; a[i] = 1; }",
    ],
    ["a `for` loop", "", "int i = 0; do a[i++] = 1; while (++i < n);", "FOR a[i] = 1;"],
    ["a fixed step", "", "for (double x = 0; x < n; x++) a[0] += x;", "FOR a[0] += i;"],
    [
        "a fixed step",
        "",
        "for (int i = 0; i * i < n; i++) a[i] = 1;",
        "int m = ceil(sqrt(n)); for (int i = 0; i < m; i++) a[i] = 1;",
    ],
    ["index by loop counters", "", "FOR a[i] = b[(int)a[i]];", "FOR a[i] = b[at[i]];"],
    ["from the loop counters", "", "FOR { *a = 1; a += i; }", "FOR a[2 * i] = 1;"],
    [
        "inside the loop",
        "",
        "double *p = 0; FOR { p = rows[i]; p[0] = 1; } b[0] = *p;",
        "FOR { double *p = rows[i]; p[0] = 1; } b[0] = *rows[n - 1];",
    ],
    [
        "a local variable before",
        "",
        "FOR if (b[i] > 0) a[i] = rows[0][i];",
        "double *row = rows[0]; FOR if (b[i] > 0) a[i] = row[i];",
    ],
    [
        "its members in a loop",
        "",
        "Large l[9], m[9]; @ FOR l[i] = m[i];",
        "Large l[9], m[9]; @ FOR for (int j = 0; j < 40; j++) l[i].x[j] = m[i].x[j], l[i].y[j] = m[i].y[j];",
    ],
    [
        "brace each",
        "",
        "FOR { double m[2][2] = {1, 2, b[i], 4}; a[i] = m[1][0]; }",
        "FOR { double m[2][2] = {{1, 2}, {b[i], 4}}; a[i] = m[1][0]; }",
    ],
    [
        "declare it outside",
        "",
        "FOR { double m[2][2]; ((double *)m)[3] = b[i]; a[i] = ((double *)m)[3]; }",
        "double m[2][2]; FOR { ((double *)m)[3] = b[i]; a[i] = ((double *)m)[3]; }",
    ],
    [
        "before the nest",
        "",
        "FOR { static double s; s += b[i]; a[i] = s; }",
        "static double s; FOR { s += b[i]; a[i] = s; }",
    ],
    [
        "define the struct",
        "",
        "FOR { struct p { double x, y; }; ((struct p *)a)[i].y = 1; }",
        "struct p { double x, y; }; FOR ((struct p *)a)[i].y = 1;",
    ],
    [
        "compute it in a statement",
        "",
        "FOR { a[i] = sizeof(char[at[i]++]); }",
        "FOR { int k = at[i]++; a[i] = k; }",
    ],
    [
        "use `if`",
        "",
        "FOR switch (at[i]) { case 0: if (n) { case 1: a[i] = 1; } }",
        "FOR if (at[i] == 1 || at[i] == 0 && n) a[i] = 1;",
    ],
    [
        "use `else`",
        "",
        "FOR switch (at[i]) { case 0: if (b[i] > 0) break; a[i] = 1; }",
        "FOR switch (at[i]) { case 0: if (b[i] > 0) {} else a[i] = 1; }",
    ],
    ["`sqrt`", "-fno-math-errno", "FOR a[i] = pow(b[i], 0.5);", "FOR a[i] = sqrt(b[i]);"],
    [
        "last bits differ",
        "|-ffp-contract=fast -march=haswell",
        "FOR a[i] = sin(b[i]) + cos(b[i]);",
        "FOR a[i] = sin(b[i]) + cos(b[i]);",
    ],
    [
        "as a loop",
        "-D_FORTIFY_SOURCE=2",
        "FOR memcpy(rows[i], b, 8 * n);",
        "FOR for (int j = 0; j < n; j++) rows[i][j] = b[j];",
    ],
    [
        "`omp parallel for`",
        "-fopenmp",
        "\n#pragma omp for simd\nFOR a[i] = 1;",
        "\n#pragma omp parallel for simd\nFOR a[i] = 1;",
    ],
    [
        "`omp parallel for`",
        "-fopenmp",
        "\n#pragma omp for\nfor (int i = 0; i < n; i += 2) a[i] = 1;",
        "\n#pragma omp parallel for\nfor (int i = 0; i < n; i += 2) a[i] = 1;",
    ],
    [
        "drop its `schedule`",
        "-fopenmp",
        "\n#pragma omp for schedule(dynamic)\nFOR a[i] = 1;",
        "\n#pragma omp for\nFOR a[i] = 1;",
    ],
    [
        "under `omp for`",
        "-fopenmp",
        "\n#pragma omp parallel\nFOR a[i] = 1;",
        "\n#pragma omp parallel\n#pragma omp for\nFOR a[i] = 1;",
    ],
    [
        "no task names",
        "-fopenmp",
        "int i;\n#pragma omp parallel\n#pragma omp single\n{ i = n;\n#pragma omp task\n b[0] = i; for (i = 0; i < n; i++) a[i] = 1; }",
        "int i;\n#pragma omp parallel\n#pragma omp single\n{ i = n;\n#pragma omp task\n b[0] = i; FOR a[i] = 1; }",
    ],
];

fn first_nest(sandbox: &Sandbox, flags: &str, code: &str) -> Value {
    let (outside, body) = code.split_once('@').unwrap_or(("", code));
    let body = body.replace("FOR", "for (int i = 0; i < n; i++)");
    sandbox.write(
        "f.c",
        format!(
            "{HEADER}{outside}\nvoid f(int n, double *a, double *b, int *at, double **rows) {{ {body} }}"
        ),
    );
    // `--coverage` keeps every modelled nest, which spares the time to optimize it.
    let mut explain = sandbox.nestwise();
    explain
        .args(["explain", "--json", "--function", "f", "f.c", "-O2", "--coverage"])
        .args(flags.split_whitespace());
    // A region that starts a team is declined for its tasks, whatever its loops are like.
    let at = usize::from(code.contains("omp task"));
    explain.json()["nests"][at].take()
}

#[test]
fn following_a_remedy_gets_the_nest_modelled() {
    let sandbox = Sandbox::new();
    let mut failures = Vec::new();
    for [remedy, flags, before, after] in CASES {
        let declined = first_nest(&sandbox, flags.split('|').next().unwrap(), before);
        let mended = first_nest(&sandbox, &flags.replace('|', " "), after);
        if !declined["remedy"].as_str().is_some_and(|text| text.contains(remedy))
            || mended["status"] == "declined"
        {
            failures.push(format!(
                "{before}: {}; {}; then {}",
                declined["reason"], declined["remedy"], mended["reason"]
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_nest_that_is_too_large_is_modelled_once_split() {
    let (sandbox, half) = (Sandbox::new(), "a[i] += b[i]; ".repeat(150));
    assert_eq!(
        first_nest(&sandbox, "", &format!("FOR {{ {half}{half} }}"))["remedy"],
        "split it into smaller nests"
    );
    assert_ne!(first_nest(&sandbox, "", &format!("FOR {{ {half} }}"))["status"], "declined");
}
