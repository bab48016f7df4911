//! Statements. A `continue` or `return` is modelled by moving what follows it into the other branch.

use super::Modeller;
use crate::build::Modelled;
use crate::build::expressions::as_cond;
use crate::c::syntax::ast::{Stmt, StmtKind, Syntax};
use crate::c::syntax::pragma::Mode;

/// Whether control may leave it by `continue` or `return`. Loops refuse a `return` themselves.
pub(super) fn may_jump(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Continue | StmtKind::Return(_) => true,
        StmtKind::Block(list) => list.iter().any(may_jump),
        StmtKind::If(_, then, otherwise) => may_jump(then) || otherwise.as_deref().is_some_and(may_jump),
        StmtKind::Switch(_, body) | StmtKind::Case(_, body) => may_jump(body),
        _ => false,
    }
}

impl<'t, 'a> Modeller<'t, 'a> {
    /// Models statements up to the end of a loop's body, or of a function.
    pub(super) fn sequence(&mut self, statements: &[&Stmt<'a>]) -> Modelled<()> {
        for (at, stmt) in statements.iter().enumerate() {
            self.source.at = stmt.tokens.clone();
            if !may_jump(stmt) {
                self.statement(stmt)?;
                continue;
            }
            self.spend_fuel()?;
            let rest = &statements[at + 1..];
            return match &stmt.kind {
                _ if stmt.openmp.is_some() => Err(self.blocked("jumps out of an OpenMP construct", None)),
                StmtKind::Block(list) => {
                    self.sequence(&list.iter().chain(rest.iter().copied()).collect::<Vec<_>>())
                }
                StmtKind::If(condition, then, otherwise) => {
                    let branches = [Some(&**then), otherwise.as_deref()].map(|it| it.map(Syntax::Stmt));
                    let then = [&[&**then], rest].concat();
                    let otherwise: Vec<_> =
                        otherwise.as_deref().into_iter().chain(rest.iter().copied()).collect();
                    let truth = self.truth(condition)?;
                    if let Some(survivor) = self.surviving_branch(&truth, branches)? {
                        return self.sequence(&[then, otherwise][survivor]);
                    }
                    self.branch(
                        truth,
                        |modeller| modeller.sequence(&then),
                        |modeller| modeller.sequence(&otherwise),
                    )
                }
                StmtKind::Switch(value, body) => self.switch(value, body, rest),
                StmtKind::Case(..) => self.statement(stmt),
                StmtKind::Return(Some(value)) => {
                    let result = self.result_variable();
                    let Some(binding) = self.source.bindings.get(&result) else { return self.effect(value) };
                    let ty = binding.ty.clone();
                    self.sequence_call(value);
                    let value = self.converted_value(value, &ty)?;
                    self.write(result, value).map(drop)
                }
                _ => Ok(()),
            };
        }
        Ok(())
    }

    pub(super) fn statement(&mut self, stmt: &Stmt<'a>) -> Modelled<()> {
        self.spend_fuel()?;
        self.source.at = stmt.tokens.clone();
        if stmt.opted_out {
            return Err(self.declined(Mode::OPTED_OUT.to_owned(), None));
        }
        match &stmt.openmp {
            Some(pragma) => self.construct(stmt, pragma),
            None => self.bare_statement(stmt),
        }
    }

    pub(super) fn bare_statement(&mut self, stmt: &Stmt<'a>) -> Modelled<()> {
        match &stmt.kind {
            StmtKind::Expr(expr) => self.effect(expr),
            StmtKind::Declare(list) => {
                list.iter().try_for_each(|(variable, value)| self.define(*variable, value.as_deref()))
            }
            StmtKind::Block(list) => list.iter().try_for_each(|inner| self.statement(inner)),
            StmtKind::If(condition, then, otherwise) => {
                let truth = self.truth(condition)?;
                let branches = [Some(&**then), otherwise.as_deref()];
                match (
                    self.surviving_branch(&truth, branches.map(|branch| branch.map(Syntax::Stmt)))?,
                    otherwise,
                ) {
                    (Some(survivor), _) => branches[survivor].map_or(Ok(()), |branch| self.statement(branch)),
                    (None, None) => self.conditionally(truth, then),
                    (None, Some(otherwise)) => self.branch(
                        truth,
                        |modeller| modeller.statement(then),
                        |modeller| modeller.statement(otherwise),
                    ),
                }
            }
            StmtKind::Loop(inner) if inner.runs_once() => {
                self.refuse_exits(&inner.body)?;
                self.sequence(&[&inner.body])
            }
            StmtKind::Loop(inner) => self.repeat(stmt, inner),
            StmtKind::Switch(value, body) => self.switch(value, body, &[]),
            StmtKind::Case(..) => Err(self.declined("a `switch` may enter it at a `case`".into(), None)),
            StmtKind::Label(label, _) => {
                Err(self.declined(format!("a jump may enter it at the label `{label}`"), None))
            }
            StmtKind::Assembly => Err(self.declined("it has inline assembly".into(), None)),
            StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) => {
                Err(self.early_exit(stmt))
            }
        }
    }

    /// `if (i > 0 && a[i] > 0)` is a condition on counters around one on data.
    fn conditionally(&mut self, truth: nestwise_ir::Expr, body: &Stmt<'a>) -> Modelled<()> {
        if let nestwise_ir::ExprKind::Select(first, second, decided) = &truth.kind
            && as_cond(decided) == Some(nestwise_ir::Cond::FALSE)
            && as_cond(first).is_some()
        {
            let second = nestwise_ir::Expr::clone(second);
            return self.branch(*first.clone(), |modeller| modeller.conditionally(second, body), |_| Ok(()));
        }
        self.branch(truth, |modeller| modeller.statement(body), |_| Ok(()))
    }

    fn early_exit(&mut self, exit: &Stmt) -> Box<crate::Declined> {
        self.source.at = exit.tokens.clone();
        let mut declined = match exit.kind {
            StmtKind::Goto(_) => self.blocked(
                "is a jump, which may leave the loop",
                Some("if it stays within the loop, use `if`, `else` or `continue`"),
            ),
            _ => self.blocked(
                "leaves a loop early",
                Some("move the test out of the loop, or into its bound if only the counter decides it"),
            ),
        };
        declined.abnormal_exit = true;
        declined
    }

    pub(super) fn refuse_exits(&mut self, body: &Stmt<'a>) -> Modelled<()> {
        let (mut exit, mut switches_end) = (None, 0);
        Syntax::Stmt(body).walk(&mut |node| {
            let Syntax::Stmt(stmt) = node else { return true };
            match stmt.kind {
                StmtKind::Switch(..) => switches_end = switches_end.max(stmt.tokens.end),
                StmtKind::Break if stmt.tokens.start < switches_end => {}
                StmtKind::Break | StmtKind::Return(_) | StmtKind::Goto(_) => exit = exit.or(Some(stmt)),
                _ => {}
            }
            true
        });
        exit.map_or(Ok(()), |exit| Err(self.early_exit(exit)))
    }
}
