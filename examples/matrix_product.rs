//! Multiplies two matrices with three plain C loops, and checks a row against Rust.
//!
//! `cargo run --release --example matrix_product [N]`

use std::time::Instant;

use nestwise::Kernel;

const SOURCE: &str = "
void product(size_t n, const double *a, const double *b, double *c) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let n: usize = std::env::args().nth(1).map_or(Ok(1000), |word| word.parse())?;
    let product = Kernel::new(SOURCE)?;
    let a: Vec<f64> = (0..n * n).map(|at| (at as f64).sin()).collect();
    let b: Vec<f64> = (0..n * n).map(|at| (at as f64).cos()).collect();
    let mut c = vec![0.0; n * n];

    for _ in 0..4 {
        let start = Instant::now();
        product.call([n.into(), (&a).into(), (&b).into(), (&mut c).into()])?;
        let status = product.status();
        let recipe = status.recipe.as_deref().unwrap_or("untransformed");
        println!("{:>10.2?}  {}: {recipe}", start.elapsed(), status.backend);
    }

    let first_row = (0..n).map(|j| (0..n).fold(0.0, |sum, k| sum + a[k] * b[k * n + j]));
    assert!(first_row.eq(c[..n].iter().copied()), "the results differ from Rust's");
    Ok(())
}
