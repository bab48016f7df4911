//! A self-contained function as one nest, for callers that have no C compiler.

use std::cell::Cell;
use std::ops::Range;

use cranelift_entity::EntityRef;
use nestwise_ir::{Array, Atom, Expr, ExprKind, Nest, Param, Type};

use crate::build::entry::{Address, Entry, Source};
use crate::c::liveness::Liveness;
use crate::c::model::Region;
use crate::c::sites::{declined, model_safely, not_understood};
use crate::c::syntax::ast::{Program, Variable};
use crate::c::syntax::{Bodies, parse, pragma, types};
use crate::c::unit::on_large_stack;
use crate::{Declined, Options, arithmetic};

/// What a function would get from <stddef.h> and <stdint.h>.
const PREDECLARED: &str = "typedef unsigned long size_t, uint64_t, uintptr_t; \
    typedef long ptrdiff_t, ssize_t, int64_t, intptr_t; typedef unsigned uint32_t; typedef int int32_t; \
    typedef unsigned short uint16_t; typedef short int16_t; typedef unsigned char uint8_t; \
    typedef signed char int8_t;\n# 1\n";

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
    pub nest: Nest,
    entry: Entry,
    variables: Vec<Variable>,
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
    Pointer {
        element: Type,
        constant: bool,
    },
}

/// The frame of one call, and the memory of the scalars and pointer tables that it points at.
pub struct Frame {
    words: Vec<u64>,
    /// The nest writes here through the addresses in `words`.
    memory: Box<[Cell<u64>]>,
    result: Option<(usize, Type)>,
}

/// Models the last function that `text` defines; those before it are its helpers.
pub fn parse_function(text: &str, options: &Options) -> Result<Function, Declined> {
    let source = [PREDECLARED, text.trim_start_matches('\u{feff}')].concat();
    let fits = u32::try_from(source.len()).is_ok();
    let function = fits.then(|| on_large_stack(|| last_function(source.as_bytes(), options))).flatten();
    function.unwrap_or_else(|| Err(declined("nestwise failed while reading it".to_owned(), 1)))
}

fn last_function(source: &[u8], options: &Options) -> Result<Function, Declined> {
    let (program, skipped) = parse(source, options, Bodies::All);
    let program = &program;
    if let Some(directive) = program.tokens.directives.iter().find(|d| pragma::words(d.text).is_empty()) {
        let reason = format!("`#{}` is a preprocessor directive", directive.text.trim());
        return Err(Declined {
            remedy: Some("expand or remove it".to_owned()),
            ..declined(reason, directive.place.line)
        });
    }
    if let Some(lost) = skipped {
        return Err(not_understood(program, lost));
    }
    let missing = || declined("the text defines no function".to_owned(), 1);
    let function = program.functions.last().ok_or_else(missing)?;
    let body = function
        .body
        .as_ref()
        .ok_or_else(missing)?
        .as_ref()
        .map_err(|lost| not_understood(program, *lost))?;
    let line = program.line(function.tokens.start);
    let result = function.result.number();
    if result.is_none() && !matches!(function.result, types::Type::Void) {
        return Err(declined(format!("`{}` returns something other than a number", function.name), line));
    }
    if let Some(why) = function.mode.off {
        return Err(declined(why.to_owned(), line));
    }
    let parameters =
        body.parameters.iter().map(|&variable| parameter(program, variable)).collect::<Result<_, _>>()?;
    let (liveness, statements) = (&Liveness::of(body), std::slice::from_ref(&body.block));
    let model = model_safely(Region {
        program,
        options,
        function,
        body,
        liveness,
        statements,
        team: &[],
        standalone: true,
        share: None,
    })?;
    let (name, variables) = (function.name.to_owned(), body.parameters.clone());
    Ok(Function { name, parameters, result, nest: model.nest, entry: model.entry, variables })
}

