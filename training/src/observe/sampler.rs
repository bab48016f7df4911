//! Where the time goes: looks at which loop each thread is in, and shares out the time since the last look.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::shared::Shared;

/// A thread outside all loops is asked only so often whether it has ended.
const SAMPLES_BETWEEN_CHECKS: u64 = 32;

#[derive(Default)]
pub struct Sampler {
    /// By a loop's number.
    pub times: BTreeMap<usize, Time>,
    /// For each lane: its thread, and the system's account of it.
    states: Vec<Option<(u32, File)>>,
    samples: u64,
}

/// In seconds of the run. Threads that are in loops at one moment share it.
#[derive(Clone, Copy, Default)]
pub struct Time {
    /// Without the loops inside it and in the functions that it calls.
    pub own: f64,
    /// With those, if it is modelled and no other modelled loop is around it.
    pub as_nest: f64,
    /// The last that was seen in it.
    pub thread: u32,
}

impl Sampler {
    pub fn sample(&mut self, shared: &Shared, seconds: f64) {
        self.samples += 1;
        self.states.resize_with(shared.lanes().len().max(self.states.len()), || None);
        let mut running = Vec::new();
        for (lane, state) in shared.lanes().iter().zip(&mut self.states) {
            let (thread, loops) = (lane.thread(), lane.loops());
            if thread == 0 || loops[0] == 0 && !self.samples.is_multiple_of(SAMPLES_BETWEEN_CHECKS) {
                continue;
            }
            match state_of(thread, state) {
                None | Some(b'Z' | b'X') => lane.free(),
                Some(b'R') if loops[0] != 0 => running.push((thread, loops)),
                Some(_) => {}
            }
        }
        let part = seconds / running.len() as f64;
        for (thread, [innermost, nest]) in running {
            let time = self.times.entry(innermost).or_default();
            (time.own, time.thread) = (time.own + part, thread);
            self.times.entry(nest).or_default().as_nest += part;
        }
    }
}

impl Time {
    /// All that optimizing the loop could save.
    pub fn at_stake(self) -> f64 {
        self.own.max(self.as_nest)
    }
}

/// The letter after the name in `stat`. Nothing for a thread that has ended.
fn state_of(thread: u32, opened: &mut Option<(u32, File)>) -> Option<u8> {
    if opened.as_ref().is_none_or(|(known, _)| *known != thread) {
        *opened = Some((thread, File::open(format!("/proc/{thread}/task/{thread}/stat")).ok()?));
    }
    let mut start = [0; 64];
    let length = opened.as_ref()?.1.read_at(&mut start, 0).inspect_err(|_| *opened = None).ok()?;
    start.get(start[..length].iter().rposition(|&byte| byte == b')')? + 2).copied()
}
