//! The sizes of a nest: the independent trip counts that its parameters set.

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Atom, Loop, Nest, Node, Param, Storage, Stride};

/// A loop with fewer iterations fills no group of vectors.
const SHORT_TRIPS: i64 = 16;
/// So many sizes are told apart by whether they are short.
const DISTINCT_SIZES: usize = 3;
/// No made-up parameter is larger.
const GREATEST_PARAMETER: i64 = 1 << 26;
/// Of a large array. A stride that is not known spreads the elements that a nest touches over so many.
pub const USUAL_ELEMENTS: f64 = 4e6;
/// A stride of one element has a version of its own.
const LEAST_STRIDE: f64 = 2.0;

pub struct Shapes {
    /// Those of the deepest statement first.
    pub sizes: Vec<Size>,
    walks: Vec<Walk>,
    parameters: usize,
}

/// An access whose elements are a parameter apart.
struct Walk {
    stride: Param,
    element_bytes: u32,
    /// The most iterations of each loop that moves it.
    trips: Vec<Affine>,
}

pub struct Size {
    /// The most iterations of a loop, in the parameters.
    pub trips: Affine,
    /// How many loops around the deepest statement grow with it.
    pub power: u32,
    /// The length of a row, or of another dimension of constant length, along which such a loop goes.
    pub room: Option<i64>,
    /// The parameters that set it and no size of a lower rank, and the sign with which they make it grow.
    setters: Vec<Param>,
    sign: i64,
    rank: usize,
}

impl Shapes {
    pub fn of(nest: &Nest) -> Shapes {
        let (mut spans, mut deepest) = (Vec::new(), Vec::new());
        nest.visit(&mut |node, around| {
            let Node::Loop(inner) = node else { return };
            spans.push(most_trips(inner, around));
            if around.len() >= deepest.len() {
                deepest = [around, &[inner]].concat();
            }
        });
        spans.retain(|span| !span.is_indirect());
        spans.sort_by_cached_key(|span| params_in(span).len());

        let mut sizes: Vec<Size> = Vec::new();
        for trips in spans {
            let is_free = |param: &Param| sizes.iter().all(|size| !params_in(&size.trips).contains(param));
            let free: Vec<Param> = params_in(&trips).into_iter().filter(is_free).collect();
            sizes.extend(Size::new(trips, &free, sizes.len()));
        }
        for depth in 0..deepest.len() {
            let params = params_in(&most_trips(deepest[depth], &deepest[..depth]));
            if let Some(size) = sizes.iter_mut().rfind(|size| params.contains(&size.setters[0])) {
                size.power += 1;
            }
        }
        for (params, length) in rows_passed(nest) {
            if let Some(size) = sizes.iter_mut().find(|size| params == size.setters) {
                size.room = Some(size.room.map_or(length, |room| room.min(length)));
            }
        }
        sizes.sort_by_key(|size| size.power == 0);
        let mut walks = walks(nest);
        walks.retain(|walk| sizes.iter().all(|size| !params_in(&size.trips).contains(&walk.stride)));
        Shapes { sizes, walks, parameters: nest.params.len() }
    }

    /// A bit for each of the first sizes, set where it is short.
    pub fn short_sizes(&self, frame: &[u64]) -> u8 {
        let first = self.sizes.iter().take(DISTINCT_SIZES).enumerate();
        first.map(|(at, size)| u8::from(size.in_frame(frame) < SHORT_TRIPS) << at).sum()
    }

    /// How many values [`Shapes::short_sizes`] takes.
    pub fn kinds(&self) -> usize {
        1 << self.sizes.len().min(DISTINCT_SIZES)
    }

    /// Parameters that give each size, by its index, about this many iterations.
    pub fn frame(&self, trips: impl Fn(usize) -> i64) -> Vec<u64> {
        let mut frame = vec![0; self.parameters];
        let mut in_order: Vec<(usize, &Size)> = self.sizes.iter().enumerate().collect();
        in_order.sort_by_key(|(_, size)| size.rank);
        in_order.into_iter().for_each(|(at, size)| size.reach(trips(at), &mut frame));
        for walk in &self.walks {
            let elements: f64 =
                walk.trips.iter().map(|trips| value_in(trips, &frame).max(1) as f64).product();
            let bytes = (USUAL_ELEMENTS / elements).max(LEAST_STRIDE) as u64 * u64::from(walk.element_bytes);
            let stride = &mut frame[walk.stride.index()];
            *stride = if *stride == 0 { bytes } else { bytes.min(*stride) };
        }
        frame
    }
}

