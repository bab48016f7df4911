//! The values of numbers and character constants.

use nestwise_ir::Type as Number;

use super::ast::ExprKind;
use super::types::Type;

pub fn number(text: &str) -> Option<(ExprKind<'static>, Type<'static>)> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    let hexadecimal = text.strip_prefix("0x");
    if !text.contains('.') && !text.contains(if hexadecimal.is_some() { 'p' } else { 'e' }) {
        return integer(&text);
    }
    let is_imaginary = text.contains(['i', 'j']);
    let text = text.replacen(['i', 'j'], "", 1);
    let (digits, ty) = text.strip_suffix('f').map_or((&*text, Number::F64), |digits| (digits, Number::F32));
    let value = match (digits.strip_prefix("0x"), ty) {
        (Some(digits), Number::F32) => f64::from(hexadecimal_float(digits)? as f32),
        (Some(digits), _) => hexadecimal_float(digits)?,
        (None, Number::F32) => f64::from(digits.parse::<f32>().ok()?),
        (None, _) => digits.parse().ok()?,
    };
    Some((ExprKind::Float(value), if is_imaginary { Type::Complex(ty) } else { Type::Number(ty) }))
}

fn integer(text: &str) -> Option<(ExprKind<'static>, Type<'static>)> {
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let (unsigned, long) = (suffix.contains('u'), suffix.contains('l'));
    let ty = [Number::I32, Number::U32, Number::I64, Number::U64].into_iter().find(|ty| {
        let bits = 8 * ty.bytes() - u32::from(!ty.is_unsigned());
        let allowed = if ty.is_unsigned() { unsigned || radix != 10 } else { !unsigned };
        allowed && (ty.bytes() == 8 || !long) && u128::from(value) < 1 << bits
    })?;
    Some((ExprKind::Integer(value as i64), Type::Number(ty)))
}

/// Only those that are exact and normal as a `double`.
fn hexadecimal_float(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let bits = u64::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|bits| *bits < 1 << 53)?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    (-1022..970).contains(&exponent).then(|| bits as f64 * f64::from_bits(((exponent + 1023) as u64) << 52))
}

/// Only plain ASCII ones, whose value does not depend on the signedness of `char`.
pub fn character(text: &str) -> Option<i64> {
    let inside = text.strip_prefix('\'')?.strip_suffix('\'')?;
    let value = match *inside.as_bytes() {
        [b'\\', b'x', ..] => u8::from_str_radix(&inside[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&inside[1..], 8).ok()?,
        [b'\\', b'n'] => b'\n',
        [b'\\', b't'] => b'\t',
        [b'\\', b'r'] => b'\r',
        [b'\\', byte @ (b'\\' | b'\'' | b'"')] | [byte] => byte,
        _ => return None,
    };
    value.is_ascii().then_some(i64::from(value))
}
