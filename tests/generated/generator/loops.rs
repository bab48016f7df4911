//! Loop headers, and the conditions on their counters.

use super::{Generator, Size, named};
use crate::program::{Declaration, Node};

/// In the loop's body, `least <= counter < size - slack`.
#[derive(Clone)]
pub struct Counter {
    pub name: String,
    pub least: i64,
    pub size: Size,
    pub slack: i64,
    pub in_subscripts: bool,
    pub may_continue: bool,
}

impl Counter {
    fn from_zero(name: &str, size: Size) -> Counter {
        Counter { name: name.into(), least: 0, size, slack: 0, in_subscripts: true, may_continue: true }
    }
}

impl Size {
    fn constant(count: i64) -> Size {
        Size { name: count.to_string(), text: count.to_string(), signed: count.to_string() }
    }
}

pub fn plus(text: &str, offset: i64) -> String {
    match offset {
        0 => text.into(),
        1.. => format!("{text} + {offset}"),
        _ => format!("{text} - {}", -offset),
    }
}

impl Generator {
    pub(super) fn counted_loop(&mut self) -> Vec<Node> {
        let level = self.counters.len();
        if level == 0 && self.style.shares {
            return vec![self.shared_loop()];
        }
        if level + 2 <= self.style.depth && (level > 0 || !self.style.time_loop) && self.odd() {
            return vec![self.flat_loop()];
        }
        if (level > 0 || !self.style.time_loop) && self.chance(0.05) {
            return vec![self.blocked_loops()];
        }
        if level > 0 && !self.style.licensed && self.chance(0.08) {
            return vec![Node::line("if ($0)", [self.data_condition()]).around(self.counted_loop())];
        }
        if (level > 0 || !self.style.time_loop) && !self.style.licensed && self.chance(0.05) {
            return self.loop_that_tests_last();
        }
        let (mut nodes, mut header, counter) = self.header();
        if self.odd() && !self.style.shares && header.starts_with("for") {
            header = format!("_Pragma(\"omp simd\") {header}");
        }
        let is_time = !counter.in_subscripts;
        let step = if header.starts_with("while") { format!("{}++; ", counter.name) } else { String::new() };
        self.counters.push(counter);
        let mut body = [self.leading_break(&header).into_iter().collect(), self.block()].concat();
        if is_time && !self.style.licensed && self.chance(0.3) {
            body.extend(self.swap());
        }
        self.counters.pop();
        nodes.push(Node { end: step + "}", ..Node::line(header, []).around(body) });
        nodes
    }

    /// Now and then, and not always a bound.
    fn leading_break(&mut self, header: &str) -> Option<Node> {
        if header.contains("omp") || !self.odd() {
            return None;
        }
        let i = self.counters.last()?.name.clone();
        let test = match self.chance(0.4) {
            true => self.affine_condition(),
            false => format!("{i} {}", self.pick(&["> 5", "== 9", "< 2", "+ 1 >= 12", "> 3 + step"])),
        };
        Some(Node::line(format!("if ({test}) break;"), []))
    }

    /// Some have a step or a schedule that gives a thread more than one run of iterations.
    fn shared_loop(&mut self) -> Node {
        let (size, ty) =
            (self.pick(&self.sizes.clone()), self.pick(&["int", "int", "long", "size_t", "short"]));
        let (least, n) = (self.pick(&[0, 0, 1, 2]), format!("MAX({}, 0)", size.signed));
        let is_declared = self.chance(0.6);
        let i = if is_declared { self.fresh("i") } else { self.outer_variable("i", ty, false).name };
        let start = if is_declared { format!("{ty} {i}") } else { i.clone() };
        let header = match self.below(6) {
            0 if ty != "size_t" => format!("{start} = {n} - 1; {i} >= {least}; {i}--"),
            1 if ty != "size_t" => format!("{start} = {least}; {i} <= {n} - 1; {i} += 1"),
            2 => format!("{start} = {least}; {i} < {n}; {i} += 2"),
            _ => format!("{start} = {least}; {i} < {n}; ++{i}"),
        };
        let clauses = self.pick(&["", "", " nowait", " schedule(static)", " schedule(static, 2)"]);
        self.counters.push(Counter { least, ..Counter::from_zero(&i, size) });
        let body = self.block();
        self.counters.pop();
        Node::line(format!("_Pragma(\"omp for{clauses}\") for ({header})"), []).around(body)
    }

