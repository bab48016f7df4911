//! How x86 spells a shuffle, whatever its lanes: as a permutation of four-byte words.

use nestwise_ir::Type;

pub struct Words {
    /// Counted through both sources. A permutation of one source ignores the top bit.
    pub picks: Vec<u32>,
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
