//! An `omp for` whose team starts elsewhere. Its nest is the *share* of the iterations that one thread gets.
//!
//! Every thread must meet the same constructs, whichever code it then chooses. So an empty copy of the loop finds
//! the share, and the user's directive, with its clauses and its barrier, goes to a loop of one iteration for each thread.

use std::ops::Range;

use nestwise_ir::BinaryOp;

use super::syntax::ast::{Expr, ExprKind, Program, Stmt, StmtKind, Syntax, Variable};

/// The counter's value in a share's first iteration, and the number of iterations.
pub const FIRST: &str = "nestwise_share_first";
pub const COUNT: &str = "nestwise_share_count";

pub const DECLARATIONS: &str = "extern int nestwise_team_threads(void) __asm__(\"omp_get_num_threads\");\n";

#[derive(Clone, Copy)]
pub struct Share {
    pub counter: Variable,
    /// 1 or -1, for which the host compiler finds the share without running the empty loop.
    step: i64,
    /// Of all shares, if the loop counts up from a constant.
    pub least: Option<i64>,
}

/// The C that takes the place of the loop's head.
pub struct ShareCode {
    /// Both go before the user's directive, with the user's loop head between them. The first opens a block.
    pub finding: [String; 2],
    /// Follows the user's directive, and opens a block.
    pub opening: String,
    /// Goes before the user's body, and opens a block, so that the counter hides no name from the entry code.
    pub head: String,
    /// The bytes of the user's loop head.
    pub own_head: Range<usize>,
}

impl Share {
    /// Or else the reason and the remedy.
    pub fn of(program: &Program, stmt: &Stmt) -> Result<Share, (&'static str, &'static str)> {
        let whole = "use `omp parallel for`";
        let (Some(pragma), Some(inner)) = (&stmt.openmp, stmt.as_loop()) else { return Err(("", whole)) };
        if pragma.name != "for" {
            return Err(("", whole));
        } else if pragma.has_chunks {
            return Err((", and its schedule is not plainly static", "drop its `schedule`"));
        } else if pragma.loops > 1 || pragma.simd || !pragma.last_private.is_empty() {
            return Err((", and has `collapse`, `simd` or `lastprivate`", whole));
        }
        let start = inner.init.as_ref().and_then(start_of);
        let share = start.zip(inner.step.as_ref()).and_then(|((counter, start), step)| {
            let ty = program.variables[counter].ty.number()?;
            let is_pure = !may_act(start) && !may_act(inner.condition.as_ref()?);
            let step = unit_step(step)?;
            let least =
                if let (ExprKind::Integer(least), 1) = (&start.kind, step) { Some(*least) } else { None };
            (is_pure && !ty.is_float() && ty.bytes() >= 4).then_some(Share { counter, step, least })
        });
        share.ok_or((", and does not count by one between bounds without calls", whole))
    }

    pub fn code(self, program: &Program, stmt: &Stmt) -> Option<ShareCode> {
        let (inner, tokens) = (stmt.as_loop()?, &program.tokens.list);
        let (info, step, init) = (&program.variables[self.counter], self.step, inner.init.as_ref()?);
        let name = info.name;
        let declaration = match init.kind {
            StmtKind::Declare(_) => {
                tokens[init.tokens.start..info.declared_at].iter().map(|it| format!("{} ", it.text)).collect()
            }
            _ => format!("__typeof__({name}) {name}"),
        };
        let before = if step > 0 { '<' } else { '>' };
        Some(ShareCode {
            finding: [
                format!(
                    "{{ const int nestwise_threads = nestwise_team_threads(); int nestwise_thread; \
                     unsigned long nestwise_share_last = 0; long {COUNT} = 0;\n\
                     #pragma omp for schedule(static) nowait"
                ),
                format!("nestwise_share_last = {name}, {COUNT}++;"),
            ],
            opening: format!(
                "for (nestwise_thread = 0; nestwise_thread < nestwise_threads; nestwise_thread++) {{ \
                 const unsigned long nestwise_share_end = nestwise_share_last + {step}, \
                 {FIRST} = nestwise_share_end - {step} * {COUNT}; "
            ),
            head: format!(
                "{{ {declaration}; for ({name} = {FIRST}; {name} {before} (__typeof__({name}))nestwise_share_end; {name} += {step})"
            ),
            own_head: tokens[stmt.tokens.start].place.offset as usize
                ..tokens[inner.body.tokens.start - 1].end as usize,
        })
    }
}

fn start_of<'t, 'a>(init: &'t Stmt<'a>) -> Option<(Variable, &'t Expr<'a>)> {
    match &init.kind {
        StmtKind::Declare(list) if let [(counter, Some(start))] = &list[..] => Some((*counter, start)),
        StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, start), .. })
            if let ExprKind::Variable(counter) = target.kind =>
        {
            Some((counter, start))
        }
        _ => None,
    }
}

/// OpenMP only accepts a step that moves the counter.
fn unit_step(step: &Expr) -> Option<i64> {
    let (op, amount) = match &step.kind {
        ExprKind::Postfix(assignment) => return unit_step(assignment),
        ExprKind::Assign(Some(op), _, amount) => (op, amount),
        ExprKind::Assign(None, _, sum) if let ExprKind::Binary(op, _, amount) = &sum.kind => (op, amount),
        _ => return None,
    };
    match (op, &amount.kind) {
        (BinaryOp::Add, ExprKind::Integer(1)) => Some(1),
        (BinaryOp::Sub, ExprKind::Integer(1)) => Some(-1),
        _ => None,
    }
}

fn may_act(expr: &Expr) -> bool {
    Syntax::Expr(expr).any(&mut |node| {
        matches!(
            node.expr_kind(),
            Some(ExprKind::Assign(..) | ExprKind::Call(..) | ExprKind::Statements(_) | ExprKind::Other(..))
        )
    })
}
