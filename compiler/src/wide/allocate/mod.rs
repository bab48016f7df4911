//! Register allocation.
//!
//! First every innermost loop gets its own copy of each variable that it uses. What is spilled because
//! another loop needs the registers therefore costs this one a load before it, and nothing inside. Likewise
//! a rare call saves what it would overwrite. Then an allocator either finds a register for every variable or
//! names some to spill; those get loads and stores around the instructions that cannot take them from memory,
//! and it tries again.

mod check;
mod colouring;
mod flow;
mod intervals;
mod linear_scan;
mod spill;
mod split;

use cranelift_entity::SecondaryMap;

pub use check::check;
use intervals::Intervals;

use super::Allocator;
use super::mir::{CALLEE_SAVED, Program, RegisterSet, State, Var, members};

/// The register of each variable that is not spilled.
pub type Assignment = SecondaryMap<Var, Option<u8>>;

pub fn allocate(program: &mut Program, allocator: Allocator) -> Result<Assignment, String> {
    split::around_inner_loops(program);
    split::around_rare_calls(program);
    loop {
        spill::rewrite(program);
        let intervals = Intervals::of(program);
        let assignment = match allocator {
            Allocator::LinearScan => linear_scan::assign(program, &intervals),
            Allocator::Colouring => colouring::assign(program, &intervals),
        };
        let mut homeless = intervals.vars().filter(|&var| assignment[var].is_none()).peekable();
        if homeless.peek().is_none() {
            return Ok(assignment);
        }
        for var in homeless {
            if program.vars[var].state == State::NeedsRegister {
                return Err(format!("no register is left for {var}"));
            }
            program.vars[var].state = State::Spilled;
        }
    }
}

/// Those that need not be saved come first.
fn in_order_of_preference(set: RegisterSet) -> impl Iterator<Item = usize> {
    members(set & !CALLEE_SAVED).chain(members(set & CALLEE_SAVED))
}
