//! Tables of rows: whether their rows overlap each other.

use std::ops::Range;

use super::ordered_rows::Stretches;
use super::{
    Block, Dimension, Footprint, Region, Shape, Values, bytes_of, meets_itself, reach_of, same_record,
    unit_bytes,
};
use crate::memory::Reader;
use crate::{Array, Atom, Extent, Guard, Storage, Type};

const POINTER_BYTES: u32 = size_of::<usize>() as u32;

/// The entries of a table of rows that are read.
pub(super) struct Table {
    /// Its index in the guard.
    extent: usize,
    least: i64,
    greatest: i64,
    /// The first array that is a field of the same records.
    owner: Array,
}

pub(super) struct Row {
    /// Covers whole records.
    pub region: Region,
    /// Equal for the fields of one row of records, which do not count as meeting.
    identity: (Array, i64),
    meets_itself: bool,
}

impl Footprint<'_> {
    pub(super) fn add_table(&mut self, values: &Values, at: usize, extent: &Extent) -> Option<()> {
        let leaf = |atom: &Atom| values.leaf(atom, None);
        let (least, greatest) = extent.ranges.first()?;
        let (least, greatest) = (least.evaluate(&leaf)?, greatest.evaluate(&leaf)?);
        if least > greatest {
            return Some(());
        }
        let (array, info, table) =
            (extent.array, &values.nest.arrays[extent.array], values.address(extent.array));
        let entries = [Dimension { least, greatest, stride: POINTER_BYTES.into() }];
        self.add_block(array, false, bytes_of(table, &entries, POINTER_BYTES)?, table, Shape::new());
        let mut fields = values.nest.arrays.iter();
        let owner = fields.find(|(other, field)| same_record(info, field) && values.address(*other) == table);
        self.tables.push(Table {
            extent: at,
            least,
            greatest,
            owner: owner.map_or(array, |(first, _)| first),
        });
        Some(())
    }

    /// Whether the rows surely overlap nothing, without listing them. A few from recycled memory upset the order.
    pub(super) fn has_rows_apart(&self, guard: &Guard, values: &Values, read: &impl Reader) -> bool {
        let as_stored = |first: u64, _| {
            move |at: u64| read.element(Type::U64, first + at * u64::from(POINTER_BYTES)) as i64
        };
        let sorted = |first, count| {
            let mut addresses: Vec<i64> = (0..count).map(as_stored(first, count)).collect();
            addresses.sort();
            move |at: u64| addresses[at as usize]
        };
        self.has_ordered_rows(guard, values, as_stored).is_some()
            || self.has_ordered_rows(guard, values, sorted).is_some()
    }

    /// `addresses` gives those in a table, from where its entries start and their count.
    fn has_ordered_rows<F: Fn(u64) -> i64>(
        &self,
        guard: &Guard,
        values: &Values,
        addresses: impl Fn(u64, u64) -> F,
    ) -> Option<()> {
        let mut earlier = Vec::new();
        for table in &self.tables {
            let Extent { array, written, across_rows, .. } = &guard.extents[table.extent];
            let (info, first) = (&values.nest.arrays[*array], values.entry_address(*array, table.least));
            let Storage::Rows(strides) = &info.storage else { return None };
            let shape = values.shape(across_rows.as_ref()?, strides, None)??;
            let count = table.greatest.abs_diff(table.least) + 1;
            let reach = reach_of(&shape, unit_bytes(info))?;
            let rows = Stretches::new(addresses(first, count), count, reach, *written)?;
            (!rows.written || rows.are_apart() && !meets_itself(shape, unit_bytes(info))).then_some(())?;
            for Block { region, .. } in
                self.blocks.iter().filter(|block| rows.written || block.region.written)
            {
                let bytes = region.start.try_into().ok()?..region.end.try_into().ok()?;
                rows.surely_miss(&Stretches::new(|_| 0, 1, bytes, region.written)?).then_some(())?;
            }
            let is_harmless = |(entries, other): &((Array, i64), Stretches<_>)| {
                *entries == (table.owner, table.least) && rows.has_bounds_of(other)
                    || !rows.written && !other.written
                    || rows.surely_miss(other)
            };
            earlier.iter().all(is_harmless).then_some(())?;
            earlier.push(((table.owner, table.least), rows));
        }
        Some(())
    }

    pub(super) fn list_rows(&mut self, guard: &Guard, values: &Values, read: &impl Reader) -> Option<()> {
        for table in &self.tables {
            let &Extent { array, written, ref ranges, .. } = &guard.extents[table.extent];
            let info = &values.nest.arrays[array];
            let Storage::Rows(strides) = &info.storage else { return None };
            for index in table.least..=table.greatest {
                let Some(shape) = values.shape(&ranges[1..], strides, Some(index))? else { continue };
                let address = read.element(Type::U64, values.entry_address(array, index));
                let Range { start, end } = bytes_of(address, &shape, unit_bytes(info))?;
                self.rows.push(Row {
                    region: Region { array, start, end, written },
                    identity: (table.owner, index),
                    meets_itself: written && meets_itself(shape, unit_bytes(info)),
                });
            }
        }
        Some(())
    }
}

impl Values<'_> {
    fn entry_address(&self, table: Array, row: i64) -> u64 {
        self.address(table).wrapping_add_signed(row * i64::from(POINTER_BYTES))
    }
}

pub(super) fn rows_are_separate(mut rows: Vec<Row>) -> bool {
    if rows.iter().any(|row| row.meets_itself) {
        return false;
    }
    rows.sort_by_key(|row| row.identity);
    rows.dedup_by(|field, kept| {
        if field.identity == kept.identity {
            kept.region.start = kept.region.start.min(field.region.start);
            kept.region.end = kept.region.end.max(field.region.end);
            kept.region.written |= field.region.written;
        }
        field.identity == kept.identity
    });
    rows.sort_by_key(|row| row.region.start);
    let (mut touched_to, mut written_to) = (0, 0);
    rows.iter().all(|&Row { region, .. }| {
        let free_from = if region.written { touched_to } else { written_to };
        touched_to = region.end.max(touched_to);
        written_to = if region.written { region.end } else { written_to };
        region.start >= free_from
    })
}
