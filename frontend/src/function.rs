//! A self-contained function as one nest, for callers that have no C compiler.

use std::ops::Range;

use nestwise_ir::{Nest, Type};

use crate::{Declined, Options};

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
    pub nest: Nest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    Scalar(Type),
    /// A pointer to numbers, or to arrays of them.
    Pointer { element: Type, constant: bool },
}

/// The frame of one call, and the memory of the scalars and pointer tables that it points at.
pub struct Frame {
    words: Vec<u64>,
}

pub fn parse_function(_text: &str, _options: &Options) -> Result<Function, Declined> {
    Err(Declined { reason: "not modelled".into(), remedy: None, line: 1, abnormal_exit: false })
}

impl Function {
    /// Takes one word for each parameter: a scalar as in a frame, or an address. Reads no memory.
    /// `None` when a size or stride divides by zero.
    pub fn frame(&self, arguments: &[u64]) -> Option<Frame> {
        Some(Frame { words: arguments.to_vec() })
    }
}

impl Frame {
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The addresses of the frame's own memory, which the nest may touch beside the arguments'.
    pub fn own_memory(&self) -> Range<usize> {
        0..0
    }

    /// After the nest has run: the returned value, as a frame word.
    pub fn result(&self) -> Option<u64> {
        None
    }
}
