//! The edits to a preprocessed file by which its sites are entered and observed.

use std::collections::BTreeSet;
use std::ops::Range;

use super::inline_hint::InlineHint;
use super::resume::Resume;
use super::share::{Share, ShareCode};
use super::sites::Found;
use crate::Hookup;
use crate::c::emit::{EntryCode, entry_code};
use crate::c::syntax::ast::{ExprKind, Program, Stmt, Syntax};
use crate::c::syntax::lexer::Place;

pub struct Patch {
    bytes: Range<usize>,
    /// The line markers that hold at its start and at its end, without their flags and line ends.
    markers: [Vec<u8>; 2],
    /// If the site is modelled.
    entry: Option<Entry>,
}

struct Entry {
    code: EntryCode,
    /// A short loop may be entered very often, so its small path gets a copy that shares nothing.
    duplicated: bool,
    /// The variables that wait in memory while a short loop's large path calls out. Were they in registers,
    /// the small path would pay for saving those.
    parked: Vec<String>,
    resume: Option<Resume>,
    /// The bytes of a `for` loop's first clause, and the line markers at its start and end.
    init: Option<(Range<usize>, [Vec<u8>; 2])>,
    /// With the line markers at the start and the end of the loop's head.
    share: Option<(ShareCode, [Vec<u8>; 2])>,
}

/// Takes patches in source order, the outer before the inner.
pub struct Patcher<'a> {
    source: &'a [u8],
    copied: usize,
    text: Vec<u8>,
    /// Those whose blocks are still to be closed.
    open: Vec<&'a Patch>,
}

impl Patch {
    pub fn new(program: &Program, found: &Found) -> Patch {
        let statements = found.statements;
        let span = |start: Place, last: &Stmt| {
            let last = program.tokens.list[last.tokens.end - 1];
            (start.offset as usize..last.end as usize, [marker(program, start), marker(program, last.place)])
        };
        let init = statements[0].as_loop().and_then(|inner| inner.init.as_ref());
        let share = |share: Share| {
            let head = [statements[0].tokens.start, statements[0].as_loop()?.body.tokens.start - 1];
            let markers = head.map(|token| marker(program, program.tokens.list[token].place));
            Some((share.code(program, &statements[0])?, markers))
        };
        let entry = found.model.as_ref().ok().map(|model| Entry {
            code: entry_code(program, model),
            duplicated: found.depth == 1,
            parked: unchanging_variables(program, statements),
            resume: model.resumption.as_ref().map(|resumption| Resume::new(program, resumption)),
            init: init.map(|init| span(program.tokens.list[init.tokens.start].place, init)),
            share: model.share.and_then(share),
        });
        let (bytes, markers) = span(statements[0].start, &statements[statements.len() - 1]);
        Patch { bytes, markers, entry }
    }
}

