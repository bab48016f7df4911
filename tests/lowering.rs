//! What vector loops become in the loop IR. `transforms.rs` and the differential run check their results.

use nestwise_compiler::lower::lower;
use nestwise_compiler::{Isa, Target};
use nestwise_frontend::{Options, Unit};
use nestwise_transforms::Analysis;

fn lowered(loops: &str, recipe: &str) -> String {
    lowered_with(loops, recipe, &Options::default())
}

fn lowered_with(loops: &str, recipe: &str, options: &Options) -> String {
    let source = format!("void kernel(int n, double *a, double *b) {{ {loops} }}");
    let unit = Unit::parse(source.as_bytes(), options);
    let analysis = Analysis::new(unit.sites()[0].nest.as_ref().unwrap()).unwrap();
    let plan = analysis.plan(&recipe.parse().unwrap()).unwrap();
    lower(&plan, Target::native(Isa::Avx512, false)).unwrap().to_string()
}

#[test]
fn pairs_are_loaded_and_stored_as_whole_vectors() {
    let code = steady_loop(
        "for (int i = 0; i < n; i++) { a[2 * i] = b[2 * i + 1] * 3; a[2 * i + 1] = b[2 * i] * 5; }",
    );
    assert!(code.contains("shuffle [0, 8, 1, 9, 2, 10, 3, 11]"), "{code}");
    assert!(!code.contains("lane "), "{code}");
}

#[test]
fn a_store_with_gaps_goes_lane_by_lane() {
    let code = lowered("for (int i = 0; i < n; i++) a[2 * i] = b[2 * i] * 3;", "vectorize(lane, 1)");
    assert!(code.contains("shuffle") && code.contains("lane "), "{code}");
}

#[test]
fn a_group_of_vectors_fits_a_short_loop() {
    let step = |trips: u32| {
        let loops =
            format!("for (int i = 0; i < n; i++) for (int j = 0; j < {trips}; j++) b[j] += a[i * 100 + j];");
        let code = lowered(&loops, "vectorize(inner, 3)");
        [16, 24].into_iter().find(|step| code.contains(&format!("step {step} ")))
    };
    assert_eq!([step(32), step(48)], [Some(16), Some(24)]);
}

#[test]
fn a_product_that_skips_zeros_keeps_its_sums_in_registers() {
    let code = lowered(
        "for (int k = 0; k < n; k++) if (b[k] != 0) for (int j = 0; j < 64; j++) a[j] += b[k] * b[64 * k + j];",
        "sink; vectorize(lane, 2)",
    );
    let depth = |line: &str| line.len() - line.trim_start().len();
    let first = |word: &str| code.lines().find(|line| line.contains(word)).map(depth).unwrap();
    assert!(first("store f64") < first(": f64x8 = mul"), "{code}");
}

#[test]
fn a_lone_running_sum_is_not_fused() {
    let mut options = Options::default();
    options.permissions.contract = true;
    let fuses = |loops: &str, recipe: &str| lowered_with(loops, recipe, &options).contains("fma");
    let sums = "for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) a[i] += b[k] * b[k + i];";
    assert!(!fuses(sums, "normal"));
    assert!(fuses(sums, "vectorize(outer, 2)"));
    assert!(fuses("for (int k = 0; k < n; k++) a[0] = a[0] * b[k] + 1;", "normal"));
}

#[test]
fn only_the_vectors_across_a_skipped_diagonal_are_masked() {
    let sums = "for (int i = 0; i < 800; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) if (i != j) sum += b[800 * j + i] * b[j];
        a[i] = sum;
    }";
    for recipe in ["vectorize(outer, 1)", "store; interchange(outer, inner); vectorize(lane, 1)"] {
        let code = lowered(sums, recipe);
        let unmasked = |line: &&str| line.contains("f64x8 = load") && !line.contains(" under ");
        assert!(code.lines().filter(unmasked).count() >= 2, "{recipe}: {code}");
    }
}

