//! Reads the text form of a nest. Names and lines are optional, and `//` starts a comment.

use std::collections::BTreeMap;
use std::str::FromStr;

use cranelift_entity::EntityRef;

use crate::{
    Access, Affine, ArrayInfo, Atom, BinaryOp, Comparison, Cond, CounterInfo, Expr, ExprKind, Loop,
    MathFunction, Nest, Node, ParamInfo, Permissions, Record, Sharing, Statement, Storage, Stride, Type,
    UnaryOp, VerifyError,
};

/// Bounds the recursion on text that nobody printed.
const MAX_NESTING: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("line {line}: expected {expected}, found `{found}`")]
    Syntax { line: usize, expected: String, found: String },
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}

type Parsed<T> = Result<T, ParseError>;

impl FromStr for Nest {
    type Err = ParseError;

    /// The nest is verified too.
    fn from_str(text: &str) -> Parsed<Nest> {
        let mut parser = Parser { text, rest: text, nest: Nest::default(), nesting: 0 };
        parser.advance(0);
        parser.declarations()?;
        parser.nest.body = parser.nodes()?;
        if !parser.rest.is_empty() {
            return parser.fail("a statement");
        }
        parser.nest.verify()?;
        Ok(parser.nest)
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    nest: Nest,
    nesting: usize,
}

impl<'a> Parser<'a> {
    // declarations: ("param" | "array" | "counter") entity ":" … [name], then ["abnormal_exit"]
    fn declarations(&mut self) -> Parsed<()> {
        loop {
            if self.eat("param") {
                self.expect(&self.nest.params.next_key().to_string())?;
                self.expect(":")?;
                let info = ParamInfo { ty: self.ty()?, name: self.name()? };
                self.nest.params.push(info);
            } else if self.eat("array") {
                self.expect(&self.nest.arrays.next_key().to_string())?;
                self.expect(":")?;
                let (element, storage, record) = (self.ty()?, self.storage()?, self.record()?);
                let info =
                    ArrayInfo { element, storage, record, live_out: self.eat("live"), name: self.name()? };
                self.nest.arrays.push(info);
            } else if self.eat("counter") {
                self.expect(&self.nest.counters.next_key().to_string())?;
                self.expect(":")?;
                self.expect("step")?;
                let info =
                    CounterInfo { source_step: self.number()?, sharing: self.sharing(), name: self.name()? };
                self.nest.counters.push(info);
            } else {
                self.nest.abnormal_exit = self.eat("abnormal_exit");
                return Ok(());
            }
        }
    }

    // sharing: ["shared" | "awaited"]
    fn sharing(&mut self) -> Sharing {
        match () {
            () if self.eat("shared") => Sharing::Shared,
            () if self.eat("awaited") => Sharing::Awaited,
            () => Sharing::Alone,
        }
    }

    // storage: ("strided" | "rows") "(" strides ")" | "local" "(" rank ["," counter] ")" | "watched" "(" bytes ")"
    fn storage(&mut self) -> Parsed<Storage> {
        let stride = |parser: &mut Self| match parser.entity('p') {
            Some(param) => Ok(Stride::Param(param)),
            None => parser.number().map(Stride::Constant),
        };
        if self.eat("strided") {
            self.list("(", ")", stride).map(Storage::Strided)
        } else if self.eat("rows") {
            self.list("(", ")", stride).map(Storage::Rows)
        } else if self.eat("local") {
            self.in_parentheses(|parser| {
                let rank = parser.number()?;
                let fresh_in = if parser.eat(",") { Some(parser.required('c')?) } else { None };
                Ok(Storage::Local { rank, fresh_in })
            })
        } else if self.eat("watched") {
            self.in_parentheses(Self::number).map(Storage::Watched)
        } else {
            self.fail("strided, rows, local or watched")
        }
    }

    // record: ["record" "(" id "," bytes "," offset ")"]
    fn record(&mut self) -> Parsed<Option<Record>> {
        if !self.eat("record") {
            return Ok(None);
        }
        let [id, bytes, offset] = self.arguments(Self::number)?;
        Ok(Some(Record { id, bytes, offset }))
    }

