//! The syntax tree, with names resolved and expressions typed.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::PrimaryMap;
use nestwise_ir::{BinaryOp, Comparison};
use rustc_hash::FxHashMap;

use super::lexer::{Place, Tokens};
use super::pragma::{Mode, OpenMp};
use super::symbols::Symbol;
use super::types::{Record, Records, Type};
pub use crate::build::Variable;

pub struct Program<'a> {
    pub tokens: Tokens<'a>,
    pub variables: PrimaryMap<Variable, VariableInfo<'a>>,
    pub records: Records<'a>,
    /// The definitions outside system headers, in source order.
    pub functions: Vec<Definition<'a>>,
    pub function_named: FxHashMap<&'a str, usize>,
    pub symbols: FxHashMap<&'a str, Symbol>,
    /// The tokens of each side effect that was read, in source order.
    pub effects: Vec<Range<usize>>,
}

pub struct Definition<'a> {
    pub name: &'a str,
    pub result: Type<'a>,
    /// From the `(` of the parameters to the end of the body.
    pub tokens: Range<usize>,
    pub mode: Mode,
    pub has_loop: bool,
    /// `None` when nothing needed it.
    pub body: Option<Result<Body<'a>, Lost>>,
}

pub struct Body<'a> {
    pub parameters: Vec<Variable>,
    pub prototyped: bool,
    pub block: Stmt<'a>,
    /// The indices of its parameters and local variables.
    pub variables: Range<usize>,
    pub names: Scopes<'a>,
    pub tags: Scopes<'a>,
}

/// What a function declares, and the tokens over which each declaration is in scope.
pub type Scopes<'a> = FxHashMap<&'a str, Vec<Range<usize>>>;

/// The parser gave up at a token.
#[derive(Clone, Copy, Debug)]
pub struct Lost {
    pub token: usize,
    pub why: &'static str,
}

#[derive(Debug)]
pub struct VariableInfo<'a> {
    pub name: &'a str,
    pub ty: Type<'a>,
    /// The token at which its scope starts.
    pub declared_at: usize,
    pub automatic: bool,
    pub file_scope: bool,
    pub thread_local: bool,
    /// `const` stood among the specifiers.
    pub const_specified: bool,
    /// It is written somewhere other than in its initializer.
    pub assigned: bool,
    /// A pointer to it, or into it, may exist.
    pub exposed: bool,
    pub initializer: Option<Rc<Expr<'a>>>,
}

#[derive(Debug)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub ty: Type<'a>,
    pub tokens: Range<usize>,
    pub depth: usize,
}

type Operand<'a> = Box<Expr<'a>>;

