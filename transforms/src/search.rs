//! When the lanes of a search may look past the iteration that ends it.
//!
//! Its bound may overstate the memory that there is. But memory comes in pages, so lanes may read on to the end of
//! each page in which the first of them is sure to read. They must do nothing else that could be noticed.

use nestwise_ir::{Access, BinaryOp, Counter, Expr, ExprKind, Nest, Statement, Storage, Type};

use crate::roles::{bytes_apart, elements_apart};

/// The accesses of a search that move with the counter, each with its step in bytes. Nothing if it must stay scalar.
pub fn search_streams(nest: &Nest, statement: &Statement, counter: Counter) -> Option<Vec<(Access, i64)>> {
    let test = statement.search_test()?;
    let (mut certain, mut streams, mut may_look) = (Vec::new(), Vec::new(), true);
    certain_loads(test, &mut certain);
    test.visit(&mut |part| {
        may_look &= match &part.kind {
            ExprKind::Load(access) => certain.contains(&access) && *access != statement.target,
            ExprKind::Binary(_, allowed, ..) if part.ty.is_float() => allowed.approximate,
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor) => {
                matches!(divisor.kind, ExprKind::Constant(bits) if bits as i64 > 0)
            }
            ExprKind::Convert(from) if from.ty.is_float() || part.ty.is_float() => {
                part.ty == Type::F64 && from.ty.bytes() <= 4
            }
            kind => !matches!(kind, ExprKind::Call(..)),
        }
    });
    for access in
        certain.into_iter().filter(|access| access.subscripts.iter().any(|index| index.mentions(counter)))
    {
        elements_apart(nest, access, counter)?;
        may_look &= !matches!(nest.arrays[access.array].storage, Storage::Rows(_));
        streams.push((access.clone(), bytes_apart(nest, access, counter)?));
    }
    may_look.then_some(streams)
}

fn certain_loads<'a>(expr: &'a Expr, found: &mut Vec<&'a Access>) {
    match &expr.kind {
        ExprKind::Load(access) if !found.contains(&access) => found.push(access),
        ExprKind::Select(test, ..) => certain_loads(test, found),
        _ => expr.operands().into_iter().for_each(|operand| certain_loads(operand, found)),
    }
}
