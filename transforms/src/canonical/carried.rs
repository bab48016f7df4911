//! A scalar that carries a value into the next iteration, as `previous = x[i]` does, ties the iterations together.
//! If that value comes from data that the loop leaves alone, its readers compute it again.

use std::collections::BTreeSet;

use nestwise_ir::{
    Access, Affine, Array, ArrayInfo, Cond, Expr, ExprKind, Loop, Nest, Node, Statement, Storage, Type,
};

use super::{any_value, statements};

/// In a value that is computed again.
const MOST_OPERANDS: usize = 32;
/// Of scalars that are set from each other.
const LONGEST_CHAIN: usize = 8;

pub fn recomputed(mut nest: Nest) -> Nest {
    let body = std::mem::take(&mut nest.body);
    nest.body = if any_value(&body, Affine::is_indirect) { body } else { within(&mut nest, body) };
    nest
}

fn within(nest: &mut Nest, nodes: Vec<Node>) -> Vec<Node> {
    let rewritten = |node: Node| match node {
        Node::Loop(inner) if has_loop(&inner.body) => {
            Node::Loop(Loop { body: within(nest, inner.body), ..inner })
        }
        Node::Loop(inner) => untied(nest, &inner).unwrap_or(Node::Loop(inner)),
        Node::If { cond, then, otherwise } => {
            Node::If { cond, then: within(nest, then), otherwise: within(nest, otherwise) }
        }
        other => other,
    };
    nodes.into_iter().map(rewritten).collect()
}

fn has_loop(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node {
        Node::If { then, otherwise, .. } => has_loop(then) || has_loop(otherwise),
        other => matches!(other, Node::Loop(_)),
    })
}

/// Nothing unless every carried scalar can go, apart from sums and the like, which only feed themselves.
fn untied(nest: &mut Nest, inner: &Loop) -> Option<Node> {
    let statements = statements(&inner.body);
    let mut rewriter = Rewriter {
        inner,
        statements: &statements,
        carried: carried_scalars(&statements),
        first_new: nest.arrays.len(),
    };
    rewriter.carried.first()?;
    let mut body = inner.body.clone();
    for (position, node) in body.iter_mut().enumerate() {
        rewriter.rewrite(node, position)?;
    }

    let line = statements[0].line;
    let mut then = Vec::new();
    for scalar in rewriter.carried.drain(..) {
        let info = nest.arrays[scalar].clone();
        let value = Expr::load(info.element, Access::scalar(scalar));
        let storage = Storage::Local { rank: 0, fresh_in: None };
        let first_value = nest.arrays.push(ArrayInfo { storage, live_out: false, record: None, ..info });
        then.push(Node::Statement(Statement {
            when: None,
            target: Access::scalar(first_value),
            value,
            line,
        }));
    }
    then.push(Node::Loop(Loop { body, ..inner.clone() }));
    Some(Node::If {
        cond: Cond::at_most(inner.first.clone(), inner.last.clone()),
        then,
        otherwise: Vec::new(),
    })
}

/// Those that a statement with another target may read before the iteration has set them.
pub fn carried_scalars(body: &[&Statement]) -> Vec<Array> {
    let (mut set, mut carried) = (BTreeSet::new(), BTreeSet::new());
    for statement in body {
        let is_carried = |load: &&Access| {
            load.subscripts.is_empty()
                && **load != statement.target
                && !set.contains(&load.array)
                && body.iter().any(|writer| writer.target == **load)
        };
        carried.extend(statement.loads().into_iter().filter(is_carried).map(|load| load.array));
        set.insert(statement.target.array);
    }
    carried.into_iter().collect()
}

struct Rewriter<'a> {
    inner: &'a Loop,
    statements: &'a [&'a Statement],
    carried: Vec<Array>,
    /// The copies of their values before the loop will be the arrays from this index on.
    first_new: usize,
}

impl Rewriter<'_> {
    /// `position` is that of the node in the loop's body, or of the one around it.
    fn rewrite(&self, node: &mut Node, position: usize) -> Option<()> {
        match node {
            Node::Statement(Statement { when, value, .. }) => {
                when.iter_mut().chain([value]).try_for_each(|expr| self.replace_carried(expr, position))
            }
            Node::If { then, otherwise, .. } => {
                then.iter_mut().chain(otherwise).try_for_each(|node| self.rewrite(node, position))
            }
            Node::Loop(_) | Node::Assume(_) => Some(()),
        }
    }

    fn replace_carried(&self, expr: &mut Expr, position: usize) -> Option<()> {
        match &expr.kind {
            ExprKind::Load(access) if self.carried.contains(&access.array) => {
                if position <= self.only_writer(access.array)?.0 {
                    self.expand(expr, position, 0)?;
                }
                Some(())
            }
            _ => expr
                .operands_mut()
                .into_iter()
                .try_for_each(|operand| self.replace_carried(operand, position)),
        }
    }

    /// Leaves in it only what the loop does not write.
    fn expand(&self, expr: &mut Expr, position: usize, chain: usize) -> Option<()> {
        let is_written = |array| self.statements.iter().any(|it| it.target.array == array);
        match &expr.kind {
            ExprKind::Call(..) => return None,
            ExprKind::Load(access) if is_written(access.array) => {
                let (written_at, writer) =
                    self.only_writer(access.array).filter(|_| chain < LONGEST_CHAIN)?;
                let mut value = writer.value.clone();
                self.expand(&mut value, written_at, chain + 1)?;
                *expr = if written_at < position { value } else { self.one_earlier(access.array, value)? };
            }
            _ => expr
                .operands_mut()
                .into_iter()
                .try_for_each(|operand| self.expand(operand, position, chain))?,
        }
        let mut operands = 0;
        expr.visit(&mut |_| operands += 1);
        (operands <= MOST_OPERANDS).then_some(())
    }

    /// What an iteration finds in a scalar that each one sets to this value.
    fn one_earlier(&self, scalar: Array, mut value: Expr) -> Option<Expr> {
        let Loop { counter, first, .. } = self.inner;
        let copy =
            Array::from_u32((self.first_new + self.carried.iter().position(|&it| it == scalar)?) as u32);
        value.map_affine(&mut |index| index.substitute(*counter, &(Affine::from(*counter) - 1)));
        let is_later = Expr { ty: Type::I32, kind: ExprKind::Test(Cond::less(first.clone(), *counter)) };
        let first_value = Expr::load(value.ty, Access::scalar(copy));
        Some(Expr::select(is_later, value, first_value))
    }

    /// With its position, if it writes a scalar in every iteration.
    fn only_writer(&self, array: Array) -> Option<(usize, &Statement)> {
        let writers = self.statements.iter().filter(|it| it.target.array == array).count();
        self.inner.body.iter().enumerate().find_map(|(position, node)| match node {
            Node::Statement(writer) if writers == 1 && writer.target == Access::scalar(array) => {
                writer.when.is_none().then_some((position, writer))
            }
            _ => None,
        })
    }
}
