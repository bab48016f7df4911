//! A short way to write loop IR.

use nestwise_compiler::Isa;
use nestwise_compiler::host::Hook;
use nestwise_compiler::lir::{Address, Argument, Function, Instr, Kernel, Op, Reg, Shape};
use nestwise_ir::{BinaryOp, Type};

pub const WORD: Shape = Shape::Scalar(Type::I64);

#[derive(Default)]
pub struct Builder {
    pub function: Function,
}

pub fn at(base: Reg, offset: u32) -> Address {
    Address { base, index: None, offset: offset as i32 }
}

pub fn indexed(base: Reg, index: Reg, scale: u8, offset: u32) -> Address {
    Address { index: Some((index, scale)), ..at(base, offset) }
}

pub fn kernel(isa: Isa, builders: impl IntoIterator<Item = Builder>) -> Kernel {
    let functions = builders.into_iter().map(|mut builder| {
        builder.push(Instr::Return(1));
        builder.function
    });
    let kernel = Kernel { isa, functions: functions.collect() };
    kernel.verify().unwrap_or_else(|error| panic!("{error}"));
    kernel
}

impl Builder {
    pub fn push(&mut self, instr: Instr) {
        self.function.body.push(instr);
    }

    pub fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }

    pub fn set(&mut self, shape: Shape, op: Op) -> Reg {
        let reg = self.function.regs.push(shape);
        self.push(Instr::Set(reg, op));
        reg
    }

    pub fn word(&mut self, value: i64) -> Reg {
        self.set(WORD, Op::Constant(value as u64))
    }

    /// A word of the frame.
    pub fn input(&mut self, position: u32) -> Reg {
        let env = self.set(WORD, Op::Argument(Argument::Env));
        self.load(WORD, at(env, 8 * position))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Reg, b: Reg) -> Reg {
        self.set(self.shape(a), Op::Binary(op, a, b))
    }

    pub fn load(&mut self, shape: Shape, address: Address) -> Reg {
        self.set(shape, Op::Load { element: shape.element().unwrap(), address, mask: None })
    }

    pub fn store(&mut self, address: Address, value: Reg) {
        self.push(Instr::Store { element: self.shape(value).element().unwrap(), address, value, mask: None });
    }

    pub fn hook(&mut self, hook: Hook, arguments: &[Reg]) -> Option<Reg> {
        let result = hook.returns_value().then(|| self.function.regs.push(WORD));
        self.push(Instr::Hook { hook, arguments: arguments.to_vec(), result });
        result
    }

    /// A loop from 0 to `last`.
    pub fn repeat(&mut self, last: Reg, step: i64, fill: impl FnOnce(&mut Builder, Reg)) {
        let counter = self.word(0);
        let start = self.function.body.len();
        fill(self, counter);
        let body = self.function.body.split_off(start);
        self.push(Instr::Loop { counter, last, step, body });
    }
}
