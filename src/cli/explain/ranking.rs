//! `explain --profile`: each nest with what a run saw of it, the busiest first.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::commands::read_json;
use super::finding::Finding;

#[derive(Deserialize)]
pub struct Profile {
    folder: PathBuf,
    loops: Vec<Observed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Observed {
    #[serde(skip_serializing)]
    file: PathBuf,
    #[serde(skip_serializing)]
    line: u32,
    #[serde(skip_serializing)]
    function: String,
    share: f64,
    entries: u64,
    ran_optimized: u64,
    guard_failures: u64,
    speed_up: Option<f64>,
    reason: Option<String>,
}

impl Profile {
    pub fn read(path: &Path) -> Result<Profile> {
        read_json(path, "from `nestwise profile --json`")
    }

    pub fn rank(&self, findings: &mut [Finding]) {
        let place = |file: &Path, line, function: &str| (file.canonicalize().ok(), line, function.to_owned());
        let observed =
            self.loops.iter().rev().map(|it| (place(&self.folder.join(&it.file), it.line, &it.function), it));
        let observed: HashMap<_, _> = observed.collect();
        for finding in findings.iter_mut() {
            finding.profile = observed
                .get(&place(finding.file.as_ref(), finding.line, &finding.function))
                .copied()
                .cloned();
        }
        if findings.iter().all(|finding| finding.profile.is_none()) {
            tracing::warn!(
                "the profile has none of these loops: it is of another program, or the source has changed"
            );
        }
        let share = |finding: &Finding| finding.profile.as_ref().map_or(-1.0, |it| it.share);
        findings.sort_by(|a, b| share(b).total_cmp(&share(a)));
    }
}

impl Display for Observed {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "{:.1}% of the run; entries: {}, optimized: {}",
            100.0 * self.share,
            self.entries,
            self.ran_optimized
        )?;
        self.speed_up.iter().try_for_each(|speed_up| write!(f, ", at {speed_up:.2} times the speed"))?;
        let failure = self.reason.iter().filter(|_| self.guard_failures > 0);
        failure.into_iter().try_for_each(|reason| write!(f, "; {} times, {reason}", self.guard_failures))
    }
}
