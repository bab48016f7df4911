//! The pragmas that change what a loop means, or that must stay next to it.

use nestwise_ir::Sharing;

use super::ast::Variable;
use super::lexer::{Kind, tokenize};
use crate::Options;

/// What attributes and pragmas say about a whole function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Why none of its loops may be touched.
    pub off: Option<&'static str>,
    /// The floating-point licences of the command line may not hold in it.
    pub strict: bool,
    pub signed_wraps: bool,
}

impl Mode {
    pub const OPTED_OUT: &'static str = "`#pragma nestwise off` opts it out";

    /// Takes in an argument of the `optimize` attribute or pragma.
    pub fn optimize(&mut self, setting: &str) {
        let has = |words: &[&str]| words.iter().any(|word| setting.contains(word));
        self.strict |= has(&["no-", "contract", "math-errno", "precision", "O1", "O2", "O3", "Os"]);
        self.signed_wraps |= has(&["wrapv", "strict-overflow"]);
        if has(&["O0", "trapv", "rounding-math", "signaling-nans", "single-precision"]) || setting == "0" {
            self.off = Some("its function has optimization options of its own");
        }
    }

    pub fn pragma(&mut self, words: &[&str]) {
        match words {
            ["GCC", "optimize", settings @ ..] => settings.iter().for_each(|setting| self.optimize(setting)),
            ["STDC", "FENV_ACCESS", "ON", ..] | ["STDC", "FENV_ROUND", ..] => {
                self.off = Some("a pragma gives it access to the floating-point environment");
            }
            ["clang", "optimize", "off", ..] => self.off = Some("a pragma turns optimization off"),
            ["clang", "fp", ..] if words.contains(&"eval_method") || words.contains(&"exceptions") => {
                self.off = Some("a pragma changes how floating point is evaluated");
            }
            ["STDC", "FP_CONTRACT", "OFF", ..] | ["clang", "fp", ..] | ["float_control", ..] => {
                self.strict = true;
            }
            _ => {}
        }
    }

    pub fn merge(&mut self, other: Mode) {
        self.off = self.off.or(other.off);
        self.strict |= other.strict;
        self.signed_wraps |= other.signed_wraps;
    }
}

/// The tokens after `#pragma`; none for another directive.
pub fn words(directive: &str) -> Vec<&str> {
    let Some(text) = directive.trim_start().strip_prefix("pragma") else { return Vec::new() };
    let tokens = tokenize(text.as_bytes()).list;
    tokens.iter().filter(|token| token.kind != Kind::End).map(|token| token.text).collect()
}

/// Whether the host compiler wants the next statement directly after the pragma.
pub fn binds_to_statement(words: &[&str]) -> bool {
    match words {
        ["omp", name, ..] => !is_standalone(name) && *name != "section" && *name != "scan",
        ["GCC", "ivdep" | "unroll" | "novector", ..] | ["clang", "loop", ..] | ["acc", ..] => true,
        [first, ..] => first.contains("unroll"),
        [] => false,
    }
}

fn is_standalone(name: &str) -> bool {
    matches!(name, "barrier" | "flush" | "taskwait" | "taskyield" | "cancel" | "cancellation" | "depobj")
}

#[derive(Debug, Default)]
pub struct OpenMp<'a> {
    /// The directive's first word.
    pub name: &'a str,
    /// It starts threads.
    pub parallel: bool,
    /// It divides its statement among the threads of a team, so that each part runs once.
    pub shares_work: bool,
    pub simd: bool,
    pub no_wait: bool,
    /// A thread's iterations may be other than one run of neighbours.
    pub has_chunks: bool,
    /// It belongs to no statement.
    pub standalone: bool,
    /// The construct or clause that running on one thread, in order, does not reproduce.
    pub unmodelled: Option<&'a str>,
    /// Its statement runs on another device, or at another time.
    pub detached: bool,
    /// How many loops it applies to.
    pub loops: usize,
    pub private: Vec<Variable>,
    pub first_private: Vec<Variable>,
    pub last_private: Vec<Variable>,
    /// Each with its operator.
    pub reductions: Vec<(&'a str, Variable)>,
    /// The expression of its `if` clause, which has no side effect.
    pub condition: Option<String>,
    /// The variables whose values its clauses may read.
    pub reads: Vec<Variable>,
}

