//! The requests to the cache in a round of a loop.

use nestwise_ir::{Affine, BinaryOp, Statement};
use nestwise_transforms::symbols::{is_offset, level, offset, replace_counters};
use nestwise_transforms::{Item, Prefetch, prefetches, records_ahead};

use super::{Lowering, Place};
use crate::lir::{Address, Cache};

impl Lowering<'_> {
    /// `place` is inside the loop, whose body the items are.
    pub(super) fn prefetch(&mut self, items: &[Item], place: &Place) {
        let lockstep = place.widths();
        let width = |depth| lockstep.iter().find(|group| group.0 == offset(depth)).map_or(1, |group| group.1);
        let widths: Vec<i64> = (0..place.depth).map(width).collect();
        for element in records_ahead(&self.plan.nest, items, &widths) {
            let address = self.address_of(&element);
            self.b.prefetch(address, Cache::First);
        }
        if self.plan.prefetches {
            self.prefetch_rows(items, &widths);
        }
    }

    fn prefetch_rows(&mut self, items: &[Item], widths: &[i64]) {
        let at_start = |item: &Item| {
            let Item::Statement(placed, _) = item else { return None };
            let mut statement = placed.statement.clone();
            statement.map_affine(&mut |value| {
                replace_counters(value, &|counter| is_offset(counter).then(Affine::default))
            });
            Some(statement)
        };
        let Some(statements) = items.iter().map(at_start).collect::<Option<Vec<Statement>>>() else { return };
        let inner = widths.len() - 1;
        for Prefetch { element, turns } in prefetches(&self.plan.nest, &statements, widths) {
            let mut address = self.address_of(&element);
            if turns > 1 {
                let round = match widths[inner].ilog2() {
                    0 => self.counters[inner],
                    bits => self.b.binary_with(BinaryOp::Shr, self.counters[inner], bits.into()),
                };
                let turn = self.b.binary_with(BinaryOp::And, round, turns - 1);
                let row_bytes = self.bytes_along(&element, level(inner - 1));
                let further = self.b.binary(BinaryOp::Mul, turn, row_bytes);
                address = Address { base: self.b.binary(BinaryOp::Add, address.base, further), ..address };
            }
            self.b.prefetch(address, Cache::Second);
        }
    }
}
