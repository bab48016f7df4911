//! From statements to a nest, by running them symbolically once.
//!
//! Every assignment to a number is written into the draft, and the modeller also remembers what it can
//! of the value: a polynomial in counters and invariants, or for a pointer a base and offsets. Subscripts,
//! bounds and conditions use the remembered form, so most integer assignments end up dead and are dropped.
//! Memory is first believed not to be written; a pass that learns otherwise is run again.

mod accumulation;
mod assemble;
mod branches;
mod calls;
mod channels;
mod constants;
mod context;
mod digits;
mod draft;
mod expressions;
mod forward;
mod induction;
mod integers;
mod invariants;
mod layout;
mod library;
mod loops;
mod memory;
mod openmp;
mod poly;
mod shapes;
mod statements;
mod switch;
mod unroll;
mod value;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexSet;
use nestwise_ir::{Access, Affine, Array, Counter, Nest, Param, Permissions};
use rustc_hash::FxHashSet;

use self::context::Context;
use self::digits::Digits;
use self::draft::Step;
use self::poly::Poly;
use self::value::{Base, Place};
use self::variables::Binding;
use crate::entry::{Entry, Values};
use crate::liveness::Liveness;
use crate::syntax::ast::{Body, Definition, Program, Stmt, Variable};
use crate::syntax::pragma::Mode;
use crate::syntax::types::Record;
use crate::{Declined, Options, limits};

/// Adjacent statements of one function.
#[derive(Clone, Copy)]
pub struct Region<'t, 'a> {
    pub program: &'t Program<'a>,
    pub options: &'t Options,
    pub function: &'t Definition<'a>,
    pub body: &'t Body<'a>,
    pub liveness: &'t Liveness,
    pub statements: &'t [Stmt<'a>],
    /// The innermost live `omp parallel` around it, and the directives inside that.
    pub team: &'t [&'t Stmt<'a>],
    /// It is a whole function, with no compiler to run code on entry.
    pub standalone: bool,
}

pub struct Model {
    pub nest: Nest,
    pub entry: Entry,
    /// Constant expressions in C: the sizes and offsets that it relies on.
    pub beliefs: Vec<String>,
    /// An expression in C. Where it is 0, the original must run.
    pub precondition: Option<String>,
}

type Modelled<T> = Result<T, Box<Declined>>;

/// What a pass found out too late to use.
#[derive(Clone, Default, PartialEq)]
struct Lessons {
    /// Bases, with the offset of a member, that the nest stores to.
    written: FxHashSet<(Base, i64)>,
    /// Tables of pointers with a varying row.
    tables: BTreeSet<Param>,
    /// Variables whose address the nest takes.
    untracked: BTreeSet<Variable>,
    /// The first tokens of the loops to unroll.
    unrolled: BTreeSet<usize>,
    /// For flat loops with this trip count, the weights of their counters' digits.
    cuts: BTreeMap<Poly, BTreeSet<Poly>>,
}

#[derive(Clone)]
struct LocalInfo {
    name: String,
    variable: Option<Variable>,
    fresh_in: Option<Counter>,
}

#[derive(Default)]
struct DraftCounter {
    name: String,
    source_step: i64,
    bounds: Option<(Affine, Affine)>,
}

struct Modeller<'t, 'a> {
    region: Region<'t, 'a>,
    program: &'t Program<'a>,
    values: Values,
    lessons: Lessons,
    fuel: usize,
    /// The tokens being modelled, for messages.
    at: Range<usize>,
    steps: Vec<Step>,
    context: Context,
    bindings: BTreeMap<Variable, Binding<'a>>,
    places: IndexSet<Place>,
    locals: Vec<LocalInfo>,
    counters: PrimaryMap<Counter, DraftCounter>,
    /// The structs whose layout it relies on, with the fields that it uses.
    records: BTreeMap<Record, BTreeSet<usize>>,
    precondition: Option<String>,
    /// The places of scalars that only their names reach, and whether each outlives the nest.
    cells: BTreeMap<Array, bool>,
    /// Values read from memory on entry that the nest must not overwrite.
    watched: BTreeSet<Param>,
    /// The functions being inlined.
    calls: Vec<&'t Definition<'a>>,
    /// The call that is a whole statement or right side, so that the order of its effects is defined.
    sequenced_call: Option<Range<usize>>,
    /// A loop body is being run only to see how its variables move.
    in_trial: bool,
    reductions: Vec<Variable>,
    /// Every thread of a team runs this code; only locals from this index on are their own.
    replicated: Option<usize>,
    /// Loops are unrolled and cut as the lessons say.
    reshapes: bool,
    digits: Vec<Digits>,
}

