//! Elements in real memory, as the words of a frame would hold them.
#![allow(unsafe_code)]

use std::ops::BitOr;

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

/// Where a guard finds index arrays and tables of rows.
pub(crate) trait Reader {
    fn element(&self, ty: Type, address: u64) -> u64;

    /// The least and the greatest of so many elements, and whether one is less than an earlier one.
    fn survey(&self, ty: Type, first: u64, stride: i64, count: i64) -> Survey {
        survey_each(self, ty, first, stride, count)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Survey {
    pub least: i64,
    pub greatest: i64,
    pub descends: bool,
}

impl Survey {
    pub const EMPTY: Survey = Survey { least: i64::MAX, greatest: i64::MIN, descends: false };

    pub fn followed_by(self, next: Survey) -> Survey {
        Survey {
            least: self.least.min(next.least),
            greatest: self.greatest.max(next.greatest),
            descends: self.descends | next.descends | (next.least < self.greatest),
        }
    }
}

fn survey_each(reader: &(impl Reader + ?Sized), ty: Type, first: u64, stride: i64, count: i64) -> Survey {
    let values = (0..count).map(|at| reader.element(ty, first.wrapping_add_signed(at * stride)) as i64);
    let surveys = values.map(|value| Survey { least: value, greatest: value, descends: false });
    surveys.fold(Survey::EMPTY, Survey::followed_by)
}

impl<F: Fn(Type, u64) -> u64> Reader for F {
    fn element(&self, ty: Type, address: u64) -> u64 {
        self(ty, address)
    }
}

pub(crate) struct OwnMemory(());

impl OwnMemory {
    /// # Safety
    /// All that it is asked for must be readable.
    pub unsafe fn new() -> OwnMemory {
        OwnMemory(())
    }
}

impl Reader for OwnMemory {
    #[inline]
    fn element(&self, ty: Type, address: u64) -> u64 {
        // SAFETY: `new` was promised this.
        unsafe { load(ty, address) }
    }

    /// The usual index arrays are taken in vectors.
    fn survey(&self, ty: Type, first: u64, stride: i64, count: i64) -> Survey {
        match (ty, stride, count) {
            (Type::I32, 4, 1..) => self.survey_neighbours::<i32>(first, count as usize),
            (Type::U8, 1, 1..) => self.survey_neighbours::<u8>(first, count as usize),
            _ => survey_each(self, ty, first, stride, count),
        }
    }
}

impl OwnMemory {
    fn survey_neighbours<T>(&self, first: u64, count: usize) -> Survey
    where
        T: Copy + Ord + From<bool> + Into<i64> + BitOr<Output = T>,
    {
        // SAFETY: `new` was promised this.
        let at = |index: usize| unsafe { (first as *const T).add(index).read_unaligned() };
        let (mut least, mut greatest, mut descents) = (at(0), at(0), T::from(false));
        for index in 1..count {
            (least, greatest) = (least.min(at(index)), greatest.max(at(index)));
            descents = descents | T::from(at(index) < at(index - 1));
        }
        Survey { least: least.into(), greatest: greatest.into(), descends: descents != T::from(false) }
    }
}
