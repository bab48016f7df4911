//! What each operation computes, on values held as the words of a frame.
//!
//! Where C leaves the result undefined, shift counts are masked and conversions saturate.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::mem::transmute;
use std::sync::LazyLock;

use libloading::Library;

use crate::{BinaryOp, Comparison, MathFunction, Type, UnaryOp};

pub fn unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    let sign = 1 << (8 * ty.bytes() - 1);
    match (op, ty.is_float()) {
        (UnaryOp::Neg, true) => a ^ sign,
        (UnaryOp::Abs, true) => a & !sign,
        (UnaryOp::Neg, false) => ty.wrap((a as i64).wrapping_neg()) as u64,
        (UnaryOp::Abs, false) => ty.wrap((a as i64).wrapping_abs()) as u64,
    }
}

/// Panics on an integer division by zero.
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    macro_rules! in_floats {
        ($a:expr, $b:expr) => {
            match op {
                BinaryOp::Add => $a + $b,
                BinaryOp::Sub => $a - $b,
                BinaryOp::Mul => $a * $b,
                BinaryOp::Div => $a / $b,
                _ => unreachable!("{op} of floats does not verify"),
            }
        };
    }
    match (op, ty) {
        (BinaryOp::Min, _) if compare(Comparison::Lt, ty, a, b) => a,
        (BinaryOp::Max, _) if compare(Comparison::Gt, ty, a, b) => a,
        (BinaryOp::Min | BinaryOp::Max, _) => b,
        (_, Type::F32) => in_floats!(single(a), single(b)).to_bits().into(),
        (_, Type::F64) => in_floats!(f64::from_bits(a), f64::from_bits(b)).to_bits(),
        _ => ty.wrap(in_integers(op, ty, a, b) as i64) as u64,
    }
}

fn in_integers(op: BinaryOp, ty: Type, a: u64, b: u64) -> i128 {
    let count = b as u32 & (8 * ty.bytes() - 1);
    let (a, b) = (integer(ty, a), integer(ty, b));
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a / b,
        BinaryOp::Rem => a % b,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
    }
}

/// `ty` is the type of the operands.
pub fn compare(comparison: Comparison, ty: Type, a: u64, b: u64) -> bool {
    let order = match ty.is_float() {
        true => double(ty, a).partial_cmp(&double(ty, b)),
        false => Some(integer(ty, a).cmp(&integer(ty, b))),
    };
    match comparison {
        Comparison::Eq => order.is_some_and(Ordering::is_eq),
        Comparison::Ne => !order.is_some_and(Ordering::is_eq),
        Comparison::Lt => order.is_some_and(Ordering::is_lt),
        Comparison::Le => order.is_some_and(Ordering::is_le),
        Comparison::Gt => order.is_some_and(Ordering::is_gt),
        Comparison::Ge => order.is_some_and(Ordering::is_ge),
    }
}

pub fn convert(from: Type, to: Type, a: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Type::F32) => (double(from, a) as f32).to_bits().into(),
        (true, Type::F64) => double(from, a).to_bits(),
        (true, _) => to.wrap(double(from, a) as i128 as i64) as u64,
        (false, Type::F32) => (integer(from, a) as f32).to_bits().into(),
        (false, Type::F64) => (integer(from, a) as f64).to_bits(),
        (false, _) => to.wrap(a as i64) as u64,
    }
}

pub fn call(function: MathFunction, ty: Type, arguments: &[u64]) -> u64 {
    assert_eq!(arguments.len(), function.arity(), "arguments of {}", function.name());
    let address = function.address(ty);
    macro_rules! apply {
        ($t:ty, $decode:expr) => {
            // SAFETY: the library's function takes `arity` arguments of this type, and returns one.
            unsafe {
                match *arguments {
                    [a] => transmute::<usize, extern "C" fn($t) -> $t>(address)($decode(a)),
                    [a, b] => {
                        transmute::<usize, extern "C" fn($t, $t) -> $t>(address)($decode(a), $decode(b))
                    }
                    _ => {
                        let [a, b, c] = [0, 1, 2].map(|position| $decode(arguments[position]));
                        transmute::<usize, extern "C" fn($t, $t, $t) -> $t>(address)(a, b, c)
                    }
                }
            }
        };
    }
    if ty == Type::F32 { apply!(f32, single).to_bits().into() } else { apply!(f64, f64::from_bits).to_bits() }
}

impl MathFunction {
    /// Where the C library has this function. Linking by name could pick Rust's own `cbrt`, `sqrt` or
    /// `fmod`, which round differently or leave `errno` alone.
    pub fn address(self, ty: Type) -> usize {
        static LIBRARY: LazyLock<(Vec<[usize; 2]>, Library)> = LazyLock::new(|| {
            let name = if cfg!(target_os = "macos") { "libm.dylib" } else { "libm.so.6" };
            // SAFETY: the C math library is harmless to load.
            let library = unsafe { Library::new(name) }.expect("the C math library loads");
            // SAFETY: only the address is taken, and the library is never unloaded.
            let find =
                |symbol: String| *unsafe { library.get::<usize>(symbol.as_bytes()) }.expect("it is C99");
            let both = |function: &MathFunction| [Type::F64, Type::F32].map(|ty| find(function.symbol(ty)));
            (MathFunction::ALL.iter().map(both).collect(), library)
        });
        LIBRARY.0[self as usize][usize::from(ty == Type::F32)]
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { single(bits).into() } else { f64::from_bits(bits) }
}

fn integer(ty: Type, bits: u64) -> i128 {
    if ty.is_unsigned() { bits.into() } else { (bits as i64).into() }
}