impl<'a> Patcher<'a> {
    /// `text` stands for the source up to `copied`.
    pub fn new(source: &'a [u8], copied: usize, text: Vec<u8>) -> Patcher<'a> {
        Patcher { source, copied, text, open: Vec::new() }
    }

    pub fn wrap(&mut self, patch: &'a Patch, declarations: &str) {
        self.copy_to(patch.bytes.start);
        self.insert(&format!("{{ {declarations}"), &patch.markers[0]);
        self.open.push(patch);
    }

    /// The scope of `declarations` is the original.
    pub fn hook_up(&mut self, patch: &Patch, hookup: &Hookup, declarations: &str) {
        let Some(entry) = &patch.entry else { return };
        self.copy_to(patch.bytes.start);
        let pieces = entry.around_original(hookup);
        let Some((last, others)) = pieces.split_last() else { return };
        if let Some((code, markers)) = &entry.share {
            self.insert(&code.finding[0], &markers[0]);
            self.text.extend(&self.source[code.own_head.clone()]);
            self.insert(&code.finding[1], &patch.markers[0]);
            self.text.extend(&self.source[patch.bytes.start..code.own_head.start]);
            self.insert(&code.opening, &markers[0]);
        }
        for piece in others {
            let piece = &format!("{piece}{declarations}");
            match (&entry.resume, &entry.init) {
                _ if let Some((code, markers)) = &entry.share => {
                    self.insert(&format!("{piece}{}", code.head), &markers[1]);
                    self.text.extend(&self.source[code.own_head.end..patch.bytes.end]);
                    self.insert("}", &patch.markers[1]);
                }
                (Some(resume), Some((init, markers))) => {
                    self.insert(piece, &markers[0]);
                    self.text.extend(&self.source[init.clone()]);
                    self.insert(&format!("{} for (;", resume.advance), &markers[1]);
                    self.text.extend(&self.source[init.end..patch.bytes.end]);
                }
                (resume, _) => {
                    let advance = resume.as_ref().map_or("", |resume| &resume.advance);
                    self.insert(&format!("{piece}{advance}"), &patch.markers[0]);
                    self.text.extend(&self.source[patch.bytes.clone()]);
                }
            }
        }
        self.insert(&format!("{last}{}", if entry.share.is_some() { " } }" } else { "" }), &patch.markers[1]);
        self.copied = patch.bytes.end;
    }

    pub fn hint(&mut self, hint: &InlineHint) {
        self.copy_to(hint.offset);
        self.insert(&hint.declaration, &hint.marker);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_to(self.source.len());
        self.text
    }

    fn copy_to(&mut self, end: usize) {
        while let Some(patch) = self.open.pop_if(|patch| patch.bytes.end <= end) {
            self.text.extend(&self.source[self.copied..patch.bytes.end]);
            self.copied = patch.bytes.end;
            self.insert("}", &patch.markers[1]);
        }
        self.text.extend(&self.source[self.copied..end]);
        self.copied = end;
    }

    /// Our code is marked as from a system header, so that it gets no warnings.
    fn insert(&mut self, code: &str, marker: &[u8]) {
        self.text.extend([marker, b" 3\n", code.as_bytes(), marker, b"\n"].concat());
    }
}

impl Entry {
    /// The original loop stands between each two pieces.
    fn around_original(&self, hookup: &Hookup) -> Vec<String> {
        let EntryCode { before_test, conditions, work, frame, after_success, own_memory, after_original } =
            &self.code;
        let Hookup { least_work, enter, leave } = hookup;
        let leave = leave.as_ref().map_or("{}".to_owned(), |leave| format!("{{ {after_original}{leave}; }}"));
        let test = format!("{before_test}if (__builtin_expect({conditions} && {work} >= ({least_work}), 0))");
        let state = format!("unsigned long long nestwise_state[3]; {own_memory}");
        let frame = format!("const long nestwise_work = {work}; {frame}nestwise_state[0] = 0; ");
        if let Some(resume) = &self.resume {
            let attempt = format!("{frame}if ({enter}) {{ {after_success}}} else");
            vec![resume.opening(&test, least_work, &state, &attempt, &leave), "}".to_owned()]
        } else if self.duplicated {
            let each = |write: fn(&String) -> String| self.parked.iter().map(write).collect::<String>();
            let park = each(|name| format!("__typeof__({name}) volatile nestwise_parked_{name} = {name}; "));
            // A constant must stay one: the host compiler folds calls such as `pow` by it.
            let fetch = each(|name| {
                format!(
                    "__typeof__({name}) nestwise_fetched_{name} = \
                     __builtin_constant_p({name}) ? {name} : nestwise_parked_{name}; \
                     __typeof__({name}) {name} = nestwise_fetched_{name}; "
                )
            });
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
        }
    }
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

pub fn marker(program: &Program, place: Place) -> Vec<u8> {
    let file = program.tokens.files[place.file as usize];
    [format!("\n# {} \"", place.line).as_bytes(), file.spelling, b"\""].concat()
}