fn parameter(program: &Program, variable: Variable) -> Result<Parameter, Declined> {
    let info = &program.variables[variable];
    let pointer = |element| ParameterKind::Pointer { element, constant: info.const_specified };
    let kind = match info.ty.pointee() {
        Some(pointee) => pointee.element().number().map(pointer),
        None => info.ty.number().map(ParameterKind::Scalar),
    };
    let reason = format!("the parameter `{}` is neither a number nor a pointer to numbers", info.name);
    let kind = kind.ok_or_else(|| declined(reason, program.line(info.declared_at)))?;
    Ok(Parameter { name: info.name.to_owned(), kind })
}

impl Function {
    /// The parameter that an array lies in, unless it lies in the frame or may be in one of several.
    pub fn argument_of(&self, array: Array) -> Option<usize> {
        let Address::At(address) = self.entry.addresses.get(array.index())? else { return None };
        let pointer = |param: Param| {
            let Source::Variable(variable) = self.entry.values.source(param) else { return None };
            let at = self.variables.iter().position(|other| other == variable)?;
            matches!(self.parameters[at].kind, ParameterKind::Pointer { .. }).then_some(at)
        };
        let pointers: Vec<usize> =
            self.entry.values.needed([address]).into_iter().filter_map(pointer).collect();
        if let [only] = pointers[..] { Some(only) } else { None }
    }
    /// Takes one word for each parameter: a scalar as in a frame, or an address. Reads no memory.
    /// `None` when a size or stride divides by zero.
    pub fn frame(&self, arguments: &[u64]) -> Option<Frame> {
        let call = Call { function: self, arguments };
        let mut words: Vec<u64> =
            self.entry.params.iter().map(|&param| call.param(param)).collect::<Option<_>>()?;
        let (mut memory, mut own, mut result) = (Vec::new(), Vec::new(), None);
        for address in &self.entry.addresses {
            if let Address::Copy { .. } | Address::Table(_) = address {
                own.push((words.len(), memory.len()));
            }
            words.push(if let Address::At(expr) = address { call.expr(expr)? } else { 0 });
            match address {
                Address::Copy { variable, ty, written_back, .. } => {
                    result = written_back.then_some((memory.len(), *ty)).or(result);
                    memory.push(call.argument(*variable).unwrap_or(0));
                }
                Address::Table(rows) => {
                    memory.extend(rows.iter().map(|&row| call.param(row)).collect::<Option<Vec<_>>>()?)
                }
                Address::At(_) | Address::Unused => {}
            }
        }
        let memory: Box<[Cell<u64>]> = memory.into_iter().map(Cell::new).collect();
        for (word, cell) in own {
            words[word] = memory[cell..].as_ptr().expose_provenance() as u64;
        }
        Some(Frame { words, memory, result })
    }
}

struct Call<'c> {
    function: &'c Function,
    arguments: &'c [u64],
}

impl Call<'_> {
    fn argument(&self, variable: Variable) -> Option<u64> {
        self.arguments.get(self.function.variables.iter().position(|other| *other == variable)?).copied()
    }

    fn param(&self, param: Param) -> Option<u64> {
        match self.function.entry.values.source(param) {
            Source::Variable(variable) => self.argument(*variable),
            Source::Computed(expr) => self.expr(expr),
            _ => None,
        }
    }

    fn expr(&self, expr: &Expr) -> Option<u64> {
        let leaf =
            |atom: &Atom| if let Atom::Param(param) = atom { Some(self.param(*param)? as i64) } else { None };
        match &expr.kind {
            ExprKind::Param(param) => self.param(*param),
            ExprKind::Index(value) => Some(expr.ty.wrap(value.evaluate(&leaf)?) as u64),
            ExprKind::Test(cond) => cond.evaluate(&leaf).map(u64::from),
            _ => arithmetic::operate(expr, &mut |operand| self.expr(operand)),
        }
    }
}

impl Frame {
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The addresses of the frame's own memory, which the nest may touch beside the arguments'.
    pub fn own_memory(&self) -> Range<usize> {
        let Range { start, end } = self.memory.as_ptr_range();
        start.addr()..end.addr()
    }

    /// After the nest has run: the returned value, as a frame word.
    pub fn result(&self) -> Option<u64> {
        let (cell, ty) = self.result?;
        let word = self.memory[cell].get();
        Some(if ty.is_float() { word } else { ty.wrap(word as i64) as u64 })
    }
}
