//! Making vectors from scalars, and taking them apart.

use iced_x86::Mnemonic::*;

use super::{Selector, by_size, immediate, part};
use crate::lir::{Reg, Shape};
use crate::wide::mir::{Class, Operand, Role, Var};
use crate::wide::shuffle::{WithinHalves, Words};

impl Selector<'_> {
    pub(super) fn iota(&mut self, shape: Shape) -> Var {
        let bytes = shape.element().map_or(0, |ty| ty.bytes() as usize);
        let lanes =
            (0..u64::from(shape.lane_count())).flat_map(|lane| lane.to_le_bytes().into_iter().take(bytes));
        self.pooled(&lanes.collect::<Vec<u8>>())
    }

    pub(super) fn broadcast(&mut self, d: Var, a: Reg) {
        let (ty, mut source) = (self.ty(a), self.source(a));
        if !ty.is_float() && !self.evex && source.var().is_some() {
            let lane = self.in_lowest_lane(ty, source);
            source = self.read(lane);
        }
        let variants =
            if ty.is_float() { [Vbroadcastss, Vbroadcastsd] } else { [Vpbroadcastd, Vpbroadcastq] };
        self.compute(by_size(ty, variants), d, &[source]);
    }

    /// Fills each 128 bits lane by lane, and joins halves.
    pub(super) fn assemble(&mut self, d: Var, lanes: &[Reg]) {
        let (ty, bytes) = (self.ty(lanes[0]), self.bytes(d));
        if bytes > 16 {
            let (lower, upper) = lanes.split_at(lanes.len() / 2);
            let [lower, upper] = [lower, upper].map(|lanes| {
                let half = self.program.new_var(Class::Vector, bytes / 2);
                self.assemble(half, lanes);
                half
            });
            let join = if !self.evex {
                Vinsertf128
            } else if bytes == 32 {
                Vinsertf32x4
            } else {
                Vinsertf64x4
            };
            self.compute(join, d, &[part(lower, bytes, Role::Read), self.read(upper), immediate(1)]);
            return;
        }
        let mut filled = if ty.is_float() {
            self.var(lanes[0])
        } else {
            let first = self.source(lanes[0]);
            self.in_lowest_lane(ty, first)
        };
        for (position, &lane) in (1u8..).zip(&lanes[1..]) {
            let next = if usize::from(position) + 1 == lanes.len() { d } else { self.temp_like(d) };
            let (so_far, source) = (self.read(filled), self.source(lane));
            match (ty.is_float(), ty.bytes(), source) {
                (false, ..) => self.compute(
                    by_size(ty, [Vpinsrd, Vpinsrq]),
                    next,
                    &[so_far, source, immediate(position)],
                ),
                (true, 4, _) => self.compute(Vinsertps, next, &[so_far, source, immediate(position << 4)]),
                (true, _, Operand::Memory(_)) => self.compute(Vmovhpd, next, &[so_far, source]),
                (true, ..) => self.compute(Vunpcklpd, next, &[so_far, source]),
            };
            filled = next;
        }
    }

    pub(super) fn lane(&mut self, d: Var, a: Reg, lane: u32) {
        let (ty, vector) = (self.ty(a), self.var(a));
        let per_piece = 16 / ty.bytes();
        let (piece, position) =
            (part(self.piece(vector, lane / per_piece), 16, Role::Read), lane % per_piece);
        match (ty.is_float(), position) {
            (true, 0) => self.compute(Vmovaps, d, &[piece]),
            (true, _) => self.compute(by_size(ty, [Vpermilps, Vpermilpd]), d, &[piece, immediate(position)]),
            (false, 0) => self.compute(by_size(ty, [Vmovd, Vmovq]), d, &[piece]),
            (false, _) => self.compute(by_size(ty, [Vpextrd, Vpextrq]), d, &[piece, immediate(position)]),
        };
    }

    pub(super) fn shuffle(&mut self, d: Var, sources: [Reg; 2], picks: &[u8]) {
        let (words, [a, b]) = (Words::of(self.ty(sources[0]), picks), sources.map(|reg| self.var(reg)));
        if let Some(within) = (!self.evex && self.bytes(d) == 32).then(|| WithinHalves::of(picks)).flatten() {
            let first = self.joined_halves([a, b], within.operands[0]);
            let second = if within.operands[0] == within.operands[1] {
                first
            } else {
                self.joined_halves([a, b], within.operands[1])
            };
            let mnemonic = by_size(self.ty(sources[0]), [Vshufps, Vshufpd]);
            self.compute(mnemonic, d, &[first, second, immediate(within.control)]);
            return;
        }
        let control =
            self.pooled(&words.picks.iter().flat_map(|pick| pick.to_le_bytes()).collect::<Vec<_>>());
        if self.evex {
            let shuffled = self.temp_like(d);
            self.copy(shuffled, a);
            self.emit(Vpermt2ps, &[self.update(shuffled), self.read(control), self.read(b)]);
            return self.copy(d, shuffled);
        }
        let [a, b] = [a, b].map(|source| match self.bytes(d) {
            32 => self.partial(Vpermps, d, &[self.read(control), self.read(source)]),
            _ => self.partial(Vpermilps, d, &[self.read(source), self.read(control)]),
        });
        self.compute(Vblendps, d, &[a, b, immediate(words.blend())]);
    }

    fn joined_halves(&mut self, sources: [Var; 2], halves: [u32; 2]) -> Operand {
        let [low, high] = halves.map(|half| sources[half as usize / 2]);
        match halves.map(|half| half % 2) {
            [0, 1] if low == high => self.read(low),
            [0, 1] => self.partial(Vblendps, low, &[self.read(low), self.read(high), immediate(0xf0)]),
            [0, _] => {
                self.partial(Vinsertf128, low, &[self.read(low), part(high, 16, Role::Read), immediate(1)])
            }
            [_, upper] => self.partial(
                Vperm2f128,
                low,
                &[self.read(low), self.read(high), immediate(0x21 | upper << 4)],
            ),
        }
    }

    /// A variable whose lowest 128 bits are those at `position` in `vector`.
    fn piece(&mut self, vector: Var, position: u32) -> Var {
        match self.last_piece {
            _ if position == 0 => vector,
            Some((place, piece)) if place == (vector, position) => piece,
            _ => {
                let piece = self.program.new_var(Class::Vector, 16);
                let extract = if self.evex { Vextractf32x4 } else { Vextractf128 };
                self.compute(extract, piece, &[self.read(vector), immediate(position)]);
                self.last_piece = Some(((vector, position), piece));
                piece
            }
        }
    }
}
