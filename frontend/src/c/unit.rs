//! One preprocessed file, its sites, and the file rewritten to enter them.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use super::sites;
use crate::c::emit::{BELIEFS, EntryCode, entry_code};
use crate::c::syntax::ast::{ExprKind, Program, Stmt, Syntax};
use crate::c::syntax::lexer::{Place, line_marker, may_have_loops};
use crate::c::syntax::{Bodies, parse, pragma};
use crate::{Hookup, Options, Site, limits};

/// A preprocessed C file and the loop nests in it.
pub struct Unit {
    source: Vec<u8>,
    found: Findings,
}

#[derive(Default)]
struct Findings {
    sites: Vec<Site>,
    /// For each site that is modelled.
    patches: Vec<Option<Patch>>,
    /// The `none` of each `default(none)`, which would refuse the names that a hookup uses.
    strict_defaults: Vec<Range<usize>>,
}

struct Patch {
    bytes: Range<usize>,
    /// The line markers that hold at its start and at its end.
    markers: [Vec<u8>; 2],
    code: EntryCode,
    /// A short loop may be entered very often, so its small path gets a copy that shares nothing.
    duplicated: bool,
    /// The variables that wait in memory while a short loop's large path calls out. Were they in registers,
    /// the small path would pay for saving those.
    parked: Vec<String>,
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
        let _span = tracing::debug_span!("front end").entered();
        let worthwhile = u32::try_from(preprocessed.len()).is_ok() && may_have_loops(preprocessed);
        let found = worthwhile.then(|| on_large_stack(|| examine(preprocessed, options))).flatten();
        Unit { source: preprocessed.to_vec(), found: found.unwrap_or_default() }
    }

    /// In source order.
    pub fn sites(&self) -> &[Site] {
        &self.found.sites
    }

    /// Preprocessed C in which each modelled site that has a hookup tries it before its original loop.
    /// `prelude` stands before everything else.
    pub fn rewrite(&self, prelude: &[u8], hookups: &[Option<Hookup>]) -> Vec<u8> {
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
        let mut copied = first.len() + directory.len();
        let resume = if first.is_empty() { b"# 1 \"<stdin>\"\n" } else { first };
        let mut text =
            [&source[..copied], b"# 1 \"<nestwise>\"\n", BELIEFS.as_bytes(), prelude, b"\n", resume].concat();
        for (patch, hookup) in self.found.patches.iter().zip(hookups) {
            if let (Some(patch), Some(hookup)) = (patch, hookup) {
                text.extend(&source[copied..patch.bytes.start]);
                patch.write(&source[patch.bytes.clone()], hookup, &mut text);
                copied = patch.bytes.end;
            }
        }
        text.extend(&source[copied..]);
        text
    }
}

impl Patch {
    fn write(&self, original: &[u8], hookup: &Hookup, text: &mut Vec<u8>) {
        let EntryCode { before_test, conditions, work, frame, after_success, own_memory, after_original } =
            &self.code;
        let Hookup { least_work, enter, leave } = hookup;
        let leave = leave.as_ref().map_or("{}".to_owned(), |leave| format!("{{ {after_original}{leave}; }}"));
        let [start, end] = &self.markers;
        let test = format!("{before_test}if (__builtin_expect({conditions} && {work} >= ({least_work}), 0))");
        let state = format!("unsigned long long nestwise_state[3]; {own_memory}");
        let frame = format!("{frame}nestwise_state[0] = 0; ");
        let around = if self.duplicated {
            let each = |write: fn(&String) -> String| self.parked.iter().map(write).collect::<String>();
            let park = each(|name| format!("__typeof__({name}) volatile nestwise_parked_{name} = {name}; "));
            let fetch = each(|name| format!("__typeof__({name}) {name} = nestwise_parked_{name}; "));
            vec![
                format!(
                    "{{ {test} {{ {state} {park}{frame}if ({enter}) {{ {after_success}}} else {{ {fetch}"
                ),
                format!("{leave} }} }} else {{"),
                "} }".to_owned(),
            ]
        } else {
            vec![
                format!(
                    "{{ {state} int nestwise_path = 0; {test} {{ {frame}nestwise_path = 1; \
                     if ({enter}) {{ nestwise_path = 2; {after_success}}} }} if (nestwise_path != 2) {{"
                ),
                format!("if (nestwise_path) {leave} }} }}"),
            ]
        };
        for (at, piece) in around.iter().enumerate() {
            text.extend([&start[..], piece.as_bytes()].concat());
            text.extend(if at + 1 < around.len() { [start, original].concat() } else { end.clone() });
        }
    }
}

fn examine(source: &[u8], options: &Options) -> Findings {
    let (program, _) = parse(source, options, Bodies::Needed);
    let mut findings = Findings { strict_defaults: strict_defaults(&program), ..Findings::default() };
    for function in program.functions.iter().filter(|function| function.has_loop) {
        for found in sites::find(&program, options, function) {
            let place = program.tokens.list[found.token].place;
            findings.patches.push(found.model.as_ref().ok().map(|(model, statements)| {
                let start = statements[0].start;
                let last = program.tokens.list[statements[statements.len() - 1].tokens.end - 1];
                Patch {
                    bytes: start.offset as usize..last.end as usize,
                    markers: [marker(&program, start), marker(&program, last.place)],
                    code: entry_code(&program, model),
                    duplicated: found.depth == 1,
                    parked: unchanging_variables(&program, statements),
                }
            }));
            findings.sites.push(Site {
                file: program.tokens.files[place.file as usize].name(),
                line: place.line,
                function: function.name.to_owned(),
                depth: found.depth,
                threaded: found
                    .model
                    .as_ref()
                    .is_ok_and(|(_, statements)| statements.iter().any(starts_threads)),
                in_team: found.in_team,
                nest: found.model.map(|(model, _)| model.nest),
            });
        }
    }
    findings
}

/// The local scalars from before the statements that nothing ever assigns or points to.
fn unchanging_variables(program: &Program, statements: &[Stmt]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for stmt in statements {
        Syntax::Stmt(stmt).walk(&mut |node| {
            if let Some(&ExprKind::Variable(variable)) = node.expr_kind() {
                let info = &program.variables[variable];
                let is_plain = info.automatic && info.ty.is_scalar() && !info.assigned && !info.exposed;
                names.extend(
                    (is_plain && info.declared_at <= statements[0].tokens.start)
                        .then(|| info.name.to_owned()),
                );
            }
            true
        });
    }
    names.into_iter().collect()
}

fn starts_threads(stmt: &Stmt) -> bool {
    Syntax::Stmt(stmt).any(&mut |node| matches!(node, Syntax::Stmt(inner) if inner.openmp.as_ref().is_some_and(|pragma| pragma.parallel)))
}

fn marker(program: &Program, place: Place) -> Vec<u8> {
    let file = program.tokens.files[place.file as usize];
    [format!("\n# {} \"", place.line).as_bytes(), file.spelling, b"\"\n"].concat()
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