    /// Some run once although their test would have failed.
    fn loop_that_tests_last(&mut self) -> Vec<Node> {
        let (size, ty) =
            (self.pick(&self.sizes.clone()), self.pick(&["int", "int", "long", "unsigned", "short"]));
        let (i, left, n) =
            (self.outer_variable("i", ty, false).name, self.fresh("left"), size.signed.clone());
        let (step, test) = match self.below(6) {
            0 => (String::new(), format!("++{i} < {n}")),
            1 => (String::new(), format!("(long){i}++ < {n} - 2")),
            2 => (format!("{i}++;"), format!("--{left}")),
            3 => (format!("{i}++;"), format!("{left}-- > 1")),
            4 => (format!("{left} = {n} - ++{i};"), format!("{left} > 0")),
            _ => (format!("{i} += 2;"), format!("(long){i} < {n} - 3")),
        };
        self.counters.push(Counter { may_continue: step.is_empty(), ..Counter::from_zero(&i, size) });
        let body = self.block();
        self.counters.pop();
        let head = Node::line(format!("if ({n} > 0) {{ int {left} = {n}; {i} = 0; do"), []);
        vec![Node { end: format!("{step} }} while ({test}); }}"), ..head.around(body) }]
    }

    /// Two loops written as one.
    fn flat_loop(&mut self) -> Node {
        let (flat, ty) = (self.fresh("flat"), self.pick(&["int", "long", "size_t", "unsigned"]));
        let [rows, columns] = [0, 1].map(|_| {
            let (name, size) = (self.fresh("i"), self.pick(&self.sizes.clone()));
            self.counters.push(Counter::from_zero(&name, size.clone()));
            (name, size.text)
        });
        let digits = format!("{ty} {} = {flat} / {2}, {} = {flat} % {2};", rows.0, columns.0, columns.1);
        let body = [vec![Node::line(digits, [])], self.block()].concat();
        self.counters.truncate(self.counters.len() - 2);
        Node::line(format!("for ({ty} {flat} = 0; {flat} < {} * {}; {flat}++)", rows.1, columns.1), [])
            .around(body)
    }

