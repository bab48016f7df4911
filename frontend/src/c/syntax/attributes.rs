//! Attributes, alignment specifiers and assembler names.

use super::parser::{Parsed, Parser};
use super::pragma::Mode;

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub mode: Mode,
    pub weak: bool,
    /// Its name stands for another symbol.
    pub renamed: bool,
    /// What `visibility` says.
    pub exported: Option<bool>,
    pub cleanup: bool,
    pub never_returns: bool,
    pub packed: bool,
    /// The greatest that is asked for.
    pub alignment: Option<Alignment>,
    /// It makes a vector, or changes the width or the byte order.
    pub changes_type: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alignment {
    Bytes(i64),
    Unknown,
}

impl Alignment {
    pub fn bytes(self) -> Option<i64> {
        match self {
            Alignment::Bytes(bytes) if (1..1 << 30).contains(&bytes) => Some(bytes),
            _ => None,
        }
    }
}

impl Parser<'_, '_> {
    /// attribute: "__attribute__" "(" ... ")" | "[" "[" ... "]" "]" | "asm" "(" ... ")" | "_Alignas" "(" ... ")"
    pub fn attributes(&mut self, attributes: &mut Attributes) -> Parsed<()> {
        loop {
            let start = self.at;
            match (self.peek(), self.peek_second()) {
                ("[", "[") => {}
                ("__attribute__" | "__attribute" | "_Alignas" | "__declspec" | "__asm" | "__asm__", "(") => {
                    self.at += 1;
                }
                ("asm" | "alignas", "(") if self.lookup(self.peek()).is_none() => self.at += 1,
                _ => return Ok(()),
            }
            self.skip_balanced();
            let mut optimizes = false;
            for at in start..self.at {
                match self.program.tokens.list[at].text.trim_matches('_') {
                    "vector_size"
                    | "ext_vector_type"
                    | "matrix_type"
                    | "mode"
                    | "address_space"
                    | "scalar_storage_order"
                    | "neon_vector_type" => attributes.changes_type = true,
                    "weak" | "ifunc" => attributes.weak = true,
                    "asm" | "alias" | "weakref" | "overloadable" => attributes.renamed = true,
                    "\"default\"" => attributes.exported = Some(true),
                    "\"hidden\"" | "\"protected\"" | "\"internal\"" => attributes.exported = Some(false),
                    "cleanup" => attributes.cleanup = true,
                    "noreturn" => attributes.never_returns = true,
                    "packed" => attributes.packed = true,
                    "optnone" | "naked" => attributes.mode.off = Some("its function must not be optimized"),
                    "optimize" => optimizes = true,
                    "aligned" | "Alignas" | "alignas" => {
                        let asked = self.alignment_at(at + 1).map_or(Alignment::Unknown, Alignment::Bytes);
                        attributes.alignment = attributes.alignment.max(Some(asked));
                    }
                    setting if optimizes => attributes.mode.optimize(setting),
                    _ => {}
                }
            }
        }
    }

    /// alignment: "(" conditional ")"
    fn alignment_at(&mut self, token: usize) -> Option<i64> {
        let (resume, scopes) = (std::mem::replace(&mut self.at, token), self.scopes.len());
        let argument = self.expect("(").and_then(|()| self.nested(Self::conditional));
        let bytes =
            argument.ok().filter(|_| self.peek() == ")").and_then(|argument| self.constant(&argument));
        self.at = resume;
        self.scopes.truncate(scopes);
        bytes
    }
}
