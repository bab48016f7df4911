//! The text that `nestwise cc` adds to a file: its guards, and its host.

use std::process::Command;

use nestwise_compiler::c::{self, Build, Optimized};
use nestwise_compiler::cranelift::{self, Effort};
use nestwise_compiler::host::{Code, Hook, Host};
use nestwise_compiler::lir::{Argument, Kernel, Op, Shape};
use nestwise_compiler::wide::{self, Allocator, Passes};
use nestwise_compiler::{Isa, interpret};
use nestwise_ir::{
    Affine, ArrayInfo, BinaryOp, Cond, Counter, Extent, Guard, MathFunction, Nest, Param, ParamInfo, Record,
    Scan, Storage, Stride, Type,
};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::build::{Builder, WORD, at, indexed, kernel};
use crate::differential::load;
use crate::toolchain::{COMPILERS, compile, isas};

const TASKS: usize = 64;
const DOUBLE: Shape = Shape::Scalar(Type::F64);

/// With `x` and `workers` in the frame, task `n` waits for the one before it, and does
/// `x[n + 1] = log(x[n + 1]) + x[n] / 3; workers[n] = worker`.
fn chain(isa: Isa) -> Kernel {
    let mut entry = Builder::default();
    entry.function.stack_bytes = 24;
    let [bytes, count, zero] = [3 << 20, TASKS as i64, 0].map(|value| entry.word(value));
    let (progress, env) = (entry.hook(Hook::Allocate, &[bytes]).unwrap(), entry.set(WORD, Op::Stack));
    entry.store(at(progress, 0), zero);
    for (position, word) in (0..).zip([entry.input(0), entry.input(1), progress]) {
        entry.store(at(env, 8 * position), word);
    }
    let function = entry.set(WORD, Op::Function(1));
    let in_order = entry.word(1);
    entry.hook(Hook::ParallelFor, &[function, env, count, in_order]);
    entry.hook(Hook::Release, &[progress]);

    let mut task = Builder::default();
    let [x, workers, progress] = [0, 1, 2].map(|position| task.input(position));
    let [index, worker] =
        [Argument::Index, Argument::Worker].map(|argument| task.set(WORD, Op::Argument(argument)));
    task.hook(Hook::Wait, &[progress, index]);
    let [before, own] = [0, 8].map(|offset| task.load(DOUBLE, indexed(x, index, 8, offset)));
    let (three, one) = (task.set(DOUBLE, Op::Constant(3f64.to_bits())), task.word(1));
    let (log, third) =
        (task.set(DOUBLE, Op::Call(MathFunction::Log, vec![own])), task.binary(BinaryOp::Div, before, three));
    let (sum, next) = (task.binary(BinaryOp::Add, log, third), task.binary(BinaryOp::Add, index, one));
    task.store(indexed(x, index, 8, 8), sum);
    task.store(indexed(workers, index, 8, 0), worker);
    task.hook(Hook::Post, &[progress, next]);
    kernel(isa, [entry, task])
}

const BUILD: Build = Build {
    notes_teams: false,
    architecture: nestwise_compiler::Architecture::NATIVE,
    isa: Isa::Baseline,
    takes_assembly: true,
    is_instrumented: false,
};

fn always() -> Guard {
    Guard {
        bounded: vec![],
        scans: vec![],
        condition: Cond::TRUE,
        extents: vec![],
        may_coincide: vec![],
        row_by_row: None,
    }
}

