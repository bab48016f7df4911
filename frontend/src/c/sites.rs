//! Finds the regions of a function that are worth modelling, outermost first.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::c::liveness::Liveness;
use crate::c::model::{Model, Region, model};
use crate::c::share::Share;
use crate::c::syntax::ast::{
    Body, Definition, Expr, ExprKind, Lost, Program, Stmt, StmtKind, Syntax, Variable,
};
use crate::c::syntax::pragma::Mode;
use crate::{Declined, Options, limits};

/// Sibling nests deeper than this have enough to gain alone.
const DEEPEST_JOINED: usize = 2;

pub struct Found<'t, 'a> {
    /// The first token of the outermost loop.
    pub token: usize,
    pub depth: usize,
    pub in_team: bool,
    /// The index of the site around it.
    pub parent: Option<usize>,
    pub is_taken_apart: bool,
    /// None if the function was not read.
    pub statements: &'t [Stmt<'a>],
    /// Whether a block with declarations of ours may stand around them.
    pub may_be_wrapped: bool,
    pub model: Result<Model, Declined>,
}

/// The offset of a region's first statement, and the number of its statements.
pub type RegionKey = (u32, usize);

pub fn key_of(statements: &[Stmt]) -> RegionKey {
    (statements.first().map_or(0, |first| first.start.offset), statements.len())
}

/// The regions in `taken_apart` are followed by those inside them, although they are modelled.
pub fn find<'t, 'a>(
    program: &'t Program<'a>,
    options: &'t Options,
    function: &'t Definition<'a>,
    taken_apart: &'t BTreeSet<RegionKey>,
) -> Vec<Found<'t, 'a>> {
    match &function.body {
        Some(Ok(body)) => {
            let liveness = Liveness::of(body);
            let mut finder = Finder {
                program,
                options,
                function,
                body,
                liveness,
                taken_apart,
                team: Vec::new(),
                in_team: false,
                off: function.mode.off,
                parent: None,
                found: Vec::new(),
            };
            finder.list(std::slice::from_ref(&body.block), 0);
            finder.found
        }
        Some(Err(lost)) => {
            let loops = function
                .tokens
                .clone()
                .filter(|&token| matches!(program.tokens.list[token].text, "for" | "while"));
            loops
                .map(|token| Found {
                    token,
                    depth: 1,
                    in_team: false,
                    parent: None,
                    is_taken_apart: false,
                    statements: &[],
                    may_be_wrapped: false,
                    model: Err(not_understood(program, *lost)),
                })
                .collect()
        }
        None => Vec::new(),
    }
}

pub fn not_understood(program: &Program, lost: Lost) -> Declined {
    let near = program.tokens.list[lost.token].text;
    declined(format!("the function could not be read near `{near}`: {}", lost.why), program.line(lost.token))
}

pub fn declined(reason: String, line: u32) -> Declined {
    Declined { reason, remedy: None, line, blocker: String::new(), abnormal_exit: false }
}

/// A bug in the modeller costs only the optimization.
pub fn model_safely(region: Region) -> Result<Model, Declined> {
    catch_unwind(AssertUnwindSafe(|| model(region))).unwrap_or_else(|panic| {
        if crate::c::unit::is_strict() {
            resume_unwind(panic);
        }
        Err(declined(
            "nestwise failed while modelling it".to_owned(),
            region.program.line(region.statements[0].tokens.start),
        ))
    })
}

struct Finder<'t, 'a> {
    program: &'t Program<'a>,
    options: &'t Options,
    function: &'t Definition<'a>,
    body: &'t Body<'a>,
    liveness: Liveness,
    taken_apart: &'t BTreeSet<RegionKey>,
    team: Vec<&'t Stmt<'a>>,
    /// Also inside an `omp for` whose team is started elsewhere.
    in_team: bool,
    off: Option<&'static str>,
    parent: Option<usize>,
    found: Vec<Found<'t, 'a>>,
}

