//! Checks the invariants that the types of a nest document but cannot enforce.

use cranelift_entity::EntitySet;

use crate::{
    Access, Affine, Array, ArrayInfo, Atom, BinaryOp, Cond, Counter, Expr, ExprKind, Nest, Node, Param,
    Statement, Storage, Stride, Type, UnaryOp,
};

/// A broken invariant, with the line of the text form that breaks it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, in `{place}`")]
pub struct VerifyError {
    pub problem: String,
    pub place: String,
}

type Checked<T = ()> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($problem:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($problem)+));
        }
    };
}

impl Nest {
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut written = EntitySet::new();
        self.visit(&mut |node, _| match node {
            Node::Statement(statement) if self.arrays.is_valid(statement.target.array) => {
                written.insert(statement.target.array);
            }
            _ => {}
        });
        let mut verifier = Verifier { nest: self, written, seen: EntitySet::new(), around: Vec::new() };
        for (array, info) in &self.arrays {
            located(verifier.array(array, info), || format!("array {array}"))?;
        }
        verifier.block(&self.body)
    }
}

fn located(result: Checked, place: impl FnOnce() -> String) -> Result<(), VerifyError> {
    result.map_err(|problem| VerifyError { problem, place: place() })
}

struct Verifier<'a> {
    nest: &'a Nest,
    written: EntitySet<Array>,
    seen: EntitySet<Counter>,
    around: Vec<Counter>,
}

