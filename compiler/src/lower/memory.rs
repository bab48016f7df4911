//! Addresses, loads and stores, and the layout of scratch memory.

use nestwise_ir::{Access, Affine, Array, Atom, BinaryOp, Counter, Storage, Stride, Type};
use nestwise_transforms::{GATHER_STEP_LIMIT, Home, LINE_BYTES, linear};
use nestwise_transforms::{TILE_SIZED_BYTES, TOUCHED_PER_SCRATCH};

use super::builder::Interleaved;
use super::lanes::Active;
use super::{Lowering, WORD};
use crate::host::Hook;
use crate::lir::{Address, Op, Reg, Shape};

/// Rows whose length is a multiple of this fall into few cache sets, so they get one more line.
const CONFLICTING_ROW_BYTES: i64 = 1024;

/// How an access's lanes lie in memory.
enum Lanes {
    Consecutive(Address),
    Interleaved(Interleaved),
    Gathered { base: Reg, offsets: Reg },
    Scattered,
}

impl Lowering<'_> {
    /// Shared buffers and the progress of a wavefront come first, then each worker's buffers.
    pub(super) fn scratch_bytes(&mut self) -> Reg {
        let (shared, private) = (self.buffers_before(None, false), self.buffers_before(None, true));
        let workers = if self.b.as_constant(private) == Some(0) { private } else { self.workers() };
        let private = self.b.binary(BinaryOp::Mul, private, workers);
        self.b.binary(BinaryOp::Add, shared, private)
    }

    /// Whether one worker's scratch memory is past the plan's bound. So the threads do not decide what runs.
    pub(super) fn has_too_much_scratch(&mut self) -> Option<Reg> {
        let touched = self.plan.touched.as_ref()?;
        let (shared, private) = (self.buffers_before(None, false), self.buffers_before(None, true));
        let needed = self.b.binary(BinaryOp::Add, shared, private);
        if self.b.as_constant(needed).is_some_and(|bytes| bytes <= TILE_SIZED_BYTES) {
            return None;
        }
        let mut total = self.b.word(0);
        for block in touched {
            let mut bytes = self.b.word(block.element_bytes.into());
            for extent in &block.extents {
                let count = self.affine(&extent.clone().greater(0.into()));
                bytes = self.b.binary(BinaryOp::Mul, bytes, count);
            }
            total = self.b.binary(BinaryOp::Add, total, bytes);
        }
        let share = self.b.binary_with(BinaryOp::Shr, total, TOUCHED_PER_SCRATCH.ilog2().into());
        let bound = self.b.binary_with(BinaryOp::Max, share, TILE_SIZED_BYTES);
        Some(self.b.compare(nestwise_ir::Comparison::Gt, needed, bound))
    }

    pub(super) fn workers(&mut self) -> Reg {
        if self.target.threads { self.b.hook(Hook::Workers, &[]) } else { self.b.word(1) }
    }

    fn buffers_before(&mut self, end: Option<Array>, private: bool) -> Reg {
        let mut bytes = self.b.word(if private { 0 } else { self.progress_bytes() });
        for (&array, home) in self.plan.homes.iter().take_while(|entry| Some(*entry.0) != end) {
            if matches!(home, Home::Buffer { per_worker, .. } if *per_worker == private) {
                let size = self.buffer_layout(array).0;
                bytes = self.b.binary(BinaryOp::Add, bytes, size);
            }
        }
        bytes
    }

    /// Its size and strides. Rows start on cache lines.
    fn buffer_layout(&mut self, array: Array) -> (Reg, Vec<Reg>) {
        let extents = if let Some(Home::Buffer { extents, .. }) = self.plan.homes.get(&array) {
            &extents[..]
        } else {
            &[]
        };
        let element = i64::from(self.plan.nest.arrays[array].element.bytes());
        let (mut size, mut strides) =
            (self.b.word(if extents.is_empty() { LINE_BYTES } else { element }), Vec::new());
        for extent in extents.iter().rev() {
            strides.insert(0, size);
            let count = self.affine(&extent.clone().greater(1.into()));
            size = self.b.binary(BinaryOp::Mul, size, count);
            if strides.len() == 1 {
                size = self.b.binary_with(BinaryOp::Add, size, LINE_BYTES - 1);
                size = self.b.binary_with(BinaryOp::And, size, -LINE_BYTES);
                if self.b.as_constant(size).is_some_and(|bytes| bytes % CONFLICTING_ROW_BYTES == 0) {
                    size = self.b.binary_with(BinaryOp::Add, size, LINE_BYTES);
                }
            }
        }
        (size, strides)
    }

    /// The address of subscripts 0. A row is picked by `access`.
    fn base(&mut self, access: &Access) -> Reg {
        let (plan, array) = (self.plan, access.array);
        let (Storage::Strided(strides) | Storage::Rows(strides)) = &plan.nest.arrays[array].storage else {
            let private = matches!(plan.homes.get(&array), Some(Home::Buffer { per_worker: true, .. }));
            let mut terms = vec![(self.scratch, 1), (self.buffers_before(Some(array), private), 1)];
            if private {
                let each = self.buffers_before(None, true);
                terms.extend([
                    (self.buffers_before(None, false), 1),
                    (self.b.binary(BinaryOp::Mul, each, self.worker), 1),
                ]);
            }
            return self.sum(terms);
        };
        // The fields of a record have one address. One register for it shows that they are neighbours.
        let record = |array: Array| plan.nest.arrays[array].record.map(|record| record.id);
        let first_field =
            plan.nest.arrays.keys().find(|&other| record(other).is_some() && record(other) == record(array));
        let mut base = self.frame_word(plan.nest.frame_word_of(first_field.unwrap_or(array)), Type::I64);
        if access.subscripts.len() > strides.len() {
            let pointer_bytes = self.b.word(8);
            let address = self.address(base, &access.subscripts[..1], &[pointer_bytes], 0);
            base = self.b.guarded(WORD, Op::Load { element: Type::I64, address, mask: None });
        }
        base
    }

    /// Of the last subscripts.
    fn strides(&mut self, array: Array) -> Vec<Reg> {
        let (Storage::Strided(strides) | Storage::Rows(strides)) = &self.plan.nest.arrays[array].storage
        else {
            return self.buffer_layout(array).1;
        };
        let stride = |stride: &Stride| match *stride {
            Stride::Constant(bytes) => self.b.word(bytes),
            Stride::Param(param) => self.param(param, Type::I64),
        };
        strides.iter().map(stride).collect()
    }

    pub(super) fn address_of(&mut self, access: &Access) -> Address {
        let (base, strides) = (self.base(access), self.strides(access.array));
        let field = self.plan.nest.arrays[access.array].record.map_or(0, |record| record.offset.into());
        self.address(base, &access.subscripts[access.subscripts.len() - strides.len()..], &strides, field)
    }

    /// What changes in the innermost loop becomes the index, which neighbouring accesses then share.
    fn address(&mut self, base: Reg, subscripts: &[Affine], strides: &[Reg], mut offset: i64) -> Address {
        let mut terms: Vec<(Reg, i64)> = Vec::new();
        for (index, &stride) in subscripts.iter().zip(strides) {
            let constant = self.b.as_constant(stride);
            for (atom, factor) in index.terms() {
                let value = self.atom(atom);
                let term =
                    if constant.is_some() { value } else { self.b.binary(BinaryOp::Mul, value, stride) };
                let factor = factor.wrapping_mul(constant.unwrap_or(1));
                match terms.iter_mut().find(|known| known.0 == term) {
                    Some(known) => known.1 = known.1.wrapping_add(factor),
                    None => terms.push((term, factor)),
                }
            }
            match constant {
                Some(bytes) => offset = offset.wrapping_add(bytes.wrapping_mul(index.offset())),
                None => terms.push((stride, index.offset())),
            }
        }
        terms.retain(|term| term.1 != 0);
        let innermost = terms
            .iter()
            .map(|term| self.b.scope_of(term.0))
            .max()
            .filter(|&scope| scope > self.b.scope_of(base));
        let (inner, mut outer): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| Some(self.b.scope_of(term.0)) == innermost);
        let near = i32::try_from(offset).unwrap_or(0);
        outer.extend([(base, 1), (self.b.word(offset.wrapping_sub(near.into())), 1)]);
        let index = match inner[..] {
            [] => None,
            [(reg, scale @ (1 | 2 | 4 | 8))] => Some((reg, scale as u8)),
            _ => Some((self.sum(inner), 1)),
        };
        Address { base: self.sum(outer), index, offset: near }
    }

    fn lanes_of(&mut self, access: &Access, active: &Active) -> Lanes {
        let (Some(lanes), Some(lane)) = (active.lanes, active.lane()) else { return Lanes::Scattered };
        let info = &self.plan.nest.arrays[access.array];
        let (element, has_rows) = (i64::from(info.element.bytes()), matches!(info.storage, Storage::Rows(_)));
        let ty = info.element;
        if has_rows && active.varies(&access.subscripts[0]) {
            return Lanes::Scattered;
        }
        let wide = 8 * lanes.count <= self.target.vector_unit().bytes;
        let offset_type = if wide { Type::I64 } else { Type::I32 };
        // The first lane's element, without what is read from index arrays lane by lane.
        let indirect = |atom: &Atom| matches!(atom, Atom::Load(index) if wide && active.moves(index));
        let direct = |index: &Affine| {
            let terms = index.terms().iter().filter(|term| indirect(&term.0));
            terms.fold(index.clone(), |rest, (atom, factor)| rest - Affine::from(atom.clone()) * *factor)
        };
        if !access.subscripts.iter().all(|index| linear::is_linear_in(&direct(index), lane)) {
            return Lanes::Scattered;
        }
        let first = access.map(&mut |index| direct(index).substitute(lane, &0.into()));
        let (strides, address) = (self.strides(access.array), self.address_of(&first));
        let mut from_memory = Vec::new();
        for (index, &stride) in access.subscripts.iter().rev().zip(strides.iter().rev()) {
            from_memory
                .extend(index.terms().iter().filter(|term| indirect(&term.0)).map(|term| (term, stride)));
        }
        let step = self.bytes_along(access, lane);
        // The guard bounds the strides of the program's arrays.
        let reaches = self
            .b
            .as_constant(step)
            .map_or(!self.plan.homes.contains_key(&access.array), |step| step.abs() < GATHER_STEP_LIMIT);
        if from_memory.is_empty() && self.b.as_constant(step) == Some(element) {
            return if element < 4 && active.mask.is_some() {
                Lanes::Scattered
            } else {
                Lanes::Consecutive(address)
            };
        } else if let (true, None, Some(step)) =
            (from_memory.is_empty(), active.mask, self.b.as_constant(step))
            && let Some(place) = Interleaved::new(ty, address, step, lanes.count)
        {
            return Lanes::Interleaved(place);
        } else if element < 4 || !(wide || reaches) {
            return Lanes::Scattered;
        }
        let (iota, step) = (self.lane_steps(offset_type, lanes.count, 1), self.b.convert(step, offset_type));
        let mut offsets = self.b.binary(BinaryOp::Mul, iota, step);
        for ((atom, factor), stride) in from_memory {
            let Atom::Load(index) = atom else { continue };
            let (values, scale) =
                (self.load(index, active), self.b.binary_with(BinaryOp::Mul, stride, *factor));
            let values = self.b.convert(values, Type::I64);
            let scaled = self.b.binary(BinaryOp::Mul, values, scale);
            offsets = self.b.binary(BinaryOp::Add, offsets, scaled);
        }
        Lanes::Gathered { base: self.flatten(address), offsets }
    }

    /// How far a step of the counter moves the access, within its row if it has a table of them.
    pub(super) fn bytes_along(&mut self, access: &Access, counter: Counter) -> Reg {
        let strides = self.strides(access.array);
        let steps = strides.into_iter().rev().zip(access.subscripts.iter().rev());
        self.sum(steps.map(|(stride, index)| (stride, index.coefficient(counter))).collect())
    }

    pub(super) fn flatten(&mut self, address: Address) -> Reg {
        let mut terms = vec![(address.base, 1), (self.b.word(address.offset.into()), 1)];
        terms.extend(address.index.map(|(index, scale)| (index, scale.into())));
        self.sum(terms)
    }

    /// From memory, whether or not a register holds the element.
    pub(super) fn load(&mut self, access: &Access, active: &Active) -> Reg {
        let element = self.plan.nest.arrays[access.array].element;
        let Some(lanes) = active.lanes.filter(|_| active.moves(access)) else {
            let address = self.address_of(access);
            return self.b.load(
                access,
                Shape::Scalar(element.promoted()),
                Op::Load { element, address, mask: None },
            );
        };
        let is_direct = !access.subscripts.iter().any(Affine::is_indirect);
        let active = &Active {
            mask: active.mask.filter(|_| !is_direct || !self.b.has_loaded(access, None)),
            ..*active
        };
        let op = match self.lanes_of(access, active) {
            Lanes::Consecutive(address) => Op::Load { element, address, mask: active.mask },
            Lanes::Interleaved(place) => return self.b.load_interleaved(access, place),
            _ if let Some(place) = self.apart(access, active) => {
                let value = self.b.load_column(access, place);
                // What idle lanes read from the stack could be a signalling NaN.
                return active.partial().map_or(value, |mask| self.or_zero(mask, value));
            }
            _ if let Some(elements) = active.separately(access) => {
                Op::FromLanes(elements.iter().map(|element| self.load(element, &Active::SCALAR)).collect())
            }
            Lanes::Gathered { base, offsets } => Op::Gather { base, offsets, mask: active.mask },
            Lanes::Scattered => {
                return self.lane_by_lane(element.promoted(), &[], active, &mut |this, _| {
                    this.load(access, &Active::SCALAR)
                });
            }
        };
        self.b.load(access, Shape::Vector(element.promoted(), lanes.count), op)
    }

    pub(super) fn store(&mut self, target: &Access, value: Reg, active: &Active) {
        let element = self.plan.nest.arrays[target.array].element;
        if !active.moves(target) && self.b.is_scalar(value) {
            let address = self.address_of(target);
            return self.b.store(target, element, address, value, None);
        }
        match (self.lanes_of(target, active), active.lanes) {
            (Lanes::Consecutive(address), Some(lanes)) => {
                let value = self.b.broadcast(value, lanes.count);
                self.b.store(target, element, address, value, active.mask);
            }
            (Lanes::Interleaved(place), Some(lanes)) => {
                let value = self.b.broadcast(value, lanes.count);
                self.b.store_interleaved(target, place, value);
            }
            _ if let Some(place) = self.apart(target, active) => self.b.store_column(target, place, value),
            _ if let Some(elements) = active.separately(target) => {
                for (lane, target) in (0..).zip(&elements) {
                    let scalar = match self.b.shape(value) {
                        Shape::Vector(ty, _) => self.b.here(Shape::Scalar(ty), Op::Lane(value, lane)),
                        _ => value,
                    };
                    self.store(target, scalar, &Active::SCALAR);
                }
            }
            _ => self.each_lane(&[value], active, &mut |this, values| {
                this.store(target, values[0], &Active::SCALAR)
            }),
        }
    }
}
