//! A loop of its own over records of five numbers or more, whose lanes are too far apart for a shuffle.

use nestwise_ir::Type;
use rand::seq::SliceRandom;

use super::{Generator, c_type};
use crate::program::Node;

impl Generator {
    /// Now and then a field is left out, is stored twice, or is that of the next record.
    pub(super) fn records(&mut self) -> Node {
        let (element, fields) =
            (self.pick(&[Type::F64, Type::F32, Type::F32, Type::U32]), self.pick(&[5, 6, 9, 11, 17]));
        let (count, k, m) = (self.own_trip_count(70), self.fresh("k"), self.fresh("m"));
        let pitch =
            if self.chance(0.25) { self.own_number(&format!("pitch({fields})")) } else { fields.to_string() };
        let length = format!("({count} + 1) * {pitch} + {fields}");
        let [input, output] = [(); 2].map(|()| self.own_array(element, &length, (0, 9), "MAY_OVERLAP"));
        let input = if self.chance(0.3) { output.clone() } else { input };
        let field = |array: &str, record: &str, field: &dyn ToString| {
            format!("{array}[{record} * {pitch} + {}]", field.to_string())
        };

        let (ty, total) = (c_type(element), self.fresh("total"));
        let mut body = format!("{ty} {total} = 1;");
        let (first, end) = (self.pick(&[0, 0, 1]), fields - self.pick(&[0, 0, 1]));
        let each = format!("for (int {m} = {first}; {m} < {end}; {m}++)");
        body += &format!(" {each} {total} += {};", field(&input, &k, &m));
        if self.chance(0.4) {
            // An overlapping array may have stored anything in the record.
            let divisor = if element == Type::U32 { format!("({total} | 1)") } else { total };
            body += &format!(" {each} {} = {} / {divisor};", field(&output, &k, &m), field(&input, &k, &m));
        } else {
            let mut stored: Vec<usize> = (0..fields).chain(self.chance(0.3).then_some(1)).collect();
            if self.chance(0.5) {
                stored.shuffle(&mut self.rng);
            }
            for at in stored.into_iter().skip(self.below(4) / 3) {
                let record = if self.chance(0.03) { format!("({k} + 1)") } else { k.clone() };
                let source =
                    if self.chance(0.2) { "2".into() } else { field(&input, &record, &self.below(fields)) };
                let operator = if self.chance(0.1) && element.is_float() { "+ sqrt" } else { "+" };
                body += &format!(" {} = {source} {operator}({total});", field(&output, &k, &at));
            }
        }
        let test = match self.chance(0.4) {
            true => {
                let least = self.pick(&[-1, -40]);
                format!("if ({}[{k}] < 0)", self.own_array(Type::I32, &count, (least, 1), "0"))
            }
            false => String::new(),
        };
        Node::line(format!("for (int {k} = 0; {k} < {count}; {k}++) {test} {{ {body} }}"), [])
    }
}