impl Verifier<'_> {
    fn array(&self, array: Array, info: &ArrayInfo) -> Checked {
        match &info.storage {
            Storage::Strided(strides) | Storage::Rows(strides) => {
                for stride in strides {
                    if let Stride::Param(param) = stride {
                        require!(!self.param(*param)?.is_float(), "the stride {param} is not an integer");
                    }
                }
            }
            Storage::Local { fresh_in, .. } => {
                require!(!info.live_out, "a local array cannot be live after the nest");
                let declared = fresh_in.is_none_or(|counter| self.nest.counters.is_valid(counter));
                require!(declared, "it is fresh in a loop that is not declared");
            }
            Storage::Watched(_) => {}
        }
        let Some(record) = info.record else { return Ok(()) };
        let end = u64::from(record.offset) + u64::from(info.element.bytes());
        require!(end <= record.bytes.into(), "the field ends after its record");
        for (other, sibling) in self.nest.arrays.iter().take_while(|(other, _)| *other != array) {
            let Some(field) = sibling.record.filter(|field| field.id == record.id) else { continue };
            require!(
                field.bytes == record.bytes && sibling.storage == info.storage,
                "{other} has other records"
            );
            let apart = end <= field.offset.into() || field.offset + sibling.element.bytes() <= record.offset;
            require!(apart, "the field overlaps {other}");
        }
        Ok(())
    }

    fn block(&mut self, nodes: &[Node]) -> Result<(), VerifyError> {
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    let header = (self.declare(inner.counter))
                        .and_then(|()| self.affine(&inner.first))
                        .and_then(|()| self.affine(&inner.last));
                    located(header, || format!("for {} = {} to {}", inner.counter, inner.first, inner.last))?;
                    self.around.push(inner.counter);
                    self.block(&inner.body)?;
                    self.around.pop();
                }
                Node::If { cond, then, otherwise } => {
                    located(self.cond(cond), || format!("if {cond}"))?;
                    self.block(then)?;
                    self.block(otherwise)?;
                }
                Node::Statement(statement) => located(self.statement(statement), || statement.to_string())?,
                Node::Assume(cond) => located(self.cond(cond), || format!("assume {cond}"))?,
            }
        }
        Ok(())
    }

    fn declare(&mut self, counter: Counter) -> Checked {
        require!(self.nest.counters.is_valid(counter), "{counter} is not declared");
        require!(self.seen.insert(counter), "{counter} counts two loops");
        Ok(())
    }

    fn statement(&self, statement: &Statement) -> Checked {
        if let Some(when) = &statement.when {
            self.expect(when, Type::I32)?;
        }
        self.expect(&statement.value, self.access(&statement.target)?)
    }

    fn expect(&self, expr: &Expr, expected: Type) -> Checked {
        let ty = expr.ty;
        require!(ty == expected, "{expr} is {ty} where {expected} is needed");
        let is_wide = |ty: Type| ty.promoted() == ty;
        let fits = match &expr.kind {
            ExprKind::Constant(bits) if ty.is_float() => ty == Type::F64 || *bits <= u32::MAX.into(),
            ExprKind::Constant(bits) => ty.wrap(*bits as i64) == *bits as i64,
            ExprKind::Param(param) => self.param(*param)? == ty,
            ExprKind::Index(value) => self.affine(value).map(|()| !ty.is_float())?,
            ExprKind::Test(cond) => self.cond(cond).map(|()| ty == Type::I32)?,
            ExprKind::Load(access) => self.access(access)? == ty,
            ExprKind::Unary(op, a) => {
                self.expect(a, ty)?;
                is_wide(ty) && (*op == UnaryOp::Neg || !ty.is_unsigned())
            }
            ExprKind::Binary(op, _, a, b) => {
                use BinaryOp::*;
                self.expect(a, ty).and(self.expect(b, ty))?;
                is_wide(ty) && (!ty.is_float() || matches!(op, Add | Sub | Mul | Div | Min | Max))
            }
            ExprKind::Compare(_, a, b) => {
                self.expect(a, a.ty).and(self.expect(b, a.ty))?;
                is_wide(a.ty) && ty == Type::I32
            }
            ExprKind::Select(cond, a, b) => {
                self.expect(cond, Type::I32).and(self.expect(a, ty)).and(self.expect(b, ty)).map(|()| true)?
            }
            ExprKind::Convert(a) => self.expect(a, a.ty).map(|()| true)?,
            ExprKind::Call(function, _, arguments) => {
                require!(arguments.len() == function.arity(), "{expr} needs {} arguments", function.arity());
                arguments.iter().try_for_each(|argument| self.expect(argument, ty))?;
                ty.is_float()
            }
        };
        require!(fits, "{expr} cannot be computed in {ty} from its operands");
        Ok(())
    }

    fn param(&self, param: Param) -> Checked<Type> {
        self.nest.params.get(param).map(|info| info.ty).ok_or_else(|| format!("{param} is not declared"))
    }

    fn access(&self, access: &Access) -> Checked<Type> {
        access.subscripts.iter().try_for_each(|subscript| self.affine(subscript))?;
        self.element(access)
    }

    fn element(&self, access: &Access) -> Checked<Type> {
        let array = access.array;
        let info = self.nest.arrays.get(array).ok_or_else(|| format!("{array} is not declared"))?;
        require!(access.subscripts.len() == info.rank(), "{array} has rank {}", info.rank());
        match info.storage {
            Storage::Watched(_) => Err(format!("{array} is only watched")),
            Storage::Local { fresh_in: Some(counter), .. } if !self.around.contains(&counter) => {
                Err(format!("{array} exists only in the loop of {counter}"))
            }
            _ => Ok(info.element),
        }
    }

    fn cond(&self, cond: &Cond) -> Checked {
        let mut sides = Vec::new();
        cond.visit(&mut |side| sides.push(side));
        sides.into_iter().try_for_each(|side| self.affine(side))
    }

    fn affine(&self, value: &Affine) -> Checked {
        let mut atoms = Vec::new();
        value.visit(&mut |atom| atoms.push(atom));
        for atom in atoms {
            match atom {
                Atom::Param(param) => {
                    require!(!self.param(*param)?.is_float(), "{param} is not an integer");
                }
                Atom::Counter(counter) => {
                    require!(self.around.contains(counter), "{counter} is used outside its loop");
                }
                Atom::Div(_, divisor) => {
                    require!(*divisor > 0, "the divisor {divisor} is not positive");
                }
                Atom::Load(access) => {
                    require!(!self.element(access)?.is_float(), "{access} is not an integer");
                    require!(
                        !self.written.contains(access.array),
                        "the index array {} is written",
                        access.array
                    );
                }
                Atom::Min(..) | Atom::Max(..) | Atom::Select(..) => {}
            }
        }
        Ok(())
    }
}
