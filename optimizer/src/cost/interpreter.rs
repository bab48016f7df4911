//! What the original costs when it is Python with NumPy.
//!
//! The front end gives a *tally*: a nest with a statement for each thing that Python would do. These prices only
//! have to be right within a factor of a few, since a close race is timed.

use nestwise_ir::Nest;

/// The seconds of an interpreter's step, a call into NumPy, an element there, and a multiply-add in BLAS.
const PRICES: [f64; 4] = [40e-9, 400e-9, 0.4e-9, 0.02e-9];
/// A statement's line is its count times this, plus the position of its price.
const KINDS: u32 = 16;
/// Below either, BLAS spends its time on packing and on the call.
const LEAST_SIDE_FOR_BLAS: u64 = 24;
const LEAST_PRODUCTS_FOR_BLAS: u64 = 1 << 18;

pub fn seconds(tally: &Nest, frame: &[u64]) -> f64 {
    let price =
        |line: u32| PRICES.get((line % KINDS) as usize).map_or(0.0, |price| price * f64::from(line / KINDS));
    tally.weighted_work(frame, &|statement| price(statement.line)).max(PRICES[0])
}

/// Whether a product of two matrices is left to NumPy.
pub fn prefers_blas(rows: u64, columns: u64, terms: u64) -> bool {
    rows.min(columns).min(terms) >= LEAST_SIDE_FOR_BLAS
        && rows.saturating_mul(columns).saturating_mul(terms) >= LEAST_PRODUCTS_FOR_BLAS
}
