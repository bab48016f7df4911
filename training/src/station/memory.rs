//! The memory that a nest writes: restoring it between runs, and comparing it with the original's result.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::slice;

use anyhow::{Context, Result, ensure};
use nestwise_ir::{ArrayInfo, Guard, Nest, Region, Type};

use super::Caches;
use super::process::{self, Mapping};

/// Where the flags let the last bits differ, so may one integer in this many: a comparison can flip.
const FLIPPED_INTEGERS: usize = 1000;

const LINE_BYTES: usize = nestwise_transforms::LINE_BYTES as usize;

pub(super) struct Memory {
    regions: Vec<Region>,
    written: Vec<Written>,
    exact: bool,
}

struct Written {
    info: ArrayInfo,
    address: usize,
    before: Vec<u8>,
    /// Of a copy of the original's result, in memory that the station's processes share.
    expected: usize,
}

impl Memory {
    /// # Safety
    /// The original nest could run on `frame`, and its memory stays mapped, with no other thread using it.
    pub unsafe fn new(nest: &Nest, guard: &Guard, frame: &[u64]) -> Result<Memory> {
        // SAFETY: the caller's promise.
        let regions = unsafe { guard.regions(nest, frame) }.context("its guard fails on this data")?;
        let regions = mapped_parts(nest, &regions, &process::mappings("self")?)?;
        let written = || regions.iter().filter(|region| region.written);
        let mut next =
            process::shared_memory(written().map(|region| region.end - region.start).sum())? as usize;
        let keep = |region: &Region| {
            // SAFETY: the caller's promise.
            let before =
                unsafe { slice::from_raw_parts(region.start as *const u8, region.end - region.start) };
            let (info, expected) = (nest.arrays[region.array].clone(), next);
            next += before.len();
            Written { info, address: region.start, before: before.to_vec(), expected }
        };
        Ok(Memory { written: written().map(keep).collect(), regions, exact: !nest.has_licence() })
    }

    /// Brings back the contents at the nest's entry.
    pub fn restore(&self, caches: Caches) {
        self.written
            .iter()
            .for_each(|written| written.copy(written.before.as_ptr() as usize, written.address));
        for region in self.regions.iter().filter(|_| caches == Caches::Cold) {
            // SAFETY: `new` was promised that the regions are mapped.
            (region.start..region.end).step_by(LINE_BYTES).for_each(|at| unsafe { evict(at) });
        }
    }

    /// Reads every line of what the nest only reads, so that no first run in a process pays for cold pages.
    pub fn warm_up(&self) {
        for region in self.regions.iter().filter(|region| !region.written) {
            for at in (region.start..region.end).step_by(LINE_BYTES) {
                // SAFETY: `new` was promised that the regions are mapped.
                black_box(unsafe { *(at as *const u8) });
            }
        }
    }

    /// Takes the present contents for the right result.
    pub fn expect(&self) {
        self.written.iter().for_each(|written| written.copy(written.address, written.expected));
    }

    /// How the present contents differ from the right result, if they do.
    pub fn difference(&self) -> Option<String> {
        self.written.iter().filter(|written| written.info.live_out).find_map(|written| {
            // SAFETY: both are mapped for this length, and nothing writes them meanwhile.
            let bytes =
                |address| unsafe { slice::from_raw_parts(address as *const u8, written.before.len()) };
            difference(&written.info, bytes(written.expected), bytes(written.address), self.exact)
        })
    }
}

impl Written {
    fn copy(&self, from: usize, to: usize) {
        // SAFETY: the three versions of the region are apart and equally long, and this process has one thread.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, self.before.len()) };
    }
}

/// # Safety
/// The address is mapped.
unsafe fn evict(address: usize) {
    // SAFETY: the caller's promise; no contents change.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_clflush(address as *const u8);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("dc civac, {}", in(reg) address);
    }
}

