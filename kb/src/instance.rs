//! One measured outcome.

use std::time::{SystemTime, UNIX_EPOCH};

use nestwise_features::Features;
use nestwise_ir::Nest;
use nestwise_transforms::{NORMAL_FORM_VERSION, Recipe};
use serde::{Deserialize, Serialize};

use crate::Machine;

/// Names are cut to this many bytes.
pub(crate) const LONGEST_NAME: usize = 120;

/// How long one variant of a nest took. Speed-ups are derived by comparing a nest's instances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub id: u128,
    pub subject: Subject,
    pub conditions: Conditions,
    pub origin: Origin,
    /// It came from a file, so measurements made here override it.
    pub imported: bool,
    /// The steps that changed something, or `None` for the original loop.
    pub recipe: Option<Recipe>,
    /// Of one entry.
    pub seconds: f64,
    /// Of one entry, from [`Nest::work`]. It decides the size class.
    pub work: f64,
    /// Milliseconds since 1970. Later measurements replace earlier ones.
    pub recorded: u64,
}

/// The nest that was measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    /// [`Nest::hash`].
    pub nest: u128,
    /// They include the floating-point mode.
    pub features: Features,
    /// The corpus kernel or the user's function, never a path. Exports keep it only with a family.
    pub program: String,
    /// Of a corpus kernel; otherwise empty.
    pub family: String,
    /// The nest's text form, for the local store to keep. Instances read back do not carry it.
    pub ir: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Conditions {
    /// How many were on offer, also when the variant used one.
    pub threads: u32,
    pub backend: Backend,
    pub machine: Machine,
    pub normal_form_version: u32,
    pub code_version: u32,
}

/// What compiled the variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Backend {
    /// The user's compiler, for the original loop.
    Host,
    Cranelift,
    Wide,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    Run,
    Train,
    Tune,
}

impl Instance {
    /// Gives the outcome a fresh id and the present time.
    pub fn new(
        subject: &Subject,
        conditions: &Conditions,
        origin: Origin,
        recipe: Option<Recipe>,
        seconds: f64,
        work: f64,
    ) -> Instance {
        use rand::{Rng, TryRngCore};
        Instance {
            // From the system, because a forked process would repeat a generator's numbers.
            id: rand::rngs::OsRng.unwrap_err().random(),
            subject: Subject { features: subject.features.with_work(work), ..subject.clone() },
            conditions: conditions.clone(),
            origin,
            imported: false,
            recipe,
            seconds,
            work,
            recorded: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64),
        }
    }
}

impl Subject {
    pub fn new(nest: &Nest, features: Features, program: &str) -> Subject {
        let (ir, program) = (Some(nest.to_string()), program.into());
        Subject { nest: nest.hash(), features, program, family: String::new(), ir }
    }

    /// The program, or else the start of the nest's hash.
    pub fn name(&self) -> String {
        match self.program.as_str() {
            "" => format!("nest {:08x}", self.nest >> 96),
            program => program.replace(char::is_control, "?"),
        }
    }
}

impl Conditions {
    /// On this machine, with this normal form.
    pub fn here(threads: u32, backend: Backend, code_version: u32) -> Conditions {
        let machine = Machine::detect();
        Conditions { threads, backend, machine, normal_form_version: NORMAL_FORM_VERSION, code_version }
    }
}

pub(crate) fn shortened(name: &str) -> String {
    name[..name.floor_char_boundary(LONGEST_NAME)].into()
}
