//! The symbols of what the host compiler has made.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use nestwise_ir::MathFunction;
use object::read::elf::ElfFile64;
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget,
    SymbolKind,
};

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

    pub fn want_libm(&self) -> bool {
        self.wanted.iter().any(|name| is_of_libm(name))
    }
}

/// Whether an object's own functions call libm, and not only those that nestwise has added.
pub fn users_code_calls_libm(object: &Path) -> Option<bool> {
    let data = ReadCache::new(File::open(object).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    let is_wanted_of_libm = |target: RelocationTarget| match target {
        RelocationTarget::Symbol(index) => file
            .symbol_by_index(index)
            .is_ok_and(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(is_of_libm)),
        _ => false,
    };
    let mut calls = Vec::new();
    for section in file.sections() {
        let to_libm = section.relocations().filter(|(_, relocation)| is_wanted_of_libm(relocation.target()));
        calls.extend(to_libm.map(|(offset, _)| (section.index(), offset)));
    }
    let mut users_functions = file.symbols().filter(|symbol| {
        symbol.kind() == SymbolKind::Text && symbol.name().is_ok_and(|name| !name.starts_with("nestwise_"))
    });
    Some(users_functions.any(|function| {
        let code = function.address()..function.address() + function.size();
        calls
            .iter()
            .any(|(section, offset)| function.section_index() == Some(*section) && code.contains(offset))
    }))
}

fn is_of_libm(name: &str) -> bool {
    let others = ["sincos", "sincosf", "lround", "lroundf", "lrint", "lrintf"];
    MathFunction::from_symbol(name).is_some() || others.contains(&name) || name.starts_with("_ZGV")
}
