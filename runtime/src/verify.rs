//! Comparing an optimized nest with its original, on the program's own data.
#![allow(unsafe_code)]

use std::fmt::{self, Display, Formatter};

use nestwise_ir::{Array, Guard, Nest, Node, Region, Storage, Stride, Type};

use crate::pool;

/// Where the flags allow fusing or reordering, an element may be off by this share of its array's
/// greatest magnitude: about the square root of the type's precision.
const DOUBLE_TOLERANCE: f64 = 1e-8;
const FLOAT_TOLERANCE: f64 = 3e-4;

/// What the optimized nest left in the memory that it writes, until the original has run too.
pub struct Check {
    frame: Vec<u64>,
    results: Vec<(Region, Vec<u8>)>,
}

/// The first element on which the two disagree.
#[derive(Debug)]
pub struct Difference {
    element: String,
    /// Of the last statement that writes the array.
    line: u32,
    original: String,
    optimized: String,
}

impl Check {
    /// Runs `optimized`, notes its results and undoes them. `None` if it did not run, or the program's
    /// other threads might be writing between the nest's elements.
    ///
    /// # Safety
    /// `guard` passes on `frame`, and `optimized` runs the nest on it.
    pub unsafe fn begin(
        nest: &Nest,
        guard: &Guard,
        frame: &[u64],
        optimized: impl FnOnce() -> bool,
    ) -> Option<Check> {
        if pool::inside_openmp() {
            return None;
        }
        // SAFETY: the caller's promise.
        let mut regions = unsafe { guard.regions(nest, frame) }?;
        regions.retain(|region| region.written);
        let before: Vec<Vec<u8>> = regions.iter().map(read).collect();
        optimized().then_some(())?;
        let results: Vec<_> = regions.iter().map(|region| (*region, read(region))).collect();
        for ((region, after), before) in results.iter().zip(before) {
            for (offset, old) in before.into_iter().enumerate().filter(|&(offset, old)| old != after[offset])
            {
                // SAFETY: the nest has just written this byte.
                unsafe { *((region.start + offset) as *mut u8) = old };
            }
        }
        Some(Check { frame: frame.into(), results })
    }

    /// To be called when the original has run.
    pub fn difference(&self, nest: &Nest) -> Option<Difference> {
        let is_inexact = nest.has_licence();
        let mut live = self.results.iter().filter(|(region, _)| nest.arrays[region.array].live_out);
        live.find_map(|(region, optimized)| {
            let (original, info) = (read(region), &nest.arrays[region.array]);
            let (ty, bytes) = (info.element, info.element.bytes() as usize);
            // The other fields of a record have their own types, and their own regions.
            let (first, step) = info.record.map_or((0, bytes), |record| {
                let field = self.frame[nest.frame_word_of(region.array)] as usize + record.offset as usize;
                let is_strided = matches!(info.storage, Storage::Strided(_));
                let first = if is_strided { field.abs_diff(region.start) } else { record.offset as usize };
                (first % record.bytes as usize, record.bytes as usize)
            });
            let offsets = (first..original.len().saturating_sub(bytes - 1)).step_by(step);
            let magnitudes = offsets.clone().filter_map(|at| float(ty, &original[at..])).map(f64::abs);
            let greatest = magnitudes.filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max);
            let tolerance = greatest * if ty == Type::F32 { FLOAT_TOLERANCE } else { DOUBLE_TOLERANCE };
            let differs = |&at: &usize| match float(ty, &original[at..]).zip(float(ty, &optimized[at..])) {
                Some((a, b)) if (a.is_nan() && b.is_nan()) || (is_inexact && (a - b).abs() <= tolerance) => {
                    false
                }
                _ => original[at..at + bytes] != optimized[at..at + bytes],
            };
            let at = offsets.into_iter().find(differs)?;
            Some(Difference {
                element: self.element_name(nest, region.array, region.start + at),
                line: last_line_writing(nest, region.array),
                original: text(ty, &original[at..]),
                optimized: text(ty, &optimized[at..]),
            })
        })
    }

    fn element_name(&self, nest: &Nest, array: Array, address: usize) -> String {
        let info = &nest.arrays[array];
        let Storage::Strided(strides) = &info.storage else {
            return format!("{} at {address:#x}", info.name);
        };
        let mut offset = address.wrapping_sub(self.frame[nest.frame_word_of(array)] as usize) as i64;
        let stride_bytes = |stride: &Stride| match *stride {
            Stride::Constant(bytes) => bytes,
            Stride::Param(param) => self.frame[param.as_u32() as usize] as i64,
        };
        let mut widest_first: Vec<_> = strides.iter().map(stride_bytes).enumerate().collect();
        widest_first.sort_by_key(|(_, stride)| std::cmp::Reverse(stride.unsigned_abs()));
        let mut subscripts = vec![0; strides.len()];
        for (position, stride) in widest_first {
            subscripts[position] = offset.checked_div(stride).unwrap_or(0);
            offset -= subscripts[position] * stride;
        }
        subscripts.iter().fold(info.name.clone(), |name, subscript| format!("{name}[{subscript}]"))
    }
}

/// A region is a box, so it may reach into pages that are not mapped. Those read as zeros.
fn read(region: &Region) -> Vec<u8> {
    const PAGE: usize = 4096;
    let mut bytes = vec![0u8; region.end - region.start];
    let mut address = region.start;
    while address < region.end {
        let rest = &mut bytes[address - region.start..];
        let local = libc::iovec { iov_base: rest.as_mut_ptr().cast(), iov_len: rest.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: rest.len() };
        // SAFETY: the kernel checks the source, and writes only within `rest`.
        address = match unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) } {
            ..=0 if pool::thread_state::errno() == libc::EFAULT => (address / PAGE + 1) * PAGE,
            ..=0 => panic!("cannot read the program's memory: {}", std::io::Error::last_os_error()),
            count => address + count as usize,
        };
    }
    bytes
}

fn last_line_writing(nest: &Nest, array: Array) -> u32 {
    let mut line = 0;
    nest.visit(&mut |node, _| match node {
        Node::Statement(statement) if statement.target.array == array => line = statement.line,
        _ => {}
    });
    line
}

fn float(ty: Type, bytes: &[u8]) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_ne_bytes(*bytes.first_chunk()?).into()),
        Type::F64 => Some(f64::from_ne_bytes(*bytes.first_chunk()?)),
        _ => None,
    }
}

fn text(ty: Type, bytes: &[u8]) -> String {
    let bits = bytes[..ty.bytes() as usize].iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
    match float(ty, bytes) {
        Some(value) => format!("{value:?}"),
        None if ty == Type::U64 => (bits as u64).to_string(),
        None => ty.wrap(bits).to_string(),
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Difference { element, line, original, optimized } = self;
        write!(f, "{element}, written on line {line}, is {optimized} instead of {original}")
    }
}
