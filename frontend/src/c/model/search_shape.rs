//! Which loops are written as searches, and what their parts are.

use super::Region;
use super::checks::{CALL_DEPTH, ends_program};
use super::source::CSource;
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Program, Stmt, StmtKind, Syntax};

pub struct Search<'t, 'a> {
    pub stmt: &'t Stmt<'a>,
    pub inner: &'t Loop<'a>,
    /// The parts of its condition that only an exit changes, such as `!found`.
    pub givens: Vec<&'t Expr<'a>>,
    /// Those that give the most iterations.
    pub bounds: Vec<&'t Expr<'a>>,
    /// The rest of an iteration, in order.
    pub parts: Vec<Part<'t, 'a>>,
}

pub enum Part<'t, 'a> {
    /// It goes on while this holds.
    While(&'t Expr<'a>),
    /// `if (test) exit`
    Until(&'t Expr<'a>),
    Run(&'t Stmt<'a>),
    Step(&'t Expr<'a>),
}

impl<'t, 'a> Search<'t, 'a> {
    pub fn of(region: Region<'t, 'a>) -> Option<Search<'t, 'a>> {
        let stmt =
            region.statements.first().filter(|_| region.statements.len() == 1 && !region.standalone)?;
        let inner = stmt.as_loop().filter(|inner| !inner.tests_last && is_plain(region.program, stmt))?;
        let (condition, source) = (inner.condition.as_ref()?, CSource::new(region));
        let ends_loop = |branch: &Stmt<'a>| {
            let last = branch.listed().last().map(|last| &last.kind);
            let assigned = source.assigned_in([Syntax::Stmt(branch)]);
            matches!(last, Some(StmtKind::Break | StmtKind::Return(_) | StmtKind::Goto(_)))
                || ends_program(region.program, Syntax::Stmt(branch), CALL_DEPTH)
                || assigned.into_iter().any(|flag| Syntax::Expr(condition).mentions(flag))
        };
        let part = |stmt: &'t Stmt<'a>| match &stmt.kind {
            StmtKind::If(test, exit, None) if ends_loop(exit) => Some(Part::Until(test)),
            StmtKind::Expr(_) | StmtKind::Declare(_) => Some(Part::Run(stmt)),
            _ => None,
        };
        let mut body: Vec<Part> = inner.body.listed().iter().map(part).collect::<Option<_>>()?;
        body.extend(inner.step.iter().map(Part::Step));

        let changed = source.assigned_in(body.iter().map(Part::syntax).chain([Syntax::Expr(condition)]));
        let moves = |node: Syntax| changed.iter().any(|&variable| node.mentions(variable));
        let mut search = Search { stmt, inner, givens: Vec::new(), bounds: Vec::new(), parts: Vec::new() };
        for test in condition.conjuncts() {
            let is_simple = !Syntax::Expr(test).any(&mut reads) && !test.has_effect();
            let may_lead = search.parts.iter().all(|earlier| is_simple && !earlier.syntax().assigns());
            match moves(Syntax::Expr(test)) {
                false if is_simple => search.givens.push(test),
                true if may_lead && !Syntax::Expr(test).any(&mut |node| reads(node) && moves(node)) => {
                    search.bounds.push(test)
                }
                _ => search.parts.push(Part::While(test)),
            }
        }
        search.parts.extend(body);
        let has_exit = search.parts.iter().any(|part| matches!(part, Part::While(_) | Part::Until(_)));
        let stores = search.repeated().any(|part| part.any(&mut is_store));
        (has_exit && !stores && !search.bounds.is_empty()).then_some(search)
    }

    /// All but the exits.
    pub fn repeated(&self) -> impl Iterator<Item = Syntax<'t, 'a>> {
        self.bounds.iter().map(|bound| Syntax::Expr(bound)).chain(self.parts.iter().map(Part::syntax))
    }

    /// In C, with a `break` for each exit. It is cut where an expression may join its step.
    pub fn without_exits(&self, program: &Program) -> [String; 2] {
        let text =
            |tokens: &std::ops::Range<usize>| program.words(tokens.clone()).collect::<Vec<_>>().join(" ");
        let (mut step, mut body) = (String::new(), String::new());
        for part in &self.parts {
            match part {
                Part::While(_) => {}
                Part::Until(test) => body += &format!("if ({}) break; ", text(&test.tokens)),
                Part::Run(stmt) => body += &text(&stmt.tokens),
                Part::Step(expr) => step = format!(", {}", text(&expr.tokens)),
            }
        }
        let init = self.inner.init.as_ref().map_or(";".to_owned(), |init| text(&init.tokens));
        let condition = self.inner.condition.as_ref().map(|test| text(&test.tokens)).unwrap_or_default();
        [format!("for ({init} {condition}; "), format!("{step}) {{ {body} }}")]
    }
}

impl<'t, 'a> Part<'t, 'a> {
    fn syntax(&self) -> Syntax<'t, 'a> {
        match *self {
            Part::While(expr) | Part::Until(expr) | Part::Step(expr) => Syntax::Expr(expr),
            Part::Run(stmt) => Syntax::Stmt(stmt),
        }
    }
}

/// Whether it is one loop, with no pragma that must stay next to it and no way in but its start.
fn is_plain(program: &Program, stmt: &Stmt) -> bool {
    let has_pragma = stmt.start.offset != program.tokens.list[stmt.tokens.start].place.offset;
    let mut is_marked = |node: Syntax| match node {
        Syntax::Stmt(stmt) => {
            stmt.opted_out
                || stmt.openmp.is_some()
                || matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Case(..))
        }
        Syntax::Expr(_) => false,
    };
    stmt.loop_depth() == 1 && !has_pragma && !Syntax::Stmt(stmt).any(&mut is_marked)
}

fn reads(node: Syntax) -> bool {
    matches!(node.expr_kind(), Some(ExprKind::Deref(_) | ExprKind::Call(..)))
}

fn is_store(node: Syntax) -> bool {
    matches!(node.expr_kind(), Some(ExprKind::Assign(_, target, _)) if target.as_variable().is_none())
}
