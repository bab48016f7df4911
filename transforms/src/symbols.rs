//! Counters that no nest has, for the unknowns of analysis and the loops of a schedule.

use nestwise_ir::{Access, Affine, Atom, Counter};

const PRIMED: u32 = 1 << 20;
const EXISTENTIAL: u32 = 1 << 16;
const LEVEL: u32 = 2 << 16;
const OFFSET: u32 = 3 << 16;

/// The counter of the schedule's loop at this depth.
pub fn level(depth: usize) -> Counter {
    Counter::from_u32(LEVEL + depth as u32)
}

pub fn depth_of(counter: Counter) -> Option<usize> {
    (LEVEL..OFFSET).contains(&counter.as_u32()).then(|| (counter.as_u32() - LEVEL) as usize)
}

/// How far an iteration is from the first of those that run in lockstep with it, at this depth.
pub fn offset(depth: usize) -> Counter {
    Counter::from_u32(OFFSET + depth as u32)
}

pub fn is_offset(counter: Counter) -> bool {
    (OFFSET..PRIMED).contains(&counter.as_u32())
}

pub fn existential(number: usize) -> Counter {
    Counter::from_u32(EXISTENTIAL + number as u32)
}

/// The same counter in a second statement instance.
pub fn primed(counter: Counter) -> Counter {
    Counter::from_u32(counter.as_u32() + PRIMED)
}

pub fn replace_counters(value: &Affine, replace: &dyn Fn(Counter) -> Option<Affine>) -> Affine {
    value.rewrite(&mut |atom| if let Atom::Counter(counter) = atom { replace(*counter) } else { None })
}

pub fn prime_all(value: &Affine) -> Affine {
    replace_counters(value, &|counter| Some(primed(counter).into()))
}

/// The element that many iterations later.
pub fn later(access: &Access, depth: usize, iterations: i64) -> Access {
    access.map(&mut |index| index.substitute(level(depth), &(Affine::from(level(depth)) + iterations)))
}
