//! Which loops keep the index or the address of the best so far, and where they compare and replace it.

use std::collections::BTreeSet;

use nestwise_ir::BinaryOp;

use super::Modeller;
use super::statements::may_jump;
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Stmt, StmtKind, Syntax, Variable};
use crate::c::syntax::types::Type;

pub struct Contest<'e, 'a> {
    pub best: Variable,
    /// The copies of `v[best]` and the uses of its names, whose value only the update changes. Every iteration evaluates the first.
    pub held: Vec<&'e Expr<'a>>,
    /// `v[i]`, which every iteration evaluates before the update.
    pub rival: &'e Expr<'a>,
    /// `best = i`, or `best = test ? i : best`.
    pub update: &'e Expr<'a>,
}

impl<'a> Modeller<'_, 'a> {
    pub(super) fn contest<'e>(
        &self,
        inner: &'e Loop<'a>,
        best: Variable,
        changed: &BTreeSet<Variable>,
    ) -> Option<Contest<'e, 'a>> {
        let (program, body) = (self.source.program, Syntax::Stmt(&inner.body));
        let [update @ Expr { kind: ExprKind::Assign(None, _, value), .. }] = assignments(inner, best)[..]
        else {
            return None;
        };
        let (old, sure) = (&program.variables[best], surely_evaluated(&inner.body));
        let challenger = match &value.kind {
            ExprKind::Conditional(_, a, b) if a.as_variable() == Some(best) => challenger_of(b, &old.ty),
            ExprKind::Conditional(_, a, b) if b.as_variable() == Some(best) => challenger_of(a, &old.ty),
            _ => challenger_of(value, &old.ty),
        }?;
        let new = &program.variables[challenger];
        let words = |expr: &Expr| program.words(expr.tokens.clone());
        let is_fixed = |expr: &Expr<'a>| {
            !Syntax::Expr(expr).any(&mut |node| match node.expr_kind() {
                Some(&ExprKind::Variable(variable)) => {
                    variable != best && changed.contains(&variable)
                        || inner.body.tokens.contains(&(program.variables[variable].declared_at - 1))
                }
                _ => false,
            })
        };
        let is_rival = |rival: &Expr<'a>, held: &Expr<'a>| {
            let renamed = |variable| if variable == best { challenger } else { variable };
            let before = std::iter::once("").chain(words(held));
            let word = |(before, word)| {
                if word == old.name && !matches!(before, "." | "->") { new.name } else { word }
            };
            let between = rival.tokens.start..update.tokens.end;
            rival.ty.number() == held.ty.number()
                && before.zip(words(held)).map(word).eq(words(rival))
                && variables(held).into_iter().map(renamed).eq(variables(rival))
                && !assignments(inner, challenger).iter().any(|it| between.contains(&it.tokens.start))
        };
        let is_same_kind = old.ty.number() == new.ty.number();
        let earlier = || sure.iter().copied().filter(|expr| expr.tokens.end <= update.tokens.end);
        let (held, rival) = earlier()
            .filter(|held| held.ty.number().is_some() && loads_through(held, best))
            .filter(|held| {
                self.is_pure(held) && is_fixed(held) && (is_same_kind || only_subscripts(held, best))
            })
            .find_map(|held| Some((held, earlier().find(|rival| is_rival(rival, held))?)))?;
        let is_copy = |expr: &Expr| words(expr).eq(words(held)) && variables(expr) == variables(held);
        let names = names_for(inner, &is_copy);
        let is_name = |expr: &Expr| {
            let is_current = |since: usize| (since..update.tokens.end).contains(&expr.tokens.start);
            names.iter().any(|&(name, since)| expr.as_variable() == Some(name) && is_current(since))
        };
        let mut copies = vec![held];
        body.walk(&mut |node| {
            if let Syntax::Expr(expr) = node
                && expr.ty.number() == held.ty.number()
                && (is_copy(expr) || is_name(expr))
            {
                copies.push(expr);
            }
            true
        });
        let is_statement = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Expr(it) if std::ptr::eq(it, update));
        let mut is_update_plain = false;
        body.walk(&mut |node| match node {
            Syntax::Stmt(stmt) if stmt.as_loop().is_none() => {
                is_update_plain |= is_statement(stmt);
                true
            }
            _ => false,
        });
        let is_place = |ty: &Type| ty.number().is_none_or(|ty| !ty.is_float());
        (is_update_plain && is_place(&old.ty) && is_place(&new.ty) && !self.may_store(inner))
            .then_some(Contest { best, held: copies, rival, update })
    }

    fn may_store(&self, inner: &Loop<'a>) -> bool {
        let mut stores = |node: Syntax<'_, 'a>| match node {
            Syntax::Expr(Expr { kind: ExprKind::Assign(_, target, _), .. }) => {
                target.as_variable().is_none_or(|it| !target.ty.is_scalar() || self.source.is_resident(it))
            }
            Syntax::Expr(call @ Expr { kind: ExprKind::Call(..), .. }) => !self.is_pure(call),
            _ => false,
        };
        inner.repeated().any(|part| part.any(&mut stores))
    }
}

