//! The polyhedral model of a nest: dependences, recipes, UTF mappings and their legality.
//!
//! Internal to nestwise: this API changes between releases.

mod analysis;
mod canonical;
mod coincide;
mod conversion;
mod dependences;
mod errno;
mod flow;
mod forward;
mod guard;
mod isl;
mod legality;
pub mod linear;
mod model;
mod normal;
mod placed;
mod plan;
mod privatize;
mod recipe;
mod reductions;
mod refusal;
mod roles;
mod sample;
mod search;
mod sources;
mod steps;
pub mod symbols;
mod traits;
mod tree;

pub use analysis::Analysis;
pub use canonical::{carried_scalars, outline, outline_with_short_loops};
pub use conversion::Conversion;
pub use placed::Placed;
pub use plan::{
    Block, GATHER_STEP_LIMIT, Group, Home, Item, NarrowLoop, NarrowStep, PackedOp, PanelFill, Plan, Prefetch,
    RECORD_BYTES_AHEAD, Scheduled, TASK_GRAIN, TILE_SIZED_BYTES, TOUCHED_PER_SCRATCH, VectorUnit,
    asks_for_records, bins_of, is_in_long_record, prefetches, record_bytes, records_ahead, stretches,
    unrolled_values,
};
pub use recipe::{LoopName, Parameter, Recipe, RecipeError, Step, StepKind};
pub use reductions::{Combiner, ordered_terms};
pub use refusal::Refusal;
pub use roles::{Movement, bytes_apart, bytes_between, elements_apart, movement};
pub use search::search_streams;
pub use traits::Traits;
pub use tree::{Grouping, Marks, Threads};

/// Of the caches.
pub const LINE_BYTES: i64 = 64;

/// Of the normal form and the meaning of steps. Outcomes of another version are only hints.
pub const NORMAL_FORM_VERSION: u32 = 1;
