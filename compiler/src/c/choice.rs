//! Prints the choice among a nest's versions and its original, on `host/choice.c`.

use nestwise_ir::{Affine, Cond, Nest};
use serde::{Deserialize, Serialize};

use super::Unit;
use super::guard::Values;

/// `nestwise_cycles` counts about so many in a second.
const CYCLES_PER_SECOND: f64 = 2.5e9;
/// A rate is in cycles for this much work.
const WORK_PER_RATE: f64 = 65536.0;
const CLOSED: u8 = u8::MAX;
pub const MOST_ARMS: usize = 5;

/// What is predicted for each class of sizes. The best arm runs; where several are open, they are timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    /// Elsewhere they do not apply, and nothing runs.
    pub when: Cond,
    /// Each with its power in the work of an entry, which also has this constant factor.
    pub sizes: Vec<(Affine, u32)>,
    pub unit_work: u64,
    /// The number of bits from which a size is in each bucket. A class is a bucket of each size, the last fastest.
    pub bucket_bits: Vec<u32>,
    /// The original is arm 0, and these follow.
    pub arms: Vec<Arm>,
    rates: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arm {
    pub version: usize,
    pub is_threaded: bool,
}

impl Choices {
    pub fn new(sizes: Vec<(Affine, u32)>, unit_work: u64, bucket_bits: Vec<u32>, arms: Vec<Arm>) -> Choices {
        assert!(arms.len() < MOST_ARMS);
        Choices { when: Cond::TRUE, sizes, unit_work, bucket_bits, arms, rates: Vec::new() }
    }

    /// Adds the next class: each arm's seconds at these sizes, if it is open. Open arms must give the same bits.
    pub fn add_class(&mut self, sizes: &[i64], seconds: impl Iterator<Item = Option<f64>>) {
        let powers =
            sizes.iter().zip(&self.sizes).map(|(&size, (_, power))| (size as f64).powi(*power as i32));
        let work = self.unit_work as f64 * powers.product::<f64>();
        // As `nestwise_rate` reads it: three bits of mantissa.
        let code = |seconds: f64| {
            let rate = (seconds * CYCLES_PER_SECOND * WORK_PER_RATE / work).max(8.0);
            let shift = rate.log2().floor() - 3.0;
            ((8.0 * shift + rate / shift.exp2() - 8.0).round() as u8).min(CLOSED - 1)
        };
        self.rates.extend(seconds.map(|seconds| seconds.map_or(CLOSED, code)));
    }

    fn classes(&self) -> impl Iterator<Item = &[u8]> {
        self.rates.chunks(self.arms.len() + 1)
    }

    /// Whether the original is ever timed against a version.
    pub fn times_original(&self) -> bool {
        self.classes().any(|rates| rates[0] != CLOSED && rates[1..].iter().any(|&rate| rate != CLOSED))
    }

    /// `versions` are the names of their entries.
    pub(super) fn print(&self, unit: &mut Unit, nest: &Nest, name: &str, versions: &[String]) {
        let list = |numbers: &[u8]| numbers.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
        let bucket =
            |bits: u32| self.bucket_bits.partition_point(|&least| least <= bits).saturating_sub(1) as u8;
        let buckets: Vec<u8> = (0..u64::BITS).map(bucket).collect();
        let add_size = |(size, power): &(Affine, u32)| {
            let (size, count) = (Values::any(nest).affine(size), self.bucket_bits.len());
            format!("  nestwise_add_size(&shape, {size}, {power}, buckets, {count});\n")
        };
        let call = |(at, arm): (usize, &Arm)| {
            format!("arm == {} ? {}(frame, {}) : ", at + 1, versions[arm.version], u8::from(!arm.is_threaded))
        };
        let (rates, buckets, unit_work) = (list(&self.rates), list(&buckets), self.unit_work);
        let (when, arms) = (Values::any(nest).cond(&self.when), self.arms.len() + 1);
        let sizes: String = self.sizes.iter().map(add_size).collect();
        let calls: String = self.arms.iter().enumerate().map(call).collect();
        unit.text += &format!(
            "static __attribute__((__noinline__)) int {name}(const unsigned long long *frame, unsigned long long *timer) {{
  static const unsigned char rates[] = {{{rates}}}, buckets[] = {{{buckets}}};
  static struct nestwise_bet bets[nestwise_bets];
  struct nestwise_shape shape = {{0, 1, {unit_work}UL}};
  int failed = 0, arm;
  if (!{when}) return 0;
{sizes}  arm = nestwise_choose(bets, rates + shape.row * {arms}, {arms}, &shape, timer);
  if (!({calls}0)) return 0;
  nestwise_stop_timer(timer);
  return 1;
}}\n"
        );
    }
}
