//! Loads, stores, gathers and memory operands.

use iced_x86::Mnemonic::*;
use nestwise_ir::Type;

use super::vector::{extension, write_mask};
use super::{Selector, Value, by_size, immediate, part};
use crate::lir::{Address, Cache, Op, Reg, Shape};
use crate::wide::emit::move_mnemonic;
use crate::wide::mir::{Base, Class, Memory, Operand, Role, Var};

impl Selector<'_> {
    /// The address of a postponed load that extends nothing.
    pub(super) fn postponed_load(&self, reg: Reg) -> Option<Address> {
        match self.postponed_op(reg)? {
            Op::Load { element, address, .. } if element.bytes() == self.ty(reg).bytes() => Some(*address),
            _ => None,
        }
    }

    /// `reg` as an operand that may be memory.
    pub(super) fn source(&mut self, reg: Reg) -> Operand {
        let Some(address) = self.postponed_load(reg) else { return self.register(reg) };
        self.values[reg] = None;
        Operand::Memory(self.memory(address, self.ty(reg).bytes() * self.shape(reg).lane_count()))
    }

    /// `reg` as an operand that may be memory, or one element of memory for all lanes.
    pub(super) fn source_or_broadcast(&mut self, reg: Reg) -> Operand {
        if let Some(&Op::Broadcast(scalar)) = self.postponed_op(reg)
            && self.postponed_load(scalar).is_some()
            && let Operand::Memory(element) = self.source(scalar)
        {
            self.values[reg] = None;
            return Operand::Memory(Memory { broadcast: true, ..element });
        }
        self.source(reg)
    }

    fn base(&mut self, reg: Reg) -> Base {
        if matches!(self.values[reg], Some(Value::Stack)) { Base::Stack } else { Base::Var(self.var(reg)) }
    }

    fn memory(&mut self, address: Address, bytes: u32) -> Memory {
        let mut memory = Memory::at(self.base(address.base), address.offset, bytes as u8);
        if let Some((index, scale)) = address.index {
            let fixed = self.constant(index).and_then(|bits| {
                i32::try_from(bits as i64).ok()?.checked_mul(scale.into())?.checked_add(address.offset)
            });
            match fixed {
                Some(offset) => memory.offset = offset,
                None => memory.index = Some((self.var(index), scale)),
            }
        }
        memory
    }

    pub(super) fn load(&mut self, d: Var, shape: Shape, element: Type, address: Address, mask: Option<Reg>) {
        let (bytes, lanes) = (self.bytes(d), shape.lane_count());
        let mask = mask.map(|mask| self.mask_for(mask, d));
        let place = Operand::Memory(self.memory(address, element.bytes() * lanes));
        if self.program.vars[d].class == Class::General {
            return self.resize(d, element, place);
        }
        let lane_bytes = u32::from(bytes) / lanes;
        match mask {
            _ if element.bytes() < lane_bytes => self.compute(extension(element, lane_bytes), d, &[place]),
            None => self.compute(move_mnemonic(Class::Vector, bytes), d, &[place]),
            Some(mask) if self.evex => {
                self.compute(by_size(element, [Vmovups, Vmovupd]), d, &[place, write_mask(mask, true)])
            }
            Some(mask) => {
                self.compute(by_size(element, [Vmaskmovps, Vmaskmovpd]), d, &[self.read(mask), place])
            }
        };
    }

    pub(super) fn store(&mut self, element: Type, address: Address, value: Reg, mask: Option<Reg>) {
        // A comparison may wait: its operands are in registers once the loads are made.
        self.emit_postponed(|op| !matches!(op, Op::Compare(..)));
        let (ty, value, bytes) =
            (self.ty(value), self.var(value), element.bytes() * self.shape(value).lane_count());
        let mask = mask.map(|mask| self.mask_for(mask, value));
        let (place, class) = (Operand::Memory(self.memory(address, bytes)), self.program.vars[value].class);
        let (whole, bytes) = (self.read(value), bytes as u8);
        match mask {
            Some(mask) if self.evex => {
                self.emit(by_size(ty, [Vmovups, Vmovupd]), &[place, whole, write_mask(mask, false)])
            }
            Some(mask) => self.emit(by_size(ty, [Vmaskmovps, Vmaskmovpd]), &[place, self.read(mask), whole]),
            None if class == Class::General || bytes == self.bytes(value) => {
                self.emit(move_mnemonic(class, bytes), &[place, part(value, bytes, Role::Read)])
            }
            None if self.evex => {
                let narrowing = by_size(ty, [&[Vpmovdb, Vpmovdw][..], &[Vpmovqb, Vpmovqw, Vpmovqd]]);
                self.emit(narrowing[element.bytes().ilog2() as usize], &[place, whole])
            }
            None => {
                let packed = self.pack(value, ty, element);
                self.emit(move_mnemonic(class, bytes), &[place, part(packed, bytes, Role::Read)])
            }
        };
    }

    pub(super) fn prefetch(&mut self, address: Address, cache: Cache) {
        let place = Operand::Memory(self.memory(address, 1));
        self.emit(if cache == Cache::First { Prefetcht0 } else { Prefetcht1 }, &[place]);
    }

    /// Brings the low bytes of each lane together. A shuffle stays within 128 bits, so each half puts
    /// its bytes where they belong and zeroes the rest, and the halves are then merged.
    fn pack(&mut self, value: Var, ty: Type, element: Type) -> Var {
        const ZERO: u8 = 0x80;
        let (wide, narrow) = (ty.bytes() as usize, element.bytes() as usize);
        let mut control = vec![ZERO; self.bytes(value).into()];
        for start in (0..control.len()).step_by(wide) {
            for byte in 0..narrow {
                control[start / 16 * 16 + start / wide * narrow + byte] = (start % 16 + byte) as u8;
            }
        }
        let (control, shuffled) = (self.pooled(&control), self.temp_like(value));
        self.compute(Vpshufb, shuffled, &[self.read(value), self.read(control)]);
        if self.bytes(value) == 16 {
            return shuffled;
        }
        let packed = self.program.new_var(Class::Vector, 16);
        let upper = self.partial(Vextracti128, packed, &[self.read(shuffled), immediate(1)]);
        self.compute(Vpor, packed, &[upper, part(shuffled, 16, Role::Read)]);
        packed
    }

    pub(super) fn gather(&mut self, d: Var, ty: Type, base: Reg, offsets: Reg, mask: Option<Reg>) {
        let mnemonic =
            by_size(ty, by_size(self.ty(offsets), [[Vgatherdps, Vgatherdpd], [Vgatherqps, Vgatherqpd]]));
        let index = Some((self.var(offsets), 1));
        let place = Operand::Memory(Memory { index, ..Memory::at(self.base(base), 0, ty.bytes() as u8) });
        // The instruction clears its mask lane by lane, and keeps the lanes outside it.
        let pending = if self.evex { self.var_for(Shape::Mask(1)) } else { self.temp_like(d) };
        match mask {
            Some(mask) => {
                let mask = self.mask_for(mask, d);
                self.copy(pending, mask);
            }
            None => _ = self.emit(if self.evex { Kxnorw } else { Vpcmpeqd }, &[self.write(pending); 3]),
        }
        let gathered = self.temp_like(d);
        self.clear(gathered);
        let pending = match self.evex {
            true => Operand::Mask { var: pending, role: Role::Update, zeroing: false },
            false => self.update(pending),
        };
        self.emit(mnemonic, &[self.update(gathered), place, pending]);
        self.copy(d, gathered);
    }
}
