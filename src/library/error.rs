//! Why a kernel cannot be made or called.

use std::ops::Range;

use nestwise_frontend::Declined;
use nestwise_runtime::embedded::Failure;

/// Why a kernel cannot be made or called.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source is not a function that nestwise can compile.
    #[error("line {line}: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// In the source, from 1.
        line: u32,
        /// What stands in the way, and any remedy.
        reason: String,
    },
    /// Too many or too few arguments.
    #[error("the function takes {expected} arguments, not {given}")]
    #[non_exhaustive]
    ArgumentCount {
        /// The number of parameters.
        expected: usize,
        /// The number of arguments.
        given: usize,
    },
    /// An argument of another type, or a shared slice that the function writes.
    #[error("`{parameter}` must be {expected}, not {given}")]
    #[non_exhaustive]
    WrongType {
        /// Its name in the source.
        parameter: String,
        /// As Rust writes it.
        expected: String,
        /// As Rust writes it.
        given: String,
    },
    /// The function may touch elements outside a slice.
    #[error("the call may touch {parameter}[{touched:?}], but the slice has {length} elements")]
    #[non_exhaustive]
    OutOfBounds {
        /// Its name in the source.
        parameter: String,
        /// The indices from the least to the greatest.
        touched: Range<i64>,
        /// Of the slice.
        length: usize,
    },
    /// With these arguments nestwise cannot tell which elements are touched, or they overlap.
    #[error(
        "the accesses cannot be bounded for these arguments: an index overflows or leaves its row, \
         or written rows overlap"
    )]
    Unbounded,
    /// An integer was divided by zero. The slices that the function writes hold unspecified numbers.
    #[error("integer division by zero")]
    DivisionByZero,
    /// There is no memory for the function's temporaries.
    #[error("out of memory")]
    OutOfMemory,
    /// A bug in nestwise.
    #[error("internal error: {0}")]
    Internal(String),
}

// Not `From`, which would make the internal crates' types public.
impl Error {
    pub(super) fn declined(Declined { reason, remedy, line, .. }: Declined) -> Error {
        let reason = remedy.map_or(reason.clone(), |remedy| format!("{reason}; {remedy}"));
        Error::Unsupported { line, reason }
    }

    pub(super) fn failed(failure: Failure) -> Error {
        match failure {
            Failure::Internal(message) => Error::Internal(message),
            Failure::Refused(refusal) => Error::Unsupported { line: 1, reason: refusal.to_string() },
        }
    }
}