pub fn model(region: Region) -> Result<Model, Declined> {
    let (result, reshaped) = passes(region, true);
    // Unrolled or cut, a nest may pass a limit that it meets as written.
    result
        .or_else(|declined| if reshaped { passes(region, false).0 } else { Err(declined) })
        .map_err(|declined| *declined)
}

/// Also tells whether any loop was reshaped.
fn passes(region: Region, reshapes: bool) -> (Modelled<Model>, bool) {
    let mut modeller = Modeller::new(region, Values::default(), Lessons::default(), limits::FUEL);
    loop {
        let known = modeller.lessons.clone();
        modeller.reshapes = reshapes;
        let exits = modeller.region();
        modeller.learn_rows();
        let learned = &modeller.lessons;
        let may_mend = (&learned.tables, &learned.unrolled, &learned.cuts)
            != (&known.tables, &known.unrolled, &known.cuts);
        if *learned == known || exits.is_err() && !may_mend {
            let reshaped = !known.unrolled.is_empty() || !known.cuts.is_empty();
            return (exits.and_then(|exits| modeller.assemble(exits)), reshaped);
        }
        modeller.values.loads.clear();
        modeller = Modeller::new(region, modeller.values, modeller.lessons, modeller.fuel);
    }
}

impl<'t, 'a> Modeller<'t, 'a> {
    fn new(region: Region<'t, 'a>, values: Values, lessons: Lessons, fuel: usize) -> Self {
        Modeller {
            region,
            program: region.program,
            values,
            lessons,
            fuel,
            at: region.statements[0].tokens.clone(),
            steps: Vec::new(),
            context: Context::default(),
            bindings: BTreeMap::new(),
            places: IndexSet::new(),
            locals: Vec::new(),
            counters: PrimaryMap::new(),
            records: BTreeMap::new(),
            precondition: None,
            cells: BTreeMap::new(),
            watched: BTreeSet::new(),
            calls: Vec::new(),
            sequenced_call: None,
            in_trial: false,
            reductions: Vec::new(),
            replicated: None,
            reshapes: false,
            digits: Vec::new(),
        }
    }

    /// Gives the final values of the pointer variables that outlive the region.
    fn region(&mut self) -> Modelled<Vec<(Variable, nestwise_ir::Expr)>> {
        let statements = self.region.statements;
        let tokens = match self.region.standalone {
            true => self.region.function.tokens.clone(),
            false => statements[0].tokens.start..statements[statements.len() - 1].tokens.end,
        };
        self.require_effects_in(statements, tokens)?;
        self.bind_outer_variables()?;
        self.sequence(&self.region.statements.iter().collect::<Vec<_>>())?;
        self.pointer_exits()
    }

    /// Only the statements are modelled, so they must have every side effect among the tokens.
    fn require_effects_in(&mut self, statements: &[Stmt], tokens: Range<usize>) -> Modelled<()> {
        let Some(effect) = self.program.effect_outside(statements, tokens) else { return Ok(()) };
        self.at = effect;
        Err(self.blocked("is evaluated as part of a type", Some("compute it in a statement of its own")))
    }

    fn mode(&self) -> Mode {
        let mut mode = self.region.function.mode;
        self.calls.iter().for_each(|callee| mode.merge(callee.mode));
        mode.signed_wraps |= self.region.options.signed_wraps;
        mode
    }

    fn permissions(&self) -> Permissions {
        if self.mode().strict { Permissions::default() } else { self.region.options.permissions }
    }

    fn access(&mut self, place: Place, subscripts: Vec<Affine>) -> Access {
        Access { array: Array::new(self.places.insert_full(place).0), subscripts }
    }

    fn spend_fuel(&mut self) -> Modelled<()> {
        self.fuel = self.fuel.checked_sub(1).ok_or_else(|| self.too_large("takes too long to model"))?;
        Ok(())
    }

    fn line(&self) -> u32 {
        self.program.line(self.at.start)
    }

    fn quote(&self) -> String {
        self.program.quote(self.at.clone())
    }

    /// `complaint` continues a sentence that starts with the current expression.
    fn blocked(&self, complaint: &str, remedy: Option<&str>) -> Box<Declined> {
        self.declined(format!("`{}` {complaint}", self.quote()), remedy)
    }

    fn declined(&self, reason: String, remedy: Option<&str>) -> Box<Declined> {
        Box::new(Declined {
            reason,
            remedy: remedy.map(str::to_owned),
            line: self.line(),
            abnormal_exit: false,
        })
    }

    fn too_large(&self, complaint: &str) -> Box<Declined> {
        self.declined(format!("the nest {complaint}"), Some("split it into smaller nests"))
    }
}
