//! Instances, similarity, selection, storage and exchange.
//!
//! Internal to nestwise: this API changes between releases. The stored formats do not; they are
//! described in `docs/knowledge-base.md`.

mod archive;
mod coefficients;
mod envelope;
mod error;
mod fit;
mod iblo;
mod index;
mod instance;
mod journal;
mod knowledge;
mod learned;
mod machine;
mod own;
mod profile;
mod query;
mod recipe_space;
mod store;
mod summary;
mod tuning;
mod upkeep;
mod weights;

pub use archive::Archive;
pub use coefficients::Coefficients;
pub use envelope::{FORMAT_VERSION, LARGEST_EXPORT};
pub use error::{Error, Flaw};
pub use instance::{Backend, Conditions, Instance, Origin, Subject};
pub use knowledge::Knowledge;
pub use machine::Machine;
pub use query::{Basis, Choice, Precedent, Query, Strategy};
pub use store::{Scope, Store};
pub use summary::{AreaSummary, Category, PointSummary, Similar};
pub use tuning::{NestKey, Sizes, Timed, Tuning, Usage};
pub use upkeep::{Checked, Pruned};
pub use weights::Weights;
