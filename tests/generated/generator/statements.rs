//! Blocks and the statements in them.

use rand::seq::SliceRandom;

use super::{Generator, Scalar, c_type, named};
use crate::program::{Declaration, Node};

impl Generator {
    /// Loops down to the style's depth, with siblings and with statements between them.
    pub(super) fn block(&mut self) -> Vec<Node> {
        let (scalars, stored) = (self.scalars.len(), self.stored.len());
        let (level, mut nodes) = (self.counters.len(), Vec::new());
        let is_time = level == 1 && self.style.time_loop;
        let mut siblings = if is_time { 0.7 } else { self.style.siblings };
        if level < self.style.depth && level > 0 && !is_time && self.chance(siblings) {
            nodes.extend(self.statement());
        }
        loop {
            let is_loop = level < self.style.depth && (level == 0 || nodes.len() < 2 || self.chance(0.5));
            nodes.extend(if is_loop { self.counted_loop() } else { self.statement() });
            if self.statements_left == 0 || !self.chance(siblings) {
                break;
            }
            siblings = self.style.siblings;
        }
        // What was summed in a temporary usually ends in an array.
        for temporary in self.scalars.split_off(scalars) {
            let target = self.target();
            if target.is_float || !temporary.is_float {
                nodes.push(Node::line(format!("{} = {};", target.name, temporary.name), []));
            }
        }
        self.stored.truncate(stored);
        nodes
    }

    fn statement(&mut self) -> Vec<Node> {
        self.statements_left = self.statements_left.saturating_sub(1);
        let is_innermost = self.counters.len() == self.style.depth;
        if self.chance(if is_innermost { 0.12 } else { 0.6 }) {
            let (name, ty) = (self.fresh("t"), self.element());
            let value = self.value(ty.is_float());
            self.scalars.push(Scalar { name: name.clone(), is_float: ty.is_float() });
            let mut nodes = vec![Node::line(format!("{} {name} = $0;", c_type(ty)), [value])];
            nodes.extend(is_innermost.then(|| self.assignment()));
            return nodes;
        }
        if is_innermost && !self.style.licensed && self.chance(0.06) {
            return self.interleaved();
        }
        if is_innermost && !self.style.licensed && self.chance(0.03) {
            return vec![self.window()];
        }
        if is_innermost && !self.style.licensed && self.chance(0.04) {
            return vec![self.small_block()];
        }
        if is_innermost && !self.style.licensed && self.chance(0.05) {
            return vec![self.rival_branches()];
        }
        if is_innermost && !self.style.licensed && self.chance(0.12) {
            return vec![self.idiom()];
        }
        if self.style.orders_errors && self.chance(0.6) {
            return vec![self.failing_call()];
        }
        if self.chance(0.05 * self.style.oddity) {
            return vec![self.effect_in_a_type(), self.assignment()];
        }
        let may_continue = self.counters.last().is_some_and(|counter| counter.may_continue);
        let form = if self.chance(0.05 + 2.0 * self.style.oddity) { self.below(21) } else { usize::MAX };
        vec![match form {
            0..=2 => {
                let head = Node::line(format!("if ({})", self.affine_condition()), []);
                self.branches(head)
            }
            3..=5 => {
                let head = Node::line("if ($0)", [self.data_condition()]);
                self.branches(head)
            }
            6 if may_continue => {
                return vec![
                    Node::line(format!("if ({}) continue;", self.affine_condition()), []),
                    self.assignment(),
                ];
            }
            7 if may_continue => {
                let exit = if self.chance(0.8) { "if ($0) continue;" } else { "if ($0) break;" };
                return vec![Node::line(exit, [self.data_condition()]), self.assignment()];
            }
            8..=10 if !self.style.licensed => self.extreme(),
            11 => {
                let cursor = self.bumped_pointer();
                Node::line(format!("{} = $0;", cursor.name), [self.value(cursor.is_float)])
            }
            12 if !self.style.licensed => {
                let (target, pointer) = (self.target(), self.fresh("at"));
                let text = format!("{{ __typeof__({0}) *{pointer} = &{0}; *{pointer} += $0; }}", target.name);
                Node::line(text, [self.value(target.is_float)])
            }
            13 => Node::line(
                format!("if (({}) && step > 1000 && \"why\") __builtin_trap();", self.affine_condition()),
                [],
            ),
            19 => Node::line(
                format!(
                    "if (({}) && step > 1000) {{ if (!\"reached\") ; else __builtin_trap(); }}",
                    self.affine_condition()
                ),
                [],
            ),
            14 => self.switch(may_continue),
            15 | 16 if !self.style.licensed => self.components(),
            17 if !self.style.licensed && !self.counters.is_empty() => self.channels(),
            18 if !self.style.licensed => self.costly_branch(),
            _ => self.assignment(),
        }]
    }

