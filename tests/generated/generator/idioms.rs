//! Statements that are modelled in a way of their own, each now and then with a twist that forbids it.

use nestwise_ir::Type;

use super::arrays::{Array, Spelling};
use super::loops::Counter;
use super::{Generator, c_type};
use crate::program::Node;

impl Generator {
    pub(super) fn idiom(&mut self) -> Node {
        match self.below(19) {
            18 => self.reporting_check(),
            14 | 15 => self.unrolled(),
            11 | 12 => self.carried_value(),
            13 => self.wide_conversion(),
            6 | 7 => self.narrow_loop(),
            8 => self.histogram(),
            9 | 10 => self.records(),
            0 | 1 => self.chosen_neighbour(),
            2 => self.complex_product(),
            3 | 16 => self.best_so_far(),
            4 | 17 => self.search(),
            _ => self.long_sum(),
        }
    }

    /// One that reaches so far past the innermost loop's point, and that point.
    fn array_along(&mut self, step: i64, reach: i64, is_written: bool, is_float: bool) -> (Array, String) {
        let Counter { name, size, slack, .. } = self.counters.last().unwrap().clone();
        let array = self.array_of(1, is_written, Some(is_float));
        self.require(array.shape, 0, &format!("{step} * {}", size.name), reach - step * slack);
        (array, name)
    }

    fn chosen_neighbour(&mut self) -> Node {
        let (target, stores) = (self.target(), self.chance(0.2));
        let is_written = stores || self.chance(self.style.feedback);
        let ((array, i), k) = (self.array_along(1, 2, is_written, target.is_float), self.fresh("k"));
        let (choice, index) = match self.below(5) {
            0 => (String::new(), format!("($0 ? {i} : {i} + 2)")),
            1 => (format!("int {k} = $0 ? {i} + 1 : {i};"), k),
            2 => (format!("int {k} = {i}; if ($0) {k} += 2; else if ($1) {k}++;"), k),
            3 => (format!("int {k} = {i} + ($0 != 0); {k} += $1 ? 1 : 0;"), k),
            _ => (format!("int {k} = {i} + 1; if ($0) {k} = {i}; if (flag) {k}++;"), k),
        };
        let (element, name) = (self.spell(&array, &[index]), target.name);
        let usage =
            if stores { format!("{element} += {name};") } else { format!("{name} = {element} + $2;") };
        let operands = [self.data_condition(), self.data_condition(), self.value(target.is_float)];
        Node::line(format!("{{ {choice} {usage} }}"), operands)
    }

    fn complex_product(&mut self) -> Node {
        let ((array, i), z) = (self.array_along(2, 0, true, true), self.fresh("z"));
        let (ty, suffix) = (c_type(array.element), if array.element == Type::F32 { "f" } else { "" });
        let make =
            |real: &str, imaginary: &str| format!("__builtin_complex(({ty}){real}, ({ty}){imaginary})");
        let factor = match self.below(4) {
            0 => format!("__builtin_conj{suffix}({})", make("$0", "$1")),
            1 => "($0 + $1 * 1.0fi)".into(),
            2 => format!("($2 - {} / alpha)", make("$0", "$1")),
            _ => make("$0", "$1"),
        };
        let operator = self.pick(&["*=", "*=", "+=", "="]);
        let text = if array.spelling == Spelling::Flat {
            let element = format!("((_Complex {ty} *){})[{i}]", array.name);
            format!("{element} {operator} {element} * {factor};")
        } else {
            let part = self.pick(&["creal", "cimag"]);
            let (product, element) = (format!("{} * {factor}", make("$2", "$0")), self.spell(&array, &[i]));
            format!(
                "{{ _Complex {ty} {z} = {product}; {element} {operator} __builtin_{part}{suffix}({z}); }}"
            )
        };
        Node::line(text, [(); 3].map(|()| self.plain_float()))
    }

    /// A loop of its own over a whole array, which has at least one element.
    fn array_to_scan(&mut self, is_written: bool) -> (Array, String, String) {
        let (size, is_float) = (self.pick(&self.sizes.clone()), self.element().is_float());
        let array = self.array_of(1, is_written, Some(is_float));
        self.require(array.shape, 0, &size.name, 0);
        (array, size.signed, self.fresh("k"))
    }

