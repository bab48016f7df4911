//! Recipes: steps with bounded parameters, and their text form `tile(96, 256, 256, 0); parallelize`.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MOST_STEPS: usize = 16;

/// Applied to the normal form, so the empty recipe, `normal`, is the normal form itself.
/// Every parameter is in range: a recipe is only built through checks, also when deserialized.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Recipe {
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Step {
    kind: StepKind,
    arguments: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StepKind {
    Split,
    Store,
    Schedule,
    Interchange,
    Reverse,
    Skew,
    Shift,
    Distribute,
    Fuse,
    Reorder,
    Sink,
    Tile,
    Unroll,
    Jam,
    Vectorize,
    Pack,
    Prefetch,
    Parallelize,
}

/// A loop around a statement, by its role in the normal form or its place in the current order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopName {
    Lane,
    Reuse,
    Sum,
    Inner,
    /// The loop just outside the innermost.
    Middle,
    Outer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A [`LoopName`], by its index.
    Loop,
    /// Any number from the first to the last is allowed; searches try the listed ones.
    Number(&'static [i64]),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecipeError {
    #[error("`{0}` is not a step; the steps are {names}", names = StepKind::ALL.map(StepKind::name).join(", "))]
    UnknownStep(String),
    #[error("`{0}` is written `{1}`")]
    BadArguments(&'static str, String),
    #[error("a recipe has at most {MOST_STEPS} steps")]
    TooLong,
}

impl LoopName {
    pub const ALL: [LoopName; 6] =
        [LoopName::Lane, LoopName::Reuse, LoopName::Sum, LoopName::Inner, LoopName::Middle, LoopName::Outer];

    pub fn name(self) -> &'static str {
        ["lane", "reuse", "sum", "inner", "middle", "outer"][self as usize]
    }
}

impl StepKind {
    pub const ALL: [StepKind; 18] = {
        use StepKind::*;
        [
            Split,
            Store,
            Schedule,
            Interchange,
            Reverse,
            Skew,
            Shift,
            Distribute,
            Fuse,
            Reorder,
            Sink,
            Tile,
            Unroll,
            Jam,
            Vectorize,
            Pack,
            Prefetch,
            Parallelize,
        ]
    };

    pub fn name(self) -> &'static str {
        self.signature().0
    }

    pub fn parameters(self) -> &'static [Parameter] {
        self.signature().1
    }

    fn signature(self) -> (&'static str, &'static [Parameter]) {
        use Parameter::{Loop, Number};
        const SIZE: Parameter =
            Number(&[0, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048, 4096]);
        match self {
            StepKind::Split => ("split", &[]),
            StepKind::Store => ("store", &[]),
            StepKind::Schedule => ("schedule", &[]),
            StepKind::Interchange => ("interchange", &[Loop, Loop]),
            StepKind::Reverse => ("reverse", &[Loop]),
            StepKind::Skew => ("skew", &[Loop, Loop, Number(&[-4, -2, -1, 1, 2, 4])]),
            StepKind::Shift => ("shift", &[Loop, Number(&[-4, -2, -1, 1, 2, 4])]),
            StepKind::Distribute => ("distribute", &[]),
            StepKind::Fuse => ("fuse", &[Number(&[1, 2, 3, 4])]),
            StepKind::Reorder => ("reorder", &[]),
            StepKind::Sink => ("sink", &[]),
            StepKind::Tile => ("tile", &[SIZE, SIZE, SIZE, SIZE]),
            StepKind::Unroll => ("unroll", &[Number(&[2, 4, 8])]),
            StepKind::Jam => ("jam", &[Loop, Number(&[2, 3, 4, 6, 8, 12])]),
            StepKind::Vectorize => ("vectorize", &[Loop, Number(&[1, 2, 3, 4, 6, 8])]),
            StepKind::Pack => ("pack", &[]),
            StepKind::Prefetch => ("prefetch", &[]),
            StepKind::Parallelize => ("parallelize", &[]),
        }
    }

    fn misuse(self) -> RecipeError {
        let parameters = self.parameters().iter().map(|parameter| match parameter {
            Parameter::Loop => LoopName::ALL.map(LoopName::name).join("|"),
            Parameter::Number(values) => format!("{}..{}", values[0], values[values.len() - 1]),
        });
        RecipeError::BadArguments(self.name(), call_text(self.name(), parameters.collect()))
    }
}