    /// Enough work under one condition that vectors skip it where no lane wants it.
    fn costly_branch(&mut self) -> Node {
        let (part, ratio, target) = (self.fresh("t"), self.fresh("t"), self.target());
        let result = if target.is_float { ratio.clone() } else { format!("{ratio} > {part}") };
        let text = format!(
            "{{ double {part} = $0, {ratio} = 0; \
             if ($1) {{ {part} = {part} / (fabs($2) + 1); {ratio} = {part} / (fabs({part}) + 2); {0} = {result}; }} }}",
            target.name
        );
        Node::line(text, [self.value(true), self.data_condition(), self.value(true)])
    }

    fn switch(&mut self, may_continue: bool) -> Node {
        let tested = if self.chance(0.4) {
            Node::line("switch (step)", [])
        } else {
            Node::line("switch ($0 % 4)", [self.value(false)])
        };
        let mut labels = ["case 1:;", "case 2: case -1:;", "default:;", "case 3 ... 5:;"];
        labels.shuffle(&mut self.rng);
        let mut body = Vec::new();
        for label in &labels[..1 + self.below(3)] {
            let end = self.pick(&["break;", "break;", ";", if may_continue { "continue;" } else { ";" }]);
            body.extend([Node::line(*label, []), self.assignment(), Node::line(end, [])]);
        }
        tested.around(body)
    }

    fn failing_call(&mut self) -> Node {
        if self.declarations.iter().all(|declaration| declaration.name != "fails") {
            let global = "#include <errno.h>\n#define fails(call) call".into();
            let epilogue = "keep_integer(\"errno\", errno);".into();
            self.declarations.push(Declaration { global, epilogue, ..named("fails") });
        }
        let (call, target) = (self.pick(&["log(floor($0))", "sqrt($0)", "exp(400 * $0)"]), self.target());
        let test = if target.is_float { "" } else { " > 1" };
        Node::line(format!("{} = fails({call}){test};", target.name), [self.value(true)])
    }

    fn effect_in_a_type(&mut self) -> Node {
        let (count, name) = (self.outer_variable("lengths", "unsigned", false).name, self.fresh("row"));
        Node::line(format!("{{ char (*{name})[{count}++ % 4 + 1] = 0; }}"), [])
    }

    /// One branch reduces into a variable, and the other does something else with it.
    fn rival_branches(&mut self) -> Node {
        let name = self.outer_variable("rival", "unsigned", false).name;
        let test = if self.chance(0.6) { "flag".into() } else { self.affine_condition() };
        let reduces = self.pick(&["+=", "+=", "^=", "|="]);
        let mut node = Node::line(format!("if ({test})"), [])
            .around(vec![Node::line(format!("{name} {reduces} $0;"), [self.value(false)])]);
        let text = match self.pick(&["=", "+=", "*=", "&=", "read"]) {
            "read" => format!("{} = {name} % 64 + $0;", self.target().name),
            operator => format!("{name} {operator} $0;"),
        };
        node.otherwise.push(Node::line(text, [self.value(false)]));
        node
    }

    /// Two short loops that pass values through a small array.
    fn components(&mut self) -> Node {
        let (name, ty, trips) = (self.fresh("part"), self.element(), self.pick(&[2, 3, 4]));
        let (first, k) = self.enter_short_loop(trips);
        let weight = self.pick(&[format!(" * table[{k}]"), String::new()]);
        let fill = Node::line(format!("{name}[{k}] = $0{weight};"), [self.value(ty.is_float())]);
        self.counters.pop();
        let (second, k) = self.enter_short_loop(trips);
        let (scalars, stored) = (self.scalars.len(), self.stored.len());
        for part in [format!("{name}[{k}]"), format!("{name}[{} - {k}]", trips - 1)] {
            self.scalars.push(Scalar { name: part, is_float: ty.is_float() });
        }
        let uses = (0..1 + self.below(2)).map(|_| self.assignment()).collect();
        self.scalars.truncate(scalars);
        self.stored.truncate(stored);
        self.counters.pop();
        let declaration = Node::line(format!("{} {name}[{trips}] = {{0}};", c_type(ty)), []);
        Node::line("", []).around(vec![declaration, first.around(vec![fill]), second.around(uses)])
    }

