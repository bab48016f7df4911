//! Why a nest or a recipe was turned down.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// The recipe would change the nest's results.
    #[error("{0}")]
    Illegal(String),
    /// Beyond a budget, or beyond what can be guarded or generated.
    #[error("{0}")]
    Limit(String),
    /// A fault of nestwise.
    #[error("internal error: {0}")]
    Internal(String),
}

impl From<isl_rs::LibISLError> for Refusal {
    fn from(error: isl_rs::LibISLError) -> Refusal {
        // isl reports a spent budget under several names, depending on where it ran out.
        tracing::debug!("isl: {error}");
        Refusal::Limit("the analysis needs more than its budget of isl operations".into())
    }
}
