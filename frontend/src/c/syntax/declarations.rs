//! Specifiers, attributes, declarators and initializers.

use std::cell::OnceCell;
use std::rc::Rc;

use nestwise_ir::Type as Number;

use super::ast::{Expr, ExprKind, StmtKind, Syntax, Variable};
use super::attributes::{Alignment, Attributes};
use super::lexer::Kind;
use super::parser::{Meaning, Parsed, Parser};
use super::types::{Layout, Length, Type, VariableLength};
use crate::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Automatic,
    Static,
    Typedef,
}

pub struct Specifiers<'a> {
    pub ty: Type<'a>,
    pub class: Class,
    pub constant: bool,
    /// `__auto_type`
    inferred: bool,
    attributes: Attributes,
    pub storage: Storage,
    /// What the typedef that names `ty` has in place of its own alignment.
    alignment: Option<Alignment>,
    /// `typeof` gave `ty`, and may have given an alignment with it.
    pub is_copied: bool,
}

/// The keywords that say who else may see or replace what is declared.
#[derive(Clone, Copy, Default)]
pub struct Storage {
    pub internal: bool,
    pub inline: bool,
    pub never_returns: bool,
    pub thread_local: bool,
}

pub struct Declarator<'a> {
    /// Empty in an abstract declarator.
    pub name: &'a str,
    pub ty: Type<'a>,
    pub attributes: Attributes,
    /// What a typedef has given `ty` in place of its own alignment.
    pub alignment: Option<Alignment>,
    /// The `(` of a function's own parameters.
    pub parameters: Option<usize>,
}

enum Derivation<'a> {
    Pointer { volatile: bool },
    Array(Length<'a>),
    Function(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Class(Class),
    Const,
    Volatile,
    Ignored,
    Attribute,
    Basic,
    Tagged,
    TypeOf,
    Inferred,
}

fn keyword(text: &str) -> Option<Keyword> {
    Some(match text {
        "typedef" => Keyword::Class(Class::Typedef),
        "static" | "extern" | "_Thread_local" | "__thread" | "thread_local" => Keyword::Class(Class::Static),
        "const" | "__const" | "__const__" | "constexpr" => Keyword::Const,
        "volatile" | "__volatile" | "__volatile__" | "_Atomic" | "__seg_fs" | "__seg_gs" => Keyword::Volatile,
        "auto" | "register" | "inline" | "__inline" | "__inline__" | "_Noreturn" | "restrict"
        | "__restrict" | "__restrict__" | "_Nullable" | "_Nonnull" | "_Null_unspecified"
        | "__extension__" => Keyword::Ignored,
        "__attribute__" | "__attribute" | "_Alignas" | "__declspec" => Keyword::Attribute,
        "void" | "char" | "short" | "int" | "long" | "float" | "double" | "signed" | "__signed"
        | "__signed__" | "unsigned" | "_Bool" | "_Complex" | "__complex__" | "__complex" | "__int128"
        | "_BitInt" => Keyword::Basic,
        "struct" | "union" | "enum" => Keyword::Tagged,
        "typeof" | "__typeof" | "__typeof__" | "typeof_unqual" | "__typeof_unqual__" => Keyword::TypeOf,
        "__auto_type" => Keyword::Inferred,
        _ => return None,
    })
}

impl Specifiers<'_> {
    pub fn implicit_int() -> Self {
        Specifiers {
            ty: Type::INT,
            class: Class::Automatic,
            constant: false,
            inferred: false,
            attributes: Attributes::default(),
            storage: Storage::default(),
            alignment: None,
            is_copied: false,
        }
    }
}

