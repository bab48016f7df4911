//! What becomes of a nest, and why.

use std::fmt::{self, Display, Formatter};

use nestwise_compiler::c::Choices;
use nestwise_compiler::lir::Kernel;
use nestwise_ir::{Cond, Guard, Nest};
use nestwise_kb::Choice;
use nestwise_transforms::{Recipe, Refusal};
use serde::{Deserialize, Serialize};

/// The guards of the two verdicts never pass together. Where neither does, the original runs.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    /// For strides of one element, where they are parameters and the code cannot be specialized later.
    pub dense: Option<Special>,
    pub as_written: Verdict,
}

/// A special case of the nest, with the same frame.
#[derive(Serialize, Deserialize)]
pub struct Special {
    pub nest: Nest,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    Optimized(Optimized),
    Kept(Kept),
}

#[derive(Serialize, Deserialize)]
pub struct Optimized {
    /// The first is for the usual sizes. Only an object has more.
    pub versions: Vec<Optimization>,
    /// Without it, the first version runs whenever its guard passes.
    pub dispatch: Option<Dispatch>,
}

/// How an object chooses at each entry.
#[derive(Serialize, Deserialize)]
pub struct Dispatch {
    /// With fewer statement instances, the original runs at once.
    pub least_work: u64,
    pub choices: Choices,
}

#[derive(Serialize, Deserialize)]
pub struct Optimization {
    /// The steps of the chosen recipe that changed something.
    pub recipe: Recipe,
    pub choice: Choice,
    /// `None` if it would need too much scratch memory at those sizes.
    pub prediction: Option<Prediction>,
    pub guard: Guard,
    /// One for each target, narrowest first.
    pub kernels: Vec<Kernel>,
    pub mappings: String,
    pub scratch_note: Option<String>,
}

/// Of one entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prediction {
    /// For each loop of unknown length that its arrays do not hold to less, if there is one.
    pub assumed_trips: Option<i64>,
    pub threads: usize,
    pub seconds: f64,
    pub original_seconds: f64,
    /// The largest first.
    pub terms: Vec<Share>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub term: String,
    pub share: f64,
}

/// Why the original stays.
#[derive(Debug, Serialize, Deserialize)]
pub enum Kept {
    /// Something about the build rules out all optimization.
    Obstacle(String),
    /// Its predicted seconds.
    TooShort(f64),
    /// The best predicted speed-up.
    NoGain(f64),
    SlowerWhenTimed,
    /// By a tuning.
    Cold,
    NoCandidate,
    /// The given recipe comes down to this one.
    Tried(Recipe),
    Refused(Refusal),
}

impl Decision {
    pub fn kept(why: Kept) -> Decision {
        Decision { dense: None, as_written: Verdict::Kept(why) }
    }

    /// In the order in which their guards are tried.
    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.dense.iter().map(|special| &special.verdict).chain([&self.as_written])
    }

    /// The verdict that speaks for the nest: the first that is optimized, or else the one for the usual strides.
    pub fn main_verdict(&self) -> &Verdict {
        match self.dense.as_ref().map(|dense| &dense.verdict) {
            Some(dense @ Verdict::Optimized(_)) => dense,
            Some(Verdict::Kept(Kept::Cold)) | None => &self.as_written,
            Some(dense) => self.as_written.optimized().map_or(dense, |_| &self.as_written),
        }
    }

    /// Of a decision for this process, which has one version.
    pub fn into_result(self) -> Result<Optimization, Kept> {
        match self.as_written {
            Verdict::Optimized(mut optimized) => Ok(optimized.versions.swap_remove(0)),
            Verdict::Kept(why) => Err(why),
        }
    }
}

impl Verdict {
    pub fn optimized(&self) -> Option<&Optimized> {
        match self {
            Verdict::Optimized(optimized) => Some(optimized),
            Verdict::Kept(_) => None,
        }
    }

    /// The version for the usual sizes.
    pub fn optimization(&self) -> Option<&Optimization> {
        self.optimized()?.versions.first()
    }

    pub(crate) fn only_if(mut self, condition: Cond) -> Verdict {
        if let Verdict::Optimized(Optimized { versions, dispatch }) = &mut self {
            let guards = versions.iter_mut().map(|version| &mut version.guard.condition);
            for own in guards.chain(dispatch.as_mut().map(|dispatch| &mut dispatch.choices.when)) {
                *own = Cond::all([condition.clone(), own.clone()]);
            }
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
            Kept::Obstacle(why) => why,
            Kept::TooShort(seconds) => {
                return write!(
                    f,
                    "it is predicted to take {:.0} ns, too little to pay for a guard",
                    1e9 * seconds
                );
            }
            Kept::NoGain(gain) => {
                let decimals = if *gain < 0.1 { 3 } else { 1 };
                return write!(
                    f,
                    "the best recipe is predicted to have only {gain:.decimals$} times the original's speed"
                );
            }
            Kept::SlowerWhenTimed => "it was timed, and no recipe was faster",
            Kept::Cold => "it took next to no time when the program was tuned",
            Kept::NoCandidate => "no known recipe is both legal and promising",
            Kept::Tried(_) => "the recipe has been tried",
            Kept::Refused(refusal) => return refusal.fmt(f),
        })
    }
}
