//! Strides that the caller passes, as BLAS's `incx`, are nearly always one element. Host compilers keep a
//! version of the loop for that case, and code for any stride would lose to it. Likewise a pixel is most often as
//! long as the channels that are used.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use nestwise_ir::{Access, Affine, Array, ArrayInfo, Atom, Cond, Nest, Node, Param, Storage, Stride};
use nestwise_kb::{Sizes, Usage};

const CHANNELS: RangeInclusive<i64> = 2..=4;

/// A nest whose innermost strides are taken to leave no gaps. It has the same frame.
pub struct Dense {
    pub nest: Nest,
    pub holds: Cond,
}

impl Dense {
    /// Nothing if there is no such stride to assume.
    pub fn of(nest: &Nest) -> Option<Dense> {
        let parts_rows = |stride: Stride| {
            nest.arrays.values().any(|info| strides(info).iter().rev().skip(1).any(|&at| at == stride))
        };
        let mut assumed: BTreeMap<Param, i64> = BTreeMap::new();
        let mut dense = nest.clone();
        for (array, info) in dense.arrays.iter_mut().filter(|(_, info)| info.record.is_none()) {
            let (Storage::Strided(strides) | Storage::Rows(strides)) = &mut info.storage else { continue };
            let element = i64::from(info.element.bytes());
            let usual = match &mut strides[..] {
                [.., last @ Stride::Param(_)] if !parts_rows(*last) && is_walked(nest, array) => {
                    Some((last, element))
                }
                [.., pixel, Stride::Constant(bytes)] if *bytes == element => {
                    channels(nest, array).map(|count| (pixel, count * element))
                }
                _ => None,
            };
            if let Some((stride, bytes)) = usual
                && let Stride::Param(param) = *stride
            {
                *stride = Stride::Constant(*assumed.entry(param).or_insert(bytes));
            }
        }
        let equal = assumed.iter().map(|(&param, &bytes)| Cond::equal(param, bytes));
        (!assumed.is_empty()).then(|| Dense { nest: dense, holds: Cond::all(equal) })
    }

    pub fn holds_on(&self, frame: &[u64]) -> bool {
        let value = |atom: &Atom| match atom {
            Atom::Param(param) => frame.get(param.as_u32() as usize).map(|&word| word as i64),
            _ => None,
        };
        self.holds.evaluate(&value) == Some(true)
    }

    /// The entries on which the assumption holds, or those on which it does not.
    pub fn part_of(&self, usage: &Usage, holds: bool) -> Usage {
        let belongs = |sizes: &&Sizes| self.holds_on(&sizes.parameters) == holds;
        Usage {
            sizes: usage.sizes.iter().filter(belongs).cloned().collect(),
            timed: usage.sizes.first().filter(belongs).and(usage.timed.clone()),
        }
    }
}

/// Whether an innermost loop goes along it. Any other stride matters little, and is often a column's.
fn is_walked(nest: &Nest, array: Array) -> bool {
    let (mut around_others, mut walking) = (BTreeSet::new(), BTreeSet::new());
    nest.visit(&mut |node, around| {
        let Some(counter) = around.last().map(|inner| inner.counter) else { return };
        let walks = |access: &&Access| {
            access.array == array && access.subscripts.last().is_some_and(|index| index.mentions(counter))
        };
        match node {
            Node::Loop(_) => _ = around_others.insert(counter),
            Node::Statement(statement) if statement.accesses().iter().any(walks) => {
                _ = walking.insert(counter)
            }
            _ => {}
        }
    });
    !walking.is_subset(&around_others)
}

/// How many, if the array's last subscripts are the constants from 0 up to a few.
fn channels(nest: &Nest, array: Array) -> Option<i64> {
    let mut used = BTreeSet::new();
    nest.visit(&mut |node, _| {
        let Node::Statement(statement) = node else { return };
        let own = statement.accesses().into_iter().filter(|access| access.array == array);
        used.extend(own.map(|access| access.subscripts.last().and_then(Affine::as_constant)));
    });
    let count = used.len() as i64;
    (CHANNELS.contains(&count) && used.into_iter().eq((0..count).map(Some))).then_some(count)
}

fn strides(info: &ArrayInfo) -> &[Stride] {
    match &info.storage {
        Storage::Strided(strides) | Storage::Rows(strides) => strides,
        Storage::Watched(_) | Storage::Local { .. } => &[],
    }
}
