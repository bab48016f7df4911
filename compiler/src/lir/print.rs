//! The text form of the loop IR.

use std::fmt::{self, Display, Formatter};

use nestwise_ir::Type;

use crate::lir::{Address, Function, Instr, Kernel, Op, Reg, Shape};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "kernel {}", lowercase(self.isa))?;
        for (index, function) in self.functions.iter().enumerate() {
            writeln!(f, "function {index}, stack {} {{", function.stack_bytes)?;
            block(f, function, &function.body, 1)?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

fn block(f: &mut Formatter, function: &Function, instrs: &[Instr], depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for instr in instrs {
        write!(f, "{indent}{}", headline(function, instr))?;
        if matches!(instr, Instr::If { .. } | Instr::Loop { .. }) {
            let [first, second] = instr.blocks();
            writeln!(f, " {{")?;
            block(f, function, first, depth + 1)?;
            if !second.is_empty() {
                writeln!(f, "{indent}}} else {{")?;
                block(f, function, second, depth + 1)?;
            }
            write!(f, "{indent}}}")?;
        }
        writeln!(f)?;
    }
    Ok(())
}

/// An instruction without those inside it.
pub(crate) fn headline(function: &Function, instr: &Instr) -> String {
    match instr {
        Instr::Set(reg, op) => match function.regs.get(*reg) {
            Some(&shape) => format!("{reg}: {shape} = {}", operation(op, shape)),
            None => format!("{reg} = {op:?}"),
        },
        Instr::Store { element, address, value, mask } => {
            format!("store {} {address} {value}{}", element.name(), under(*mask))
        }
        Instr::If { cond, .. } => format!("if {cond}"),
        Instr::Loop { counter, last, step, .. } => format!("while {counter} <= {last} step {step}"),
        Instr::Prefetch(address, cache) => format!("prefetch.{} {address}", lowercase(cache)),
        Instr::Hook { hook, arguments, result } => {
            let target = result.map_or(String::new(), |reg| format!("{reg}: i64 = "));
            format!("{target}host.{}({})", lowercase(hook), list(arguments))
        }
        Instr::Return(value) => format!("return {value}"),
    }
}

fn operation(op: &Op, shape: Shape) -> String {
    let name = match op {
        Op::Constant(bits) => {
            return match shape.element() {
                Some(Type::F32) => format!("{:?}", f32::from_bits(*bits as u32)),
                Some(Type::F64) => format!("{:?}", f64::from_bits(*bits)),
                _ => (*bits as i64).to_string(),
            };
        }
        Op::Argument(argument) => return format!("argument {}", lowercase(argument)),
        Op::Function(index) => return format!("function {index}"),
        Op::Lane(vector, lane) => return format!("lane {lane} of {vector}"),
        Op::Load { element, address, mask } => {
            return format!("load {} {address}{}", element.name(), under(*mask));
        }
        Op::Gather { base, offsets, mask } => return format!("gather [{base} + {offsets}]{}", under(*mask)),
        Op::Stack => return "stack".into(),
        Op::Iota => return "iota".into(),
        Op::Unary(op, _) => &lowercase(op),
        Op::Binary(op, ..) => &lowercase(op),
        Op::Packed(op, ..) => &format!("packed {}", lowercase(op)),
        Op::Compare(comparison, ..) => &lowercase(comparison),
        Op::Round(rounding, _) => &format!("round {}", lowercase(rounding)),
        Op::Call(function, _) => &format!("call {}", function.name()),
        Op::Fma { negate_product: false, .. } => "fma",
        Op::Fma { negate_product: true, .. } => "fnma",
        Op::Copy(_) => "copy",
        Op::Sqrt(_) => "sqrt",
        Op::Select(..) => "select",
        Op::Not(_) => "not",
        Op::Convert(_) => "convert",
        Op::Bitcast(_) => "bitcast",
        Op::Broadcast(_) => "broadcast",
        Op::FromLanes(_) => "lanes",
        Op::Shuffle(.., picks) => &format!("shuffle {picks:?}"),
        Op::MaskBits(_) => "bits",
    };
    format!("{name} {}", list(op.operands()))
}

pub(crate) fn lowercase(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn under(mask: Option<Reg>) -> String {
    mask.map_or(String::new(), |mask| format!(" under {mask}"))
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Shape::Scalar(ty) => f.write_str(ty.name()),
            Shape::Vector(ty, lanes) => write!(f, "{}x{lanes}", ty.name()),
            Shape::Mask(lanes) => write!(f, "mask{lanes}"),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "[{}", self.base)?;
        if let Some((index, scale)) = self.index {
            write!(f, " + {index}*{scale}")?;
        }
        if self.offset != 0 {
            write!(f, " {} {}", if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs())?;
        }
        write!(f, "]")
    }
}
