//! Instruction selection: from a function of the loop IR to the machine IR.
//!
//! A load, broadcast or comparison that is read once is *postponed*, so that its reader can take it as a
//! memory operand or as flags. It is emitted after all if a store, a branch or a change of its operands
//! comes first. Constants are never emitted where they are set: they become immediates or pool entries.

mod control;
mod convert;
mod float;
mod integer;
mod lanes;
mod memory;
mod vector;

use cranelift_entity::SecondaryMap;
use iced_x86::Mnemonic;
use nestwise_ir::Type;
use rustc_hash::FxHashMap;

use super::Passes;
use super::mir::{ARGUMENTS, Base, Class, Inst, Kind, Memory, Operand, Program, Role, State, Var, set_of};
use super::pool::Pool;
use crate::Isa;
use crate::lir::{Function, Op, Reg, Shape};
use crate::lir_usage::Usage;
use crate::machine_code::Symbol;

pub fn select(function: &Function, usage: &Usage, isa: Isa, passes: Passes, pool: &mut Pool) -> Program {
    let mut program = Program::new(isa == Isa::Avx512, function.stack_bytes);
    let arguments = std::array::from_fn(|_| program.new_var(Class::General, 8));
    let mut selector = Selector {
        function,
        usage,
        passes,
        pool,
        evex: program.evex,
        program,
        arguments,
        values: SecondaryMap::new(),
        postponed: Vec::new(),
        pooled: FxHashMap::default(),
        last_piece: None,
        frequency: 1.0,
    };
    selector.push(Kind::Enter, &[]).also_writes = set_of(&ARGUMENTS[..arguments.len()]);
    arguments.into_iter().zip(ARGUMENTS).for_each(|(var, register)| selector.copy(var, register));
    selector.block(&function.body);
    selector.program
}

struct Selector<'a> {
    function: &'a Function,
    usage: &'a Usage,
    passes: Passes,
    pool: &'a mut Pool,
    evex: bool,
    program: Program,
    /// The host, then each [`crate::lir::Argument`].
    arguments: [Var; 4],
    values: SecondaryMap<Reg, Option<Value<'a>>>,
    postponed: Vec<Reg>,
    pooled: FxHashMap<u32, Var>,
    /// The 128 bits last taken out of a vector, with their position, for the next lane to use too.
    last_piece: Option<((Var, u32), Var)>,
    frequency: f32,
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Var(Var),
    /// These bits in every lane.
    Constant(u64),
    Stack,
    Postponed(&'a Op),
}

impl<'a> Selector<'a> {
    fn define(&mut self, reg: Reg, op: &'a Op) {
        if self.usage.sets[reg] > 1 {
            self.emit_postponed(|postponed| postponed.operands().contains(&reg));
            self.last_piece = None;
        } else if let Some(value) = self.without_code(reg, op) {
            self.values[reg] = Some(value);
            if matches!(value, Value::Postponed(_)) {
                self.postponed.push(reg);
            }
            return;
        }
        self.set(reg, op);
    }

    fn without_code(&mut self, reg: Reg, op: &'a Op) -> Option<Value<'a>> {
        let read_once = self.usage.reads[reg] == 1;
        let postpone = match *op {
            Op::Constant(bits) => return Some(Value::Constant(bits)),
            Op::Stack => return Some(Value::Stack),
            Op::Argument(argument) => return Some(Value::Var(self.arguments[1 + argument as usize])),
            Op::Iota => return Some(Value::Var(self.iota(self.shape(reg)))),
            Op::Broadcast(a) | Op::Copy(a) if self.constant(a).is_some() => return self.values[a],
            Op::Load { mask: None, .. } => self.passes.fold_loads,
            Op::Broadcast(a) => self.evex && self.postponed_load(a).is_some(),
            Op::Compare(..) => matches!(self.shape(reg), Shape::Scalar(_)),
            _ => false,
        };
        (postpone && read_once).then_some(Value::Postponed(op))
    }

    /// Latest first, so that each can still absorb those that it reads.
    fn emit_postponed(&mut self, due: impl Fn(&Op) -> bool) {
        let mut waiting = std::mem::take(&mut self.postponed);
        waiting.retain(|&reg| self.postponed_op(reg).is_some());
        for &reg in waiting.iter().rev() {
            if self.postponed_op(reg).is_some_and(&due) {
                self.var(reg);
            }
        }
        self.postponed = waiting;
    }

    fn postponed_op(&self, reg: Reg) -> Option<&'a Op> {
        match self.values[reg] {
            Some(Value::Postponed(op)) => Some(op),
            _ => None,
        }
    }

