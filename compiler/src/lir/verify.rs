//! Checks the rules of the loop IR, on which every back end relies.

use cranelift_entity::EntityRef;
use nestwise_ir::{BinaryOp, Type, UnaryOp};

use crate::Isa;
use crate::host::Hook;
use crate::lir::{Address, Function, Instr, Kernel, Op, PackedOp, Reg, Shape};
use crate::lir_print::{headline, list};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("function {function}, at `{instruction}`: {problem}")]
pub struct Invalid {
    pub function: usize,
    pub instruction: String,
    pub problem: String,
}

const ADDRESS: Shape = Shape::Scalar(Type::I64);
const TRUTH: Shape = Shape::Scalar(Type::I32);

impl Kernel {
    pub fn verify(&self) -> Result<(), Invalid> {
        let unfinished = |function| Invalid {
            function,
            instruction: "end".into(),
            problem: "the function does not end in a return".into(),
        };
        self.functions.first().ok_or_else(|| unfinished(0))?;
        for (index, function) in self.functions.iter().enumerate() {
            Verifier { kernel: self, index, function }
                .block(&function.body, &mut vec![false; function.regs.len()])?;
            if !matches!(function.body.last(), Some(Instr::Return(_))) {
                return Err(unfinished(index));
            }
        }
        Ok(())
    }
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    index: usize,
    function: &'a Function,
}