    fn best_so_far(&mut self) -> Node {
        let twist = self.below(14);
        let ((array, count, k), best) = (self.array_to_scan(twist < 2), self.fresh("best"));
        let [mut new, mut old] = [&k, &best].map(|index| self.spell(&array, std::slice::from_ref(index)));
        let (ty, index_type) =
            (c_type(array.element), self.pick(&["int", "int", "long", "unsigned", "size_t"]));
        let (mut start, mut rival, mut result) =
            (format!("{index_type} {best} = 0"), k.clone(), best.clone());
        if array.spelling == Spelling::Flat && self.chance(0.3) {
            let (first, at) = (self.spell(&array, &["0".into()]), self.fresh("at"));
            start = format!("const {ty} *{best} = &{first}, *{at} = {best} + 1");
            (old, rival, result) = (format!("*{best}"), at, format!("{best} - &{first}"));
        }
        let (mut step, mut before, element) = (format!("{k}++"), String::new(), new.clone());
        if rival != k {
            (new, step) = (format!("*{rival}"), format!("{k}++, {rival}++"));
        }
        if self.chance(0.3) {
            before = format!("{ty} {k}_new = {new}, {k}_old = {old};");
            (new, old) = (format!("{k}_new"), format!("{k}_old"));
        }
        let comparison = self.pick(&["<", ">", "<=", ">="]);
        let test = if self.chance(0.5) {
            format!("{new} {comparison} {old}")
        } else {
            format!("{old} {comparison} {new}")
        };
        let winner = if twist == 2 { format!("{rival} - 1") } else { rival.clone() };
        let update = match self.below(7) {
            0 => format!("{best} = {test} ? {winner} : {best};"),
            1 => format!("{best} = {test} ? {best} : {winner};"),
            2 => format!("if ({test}) continue; {best} = {winner};"),
            3 => format!("if (!({test}) && {k} % 3) {best} = {winner};"),
            _ => format!("if ({test}) {best} = {winner};"),
        };
        let after = match twist {
            0 | 1 => format!("{element} += 1;"),
            3 => format!("if ({k} == 5) {best} = {rival};"),
            _ => String::new(),
        };
        let scan = format!("for (int {k} = 1; {k} < {count}; {step}) {{ {before} {update} {after} }}");
        Node::line(format!("{{ {start}; {scan} {} = (int)({result}); }}", self.target().name), [])
    }

    /// In a function that returns another value where it fires.
    fn reporting_check(&mut self) -> Node {
        let (array, i) = self.array_along(1, 0, false, true);
        let limit = self.pick(&["100000", "100000", "100000", "7"]);
        let element = self.spell(&array, &[format!("reported({i}, {limit})")]);
        Node::line(format!("{} = {element} > 0.5;", self.target().name), [])
    }

    fn search(&mut self) -> Node {
        let ((array, count, k), found) = (self.array_to_scan(false), self.fresh("found"));
        let element = self.spell(&array, std::slice::from_ref(&k));
        let last = self.spell(&array, &[format!("{count} / 2")]);
        let test = match array.element.is_float() {
            true => self.pick(&[
                format!("{element} > 0.97"),
                format!("fabs({element}) < 0.01"),
                format!("{element} == key"),
            ]),
            false => self.pick(&[
                format!("{element} == key"),
                format!("{element} % 37 == 5"),
                format!("!{element}"),
            ]),
        };
        let scan = match self.below(12) {
            5 => format!(
                "for (; {k} < {count} && !{found}; {k}++) {found} {} {test};",
                self.pick(&["=", "|="])
            ),
            6 => format!("for ({found} = 3; {k} < {count} && {found}; {k}++) {found} &= {test} ? {k} : 3;"),
            7 => format!("while ({k} < {count}) if ({test}) break; else {k}++;"),
            8 => format!("while ({k} < {count} && !{found}) if (!({test})) {k}++; else {found} = 1;"),
            9 => format!("for (; {k} < {count}; {k}++) {{ if (!({test})) continue; {found} = 2; break; }}"),
            10 => format!("for (;; {k}++) {{ if ({k} >= {count}) break; if ({test}) break; }}"),
            0 => format!("while ({k} < {count} && !({test})) {k}++;"),
            1 => format!("for ({k} = {count} - 1; {k} >= 0; {k}--) if ({test}) {{ {found} = {k}; break; }}"),
            2 => format!("for (; {k} < {count} && !{found}; {k} += 2) if ({test}) {found} = 5;"),
            3 => format!("for (; {k} < {count}; {k}++) {{ if ({test}) break; {found} += {k} & 1; }}"),
            _ => format!("for (; {k} < {count}; {k}++, {found} += 3) if ({test}) break;"),
        };
        let (ty, target) = (c_type(array.element), self.target().name);
        let start = format!("int {k} = 0, {found} = 0; {ty} key = {count} > 0 ? {last} : 0;");
        Node::line(format!("{{ {start} {scan} {target} = {k} + 2 * {found}; }}"), [])
    }

