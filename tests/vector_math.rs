//! Under `-ffast-math` the usual functions run in vectors, close to the library's results.

mod common;

use common::{Outcome, Sandbox};

const PROGRAM: &str = r#"
#include <math.h>
#include <stdio.h>
enum { COUNT = 40003 };
static REAL x[COUNT], y[COUNT];
void kernel(int n) { for (int i = 0; i < n; i++) y[i] = FUNCTION(x[i]); }

int main(void) {
    REAL (*volatile exact)(REAL) = FUNCTION;
    for (volatile int i = 0; i < COUNT; i++)
        x[i] = (i % 2 && SIGNED ? -1 : 1) * pow(2, (REACH + 20.0) * (i * 7919 % COUNT) / COUNT - 20);
    kernel(COUNT);
    double worst = 0;
    for (volatile int i = 0; i < COUNT; i++) {
        REAL wanted = exact(x[i]);
        double unit = ldexp(1, ilogb(wanted) - (sizeof wanted == 4 ? 23 : 52));
        if (y[i] != wanted) worst = fmax(worst, fabs((double)y[i] - wanted) / unit);
    }
    printf("%g", worst);
}"#;

#[test]
fn functions_are_within_four_units_in_the_last_place_and_exact_without_the_licence() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", PROGRAM);
    let cases = [
        ("exp", 6.45),
        ("log", 100.0),
        ("sin", 22.0),
        ("cos", 22.0),
        ("tanh", 7.0),
        ("expm1", 6.45),
        ("sinh", 6.45),
        ("cosh", 6.45),
        ("log2", 100.0),
        ("log10", 100.0),
    ];
    for (function, reach) in cases {
        for (real, suffix, backend) in [
            ("float", "f", "c"),
            ("float", "f", "cranelift"),
            ("double", "", "cranelift"),
            ("double", "", "c"),
        ] {
            let worst = |flag: &str| -> f64 {
                let mut run = sandbox.nestwise();
                run.args([
                    "run",
                    "--eager",
                    "--recipe=vectorize(lane, 1)",
                    "--backend",
                    backend,
                    "main.c",
                    flag,
                ]);
                run.args([
                    format!("-DREAL={real}"),
                    format!("-DFUNCTION={function}{suffix}"),
                    format!("-DREACH={reach}"),
                ]);
                run.arg(format!("-DSIGNED={}", u8::from(!function.starts_with("log"))))
                    .text()
                    .parse()
                    .unwrap()
            };
            let units = worst("-ffast-math");
            assert!(units > 0.0 && units <= 4.0, "{function}{suffix} on {backend}: {units}");
            if function == "exp" {
                assert_eq!(worst("-fno-math-errno"), 0.0);
            }
        }
    }
}
