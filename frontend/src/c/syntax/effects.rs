//! The proof that the syntax tree holds every side effect of the source.
//!
//! Types are not part of the tree, but their array lengths are evaluated, and so are some operands of `sizeof`
//! and `typeof`. The parser therefore lists each effect that it reads, wherever it stands. A region is
//! modelled only if its tree has all that are listed for its tokens.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::ast::{Expr, ExprKind, Program, Stmt, Syntax};
use super::expressions::STRING;
use super::parser::{Parsed, Parser};
use super::types::Type;

impl Expr<'_> {
    /// Apart from its operands.
    fn is_effect(&self) -> bool {
        match self.kind {
            ExprKind::Assign(..) | ExprKind::Call(..) | ExprKind::Statements(_) => true,
            ExprKind::Other(STRING, _) => false,
            // It may be volatile.
            ExprKind::Variable(_) | ExprKind::Deref(_) | ExprKind::Member(..) | ExprKind::Other(..) => {
                matches!(self.ty, Type::Opaque(..))
            }
            _ => false,
        }
    }

    pub fn has_effect(&self) -> bool {
        Syntax::Expr(self).any(&mut |node| matches!(node, Syntax::Expr(expr) if expr.is_effect()))
    }
}

impl<'a> Parser<'a, '_> {
    pub fn note_effect(&mut self, expr: &Expr) {
        if expr.is_effect() {
            self.program.effects.push(expr.tokens.clone());
        }
    }

    /// Reads the operand of `sizeof` or `typeof`.
    pub fn for_its_type(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<Type<'a>>) -> Parsed<Type<'a>> {
        let before = self.program.effects.len();
        let ty = rule(self)?;
        if !ty.is_variably_modified() {
            self.program.effects.truncate(before);
        }
        Ok(ty)
    }
}

impl Program<'_> {
    /// The first effect among `tokens` that is no part of the statements.
    pub fn effect_outside(&self, statements: &[Stmt], tokens: Range<usize>) -> Option<Range<usize>> {
        let mut in_tree = FxHashSet::default();
        for stmt in statements {
            Syntax::Stmt(stmt).walk(&mut |node| {
                if let Syntax::Expr(expr) = node {
                    in_tree.extend(expr.is_effect().then_some(&expr.tokens));
                }
                true
            });
        }
        let from = self.effects.partition_point(|effect| effect.start < tokens.start);
        let mut listed = self.effects[from..].iter().take_while(|effect| effect.start < tokens.end);
        listed.find(|effect| !in_tree.contains(effect)).cloned()
    }
}