#[test]
fn a_row_beside_the_written_one_is_packed() {
    let loops = "for (int i = 1; i < n; i++) for (int k = 0; k < n; k++) for (int j = i; j < n; j++)
        a[i * n + j] += a[(i - 1) * n + j] * b[k];";
    assert_ne!(lowered(loops, "vectorize(lane, 2); pack"), lowered(loops, "vectorize(lane, 2)"));
}

#[test]
fn jammed_rows_take_turns_to_prefetch_the_next_ones() {
    let sums = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[i] += a[i * 1000 + j];";
    let code = lowered(sums, "jam(outer, 8); prefetch");
    let requests: Vec<&str> = code.lines().filter(|line| line.contains("prefetch")).collect();
    assert!(requests.len() == 2 && requests[0].contains("64000") && requests[1].contains("8000"), "{code}");
    assert!(!lowered(sums, "jam(outer, 8)").contains("prefetch"));
}

#[test]
fn nothing_is_prefetched_along_one_run_or_through_an_index_array() {
    for loops in [
        "for (int i = 0; i < n; i++) b[i] += a[i];",
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j] += a[((int *)a)[i] * 1000 + j];",
    ] {
        assert!(!lowered(loops, "vectorize(lane, 1); prefetch").contains("prefetch"), "{loops}");
    }
}

const BLOCKS: &str = "for (int z = 0; z < n; z++) for (int i = 0; i < 5; i++) for (int j = 0; j < 5; j++)
    for (int k = 0; k < 5; k++) a[25 * z + 5 * i + j] -= b[25 * z + 5 * i + k] * b[25 * z + 5 * k + j];";

#[test]
fn vectors_across_records_ask_for_each_later_line_once_and_not_in_a_burst() {
    let code = steady_loop(BLOCKS);
    let lines = code.lines().enumerate();
    let requests: Vec<usize> =
        lines.filter(|(_, line)| line.contains("prefetch.first")).map(|it| it.0).collect();
    assert_eq!(requests.len(), 2 * 8 * 200 / 64, "{code}");
    assert!(requests[requests.len() / 2] - requests[0] > code.lines().count() / 4, "{code}");
}

#[test]
fn a_loop_around_one_block_asks_for_a_later_block_unless_the_block_has_no_fixed_size() {
    let recipe = "sink; jam(reuse, 6)";
    assert!(lowered(BLOCKS, recipe).contains("prefetch.first"));
    assert!(!lowered(&BLOCKS.replace("k < 5", "k < n"), recipe).contains("prefetch"));
}

#[test]
fn long_records_leave_registers_for_one_vector() {
    assert_eq!(lowered(BLOCKS, "vectorize(outer, 4)"), lowered(BLOCKS, "vectorize(outer, 1)"));
}