    /// Two or three short loops in one another, as over one small matrix of many.
    fn small_block(&mut self) -> Node {
        let (depth, trips) = self.pick(&[(2, 2), (2, 3), (2, 4), (3, 2), (3, 3)]);
        let heads: Vec<Node> = (0..depth).map(|_| self.enter_short_loop(trips).0).collect();
        let (scalars, stored) = (self.scalars.len(), self.stored.len());
        let mut body: Vec<Node> = (0..1 + self.below(2)).map(|_| self.assignment()).collect();
        self.scalars.truncate(scalars);
        self.stored.truncate(stored);
        for head in heads.into_iter().rev() {
            self.counters.pop();
            body = vec![head.around(body)];
        }
        body.remove(0)
    }

    /// Stores to the parts of a point, from the parts of another or of the same.
    fn interleaved(&mut self) -> Vec<Node> {
        let (count, feeds_back) = (self.pick(&[2, 2, 3, 4]), self.chance(self.style.feedback));
        let (sources, mut nodes) = (self.parts(feeds_back, count), Vec::new());
        for target in self.parts(true, count) {
            let (source, operator) = (self.pick(&sources), self.pick(&["=", "=", "+="]));
            let source = if source.is_float && !target.is_float { "1" } else { &source.name };
            let text = format!("{} {operator} {source} + $0;", target.name);
            nodes.push(Node::line(text, [self.value(target.is_float)]));
            self.stored.push(target);
            nodes.extend(self.odd().then(|| self.assignment()));
        }
        nodes
    }

    fn branches(&mut self, head: Node) -> Node {
        let mut node = head.around((0..self.pick(&[1, 1, 2])).map(|_| self.assignment()).collect());
        if self.chance(0.4) {
            node.otherwise.push(self.assignment());
        }
        node
    }

    fn place(&mut self) -> Scalar {
        if !self.scalars.is_empty() && self.chance(0.55) {
            return self.pick(&self.scalars.clone());
        }
        if !self.stored.is_empty() && self.chance(0.4) {
            return self.pick(&self.stored.clone());
        }
        let target = self.target();
        self.stored.push(target.clone());
        target
    }

    fn assignment(&mut self) -> Node {
        let is_float = self.element().is_float();
        let (value, target) = (self.value(is_float), self.place());
        let value = if value.is_float && !target.is_float { self.value(false) } else { value };
        let operator = match (self.chance(0.25 + 0.7 * self.style.sums), self.odd() && !self.style.licensed) {
            (false, _) => "=",
            (true, false) => self.pick(&["+=", "+=", "+=", "-="]),
            (true, true) if target.is_float => "*=",
            (true, true) => self.pick(&["*=", "&=", "|=", "^="]),
        };
        Node::line(format!("{} {operator} $0;", target.name), [value])
    }

    /// A minimum or maximum, perhaps with its position.
    fn extreme(&mut self) -> Node {
        let Scalar { name: best, is_float } = self.place();
        let (comparison, value) = (self.pick(&["<", ">", "<", ">", "<=", ">="]), self.value(is_float));
        let text = match (self.below(5), self.counters.last().cloned()) {
            // Which of two equal zeros `fmax` keeps is the library's choice.
            (4, _) if is_float => format!("{best} = fmax({best}, fabs($0) + 0.25);"),
            (0, _) => format!("{best} = $0 {comparison} {best} ? $0 : {best};"),
            (1, _) => format!("{best} = {best} {comparison} $0 ? {best} : $0;"),
            (2, Some(counter)) => {
                let position = self.outer_variable("where", "int", false).name;
                format!("if ($0 {comparison} {best}) {{ {best} = $0; {position} = {}; }}", counter.name)
            }
            _ => format!("if ($0 {comparison} {best}) {best} = $0;"),
        };
        Node::line(text, [value])
    }
}
