//! The C that enters a nest: the work test, the frame, and the copying back.

use std::fmt::Write;

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Atom, BinaryOp, Cond, Expr, ExprKind, Param, Type, UnaryOp};

use crate::build::draft::sets_errno;
use crate::build::entry::{Address, Entry, Source};
use crate::c::model::Model;
use crate::c::syntax::ast::{Program, Variable};

/// What the parser takes for granted. Where it is false, every site keeps its original loop.
pub const BELIEFS: &str = "enum { nestwise_beliefs_hold = sizeof(void *) == 8 && sizeof(long) == 8 \
    && sizeof(int) == 4 && sizeof(1.0) == 8 && sizeof(enum { nestwise_enumerator }) == 4 \
    && sizeof(struct { char a; double b; char c; short d; char e; int f; char g; long h; char i; void *j; \
    char k; float l; char m; long double n; }) == 96 };\n";

/// Weak, so that an object needs no new symbol.
pub const ERRNO: &str =
    "static int *nestwise_error_place(void) __attribute__((__weakref__(\"__errno_location\")));\n";

/// The result of a search, which is no variable of the program.
pub const SKIPPED: &str = "nestwise_skipped";

const LONGEST_REPEATED: usize = 100;

/// The pieces of a rewritten site that do not depend on its hookup.
pub struct EntryCode {
    /// Declarations that `work` needs.
    pub before_test: String,
    /// What the model takes for granted, mostly as constants.
    pub conditions: String,
    pub work: String,
    /// Declares and fills `nestwise_frame`.
    pub frame: String,
    pub after_success: String,
    /// Declares what the frame points at, which must outlive the original loop.
    pub own_memory: String,
    /// Puts the original's scalar results where the optimized nest leaves them, for `--verify` to compare.
    pub after_original: String,
}

pub fn entry_code(program: &Program, model: &Model) -> EntryCode {
    let entry = &model.entry;
    let printer = Printer { program, entry };
    let mut frame = printer.loads(&entry.expressions());
    let mut words: Vec<String> =
        entry.params.iter().map(|&param| printer.word(&entry.values.expr(param))).collect();
    let [mut ends, mut after_success, mut own_memory, mut after_original] = [const { String::new() }; 4];
    for (at, address) in entry.addresses.iter().enumerate() {
        words.push(match address {
            Address::At(expr) => printer.expr(expr),
            Address::Unused => "0".to_owned(),
            Address::Copy { variable, ty, read, written_back } => {
                let name = printer.name(*variable);
                let is_pointer =
                    program.variables.get(*variable).is_some_and(|info| info.ty.pointee().is_some());
                let [to_number, back] = if is_pointer { ["(unsigned long)", "(void *)"] } else { [""; 2] };
                let _ = write!(own_memory, "{} nestwise_copy{at}; ", ty.in_c());
                let _ = write!(frame, "nestwise_copy{at} = {to_number}{}; ", if *read { name } else { "0" });
                if *written_back {
                    let _ = write!(after_success, "{name} = {back}nestwise_copy{at}; ");
                    let _ = write!(after_original, "nestwise_copy{at} = {to_number}{name}; ");
                }
                format!("(unsigned long)&nestwise_copy{at}")
            }
            Address::Table(rows) => {
                let rows: Vec<String> = rows.iter().map(|&row| printer.param(row)).collect();
                let _ = write!(frame, "unsigned long nestwise_table{at}[] = {{{}}}; ", rows.join(", "));
                format!("(unsigned long)nestwise_table{at}")
            }
        });
    }
    for (at, (variable, end)) in entry.exits.iter().enumerate() {
        let _ = write!(ends, "void *nestwise_end{at} = (void *){}; ", printer.expr(end));
        let _ = write!(after_success, "{} = nestwise_end{at}; ", printer.name(*variable));
    }
    let _ = write!(frame, "unsigned long long nestwise_frame[] = {{{}}}; ", words.join(", "));
    let mut conditions = [&["nestwise_beliefs_hold".to_owned()], &model.beliefs[..]].concat();
    conditions.extend(model.precondition.iter().map(|condition| format!("({condition})")));
    EntryCode {
        before_test: printer.loads(std::slice::from_ref(&entry.work)),
        conditions: conditions.join(" && "),
        work: printer.expr(&entry.work),
        frame,
        after_success: ends + &after_success,
        own_memory,
        after_original,
    }
}

