//! Prints functions and their control flow.

use nestwise_ir::Type;

use super::{Unit, features, literal};
use crate::Isa;
use crate::lir::{Address, Cache, Function, Instr, Kernel, Reg, Shape};
use crate::lir_print::{list, lowercase};

/// Whatever the user's flags, gcc is to round as written, to make every call for its `errno`, and not to redo the recipe's work.
/// The last two keep the order of operations, and give each loop its own register allocation.
const GCC_OPTIONS: &str = "\"O2\", \"no-fast-math\", \"fp-contract=off\", \"no-tree-vectorize\", \
    \"no-tree-slp-vectorize\", \"no-unroll-loops\", \"no-tree-loop-distribute-patterns\", \"no-tree-builtin-call-dce\", \
    \"no-tree-ter\", \"ira-region=all\"";
/// The same for clang. Each compiler ignores what is meant for the other.
const CLANG_PRAGMAS: &str = "#pragma float_control(precise, on)\n#pragma clang fp contract(off)\n";
const CLANG_LOOP_PRAGMA: &str = "#pragma clang loop vectorize(disable) interleave(disable) unroll(disable)\n";

impl Unit {
    /// Adds the kernel's functions, all static, and returns the name of its entry.
    pub(super) fn kernel(&mut self, kernel: &Kernel, name: &str) -> String {
        let mut attributes = format!("__noinline__, __optimize__({GCC_OPTIONS})");
        if kernel.isa != Isa::Baseline {
            let features = features(kernel.isa).collect::<Vec<_>>().join(",");
            let bits = kernel.isa.vector_bytes() * 8;
            attributes += &format!(", __target__(\"{features}\"), __min_vector_width__({bits})");
        }
        for (index, function) in kernel.functions.iter().enumerate().rev() {
            self.text += &format!(
                "static __attribute__(({attributes}))\n\
                 long {name}_{index}(const struct nestwise_host *host, long env, long index, long worker) {{\n\
                 {CLANG_PRAGMAS}"
            );
            let mut printer = Printer { unit: self, isa: kernel.isa, kernel: name, function, depth: 1 };
            printer.declarations();
            printer.block(&function.body);
            self.text += "}\n";
        }
        format!("{name}_0")
    }
}

pub(super) struct Printer<'a> {
    pub unit: &'a mut Unit,
    pub isa: Isa,
    pub kernel: &'a str,
    function: &'a Function,
    depth: usize,
}

impl Printer<'_> {
    fn declarations(&mut self) {
        if self.function.stack_bytes > 0 {
            self.line(format!("char stack[{}] __attribute__((__aligned__(64)));", self.function.stack_bytes));
        }
        let mut by_shape: Vec<(Shape, Vec<Reg>)> = Vec::new();
        for (reg, &shape) in &self.function.regs {
            match by_shape.iter_mut().find(|group| group.0 == shape) {
                Some(group) => group.1.push(reg),
                None => by_shape.push((shape, vec![reg])),
            }
        }
        for (shape, regs) in by_shape {
            let name = self.shape_type(shape);
            regs.chunks(16).for_each(|some| self.line(format!("{name} {};", list(some))));
        }
    }

    fn block(&mut self, block: &[Instr]) {
        for instr in block {
            match instr {
                Instr::Set(reg, op) => self.set(*reg, op),
                Instr::Store { element, address, value, mask } => {
                    self.store(*element, *address, *value, *mask)
                }
                Instr::Prefetch(address, cache) => {
                    let place = self.memory(Type::U8, 1, *address);
                    let locality = if *cache == Cache::First { 3 } else { 2 };
                    // Without a barrier, gcc moves them all to the top of the block.
                    self.line(format!(
                        "__builtin_prefetch(&{place}, 0, {locality}); __asm__ __volatile__(\"\");"
                    ));
                }
                Instr::If { cond, then, otherwise } => {
                    self.nested(format!("if ({cond})"), then);
                    if !otherwise.is_empty() {
                        self.nested("else".into(), otherwise);
                    }
                }
                Instr::Loop { counter, last, step, body } => {
                    self.unit.text += CLANG_LOOP_PRAGMA;
                    self.nested(format!("for (; {counter} <= {last}; {counter} += {step})"), body);
                }
                Instr::Hook { hook, arguments, result } => {
                    let target = result.map_or(String::new(), |reg| format!("{reg} = "));
                    let arguments: String = arguments.iter().map(|reg| format!(", {reg}")).collect();
                    self.line(format!("{target}host->{}(host{arguments});", lowercase(hook)));
                }
                Instr::Return(value) => self.line(format!("return {};", literal(*value))),
            }
        }
    }

    fn nested(&mut self, head: String, body: &[Instr]) {
        self.line(head + " {");
        self.depth += 1;
        self.block(body);
        self.depth -= 1;
        self.line("}".into());
    }

    pub fn line(&mut self, line: String) {
        self.unit.text.extend(std::iter::repeat_n("  ", self.depth).chain([line.as_str(), "\n"]));
    }

    pub fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }

    /// The type of a lane. Without mask registers, a mask is a full vector whose lanes are 0 or -1.
    pub fn lane_type(&self, shape: Shape) -> Type {
        match shape {
            Shape::Scalar(ty) | Shape::Vector(ty, _) => ty,
            Shape::Mask(_) if self.isa.has_mask_registers() => Type::U16,
            Shape::Mask(lanes) => signed(self.isa.vector_bytes() / lanes),
        }
    }

    pub fn shape_type(&mut self, shape: Shape) -> String {
        let ty = self.lane_type(shape);
        self.unit.type_name(ty, if ty == Type::U16 { 1 } else { shape.lane_count() })
    }

    /// The lvalue of `lanes` elements at `address`.
    pub fn memory(&mut self, element: Type, lanes: u32, address: Address) -> String {
        let index = address.index.map_or(String::new(), |(index, scale)| format!(" + {index} * {scale}"));
        let offset = if address.offset == 0 { String::new() } else { format!(" + {}", address.offset) };
        format!("(*({}_u *)((char *){}{index}{offset}))", self.unit.type_name(element, lanes), address.base)
    }
}

pub(super) fn signed(bytes: u32) -> Type {
    if bytes == 4 { Type::I32 } else { Type::I64 }
}
