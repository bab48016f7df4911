//! Everything that `nestwise cc` adds to a file: kernels, guards, and a host that needs no library of ours.

use nestwise_ir::{Guard, Nest, Storage};

use super::{Unit, features, guard};
use crate::Isa;
use crate::host::Hook;
use crate::lir::{Instr, Kernel};

/// Threads are used only where they can take over the caller's rounding mode.
const FLOAT_CONTROL: Option<&str> = if cfg!(target_arch = "x86_64") {
    Some(include_str!("float_control_x86_64.c"))
} else if cfg!(target_arch = "aarch64") {
    Some(include_str!("float_control_aarch64.c"))
} else {
    None
};

pub struct Optimized<'a> {
    pub nest: &'a Nest,
    pub guard: &'a Guard,
    /// In any order. The widest that the processor supports runs; if there is none, the original does.
    pub kernels: &'a [Kernel],
}

/// What the user's compile command says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    /// The widest instruction set that the flags allow without a check at run time.
    pub isa: Isa,
    /// `-fopenmp`. Without it, tasks run in order on the calling thread.
    pub openmp: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AheadOfTime {
    /// Static definitions, to go before the user's code.
    pub prelude: String,
    /// For each nest, an expression over `nestwise_frame` that is not 0 when the nest has run.
    pub enter: Vec<String>,
}

pub fn ahead_of_time(nests: &[Optimized], build: Build) -> AheadOfTime {
    if nests.is_empty() {
        return AheadOfTime::default();
    }
    let threads = build.openmp && nests.iter().flat_map(|nest| nest.kernels).any(starts_tasks);
    let has_rows =
        |nest: &Optimized| nest.nest.arrays.values().any(|a| matches!(a.storage, Storage::Rows(_)));
    let mut unit = Unit::default();
    unit.text += include_str!("host.c");
    match FLOAT_CONTROL.filter(|_| threads) {
        Some(float_control) => unit.text.extend([float_control, include_str!("host_openmp.c")]),
        None => unit.text += include_str!("host_serial.c"),
    }
    unit.text += "static const struct nestwise_host nestwise_host = {nestwise_workers, nestwise_allocate,\n  \
        nestwise_release, nestwise_parallel_for, nestwise_wait, nestwise_post};\n";
    unit.text += include_str!("guard.c");
    if nests.iter().any(has_rows) {
        unit.text += include_str!("guard_rows.c");
    }
    let enter = nests.iter().enumerate().map(|(index, nest)| {
        let name = format!("nestwise_nest{index}");
        entry(&mut unit, nest, &name, build.isa);
        format!("{name}(nestwise_frame)")
    });
    AheadOfTime { enter: enter.collect(), prelude: unit.finish() }
}

fn entry(unit: &mut Unit, nest: &Optimized, name: &str, allowed: Isa) {
    let mut kernels: Vec<&Kernel> = nest.kernels.iter().collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.isa));
    kernels.dedup_by_key(|kernel| kernel.isa);
    let (mut checks, mut fallback) = (String::new(), "0".to_owned());
    for kernel in kernels {
        let function = unit.kernel(kernel, &format!("{name}_{:?}", kernel.isa).to_lowercase());
        if kernel.isa <= allowed {
            fallback = function;
            break;
        }
        let tests: Vec<_> =
            features(kernel.isa).map(|name| format!("__builtin_cpu_supports(\"{name}\")")).collect();
        checks += &format!("{} ? {function}\n    : ", tests.join(" && "));
    }
    guard::print(unit, nest.guard, nest.nest, &format!("{name}_guard"));
    // The user's constructors may run before the one that inspects the processor.
    let inspect = if checks.is_empty() { "" } else { "  __builtin_cpu_init();\n" };
    unit.text += &format!(
        "static __attribute__((__noinline__)) int {name}(const unsigned long long *frame) {{\n  \
           nestwise_code *code;\n{inspect}  \
           code = {checks}{fallback};\n  \
           return code && {name}_guard(frame) && code(&nestwise_host, (long)frame, 0, 0);\n}}\n"
    );
}

fn starts_tasks(kernel: &Kernel) -> bool {
    let mut found = false;
    Instr::visit_all(&kernel.functions[0].body, &mut |instr| {
        found |= matches!(instr, Instr::Hook { hook: Hook::ParallelFor, .. });
    });
    found
}
