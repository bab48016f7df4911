//! A rewritten site makes its function about three times as long, and the host would stop inlining a short one.
//! Declaring it `inline` raises the host's limit by about as much.

use rustc_hash::FxHashSet;

use super::patch::marker;
use super::syntax::ast::{Definition, Program};
use crate::Options;

/// The host would not have inlined a longer function.
const MOST_TOKENS: usize = 400;

pub struct InlineHint {
    /// The end of the function's body, and the line marker that holds there.
    pub offset: usize,
    pub marker: Vec<u8>,
    /// Beside the definition, it changes no linkage in any dialect.
    pub declaration: String,
}

impl InlineHint {
    pub fn of(
        program: &Program,
        options: &Options,
        function: &Definition,
        called: &FxHashSet<&str>,
    ) -> Option<InlineHint> {
        let (name, symbol) = (function.name, program.symbol(function.name));
        let is_candidate = function.tokens.len() <= MOST_TOKENS && called.contains(name) && name != "main";
        // gcc takes it that nothing replaces an inline function.
        if !is_candidate || symbol.inline || symbol.redirected || symbol.is_replaceable(options) {
            return None;
        }
        let brace = program.tokens.list[function.tokens.end - 1];
        Some(InlineHint {
            offset: brace.end as usize,
            marker: marker(program, brace.place),
            declaration: format!("__inline__ __typeof__({name}) {name};"),
        })
    }
}

/// The names that other functions call.
pub fn called_names<'a>(program: &Program<'a>) -> FxHashSet<&'a str> {
    let mut called = FxHashSet::default();
    for function in &program.functions {
        let pairs = program.tokens.list[function.tokens.clone()].windows(2);
        let calls = pairs.filter(|pair| pair[1].text == "(" && pair[0].text != function.name);
        called.extend(calls.map(|pair| pair[0].text));
    }
    called
}
