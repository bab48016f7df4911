//! Random C programs aimed at what nestwise transforms.
//!
//! They are free of undefined behaviour under `-fwrapv` by construction. Every counter has a known range,
//! each subscript is formed so that it is not negative, and an array is made as large as its subscripts
//! need and no larger. Divisors, shift counts and conversions to integers are guarded where they are made.

mod arrays;
mod bytes;
mod expressions;
mod idioms;
mod loops;
mod records;
mod statements;
mod unrolled;

use nestwise_ir::Type;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::arrays::{Array, Shape};
use self::loops::Counter;
use crate::program::{Declaration, Program};

const HELPERS: [(&str, &str); 7] = [
    (
        "reported",
        "void srand(unsigned); static int reported(int at, int end) { if (at >= end) { srand(at); return 0; } return at; }",
    ),
    ("table", "static const int table[] = {2, -1, 0, 3};"),
    ("square", "static inline double square(double x) { return x * x; }"),
    ("larger", "static float larger(float a, float b) { if (a > b) return a; return b; }"),
    (
        "clamp",
        "static inline int clamp(int v, int low, int high) { return v < low ? low : v > high ? high : v; }",
    ),
    ("replaceable", "__attribute__((weak)) double replaceable(double x) { return x + 1; }"),
    ("mix", "static unsigned mix(unsigned h, unsigned v) { h ^= v; h *= 16777619u; return h; }"),
];

/// The habits of one program. Without them nearly every nest would be too tangled to transform.
#[derive(Clone, Copy)]
struct Style {
    element: Type,
    depth: usize,
    /// The chance of an unusual loop, subscript or operation.
    oddity: f64,
    /// The chance that a subscript has a constant offset.
    offsets: f64,
    /// The chance that a load reads an array that is also written.
    feedback: f64,
    /// The chance that a target leaves out one of the loops around it.
    sums: f64,
    /// The chance of another statement or loop in a block.
    siblings: f64,
    /// The outermost loop repeats the rest, and is in no subscript.
    time_loop: bool,
    /// Sums may be fused and reordered, so all arithmetic is on small whole numbers.
    licensed: bool,
    /// No statement has two calls that may fail, in an order that C leaves open, so `errno` is a result.
    orders_errors: bool,
    /// Outermost loops are an `omp for`, of which the program runs one thread's share.
    shares: bool,
}

#[derive(Clone)]
struct Size {
    /// In `trial`, where it is a `long`.
    name: String,
    /// In `kernel`, as it is and as a signed number.
    text: String,
    signed: String,
}

#[derive(Clone)]
struct Scalar {
    name: String,
    is_float: bool,
}

struct Generator {
    rng: ChaCha8Rng,
    style: Style,
    declarations: Vec<Declaration>,
    sizes: Vec<Size>,
    shapes: Vec<Shape>,
    arrays: Vec<Array>,
    /// The loops around the current point, and the variables in scope there.
    counters: Vec<Counter>,
    scalars: Vec<Scalar>,
    /// Elements written earlier in the enclosing blocks.
    stored: Vec<Scalar>,
    names: usize,
    statements_left: usize,
}

pub fn program(seed: u64) -> Program {
    use Type::*;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (licensed, depth) = (rng.random_bool(0.1), *[1, 2, 2, 2, 3, 3, 3, 4].choose(&mut rng).unwrap());
    let elements = [F64, F32, F64, F32, F64, F32, I32, I32, U32, I64, U64, U8, I16, I8, U16];
    let style = Style {
        element: *elements[..if licensed { 2 } else { elements.len() }].choose(&mut rng).unwrap(),
        depth,
        oddity: *[0.0, 0.04, 0.1, 0.25].choose(&mut rng).unwrap(),
        offsets: *[0.0, 0.2, 0.6].choose(&mut rng).unwrap(),
        feedback: if licensed { 0.0 } else { *[0.0, 0.1, 0.3, 0.7].choose(&mut rng).unwrap() },
        sums: *[0.0, 0.3, 0.9].choose(&mut rng).unwrap(),
        siblings: *[0.1, 0.3, 0.5].choose(&mut rng).unwrap(),
        time_loop: depth > 1 && rng.random_bool(0.25),
        licensed,
        orders_errors: !licensed && rng.random_bool(0.15),
        shares: !licensed && rng.random_bool(0.08),
    };
    let helpers = HELPERS.map(|(name, text)| Declaration { global: text.into(), ..named(name) });
    let mut generator = Generator {
        rng,
        style,
        declarations: helpers.into(),
        sizes: Vec::new(),
        shapes: Vec::new(),
        arrays: Vec::new(),
        counters: Vec::new(),
        scalars: Vec::new(),
        stored: Vec::new(),
        names: 0,
        statements_left: 6,
    };
    generator.declare_sizes();
    generator.declare_scalars();
    if style.shares {
        generator.declare_team();
    }
    let body = match generator.below(if licensed || style.shares { 1 } else { 12 }) {
        1 => vec![generator.narrow_loop()],
        2 => vec![generator.records()],
        3 if generator.chance(0.3) => vec![generator.histogram()],
        _ => generator.block(),
    };
    generator.declare_arrays();
    let settings = match (licensed, generator.chance(0.2)) {
        (true, _) => "// flags: -ffast-math\n",
        _ if style.shares => "// flags: -fopenmp\n",
        (false, true) => "// flags: -fwrapv\n",
        (false, false) => "",
    };
    Program { settings: settings.into(), declarations: generator.declarations, body }
}

