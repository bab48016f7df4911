//! The library, as a Rust program uses it.

use nestwise::{Error, FloatMode, Kernel, Options, Value};
use nestwise_kb::Store;

const PRODUCT: &str = "
void product(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}";

const GATHER: &str = "
void gather(int n, const int *index, const float *x, float *y) {
    for (int i = 0; i < n; i++) y[i] = x[index[i]];
}";

fn options() -> Options {
    Options::new().threads(2).record(false).home(env!("CARGO_TARGET_TMPDIR"))
}

/// The untransformed code and an optimized variant.
fn both_tiers(source: &str) -> [Kernel; 2] {
    [false, true].map(|eager| Kernel::with_options(source, options().eager(eager)).unwrap())
}

fn numbers(count: usize, seed: f64) -> Vec<f64> {
    (0..count).map(|at| (seed + at as f64).sin()).collect()
}

fn assert_multiplies(kernel: &Kernel, n: usize) {
    let (a, b, mut c) = (numbers(n * n, 1.0), numbers(n * n, 2.0), numbers(n * n, 3.0));
    let element = |at: usize| (0..n).fold(c[at], |sum, k| sum + a[at / n * n + k] * b[k * n + at % n]);
    let expected: Vec<f64> = (0..n * n).map(element).collect();
    assert_eq!(kernel.call([(n as i32).into(), (&a).into(), (&b).into(), (&mut c).into()]), Ok(None));
    assert!(c == expected, "n = {n} with {:?}", kernel.status());
}

#[test]
fn every_tier_gives_the_bits_of_the_source() {
    let [plain, optimized] = both_tiers(PRODUCT);
    for n in [0, 1, 37] {
        assert_multiplies(&plain, n);
        assert_multiplies(&optimized, n);
    }
    assert_eq!((plain.status().backend, plain.status().recipe), ("cranelift", None));
    assert!(optimized.status().recipe.unwrap().contains("vectorize"));
}

#[test]
fn a_long_call_is_optimized_first_and_its_time_is_recorded() {
    let home = tempfile::tempdir().unwrap();
    let kernel = Kernel::with_options(PRODUCT, options().record(true).home(home.path())).unwrap();
    assert_multiplies(&kernel, 4);
    assert_eq!(kernel.status().recipe, None);
    let n = 800;
    let (ones, mut c) = (vec![1.0; n * n], vec![0.0; n * n]);
    kernel.call([(n as i32).into(), (&ones).into(), (&ones).into(), (&mut c).into()]).unwrap();
    assert!(c.iter().all(|&sum| sum == n as f64));
    let recipe = kernel.status().recipe.unwrap();
    drop(kernel);
    let instances = Store::at(home.path()).instances().unwrap();
    assert_eq!(
        instances.iter().map(|instance| instance.recipe.clone()).collect::<Vec<_>>(),
        [recipe.parse().ok()]
    );
}

#[test]
fn threads_share_a_kernel() {
    let kernel = Kernel::with_options(PRODUCT, options().eager(true)).unwrap();
    std::thread::scope(|scope| {
        for n in 42..46 {
            let kernel = &kernel;
            scope.spawn(move || (0..6).for_each(|_| assert_multiplies(kernel, n)));
        }
    });
}

#[test]
fn results_and_narrow_types_come_back() {
    let source = "long total(size_t n, const signed char *x, short offset) {
        long sum = 0;
        for (size_t i = 0; i < n; i++) sum += x[i] + offset;
        return sum;
    }";
    for kernel in both_tiers(source) {
        let result = kernel.call([100usize.into(), (&[-3i8; 100]).into(), (-2i16).into()]);
        assert_eq!(result, Ok(Some(Value::I64(-500))));
    }
    let source = "float dot(int n, float x[n]) { float s = 0; for (int i = 0; i < n; i++) s += x[i] * x[i]; return s; }";
    let kernel = Kernel::with_options(source, options().eager(true).float_mode(FloatMode::Reorder)).unwrap();
    assert_eq!(kernel.call([99.into(), (&[2f32; 99]).into()]), Ok(Some(Value::F32(396.0))));
}

#[test]
fn arguments_that_do_not_fit_are_errors_and_nothing_is_written() {
    let kernel = Kernel::with_options(PRODUCT, options()).unwrap();
    let (a, mut c) = ([1.0; 9], [0.0; 9]);
    let message = |result: Result<_, Error>| result.unwrap_err().to_string();
    assert_eq!(message(kernel.call([3.into()])), "the function takes 4 arguments, not 1");
    assert_eq!(
        message(kernel.call([3i64.into(), (&a).into(), (&a).into(), (&mut c).into()])),
        "`n` must be i32, not i64"
    );
    assert_eq!(
        message(kernel.call([3.into(), (&[1f32; 9]).into(), (&a).into(), (&mut c).into()])),
        "`a` must be &[f64], not &[f32]"
    );
    assert_eq!(
        message(kernel.call([3.into(), (&a).into(), (&a).into(), (&c).into()])),
        "`c` must be &mut [f64], not &[f64]"
    );
    assert_eq!(
        message(kernel.call([3.into(), (&a).into(), a[..8].into(), (&mut c).into()])),
        "the call may touch b[0..9], but the slice has 8 elements"
    );
    assert!(kernel.call([i32::MAX.into(), (&a).into(), (&a).into(), (&mut c).into()]).is_err());
    assert_eq!(c, [0.0; 9]);
}

