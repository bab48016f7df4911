//! Arrays in their various spellings, and subscripts that stay inside them.

use std::collections::BTreeMap;

use nestwise_ir::Type;
use rand::seq::SliceRandom;

use super::loops::{Counter, plus};
use super::{Generator, Scalar, c_type, named};
use crate::program::{Declaration, Node};

/// For each dimension, the lengths that subscripts need: the greatest constant to add to each sum of sizes.
/// Arrays that share a shape have equal strides, so they can be swapped or be exactly the same.
pub type Shape = Vec<BTreeMap<String, i64>>;

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub element: Type,
    pub shape: usize,
    pub spelling: Spelling,
    written: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Flat,
    /// Flat, through a pointer in a struct.
    Member,
    VariableLength,
    Global,
    Rows,
    /// Flat, of structs with two or three fields.
    Records(usize),
}

impl Generator {
    /// An element to assign to.
    pub(super) fn target(&mut self) -> Scalar {
        let mut counters = self.subscript_counters();
        while !counters.is_empty() && (counters.len() > 3 || self.chance(self.style.sums)) {
            counters.remove(self.below(counters.len()));
            if counters.len() <= 3 && self.chance(0.8) {
                break;
            }
        }
        self.element_at(counters, true, self.style.offsets / 4.0, None)
    }

    pub(super) fn load(&mut self, is_float: bool) -> Scalar {
        let mut counters = self.subscript_counters();
        let written = self.chance(self.style.feedback);
        while counters.len() > 3 || (!counters.is_empty() && self.chance(0.1 + self.style.sums / 2.0)) {
            counters.remove(self.below(counters.len()));
            if counters.len() <= 2 && self.chance(0.7) {
                break;
            }
        }
        self.element_at(counters, written, self.style.offsets, Some(is_float))
    }

    /// A load that only its condition keeps inside the array.
    pub(super) fn protected_load(&mut self, is_float: bool) -> Option<String> {
        let Counter { name: i, size, .. } = self.counters.last()?.clone();
        let array = self.array_of(1, false, Some(is_float));
        self.require(array.shape, 0, &size.name, 0);
        let (condition, subscript) = match self.chance(0.5) {
            true => (format!("{i} > 1 && {i} < {}", size.text), format!("{i} - 2")),
            false => (format!("{i} + 1 < {}", size.text), format!("{i} + 1")),
        };
        Some(format!("({condition} ? {} : 1)", self.spell(&array, &[subscript])))
    }

    /// A loop over the interleaved channels of the innermost loop's pixel.
    pub(super) fn channels(&mut self) -> Node {
        let Counter { name: i, size, slack, .. } = self.counters.last().unwrap().clone();
        let (k, count, is_float) = (self.fresh("k"), self.pick(&[2, 3, 4]), self.element().is_float());
        let feeds_back = self.chance(self.style.feedback);
        let [target, source] =
            [(true, 0), (feeds_back, self.pick(&[0, 1, count]))].map(|(written, ahead)| {
                let array = self.array_of(1, written, Some(is_float));
                // A global is only twice as long as the greatest size.
                let step = if array.spelling == Spelling::Global { 1 } else { count };
                self.require(
                    array.shape,
                    0,
                    &format!("{step} * {}", size.name),
                    count + ahead - step * slack,
                );
                self.spell(&array, &[format!("{step} * {i} + {k} + {ahead}")])
            });
        Node::line(format!("for (int {k} = 0; {k} < {count}; {k}++) {target} += {source};"), [])
    }

    /// A sum over a few neighbours of the innermost loop's point, as in a filter. Some skip the edge.
    pub(super) fn window(&mut self) -> Node {
        let Counter { name: i, size, slack, .. } = self.counters.last().unwrap().clone();
        let (target, feeds_back) = (self.target(), self.chance(self.style.feedback));
        let array = self.array_of(1, feeds_back, Some(target.is_float));
        let (k, local, trips) = (self.fresh("k"), self.fresh("sum"), self.pick(&[2, 3, 4, 5, 9]));
        self.require(array.shape, 0, &size.name, trips - slack);
        let (test, back) =
            if self.chance(0.3) { (format!("if ({i} + {k} >= 1)"), 1) } else { (String::new(), 0) };
        let source = self.spell(&array, &[format!("{i} + {k} - {back}")]);
        let (name, ty) = (target.name, c_type(array.element));
        let sum = |into: &str| format!("for (int {k} = 0; {k} < {trips}; {k}++) {test} {into} += {source};");
        let text = match self.chance(0.6) {
            true => format!("{{ {ty} {local} = 0; {} {name} = {local}; }}", sum(&local)),
            false => format!("{{ {name} = 0; {} }}", sum(&name)),
        };
        Node::line(text, [])
    }

