//! What becomes of a nest, and why.

use std::fmt::{self, Display, Formatter};

use nestwise_compiler::lir::Kernel;
use nestwise_ir::{Cond, Guard, Nest};
use nestwise_kb::Choice;
use nestwise_transforms::{Recipe, Refusal};
use serde::{Deserialize, Serialize};

/// The guards of the two versions never pass together. Where neither does, the original runs.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    /// For strides of one element, where they are parameters and the code cannot be specialized later.
    pub dense: Option<Version>,
    pub as_written: Verdict,
}

/// A special case of the nest, with the same frame.
#[derive(Serialize, Deserialize)]
pub struct Version {
    pub nest: Nest,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    Optimized(Box<Optimization>),
    Kept(Kept),
}

#[derive(Serialize, Deserialize)]
pub struct Optimization {
    /// The steps of the chosen recipe that changed something.
    pub recipe: Recipe,
    pub choice: Choice,
    pub guard: Guard,
    /// One for each target, narrowest first.
    pub kernels: Vec<Kernel>,
    pub mappings: String,
    pub scratch_note: Option<String>,
}

/// Why the original stays.
#[derive(Debug, Serialize, Deserialize)]
pub enum Kept {
    /// The cost model rules the nest out without analysis.
    Trivial(String),
    SlowerWhenTimed,
    SlowerOnSimilarNests,
    NoCandidate,
    LosesThreads,
    /// The given recipe comes down to this one.
    Tried(Recipe),
    Refused(Refusal),
}

impl Decision {
    pub fn kept(why: Kept) -> Decision {
        Decision { dense: None, as_written: Verdict::Kept(why) }
    }

    /// In the order in which their guards are tried.
    pub fn into_verdicts(self) -> impl Iterator<Item = Verdict> {
        self.dense.map(|version| version.verdict).into_iter().chain([self.as_written])
    }

    /// Of a decision for this process, which has one version.
    pub fn into_result(self) -> Result<Optimization, Kept> {
        match self.as_written {
            Verdict::Optimized(optimization) => Ok(*optimization),
            Verdict::Kept(why) => Err(why),
        }
    }
}

impl Verdict {
    pub fn optimization(&self) -> Option<&Optimization> {
        match self {
            Verdict::Optimized(optimization) => Some(optimization),
            Verdict::Kept(_) => None,
        }
    }

    pub(crate) fn only_if(mut self, condition: Cond) -> Verdict {
        if let Verdict::Optimized(optimization) = &mut self {
            optimization.guard.condition = Cond::all([condition, optimization.guard.condition.clone()]);
        }
        self
    }
}

impl Optimization {
    pub fn widest_kernel(&self) -> &Kernel {
        &self.kernels[self.kernels.len() - 1]
    }
}

impl Kept {
    /// A bug of ours is no verdict.
    pub(crate) fn into_verdict(self) -> Result<Verdict, Refusal> {
        match self {
            Kept::Refused(bug @ Refusal::Internal(_)) => Err(bug),
            why => Ok(Verdict::Kept(why)),
        }
    }
}

impl From<Refusal> for Kept {
    fn from(refusal: Refusal) -> Kept {
        Kept::Refused(refusal)
    }
}

impl Display for Kept {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Kept::Trivial(why) => why,
            Kept::SlowerWhenTimed => "it was timed, and no recipe was faster",
            Kept::SlowerOnSimilarNests => "no legal recipe has made similar nests faster",
            Kept::NoCandidate => "no known recipe is both legal and promising",
            Kept::LosesThreads => "its OpenMP pragma runs it on threads, and the best recipe would not",
            Kept::Tried(_) => "the recipe has been tried",
            Kept::Refused(refusal) => return refusal.fmt(f),
        })
    }
}
