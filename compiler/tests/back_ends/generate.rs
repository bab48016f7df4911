//! Seeded loop IR over one block of memory, whose address is the only word of the frame.
//!
//! The block has a table of inputs for each type, then room for results, and ends at a guard page.

use nestwise_compiler::Isa;
use nestwise_compiler::lir::{Address, Instr, Kernel, Op, PackedOp, Reg, Rounding, Shape};
use nestwise_ir::{BinaryOp, Comparison, MathFunction, Type, UnaryOp};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::build::{Builder, WORD, at, indexed, kernel};

pub const MEMORY_BYTES: u32 = 1 << 18;
const TABLE_BYTES: u32 = 4096;
const TRUTH: Shape = Shape::Scalar(Type::I32);
const IN_REGISTERS: [Type; 6] = [Type::I32, Type::U32, Type::I64, Type::U64, Type::F32, Type::F64];
const BINARY: [BinaryOp; 12] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max]
};
const COMPARISONS: [Comparison; 6] = {
    use Comparison::*;
    [Eq, Ne, Lt, Le, Gt, Ge]
};

pub struct Case {
    pub kernel: Kernel,
    pub memory: Vec<u8>,
    pub results: Vec<Output>,
}

pub struct Output {
    pub offset: u32,
    pub element: Type,
    pub lanes: u32,
    pub value: Reg,
}

/// One way to make a value, leaving its operands open.
#[derive(Clone, Copy)]
enum Recipe {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Packed(PackedOp),
    Fma(bool),
    Sqrt,
    Round(Rounding),
    Call(MathFunction),
    Compare(Comparison, Type),
    Select,
    Not,
    Copy,
    Convert(Type),
    Bitcast(Type),
    Broadcast,
    Iota,
    FromLanes,
    Shuffle,
    Lane(u32),
    MaskBits(u32),
    Load(Type),
    Store(Type),
    Masked,
    AtGuardPage,
    Gather(Type, bool),
    Stack,
}

pub struct Generator {
    isa: Isa,
    random: ChaCha8Rng,
    code: Builder,
    base: Reg,
    /// Values that may be read or set again here.
    in_scope: Vec<Reg>,
    counters: Vec<Reg>,
    results: Vec<Output>,
}

impl Generator {
    pub fn new(isa: Isa, seed: u64) -> Generator {
        let mut code = Builder::default();
        code.function.stack_bytes = 9000;
        let (random, base) = (ChaCha8Rng::seed_from_u64(seed), code.input(0));
        Generator { isa, random, code, base, in_scope: Vec::new(), counters: Vec::new(), results: Vec::new() }
    }

    /// Every operation on every shape, once.
    pub fn every_operation(mut self) -> Case {
        for shape in self.shapes() {
            for recipe in self.recipes(shape) {
                let op = self.op(shape, recipe);
                let value = self.code.set(shape, op);
                self.output(value);
            }
        }
        self.finish()
    }

    /// Nested loops and branches over more long-lived values than there are registers.
    pub fn tangle(mut self) -> Case {
        let mut shapes = self.shapes();
        shapes.shuffle(&mut self.random);
        shapes.truncate(self.random.random_range(1..6));
        for _ in 0..self.random.random_range(4..60) {
            let shape = *shapes.choose(&mut self.random).unwrap();
            let value = self.operand(shape);
            self.in_scope.push(value);
        }
        self.block(&shapes, 3);
        self.in_scope.clone().into_iter().for_each(|value| self.output(value));
        self.finish()
    }

    fn finish(mut self) -> Case {
        let mut memory = vec![0x5a; MEMORY_BYTES as usize];
        for (ty, table) in Type::ALL.into_iter().zip(memory.chunks_mut(TABLE_BYTES as usize)) {
            for element in table.chunks_mut(ty.bytes() as usize) {
                element.copy_from_slice(&self.bits(ty).to_le_bytes()[..element.len()]);
            }
        }
        Case { kernel: kernel(self.isa, [self.code]), memory, results: self.results }
    }

