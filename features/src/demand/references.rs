//! The cache lines that a body touches in one iteration of its outer loops.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use nestwise_ir::{Access, Affine, Atom, Nest, Param, Storage, Stride};
use nestwise_transforms::Home;
use nestwise_transforms::symbols::{level, offset};

use super::body::Code;
use super::loops::Role;

pub const LINE_BYTES: f64 = nestwise_transforms::LINE_BYTES as f64;
/// Slopes are taken over so many iterations, far from the ends at which clamps and wraps act.
const STEP: i64 = 1 << 10;
const FAR: i64 = 1 << 24;

/// Accesses that are a constant distance apart.
pub struct Reference {
    /// Fields of one record count as its first.
    pub array: usize,
    pub is_written: bool,
    pub is_prefetched: bool,
    element_bytes: f64,
    /// Innermost first.
    dimensions: Vec<Dimension>,
    /// The extents of the buffer that it is in.
    pub buffer: Option<Vec<Affine>>,
}

struct Dimension {
    /// By how much it moves with the loop at each depth, where it does.
    slopes: Vec<(usize, f64)>,
    /// How far the accesses lie apart, and at how many places.
    spread: f64,
    places: f64,
    pitch: Pitch,
}

#[derive(Clone, Copy)]
enum Pitch {
    Bytes(f64),
    /// A parameter, which is taken to be the length of a row.
    Row,
    /// A parameter between elements, which is far where the frame leaves it 0.
    Given(Param),
    Far,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub lines: f64,
    /// Stretches of consecutive lines.
    pub runs: f64,
}

pub fn references(code: &Code, accesses: Vec<&Access>) -> Vec<Reference> {
    let mut groups: BTreeMap<_, Vec<&Access>> = BTreeMap::new();
    for access in accesses.into_iter().filter(|access| !code.is_register(access)) {
        let terms: Vec<_> = access.subscripts.iter().map(Affine::terms).collect();
        groups.entry((first_field(code.nest, access), terms)).or_default().push(access);
    }
    let requests = code.prefetch_requests();
    let reference = |((array, _), group): (_, Vec<&Access>)| Reference {
        is_prefetched: requests.iter().any(|request| request.element.array == group[0].array),
        ..Reference::new(code, array, &group)
    };
    groups.into_iter().map(reference).collect()
}

fn first_field(nest: &Nest, access: &Access) -> usize {
    let id = |array| nest.arrays[array].record.map(|record| record.id);
    let first = nest.arrays.keys().find(|&other| id(other).is_some() && id(other) == id(access.array));
    first.unwrap_or(access.array).index()
}

impl Reference {
    fn new(code: &Code, array: usize, group: &[&Access]) -> Reference {
        let (first, info) = (group[0], &code.nest.arrays[group[0].array]);
        let element_bytes = f64::from(info.element.bytes());
        let strides = match &info.storage {
            Storage::Strided(strides) | Storage::Rows(strides) => &strides[..],
            Storage::Local { .. } | Storage::Watched(_) => &[],
        };
        let pitch = |from_last: usize| match (strides.iter().rev().nth(from_last), &info.storage) {
            (Some(Stride::Constant(bytes)), _) => Pitch::Bytes(bytes.unsigned_abs() as f64),
            (None, Storage::Local { .. }) if from_last == 0 => Pitch::Bytes(element_bytes),
            (None, Storage::Local { .. }) => Pitch::Row,
            (Some(Stride::Param(_)), _) if from_last > 0 => Pitch::Row,
            (Some(Stride::Param(param)), _) => Pitch::Given(*param),
            _ => Pitch::Far,
        };

        // A loop that moves several subscripts, as along a diagonal, counts for the outermost.
        let is_point_loop = |&depth: &usize| matches!(code.levels[depth].role, Role::Points(_));
        let mut uncounted: Vec<usize> = (0..code.levels.len()).filter(is_point_loop).collect();
        let mut dimensions = Vec::new();
        for (at, index) in first.subscripts.iter().enumerate() {
            let slopes = uncounted.iter().map(|&depth| (depth, slope(index, depth)));
            let slopes: Vec<(usize, f64)> = slopes.filter(|slope| slope.1 > 0.0).collect();
            uncounted.retain(|depth| slopes.iter().all(|slope| slope.0 != *depth));
            let places: BTreeSet<i64> = group.iter().map(|access| access.subscripts[at].offset()).collect();
            let spread = places.last().zip(places.first()).map_or(0, |(most, least)| most.abs_diff(*least));
            let pitch = pitch(first.subscripts.len() - 1 - at);
            dimensions
                .insert(0, Dimension { slopes, spread: spread as f64, places: places.len() as f64, pitch });
        }
        Reference {
            array,
            is_written: code.statements.iter().any(|statement| group.contains(&&statement.target)),
            is_prefetched: false,
            element_bytes,
            dimensions,
            buffer: match code.homes.get(&first.array) {
                Some(Home::Buffer { extents, .. }) => Some(extents.clone()),
                _ => None,
            },
        }
    }

    /// `extents` and `whole` give the values that each loop takes there, and in the whole nest.
    pub fn footprint(&self, extents: &[f64], whole: &[f64], most_elements: f64, frame: &[u64]) -> Footprint {
        let (mut bytes, mut runs, mut elements) = (self.element_bytes, 1.0, 1.0);
        let mut has_whole_rows = true;
        for dimension in &self.dimensions {
            let span = dimension.span(extents);
            let moves = dimension.slopes.iter().map(|&(depth, _)| extents[depth]).product::<f64>();
            let values = span.min(dimension.places * moves);
            let pitch = match dimension.pitch {
                Pitch::Bytes(pitch) => Some(pitch),
                Pitch::Row if has_whole_rows => Some(bytes),
                Pitch::Given(param) => {
                    let bytes = frame.get(param.index()).map(|&word| (word as i64).unsigned_abs());
                    bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes as f64)
                }
                Pitch::Row | Pitch::Far => None,
            };
            match pitch.filter(|pitch| runs == 1.0 && pitch * span / values <= bytes + LINE_BYTES) {
                Some(pitch) => bytes += (span - 1.0) * pitch,
                None => runs *= values,
            }
            elements *= values;
            has_whole_rows &= !dimension.slopes.is_empty() && span >= dimension.span(whole);
        }
        match self.buffer {
            Some(_) => {
                Footprint { lines: elements.min(most_elements) * self.element_bytes / LINE_BYTES, runs: 0.0 }
            }
            None => Footprint { lines: runs * (bytes - self.element_bytes + LINE_BYTES) / LINE_BYTES, runs },
        }
    }
}

impl Dimension {
    fn span(&self, extents: &[f64]) -> f64 {
        1.0 + self.spread
            + self.slopes.iter().map(|&(depth, slope)| slope * (extents[depth] - 1.0)).sum::<f64>()
    }
}

/// A subscript that is read from an array is taken to move as the index into that array does.
fn slope(index: &Affine, depth: usize) -> f64 {
    fn at(index: &Affine, depth: usize, position: i64) -> Option<i64> {
        index.evaluate(&|atom| match atom {
            Atom::Counter(counter) if [level(depth), offset(depth)].contains(counter) => Some(position),
            Atom::Counter(_) => Some(STEP),
            Atom::Load(access) => access.subscripts.iter().map(|inner| at(inner, depth, position)).sum(),
            _ => Some(FAR),
        })
    }
    let ends = at(index, depth, 8 * STEP).zip(at(index, depth, 9 * STEP));
    ends.map_or(1.0, |(near, far)| far.abs_diff(near) as f64 / STEP as f64)
}