#[test]
fn the_static_host_serves_tasks_as_the_program_expects() {
    let (nest, guard, kernels) = (Nest::default(), always(), isas().map(chain).collect::<Vec<_>>());
    let hosts = [c::Threads::None, c::Threads::Team, c::Threads::Pool];
    for (compiler, threads) in COMPILERS.iter().flat_map(|compiler| hosts.map(|threads| (compiler, threads)))
    {
        let openmp = threads != c::Threads::None;
        let added = c::ahead_of_time(
            &[Optimized { nest: &nest, guard: &guard, kernels: &kernels, threads }.into()],
            BUILD,
        );
        let has_team = u8::from(threads == c::Threads::Team).to_string();
        let source = added.prelude
            + &include_str!("chain.c").replace("ENTER", &added.enter[0]).replace("HAS_TEAM", &has_team);
        let folder = tempfile::tempdir().unwrap();
        let mut flags = vec!["-O2", "-w", "-frounding-math", "-Wl,--wrap=log", "-lm"];
        if openmp {
            let probe = ["-fopenmp", "-shared", "-xc", "/dev/null", "-o", "probe"];
            if !Command::new(compiler).args(probe).current_dir(&folder).output().unwrap().status.success() {
                eprintln!("{compiler} has no OpenMP");
                continue;
            }
            flags.push("-fopenmp");
        }
        let program = compile(compiler, folder.path(), "chain.c", &source, &flags);
        let output = Command::new(program)
            .env("OMP_NUM_THREADS", "3")
            .env_remove("NESTWISE_THREADS")
            .output()
            .unwrap();
        let shared = u8::from(openmp);
        let child = if threads == c::Threads::Team { String::new() } else { format!("child {shared}\n") };
        let expected = format!("threads {shared}\nrounding kept\nerrno kept\nerrno set\nnested 0\n{child}");
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{compiler}");
    }
}

#[test]
fn machine_code_calls_its_host() {
    static mut SCRATCH: [i64; 8] = [0; 8];
    extern "C" fn workers(_: *const Host) -> i64 {
        1
    }
    extern "C" fn allocate(_: *const Host, _: i64) -> *mut u8 {
        (&raw mut SCRATCH).cast()
    }
    extern "C" fn release(_: *const Host, _: *mut u8) {}
    unsafe extern "C" fn parallel_for(host: *const Host, task: Code, env: *const u64, count: i64, _: i64) {
        // SAFETY: the kernel passes its own task and that task's environment.
        (0..count).for_each(|index| _ = unsafe { task(host, env, index, 0) });
    }
    unsafe extern "C" fn wait(_: *const Host, progress: *const i64, value: i64) {
        // SAFETY: it is the scratch memory.
        assert_eq!(unsafe { *progress }, value);
    }
    unsafe extern "C" fn post(_: *const Host, progress: *mut i64, value: i64) {
        // SAFETY: it is the scratch memory.
        unsafe { *progress = value };
    }
    let host = Host { workers, allocate, release, parallel_for, wait, post };
    let outcome = |enter: &dyn Fn(&[u64]) -> i64| {
        let (mut x, mut workers) = ([2.5f64; TASKS + 1], [7i64; TASKS]);
        (enter(&[x.as_mut_ptr() as u64, workers.as_mut_ptr() as u64]), x, workers)
    };
    for kernel in isas().map(chain) {
        let loaded = load(&match kernel.isa {
            Isa::Baseline => cranelift::compile(&kernel, Effort::Quick).unwrap(),
            _ => wide::compile(&kernel, Allocator::LinearScan, Passes::default()).unwrap(),
        });
        // SAFETY: the frame has the arrays that `chain` expects.
        let expected = outcome(&|frame| unsafe { interpret(&kernel, frame) });
        // SAFETY: the same.
        assert_eq!(outcome(&|frame| unsafe { loaded.entry()(&host, frame.as_ptr(), 0, 0) }), expected);
    }
}

const PARAMS: usize = 4;

