//! Strides that the caller passes, as BLAS's `incx`, are nearly always one element. Host compilers keep a
//! version of the loop for that case, and code for any stride would lose to it.

use std::collections::BTreeMap;

use nestwise_ir::{ArrayInfo, Atom, Cond, Nest, Param, Storage, Stride};
use nestwise_kb::{Sizes, Usage};

/// A nest whose last strides are taken to be one element. It has the same frame.
pub struct Dense {
    pub nest: Nest,
    pub holds: Cond,
}

impl Dense {
    /// Nothing if there is no such stride to assume.
    pub fn of(nest: &Nest) -> Option<Dense> {
        let parts_rows = |param: Param| {
            nest.arrays
                .values()
                .any(|info| strides(info).iter().rev().skip(1).any(|&at| at == Stride::Param(param)))
        };
        let mut assumed: BTreeMap<Param, i64> = BTreeMap::new();
        let mut dense = nest.clone();
        for info in dense.arrays.values_mut().filter(|info| info.record.is_none()) {
            if let Storage::Strided(strides) | Storage::Rows(strides) = &mut info.storage
                && let Some(last) = strides.last_mut()
                && let Stride::Param(param) = *last
                && !parts_rows(param)
            {
                *last = Stride::Constant(*assumed.entry(param).or_insert(info.element.bytes().into()));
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

fn strides(info: &ArrayInfo) -> &[Stride] {
    match &info.storage {
        Storage::Strided(strides) | Storage::Rows(strides) => strides,
        Storage::Watched(_) | Storage::Local { .. } => &[],
    }
}
