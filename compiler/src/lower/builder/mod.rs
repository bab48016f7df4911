//! Emits the loop IR, sharing equal values and placing each in the outermost scope where it is known.

mod columns;
mod interleave;
mod memory;
mod prefetch;
mod truth;

use std::collections::HashMap;

use cranelift_entity::SecondaryMap;
use nestwise_ir::{Array, BinaryOp, Type};
use nestwise_transforms::VectorUnit;

use super::WORD;
use crate::host::Hook;
use crate::lir::{Address, Function, Instr, Op, Reg, Shape};

pub use columns::Apart;
pub use interleave::Interleaved;

pub struct Builder {
    function: Function,
    scopes: Vec<Scope>,
    origins: SecondaryMap<Reg, Origin>,
    stack_in_use: u32,
    unit: VectorUnit,
}

#[derive(Clone, Default)]
struct Origin {
    scope: usize,
    is_variable: bool,
    constant: Option<i64>,
    /// The mask of the lanes in which it is not 0, if it was made from masks.
    truth: Option<Reg>,
}

#[derive(Default)]
struct Scope {
    /// A store that a later one overwrites is taken out.
    instrs: Vec<Option<Instr>>,
    is_branch: bool,
    is_cold: bool,
    /// By any iteration, if this is a loop.
    written: Vec<Array>,
    values: HashMap<(Op, Shape), Reg>,
    loads: Vec<memory::Known>,
    /// Since the last branch, loop or hook.
    straight: memory::Straight,
}

impl Builder {
    pub fn new(unit: VectorUnit) -> Builder {
        Builder {
            function: Function::default(),
            scopes: vec![Scope::default()],
            origins: SecondaryMap::new(),
            stack_in_use: 0,
            unit,
        }
    }

    pub fn finish(mut self) -> Function {
        self.emit(Instr::Return(1));
        self.function.body = self.close();
        crate::lir_usage::Usage::without_dead_code(&mut self.function);
        self.function
    }

    pub fn register_count(&self) -> usize {
        self.function.regs.len()
    }

