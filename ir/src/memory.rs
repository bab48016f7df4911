//! Elements in real memory, as the words of a frame would hold them.
#![allow(unsafe_code)]

use cranelift_entity::EntityRef;

use crate::{Stride, Type};

/// # Safety
/// An element of this type must be readable at `address`, which need not be aligned.
#[inline]
pub unsafe fn load(ty: Type, address: u64) -> u64 {
    // SAFETY: the caller's promise.
    let bits = unsafe {
        match ty.bytes() {
            1 => (address as *const u8).read().into(),
            2 => (address as *const u16).read_unaligned().into(),
            4 => (address as *const u32).read_unaligned().into(),
            _ => (address as *const u64).read_unaligned(),
        }
    };
    if ty.is_float() { bits } else { ty.wrap(bits as i64) as u64 }
}

/// # Safety
/// An element of this type must be writable at `address`, which need not be aligned.
#[inline]
pub unsafe fn store(ty: Type, address: u64, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match ty.bytes() {
            1 => (address as *mut u8).write(value as u8),
            2 => (address as *mut u16).write_unaligned(value as u16),
            4 => (address as *mut u32).write_unaligned(value as u32),
            _ => (address as *mut u64).write_unaligned(value),
        }
    }
}

pub(crate) fn stride_in(frame: &[u64], stride: Stride) -> i64 {
    match stride {
        Stride::Constant(bytes) => bytes,
        Stride::Param(param) => frame[param.index()] as i64,
    }
}
