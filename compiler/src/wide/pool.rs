//! The constants and addresses that stand before a kernel's code.

use rustc_hash::FxHashMap;

use crate::machine_code::{Relocation, Symbol};

#[derive(Default)]
pub struct Pool {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    offsets: FxHashMap<Vec<u8>, u32>,
}

impl Pool {
    /// The offset of `value`, which is aligned to its size.
    pub fn constant(&mut self, value: &[u8]) -> u32 {
        if let Some(&offset) = self.offsets.get(value) {
            return offset;
        }
        let offset = self.append(value) as u32;
        self.offsets.insert(value.to_vec(), offset);
        offset
    }

    /// The offset of the word that will hold the symbol's address.
    pub fn address(&mut self, symbol: Symbol) -> i32 {
        if let Some(known) = self.relocations.iter().find(|relocation| relocation.symbol == symbol) {
            return known.offset as i32;
        }
        let offset = self.append(&[0; 8]);
        self.relocations.push(Relocation { offset, symbol });
        offset as i32
    }

    fn append(&mut self, value: &[u8]) -> usize {
        let offset = self.bytes.len().next_multiple_of(value.len());
        self.bytes.resize(offset, 0);
        self.bytes.extend(value);
        offset
    }
}
