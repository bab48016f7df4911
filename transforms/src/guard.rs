//! Derives the guard: what the model assumes about parameters, and exactly which memory the nest touches.

mod ranges;

use std::collections::BTreeMap;

use isl_rs::{DimType, Set};
use nestwise_ir::{
    Access, Affine, Array, Atom, Cond, Counter, Extent, Guard, Loop, Nest, Node, Scan, Storage,
};

use self::ranges::Ranges;
use crate::isl::{Isl, MOST_TIME, Parameters};
use crate::model::{affine_part, range_of, reads};
use crate::{Refusal, linear};

/// One place where an array is accessed.
#[derive(Clone, PartialEq)]
struct Site {
    counters: Vec<Counter>,
    domain: Cond,
    access: Access,
    written: bool,
    /// Whether it happens depends on data.
    uncertain: bool,
}

#[derive(Default)]
struct Survey {
    sites: BTreeMap<Array, Vec<Site>>,
    /// Where an assumption is broken.
    violations: Vec<(Vec<Counter>, Cond)>,
    /// Index arrays that give both bounds of one loop.
    ascending: Vec<Array>,
    /// Counters whose range is not all visited when the bounds in memory are taken at their extremes.
    gapped: Vec<Counter>,
    /// The depth and loop bounds of the first deepest statement that no parameter switches off.
    hottest: Option<(usize, Vec<Affine>)>,
}

/// Where in the nest a node is.
#[derive(Clone, Default)]
struct Around<'a> {
    loops: Vec<&'a Loop>,
    conds: Vec<Cond>,
}

/// The guard, and the constraints on parameters that analysis may then take for granted.
/// With `skips_idle` it fails where the hottest statement never runs.
pub fn derive(
    nest: &Nest,
    parameters: &Parameters,
    skips_idle: bool,
) -> Result<(Guard, Vec<Affine>), Refusal> {
    let isl = Isl::new(parameters)?;
    isl.within(MOST_TIME, || derive_with(&isl, nest, parameters, skips_idle))
}

fn derive_with(
    isl: &Isl,
    nest: &Nest,
    parameters: &Parameters,
    skips_idle: bool,
) -> Result<(Guard, Vec<Affine>), Refusal> {
    let mut survey = Survey::default();
    survey.walk(&nest.body, &Around::default());
    // A nest whose hottest statement never runs is not worth entering, and loops that surely run are simpler.
    let runs =
        linear::project(&survey.hottest.take().filter(|_| skips_idle).unwrap_or_default().1, &|_| true)
            .constraints;
    let runs = linear::prune(&[], runs.into_iter().filter(Affine::is_linear).collect());
    let known = isl.set("", &[], &linear::all_hold(runs.iter().cloned()))?.params()?;
    let mut condition = vec![linear::all_hold(runs)];
    for (counters, broken) in &survey.violations {
        let broken = isl.set("", counters, broken)?.params()?.gist_params(known.copy()?)?;
        condition.push(linear::linearize(&!isl.cond(broken, &[])?));
    }
    let condition = Cond::all(condition);
    let mut context = linear::conjuncts(&condition).0;
    let of_nest = |atom: &Atom| matches!(atom, Atom::Param(param) if parameters.of_nest.contains(param));
    context.retain(|fact| fact.terms().iter().all(|(atom, factor)| of_nest(atom) && factor.abs() < 1 << 10));
    context.retain(|fact| fact.offset().abs() < 1 << 20);

    let mut guard = Guard {
        bounded: parameters.of_nest.clone(),
        scans: vec![],
        condition,
        extents: vec![],
        may_coincide: vec![],
        row_by_row: None,
    };
    let anything = isl.set("", &[], &Cond::TRUE)?.params()?;
    for (array, least, _) in &parameters.of_scans {
        // Scans come before the condition, so they cannot rely on it.
        let scan = survey.scan(&Ranges::new(isl, &anything), *array, nest.arrays[*array].rank())?;
        let premature =
            |value: &Affine| value.any(|atom| matches!(atom, Atom::Param(param) if param >= least));
        let scan =
            scan.filter(|scan| !scan.ranges.iter().any(|(first, last)| premature(first) || premature(last)));
        guard.scans.push(scan.ok_or_else(|| cannot_inspect(nest, *array))?);
    }
    let ranges = Ranges::new(isl, &known);
    for (array, info) in &nest.arrays {
        match info.storage {
            Storage::Local { .. } => {}
            Storage::Watched(_) => guard.extents.push(Extent {
                array,
                written: false,
                touched: Cond::TRUE,
                ranges: vec![],
                across_rows: None,
            }),
            _ => guard.extents.extend(survey.extent(&ranges, nest, array)?),
        }
    }
    Ok((guard, linear::prune(&[], context)))
}

