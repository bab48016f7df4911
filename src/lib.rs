//! A loop optimizer for numerical C.
//!
//! Besides the `nestwise` command, this crate compiles the text of a C function at run time, with
//! no C compiler, and calls it safely on slices.
//!
//! ```
//! use nestwise::{Kernel, Options};
//!
//! let source = "
//!     void axpy(int n, double a, const double *x, double *y) {
//!         for (int i = 0; i < n; i++)
//!             y[i] += a * x[i];
//!     }";
//! let axpy = Kernel::with_options(source, Options::new().record(false))?;
//!
//! let (x, mut y) = ([1.0, 2.0, 3.0], [10.0; 3]);
//! axpy.call([3.into(), 2.0.into(), (&x).into(), (&mut y).into()])?;
//! assert_eq!(y, [12.0, 14.0, 16.0]);
//!
//! let too_many = axpy.call([4.into(), 2.0.into(), (&x).into(), (&mut y).into()]);
//! assert!(matches!(too_many, Err(nestwise::Error::OutOfBounds { .. })));
//! # Ok::<(), nestwise::Error>(())
//! ```

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[deny(missing_docs)]
mod library;

pub use library::{Argument, Error, FloatMode, Kernel, Options, Status, Value};
