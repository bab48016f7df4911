//! The feature vector of a nest: Long and O'Boyle's fourteen features, what dependence analysis
//! adds to them, and classes of size. [`demand`] counts what a plan would do at given sizes.
//!
//! Internal to nestwise: this API changes between releases.

pub mod demand;
mod extract;
mod reading;
mod shapes;
mod sizes;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

pub use shapes::{Shapes, Size, USUAL_ELEMENTS};
pub use sizes::size_class;

macro_rules! features {
    ($($variant:ident $name:literal $values:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Feature { $($variant),* }

        impl Feature {
            pub const ALL: &[Feature] = &[$(Feature::$variant),*];

            /// Stored files know a feature by this name, so new buckets need a new name.
            pub fn name(self) -> &'static str {
                match self { $(Feature::$variant => $name),* }
            }

            pub fn named(name: &str) -> Option<Feature> {
                match name { $($name => Some(Feature::$variant),)* _ => None }
            }

            fn values(self) -> Values {
                use Values::*;
                match self { $(Feature::$variant => $values),* }
            }
        }
    };
}

enum Values {
    Flag,
    /// The least count in each bucket.
    Counts(&'static [u64]),
    Words(&'static [&'static str]),
    SizeClass,
}

features! {
    References "references" Counts(&[0, 3, 5, 8, 13, 25]),
    Arrays "arrays" Counts(&[1, 2, 3, 4, 6, 10]),
    LinearAccess "linear_access" Flag,
    Reuse "reuse" Flag,
    UniformDependences "uniform_dependences" Flag,
    Depth "depth" Counts(&[1, 2, 3, 4, 5, 6]),
    InnerLoopSize "inner_loop_size" Counts(&[0, 8, 16, 32, 64]),
    Perfect "perfect" Flag,
    UnitSteps "unit_steps" Flag,
    AbnormalExit "abnormal_exit" Flag,
    Operations "operations" Counts(&[0, 3, 6, 12, 24, 48]),
    Calls "calls" Counts(&[0, 1, 3]),
    Conditional "conditional" Flag,
    Statements "statements" Counts(&[1, 2, 3, 5, 9]),
    SumLoops "sum_loops" Counts(&[0, 1, 2, 3]),
    OperandReuse "operand_reuse" Flag,
    TimeLoop "time_loop" Flag,
    Pivots "pivots" Flag,
    Splittable "splittable" Flag,
    LaneVectorizes "lane_vectorizes" Flag,
    OuterParallel "outer_parallel" Flag,
    Triangular "triangular" Flag,
    ParallelLoops "parallel_loops" Counts(&[0, 1, 2, 3]),
    StridedAccesses "strided_accesses" Counts(&[0, 1, 3]),
    ReorderableSum "reorderable_sum" Flag,
    Parts "parts" Counts(&[1, 2, 3, 5]),
    Rank "rank" Counts(&[1, 2, 3, 4]),
    ReuseDepth "reuse_depth" Counts(&[0, 1, 2]),
    Stencil "stencil" Flag,
    InPlace "in_place" Flag,
    ScalarSum "scalar_sum" Flag,
    Indirect "indirect" Flag,
    Divides "divides" Flag,
    ShortLoop "short_loop" Flag,
    ElementBytes "element_bytes" Counts(&[1, 2, 4, 8]),
    Floating "floating" Flag,
    FloatMode "float_mode" Words(&["exact", "contract", "reorder"]),
    Size "size" SizeClass,
    Trips "trips" Counts(&[0, 16, 128, 1024, 16384]),
    Footprint "footprint" Counts(&[0, 32 << 10, 1 << 20, 8 << 20, 64 << 20]),
    ShortSizes "short_sizes" Words(&["none", "1", "2", "1 2", "3", "1 3", "2 3", "1 2 3"]),
}

impl Feature {
    pub const COUNT: usize = Feature::ALL.len();
    /// Section 3.1 of the paper, in its order.
    pub const PAPER: &[Feature] = Feature::ALL.split_at(14).0;
    /// Known only once the nest is entered.
    pub const SIZES: &[Feature] = &[Feature::Size, Feature::Trips, Feature::Footprint, Feature::ShortSizes];

    pub fn buckets(self) -> u8 {
        match self.values() {
            Values::Flag => 2,
            Values::Counts(starts) => starts.len() as u8,
            Values::Words(words) => words.len() as u8,
            Values::SizeClass => sizes::SIZE_CLASSES,
        }
    }

    /// What a bucket holds, such as `yes` or `5-7`.
    pub fn label(self, bucket: u8) -> String {
        let at = usize::from(bucket.min(self.buckets() - 1));
        match self.values() {
            Values::Flag => ["no", "yes"][at].into(),
            Values::Words(words) => words[at].into(),
            Values::SizeClass => format!("4^{at}"),
            Values::Counts(starts) if self == Feature::ElementBytes => starts[at].to_string(),
            Values::Counts(starts) => match starts.get(at + 1) {
                None => format!("{}+", starts[at]),
                Some(next) if next - 1 == starts[at] => starts[at].to_string(),
                Some(next) => format!("{}-{}", starts[at], next - 1),
            },
        }
    }
}

/// A bucket for each feature. It is stored by name, and a missing name means unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(into = "BTreeMap<String, u8>")]
pub struct Features([u8; Feature::COUNT]);

impl Features {
    /// Stands for an unknown value in [`Features::buckets`], far from every bucket.
    pub const UNKNOWN: u8 = u8::MAX;

    pub fn get(&self, feature: Feature) -> Option<u8> {
        Some(self.0[feature as usize]).filter(|&bucket| bucket != Features::UNKNOWN)
    }

    /// Sets a feature to the bucket of `count`; a flag takes 0 or 1.
    #[must_use]
    pub fn with(mut self, feature: Feature, count: u64) -> Features {
        self.0[feature as usize] = match feature.values() {
            Values::Counts(starts) => starts.partition_point(|&start| start <= count).saturating_sub(1) as u8,
            _ => count.min(u64::from(feature.buckets() - 1)) as u8,
        };
        self
    }

    /// Forgets all features but these.
    #[must_use]
    pub fn only(&self, features: &[Feature]) -> Features {
        let mut kept = Features::default();
        features.iter().for_each(|&feature| kept.0[feature as usize] = self.0[feature as usize]);
        kept
    }

    /// Takes from `other` the features that are unknown here.
    #[must_use]
    pub fn or(&self, other: &Features) -> Features {
        Features(std::array::from_fn(|at| self.get(Feature::ALL[at]).unwrap_or(other.0[at])))
    }

    pub fn known(&self) -> impl Iterator<Item = (Feature, u8)> {
        Feature::ALL.iter().filter_map(|&feature| Some((feature, self.get(feature)?)))
    }

    pub fn buckets(&self) -> &[u8; Feature::COUNT] {
        &self.0
    }
}

impl Default for Features {
    fn default() -> Features {
        Features([Features::UNKNOWN; Feature::COUNT])
    }
}

impl From<Features> for BTreeMap<String, u8> {
    fn from(features: Features) -> Self {
        features.known().map(|(feature, bucket)| (feature.name().into(), bucket)).collect()
    }
}

/// One `name = value` on each line.
impl Display for Features {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.known()
            .try_for_each(|(feature, bucket)| writeln!(f, "{} = {}", feature.name(), feature.label(bucket)))
    }
}
