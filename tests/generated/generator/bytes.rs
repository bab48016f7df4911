//! Loops of their own over 8-bit and 16-bit integers, with values on both sides of what 16 bits hold.

use nestwise_ir::Type;

use super::{Generator, c_type};
use crate::program::Node;

impl Generator {
    pub(super) fn narrow_loop(&mut self) -> Node {
        let types = self.pick(&[[Type::U8, Type::U8], [Type::U8, Type::I8], [Type::I16, Type::U16]]);
        let (count, k, row) = (self.own_trip_count(300), self.fresh("k"), self.fresh("row"));
        let weight = self.own_number("draw(0, 5) ? draw(0, 256) : draw(-300, 300)");
        let [a, b, out] = [(); 3].map(|()| {
            let ty = self.pick(&types);
            let least = if ty.is_unsigned() { 0 } else { -1 << (8 * ty.bytes() - 1) };
            let range = (least, least + (1 << (8 * ty.bytes())) - 1);
            self.own_array(ty, &format!("3 * {count} + 1"), range, "MAY_OVERLAP")
        });
        let (point, temporary) = (format!("{row} * {count} + {k}"), self.fresh("t"));
        let rival =
            if self.chance(0.1) { format!("{out}[{point} + 1]") } else { format!("{b}[{point} + 1]") };
        let mut leaves =
            vec![format!("{a}[{point}]"), format!("{b}[{k}]"), format!("{a}[{point}]"), rival, weight];
        let first = self.narrow_value(&leaves, 2);
        leaves.push(temporary.clone());
        let sum_type = self.pick(&["unsigned", "unsigned", "long", "unsigned long"]);
        let sum = self.outer_variable("sum", sum_type, false).name;
        let [x, y] = [1, 2].map(|depth| self.narrow_value(&leaves, depth));
        let last = match self.below(7) {
            0 => format!("{sum} += abs({} - {});", leaves[0], leaves[1]),
            1 => format!("{sum} += {} * {x};", leaves[1]),
            2 => format!(
                "if ({x} {} {y}) {sum} += {};",
                self.pick(&["<", "==", ">="]),
                self.pick(&["1", &leaves[0]])
            ),
            3 => format!("{sum} += {y};"),
            4 => format!("if ({x} > 99) {temporary} = {y}; {out}[{point}] = {temporary};"),
            _ => format!("{out}[{point}] = {y};"),
        };
        let ty = c_type(self.pick(&[Type::I32, Type::I32, types[0], Type::I16]));
        let rows = self.pick(&[1, 3]);
        let loops =
            format!("for (int {row} = 0; {row} < {rows}; {row}++) for (int {k} = 0; {k} < {count}; {k}++)");
        Node::line(format!("{loops} {{ {ty} {temporary} = {first}; {last} }}"), [])
    }

    /// A product is cut to 16 bits, or to a constant factor, before it could overflow.
    fn narrow_value(&mut self, leaves: &[String], depth: usize) -> String {
        if depth == 0 {
            return self.pick(leaves);
        }
        let [a, b] = [depth - 1, self.below(depth)].map(|depth| self.narrow_value(leaves, depth));
        let constant = self.pick(&[1, 3, 7, 16, 100, 128, 255, 256]);
        match self.below(14) {
            0 | 1 => format!("({a} {} {b})", self.pick(&["+", "-"])),
            2 => format!("({a} {} {b})", self.pick(&["&", "|", "^"])),
            3 => format!("((unsigned char){a} * (signed char){b})"),
            4 => format!("((unsigned char){a} * {constant} + {constant})"),
            5 => format!("({a} >> {})", self.pick(&[1, 4, 8, 15])),
            6 => format!("({a} / {constant})"),
            7 => format!("{}({a}, {b})", self.pick(&["MIN", "MAX"])),
            8 => format!("({a} {} {b} ? {a} : {constant})", self.pick(&["<", "<=", ">", "!="])),
            9 => format!("abs({a} - {b})"),
            10 => format!("({}){a}", self.pick(&["unsigned char", "signed char", "short", "unsigned short"])),
            12 => {
                let (weight, whole) = (self.pick(leaves), self.pick(&[255, 255, 256, 200, 300]));
                format!("(((unsigned char){a} * {weight} + (unsigned char){b} * ({whole} - {weight})) >> 8)")
            }
            11 => format!("clamp({a}, 0, {constant})"),
            _ => format!("(int)((unsigned){a} << 3 >> 5 & 0xffff)"),
        }
    }

    /// Its bins end with the greatest byte. One that is also read on the way must be counted in place.
    pub(super) fn histogram(&mut self) -> Node {
        let (count, k, greatest) = (self.own_trip_count(300), self.fresh("k"), self.pick(&[3, 40, 255]));
        let (bytes, ty) =
            (self.own_array(Type::U8, &count, (0, greatest), "0"), self.pick(&[Type::U32, Type::I64]));
        let bins = self.own_array(ty, &(greatest + 2).to_string(), (0, 9), "MAY_OVERLAP");
        let bin = format!("{bins}[{bytes}[{k}] {}]", self.pick(&["", "", "/ 4", "+ 1"]));
        let update = match self.below(6) {
            0 => format!("{bin} += {k} - 5;"),
            1 => format!("if ({k} % 3) {bin}--;"),
            2 => format!("{bin} += {bins}[0] & 1;"),
            3 => format!("{{ {bin}++; {} += {bins}[1]; }}", self.outer_variable("seen", "long", false).name),
            _ => format!("{bin}++;"),
        };
        Node::line(format!("for (int {k} = 0; {k} < {count}; {k}++) {update}"), [])
    }
}