    /// The parts of the innermost loop's point, such as a complex number, in any order and not always all.
    pub(super) fn parts(&mut self, written: bool, count: i64) -> Vec<Scalar> {
        let Counter { name: i, size, slack, .. } = self.counters.last().unwrap().clone();
        let is_float = self.element().is_float();
        let array = self.array_of(1, written, Some(is_float));
        let (count, ahead) = (if array.spelling == Spelling::Global { 2 } else { count }, self.below(4) / 3);
        let mut names: Vec<String> = if let Spelling::Records(fields) = array.spelling {
            self.require(array.shape, 0, &size.name, ahead as i64 - slack);
            let field = |field: &&str| format!("{}[{i} + {ahead}].{field}", array.name);
            ["x", "y", "z"][..fields].iter().map(field).collect()
        } else {
            self.require(array.shape, 0, &format!("{count} * {}", size.name), ahead as i64 - count * slack);
            (0..count)
                .map(|part| self.spell(&array, &[format!("{count} * {i} + {part} + {ahead}")]))
                .collect()
        };
        names.shuffle(&mut self.rng);
        names.truncate(names.len() - usize::from(self.chance(0.2)));
        names.into_iter().map(|name| Scalar { name, is_float }).collect()
    }

    /// A pointer that moves along an array of its own, once for each pass through this point.
    pub(super) fn bumped_pointer(&mut self) -> Scalar {
        let (name, element) = (self.fresh("cursor"), self.element());
        let trips = self.counters.iter().map(|c| format!("({})", plus(&c.size.name, -c.slack.min(0))));
        let count = trips.chain(["1".into()]).collect::<Vec<_>>().join(" * ");
        let setup = format!("void *{name} = array(\"{name}\", {element:?}, {count}, 0, 0, 0);");
        self.declarations.push(Declaration {
            parameter: format!("{} *{name}", c_type(element)),
            setup,
            ..named(&name)
        });
        Scalar { name: format!("*{name}++"), is_float: element.is_float() }
    }

    pub(super) fn swap(&mut self) -> Option<Node> {
        let flat = || self.arrays.iter().filter(|array| array.spelling == Spelling::Flat);
        let twins = |a: &Array, b: &Array| a.name != b.name && (a.shape, a.element) == (b.shape, b.element);
        let (a, b) = flat().filter(|a| a.written).find_map(|a| Some((a, flat().find(|b| twins(a, b))?)))?;
        let (ty, a, b) = (c_type(a.element), &a.name, &b.name);
        Some(Node::line(format!("{{ {ty} *was = {a}; {a} = {b}; {b} = was; }}"), []))
    }

    fn subscript_counters(&mut self) -> Vec<Counter> {
        let mut counters: Vec<Counter> = self.counters.iter().filter(|c| c.in_subscripts).cloned().collect();
        if self.chance(0.1 + self.style.sums / 3.0) {
            counters.shuffle(&mut self.rng);
        }
        counters
    }

    fn element_at(
        &mut self,
        counters: Vec<Counter>,
        written: bool,
        offsets: f64,
        is_float: Option<bool>,
    ) -> Scalar {
        let array = self.array_of(counters.len(), written, is_float);
        let mut subscripts = Vec::new();
        for (dimension, counter) in counters.iter().enumerate() {
            let (text, sizes, constant) =
                self.subscript(counter, offsets, counters.len() < 3, is_float.is_some());
            self.require(array.shape, dimension, &sizes, constant);
            subscripts.push(text);
        }
        Scalar { name: self.spell(&array, &subscripts), is_float: array.element.is_float() }
    }

    pub(super) fn require(&mut self, shape: usize, dimension: usize, sizes: &str, constant: i64) {
        let known = self.shapes[shape][dimension].entry(sizes.into()).or_insert(constant);
        *known = constant.max(*known);
    }

