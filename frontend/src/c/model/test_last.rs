//! `do BODY while (TEST)` is modelled as `while (TEST) BODY`. What the test moves starts one step earlier, and the
//! guard checks that the added first test passes.

use std::collections::BTreeSet;

use super::Modeller;
use crate::Declined;
use crate::build::Modelled;
use crate::build::induction::{Motion, Motions};
use crate::build::loops::Bounds;
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Syntax, Variable};

impl<'a> Modeller<'_, 'a> {
    pub(super) fn step_back_for_first_test(
        &mut self,
        inner: &Loop<'a>,
        test: &Expr<'a>,
        changed: &BTreeSet<Variable>,
        motions: &mut Motions,
    ) -> Modelled<()> {
        self.source.at = test.tokens.clone();
        let is_steady = |variable: &Variable| motions.get(variable).is_some_and(Motion::is_steady);
        let in_body = self.source.assigned_in([Syntax::Stmt(&inner.body)]);
        let is_unfit = Syntax::Expr(test).any(&mut |node| match node.expr_kind() {
            Some(ExprKind::Variable(variable)) => changed.contains(variable) && !is_steady(variable),
            Some(ExprKind::Assign(_, target, _)) => {
                target.as_variable().is_none_or(|moved| !is_steady(&moved) || in_body.contains(&moved))
            }
            Some(ExprKind::Call(..) | ExprKind::Statements(_)) => true,
            _ => false,
        });
        if is_unfit {
            return Err(self.test_too_late("does not give a trip count that is known when the loop starts"));
        }
        for moved in self.source.assigned_in([Syntax::Expr(test)]) {
            motions.entry(moved).and_modify(|motion| *motion = motion.after(&(-1).into()));
        }
        Ok(())
    }

    pub(super) fn pass_first_test(&mut self, bounds: &Bounds) -> Modelled<()> {
        self.assume(&bounds.entered).map_err(|_| self.test_too_late("would fail before the first iteration"))
    }

    pub(super) fn test_too_late(&self, problem: &str) -> Box<Declined> {
        self.blocked(problem, Some("write it as a `for` loop"))
    }
}
