//! The parser's state, its scopes, and the walk over a file.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::ast::{Body, Definition, Lost, Program, Scopes, Variable, VariableInfo};
use super::attributes::Alignment;
use super::declarations::{Class, Declarator, Specifiers};
use super::lexer::{Directive, Kind, Token, tokenize};
use super::pragma::{self, Mode};
use super::symbols::{SystemDefinition, Variants};
use super::types::{Layout, Type};
use crate::{Family, Options, limits};

/// A file that calls these wants what `FENV_ACCESS` promises, though gcc has no such pragma.
const READ_EXCEPTION_FLAGS: [&str; 2] = ["fetestexcept", "fegetexceptflag"];

pub type Parsed<T> = Result<T, Lost>;

/// Which function bodies to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bodies {
    Needed,
    All,
}

#[derive(Clone)]
pub enum Meaning<'a> {
    Variable(Variable),
    /// With the alignment that it has in place of the type's own.
    Typedef(Type<'a>, Option<Alignment>),
    Function(Type<'a>),
    /// Its value, if that is known and an `int`.
    Enumerator(Option<i64>),
}

#[derive(Default)]
pub struct Scope<'a> {
    /// With the token at which each comes into scope.
    names: FxHashMap<&'a str, (Meaning<'a>, usize)>,
    pub tags: FxHashMap<&'a str, (Type<'a>, usize)>,
}

pub struct Parser<'a, 'o> {
    pub program: Program<'a>,
    pub options: &'o Options,
    pub at: usize,
    pub scopes: Vec<Scope<'a>>,
    nesting: usize,
    /// The first token that a `#pragma pack` may affect.
    pub packed_from: usize,
    /// The first token whose pragmas no statement has taken.
    pub pragmas_from: usize,
    /// The variables in array lengths since the current statement began.
    pub length_reads: Vec<Variable>,
    /// The first declaration outside system headers that was skipped.
    skipped: Option<Lost>,
    pub called: Vec<&'a str>,
    local_names: Scopes<'a>,
    local_tags: Scopes<'a>,
    /// How many directives [`Parser::read_symbol_pragmas`] has passed.
    pub directives_read: usize,
    /// Whether each open `#pragma GCC visibility push` exports.
    pub visibilities: Vec<bool>,
    pub variants: Variants,
    /// The names in live `threadprivate` pragmas, of any scope.
    thread_private: Vec<&'a str>,
}

/// Also gives the first declaration that had to be skipped.
pub fn parse<'a>(source: &'a [u8], options: &Options, bodies: Bodies) -> (Program<'a>, Option<Lost>) {
    let program = Program {
        tokens: tokenize(source),
        variables: PrimaryMap::new(),
        records: PrimaryMap::new(),
        functions: Vec::new(),
        function_named: FxHashMap::default(),
        symbols: FxHashMap::default(),
        effects: Vec::new(),
    };
    let packing = program.tokens.directives.iter().find(|directive| {
        matches!(pragma::words(directive.text)[..], ["pack" | "scalar_storage_order" | "ms_struct", ..])
    });
    let mut parser = Parser {
        packed_from: packing.map_or(usize::MAX, |directive| directive.next_token),
        program,
        options,
        at: 0,
        scopes: vec![Scope::default()],
        nesting: 0,
        pragmas_from: 0,
        length_reads: Vec::new(),
        skipped: None,
        called: Vec::new(),
        local_names: FxHashMap::default(),
        local_tags: FxHashMap::default(),
        directives_read: 0,
        visibilities: Vec::new(),
        variants: Variants::default(),
        thread_private: Vec::new(),
    };
    parser.declare_builtin_types();
    parser.translation_unit();
    parser.apply_file_pragmas();
    parser.read_bodies(bodies);
    for info in parser.program.variables.values_mut().filter(|info| !info.automatic) {
        info.thread_local |= parser.thread_private.contains(&info.name);
    }
    parser.program.effects.sort_by_key(|effect| effect.start);
    (parser.program, parser.skipped)
}