    /// Its text, and the length that it needs as a sum of sizes and a constant.
    fn subscript(
        &mut self,
        counter: &Counter,
        offsets: f64,
        may_grow: bool,
        is_load: bool,
    ) -> (String, String, i64) {
        let Counter { name: i, least, size, slack, .. } = counter;
        let (n, length) = (&size.text, size.name.clone());
        let counters = self.counters.clone();
        let other = self.pick(&counters);
        let form = if self.odd() { self.below(12) } else { usize::MAX };
        match form {
            0 if *slack >= 0 => (format!("{n} - 1 - {i}"), length, -least),
            1 if *slack >= 0 => (format!("({i} + 1) % {n}"), length, 0),
            2 if *slack >= 0 => (format!("({i} + {n} - 1) % {n}"), length, 0),
            3 => (format!("({i} > 0 ? {i} - 1 : 0)"), length, -slack),
            4 if *slack >= 0 => {
                (format!("clamp({}, 0, {n} - 1)", plus(i, self.pick(&[-2, 1, 2]))), length, 0)
            }
            5 => (format!("{i} {}", self.pick(&["/ 2", "% 3", "/ 4"])), length, -slack),
            6 if may_grow => (format!("2 * {i} + {}", self.below(2)), format!("2 * {length}"), -2 * slack),
            7 | 8 if may_grow => {
                let sizes = format!("{length} + {}", other.size.name);
                (format!("{i} + {}", other.name), sizes, -slack - other.slack - 1)
            }
            9 => (self.below(2).to_string(), "0".into(), 2),
            10 if is_load || self.chance(0.3) => {
                let (table, ty) =
                    (self.fresh("index"), self.pick(&[Type::I32, Type::I32, Type::I64, Type::U16]));
                let setup = format!(
                    "void *{table} = array(\"{table}\", {ty:?}, {}, 0, {length}, 0);",
                    plus(&length, -slack)
                );
                self.declarations.push(Declaration {
                    parameter: format!("{} *{table}", c_type(ty)),
                    setup,
                    ..named(&table)
                });
                (format!("{table}[{i}]"), length, 0)
            }
            11 => (other.name, other.size.name, -other.slack),
            _ => {
                let offset =
                    if self.chance(offsets) { self.pick(&[-2, -1, -1, 1, 1, 2]).max(-least) } else { 0 };
                (plus(i, offset), length, offset - slack)
            }
        }
    }

    pub(super) fn array_of(&mut self, rank: usize, written: bool, is_float: Option<bool>) -> Array {
        let fits = |array: &&Array| {
            (self.shapes[array.shape].len(), array.written) == (rank, written)
                && is_float.is_none_or(|is_float| array.element.is_float() == is_float)
        };
        let known: Vec<Array> = self.arrays.iter().filter(fits).cloned().collect();
        if known.len() >= 2 || (!known.is_empty() && self.chance(0.6)) {
            return self.pick(&known);
        }
        let element = match (self.element(), is_float) {
            (ty, Some(true)) if !ty.is_float() => self.pick(&[Type::F32, Type::F64]),
            (ty, Some(false)) if ty.is_float() => self.pick(&[Type::I32, Type::I32, Type::U8, Type::I64]),
            (ty, _) => ty,
        };
        let shared = self.shapes.iter().position(|shape| shape.len() == rank).filter(|_| self.chance(0.5));
        let shape = shared.unwrap_or_else(|| {
            self.shapes.push(vec![BTreeMap::new(); rank]);
            self.shapes.len() - 1
        });
        let spelling = match self.below(14) {
            0..=3 if rank > 1 => Spelling::VariableLength,
            4 if rank == 2 => Spelling::Rows,
            5 if rank <= 1 || (rank == 2 && self.style.depth > 1) => Spelling::Global,
            6 => Spelling::Records(2 + self.below(2)),
            7 => Spelling::Member,
            _ => Spelling::Flat,
        };
        let array =
            Array { name: self.fresh(if written { "a" } else { "in" }), element, shape, spelling, written };
        self.arrays.push(array.clone());
        array
    }

    pub(super) fn spell(&mut self, array: &Array, subscripts: &[String]) -> String {
        let name = &array.name;
        let grouped = |text: &String| if text.contains(' ') { format!("({text})") } else { text.clone() };
        let flat = subscripts.iter().enumerate().fold("0".into(), |outer: String, (dimension, subscript)| {
            match dimension {
                0 => subscript.clone(),
                _ => {
                    format!("{} * pitch{}_{dimension} + {}", grouped(&outer), array.shape, grouped(subscript))
                }
            }
        });
        match array.spelling {
            Spelling::Flat if self.odd() => format!("(*({name} + ({flat})))"),
            Spelling::Flat => format!("{name}[{flat}]"),
            Spelling::Member => format!("{name}->data[{flat}]"),
            Spelling::Records(fields) => format!("{name}[{flat}].{}", self.pick(&["x", "y", "z"][..fields])),
            _ => subscripts.iter().fold(name.clone(), |text, subscript| format!("{text}[{subscript}]")),
        }
    }

