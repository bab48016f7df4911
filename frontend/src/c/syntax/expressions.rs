//! Expressions, typed as they are built.

use nestwise_ir::{BinaryOp, Comparison, MathFunction, Type as Number};

use super::ast::{Expr, ExprKind, Stmt, StmtKind, Syntax};
use super::lexer::Kind;
use super::literals;
use super::parser::{Meaning, Parsed, Parser};
use super::types::Type;
use crate::{arithmetic, limits};

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOp),
    Compare(Comparison),
    And,
    Or,
}

pub(super) const STRING: &str = "a string";

/// A string is true, which is how `assert(i < n && "why")` gets its message.
fn as_truth(mut operand: Box<Expr>) -> Box<Expr> {
    if matches!(operand.kind, ExprKind::Other(STRING, _)) {
        (operand.kind, operand.ty) = (ExprKind::Integer(1), Type::INT);
    }
    operand
}

/// With its precedence.
fn infix(text: &str) -> Option<(Infix, u8)> {
    use Infix::{Binary, Compare};
    Some(match text {
        "*" => (Binary(BinaryOp::Mul), 10),
        "/" => (Binary(BinaryOp::Div), 10),
        "%" => (Binary(BinaryOp::Rem), 10),
        "+" => (Binary(BinaryOp::Add), 9),
        "-" => (Binary(BinaryOp::Sub), 9),
        "<<" => (Binary(BinaryOp::Shl), 8),
        ">>" => (Binary(BinaryOp::Shr), 8),
        "<" => (Compare(Comparison::Lt), 7),
        "<=" => (Compare(Comparison::Le), 7),
        ">" => (Compare(Comparison::Gt), 7),
        ">=" => (Compare(Comparison::Ge), 7),
        "==" => (Compare(Comparison::Eq), 6),
        "!=" => (Compare(Comparison::Ne), 6),
        "&" => (Binary(BinaryOp::And), 5),
        "^" => (Binary(BinaryOp::Xor), 4),
        "|" => (Binary(BinaryOp::Or), 3),
        "&&" => (Infix::And, 2),
        "||" => (Infix::Or, 1),
        _ => return None,
    })
}