    /// A loop of its own whose scalars hold what earlier iterations read.
    fn carried_value(&mut self) -> Node {
        let twist = self.below(8);
        let (from, count, k) = self.array_to_scan(twist == 0);
        let to = self.array_of(1, true, Some(true));
        let size = self.sizes.iter().find(|size| size.signed == count).unwrap().name.clone();
        self.require(to.shape, 0, &size, 0);
        let [read, written] = [&from, &to].map(|array| self.spell(array, std::slice::from_ref(&k)));
        let ty = self.pick(&["float", "double"]);
        let (old, older, new) =
            (self.outer_variable("old", ty, true).name, self.fresh("older"), self.fresh("t"));
        let passes = match twist {
            0 => format!("{read} = {k} % 5; {old} = {new};"),
            1 => format!("if ({new} > 0.25) {old} = {new};"),
            2 => format!("{old} = {old} * 0.5f + {new};"),
            3 => format!("{old} = {new} + {k}; {older} = {old};"),
            4 => format!("{old} = {older}; {older} = {new};"),
            _ => format!("{older} = {old}; {old} = {new};"),
        };
        let test = self.pick(&[
            String::new(),
            String::new(),
            format!("if ({k} > 1)"),
            format!("if ({old} < {new})"),
        ]);
        let body =
            format!("{ty} {new} = {read} * 0.75f; {test} {written} = {new} - {old} + {older}; {passes}");
        Node::line(
            format!("{{ {ty} {older} = 2; for (int {k} = 0; {k} < {count}; {k}++) {{ {body} }} }}"),
            [],
        )
    }

    /// From an integer whose bits are all in use, so that it must round.
    fn wide_conversion(&mut self) -> Node {
        let (array, i) = self.array_along(1, 0, true, true);
        let (from, to) = (self.pick(&["unsigned", "long", "unsigned long"]), self.pick(&["float", "double"]));
        let element = self.spell(&array, std::slice::from_ref(&i));
        let bits = format!("({from})(({i} + (unsigned long)$0) * 0x9e3779b97f4a7c15)");
        Node::line(
            format!("{element} = ({to}){bits} / ({to})({from})(-1ul >> 1 >> 33);"),
            [self.value(false)],
        )
    }

    /// With enough work for lanes to share, though they must add in order.
    fn long_sum(&mut self) -> Node {
        let ty = self.pick(&["float", "double"]);
        let (sum, term) = (self.outer_variable("sum", ty, true).name, self.fresh("term"));
        let update = match self.below(6) {
            0 => format!("{sum} = {term} - {sum} + $1;"),
            1 => format!("{sum} = {sum} * 0.5f + {term};"),
            2 => format!("{sum} += {term} * {sum} / 64;"),
            3 => format!("if ({} > 0.2) {sum} += {term};", self.pick(&[&term, &term, &sum])),
            _ => format!("{sum} += {term} * {term};"),
        };
        let text = format!("{{ double {term} = $0 / (fabs($1) + 1); {update} }}");
        Node::line(text, [(); 2].map(|()| self.plain_float()))
    }

    fn plain_float(&mut self) -> crate::program::Expr {
        crate::program::Expr::new(true, self.load(true).name, [])
    }
}
