//! What goes into the front end and what comes out.

use nestwise_ir::{Nest, Permissions};
use serde::{Deserialize, Serialize};

/// What the compiler's flags and predefined macros say about the meaning of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub permissions: Permissions,
    /// `-fopenmp`: all OpenMP pragmas are live.
    pub openmp: bool,
    /// `-fopenmp-simd`: the `simd` ones are.
    pub openmp_simd: bool,
    /// `-fwrapv`: signed overflow is defined, so its absence must be guarded.
    pub signed_wraps: bool,
    pub char_is_unsigned: bool,
    /// `-fno-builtin`, `-ffreestanding`: `sqrt` may be the program's own function.
    pub no_builtins: bool,
    /// `-fPIC` in gcc: another module may replace a function that this one exports.
    pub interposes: bool,
    /// `-fvisibility=hidden`: only what asks for it is exported.
    pub hides_symbols: bool,
    /// `-fcx-limited-range` and the like: a complex product does not look for infinities behind its NaNs.
    pub plain_complex_products: bool,
    pub family: Family,
}

/// The compilers fold calls of the math library in different ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    #[default]
    Gcc,
    Clang,
}

/// A loop nest in the source, modelled or not. One that is declined or taken apart is followed by the sites inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub last_line: u32,
    pub function: String,
    pub depth: usize,
    /// The index of the site around it.
    pub parent: Option<usize>,
    /// It is modelled, but the sites inside it stand in its place.
    pub is_taken_apart: bool,
    /// A live OpenMP pragma in it starts threads.
    pub threaded: bool,
    /// It starts with a parallel region that is sure to have the usual team.
    pub starts_usual_team: bool,
    /// How many loops in it a team shares.
    pub shared_loops: usize,
    /// A live OpenMP pragma around it has the threads, so it runs on one.
    pub in_team: bool,
    /// Entering it hands on the address of an array or struct that is a variable.
    pub exposes_aggregate: bool,
    pub nest: Result<Nest, Declined>,
}

impl Site {
    /// The nest, if it is entered as one.
    pub fn whole_nest(&self) -> Option<&Nest> {
        self.nest.as_ref().ok().filter(|_| !self.is_taken_apart)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declined {
    /// Names the expression that blocked the nest.
    pub reason: String,
    /// What would unblock it, if anything.
    pub remedy: Option<String>,
    pub line: u32,
    /// The preprocessed text that blocked it, or nothing.
    pub blocker: String,
    pub abnormal_exit: bool,
}

/// What a rewritten file has at one site.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    pub hookup: Option<Hookup>,
    /// C declarations, whose scope is the site.
    pub probe: Option<String>,
    /// C declarations, whose scope is the site's original code.
    pub around_original: Option<String>,
}

/// How a rewritten site reaches its optimized code. Each field is a C expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hookup {
    /// A `long`, tested inline: with fewer estimated statement instances the original runs at once.
    pub least_work: String,
    /// Sees `unsigned long long nestwise_frame[]` and `long nestwise_work`.
    /// Non-zero when the nest has run; else the original runs.
    pub enter: String,
    /// Evaluated after the original has run because `enter` gave 0. Both see `unsigned long long
    /// nestwise_state[3]`, which starts with a 0, in which to keep a start time.
    pub leave: Option<String>,
}
