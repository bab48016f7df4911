//! The copies and lanes that a statement runs for, and what happens lane by lane.

use nestwise_ir::{Access, Affine, BinaryOp, Comparison, Counter, Permissions, Type};
use nestwise_transforms::symbols::{offset, replace_counters};

use super::{Lanes, Lowering, Place};
use crate::lir::{Address, Instr, Op, Reg, Shape};

const MOST_SEPARATE_LANES: i64 = 64;

/// One copy of the statements in a group: an iteration of each jammed loop, and one vector.
#[derive(Clone, Default)]
pub struct Copy {
    pub jams: Vec<(usize, i64)>,
    pub vector: i64,
}

/// The lanes that an operation is for. At least one is, unless it is harmless in all.
#[derive(Clone, Copy)]
pub struct Active {
    pub lanes: Option<Lanes>,
    pub mask: Option<Reg>,
    /// Where the result is used, which may be in fewer lanes than it is computed in. A scalar or a mask.
    pub used: Option<Reg>,
    /// That may be nowhere.
    pub is_speculative: bool,
    /// The group is small enough for each lane to have instructions of its own.
    pub has_room: bool,
}

impl Active {
    pub const SCALAR: Active =
        Active { lanes: None, mask: None, used: None, is_speculative: false, has_room: true };

    pub fn of(place: &Place) -> Active {
        let has_room = place.widths().iter().map(|width| width.1).product::<i64>() <= MOST_SEPARATE_LANES;
        let live = place.lanes.and_then(|lanes| lanes.live);
        Active { lanes: place.lanes, mask: live, used: live, is_speculative: false, has_room }
    }

    /// Fast math promises no exceptions.
    pub fn under(&self, permissions: Permissions) -> Active {
        Active { used: self.used.filter(|_| !permissions.approximate), ..*self }
    }

    pub fn lane(&self) -> Option<Counter> {
        self.lanes.map(|lanes| offset(lanes.depth))
    }

    pub fn varies(&self, value: &Affine) -> bool {
        self.lane().is_some_and(|lane| value.mentions(lane))
    }

    pub fn moves(&self, access: &Access) -> bool {
        access.subscripts.iter().any(|index| self.varies(index))
    }

    /// The element of each lane, if they are best loaded or stored one by one. Processors patched against
    /// Gather Data Sampling take four times as long over a gather, and the others gain little by one.
    pub fn separately(&self, access: &Access) -> Option<Vec<Access>> {
        let (lanes, lane) = self.lanes.zip(self.lane()).filter(|_| self.mask.is_none() && self.has_room)?;
        let in_lane = |at: u32| access.map(&mut |index| index.substitute(lane, &i64::from(at).into()));
        Some((0..lanes.count).map(in_lane).collect())
    }

    /// The mask, if it leaves out lanes that are within the loop's range.
    pub fn partial(&self) -> Option<Reg> {
        self.mask.filter(|&mask| Some(mask) != self.lanes.and_then(|lanes| lanes.live))
    }
}

impl Place {
    /// In the order in which they run.
    pub fn copies(&self) -> Vec<Copy> {
        let mut copies = vec![Copy::default()];
        for &(depth, count) in &self.jams {
            let extend =
                |copy: &Copy, at| Copy { jams: [&copy.jams[..], &[(depth, at)]].concat(), vector: 0 };
            copies = copies.iter().flat_map(|copy| (0..count).map(|at| extend(copy, at))).collect();
        }
        let vectors = self.lanes.map_or(1, |lanes| lanes.vectors);
        copies.iter().flat_map(|copy| (0..vectors).map(|vector| Copy { vector, ..copy.clone() })).collect()
    }

    /// A value in one copy. The vector loop's offset then stands for the lane.
    pub fn in_copy(&self, copy: &Copy, value: &Affine) -> Affine {
        replace_counters(value, &|counter| match self.lanes {
            Some(lanes) if counter == offset(lanes.depth) => {
                Some(Affine::from(counter) + copy.vector * i64::from(lanes.count))
            }
            _ => copy.jams.iter().find(|jam| offset(jam.0) == counter).map(|jam| jam.1.into()),
        })
    }

    /// Each offset, with how many values it takes.
    pub fn widths(&self) -> Vec<(Counter, i64)> {
        let lanes = self.lanes.map(|lanes| (lanes.depth, lanes.vectors * i64::from(lanes.count)));
        self.jams.iter().copied().chain(lanes).map(|(depth, width)| (offset(depth), width)).collect()
    }
}

