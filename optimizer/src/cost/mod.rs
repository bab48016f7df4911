//! The cost model: the time of an entry, from the count of each term and a fitted coefficient for each.
//!
//! In each part of a nest, every resource is busy for the sum of its terms. Resources work side by side, so the part
//! takes the root of the sum of their squares, and then whatever nothing hides. A term's *share* is what it adds.

mod fit;
pub mod interpreter;

use std::sync::LazyLock;

use nestwise_features::demand::{Counts, Data, HostCompiler, Resource, Sketch, Term, Workload};
use nestwise_ir::Nest;
use nestwise_kb::Coefficients;

pub use fit::{Observation, observe};

#[derive(Clone, Debug, PartialEq)]
pub struct CostModel {
    seconds: [f64; Term::COUNT],
}

impl CostModel {
    /// With nothing measured.
    pub fn first_guess() -> CostModel {
        CostModel { seconds: std::array::from_fn(|at| Term::ALL[at].first_guess()) }
    }

    pub fn built_in() -> &'static CostModel {
        static BUILT_IN: LazyLock<CostModel> =
            LazyLock::new(|| CostModel::first_guess().with(&Coefficients::built_in()));
        &BUILT_IN
    }

    /// Terms that they do not name keep their own.
    pub fn with(&self, coefficients: &Coefficients) -> CostModel {
        let seconds = |at: usize| coefficients.seconds(Term::ALL[at].name()).unwrap_or(self.seconds[at]);
        CostModel { seconds: std::array::from_fn(seconds) }
    }

    pub fn coefficients(&self) -> Coefficients {
        Term::ALL.iter().map(|term| term.name().into()).zip(self.seconds).collect()
    }

    /// Infinite where the plan may not run.
    pub fn predict(&self, sketch: &Sketch, workload: &Workload) -> f64 {
        sketch.count(workload).map_or(f64::INFINITY, |parts| self.shares(&parts).iter().sum())
    }

    /// Of the original on one thread, for the data that suits it best. It needs no analysis.
    pub fn least_original_seconds(&self, nest: &Nest, host: HostCompiler, frame: &[u64]) -> f64 {
        let workload = Workload { frame, is_rough: false, threads: 1, data: Data::SPARSE };
        self.predict(&Sketch::of_original(nest, host, false), &workload)
    }

    /// In seconds. They add up to the prediction.
    pub(crate) fn shares(&self, parts: &[Counts]) -> [f64; Term::COUNT] {
        let mut shares = [0.0; Term::COUNT];
        for counts in parts {
            let mut busy = [0.0; Resource::Alone as usize + 1];
            for &term in Term::ALL {
                busy[term.resource() as usize] += counts[term as usize] * self.seconds[term as usize];
            }
            let together =
                busy[..Resource::Alone as usize].iter().map(|busy| busy * busy).sum::<f64>().sqrt();
            let mut exposed = busy.map(|busy| busy / together.max(f64::MIN_POSITIVE));
            exposed[Resource::Alone as usize] = 1.0;
            for &term in Term::ALL {
                let at = term as usize;
                shares[at] += counts[at] * self.seconds[at] * exposed[term.resource() as usize];
            }
        }
        shares
    }
}