#[test]
fn an_offset_may_not_reach_into_the_neighbouring_slice() {
    let source = "void fill(int n, int at, int *x, int *y) { for (int i = 0; i < n; i++) x[at + i] = 1; }";
    let kernel = Kernel::with_options(source, options()).unwrap();
    let mut memory = [0; 12];
    for (at, fits) in [(4, false), (-1, false), (3, false), (2, true)] {
        let (x, y) = memory.split_at_mut(4);
        assert_eq!(kernel.call([2.into(), at.into(), x.into(), y.into()]).is_ok(), fits, "at {at}");
    }
    assert_eq!(memory, [0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn index_arrays_are_inspected_and_are_themselves_checked_first() {
    for kernel in both_tiers(GATHER) {
        let (x, mut y) = ([1f32, 2.0, 3.0], [0f32; 3]);
        let mut call =
            |n: i32, index: &[i32]| kernel.call([n.into(), index.into(), (&x).into(), (&mut y).into()]);
        let culprit = |result| match result {
            Err(Error::OutOfBounds { parameter, .. }) => parameter,
            other => panic!("{other:?}"),
        };
        assert_eq!(culprit(call(3, &[0, 3, 1])), "x");
        assert_eq!(culprit(call(3, &[0, -1, 1])), "x");
        assert_eq!(culprit(call(1 << 30, &[])), "index");
        assert_eq!(call(3, &[2, 0, 1]), Ok(None));
        assert_eq!(y, [3.0, 1.0, 2.0]);
    }
}

#[test]
fn overlapping_rows_cannot_be_bounded() {
    let source = "void bump(int n, int ld, int *x) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[i * ld + j] += 1;
    }";
    let kernel = Kernel::with_options(source, options()).unwrap();
    assert_eq!(kernel.call([4.into(), 2.into(), (&mut [0; 64]).into()]), Err(Error::Unbounded));
}

#[test]
fn swapped_buffers_are_both_checked() {
    let source = "void smooth(int steps, int n, double *a, double *b) {
        for (int t = 0; t < steps; t++) {
            for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];
            double *old = a; a = b; b = old;
        }
    }";
    for kernel in both_tiers(source) {
        let (mut a, mut b) = ([1.0; 5], [1.0; 5]);
        assert!(kernel.call([2.into(), 5.into(), (&mut a).into(), (&mut b[..4]).into()]).is_err());
        assert!(kernel.call([2.into(), 5.into(), (&a).into(), (&mut b).into()]).is_err());
        kernel.call([2.into(), 5.into(), (&mut a).into(), (&mut b).into()]).unwrap();
        assert_eq!((a, b), ([1.0, 3.0, 4.0, 3.0, 1.0], [1.0, 2.0, 2.0, 2.0, 1.0]));
    }
}

#[test]
fn integer_division_never_traps() {
    let source = |value| {
        format!(
            "void f(int n, const int *a, const int *b, int *c) {{ for (int i = 0; i < n; i++) c[i] = {value}; }}"
        )
    };
    let call = |kernel: &Kernel, b: [i32; 3]| {
        let mut c = [0; 3];
        kernel.call([3.into(), (&[7, i32::MIN, -9]).into(), (&b).into(), (&mut c).into()]).map(|_| c)
    };
    for kernel in both_tiers(&source("a[i] / b[i] + a[i] % b[i]")) {
        assert_eq!(call(&kernel, [2, -1, -1]), Ok([4, i32::MIN, 9]));
        assert_eq!(call(&kernel, [2, 1, 0]), Err(Error::DivisionByZero));
    }
    for kernel in both_tiers(&source("b[i] ? a[i] / b[i] : 5")) {
        assert_eq!(call(&kernel, [0, 1, 4]), Ok([5, i32::MIN, -2]));
    }
}

#[test]
fn what_is_not_one_modelled_function_is_refused_with_a_reason() {
    let sources = [
        "",
        "not C at all",
        "void f(int n, double *x) { for (int i = 0; i < n; i++) x[i] &= x[0]; }",
        "void f(int n, float *x) { for (int i = 0; i < n; i++) x[i] = ~x[i]; }",
        "#include <math.h>\nvoid f(int n, double *x) { for (int i = 0; i < n; i++) x[i] = 0; }",
        "void f(int n, double *x) { for (int i = 0; i < n; i++) x[i] = other(i); }",
        "void f(int n, double **x) { for (int i = 0; i < n; i++) x[i][0] = 0; }",
        "double g[9]; void f(int n) { for (int i = 0; i < n; i++) g[i] = 0; }",
        "void f(double *x) { while (*x > 0) x++; *x = 1; }",
        "void f(int n, long address) { for (int i = 0; i < n; i++) ((double *)address)[i] = 0; }",
    ];
    for source in sources {
        let refusal = Kernel::with_options(source, options());
        assert!(
            matches!(&refusal, Err(Error::Unsupported { reason, .. }) if !reason.is_empty()),
            "{source}: {refusal:?}"
        );
    }
}

#[test]
fn a_column_of_very_long_rows_is_read_right() {
    let source = "void column(int n, long pitch, const float *x, float *y) {
        for (int i = 0; i < n; i++) y[i] = 3 * x[i * pitch] + 1;
    }";
    // The lanes of one vector lie more than 2 GB apart. Untouched pages take no memory.
    let (n, pitch) = (17, 80 << 20);
    let mut x = vec![0f32; n * pitch];
    (0..n).for_each(|i| x[i * pitch] = i as f32);
    for kernel in both_tiers(source) {
        let mut y = vec![0f32; n];
        kernel.call([(n as i32).into(), (pitch as i64).into(), (&x).into(), (&mut y).into()]).unwrap();
        assert_eq!(y, (0..n).map(|i| 3.0 * i as f32 + 1.0).collect::<Vec<_>>());
    }
}