/// The variable that `value` is, as such or converted to the integer type `ty`. A pointer must have that type.
pub fn challenger_of<'a>(value: &Expr<'a>, ty: &Type<'a>) -> Option<Variable> {
    match (&value.kind, ty.pointee().zip(value.ty.pointee())) {
        (_, Some((Type::Record(a), Type::Record(b)))) => value.as_variable().filter(|_| a == b),
        (_, Some((Type::Number(a), Type::Number(b)))) => value.as_variable().filter(|_| a == b),
        _ if !matches!((ty, &value.ty), (Type::Number(_), Type::Number(_))) => None,
        (ExprKind::Cast(inner), _) if value.ty.number() == ty.number() => inner.as_variable(),
        _ => value.as_variable(),
    }
}

fn assignments<'e, 'a>(inner: &'e Loop<'a>, variable: Variable) -> Vec<&'e Expr<'a>> {
    let mut found = Vec::new();
    for part in inner.repeated() {
        part.walk(&mut |node| {
            if let Syntax::Expr(expr @ Expr { kind: ExprKind::Assign(_, target, _), .. }) = node {
                found.extend((target.as_variable() == Some(variable)).then_some(expr));
            }
            true
        });
    }
    found
}

/// The variables that each iteration sets once, to such an expression, and the token from which they have its value.
fn names_for(inner: &Loop, is_wanted: &dyn Fn(&Expr) -> bool) -> Vec<(Variable, usize)> {
    let mut names = Vec::new();
    let mut note = |name: Variable, value: &Expr, times: usize| {
        if is_wanted(value) && assignments(inner, name).len() == times {
            names.push((name, value.tokens.end));
        }
    };
    for stmt in inner.body.listed() {
        match &stmt.kind {
            StmtKind::Declare(list) => {
                list.iter().for_each(|(name, value)| value.iter().for_each(|value| note(*name, value, 0)));
            }
            StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) => {
                target.as_variable().into_iter().for_each(|name| note(name, value, 1));
            }
            _ => {}
        }
    }
    names
}

/// Outer expressions first.
fn surely_evaluated<'e, 'a>(body: &'e Stmt<'a>) -> Vec<&'e Expr<'a>> {
    fn collect<'e, 'a>(node: Syntax<'e, 'a>, found: &mut Vec<&'e Expr<'a>>) {
        match node {
            Syntax::Stmt(Stmt { kind: StmtKind::If(test, ..), .. }) => collect(Syntax::Expr(test), found),
            Syntax::Stmt(Stmt { kind: StmtKind::Expr(_) | StmtKind::Declare(_), .. }) => {
                node.for_each_child(&mut |child| collect(child, found));
            }
            Syntax::Stmt(_) => {}
            Syntax::Expr(expr) => {
                found.push(expr);
                match &expr.kind {
                    ExprKind::And(first, _) | ExprKind::Or(first, _) | ExprKind::Conditional(first, ..) => {
                        collect(Syntax::Expr(first), found);
                    }
                    ExprKind::Address(_) | ExprKind::Other(..) => {}
                    _ => node.for_each_child(&mut |child| collect(child, found)),
                }
            }
        }
    }
    let mut found = Vec::new();
    for stmt in body.listed() {
        collect(Syntax::Stmt(stmt), &mut found);
        if may_jump(stmt) {
            break;
        }
    }
    found
}

fn variables(expr: &Expr) -> Vec<Variable> {
    let mut found = Vec::new();
    Syntax::Expr(expr).walk(&mut |node| {
        if let Some(&ExprKind::Variable(variable)) = node.expr_kind() {
            found.push(variable);
        }
        true
    });
    found
}

fn loads_through(expr: &Expr, best: Variable) -> bool {
    Syntax::Expr(expr)
        .any(&mut |node| matches!(node.expr_kind(), Some(ExprKind::Deref(_))) && node.mentions(best))
}

/// Whether `best` is only ever a whole subscript, so that its type takes no part in arithmetic.
fn only_subscripts(expr: &Expr, best: Variable) -> bool {
    let mut subscripts = 0;
    Syntax::Expr(expr).walk(&mut |node| {
        if let Some(ExprKind::Binary(BinaryOp::Add, array, index)) = node.expr_kind() {
            subscripts += usize::from(array.ty.pointee().is_some() && index.as_variable() == Some(best));
        }
        true
    });
    subscripts == variables(expr).into_iter().filter(|&variable| variable == best).count()
}
