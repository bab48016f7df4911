//! Evaluates a [`Guard`] on the frame of one entry into a nest.
//!
//! Extents are compared as intervals of bytes. Where those meet, the extents may still take different columns of one
//! matrix: then their bytes are apart modulo the longest stride of one. An extent does not
//! meet itself if, leaving out dimensions of one element, each stride is at least the size of an element
//! plus the spans of all the dimensions with smaller strides.
#![allow(unsafe_code)]

mod ordered_rows;
mod rows;

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use self::rows::{Row, Table, rows_are_separate};
use crate::memory::{OwnMemory, Reader, Survey, load, stride_in};
use crate::{Affine, Array, ArrayInfo, Atom, Extent, Guard, Nest, PARAM_LIMIT, Scan, Storage, Stride, Type};

const INLINE_RANK: usize = 4;
const INLINE_BLOCKS: usize = 12;
const INLINE_SCANNED: usize = 8;

/// The bytes `start..end` hold everything that a nest touches of an array, of its table, or of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub array: Array,
    pub start: usize,
    pub end: usize,
    pub written: bool,
}

impl Guard {
    /// Whether transformed code may run on this frame.
    ///
    /// # Safety
    /// The original nest must be able to run on `frame`: index arrays and row tables are read.
    pub unsafe fn passes(&self, nest: &Nest, frame: &[u64]) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.passes_within(nest, frame, &mut |_: Array, _: &[Dimension], _| true) }
    }

    /// It also fails unless `admits` each box of a strided array, with whether that is written, before it is read.
    ///
    /// # Safety
    /// Row tables, and the boxes of index arrays that are admitted, must be readable.
    #[inline]
    pub unsafe fn passes_within(&self, nest: &Nest, frame: &[u64], admits: &mut impl Admits) -> bool {
        let mut blocks = SmallVec::new();
        let mut footprint = Footprint::new(&mut blocks);
        // SAFETY: the caller's promise.
        let read = unsafe { OwnMemory::new() };
        let Some(values) = footprint.fill(self, nest, frame, &read, admits) else { return false };
        let needs_list = !footprint.tables.is_empty() && !footprint.has_rows_apart(self, &values, &read);
        (!needs_list || footprint.list_rows(self, &values, &read).is_some())
            && footprint.lies_apart(self, nest)
    }

    /// Whether [`Guard::passes`] may call `malloc`.
    pub fn allocates(&self, nest: &Nest) -> bool {
        let is_large = |extent: &Extent| {
            extent.ranges.len() > INLINE_RANK || matches!(nest.arrays[extent.array].storage, Storage::Rows(_))
        };
        self.extents.len() > INLINE_BLOCKS
            || 2 * self.scans.len() > INLINE_SCANNED
            || self.extents.iter().any(is_large)
    }

    /// The memory that the nest may touch, overlapping or not. `None` if an earlier part of the guard fails.
    ///
    /// # Safety
    /// As for [`Guard::passes`].
    pub unsafe fn regions(&self, nest: &Nest, frame: &[u64]) -> Option<Vec<Region>> {
        // SAFETY: the caller's promise.
        self.regions_through(nest, frame, &|ty, address| unsafe { load(ty, address) })
    }

    /// [`Guard::regions`], with the elements of index arrays and row tables from `read`.
    pub fn regions_through(
        &self,
        nest: &Nest,
        frame: &[u64],
        read: &impl Fn(Type, u64) -> u64,
    ) -> Option<Vec<Region>> {
        let mut blocks = SmallVec::new();
        let mut footprint = Footprint::new(&mut blocks);
        let values = footprint.fill(self, nest, frame, read, &mut |_: Array, _: &[Dimension], _| true)?;
        footprint.list_rows(self, &values, read)?;
        let blocks = footprint.blocks.iter().map(|block| block.region);
        Some(blocks.chain(footprint.rows.iter().map(|row| row.region)).collect())
    }
}

/// One side of a box of elements.
#[derive(Clone, Copy)]
pub struct Dimension {
    pub least: i64,
    pub greatest: i64,
    /// In bytes.
    pub stride: i64,
}

pub trait Admits: FnMut(Array, &[Dimension], bool) -> bool {}
impl<F: FnMut(Array, &[Dimension], bool) -> bool> Admits for F {}

type Shape = SmallVec<[Dimension; INLINE_RANK]>;

/// A strided extent, a table of rows, or watched bytes.
struct Block {
    region: Region,
    address: u64,
    shape: Shape,
}

struct Footprint<'b> {
    /// Borrowed, since it is large and the thread's stack may be small.
    blocks: &'b mut SmallVec<[Block; INLINE_BLOCKS]>,
    tables: Vec<Table>,
    rows: Vec<Row>,
}

/// The values of the nest's parameters and of those that scans define.
struct Values<'a> {
    nest: &'a Nest,
    frame: &'a [u64],
    scanned: SmallVec<[i64; INLINE_SCANNED]>,
}

