//! Building a nest from what a front end finds as it runs a region symbolically. Nothing here knows the language.
//!
//! Every assignment to a number is written into the draft, and the front end also remembers what it can
//! of the value: a polynomial in counters and invariants, or for a pointer a base and offsets. Subscripts,
//! bounds and conditions use the remembered form, so most integer assignments end up dead and are dropped.
//! Memory is first believed not to be written; a pass that learns otherwise is run again.

mod assemble;
mod channels;
pub mod context;
mod digits;
pub mod draft;
pub mod entry;
pub mod expressions;
mod forward;
pub mod induction;
pub mod integers;
mod invariants;
pub mod loops;
pub mod memory;
pub mod poly;
mod roll;
mod shapes;
pub mod value;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use indexmap::IndexSet;
use nestwise_ir::{Access, Affine, Array, Counter, Nest, Param, Permissions, Sharing};
use rustc_hash::FxHashSet;

use self::context::Context;
use self::digits::Digits;
use self::draft::Step;
use self::entry::{Entry, Values};
use self::poly::Poly;
use self::value::{Base, Place};
use crate::{Declined, limits};

/// What the builder asks of the source, at the place that is being modelled.
pub trait Language {
    fn line(&self) -> u32;
    /// The current expression, for a message or a name.
    fn quote(&self) -> String;
    fn permissions(&self) -> Permissions;
    /// Whether signed overflow is defined, so that its absence must be guarded.
    fn signed_wraps(&self) -> bool;
    /// Whether the region is a whole function, with nothing to compute values for it on entry.
    fn is_standalone(&self) -> bool;
    fn variable_name(&self, variable: Variable) -> &str;
    /// Whether its value is needed before the region, and whether after it.
    fn liveness(&self, variable: Variable) -> (bool, bool);
    /// Whether a store in the nest might change it, for all that its members' names show.
    fn may_change_unseen(&self, variable: Variable) -> bool;
    fn field_name(&self, record_bytes: i64, offset: i64) -> Option<&str>;
    /// A complaint and a remedy, if nothing may be stored there from here.
    fn forbids_store(&self, base: &Base) -> Option<(&'static str, &'static str)>;
}

/// A variable of the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

pub type Modelled<T> = Result<T, Box<Declined>>;

/// The final values of the pointer variables that outlive a region.
pub type Exits = Vec<(Variable, nestwise_ir::Expr)>;

/// What a pass found out too late to use.
#[derive(Clone, Default, PartialEq)]
pub struct Lessons {
    /// Bases, with the offset of a member, that the nest stores to.
    pub written: FxHashSet<(Base, i64)>,
    /// Tables of pointers with a varying row.
    pub tables: BTreeSet<Param>,
    /// Variables whose address the nest takes.
    pub untracked: BTreeSet<Variable>,
    /// An address may depend on a choice that data makes.
    pub has_choices: bool,
    /// The loops to unroll, by their places in the source.
    pub unrolled: BTreeSet<usize>,
    /// For flat loops with this trip count, the weights of their counters' digits.
    pub cuts: BTreeMap<Poly, BTreeSet<Poly>>,
}

#[derive(Clone)]
pub struct LocalInfo {
    pub name: String,
    pub variable: Option<Variable>,
    pub fresh_in: Option<Counter>,
}

#[derive(Default)]
pub struct DraftCounter {
    pub name: String,
    pub source_step: i64,
    pub sharing: Sharing,
    pub bounds: Option<(Affine, Affine)>,
}

pub struct Builder<L> {
    pub source: L,
    pub values: Values,
    pub lessons: Lessons,
    fuel: usize,
    pub steps: Vec<Step>,
    pub context: Context,
    places: IndexSet<Place>,
    pub locals: Vec<LocalInfo>,
    pub counters: PrimaryMap<Counter, DraftCounter>,
    /// The places of scalars that only their names reach, and whether each outlives the nest.
    pub cells: BTreeMap<Array, bool>,
    /// Values read from memory on entry that the nest must not overwrite.
    watched: BTreeSet<Param>,
    /// A loop body is being run only to see how its variables move.
    pub in_trial: bool,
    /// Loops are unrolled and cut as the lessons say.
    pub reshapes: bool,
    pub digits: Vec<Digits>,
}

/// Runs `region` over a fresh source until a pass learns nothing new, and assembles the nest of that pass.
pub fn build<L: Language>(
    source: impl Fn() -> L,
    region: impl Fn(&mut Builder<L>) -> Modelled<Exits>,
) -> Modelled<(Nest, Entry, L)> {
    let (result, reshaped) = passes(&source, &region, true);
    // Unrolled or cut, a nest may pass a limit that it meets as written.
    result.or_else(|declined| if reshaped { passes(&source, &region, false).0 } else { Err(declined) })
}

/// Also tells whether any loop was reshaped.
fn passes<L: Language>(
    source: impl Fn() -> L,
    region: impl Fn(&mut Builder<L>) -> Modelled<Exits>,
    reshapes: bool,
) -> (Modelled<(Nest, Entry, L)>, bool) {
    let mut builder = Builder::new(source(), Values::default(), Lessons::default(), limits::FUEL);
    loop {
        let known = builder.lessons.clone();
        builder.reshapes = reshapes;
        let exits = region(&mut builder);
        builder.learn_rows();
        let learned = &builder.lessons;
        let may_mend = (&learned.tables, &learned.unrolled, &learned.cuts, learned.has_choices)
            != (&known.tables, &known.unrolled, &known.cuts, known.has_choices);
        if *learned == known || exits.is_err() && !may_mend {
            let reshaped = !known.unrolled.is_empty() || !known.cuts.is_empty();
            return (exits.and_then(|exits| builder.assemble(exits)), reshaped);
        }
        builder.values.loads.clear();
        builder = Builder::new(source(), builder.values, builder.lessons, builder.fuel);
    }
}

impl<L: Language> Builder<L> {
    fn new(source: L, values: Values, lessons: Lessons, fuel: usize) -> Self {
        Builder {
            source,
            values,
            lessons,
            fuel,
            steps: Vec::new(),
            context: Context::default(),
            places: IndexSet::new(),
            locals: Vec::new(),
            counters: PrimaryMap::new(),
            cells: BTreeMap::new(),
            watched: BTreeSet::new(),
            in_trial: false,
            reshapes: false,
            digits: Vec::new(),
        }
    }

    pub fn access(&mut self, place: Place, subscripts: Vec<Affine>) -> Access {
        Access { array: Array::new(self.places.insert_full(place).0), subscripts }
    }

    pub fn spend_fuel(&mut self) -> Modelled<()> {
        self.fuel = self.fuel.checked_sub(1).ok_or_else(|| self.too_large("takes too long to model"))?;
        Ok(())
    }

    /// `complaint` continues a sentence that starts with the current expression.
    pub fn blocked(&self, complaint: &str, remedy: Option<&str>) -> Box<Declined> {
        self.declined(format!("`{}` {complaint}", self.source.quote()), remedy)
    }

    pub fn declined(&self, reason: String, remedy: Option<&str>) -> Box<Declined> {
        Box::new(Declined {
            reason,
            remedy: remedy.map(str::to_owned),
            line: self.source.line(),
            blocker: self.source.quote(),
            abnormal_exit: false,
        })
    }

    pub fn too_large(&self, complaint: &str) -> Box<Declined> {
        self.declined(format!("the nest {complaint}"), Some("split it into smaller nests"))
    }
}