impl<'a> OpenMp<'a> {
    /// `None` for a pragma that is dormant, or says nothing about a statement.
    pub fn parse(
        words: &[&'a str],
        options: &Options,
        lookup: &dyn Fn(&str) -> Option<Variable>,
    ) -> Option<OpenMp<'a>> {
        let ["omp", name, ..] = *words else { return None };
        let live = options.openmp || options.openmp_simd && words.contains(&"simd");
        if !live || matches!(name, "declare" | "threadprivate" | "end") {
            return None;
        }
        let mut pragma = OpenMp { name, standalone: is_standalone(name), ..OpenMp::default() };
        let mut rest = &words[1..];
        while let [word, after @ ..] = rest {
            let length = parenthesized(after);
            pragma.clause(word, after.get(1..length.saturating_sub(1)).unwrap_or(&[]), lookup);
            rest = &after[length..];
        }
        if !options.openmp {
            (pragma.parallel, pragma.shares_work) = (false, false);
        }
        Some(pragma)
    }

    fn clause(&mut self, word: &'a str, arguments: &[&'a str], lookup: &dyn Fn(&str) -> Option<Variable>) {
        let variables = |words: &[&str]| words.iter().filter_map(|word| lookup(word)).collect::<Vec<_>>();
        if word != "private" {
            self.reads.extend(variables(arguments));
        }
        if word != "reduction" && may_act(arguments) {
            self.unmodelled.get_or_insert(word);
        }
        match word {
            "parallel" => self.parallel = true,
            "for" | "loop" => (self.shares_work, self.loops) = (true, self.loops.max(1)),
            "single" | "master" if !self.parallel => self.shares_work = true,
            "simd" => (self.simd, self.loops) = (true, self.loops.max(1)),
            "collapse" | "ordered" | "tile" | "sizes" => {
                let count = if let [count] = arguments { count.parse().ok() } else { None };
                self.loops = self.loops.max(count.unwrap_or(usize::MAX));
                if word != "collapse" {
                    self.unmodelled.get_or_insert(word);
                }
            }
            "private" => self.private.extend(variables(arguments)),
            "firstprivate" => self.first_private.extend(variables(arguments)),
            "lastprivate" => self.last_private.extend(variables(arguments)),
            "reduction" => match arguments {
                [operator @ ("+" | "-" | "*" | "&" | "|" | "^" | "min" | "max"), ":", list @ ..]
                    if !may_act(list) =>
                {
                    let items = list.split(|word| *word == ",").filter_map(|item| lookup(item.first()?));
                    self.reductions.extend(items.map(|variable| (*operator, variable)));
                }
                _ => self.unmodelled = self.unmodelled.or(Some(word)),
            },
            "default" if !matches!(arguments, ["shared" | "none"]) => {
                self.unmodelled.get_or_insert(word);
            }
            "if" => match arguments {
                ["simd", ":", ..] => {}
                ["parallel", ":", condition @ ..] | condition => self.condition = Some(condition.join(" ")),
            },
            "nowait" => self.no_wait = true,
            "schedule" => self.has_chunks = arguments != ["static"],
            "," | "barrier" | "default" | "shared" => {}
            "aligned" | "safelen" | "simdlen" | "order" | "nontemporal" | "bind" => {}
            _ => {
                self.detached |= matches!(word, "target" | "teams" | "task" | "taskloop" | "metadirective");
                self.unmodelled.get_or_insert(word);
            }
        }
    }

    /// Of its loop.
    pub fn sharing(&self) -> Sharing {
        match (self.shares_work && self.loops > 0, self.no_wait) {
            (false, _) => Sharing::Alone,
            (true, true) => Sharing::Shared,
            (true, false) => Sharing::Awaited,
        }
    }

    pub fn privatizes(&self, variable: Variable) -> bool {
        [&self.private, &self.first_private, &self.last_private].iter().any(|list| list.contains(&variable))
            || self.reductions.iter().any(|reduction| reduction.1 == variable)
    }
}

/// Whether the arguments of a clause may have a call or an assignment.
fn may_act(words: &[&str]) -> bool {
    let assigns = |word: &&str| word.ends_with('=') && !matches!(*word, "==" | "!=" | "<=" | ">=");
    let is_callee = |word: &str| {
        word != "sizeof" && word.ends_with(|last: char| last.is_alphanumeric() || "_)]".contains(last))
    };
    words.iter().any(|word| assigns(word) || matches!(*word, "++" | "--" | "{"))
        || words.windows(2).any(|pair| pair[1] == "(" && is_callee(pair[0]))
}

/// How many words the leading parentheses span.
fn parenthesized(words: &[&str]) -> usize {
    if words.first() != Some(&"(") {
        return 0;
    }
    let mut depth = 0;
    let closing = words.iter().position(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth == 0
    });
    closing.map_or(words.len(), |closing| closing + 1)
}