    /// Called last, when the shapes are known.
    pub(super) fn declare_arrays(&mut self) {
        for (shape, dimensions) in self.shapes.clone().iter().enumerate() {
            for (dimension, needs) in dimensions.iter().enumerate() {
                let [length, pitch] = ["length", "pitch"].map(|kind| format!("{kind}{shape}_{dimension}"));
                let needed = needs.iter().fold("1".into(), |rest: String, (sizes, &constant)| {
                    format!("fmax({}, {rest})", plus(sizes, constant))
                });
                let ty = if self.odd() { self.pick(&["long", "size_t", "unsigned"]) } else { "int" };
                let parameter = if dimension > 0 { format!("{ty} {length}") } else { String::new() };
                self.declarations.push(Declaration {
                    parameter,
                    setup: format!("long {length} = {needed};"),
                    ..named(&length)
                });
                let value = if self.style.licensed { length } else { format!("pitch({length})") };
                let setup = format!("long {pitch} = {value};");
                self.declarations.push(Declaration {
                    parameter: format!("{ty} {pitch}"),
                    setup,
                    ..named(&pitch)
                });
            }
        }
        for array in self.arrays.clone() {
            let declaration = self.declaration_of(&array);
            self.declarations.push(declaration);
        }
    }

    fn declaration_of(&self, array: &Array) -> Declaration {
        let Array { name, element, shape, .. } = array;
        let (ty, rank) = (c_type(*element), self.shapes[*shape].len());
        let lengths: Vec<String> = (0..rank).map(|dimension| format!("length{shape}_{dimension}")).collect();
        let flat =
            lengths.iter().enumerate().fold(
                "1".into(),
                |outer: String, (dimension, length)| match dimension {
                    0 => length.clone(),
                    _ => format!("({outer} - 1) * pitch{shape}_{dimension} + {length}"),
                },
            );
        let flags = if self.style.licensed { "WHOLE" } else { "MAY_OVERLAP | ANY_VALUES" };
        let range = if self.style.licensed {
            3
        } else if element.is_float() {
            1
        } else {
            100
        };
        let contents = |count: &str| format!("{element:?}, {count}, -{range}, {range}, {flags}");
        let data = |count: &str| format!("array(\"{name}\", {})", contents(count));
        let pointer = |value: String| format!("void *{name} = {value};");
        let none = String::new;
        let (global, parameter, setup) = match array.spelling {
            Spelling::Flat => (none(), format!("{ty} *{name}"), pointer(data(&flat))),
            Spelling::Member => (
                format!("struct {name} {{ int tag; {ty} *data; }};"),
                format!("struct {name} *{name}"),
                format!("struct {name} {name}[1] = {{{{0, {}}}}};", data(&flat)),
            ),
            Spelling::VariableLength => (
                none(),
                format!("{ty} {name}[][{}]", lengths[1..].join("][")),
                pointer(data(&lengths.join(" * "))),
            ),
            Spelling::Rows => {
                let (rows, row) = (&lengths[0], format!("{} * sizeof({ty})", lengths[1]));
                let table = format!("row_table({}, {rows}, {row}, {flags})", data(&lengths.join(" * ")));
                (none(), format!("{ty} **{name}"), pointer(table))
            }
            Spelling::Records(fields) => (
                format!("struct {name} {{ {ty} {}; }};", ["x", "y", "z"][..fields].join(", ")),
                format!("struct {name} *{name}"),
                pointer(data(&format!("{fields} * ({flat})"))),
            ),
            Spelling::Global => {
                let side = 2 * self.largest_size() + 8;
                let setup =
                    format!("adopt(\"{name}\", &{name}, {});", contents(&side.pow(rank as u32).to_string()));
                (format!("{ty} {name}{};", format!("[{side}]").repeat(rank)), none(), setup)
            }
        };
        Declaration { global, parameter, setup, ..named(name) }
    }
}
