//! The cost model's view of one nest in one situation: at which sizes plans are compared, and what they gain there.

use nestwise_features::demand::{Data, Sketch, Term, Workload};
use nestwise_features::{Shapes, USUAL_ELEMENTS};
use nestwise_kb::Sizes;

use crate::cost::CostModel;
use crate::decision::{Prediction, Share};
use crate::{AnalysedNest, Situation};

/// The predicted speed-up from which a version is used, where timing will correct the choice and where it cannot.
const LEAST_CHECKED_GAIN: f64 = 1.2;
const LEAST_UNCHECKED_GAIN: f64 = 1.5;
/// A pragma's team may be this large.
const MANY_THREADS: usize = 16;
/// Unknown sizes are taken to be the largest that keep within this and the usual elements.
const USUAL_WORK: f64 = 1e9;
/// Powers of those sizes, and how likely each is. The rest goes to shapes in which one size is short.
const SCALES: [(f64, f64); 4] = [(1.0, 0.35), (1.12, 0.12), (0.8, 0.2), (0.6, 0.15)];
const SHORT_TRIPS: [i64; 2] = [3, 11];
const SHOWN_TERMS: usize = 4;

pub struct Forecast<'a> {
    pub nest: &'a AnalysedNest,
    pub situation: &'a Situation<'a>,
    pub shapes: Shapes,
    /// The usual one first.
    pub samples: Vec<Sample>,
    has_seen_sizes: bool,
    pub model: CostModel,
    original: Sketch,
    /// No timing may decide between the original and a version, whose bits may differ from its own.
    pub is_unchecked: bool,
}

pub struct Sample {
    pub frame: Vec<u64>,
    pub weight: f64,
}

impl<'a> Forecast<'a> {
    pub fn new(nest: &'a AnalysedNest, situation: &'a Situation<'a>, seen: &[Sizes]) -> Forecast<'a> {
        let shapes = Shapes::of(nest);
        let total: f64 = seen.iter().map(|sizes| sizes.share).sum();
        let sample = |sizes: &Sizes| Sample { frame: sizes.parameters.clone(), weight: sizes.share / total };
        let samples = match situation.sizes {
            Some(frame) => vec![Sample { frame: frame.to_vec(), weight: 1.0 }],
            None if !seen.is_empty() => seen.iter().map(sample).collect(),
            None => likely_sizes(&shapes),
        };
        Forecast {
            nest,
            situation,
            shapes,
            samples,
            has_seen_sizes: situation.sizes.is_some() || !seen.is_empty(),
            model: CostModel::built_in().clone(),
            original: Sketch::of_original(nest, situation.baseline.host, situation.baseline.is_threaded),
            is_unchecked: situation.is_ahead_of_time() && nest.has_licence(),
        }
    }

    /// The usual ones, unless they are a guess.
    pub fn known_sizes(&self) -> Option<&[u64]> {
        self.has_seen_sizes.then(|| &self.samples[0].frame[..])
    }

    pub fn least_gain(&self) -> f64 {
        if self.is_unchecked { LEAST_UNCHECKED_GAIN } else { LEAST_CHECKED_GAIN }
    }

    /// Of the size with this index.
    pub fn usual_trips(&self, size: usize) -> i64 {
        scaled_trips(&self.shapes, size, 1.0)
    }

    /// With the situation's threads and dense data.
    pub fn workload<'f>(&self, frame: &'f [u64]) -> Workload<'f> {
        let is_rough = self.situation.sizes.is_none() && !self.shapes.sizes.is_empty();
        Workload { frame, is_rough, threads: self.situation.threads(), data: Data::DENSE }
    }

    /// Predictions are best compared with each other, but only a measurement shows what the data does.
    pub fn original_seconds(&self, workload: &Workload) -> f64 {
        let measured = self.situation.baseline.seconds.filter(|_| self.depends_on_data());
        measured.unwrap_or_else(|| self.model.predict(&self.original, workload))
    }

    /// The most that better planning could save.
    pub fn seconds_at_stake(&self) -> f64 {
        let usual = || self.original_seconds(&self.workload(&self.samples[0].frame));
        self.situation.repaid_within.map_or(f64::INFINITY, |entries| entries * usual())
    }

    pub fn depends_on_data(&self) -> bool {
        self.original.depends_on_data()
    }

    /// Without threads, and with them.
    pub fn seconds(&self, version: &Sketch, workload: &Workload) -> [f64; 2] {
        let serial = self.model.predict(version, &Workload { threads: 1, ..*workload });
        [serial, if workload.threads > 1 { self.model.predict(version, workload) } else { serial }]
    }

    fn speed_up(&self, version: &Sketch, workload: &Workload) -> f64 {
        let [serial, threaded] = self.seconds(version, workload);
        self.original_seconds(workload) / serial.min(threaded)
    }

    /// The speed-up, or the least in conditions that nothing would notice, if the version loses in one.
    pub fn gain(&self, version: &Sketch, frame: &[u64]) -> f64 {
        let usual = self.workload(frame);
        let adverse = [
            (self.is_unchecked && usual.threads > 1, Workload { threads: 1, ..usual }),
            (self.is_unchecked && self.depends_on_data(), Workload { data: Data::SPARSE, ..usual }),
            (self.is_unchecked && version.inspects_rows(), Workload { data: Data::SCATTERED, ..usual }),
            (
                self.situation.is_ahead_of_time() && self.situation.baseline.is_threaded,
                Workload { threads: MANY_THREADS, ..usual },
            ),
        ];
        let losses = adverse
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, workload)| self.speed_up(version, workload));
        losses.filter(|speed_up| *speed_up < 1.0).fold(self.speed_up(version, &usual), f64::min)
    }

    /// At the usual sizes.
    pub fn prediction(&self, version: &Sketch) -> Option<Prediction> {
        let usual = self.workload(&self.samples[0].frame);
        let [serial, threaded] = self.seconds(version, &usual);
        let threads = if threaded < serial { usual.threads } else { 1 };
        let shares = self.model.shares(&version.count(&Workload { threads, ..usual })?);
        let seconds: f64 = shares.iter().sum();
        let share = |(term, part): (&Term, f64)| Share { term: term.name().into(), share: part / seconds };
        let mut terms: Vec<Share> = Term::ALL.iter().zip(shares).map(share).collect();
        terms.sort_by(|a, b| b.share.total_cmp(&a.share));
        terms.truncate(SHOWN_TERMS);
        let assumed = (0..self.shapes.sizes.len()).map(|size| self.usual_trips(size));
        let assumed_trips = assumed.max().filter(|_| usual.is_rough && !self.has_seen_sizes);
        Some(Prediction {
            assumed_trips,
            threads,
            seconds,
            original_seconds: self.original_seconds(&usual),
            terms,
        })
    }
}

