//! What an object runs at each size: the predictions, tabulated by classes of sizes.

use std::f64::consts::SQRT_2;

use nestwise_compiler::c::{Arm, Choices};
use nestwise_features::demand::{Data, Workload};
use nestwise_features::{Feature, size_class};
use nestwise_transforms::StepKind;

use crate::choose::Candidate;
use crate::decision::Dispatch;
use crate::forecast::Forecast;

/// An original that takes less runs at once, since finding that no version suits its sizes would cost a few percent.
const LEAST_SECONDS: f64 = 2e-6;
/// Where a version is sure to suit the sizes, as when they are fixed, the original only has to repay the guard.
const LEAST_SUITED_SECONDS: f64 = 0.3e-6;
/// A version suits a class if it is predicted to be this many times as fast, beyond the usual margin.
const SUITED_GAIN: f64 = 1.15;
/// By the number of sizes: how many bits a size has from which it is in each bucket. Further sizes count as usual.
const BUCKET_BITS: [&[u32]; 7] = [
    &[1],
    &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16, 18, 20, 22],
    &[1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15],
    &[1, 2, 3, 4, 5, 7, 9, 11],
    &[1, 2, 4, 6, 9],
    &[1, 4, 6],
    &[1, 3, 6],
];
/// A version that is predicted to be this many times slower than the original is not even timed.
const HOPELESS: f64 = 1.3;

/// One bucket of each size.
struct Class {
    trips: Vec<i64>,
    frame: Vec<u64>,
    /// A size is in its last bucket, which has no end.
    is_open_ended: bool,
}

pub fn dispatch(forecast: &Forecast, versions: &[&Candidate]) -> Dispatch {
    let has_threads = |version: usize| {
        forecast.situation.threads() > 1 && versions[version].plan.recipe().has(StepKind::Parallelize)
    };
    let arms =
        (0..versions.len()).flat_map(|version| [false, true].map(|is_threaded| Arm { version, is_threaded }));
    let arms: Vec<Arm> = arms.filter(|arm| !arm.is_threaded || has_threads(arm.version)).collect();

    let sizes = &forecast.shapes.sizes[..forecast.shapes.sizes.len().min(BUCKET_BITS.len() - 1)];
    let (usual, bucket_bits) = (&forecast.samples[0].frame, BUCKET_BITS[sizes.len()]);
    let volume: f64 =
        sizes.iter().map(|size| (size.in_frame(usual).max(1) as f64).powi(size.power as i32)).product();
    let unit_work = (forecast.nest.work(usual) / volume).max(1.0) as u64;
    let powers = sizes.iter().map(|size| (size.trips.clone(), size.power)).collect();
    let mut choices = Choices::new(powers, unit_work, bucket_bits.to_vec(), arms.clone());
    let mut too_short = LEAST_SUITED_SECONDS;
    for class in classes(forecast, sizes.len(), bucket_bits) {
        let workload = forecast.workload(&class.frame);
        let middle = forecast.original_seconds(&workload);
        let (original, version, seconds) = open_arms(forecast, versions, &class, workload, middle);
        let suits = |version: f64| original.is_none_or(|original| original >= SUITED_GAIN * version);
        if middle < LEAST_SECONDS && !seconds[0].is_some_and(suits) {
            too_short = too_short.max(SQRT_2 * middle);
        }
        let of_arm = |arm: &Arm| seconds[usize::from(arm.is_threaded)].filter(|_| arm.version == version);
        choices.add_class(&class.trips, [original].into_iter().chain(arms.iter().map(of_arm)));
    }
    Dispatch { least_work: work_in(too_short.min(least_seconds(forecast)), forecast), choices }
}

/// Of an original that is worth replacing.
pub fn least_seconds(forecast: &Forecast) -> f64 {
    let is_fixed = forecast.situation.is_ahead_of_time() && forecast.shapes.sizes.is_empty();
    if is_fixed { LEAST_SUITED_SECONDS } else { LEAST_SECONDS }
}

