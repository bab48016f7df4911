//! Why a call is safe: it runs only after everything that the nest may touch was found in its slices.
//!
//! The guard gives a box around the accesses of each array. Computing the boxes reads index arrays
//! and pointer tables, so the part of those that it will read is checked before.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use cranelift_entity::EntityRef;
use nestwise_frontend::{Frame, Function, ParameterKind};
use nestwise_ir::{Affine, Atom, Cond, Extent, Guard, Nest, Region, Storage};
use nestwise_runtime::embedded::Code;
use nestwise_runtime::pool;

use super::argument::Passing;
use super::{Argument, Error, Value};

pub struct Checker {
    function: Function,
    /// The function's, with division made safe.
    nest: Arc<Nest>,
    guard: Guard,
    /// For each scan of the guard, one whose only extent is what that scan reads.
    scan_guards: Vec<Guard>,
}

/// Arguments on which the nest may run. It keeps their borrows.
pub struct Call<'a> {
    checker: &'a Checker,
    arguments: Vec<Argument<'a>>,
    frame: Frame,
    words: Vec<u64>,
    divided_by_zero: Option<Box<AtomicI32>>,
}

impl Checker {
    pub fn new(function: Function, nest: Arc<Nest>, guard: Guard) -> Checker {
        let scan_guard = |(at, scan): (usize, &nestwise_ir::Scan)| {
            let ranges = scan.ranges.clone();
            Guard {
                bounded: guard.bounded.clone(),
                scans: guard.scans[..at].to_vec(),
                condition: Cond::TRUE,
                extents: vec![Extent {
                    array: scan.array,
                    written: false,
                    touched: Cond::TRUE,
                    ranges,
                    across_rows: None,
                }],
                may_coincide: Vec::new(),
                row_by_row: None,
            }
        };
        Checker {
            scan_guards: guard.scans.iter().enumerate().map(scan_guard).collect(),
            function,
            nest,
            guard,
        }
    }

    pub fn name(&self) -> &str {
        &self.function.name
    }

    pub fn check<'a>(&'a self, arguments: Vec<Argument<'a>>) -> Result<Call<'a>, Error> {
        self.check_types(&arguments)?;
        let words: Vec<u64> = arguments.iter().map(|argument| argument.word).collect();
        let frame = self.function.frame(&words).ok_or(Error::DivisionByZero)?;
        let divides = self.nest.arrays.len() > self.function.nest.arrays.len();
        let divided_by_zero = divides.then(Box::<AtomicI32>::default);
        let flag_address = divided_by_zero.as_ref().map(|flag| flag.as_ptr().expose_provenance() as u64);
        let words = frame.words().iter().copied().chain(flag_address).collect();
        let call = Call { checker: self, arguments, frame, words, divided_by_zero };

        self.guard.extents.iter().try_for_each(|extent| call.check_table(extent))?;
        for guard in self.scan_guards.iter().chain([&self.guard]) {
            // SAFETY: this reads only tables and scanned elements, which were checked above and in earlier rounds.
            let regions = unsafe { guard.regions(&self.nest, &call.words) }.ok_or(Error::Unbounded)?;
            regions.iter().try_for_each(|region| call.check_region(region))?;
        }
        // SAFETY: it reads what the last round read.
        let is_separate = unsafe { self.guard.passes(&self.nest, &call.words) };
        if is_separate { Ok(call) } else { Err(Error::Unbounded) }
    }

    fn check_types(&self, arguments: &[Argument]) -> Result<(), Error> {
        let parameters = &self.function.parameters;
        if arguments.len() != parameters.len() {
            return Err(Error::ArgumentCount { expected: parameters.len(), given: arguments.len() });
        }
        for (parameter, argument) in parameters.iter().zip(arguments) {
            let (ty, passing) = match parameter.kind {
                ParameterKind::Scalar(ty) => (ty, Passing::Number),
                ParameterKind::Pointer { element, constant: true } => (element, Passing::Shared),
                ParameterKind::Pointer { element, constant: false } => (element, Passing::Mutable),
            };
            // Whether a slice must be mutable is known only from what the call writes.
            if ty != argument.ty || (passing == Passing::Number) != (argument.passing == Passing::Number) {
                return Err(wrong_type(&parameter.name, passing.rust_type(ty), argument));
            }
        }
        Ok(())
    }
}

