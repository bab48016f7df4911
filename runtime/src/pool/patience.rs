//! When threads stop paying, because other programs take their cores. `cc`'s pool keeps the same account.

use std::time::Duration;

/// Stalls may take one part in so many of the time.
const STALL_WEIGHT: u32 = 8;
/// A worker may be this much later than the caller without having lost its core.
const SLACK: Duration = Duration::from_micros(250);
const MOST_CREDIT: Duration = Duration::from_millis(50);
const REST_PER_DEBT: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(400);

#[derive(Clone, Copy)]
pub(super) struct Patience {
    credit: Duration,
}

/// A worker that is just starting may well be late.
impl Default for Patience {
    fn default() -> Patience {
        Patience { credit: MOST_CREDIT }
    }
}

impl Patience {
    /// Also gives for how long nests should now run serially, if they should.
    pub(super) fn after_join(self, own_part: Duration, waited: Duration) -> (Patience, Option<Duration>) {
        let (credit, charge) =
            (self.credit + own_part, STALL_WEIGHT * waited.saturating_sub(own_part + SLACK));
        let rest = (charge > credit).then(|| (REST_PER_DEBT * (charge - credit)).min(LONGEST_REST));
        (Patience { credit: credit.saturating_sub(charge).min(MOST_CREDIT) }, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of loops of 100 µs, when one in `period` stalls for a time slice.
    fn rests(period: usize) -> usize {
        let mut patience = Patience::default();
        let rests = |round: &usize| {
            let waited = Duration::from_micros(if round.is_multiple_of(period) { 4000 } else { 20 });
            let rest;
            (patience, rest) = patience.after_join(Duration::from_micros(100), waited);
            rest.is_some()
        };
        (1..=4000).filter(rests).count()
    }

    #[test]
    fn frequent_stalls_rest_the_threads_and_rare_ones_do_not() {
        assert_eq!((rests(40), rests(1000)), (99, 0));
    }
}
