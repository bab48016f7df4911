//! One preprocessed file, its sites, and the file rewritten to enter them.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use super::inline_hint::{InlineHint, called_names};
use super::patch::{Patch, Patcher};
use super::share;
use super::sites::{self, RegionKey};
use crate::c::emit::{BELIEFS, ERRNO, exposes_aggregate};
use crate::c::syntax::ast::{Program, Stmt, Syntax};
use crate::c::syntax::lexer::{line_marker, may_have_loops};
use crate::c::syntax::pragma::OpenMp;
use crate::c::syntax::{Bodies, parse, pragma};
use crate::{Additions, Hookup, Options, Site, limits};

/// A preprocessed C file and the loop nests in it.
pub struct Unit {
    source: Vec<u8>,
    found: Findings,
}

#[derive(Default)]
struct Findings {
    sites: Vec<Site>,
    keys: Vec<RegionKey>,
    /// For each site that may be rewritten.
    patches: Vec<Option<Patch>>,
    /// The sites of each function.
    functions: Vec<(Range<usize>, Option<InlineHint>)>,
    /// The `none` of each `default(none)`, which would refuse the names that a hookup uses.
    strict_defaults: Vec<Range<usize>>,
}

pub fn is_strict() -> bool {
    std::env::var_os("NESTWISE_STRICT").is_some_and(|value| value == "1")
}

/// Runs recursive work on a stack that the limits on nesting cannot exhaust. `None` if that fails.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, work).ok()?;
        thread.join().map_err(|panic| is_strict().then(|| std::panic::resume_unwind(panic))).ok()
    })
}

impl Unit {
    /// Never fails: what is not understood is left to the host compiler.
    pub fn parse(preprocessed: &[u8], options: &Options) -> Unit {
        Unit::parse_apart(preprocessed, options, &BTreeSet::new())
    }

    /// The same file, in which the sites that `is_chosen` picks by their indices are taken apart too.
    pub fn taken_apart(&self, options: &Options, is_chosen: impl Fn(usize) -> bool) -> Unit {
        let chosen = (0..self.sites().len()).filter(|&at| self.sites()[at].is_taken_apart || is_chosen(at));
        Unit::parse_apart(&self.source, options, &chosen.map(|at| self.found.keys[at]).collect())
    }

    /// Tells a site from the others, however the file is taken apart.
    pub fn identity(&self, site: usize) -> impl Ord + Copy + use<> {
        self.found.keys[site]
    }

    fn parse_apart(preprocessed: &[u8], options: &Options, apart: &BTreeSet<RegionKey>) -> Unit {
        let _span = tracing::debug_span!("front end").entered();
        let worthwhile = u32::try_from(preprocessed.len()).is_ok() && may_have_loops(preprocessed);
        let found = worthwhile.then(|| on_large_stack(|| examine(preprocessed, options, apart))).flatten();
        Unit { source: preprocessed.to_vec(), found: found.unwrap_or_default() }
    }

    /// In source order.
    pub fn sites(&self) -> &[Site] {
        &self.found.sites
    }

    /// Whether a site can be given declarations.
    pub fn takes_declarations(&self, site: usize) -> bool {
        self.found.patches[site].is_some()
    }

    /// Preprocessed C in which each modelled site that has a hookup tries it before its original loop.
    /// `prelude` stands before everything else.
    pub fn rewrite(&self, prelude: &[u8], hookups: &[Option<Hookup>]) -> Vec<u8> {
        let additions =
            hookups.iter().map(|hookup| Additions { hookup: hookup.clone(), ..Additions::default() });
        self.rewrite_with(prelude, &additions.collect::<Vec<_>>())
    }

    pub fn rewrite_with(&self, prelude: &[u8], additions: &[Additions]) -> Vec<u8> {
        let mut source = self.source.clone();
        for none in &self.found.strict_defaults {
            source[none.clone()].fill(b' ');
        }
        // The first marker names the file in debug information, and gcc's second the directory.
        let mut markers = source
            .split_inclusive(|&byte| byte == b'\n')
            .take_while(|line| line.strip_prefix(b"#").and_then(line_marker).is_some());
        let first = markers.next().unwrap_or_default();
        let directory =
            markers.next().filter(|line| line.trim_ascii_end().ends_with(b"//\"")).unwrap_or_default();
        let copied = first.len() + directory.len();
        let resume = if first.is_empty() { b"# 1 \"<stdin>\"\n" } else { first };
        // As a system header, it gets no warnings.
        let own = ["# 1 \"<nestwise>\" 3\n", BELIEFS, ERRNO, share::DECLARATIONS].concat();
        let text = [&source[..copied], own.as_bytes(), prelude, b"\n", resume];
        let mut patcher = Patcher::new(&source, copied, text.concat());
        for (sites, hint) in &self.found.functions {
            let own =
                || sites.clone().filter_map(|at| self.found.patches[at].as_ref().zip(additions.get(at)));
            for (patch, Additions { hookup, probe, around_original }) in own() {
                probe.iter().for_each(|probe| patcher.wrap(patch, probe));
                match hookup {
                    Some(hookup) => patcher.hook_up(patch, hookup, around_original.as_deref().unwrap_or("")),
                    None => around_original.iter().for_each(|declarations| patcher.wrap(patch, declarations)),
                }
            }
            let has_grown = own().any(|(_, additions)| additions.hookup.is_some());
            hint.iter().filter(|_| has_grown).for_each(|hint| patcher.hint(hint));
        }
        patcher.finish()
    }
}

