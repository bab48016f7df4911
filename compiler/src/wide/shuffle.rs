//! How x86 spells a shuffle, whatever its lanes: as a permutation of four-byte words.

use nestwise_ir::Type;

pub struct Words {
    /// Counted through both sources. A permutation of one source ignores the top bit.
    pub picks: Vec<u32>,
}

/// A shuffle of 256 bits as one within halves. Each half of the result takes its low 64 bits from the same half of
/// the first operand, and its high ones from that of the second.
pub struct WithinHalves {
    /// For each operand, the halves of the two sources that it is made of, counted from 0 to 3.
    pub operands: [[u32; 2]; 2],
    /// Of `vshufpd` for eight-byte lanes, and else of `vshufps`.
    pub control: u32,
}

impl WithinHalves {
    pub fn of(picks: &[u8]) -> Option<WithinHalves> {
        let per_half = picks.len() / 2;
        let half_of = |quarter: &[u8]| {
            let half = usize::from(quarter[0]) / per_half;
            quarter.iter().all(|&pick| usize::from(pick) / per_half == half).then_some(half as u32)
        };
        let halves: Vec<u32> = picks.chunks(per_half / 2).map(half_of).collect::<Option<_>>()?;
        let places: Vec<u32> = picks.iter().map(|&pick| u32::from(pick) % per_half as u32).collect();
        let is_regular = per_half == 2 || places[..4] == places[4..];
        let control = places[..4].iter().rev().fold(0, |bits, place| bits * per_half as u32 + place);
        is_regular
            .then_some(WithinHalves { operands: [[halves[0], halves[2]], [halves[1], halves[3]]], control })
    }
}

impl Words {
    pub fn of(ty: Type, picks: &[u8]) -> Words {
        let each = ty.bytes() / 4;
        let words = picks.iter().flat_map(|&pick| (0..each).map(move |word| u32::from(pick) * each + word));
        Words { picks: words.collect() }
    }

    /// A bit for each word that comes from the second source.
    pub fn blend(&self) -> u32 {
        self.picks.iter().rev().fold(0, |bits, pick| (bits << 1) | (pick / self.picks.len() as u32))
    }
}
