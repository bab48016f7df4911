//! When a search ends, and why.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

/// The default has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// How many points may be asked for.
    pub trials: Option<usize>,
    /// A limit on the seconds that the caller reports through `spend`.
    pub seconds: Option<f64>,
    /// How many points in a row may fail to improve on what is known.
    pub patience: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Trials,
    Time,
    Converged,
    Threshold,
    Exhausted,
    Interrupted,
}

/// The cost that is good enough, as a share of the root's. Reaching it may only mean a local minimum,
/// so it first decays and the search goes on (Zhao, "fitness threshold decay").
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    pub share: f64,
    /// On being reached, the threshold moves this fraction below the cost that reached it.
    pub decay: f64,
    /// How many more times it does so before it ends the search.
    pub decays: u32,
}

impl Budget {
    pub fn trials(trials: usize) -> Budget {
        Budget { trials: Some(trials), ..Budget::default() }
    }

    pub(crate) fn check(&self, trials: usize, seconds: f64, fruitless: usize) -> Result<(), Stop> {
        if self.trials.is_some_and(|limit| trials >= limit) {
            Err(Stop::Trials)
        } else if self.seconds.is_some_and(|limit| seconds >= limit) {
            Err(Stop::Time)
        } else if self.patience.is_some_and(|limit| fruitless >= limit) {
            Err(Stop::Converged)
        } else {
            Ok(())
        }
    }
}

impl Threshold {
    /// Decays once, by 5%.
    pub fn new(share: f64) -> Threshold {
        Threshold { share, decay: 0.05, decays: 1 }
    }

    /// Takes the best cost as a share of the root's, and says whether that ends the search.
    pub(crate) fn ends_at(&mut self, share: f64) -> bool {
        if share > self.share {
            return false;
        }
        if self.decays == 0 {
            return true;
        }
        self.decays -= 1;
        self.share = share * (1.0 - self.decay);
        false
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Stop::Trials => "its trials were used up",
            Stop::Time => "its time was used up",
            Stop::Converged => "it no longer improved",
            Stop::Threshold => "it reached the fitness threshold",
            Stop::Exhausted => "it found nothing new to try",
            Stop::Interrupted => "it was interrupted",
        })
    }
}