/// The body of the first vector loop.
fn steady_loop(loops: &str) -> String {
    let code = lowered(loops, "vectorize(outer, 1)");
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut lines = code.lines().skip_while(|line| !line.contains("step 8 "));
    let head = depth(lines.next().unwrap());
    lines.take_while(|line| depth(line) > head).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_macro_that_repeats_its_arguments_computes_them_once() {
    let least = |a: &str, b: &str| format!("(({a}) >= ({b}) ? ({b}) : ({a}))");
    let value = least("b[i] * 3", &least("b[i + 1] * 5", "b[i + 2] * 7"));
    let code = steady_loop(&format!("for (int i = 0; i < n; i++) a[i] = {value};"));
    assert_eq!(code.matches("= mul").count(), 3, "{code}");
}

#[test]
fn conditions_are_joined_as_masks() {
    let code = steady_loop("for (int i = 0; i < n; i++) if (b[i] > 0 || b[i] < -4 && b[i] > -9) a[i] = 1;");
    assert!(code.contains("= or") && !code.contains("i32x8"), "{code}");
}

#[test]
fn a_costly_arm_is_skipped_where_no_lane_takes_it() {
    let has_branch = |arm: &str| {
        steady_loop(&format!("for (int i = 0; i < n; i++) a[i] = b[i] > 0 ? {arm} : 0;")).contains("if ")
    };
    assert!(has_branch("(1 + b[i]) / (2 + b[i]) / (3 + b[i])") && !has_branch("1 + b[i]"));
}

#[test]
fn neighbouring_columns_of_records_are_transposed() {
    let scaled = |fields: &str| {
        steady_loop(&format!(
            "for (int i = 0; i < n; i++) {{ double s = 1 / b[12 * i]; for (int m = 0; m < {fields}) a[12 * i + m] = b[12 * i + m] * s; }}"
        ))
    };
    let (whole, with_gaps) = (scaled("7; m++"), scaled("12; m += 2"));
    assert!(whole.contains("shuffle") && !whole.contains("lane") && !whole.contains("while"), "{whole}");
    assert!(with_gaps.contains("lane 7 of"), "{with_gaps}");
}

#[test]
fn no_load_of_a_record_moves_above_a_store_to_it() {
    let code = steady_loop(
        "for (int i = 0; i < n; i++) { double first = a[9 * i]; a[9 * i + 10] = first; b[i] = first + a[9 * i + 1] + a[9 * i + 2] + a[9 * i + 3]; }",
    );
    assert!(code.contains("lanes ") && !code.contains("shuffle"), "{code}");
}

#[test]
fn lanes_far_apart_need_no_gather_under_a_mask() {
    let code = lowered("for (int i = 0; i < n; i++) if (b[i] > 0) a[9 * i] += 1;", "vectorize(lane, 1)");
    assert!(code.contains("lanes ") && !code.contains("gather"), "{code}");
}

#[test]
fn narrow_integers_take_halves_of_lanes_where_their_values_fit() {
    let is_packed = |statement: &str| {
        let arrays = "unsigned char *x = (void *)a, *y = (void *)b";
        lowered(&format!("for (int i = 0; i < n; i++) {{ {arrays}; {statement}; }}"), "vectorize(lane, 1)")
            .contains("packed")
    };
    assert!(is_packed("x[i] = y[i] * y[i] >> 8") && !is_packed("x[i] = y[i] * y[i] * 2 >> 8"));
    assert!(is_packed("x[i] = (x[i] * y[i] + 9 * (255 - y[i])) / 255"));
    assert!(!is_packed("x[i] = (x[i] * y[i] + y[i] * (255 - x[i] / 2)) / 255"));
    assert!(is_packed("x[i] = y[i] > 9 ? y[i] : 1") && !is_packed("if (y[i] > 9) x[i] = 1"));
    assert!(!is_packed("x[i] = y[i] > 9 ? y[i + 1] : 1"));
    assert!(is_packed("x[i] += y[i]") && !is_packed("x[i + 20] = x[i] + y[i]"));
}

#[test]
fn wide_integers_become_floats_in_vectors() {
    for value in ["i", "(unsigned long)i", "(unsigned)i", "(float)i", "(float)(unsigned long)i"] {
        let code = steady_loop(&format!("for (long i = 0; i < n; i++) a[i] = b[i] * {value};"));
        assert!(code.contains("f64x8 = convert") && !code.contains("stack"), "{code}");
    }
}

#[test]
fn an_edge_of_a_short_counter_is_not_tested_in_the_steady_loop() {
    let code =
        lowered("for (short i = 0; i < n; i++) a[i] = i - 2 < 0 ? b[0] : b[i - 2];", "vectorize(lane, 1)");
    let is_steady = |rest: &str| {
        rest.split_once("store f64")
            .is_some_and(|(before, _)| before.contains("f64x8 = load") && !before.contains("mask"))
    };
    assert!(code.split("step 8 ").skip(1).any(is_steady), "{code}");
}
