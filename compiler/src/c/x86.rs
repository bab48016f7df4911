//! The operations that are printed as one x86 instruction in an `asm` statement.

use nestwise_ir::{BinaryOp, Type, UnaryOp};

use super::function::{Printer, signed};
use crate::lir::{Address, Op, PackedOp, Reg, Shape};
use crate::lir_print::{list, lowercase};
use crate::wide::condition::{float_predicate, integer_predicate, rounding_mode};
use crate::wide::packed;
use crate::wide::shuffle::Words;
use crate::{Architecture, Isa};

impl Printer<'_> {
    pub fn x86_set(&mut self, result: Reg, op: &Op) -> Option<String> {
        match self.isa {
            Isa::Baseline if self.unit.architecture == Architecture::X86_64 => self.sse_set(result, op),
            Isa::Baseline => None,
            Isa::Avx2 => self.avx2_set(result, op).or_else(|| self.avx_set(result, op)),
            Isa::Avx512 => self.avx512_set(result, op).or_else(|| self.avx_set(result, op)),
        }
    }

    pub fn x86_store(
        &mut self,
        element: Type,
        address: Address,
        value: Reg,
        mask: Option<Reg>,
    ) -> Option<String> {
        let Shape::Vector(ty, lanes) = self.shape(value) else { return None };
        let place = self.memory(element, lanes, address);
        let packed = packed_like(ty);
        Some(match (self.isa, mask) {
            (Isa::Avx512, Some(mask)) => asm(
                &format!("vmovu{packed} %0%{{%2%}}, %1"),
                [of("+m", place)],
                [of("v", value), of("Yk", mask)],
            ),
            (Isa::Avx512, None) if element.bytes() < ty.bytes() => asm(
                &format!("vpmov{}{} %0, %1", size(ty), size(element)),
                [of("=m", place)],
                [of("v", value)],
            ),
            (Isa::Avx2, Some(mask)) => {
                let inputs = [of("x", self.mask_for(mask, ty)), of("x", value)];
                asm(&format!("vmaskmov{packed} %0, %1, %2"), [of("+m", place)], inputs)
            }
            _ => return None,
        })
    }

    fn sse_set(&mut self, result: Reg, op: &Op) -> Option<String> {
        let shape = self.shape(result);
        let suffix = float_suffix(shape)?;
        Some(match *op {
            Op::Binary(BinaryOp::Mul, a, b) => product(result, a, b, "x", shape),
            _ if is_half_register(shape) => return None,
            Op::Sqrt(a) => asm(&format!("sqrt{suffix} %0, %0"), [of("=x", result)], [of("0", a)]),
            Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) => asm(
                &format!("{}{suffix} %0, %2", lowercase(op)),
                [of("=x", result)],
                [of("0", a), of("x", b)],
            ),
            _ => return None,
        })
    }

    /// What AVX2 and AVX-512 spell alike.
    fn avx_set(&mut self, result: Reg, op: &Op) -> Option<String> {
        let shape = self.shape(result);
        let (ty, lanes) = (shape.element()?, shape.lane_count());
        let evex = self.isa == Isa::Avx512;
        let class = if evex { "v" } else { "x" };
        let simple = |instruction: &str, sources: &[Reg]| {
            asm(instruction, [of(&format!("={class}"), result)], sources.iter().map(|reg| of(class, reg)))
        };
        if let &Op::Shuffle(a, b, ref picks) = op {
            return Some(self.shuffle(result, [a, b], &Words::of(ty, picks)));
        }
        if let (&Op::Convert(a), 2..) = (op, lanes) {
            return Some(simple(
                &format!("{} %0, %1", conversion(self.shape(a).element()?, ty, evex)?),
                &[a],
            ));
        }
        if let Some(suffix) = float_suffix(shape) {
            let source = if lanes == 1 { "%1, %1" } else { "%1" };
            return Some(match *op {
                Op::Binary(BinaryOp::Mul, a, b) => product(result, a, b, class, shape),
                Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) => {
                    simple(&format!("v{}{suffix} %0, %1, %2", lowercase(op)), &[a, b])
                }
                Op::Fma { a, b, c, negate_product } => {
                    let name = if negate_product { "vfnmadd231" } else { "vfmadd231" };
                    let inputs = [of(class, a), of(class, b), of("0", c)];
                    asm(&format!("{name}{suffix} %0, %1, %2"), [of(&format!("={class}"), result)], inputs)
                }
                Op::Sqrt(a) => simple(&format!("vsqrt{suffix} %0, {source}"), &[a]),
                Op::Round(rounding, a) => {
                    let name = if evex { "vrndscale" } else { "vround" };
                    simple(&format!("{name}{suffix} %0, {source}, ${}", rounding_mode(rounding)), &[a])
                }
                _ => return None,
            });
        }
        let has_size = ty.bytes() == 4 || evex;
        Some(match *op {
            _ if lanes == 1 => return None,
            Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) if has_size => {
                let sign = if ty.is_unsigned() { 'u' } else { 's' };
                simple(&format!("vp{}{sign}{} %0, %1, %2", lowercase(op), size(ty)), &[a, b])
            }
            Op::Packed(op @ PackedOp::Shr { count, .. }, a, _) => {
                simple(&format!("{} %0, %1, ${count}", lowercase(packed::mnemonic(op))), &[a])
            }
            Op::Packed(op, a, b) => {
                simple(&format!("{} %0, %1, %2", lowercase(packed::mnemonic(op))), &[a, b])
            }
            Op::Unary(UnaryOp::Abs, a) if has_size => simple(&format!("vpabs{} %0, %1", size(ty)), &[a]),
            Op::Load { element, address, mask: None } => {
                let instruction = format!("{} %0, %1", conversion(element, ty, evex)?);
                let place = self.memory(element, lanes, address);
                asm(&instruction, [of(&format!("={class}"), result)], [of("m", place)])
            }
            _ => return None,
        })
    }

    fn avx2_set(&mut self, result: Reg, op: &Op) -> Option<String> {
        if let Op::MaskBits(mask) = *op {
            let packed = packed_like(self.lane_type(self.shape(mask)));
            return Some(asm(&format!("vmovmsk{packed} %0, %1"), [of("=r", result)], [of("x", mask)]));
        }
        let Shape::Vector(ty, lanes) = self.shape(result) else { return None };
        let packed = packed_like(ty);
        Some(match *op {
            Op::Select(mask, a, b) => {
                let inputs = [of("x", b), of("x", a), of("x", self.mask_for(mask, ty))];
                asm(&format!("vblendv{packed} %0, %1, %2, %3"), [of("=x", result)], inputs)
            }
            Op::Load { element, address, mask: Some(mask) } => {
                let inputs =
                    [of("x", self.mask_for(mask, ty)), of("m", self.memory(element, lanes, address))];
                asm(&format!("vmaskmov{packed} %0, %1, %2"), [of("=x", result)], inputs)
            }
            Op::Gather { base, offsets, mask } => {
                let mask_type = self.unit.type_name(signed(ty.bytes()), lanes);
                let mask = mask.map_or(format!("~({mask_type}){{0}}"), |mask| self.mask_for(mask, ty));
                self.gather(result, base, offsets, &format!("{mask_type} pending = {mask}"))
            }
            _ => return None,
        })
    }

    fn avx512_set(&mut self, result: Reg, op: &Op) -> Option<String> {
        let shape = self.shape(result);
        let mask_size = |shape: Shape| if shape.lane_count() == 8 { 'b' } else { 'w' };
        Some(match (shape, op) {
            (_, &Op::MaskBits(mask)) => asm(
                &format!("kmov{} %0, %1", mask_size(self.shape(mask))),
                [of("=r", result)],
                [of("k", mask)],
            ),
            // The one builtin that both compilers keep. It leaves them the choice of form and memory operand.
            (Shape::Vector(ty, lanes), &Op::Fma { a, b, c, negate_product }) if ty.bytes() * lanes == 64 => {
                let (sign, current_rounding) = (if negate_product { "-" } else { "" }, 4);
                let builtin = format!("__builtin_ia32_vfmadd{}512_mask", packed_like(ty));
                format!("{result} = {builtin}({sign}{a}, {b}, {c}, -1, {current_rounding});")
            }
            (Shape::Mask(_), &Op::Not(a)) => asm("knotw %0, %1", [of("=k", result)], [of("k", a)]),
            (Shape::Mask(_), &Op::Binary(op, a, b)) => {
                asm(&format!("k{}w %0, %1, %2", lowercase(op)), [of("=k", result)], [of("k", a), of("k", b)])
            }
            (Shape::Mask(_), &Op::Compare(comparison, a, b)) => {
                let ty = self.shape(a).element()?;
                let instruction = if ty.is_float() {
                    format!("vcmp{} %0, %1, %2, ${}", packed_like(ty), float_predicate(comparison))
                } else {
                    let sign = if ty.is_unsigned() { "u" } else { "" };
                    format!("vpcmp{sign}{} %0, %1, %2, ${}", size(ty), integer_predicate(comparison))
                };
                asm(&instruction, [of("=k", result)], [of("v", a), of("v", b)])
            }
            (Shape::Vector(ty, _), &Op::Select(mask, a, b)) => {
                let instruction = format!("vblendm{} %0%{{%3%}}, %1, %2", packed_like(ty));
                asm(&instruction, [of("=v", result)], [of("v", b), of("v", a), of("Yk", mask)])
            }
            (Shape::Vector(ty, lanes), &Op::Load { element, address, mask: Some(mask) }) => {
                let inputs = [of("m", self.memory(element, lanes, address)), of("Yk", mask)];
                asm(&format!("vmovu{} %0%{{%2%}}%{{z%}}, %1", packed_like(ty)), [of("=v", result)], inputs)
            }
            (_, &Op::Gather { base, offsets, mask }) => {
                let mask = mask.map_or("0xffff".into(), |mask| mask.to_string());
                self.gather(result, base, offsets, &format!("unsigned short pending = {mask}"))
            }
            _ => return None,
        })
    }

    fn shuffle(&mut self, result: Reg, [a, b]: [Reg; 2], words: &Words) -> String {
        let count = words.picks.len() as u32;
        let picks = format!("({}){{{}}}", self.unit.type_name(Type::I32, count), list(&words.picks));
        if self.isa == Isa::Avx512 {
            return asm("vpermt2ps %0, %1, %2", [of("=v", result)], [of("v", picks), of("v", b), of("0", a)]);
        }
        let instruction = if count == 8 { "vpermps %0, %2, %1" } else { "vpermilps %0, %1, %2" };
        let [first, second] = [("first", a), ("second", b)]
            .map(|(name, source)| asm(instruction, [of("=x", name)], [of("x", source), of("x", &picks)]));
        let blend = format!("vblendps %0, %1, %2, ${}", words.blend());
        let blend = asm(&blend, [of("=x", result)], [of("x", "first"), of("x", "second")]);
        format!("{{ {} first, second; {first} {second} {blend} }}", self.shape_type(self.shape(result)))
    }

    /// The instruction clears its mask, so `pending` declares a copy. Unless it is volatile, gcc moves it
    /// out of a loop that stores to what it reads, in spite of the clobber.
    fn gather(&mut self, result: Reg, base: Reg, offsets: Reg, pending: &str) -> String {
        let (index, ty) = (self.lane_type(self.shape(offsets)), self.lane_type(self.shape(result)));
        let name = format!("vgather{}{}", size(index), packed_like(ty));
        let (att, intel, class, mask_class) = match self.isa {
            Isa::Avx512 => ("(%2,%3), %0%{%1%}", "%0%{%1%}, [%2+%3]", "v", "Yk"),
            _ => ("%1, (%2,%3), %0", "%0, [%2+%3], %1", "x", "&x"),
        };
        let vector = self.shape_type(self.shape(result));
        format!(
            "{{ {vector} gathered = {{0}}; {pending}; __asm__ __volatile__(\"{name} {{{att}|{intel}}}\" \
             : \"+&{class}\"(gathered), \"+{mask_class}\"(pending) : \"r\"({base}), \"{class}\"({offsets}) \
             : \"memory\"); {result} = gathered; }}"
        )
    }
}

