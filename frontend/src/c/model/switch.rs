//! A `switch` is a chain of branches, each with the statements from its label to the next `break`.

use nestwise_ir::{self as ir, Comparison};

use super::Modeller;
use crate::build::Modelled;
use crate::build::expressions::selected;
use crate::build::value::Number;
use crate::c::syntax::ast::{Expr, Stmt, StmtKind, Syntax};

/// A statement of the body, with the values of its labels: none for `default`, and two for a range.
struct Labelled<'s, 'a> {
    labels: Vec<&'s [Expr<'a>]>,
    stmt: &'s Stmt<'a>,
}

impl<'t, 'a> Modeller<'t, 'a> {
    /// Also models `rest`, which follows wherever control leaves the `switch` at its end.
    pub(super) fn switch(&mut self, value: &Expr<'a>, body: &Stmt<'a>, rest: &[&Stmt<'a>]) -> Modelled<()> {
        let list = if let StmtKind::Block(list) = &body.kind { list } else { std::slice::from_ref(body) };
        let list: Vec<Labelled> = list.iter().map(labelled).collect();
        if list.iter().any(|item| has_own(item.stmt, |kind| matches!(kind, StmtKind::Case(..)))) {
            return Err(self.declined("a `case` stands inside another statement".into(), Some("use `if`")));
        }
        let mut value = self.number_of(value)?;
        value = self.convert(value.clone(), value.expr.ty.promoted());
        value.expr = self.saved(value.expr)?;
        self.cases_from(0, &value, &list, rest)
    }

    fn cases_from(
        &mut self,
        first: usize,
        value: &Number,
        list: &[Labelled<'_, 'a>],
        rest: &[&Stmt<'a>],
    ) -> Modelled<()> {
        let is_default = |item: &Labelled| item.labels.iter().any(|label| label.is_empty());
        let Some(at) = (first..list.len()).find(|&at| !list[at].labels.is_empty() && !is_default(&list[at]))
        else {
            return self.run_from(&list[list.iter().position(is_default).unwrap_or(list.len())..], rest);
        };
        let truth_value = |holds: i64| ir::Expr::integer(ir::Type::I32, holds);
        let mut truth = None;
        for label in &list[at].labels {
            let mut compare = |comparison, bound: &Expr<'a>| {
                let bound = self.number_as(bound, value.expr.ty)?;
                self.compare(comparison, value.clone(), bound)
            };
            let matches = match label {
                [low, high] => {
                    selected(compare(Comparison::Ge, low)?, compare(Comparison::Le, high)?, truth_value(0))
                }
                _ => compare(Comparison::Eq, &label[0])?,
            };
            truth = Some(truth.map_or(matches.clone(), |earlier| selected(earlier, truth_value(1), matches)));
        }
        self.branch(
            truth.unwrap_or(truth_value(0)),
            |modeller| modeller.run_from(&list[at..], rest),
            |modeller| modeller.cases_from(at + 1, value, list, rest),
        )
    }

    fn run_from(&mut self, list: &[Labelled<'_, 'a>], rest: &[&Stmt<'a>]) -> Modelled<()> {
        let (mut waiting, mut path): (Vec<&Stmt>, _) =
            (list.iter().rev().map(|item| item.stmt).collect(), Vec::new());
        while let Some(stmt) = waiting.pop() {
            match &stmt.kind {
                StmtKind::Break => break,
                StmtKind::Return(_) | StmtKind::Continue => {
                    return self.sequence(&[&path[..], &[stmt]].concat());
                }
                _ if !has_own(stmt, |kind| matches!(kind, StmtKind::Break)) => path.push(stmt),
                StmtKind::Block(inner) if stmt.openmp.is_none() && !stmt.opted_out => {
                    waiting.extend(inner.iter().rev())
                }
                _ => return Err(self.declined("a `case` ends under a condition".into(), Some("use `else`"))),
            }
        }
        self.sequence(&[&path, rest].concat())
    }
}

fn labelled<'s, 'a>(mut stmt: &'s Stmt<'a>) -> Labelled<'s, 'a> {
    let mut labels = Vec::new();
    while let StmtKind::Case(values, inner) = &stmt.kind {
        labels.push(&values[..]);
        stmt = inner;
    }
    Labelled { labels, stmt }
}

/// Whether it holds such a statement outside any further `switch`.
fn has_own(stmt: &Stmt, test: impl Fn(&StmtKind) -> bool) -> bool {
    let mut found = false;
    Syntax::Stmt(stmt).walk(&mut |node| {
        found |= node.stmt_kind().is_some_and(&test);
        !matches!(node.stmt_kind(), Some(StmtKind::Switch(..)))
    });
    found
}
