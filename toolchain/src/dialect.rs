//! What the flags and the predefined macros say about the meaning of the source and about the machine.

use std::collections::HashMap;

use nestwise_compiler::{Architecture, Isa};
use nestwise_frontend::{Family, Options};
use nestwise_ir::Permissions;
use nestwise_optimizer::HostCompiler;
use serde::{Deserialize, Serialize};

use super::CommandLine;
use super::real_flags::RealFlags;

/// Groups of flags that optimized code cannot honour, and why. A flag also stands for its longer forms.
const OBSTACLES: [(&str, &str); 7] = [
    ("-fsanitize", "checks the loops as they are written"),
    (
        "--coverage -coverage -ftest-coverage -fcoverage-mapping -fprofile-arcs -fprofile-generate \
         -fprofile-use -fprofile-instr-generate -fprofile-instr-use -fcs-profile-generate \
         -fbranch-probabilities -finstrument-functions -fprofile-instrument",
        "counts the code as it is written",
    ),
    (
        "-frounding-math -fsignaling-nans -ffp-model=strict -ffp-exception-behavior=strict \
         -ffp-exception-behavior=maytrap -fnon-call-exceptions",
        "makes the floating-point environment visible",
    ),
    ("-ftrapv", "traps on overflow"),
    (
        "-fsingle-precision-constant -fshort-enums -fshort-wchar -fpack-struct -fsso-struct -mms-bitfields \
         -fexec-charset -mabi=ms -mlong-double-64 -ffp-eval-method=double -ffp-eval-method=extended",
        "changes types, constants or calls",
    ),
    ("-mgeneral-regs-only -msoft-float -mno-implicit-float -no-implicit-float", "forbids vector registers"),
    (
        "-fopenacc -fopenmp-targets -traditional -fpreprocessed -fdirectives-only -fmodules",
        "is a mode that nestwise does not read",
    ),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// The compiler's `__VERSION__`.
    pub version: String,
    pub options: Options,
    pub architecture: Architecture,
    /// What `-march` promises of the processor, so that code may use it without a check.
    pub isa: Isa,
    /// The most that code may use behind a run-time check: less only under `-mno-avx512f` and the like.
    pub widest_isa: Isa,
    /// As the compiler proper gets them.
    pub flags: Vec<String>,
    /// Why no nest may be optimized under these flags, if so.
    pub obstacle: Option<String>,
}

struct Evidence<'a> {
    flags: Vec<&'a str>,
    macros: HashMap<&'a str, &'a str>,
}

impl Dialect {
    /// `macros` is the output of `cc -dM -E` on an empty file.
    pub(super) fn new(line: &CommandLine, real: RealFlags, macros: &[u8]) -> Dialect {
        let macros = String::from_utf8_lossy(macros);
        let definitions = macros.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        let evidence = Evidence {
            flags: real.flags.iter().map(String::as_str).collect(),
            macros: definitions.collect(),
        };
        Dialect {
            version: evidence.value("__VERSION__").trim_matches('"').into(),
            options: evidence.options(),
            architecture: evidence.architecture(),
            isa: evidence.isa(),
            widest_isa: evidence.widest_isa().max(evidence.isa()),
            obstacle: (line.obstacle().or(real.obstacle))
                .or_else(|| obstacle_among(&evidence.flags))
                .or_else(|| evidence.obstacle()),
            flags: real.flags.clone(),
        }
    }

    /// For rewritten source, before the user's flags: they keep the original loops as fast as they were.
    pub fn first_flags(&self, exposes_aggregate: bool) -> Vec<&'static str> {
        // Once a frame has the address of a local array, gcc vectorizes a loop over it only with a test for
        // overlap against each pointer that is read from memory. Elsewhere, more tests can cost a short loop 10%.
        let more_overlap_tests = ["--param", "vect-max-version-for-alias-checks=32"];
        let is_needed = exposes_aggregate && self.options.family == Family::Gcc;
        let for_gcc = more_overlap_tests.into_iter().filter(|_| is_needed);
        for_gcc.chain([self.align_loops()]).collect()
    }

    /// Our entry code moves the original loops, and a short one that comes to straddle a cache line can lose a
    /// quarter of its speed. So can padding that an outer loop runs through.
    fn align_loops(&self) -> &'static str {
        let major = self.version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        let limits_padding = self.options.family == Family::Gcc && major >= Some(9);
        if limits_padding { "-falign-loops=64:32:16:8" } else { "-falign-loops=32" }
    }

    pub fn host_compiler(&self) -> HostCompiler {
        let last =
            |wanted: &dyn Fn(&str) -> bool| self.flags.iter().map(String::as_str).rfind(|flag| wanted(flag));
        let level = last(&|flag| flag.starts_with("-O")).unwrap_or_default();
        let by_level = level >= if self.options.family == Family::Clang { "-O2" } else { "-O3" };
        let asked = last(&|flag| flag.ends_with("tree-vectorize") || flag.ends_with("tree-loop-vectorize"));
        let preferred = last(&|flag| flag.starts_with("-mprefer-vector-width="));
        let widest =
            if preferred.is_some_and(|flag| flag.ends_with("512")) { Isa::Avx512 } else { Isa::Avx2 };
        HostCompiler {
            vector_bytes: self.isa.min(widest).vector_bytes(),
            vectorizes: asked.map_or(by_level, |flag| !flag.starts_with("-fno-")),
        }
    }
}