impl Lowering<'_> {
    /// `And` or `Or` of truth values, each a scalar or a mask.
    pub(super) fn join(&mut self, op: BinaryOp, a: Reg, b: Reg) -> Reg {
        let operands = self.b.alike([a, b]).map(|reg| match self.b.shape(reg) {
            Shape::Vector(..) => self.b.compare_to(Comparison::Ne, reg, 0),
            _ => reg,
        });
        self.b.binary(op, operands[0], operands[1])
    }

    pub(super) fn opposite(&mut self, truth: Reg) -> Reg {
        match self.b.shape(truth) {
            Shape::Mask(_) => self.b.not(truth),
            _ => self.b.compare_to(Comparison::Eq, truth, 0),
        }
    }

    pub(super) fn narrowed(&mut self, active: &Active, mask: Reg) -> Active {
        Active {
            mask: Some(active.mask.map_or(mask, |outer| self.join(BinaryOp::And, outer, mask))),
            ..self.speculating(active, mask)
        }
    }

    /// For what is computed in all active lanes, and used where the truth value holds.
    pub(super) fn speculating(&mut self, active: &Active, truth: Reg) -> Active {
        let used = active.used.map_or(truth, |outer| self.join(BinaryOp::And, outer, truth));
        Active { used: Some(used), is_speculative: true, ..*active }
    }

    /// Runs `body` for the active lanes in which the truth value holds, if there are any.
    pub(super) fn where_true(&mut self, truth: Reg, active: &Active, body: impl FnOnce(&mut Self, &Active)) {
        if self.b.is_scalar(truth) {
            return self.when(truth, |this| body(this, active));
        }
        let active = Active { is_speculative: active.is_speculative, ..self.narrowed(active, truth) };
        let bits = self.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(active.mask.unwrap_or(truth)));
        self.when(bits, |this| body(this, &active));
    }

    /// Puts a vector on the stack. The caller releases it.
    pub(super) fn spill(&mut self, vector: Reg) -> Address {
        let (address, element) = (self.b.take_stack(64), self.b.element(vector));
        self.b.emit(Instr::Store { element, address, value: vector, mask: None });
        address
    }

    /// Runs `body` for each active lane in order, with that lane of each operand.
    pub(super) fn each_lane(
        &mut self,
        operands: &[Reg],
        active: &Active,
        body: &mut dyn FnMut(&mut Self, &[Reg]),
    ) {
        let mark = self.b.take_stack(0);
        let spilled: Vec<Option<Address>> =
            operands.iter().map(|&reg| (!self.b.is_scalar(reg)).then(|| self.spill(reg))).collect();
        let bits = active.mask.map(|mask| self.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(mask)));
        let (first, last) =
            (self.b.word(0), self.b.word(active.lanes.map_or(0, |lanes| i64::from(lanes.count) - 1)));
        let lane = self.b.variable(first);
        let everything: Vec<_> = self.plan.nest.arrays.keys().collect();
        self.repeat(lane, last, 1, &everything, |this| {
            let is_active = bits.map(|bits| {
                let count = this.b.convert(lane, Type::I32);
                let shifted = this.b.binary(BinaryOp::Shr, bits, count);
                this.b.binary_with(BinaryOp::And, shifted, 1)
            });
            let is_active = is_active.unwrap_or_else(|| this.b.integer(Type::I32, 1));
            this.when(is_active, |this| {
                let scalar = |(&reg, address): (&Reg, &Option<Address>)| {
                    let element = this.b.element(reg);
                    let load =
                        |address| Op::Load { element, address: in_lane(address, lane, element), mask: None };
                    address.map_or(reg, |address| this.b.here(Shape::Scalar(element), load(address)))
                };
                let scalars: Vec<Reg> = operands.iter().zip(&spilled).map(scalar).collect();
                let outer = this.lane.replace(lane);
                body(this, &scalars);
                this.lane = outer;
            });
        });
        self.b.release_stack(mark);
    }

    /// The vector of what `compute` gives for each active lane.
    pub(super) fn lane_by_lane(
        &mut self,
        element: Type,
        operands: &[Reg],
        active: &Active,
        compute: &mut dyn FnMut(&mut Self, &[Reg]) -> Reg,
    ) -> Reg {
        let shape = Shape::Vector(element, active.lanes.map_or(1, |lanes| lanes.count));
        // Stale bits in idle lanes could be subnormal, and slow.
        let address = match active.mask {
            Some(_) => {
                let zeros = self.zero(shape);
                self.spill(zeros)
            }
            None => self.b.take_stack(64),
        };
        self.each_lane(operands, active, &mut |this, scalars| {
            let value = compute(this, scalars);
            let address = this.lane.map_or(address, |lane| in_lane(address, lane, element));
            this.b.emit(Instr::Store { element, address, value, mask: None });
        });
        self.b.release_stack(address);
        self.b.here(shape, Op::Load { element, address, mask: None })
    }

    pub(super) fn zero(&mut self, shape: Shape) -> Reg {
        let zero = self.b.constant(shape.element().unwrap_or(Type::I32), 0);
        if let Shape::Vector(_, lanes) = shape { self.b.broadcast(zero, lanes) } else { zero }
    }
}

fn in_lane(address: Address, lane: Reg, element: Type) -> Address {
    Address { index: Some((lane, element.bytes() as u8)), ..address }
}