pub fn exposes_aggregate(program: &Program, Model { entry, .. }: &Model) -> bool {
    entry.values.needed(&entry.expressions()).into_iter().any(|param| match entry.values.source(param) {
        Source::Address(variable) => program.variables.get(*variable).is_some_and(|it| !it.ty.is_scalar()),
        _ => false,
    })
}

/// Prints entry values so that no input makes them trap or overflow: the original may never compute them.
struct Printer<'p, 'a> {
    program: &'p Program<'a>,
    entry: &'p Entry,
}

impl Printer<'_, '_> {
    fn name(&self, variable: Variable) -> &str {
        self.program.variables.get(variable).map_or(SKIPPED, |info| info.name)
    }

    /// Declares and loads the values in memory that these expressions need.
    fn loads(&self, exprs: &[Expr]) -> String {
        let values = &self.entry.values;
        let needed = values.needed(exprs);
        let mut code = String::new();
        for &param in &needed {
            if let Source::Memory(_, ty) = values.source(param) {
                let at = param.index();
                let _ =
                    write!(code, "{} nestwise_entry{at} = 0; int nestwise_entry{at}_read = 0; ", ty.in_c());
            }
        }
        for (param, cond) in values.loads.iter().filter(|load| needed.contains(&load.0)) {
            if let Source::Memory(address, ty) = values.source(*param) {
                let (cond, at, address, bytes) =
                    (self.cond(cond), param.index(), self.expr(address), ty.bytes());
                let _ = write!(
                    code,
                    "if ({cond}) {{ __builtin_memcpy(&nestwise_entry{at}, (const void *){address}, {bytes}); nestwise_entry{at}_read = 1; }} "
                );
            }
        }
        code
    }

    fn word(&self, expr: &Expr) -> String {
        let bits = match expr.ty {
            Type::F32 => "unsigned",
            Type::F64 => "unsigned long",
            _ => return format!("(unsigned long){}", self.expr(expr)),
        };
        format!("(union {{ {} value; {bits} bits; }}){{{}}}.bits", expr.ty.in_c(), self.expr(expr))
    }

    fn param(&self, param: Param) -> String {
        let values = &self.entry.values;
        match values.source(param) {
            Source::Variable(variable) => format!("(({}){})", values.ty(param).in_c(), self.name(*variable)),
            Source::Given(name) => format!("(({}){name})", values.ty(param).in_c()),
            Source::Address(variable) => format!("((unsigned long)&{})", self.name(*variable)),
            Source::Length(variable, stars) => {
                let array = format!("{}{}", "*".repeat(*stars), self.name(*variable));
                format!("((long)(sizeof(*{array}) ? sizeof({array}) / sizeof(*{array}) : 0))")
            }
            Source::Room { pointer, at_run_time } => {
                let dynamic = if *at_run_time { "dynamic_" } else { "" };
                format!("((long)__builtin_{dynamic}object_size({}, 0))", self.name(*pointer))
            }
            Source::Memory(..) => format!("nestwise_entry{}", param.index()),
            Source::Loaded(memory) => format!("nestwise_entry{}_read", memory.index()),
            Source::Computed(expr) => self.expr(expr),
        }
    }

    fn expr(&self, expr: &Expr) -> String {
        let ty = expr.ty.in_c();
        let inner = match &expr.kind {
            ExprKind::Constant(word) if expr.ty.is_float() => match expr.ty.float_value(*word) {
                value if value.is_nan() => "__builtin_nan(\"\")".to_owned(),
                value if value.is_infinite() => {
                    format!("{}__builtin_inf()", if value < 0.0 { "-" } else { "" })
                }
                value => format!("{value:e}"),
            },
            ExprKind::Constant(word) => format!("{word}ul"),
            ExprKind::Param(param) => return self.param(*param),
            ExprKind::Index(value) => self.affine(value),
            ExprKind::Test(cond) => self.cond(cond),
            ExprKind::Unary(op, a) => match (op, self.expr(a)) {
                (UnaryOp::Neg, a) if expr.ty.is_float() => format!("-{a}"),
                (UnaryOp::Abs, a) if expr.ty.is_float() => format!("__builtin_fabs({a})"),
                (UnaryOp::Neg, a) => format!("-(unsigned long){a}"),
                (UnaryOp::Abs, a) => format!("{a} < 0 ? -(unsigned long){a} : {a}"),
            },
            ExprKind::Binary(op, _, a, b) => binary(*op, expr.ty, &self.expr(a), &self.expr(b)),
            ExprKind::Compare(comparison, a, b) => {
                format!("{} {} {}", self.expr(a), comparison.in_c(), self.expr(b))
            }
            ExprKind::Select(cond, a, b) => {
                format!("{} ? {} : {}", self.expr(cond), self.expr(a), self.expr(b))
            }
            ExprKind::Convert(a) => self.expr(a),
            ExprKind::Call(function, _, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(|argument| self.expr(argument)).collect();
                let call = format!("__builtin_{}({})", function.symbol(expr.ty), arguments.join(", "));
                if sets_errno(expr) { keeping_errno(ty, &call) } else { call }
            }
            ExprKind::Load(_) => unreachable!("an entry value reads no array"),
        };
        format!("(({ty})({inner}))")
    }