impl<'a> Parser<'a, '_> {
    pub fn node(&mut self, start: usize, kind: ExprKind<'a>, ty: Type<'a>) -> Parsed<Expr<'a>> {
        let mut expr = Expr { kind, ty, tokens: start..self.at, depth: 0 };
        let mut depth = 0;
        Syntax::Expr(&expr).for_each_child(&mut |child| {
            depth =
                depth.max(if let Syntax::Expr(child) = child { child.depth } else { limits::NESTING / 8 });
        });
        expr.depth = depth + 1;
        self.note_effect(&expr);
        if depth >= limits::NESTING { self.lost("an expression nests too deeply") } else { Ok(expr) }
    }

    /// expression: assignment,+
    pub fn expression(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        let mut left = self.assignment()?;
        while self.eat(",") {
            let right = self.assignment()?;
            let ty = right.ty.decayed();
            left = self.node(start, ExprKind::Comma(Box::new(left), Box::new(right)), ty)?;
        }
        Ok(left)
    }

    /// assignment: conditional (assignment-operator assignment)?
    pub fn assignment(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        let target = self.conditional()?;
        let op = match self.peek().strip_suffix('=').map(|operator| (operator, infix(operator))) {
            Some(("", _)) => None,
            Some((_, Some((Infix::Binary(op), _)))) => Some(op),
            _ => return Ok(target),
        };
        self.advance();
        let value = self.nested(Self::assignment)?;
        self.assign(start, op, target, value)
    }

    fn assign(
        &mut self,
        start: usize,
        op: Option<BinaryOp>,
        target: Expr<'a>,
        value: Expr<'a>,
    ) -> Parsed<Expr<'a>> {
        if let Some(variable) = target.root_variable() {
            self.program.variables[variable].assigned = true;
        }
        let ty = target.ty.clone();
        self.node(start, ExprKind::Assign(op, Box::new(target), Box::new(value)), ty)
    }

    fn increment(&mut self, start: usize, operator: &str, target: Expr<'a>) -> Parsed<Expr<'a>> {
        let one = self.node(start, ExprKind::Integer(1), Type::INT)?;
        self.assign(start, Some(if operator == "++" { BinaryOp::Add } else { BinaryOp::Sub }), target, one)
    }

    /// conditional: binary ("?" expression? ":" conditional)?
    pub fn conditional(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = if self.peek() == ":" { None } else { Some(self.nested(Self::expression)?) };
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        let Some(then) = then else {
            return self.other(start, "`?:` without a middle operand", vec![condition, otherwise]);
        };
        let ty = match (then.ty.decayed(), otherwise.ty.decayed()) {
            (Type::Pointer(void), ty @ Type::Pointer(_)) if matches!(*void, Type::Void) && is_null(&then) => {
                ty
            }
            (Type::Pointer(_), Type::Pointer(void))
                if matches!(*void, Type::Void) && !is_null(&otherwise) =>
            {
                Type::Pointer(void)
            }
            (ty @ (Type::Pointer(_) | Type::Record(_) | Type::Void), _)
            | (_, ty @ (Type::Pointer(_) | Type::Void)) => ty,
            (a, b) => a.common(&b),
        };
        self.node(start, ExprKind::Conditional(Box::new(condition), Box::new(then), Box::new(otherwise)), ty)
    }

    /// binary: unary (operator unary)*, for operators that bind more tightly than `weakest`
    fn binary(&mut self, weakest: u8) -> Parsed<Expr<'a>> {
        let start = self.at;
        let mut left = self.nested(Self::unary)?;
        while let Some((operator, precedence)) = infix(self.peek()).filter(|found| found.1 > weakest) {
            self.advance();
            let (mut a, mut b) = (Box::new(left), Box::new(self.binary(precedence)?));
            if matches!(operator, Infix::And | Infix::Or) {
                (a, b) = (as_truth(a), as_truth(b));
            }
            let plain = a.ty.decayed().is_scalar() && b.ty.decayed().is_scalar();
            let truth = if plain { Type::INT } else { Type::UNKNOWN };
            left = match operator {
                Infix::Binary(op) => self.arithmetic(start, op, a, b)?,
                Infix::Compare(comparison) => self.node(start, ExprKind::Compare(comparison, a, b), truth)?,
                Infix::And => self.node(start, ExprKind::And(a, b), truth)?,
                Infix::Or => self.node(start, ExprKind::Or(a, b), truth)?,
            };
        }
        Ok(left)
    }

    fn arithmetic(
        &mut self,
        start: usize,
        op: BinaryOp,
        a: Box<Expr<'a>>,
        b: Box<Expr<'a>>,
    ) -> Parsed<Expr<'a>> {
        let ty = match (a.ty.decayed(), b.ty.decayed()) {
            (Type::Pointer(_), Type::Pointer(_)) => Type::Number(Number::I64),
            (ty @ Type::Pointer(_), _) | (_, ty @ Type::Pointer(_)) => ty,
            (ty, _) if matches!(op, BinaryOp::Shl | BinaryOp::Shr) => ty.promoted(),
            (a, b) => a.common(&b),
        };
        self.node(start, ExprKind::Binary(op, a, b), ty)
    }

    /// unary: "(" type-name ")" unary | operator unary | "sizeof" ... | postfix
    fn unary(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        if let Some(ty) = self.parenthesized_type()? {
            if self.peek() == "{" {
                let literal = Expr { ty, ..self.initializer()? };
                return self.postfix(start, literal);
            }
            let operand = self.nested(Self::unary)?;
            return self.node(start, ExprKind::Cast(Box::new(operand)), ty);
        }
        let operator = self.advance();
        match operator {
            "sizeof" | "_Alignof" | "__alignof__" | "__alignof" => return self.size_of(start, operator),
            "&&" => return self.lost("it takes the address of a label"),
            "++" | "--" | "&" | "*" | "+" | "-" | "~" | "!" | "__extension__" => {}
            "__real__" | "__imag__" | "__real" | "__imag" => {}
            _ => {
                self.at = start;
                let primary = self.primary()?;
                return self.postfix(start, primary);
            }
        }
        let operand = Box::new(self.nested(Self::unary)?);
        let promoted = operand.ty.promoted();
        match operator {
            "__extension__" => Ok(*operand),
            "++" | "--" => self.increment(start, operator, *operand),
            "*" => self.deref(start, *operand),
            "+" => self.node(start, ExprKind::Cast(operand), promoted),
            "-" => self.node(start, ExprKind::Negate(operand), promoted),
            "~" => self.node(start, ExprKind::Complement(operand), promoted),
            "!" => self.node(start, ExprKind::Not(as_truth(operand)), Type::INT),
            "&" => {
                self.expose(&operand);
                let ty = operand.ty.clone().pointer_to();
                self.node(start, ExprKind::Address(operand), ty)
            }
            _ => {
                self.expose(&operand);
                self.other(start, "`__real__` or `__imag__`", vec![*operand])
            }
        }
    }

    fn parenthesized_type(&mut self) -> Parsed<Option<Type<'a>>> {
        if self.peek() != "(" || !self.starts_type(self.peek_second()) {
            return Ok(None);
        }
        self.advance();
        let ty = self.type_name()?;
        self.expect(")").map(|()| Some(ty))
    }

    fn size_of(&mut self, start: usize, operator: &str) -> Parsed<Expr<'a>> {
        let operand_start = self.at;
        let ty = self.for_its_type(|parser| match parser.parenthesized_type()? {
            Some(ty) if parser.peek() != "{" => Ok(ty),
            _ => {
                parser.at = operand_start;
                Ok(parser.nested(Self::unary)?.ty)
            }
        })?;
        let kind =
            if operator == "sizeof" { ExprKind::SizeOf(ty) } else { ExprKind::Other("an alignment", vec![]) };
        self.node(start, kind, Type::Number(Number::U64))
    }

    fn expose(&mut self, lvalue: &Expr) {
        if let Some(variable) = lvalue.root_variable() {
            self.program.variables[variable].exposed = true;
        }
    }

    fn deref(&mut self, start: usize, pointer: Expr<'a>) -> Parsed<Expr<'a>> {
        let ty = match pointer.ty.decayed() {
            Type::Pointer(pointee) => Type::clone(&pointee),
            Type::Opaque(what, _) => Type::Opaque(what, None),
            _ => Type::UNKNOWN,
        };
        self.node(start, ExprKind::Deref(Box::new(pointer)), ty)
    }

    fn other(&mut self, start: usize, what: &'static str, operands: Vec<Expr<'a>>) -> Parsed<Expr<'a>> {
        self.node(start, ExprKind::Other(what, operands), Type::Opaque(what, None))
    }

    /// postfix: ("[" expression "]" | "(" assignment,* ")" | ("." | "->") name | "++" | "--")*
    fn postfix(&mut self, start: usize, mut expr: Expr<'a>) -> Parsed<Expr<'a>> {
        while matches!(self.peek(), "[" | "(" | "." | "->" | "++" | "--") {
            expr = match self.advance() {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    let address = self.arithmetic(start, BinaryOp::Add, Box::new(expr), Box::new(index))?;
                    self.deref(start, address)?
                }
                "(" => self.call(start, expr)?,
                "." => self.member(start, expr)?,
                "->" => {
                    let record = self.deref(start, expr)?;
                    self.member(start, record)?
                }
                operator => {
                    let assignment = self.increment(start, operator, expr)?;
                    let ty = assignment.ty.clone();
                    self.node(start, ExprKind::Postfix(Box::new(assignment)), ty)?
                }
            };
        }
        Ok(expr)
    }

    fn call(&mut self, start: usize, callee: Expr<'a>) -> Parsed<Expr<'a>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            arguments.push(self.assignment()?);
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        let ty = match callee.ty.decayed().pointee() {
            _ if let (ExprKind::Function("__builtin_complex"), [real, _]) =
                (&callee.kind, &arguments[..]) =>
            {
                real.ty.number().filter(|ty| ty.is_float()).map_or(Type::UNKNOWN, Type::Complex)
            }
            Some(Type::Function(result)) => Type::clone(result),
            _ => Type::UNKNOWN,
        };
        self.node(start, ExprKind::Call(Box::new(callee), arguments), ty)
    }

    fn member(&mut self, start: usize, whole: Expr<'a>) -> Parsed<Expr<'a>> {
        let name = self.name()?;
        if let Type::Record(record) = whole.ty
            && let Some(index) =
                self.program.records[record].fields.iter().position(|field| field.name == name)
        {
            let ty = self.program.records[record].fields[index].ty.clone();
            if let Type::Array(..) | Type::Opaque(..) = ty {
                self.expose(&whole);
            }
            return self.node(start, ExprKind::Member(Box::new(whole), record, index), ty);
        }
        self.expose(&whole);
        let what = if let Type::Opaque(what, _) = whole.ty { what } else { "a member of an unknown struct" };
        self.other(start, what, vec![whole])
    }

    /// primary: name | number | character | string+ | "(" expression ")" | "(" block ")"
    fn primary(&mut self) -> Parsed<Expr<'a>> {
        let (start, token) = (self.at, self.token());
        self.advance();
        match token.kind {
            Kind::Name => self.named(start, token.text),
            Kind::Number => match literals::number(token.text) {
                Some((kind, ty)) => self.node(start, kind, ty),
                None => self.other(start, "a constant of a type that is not modelled", Vec::new()),
            },
            Kind::Character => match literals::character(token.text) {
                Some(value) => self.node(start, ExprKind::Integer(value), Type::INT),
                None => self.other(start, "a wide character", Vec::new()),
            },
            Kind::String => {
                while self.token().kind == Kind::String {
                    self.advance();
                }
                self.other(start, STRING, Vec::new())
            }
            _ if token.text == "(" => {
                let inner =
                    if self.peek() == "{" { self.statement_expression()? } else { self.expression()? };
                self.expect(")").map(|()| inner)
            }
            _ => {
                self.at = start;
                self.lost("the syntax is not understood")
            }
        }
    }

    fn statement_expression(&mut self) -> Parsed<Expr<'a>> {
        let start = self.at;
        let block = self.statement()?;
        let ty = match &block.kind {
            StmtKind::Block(list) => match list.last() {
                Some(Stmt { kind: StmtKind::Expr(last), .. }) => last.ty.decayed(),
                _ => Type::Void,
            },
            _ => Type::UNKNOWN,
        };
        self.node(start, ExprKind::Statements(Box::new(block)), ty)
    }

    fn named(&mut self, start: usize, name: &'a str) -> Parsed<Expr<'a>> {
        let (kind, ty) = match (self.lookup(name).cloned(), name) {
            (Some(Meaning::Variable(variable)), _) => {
                (ExprKind::Variable(variable), self.program.variables[variable].ty.clone())
            }
            (Some(Meaning::Function(ty)), _) => {
                self.called.push(name);
                (ExprKind::Function(name), ty)
            }
            (Some(Meaning::Enumerator(Some(value))), _) => (ExprKind::Integer(value), Type::INT),
            (Some(Meaning::Enumerator(None)), _) => {
                return self.other(start, "an enumerator of unknown value", vec![]);
            }
            (None, "true" | "false") => (ExprKind::Integer(i64::from(name == "true")), Type::Bool),
            (None, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" | "nullptr") => {
                return self.other(start, "a predefined name", Vec::new());
            }
            (None, _) if takes_types(name) => {
                self.skip_balanced();
                self.expose_names(start);
                return self.other(start, "a built-in that takes types", Vec::new());
            }
            (None, _) if self.peek() == "(" => {
                (ExprKind::Function(name), Type::Function(builtin_result(name).into()))
            }
            _ => {
                self.at = start;
                return self.lost("it uses a name whose declaration is not understood");
            }
        };
        self.node(start, kind, ty)
    }

    /// The value of an integer constant expression.
    pub fn constant(&self, expr: &Expr) -> Option<i64> {
        let ty = expr.ty.number().filter(|ty| !ty.is_float())?;
        let value = match &expr.kind {
            ExprKind::Integer(value) => *value,
            ExprKind::Negate(a) => self.constant(a)?.wrapping_neg(),
            ExprKind::Complement(a) => !self.constant(a)?,
            ExprKind::Not(a) => i64::from(self.constant(a)? == 0),
            ExprKind::Cast(a) if matches!(expr.ty, Type::Bool) => i64::from(self.constant(a)? != 0),
            ExprKind::Cast(a) => self.constant(a)?,
            ExprKind::Binary(op, a, b) => {
                arithmetic::integer(*op, ty, ty.wrap(self.constant(a)?), ty.wrap(self.constant(b)?))?
            }
            ExprKind::Compare(comparison, a, b) => {
                let common = a.ty.common(&b.ty).number()?;
                let (a, b) = (common.wrap(self.constant(a)?), common.wrap(self.constant(b)?));
                i64::from(arithmetic::compare(*comparison, common, a as u64, b as u64))
            }
            ExprKind::And(a, b) => i64::from(self.constant(a)? != 0 && self.constant(b)? != 0),
            ExprKind::Or(a, b) => i64::from(self.constant(a)? != 0 || self.constant(b)? != 0),
            ExprKind::Conditional(condition, a, b) => {
                self.constant(if self.constant(condition)? != 0 { a } else { b })?
            }
            // The host compiler confirms the plain rules of layout, but not a size that has been folded away.
            ExprKind::SizeOf(ty) if !ty.is_realigned(&self.program.records) => self.layout(ty)?.bytes,
            _ => return None,
        };
        Some(ty.wrap(value))
    }
}

