//! The reference interpreter: what a nest means.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::memory::{load, store, stride_in};
use crate::{
    Access, Affine, Array, Atom, Cond, Counter, Expr, ExprKind, Nest, Node, Statement, Storage, Type,
    arithmetic,
};

/// Runs a verified nest on real memory, in source order. No multiply-add is fused.
///
/// Panics on an integer division by zero, and when a bound or a subscript overflows.
///
/// # Safety
/// Every element that the nest reads or writes on this frame must be valid for that.
pub unsafe fn interpret(nest: &Nest, frame: &[u64]) {
    // SAFETY: the caller's promise.
    unsafe { Interpreter::new(nest, frame) }.run(&nest.body);
}

type Subscripts = SmallVec<[i64; 4]>;

/// Runs statement instances one at a time, in whatever order its user likes.
pub struct Interpreter<'a> {
    nest: &'a Nest,
    frame: &'a [u64],
    /// Any counter may have a value, declared or not. The last entry for it counts.
    pub counters: Vec<(Counter, i64)>,
    /// If set, it receives every access.
    pub trace: Option<RefCell<Vec<Event>>>,
    locals: HashMap<Place, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Memory(Type, u64),
    Local(Array, Subscripts),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub place: Place,
    /// What the element held.
    pub before: u64,
    /// `None` for a read.
    pub stored: Option<u64>,
}

/// A store that [`Interpreter::evaluate`] has computed and not yet made.
pub struct Pending(Place, u64);

impl<'a> Interpreter<'a> {
    /// # Safety
    /// Every element that is then read or written through it must be valid for that.
    pub unsafe fn new(nest: &'a Nest, frame: &'a [u64]) -> Interpreter<'a> {
        Interpreter { nest, frame, counters: Vec::new(), trace: None, locals: HashMap::new() }
    }

    pub fn run(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    for value in self.index(&inner.first)..=self.index(&inner.last) {
                        self.counters.push((inner.counter, value));
                        self.run(&inner.body);
                        self.counters.pop();
                    }
                }
                Node::If { cond, then, otherwise } => {
                    self.run(if self.holds(cond) { then } else { otherwise })
                }
                Node::Statement(statement) => {
                    if let Some(pending) = self.evaluate(statement) {
                        self.commit(pending);
                    }
                }
                Node::Assume(_) => {}
            }
        }
    }

    pub fn evaluate(&self, statement: &Statement) -> Option<Pending> {
        let runs = statement.when.as_ref().is_none_or(|when| self.value(when) != 0);
        runs.then(|| Pending(self.place(&statement.target), self.value(&statement.value)))
    }

    pub fn commit(&mut self, Pending(place, value): Pending) {
        self.record(&place, Some(value));
        match place {
            // SAFETY: the promise made to `new`.
            Place::Memory(ty, address) => unsafe { store(ty, address, value) },
            Place::Local(..) => drop(self.locals.insert(place, value)),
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
            Atom::Counter(counter) => {
                self.counters.iter().rfind(|entry| entry.0 == *counter).map(|entry| entry.1)
            }
            Atom::Load(access) => Some(self.read(access) as i64),
            _ => None,
        }
    }

    pub fn index(&self, value: &Affine) -> i64 {
        value
            .evaluate(&|atom| self.leaf(atom))
            .unwrap_or_else(|| panic!("{value} overflows or has an unset counter"))
    }

    pub fn holds(&self, cond: &Cond) -> bool {
        cond.evaluate(&|atom| self.leaf(atom))
            .unwrap_or_else(|| panic!("{cond} overflows or has an unset counter"))
    }

    fn place(&self, access: &Access) -> Place {
        let info = &self.nest.arrays[access.array];
        let subscripts: Subscripts =
            access.subscripts.iter().map(|subscript| self.index(subscript)).collect();
        let address = || self.frame[self.nest.frame_word_of(access.array)];
        let (base, subscripts, strides) = match &info.storage {
            Storage::Strided(strides) => (address(), &subscripts[..], strides),
            Storage::Rows(strides) => {
                let entry = address().wrapping_add_signed(subscripts[0] * size_of::<usize>() as i64);
                // SAFETY: the promise made to `new`.
                (unsafe { load(Type::U64, entry) }, &subscripts[1..], strides)
            }
            Storage::Local { .. } => return Place::Local(access.array, subscripts),
            Storage::Watched(_) => unreachable!("an access to a watched array does not verify"),
        };
        let field = base.wrapping_add(info.record.map_or(0, |record| record.offset.into()));
        Place::Memory(
            info.element,
            subscripts.iter().zip(strides).fold(field, |address, (subscript, &stride)| {
                address.wrapping_add_signed(subscript.wrapping_mul(stride_in(self.frame, stride)))
            }),
        )
    }

    fn read(&self, access: &Access) -> u64 {
        let place = self.place(access);
        self.record(&place, None);
        self.peek(&place)
    }

    fn peek(&self, place: &Place) -> u64 {
        match *place {
            // SAFETY: the promise made to `new`.
            Place::Memory(ty, address) => unsafe { load(ty, address) },
            Place::Local(..) => self.locals.get(place).copied().unwrap_or(0),
        }
    }

    fn record(&self, place: &Place, stored: Option<u64>) {
        if let Some(trace) = &self.trace {
            trace.borrow_mut().push(Event { place: place.clone(), before: self.peek(place), stored });
        }
    }
}
