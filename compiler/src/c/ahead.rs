//! Everything that `nestwise cc` adds to a file: kernels, guards, and a host that needs no library.

use nestwise_ir::{Guard, Nest, Storage, Type};

use super::{Choices, Unit, guard};
use crate::host::Hook;
use crate::lir::Kernel;
use crate::wide::{self, Allocator, Passes};
use crate::{Architecture, Isa};

/// To evaluate when the original has run after a site with choices was entered.
pub const LEAVE: &str = "nestwise_stop_timer(nestwise_state)";

/// A declaration whose scope is a parallel region, after which the pool may borrow its team.
pub const NOTE_TEAM: &str = "const char nestwise_noted __attribute__((__cleanup__(nestwise_note_team))) = 0;";

/// More would double gcc's time on hosts and guards, and gain nothing. clang ignores these.
const QUICK_TO_COMPILE: &str = "#pragma GCC push_options\n#pragma GCC optimize(\"O1\")\n";
const AS_THE_FLAGS_SAY: &str = "#pragma GCC pop_options\n";

/// The versions of one nest. Without choices, the first runs.
pub struct Site<'a> {
    /// Its function and line in the source, for the names that a debugger or a profiler shows.
    pub place: (&'a str, u32),
    pub versions: Vec<Optimized<'a>>,
    pub choices: Option<&'a Choices>,
}

pub struct Optimized<'a> {
    pub nest: &'a Nest,
    pub guard: &'a Guard,
    /// In any order. The widest that the processor supports runs; if there is none, the original does.
    pub kernels: &'a [Kernel],
    pub threads: Threads,
}

/// Who runs a nest's tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// The calling thread, in order.
    None,
    /// The program's OpenMP team, which the original would start too.
    Team,
    /// Threads of the module's own, which leave nothing behind.
    Pool,
}

/// What the user's compile command says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    pub architecture: Architecture,
    /// The widest instruction set that the flags allow without a check at run time.
    pub isa: Isa,
    /// Kernels may be machine code, which link-time optimization would part from its callers.
    pub takes_assembly: bool,
    /// The file gets [`super::probes`].
    pub is_instrumented: bool,
    /// The file's own parallel regions get [`NOTE_TEAM`].
    pub notes_teams: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AheadOfTime {
    /// Definitions that no other module sees, to go before the user's code.
    pub prelude: String,
    /// For each site, an expression over `nestwise_frame` and `nestwise_state` that is not 0 when the nest has run.
    pub enter: Vec<String>,
    /// What the numbers mean by which an instrumented build says why a version did not run, from 1.
    pub refusals: Vec<String>,
}

pub fn ahead_of_time(sites: &[Site], build: Build) -> AheadOfTime {
    let nests: Vec<&Optimized> = sites.iter().flat_map(|site| &site.versions).collect();
    if nests.is_empty() && !build.is_instrumented && !build.notes_teams {
        return AheadOfTime::default();
    }
    let uses = |threads| nests.iter().any(|nest| nest.threads_in_use() == threads);
    let notes_teams = build.notes_teams || uses(Threads::Team);
    let parts = [
        (true, QUICK_TO_COMPILE),
        (true, include_str!("host/entry.c")),
        (build.architecture == Architecture::X86_64, include_str!("host/x86_64.c")),
        (build.architecture == Architecture::Aarch64, include_str!("host/aarch64.c")),
        (nests.iter().any(|nest| nest.needs_scratch()), include_str!("host/scratch.c")),
        (true, include_str!("host/serial.c")),
        (uses(Threads::Team) || uses(Threads::Pool) || build.is_instrumented, include_str!("host/job.c")),
        (notes_teams || uses(Threads::Pool), include_str!("host/idle_team.c")),
        (notes_teams, include_str!("host/note_team.c")),
        (uses(Threads::Team), include_str!("host/team.c")),
        (uses(Threads::Pool), include_str!("host/crew.c")),
        (uses(Threads::Pool), include_str!("host/borrow.c")),
        (uses(Threads::Pool), include_str!("host/pool.c")),
        (sites.iter().any(|site| site.choices.is_some()), include_str!("host/choice.c")),
        (build.is_instrumented, include_str!("host/probe.c")),
        (build.is_instrumented, include_str!("host/station.c")),
        // These are to be inlined into the user's code.
        (build.is_instrumented, AS_THE_FLAGS_SAY),
        (build.is_instrumented, include_str!("host/probe_inline.c")),
        (build.is_instrumented, QUICK_TO_COMPILE),
        (true, include_str!("guard.c")),
        (nests.iter().any(|nest| nest.has_rows()), include_str!("guard_rows.c")),
    ];
    let mut unit = Unit::new(build.architecture);
    unit.refusals = build.is_instrumented.then(Vec::new);
    unit.text.extend(parts.into_iter().filter_map(|(is_needed, text)| is_needed.then_some(text)));
    for ty in Type::ALL.into_iter().filter(|&ty| nests.iter().any(|nest| nest.scans_in_vectors(ty))) {
        unit.text += &include_str!("guard_scan.c").replace("NAME", ty.name()).replace("ELEMENT", ty.in_c());
    }
    let enter =
        sites.iter().enumerate().map(|(index, Site { place: (function, line), versions, choices })| {
            let function = function.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            let name = format!("nestwise_nest_{function}_line{line}_{index}");
            let names: Vec<String> = (0..versions.len()).map(|at| format!("{name}_v{at}")).collect();
            let mut guards: Vec<(&Guard, String)> = Vec::new();
            for (version, name) in versions.iter().zip(&names) {
                let known =
                    guards.iter().position(|(guard, _)| *guard == version.guard).unwrap_or_else(|| {
                        guards.push((version.guard, format!("{name}_guard")));
                        guard::print(&mut unit, version.guard, version.nest, &guards[guards.len() - 1].1);
                        guards.len() - 1
                    });
                entry(&mut unit, version, name, &guards[known].1, build);
            }
            let Some(choices) = choices else { return format!("{}(nestwise_frame, 0)", names[0]) };
            choices.print(&mut unit, versions[0].nest, &name, &names);
            format!("{name}(nestwise_frame, nestwise_state)")
        });
    let enter = enter.collect();
    unit.text += AS_THE_FLAGS_SAY;
    AheadOfTime { enter, refusals: unit.refusals.take().unwrap_or_default(), prelude: unit.finish() }
}