/// In statement instances, by the original's rate where it is quickest.
fn work_in(seconds: f64, forecast: &Forecast) -> u64 {
    let rate = |frame: &[u64]| {
        forecast.original_seconds(&Workload { threads: 1, ..forecast.workload(frame) })
            / forecast.nest.work(frame).max(1.0)
    };
    (seconds / forecast.samples.iter().map(|sample| rate(&sample.frame)).fold(f64::INFINITY, f64::min)) as u64
}

fn classes(forecast: &Forecast, sizes: usize, bucket_bits: &[u32]) -> impl Iterator<Item = Class> {
    let count = bucket_bits.len();
    // An array's declared length is likelier than the middle of its bucket.
    let typical = move |(size, bucket): (usize, usize)| {
        let bits =
            bucket_bits[bucket]..bucket_bits.get(bucket + 1).copied().unwrap_or(bucket_bits[bucket] + 3);
        let declared =
            forecast.shapes.sizes[size].room.filter(|room| bits.contains(&(room.max(&1).ilog2() + 1)));
        declared.unwrap_or_else(|| (f64::from(bits.start + bits.end) / 2.0 - 1.0).exp2().round() as i64)
    };
    (0..count.pow(sizes as u32)).map(move |class| {
        let buckets = || (0..sizes).rev().map(|later| class / count.pow(later as u32) % count);
        let trips: Vec<i64> = buckets().enumerate().map(typical).collect();
        let frame =
            forecast.shapes.frame(|at| trips.get(at).copied().unwrap_or_else(|| forecast.usual_trips(at)));
        Class { trips, frame, is_open_ended: buckets().any(|bucket| bucket + 1 == count) }
    })
}

/// The original's seconds, the best version, and its seconds without threads and with them. Closed arms have none.
fn open_arms(
    forecast: &Forecast,
    versions: &[&Candidate],
    class: &Class,
    workload: Workload,
    original: f64,
) -> (Option<f64>, usize, [Option<f64>; 2]) {
    let gain_of = |version: &Candidate| match timed_gain(forecast, version, class) {
        Some(timed) => timed.max(1.01) * forecast.least_gain(),
        None => forecast.gain(&version.sketch, &class.frame),
    };
    let gains = versions.iter().map(|version| gain_of(version)).enumerate();
    let credited = |&(at, gain): &(usize, f64)| gain * versions[at].credit_beside(versions[0]);
    let (best, gain) = gains.rev().max_by(|a, b| credited(a).total_cmp(&credited(b))).unwrap_or_default();
    let [serial, threaded] = forecast.seconds(&versions[best].sketch, &workload);
    let least_gain = if forecast.is_unchecked { forecast.least_gain() } else { 1.0 / HOPELESS };
    if gain < least_gain || !serial.is_finite() {
        return (Some(original), best, [None; 2]);
    }

    // The margin makes the original go first where the gain is slight.
    let scale = forecast.least_gain() * original / gain / serial.min(threaded);
    let version = [Some(scale * serial), (threaded < serial).then_some(scale * threaded)];
    // Data may spare the original nearly all its work, and only running it tells.
    let least_original = match forecast.depends_on_data() {
        true => forecast.original_seconds(&Workload { data: Data::SPARSE, ..workload }),
        false => original,
    };
    ((!forecast.is_unchecked).then_some(least_original), best, version)
}

/// What was measured on this very nest holds for its shape, unless the class is much smaller.
fn timed_gain(forecast: &Forecast, version: &Candidate, class: &Class) -> Option<f64> {
    let timed = version.choice.timed_with?;
    let has_shape = timed.get(Feature::ShortSizes).unwrap_or(0) == forecast.shapes.short_sizes(&class.frame);
    let is_large = class.is_open_ended
        || Some(size_class(forecast.nest.work(&class.frame)) + 2) >= timed.get(Feature::Size);
    (has_shape && is_large).then(|| version.choice.speedup.unwrap_or(1.0))
}