impl<'a> Parser<'a, '_> {
    /// Keywords in one compiler and typedefs in another, so a header may declare them again.
    fn declare_builtin_types(&mut self) {
        let names = "__builtin_va_list __builtin_ms_va_list __builtin_sysv_va_list __int128_t __uint128_t \
            __float128 __float80 __ibm128 __fp16 __bf16 _Float16 _Float32 _Float64 _Float128 _Float32x \
            _Float64x _Float128x _Decimal32 _Decimal64 _Decimal128";
        for name in names.split(' ') {
            self.declare(name, Meaning::Typedef(Type::UNKNOWN, None));
        }
        self.declare("bool", Meaning::Typedef(Type::Bool, None));
    }

    /// translation-unit: external-declaration*
    fn translation_unit(&mut self) {
        while self.token().kind != Kind::End {
            let start = self.at;
            self.read_symbol_pragmas();
            if let Err(lost) = self.external_declaration() {
                if !self.is_system(start) {
                    self.skipped.get_or_insert(lost);
                }
                self.recover(start);
                self.skip_declaration();
            }
            self.length_reads.clear();
        }
        self.read_symbol_pragmas();
        for info in self.program.variables.values_mut() {
            info.const_specified &= !self.program.symbols.get(info.name).is_some_and(|symbol| symbol.weak);
        }
    }

    fn recover(&mut self, at: usize) {
        self.scopes.truncate(1);
        (self.at, self.nesting) = (at, 0);
    }

    fn skip_declaration(&mut self) {
        while self.token().kind != Kind::End && !self.eat(";") {
            let body = self.peek() == "{" && self.at > 0 && self.program.tokens.list[self.at - 1].text == ")";
            self.skip_balanced();
            if body {
                return;
            }
        }
    }

    /// external-declaration: declaration | specifiers declarator declaration* block
    fn external_declaration(&mut self) -> Parsed<()> {
        if self.eat(";") || self.skip_assertion() {
            return Ok(());
        }
        let start = self.at;
        let specifiers = self.specifiers()?;
        while !self.eat(";") {
            let declarator = self.declarator(&specifiers)?;
            if let (Type::Function(result), Some(parameters)) = (&declarator.ty, declarator.parameters)
                && !matches!(self.peek(), "," | ";" | "=")
            {
                self.note_symbol(&specifiers, &declarator);
                self.declare(declarator.name, Meaning::Function(declarator.ty.clone()));
                return self.definition(declarator.name, Type::clone(result), start..parameters);
            }
            self.init_declarator(&specifiers, declarator)?;
            if self.peek() != ";" {
                self.expect(",")?;
            }
        }
        Ok(())
    }

    /// Notes where a function is, and skips it. `head` ends at the `(` of its parameters.
    fn definition(&mut self, name: &'a str, result: Type<'a>, head: Range<usize>) -> Parsed<()> {
        while self.peek() != "{" {
            if self.token().kind == Kind::End {
                return self.lost("a function has no body");
            }
            self.skip_balanced();
        }
        let opening = self.at;
        self.skip_balanced();
        if self.is_system(opening) {
            let body = self.program.tokens.list[opening..self.at].iter().map(|token| token.text);
            self.program.symbols.entry(name).or_default().system_definition =
                Some(SystemDefinition::of(body));
            return Ok(());
        }
        let mut mode = self.program.symbol(name).mode;
        if self.directives(head.start..head.start + 1).iter().any(is_opt_out) {
            mode.off = Some(Mode::OPTED_OUT);
        }
        let has_loop =
            self.program.tokens.list[opening..self.at].iter().any(|t| matches!(t.text, "for" | "while"));
        let tokens = head.end..self.at;
        self.program.function_named.insert(name, self.program.functions.len());
        self.program.functions.push(Definition { name, result, tokens, mode, has_loop, body: None });
        Ok(())
    }

    /// A pragma in a function holds for all of it, and one outside for all that follow.
    fn apply_file_pragmas(&mut self) {
        let mut outside = Mode::default();
        let reads_flags = |function: &Definition| {
            self.program.words(function.tokens.clone()).any(|word| READ_EXCEPTION_FLAGS.contains(&word))
        };
        let off = self
            .program
            .functions
            .iter()
            .any(reads_flags)
            .then_some("its file reads the floating-point exception flags");
        self.program.functions.iter_mut().for_each(|function| function.mode.off = function.mode.off.or(off));
        let mut saved = Vec::new();
        let mut functions = self.program.functions.iter_mut().peekable();
        let mut thread_private = Vec::new();
        for directive in &self.program.tokens.directives {
            while let Some(function) = functions.next_if(|f| f.tokens.end <= directive.next_token) {
                function.mode.merge(outside);
            }
            let words = pragma::words(directive.text);
            match (functions.peek_mut(), &words[..]) {
                (_, ["omp", "threadprivate", names @ ..]) => thread_private.extend_from_slice(names),
                (_, ["float_control", ..] | ["clang", "fp", ..]) if self.options.family == Family::Gcc => {}
                (Some(function), _) if function.tokens.contains(&directive.next_token) => {
                    function.mode.pragma(&words);
                }
                (_, ["GCC", "push_options"]) => saved.push(outside),
                (_, ["GCC", "pop_options"]) => outside = saved.pop().unwrap_or(outside),
                _ => outside.pragma(&words),
            }
        }
        functions.for_each(|function| function.mode.merge(outside));
        if self.options.openmp {
            self.thread_private = thread_private;
        }
    }

    fn read_bodies(&mut self, bodies: Bodies) {
        for index in 0..self.program.functions.len() {
            if bodies == Bodies::All || self.program.functions[index].has_loop {
                self.read_body(index);
            }
        }
        while let Some(name) = self.called.pop() {
            if let Some(&index) = self.program.function_named.get(name) {
                let function = &self.program.functions[index];
                if function.body.is_none() && function.tokens.len() <= limits::INLINED_TOKENS {
                    self.read_body(index);
                }
            }
        }
    }

    fn read_body(&mut self, index: usize) {
        self.recover(self.program.functions[index].tokens.start);
        self.pragmas_from = 0;
        self.local_names.clear();
        self.local_tags.clear();
        self.program.functions[index].body = Some(self.function_body());
    }

    /// function-body: "(" (parameter,* | name,*) ")" declaration* block
    fn function_body(&mut self) -> Parsed<Body<'a>> {
        let first_variable = self.program.variables.len();
        self.open_scope();
        self.expect("(")?;
        let prototyped = self.starts_declaration();
        let mut parameters = Vec::new();
        while !self.eat(")") {
            if !self.eat("...") {
                let specifiers = if prototyped { self.specifiers()? } else { Specifiers::implicit_int() };
                let declarator = self.declarator(&specifiers)?;
                if !matches!(declarator.ty, Type::Void) {
                    parameters.push(self.parameter(&specifiers, declarator));
                }
            }
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        while self.peek() != "{" {
            let specifiers = self.specifiers()?;
            while !self.eat(";") {
                let declarator = self.declarator(&specifiers)?;
                if declarator.name.is_empty() {
                    return self.lost("a parameter has no name");
                }
                self.parameter(&specifiers, declarator);
                self.eat(",");
            }
        }
        let block = self.statement()?;
        self.close_scope();
        let variables = first_variable..self.program.variables.len();
        let (names, tags) = (std::mem::take(&mut self.local_names), std::mem::take(&mut self.local_tags));
        Ok(Body { parameters, prototyped, block, variables, names, tags })
    }

    fn parameter(&mut self, specifiers: &Specifiers<'a>, mut declarator: Declarator<'a>) -> Variable {
        declarator.ty = declarator.ty.decayed();
        self.declare_variable(specifiers, declarator)
    }

    pub fn declare_variable(&mut self, specifiers: &Specifiers<'a>, declarator: Declarator<'a>) -> Variable {
        let Declarator { name, mut ty, attributes, .. } = declarator;
        if attributes.cleanup {
            ty = Type::Opaque("a variable with a cleanup function", None);
        }
        let file_scope = self.scopes.len() == 1;
        let info = VariableInfo {
            name,
            ty,
            declared_at: self.at,
            automatic: !file_scope && specifiers.class == Class::Automatic,
            file_scope,
            thread_local: specifiers.storage.thread_local,
            const_specified: specifiers.constant && !attributes.weak,
            assigned: false,
            exposed: false,
            initializer: None,
        };
        let variable = match self.scopes.last().and_then(|scope| scope.names.get(name)) {
            Some(&(Meaning::Variable(earlier), declared_at)) if !name.is_empty() => {
                let initializer = self.program.variables[earlier].initializer.take();
                self.program.variables[earlier] = VariableInfo { declared_at, initializer, ..info };
                earlier
            }
            _ => {
                let variable = self.program.variables.push(info);
                self.declare(name, Meaning::Variable(variable));
                variable
            }
        };
        self.witness_lengths(variable);
        variable
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn close_scope(&mut self) {
        let scope = self.scopes.pop().unwrap_or_default();
        for (name, (_, from)) in scope.names {
            self.local_names.entry(name).or_default().push(from..self.at);
        }
        for (tag, (_, from)) in scope.tags {
            self.local_tags.entry(tag).or_default().push(from..self.at);
        }
    }

    pub fn declare(&mut self, name: &'a str, meaning: Meaning<'a>) {
        if let Some(scope) = self.scopes.last_mut().filter(|_| !name.is_empty()) {
            scope.names.insert(name, (meaning, self.at));
        }
    }

    pub fn lookup(&self, name: &str) -> Option<&Meaning<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name)).map(|entry| &entry.0)
    }

    pub fn variable_named(&self, name: &str) -> Option<Variable> {
        if let Some(Meaning::Variable(variable)) = self.lookup(name) { Some(*variable) } else { None }
    }

    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        ty.layout(&self.program.records)
    }

    /// Those that stand directly before any of these tokens.
    pub fn directives(&self, tokens: Range<usize>) -> &[Directive<'a>] {
        let all = &self.program.tokens.directives;
        let first = all.partition_point(|directive| directive.next_token < tokens.start);
        &all[first..all.partition_point(|directive| directive.next_token < tokens.end)]
    }

    fn is_system(&self, token: usize) -> bool {
        self.program.tokens.files[self.program.tokens.list[token].place.file as usize].system
    }

    pub fn token(&self) -> Token<'a> {
        self.program.tokens.list[self.at]
    }

    pub fn peek(&self) -> &'a str {
        self.program.tokens.list[self.at].text
    }

    pub fn peek_second(&self) -> &'a str {
        self.program.tokens.list.get(self.at + 1).map_or("", |token| token.text)
    }

    pub fn advance(&mut self) -> &'a str {
        let token = self.token();
        self.at += usize::from(token.kind != Kind::End);
        token.text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.lost("the syntax is not understood") }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if self.token().kind == Kind::Name { Ok(self.advance()) } else { self.lost("a name is missing") }
    }

    pub fn lost<T>(&self, why: &'static str) -> Parsed<T> {
        Err(Lost { token: self.at, why })
    }

    /// Skips one token, or a bracket and all up to its partner.
    pub fn skip_balanced(&mut self) {
        let mut depth = 0;
        loop {
            match self.advance() {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 || self.token().kind == Kind::End {
                return;
            }
        }
    }

    /// Runs a rule that may recur, unless the source nests too deeply.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting >= limits::NESTING {
            return self.lost("it nests too deeply");
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }
}

pub fn is_opt_out(directive: &Directive) -> bool {
    pragma::words(directive.text) == ["nestwise", "off"]
}