    fn nodes(&mut self) -> Parsed<Vec<Node>> {
        let mut nodes = Vec::new();
        while !matches!(self.peek(), "" | "}") {
            nodes.push(self.node()?);
        }
        Ok(nodes)
    }

    // node: "for" counter "=" affine "to" affine block | "if" cond block ["else" block] | "assume" cond
    //     | ["when" expr ":"] access "=" expr ["line" number]
    fn node(&mut self) -> Parsed<Node> {
        if self.eat("for") {
            let counter = self.required('c')?;
            let first = self.expect("=").and_then(|()| self.affine())?;
            let last = self.expect("to").and_then(|()| self.affine())?;
            Ok(Node::Loop(Loop { counter, first, last, body: self.enclosed("{", "}", Self::nodes)? }))
        } else if self.eat("if") {
            let (cond, then) = (self.cond()?, self.enclosed("{", "}", Self::nodes)?);
            let otherwise = if self.eat("else") { self.enclosed("{", "}", Self::nodes)? } else { Vec::new() };
            Ok(Node::If { cond, then, otherwise })
        } else if self.eat("assume") {
            self.cond().map(Node::Assume)
        } else {
            let when =
                if self.peek() == "when" { Some(self.enclosed("when", ":", Self::expr)?) } else { None };
            let target = self.access()?;
            let value = self.expect("=").and_then(|()| self.expr())?;
            let line = if self.eat("line") { self.number()? } else { 0 };
            Ok(Node::Statement(Statement { when, target, value, line }))
        }
    }

    // expr: param | access | ("const" | "bits" | "index" | "convert") "." type "(" … ")" | "test" "(" cond ")"
    //     | operation
    fn expr(&mut self) -> Parsed<Expr> {
        if let Some(param) = self.entity('p') {
            let Some(info) = self.nest.params.get(param) else { return self.fail("a declared parameter") };
            return Ok(Expr { ty: info.ty, kind: ExprKind::Param(param) });
        }
        if self.peek_entity('a').is_some() {
            let access = self.access()?;
            let Some(info) = self.nest.arrays.get(access.array) else { return self.fail("a declared array") };
            return Ok(Expr::load(info.element, access));
        }
        if self.eat("test") {
            return Ok(Expr { ty: Type::I32, kind: ExprKind::Test(self.in_parentheses(Self::cond)?) });
        }
        let word @ ("const" | "bits" | "index" | "convert") = self.peek() else { return self.operation() };
        self.advance(word.len());
        let ty = self.expect(".").and_then(|()| self.ty())?;
        let kind = self.in_parentheses(|parser| {
            Ok(match (word, ty) {
                ("index", _) => ExprKind::Index(parser.affine()?),
                ("convert", _) => ExprKind::Convert(Box::new(parser.expr()?)),
                ("bits", _) => ExprKind::Constant(parser.number()?),
                (_, Type::F32) => ExprKind::Constant(parser.number::<f32>()?.to_bits().into()),
                (_, Type::F64) => ExprKind::Constant(parser.number::<f64>()?.to_bits()),
                _ => ExprKind::Constant(parser.number::<i64>()? as u64),
            })
        })?;
        Ok(Expr { ty, kind })
    }