fn entry(unit: &mut Unit, nest: &Optimized, name: &str, guard: &str, build: Build) {
    let mut kernels: Vec<&Kernel> = nest.kernels.iter().collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.isa));
    kernels.dedup_by_key(|kernel| kernel.isa);
    let (mut checks, mut fallback) = (String::new(), "0".to_owned());
    for kernel in kernels {
        let name = format!("{name}_{}", format!("{:?}", kernel.isa).to_lowercase());
        let compiled =
            build.takes_assembly.then(|| wide::compile(kernel, Allocator::default(), Passes::default()));
        let function = match compiled {
            Some(Ok(code)) => unit.machine_code(&code, &name),
            // Such as a kernel for 128 bits.
            Some(Err(_)) | None => unit.kernel(kernel, &name),
        };
        if kernel.isa <= build.isa {
            fallback = function;
            break;
        }
        checks += &format!("nestwise_processor() > {} ? {function} : ", kernel.isa as u8);
    }
    let scratch = if nest.needs_scratch() { "nestwise_allocate, nestwise_release" } else { "0, 0" };
    let (workers, parallel_for, wait, leave) = match nest.threads_in_use() {
        Threads::None => ("nestwise_serial_workers", "nestwise_serial_for", "nestwise_wait", ""),
        Threads::Team => ("nestwise_team_workers", "nestwise_team_for", "nestwise_wait", ""),
        Threads::Pool => {
            ("nestwise_workers", "nestwise_pool_for", "nestwise_pool_wait", "nestwise_leave_pool(&entry);")
        }
    };
    let too_narrow = unit.refusal(|| "this processor lacks the instructions of the new code".into());
    let may_trap = unit.refusal(|| "floating-point traps are switched on".into());
    let no_scratch = unit.refusal(|| guard::NO_SCRATCH.into());
    let row_by_row = nest.guard.row_by_row.as_ref().map_or(String::new(), |rows| {
        guard::print_row_by_row(unit, rows, nest.nest, guard, &format!("{name}_rows"));
        format!(" || (entry.workers = 1, {name}_rows(&entry.host, frame, code))")
    });
    // Only the original raises each exception at its own place.
    unit.text += &format!(
        "static __attribute__((__noinline__)) int {name}(const unsigned long long *frame, int is_serial) {{
  struct nestwise_entry entry = {{{{{workers}, {scratch}, {parallel_for}, {wait}, nestwise_post}}, is_serial}};
  nestwise_code *const code = {checks}{fallback};
  const int ran = !code ? {too_narrow} : nestwise_float_may_trap() ? {may_trap}
    : ({guard}(&entry.host, frame) && (code(&entry.host, (long)frame, 0, 0) || {no_scratch})){row_by_row};
  {leave}
  return ran;
}}\n"
    );
}

impl<'a> From<Optimized<'a>> for Site<'a> {
    fn from(only: Optimized<'a>) -> Site<'a> {
        Site { place: ("", 0), versions: vec![only], choices: None }
    }
}

impl Optimized<'_> {
    fn threads_in_use(&self) -> Threads {
        if self.calls(Hook::ParallelFor) { self.threads } else { Threads::None }
    }

    fn needs_scratch(&self) -> bool {
        self.calls(Hook::Allocate) || self.has_rows()
    }

    fn scans_in_vectors(&self, ty: Type) -> bool {
        let mut scans = self.guard.scans.iter();
        scans.any(|scan| scan.runs_in_vectors(self.nest) && self.nest.arrays[scan.array].element == ty)
    }

    fn has_rows(&self) -> bool {
        self.nest.arrays.values().any(|array| matches!(array.storage, Storage::Rows(_)))
    }

    fn calls(&self, wanted: Hook) -> bool {
        self.kernels.iter().any(|kernel| kernel.calls(wanted))
    }
}
