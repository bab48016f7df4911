//! From C's statements to a nest, by running them symbolically.

mod accumulation;
mod branches;
mod calls;
mod checks;
mod choices;
mod complex;
mod constants;
mod contest;
mod expressions;
mod incumbents;
mod layout;
mod library;
mod loops;
mod memory;
mod openmp;
mod search;
mod search_shape;
mod source;
mod statements;
mod switch;
mod test_last;
mod trial;
mod unroll;
mod variables;

use std::ops::Range;
use std::rc::Rc;

use nestwise_ir::Nest;

pub use self::search::Resumption;
use self::search_shape::Search;
use self::source::CSource;
use crate::build::entry::Entry;
use crate::build::{Builder, Exits, Modelled, build};
use crate::c::liveness::Liveness;
use crate::c::share::Share;
use crate::c::syntax::ast::{Body, Definition, Program, Stmt, Syntax};
use crate::{Declined, Options};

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
    /// It is an `omp for` by itself, of which one thread's iterations are modelled.
    pub share: Option<Share>,
}

pub struct Model {
    pub nest: Nest,
    pub entry: Entry,
    /// Constant expressions in C: the sizes and offsets that it relies on.
    pub beliefs: Vec<String>,
    /// An expression in C. Where it is 0, the original must run.
    pub precondition: Option<String>,
    /// Set when the nest only counts the iterations that a search can skip.
    pub resumption: Option<Resumption>,
    pub share: Option<Share>,
}

type Modeller<'t, 'a> = Builder<CSource<'t, 'a>>;

pub fn model(region: Region) -> Result<Model, Declined> {
    whole(region).or_else(|declined| {
        let search = Rc::new(Search::of(region).ok_or(declined)?);
        let source = || CSource { search: Some(search.clone()), ..CSource::new(region) };
        let (nest, entry, source) = build(source, Modeller::search).map_err(|declined| *declined)?;
        search::finished(nest, entry, source)
    })
}

fn whole(region: Region) -> Result<Model, Declined> {
    let (nest, entry, source) =
        build(|| CSource::new(region), Modeller::region).map_err(|declined| *declined)?;
    if let Some(line) = source.check_line.filter(|_| checks::reads_index_arrays(&nest)) {
        return Err(checks::with_index_arrays(line));
    }
    Ok(Model {
        nest,
        entry,
        beliefs: source.layout_beliefs()?,
        precondition: source.precondition,
        resumption: None,
        share: region.share,
    })
}

impl Modeller<'_, '_> {
    fn region(&mut self) -> Modelled<Exits> {
        let statements = self.source.region.statements;
        let tokens = match self.source.region.standalone {
            true => self.source.region.function.tokens.clone(),
            false => statements[0].tokens.start..statements[statements.len() - 1].tokens.end,
        };
        self.require_effects_in(statements, tokens)?;
        self.bind_outer_variables(self.source.assigned_in(statements.iter().map(Syntax::Stmt)))?;
        self.sequence(&self.source.region.statements.iter().collect::<Vec<_>>())?;
        let exits = self.pointer_exits();
        self.source.at = statements[0].tokens.clone();
        exits
    }

    /// Only the statements are modelled, so they must have every side effect among the tokens.
    fn require_effects_in(&mut self, statements: &[Stmt], tokens: Range<usize>) -> Modelled<()> {
        let Some(effect) = self.source.program.effect_outside(statements, tokens) else { return Ok(()) };
        self.source.at = effect;
        Err(self.blocked("is evaluated as part of a type", Some("compute it in a statement of its own")))
    }
}
