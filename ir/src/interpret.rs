//! The reference interpreter: what a nest means.
#![allow(unsafe_code)]

use std::collections::HashMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::memory::{load, store, stride_in};
use crate::{
    Access, Affine, Array, Atom, Cond, Counter, Expr, ExprKind, Nest, Node, Storage, Type, arithmetic,
};

/// Runs a verified nest on real memory, in source order. No multiply-add is fused.
///
/// Panics on an integer division by zero, and when a bound or a subscript overflows.
///
/// # Safety
/// Every element that the nest reads or writes on this frame must be valid for that.
pub unsafe fn interpret(nest: &Nest, frame: &[u64]) {
    Interpreter { nest, frame, counters: SecondaryMap::new(), locals: SecondaryMap::new() }.run(&nest.body);
}

type Subscripts = SmallVec<[i64; 4]>;

struct Interpreter<'a> {
    nest: &'a Nest,
    frame: &'a [u64],
    counters: SecondaryMap<Counter, i64>,
    locals: SecondaryMap<Array, HashMap<Subscripts, u64>>,
}

enum Place {
    Memory(u64),
    Local(Subscripts),
}

impl Interpreter<'_> {
    fn run(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    for value in self.index(&inner.first)..=self.index(&inner.last) {
                        self.counters[inner.counter] = value;
                        self.run(&inner.body);
                    }
                }
                Node::If { cond, then, otherwise } => {
                    self.run(if self.holds(cond) { then } else { otherwise })
                }
                Node::Statement(statement) => {
                    if statement.when.as_ref().is_none_or(|when| self.value(when) != 0) {
                        self.write(&statement.target, self.value(&statement.value));
                    }
                }
                Node::Assume(_) => {}
            }
        }
    }

    fn value(&self, expr: &Expr) -> u64 {
        let ty = expr.ty;
        match &expr.kind {
            ExprKind::Constant(bits) => *bits,
            ExprKind::Param(param) if ty == Type::F32 => self.frame[param.index()] & u64::from(u32::MAX),
            ExprKind::Param(param) => self.frame[param.index()],
            ExprKind::Index(value) => ty.wrap(self.index(value)) as u64,
            ExprKind::Test(cond) => self.holds(cond).into(),
            ExprKind::Load(access) => self.read(access),
            ExprKind::Unary(op, a) => arithmetic::unary(*op, ty, self.value(a)),
            ExprKind::Binary(op, _, a, b) => arithmetic::binary(*op, ty, self.value(a), self.value(b)),
            ExprKind::Compare(how, a, b) => {
                arithmetic::compare(*how, a.ty, self.value(a), self.value(b)).into()
            }
            ExprKind::Select(cond, a, b) => self.value(if self.value(cond) != 0 { a } else { b }),
            ExprKind::Convert(a) => arithmetic::convert(a.ty, ty, self.value(a)),
            ExprKind::Call(function, _, arguments) => {
                let values: SmallVec<[u64; 3]> =
                    arguments.iter().map(|argument| self.value(argument)).collect();
                arithmetic::call(*function, ty, &values)
            }
        }
    }

    fn leaf(&self, atom: &Atom) -> Option<i64> {
        match atom {
            Atom::Param(param) => Some(self.frame[param.index()] as i64),
            Atom::Counter(counter) => Some(self.counters[*counter]),
            Atom::Load(access) => Some(self.read(access) as i64),
            _ => None,
        }
    }

    fn index(&self, value: &Affine) -> i64 {
        value.evaluate(&|atom| self.leaf(atom)).unwrap_or_else(|| panic!("{value} overflows"))
    }

    fn holds(&self, cond: &Cond) -> bool {
        cond.evaluate(&|atom| self.leaf(atom)).unwrap_or_else(|| panic!("{cond} overflows"))
    }

    fn place(&self, access: &Access) -> Place {
        let info = &self.nest.arrays[access.array];
        let subscripts: Subscripts =
            access.subscripts.iter().map(|subscript| self.index(subscript)).collect();
        let address = self.frame[self.nest.frame_word_of(access.array)];
        let (base, subscripts, strides) = match &info.storage {
            Storage::Strided(strides) => (address, &subscripts[..], strides),
            Storage::Rows(strides) => {
                let entry = address.wrapping_add_signed(subscripts[0] * size_of::<usize>() as i64);
                // SAFETY: the promise of `interpret`'s caller.
                (unsafe { load(Type::U64, entry) }, &subscripts[1..], strides)
            }
            Storage::Local { .. } => return Place::Local(subscripts),
            Storage::Watched(_) => unreachable!("an access to a watched array does not verify"),
        };
        let field = base.wrapping_add(info.record.map_or(0, |record| record.offset.into()));
        Place::Memory(subscripts.iter().zip(strides).fold(field, |address, (subscript, &stride)| {
            address.wrapping_add_signed(subscript.wrapping_mul(stride_in(self.frame, stride)))
        }))
    }

    fn read(&self, access: &Access) -> u64 {
        match self.place(access) {
            // SAFETY: the promise of `interpret`'s caller.
            Place::Memory(address) => unsafe { load(self.nest.arrays[access.array].element, address) },
            Place::Local(subscripts) => self.locals[access.array].get(&subscripts).copied().unwrap_or(0),
        }
    }

    fn write(&mut self, access: &Access, value: u64) {
        match self.place(access) {
            // SAFETY: the promise of `interpret`'s caller.
            Place::Memory(address) => unsafe {
                store(self.nest.arrays[access.array].element, address, value)
            },
            Place::Local(subscripts) => drop(self.locals[access.array].insert(subscripts, value)),
        }
    }
}