    /// A `long`.
    fn affine(&self, value: &Affine) -> String {
        let mut sum = format!("{}ul", value.offset() as u64);
        for (atom, factor) in value.terms() {
            let pair = |op, a, b| binary(op, Type::I64, &self.affine(a), &self.affine(b));
            let atom = match atom {
                Atom::Param(param) => self.param(*param),
                Atom::Div(dividend, divisor) => {
                    let dividend = self.affine(dividend);
                    format!("{dividend} / {divisor} - ({dividend} % {divisor} < 0)")
                }
                Atom::Min(a, b) => pair(BinaryOp::Min, a, b),
                Atom::Max(a, b) => pair(BinaryOp::Max, a, b),
                Atom::Select(cond, a, b) => {
                    format!("{} ? {} : {}", self.cond(cond), self.affine(a), self.affine(b))
                }
                Atom::Counter(_) | Atom::Load(_) => unreachable!("an entry value is invariant"),
            };
            let _ = write!(sum, " + {}ul * ({atom})", *factor as u64);
        }
        format!("((long)({sum}))")
    }

    fn cond(&self, cond: &Cond) -> String {
        cond.in_c(&|value| self.affine(value))
    }
}

/// The original may never make the call.
fn keeping_errno(ty: &str, call: &str) -> String {
    format!(
        "({{ int *(*volatile nestwise_find)(void) = nestwise_error_place; \
         volatile int nestwise_spare = 0, *const nestwise_error = nestwise_find ? nestwise_find() : &nestwise_spare; \
         const int nestwise_before = *nestwise_error; const volatile {ty} nestwise_result = {call}; \
         *nestwise_error = nestwise_before; nestwise_result; }})"
    )
}

/// Operands that are used twice get names, unique by their length, so that nesting does not double the text.
fn binary(op: BinaryOp, ty: Type, a: &str, b: &str) -> String {
    let length = a.len() + b.len();
    if length < LONGEST_REPEATED
        || !matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max)
    {
        return operation(op, ty, a, b);
    }
    let (left, right) = (format!("nestwise_left{length}"), format!("nestwise_right{length}"));
    format!("({{ {} {left} = {a}, {right} = {b}; {}; }})", ty.in_c(), operation(op, ty, &left, &right))
}

fn operation(op: BinaryOp, ty: Type, a: &str, b: &str) -> String {
    let wrapping = if ty.is_float() { "" } else { "(unsigned long)" };
    let count = 8 * ty.bytes() - 1;
    match op {
        BinaryOp::Add => format!("{wrapping}{a} + {b}"),
        BinaryOp::Sub => format!("{wrapping}{a} - {b}"),
        BinaryOp::Mul => format!("{wrapping}{a} * {b}"),
        BinaryOp::Div if ty.is_float() => format!("{a} / {b}"),
        BinaryOp::Div if ty.is_unsigned() => format!("{b} ? {a} / {b} : 0"),
        BinaryOp::Rem if ty.is_unsigned() => format!("{b} ? {a} % {b} : 0"),
        BinaryOp::Div => format!("{b} + 1ul > 1 ? {a} / {b} : (unsigned long){a} * {b}"),
        BinaryOp::Rem => format!("{b} + 1ul > 1 ? {a} % {b} : 0"),
        BinaryOp::And => format!("{a} & {b}"),
        BinaryOp::Or => format!("{a} | {b}"),
        BinaryOp::Xor => format!("{a} ^ {b}"),
        BinaryOp::Shl => format!("{wrapping}{a} << ({b} & {count})"),
        BinaryOp::Shr => format!("{a} >> ({b} & {count})"),
        BinaryOp::Min => format!("{a} < {b} ? {a} : {b}"),
        BinaryOp::Max => format!("{a} > {b} ? {a} : {b}"),
    }
}
