//! Short calls that repeat the last one's sizes skip the guards and the clock.
#![allow(unsafe_code)]

use std::sync::Arc;

use nestwise_runtime::embedded::Turn;

use crate::admission::{Admitted, Owners, Step};
use crate::binding::Argument;
use crate::launch::Manner;

/// Between two measured calls lie about this many seconds of others.
const SAMPLING_SECONDS: f64 = 500e-6;

/// One for each step, which is empty unless that is a nest.
pub type Turns = Arc<[Option<Turn>]>;

pub struct Routine {
    sizes: Vec<i128>,
    turns: Turns,
    manner: Manner,
    calls_left: u32,
}

impl Routine {
    /// After a call that was admitted, inspected no index array and could not be undone.
    pub fn after(arguments: &[Argument], turns: Turns, manner: Manner, seconds: f64) -> Option<Routine> {
        let calls_left = (SAMPLING_SECONDS / seconds) as u32;
        (calls_left > 0).then(|| {
            let mut sizes = Vec::new();
            each_size(arguments, |size| sizes.push(size));
            Routine { sizes, turns, manner, calls_left }
        })
    }

    pub fn repeat<'a>(
        &mut self,
        steps: &'a [Step],
        owners: &Owners,
        arguments: &[Argument],
    ) -> Option<(Admitted<'a>, Turns, Manner)> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let (mut earlier, mut is_same) = (self.sizes.iter(), true);
        each_size(arguments, |size| is_same &= earlier.next() == Some(&size));
        if !is_same || !owners.lie_apart(arguments) {
            return None;
        }
        // SAFETY: just checked. The arrays that have no owner are new.
        Some((unsafe { Admitted::again(steps, arguments) }?, self.turns.clone(), self.manner))
    }
}

fn each_size(arguments: &[Argument], mut visit: impl FnMut(i128)) {
    for argument in arguments {
        match argument {
            Argument::Array(header) => {
                header.shape.iter().for_each(|&length| visit(length as i128));
                header.strides.iter().for_each(|&stride| visit(stride as i128));
            }
            Argument::Number(_, integer) => integer.iter().for_each(|&integer| visit(integer)),
        }
    }
}
