//! The quick proof that rows overlap nothing. Mostly a table's rows were allocated one after the other, so one pass
//! over its pointers shows that they are apart, and a merge that they miss another table's. Where it fails, the guard
//! lists and sorts the rows. `compiler/src/c/guard_rows.c` has the same proof.

use std::ops::Range;

/// Stretches of equal length, or a single one.
pub struct Stretches<F> {
    /// The address of the one with this index.
    address: F,
    count: u64,
    /// The bytes of each, from its address.
    reach: Range<i64>,
    hull: Range<i64>,
    /// From one address to the next.
    least_step: i64,
    pub written: bool,
}

impl<F: Fn(u64) -> i64> Stretches<F> {
    /// Nothing if addresses overflow. `count` is not 0.
    pub fn new(address: F, count: u64, reach: Range<i64>, written: bool) -> Option<Stretches<F>> {
        let (mut least, mut greatest, mut previous, mut least_step) =
            (address(0), address(0), address(0), i64::MAX);
        for next in (1..count).map(&address) {
            (least, greatest) = (least.min(next), greatest.max(next));
            (least_step, previous) = (least_step.min(next.wrapping_sub(previous)), next);
        }
        let hull = least.checked_add(reach.start)?..greatest.checked_add(reach.end)?;
        (least >= 0 && hull.start >= 0).then_some(Stretches {
            address,
            count,
            reach,
            hull,
            least_step,
            written,
        })
    }

    pub fn are_apart(&self) -> bool {
        self.least_step >= self.reach.end - self.reach.start
    }

    pub fn has_bounds_of(&self, other: &Stretches<F>) -> bool {
        (self.count, &self.reach, &self.hull) == (other.count, &other.reach, &other.hull)
    }

    pub fn surely_miss(&self, other: &Stretches<impl Fn(u64) -> i64>) -> bool {
        if self.hull.end <= other.hull.start || other.hull.end <= self.hull.start {
            return true;
        }
        let (mut own, mut theirs) = (0, 0);
        while self.least_step >= 0 && other.least_step >= 0 && own < self.count && theirs < other.count {
            let (here, there) = ((self.address)(own), (other.address)(theirs));
            if here + self.reach.end <= there + other.reach.start {
                own += 1;
            } else if there + other.reach.end <= here + self.reach.start {
                theirs += 1;
            } else {
                break;
            }
        }
        own == self.count || theirs == other.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(addresses: &[i64]) -> Stretches<impl Fn(u64) -> i64> {
        Stretches::new(|at| addresses[at as usize], addresses.len() as u64, -2..8, true).unwrap()
    }

    #[test]
    fn rows_are_apart_if_each_starts_after_the_last() {
        assert!(rows(&[10, 20, 50]).are_apart() && rows(&[10]).are_apart());
        assert!(!rows(&[10, 19, 50]).are_apart() && !rows(&[10, 50, 10]).are_apart());
    }

    #[test]
    fn tables_may_take_turns_in_memory() {
        let table = rows(&[10, 30, 50]);
        assert!(table.surely_miss(&rows(&[20, 40, 40, 60])) && table.surely_miss(&rows(&[90, 60])));
        assert!(!table.surely_miss(&rows(&[20, 41, 60])) && !table.surely_miss(&rows(&[60, 30])));
    }
}