impl Parameter {
    /// The values that searches try, in increasing order.
    pub fn values(self) -> &'static [i64] {
        match self {
            Parameter::Loop => &[0, 1, 2, 3, 4, 5],
            Parameter::Number(values) => values,
        }
    }

    /// Where `value` lies among [`Parameter::values`], from 0 to 1.
    fn position(self, value: i64) -> f64 {
        let values = self.values();
        values.partition_point(|&listed| listed < value) as f64 / (values.len() - 1) as f64
    }
}

impl Step {
    pub fn new(kind: StepKind, arguments: Vec<i64>) -> Result<Step, RecipeError> {
        let parameters = kind.parameters();
        let in_range = |(parameter, value): (&Parameter, &i64)| {
            parameter.values().first() <= Some(value) && Some(value) <= parameter.values().last()
        };
        if arguments.len() != parameters.len() || !parameters.iter().zip(&arguments).all(in_range) {
            return Err(kind.misuse());
        }
        Ok(Step { kind, arguments })
    }

    pub fn kind(&self) -> StepKind {
        self.kind
    }

    pub fn arguments(&self) -> &[i64] {
        &self.arguments
    }
}

impl Recipe {
    pub fn new(steps: Vec<Step>) -> Result<Recipe, RecipeError> {
        if steps.len() > MOST_STEPS { Err(RecipeError::TooLong) } else { Ok(Recipe { steps }) }
    }

    pub fn has(&self, kind: StepKind) -> bool {
        self.steps().iter().any(|step| step.kind() == kind)
    }

    pub fn without(&self, kind: StepKind) -> Recipe {
        Recipe { steps: self.steps.iter().filter(|step| step.kind() != kind).cloned().collect() }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The sequence of step kinds, such as `tile+parallelize`.
    pub fn area(&self) -> String {
        let kinds: Vec<&str> = self.steps.iter().map(|step| step.kind.name()).collect();
        if kinds.is_empty() { "normal".into() } else { kinds.join("+") }
    }

    /// The parameters as a point in the area's unit cube.
    pub fn point(&self) -> Vec<f64> {
        let arguments = self.steps.iter().flat_map(|step| step.kind.parameters().iter().zip(&step.arguments));
        arguments.map(|(parameter, &value)| parameter.position(value)).collect()
    }
}

fn call_text(name: &str, arguments: Vec<String>) -> String {
    if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let arguments =
            self.kind.parameters().iter().zip(&self.arguments).map(|(parameter, &value)| match parameter {
                Parameter::Loop => LoopName::ALL[value as usize].name().into(),
                Parameter::Number(_) => value.to_string(),
            });
        f.write_str(&call_text(self.kind.name(), arguments.collect()))
    }
}

impl Display for Recipe {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let steps: Vec<String> = self.steps.iter().map(Step::to_string).collect();
        if steps.is_empty() { f.write_str("normal") } else { f.write_str(&steps.join("; ")) }
    }
}

impl FromStr for Step {
    type Err = RecipeError;
    fn from_str(text: &str) -> Result<Step, RecipeError> {
        let (name, list) = text.split_once('(').unwrap_or((text, ")"));
        let kind = StepKind::ALL.into_iter().find(|kind| kind.name() == name.trim());
        let kind = kind.ok_or_else(|| RecipeError::UnknownStep(name.trim().into()))?;
        let list = list.trim_end().strip_suffix(')').ok_or_else(|| kind.misuse())?;
        let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
        let arguments = words.enumerate().map(|(position, word)| match kind.parameters().get(position)? {
            Parameter::Loop => {
                LoopName::ALL.iter().position(|name| name.name() == word).map(|index| index as i64)
            }
            Parameter::Number(_) => word.parse().ok(),
        });
        Step::new(kind, arguments.collect::<Option<_>>().ok_or_else(|| kind.misuse())?)
    }
}

impl FromStr for Recipe {
    type Err = RecipeError;
    fn from_str(text: &str) -> Result<Recipe, RecipeError> {
        let steps = text.split(';').map(str::trim).filter(|step| !step.is_empty() && *step != "normal");
        Recipe::new(steps.map(str::parse).collect::<Result<_, _>>()?)
    }
}

impl TryFrom<String> for Recipe {
    type Error = RecipeError;
    fn try_from(text: String) -> Result<Recipe, RecipeError> {
        text.parse()
    }
}

impl From<Recipe> for String {
    fn from(recipe: Recipe) -> String {
        recipe.to_string()
    }
}
