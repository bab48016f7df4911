//! The embeddable library: a C function as a kernel that Rust calls on slices.

mod argument;
mod checked;
mod division;
mod error;
mod options;
mod tiers;

use std::fmt;
use std::sync::Arc;

use nestwise_frontend::parse_function;
use nestwise_runtime::contain;

pub use argument::{Argument, Value};
pub use error::Error;
pub use options::{FloatMode, Options};

use checked::Checker;
use tiers::Tiers;

/// A compiled C function. Several threads may call it at once.
///
/// It starts as the untransformed loops on Cranelift. A call whose work, with that of earlier
/// calls of its size, repays optimizing first compiles a recipe from the knowledge base.
pub struct Kernel {
    checker: Checker,
    tiers: Tiers,
}

/// The code that a call ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// `cranelift` or `wide`.
    pub backend: &'static str,
    /// `None` for the untransformed loops.
    pub recipe: Option<String>,
}

impl Kernel {
    /// Compiles one function definition, with the default [`Options`].
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the text is not one self-contained function, without preprocessor
    /// directives, whose whole body nestwise models.
    pub fn new(source: &str) -> Result<Kernel, Error> {
        Kernel::with_options(source, Options::new())
    }

    /// Like [`Kernel::new`].
    pub fn with_options(source: &str, options: Options) -> Result<Kernel, Error> {
        let build = || {
            let function = parse_function(source, &options.dialect()).map_err(Error::declined)?;
            let nest = Arc::new(division::made_safe(&function.nest)?);
            let (tiers, guard) = Tiers::new(nest.clone(), &function.name, options)?;
            Ok(Kernel { checker: Checker::new(function, nest, guard), tiers })
        };
        contain(build).map_err(Error::Internal)?
    }

    /// Calls the function, and gives its result unless that is `void`.
    ///
    /// Each argument has exactly its parameter's type: `i32` for `int`, `&[f64]` for
    /// `const double *`, `&mut [f64]` for a `double *` or `double a[n][m]` that is written.
    ///
    /// # Errors
    /// If an argument does not fit, or the function could leave a slice. Nothing has been written
    /// then, except after [`Error::DivisionByZero`].
    pub fn call<'a>(
        &self,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<Option<Value>, Error> {
        let mut call = self.checker.check(arguments.into_iter().collect())?;
        self.tiers.run(&mut call)?;
        call.result()
    }

    /// What the latest call ran, or before any call, the untransformed loops.
    pub fn status(&self) -> Status {
        self.tiers.status()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.checker.name()).field("status", &self.status()).finish()
    }
}
