//! The reference for what the loop IR means. It runs tasks in order, on the calling thread.

#![allow(unsafe_code)]

use cranelift_entity::SecondaryMap;
use nestwise_ir::{BinaryOp, MathFunction, Type, arithmetic, memory};

use crate::host::Hook;
use crate::lir::{Address, Function, Instr, Kernel, Op, PackedOp, Reg};

/// Runs a verified kernel on real memory, and gives what its entry returns.
///
/// # Safety
/// Whatever the kernel accesses by way of `frame` must be valid, as for its compiled code.
///
/// # Panics
/// If a task waits for progress that no earlier task has posted, or an integer is divided by zero.
pub unsafe fn interpret(kernel: &Kernel, frame: &[u64]) -> i64 {
    Activation::run(kernel, 0, [frame.as_ptr() as u64, 0, 0])
}

/// Each lane is held as a word of a frame would be; those of a mask are 0 or 1.
type Lanes = [u64; 16];

/// Made only under the promise of [`interpret`]'s caller.
struct Activation<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    arguments: [u64; 3],
    values: SecondaryMap<Reg, Lanes>,
    stack: u64,
    allocations: Vec<Vec<u8>>,
}

impl Activation<'_> {
    fn run(kernel: &Kernel, index: usize, arguments: [u64; 3]) -> i64 {
        let function = &kernel.functions[index];
        let mut activation = Activation {
            kernel,
            function,
            arguments,
            values: SecondaryMap::new(),
            stack: 0,
            allocations: Vec::new(),
        };
        activation.stack = activation.allocate(function.stack_bytes as usize);
        activation.block(&function.body).expect("a verified function returns")
    }

    /// Filled with ones, which are NaNs, so that a read before any write shows.
    fn allocate(&mut self, bytes: usize) -> u64 {
        let block = self.allocations.push_mut(vec![0xff; bytes + 64]);
        (block.as_mut_ptr() as u64).next_multiple_of(64)
    }

    /// Gives the function's result if it has returned.
    fn block(&mut self, block: &[Instr]) -> Option<i64> {
        block.iter().find_map(|instr| self.instr(instr))
    }

    fn instr(&mut self, instr: &Instr) -> Option<i64> {
        match *instr {
            Instr::Set(reg, ref op) => {
                let mut lanes = Lanes::default();
                for (lane, value) in lanes.iter_mut().enumerate().take(self.lane_count(reg)) {
                    *value = self.lane_of(op, self.ty(reg), lane);
                }
                self.values[reg] = lanes;
            }
            Instr::Store { element, address, value, mask } => {
                for lane in (0..self.lane_count(value)).filter(|&lane| self.is_active(mask, lane)) {
                    // SAFETY: the promise of `interpret`'s caller.
                    unsafe {
                        memory::store(element, self.address(address, element, lane), self.values[value][lane])
                    };
                }
            }
            Instr::If { cond, ref then, ref otherwise } => {
                return self.block(if self.values[cond][0] != 0 { then } else { otherwise });
            }
            Instr::Loop { counter, last, step, ref body } => {
                while self.values[counter][0] as i64 <= self.values[last][0] as i64 {
                    if let Some(result) = self.block(body) {
                        return Some(result);
                    }
                    self.values[counter][0] = self.values[counter][0].wrapping_add_signed(step);
                }
            }
            Instr::Prefetch(..) => {}
            Instr::Hook { hook, ref arguments, result } => {
                let value =
                    self.hook(hook, &arguments.iter().map(|&reg| self.values[reg][0]).collect::<Vec<_>>());
                result.into_iter().for_each(|reg| self.values[reg][0] = value);
            }
            Instr::Return(value) => return Some(value),
        }
        None
    }

    fn hook(&mut self, hook: Hook, arguments: &[u64]) -> u64 {
        match hook {
            Hook::Workers => return 1,
            Hook::Allocate => return self.allocate(arguments[0] as usize),
            Hook::Release => {}
            Hook::ParallelFor => (0..arguments[2] as i64).for_each(|index| {
                Activation::run(self.kernel, arguments[0] as usize, [arguments[1], index as u64, 0]);
            }),
            Hook::Wait => {
                let progress = self.load(Type::I64, arguments[0]) as i64;
                assert!(progress >= arguments[1] as i64, "a task waits for a later one");
            }
            // SAFETY: the promise of `interpret`'s caller.
            Hook::Post => unsafe { memory::store(Type::I64, arguments[0], arguments[1]) },
        }
        0
    }

    fn lane_of(&self, op: &Op, ty: Type, lane: usize) -> u64 {
        let of = |reg: Reg| self.values[reg][lane];
        let held = |bits: u64| if ty == Type::F32 { Type::U32 } else { ty }.wrap(bits as i64) as u64;
        match *op {
            Op::Constant(bits) => bits,
            Op::Argument(argument) => self.arguments[argument as usize],
            Op::Stack => self.stack,
            Op::Function(index) => index as u64,
            Op::Copy(a) => of(a),
            Op::Unary(op, a) => arithmetic::unary(op, ty, of(a)),
            Op::Binary(op, a, b) => arithmetic::binary(op, ty, of(a), of(b)),
            Op::Packed(PackedOp::SumOfDistances, a, b) => {
                let bytes = |reg: Reg| {
                    self.values[reg][lane..].iter().take(2).flat_map(|&word| (word as u32).to_le_bytes())
                };
                let distances = bytes(a).zip(bytes(b)).map(|(a, b)| u64::from(a.abs_diff(b)));
                if lane.is_multiple_of(2) { distances.sum() } else { 0 }
            }
            Op::Packed(op, a, b) => held(packed(op, of(a), of(b))),
            Op::Fma { a, b, c, negate_product } => {
                let sign = u64::from(negate_product) << (8 * ty.bytes() - 1);
                arithmetic::call(MathFunction::Fma, ty, &[of(a) ^ sign, of(b), of(c)])
            }
            Op::Sqrt(a) if ty == Type::F32 => f32::from_bits(of(a) as u32).sqrt().to_bits().into(),
            Op::Sqrt(a) => f64::from_bits(of(a)).sqrt().to_bits(),
            Op::Round(rounding, a) => arithmetic::call(rounding.function(), ty, &[of(a)]),
            Op::Call(function, ref arguments) => {
                arithmetic::call(function, ty, &arguments.iter().map(|&reg| of(reg)).collect::<Vec<_>>())
            }
            Op::Compare(comparison, a, b) => arithmetic::compare(comparison, self.ty(a), of(a), of(b)).into(),
            Op::Select(cond, a, b) => of(if of(cond) != 0 { a } else { b }),
            Op::Not(mask) => arithmetic::binary(BinaryOp::Xor, ty, of(mask), 1),
            Op::Convert(a) => arithmetic::convert(self.ty(a), ty, of(a)),
            Op::Bitcast(a) => held(of(a)),
            Op::Broadcast(a) => self.values[a][0],
            Op::Iota => lane as u64,
            Op::FromLanes(ref scalars) => self.values[scalars[lane]][0],
            Op::Lane(a, lane) => self.values[a][lane as usize],
            Op::Shuffle(a, b, ref picks) => {
                let pick = usize::from(picks[lane]);
                self.values[[a, b][pick / picks.len()]][pick % picks.len()]
            }
            Op::MaskBits(mask) => self.values[mask].iter().rev().fold(0, |bits, lane| bits << 1 | lane),
            Op::Load { mask, .. } | Op::Gather { mask, .. } if !self.is_active(mask, lane) => 0,
            Op::Load { element, address, .. } => {
                held(self.load(element, self.address(address, element, lane)))
            }
            Op::Gather { base, offsets, .. } => self.load(ty, self.values[base][0].wrapping_add(of(offsets))),
        }
    }

    fn load(&self, ty: Type, address: u64) -> u64 {
        // SAFETY: the promise of `interpret`'s caller.
        unsafe { memory::load(ty, address) }
    }

    fn address(&self, address: Address, element: Type, lane: usize) -> u64 {
        let index =
            address.index.map_or(0, |(index, scale)| self.values[index][0].wrapping_mul(scale.into()));
        let offset = address.of_lane(element, lane as u32).offset;
        self.values[address.base][0].wrapping_add(index).wrapping_add_signed(offset.into())
    }

    fn is_active(&self, mask: Option<Reg>, lane: usize) -> bool {
        mask.is_none_or(|mask| self.values[mask][lane] != 0)
    }

    fn ty(&self, reg: Reg) -> Type {
        self.function.regs[reg].element().unwrap_or(Type::I32)
    }

    fn lane_count(&self, reg: Reg) -> usize {
        self.function.regs[reg].lane_count() as usize
    }
}

/// Of one lane.
fn packed(op: PackedOp, a: u64, b: u64) -> u64 {
    let [low, high] = [0, 16].map(|shift| {
        let halves = |is_signed| {
            [a, b].map(|word| if is_signed { Type::I16 } else { Type::U16 }.wrap((word >> shift) as i64))
        };
        let ([a, b], [signed_a, signed_b]) = (halves(false), halves(true));
        match op {
            PackedOp::Add => a + b,
            PackedOp::Sub => a - b,
            PackedOp::Mul | PackedOp::SumOfProducts => signed_a * signed_b,
            PackedOp::MulHigh => (a * b) >> 16,
            PackedOp::Min { is_signed } => halves(is_signed)[0].min(halves(is_signed)[1]),
            PackedOp::Max { is_signed } => halves(is_signed)[0].max(halves(is_signed)[1]),
            PackedOp::Shr { is_signed, count } => halves(is_signed)[0] >> count,
            PackedOp::SumOfDistances => unreachable!("it takes two lanes"),
        }
    });
    (if op == PackedOp::SumOfProducts { low + high } else { low & 0xffff | high << 16 }) as u64
}