fn cannot_inspect(nest: &Nest, array: Array) -> Refusal {
    let name = &nest.arrays[array].name;
    Refusal::Limit(format!("`{name}` cannot be inspected on entry without reading what the loop might not"))
}

impl Survey {
    fn walk<'a>(&mut self, nodes: &'a [Node], around: &Around<'a>) {
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    let [first, last] =
                        [&inner.first, &inner.last].map(|bound| self.index_loads(bound, around));
                    match (&first[..], &last[..]) {
                        ([a], [b]) if a == b => self.ascending.push(*a),
                        ([], _) | (_, []) => {}
                        _ => self.gapped.push(inner.counter),
                    }
                    self.walk(
                        &inner.body,
                        &Around { loops: [&around.loops[..], &[inner]].concat(), ..around.clone() },
                    );
                }
                Node::If { cond, then, otherwise } => {
                    cond.visit(&mut |value| drop(self.index_loads(value, around)));
                    self.walk(then, &around.with(cond.clone()));
                    self.walk(otherwise, &around.with(!cond.clone()));
                }
                Node::Assume(cond) => {
                    self.violations.push((around.counters(), around.with(!cond.clone()).domain()))
                }
                Node::Statement(statement) => {
                    let (when, exact) =
                        statement.when.as_ref().map_or((Cond::TRUE, true), |when| affine_part(when, true));
                    self.add(&statement.target, &around.with(when), true, !exact);
                    for read in reads(statement) {
                        self.add(read.access, &around.with(read.cond), false, read.uncertain);
                    }
                    statement.clone().map_affine(&mut |value| {
                        self.index_loads(value, around);
                        value.clone()
                    });
                    let deeper = self.hottest.as_ref().is_none_or(|hottest| around.loops.len() > hottest.0);
                    let mut optional = false;
                    for cond in &around.conds {
                        cond.visit(&mut |value| optional |= linear::counters_in([value]).is_empty());
                    }
                    if deeper && !optional {
                        let bounds = Cond::all(around.loops.iter().map(|inner| range_of(inner)));
                        self.hottest =
                            Some((around.loops.len(), linear::conjuncts(&linear::linearize(&bounds)).0));
                    }
                }
            }
        }
    }

    fn add(&mut self, access: &Access, around: &Around, written: bool, uncertain: bool) {
        // Under bounds from memory, only the counter that they bound is known to take every value between.
        let index = linear::counters_in(access.subscripts.first());
        let exact = |inner: &&Loop| {
            let direct = !inner.first.is_indirect() && !inner.last.is_indirect();
            direct || (index == [inner.counter] && !self.gapped.contains(&inner.counter))
        };
        let uncertain = uncertain || !around.loops.iter().all(exact);
        let site = Site {
            counters: around.counters(),
            domain: around.domain(),
            access: access.clone(),
            written,
            uncertain,
        };
        let sites = self.sites.entry(access.array).or_default();
        if !sites.contains(&site) {
            sites.push(site);
        }
    }

    /// Records the loads inside a bound or subscript, and returns their arrays.
    fn index_loads(&mut self, value: &Affine, around: &Around) -> Vec<Array> {
        let mut arrays = Vec::new();
        value.visit(&mut |atom| {
            if let Atom::Load(access) = atom {
                self.add(access, around, false, false);
                arrays.push(access.array);
            }
        });
        arrays
    }

    /// The values of these subscripts, if the nest is certain to reach all that it may.
    fn surely_reached(
        &self,
        ranges: &Ranges,
        array: Array,
        dimensions: &[usize],
    ) -> Result<Option<Set>, Refusal> {
        let sites: Vec<&Site> = self.sites.get(&array).into_iter().flatten().collect();
        let (uncertain, certain): (Vec<&Site>, Vec<&Site>) = sites.iter().partition(|site| site.uncertain);
        let reached = ranges.values(&certain, dimensions)?;
        Ok(ranges.values(&uncertain, dimensions)?.is_subset(&reached)?.then_some(reached))
    }

    fn scan(&self, ranges: &Ranges, array: Array, rank: usize) -> Result<Option<Scan>, Refusal> {
        let Some(reached) = self.surely_reached(ranges, array, &[0, 1][..rank])? else { return Ok(None) };
        let touched = ranges.touched(&reached)?;
        let sides = match rank {
            1 => vec![reached],
            _ => {
                let (rows, columns) = (
                    reached.copy()?.project_out(DimType::Set, 1, 1)?,
                    reached.copy()?.project_out(DimType::Set, 0, 1)?,
                );
                // The box is readable if its corners are.
                if !rows.copy()?.flat_product(columns.copy()?)?.is_subset(&reached)? {
                    return Ok(None);
                }
                vec![rows, columns]
            }
        };
        let range = |side: Set| {
            let (first, last) = ranges.extremes(side, false)?;
            Ok((
                Affine::select(touched.clone(), first, 0.into()),
                Affine::select(touched.clone(), last, (-1).into()),
            ))
        };
        let ranges = sides.into_iter().map(range).collect::<Result<_, Refusal>>()?;
        Ok(Some(Scan { array, ranges, ascending: self.ascending.contains(&array) }))
    }

    fn extent(&self, ranges: &Ranges, nest: &Nest, array: Array) -> Result<Option<Extent>, Refusal> {
        let Some(own) = self.sites.get(&array) else { return Ok(None) };
        let record = |array: Array| nest.arrays[array].record.map(|record| record.id);
        let related =
            |other: Array| other == array || (record(array).is_some() && record(other) == record(array));
        let sites: Vec<&Site> =
            self.sites.iter().filter(|entry| related(*entry.0)).flat_map(|entry| entry.1).collect();
        let has_rows = matches!(nest.arrays[array].storage, Storage::Rows(_));
        if has_rows && self.surely_reached(ranges, array, &[0])?.is_none() {
            return Err(cannot_inspect(nest, array));
        }
        let whole_range = |dimension: usize| ranges.range(&sites, &[dimension]);
        let range = |dimension: usize| match has_rows && dimension > 0 {
            true => ranges.range(&sites, &[0, dimension]),
            false => whole_range(dimension),
        };
        Ok(Some(Extent {
            array,
            written: own.iter().any(|site| site.written),
            touched: ranges.touched(&ranges.values(&sites, &[])?)?,
            ranges: (0..nest.arrays[array].rank()).map(range).collect::<Result<_, _>>()?,
            across_rows: has_rows
                .then(|| (1..nest.arrays[array].rank()).map(whole_range).collect::<Result<_, _>>().ok())
                .flatten(),
        }))
    }
}

impl Around<'_> {
    fn with(&self, cond: Cond) -> Self {
        Around { loops: self.loops.clone(), conds: [&self.conds[..], &[cond]].concat() }
    }

    fn counters(&self) -> Vec<Counter> {
        self.loops.iter().map(|inner| inner.counter).collect()
    }

    fn domain(&self) -> Cond {
        linear::linearize(&Cond::all(
            self.loops.iter().map(|inner| range_of(inner)).chain(self.conds.iter().cloned()),
        ))
    }
}