    // operation: name ("." permission)* "(" expr ("," expr)* ")"
    fn operation(&mut self) -> Parsed<Expr> {
        use {BinaryOp::*, Comparison::*};
        if let Some(op) = self.one_of(&[UnaryOp::Neg, UnaryOp::Abs], |op| op.to_string()) {
            let a = self.in_parentheses(Self::expr)?;
            Ok(Expr { ty: a.ty, kind: ExprKind::Unary(op, Box::new(a)) })
        } else if let Some(op) =
            self.one_of(&[Add, Mul, Sub, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max], |op| op.to_string())
        {
            let (permissions, [a, b]) = (self.permissions()?, self.arguments(Self::expr)?);
            Ok(Expr::binary(op, permissions, a, b))
        } else if let Some(comparison) = self.one_of(&[Eq, Ne, Lt, Le, Gt, Ge], |how| how.to_string()) {
            self.arguments(Self::expr).map(|[a, b]| Expr::compare(comparison, a, b))
        } else if self.eat("select") {
            self.arguments(Self::expr).map(|[cond, a, b]| Expr::select(cond, a, b))
        } else if let Some(function) = self.one_of(MathFunction::ALL, |function| function.name().into()) {
            let (permissions, arguments) = (self.permissions()?, self.list("(", ")", Self::expr)?);
            let ty = arguments.first().map_or(Type::F64, |argument| argument.ty);
            Ok(Expr { ty, kind: ExprKind::Call(function, permissions, arguments) })
        } else {
            self.fail("an expression")
        }
    }

    fn permissions(&mut self) -> Parsed<Permissions> {
        let mut permissions = Permissions::default();
        while self.eat(".") {
            match self.peek() {
                "contract" => permissions.contract = true,
                "reassociate" => permissions.reassociate = true,
                "ignore_errno" => permissions.ignore_errno = true,
                "approximate" => permissions.approximate = true,
                _ => return self.fail("a permission"),
            }
            self.advance(self.peek().len());
        }
        Ok(permissions)
    }

    // access: array "[" [affine ("," affine)*] "]"
    fn access(&mut self) -> Parsed<Access> {
        Ok(Access { array: self.required('a')?, subscripts: self.list("[", "]", Self::affine)? })
    }

    // cond: ("all" | "any") "(" [cond ("," cond)*] ")" | affine ">=" "0"
    fn cond(&mut self) -> Parsed<Cond> {
        if self.eat("all") {
            self.list("(", ")", Self::cond).map(Cond::All)
        } else if self.eat("any") {
            self.list("(", ")", Self::cond).map(Cond::Any)
        } else {
            let value = self.affine()?;
            [">", "=", "0"].into_iter().try_for_each(|token| self.expect(token))?;
            Ok(Cond::NonNegative(value))
        }
    }

    // affine: ["-"] term (("+" | "-") term)*, where term: number ["*" atom] | atom
    fn affine(&mut self) -> Parsed<Affine> {
        let mut factors: BTreeMap<Option<Atom>, i128> = BTreeMap::new();
        let mut negative = self.eat("-");
        loop {
            let (magnitude, atom): (u64, _) = match self.peek().parse() {
                Ok(magnitude) => {
                    self.advance(self.peek().len());
                    (magnitude, if self.eat("*") { Some(self.atom()?) } else { None })
                }
                Err(_) => (1, Some(self.atom()?)),
            };
            *factors.entry(atom).or_default() += i128::from(magnitude) * if negative { -1 } else { 1 };
            negative = self.eat("-");
            if !negative && !self.eat("+") {
                break;
            }
        }
        factors.into_iter().try_fold(Affine::default(), |sum, (atom, factor)| match i64::try_from(factor) {
            Ok(factor) => Ok(sum + atom.map_or(Affine::from(1), Affine::from) * factor),
            Err(_) => self.fail("factors that fit in 64 bits"),
        })
    }

    // atom: param | counter | access | ("min" | "max" | "div" | "select") "(" … ")"
    fn atom(&mut self) -> Parsed<Atom> {
        let operand = |parser: &mut Self| parser.affine().map(Box::new);
        if let Some(param) = self.entity('p') {
            Ok(Atom::Param(param))
        } else if let Some(counter) = self.entity('c') {
            Ok(Atom::Counter(counter))
        } else if self.peek_entity('a').is_some() {
            Ok(Atom::Load(Box::new(self.access()?)))
        } else if self.eat("min") {
            self.arguments(operand).map(|[a, b]| Atom::Min(a, b))
        } else if self.eat("max") {
            self.arguments(operand).map(|[a, b]| Atom::Max(a, b))
        } else if self.eat("div") {
            let [dividend, divisor] = self.arguments(operand)?;
            let Some(divisor) = divisor.as_constant() else { return self.fail("a constant divisor") };
            Ok(Atom::Div(dividend, divisor))
        } else if self.eat("select") {
            self.in_parentheses(|parser| {
                let (cond, then) = (parser.cond()?, parser.enclosed(",", ",", operand)?);
                Ok(Atom::Select(Box::new(cond), then, operand(parser)?))
            })
        } else {
            self.fail("an affine term")
        }
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.one_of(&Type::ALL, |ty| ty.to_string()).map_or_else(|| self.fail("a type"), Ok)
    }

