//! Checks that end the program, such as `assert`. The guard proves that none fires; else the original runs and fails.
//!
//! The failing branch is never modelled, so it may do anything. Whether it really ends the program only decides
//! whether such a guard is likely to pass.

use nestwise_ir::{self as ir, Nest, Node};

use super::Modeller;
use crate::build::expressions::{as_cond, negated};
use crate::build::{Language, Modelled};
use crate::c::syntax::ast::{Expr, ExprKind, Program, Stmt, StmtKind, Syntax};

const BUILTINS: [&str; 4] = ["__builtin_trap", "__builtin_abort", "__builtin_exit", "__builtin_unreachable"];
/// How many functions of the file may stand between a check and the end.
pub(super) const CALL_DEPTH: usize = 2;
const REMEDY: &str = "check it in a loop of its own, before the nest";

impl<'a> Modeller<'_, 'a> {
    /// If one of the branches ends the program or gives up, has the guard rule it out, and gives the index of the other.
    pub(super) fn surviving_branch(
        &mut self,
        truth: &ir::Expr,
        branches: [Option<Syntax<'_, 'a>>; 2],
    ) -> Modelled<Option<usize>> {
        let program = self.source.program;
        let ends = branches.map(|branch| branch.is_some_and(|code| ends_program(program, code, CALL_DEPTH)));
        let may_rule_out = !self.source.calls.is_empty() && as_cond(truth).is_some();
        let gives_up = |branch: Option<Syntax>| matches!(branch, Some(Syntax::Stmt(it)) if may_rule_out && gives_up(program, it));
        let ends = if ends == [false; 2] { branches.map(gives_up) } else { ends };
        let (survivor, holds) = match ends {
            [false, true] => (0, truth.clone()),
            [true, false] => (1, negated(truth.clone())),
            _ => return Ok(None),
        };
        let holds = as_cond(&holds)
            .ok_or_else(|| self.blocked("may end the program, depending on data", Some(REMEDY)))?;
        self.require(&holds)?;
        self.source.check_line = Some(self.source.line());
        Ok(Some(survivor))
    }
}

pub(super) fn ends_program(program: &Program, code: Syntax, depth: usize) -> bool {
    match (code.stmt_kind(), code.expr_kind()) {
        (Some(StmtKind::Block(list)), _) => {
            list.last().is_some_and(|last| ends_program(program, Syntax::Stmt(last), depth))
        }
        (Some(StmtKind::Expr(expr)), _) => ends_program(program, Syntax::Expr(expr), depth),
        (Some(StmtKind::Loop(once)), _) if once.runs_once() => {
            ends_program(program, Syntax::Stmt(&once.body), depth)
        }
        (_, Some(ExprKind::Cast(last) | ExprKind::Comma(_, last))) => {
            ends_program(program, Syntax::Expr(last), depth)
        }
        (_, Some(ExprKind::Call(callee, _))) => {
            let ExprKind::Function(name) = callee.kind else { return false };
            let body = program.body_of(name).filter(|_| depth > 0);
            program.symbol(name).never_returns
                || BUILTINS.contains(&name)
                || body.is_some_and(|(_, body)| ends_program(program, Syntax::Stmt(&body.block), depth - 1))
        }
        _ => false,
    }
}

/// Whether it reports to another file and returns, as an accessor does for a subscript that is out of range.
fn gives_up(program: &Program, branch: &Stmt) -> bool {
    match &branch.unbraced().kind {
        StmtKind::Loop(once) if once.runs_once() => gives_up(program, &once.body),
        StmtKind::Block(list) if let [before @ .., Stmt { kind: StmtKind::Return(_), .. }] = &list[..] => {
            reports(program, before, CALL_DEPTH)
        }
        _ => false,
    }
}

fn reports(program: &Program, list: &[Stmt], depth: usize) -> bool {
    list.iter().any(|stmt| match &stmt.kind {
        StmtKind::Expr(Expr { kind: ExprKind::Call(callee, _), .. })
            if let ExprKind::Function(name) = callee.kind =>
        {
            match program.body_of(name) {
                Some((_, body)) => depth > 0 && reports(program, body.block.listed(), depth - 1),
                None => !name.contains("mem"),
            }
        }
        _ => false,
    })
}

/// A guard reads index arrays before it tests anything, perhaps beyond where a check would have stopped the original.
pub(super) fn reads_index_arrays(nest: &Nest) -> bool {
    let mut found = false;
    nest.visit(&mut |node, _| match node {
        Node::Loop(inner) => found |= inner.first.is_indirect() || inner.last.is_indirect(),
        Node::If { cond, .. } | Node::Assume(cond) => cond.visit(&mut |side| found |= side.is_indirect()),
        Node::Statement(statement) => statement.clone().map_affine(&mut |value| {
            found |= value.is_indirect();
            value.clone()
        }),
    });
    found
}

pub(super) fn with_index_arrays(line: u32) -> crate::Declined {
    let reason = "it has an index array, and a check that may end the program".to_owned();
    crate::Declined { remedy: Some(REMEDY.into()), ..crate::c::sites::declined(reason, line) }
}
