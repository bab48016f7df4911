//! Prefetches are spread over straight code. In one burst they fill the queue of misses, and the work waits for them.

use super::Builder;
use crate::lir::{Address, Cache, Instr};

impl Builder {
    pub fn prefetch(&mut self, address: Address, cache: Cache) {
        let innermost = self.innermost();
        let scope = &mut self.scopes[innermost];
        scope.straight.prefetches.push((Instr::Prefetch(address, cache), scope.instrs.len()));
    }
}

/// Each with the place of the instruction that it goes before, in code of this length.
pub fn spread(prefetches: Vec<(Instr, usize)>, length: usize) -> impl Iterator<Item = (usize, Instr)> {
    let count = prefetches.len();
    prefetches.into_iter().enumerate().map(move |(turn, (prefetch, earliest))| {
        let room = length.saturating_sub(earliest);
        (length - room + turn * room / count, prefetch)
    })
}
