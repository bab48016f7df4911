//! Expressions.

use nestwise_ir::{self as ir, BinaryOp, Comparison};

use super::Modeller;
use crate::build::Modelled;
use crate::build::entry::test;
use crate::build::expressions::operations;
use crate::build::expressions::{negated, truth_value};
use crate::build::integers::{converted, relation};
use crate::build::value::{Base, Index, Number, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind, StmtKind, Syntax, Variable};
use crate::c::syntax::types::Type;
use crate::{arithmetic, limits};

#[derive(Clone)]
enum Location {
    Variable(Variable),
    Memory(Pointer),
}

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn value(&mut self, expr: &Expr<'a>) -> Modelled<Value> {
        self.spend_fuel()?;
        if let Some(held) = self.held_value(expr)? {
            return Ok(held);
        }
        let outer = std::mem::replace(&mut self.source.at, expr.tokens.clone());
        let value = match self.choice_in_address(expr)? {
            Some(open) => self.value_each_way(&open, expr)?,
            None => self.evaluate(expr)?,
        };
        if matches!(&value, Value::Number(number) if operations(&number.expr) > limits::OPERATIONS) {
            return Err(self.too_large("has too long an expression"));
        }
        self.note_rival(expr, &value);
        self.source.at = outer;
        Ok(value)
    }

    pub(super) fn number_of(&mut self, expr: &Expr<'a>) -> Modelled<Number> {
        let Value::Number(number) = self.value(expr)? else {
            self.source.at = expr.tokens.clone();
            return Err(self.blocked("is not a number", None));
        };
        Ok(number)
    }

    pub(super) fn number_as(&mut self, expr: &Expr<'a>, ty: ir::Type) -> Modelled<Number> {
        let number = self.number_of(expr)?;
        Ok(self.convert(number, ty))
    }

    pub(super) fn pointer_of(&mut self, expr: &Expr<'a>) -> Modelled<Pointer> {
        match self.value(expr)? {
            Value::Pointer(pointer) => Ok(pointer),
            value => {
                self.null_pointer(&value).ok_or_else(|| self.blocked("makes a pointer from a number", None))
            }
        }
    }

    fn null_pointer(&mut self, value: &Value) -> Option<Pointer> {
        let zero = matches!(value, Value::Number(number) if arithmetic::constant(&number.expr) == Some(0));
        zero.then(|| Base::Entry(self.computed(ir::Expr::integer(ir::Type::U64, 0))).into())
    }

    pub(super) fn converted_value(&mut self, expr: &Expr<'a>, ty: &Type<'a>) -> Modelled<Value> {
        let value = self.value(expr)?;
        self.cast(value, &expr.ty, ty)
    }

    fn cast(&mut self, value: Value, from: &Type<'a>, to: &Type<'a>) -> Modelled<Value> {
        Ok(match (value, to) {
            (value, Type::Void) => {
                self.discard(value)?;
                Value::Void
            }
            (value, Type::Bool) => {
                let truth = self.truth_of(value)?;
                let truth = self.number(truth, None);
                Value::Number(self.convert(truth, ir::Type::U8))
            }
            (value @ (Value::Number(_) | Value::Complex(_)), Type::Complex(part)) => {
                self.as_complex(value, *part)?
            }
            (Value::Complex(parts), Type::Number(ty)) => {
                let real = self.part(*parts, 0)?;
                Value::Number(self.convert(real, *ty))
            }
            (Value::Number(number), Type::Number(ty)) => Value::Number(self.convert(number, *ty)),
            (Value::Pointer(pointer), Type::Pointer(pointee)) => {
                let same = match (from.pointee().map(Type::element), pointee.element()) {
                    (_, Type::Void) => true,
                    (Some(Type::Complex(a)), Type::Complex(b)) => a == b,
                    (Some(Type::Record(a)), Type::Record(b)) => a == b,
                    (from, to) => to.number().is_some() && from.and_then(Type::number) == to.number(),
                };
                if !same && matches!(pointer.base, Base::Local(_)) && !self.in_trial {
                    return Err(self.blocked("reinterprets a variable that is declared in the nest", None));
                }
                Value::Pointer(pointer)
            }
            (value @ Value::Record(_), Type::Record(_)) => value,
            (value, Type::Pointer(_)) if let Some(null) = self.null_pointer(&value) => Value::Pointer(null),
            (_, Type::Pointer(_) | Type::Number(_)) => {
                return Err(self.blocked("converts between a pointer and a number", None));
            }
            _ => return Err(self.unmodelled(to)),
        })
    }

    /// Keeps an unused value if computing it may set `errno`.
    pub(super) fn discard(&mut self, value: Value) -> Modelled<()> {
        let computed = match value {
            Value::Number(number) => vec![number.expr],
            Value::Complex(parts) => parts.to_vec(),
            _ => Vec::new(),
        };
        for expr in computed.into_iter().filter(crate::build::draft::sets_errno) {
            let unused = self.new_local("unused");
            self.store_number(&unused, expr)?;
        }
        Ok(())
    }

    /// Evaluates an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: &Expr<'a>) -> Modelled<()> {
        match &expr.kind {
            ExprKind::Postfix(assignment) => self.effect(assignment),
            ExprKind::Comma(first, second) => self.effect(first).and_then(|()| self.effect(second)),
            ExprKind::Assign(_, _, value) if let Some(at) = self.updated_by(expr) => {
                self.challenge(at, value)
            }
            ExprKind::Assign(_, target, value) if matches!(target.kind, ExprKind::Variable(_)) => {
                self.assigning_each_way(&target.ty, value, &|modeller| modeller.unused_value(expr))
            }
            _ => self.unused_value(expr),
        }
    }

    fn unused_value(&mut self, expr: &Expr<'a>) -> Modelled<()> {
        self.sequence_call(expr);
        let value = self.value(expr)?;
        self.discard(value)
    }

    /// Notes the call, if any, that nothing else in this full expression is unordered with.
    pub(super) fn sequence_call(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Call(..) => self.source.sequenced_call = Some(expr.tokens.clone()),
            ExprKind::Cast(inner) => self.sequence_call(inner),
            ExprKind::Assign(None, target, value) if !Syntax::Expr(target).assigns() => {
                self.sequence_call(value)
            }
            _ => {}
        }
    }

    fn number_type(&self, ty: &Type) -> Modelled<ir::Type> {
        ty.number().ok_or_else(|| self.unmodelled(ty))
    }

    fn expect_integer(&self, ty: ir::Type) -> Modelled<()> {
        if ty.is_float() {
            return Err(self.blocked("applies an integer operator to a floating-point number", None));
        }
        Ok(())
    }

    fn evaluate(&mut self, expr: &Expr<'a>) -> Modelled<Value> {
        let number = match &expr.kind {
            ExprKind::Float(_) | ExprKind::Negate(_) | ExprKind::Complement(_) if expr.ty.is_complex() => {
                return self.complex_unary(expr);
            }
            ExprKind::Integer(value) => self.integer(self.number_type(&expr.ty)?, *value),
            ExprKind::Float(value) => self.number(ir::Expr::float(self.number_type(&expr.ty)?, *value), None),
            ExprKind::Variable(_) | ExprKind::Deref(_) | ExprKind::Member(..) | ExprKind::List(_) => {
                let location = self.location(expr)?;
                return self.fetch(location, &expr.ty);
            }
            ExprKind::Address(operand) => return self.address_of(operand).map(Value::Pointer),
            ExprKind::Negate(operand) => {
                let operand = self.number_as(operand, self.number_type(&expr.ty)?)?;
                self.negate(operand)
            }
            ExprKind::Complement(operand) => {
                let ty = self.number_type(&expr.ty)?;
                self.expect_integer(ty)?;
                let (ones, operand) = (self.integer(ty, -1), self.number_as(operand, ty)?);
                self.binary(BinaryOp::Sub, ones, operand)
            }
            ExprKind::Not(_) | ExprKind::Compare(..) | ExprKind::And(..) | ExprKind::Or(..) => {
                let truth = self.truth(expr)?;
                self.number(truth, None)
            }
            ExprKind::Binary(op, a, b) => {
                let (left, right) = (self.value(a)?, self.value(b)?);
                return self.operate(*op, (left, &a.ty), (right, &b.ty));
            }
            ExprKind::Assign(op, target, value) => return self.assign(*op, target, value, false),
            ExprKind::Postfix(assignment) => {
                let ExprKind::Assign(op, target, value) = &assignment.kind else {
                    return self.value(assignment);
                };
                return self.assign(*op, target, value, true);
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let condition = self.truth(condition)?;
                let branches = [&**then, &**otherwise];
                if let Some(survivor) =
                    self.surviving_branch(&condition, branches.map(|it| Some(Syntax::Expr(it))))?
                {
                    return self.converted_value(branches[survivor], &expr.ty);
                }
                let then = |modeller: &mut Self| modeller.converted_value(then, &expr.ty);
                return self.choose(condition, &expr.ty, then, |modeller| {
                    modeller.converted_value(otherwise, &expr.ty)
                });
            }
            ExprKind::Comma(first, second) => return self.effect(first).and_then(|()| self.value(second)),
            ExprKind::Cast(operand) => return self.converted_value(operand, &expr.ty),
            ExprKind::Call(callee, arguments) => return self.call(expr, callee, arguments),
            ExprKind::SizeOf(ty) => {
                let size = self.size_of(ty)?;
                self.number(self.poly_expr(&size, ir::Type::U64), Some(Index::exact(size)))
            }
            ExprKind::Statements(block) => return self.statement_expression(block),
            ExprKind::Function(_) => return Err(self.blocked("uses a function as a value", None)),
            ExprKind::Other(what, _) => return Err(self.blocked(&format!("involves {what}"), None)),
        };
        Ok(Value::Number(number))
    }

    fn statement_expression(&mut self, block: &crate::c::syntax::ast::Stmt<'a>) -> Modelled<Value> {
        let jumps = |node: Syntax| matches!(node.stmt_kind(), Some(StmtKind::Return(_) | StmtKind::Continue));
        let (StmtKind::Block(list), false) = (&block.kind, Syntax::Stmt(block).any(&mut |node| jumps(node)))
        else {
            return Err(self.blocked("jumps out of an expression", None));
        };
        let mut statements: Vec<_> = list.iter().collect();
        let last = statements.pop_if(|last| matches!(last.kind, StmtKind::Expr(_)));
        self.sequence(&statements)?;
        if let Some(StmtKind::Expr(last)) = last.map(|last| &last.kind) {
            self.value(last)
        } else {
            Ok(Value::Void)
        }
    }

    fn location(&mut self, expr: &Expr<'a>) -> Modelled<Location> {
        let outer = std::mem::replace(&mut self.source.at, expr.tokens.clone());
        let pointer = match &expr.kind {
            ExprKind::Variable(variable) => {
                self.source.at = outer;
                return Ok(Location::Variable(*variable));
            }
            ExprKind::Deref(pointer) => self.pointer_of(pointer)?,
            ExprKind::Member(whole, record, field) => match self.value(whole)? {
                Value::Record(whole) => self.member(whole, *record, *field)?,
                _ => return Err(self.unmodelled(&whole.ty)),
            },
            ExprKind::List(_) => {
                let literal = self.new_local("literal");
                self.initialize(literal.clone(), &expr.ty, Some(expr))?;
                literal
            }
            _ => return Err(self.unmodelled(&expr.ty)),
        };
        self.source.at = outer;
        Ok(Location::Memory(pointer))
    }

    fn address_of(&mut self, expr: &Expr<'a>) -> Modelled<Pointer> {
        match self.location(expr)? {
            Location::Memory(pointer) => Ok(pointer),
            Location::Variable(variable) => {
                self.lessons.untracked.insert(variable);
                self.storage_of(variable)
            }
        }
    }

    fn fetch(&mut self, location: Location, ty: &Type<'a>) -> Modelled<Value> {
        match location {
            Location::Variable(variable) => self.read(variable),
            Location::Memory(pointer) => self.load(pointer, ty),
        }
    }

    fn assign(
        &mut self,
        op: Option<BinaryOp>,
        target: &Expr<'a>,
        value: &Expr<'a>,
        postfix: bool,
    ) -> Modelled<Value> {
        if let Type::Opaque(..) = target.ty {
            return Err(self.unmodelled(&target.ty));
        }
        let location = self.location(target)?;
        let (mut new, mut ty, mut old) = (self.value(value)?, value.ty.clone(), None);
        if let Some(op) = op {
            let mut current = self.fetch(location.clone(), &target.ty)?;
            if let (true, Value::Number(number)) = (postfix, &mut current) {
                number.expr = self.saved(number.expr.clone())?;
            }
            if postfix && target.ty.is_complex() {
                return Err(self.blocked("counts with a complex number", Some("use `+=`")));
            }
            old = postfix.then(|| current.clone());
            (new, ty) = (self.operate(op, (current, &target.ty), (new, &value.ty))?, target.ty.clone());
        }
        let new = self.cast(new, &ty, &target.ty)?;
        let new = match location {
            Location::Variable(variable) => self.write(variable, new)?,
            Location::Memory(pointer) => self.store(&pointer, new, &target.ty)?,
        };
        Ok(old.unwrap_or(new))
    }

    /// Whether this assignment to an integer would change it.
    pub(super) fn would_change(
        &mut self,
        op: Option<BinaryOp>,
        target: &Expr<'a>,
        value: &Expr<'a>,
    ) -> Modelled<ir::Expr> {
        let (old, mut new, mut ty) = (self.value(target)?, self.value(value)?, &value.ty);
        if let Some(op) = op {
            (new, ty) = (self.operate(op, (old.clone(), &target.ty), (new, ty))?, &target.ty);
        }
        let new = self.cast(new, ty, &target.ty)?;
        let difference = self.operate(BinaryOp::Xor, (new, &target.ty), (old, &target.ty))?;
        self.truth_of(difference)
    }

    /// An expression with the value that `expr` has now, whatever is stored later.
    pub(super) fn saved(&mut self, expr: ir::Expr) -> Modelled<ir::Expr> {
        if !crate::build::expressions::reads_memory(&expr) {
            return Ok(expr);
        }
        let (ty, temporary) = (expr.ty, self.new_local("temporary"));
        let cell = self.store_number(&temporary, expr)?;
        self.cells.insert(cell.array, false);
        Ok(ir::Expr::load(ty, cell))
    }

    fn operate(
        &mut self,
        op: BinaryOp,
        left: (Value, &Type<'a>),
        right: (Value, &Type<'a>),
    ) -> Modelled<Value> {
        match (left, right) {
            ((a, a_ty), (b, b_ty)) if let Type::Complex(part) = a_ty.common(b_ty) => {
                self.complex_binary(op, a, b, part)
            }
            ((Value::Number(a), _), (Value::Number(b), _)) => {
                let shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                if shift || matches!(op, BinaryOp::Rem | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) {
                    self.expect_integer(a.expr.ty)?;
                    self.expect_integer(b.expr.ty)?;
                }
                let ty =
                    if shift { a.expr.ty.promoted() } else { a.expr.ty.promoted().max(b.expr.ty.promoted()) };
                let (a, b) = (self.convert(a, ty), self.convert(b, ty));
                Ok(Value::Number(self.binary(op, a, b)))
            }
            ((Value::Pointer(pointer), ty), (Value::Number(mut count), _))
            | ((Value::Number(mut count), _), (Value::Pointer(pointer), ty)) => {
                if op == BinaryOp::Sub {
                    let wide = self.convert(count, ir::Type::I64);
                    count = self.negate(wide);
                }
                self.advance(pointer, count, ty.pointee().unwrap_or(ty)).map(Value::Pointer)
            }
            ((Value::Pointer(a), ty), (Value::Pointer(b), _)) => {
                let (apart, size) = (self.distance(&a, &b)?, self.size_of(ty.pointee().unwrap_or(ty))?);
                self.assume_all(&apart.needs)?;
                let mut whole = |poly: crate::build::poly::Poly| {
                    self.number(self.poly_expr(&poly, ir::Type::I64), Some(Index::exact(poly)))
                };
                if let Some(elements) = apart.poly.divide_exactly(&size) {
                    return Ok(Value::Number(whole(elements)));
                }
                let (apart, size) = (whole(apart.poly), whole(size));
                Ok(Value::Number(self.binary(BinaryOp::Div, apart, size)))
            }
            ((_, ty), _) => Err(self.unmodelled(ty)),
        }
    }

    /// 1 or 0, as an `I32`.
    pub(super) fn truth(&mut self, expr: &Expr<'a>) -> Modelled<ir::Expr> {
        let outer = std::mem::replace(&mut self.source.at, expr.tokens.clone());
        let truth = match &expr.kind {
            _ if let Some(holds) = self.decided(expr) => ir::Expr::integer(ir::Type::I32, holds.into()),
            ExprKind::Not(operand) => negated(self.truth(operand)?),
            ExprKind::Compare(comparison, a, b) => self.comparison(*comparison, a, b)?,
            ExprKind::And(a, b) | ExprKind::Or(a, b) => {
                let all = matches!(expr.kind, ExprKind::And(..));
                let first = self.truth(a)?;
                let second = |modeller: &mut Self| modeller.truth(b).map(truth_value);
                let decided =
                    |_: &mut Self| Ok(truth_value(ir::Expr::integer(ir::Type::I32, i64::from(!all))));
                let both = match all {
                    true => self.choose(first, &Type::INT, second, decided)?,
                    false => self.choose(first, &Type::INT, decided, second)?,
                };
                if let Value::Number(both) = both { both.expr } else { return Err(self.unmodelled(&expr.ty)) }
            }
            _ => {
                let value = self.value(expr)?;
                self.truth_of(value)?
            }
        };
        self.source.at = outer;
        Ok(truth)
    }

    fn truth_of(&mut self, value: Value) -> Modelled<ir::Expr> {
        match value {
            Value::Number(Number { expr, .. })
                if matches!(expr.kind, ir::ExprKind::Test(_) | ir::ExprKind::Compare(..)) =>
            {
                Ok(expr)
            }
            Value::Number(number) => {
                let ty = number.expr.ty.promoted();
                let zero = self.number(converted(ir::Expr::integer(ir::Type::I32, 0), ty), None);
                let number = self.convert(number, ty);
                self.compare(Comparison::Ne, number, zero)
            }
            Value::Complex(_) => Err(self.blocked("tests a complex number", Some("test its parts"))),
            Value::Pointer(Pointer { base: Base::Local(_), .. }) => Ok(test(ir::Cond::TRUE)),
            Value::Pointer(pointer) if let Some(null) = self.is_null(&pointer) => Ok(test(!null)),
            _ => Err(self.blocked("tests a pointer that differs between iterations", None)),
        }
    }

    fn comparison(&mut self, comparison: Comparison, a: &Expr<'a>, b: &Expr<'a>) -> Modelled<ir::Expr> {
        if a.ty.pointee().is_none() && b.ty.pointee().is_none() {
            let ty = self.number_type(&a.ty.common(&b.ty))?;
            let (a, b) = (self.number_as(a, ty)?, self.number_as(b, ty)?);
            return self.compare(comparison, a, b);
        }
        let (a, b) = (self.pointer_of(a)?, self.pointer_of(b)?);
        let apart = self.distance(&a, &b)?;
        self.assume_all(&apart.needs)?;
        if let Some((a, b)) = self.address(&a).zip(self.address(&b)) {
            return Ok(test(self.flag(ir::Expr::compare(comparison, a, b))));
        }
        match self.affine(&apart.poly).filter(|apart| !apart.is_indirect()) {
            Some(apart) => Ok(test(relation(comparison, apart))),
            None => Err(self.blocked("compares pointers whose distance is not affine", None)),
        }
    }
}