impl Values<'_> {
    fn leaf(&self, atom: &Atom, row: Option<i64>) -> Option<i64> {
        match atom {
            Atom::Param(param) => match self.nest.params.get(*param) {
                Some(info) => {
                    let value = self.frame[param.index()] as i64;
                    (value >= 0 || info.ty != Type::U64).then_some(value)
                }
                None => self.scanned.get(param.index() - self.nest.params.len()).copied(),
            },
            Atom::Counter(counter) if counter.index() == 0 => row,
            _ => None,
        }
    }

    fn address(&self, array: Array) -> u64 {
        self.frame[self.nest.frame_word_of(array)]
    }

    fn scan(&self, scan: &Scan, read: &impl Reader, admits: &mut impl Admits) -> Option<[i64; 2]> {
        let info = &self.nest.arrays[scan.array];
        let Storage::Strided(strides) = &info.storage else { return None };
        let Some(shape) = self.shape(&scan.ranges, strides, None)? else { return Some([0, -1]) };
        admits(scan.array, &shape, false).then_some(())?;
        let base = self.address(scan.array).checked_add(field_offset(info).into())?;
        bytes_of(base, &shape, info.element.bytes())?;
        let (rows, columns) = match shape[..] {
            [columns] => (Dimension { least: 0, greatest: 0, stride: 0 }, columns),
            [rows, columns] => (rows, columns),
            _ => return None,
        };
        let (count, first) =
            (columns.greatest - columns.least + 1, base.wrapping_add_signed(columns.least * columns.stride));
        let (count, last_row) = match columns.stride.checked_mul(count) == Some(rows.stride) {
            true => (count.checked_mul(rows.greatest - rows.least + 1)?, rows.least),
            false => (count, rows.greatest),
        };
        let of_row = |row: i64| {
            read.survey(info.element, first.wrapping_add_signed(row * rows.stride), columns.stride, count)
        };
        let Survey { least, greatest, descends } =
            (rows.least..=last_row).map(of_row).fold(Survey::EMPTY, Survey::followed_by);
        let wrapped = info.element == Type::U64 && least < 0;
        let usable = is_bounded(least) && is_bounded(greatest) && !wrapped && !(scan.ascending && descends);
        usable.then_some([least, greatest])
    }

    /// The outer `None` is an overflow; the inner one an empty range.
    fn shape(
        &self,
        ranges: &[(Affine, Affine)],
        strides: &[Stride],
        row: Option<i64>,
    ) -> Option<Option<Shape>> {
        let leaf = |atom: &Atom| self.leaf(atom, row);
        if ranges.len() != strides.len() {
            return None;
        }
        let mut shape = Shape::new();
        for ((least, greatest), &stride) in ranges.iter().zip(strides) {
            let (least, greatest) = (least.evaluate(&leaf)?, greatest.evaluate(&leaf)?);
            if least > greatest {
                return Some(None);
            }
            shape.push(Dimension { least, greatest, stride: stride_in(self.frame, stride) });
        }
        Some(Some(shape))
    }
}

impl<'b> Footprint<'b> {
    fn new(blocks: &'b mut SmallVec<[Block; INLINE_BLOCKS]>) -> Footprint<'b> {
        Footprint { blocks, tables: Vec::new(), rows: Vec::new() }
    }

    #[inline]
    fn fill<'a>(
        &mut self,
        guard: &Guard,
        nest: &'a Nest,
        frame: &'a [u64],
        read: &impl Reader,
        admits: &mut impl Admits,
    ) -> Option<Values<'a>> {
        let mut values = Values { nest, frame, scanned: SmallVec::new() };
        if !guard.bounded.iter().all(|&param| values.leaf(&Atom::Param(param), None).is_some_and(is_bounded))
        {
            return None;
        }
        for scan in &guard.scans {
            let ends = values.scan(scan, read, admits)?;
            values.scanned.extend(ends);
        }
        if !guard.condition.evaluate(&|atom| values.leaf(atom, None))? {
            return None;
        }
        for (at, extent) in guard.extents.iter().enumerate() {
            if !extent.touched.evaluate(&|atom| values.leaf(atom, None))? {
                continue;
            }
            let (info, address) = (&nest.arrays[extent.array], values.address(extent.array));
            match &info.storage {
                Storage::Strided(strides) => {
                    if let Some(shape) = values.shape(&extent.ranges, strides, None)? {
                        admits(extent.array, &shape, extent.written).then_some(())?;
                        let first = address.checked_add(field_offset(info).into())?;
                        let bytes = bytes_of(first, &shape, info.element.bytes())?;
                        self.add_block(extent.array, extent.written, bytes, address, shape);
                    }
                }
                Storage::Rows(_) => self.add_table(&values, at, extent)?,
                Storage::Watched(size) if address != 0 => {
                    let bytes = bytes_of(address, &[], *size)?;
                    self.add_block(extent.array, false, bytes, address, Shape::new());
                }
                Storage::Watched(_) | Storage::Local { .. } => {}
            }
        }
        Some(values)
    }

    fn add_block(&mut self, array: Array, written: bool, bytes: Range<usize>, address: u64, shape: Shape) {
        let region = Region { array, start: bytes.start, end: bytes.end, written };
        self.blocks.push(Block { region, address, shape });
    }

    fn lies_apart(&mut self, guard: &Guard, nest: &Nest) -> bool {
        for (position, block) in self.blocks.iter().enumerate() {
            let unit = unit_bytes(&nest.arrays[block.region.array]);
            if block.region.written && meets_itself(Shape::from_slice(&block.shape), unit) {
                return false;
            }
            let earlier = self.blocks[..position].iter();
            let mut conflicting = earlier.filter(|other| other.region.conflicts_with(&block.region));
            if conflicting.any(|other| {
                !may_share_memory(block, other, guard, nest) && !take_other_columns(block, other)
            }) || self.rows.iter().any(|row| row.region.conflicts_with(&block.region))
            {
                return false;
            }
        }
        rows_are_separate(std::mem::take(&mut self.rows))
    }
}