impl Size {
    /// Nothing if the free parameters do not change it.
    fn new(trips: Affine, free: &[Param], rank: usize) -> Option<Size> {
        let alone = |sign: i64| free.iter().map(move |&param| (vec![param], sign));
        let mut ways = alone(1).chain([(free.to_vec(), 1)]).chain(alone(-1));
        let (setters, sign) = ways.find(|(setters, sign)| {
            let at = |value: i64| {
                let is_set = |atom: &Atom| matches!(atom, Atom::Param(param) if setters.contains(param));
                trips.evaluate(&|atom| Some(if is_set(atom) { sign * value } else { 0 }))
            };
            at(GREATEST_PARAMETER) > at(0)
        })?;
        Some(Size { trips, power: 0, room: None, setters, sign, rank })
    }

    pub fn in_frame(&self, frame: &[u64]) -> i64 {
        value_in(&self.trips, frame)
    }

    /// By bisection, since a size may be a quotient or a minimum.
    fn reach(&self, trips: i64, frame: &mut [u64]) {
        let mut set = |value: i64| {
            self.setters.iter().for_each(|param| frame[param.index()] = (self.sign * value) as u64);
            self.in_frame(frame)
        };
        let wanted = trips.min(set(GREATEST_PARAMETER));
        let (mut too_small, mut enough) =
            (if set(0) > wanted { -GREATEST_PARAMETER } else { -1 }, GREATEST_PARAMETER);
        while enough - too_small > 1 {
            let middle = too_small.midpoint(enough);
            *if set(middle) < wanted { &mut too_small } else { &mut enough } = middle;
        }
        set(enough);
    }
}

fn value_in(value: &Affine, frame: &[u64]) -> i64 {
    let param = |atom: &Atom| match atom {
        Atom::Param(param) => frame.get(param.index()).map(|&word| word as i64),
        _ => None,
    };
    value.evaluate(&param).unwrap_or(0)
}

fn walks(nest: &Nest) -> Vec<Walk> {
    let mut found = Vec::new();
    nest.visit(&mut |node, around| {
        let Node::Statement(statement) = node else { return };
        for access in statement.accesses() {
            let info = &nest.arrays[access.array];
            let (Storage::Strided(strides) | Storage::Rows(strides)) = &info.storage else { continue };
            let Some(&Stride::Param(stride)) = strides.last() else { continue };
            let moves =
                |depth: &usize| access.subscripts.iter().any(|index| index.mentions(around[*depth].counter));
            let trips =
                (0..around.len()).filter(moves).map(|depth| most_trips(around[depth], &around[..depth]));
            found.push(Walk { stride, element_bytes: info.element.bytes(), trips: trips.collect() });
        }
    });
    found
}

/// For each loop that goes along a dimension of constant length: the parameters of its trips, and that length.
fn rows_passed(nest: &Nest) -> Vec<(Vec<Param>, i64)> {
    let mut found = Vec::new();
    nest.visit(&mut |node, around| {
        let Node::Statement(statement) = node else { return };
        for access in statement.accesses() {
            let Storage::Strided(strides) = &nest.arrays[access.array].storage else { continue };
            for (pair, index) in strides.windows(2).zip(access.subscripts.iter().skip(1)) {
                let [Stride::Constant(outer), Stride::Constant(own @ 1..)] = *pair else { continue };
                for (depth, inner) in
                    around.iter().enumerate().filter(|(_, it)| index.coefficient(it.counter) != 0)
                {
                    let length = outer / own / index.coefficient(inner.counter).saturating_abs();
                    found.push((params_in(&most_trips(inner, &around[..depth])), length.max(1)));
                }
            }
        }
    });
    found
}

fn most_trips(inner: &Loop, around: &[&Loop]) -> Affine {
    around.iter().rev().fold(inner.last.clone() - inner.first.clone() + 1, |span, outer| {
        let end = if span.coefficient(outer.counter) > 0 { &outer.last } else { &outer.first };
        span.substitute(outer.counter, end)
    })
}

fn params_in(value: &Affine) -> Vec<Param> {
    let mut params = Vec::new();
    value.visit(&mut |atom| match atom {
        Atom::Param(param) if !params.contains(param) => params.push(*param),
        _ => {}
    });
    params
}