fn is_null(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Cast(inner) => is_null(inner),
        kind => matches!(kind, ExprKind::Integer(0)),
    }
}

fn takes_types(name: &str) -> bool {
    let builtins =
        ["va_arg", "offsetof", "types_compatible_p", "convertvector", "bit_cast", "choose_expr", "tgmath"];
    matches!(name, "_Generic" | "alignof")
        || name.strip_prefix("__builtin_").is_some_and(|n| builtins.contains(&n))
}

/// The result of a function that nothing declares.
fn builtin_result(name: &str) -> Type<'static> {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    Type::Number(match name {
        "conj" => return Type::Complex(Number::F64),
        "conjf" => return Type::Complex(Number::F32),
        "creal" | "cimag" | "fabs" | "inf" | "huge_val" | "nan" => Number::F64,
        "crealf" | "cimagf" | "fabsf" | "inff" | "huge_valf" | "nanf" => Number::F32,
        "abs" | "isnan" | "isfinite" => Number::I32,
        "labs" | "llabs" | "expect" | "lround" | "lroundf" | "lrint" | "lrintf" => Number::I64,
        "assume_aligned" | "memset" | "memcpy" => return Type::Void.pointer_to(),
        _ => match MathFunction::from_symbol(name) {
            Some((_, ty)) => ty,
            None => return Type::UNKNOWN,
        },
    })
}
