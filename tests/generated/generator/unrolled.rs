//! A loop of its own that is unrolled by hand.

use nestwise_ir::Type;

use super::{Generator, c_type};
use crate::program::Node;

impl Generator {
    /// Now and then one copy differs, the copies leave a gap, or they run backwards.
    pub(super) fn unrolled(&mut self) -> Node {
        let (element, copies) = (self.pick(&[Type::F64, Type::F32, Type::U32]), self.pick(&[2, 2, 3, 4, 5]));
        let (count, k, ty) = (self.own_trip_count(70), self.fresh("k"), c_type(element));
        let length = format!("{count} + 12");
        let [input, output] = [(); 2].map(|()| self.own_array(element, &length, (0, 9), "MAY_OVERLAP"));
        let input = if self.chance(0.3) { output.clone() } else { input };
        let (read_at, written_at) = self.pick(&[(0, 0), (0, 0), (0, 0), (0, 1), (1, 0), (2, 2)]);
        let (form, odd_copy, has_one_temporary) = (self.below(5), self.below(8 * copies), self.chance(0.3));
        let names: Vec<String> = (0..copies).map(|_| self.fresh("t")).collect();

        let mut halves: Vec<[String; 2]> = Vec::new();
        for copy in 0..copies {
            let t = &names[if has_one_temporary { 0 } else { copy }];
            let read = format!("{input}[{k} + {}]", copy + read_at + usize::from(copy == odd_copy));
            let written = format!("{output}[{k} + {}]", copy + written_at);
            halves.push(match form {
                0 => [format!("{t} = {read} * 3;"), format!("{written} = {t} + 1;")],
                1 => [format!("{t} += {read};"), format!("{written} = {t};")],
                2 => [format!("{t} = {read};"), format!("if ({t} > 4) {written} = {t} + ({k} + {copy});")],
                3 => [format!("if ({read} > 4) {t} = {read};"), format!("{written} = {t};")],
                _ => [format!("{t} = {read};"), format!("if ({k} + {copy} > 5) {written} += {t};")],
            });
        }
        if self.chance(0.1) {
            halves.reverse();
        }
        let body = match self.chance(0.4) {
            true => [0, 1].map(|half| halves.iter().map(|it| it[half].as_str()).collect::<String>()).concat(),
            false => halves.concat().concat(),
        };
        let declarations: String = names.iter().map(|name| format!("{ty} {name} = 1; ")).collect();
        let (outside, inside) =
            if self.chance(0.6) { (&declarations[..], "") } else { ("", &declarations[..]) };
        let (counter, step) = (self.pick(&["int", "long", "unsigned"]), copies + self.below(8) / 7);
        let head = format!("for ({counter} {k} = 0; {k} < {count}; {k} += {step})");
        Node::line(format!("{{ {outside}{head} {{ {inside}{body} }} }}"), [])
    }
}