impl Verifier<'_> {
    /// `set` holds the registers that are set on every path to here.
    fn block(&self, block: &[Instr], set: &mut [bool]) -> Result<(), Invalid> {
        for instr in block {
            self.instr(instr, set).map_err(|problem| Invalid {
                function: self.index,
                instruction: headline(self.function, instr),
                problem,
            })?;
            match instr {
                Instr::If { then, otherwise, .. } => {
                    let mut set_otherwise = set.to_vec();
                    self.block(then, set)?;
                    self.block(otherwise, &mut set_otherwise)?;
                    set.iter_mut().zip(set_otherwise).for_each(|(one, other)| *one &= other);
                }
                Instr::Loop { body, .. } => self.block(body, &mut set.to_vec())?,
                Instr::Return(_) => set.fill(true),
                _ => instr.sets().into_iter().for_each(|reg| set[reg.index()] = true),
            }
        }
        Ok(())
    }

    fn instr(&self, instr: &Instr, set: &[bool]) -> Result<(), String> {
        let reads = instr.reads();
        for reg in reads.iter().copied().chain(instr.sets()) {
            let shape = self.function.regs.get(reg).ok_or_else(|| format!("{reg} is not declared"))?;
            if !self.fits_register(*shape) {
                return Err(format!("no {:?} register holds {reg}: {shape}", self.kernel.isa));
            }
        }
        if let Some(unset) = reads.iter().find(|reg| !set[reg.index()]) {
            return Err(format!("{unset} is not set on every path"));
        }
        if let Instr::Loop { counter, step, body, .. } = instr {
            let mut sets_counter = false;
            Instr::visit_all(body, &mut |inner| sets_counter |= inner.sets() == Some(*counter));
            if *step < 0 || sets_counter != (*step == 0) {
                return Err("either a positive step or the body must advance the counter".into());
            }
        }
        if self.well_typed(instr) {
            return Ok(());
        }
        let shapes = reads.iter().map(|&reg| format!("{reg}: {}", self.shape(reg)));
        Err(format!("it is not defined for ({})", list(shapes)))
    }

    fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }

    fn fits_register(&self, shape: Shape) -> bool {
        let width = self.kernel.isa.vector_bytes();
        match shape {
            Shape::Scalar(ty) => ty.bytes() >= 4,
            Shape::Vector(ty, lanes) if ty.bytes() == 8 => lanes == width / 8,
            Shape::Vector(ty, _) if ty.bytes() < 4 => false,
            Shape::Vector(_, lanes) | Shape::Mask(lanes) => lanes == width / 8 || lanes == width / 4,
        }
    }

    fn well_typed(&self, instr: &Instr) -> bool {
        match instr {
            Instr::Set(reg, op) => self.gives(op, self.shape(*reg)),
            Instr::Store { element, address, value, mask } => {
                self.accesses(*element, *address, self.shape(*value), *mask)
            }
            Instr::If { cond, .. } => self.shape(*cond) == TRUTH,
            Instr::Loop { counter, last, .. } => {
                [counter, last].iter().all(|&&reg| self.shape(reg) == ADDRESS)
            }
            Instr::Prefetch(address, _) => self.accesses(Type::I32, *address, Shape::Scalar(Type::I32), None),
            Instr::Hook { hook, arguments, result } => {
                let arity = match hook {
                    Hook::Workers => 0,
                    Hook::Allocate | Hook::Release => 1,
                    Hook::Wait | Hook::Post => 2,
                    Hook::ParallelFor => 4,
                };
                arguments.len() == arity
                    && (result.is_none() || hook.returns_value())
                    && arguments.iter().chain(result).all(|&reg| self.shape(reg) == ADDRESS)
            }
            Instr::Return(_) => true,
        }
    }

    fn gives(&self, op: &Op, result: Shape) -> bool {
        let operands: Vec<Shape> = op.operands().into_iter().map(|reg| self.shape(reg)).collect();
        let alike = operands.iter().all(|&shape| shape == result);
        let lanes = result.lane_count();
        let Some(ty) = result.element() else {
            return match op {
                Op::Copy(_) | Op::Not(_) | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..) => {
                    alike
                }
                Op::Compare(..) => {
                    matches!(operands[0], Shape::Vector(_, n) if n == lanes) && operands[0] == operands[1]
                }
                _ => false,
            };
        };
        let scalar = lanes == 1;
        let source = || operands[0].element().filter(|_| operands[0].lane_count() == lanes);
        match op {
            Op::Constant(bits) => {
                let canonical = if ty == Type::F32 { Type::U32 } else { ty };
                scalar && canonical.wrap(*bits as i64) == *bits as i64
            }
            Op::Argument(_) | Op::Stack => result == ADDRESS,
            Op::Function(index) => result == ADDRESS && *index < self.kernel.functions.len(),
            Op::Copy(_) | Op::Unary(UnaryOp::Neg, _) => alike,
            Op::Unary(UnaryOp::Abs, _) => alike && !ty.is_unsigned(),
            Op::Binary(op, ..) => {
                alike
                    && match op {
                        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max => true,
                        BinaryOp::Div => ty.is_float() || scalar,
                        BinaryOp::Rem => !ty.is_float() && scalar,
                        _ => !ty.is_float(),
                    }
            }
            Op::Packed(PackedOp::Shr { count: 16.., .. }, ..) => false,
            Op::Packed(..) => alike && !scalar && ty == Type::I32 && self.kernel.isa != Isa::Baseline,
            Op::Fma { .. } | Op::Sqrt(_) | Op::Round(..) => alike && ty.is_float(),
            Op::Call(function, _) => alike && scalar && ty.is_float() && operands.len() == function.arity(),
            Op::Compare(..) => result == TRUTH && source().is_some() && operands[0] == operands[1],
            Op::Select(..) => operands == [if scalar { TRUTH } else { Shape::Mask(lanes) }, result, result],
            Op::Not(_) => false,
            Op::Convert(_) => source().is_some_and(|from| {
                scalar || from.is_float() == ty.is_float() || from == Type::I32 || ty == Type::I32
            }),
            Op::Bitcast(_) => source().is_some_and(|from| from.bytes() == ty.bytes()),
            Op::Broadcast(_) => !scalar && operands == [Shape::Scalar(ty)],
            Op::Iota => !scalar && !ty.is_float(),
            Op::FromLanes(_) => !scalar && operands == vec![Shape::Scalar(ty); lanes as usize],
            Op::Lane(_, lane) => {
                scalar && matches!(operands[0], Shape::Vector(of, n) if of == ty && *lane < n)
            }
            Op::Shuffle(.., picks) => {
                let within = picks.iter().all(|&pick| u32::from(pick) < 2 * lanes);
                !scalar && operands == [result; 2] && picks.len() == lanes as usize && within
            }
            Op::MaskBits(_) => result == TRUTH && matches!(operands[0], Shape::Mask(_)),
            Op::Load { element, address, mask } => self.accesses(*element, *address, result, *mask),
            Op::Gather { mask, .. } => {
                operands[0] == ADDRESS
                    && matches!(operands[1], Shape::Vector(Type::I32 | Type::I64, n) if n == lanes)
                    && mask.is_none_or(|mask| self.shape(mask) == Shape::Mask(lanes))
            }
        }
    }

    fn accesses(&self, element: Type, address: Address, value: Shape, mask: Option<Reg>) -> bool {
        let Some(ty) = value.element() else { return false };
        let integers = !ty.is_float() && !element.is_float();
        (element == ty || integers && element.bytes() <= ty.bytes())
            && address.regs().all(|reg| self.shape(reg) == ADDRESS)
            && address.index.is_none_or(|(_, scale)| matches!(scale, 1 | 2 | 4 | 8))
            && mask.is_none_or(|mask| {
                self.shape(mask) == Shape::Mask(value.lane_count()) && element.bytes() == ty.bytes()
            })
    }
}
