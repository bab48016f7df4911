//! Guards on made-up addresses; only scans and row tables are read.
#![allow(unsafe_code)]

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Array, Cond, Counter, Extent, Guard, Nest, PARAM_LIMIT, Param, Scan};

fn guard(extents: &[(bool, &[(i64, i64)])]) -> Guard {
    let extents = extents.iter().enumerate().map(|(index, (written, ranges))| Extent {
        array: Array::new(index),
        written: *written,
        touched: Cond::TRUE,
        ranges: ranges.iter().map(|&(least, greatest)| (least.into(), greatest.into())).collect(),
        across_rows: None,
    });
    let extents = extents.collect();
    Guard {
        bounded: Vec::new(),
        scans: Vec::new(),
        condition: Cond::TRUE,
        extents,
        may_coincide: Vec::new(),
        row_by_row: None,
    }
}

fn passes(guard: &Guard, nest: &str, frame: &[u64]) -> bool {
    // SAFETY: every index array and table in these tests is real.
    unsafe { guard.passes(&nest.parse().unwrap(), frame) }
}

#[test]
fn written_arrays_may_touch_but_not_meet() {
    let nest = "array a0: f64 strided(8) array a1: f64 strided(8)";
    let mut guard = guard(&[(true, &[(0, 9)]), (false, &[(1, 10)])]);
    let verdicts = |guard: &Guard| [912, 913, 1000, 1071, 1072].map(|b| passes(guard, nest, &[1000, b]));
    assert_eq!(verdicts(&guard), [true, false, false, false, true]);
    guard.may_coincide.push((Array::new(1), Array::new(0)));
    assert_eq!(verdicts(&guard), [true, false, true, false, true]);
    guard.extents[0].touched = Cond::FALSE;
    assert_eq!(verdicts(&guard), [true; 5]);
}

#[test]
fn a_passing_extent_never_meets_itself() {
    let nest = "param p0: i64 param p1: i64 array a0: i16 strided(p0, p1)";
    let mut passed = 0;
    for (outer, inner, rows) in (0..25 * 25 * 3).map(|n| (n % 25 - 12, n / 25 % 25 - 12, n / 625)) {
        if passes(&guard(&[(true, &[(0, rows), (-1, 1)])]), nest, &[outer as u64, inner as u64, 1000]) {
            let mut starts: Vec<_> =
                (0..=rows).flat_map(|i| (-1..=1).map(move |j| i * outer + j * inner)).collect();
            starts.sort();
            assert!(starts.windows(2).all(|pair| pair[1] - pair[0] >= 2), "{outer} {inner} {rows}");
            passed += 1;
        }
    }
    assert!(passed > 800, "{passed}");
    assert!(passes(&guard(&[(true, &[(0, 2), (0, 2)])]), nest, &[2, -6i64 as u64, 1000]));
    assert!(!passes(&guard(&[(false, &[(0, 2), (0, 2)])]), nest, &[i64::MAX as u64, 2, 1000]));
}

#[test]
fn fields_of_one_record_do_not_meet_but_watched_bytes_do() {
    let nest = "array a0: f32 strided(8) record(0, 8, 0) array a1: f32 strided(8) record(0, 8, 4)
        array a2: u8 watched(4)";
    let guard = guard(&[(true, &[(0, 3)]), (false, &[(0, 3)]), (false, &[])]);
    assert_eq!(
        [0, 1024, 1028].map(|watched| passes(&guard, nest, &[1000, 1000, watched])),
        [true, false, true]
    );
}

#[test]
fn rows_are_inspected() {
    let nest = "array a0: f64 rows(8) array a1: f64 rows(8)";
    let mut guard = guard(&[(true, &[(0, 1), (0, 3)]), (false, &[(0, 1), (0, 3)])]);
    let verdict = |guard: &Guard, a: [u64; 2], b: [u64; 2]| {
        passes(guard, nest, &[a.as_ptr() as u64, b.as_ptr() as u64])
    };
    assert!(verdict(&guard, [164, 100], [132, 132]));
    assert!(!verdict(&guard, [164, 100], [300, 140]));
    assert!(!verdict(&guard, [100, 124], [300, 400]));
    guard.extents[0].ranges[1].1 = Counter::new(0).into();
    assert!(verdict(&guard, [100, 108], [300, 400]));
    let mut table = [100, 0];
    table[1] = table.as_ptr() as u64;
    assert!(!passes(&guard, nest, &[table[1], [300u64, 400].as_ptr() as u64]));
}

#[test]
fn rows_in_any_order_pass_unless_they_overlap() {
    let nest = "array a0: f64 rows(8) array a1: f64 rows(8)";
    let guard = guard(&[(true, &[(0, 3), (0, 3)]), (false, &[(0, 3), (0, 3)])]);
    let verdict = |a: [u64; 4], b: [u64; 4]| passes(&guard, nest, &[a.as_ptr() as u64, b.as_ptr() as u64]);
    let (written, read) = ([500, 100, 300, 700], [600, 200, 200, 400]);
    assert!(verdict(written, read));
    assert!(!verdict([500, 100, 300, 131], read) && !verdict([500, 100, 300, 500], read));
    assert!(!verdict(written, [600, 200, 269, 400]) && verdict(written, [600, 200, 268, 400]));
}

#[test]
fn scans_bound_indirect_subscripts() {
    let nest: Nest = "param p0: u64 array a0: f64 strided(8) array a1: i32 strided(4)".parse().unwrap();
    let mut guard = guard(&[(false, &[(0, 0)])]);
    guard.bounded.push(Param::new(0));
    guard.extents[0].ranges[0] = (Param::new(1).into(), Param::new(2).into());
    let last = Affine::from(Param::new(0)) - 1;
    guard.scans.push(Scan { array: Array::new(1), ranges: vec![(0.into(), last)], ascending: true });
    let indices = [-1i32, 4, 2];
    let bytes = |count: u64| {
        // SAFETY: a count beyond the indices fails before the scan.
        let regions = unsafe { guard.regions(&nest, &[count, 1000, indices.as_ptr() as u64]) }?;
        Some(regions.iter().map(|region| (region.start, region.end)).collect())
    };
    assert_eq!([0, 2].map(bytes), [Some(vec![]), Some(vec![(992, 1040)])]);
    assert_eq!([3, PARAM_LIMIT as u64, u64::MAX].map(bytes), [None, None, None]);
}