impl Region {
    fn conflicts_with(&self, other: &Region) -> bool {
        (self.written || other.written) && self.start < other.end && other.start < self.end
    }
}

/// Whether two blocks are fields of the same records, or one array under two names that the guard allows.
fn may_share_memory(a: &Block, b: &Block, guard: &Guard, nest: &Nest) -> bool {
    let pair = (a.region.array, b.region.array);
    let (first, second) = (&nest.arrays[pair.0], &nest.arrays[pair.1]);
    let layout = |info: &ArrayInfo| (info.element.bytes(), field_offset(info), unit_bytes(info));
    let may_coincide = layout(first) == layout(second)
        && guard.may_coincide.iter().any(|&allowed| allowed == pair || allowed == (pair.1, pair.0));
    let aligned = [first, second].iter().all(|info| matches!(info.storage, Storage::Strided(_)))
        && a.address == b.address
        && a.shape
            .iter()
            .map(|dimension| dimension.stride)
            .eq(b.shape.iter().map(|dimension| dimension.stride));
    let union = a.shape.iter().zip(&b.shape).map(|(a, b)| Dimension {
        least: a.least.min(b.least),
        greatest: a.greatest.max(b.greatest),
        stride: a.stride,
    });
    (same_record(first, second) || may_coincide)
        && aligned
        && !meets_itself(union.collect(), unit_bytes(first))
}

fn take_other_columns(a: &Block, b: &Block) -> bool {
    let moving = |block: &'_ Block| {
        let dimensions = block.shape.iter().filter(|dimension| dimension.least != dimension.greatest);
        dimensions
            .map(|it| (it.stride.unsigned_abs(), it.greatest.abs_diff(it.least)))
            .collect::<SmallVec<[_; INLINE_RANK]>>()
    };
    let Some(row) =
        moving(a).into_iter().chain(moving(b)).map(|(stride, _)| stride).max().filter(|row| *row > 0)
    else {
        return false;
    };
    let width = |block: &Block| {
        let whole_rows =
            moving(block).into_iter().filter(|(stride, _)| *stride == row).map(|(_, steps)| row * steps);
        (block.region.end - block.region.start) as u64 - whole_rows.sum::<u64>()
    };
    let ahead = (b.region.start as u64 % row + row - a.region.start as u64 % row) % row;
    width(a) <= ahead && width(b) <= row - ahead
}

fn meets_itself(mut shape: Shape, unit_bytes: u32) -> bool {
    shape.sort_unstable_by_key(|dimension| dimension.stride.unsigned_abs());
    let mut covered = u64::from(unit_bytes);
    shape.iter().filter(|dimension| dimension.least != dimension.greatest).any(|dimension| {
        let (stride, steps) = (dimension.stride.unsigned_abs(), dimension.greatest.abs_diff(dimension.least));
        let too_close = stride < covered;
        covered = covered.saturating_add(stride.saturating_mul(steps));
        too_close
    })
}

fn bytes_of(address: u64, shape: &[Dimension], unit_bytes: u32) -> Option<Range<usize>> {
    let Range { start, end } = reach_of(shape, unit_bytes)?;
    let (start, end) = (address.checked_add_signed(start)?, address.checked_add_signed(end)?);
    Some(start.try_into().ok()?..end.try_into().ok()?)
}

/// The bytes of a box, from its address.
fn reach_of(shape: &[Dimension], unit_bytes: u32) -> Option<Range<i64>> {
    let (mut below, mut above) = (0i64, i64::from(unit_bytes));
    for dimension in shape {
        let a = dimension.least.checked_mul(dimension.stride)?;
        let b = dimension.greatest.checked_mul(dimension.stride)?;
        (below, above) = (below.checked_add(a.min(b))?, above.checked_add(a.max(b))?);
    }
    Some(below..above)
}

fn is_bounded(value: i64) -> bool {
    value.unsigned_abs() < PARAM_LIMIT as u64
}

fn same_record(a: &ArrayInfo, b: &ArrayInfo) -> bool {
    a.record.zip(b.record).is_some_and(|(a, b)| a.id == b.id)
}

fn field_offset(info: &ArrayInfo) -> u32 {
    info.record.map_or(0, |record| record.offset)
}

fn unit_bytes(info: &ArrayInfo) -> u32 {
    info.record.map_or(info.element.bytes(), |record| record.bytes)
}
