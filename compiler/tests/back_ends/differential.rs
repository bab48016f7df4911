//! Compiled code must leave the same bits in memory as the interpreter, NaN payloads aside.
//! `NESTWISE_TEST_SEEDS=N` multiplies the number of seeds.

use std::ops::Range;

use memmap2::MmapMut;
use nestwise_compiler::cranelift::{self, Effort};
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::wide::{self, Allocator, Passes};
use nestwise_compiler::{Isa, Loaded, MachineCode, c, interpret};
use nestwise_ir::Type;

use crate::generate::{Case, Generator};
use crate::toolchain::{COMPILERS, compile, ignores_pragmas_in_calls, isas};

#[test]
fn wide_agrees_with_the_interpreter() {
    for isa in isas().filter(|&isa| isa > Isa::Baseline) {
        for (seed, case) in cases(isa, 3, 40) {
            let passes = Passes {
                reduce_strength: seed % 4 != 1,
                fold_loads: seed % 5 != 2,
                align_loops: seed % 2 == 0,
            };
            for allocator in [Allocator::LinearScan, Allocator::Colouring] {
                let name = format!("{isa:?}, {allocator:?}, seed {seed}");
                let code =
                    wide::compile(&case.kernel, allocator, passes).unwrap_or_else(|e| panic!("{name}: {e}"));
                agrees(&case, &load(&code), &name);
            }
        }
    }
}

#[test]
fn cranelift_agrees_with_the_interpreter() {
    for (seed, case) in cases(Isa::Baseline, 2, 6) {
        let effort = if seed % 2 == 0 { Effort::Quick } else { Effort::Optimize };
        let code = cranelift::compile(&case.kernel, effort).unwrap_or_else(|e| panic!("seed {seed}: {e}"));
        agrees(&case, &load(&code), &format!("seed {seed}"));
    }
}

/// Under flags that would let the compiler fuse, reorder and assume that there are no NaNs.
#[test]
fn c_agrees_with_the_interpreter_whatever_the_flags() {
    let hostile =
        ["-O3", "-march=native", "-ffp-contract=fast", "-funsafe-math-optimizations", "-ffinite-math-only"];
    for isa in isas() {
        for (seed, case) in cases(isa, 1, 1) {
            for compiler in COMPILERS.iter() {
                let mut flags = [c::JIT_FLAGS, c::flags(isa), &["-std=c89", "-pedantic"]].concat();
                let hostile = &hostile[..if ignores_pragmas_in_calls(compiler) { 3 } else { hostile.len() }];
                let folder = tempfile::tempdir().unwrap();
                let source = c::jit_source(&case.kernel);
                // Linking under these flags would make the whole process flush subnormal numbers to zero.
                let object =
                    compile(compiler, folder.path(), "nest.i", &source, &[&flags, hostile, &["-c"]].concat());
                let renamed = object.with_extension("o");
                std::fs::rename(object, &renamed).unwrap();
                flags.push(renamed.to_str().unwrap());
                let library = compile(compiler, folder.path(), "empty.c", "", &flags);
                // SAFETY: it was compiled from `jit_source`.
                let loaded = unsafe { Loaded::shared_object(library) }.unwrap();
                agrees(&case, &loaded, &format!("{compiler}, {isa:?}, seed {seed}"));
            }
        }
    }
}

fn cases(isa: Isa, exhaustive: u64, tangled: u64) -> impl Iterator<Item = (u64, Case)> {
    let factor = std::env::var("NESTWISE_TEST_SEEDS").map_or(1, |text| text.parse().unwrap());
    let exhaustive =
        (0..exhaustive * factor).map(move |seed| (seed, Generator::new(isa, seed).every_operation()));
    exhaustive
        .chain((1000..1000 + tangled * factor).map(move |seed| (seed, Generator::new(isa, seed).tangle())))
}

pub fn load(code: &MachineCode) -> Loaded {
    Loaded::machine_code(code, "test").unwrap()
}

fn agrees(case: &Case, loaded: &Loaded, name: &str) {
    // SAFETY: generated kernels stay inside the block, and use no host.
    let mut expected = run(case, |frame| unsafe { interpret(&case.kernel, frame) });
    // SAFETY: the same.
    let mut actual = run(case, |frame| unsafe { loaded.entry()(std::ptr::null(), frame.as_ptr(), 0, 0) });
    for output in &case.results {
        let start = output.offset as usize;
        let range = start..start + (output.lanes * output.element.bytes()) as usize;
        let [expected, actual] =
            [&mut expected, &mut actual].map(|memory| unify_nans(memory, &range, output.element));
        assert_eq!(actual, expected, "{name}: {}", lines_about(&case.kernel, &output.value.to_string()));
    }
    assert!(expected == actual, "{name}: memory outside the results differs");
}

fn unify_nans<'a>(memory: &'a mut [u8], range: &Range<usize>, ty: Type) -> &'a [u8] {
    for lane in memory[range.clone()].chunks_mut(ty.bytes() as usize) {
        let single = ty == Type::F32 && f32::from_le_bytes(lane.try_into().unwrap()).is_nan();
        if single || ty == Type::F64 && f64::from_le_bytes(lane.try_into().unwrap()).is_nan() {
            lane.fill(0xff);
        }
    }
    &memory[range.clone()]
}

fn run(case: &Case, enter: impl FnOnce(&[u64]) -> i64) -> Vec<u8> {
    const GUARD_BYTES: usize = 1 << 16;
    let size = case.memory.len();
    let mut pages = MmapMut::map_anon(size + GUARD_BYTES).unwrap();
    pages[..size].copy_from_slice(&case.memory);
    // SAFETY: these are the last pages of our own mapping, and are not used again.
    assert_eq!(unsafe { libc::mprotect(pages[size..].as_mut_ptr().cast(), GUARD_BYTES, libc::PROT_NONE) }, 0);
    assert_eq!(enter(&[pages.as_mut_ptr() as u64]), 1);
    pages[..size].to_vec()
}

fn lines_about(kernel: &Kernel, reg: &str) -> String {
    let (text, wanted) = (kernel.to_string(), format!(" {reg}:"));
    let lines: Vec<&str> = text.lines().collect();
    let found = (0..lines.len()).filter(|&n| lines[n].contains(&wanted));
    found.map(|n| format!("\n{}\n", lines[n.saturating_sub(5)..=n].join("\n"))).collect()
}
