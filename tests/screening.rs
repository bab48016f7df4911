//! A recipe that was timed on long loops loses the steps that loops of a small fixed size cannot repay.

use nestwise_frontend::{Options, Unit};
use nestwise_optimizer::AnalysedNest;
use nestwise_optimizer::cost::{Prediction, predict};

/// Whether the step is still there when the loops have `N` iterations.
fn keeps(step: &str, recipe: &str, body: &str, size: usize) -> bool {
    let source = format!(
        "void kernel(int n, double x[][N][N], double y[][N][N], double a[][N], double b[][N], double *c) {{
            for (int q = 0; q < n; q++) {{ {body} }}
        }}"
    );
    let unit = Unit::parse(source.replace('N', &size.to_string()).as_bytes(), &Options::default());
    let nest = AnalysedNest::new(unit.sites()[0].nest.clone().unwrap());
    let (analysis, recipe) = (nest.analysis().unwrap(), recipe.parse().unwrap());
    assert!(analysis.plan(&recipe).unwrap().recipe().to_string().contains(step), "{step} does nothing");
    match predict(&nest, &recipe, false).unwrap() {
        Prediction::Gains(plan) | Prediction::NoGain(plan) => plan.recipe().to_string().contains(step),
        Prediction::SlowerThan(simpler) => simpler.to_string().contains(step),
    }
}

#[test]
fn a_short_loop_is_not_worth_gathering_a_whole_vector_for() {
    let body = "for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) y[q][i][j] = (x[q][i][j] + x[q][j][i]) * c[0];";
    let kept = |size| keeps("vectorize", "jam(middle, 8); vectorize(inner, 1)", body, size);
    assert!(kept(8) && !kept(5));
}

#[test]
fn a_short_row_is_not_worth_combining_lanes_for() {
    let body =
        "double most = 0; for (int k = 0; k < N; k++) if (a[q][k] > most) most = a[q][k]; c[q] = most;";
    let kept = |size| keeps("vectorize", "jam(outer, 8); vectorize(sum, 2)", body, size);
    assert!(kept(900) && !kept(9));
}

const RECURRENCE: &str = "for (int k = 0; k < N; k++) b[q + 1][k] = b[q][k] * 0.5 + a[q][k];";

#[test]
fn a_row_that_the_next_one_reads_is_not_stored_under_a_mask() {
    let kept = |size| keeps("vectorize", "vectorize(inner, 3)", RECURRENCE, size);
    assert!(kept(8) && !kept(5));
}

#[test]
fn threads_are_not_started_for_each_short_row() {
    let kept = |size| keeps("parallelize", "vectorize(inner, 3); parallelize", RECURRENCE, size);
    assert!(kept(90_000) && !kept(16));
}

#[test]
fn a_short_loop_takes_nothing_from_a_long_one_beside_it() {
    let body = format!(
        "for (int i = 0; i < n; i++) c[i] = c[i] * b[q][0] + 1; {}",
        RECURRENCE.replace("0.5", "c[k]")
    );
    let kept = |step| keeps(step, "vectorize(inner, 1); parallelize", &body, 5);
    assert!(kept("vectorize") && kept("parallelize"));
}

#[test]
fn only_long_sums_stay_skewed() {
    let body = "for (int k = 0; k < N; k++) c[q] += a[q][k] * b[q][k];";
    let kept = |size| keeps("skew", "skew(inner, middle, 1); jam(middle, 12)", body, size);
    assert!(kept(900) && !kept(9));
}

#[test]
fn small_triangles_are_not_scheduled_anew() {
    let body = "for (int i = 0; i < N; i++) {
        double rest = a[q][i];
        for (int k = 0; k < i; k++) rest -= x[q][i][k] * b[q][k];
        b[q][i] = rest / x[q][i][i];
    }";
    let kept =
        |size| keeps("schedule", "store; schedule; tile(96, 32, 256, 0); vectorize(lane, 4)", body, size);
    assert!(kept(900) && !kept(9));
}
