//! Why a call is safe: nothing runs until all that every step may touch has been found inside its array.
#![allow(unsafe_code)]

use std::ops::Range;

use nestwise_ir::{Array, Dimension};
use nestwise_runtime::embedded::{Code, Tiers};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::arrays::Patch;
use crate::binding::{Argument, Binding, Frame};
use crate::launch::{Manner, launch};

pub enum Step {
    Nest(Binding),
    /// A function of NumPy, and its arguments.
    Call(Py<PyAny>, Vec<usize>),
}

/// Arguments on which the steps may run. Their arrays stay alive as long as the call from Python.
pub struct Admitted<'a> {
    pub frames: SmallVec<[Frame; 2]>,
    steps: &'a [Step],
    /// What is written of the program's own arrays.
    written: Vec<Patch>,
}

struct Touch {
    step: usize,
    owner: usize,
    bytes: Range<u64>,
    is_written: bool,
}

/// For each argument that is the program's own array, or a view of one, a number for that array.
pub struct Owners(pub Vec<(usize, usize)>);

impl Owners {
    fn of(&self, argument: usize) -> Option<usize> {
        self.0.iter().find(|(own, _)| *own == argument).map(|(_, owner)| *owner)
    }

    /// Whether no two share any memory.
    pub fn lie_apart(&self, arguments: &[Argument]) -> bool {
        let bytes = |&(argument, owner): &(usize, usize)| {
            Some((owner, arguments.get(argument)?.array()?.whole().bytes()))
        };
        let Some(all) = self.0.iter().map(bytes).collect::<Option<SmallVec<[_; 8]>>>() else { return false };
        all.iter().enumerate().all(|(at, a)| all[..at].iter().all(|b| a.0 == b.0 || !meet(&a.1, &b.1)))
    }
}

impl<'a> Admitted<'a> {
    /// `tiers` has an entry for each step that is a nest.
    pub fn check(
        steps: &'a [Step],
        tiers: &[Option<Tiers>],
        owners: &Owners,
        arguments: &[Argument],
    ) -> Option<Self> {
        let mut admitted = Admitted::with_frames(steps, arguments)?;
        let mut touches = Vec::new();
        for (at, (step, tiers)) in steps.iter().zip(tiers).enumerate() {
            let mut touch = |argument, patch: Patch, is_written| {
                if let Some(owner) = owners.of(argument) {
                    touches.push(Touch { step: at, owner, bytes: patch.bytes(), is_written });
                    admitted.written.extend(is_written.then_some(patch));
                }
            };
            match step {
                Step::Call(_, own) => {
                    for &argument in own {
                        touch(argument, arguments.get(argument)?.array()?.whole(), false);
                    }
                }
                Step::Nest(binding) => {
                    let mut admits = |array: Array, sides: &[Dimension], is_written| {
                        let Some((argument, axes)) = binding.source_of(array) else { return false };
                        let patch = arguments[argument].array().and_then(|header| header.part(axes, sides));
                        patch.map(|patch| touch(argument, patch, is_written)).is_some()
                    };
                    let guard = tiers.as_ref()?.guard();
                    // SAFETY: there are no tables of rows, and a box is admitted only if it lies inside its array.
                    unsafe { guard.passes_within(&binding.nest, &admitted.frames[at], &mut admits) }
                        .then_some(())?;
                }
            }
        }
        // Within one nest, its guard has seen to this.
        let conflict =
            |a: &Touch, b: &Touch| a.step != b.step && a.owner != b.owner && meet(&a.bytes, &b.bytes);
        let mut written = touches.iter().filter(|touch| touch.is_written);
        (!written.any(|a| touches.iter().any(|b| conflict(a, b)))).then_some(admitted)
    }

    /// For steps that inspect no index array and are never undone.
    ///
    /// # Safety
    /// [`Admitted::check`] passed on the same integers, shapes and strides, and no two arrays share memory.
    pub unsafe fn again(steps: &'a [Step], arguments: &[Argument]) -> Option<Self> {
        Admitted::with_frames(steps, arguments)
    }

    fn with_frames(steps: &'a [Step], arguments: &[Argument]) -> Option<Self> {
        let frame = |step: &Step| match step {
            Step::Nest(binding) => binding.frame(arguments),
            Step::Call(..) => Some(Frame::new()),
        };
        Some(Admitted { frames: steps.iter().map(frame).collect::<Option<_>>()?, steps, written: Vec::new() })
    }

    /// `false` if the code does not serve these sizes or found no scratch memory, and has touched nothing.
    pub fn run(
        &self,
        py: Python,
        step: usize,
        code: &Code,
        threads: usize,
        manner: Manner,
    ) -> PyResult<bool> {
        let (Step::Nest(Binding { nest, .. }), frame) = (&self.steps[step], &self.frames[step]) else {
            return Ok(false);
        };
        // SAFETY: the code is of this nest, whose guard has passed with every box inside its array.
        unsafe {
            let serves = code.is_of(nest) && code.own_guard().is_none_or(|own| own.passes(nest, frame));
            Ok(serves && launch(py, code, frame, threads, manner)?)
        }
    }

    /// What [`Admitted::undo`] needs, if there is memory for it.
    pub fn save(&self) -> Option<Vec<Vec<u8>>> {
        // SAFETY: the arrays are alive.
        self.written.iter().map(|patch| unsafe { patch.save() }).collect()
    }

    pub fn undo(&self, saved: &[Vec<u8>]) {
        // SAFETY: the arrays are alive, and the front end writes only those that are writable.
        self.written.iter().zip(saved).for_each(|(patch, saved)| unsafe { patch.restore(saved) });
    }
}

fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
