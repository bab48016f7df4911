//! The features of typical nests.

use nestwise_features::{Feature, Features};
use nestwise_ir::Nest;
use nestwise_transforms::Traits;

const PRODUCT: &str = r#"
param p0: i64 "n"
param p1: i64 "row"
array a0: f32 strided(p1, 4) live "c"
array a1: f32 strided(p1, 4) live "a"
array a2: f32 strided(p1, 4) live "b"
counter c0: step 1 "i"
counter c1: step 1 "j"
counter c2: step 1 "k"
for c0 = 0 to p0 - 1 {
  for c1 = 0 to p0 - 1 {
    a0[c0, c1] = const.f32(0.0) line 1
    for c2 = 0 to p0 - 1 {
      a0[c0, c1] = add.contract(a0[c0, c1], mul.contract(a1[c0, c2], a2[c2, c1])) line 2
    }
  }
}
"#;

const SWEEP: &str = r#"
param p0: i64 "n"
array a0: f64 strided(8) live "x"
array a1: i32 strided(4) live "index"
array a2: f64 strided(8) live "y"
counter c0: step -1 "i"
for c0 = 1 to p0 - 1 {
  when gt(a0[c0], const.f64(0.0)): a0[c0] = sqrt(add(a0[c0 - 1], a2[a1[c0]])) line 1
}
"#;

fn assert_has(features: Features, expected: &str) {
    let text = features.to_string();
    for wanted in expected.split(", ") {
        assert!(text.lines().any(|line| line == wanted), "no `{wanted}` in\n{text}");
    }
}

#[test]
fn a_matrix_product() {
    let traits = Traits { sum_loops: 1, operand_reuse: true, reuse: true, ..Traits::default() };
    let features = Features::of(&PRODUCT.parse().unwrap(), &traits);
    assert_has(
        features,
        "references = 5-7, arrays = 3, linear_access = yes, reuse = yes, depth = 3, perfect = no",
    );
    assert_has(features, "unit_steps = yes, operations = 0-2, calls = 0, conditional = no, statements = 2");
    assert_has(features, "sum_loops = 1, operand_reuse = yes, rank = 2, reuse_depth = 1, stencil = no");
    assert_has(features, "element_bytes = 4, floating = yes, float_mode = contract");
    assert_eq!(features.known().count(), Feature::COUNT - Feature::SIZES.len());
}

#[test]
fn an_irregular_sweep() {
    let features = Features::of(&SWEEP.parse().unwrap(), &Traits::default());
    assert_has(features, "depth = 1, perfect = yes, unit_steps = no, linear_access = no, calls = 1-2");
    assert_has(features, "conditional = yes, stencil = yes, in_place = yes, indirect = yes, divides = yes");
    assert_has(features, "reuse_depth = 0, element_bytes = 8, float_mode = exact");
}

#[test]
fn sizes_follow_the_frame() {
    let nest: Nest = PRODUCT.parse().unwrap();
    let at = |n: u64| Features::default().with_sizes(&nest, &[n, 4 * n, 0, 0, 0]);
    assert_has(at(20), "size = 4^6, trips = 16-127, footprint = 0-32767");
    assert_has(at(1200), "size = 4^15, trips = 1024-16383, footprint = 8388608-67108863");
    assert_has(at(0), "size = 4^0");
}