#[derive(Debug)]
pub enum ExprKind<'a> {
    Integer(i64),
    /// With a complex type, an imaginary constant.
    Float(f64),
    Variable(Variable),
    Function(&'a str),
    Negate(Operand<'a>),
    Complement(Operand<'a>),
    Not(Operand<'a>),
    /// Also `a[i]`, and the first half of `p->x`.
    Deref(Operand<'a>),
    Address(Operand<'a>),
    Binary(BinaryOp, Operand<'a>, Operand<'a>),
    Compare(Comparison, Operand<'a>, Operand<'a>),
    And(Operand<'a>, Operand<'a>),
    Or(Operand<'a>, Operand<'a>),
    /// Also `++x` and `--x`.
    Assign(Option<BinaryOp>, Operand<'a>, Operand<'a>),
    /// `x++` or `x--`, around the assignment that it makes.
    Postfix(Operand<'a>),
    Conditional(Operand<'a>, Operand<'a>, Operand<'a>),
    Comma(Operand<'a>, Operand<'a>),
    Cast(Operand<'a>),
    Call(Operand<'a>, Vec<Expr<'a>>),
    /// With the index of the field.
    Member(Operand<'a>, Record, usize),
    SizeOf(Type<'a>),
    /// A braced initializer, or with a type a compound literal.
    List(Vec<Expr<'a>>),
    /// `({ ... })`
    Statements(Box<Stmt<'a>>),
    /// Not modelled: what it is, and the operands that it may evaluate.
    Other(&'static str, Vec<Expr<'a>>),
}

#[derive(Debug)]
pub struct Stmt<'a> {
    pub kind: StmtKind<'a>,
    pub tokens: Range<usize>,
    /// Where it starts, with the pragmas that belong to it.
    pub start: Place,
    /// Only when the flags make it live.
    pub openmp: Option<Box<OpenMp<'a>>>,
    pub opted_out: bool,
    /// Read by its pragmas, or by the array lengths in its types.
    pub also_reads: Vec<Variable>,
}

#[derive(Debug)]
pub enum StmtKind<'a> {
    Expr(Expr<'a>),
    Declare(Vec<(Variable, Option<Rc<Expr<'a>>>)>),
    Block(Vec<Stmt<'a>>),
    If(Expr<'a>, Box<Stmt<'a>>, Option<Box<Stmt<'a>>>),
    Loop(Box<Loop<'a>>),
    Switch(Expr<'a>, Box<Stmt<'a>>),
    /// With no value for `default`, and two for a range.
    Case(Vec<Expr<'a>>, Box<Stmt<'a>>),
    Label(&'a str, Box<Stmt<'a>>),
    Goto(&'a str),
    Break,
    Continue,
    Return(Option<Expr<'a>>),
    Assembly,
}

#[derive(Debug)]
pub struct Loop<'a> {
    pub init: Option<Stmt<'a>>,
    pub condition: Option<Expr<'a>>,
    pub step: Option<Expr<'a>>,
    pub body: Stmt<'a>,
    /// `do ... while`
    pub tests_last: bool,
}

#[derive(Clone, Copy)]
pub enum Syntax<'t, 'a> {
    Stmt(&'t Stmt<'a>),
    Expr(&'t Expr<'a>),
}

impl<'t, 'a> Syntax<'t, 'a> {
    /// Visits this and everything in it, but does not enter what `visitor` answers `false` for.
    pub fn walk(self, visitor: &mut dyn FnMut(Syntax<'t, 'a>) -> bool) {
        if visitor(self) {
            self.for_each_child(&mut |child| child.walk(visitor));
        }
    }

    pub fn any(self, test: &mut dyn FnMut(Syntax<'t, 'a>) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |node| {
            found = found || test(node);
            !found
        });
        found
    }

    pub fn for_each_child(self, visit: &mut dyn FnMut(Syntax<'t, 'a>)) {
        use Syntax::{Expr as E, Stmt as S};
        match self {
            S(stmt) => match &stmt.kind {
                StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => visit(E(expr)),
                StmtKind::Declare(list) => list.iter().flat_map(|item| &item.1).for_each(|e| visit(E(e))),
                StmtKind::Block(list) => list.iter().map(S).for_each(visit),
                StmtKind::If(cond, then, otherwise) => {
                    [E(cond), S(then)].into_iter().chain(otherwise.as_deref().map(S)).for_each(visit);
                }
                StmtKind::Loop(inner) => inner.init.iter().map(S).chain(inner.repeated()).for_each(visit),
                StmtKind::Switch(expr, body) => [E(expr), S(body)].into_iter().for_each(visit),
                StmtKind::Case(_, body) | StmtKind::Label(_, body) => visit(S(body)),
                _ => {}
            },
            E(expr) => {
                use ExprKind::*;
                match &expr.kind {
                    Integer(_) | Float(_) | Variable(_) | Function(_) | SizeOf(_) => {}
                    Negate(a) | Complement(a) | Not(a) | Deref(a) | Address(a) | Postfix(a) | Cast(a) => {
                        visit(E(a));
                    }
                    Member(a, ..) => visit(E(a)),
                    Binary(_, a, b) | Compare(_, a, b) | Assign(_, a, b) | And(a, b) | Or(a, b) => {
                        [E(a), E(b)].into_iter().for_each(visit);
                    }
                    Comma(a, b) => [E(a), E(b)].into_iter().for_each(visit),
                    Conditional(a, b, c) => [E(a), E(b), E(c)].into_iter().for_each(visit),
                    Call(callee, list) => [E(callee)].into_iter().chain(list.iter().map(E)).for_each(visit),
                    List(list) | Other(_, list) => list.iter().map(E).for_each(visit),
                    Statements(block) => visit(S(block)),
                }
            }
        }
    }

    pub fn expr_kind(self) -> Option<&'t ExprKind<'a>> {
        if let Syntax::Expr(expr) = self { Some(&expr.kind) } else { None }
    }

    pub fn stmt_kind(self) -> Option<&'t StmtKind<'a>> {
        if let Syntax::Stmt(stmt) = self { Some(&stmt.kind) } else { None }
    }

    pub fn assigns(self) -> bool {
        self.any(&mut |node| matches!(node.expr_kind(), Some(ExprKind::Assign(..))))
    }

    pub fn mentions(self, variable: Variable) -> bool {
        self.any(&mut |node| matches!(node.expr_kind(), Some(ExprKind::Variable(v)) if *v == variable))
    }
}

impl<'a> Loop<'a> {
    /// The parts that run in each iteration.
    pub fn repeated(&self) -> impl Iterator<Item = Syntax<'_, 'a>> {
        let condition = self.condition.iter().map(Syntax::Expr);
        condition.chain([Syntax::Stmt(&self.body)]).chain(self.step.iter().map(Syntax::Expr))
    }

    /// The `do { ... } while (0)` of a macro.
    pub fn runs_once(&self) -> bool {
        self.tests_last && matches!(self.condition, Some(Expr { kind: ExprKind::Integer(0), .. }))
    }
}

impl<'a> Stmt<'a> {
    pub fn as_loop(&self) -> Option<&Loop<'a>> {
        match &self.kind {
            StmtKind::Loop(inner) if !inner.runs_once() => Some(inner),
            _ => None,
        }
    }

    /// The statement inside any braces that hold only it.
    pub fn unbraced(&self) -> &Stmt<'a> {
        match &self.kind {
            StmtKind::Block(list) if list.len() == 1 && self.openmp.is_none() => list[0].unbraced(),
            _ => self,
        }
    }

    /// The statements of a block, or else itself.
    pub fn listed(&self) -> &[Stmt<'a>] {
        match &self.kind {
            StmtKind::Block(list) if self.openmp.is_none() && !self.opted_out => list,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn loop_depth(&self) -> usize {
        let mut inside = 0;
        Syntax::Stmt(self).for_each_child(&mut |child| {
            if let Syntax::Stmt(child) = child {
                inside = inside.max(child.loop_depth());
            }
        });
        inside + usize::from(self.as_loop().is_some())
    }
}

impl Expr<'_> {
    /// The operands of any number of `&&`, in order.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::And(first, second) => [first.conjuncts(), second.conjuncts()].concat(),
            _ => vec![self],
        }
    }

    pub fn as_variable(&self) -> Option<Variable> {
        if let ExprKind::Variable(variable) = self.kind { Some(variable) } else { None }
    }

    /// The variable of which this lvalue is the whole or a part.
    pub fn root_variable(&self) -> Option<Variable> {
        match &self.kind {
            ExprKind::Variable(variable) => Some(*variable),
            ExprKind::Member(record, ..) => record.root_variable(),
            _ => None,
        }
    }
}

impl VariableInfo<'_> {
    pub fn is_const(&self) -> bool {
        self.const_specified && !matches!(self.ty.element(), Type::Pointer(_))
    }

    /// It keeps the value that it starts with.
    pub fn is_fixed(&self) -> bool {
        self.is_const() || self.automatic && !self.assigned && !self.exposed
    }
}

impl<'a> Program<'a> {
    pub fn body_of(&self, name: &str) -> Option<(&Definition<'a>, &Body<'a>)> {
        let definition = &self.functions[*self.function_named.get(name)?];
        Some((definition, definition.body.as_ref()?.as_ref().ok()?))
    }

    /// `code`, and the bodies of the functions that it calls at any remove.
    pub fn with_callees<'t>(&'t self, code: Syntax<'t, 'a>) -> Vec<Syntax<'t, 'a>> {
        let (mut all, mut called, mut next) = (vec![code], Vec::new(), 0);
        while let Some(&code) = all.get(next) {
            next += 1;
            code.walk(&mut |node| {
                if let Some(ExprKind::Function(name)) = node.expr_kind()
                    && !called.contains(name)
                {
                    called.push(*name);
                    all.extend(self.body_of(name).map(|(_, body)| Syntax::Stmt(&body.block)));
                }
                true
            });
        }
        all
    }

    pub fn words(&self, tokens: Range<usize>) -> impl Iterator<Item = &'a str> + '_ {
        self.tokens.list[tokens].iter().map(|token| token.text)
    }

    pub fn line(&self, token: usize) -> u32 {
        self.tokens.list[token].place.line
    }

    /// The source of some tokens on one line, shortened for a message.
    pub fn quote(&self, tokens: Range<usize>) -> String {
        const LONGEST: usize = 70;
        let mut text = String::new();
        let mut end = None;
        for token in &self.tokens.list[tokens] {
            if text.len() > LONGEST {
                return text + " ...";
            }
            if end.is_some_and(|end| end != token.place.offset) {
                text.push(' ');
            }
            text.push_str(token.text);
            end = Some(token.end);
        }
        text
    }
}