/// Arrays of every kind, with ranges over a few parameters and a scan of the first array.
fn random_guard(random: &mut ChaCha8Rng) -> (Nest, Guard) {
    let (mut nest, mut guard) = (Nest::default(), always());
    for ty in [Type::I64, Type::I64, Type::U64, Type::I64] {
        nest.params.push(ParamInfo { name: "n".into(), ty });
    }
    let param = |n: usize| Affine::from(Param::from_u32(n as u32));
    let mut add = |storage, element, record| {
        nest.arrays.push(ArrayInfo { name: "a".into(), element, storage, live_out: true, record })
    };
    let indices = add(Storage::Strided(vec![Stride::Constant(4)]), Type::I32, None);
    guard.bounded = (0..random.random_range(2..4)).map(Param::from_u32).collect();
    guard.scans.push(Scan {
        array: indices,
        ranges: vec![(0.into(), param(0))],
        ascending: random.random_ratio(1, 4),
    });
    guard.condition = Cond::any([Cond::at_most(param(2) * 3, 9), Cond::less(param(1).div_floor(2), 1)]);
    let (rank, records) = (random.random_range(0..3), random.random_ratio(1, 3));
    for n in 0..random.random_range(2..4) {
        let strides = [Stride::Param(Param::from_u32(3)), Stride::Constant(16)][2 - rank..].to_vec();
        let storage = match random.random_range(0..7) {
            0 => Storage::Watched(8),
            1 | 2 => Storage::Rows(strides),
            _ => Storage::Strided(strides),
        };
        let (rows, watched) = (matches!(storage, Storage::Rows(_)), matches!(storage, Storage::Watched(_)));
        let mut ends = vec![param(0), param(1) - 1, param(PARAMS + 1), param(0).lesser(param(2)), 0.into()];
        let mut ranges = Vec::new();
        if rows {
            ranges.push((0.into(), param(1)));
            ends.push(Counter::from_u32(0).into());
        }
        for _ in 0..if watched { 0 } else { rank } {
            ranges.push((random.random_range(-1..2).into(), ends.choose(random).unwrap().clone()));
        }
        let array = add(
            storage,
            Type::F32,
            (records && !watched).then_some(Record { id: 0, bytes: 16, offset: 4 * n }),
        );
        let touched = if random.random() { Cond::TRUE } else { Cond::less(0, param(0)) };
        if let Some(last) = guard.extents.last().filter(|_| random.random()) {
            guard.may_coincide.push((last.array, array));
        }
        let in_last_row = |(least, greatest): &(Affine, Affine)| {
            (least.clone(), greatest.substitute(Counter::from_u32(0), &param(1)))
        };
        let across_rows = rows.then(|| ranges[1..].iter().map(in_last_row).collect());
        let written = !watched && random.random_ratio(2, 3);
        guard.extents.push(Extent { array, written, touched, ranges, across_rows });
    }
    (nest, guard)
}

#[test]
fn printed_guards_decide_as_the_evaluated_ones_do() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let cases: Vec<_> = (0..40).map(|_| random_guard(&mut random)).collect();
    with_printed_guards(&cases, |compiler, enter| {
        let mut passed = 0;
        for round in 0..20_000 {
            let (nest, guard) = &cases[round % cases.len()];
            let indices = [(); 4].map(|()| random.random_range(-1..4i32));
            let mut tables = [(); 8].map(|()| 0x10000 + 128 * random.random_range(0..60u64));
            tables.chunks_mut(4).filter(|_| random.random()).for_each(<[u64]>::sort);
            let mut frame = vec![random.random_range(-1..4i64) as u64, random.random_range(-1..4i64) as u64];
            frame.push(*[0, 1, 2, 3, 5, 1 << 40, 1 << 62, u64::MAX].choose(&mut random).unwrap());
            frame.push(*[0, 16, 48, 80, 80, -80, i64::MAX / 2].choose(&mut random).unwrap() as u64);
            frame.push(indices.as_ptr() as u64);
            frame.extend(nest.arrays.values().skip(1).map(|array| match array.storage {
                Storage::Rows(_) => tables[4 * random.random_range(0..2)..].as_ptr() as u64,
                _ => 0x10000 + *[0, 0, 4, 16, 64, 512, 1024].choose(&mut random).unwrap(),
            }));
            // SAFETY: only the index array and the tables are read, within their four elements.
            let (expected, actual) =
                unsafe { (guard.passes(nest, &frame), enter(round % cases.len(), frame.as_ptr())) };
            let mut listing = guard.clone();
            listing.extents.iter_mut().for_each(|extent| extent.across_rows = None);
            // SAFETY: as above.
            let if_listed = unsafe { listing.passes(nest, &frame) };
            // The list takes a record's fields as one stretch, however far apart they are.
            assert!(if_listed == expected || frame[3] == i64::MAX as u64 / 2, "{frame:x?}\n{guard:?}");
            // Near overflow the printed guard may refuse a little sooner.
            let expected = expected && (actual != 0 || frame[3] != i64::MAX as u64 / 2);
            assert_eq!(actual != 0, expected, "{compiler}: {frame:x?}\n{:?}\n{guard:?}", nest.arrays);
            passed += usize::from(expected);
        }
        assert!((2000..18_000).contains(&passed), "{passed} passed");
    });
}

