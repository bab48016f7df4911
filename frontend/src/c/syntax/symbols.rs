//! What the compiler and the linker may take a name to mean.

use super::ast::Program;
use super::declarations::{Declarator, Specifiers};
use super::parser::Parser;
use super::pragma::{self, Mode};
use super::types::Type;
use crate::Options;

/// All that the declarations of a function, or of a variable at file scope, say of it.
#[derive(Clone, Copy, Default)]
pub struct Symbol {
    pub mode: Mode,
    pub internal: bool,
    pub inline: bool,
    pub weak: bool,
    pub never_returns: bool,
    /// What an attribute or a pragma says of its visibility.
    exported: Option<bool>,
    /// A call may go to another name: an alias, an assembler name or an OpenMP variant.
    pub redirected: bool,
    pub system_definition: Option<SystemDefinition>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SystemDefinition {
    /// `_FORTIFY_SOURCE`: the library's function, after a check of the target's size.
    Fortified {
        at_run_time: bool,
    },
    Other,
}

impl Symbol {
    /// Whether the linker or the loader may choose another definition than this file's.
    pub fn is_replaceable(&self, options: &Options) -> bool {
        let is_exported = !self.internal && self.exported.unwrap_or(!options.hides_symbols);
        self.weak || options.interposes && is_exported && !self.inline
    }
}

impl Program<'_> {
    pub fn symbol(&self, name: &str) -> Symbol {
        self.symbols.get(name).copied().unwrap_or_default()
    }
}

impl<'a> Parser<'a, '_> {
    pub fn note_symbol(&mut self, specifiers: &Specifiers, declarator: &Declarator<'a>) {
        let (is_function, attributes) = (matches!(declarator.ty, Type::Function(_)), declarator.attributes);
        if !is_function && self.scopes.len() > 1 {
            return;
        }
        let symbol = self.program.symbols.entry(declarator.name).or_default();
        symbol.mode.merge(attributes.mode);
        symbol.internal |= specifiers.storage.internal;
        symbol.inline |= specifiers.storage.inline;
        symbol.never_returns |= attributes.never_returns || specifiers.storage.never_returns;
        symbol.weak |= attributes.weak;
        symbol.exported = attributes.exported.or(symbol.exported).or(self.visibilities.last().copied());
        symbol.redirected |= attributes.renamed || is_function && self.variants.apply();
    }

    /// Takes in the pragmas up to the next token that affect the declarations after them.
    pub fn read_symbol_pragmas(&mut self) {
        while let Some(directive) =
            self.program.tokens.directives.get(self.directives_read).filter(|next| next.next_token <= self.at)
        {
            self.directives_read += 1;
            let symbols = &mut self.program.symbols;
            match pragma::words(directive.text)[..] {
                ["weak", name, ref alias @ ..] => {
                    let symbol = symbols.entry(name).or_default();
                    symbol.weak = true;
                    symbol.redirected |= !alias.is_empty();
                }
                ["redefine_extname", name, ..] => symbols.entry(name).or_default().redirected = true,
                ["GCC", "visibility", "push", "(", kind, ..] => self.visibilities.push(kind == "default"),
                ["GCC", "visibility", "pop", ..] => _ = self.visibilities.pop(),
                ["omp", ..] if !self.options.openmp_simd => {}
                ["omp", "declare", "variant", ..] => self.variants.next = true,
                ["omp", "begin", "declare", "variant", ..] => self.variants.open += 1,
                ["omp", "end", "declare", "variant", ..] => self.variants.open -= 1,
                _ => {}
            }
        }
    }
}

/// The live `declare variant` pragmas.
#[derive(Default)]
pub struct Variants {
    next: bool,
    open: isize,
}

impl Variants {
    fn apply(&mut self) -> bool {
        std::mem::take(&mut self.next) || self.open > 0
    }
}

impl SystemDefinition {
    pub fn of<'a>(body: impl Iterator<Item = &'a str> + Clone) -> SystemDefinition {
        let mentions = |part: &str| body.clone().any(|word| word.ends_with(part));
        match mentions("_chk") {
            true => SystemDefinition::Fortified { at_run_time: mentions("__builtin_dynamic_object_size") },
            false => SystemDefinition::Other,
        }
    }
}
