//! The polyhedral model of a nest: dependences, recipes, UTF mappings and their legality.
//!
//! Internal to nestwise: this API changes between releases.

mod recipe;
mod sample;
mod traits;

pub use recipe::{LoopName, Parameter, Recipe, RecipeError, Step, StepKind};
pub use traits::Traits;

/// Of the normal form and the meaning of steps. Outcomes of another version are only hints.
pub const NORMAL_FORM_VERSION: u32 = 1;
