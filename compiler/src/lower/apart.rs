//! An address for each lane of an access whose lanes are far apart. Under a mask, the idle lanes get addresses that
//! are harmless to use, so that no lane needs a branch.

use nestwise_ir::{Access, Affine, BinaryOp, Comparison, Storage, Type};
use nestwise_transforms::linear;

use super::Lowering;
use super::builder::Apart;
use super::lanes::Active;
use crate::lir::{Address, Op, Reg, Shape};

/// Accesses whose offsets differ only below this share the addresses of their idle lanes.
const SHARED_OFFSETS: i32 = 256;

impl Lowering<'_> {
    /// `None` if the lanes do not follow from the first without a look at an index array.
    pub(super) fn apart(&mut self, access: &Access, active: &Active) -> Option<Apart> {
        let (info, lane) = (&self.plan.nest.arrays[access.array], active.lane()?);
        let is_straight = |index: &Affine| linear::is_linear_in(index, lane);
        if !active.moves(access) || !access.subscripts.iter().all(is_straight) {
            return None;
        }
        let elements = Active { mask: None, ..*active }.separately(access)?;
        let picks_rows = matches!(info.storage, Storage::Rows(_)) && active.varies(&access.subscripts[0]);
        let lanes = match active.mask {
            None => elements.iter().map(|element| self.address_of(element)).collect(),
            Some(_) if picks_rows => return None,
            Some(mask) => {
                let (first, step) = (self.address_of(&elements[0]), self.bytes_along(access, lane));
                match active.lanes?.room.filter(|_| active.partial().is_none()) {
                    Some(room) => self.clamped(first, step, room, elements.len()),
                    None => self.diverted(first, step, mask),
                }
            }
        };
        Some(Apart { element: info.element, lanes, mask: active.mask })
    }

    /// The lanes after lane `last` repeat it.
    fn clamped(&mut self, first: Address, step: Reg, last: Reg, lanes: usize) -> Vec<Address> {
        let base = self.flatten(Address { offset: 0, ..first });
        let address = |at: usize| {
            let lane = self.b.binary_with(BinaryOp::Min, last, at as i64);
            Address { base, index: Some((self.b.binary(BinaryOp::Mul, lane, step), 1)), offset: first.offset }
        };
        (0..lanes).map(address).collect()
    }

    /// The lanes outside the mask go to the free part of the stack.
    fn diverted(&mut self, first: Address, step: Reg, mask: Reg) -> Vec<Address> {
        let offset = first.offset.rem_euclid(SHARED_OFFSETS);
        let start = self.flatten(Address { offset: first.offset - offset, ..first });
        let spare = self.b.take_stack(SHARED_OFFSETS as u32 + self.target.vector_unit().bytes);
        self.b.release_stack(spare);
        let (spare, bits) = (self.flatten(spare), self.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(mask)));
        let lanes = 0..self.b.shape(mask).lane_count();
        let address = |lane: u32| {
            let own = self.sum(vec![(start, 1), (step, lane.into())]);
            let bit = self.b.binary_with(BinaryOp::And, bits, 1 << lane);
            let is_active = self.b.compare_to(Comparison::Ne, bit, 0);
            Address { base: self.b.select(is_active, own, spare), index: None, offset }
        };
        lanes.map(address).collect()
    }

    pub(super) fn or_zero(&mut self, mask: Reg, value: Reg) -> Reg {
        let zero = self.zero(self.b.shape(value));
        self.b.select(mask, value, zero)
    }
}
