//! Which loops are written as searches, and what their parts are.

use nestwise_ir::{BinaryOp, Comparison};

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
    /// `if (!(test)) exit`
    Unless(&'t Expr<'a>),
    /// `flag = value`, `flag &= value` or `flag |= value`. It counts as an exit where it changes the flag.
    Flag(Option<BinaryOp>, &'t Expr<'a>, &'t Expr<'a>),
    Run(&'t Stmt<'a>),
    Step(&'t Expr<'a>),
}

/// Takes the body of a loop with this condition apart.
struct Reader<'t, 'a> {
    source: CSource<'t, 'a>,
    condition: &'t Expr<'a>,
}

impl<'t, 'a> Reader<'t, 'a> {
    fn parts(&self, list: &'t [Stmt<'a>]) -> Option<Vec<Part<'t, 'a>>> {
        let mut parts = Vec::new();
        for (at, stmt) in list.iter().enumerate() {
            let (exit, rest) = match &stmt.kind {
                StmtKind::If(test, then, None)
                    if matches!(then.unbraced().kind, StmtKind::Continue)
                        && self.ends_loop(&list[at + 1..]) =>
                {
                    parts.push(Part::Unless(test));
                    break;
                }
                StmtKind::If(test, exit, None) if self.ends_loop(exit.listed()) => {
                    (Part::Until(test), &[][..])
                }
                StmtKind::If(test, then, Some(otherwise)) => {
                    let [then, otherwise] = [then.listed(), otherwise.listed()];
                    match [then, otherwise]
                        .map(|branch| jumps(branch) || self.ends_loop(branch) && !counts(branch))
                    {
                        [true, _] => (Part::Until(test), otherwise),
                        [_, true] => (Part::Unless(test), then),
                        _ => return None,
                    }
                }
                StmtKind::Expr(expr) => (self.flag(expr).unwrap_or(Part::Run(stmt)), &[][..]),
                StmtKind::Declare(_) => (Part::Run(stmt), &[][..]),
                _ => return None,
            };
            // The parts share one scope, and a `continue` would skip those after the branch.
            let mut is_unfit =
                |node: Syntax| matches!(node.stmt_kind(), Some(StmtKind::Declare(_) | StmtKind::Continue));
            if rest.iter().any(|stmt| Syntax::Stmt(stmt).any(&mut is_unfit)) {
                return None;
            }
            parts.push(exit);
            parts.extend(self.parts(rest)?);
        }
        Some(parts)
    }

    /// Only speed depends on this: the loop runs as written from wherever a search stops.
    fn ends_loop(&self, branch: &'t [Stmt<'a>]) -> bool {
        let assigned = self.source.assigned_in(branch.iter().map(Syntax::Stmt));
        jumps(branch)
            || branch
                .last()
                .is_some_and(|last| ends_program(self.source.program, Syntax::Stmt(last), CALL_DEPTH))
            || assigned.into_iter().any(|flag| Syntax::Expr(self.condition).mentions(flag))
    }

    fn flag(&self, expr: &'t Expr<'a>) -> Option<Part<'t, 'a>> {
        let ExprKind::Assign(op @ (None | Some(BinaryOp::And | BinaryOp::Or)), target, value) = &expr.kind
        else {
            return None;
        };
        let flag = target.as_variable().filter(|_| target.ty.number().is_some_and(|ty| !ty.is_float()))?;
        let test = self.condition.conjuncts().into_iter().find(|test| Syntax::Expr(test).mentions(flag))?;
        let allows_one_value = matches!(test.kind, ExprKind::Not(_) | ExprKind::Compare(Comparison::Eq, ..));
        let is_truth = matches!(
            value.kind,
            ExprKind::Not(_)
                | ExprKind::Compare(..)
                | ExprKind::And(..)
                | ExprKind::Or(..)
                | ExprKind::Call(..)
        );
        let seldom_changes = op.is_some() || allows_one_value || is_truth;
        (seldom_changes && !Syntax::Expr(value).assigns()).then_some(Part::Flag(*op, target, value))
    }
}

fn jumps(branch: &[Stmt]) -> bool {
    matches!(
        branch.last().map(|last| &last.kind),
        Some(StmtKind::Break | StmtKind::Return(_) | StmtKind::Goto(_))
    )
}

/// Whether it has `i++`, `i = i + 1` or the like.
fn counts(branch: &[Stmt]) -> bool {
    let mut moves = |node: Syntax| match node.expr_kind() {
        Some(ExprKind::Assign(None, target, value)) => {
            target.as_variable().is_some_and(|it| Syntax::Expr(value).mentions(it))
        }
        kind => matches!(kind, Some(ExprKind::Assign(Some(BinaryOp::Add | BinaryOp::Sub), ..))),
    };
    branch.iter().any(|stmt| Syntax::Stmt(stmt).any(&mut moves))
}

impl<'t, 'a> Search<'t, 'a> {
    pub fn of(region: Region<'t, 'a>) -> Option<Search<'t, 'a>> {
        let stmt =
            region.statements.first().filter(|_| region.statements.len() == 1 && !region.standalone)?;
        let inner = stmt.as_loop().filter(|inner| !inner.tests_last && is_plain(region.program, stmt))?;
        let reader = Reader { source: CSource::new(region), condition: inner.condition.as_ref()? };
        let mut body = reader.parts(inner.body.listed())?;
        let Reader { source, condition } = reader;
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
        let has_exit = search.parts.iter().any(|part| !matches!(part, Part::Run(_) | Part::Step(_)));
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
                Part::Unless(test) => body += &format!("if (!({})) break; ", text(&test.tokens)),
                Part::Flag(op, flag, value) => {
                    let (flag, value) = (text(&flag.tokens), text(&value.tokens));
                    let new = match op {
                        Some(op) => {
                            format!("{flag} {} ({value})", if *op == BinaryOp::And { '&' } else { '|' })
                        }
                        None => value,
                    };
                    body += &format!("if ((__typeof__({flag}))({new}) != {flag}) break; ");
                }
                Part::Run(stmt) => body += &text(&stmt.tokens),
                Part::Step(expr) => step = format!(", {}", text(&expr.tokens)),
            }
        }
        let init = self.inner.init.as_ref().map_or(";".to_owned(), |init| text(&init.tokens));
        // The parser may have made the condition's `&&` and `!`.
        let conjunct = |test: &Expr| match &test.kind {
            ExprKind::Not(operand) => format!("!({})", text(&operand.tokens)),
            _ => format!("({})", text(&test.tokens)),
        };
        let conjuncts = self.inner.condition.iter().flat_map(Expr::conjuncts).map(conjunct);
        let condition = conjuncts.collect::<Vec<_>>().join(" && ");
        [format!("for ({init} {condition}; "), format!("{step}) {{ {body} }}")]
    }
}

impl<'t, 'a> Part<'t, 'a> {
    fn syntax(&self) -> Syntax<'t, 'a> {
        match *self {
            Part::While(expr)
            | Part::Until(expr)
            | Part::Unless(expr)
            | Part::Flag(.., expr)
            | Part::Step(expr) => Syntax::Expr(expr),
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