    fn set(&mut self, reg: Reg, op: &Op) {
        let (shape, d) = (self.shape(reg), self.destination(reg));
        match *op {
            Op::Constant(bits) => self.set_constant(d, shape, bits),
            Op::Broadcast(a) | Op::Copy(a) if let Some(bits) = self.constant(a) => {
                self.set_constant(d, shape, bits)
            }
            Op::Argument(argument) => self.copy(d, self.arguments[1 + argument as usize]),
            Op::Stack => self.lea(d, Memory::at(Base::Stack, 0, 0)),
            Op::Function(index) => {
                let entry = Memory::at(Base::Pool, self.pool.address(Symbol::Function(index)), 8);
                self.compute(Mnemonic::Mov, d, &[Operand::Memory(entry)]);
            }
            Op::Iota => {
                let iota = self.iota(shape);
                self.copy(d, iota);
            }
            Op::Copy(a) => {
                let a = self.var(a);
                self.copy(d, a);
            }
            Op::Unary(op, a) => match shape {
                Shape::Scalar(ty) if !ty.is_float() => self.integer_unary(op, d, a),
                _ if self.ty(a).is_float() => self.float_unary(op, d, a),
                _ => self.vector_unary(op, d, a),
            },
            Op::Binary(op, a, b) => match shape {
                Shape::Mask(_) => self.mask_binary(op, d, a, b),
                _ if self.ty(a).is_float() => self.float_binary(op, d, a, b),
                Shape::Scalar(_) => self.integer_binary(op, d, a, b),
                Shape::Vector(..) => self.vector_binary(op, d, a, b),
            },
            Op::Packed(op, a, b) => self.packed(op, d, a, b),
            Op::Fma { a, b, c, negate_product } => self.fma(d, [a, b, c], negate_product),
            Op::Sqrt(a) => self.sqrt(d, a),
            Op::Round(rounding, a) => self.round(rounding, d, a),
            Op::Call(function, ref arguments) => {
                let is_used = self.usage.reads[reg] > 0;
                self.call_math(function, is_used.then_some(d), arguments)
            }
            Op::Compare(comparison, a, b) => match shape {
                Shape::Mask(_) => self.vector_compare(comparison, d, a, b),
                _ => self.scalar_compare(comparison, d, a, b),
            },
            Op::Select(cond, a, b) => match shape {
                Shape::Scalar(ty) if ty.is_float() => self.float_select(d, cond, a, b),
                Shape::Scalar(_) => self.integer_select(d, cond, a, b),
                _ => self.vector_select(d, cond, a, b),
            },
            Op::Not(a) => {
                let a = self.var(a);
                self.not(d, a);
            }
            Op::Convert(a) => self.convert(d, self.ty(reg), a),
            Op::Bitcast(a) => self.bitcast(d, a),
            Op::Broadcast(a) => self.broadcast(d, a),
            Op::FromLanes(ref lanes) => self.assemble(d, lanes),
            Op::Lane(a, lane) => self.lane(d, a, lane),
            Op::Shuffle(a, b, ref picks) => self.shuffle(d, [a, b], picks),
            Op::MaskBits(mask) => self.mask_bits(d, mask),
            Op::Load { element, address, mask } => self.load(d, shape, element, address, mask),
            Op::Gather { base, offsets, mask } => self.gather(d, self.ty(reg), base, offsets, mask),
        }
    }

    fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }

    fn ty(&self, reg: Reg) -> Type {
        self.shape(reg).element().expect("verified code has a value here, not a mask")
    }

    fn constant(&self, reg: Reg) -> Option<u64> {
        match self.values[reg] {
            Some(Value::Constant(bits)) => Some(bits),
            _ => None,
        }
    }

    fn destination(&mut self, reg: Reg) -> Var {
        if let Some(Value::Var(var)) = self.values[reg] {
            return var;
        }
        let var = self.var_for(self.shape(reg));
        self.values[reg] = Some(Value::Var(var));
        var
    }

    fn var_for(&mut self, shape: Shape) -> Var {
        let (class, bytes) = match shape {
            Shape::Scalar(ty) if !ty.is_float() => (Class::General, ty.bytes()),
            Shape::Scalar(ty) | Shape::Vector(ty, _) => (Class::Vector, ty.bytes() * shape.lane_count()),
            Shape::Mask(_) if self.evex => (Class::Mask, 2),
            Shape::Mask(_) => (Class::Vector, 32),
        };
        self.program.new_var(class, bytes as u8)
    }

    fn temp_like(&mut self, var: Var) -> Var {
        self.program.new_var(self.program.vars[var].class, self.bytes(var))
    }

    fn bytes(&self, var: Var) -> u8 {
        self.program.vars[var].bytes
    }

    /// The value of `reg`, in a variable that must not be changed.
    fn var(&mut self, reg: Reg) -> Var {
        let shape = self.shape(reg);
        match self.values[reg] {
            Some(Value::Constant(bits)) => self.constant_var(shape, bits),
            Some(Value::Stack) => {
                let address = self.var_for(shape);
                self.lea(address, Memory::at(Base::Stack, 0, 0));
                address
            }
            Some(Value::Postponed(op)) => {
                self.set(reg, op);
                self.destination(reg)
            }
            Some(Value::Var(_)) | None => self.destination(reg),
        }
    }

    fn constant_var(&mut self, shape: Shape, bits: u64) -> Var {
        match shape {
            Shape::Scalar(ty) if !ty.is_float() => {
                let var = self.var_for(shape);
                self.set_constant(var, shape, bits);
                var
            }
            _ => {
                let ty = shape.element().expect("a constant is not a mask");
                self.splat(ty, bits, (ty.bytes() * shape.lane_count()) as u8)
            }
        }
    }

    fn set_constant(&mut self, d: Var, shape: Shape, bits: u64) {
        if self.program.vars[d].class == Class::General {
            let value = if self.bytes(d) == 4 { (bits as i32).into() } else { bits as i64 };
            self.compute(Mnemonic::Mov, d, &[Operand::Immediate(value)]);
        } else if bits == 0 {
            self.clear(d);
        } else {
            let constant = self.constant_var(shape, bits);
            self.copy(d, constant);
        }
    }

    fn clear(&mut self, vector: Var) {
        self.emit(Mnemonic::Vxorps, &[part(vector, 16, Role::Write); 3]);
    }

    /// A constant of `bytes` with `bits` in each lane.
    fn splat(&mut self, lane: Type, bits: u64, bytes: u8) -> Var {
        let lane = &bits.to_le_bytes()[..lane.bytes() as usize];
        self.pooled(&lane.repeat(usize::from(bytes) / lane.len()))
    }

    /// It starts out spilled, to the pool; allocation brings it into a register for inner loops.
    fn pooled(&mut self, value: &[u8]) -> Var {
        let offset = self.pool.constant(value);
        *self.pooled.entry(offset).or_insert_with(|| {
            let var = self.program.new_var(Class::Vector, value.len() as u8);
            self.program.vars[var].pooled = Some(offset);
            self.program.vars[var].state = State::Spilled;
            var
        })
    }

    fn read(&self, var: Var) -> Operand {
        part(var, self.bytes(var), Role::Read)
    }

    fn write(&self, var: Var) -> Operand {
        part(var, self.bytes(var), Role::Write)
    }

    fn update(&self, var: Var) -> Operand {
        part(var, self.bytes(var), Role::Update)
    }

    /// `reg` as an operand that is not memory.
    fn register(&mut self, reg: Reg) -> Operand {
        let var = self.var(reg);
        self.read(var)
    }

    fn push(&mut self, kind: Kind, operands: &[Operand]) -> &mut Inst {
        self.program.insts.push_mut(Inst::new(kind, operands, self.frequency))
    }

    fn emit(&mut self, mnemonic: Mnemonic, operands: &[Operand]) -> &mut Inst {
        self.push(Kind::Plain(mnemonic), operands)
    }

    /// `d = mnemonic(sources)`.
    fn compute(&mut self, mnemonic: Mnemonic, d: Var, sources: &[Operand]) -> &mut Inst {
        let inst = self.emit(mnemonic, &[self.write(d)]);
        inst.operands.extend_from_slice(sources);
        inst
    }

    /// Computes into a new variable of the same kind as `model`, and gives that as an operand.
    fn partial(&mut self, mnemonic: Mnemonic, model: Var, sources: &[Operand]) -> Operand {
        let temp = self.temp_like(model);
        self.compute(mnemonic, temp, sources);
        self.read(temp)
    }

    fn copy(&mut self, to: Var, from: Var) {
        if to != from {
            self.program.insts.push(self.program.transfer(Kind::Move, to, from, self.frequency));
        }
    }

    fn lea(&mut self, d: Var, address: Memory) {
        self.compute(Mnemonic::Lea, d, &[Operand::Memory(address)]);
    }
}

fn part(var: Var, bytes: u8, role: Role) -> Operand {
    Operand::Var { var, bytes, role }
}

fn immediate(value: impl Into<i64>) -> Operand {
    Operand::Immediate(value.into())
}

/// The first for lanes of four bytes, the second for those of eight.
fn by_size<T>(ty: Type, [four, eight]: [T; 2]) -> T {
    if ty.bytes() == 4 { four } else { eight }
}