impl CommandLine {
    /// The part of [`Dialect::obstacle`] that shows without asking the compiler.
    pub fn obstacle(&self) -> Option<String> {
        obstacle_among(&self.flags())
    }
}

fn obstacle_among(flags: &[&str]) -> Option<String> {
    match flags.iter().rfind(|flag| flag.starts_with("-O")) {
        None => return Some("optimization is off without an -O flag".into()),
        Some(&level @ ("-O0" | "-Og")) => return Some(format!("{level} turns optimization off")),
        Some(&level @ ("-Os" | "-Oz")) => return Some(format!("{level} asks for small code")),
        Some(_) => {}
    }
    flags.iter().enumerate().find_map(|(at, flag)| {
        let (_, why) = OBSTACLES.iter().find(|(group, _)| group.split(' ').any(|f| flag.starts_with(f)))?;
        let negation = format!("{}no-{}", flag.get(..2)?, flag.get(2..)?);
        (!flags[at..].contains(&negation.as_str())).then(|| format!("{flag} {why}"))
    })
}

impl Evidence<'_> {
    fn defines(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    fn value(&self, name: &str) -> &str {
        self.macros.get(name).copied().unwrap_or_default()
    }

    fn family(&self) -> Family {
        if self.defines("__clang__") { Family::Clang } else { Family::Gcc }
    }

    fn gcc_is_at_least(&self, major: u32) -> bool {
        self.family() == Family::Gcc && self.value("__GNUC__").parse().is_ok_and(|own: u32| own >= major)
    }

    /// Whether the last flag from either list is from the first.
    fn last_of(&self, on: &[&str], off: &[&str]) -> Option<bool> {
        let last = self.flags.iter().rfind(|flag| on.contains(flag) || off.contains(flag))?;
        Some(on.contains(last))
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.last_of(&[&format!("-f{name}")], &[&format!("-fno-{name}")])
    }

    fn options(&self) -> Options {
        let fast_math = self.defines("__FAST_MATH__");
        let has_fma = ["__FMA__", "__FP_FAST_FMA", "__ARM_FEATURE_FMA"].iter().any(|name| self.defines(name));
        let reassociate = self.reassociates();
        Options {
            permissions: Permissions {
                contract: has_fma && self.contracts(reassociate),
                reassociate,
                ignore_errno: self.defines("__NO_MATH_ERRNO__")
                    || self.switch("math-errno").map_or(fast_math, |on| !on),
                approximate: self.switch("approx-func").unwrap_or(fast_math),
            },
            openmp: self.defines("_OPENMP"),
            openmp_simd: self.defines("_OPENMP") || self.switch("openmp-simd") == Some(true),
            signed_wraps: self.switch("wrapv") == Some(true) || self.switch("strict-overflow") == Some(false),
            char_is_unsigned: self.defines("__CHAR_UNSIGNED__"),
            no_builtins: self.value("__STDC_HOSTED__") == "0"
                || self.flags.iter().any(|flag| flag.starts_with("-fno-builtin")),
            interposes: self.defines("__PIC__")
                && !self.defines("__PIE__")
                && self.switch("semantic-interposition").unwrap_or(self.family() == Family::Gcc),
            hides_symbols: (self.flags.iter().rfind(|flag| flag.starts_with("-fvisibility=")))
                .is_some_and(|flag| !flag.ends_with("=default")),
            plain_complex_products: self.has_plain_complex_products(fast_math),
            family: self.family(),
        }
    }

    fn has_plain_complex_products(&self, fast_math: bool) -> bool {
        let range = self.flags.iter().rev().find_map(|flag| flag.strip_prefix("-complex-range="));
        self.value("__FINITE_MATH_ONLY__") == "1"
            || self.switch("cx-fortran-rules") == Some(true)
            || range.map(|range| range != "full").or(self.switch("cx-limited-range")).unwrap_or(fast_math)
    }

    fn contracts(&self, unsafe_math: bool) -> bool {
        let asked = self.flags.iter().rev().find_map(|flag| flag.strip_prefix("-ffp-contract="));
        match (self.family(), asked) {
            (_, Some("off")) => false,
            // Before version 14, gcc takes `on` for `off`.
            (Family::Gcc, Some("on")) => self.gcc_is_at_least(14),
            (_, Some(_)) => true,
            (Family::Gcc, None) => !self.defines("__STRICT_ANSI__") || unsafe_math,
            (Family::Clang, None) => {
                unsafe_math || self.value("__clang_major__").parse().is_ok_and(|major: u32| major >= 14)
            }
        }
    }

    fn reassociates(&self) -> bool {
        if self.family() == Family::Clang {
            return self.flags.contains(&"-mreassociate");
        }
        if self.gcc_is_at_least(12) {
            return self.defines("__ASSOCIATIVE_MATH__");
        }
        let on = ["-ffast-math", "-funsafe-math-optimizations", "-fassociative-math"];
        let off = ["-fno-fast-math", "-fno-unsafe-math-optimizations", "-fno-associative-math"];
        self.last_of(&on, &off).unwrap_or(self.defines("__FAST_MATH__"))
    }

    fn architecture(&self) -> Architecture {
        if self.defines("__aarch64__") { Architecture::Aarch64 } else { Architecture::X86_64 }
    }

    fn isa(&self) -> Isa {
        let all = |names: &[&str]| names.iter().all(|name| self.defines(name));
        if all(&["__AVX512F__", "__AVX512VL__", "__AVX512DQ__", "__AVX512BW__", "__FMA__"]) {
            Isa::Avx512
        } else if all(&["__AVX2__", "__FMA__"]) {
            Isa::Avx2
        } else {
            Isa::Baseline
        }
    }

    fn widest_isa(&self) -> Isa {
        let forbids = |names: &[&str]| names.iter().any(|name| self.flags.contains(name));
        if !self.defines("__x86_64__") || forbids(&["-mno-avx", "-mno-avx2", "-mno-fma", "-mno-sse4"]) {
            Isa::Baseline
        } else if forbids(&["-mno-avx512f", "-mno-avx512vl", "-mno-avx512dq", "-mno-avx512bw"]) {
            Isa::Avx2
        } else {
            Isa::Avx512
        }
    }

    fn obstacle(&self) -> Option<String> {
        let why = if !self.defines("__GNUC__") {
            "the host compiler is neither gcc nor clang"
        } else if !(self.defines("__linux__") && self.defines("__ELF__")) || self.defines("__ANDROID__") {
            "the target is not Linux"
        } else if self.value("__STDC_HOSTED__") == "0" {
            "freestanding code may have no system under it"
        } else if self.value("__SIZEOF_POINTER__") != "8" || self.value("__SIZEOF_LONG__") != "8" {
            "pointers or longs are not 64 bits wide on this target"
        } else if !(self.defines("__x86_64__") || self.defines("__aarch64__") && self.defines("__ARM_NEON")) {
            "the target is neither x86-64 nor AArch64 with vectors"
        } else if self.value("__BYTE_ORDER__") != "__ORDER_LITTLE_ENDIAN__" {
            "the target is big-endian"
        } else if !["", "0", "16"].contains(&self.value("__FLT_EVAL_METHOD__"))
            || (self.defines("__x86_64__") && !self.defines("__SSE2_MATH__"))
        {
            "floating point is computed in excess precision (x87)"
        } else {
            return None;
        };
        Some(why.into())
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::super::Compiler;
    use super::*;

    fn gcc(flags: &str) -> Dialect {
        Compiler::named("gcc").unwrap().dialect(&CommandLine::parse(flags.split(' '))).unwrap()
    }

    #[test]
    fn multiply_adds_fuse_only_where_flags_and_machine_allow() {
        let fuses = |flags| gcc(flags).options.permissions.contract;
        assert!(fuses("-O2 -march=haswell"));
        assert!(fuses("-O2 -march=haswell -std=c11 -ffp-contract=fast"));
        assert!(!fuses("-O2 -march=haswell -std=c11"));
        assert!(!fuses("-O2 -march=haswell -ffp-contract=fast -ffp-contract=off"));
        assert!(!fuses("-O2 -march=x86-64 -ffp-contract=fast -D__FMA__"));
    }

    #[test]
    fn the_parts_of_fast_math_count_one_by_one() {
        let of = |flags| gcc(flags).options.permissions;
        assert_eq!(of("-O2 -march=x86-64"), Permissions::default());
        assert!(of("-Ofast").reassociate && of("-Ofast").ignore_errno && of("-Ofast").approximate);
        assert!(!of("-Ofast -O2").reassociate);
        assert!(!of("-O2 -ffast-math -fno-associative-math").reassociate);
        assert!(of("-O2 -fno-math-errno").ignore_errno && !of("-O2 -fno-math-errno").reassociate);
    }

    #[test]
    fn march_sets_the_floor_and_mno_the_ceiling() {
        let range = |flags| (gcc(flags).isa, gcc(flags).widest_isa);
        assert_eq!(range("-march=x86-64"), (Isa::Baseline, Isa::Avx512));
        assert_eq!(range("-march=skylake-avx512 -mno-avx512f"), (Isa::Avx2, Isa::Avx2));
    }

    #[test]
    fn flags_that_cannot_be_honoured_are_obstacles() {
        for flags in
            ["-g", "-O2 -O0", "-O2 -m32", "-O2 -mfpmath=387", "-O2 -frounding-math", "-O2 --coverage"]
        {
            assert!(gcc(flags).obstacle.is_some(), "{flags}");
        }
        assert_eq!(gcc("-O0 -O2 -ftrapv -fno-trapv -fwrapv").obstacle, None);
    }
}
