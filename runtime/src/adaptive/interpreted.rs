//! Whether an entry runs compiled code or its original in an interpreter.
//!
//! Work is measured by the interpreter's predicted seconds, so the rate of the interpreter should be near 1.

use std::collections::BTreeMap;

use super::controller::{BEYOND_DOUBT, LEAST_HOT_SECONDS};
use super::history::Timing;

/// Of the interpreter's time, what code that has lost may use to show that it has improved.
const RETRIAL_SHARE: f64 = 0.03;
/// An original that ends in an exception is never timed, so it is asked for only this often.
const MOST_AUDITS: u32 = 6;
/// The interpreter's entries are timed until there have been this many, and then ever more seldom.
const TIMED_ENTRIES: u32 = 16;
/// Short entries are interpreted until they have taken about as long as a compile.
const COMPILE_SECONDS: f64 = 25e-3;

#[derive(Default)]
pub struct Gate {
    /// By powers of four of the work.
    races: BTreeMap<i32, Race>,
}

#[derive(Default)]
struct Race {
    interpreter: Timing,
    code: Timing,
    interpreter_seconds: f64,
    code_seconds: f64,
    interpreter_entries: u32,
    code_entries: u32,
    audits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Code,
    Interpreter { is_timed: bool },
}

impl Gate {
    /// The side for the next entry. It changes nothing.
    pub fn side(&self, work: f64) -> Side {
        self.races.get(&class_of(work)).unwrap_or(&Race::default()).side(work)
    }

    pub fn enter(&mut self, work: f64) -> Side {
        let race = self.races.entry(class_of(work)).or_default();
        let side = race.side(work);
        if side != Side::Code {
            race.interpreter_seconds += work * race.interpreter.rate().unwrap_or(1.0);
            race.interpreter_entries = race.interpreter_entries.wrapping_add(1);
            race.audits = race.audits.saturating_add((race.code_entries > 0).into());
        }
        side
    }

    pub fn observe(&mut self, side: Side, work: f64, seconds: f64) {
        let race = self.races.entry(class_of(work)).or_default();
        if side == Side::Code {
            race.code.add(seconds / work);
            race.code_seconds += seconds;
            race.code_entries = race.code_entries.saturating_add(1);
        } else {
            race.interpreter.add(seconds / work);
        }
    }

    pub fn has_code_lost(&self, work: f64) -> bool {
        let rates =
            self.races.get(&class_of(work)).and_then(|race| race.interpreter.rate().zip(race.code.rate()));
        rates.is_some_and(|(interpreter, code)| interpreter < code)
    }

    /// Of the code, if it has run.
    pub fn expected_seconds(&self, work: f64) -> Option<f64> {
        Some(self.races.get(&class_of(work))?.code.rate()? * work)
    }
}

impl Race {
    fn side(&self, work: f64) -> Side {
        let Some(code) = self.code.rate() else {
            let entry = work * self.interpreter.rate().unwrap_or(1.0);
            let is_cold = entry < LEAST_HOT_SECONDS && self.interpreter_seconds < COMPILE_SECONDS;
            return if is_cold { self.interpreted() } else { Side::Code };
        };
        let may_audit = self.audits < MOST_AUDITS;
        let Some(interpreter) = self.interpreter.rate() else {
            // The first entry of code also starts threads and maps memory.
            let is_in_doubt = code * BEYOND_DOUBT > 1.0 && (self.code_entries > 1 || code > BEYOND_DOUBT);
            return if is_in_doubt && may_audit { Side::Interpreter { is_timed: true } } else { Side::Code };
        };
        if code <= interpreter {
            let is_contending = may_audit && self.interpreter.is_contending(code, work);
            return if is_contending { Side::Interpreter { is_timed: true } } else { Side::Code };
        }
        let may_retry = self.code_seconds + code * work < RETRIAL_SHARE * self.interpreter_seconds;
        if may_retry || self.code.is_contending(interpreter, work) {
            return Side::Code;
        }
        self.interpreted()
    }

    fn interpreted(&self) -> Side {
        let entries = self.interpreter_entries;
        Side::Interpreter { is_timed: entries < TIMED_ENTRIES || entries.is_multiple_of(TIMED_ENTRIES) }
    }
}

fn class_of(work: f64) -> i32 {
    (work.log2() / 2.0).floor() as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sides of a hundred entries whose true times are these multiples of the prediction.
    fn sides(work: f64, interpreter: f64, code: f64) -> Vec<Side> {
        let mut gate = Gate::default();
        let mut enter = |_| {
            let side = gate.enter(work);
            gate.observe(side, work, work * if side == Side::Code { code } else { interpreter });
            side
        };
        (0..100).map(&mut enter).collect()
    }

    fn interpreted(sides: &[Side]) -> usize {
        sides.iter().filter(|side| **side != Side::Code).count()
    }

    #[test]
    fn a_long_entry_never_runs_in_the_interpreter_if_code_is_far_faster() {
        assert_eq!(interpreted(&sides(10.0, 1.0, 0.01)), 0);
    }

    #[test]
    fn short_entries_are_compiled_once_they_add_up() {
        let sides = sides(0.6e-3, 1.0, 0.01);
        assert_eq!((interpreted(&sides[..42]), interpreted(&sides[42..])), (42, 0));
    }

    #[test]
    fn an_interpreter_that_beats_its_prediction_and_the_code_takes_over() {
        assert!(interpreted(&sides(0.1, 0.2, 0.5)) >= 95);
    }

    #[test]
    fn a_close_race_is_timed_once_and_left_to_the_code() {
        assert_eq!(interpreted(&sides(0.1, 1.0, 0.5)), 1);
    }
}
