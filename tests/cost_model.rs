//! What the cost model predicts, and how it is fitted. Nothing here is timed.

use nestwise_compiler::{Backend, Isa, Target};
use nestwise_features::Shapes;
use nestwise_features::demand::{Data, Generated, Sketch, Workload};
use nestwise_frontend::{Options, Unit};
use nestwise_optimizer::cost::{CostModel, Observation, observe};
use nestwise_optimizer::{AnalysedNest, Baseline, HostCompiler, Prediction, Recipes, Situation, optimize};
use nestwise_transforms::Recipe;

const PRODUCT: &str = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int k = 0; k < p; k++)
    c[i * n + j] += a[i * p + k] * b[k * n + j];";
const REGISTER_TILE: &str = "sink; tile(0, 64, 256, 0); jam(reuse, 6); vectorize(lane, 4); pack";
const SCALAR_HOST: HostCompiler = HostCompiler { vector_bytes: 16, vectorizes: false };

fn nest(loops: &str) -> AnalysedNest {
    let source =
        format!("void f(int m, int n, int p, double *a, double *b, double *c, double **rows) {{ {loops} }}");
    let unit = Unit::parse(source.as_bytes(), &Options::default());
    AnalysedNest::new(unit.sites()[0].nest.clone().unwrap())
}

fn situation<'a>(recipe: &'a Recipe, frame: &'a [u64], threads: usize) -> Situation<'a> {
    Situation {
        sizes: Some(frame),
        baseline: Baseline { host: SCALAR_HOST, ..Baseline::default() },
        ..Situation::in_process(Backend::C, Isa::Avx512, threads, Recipes::Given(recipe))
    }
}

/// The sizes are those of the loops, outermost first.
fn predict(loops: &str, recipe: &str, sizes: &[i64], threads: usize) -> Option<Prediction> {
    let (nest, recipe) = (nest(loops), recipe.parse().unwrap());
    let frame = Shapes::of(&nest).frame(|at| sizes[at]);
    optimize(&nest, &situation(&recipe, &frame, threads)).unwrap().into_result().unwrap().prediction
}

fn speed_up(loops: &str, recipe: &str, sizes: &[i64]) -> f64 {
    let prediction = predict(loops, recipe, sizes, 1).unwrap();
    prediction.original_seconds / prediction.seconds
}

fn largest_term(loops: &str, recipe: &str, sizes: &[i64]) -> String {
    predict(loops, recipe, sizes, 1).unwrap().terms.remove(0).term
}

#[test]
fn a_register_tile_wins_on_a_square_product_and_not_on_a_skinny_one() {
    assert!(speed_up(PRODUCT, REGISTER_TILE, &[500, 500, 500]) > 5.0);
    assert!(speed_up(PRODUCT, REGISTER_TILE, &[1, 1, 100_000]) < 1.2);
}

#[test]
fn tiles_pay_only_for_data_that_is_out_of_the_cache() {
    let untiled = "sink; jam(reuse, 6); vectorize(lane, 4)";
    let gain = |size| speed_up(PRODUCT, REGISTER_TILE, &[size; 3]) / speed_up(PRODUCT, untiled, &[size; 3]);
    assert!(gain(3000) > 1.2 && gain(32) < 1.0, "{} and {}", gain(3000), gain(32));
}

#[test]
fn short_tiles_of_long_records_lose_only_where_those_come_from_memory() {
    let blocks = "for (int y = 0; y < m; y++) for (int z = 0; z < n; z++) for (int i = 0; i < 5; i++)
        for (int k = 0; k < 5; k++) c[(y * 500 + z) * 5 + i] -= a[(y * 500 + z) * 25 + 5 * i + k] * b[(y * 500 + z) * 5 + k];";
    let gain = |rows| {
        let with = |recipe| speed_up(blocks, recipe, &[rows, 496]);
        with("vectorize(lane, 1)") / with("tile(32, 8, 48, 32); vectorize(lane, 1)")
    };
    assert!(gain(2000) > 1.5 && gain(2) < 1.2, "{} and {}", gain(2000), gain(2));
}

#[test]
fn the_loops_of_a_small_block_cost_time_where_the_host_does_not_unroll_them() {
    let blocks = nest(
        "for (int z = 0; z < n; z++) for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++) c[9 * z + 3 * i + j] -= a[9 * z + 3 * i + k] * b[9 * z + 3 * k + j];",
    );
    let frame = Shapes::of(&blocks).frame(|_| 100);
    let seconds = |host| CostModel::built_in().least_original_seconds(&blocks, host, &frame);
    assert!(seconds(SCALAR_HOST) > 2.0 * seconds(HostCompiler { vectorizes: true, ..SCALAR_HOST }));
}

#[test]
fn a_tile_does_not_shorten_a_chain() {
    let chain = "for (int i = 0; i < n; i++) c[0] = c[0] * 0.5 + a[i];";
    let with = |recipe| speed_up(chain, recipe, &[10_000]);
    assert!(with("tile(4, 4, 4, 4)") <= with("normal"));
}

