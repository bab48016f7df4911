//! Loads that are made once and as far out as they can be, and stores that a later one makes needless.

use nestwise_ir::{Access, Type};
use nestwise_transforms::linear::counters_in;
use nestwise_transforms::symbols::is_offset;

use super::Builder;
use super::columns::Column;
use super::interleave::{Phase, Piece};
use crate::lir::{Address, Instr, Op, Reg, Shape};

const MOST_LANES: i64 = 16;
/// In place of a stride: only the element says where the lanes are.
pub const FAR_APART: i64 = 0;

/// What a register is known to hold.
pub struct Known {
    pub element: Access,
    pub op: Op,
    /// How many elements apart the lanes of an [`Op::Load`] are.
    pub stride: i64,
    pub value: Reg,
}

/// What is known only within straight code.
#[derive(Default)]
pub struct Straight {
    /// Stores that nothing has read yet, with their place among the instructions.
    unread: Vec<(Access, Address, Shape, usize)>,
    pub phases: Vec<Phase>,
    pub pieces: Vec<Piece>,
    /// Each store, with its place among the instructions.
    pub stores: Vec<(Access, usize)>,
    pub loaded_columns: Vec<Column>,
    /// Those that may still be put off.
    pub stored_columns: Vec<Column>,
    /// Each prefetch, with the first place among the instructions at which it may stand.
    pub prefetches: Vec<(Instr, usize)>,
}

impl Straight {
    /// No store that this access may meet is put off past it.
    fn keep_in_place(&mut self, access: &Access) {
        self.phases.retain(|phase| are_apart(&phase.target, access));
        self.stored_columns.retain(|column| are_apart(&column.access, access));
    }
}

impl Builder {
    /// Whether the element has been loaded or stored in all lanes of the mask.
    pub fn has_loaded(&self, element: &Access, mask: Option<Reg>) -> bool {
        let covers = |op: &Op| match op {
            Op::Load { mask: used, .. } | Op::Gather { mask: used, .. } => used.is_none() || *used == mask,
            _ => true,
        };
        self.known_of(element).any(|known| known.element == *element && covers(&known.op))
    }

    pub fn load(&mut self, element: &Access, shape: Shape, op: Op) -> Reg {
        self.load_once(element, shape, op.clone(), 1, &[], |this, scope| this.define(scope, shape, op))
    }

    /// `define` makes the load in the scope that it is given, where the `operands` are known beside those of `op`.
    pub(super) fn load_once(
        &mut self,
        element: &Access,
        shape: Shape,
        op: Op,
        stride: i64,
        operands: &[Reg],
        define: impl FnOnce(&mut Builder, usize) -> Reg,
    ) -> Reg {
        let covers = |known: &Op| match (known, &op) {
            (Op::Load { address: a, mask: None, .. }, Op::Load { address: b, .. }) => a == b,
            _ => *known == op,
        };
        let serves = |known: &&Known| {
            covers(&known.op)
                && (known.stride, self.shape(known.value)) == (stride, shape)
                && (stride != FAR_APART || known.element == *element)
        };
        if let Some(found) = self.known_of(element).find(serves) {
            return found.value;
        }
        let outermost = self.unchanged_from(element).max(self.innermost_where(|scope| scope.is_branch));
        let scope = op
            .operands()
            .iter()
            .chain(operands)
            .map(|&operand| self.scope_of(operand))
            .fold(outermost, usize::max);
        let value = define(self, scope);
        for around in &mut self.scopes[..=scope] {
            around.straight.unread.retain(|store| are_apart(&store.0, element));
            around.straight.keep_in_place(element);
        }
        self.scopes[scope].loads.push(Known { element: element.clone(), op, stride, value });
        value
    }

    pub fn store(&mut self, target: &Access, element: Type, address: Address, value: Reg, mask: Option<Reg>) {
        self.forget(target);
        if mask.is_none() {
            let (shape, innermost) = (self.shape(value), self.innermost());
            let scope = &mut self.scopes[innermost];
            let unread = &mut scope.straight.unread;
            for overwritten in
                unread.extract_if(.., |store| (&store.0, store.1, store.2) == (target, address, shape))
            {
                scope.instrs[overwritten.3] = None;
            }
            unread.push((target.clone(), address, shape, scope.instrs.len()));
            self.forward(target, element, address, 1, value);
        }
        self.emit(Instr::Store { element, address, value, mask });
    }

    /// Drops what a store to `target` makes untrue.
    pub(super) fn forget(&mut self, target: &Access) {
        for scope in &mut self.scopes {
            scope.loads.retain(|load| are_apart(&load.element, target));
            scope.straight.keep_in_place(target);
            scope.straight.stores.push((target.clone(), scope.instrs.len()));
        }
    }

    /// Lets later loads take a stored value from its register.
    pub(super) fn forward(
        &mut self,
        target: &Access,
        element: Type,
        address: Address,
        stride: i64,
        value: Reg,
    ) {
        if !self.is_variable(value) && element.bytes() >= 4 {
            let (op, innermost) = (Op::Load { element, address, mask: None }, self.innermost());
            self.scopes[innermost].loads.push(Known { element: target.clone(), op, stride, value });
        }
    }

    fn unchanged_from(&self, element: &Access) -> usize {
        self.innermost_where(|scope| scope.written.contains(&element.array))
    }

    fn known_of(&self, element: &Access) -> impl Iterator<Item = &Known> {
        let valid = self.scopes[self.unchanged_from(element)..].iter().flat_map(|scope| &scope.loads);
        valid.filter(|known| known.element.array == element.array)
    }
}

/// Whether no lane of one is a lane of the other.
pub fn are_apart(a: &Access, b: &Access) -> bool {
    a.array != b.array
        || a.subscripts.iter().zip(&b.subscripts).any(|(a, b)| {
            let Some(apart) = (a.clone() - b.clone()).as_constant() else { return false };
            match counters_in([a]).into_iter().rfind(|&counter| is_offset(counter)) {
                None => apart != 0,
                Some(lane) if a.is_linear() => {
                    let step = a.coefficient(lane);
                    apart % step != 0 || (apart / step).abs() >= MOST_LANES
                }
                Some(_) => false,
            }
        })
}