impl<'a> Parser<'a, '_> {
    /// Words that only some dialects reserve are names once they have been declared.
    fn keyword(&self, text: &str) -> Option<Keyword> {
        let optional = matches!(text, "typeof" | "inline" | "restrict" | "constexpr" | "thread_local");
        keyword(text).filter(|_| !optional || self.lookup(text).is_none())
    }

    pub fn starts_type(&self, text: &str) -> bool {
        text != "__extension__"
            && (self.keyword(text).is_some() || matches!(self.lookup(text), Some(Meaning::Typedef(..))))
    }

    pub fn starts_declaration(&self) -> bool {
        let mut texts = self.program.tokens.list[self.at..].iter().map(|token| token.text);
        texts.find(|text| *text != "__extension__").is_some_and(|text| self.starts_type(text) || text == "[")
    }

    /// Skips `_Static_assert(...)`, and `asm(...)` outside a function.
    pub fn skip_assertion(&mut self) -> bool {
        let assembly = self.scopes.len() == 1 && matches!(self.peek(), "asm" | "__asm" | "__asm__");
        let found = assembly || matches!(self.peek(), "_Static_assert" | "static_assert");
        if found {
            self.advance();
            self.skip_balanced();
        }
        found
    }

    /// declaration: specifiers init-declarator,* ";"
    pub fn declaration(&mut self) -> Parsed<StmtKind<'a>> {
        let specifiers = self.specifiers()?;
        let mut declared = Vec::new();
        while !self.eat(";") {
            let declarator = self.declarator(&specifiers)?;
            declared.extend(self.init_declarator(&specifiers, declarator)?);
            if self.peek() != ";" {
                self.expect(",")?;
            }
        }
        Ok(StmtKind::Declare(declared))
    }

    /// init-declarator: declarator ("=" initializer)?
    pub fn init_declarator(
        &mut self,
        specifiers: &Specifiers<'a>,
        declarator: Declarator<'a>,
    ) -> Parsed<Option<(Variable, Option<Rc<Expr<'a>>>)>> {
        if declarator.name.is_empty() {
            return self.lost("a declaration has no name");
        }
        if specifiers.class == Class::Typedef {
            if let Type::Record(record) = declarator.ty {
                self.name_record(record, None, declarator.name);
            }
            let alignment = declarator.attributes.alignment.or(declarator.alignment);
            self.declare(declarator.name, Meaning::Typedef(declarator.ty, alignment));
            return Ok(None);
        }
        self.note_symbol(specifiers, &declarator);
        if let Type::Function(_) = declarator.ty {
            self.declare(declarator.name, Meaning::Function(declarator.ty));
            return Ok(None);
        }
        if specifiers.inferred {
            self.expect("=")?;
            let value = Rc::new(self.assignment()?);
            let ty = if let Type::Opaque(..) = declarator.ty { declarator.ty } else { value.ty.decayed() };
            return Ok(Some((
                self.declare_variable(specifiers, Declarator { ty, ..declarator }),
                Some(value),
            )));
        }
        let variable = self.declare_variable(specifiers, declarator);
        if !self.eat("=") {
            return Ok(Some((variable, None)));
        }
        let info = &self.program.variables[variable];
        if info.file_scope && !(info.is_const() && info.ty.is_scalar()) {
            let (start, is_table) = (self.at, info.is_const() && info.ty.element().number().is_some());
            while !matches!(self.peek(), "," | ";") && self.token().kind != Kind::End {
                self.skip_balanced();
            }
            if !is_table || self.at - start > limits::TABLE_TOKENS {
                return Ok(None);
            }
            self.at = start;
        }
        let value = Rc::new(self.initializer()?);
        self.program.variables[variable].initializer = Some(value.clone());
        Ok(Some((variable, Some(value))))
    }

    /// initializer: assignment | "{" (designator* "="? initializer),* "}"
    pub fn initializer(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        if !self.eat("{") {
            return self.assignment();
        }
        let mut items = Vec::new();
        let mut designated = false;
        while !self.eat("}") {
            while matches!(self.peek(), "." | "[") || self.peek_second() == ":" {
                designated = true;
                if self.peek() != "[" {
                    self.advance();
                }
                self.skip_balanced();
                if self.eat("=") {
                    break;
                }
            }
            items.push(self.nested(Self::initializer)?);
            if self.peek() != "}" {
                self.expect(",")?;
            }
        }
        let kind = if designated {
            ExprKind::Other("a designated initializer", items)
        } else {
            ExprKind::List(items)
        };
        self.node(start, kind, Type::UNKNOWN)
    }

    /// type-name: specifiers abstract-declarator
    pub fn type_name(&mut self) -> Parsed<Type<'a>> {
        let specifiers = self.specifiers()?;
        Ok(self.declarator(&specifiers)?.ty)
    }

    /// specifiers: (storage-class | qualifier | attribute | type-specifier)*
    pub fn specifiers(&mut self) -> Parsed<Specifiers<'a>> {
        let mut specifiers = Specifiers::implicit_int();
        let mut basic: Vec<&str> = Vec::new();
        let mut named = None;
        let (mut volatile, mut auto) = (false, false);
        loop {
            self.attributes(&mut specifiers.attributes)?;
            let text = self.peek();
            let Some(keyword) = self.keyword(text) else {
                let typeless = named.is_none() && !specifiers.inferred && basic.iter().all(|w| is_complex(w));
                match self.lookup(text) {
                    Some(Meaning::Typedef(ty, alignment)) if typeless => {
                        (named, specifiers.alignment) = (Some(ty.clone()), *alignment);
                    }
                    _ => break,
                }
                self.advance();
                continue;
            };
            self.advance();
            specifiers.storage.internal |= text == "static";
            specifiers.storage.inline |= text.contains("inline");
            specifiers.storage.never_returns |= text == "_Noreturn";
            specifiers.storage.thread_local |= matches!(text, "_Thread_local" | "__thread" | "thread_local");
            specifiers.is_copied |= keyword == Keyword::TypeOf;
            match keyword {
                Keyword::Class(class) => specifiers.class = class,
                Keyword::Const => specifiers.constant = true,
                Keyword::Volatile => {
                    volatile = true;
                    if text == "_Atomic" && self.peek() == "(" {
                        named = Some(self.nested(Self::type_of)?);
                    }
                }
                Keyword::Ignored | Keyword::Attribute => auto |= text == "auto",
                Keyword::Basic => {
                    basic.push(text);
                    if text == "_BitInt" {
                        self.skip_balanced();
                    }
                }
                Keyword::Tagged => named = Some(self.nested(|parser| parser.tagged_type(text))?),
                Keyword::TypeOf => named = Some(self.nested(Self::type_of)?),
                Keyword::Inferred => specifiers.inferred = true,
            }
        }
        specifiers.ty = match named {
            Some(ty) if basic.is_empty() => ty,
            Some(_) => OTHER_COMPLEX,
            // C23 infers the type here, and older dialects take `int`.
            None if auto && basic.is_empty() => Type::UNKNOWN,
            None => self.basic_type(&basic),
        };
        if volatile {
            specifiers.ty = self.volatile(&specifiers.ty);
        }
        Ok(specifiers)
    }

    fn volatile(&self, ty: &Type<'a>) -> Type<'a> {
        Type::Opaque("a volatile or atomic object", self.layout(ty))
    }

    fn basic_type(&self, words: &[&str]) -> Type<'a> {
        let has = |word| words.contains(&word);
        let unsigned = has("unsigned");
        let integer = |signed, unsigned_type| Type::Number(if unsigned { unsigned_type } else { signed });
        let wide = Some(Layout { bytes: 16, alignment: 16 });
        match () {
            () if words.iter().any(|word| is_complex(word)) => match words.len() {
                2 if has("double") => Type::Complex(Number::F64),
                2 if has("float") => Type::Complex(Number::F32),
                _ => OTHER_COMPLEX,
            },
            () if has("_BitInt") => Type::Opaque("a bit-precise integer", None),
            () if has("__int128") => Type::Opaque("a 128-bit integer", wide),
            () if has("double") && has("long") => Type::Opaque("a long double", wide),
            () if has("double") => Type::Number(Number::F64),
            () if has("float") => Type::Number(Number::F32),
            () if has("void") => Type::Void,
            () if has("_Bool") => Type::Bool,
            () if words == ["char"] && self.options.char_is_unsigned => Type::Number(Number::U8),
            () if has("char") => integer(Number::I8, Number::U8),
            () if has("short") => integer(Number::I16, Number::U16),
            () if has("long") => integer(Number::I64, Number::U64),
            () => integer(Number::I32, Number::U32),
        }
    }

    /// type-of: "(" (type-name | expression) ")"
    fn type_of(&mut self) -> Parsed<Type<'a>> {
        self.expect("(")?;
        let ty = self.for_its_type(|parser| match parser.starts_type(parser.peek()) {
            true => parser.type_name(),
            false => Ok(parser.expression()?.ty),
        })?;
        self.expect(")")?;
        Ok(ty)
    }

    /// declarator: ("*" qualifier*)* (name | "(" declarator ")")? ("[" length "]" | "(" parameters ")")*
    pub fn declarator(&mut self, specifiers: &Specifiers<'a>) -> Parsed<Declarator<'a>> {
        let mut attributes = specifiers.attributes;
        let mut derivations = Vec::new();
        let name = self.derivations(&mut derivations, &mut attributes)?;
        if derivations.len() + specifiers.ty.derivations() > limits::DERIVATIONS {
            return self.lost("a type nests too deeply");
        }
        let parameters =
            if let Some(Derivation::Function(at)) = derivations.first() { Some(*at) } else { None };
        let is_array = |derivation: &Derivation| matches!(derivation, Derivation::Array(_));
        let alignment = specifiers.alignment.filter(|_| derivations.iter().all(is_array));
        let mut ty = specifiers.ty.clone();
        if attributes.changes_type {
            ty = Type::Opaque("a vector, or a type changed by an attribute", None);
        }
        for derivation in derivations.into_iter().rev() {
            ty = match derivation {
                Derivation::Pointer { volatile: false } => ty.pointer_to(),
                Derivation::Pointer { volatile: true } => self.volatile(&ty.pointer_to()),
                Derivation::Array(length) => Type::Array(Rc::new(ty), length),
                Derivation::Function(_) => Type::Function(Rc::new(ty)),
            };
        }
        Ok(Declarator { name, ty, attributes, alignment, parameters })
    }

    /// Collects them from the name outwards, and gives the name.
    fn derivations(
        &mut self,
        found: &mut Vec<Derivation<'a>>,
        attributes: &mut Attributes,
    ) -> Parsed<&'a str> {
        let mut pointers = Vec::new();
        loop {
            self.attributes(attributes)?;
            match (self.keyword(self.peek()), pointers.last_mut()) {
                (Some(Keyword::Volatile), Some(volatile)) => *volatile = true,
                (Some(Keyword::Const | Keyword::Ignored), Some(_)) => {}
                _ if self.peek() == "*" => pointers.push(false),
                _ => break,
            }
            self.advance();
        }
        let second = self.peek_second();
        let mut name = "";
        if self.token().kind == Kind::Name {
            name = self.advance();
        } else if self.peek() == "("
            && second != ")"
            && (!self.starts_type(second) || second == "__attribute__")
        {
            self.advance();
            name = self.nested(|parser| parser.derivations(found, attributes))?;
            self.expect(")")?;
        }
        loop {
            self.attributes(attributes)?;
            if self.peek() == "(" {
                found.push(Derivation::Function(self.at));
                self.skip_balanced();
            } else if self.eat("[") {
                found.push(Derivation::Array(self.array_length()?));
                self.expect("]")?;
            } else {
                break;
            }
        }
        found.extend(pointers.into_iter().rev().map(|volatile| Derivation::Pointer { volatile }));
        Ok(name)
    }

    fn array_length(&mut self) -> Parsed<Length<'a>> {
        while matches!(self.keyword(self.peek()), Some(Keyword::Const | Keyword::Ignored | Keyword::Class(_)))
        {
            self.advance();
        }
        if self.peek() == "]" {
            return Ok(Length::Unknown);
        }
        let expr = self.assignment()?;
        if let Some(length) = self.constant(&expr) {
            return Ok(Length::Fixed(length));
        }
        Syntax::Expr(&expr).walk(&mut |node| {
            if let Some(ExprKind::Variable(variable)) = node.expr_kind() {
                self.length_reads.push(*variable);
            }
            true
        });
        Ok(Length::Variable(Rc::new(VariableLength { expr, witness: OnceCell::new() })))
    }

    pub fn witness_lengths(&self, variable: Variable) {
        let types = std::iter::successors(Some(&self.program.variables[variable].ty), |ty| ty.pointee());
        for (stars, ty) in types.enumerate() {
            if let Type::Array(_, Length::Variable(length)) = ty {
                length.witness.get_or_init(|| (variable, stars));
            }
        }
    }
}

const OTHER_COMPLEX: Type = Type::Opaque("a complex number of neither `float` nor `double`", None);

fn is_complex(word: &str) -> bool {
    matches!(word, "_Complex" | "__complex__" | "__complex")
}