#[test]
fn the_largest_term_names_the_bottleneck() {
    let sums = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) c[i] += a[j];";
    assert_eq!(largest_term(sums, "normal", &[1000, 1000]), "latency chains");
    let sweep = "for (int i = 0; i < n; i++) c[i] += a[i];";
    assert!(largest_term(sweep, "vectorize(lane, 2)", &[20_000_000]).ends_with("traffic"));
}

#[test]
fn scattered_rows_cost_more_to_inspect_than_short_ones_to_compute() {
    let nest = nest("for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) rows[i][j] *= 2;");
    let (recipe, frame) =
        ("vectorize(lane, 1)".parse().unwrap(), Shapes::of(&nest).frame(|at| [1000, 8][at]));
    let unit = Target::native(Isa::Avx512, false).vector_unit();
    let generated = Generated { unit, fuses: true, has_threads: false, compiles_guard: true };
    let sketch = Sketch::of_plan(&nest.analysis().unwrap().plan(&recipe).unwrap(), generated);
    let seconds = |data| {
        CostModel::built_in().predict(&sketch, &Workload { frame: &frame, is_rough: false, threads: 1, data })
    };
    assert!(seconds(Data::SCATTERED) > 5.0 * seconds(Data::DENSE));
}

#[test]
fn threads_are_not_launched_for_little_work() {
    let threads =
        |size| predict(PRODUCT, &format!("{REGISTER_TILE}; parallelize"), &[size; 3], 4).unwrap().threads;
    assert_eq!((threads(12), threads(600)), (1, 4));
}

#[test]
fn a_plan_whose_scratch_memory_outgrows_the_data_has_no_prediction() {
    let loops = "for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) { b[j] = 0; for (int k = 0; k < p; k++) b[j] += a[i + k] * a[k * n + j]; }
        double s = c[i];
        for (int j = 0; j < n; j++) s += b[j] * b[j];
        c[i + 1] = s;
    }";
    let fits = |size| predict(loops, "vectorize(lane, 1)", &[size, size, 4], 1).is_some();
    assert!(fits(500) && !fits(5000));
}

#[test]
fn a_fit_finds_the_speed_of_another_machine() {
    let (guess, nest) = (CostModel::first_guess(), nest(PRODUCT));
    let recipes = ["normal", "vectorize(lane, 2)", "jam(middle, 4)", REGISTER_TILE];
    let trials = recipes.map(|text| (text.parse::<Recipe>().unwrap(), 1.0));
    let slower_loads = |observation: &mut Observation| {
        let slower = ["loads", "operations"].map(|term| (term.to_owned(), 1e-9));
        observation.seconds *= guess.with(&slower.into_iter().collect()).error(observation).exp();
    };
    let observed = [[40, 40, 40], [900, 900, 900], [9000, 3, 3], [5, 700, 60]].map(|sizes| {
        let frame = Shapes::of(&nest).frame(|at| sizes[at]);
        let mut observations = observe(&nest, &situation(&trials[0].0, &frame, 1), 1.0, &trials);
        observations.iter_mut().for_each(slower_loads);
        observations
    });
    let nests: Vec<&[Observation]> = observed.iter().map(Vec::as_slice).cycle().take(40).collect();
    let worst =
        |model: &CostModel| observed.iter().flatten().map(|it| model.error(it).abs()).fold(0.0, f64::max);
    assert!(worst(&guess) > 0.7 && worst(&guess.fitted(&nests)) < 0.2, "{}", worst(&guess.fitted(&nests)));
}

#[test]
fn made_up_sizes_reach_loops_whose_bounds_share_parameters() {
    let shapes =
        Shapes::of(&nest("for (int i = m; i < n; i++) for (int j = 0; j < m / 4; j++) c[i] += a[j];"));
    let frame = shapes.frame(|at| [7, 300][at]);
    assert_eq!(shapes.sizes.iter().map(|size| size.in_frame(&frame)).collect::<Vec<_>>(), [7, 300]);
    assert_eq!(shapes.short_sizes(&frame), 0b01);
}

#[test]
fn a_stride_that_is_an_argument_counts_at_its_value() {
    let strided = nest("for (int i = 0; i < n; i++) c[i * p] += a[i * p];");
    let seconds = |elements: u64| {
        let mut frame = Shapes::of(&strided).frame(|_| 100_000);
        let stride = strided.params.values().position(|param| param.name == "8*p").unwrap();
        assert_eq!(frame[stride], 8 * 40, "an unknown stride spreads the loop over a large array");
        frame[stride] = 8 * elements;
        let decision = optimize(&strided, &situation(&Recipe::default(), &frame, 1)).unwrap();
        decision.into_result().unwrap().prediction.unwrap().original_seconds
    };
    assert!(seconds(1000) > 5.0 * seconds(2), "{} and {}", seconds(1000), seconds(2));
}

#[test]
fn the_original_also_runs_the_iterations_that_a_condition_skips() {
    let window = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) if (j <= i) c[i] += a[j];";
    let seconds = |columns| predict(window, "normal", &[8, columns], 1).unwrap().original_seconds;
    assert!(seconds(100_000) > 50.0 * seconds(1000), "{} and {}", seconds(100_000), seconds(1000));
}