impl Call<'_> {
    pub fn frame(&self) -> &[u64] {
        &self.words
    }

    /// False if the code does not serve these sizes or found no scratch memory, and has touched nothing.
    pub fn run(&mut self, code: &Code, threads: usize) -> bool {
        assert!(code.is_of(&self.checker.nest), "the code is of another nest");
        // SAFETY: the code is of this nest and stays loaded, and `check` passed the guard on this frame.
        // All that it touches lies in the frame's memory or in slices that `self` borrows, mutably if written.
        unsafe {
            code.own_guard().is_none_or(|own| own.passes(&self.checker.nest, &self.words))
                && pool::run(code.entry(), &self.words, threads)
        }
    }

    pub fn result(self) -> Result<Option<Value>, Error> {
        if self.divided_by_zero.is_some_and(|flag| flag.load(Ordering::Relaxed) != 0) {
            return Err(Error::DivisionByZero);
        }
        Ok(self.checker.function.result.zip(self.frame.result()).map(|(ty, word)| Value::from_word(ty, word)))
    }

    /// A table of pointers, as swapped buffers make one, is read only within the frame's own memory.
    fn check_table(&self, extent: &Extent) -> Result<(), Error> {
        let nest = &self.checker.nest;
        if !matches!(nest.arrays[extent.array].storage, Storage::Rows(_)) {
            return Ok(());
        }
        let leaf = |atom: &Atom| match atom {
            Atom::Param(param) if nest.params.is_valid(*param) => Some(self.words[param.index()] as i64),
            _ => None,
        };
        let table = self.words[nest.frame_word_of(extent.array)] as usize;
        let address = |row: &Affine| {
            let offset =
                isize::try_from(row.evaluate(&leaf)?).ok()?.checked_mul(size_of::<usize>() as isize)?;
            table.checked_add_signed(offset)
        };
        let entries = extent.ranges.first().and_then(|(least, greatest)| {
            Some(address(least)?..address(greatest)?.checked_add(size_of::<usize>())?)
        });
        let is_safe = extent.touched.evaluate(&leaf) == Some(false)
            || entries
                .is_some_and(|entries| entries.is_empty() || contains(&self.frame.own_memory(), &entries));
        if is_safe { Ok(()) } else { Err(Error::Unbounded) }
    }

    fn check_region(&self, region: &Region) -> Result<(), Error> {
        let function = &self.checker.function;
        let touched = region.start..region.end;
        if !function.nest.arrays.is_valid(region.array) {
            return Ok(()); // The flag of division, a scalar at its own address.
        }
        let owner = match function.argument_of(region.array) {
            Some(owner) => owner,
            None if contains(&self.frame.own_memory(), &touched) => return Ok(()),
            None => self.owner_of_row(&touched).ok_or(Error::Unbounded)?,
        };
        let (name, argument) = (&function.parameters[owner].name, &self.arguments[owner]);
        let slice = argument.bytes();
        if !contains(&slice, &touched) {
            let element = i64::from(argument.ty.bytes());
            let index = |address: usize| (address.wrapping_sub(slice.start) as i64).div_euclid(element);
            let touched = index(touched.start)..index(touched.end - 1).saturating_add(1);
            return Err(Error::OutOfBounds { parameter: name.clone(), touched, length: argument.length() });
        }
        if region.written && argument.passing != Passing::Mutable {
            return Err(wrong_type(name, Passing::Mutable.rust_type(argument.ty), argument));
        }
        Ok(())
    }

    fn owner_of_row(&self, touched: &Range<usize>) -> Option<usize> {
        self.arguments.iter().position(|argument| argument.bytes().contains(&touched.start))
    }
}

fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn wrong_type(parameter: &str, expected: String, given: &Argument) -> Error {
    Error::WrongType { parameter: parameter.into(), expected, given: given.passing.rust_type(given.ty) }
}
