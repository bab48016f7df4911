//! Whether a construct uses the variable of a `reduction` clause only to accumulate.
//!
//! OpenMP gives each thread a copy that starts from the operator's identity, and combines the copies with the
//! original at the end. Updating the original instead gives the same only if each use is such an update.

use nestwise_ir::{BinaryOp, Comparison};

use crate::c::syntax::ast::{Expr, ExprKind, Program, Stmt, StmtKind, Syntax, Variable};

pub fn only_accumulates(program: &Program, construct: &Stmt, operator: &str, variable: Variable) -> bool {
    let reduction = Reduction { program, operator, variable };
    let mut is_misused = false;
    Syntax::Stmt(construct).walk(&mut |node| {
        is_misused |= matches!(node.expr_kind(), Some(ExprKind::Variable(used)) if *used == variable);
        !matches!(node, Syntax::Stmt(stmt) if reduction.is_update(stmt))
    });
    !is_misused
}

struct Reduction<'t, 'a> {
    program: &'t Program<'a>,
    operator: &'t str,
    variable: Variable,
}

impl Reduction<'_, '_> {
    fn is_update(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Expr(expr) => self.is_updating(expr),
            // `if (x > best) best = x;`
            StmtKind::If(condition, then, None) => match &then.unbraced().kind {
                StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) => {
                    self.is_accumulator(target)
                        && !self.mentions(value)
                        && self.selects(condition, value, target)
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Of an expression whose value is not used.
    fn is_updating(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Postfix(inner) => self.is_updating(inner),
            ExprKind::Comma(a, b) => [a, b].iter().all(|part| self.is_updating(part) || !self.mentions(part)),
            ExprKind::Assign(op, target, value) if self.is_accumulator(target) => match op {
                Some(op) => self.combines(*op) && !self.mentions(value),
                None => self.carries(value, target),
            },
            _ => false,
        }
    }

    /// Whether `value` is `target`, combined with terms that do not depend on it.
    fn carries(&self, value: &Expr, target: &Expr) -> bool {
        let either = |a: &Expr, b: &Expr| {
            self.carries(a, target) && !self.mentions(b) || self.carries(b, target) && !self.mentions(a)
        };
        match &value.kind {
            _ if self.same(value, target) => true,
            ExprKind::Binary(BinaryOp::Sub, a, b) => {
                self.combines(BinaryOp::Sub) && self.carries(a, target) && !self.mentions(b)
            }
            ExprKind::Binary(op, a, b) => self.combines(*op) && either(a, b),
            ExprKind::Conditional(condition, a, b) => self.selects(condition, a, b) && either(a, b),
            ExprKind::Call(callee, arguments) => match (&callee.kind, &arguments[..]) {
                (ExprKind::Function(name), [a, b]) => self.is_selector(name) && either(a, b),
                _ => false,
            },
            _ => false,
        }
    }

    fn combines(&self, op: BinaryOp) -> bool {
        matches!(
            (self.operator, op),
            ("+" | "-", BinaryOp::Add | BinaryOp::Sub)
                | ("*", BinaryOp::Mul)
                | ("&", BinaryOp::And)
                | ("|", BinaryOp::Or)
                | ("^", BinaryOp::Xor)
        )
    }

    /// Whether `condition ? then : otherwise` is the operator's choice between the two.
    fn selects(&self, condition: &Expr, then: &Expr, otherwise: &Expr) -> bool {
        let (greater, lesser) = match &condition.kind {
            ExprKind::Compare(Comparison::Gt | Comparison::Ge, a, b) => (a, b),
            ExprKind::Compare(Comparison::Lt | Comparison::Le, a, b) => (b, a),
            _ => return false,
        };
        match self.operator {
            "max" => self.same(then, greater) && self.same(otherwise, lesser),
            "min" => self.same(then, lesser) && self.same(otherwise, greater),
            _ => false,
        }
    }

    /// `fmax`, or a function of this file that is no more than the operator's choice.
    fn is_selector(&self, name: &str) -> bool {
        let Some((_, body)) = self.program.body_of(name) else {
            let name = name.trim_start_matches("__builtin_").trim_end_matches('f');
            return name.strip_prefix('f') == Some(self.operator);
        };
        let is = |expr: &Expr, at: usize| matches!(expr.kind, ExprKind::Variable(used) if body.parameters.get(at) == Some(&used));
        match &body.block.unbraced().kind {
            StmtKind::Return(Some(Expr { kind: ExprKind::Conditional(condition, a, b), .. })) => {
                self.selects(condition, a, b) && (is(a, 0) && is(b, 1) || is(a, 1) && is(b, 0))
            }
            _ => false,
        }
    }

    /// The variable, or an element of it at subscripts that do not depend on it.
    fn is_accumulator(&self, target: &Expr) -> bool {
        match &target.kind {
            ExprKind::Variable(variable) => *variable == self.variable,
            ExprKind::Deref(address) => match &address.kind {
                ExprKind::Binary(BinaryOp::Add, array, index) => {
                    self.is_accumulator(array) && !self.mentions(index)
                }
                _ => self.is_accumulator(address),
            },
            _ => false,
        }
    }

    fn mentions(&self, expr: &Expr) -> bool {
        Syntax::Expr(expr).mentions(self.variable)
    }

    fn same(&self, a: &Expr, b: &Expr) -> bool {
        self.program.words(a.tokens.clone()).eq(self.program.words(b.tokens.clone()))
    }
}