fn named(name: &str) -> Declaration {
    Declaration { name: name.into(), ..Declaration::default() }
}

fn c_type(ty: Type) -> &'static str {
    let narrow = ["signed char", "unsigned char", "short", "unsigned short"];
    [&narrow[..], &["int", "unsigned", "long", "unsigned long", "float", "double"]].concat()[ty as usize]
}

impl Generator {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability.min(1.0))
    }

    fn odd(&mut self) -> bool {
        self.chance(self.style.oddity)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn element(&mut self) -> Type {
        if !self.style.licensed && self.odd() { self.pick(&Type::ALL) } else { self.style.element }
    }

    fn largest_size(&self) -> usize {
        [300, 70, 34, 18][self.style.depth - 1]
    }

    fn declare_sizes(&mut self) {
        for name in &["n", "m", "p"][..1 + self.below(3)] {
            let ty =
                if self.chance(0.7) { "int" } else { self.pick(&["long", "size_t", "unsigned", "short"]) };
            let setup = format!("long {name} = trip_count({});", self.largest_size());
            self.declarations.push(Declaration { parameter: format!("{ty} {name}"), setup, ..named(name) });
            let text = if self.odd() { self.at_a_distance(ty, name) } else { name.to_string() };
            let signed =
                if matches!(ty, "size_t" | "unsigned") { format!("(long){text}") } else { text.clone() };
            self.sizes.push(Size { name: name.to_string(), text, signed });
        }
        let setup = "int step = draw(1, 3);".into();
        self.declarations.push(Declaration { parameter: "int step".into(), setup, ..named("step") });
        let setup = "int flag = draw(0, 1);".into();
        self.declarations.push(Declaration { parameter: "int flag".into(), setup, ..named("flag") });
        let setup = format!("double alpha = draw(-3, 3){};", if self.style.licensed { "" } else { " / 3.5" });
        let ty = if self.style.element == Type::F32 { "float" } else { "double" };
        self.declarations.push(Declaration { parameter: format!("{ty} alpha"), setup, ..named("alpha") });
    }

    /// Hands a value of `trial` to `kernel` through a global or a struct, and gives its spelling there.
    fn at_a_distance(&mut self, ty: &str, value: &str) -> String {
        let name = self.fresh("holder");
        let (declaration, text) = if self.chance(0.4) {
            let (global, setup) = (format!("{ty} {name};"), format!("{name} = {value};"));
            (Declaration { global, setup, ..named(&name) }, name)
        } else {
            let global = match self.below(4) {
                0 => format!(
                    "typedef {ty} {name}_t __attribute__((aligned(16))); struct {name} {{ char tag; {name}_t field; }};"
                ),
                1 => format!("struct {name} {{ char tag; _Alignas(4 * sizeof({ty})) {ty} field; }};"),
                _ => format!("struct {name} {{ char tag; {ty} field; }};"),
            };
            let setup = format!("struct {name} {name}[1] = {{{{0, {value}}}}};");
            let parameter = format!("struct {name} *{name}");
            (Declaration { global, setup, parameter, ..named(&name) }, format!("{name}->field"))
        };
        self.declarations.push(declaration);
        text
    }

    /// gcc asks these two functions for a thread's share, so one thread can play any member of a team.
    fn declare_team(&mut self) {
        let global = "int team, member;\n#ifndef __clang__\nint omp_get_num_threads(void) { return team; }\n\
                      int omp_get_thread_num(void) { return member; }\n#endif";
        let setup = "team = draw(1, 3), member = draw(0, team - 1);".into();
        self.declarations.push(Declaration { global: global.into(), setup, ..named("omp") });
    }

    fn declare_scalars(&mut self) {
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let ty = self.element();
            let scalar = self.outer_variable("s", c_type(ty), ty.is_float());
            self.scalars.push(scalar);
        }
    }

    /// A pointer to so many elements, from `low` to `high`, that no other statement knows.
    fn own_array(&mut self, element: Type, count: &str, (low, high): (i64, i64), flags: &str) -> String {
        let name = self.fresh("own");
        let setup =
            format!("void *{name} = array(\"{name}\", {element:?}, {count}, {low}, {high}, {flags});");
        self.declarations.push(Declaration {
            parameter: format!("{} *{name}", c_type(element)),
            setup,
            ..named(&name)
        });
        name
    }

    /// An `int` parameter that no other statement knows.
    fn own_number(&mut self, value: &str) -> String {
        let name = self.fresh("number");
        let setup = format!("int {name} = {value};");
        self.declarations.push(Declaration { parameter: format!("int {name}"), setup, ..named(&name) });
        name
    }

    /// Smaller inside other loops, so that the interpreters finish in time.
    fn own_trip_count(&mut self, greatest: usize) -> String {
        let greatest = greatest / self.counters.len().pow(2).max(1);
        self.own_number(&format!("trip_count({})", greatest.max(20)))
    }

    /// A variable declared before the loops, whose last value is usually a result.
    fn outer_variable(&mut self, prefix: &str, ty: &str, is_float: bool) -> Scalar {
        let name = self.fresh(prefix);
        let keep = if is_float { "keep_real" } else { "keep_integer" };
        let epilogue = if self.chance(0.8) { format!("{keep}(\"{name}\", {name});") } else { String::new() };
        let local = format!("{ty} {name} = {};", self.below(2));
        self.declarations.push(Declaration { local, epilogue, ..named(&name) });
        Scalar { name, is_float }
    }
}
