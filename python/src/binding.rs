//! From the arguments that the prelude passes to the frame of one nest.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use nestwise_ir::{Array, Nest, Type};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::arrays::Header;

/// A nest's text; for each parameter an argument, or with an axis its stride; and for each array that is not local,
/// an argument and its axes.
pub type Specification = (String, Vec<(usize, Option<usize>)>, Vec<Option<(usize, Vec<usize>)>>);
pub type Frame = SmallVec<[u64; 24]>;

pub enum Argument {
    Array(Header),
    /// As a double, and as an integer if it is one.
    Number(f64, Option<i128>),
}

pub struct Binding {
    pub nest: Arc<Nest>,
    parameters: Vec<(usize, Option<usize>)>,
    arrays: Vec<Option<(usize, Vec<usize>)>>,
}

impl Argument {
    pub fn of(value: &Bound<PyAny>) -> Option<Argument> {
        if value.is_instance_of::<pyo3::types::PyInt>()
            && let Ok(integer) = value.extract::<i64>()
        {
            return Some(Argument::Number(integer as f64, Some(integer.into())));
        }
        if let Ok(float) = value.cast::<pyo3::types::PyFloat>() {
            return Some(Argument::Number(float.value(), None));
        }
        match Header::of(value) {
            Some(header) => Some(Argument::Array(header)),
            None => Some(Argument::Number(value.extract().ok()?, value.extract().ok())),
        }
    }

    pub fn array(&self) -> Option<&Header> {
        match self {
            Argument::Array(header) => Some(header),
            Argument::Number(..) => None,
        }
    }

    fn word(&self, ty: Type) -> Option<u64> {
        let &Argument::Number(float, integer) = self else { return None };
        match ty {
            Type::F64 => Some(float.to_bits()),
            Type::F32 => Some((float as f32).to_bits().into()),
            Type::U64 => integer?.try_into().ok(),
            _ => i64::try_from(integer?)
                .ok()
                .filter(|&value| ty.wrap(value) == value)
                .map(|value| value as u64),
        }
    }
}

impl Binding {
    pub fn new((text, parameters, arrays): Specification) -> PyResult<Binding> {
        let nest: Nest = text.parse().map_err(|error| PyRuntimeError::new_err(format!("{error}")))?;
        if (parameters.len(), arrays.len()) != (nest.params.len(), nest.arrays.len()) {
            return Err(PyRuntimeError::new_err("a nest has other parameters than were bound"));
        }
        Ok(Binding { nest: nest.into(), parameters, arrays })
    }

    /// Nothing if a number does not fit its type.
    pub fn frame(&self, arguments: &[Argument]) -> Option<Frame> {
        let mut frame = Frame::new();
        for (&(argument, axis), info) in self.parameters.iter().zip(self.nest.params.values()) {
            frame.push(match axis {
                Some(axis) => *arguments.get(argument)?.array()?.strides.get(axis)? as u64,
                None => arguments.get(argument)?.word(info.ty)?,
            });
        }
        for source in &self.arrays {
            frame.push(
                source
                    .as_ref()
                    .map_or(Some(0), |(argument, _)| Some(arguments.get(*argument)?.array()?.address))?,
            );
        }
        Some(frame)
    }

    /// The argument and its axes.
    pub fn source_of(&self, array: Array) -> Option<(usize, &[usize])> {
        self.arrays[array.index()].as_ref().map(|(argument, axes)| (*argument, &axes[..]))
    }
}