    /// A string as Rust's `{:?}` writes it, or nothing.
    fn name(&mut self) -> Parsed<String> {
        let Some(quoted) = self.rest.strip_prefix('"') else { return Ok(String::new()) };
        let (mut name, mut characters) = (String::new(), quoted.chars());
        loop {
            let character = match characters.next() {
                Some('"') => break,
                Some('\\') => match characters.next() {
                    Some('n') => Some('\n'),
                    Some('r') => Some('\r'),
                    Some('t') => Some('\t'),
                    Some('0') => Some('\0'),
                    Some('u') => {
                        let digits: String = characters.by_ref().skip(1).take_while(|&c| c != '}').collect();
                        u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                    }
                    literal => literal,
                },
                plain => plain,
            };
            let Some(character) = character else { return self.fail("a quoted name") };
            name.push(character);
        }
        self.advance(self.rest.len() - characters.as_str().len());
        Ok(name)
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
        let digits = &self.rest[..end.unwrap_or(self.rest.len())];
        let number = digits.parse().or_else(|_| self.fail("a number"))?;
        self.advance(digits.len());
        Ok(number)
    }

    fn peek_entity(&self, prefix: char) -> Option<usize> {
        self.peek().strip_prefix(prefix)?.parse().ok().filter(|&index| index < u32::MAX as usize)
    }

    fn entity<T: EntityRef>(&mut self, prefix: char) -> Option<T> {
        let index = self.peek_entity(prefix)?;
        self.advance(self.peek().len());
        Some(T::new(index))
    }

    fn required<T: EntityRef>(&mut self, prefix: char) -> Parsed<T> {
        self.entity(prefix).map_or_else(|| self.fail(&format!("a name like {prefix}0")), Ok)
    }

    fn one_of<T: Copy>(&mut self, choices: &[T], spelling: fn(T) -> String) -> Option<T> {
        choices.iter().copied().find(|&choice| self.eat(&spelling(choice)))
    }

    fn arguments<T, const N: usize>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<[T; N]> {
        self.list("(", ")", item)?.try_into().or_else(|_| self.fail(&format!("{N} arguments before this")))
    }

    fn list<T>(&mut self, open: &str, close: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.enclosed(open, close, |parser| {
            let mut items = Vec::new();
            while parser.peek() != close && (items.is_empty() || parser.eat(",")) {
                items.push(item(parser)?);
            }
            Ok(items)
        })
    }

    fn in_parentheses<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.enclosed("(", ")", inside)
    }

    fn enclosed<T>(
        &mut self,
        open: &str,
        close: &str,
        inside: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect(open)?;
        self.nesting += 1;
        let parsed = if self.nesting > MAX_NESTING { self.fail("less nesting") } else { inside(self) }?;
        self.nesting -= 1;
        self.expect(close).map(|()| parsed)
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.fail(&format!("`{token}`")) }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance(token.len());
        }
        found
    }

    /// The next word, or the next character, or nothing at the end.
    fn peek(&self) -> &'a str {
        match self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            Some(0) => &self.rest[..self.rest.ceil_char_boundary(1)],
            Some(end) => &self.rest[..end],
            None => self.rest,
        }
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
        }
    }

    fn fail<T>(&self, expected: &str) -> Parsed<T> {
        let line = 1 + self.text[..self.text.len() - self.rest.len()].matches('\n').count();
        Err(ParseError::Syntax { line, expected: expected.into(), found: self.peek().into() })
    }
}