/// At a power of the usual sizes. Arrays are declared to fit their problem, and the sides of a grid are alike.
fn scaled_trips(shapes: &Shapes, size: usize, power: f64) -> i64 {
    let depth = f64::from(shapes.sizes.iter().map(|size| size.power).sum::<u32>().max(1));
    let usual = USUAL_ELEMENTS.powf(1.0 / depth.min(2.0)).min(USUAL_WORK.powf(1.0 / depth)).round();
    let rooms = || shapes.sizes.iter().filter_map(|size| size.room);
    let side = rooms().max().filter(|_| rooms().count() > 1 && power <= 1.0);
    match shapes.sizes[size].room.or(side) {
        Some(room) => room.min(usual.powf(power) as i64),
        None => usual.powf(power) as i64,
    }
}

fn likely_sizes(shapes: &Shapes) -> Vec<Sample> {
    if shapes.sizes.is_empty() {
        return vec![Sample { frame: shapes.frame(|_| 0), weight: 1.0 }];
    }
    let scaled = |&(power, weight): &(f64, f64)| Sample {
        frame: shapes.frame(|at| scaled_trips(shapes, at, power)),
        weight,
    };
    let mut samples: Vec<Sample> = SCALES.iter().map(scaled).collect();
    let hot_sizes = shapes.sizes.iter().filter(|size| size.power > 0).count();
    let rest = 1.0 - samples.iter().map(|sample| sample.weight).sum::<f64>();
    for short in (0..hot_sizes).filter(|_| hot_sizes > 1) {
        for trips in SHORT_TRIPS {
            let frame = shapes.frame(|at| if at == short { trips } else { scaled_trips(shapes, at, 1.0) });
            samples.push(Sample { frame, weight: rest / (hot_sizes * SHORT_TRIPS.len()) as f64 });
        }
    }
    let total: f64 = samples.iter().map(|sample| sample.weight).sum();
    samples.iter_mut().for_each(|sample| sample.weight /= total);
    samples
}
