//! The symbols of what the host compiler has made.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use nestwise_ir::MathFunction;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget};

#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<String>,
    /// Those that the linker or the loader looks up for it, which may be its own.
    pub wanted: BTreeSet<String>,
}

impl Symbols {
    /// Of an object or a shared library. `None` for any other file.
    pub fn of(path: &Path) -> Option<Symbols> {
        let data = ReadCache::new(File::open(path).ok()?);
        let file = ElfFile64::<Endianness, _>::parse(&data).ok()?;
        let table = file.dynamic_symbol_table().filter(|table| table.symbols().next().is_some());
        let table = table.or_else(|| file.symbol_table())?;
        let mut symbols = Symbols::default();
        for symbol in table.symbols().filter(ObjectSymbol::is_global) {
            let set = if symbol.is_undefined() { &mut symbols.wanted } else { &mut symbols.defined };
            set.extend(symbol.name().ok().map(String::from));
        }
        for (_, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if let RelocationTarget::Symbol(index) = relocation.target() {
                symbols
                    .wanted
                    .extend(table.symbol_by_index(index).and_then(|symbol| symbol.name()).map(String::from));
            }
        }
        Some(symbols)
    }

    pub fn wanted_of_libm(self) -> Vec<String> {
        let others = ["sincos", "sincosf", "lround", "lroundf", "lrint", "lrintf"];
        let is_libms = |name: &str| {
            MathFunction::from_symbol(name).is_some() || others.contains(&name) || name.starts_with("_ZGV")
        };
        self.wanted.into_iter().filter(|name| is_libms(name)).collect()
    }
}