fn examine(source: &[u8], options: &Options, apart: &BTreeSet<RegionKey>) -> Findings {
    let (program, _) = parse(source, options, Bodies::Needed);
    let mut findings = Findings { strict_defaults: strict_defaults(&program), ..Findings::default() };
    let called = LazyCell::new(|| called_names(&program));
    for function in program.functions.iter().filter(|function| function.has_loop) {
        let first_site = findings.sites.len();
        for found in sites::find(&program, options, function, apart) {
            let place = program.tokens.list[found.token].place;
            let last_token = found.statements.last().map_or(found.token, |last| last.tokens.end - 1);
            findings.patches.push(found.may_be_wrapped.then(|| Patch::new(&program, &found)));
            findings.keys.push(sites::key_of(found.statements));
            findings.sites.push(Site {
                file: program.tokens.files[place.file as usize].name(),
                line: place.line,
                last_line: program.line(last_token).max(place.line),
                function: function.name.to_owned(),
                depth: found.depth,
                parent: found.parent.map(|parent| first_site + parent),
                threaded: found.model.is_ok() && found.statements.iter().any(starts_threads),
                starts_usual_team: !found.in_team && found.statements.first().is_some_and(starts_usual_team),
                shared_loops: found.statements.iter().map(shared_loops).sum(),
                is_taken_apart: found.is_taken_apart,
                in_team: found.in_team,
                exposes_aggregate: found.model.as_ref().is_ok_and(|it| exposes_aggregate(&program, it)),
                nest: found.model.map(|model| model.nest),
            });
        }
        let is_modelled = findings.sites[first_site..].iter().any(|site| site.nest.is_ok());
        let hint = is_modelled.then(|| InlineHint::of(&program, options, function, &called)).flatten();
        findings.functions.push((first_site..findings.sites.len(), hint));
    }
    findings
}

fn starts_threads(stmt: &Stmt) -> bool {
    Syntax::Stmt(stmt).any(&mut |node| matches!(node, Syntax::Stmt(inner) if inner.openmp.as_ref().is_some_and(|pragma| pragma.parallel)))
}

fn starts_usual_team(stmt: &Stmt) -> bool {
    let is_usual =
        |pragma: &OpenMp| pragma.parallel && pragma.condition.is_none() && pragma.unmodelled.is_none();
    stmt.openmp.as_deref().is_some_and(is_usual)
}

fn shared_loops(stmt: &Stmt) -> usize {
    let mut count = 0;
    Syntax::Stmt(stmt).walk(&mut |node| {
        if let Syntax::Stmt(Stmt { openmp: Some(pragma), .. }) = node {
            count += usize::from(pragma.shares_work && pragma.loops > 0);
        }
        true
    });
    count
}

/// Without the clause, variables are shared, as all those in an accepted `default(none)` construct were listed.
fn strict_defaults(program: &Program) -> Vec<Range<usize>> {
    let clause = |directive: &crate::c::syntax::lexer::Directive| {
        let words = pragma::words(directive.text);
        words.windows(4).find(|clause| words[0] == "omp" && *clause == ["default", "(", "none", ")"])?;
        let text = directive.text.as_bytes();
        let start = memmem::find_iter(text, "default")
            .find(|&at| text[at + "default".len()..].trim_ascii().starts_with(b"("))?;
        let mut end = start + memchr::memchr(b')', &text[start..])? + 1;
        if text[end..].trim_ascii().starts_with(b",") {
            end += memchr::memchr(b',', &text[end..])? + 1;
        }
        let line = directive.place.offset as usize + 1;
        Some(line + start..line + end)
    };
    program.tokens.directives.iter().filter_map(clause).collect()
}