    /// Loops that were blocked by hand. Some leave out the last block, or the end of each.
    fn blocked_loops(&mut self) -> Node {
        let level = self.counters.len();
        let (mut outer, mut inner, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..=self.below((self.style.depth - level).min(2)) {
            let (block, i, size) = (self.fresh("block"), self.fresh("i"), self.pick(&self.sizes.clone()));
            let (least, step, n) = (self.pick(&[0, 0, 1]), self.pick(&[2, 3, 4, 8, 16]), &size.signed);
            let (length, form) = (step - i64::from(self.odd()), self.below(4));
            let test = if form == 0 { format!("{block} + {step} <= {n}") } else { format!("{block} < {n}") };
            outer.push(format!("int {block} = {least}; {test}; {block} += {step}"));
            inner.push(match form {
                0 => format!("int {i} = {block}; {i} < {block} + {length}; {i}++"),
                1 => format!("int {i} = {block}; {i} < MIN({block} + {length}, {n}); {i}++"),
                2 => format!("int {i} = {block}; {i} < {block} + {length} && {i} < {n}; {i}++"),
                _ => {
                    names.push(Node::line(format!("int {i} = {block} + {i}_in;"), []));
                    format!("int {i}_in = 0; {i}_in < MIN({length}, {n} - {block}); {i}_in++")
                }
            });
            self.counters.push(Counter { least, ..Counter::from_zero(&i, size) });
        }
        if self.chance(0.3) {
            outer.reverse();
        }
        let body = [names, self.block()].concat();
        self.counters.truncate(level);
        let wrap =
            |body: Vec<Node>, header: &String| vec![Node::line(format!("for ({header})"), []).around(body)];
        outer.iter().chain(&inner).rfold(body, wrap).remove(0)
    }

    /// Its header and counter. The caller pops that.
    pub(super) fn enter_short_loop(&mut self, trips: i64) -> (Node, String) {
        let (k, size) = (self.fresh("k"), Size::constant(trips));
        self.counters.push(Counter::from_zero(&k, size));
        (Node::line(format!("for (int {k} = 0; {k} < {trips}; {k}++)"), []), k)
    }

    /// What must come before the loop, its header, and its counter.
    fn header(&mut self) -> (Vec<Node>, String, Counter) {
        let level = self.counters.len();
        let size = if self.odd() { self.below(self.sizes.len()) } else { level % self.sizes.len() };
        let size = self.sizes[size].clone();
        let margin = if self.chance(self.style.offsets * 1.5) { self.pick(&[1, 1, 1, 2]) } else { 0 };
        let (least, slack) =
            if self.odd() { (self.pick(&[0, 1, 3]), self.pick(&[-1, 0, 1])) } else { (margin, margin) };
        let ty = if self.odd() { self.pick(&["long", "size_t", "unsigned", "short"]) } else { "int" };
        let (name, declared) = if self.odd() {
            let name = self.outer_variable("i", ty, false).name;
            (name.clone(), name)
        } else {
            let name = self.fresh("i");
            (name.clone(), format!("{ty} {name}"))
        };
        let in_subscripts = level > 0 || !self.style.time_loop;
        let mut counter = Counter { name, least, size, slack, in_subscripts, may_continue: true };
        let (i, is_signed) = (counter.name.clone(), !matches!(ty, "size_t" | "unsigned"));
        let end = plus(&counter.size.signed, -slack);
        let test = match slack {
            0 => format!("{i} < {}", counter.size.text),
            1.. if !is_signed => format!("{i} + {slack} < {}", counter.size.text),
            _ => format!("{i} < {end}"),
        };
        let outer = self.counters.iter().rfind(|outer| outer.in_subscripts).cloned();
        let form = if self.chance(0.1 + 2.0 * self.style.oddity) { self.below(17) } else { usize::MAX };
        let mut before = Vec::new();
        let header = match (form, outer) {
            (0 | 1, _) if is_signed => {
                format!("{declared} = {}; {i} >= {least}; {i}--", plus(&counter.size.signed, -slack - 1))
            }
            (0..=2, _) if slack <= 0 => format!("{declared} = {end}; {i}-- > {least};"),
            (3, _) => format!("{declared} = {least}; {test}; {i} += {}", self.pick(&["2", "2", "3", "step"])),
            (4, _) if is_signed => format!("{declared} = {least}; {i} <= {end} - 1; ++{i}"),
            (5, _) if least == 0 && slack <= 0 => format!("{declared} = 0; {i} != {end}; ++{i}"),
            (6, _) => {
                let trips = self.pick(&[1, 2, 3, 4, 5, 8, 9, 17]);
                counter.size = Size::constant(trips);
                (counter.least, counter.slack) = (0, 0);
                format!("{declared} = 0; {i} < {trips}; {i}++")
            }
            (7, _) => {
                counter.may_continue = false;
                before.push(Node::line(format!("{declared} = {least};"), []));
                return (before, format!("while ({test})"), counter);
            }
            (8, _) if is_signed => format!("{declared} = {end} - 1; {i} >= {least}; {i} -= 2"),
            (9..=11, Some(outer)) => {
                let inclusive = self.chance(0.5);
                (counter.size, counter.slack) = (outer.size, outer.slack + i64::from(!inclusive));
                format!(
                    "{declared} = {least}; {i} {} {}; {i}++",
                    if inclusive { "<=" } else { "<" },
                    outer.name
                )
            }
            (12 | 13, Some(outer)) => {
                let offset = self.pick(&[0, 1]);
                counter.least = outer.least + offset;
                format!("{declared} = {}; {test}; {i}++", plus(&outer.name, offset))
            }
            (14, Some(Counter { name: o, .. })) if is_signed => {
                format!("{declared} = MAX({least}, (long){o} - 2); {i} < MIN({end}, (long){o} + 3); {i}++")
            }
            (15, Some(outer)) => {
                let (starts, o) = (self.fresh("starts"), &outer.name);
                let count = format!("MAX({}, 0)", plus(&outer.size.name, 1 - outer.slack));
                let setup =
                    format!("int *{starts} = ascending(\"{starts}\", {count}, {});", counter.size.name);
                self.declarations.push(Declaration {
                    parameter: format!("const int *{starts}"),
                    setup,
                    ..named(&starts)
                });
                (counter.least, counter.slack) = (0, 0);
                format!("{declared} = {starts}[{o}]; {i} < {starts}[{o} + 1]; {i}++")
            }
            (16, Some(outer)) => format!("{declared} = {least} + {} % 2; {test}; {i} += 2", outer.name),
            _ => format!("{declared} = {least}; {test}; {i}++"),
        };
        (before, format!("for ({header})"), counter)
    }

    pub(super) fn affine_condition(&mut self) -> String {
        if self.counters.is_empty() {
            return "flag".into();
        }
        let counters = self.counters.clone();
        let (Counter { name: i, size, .. }, j) = (self.pick(&counters), self.pick(&counters).name);
        match self.below(9) {
            0 => "flag".into(),
            1 => format!("{i} % {} == {}", self.pick(&[2, 3, 4]), self.below(2)),
            2 => format!("{i} + 1 {} {}", self.pick(&["<", "==", "!="]), size.text),
            3 => format!(
                "({} {} {})",
                self.affine_condition(),
                self.pick(&["&&", "||"]),
                self.affine_condition()
            ),
            4 => format!("{i} + {j} < {}", size.text),
            5 | 6 if i != j => format!("{i} {} {j}", self.pick(&["<", "<=", "==", "!=", ">"])),
            // With an unsigned counter this wraps, and must be modelled so or guarded.
            7 => format!("{i} - 2 < 5"),
            _ => format!("{i} {} {}", self.pick(&[">", ">=", "==", "!=", "<"]), self.pick(&[0, 1, 2, 8])),
        }
    }
}