    pub fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }

    pub fn is_scalar(&self, reg: Reg) -> bool {
        matches!(self.shape(reg), Shape::Scalar(_))
    }

    pub fn as_constant(&self, reg: Reg) -> Option<i64> {
        self.origins[reg].constant
    }

    pub fn is_variable(&self, reg: Reg) -> bool {
        self.origins[reg].is_variable
    }

    /// The outermost scope in which the register has its present value.
    pub fn scope_of(&self, reg: Reg) -> usize {
        if self.is_variable(reg) { self.innermost() } else { self.origins[reg].scope }
    }

    fn innermost(&self) -> usize {
        self.scopes.len() - 1
    }

    fn innermost_where(&self, test: impl Fn(&Scope) -> bool) -> usize {
        self.scopes.iter().rposition(test).unwrap_or(0)
    }

    pub fn open_branch(&mut self, is_cold: bool) {
        self.open(Scope { is_branch: true, is_cold, ..Scope::default() });
    }

    /// A cold branch that stores nothing, so that the code around it still counts as straight.
    pub fn open_aside(&mut self) {
        self.scopes.push(Scope { is_branch: true, is_cold: true, ..Scope::default() });
    }

    pub fn open_loop(&mut self, written: Vec<Array>) {
        self.open(Scope { written, ..Scope::default() });
    }

    fn open(&mut self, scope: Scope) {
        (0..self.scopes.len()).for_each(|outer| self.end_straight(outer));
        self.scopes.push(scope);
    }

    pub fn close(&mut self) -> Vec<Instr> {
        self.end_straight(self.innermost());
        self.scopes.pop().into_iter().flat_map(|scope| scope.instrs).flatten().collect()
    }

    pub fn emit(&mut self, instr: Instr) {
        let scope = self.innermost();
        self.scopes[scope].instrs.push(Some(instr));
    }

    fn define(&mut self, scope: usize, shape: Shape, op: Op) -> Reg {
        let reg = self.function.regs.push(shape);
        self.origins[reg].scope = scope;
        self.scopes[scope].instrs.push(Some(Instr::Set(reg, op)));
        reg
    }

    fn shared(&mut self, outermost: usize, shape: Shape, op: Op) -> Reg {
        let operands = op.operands();
        if operands.iter().any(|&operand| self.is_variable(operand)) {
            return self.here(shape, op);
        }
        let key = (op, shape);
        if let Some(&known) = self.scopes.iter().find_map(|scope| scope.values.get(&key)) {
            return known;
        }
        let scope = operands.iter().map(|&operand| self.scope_of(operand)).fold(outermost, usize::max);
        let reg = self.define(scope, shape, key.0.clone());
        self.scopes[scope].values.insert(key, reg);
        reg
    }

    /// An operation that may be done even where it is not needed, unless it may raise an exception there.
    pub fn pure(&mut self, shape: Shape, op: Op) -> Reg {
        let may_raise = match op {
            Op::Binary(_, a, _) | Op::Compare(_, a, _) | Op::Fma { a, .. } | Op::Sqrt(a) | Op::Convert(a) => {
                self.shape(a).element().is_some_and(Type::is_float)
            }
            _ => false,
        };
        if may_raise {
            return self.guarded(shape, op);
        }
        self.shared(self.innermost_where(|scope| scope.is_cold), shape, op)
    }

    /// One that may trap, so it leaves loops, which always run, but not branches.
    pub fn guarded(&mut self, shape: Shape, op: Op) -> Reg {
        self.shared(self.innermost_where(|scope| scope.is_branch), shape, op)
    }

    /// One that is done exactly here.
    pub fn here(&mut self, shape: Shape, op: Op) -> Reg {
        self.define(self.innermost(), shape, op)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Reg {
        let reg = self.shared(0, Shape::Scalar(ty), Op::Constant(bits));
        self.origins[reg].constant = (!ty.is_float()).then_some(bits as i64);
        reg
    }

    pub fn integer(&mut self, ty: Type, value: i64) -> Reg {
        self.constant(ty, ty.wrap(value) as u64)
    }

    pub fn word(&mut self, value: i64) -> Reg {
        self.integer(Type::I64, value)
    }

    pub fn variable(&mut self, initial: Reg) -> Reg {
        let reg = self.here(self.shape(initial), Op::Copy(initial));
        self.origins[reg].is_variable = true;
        reg
    }

    pub fn fix(&mut self, variable: Reg) {
        self.origins[variable] = Origin { scope: self.innermost(), ..Origin::default() };
    }

    pub fn unfix(&mut self, variable: Reg) {
        self.origins[variable].is_variable = true;
    }

    /// A value that later assignments leave alone.
    pub fn snapshot(&mut self, reg: Reg) -> Reg {
        if self.is_variable(reg) { self.here(self.shape(reg), Op::Copy(reg)) } else { reg }
    }

    /// `value` must not be used again if it was computed from a variable: it may be computed in place.
    pub fn assign(&mut self, variable: Reg, value: Reg) {
        let scope = self.innermost();
        let in_place = |reg: &Reg, op: &Op| {
            *reg == value && !self.is_variable(value) && op.operands().contains(&variable)
        };
        let op = match self.scopes[scope].instrs.last() {
            Some(Some(Instr::Set(reg, op))) if in_place(reg, op) => {
                let op = op.clone();
                self.scopes[scope].instrs.pop();
                op
            }
            _ => Op::Copy(value),
        };
        self.emit(Instr::Set(variable, op));
    }

    /// Returns the result, or 0 if the hook has none.
    pub fn hook(&mut self, hook: Hook, arguments: &[Reg]) -> Reg {
        let result = hook.returns_value().then(|| self.function.regs.push(WORD));
        result.inspect(|&reg| self.origins[reg].scope = self.innermost());
        self.emit(Instr::Hook { hook, arguments: arguments.to_vec(), result });
        (0..self.scopes.len()).for_each(|scope| self.end_straight(scope));
        if hook == Hook::ParallelFor {
            self.scopes.iter_mut().for_each(|scope| scope.loads.clear());
        }
        result.unwrap_or_else(|| self.word(0))
    }

    /// Room on the stack, until it is given back with [`Builder::release_stack`].
    pub fn take_stack(&mut self, bytes: u32) -> Address {
        let offset = self.stack_in_use as i32;
        self.stack_in_use += bytes.next_multiple_of(64);
        self.function.stack_bytes = self.function.stack_bytes.max(self.stack_in_use);
        Address { base: self.shared(0, WORD, Op::Stack), index: None, offset }
    }

    pub fn release_stack(&mut self, from: Address) {
        self.stack_in_use = from.offset as u32;
    }

    /// Brings scalars among the operands to the lanes of the others.
    pub fn alike<const N: usize>(&mut self, operands: [Reg; N]) -> [Reg; N] {
        let lanes =
            operands.iter().find(|&&reg| !self.is_scalar(reg)).map(|&reg| self.shape(reg).lane_count());
        operands.map(|reg| lanes.map_or(reg, |lanes| self.broadcast(reg, lanes)))
    }

    pub fn broadcast(&mut self, reg: Reg, lanes: u32) -> Reg {
        match self.shape(reg) {
            Shape::Scalar(ty) => self.pure(Shape::Vector(ty, lanes), Op::Broadcast(reg)),
            _ => reg,
        }
    }

    /// Of any operator but division of integers. Folds the arithmetic of addresses and bounds.
    pub fn binary(&mut self, op: BinaryOp, a: Reg, b: Reg) -> Reg {
        let folded = match (op, self.as_constant(a), self.as_constant(b)) {
            (BinaryOp::Add, _, Some(0)) | (BinaryOp::Sub, _, Some(0)) | (BinaryOp::Mul, _, Some(1)) => {
                return a;
            }
            (BinaryOp::Add, Some(0), _) | (BinaryOp::Mul, Some(1), _) => return b,
            _ if self.shape(a) != WORD => None,
            (BinaryOp::Add, Some(a), Some(b)) => Some(a.wrapping_add(b)),
            (BinaryOp::Sub, Some(a), Some(b)) => Some(a.wrapping_sub(b)),
            (BinaryOp::Mul, Some(a), Some(b)) => Some(a.wrapping_mul(b)),
            (BinaryOp::And, Some(a), Some(b)) => Some(a & b),
            (BinaryOp::Min, Some(a), Some(b)) => Some(a.min(b)),
            (BinaryOp::Max, Some(a), Some(b)) => Some(a.max(b)),
            (BinaryOp::Mul, Some(0), _) | (BinaryOp::Mul, _, Some(0)) => Some(0),
            _ => None,
        };
        if let Some(value) = folded {
            return self.word(value);
        }
        let [a, b] = self.alike([a, b]);
        self.pure(self.shape(a), Op::Binary(op, a, b))
    }

    /// With an integer constant as the second operand.
    pub fn binary_with(&mut self, op: BinaryOp, a: Reg, constant: i64) -> Reg {
        let constant = self.integer(self.element(a), constant);
        self.binary(op, a, constant)
    }

    pub fn element(&self, reg: Reg) -> Type {
        match self.shape(reg) {
            Shape::Scalar(ty) | Shape::Vector(ty, _) => ty,
            Shape::Mask(_) => Type::I32,
        }
    }

    /// The same number of lanes, in another type.
    pub fn retyped(&self, reg: Reg, ty: Type) -> Shape {
        if self.is_scalar(reg) { Shape::Scalar(ty) } else { Shape::Vector(ty, self.shape(reg).lane_count()) }
    }

    pub fn bitcast(&mut self, reg: Reg, ty: Type) -> Reg {
        self.pure(self.retyped(reg, ty), Op::Bitcast(reg))
    }

    /// As integers of the same width.
    pub fn bits(&mut self, reg: Reg) -> Reg {
        match self.element(reg) {
            Type::F32 => self.bitcast(reg, Type::I32),
            Type::F64 => self.bitcast(reg, Type::I64),
            _ => reg,
        }
    }

    pub fn convert(&mut self, reg: Reg, ty: Type) -> Reg {
        match self.as_constant(reg) {
            _ if self.element(reg) == ty => reg,
            Some(constant) if !ty.is_float() => self.integer(ty, constant),
            _ => self.pure(self.retyped(reg, ty), Op::Convert(reg)),
        }
    }
}
