//! The text form of a nest.

use std::fmt::{self, Display, Formatter};

use crate::{
    Access, Affine, Atom, BinaryOp, Comparison, Cond, Expr, ExprKind, Nest, Node, Permissions, Sharing,
    Statement, Storage, Stride, Type, UnaryOp,
};

struct Text<'a> {
    nest: &'a Nest,
    with_source: bool,
}

impl Nest {
    /// The text form without the source's names and lines.
    pub fn anonymous(&self) -> impl Display {
        Text { nest: self, with_source: false }
    }
}

impl Display for Nest {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Text { nest: self, with_source: true }.fmt(f)
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (param, info) in &self.nest.params {
            writeln!(f, "param {param}: {}{}", info.ty, self.name(&info.name))?;
        }
        for (array, info) in &self.nest.arrays {
            write!(f, "array {array}: {} {}", info.element, info.storage)?;
            if let Some(record) = info.record {
                write!(f, " record({}, {}, {})", record.id, record.bytes, record.offset)?;
            }
            writeln!(f, "{}{}", if info.live_out { " live" } else { "" }, self.name(&info.name))?;
        }
        for (counter, info) in &self.nest.counters {
            let sharing = match info.sharing {
                Sharing::Shared if self.with_source => " shared",
                Sharing::Awaited if self.with_source => " awaited",
                _ => "",
            };
            writeln!(f, "counter {counter}: step {}{sharing}{}", info.source_step, self.name(&info.name))?;
        }
        if self.nest.abnormal_exit {
            writeln!(f, "abnormal_exit")?;
        }
        self.block(f, &self.nest.body, 0)
    }
}

impl Text<'_> {
    fn name(&self, name: &str) -> String {
        if self.with_source { format!(" {name:?}") } else { String::new() }
    }

    fn block(&self, f: &mut Formatter, nodes: &[Node], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    writeln!(f, "{indent}for {} = {} to {} {{", inner.counter, inner.first, inner.last)?;
                    self.block(f, &inner.body, depth + 1)?;
                    writeln!(f, "{indent}}}")?;
                }
                Node::If { cond, then, otherwise } => {
                    writeln!(f, "{indent}if {cond} {{")?;
                    self.block(f, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(f, "{indent}}} else {{")?;
                        self.block(f, otherwise, depth + 1)?;
                    }
                    writeln!(f, "{indent}}}")?;
                }
                Node::Statement(statement) if self.with_source => {
                    writeln!(f, "{indent}{statement} line {}", statement.line)?;
                }
                Node::Statement(statement) => writeln!(f, "{indent}{statement}")?,
                Node::Assume(cond) => writeln!(f, "{indent}assume {cond}")?,
            }
        }
        Ok(())
    }
}

fn joined<T: Display>(items: &[T], separator: &str) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Display for Stride {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Stride::Constant(bytes) => bytes.fmt(f),
            Stride::Param(param) => param.fmt(f),
        }
    }
}

impl Display for Storage {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Storage::Strided(strides) => write!(f, "strided({})", joined(strides, ", ")),
            Storage::Rows(strides) => write!(f, "rows({})", joined(strides, ", ")),
            Storage::Local { rank, fresh_in: None } => write!(f, "local({rank})"),
            Storage::Local { rank, fresh_in: Some(counter) } => write!(f, "local({rank}, {counter})"),
            Storage::Watched(bytes) => write!(f, "watched({bytes})"),
        }
    }
}

impl Display for Affine {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (position, (atom, factor)) in self.terms().iter().enumerate() {
            f.write_str(match (position, *factor < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            match factor.unsigned_abs() {
                1 => write!(f, "{atom}")?,
                magnitude => write!(f, "{magnitude}*{atom}")?,
            }
        }
        match self.offset() {
            offset if self.terms().is_empty() => write!(f, "{offset}"),
            0 => Ok(()),
            offset => write!(f, " {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Atom::Param(param) => param.fmt(f),
            Atom::Counter(counter) => counter.fmt(f),
            Atom::Div(dividend, divisor) => write!(f, "div({dividend}, {divisor})"),
            Atom::Min(a, b) => write!(f, "min({a}, {b})"),
            Atom::Max(a, b) => write!(f, "max({a}, {b})"),
            Atom::Select(cond, a, b) => write!(f, "select({cond}, {a}, {b})"),
            Atom::Load(access) => access.fmt(f),
        }
    }
}

impl Display for Cond {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Cond::NonNegative(value) => write!(f, "{value} >= 0"),
            Cond::All(parts) => write!(f, "all({})", joined(parts, ", ")),
            Cond::Any(parts) => write!(f, "any({})", joined(parts, ", ")),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}[{}]", self.array, joined(&self.subscripts, ", "))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(when) = &self.when {
            write!(f, "when {when}: ")?;
        }
        write!(f, "{} = {}", self.target, self.value)
    }
}

impl Display for Permissions {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let granted = [
            (self.contract, ".contract"),
            (self.reassociate, ".reassociate"),
            (self.ignore_errno, ".ignore_errno"),
            (self.approximate, ".approximate"),
        ];
        granted.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| f.write_str(name))
    }
}

macro_rules! display_in_lower_case {
    ($($name:ty),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                f.write_str(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}
display_in_lower_case!(UnaryOp, BinaryOp, Comparison);

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ty = self.ty;
        match &self.kind {
            ExprKind::Constant(bits) => match ty {
                Type::F32 if !f32::from_bits(*bits as u32).is_nan() => {
                    write!(f, "const.{ty}({:?})", f32::from_bits(*bits as u32))
                }
                Type::F64 if !f64::from_bits(*bits).is_nan() => {
                    write!(f, "const.{ty}({:?})", f64::from_bits(*bits))
                }
                Type::F32 | Type::F64 => write!(f, "bits.{ty}({bits})"),
                _ => write!(f, "const.{ty}({})", *bits as i64),
            },
            ExprKind::Param(param) => param.fmt(f),
            ExprKind::Index(value) => write!(f, "index.{ty}({value})"),
            ExprKind::Test(cond) => write!(f, "test({cond})"),
            ExprKind::Load(access) => access.fmt(f),
            ExprKind::Unary(op, a) => write!(f, "{op}({a})"),
            ExprKind::Binary(op, permissions, a, b) => write!(f, "{op}{permissions}({a}, {b})"),
            ExprKind::Compare(comparison, a, b) => write!(f, "{comparison}({a}, {b})"),
            ExprKind::Select(cond, a, b) => write!(f, "select({cond}, {a}, {b})"),
            ExprKind::Convert(a) => write!(f, "convert.{ty}({a})"),
            ExprKind::Call(function, permissions, arguments) => {
                write!(f, "{}{permissions}({})", function.name(), joined(arguments, ", "))
            }
        }
    }
}