    fn block(&mut self, shapes: &[Shape], depth: u32) {
        for _ in 0..self.random.random_range(3..14) {
            match self.random.random_range(0..12) {
                0 | 1 if depth > 0 => self.repeat(shapes, depth - 1),
                2 if depth > 0 => {
                    let cond = self.condition(1);
                    let [then, otherwise] =
                        [(); 2].map(|()| self.nested(|this| this.block(shapes, depth - 1)));
                    let otherwise = if self.random.random() { otherwise } else { Vec::new() };
                    self.code.push(Instr::If { cond, then, otherwise });
                }
                choice => {
                    let shape = *shapes.choose(&mut self.random).unwrap();
                    let recipe = *self.recipes(shape).choose(&mut self.random).unwrap();
                    let op = self.op(shape, recipe);
                    match self.known(shape).filter(|_| choice % 2 == 0) {
                        Some(old) => self.code.push(Instr::Set(old, op)),
                        None => self.in_scope.push(self.code.set(shape, op)),
                    }
                }
            }
        }
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Generator)) -> Vec<Instr> {
        let (start, outer) = (self.code.function.body.len(), self.in_scope.len());
        fill(self);
        self.in_scope.split_off(outer).into_iter().for_each(|value| self.output(value));
        self.code.function.body.split_off(start)
    }

    fn repeat(&mut self, shapes: &[Shape], depth: u32) {
        let (counter, step) =
            (self.code.word(self.random.random_range(0..2)), self.random.random_range(0..3));
        let last = self.small(WORD, 3);
        self.counters.push(counter);
        let body = self.nested(|this| {
            this.block(shapes, depth);
            if step == 0 {
                let one = this.code.word(1);
                this.code.push(Instr::Set(counter, Op::Binary(BinaryOp::Add, counter, one)));
            }
        });
        self.counters.pop();
        self.code.push(Instr::Loop { counter, last, step, body });
        self.output(counter);
    }

    fn shapes(&self) -> Vec<Shape> {
        let lanes = self.isa.vector_bytes() / 8;
        let mut shapes = vec![Shape::Mask(lanes), Shape::Mask(2 * lanes)];
        for ty in IN_REGISTERS {
            shapes.extend([Shape::Scalar(ty), Shape::Vector(ty, lanes)]);
            shapes.extend((ty.bytes() == 4).then_some(Shape::Vector(ty, 2 * lanes)));
        }
        shapes
    }

    fn recipes(&self, shape: Shape) -> Vec<Recipe> {
        let (lanes, shapes) = (shape.lane_count(), self.shapes());
        let siblings: Vec<Type> =
            IN_REGISTERS.into_iter().filter(|&ty| shapes.contains(&of(ty, lanes))).collect();
        let comparisons = siblings.iter().flat_map(|&ty| COMPARISONS.map(|how| Recipe::Compare(how, ty)));
        let Some(ty) = shape.element() else {
            let logic = [BinaryOp::And, BinaryOp::Or, BinaryOp::Xor].map(Recipe::Binary);
            return comparisons.chain(logic).chain([Recipe::Not, Recipe::Copy]).collect();
        };
        let (scalar, float, widths) =
            (lanes == 1, ty.is_float(), [8, 4].map(|bytes| self.isa.vector_bytes() / bytes));
        let mut recipes =
            vec![Recipe::Unary(UnaryOp::Neg), Recipe::Select, Recipe::Select, Recipe::Copy, Recipe::Stack];
        let mut add = |wanted: bool, more: &[Recipe]| recipes.extend(more.iter().filter(|_| wanted));
        add(!ty.is_unsigned(), &[Recipe::Unary(UnaryOp::Abs)]);
        for op in BINARY {
            let defined = match op {
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max => true,
                BinaryOp::Div => float || scalar,
                BinaryOp::Rem => !float && scalar,
                _ => !float,
            };
            add(defined, &[Recipe::Binary(op); 2]);
        }
        for is_signed in [false, true] {
            use PackedOp::*;
            let either = if is_signed { [Add, Mul, SumOfProducts] } else { [Sub, MulHigh, SumOfDistances] };
            let signed = [Min { is_signed }, Max { is_signed }, Shr { is_signed, count: 5 }];
            let has_halves = ty == Type::I32 && !scalar && self.isa != Isa::Baseline;
            [either, signed].into_iter().for_each(|ops| add(has_halves, &ops.map(Recipe::Packed)));
        }
        add(float, &[Recipe::Fma(false), Recipe::Fma(false), Recipe::Fma(true), Recipe::Sqrt]);
        add(float, &[Rounding::Down, Rounding::Up, Rounding::TowardsZero].map(Recipe::Round));
        add(float && scalar, &[MathFunction::Cbrt, MathFunction::Atan2, MathFunction::Fma].map(Recipe::Call));
        add(shape == TRUTH, &comparisons.chain(widths.map(Recipe::MaskBits)).collect::<Vec<_>>());
        widths.into_iter().for_each(|n| add(scalar && shapes.contains(&of(ty, n)), &[Recipe::Lane(n); 3]));
        add(
            !scalar,
            &[Recipe::Broadcast, Recipe::FromLanes, Recipe::Shuffle, Recipe::Masked, Recipe::AtGuardPage],
        );
        add(!scalar && !float, &[Recipe::Iota]);
        for from in siblings {
            let direct = scalar || from.is_float() == float || from == Type::I32 || ty == Type::I32;
            add(direct, &[Recipe::Convert(from)]);
            add(from.bytes() == ty.bytes(), &[Recipe::Bitcast(from)]);
            let offsets = matches!(from, Type::I32 | Type::I64);
            add(!scalar && offsets, &[Recipe::Gather(from, false), Recipe::Gather(from, true)]);
        }
        for element in Type::ALL {
            let fits = element == ty || !float && !element.is_float() && element.bytes() <= ty.bytes();
            add(fits, &[Recipe::Load(element), Recipe::Store(element)]);
        }
        recipes
    }

    fn op(&mut self, shape: Shape, recipe: Recipe) -> Op {
        let (ty, lanes) = (shape.element().unwrap_or(Type::I32), shape.lane_count());
        match recipe {
            Recipe::Unary(op) => Op::Unary(op, self.operand(shape)),
            Recipe::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr)) => {
                Op::Binary(op, self.operand(shape), self.small(shape, 8 * u64::from(ty.bytes()) - 1))
            }
            Recipe::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)) if !ty.is_float() => {
                // Neither 0 nor -1, either of which can trap.
                let divisor = ty.wrap(self.bits(ty) as i64) as u64;
                let divisor = if divisor.wrapping_add(1) < 2 { 7 } else { divisor };
                let mut divisor = self.constant(shape, divisor);
                if self.random.random_ratio(1, 3) {
                    let zero = self.small(shape, 0);
                    divisor = self.code.binary(BinaryOp::Or, divisor, zero);
                }
                Op::Binary(op, self.operand(shape), divisor)
            }
            Recipe::Binary(op) => Op::Binary(op, self.operand(shape), self.operand(shape)),
            Recipe::Packed(op) => Op::Packed(op, self.operand(shape), self.operand(shape)),
            Recipe::Fma(negate_product) => Op::Fma {
                a: self.operand(shape),
                b: self.operand(shape),
                c: self.operand(shape),
                negate_product,
            },
            Recipe::Sqrt => Op::Sqrt(self.operand(shape)),
            Recipe::Round(rounding) => Op::Round(rounding, self.operand(shape)),
            Recipe::Call(function) => {
                Op::Call(function, (0..function.arity()).map(|_| self.loaded(shape)).collect())
            }
            Recipe::Compare(how, ty) => {
                Op::Compare(how, self.operand(of(ty, lanes)), self.operand(of(ty, lanes)))
            }
            Recipe::Select => Op::Select(self.condition(lanes), self.operand(shape), self.operand(shape)),
            Recipe::Not => Op::Not(self.operand(shape)),
            Recipe::Copy => Op::Copy(self.operand(shape)),
            Recipe::Convert(from) if from.is_float() && !ty.is_float() => {
                Op::Convert(self.in_range(of(from, lanes), ty))
            }
            Recipe::Convert(from) => Op::Convert(self.operand(of(from, lanes))),
            // Of a load, since a computed NaN may have any payload.
            Recipe::Bitcast(from) => Op::Bitcast(self.loaded(of(from, lanes))),
            Recipe::Broadcast => Op::Broadcast(self.operand(Shape::Scalar(ty))),
            Recipe::Iota => Op::Iota,
            Recipe::FromLanes => Op::FromLanes((0..lanes).map(|_| self.operand(Shape::Scalar(ty))).collect()),
            Recipe::Shuffle => {
                let picks = (0..lanes).map(|_| self.random.random_range(0..2 * lanes as u8)).collect();
                Op::Shuffle(self.operand(shape), self.operand(shape), picks)
            }
            Recipe::Lane(lanes) => Op::Lane(self.operand(of(ty, lanes)), self.random.random_range(0..lanes)),
            Recipe::MaskBits(lanes) => Op::MaskBits(self.operand(Shape::Mask(lanes))),
            Recipe::Load(element) => Op::Load { element, address: self.input_address(element), mask: None },
            Recipe::Store(element) => {
                // What was loaded before the store must not be read after it.
                let (value, address) = (self.operand(shape), self.result_address(element, lanes, self.base));
                let before = self.code.set(shape, Op::Load { element, address, mask: None });
                self.code.push(Instr::Store { element, address, value, mask: None });
                Op::Binary(BinaryOp::Sub, value, before)
            }
            Recipe::Masked => {
                let (value, mask) = (self.operand(shape), Some(self.condition(lanes)));
                let address = self.result_address(ty, lanes, value);
                self.code.push(Instr::Store { element: ty, address, value, mask });
                Op::Load { element: ty, address: self.input_address(ty), mask }
            }
            Recipe::AtGuardPage => {
                let (inside, indices) = (self.random.random_range(0..lanes), Shape::Vector(Type::I32, lanes));
                let (iota, limit) = (self.code.set(indices, Op::Iota), self.constant(indices, inside.into()));
                let mask = Some(self.code.set(Shape::Mask(lanes), Op::Compare(Comparison::Lt, iota, limit)));
                let (value, address) =
                    (self.loaded(shape), at(self.base, MEMORY_BYTES - inside * ty.bytes()));
                self.code.push(Instr::Store { element: ty, address, value, mask });
                Op::Load { element: ty, address, mask }
            }
            Recipe::Gather(index, masked) => {
                let mask = masked.then(|| self.condition(lanes));
                let [within, table, wild] = [
                    self.small(of(index, lanes), 0x3f8),
                    self.constant(of(index, lanes), table(ty).into()),
                    self.constant(of(index, lanes), MEMORY_BYTES.into()),
                ];
                let mut offsets = self.code.binary(BinaryOp::Add, within, table);
                if let Some(mask) = mask {
                    offsets = self.code.set(of(index, lanes), Op::Select(mask, offsets, wild));
                }
                Op::Gather { base: self.base, offsets, mask }
            }
            Recipe::Stack => {
                let (value, stack) = (self.operand(shape), self.code.set(WORD, Op::Stack));
                let address = at(stack, self.random.random_range(0..=self.code.function.stack_bytes - 64));
                self.code.store(address, value);
                Op::Load { element: ty, address, mask: None }
            }
        }
    }

    fn known(&mut self, shape: Shape) -> Option<Reg> {
        self.in_scope.iter().copied().filter(|&reg| self.code.shape(reg) == shape).choose(&mut self.random)
    }

    fn operand(&mut self, shape: Shape) -> Reg {
        if let Some(reg) = self.known(shape).filter(|_| self.random.random_ratio(3, 4)) {
            return reg;
        }
        let Some(ty) = shape.element() else { return self.condition(shape.lane_count()) };
        match self.random.random_range(0..5) {
            0 => {
                let bits = self.bits(ty);
                self.constant(shape, bits)
            }
            1 if shape.lane_count() > 1 => {
                let scalar = self.loaded(Shape::Scalar(ty));
                self.code.set(shape, Op::Broadcast(scalar))
            }
            _ => self.loaded(shape),
        }
    }

    fn condition(&mut self, lanes: u32) -> Reg {
        let shape = if lanes == 1 { TRUTH } else { Shape::Mask(lanes) };
        if let Some(reg) = self.known(shape).filter(|_| self.random.random()) {
            return reg;
        }
        let compared = self.shapes().into_iter().filter(|other| other.lane_count() == lanes);
        let ty = compared.filter_map(Shape::element).choose(&mut self.random).unwrap();
        let recipe = Recipe::Compare(*COMPARISONS.choose(&mut self.random).unwrap(), ty);
        let op = self.op(shape, recipe);
        self.code.set(shape, op)
    }

    /// An integer with no bits outside `mask`.
    fn small(&mut self, shape: Shape, mask: u64) -> Reg {
        if mask != 0 && self.random.random() {
            let bits = self.random.random::<u64>() & mask;
            return self.constant(shape, bits);
        }
        let (any, mask) = (self.loaded(shape), self.constant(shape, mask));
        self.code.binary(BinaryOp::And, any, mask)
    }

    fn in_range(&mut self, shape: Shape, integer: Type) -> Reg {
        let (ty, bits) = (shape.element().unwrap(), 8 * integer.bytes() as i32);
        let high = 0.99 * 2f64.powi(if integer.is_unsigned() { bits } else { bits - 1 });
        let low = if integer.is_unsigned() { -0.5 } else { -high };
        [(BinaryOp::Min, high), (BinaryOp::Max, low)].into_iter().fold(
            self.operand(shape),
            |value, (op, bound)| {
                let bound = self.constant(shape, float_bits(ty, bound));
                self.code.binary(op, value, bound)
            },
        )
    }

    fn constant(&mut self, shape: Shape, bits: u64) -> Reg {
        let scalar = self.code.set(Shape::Scalar(shape.element().unwrap()), Op::Constant(bits));
        if shape.lane_count() == 1 { scalar } else { self.code.set(shape, Op::Broadcast(scalar)) }
    }

    fn loaded(&mut self, shape: Shape) -> Reg {
        let address = self.input_address(shape.element().unwrap());
        self.code.load(shape, address)
    }

    /// Within loops it is made from a counter, in the ways that lowering makes addresses.
    fn input_address(&mut self, ty: Type) -> Address {
        let offset = table(ty) + self.random.random_range(0..128) * ty.bytes();
        let Some(&counter) = self.counters.choose(&mut self.random) else { return at(self.base, offset) };
        let (one, stride) = (self.code.word(1), self.code.word(self.random.random_range(1..9) * 8));
        let stride = if self.random.random() { stride } else { *self.counters.first().unwrap() };
        let next = if self.random.random() { counter } else { self.code.binary(BinaryOp::Add, counter, one) };
        let product = self.code.binary(BinaryOp::Mul, next, stride);
        match self.random.random_range(0..3) {
            0 => indexed(self.base, next, 8, offset),
            1 => indexed(self.base, product, 8, offset),
            _ => {
                let three = self.code.word(3);
                let bytes = self.code.binary(BinaryOp::Shl, product, three);
                at(self.code.binary(BinaryOp::Add, self.base, bytes), offset)
            }
        }
    }

    fn result_address(&mut self, element: Type, lanes: u32, value: Reg) -> Address {
        let offset = TABLE_BYTES * Type::ALL.len() as u32 + 67 * self.results.len() as u32;
        assert!(offset + 128 < MEMORY_BYTES);
        self.results.push(Output { offset, element, lanes, value });
        at(self.base, offset)
    }

    fn output(&mut self, reg: Reg) {
        let shape = self.code.shape(reg);
        let value = if shape.element().is_some() { reg } else { self.code.set(TRUTH, Op::MaskBits(reg)) };
        let stored = self.code.shape(value);
        let address = self.result_address(stored.element().unwrap(), stored.lane_count(), reg);
        self.code.store(address, value);
    }

    /// Often a value at the edge of the type, and often one that comes again.
    fn bits(&mut self, ty: Type) -> u64 {
        let (random, bits) = (&mut self.random, 8 * ty.bytes());
        if ty.is_float() {
            let special =
                [0.0, -0.0, 1.0, -2.5, 0.5, 4.0, 1e-40, 1e-310, 1.2e19, 3e9, f64::INFINITY, f64::NAN];
            let ordinary = random.random_range(-100.0..100.0);
            return float_bits(
                ty,
                if random.random_ratio(1, 3) { *special.choose(random).unwrap() } else { ordinary },
            );
        }
        let value = match random.random_range(0..4) {
            0 => random.random_range(-3..12),
            1 => (1i64 << random.random_range(0..bits)).wrapping_sub(random.random_range(0..2)),
            _ => random.random::<i64>() >> random.random_range(0..bits / 2),
        };
        ty.wrap(value) as u64
    }
}

fn of(ty: Type, lanes: u32) -> Shape {
    if lanes == 1 { Shape::Scalar(ty) } else { Shape::Vector(ty, lanes) }
}

fn table(ty: Type) -> u32 {
    ty as u32 * TABLE_BYTES
}

fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}
