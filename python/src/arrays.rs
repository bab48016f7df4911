//! NumPy's arrays: their layouts, and copies of boxes in them.
#![allow(unsafe_code)]

use std::cmp::Reverse;
use std::ops::Range;

use nestwise_ir::Dimension;
use numpy::npyffi::{NPY_ARRAY_ALIGNED, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;

const MOST_AXES: usize = 8;

/// An array as it was when the call began. Another thread may reshape it once the GIL is released.
pub struct Header {
    pub address: u64,
    pub shape: SmallVec<[usize; 4]>,
    pub strides: SmallVec<[isize; 4]>,
    pub item_bytes: usize,
    flags: i32,
    type_number: i32,
}

impl Header {
    /// Nothing unless it is a plain array in this machine's byte order.
    pub fn of(value: &Bound<PyAny>) -> Option<Header> {
        let array = value.cast_exact::<PyUntypedArray>().ok()?;
        let dtype = array.dtype();
        // SAFETY: it is a live array, and this thread has the GIL.
        let fields = unsafe { &(*array.as_array_ptr()).fields };
        (dtype.is_native_byteorder() != Some(false)).then(|| Header {
            address: fields.data as u64,
            shape: SmallVec::from_slice(array.shape()),
            strides: SmallVec::from_slice(array.strides()),
            item_bytes: dtype.itemsize(),
            flags: fields.flags,
            type_number: dtype.num(),
        })
    }

    /// Its axes, the longest stride first, and how many of the last leave no gaps. Axes of one element come first.
    pub fn stride_order(&self) -> Option<(SmallVec<[usize; MOST_AXES]>, usize)> {
        let rank = self.shape.len();
        if !(1..=MOST_AXES).contains(&rank) || self.shape.contains(&0) || self.flags & NPY_ARRAY_ALIGNED == 0
        {
            return None;
        }
        let mut axes: SmallVec<[usize; MOST_AXES]> = (0..rank).collect();
        let reach = |axis: usize| if self.shape[axis] == 1 { 0 } else { self.strides[axis].unsigned_abs() };
        axes.sort_by_key(|&axis| (reach(axis) != 0, Reverse(reach(axis))));
        let mut covered = self.item_bytes as isize;
        let is_dense = |&&axis: &&usize| {
            let follows = self.shape[axis] == 1 || self.strides[axis] == covered;
            covered = covered.saturating_mul(self.shape[axis] as isize);
            follows
        };
        let dense = axes.iter().rev().take_while(is_dense).count();
        Some((axes, dense))
    }

    /// Equal for arrays that the same code serves, apart from their lengths. 0 if none does.
    pub fn layout(&self) -> u64 {
        let Some((axes, dense)) = self.stride_order() else { return 0 };
        let order = axes
            .iter()
            .fold(1, |code, &axis| code << 4 | (axis << 1) as u64 | u64::from(self.shape[axis] == 1));
        let is_writable = u64::from(self.flags & NPY_ARRAY_WRITEABLE != 0);
        ((order << 4 | dense as u64) << 1 | is_writable) << 16 | u64::from(self.type_number as u16)
    }

    /// All of its elements.
    pub fn whole(&self) -> Patch {
        let side = |(&length, &stride): (&usize, &isize)| Dimension {
            least: 0,
            greatest: length as i64 - 1,
            stride: stride as i64,
        };
        self.patch(self.shape.iter().zip(&self.strides).map(side).collect())
    }

    /// The box, if it lies inside. `axes` has the array's own number for each of its sides.
    pub fn part(&self, axes: &[usize], sides: &[Dimension]) -> Option<Patch> {
        let fits = |(&axis, side): (&usize, &Dimension)| {
            let length = self.shape.get(axis).map_or(0, |&length| length as i64);
            side.least >= 0
                && side.greatest < length
                && (length == 1 || side.stride == self.strides[axis] as i64)
        };
        (sides.len() == self.shape.len() && axes.iter().zip(sides).all(fits))
            .then(|| self.patch(sides.into()))
    }

    fn patch(&self, sides: SmallVec<[Dimension; 4]>) -> Patch {
        Patch { address: self.address, item_bytes: self.item_bytes, sides }
    }
}

/// A box of elements inside an array.
pub struct Patch {
    address: u64,
    item_bytes: usize,
    sides: SmallVec<[Dimension; 4]>,
}

impl Patch {
    pub fn bytes(&self) -> Range<u64> {
        let (mut below, mut above) = (0, self.item_bytes as i64);
        for side in &self.sides {
            let ends = [side.least * side.stride, side.greatest * side.stride];
            (below, above) = (below + ends[0].min(ends[1]), above + ends[0].max(ends[1]));
        }
        self.address.wrapping_add_signed(below)..self.address.wrapping_add_signed(above)
    }

    /// Nothing if there is no memory for it.
    ///
    /// # Safety
    /// Its array is alive.
    pub unsafe fn save(&self) -> Option<Vec<u8>> {
        let elements: usize =
            self.sides.iter().map(|side| (side.greatest - side.least + 1) as usize).product();
        let mut saved = Vec::new();
        saved.try_reserve_exact(elements.checked_mul(self.item_bytes)?).ok()?;
        let mut keep = |run: *mut u8, length| {
            // SAFETY: each run lies inside the array.
            saved.extend_from_slice(unsafe { std::slice::from_raw_parts(run, length) })
        };
        self.each_run(self.address, &self.sides, &mut keep);
        Some(saved)
    }

    /// # Safety
    /// Its array is alive and writable, and `saved` is from [`Patch::save`].
    pub unsafe fn restore(&self, mut saved: &[u8]) {
        self.each_run(self.address, &self.sides, &mut |run, length| {
            // SAFETY: each run lies inside the array.
            unsafe { run.copy_from(saved[..length].as_ptr(), length) };
            saved = &saved[length..];
        });
    }

    fn each_run(&self, address: u64, sides: &[Dimension], visit: &mut impl FnMut(*mut u8, usize)) {
        let at = |side: &Dimension, index: i64| address.wrapping_add_signed(index * side.stride);
        match sides {
            [] => visit(address as *mut u8, self.item_bytes),
            [side] if side.stride == self.item_bytes as i64 => visit(
                at(side, side.least) as *mut u8,
                (side.greatest - side.least + 1) as usize * self.item_bytes,
            ),
            [side, rest @ ..] => {
                (side.least..=side.greatest).for_each(|index| self.each_run(at(side, index), rest, visit))
            }
        }
    }
}