#[test]
fn a_scan_in_vectors_finds_the_extremes_wherever_they_are() {
    let (mut nest, mut guard) = (Nest::default(), always());
    let [last, least, greatest] =
        [(); 3].map(|()| nest.params.push(ParamInfo { name: "n".into(), ty: Type::I64 }));
    let storage = Storage::Strided(vec![Stride::Constant(4)]);
    let array = nest.arrays.push(ArrayInfo {
        name: "a".into(),
        element: Type::I32,
        storage,
        live_out: true,
        record: None,
    });
    guard.scans.push(Scan { array, ranges: vec![(1.into(), last.into())], ascending: false });
    guard.condition =
        Cond::all([Cond::equal(least, Param::from_u32(3)), Cond::equal(greatest, Param::from_u32(4))]);
    let cases = [(nest, guard)];
    with_printed_guards(&cases, |compiler, enter| {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        for last in (1..40).cycle().take(2000) {
            let indices = [(); 41].map(|()| random.random::<i32>());
            let [least, greatest] = [indices[1..=last].iter().min(), indices[1..=last].iter().max()];
            let frame =
                [last as u64, *least.unwrap() as u64, *greatest.unwrap() as u64, indices.as_ptr() as u64];
            // SAFETY: only the indices are read.
            let passes = unsafe { [cases[0].1.passes(&cases[0].0, &frame), enter(0, frame.as_ptr()) != 0] };
            assert_eq!(passes, [true; 2], "{compiler}: {indices:?}, {last}");
        }
    });
}

/// `test` gets each compiler's name, and a function of a case's index and a frame.
fn with_printed_guards(
    cases: &[(Nest, Guard)],
    mut test: impl FnMut(&str, unsafe extern "C" fn(usize, *const u64) -> i32),
) {
    let kernels = [kernel(Isa::Baseline, [Builder::default()])];
    let nests: Vec<_> = cases
        .iter()
        .map(|(nest, guard)| Optimized { nest, guard, kernels: &kernels, threads: c::Threads::None }.into())
        .collect();
    let added = c::ahead_of_time(&nests, BUILD);
    let arms: String =
        added.enter.iter().enumerate().map(|(n, enter)| format!("n == {n} ? {enter} : ")).collect();
    let source = format!(
        "{}int enter(long n, unsigned long long *nestwise_frame) {{ return {arms}0; }}",
        added.prelude
    );
    for compiler in COMPILERS.iter() {
        let (folder, flags) =
            (tempfile::tempdir().unwrap(), ["-O1", "-w", "-std=c89", "-pedantic", "-fPIC", "-shared"]);
        // SAFETY: the file has no initializers.
        let library = unsafe {
            libloading::Library::new(compile(compiler, folder.path(), "guards.i", &source, &flags))
        }
        .unwrap();
        // SAFETY: it is defined above.
        let enter =
            unsafe { library.get::<unsafe extern "C" fn(usize, *const u64) -> i32>(b"enter") }.unwrap();
        test(compiler, *enter);
    }
}