/// Under `-ffp-contract=fast` clang fuses in spite of its pragma; it cannot see through an empty `asm`.
fn product(result: Reg, a: Reg, b: Reg, class: &str, shape: Shape) -> String {
    let hidden =
        if is_half_register(shape) { format!("*(nestwise_half *)&{result}") } else { result.to_string() };
    format!("{result} = {a} * {b}; __asm__(\"\" : \"+{class}\"({hidden}));")
}

fn is_half_register(shape: Shape) -> bool {
    shape == Shape::Vector(Type::F32, 2)
}

/// `instruction` has its destination first. It is printed both ways, since `-masm` is the user's to choose.
fn asm(instruction: &str, outputs: [String; 1], inputs: impl IntoIterator<Item = String>) -> String {
    let (name, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
    let (att, intel) = (list(operands.rsplit(", ")), operands.replace('$', ""));
    format!("__asm__(\"{name} {{{att}|{intel}}}\" : {} : {});", outputs[0], list(inputs))
}

fn of(constraint: &str, value: impl std::fmt::Display) -> String {
    format!("\"{constraint}\"({value})")
}

fn conversion(from: Type, to: Type, evex: bool) -> Option<String> {
    Some(match (from, to) {
        (Type::F32, Type::F64) => "vcvtps2pd".into(),
        (Type::F64, Type::F32) => "vcvtpd2ps".into(),
        (Type::I32, Type::F32 | Type::F64) => format!("vcvtdq2{}", packed_like(to)),
        (Type::F32 | Type::F64, Type::I32) => format!("vcvtt{}2dq", packed_like(from)),
        _ if from.bytes() < to.bytes() => {
            format!("vpmov{}x{}{}", if from.is_unsigned() { 'z' } else { 's' }, size(from), size(to))
        }
        _ if from.bytes() > to.bytes() && evex => "vpmovqd".into(),
        _ => return None,
    })
}

fn float_suffix(shape: Shape) -> Option<&'static str> {
    match shape {
        Shape::Scalar(Type::F32) => Some("ss"),
        Shape::Scalar(Type::F64) => Some("sd"),
        Shape::Vector(ty, _) if ty.is_float() => Some(packed_like(ty)),
        _ => None,
    }
}

fn packed_like(ty: Type) -> &'static str {
    if ty.bytes() == 4 { "ps" } else { "pd" }
}

fn size(ty: Type) -> char {
    ['b', 'w', 'd', 'q'][ty.bytes().ilog2() as usize]
}