impl<'t, 'a> Finder<'t, 'a> {
    /// The outer `bound` loops here belong to a directive further out, and must stay as they are.
    fn list(&mut self, mut rest: &'t [Stmt<'a>], bound: usize) {
        while let Some(stmt) = rest.first() {
            let starts_team =
                stmt.openmp.as_ref().is_some_and(|pragma| pragma.parallel) && stmt.loop_depth() > 0;
            let mut taken = 1;
            if bound > 0 || stmt.as_loop().is_none() && !starts_team {
                self.descend(stmt, bound);
            } else {
                let mut result = self.try_region(&rest[..1]);
                while result.is_ok()
                    && taken < limits::JOINED_NESTS
                    && self.may_join(&rest[..taken], rest.get(taken))
                {
                    let Ok(joined) = self.try_region(&rest[..=taken]) else { break };
                    (result, taken) = (Ok(joined), taken + 1);
                }
                let failed = result.is_err();
                let is_taken_apart = !failed && self.taken_apart.contains(&key_of(&rest[..taken]));
                let is_share = result.as_ref().is_ok_and(|model| model.share.is_some());
                let depth = result.as_ref().map_or(stmt.loop_depth(), |model| model.nest.depth());
                self.found.push(Found {
                    token: first_loop(stmt),
                    depth,
                    in_team: self.in_team || is_share,
                    parent: self.parent,
                    is_taken_apart,
                    statements: &rest[..taken],
                    may_be_wrapped: !failed || self.off.is_none() && !self.is_jumped_into(stmt),
                    model: result,
                });
                if failed || is_taken_apart {
                    let outer = self.parent.replace(self.found.len() - 1);
                    match &rest[..taken] {
                        [_] => self.descend(stmt, 0),
                        joined => joined.chunks(1).for_each(|alone| self.list(alone, 0)),
                    }
                    self.parent = outer;
                }
            }
            rest = &rest[taken..];
        }
    }

    fn try_region(&self, statements: &'t [Stmt<'a>]) -> Result<Model, Declined> {
        if let Some(why) = self.off {
            return Err(declined(why.to_owned(), self.program.line(statements[0].tokens.start)));
        }
        let Finder { program, options, function, body, .. } = *self;
        model_safely(Region {
            program,
            options,
            function,
            body,
            liveness: &self.liveness,
            statements,
            team: &self.team,
            standalone: false,
            share: if let [only] = statements { self.share_of(only) } else { None },
        })
    }

    fn share_of(&self, stmt: &Stmt<'a>) -> Option<Share> {
        Share::of(self.program, stmt).ok().filter(|_| self.options.openmp)
    }

    fn descend(&mut self, stmt: &'t Stmt<'a>, mut bound: usize) {
        let saved = (self.team.clone(), self.in_team, self.off);
        if stmt.opted_out {
            self.off = Some(Mode::OPTED_OUT);
        }
        if let Some(pragma) = &stmt.openmp {
            if pragma.parallel {
                self.team.clear();
            }
            if pragma.parallel || !self.team.is_empty() {
                self.team.push(stmt);
            }
            if pragma.detached {
                self.off = Some("it is inside an OpenMP task or target region");
            } else if pragma.simd {
                self.off = Some("it is inside an `omp simd` loop that is not modelled");
            }
            self.in_team |= pragma.parallel || pragma.loops > 0 && !pragma.simd;
            bound = bound.max(pragma.loops);
        }
        let bound = bound.saturating_sub(usize::from(stmt.as_loop().is_some()));
        match &stmt.kind {
            StmtKind::Block(list) => self.list(list, bound),
            _ => Syntax::Stmt(stmt).for_each_child(&mut |child| {
                if let Syntax::Stmt(child) = child {
                    self.list(std::slice::from_ref(child), bound);
                }
            }),
        }
        (self.team, self.in_team, self.off) = saved;
    }

    fn is_jumped_into(&self, stmt: &Stmt<'a>) -> bool {
        let is_from_outside = |label: &str| {
            let tokens = &self.program.tokens.list;
            self.function.tokens.clone().any(|at| {
                let is_outside = tokens[at].text == "goto" && !stmt.tokens.contains(&at);
                (is_outside || tokens[at].text == "&&") && tokens[at + 1].text == label
            })
        };
        let mut has_open_case = false;
        Syntax::Stmt(stmt).walk(&mut |node| {
            has_open_case |= matches!(node.stmt_kind(), Some(StmtKind::Case(..)));
            !matches!(node.stmt_kind(), Some(StmtKind::Switch(..)))
        });
        has_open_case
            || Syntax::Stmt(stmt)
                .any(&mut |node| matches!(node.stmt_kind(), Some(StmtKind::Label(label, _)) if is_from_outside(label)))
    }

    /// Whether `next` is a shallow perfect nest that shares an array with those before it.
    fn may_join(&self, joined: &[Stmt<'a>], next: Option<&Stmt<'a>>) -> bool {
        let Some(next) = next.filter(|next| joined.iter().chain([*next]).all(is_shallow_and_perfect)) else {
            return false;
        };
        // The new braces must not cut a pair of pragmas, such as a diagnostic's push and pop, in two.
        let between = joined[joined.len() - 1].tokens.end;
        let stray = self.program.tokens.directives.iter().any(|d| {
            d.next_token == between && d.place.offset < next.start.offset && !d.text.contains("omp")
        });
        let arrays = self.arrays(next);
        !stray
            && !goes_on_from(&joined[joined.len() - 1], next)
            && joined.iter().any(|earlier| !self.arrays(earlier).is_disjoint(&arrays))
    }

    fn arrays(&self, stmt: &Stmt<'a>) -> BTreeSet<Variable> {
        let mut arrays = BTreeSet::new();
        Syntax::Stmt(stmt).walk(&mut |node| {
            if let Some(&ExprKind::Variable(variable)) = node.expr_kind() {
                arrays.extend(self.program.variables[variable].ty.pointee().map(|_| variable));
            }
            true
        });
        arrays
    }
}

/// Whether the second loop starts where the first ends, as one for a remainder does. They have nothing to fuse.
fn goes_on_from(first: &Stmt, second: &Stmt) -> bool {
    let Some((first, second)) = first.as_loop().zip(second.as_loop()) else { return false };
    let start = match second.init.as_ref().map(|init| &init.kind) {
        None => return true,
        Some(StmtKind::Block(list)) => return list.is_empty(),
        Some(StmtKind::Expr(Expr { kind: ExprKind::Assign(None, _, start), .. })) => start.as_variable(),
        Some(StmtKind::Declare(list)) if let [(_, Some(start))] = &list[..] => start.as_variable(),
        Some(_) => None,
    };
    let Some(ExprKind::Compare(_, _, end)) = first.condition.as_ref().map(|test| &test.kind) else {
        return false;
    };
    start.is_some() && start == end.as_variable()
}

fn is_shallow_and_perfect(stmt: &Stmt) -> bool {
    let perfect = std::iter::successors(stmt.as_loop(), |outer| outer.body.unbraced().as_loop()).count();
    (1..=DEEPEST_JOINED).contains(&perfect) && perfect == stmt.loop_depth()
}

fn first_loop(stmt: &Stmt) -> usize {
    let mut token = stmt.tokens.start;
    Syntax::Stmt(stmt).any(&mut |node| match node {
        Syntax::Stmt(inner) if inner.as_loop().is_some() => {
            token = inner.tokens.start;
            true
        }
        _ => false,
    });
    token
}
