//! Prints each operation in portable GNU C, unless the processor has an instruction that this would miss.

use nestwise_ir::{BinaryOp, MathFunction, Type, UnaryOp};

use super::function::{Printer, signed};
use super::literal;
use crate::Isa;
use crate::lir::{Address, Op, Reg, Shape};
use crate::lir_print::{list, lowercase};

impl Printer<'_> {
    pub fn set(&mut self, result: Reg, op: &Op) {
        let statement = self.x86_set(result, op).unwrap_or_else(|| {
            let value = self.expression(self.shape(result), op);
            format!("{result} = {value};")
        });
        self.line(statement);
    }

    pub fn store(&mut self, element: Type, address: Address, value: Reg, mask: Option<Reg>) {
        let shape = self.shape(value);
        let lanes = shape.lane_count();
        if let Some(statement) = self.x86_store(element, address, value, mask) {
            self.line(statement);
        } else if let Some(mask) = mask {
            for lane in 0..lanes {
                let place = self.memory(element, 1, address.of_lane(element, lane));
                self.line(format!("if ({mask}[{lane}]) {place} = {value}[{lane}];"));
            }
        } else {
            let place = self.memory(element, lanes, address);
            let value = self.convert(value.to_string(), self.lane_type(shape), element, lanes);
            self.line(format!("{place} = {value};"));
        }
    }

    fn expression(&mut self, shape: Shape, op: &Op) -> String {
        let (ty, lanes, name) = (self.lane_type(shape), shape.lane_count(), self.shape_type(shape));
        let by_lane = |value: &dyn Fn(u32) -> String| match lanes {
            1 => value(0),
            _ => format!("({name}){{{}}}", list((0..lanes).map(value))),
        };
        let lane = |reg: Reg, lane: u32| if lanes == 1 { reg.to_string() } else { format!("{reg}[{lane}]") };
        let call =
            |function: MathFunction, arguments| format!("__builtin_{}({arguments})", function.symbol(ty));
        let masked = |mask: Option<Reg>, n: u32, value: &str| match mask {
            Some(mask) => format!("{mask}[{n}] ? {value} : 0"),
            None => value.to_owned(),
        };
        match *op {
            Op::Constant(bits) if ty.is_float() => self.bitcast(literal(bits as i64), signed(ty.bytes()), ty),
            Op::Constant(bits) => literal(bits as i64),
            Op::Argument(argument) => lowercase(argument),
            Op::Stack => "(long)stack".into(),
            Op::Function(index) => format!("(long){}_{index}", self.kernel),
            Op::Copy(a) => a.to_string(),
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Packed(..) => unreachable!("only x86 with AVX2 has it"),
            Op::Fma { a, b, c, negate_product } => {
                let sign = if negate_product { "-" } else { "" };
                by_lane(&|n| {
                    call(MathFunction::Fma, format!("{sign}{}", list([a, b, c].map(|reg| lane(reg, n)))))
                })
            }
            // The test keeps the library from setting `errno`.
            Op::Sqrt(a) => by_lane(&|n| {
                format!(
                    "__builtin_isless({}, 0) ? __builtin_nanf(\"\") : {}",
                    lane(a, n),
                    call(MathFunction::Sqrt, lane(a, n))
                )
            }),
            Op::Round(rounding, a) => by_lane(&|n| call(rounding.function(), lane(a, n))),
            Op::Call(function, ref arguments) => call(function, list(arguments)),
            // Without SSE4, gcc 12 crashes on some logic over whole comparisons of two wide lanes.
            Op::Compare(comparison, a, b) if lanes == 2 && self.isa == Isa::Baseline => {
                by_lane(&|n| format!("-({a}[{n}] {} {b}[{n}])", comparison.in_c()))
            }
            Op::Compare(comparison, a, b) => {
                let bytes = self.lane_type(self.shape(a)).bytes();
                let holds = format!("({a} {} {b})", comparison.in_c());
                format!("({name}){}", self.convert(holds, signed(bytes), ty, lanes))
            }
            Op::Select(cond, a, b) if lanes == 1 => format!("{cond} ? {a} : {b}"),
            Op::Select(mask, a, b) => {
                let mask = self.mask_for(mask, ty);
                self.blend(&mask, a, b)
            }
            Op::Not(mask) => format!("~{mask}"),
            Op::Convert(a) => self.convert(a.to_string(), self.lane_type(self.shape(a)), ty, lanes),
            Op::Bitcast(a) if lanes == 1 => self.bitcast(a.to_string(), self.lane_type(self.shape(a)), ty),
            Op::Bitcast(a) => format!("({name}){a}"),
            Op::Broadcast(a) => by_lane(&|_| a.to_string()),
            Op::Iota => by_lane(&|n| n.to_string()),
            Op::FromLanes(ref scalars) => by_lane(&|n| scalars[n as usize].to_string()),
            Op::Lane(a, n) => format!("{a}[{n}]"),
            Op::Shuffle(a, b, ref picks) => by_lane(&|n| {
                let pick = u32::from(picks[n as usize]);
                lane(if pick < lanes { a } else { b }, pick % lanes)
            }),
            Op::MaskBits(mask) => {
                let bits = (0..self.shape(mask).lane_count()).map(|n| format!("({mask}[{n}] & {})", 1 << n));
                bits.collect::<Vec<_>>().join(" | ")
            }
            Op::Load { element, address, mask: None } => {
                let place = self.memory(element, lanes, address);
                self.convert(place, element, ty, lanes)
            }
            Op::Load { element, address, mask } => {
                let places: Vec<_> =
                    (0..lanes).map(|n| self.memory(element, 1, address.of_lane(element, n))).collect();
                by_lane(&|n| masked(mask, n, &places[n as usize]))
            }
            Op::Gather { base, offsets, mask } => {
                let element = self.unit.type_name(ty, 1);
                by_lane(&|n| masked(mask, n, &format!("*({element}_u *)({base} + {offsets}[{n}])")))
            }
        }
    }

    fn unary(&mut self, op: UnaryOp, a: Reg) -> String {
        let shape = self.shape(a);
        let (ty, name, bits) = (self.lane_type(shape), self.shape_type(shape), self.unsigned_type(shape));
        let top = 8 * ty.bytes() - 1;
        match (op, shape) {
            (UnaryOp::Neg, _) if ty.is_float() => format!("-{a}"),
            (UnaryOp::Neg, _) => format!("({name})-({bits}){a}"),
            (UnaryOp::Abs, Shape::Scalar(Type::F32)) => format!("__builtin_fabsf({a})"),
            (UnaryOp::Abs, Shape::Scalar(Type::F64)) => format!("__builtin_fabs({a})"),
            (UnaryOp::Abs, _) if ty.is_float() => format!("({name})(({bits}){a} & {}U)", (1u64 << top) - 1),
            (UnaryOp::Abs, _) => format!("({name})(({bits})({a} ^ {a} >> {top}) - ({bits})({a} >> {top}))"),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Reg, b: Reg) -> String {
        let shape = self.shape(a);
        let (ty, name, bits) = (self.lane_type(shape), self.shape_type(shape), self.unsigned_type(shape));
        let operator = match op {
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Mul => "*",
            BinaryOp::Div => "/",
            BinaryOp::Rem => "%",
            BinaryOp::And => "&",
            BinaryOp::Or => "|",
            BinaryOp::Xor => "^",
            BinaryOp::Shl => "<<",
            BinaryOp::Shr => ">>",
            BinaryOp::Min => "<",
            BinaryOp::Max => ">",
        };
        let plain = format!("{a} {operator} {b}");
        let count = format!("({b} & {})", 8 * ty.bytes() - 1);
        match op {
            BinaryOp::Min | BinaryOp::Max if shape.lane_count() == 1 => format!("{plain} ? {a} : {b}"),
            BinaryOp::Min | BinaryOp::Max => self.blend(&format!("({plain})"), a, b),
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul if !ty.is_float() => {
                format!("({name})(({bits}){a} {operator} ({bits}){b})")
            }
            BinaryOp::Shl => format!("({name})(({bits}){a} << ({bits}){count})"),
            BinaryOp::Shr => format!("{a} >> {count}"),
            _ => plain,
        }
    }

    fn blend(&mut self, mask: &str, a: Reg, b: Reg) -> String {
        let (name, bits) = (self.shape_type(self.shape(a)), self.unsigned_type(self.shape(a)));
        format!("({name})(({bits}){mask} & ({bits}){a} | ~({bits}){mask} & ({bits}){b})")
    }

    /// A mask in a vector register, with lanes as wide as `ty`.
    pub fn mask_for(&mut self, mask: Reg, ty: Type) -> String {
        let shape = self.shape(mask);
        self.convert(mask.to_string(), self.lane_type(shape), signed(ty.bytes()), shape.lane_count())
    }

    fn convert(&mut self, value: String, from: Type, to: Type, lanes: u32) -> String {
        let name = self.unit.type_name(to, lanes);
        match lanes {
            _ if from == to => value,
            // AVX-512 would saturate a number out of range, where programs count on it to wrap as on other x86.
            1 if from.is_float() && to.is_unsigned() && self.isa == Isa::Avx512 => {
                let wrapped = format!("({name})({}){value}", self.unit.type_name(Type::I64, 1));
                match to {
                    Type::U64 => format!("({value} >= {}.0f ? ({name}){value} : {wrapped})", 1u64 << 63),
                    _ => wrapped,
                }
            }
            1 => format!("({name}){value}"),
            _ => format!("__builtin_convertvector({value}, {name})"),
        }
    }

    fn bitcast(&mut self, value: String, from: Type, to: Type) -> String {
        let (from, to) = (self.unit.type_name(from, 1), self.unit.type_name(to, 1));
        format!("((union {{ {from} from; {to} to; }}){{{value}}}).to")
    }

    /// Signed integers wrap only by way of this type.
    fn unsigned_type(&mut self, shape: Shape) -> String {
        let ty = if self.lane_type(shape).bytes() == 4 { Type::U32 } else { Type::U64 };
        self.unit.type_name(ty, shape.lane_count())
    }
}
