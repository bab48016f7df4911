//! What the code of hot loops looks like.

use nestwise_compiler::lir::{Instr, Kernel, Op, Reg, Shape};
use nestwise_compiler::wide::{self, Allocator, Passes};
use nestwise_compiler::{Isa, c};
use nestwise_ir::{BinaryOp, Type};

use crate::build::{Builder, WORD, at, indexed, kernel};
use crate::toolchain::{COMPILERS, compile};

const ALLOCATORS: [Allocator; 2] = [Allocator::LinearScan, Allocator::Colouring];

/// A register tile of a matrix product, inside a loop across which many other values stay live.
fn product_tile(isa: Isa, rows: u32, columns: u32) -> Kernel {
    let (mut code, width) = (Builder::default(), isa.vector_bytes());
    let vector = Shape::Vector(Type::F64, width / 8);
    let [a, b, c, last] = [0, 1, 2, 3].map(|position| code.input(position));
    let bystanders: Vec<Reg> =
        (0..40).map(|n| code.load([WORD, vector][n % 2], at(c, 64 * n as u32))).collect();
    code.repeat(last, 1, |code, tile| {
        let place = |n: u32| indexed(c, tile, 8, n * width);
        let sums: Vec<Reg> = (0..rows * columns).map(|n| code.load(vector, place(n))).collect();
        code.repeat(last, 1, |code, k| {
            let [in_a, in_b] = [8 * rows, width * columns].map(|bytes| {
                let stride = code.word(bytes.into());
                code.binary(BinaryOp::Mul, k, stride)
            });
            let from_b: Vec<Reg> =
                (0..columns).map(|n| code.load(vector, indexed(b, in_b, 1, n * width))).collect();
            for (row, sums) in (0..).zip(sums.chunks(columns as usize)) {
                let element = code.load(Shape::Scalar(Type::F64), indexed(a, in_a, 1, 8 * row));
                let a = code.set(vector, Op::Broadcast(element));
                for (&sum, &b) in sums.iter().zip(&from_b) {
                    let next = code.set(vector, Op::Fma { a, b, c: sum, negate_product: false });
                    code.push(Instr::Set(sum, Op::Copy(next)));
                }
            }
        });
        (0..).zip(sums).for_each(|(n, sum)| code.store(place(n), sum));
    });
    bystanders.into_iter().for_each(|value| code.store(at(c, 0), value));
    kernel(isa, [code])
}

/// The instructions of the first loop to end.
fn inner_loop(kernel: &Kernel, allocator: Allocator, passes: Passes) -> Vec<String> {
    let text = wide::compile(kernel, allocator, passes).unwrap().disassemble();
    let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).unwrap();
    let lines: Vec<(u64, &str)> = text
        .lines()
        .filter_map(|line| line.trim().split_once("  "))
        .map(|(at, text)| (hex(at), text))
        .collect();
    let jumps = lines.iter().filter_map(|&(at, text)| Some(hex(text.strip_prefix("jle ")?)..=at));
    let body = jumps.into_iter().find(|body| !body.is_empty()).unwrap();
    lines.iter().filter(|(at, _)| body.contains(at)).map(|(_, text)| text.to_string()).collect()
}

fn count(lines: &[impl AsRef<str>], pattern: &str) -> usize {
    lines.iter().filter(|line| line.as_ref().contains(pattern)).count()
}

#[test]
fn a_register_tile_has_no_spill_move_or_multiplication_in_its_loop() {
    for (isa, rows, columns) in [(Isa::Avx512, 6, 4), (Isa::Avx2, 6, 2), (Isa::Avx2, 4, 3)] {
        for allocator in ALLOCATORS {
            let body = inner_loop(&product_tile(isa, rows, columns), allocator, Passes::default());
            let counts = ["vfmadd", "rsp", "vmovaps", "imul"].map(|pattern| count(&body, pattern));
            assert_eq!(counts, [(rows * columns) as usize, 0, 0, 0], "{allocator:?}: {body:#?}");
            assert!(body.len() as u32 <= rows * columns + rows + columns + 5, "{allocator:?}: {body:#?}");
        }
    }
}

#[test]
fn each_optional_pass_changes_the_code() {
    let (tile, allocator) = (product_tile(Isa::Avx512, 6, 1), Allocator::LinearScan);
    let all = Passes::default();
    assert_eq!(count(&inner_loop(&tile, allocator, all), "{1to8}"), 6);
    assert_eq!(count(&inner_loop(&tile, allocator, Passes { fold_loads: false, ..all }), "{1to8}"), 0);
    assert_eq!(count(&inner_loop(&tile, allocator, Passes { reduce_strength: false, ..all }), "imul"), 1);
    let padded = |passes| wide::compile(&tile, allocator, passes).unwrap().disassemble().contains("nop");
    assert!(!padded(Passes { align_loops: false, ..all }));
}

#[test]
fn c_compilers_keep_a_register_tile_in_registers() {
    for (isa, rows, columns) in [(Isa::Avx512, 6, 4), (Isa::Avx2, 6, 2)] {
        for compiler in COMPILERS.iter().filter(|_| cfg!(target_arch = "x86_64")) {
            let (folder, source) =
                (tempfile::tempdir().unwrap(), c::jit_source(&product_tile(isa, rows, columns)));
            let assembly =
                compile(compiler, folder.path(), "tile.c", &source, &[c::JIT_FLAGS, &["-S"]].concat());
            let assembly = std::fs::read_to_string(assembly).unwrap();
            let body = assembly.split("\n.L").find(|block| block.contains("vfmadd")).unwrap();
            let body: Vec<&str> = body.lines().take_while(|line| !line.starts_with("\tj")).collect();
            let counts = ["vfmadd", "sp)", "bp)"].map(|pattern| count(&body, pattern));
            assert_eq!(counts, [(rows * columns) as usize, 0, 0], "{compiler}: {body:#?}");
        }
    }
}
