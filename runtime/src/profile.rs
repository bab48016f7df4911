//! The compiler DNA of a machine: what each level costs and gains, and how the controller weighs them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nestwise_compiler::wide::{Allocator, Passes};
use nestwise_compiler::{Backend, Isa};
use nestwise_ir::{Nest, Node};
use nestwise_optimizer::HostCompiler;
use nestwise_optimizer::cost::CostModel;
use serde::{Deserialize, Serialize};

use crate::{Generator, processor};

const VERSION: u32 = 1;
/// On a machine that the cost model fits.
const OPERATION_SECONDS: f64 = 0.25e-9;

/// Stored as JSON. `nestwise calibrate` measures one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub version: u32,
    /// The processor that it was measured on. The profile is not used on another.
    pub processor: String,
    /// Units of [`Profile::size`] a second, for dependence analysis.
    pub analysis_rate: f64,
    pub levels: Vec<Level>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub generator: Generator,
    /// Units of [`Profile::size`] a second, from a recipe to code.
    pub compile_rate: f64,
    /// Over the original loop.
    pub speed_up: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// An entry with fewer statement instances runs its original at once.
    pub least_work: i64,
    /// What one operation of an original loop takes here. It scales the times that the cost model predicts.
    pub operation_seconds: f64,
    /// A nest is expected to run this many times as long again as it has run.
    pub future: f64,
    /// The share of a nest's time in earlier runs that still counts after one more.
    pub decay: f64,
    /// What a second of compiling costs the program while it runs on.
    pub background_cost: f64,
    /// And after it has ended.
    pub idle_cost: f64,
    /// An entry starts without threads if it is expected to be shorter.
    pub least_threaded_seconds: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is damaged: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it has version {0}, and this nestwise reads version {VERSION}")]
    Version(u32),
    #[error("it needs a level, and its numbers must be positive")]
    Values,
}

impl Default for Profile {
    fn default() -> Profile {
        let level = |generator, compile_rate, speed_up| Level { generator, compile_rate, speed_up };
        Profile {
            version: VERSION,
            processor: processor::name().into(),
            analysis_rate: 300.0,
            levels: vec![
                level(Backend::Cranelift.into(), 90.0, 3.0),
                level(Backend::Wide.into(), 100.0, 6.0),
                level(Generator::Wide(Allocator::Colouring, Passes::default()), 90.0, 6.1),
                level(Backend::C.into(), 15.0, 6.3),
            ],
            settings: Settings {
                least_work: 4096,
                operation_seconds: OPERATION_SECONDS,
                future: 1.0,
                decay: 0.9,
                background_cost: 0.25,
                idle_cost: 0.001,
                least_threaded_seconds: 15e-6,
            },
        }
    }
}

impl Settings {
    /// What an entry of the original is assumed to take until it has been timed.
    pub fn assumed_seconds(&self, nest: &Nest, host: HostCompiler, frame: &[u64]) -> f64 {
        CostModel::built_in().least_original_seconds(nest, host, frame) * self.operation_seconds
            / OPERATION_SECONDS
    }
}

impl Profile {
    /// `profile.json` in `NESTWISE_HOME`, or else in the platform's data folder.
    pub fn path() -> Option<PathBuf> {
        let home = std::env::var_os("NESTWISE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Some(home.or_else(|| Some(dirs::data_dir()?.join("nestwise")))?.join("profile.json"))
    }

    /// The stored profile if it is of this processor, else the default. A damaged one gets a warning.
    pub fn current() -> Profile {
        let stored = Profile::path().filter(|path| path.exists()).and_then(|path| {
            Profile::load(&path)
                .inspect_err(|error| tracing::warn!("{} is not used: {error}", path.display()))
                .ok()
        });
        stored.filter(|profile| profile.processor == processor::name()).unwrap_or_default()
    }

    pub fn load(path: &Path) -> Result<Profile, ProfileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = fs::read_to_string(path)?;
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str(text)? {
            Versioned { version: VERSION } => {}
            Versioned { version } => return Err(ProfileError::Version(version)),
        }
        let profile: Profile = serde_json::from_str(text)?;
        let Settings { operation_seconds, future, decay, .. } = profile.settings;
        let numbers = profile.levels.iter().flat_map(|level| [level.compile_rate, level.speed_up]);
        let positive =
            numbers.chain([profile.analysis_rate, operation_seconds, future, decay]).all(|x| x > 0.0);
        if positive && !profile.levels.is_empty() { Ok(profile) } else { Err(ProfileError::Values) }
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        drop(file.persist(path)?);
        Ok(())
    }

    /// What compile time is taken to grow with: the statements, each counted once for every loop around it.
    pub fn size(nest: &Nest) -> f64 {
        let mut size = 0;
        nest.visit(&mut |node, around| {
            size += usize::from(matches!(node, Node::Statement(_))) * around.len()
        });
        size.max(1) as f64
    }

    /// The levels that can serve `isa`, and of `backend` if one is asked for, weakest first.
    pub fn levels_for(&self, isa: Isa, backend: Option<Backend>) -> Vec<Level> {
        let serves = |level: &Level| {
            let own = level.generator.backend();
            own.isa(isa).is_some() && backend.is_none_or(|backend| backend == own)
        };
        let mut levels: Vec<Level> = self.levels.iter().copied().filter(serves).collect();
        if levels.is_empty() {
            levels.extend(Profile::default().levels.into_iter().filter(serves));
        }
        levels.sort_by(|a, b| a.speed_up.total_cmp(&b.speed_up));
        levels
    }
}