/// A region is a box around what the nest touches, so it may reach into pages that are not there.
pub(super) fn mapped_parts(nest: &Nest, regions: &[Region], mappings: &[Mapping]) -> Result<Vec<Region>> {
    let mut parts = Vec::new();
    for region in regions {
        let meets =
            |mapping: &&Mapping| mapping.addresses.start < region.end && region.start < mapping.addresses.end;
        let usable: Vec<&Mapping> =
            mappings.iter().filter(meets).filter(|mapping| mapping.writable || !region.written).collect();
        let writes_shared = region.written && usable.iter().any(|mapping| mapping.shared);
        ensure!(!writes_shared, "it writes shared memory or a mapped file, which trials would change");
        for run in usable.chunk_by(|a, b| a.addresses.end == b.addresses.start) {
            let skipped = run[0].addresses.start.saturating_sub(region.start);
            let start = region.start + skipped.next_multiple_of(unit_bytes(&nest.arrays[region.array]));
            let end = region.end.min(run[run.len() - 1].addresses.end);
            parts.extend((start < end).then_some(Region { start, end, ..*region }));
        }
    }
    Ok(parts)
}

fn unit_bytes(info: &ArrayInfo) -> usize {
    info.record.map_or(info.element.bytes(), |record| record.bytes) as usize
}

fn difference(info: &ArrayInfo, expected: &[u8], found: &[u8], exact: bool) -> Option<String> {
    if expected == found {
        return None;
    }
    let size = info.element.bytes() as usize;
    let (offset, step) = (info.record.map_or(0, |record| record.offset as usize), unit_bytes(info));
    let pairs = expected.chunks_exact(step).zip(found.chunks_exact(step));
    let pairs =
        pairs.map(|(expected, found)| (&expected[offset..offset + size], &found[offset..offset + size]));
    let mut unequal = pairs.clone().enumerate().filter(|(_, (expected, found))| expected != found);
    if !info.element.is_float() {
        let (at, _) = unequal.nth(if exact { 0 } else { expected.len() / step / FLIPPED_INTEGERS })?;
        return Some(format!("element {at} of `{}` differs from the original's", info.name));
    }
    let magnitudes = pairs.map(|(expected, _)| float(expected).abs()).filter(|value| value.is_finite());
    let share = if info.element == Type::F32 { 1e-2 } else { 1e-7 };
    let tolerance = if exact { -1.0 } else { share * magnitudes.fold(0.0, f64::max) };
    unequal.find_map(|(at, (expected, found))| {
        let (expected, found) = (float(expected), float(found));
        let agrees = (expected - found).abs() <= tolerance || expected.is_nan() && found.is_nan();
        (!agrees).then(|| {
            format!("element {at} of `{}` is {found:e}, and the original's is {expected:e}", info.name)
        })
    })
}

fn float(bytes: &[u8]) -> f64 {
    match (bytes.try_into(), bytes.try_into()) {
        (Ok(single), _) => f32::from_ne_bytes(single).into(),
        (_, double) => double.map_or(f64::NAN, f64::from_ne_bytes),
    }
}

#[cfg(test)]
mod tests {
    use nestwise_ir::Storage;

    use super::*;

    fn compare(element: Type, expected: [f64; 3], found: [f64; 3], exact: bool) -> Option<String> {
        let storage = Storage::Strided(Vec::new());
        let info = ArrayInfo { name: "a".into(), element, storage, live_out: true, record: None };
        let bytes = |values: [f64; 3]| values.map(f64::to_ne_bytes).concat();
        difference(&info, &bytes(expected), &bytes(found), exact)
    }

    #[test]
    fn without_a_licence_only_nan_payloads_may_differ() {
        let expected = [f64::NAN, 0.0, 1.0];
        assert_eq!(compare(Type::F64, expected, [-f64::NAN, 0.0, 1.0], true), None);
        assert!(compare(Type::F64, expected, [f64::NAN, -0.0, 1.0], true).unwrap().starts_with("element 1"));
        assert!(compare(Type::F64, expected, [f64::NAN, 0.0, 1f64.next_up()], true).is_some());
    }

    #[test]
    fn a_licence_allows_rounding_but_no_more() {
        let expected = [f64::INFINITY, 0.0, 1.0];
        assert_eq!(compare(Type::F64, expected, [f64::INFINITY, 1e-16, 1f64.next_up()], false), None);
        assert!(compare(Type::F64, expected, [f64::INFINITY, 0.0, 1.001], false).is_some());
        assert!(compare(Type::F64, expected, [f64::INFINITY, f64::NAN, 1.0], false).is_some());
        assert!(compare(Type::I64, expected, [f64::INFINITY, 0.0, 1f64.next_up()], false).is_some());
    }
}
