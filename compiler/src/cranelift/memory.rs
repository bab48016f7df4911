//! Loads and stores. Cranelift has no masked ones and no gathers, so those go lane by lane.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use nestwise_ir::Type;

use super::function::{Translator, lane_type, register_type, scalar_type, vector_type};
use crate::lir::{Address, Reg, Shape};

pub(super) fn unaligned() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

impl Translator<'_> {
    /// Without the offset, which the access itself adds.
    fn pointer(&mut self, address: Address) -> Value {
        let base = self.value(address.base);
        let Some((index, scale)) = address.index else { return base };
        let (index, shift) = (self.value(index), self.ins().iconst(types::I64, i64::from(scale.ilog2())));
        let scaled = if scale == 1 { index } else { self.ins().ishl(index, shift) };
        self.ins().iadd(base, scaled)
    }

    pub fn load(&mut self, shape: Shape, element: Type, address: Address, mask: Option<Reg>) -> Value {
        let pointer = self.pointer(address);
        let whole = |this: &mut Self| {
            let bytes = element.bytes() * shape.lane_count();
            let loaded = match bytes {
                _ if shape.lane_count() == 1 => {
                    this.ins().load(scalar_type(element), unaligned(), pointer, address.offset)
                }
                16 => this.ins().load(vector_type(element), unaligned(), pointer, address.offset),
                _ => {
                    let piece = integer_of(bytes);
                    let bits = this.ins().load(scalar_type(piece), unaligned(), pointer, address.offset);
                    let vector = this.ins().splat(vector_type(piece), bits);
                    this.reinterpret(vector, vector_type(element))
                }
            };
            this.resize(loaded, element, register_type(shape))
        };
        let Some(mask) = mask else { return whole(self) };
        let all = self.all_lanes(mask);
        self.choose(all, register_type(shape), whole, |this| {
            this.load_lanes(shape, Some(mask), |_, lane| (pointer, address.of_lane(element, lane).offset))
        })
    }

    pub fn gather(&mut self, shape: Shape, base: Reg, offsets: Reg, mask: Option<Reg>) -> Value {
        let (base, ty, offsets) = (self.value(base), lane_type(self.shape(offsets)), self.value(offsets));
        self.load_lanes(shape, mask, |this, lane| {
            let offset = this.ins().extractlane(offsets, lane as u8);
            let offset = this.resize(offset, ty, types::I64);
            (this.ins().iadd(base, offset), 0)
        })
    }

    fn load_lanes(
        &mut self,
        shape: Shape,
        mask: Option<Reg>,
        place: impl Fn(&mut Self, u32) -> (Value, i32),
    ) -> Value {
        let ty = lane_type(shape);
        self.by_lane(shape, |this, lane| {
            let load = |this: &mut Self| {
                let (pointer, offset) = place(this, lane);
                this.ins().load(scalar_type(ty), unaligned(), pointer, offset)
            };
            let Some(mask) = mask else { return load(this) };
            let active = this.lane(mask, lane);
            this.choose(active, scalar_type(ty), load, |this| this.constant(ty, 0))
        })
    }

    pub fn store(&mut self, element: Type, address: Address, value: Reg, mask: Option<Reg>) {
        let (shape, pointer) = (self.shape(value), self.pointer(address));
        let one_lane = |this: &mut Self, lane: u32| {
            let scalar = this.lane(value, lane);
            let scalar = this.resize(scalar, lane_type(shape), scalar_type(element));
            this.ins().store(unaligned(), scalar, pointer, address.of_lane(element, lane).offset);
        };
        let whole = |this: &mut Self| {
            if shape.lane_count() == 1 || element.bytes() < lane_type(shape).bytes() {
                return (0..shape.lane_count()).for_each(|lane| one_lane(this, lane));
            }
            let mut bits = this.value(value);
            if element.bytes() * shape.lane_count() == 8 {
                let halves = this.reinterpret(bits, types::F64X2);
                bits = this.ins().extractlane(halves, 0);
            }
            this.ins().store(unaligned(), bits, pointer, address.offset);
        };
        let Some(mask) = mask else { return whole(self) };
        let all = self.all_lanes(mask);
        self.branch(all, whole, |this| {
            for lane in 0..shape.lane_count() {
                let active = this.lane(mask, lane);
                this.branch(active, |this| one_lane(this, lane), |_| ());
            }
        });
    }

    fn all_lanes(&mut self, mask: Reg) -> Value {
        let full = (1 << self.shape(mask).lane_count()) - 1;
        let (mask, full) = (self.value(mask), self.ins().iconst(types::I32, full));
        let bits = self.ins().vhigh_bits(types::I32, mask);
        self.ins().icmp(IntCC::Equal, bits, full)
    }

    /// Extends or truncates integers of type `from`: a scalar, or the lowest lanes of a vector.
    pub fn resize(&mut self, mut value: Value, from: Type, to: ir::Type) -> Value {
        while let ty = self.type_of(value)
            && ty != to
        {
            value = match (ty.is_vector(), ty.lane_bits() < to.lane_bits(), from.is_unsigned()) {
                (false, true, true) => self.ins().uextend(to, value),
                (false, true, false) => self.ins().sextend(to, value),
                (false, false, _) => self.ins().ireduce(to, value),
                (true, true, true) => self.ins().uwiden_low(value),
                (true, true, false) => self.ins().swiden_low(value),
                (true, false, _) => {
                    let halves = self.reinterpret(value, to);
                    let second = self.ins().extractlane(halves, 2);
                    self.ins().insertlane(halves, second, 1)
                }
            };
        }
        value
    }

    pub fn reinterpret(&mut self, value: Value, to: ir::Type) -> Value {
        let order = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == to { value } else { self.ins().bitcast(to, order, value) }
    }
}

fn integer_of(bytes: u32) -> Type {
    [Type::I8, Type::I16, Type::I32, Type::I64][bytes.ilog2() as usize]
}
