//! What an instrumented object says about its loops, for `profile` and `tune`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use nestwise_compiler::c::probes::ID_BITS;
use nestwise_frontend::Site;
use nestwise_ir::Guard;
use nestwise_optimizer::{Decision, Verdict};
use nestwise_runtime::encoding::{decode, encode};
use nestwise_transforms::Recipe;
use serde::{Deserialize, Serialize};

use crate::{Dialect, switched_on};

/// The number also covers the layouts in the probes and the stations.
const HEADING: &[u8] = concat!("nestwise ", env!("CARGO_PKG_VERSION"), " manifest 2\n").as_bytes();

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// In source order.
    pub loops: Vec<Loop>,
    /// Why a version did not run, by its number less 1.
    pub refusals: Vec<String>,
    pub dialect: Dialect,
    /// In which the compiler ran.
    pub folder: OsString,
    /// The object or the program that the compiler made.
    pub output: OsString,
    /// The digest of each file with a loop.
    pub sources: BTreeMap<String, [u8; 32]>,
}

#[derive(Serialize, Deserialize)]
pub struct Loop {
    pub site: Site,
    pub status: Status,
    /// Why it is not optimized.
    pub reason: Option<String>,
    /// Of all its versions.
    pub recipes: Vec<Recipe>,
    /// Of its first version.
    pub guard: Option<Guard>,
    /// Without a probe, its time counts for the loop around it.
    pub has_probe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Optimized,
    /// Modelled, and left as it is.
    Kept,
    /// Not modelled.
    Declined,
}

pub fn is_asked_for() -> bool {
    switched_on("NESTWISE_INSTRUMENT")
}

impl Manifest {
    pub fn to_bytes(&self) -> Vec<u8> {
        [HEADING, &encode(self)].concat()
    }

    /// Nothing for that of another version of nestwise.
    pub fn from_bytes(bytes: &[u8]) -> Option<Manifest> {
        decode(bytes.strip_prefix(HEADING)?)
    }

    /// The id of its first loop, from which the others count on. In decimal it names the manifest's file.
    pub fn first_id(bytes: &[u8]) -> u64 {
        let digest = blake3::hash(bytes);
        let bits = digest.as_bytes()[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        (1 << (ID_BITS - 2)) + (bits >> (u64::BITS - ID_BITS + 1))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(&self.folder).join(name).components().collect()
    }

    /// Nothing if the file is gone, or has changed since it was compiled.
    pub fn source(&self, file: &str) -> Option<Vec<u8>> {
        read_source(&self.path(file))
            .filter(|text| self.sources.get(file) == Some(blake3::hash(text).as_bytes()))
    }

    pub(crate) fn digests_of(sites: &[Site]) -> BTreeMap<String, [u8; 32]> {
        let mut files: Vec<&String> = sites.iter().map(|site| &site.file).collect();
        files.dedup();
        let digest = |file: &String| Some((file.clone(), blake3::hash(&read_source(file.as_ref())?).into()));
        files.into_iter().filter_map(digest).collect()
    }
}

/// After a `#line`, a name may be that of a pipe or of nothing.
pub fn read_source(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok()).flatten()
}

impl Loop {
    pub(crate) fn new(site: &Site, decision: Option<&Decision>, has_probe: bool) -> Loop {
        let (status, reason) = match decision.map(Decision::main_verdict) {
            Some(Verdict::Optimized(_)) => (Status::Optimized, None),
            Some(Verdict::Kept(why)) => (Status::Kept, Some(why.to_string())),
            None => (Status::Declined, site.nest.as_ref().err().map(|declined| declined.reason.clone())),
        };
        let optimized = decision.into_iter().flat_map(Decision::verdicts).filter_map(Verdict::optimized);
        let versions: Vec<_> = optimized.flat_map(|optimized| &optimized.versions).collect();
        Loop {
            site: site.clone(),
            status,
            reason,
            recipes: versions.iter().map(|version| version.recipe.clone()).collect(),
            guard: versions.first().map(|version| version.guard.clone()),
            has_probe,
        }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        ["optimized", "kept", "declined"][self as usize]
    }
}
