//! What `tune --save` found out about one program. These types are format version 1.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use nestwise_ir::Nest;
use nestwise_transforms::Recipe;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::envelope::{self, TUNING};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The nests that took next to no time.
    pub cold: BTreeSet<NestKey>,
    pub warm: BTreeMap<NestKey, Usage>,
}

/// It survives edits elsewhere, and a move of the project or of the nest's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NestKey {
    /// A digest of its function's and its file's name.
    pub function: u32,
    nest: u64,
}

/// How a program uses a nest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Those with the most time first. A cold nest has none.
    pub sizes: Vec<Sizes>,
    /// At the first sizes.
    pub timed: Option<Timed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// The nest's parameters, with 0 for those that are no integers.
    pub parameters: Vec<u64>,
    /// Of the nest's time.
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timed {
    /// `None` keeps the original.
    pub recipe: Option<Recipe>,
    pub speed_up: f64,
}

impl NestKey {
    pub fn new(nest: &Nest, file: &str, function: &str) -> NestKey {
        let file = file.rsplit('/').next().unwrap_or(file);
        let digest = envelope::digest(format!("{file}/{function}").as_bytes());
        NestKey { function: u128::from_le_bytes(digest) as u32, nest: nest.hash() as u64 }
    }
}

impl Sizes {
    pub fn new(nest: &Nest, frame: &[u64], share: f64) -> Sizes {
        let parameters = nest.params.values().zip(frame);
        let parameters = parameters.map(|(info, &word)| if info.ty.is_float() { 0 } else { word });
        Sizes { parameters: parameters.collect(), share }
    }
}

impl Tuning {
    /// Nothing for a nest that the program did not have.
    pub fn usage(&self, key: NestKey) -> Option<Usage> {
        self.warm.get(&key).cloned().or_else(|| self.cold.contains(&key).then(Usage::default))
    }

    /// Whether the file starts like a tuning.
    pub fn is_at(path: &Path) -> bool {
        envelope::starts_file(TUNING, path)
    }

    pub fn read(path: &Path) -> Result<Tuning, Error> {
        let bytes = fs::read(path).map_err(Error::at(path))?;
        envelope::open(TUNING, &bytes).map(|(tuning, _)| tuning).map_err(Error::refusing(path))
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        envelope::replace_file(path, &envelope::seal(TUNING, self))
    }
}
