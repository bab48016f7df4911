//! The border with isl: conditions and accesses go in as matrices or text, and sets come back as constraints.

mod convex;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::time::Duration;

use isl_rs::{Aff, BasicSet, Context, DimType, Map, Mat, Options, Set, Space, UnionMap, Val};
use nestwise_ir::{Access, Affine, Array, Atom, Cond, Counter, Nest, Node, Param};

use self::convex::Convex;
use crate::{Refusal, linear, symbols};

/// For one phase of the analysis of one nest.
const MOST_OPERATIONS: u64 = 3_000_000;
/// In one set. Each makes every operation dearer, so the count of operations alone bounds no time.
const MOST_DIVISIONS: usize = 6;
/// From this on, remainders of two multiples of one counter, as of `i` and `3 * i`, can take isl minutes.
const LARGE_DIVISOR: i64 = 32;
/// For one search for extremes, whose numbers can grow without end. Usually it takes a few milliseconds.
pub const MOST_TIME: Duration = Duration::from_secs(10);
const CONTINUE_ON_ERROR: i32 = 1;

/// The parameters that bounds, conditions and subscripts depend on.
#[derive(Clone, Default)]
pub struct Parameters {
    pub of_nest: Vec<Param>,
    /// Each index array, with the parameters for its least and greatest element.
    pub of_scans: Vec<(Array, Param, Param)>,
}

/// Sets and maps must be dropped before this.
pub struct Isl {
    pub context: Context,
    parameters: Parameters,
    all: Vec<Param>,
}

impl Parameters {
    pub fn of(nest: &Nest) -> Parameters {
        let mut found = Parameters::default();
        let mut note = |value: &Affine| {
            let mut indirect = Vec::new();
            value.visit(&mut |atom| match atom {
                Atom::Param(param) if !found.of_nest.contains(param) => found.of_nest.push(*param),
                Atom::Load(access) => indirect.push(access.array),
                _ => {}
            });
            for array in indirect.into_iter().rev() {
                if found.of_scans.iter().all(|scan| scan.0 != array) {
                    let next = (nest.params.len() + 2 * found.of_scans.len()) as u32;
                    found.of_scans.push((array, Param::from_u32(next), Param::from_u32(next + 1)));
                }
            }
        };
        nest.visit(&mut |node, _| match node {
            Node::Loop(inner) => [&inner.first, &inner.last].into_iter().for_each(&mut note),
            Node::If { cond, .. } | Node::Assume(cond) => cond.visit(&mut note),
            Node::Statement(statement) => statement.clone().map_affine(&mut |value| {
                note(value);
                value.clone()
            }),
        });
        found.of_nest.sort();
        found
    }
}

impl Isl {
    pub fn new(parameters: &Parameters) -> Result<Isl, Refusal> {
        let context = Context::alloc();
        Options::set_on_error(&context, CONTINUE_ON_ERROR)?;
        context.set_max_operations(MOST_OPERATIONS);
        let scanned = parameters.of_scans.iter().flat_map(|scan| [scan.1, scan.2]);
        let all = parameters.of_nest.iter().copied().chain(scanned).collect();
        Ok(Isl { context, parameters: parameters.clone(), all })
    }

    /// Makes isl give up on `work` after `limit`.
    pub fn within<T>(&self, limit: Duration, work: impl FnOnce() -> T) -> T {
        let ((finished, timer), ptr) = (mpsc::channel::<()>(), self.context.ptr);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if timer.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // An abort would leave an error with no message, which the bindings read through null.
                    Context { ptr, should_free_on_drop: false }.set_max_operations(1);
                }
            });
            let result = work();
            drop(finished);
            result
        })
    }

    /// `{ name[counters] : cond }`
    pub fn set(&self, name: &str, counters: &[Counter], cond: &Cond) -> Result<Set, Refusal> {
        if let Some(convex) = Convex::of(self, [&[], counters], &[], cond) {
            return Ok(convex.into_map(["", name])?.range()?);
        }
        let text = self.text(&format!("{name}[{}]", list(counters)), cond, &[])?;
        Ok(Set::read_from_str(&self.context, &text)?)
    }

    /// `{ from[counters] -> to[values] : cond }`
    pub fn map(&self, from: (&str, &[Counter]), to: (&str, &[Affine]), cond: &Cond) -> Result<Map, Refusal> {
        if let Some(convex) = Convex::of(self, [from.1, &[]], to.1, cond) {
            return convex.into_map([from.0, to.0]);
        }
        let outputs: Vec<String> = (0..to.1.len()).map(|n| format!("o{n}")).collect();
        let tuples = format!("{}[{}] -> {}[{}]", from.0, list(from.1), to.0, list(&outputs));
        Ok(Map::read_from_str(&self.context, &self.text(&tuples, cond, to.1)?)?)
    }

    /// `{ from[counters] -> to[others] : cond }`
    pub fn relation(
        &self,
        from: (&str, &[Counter]),
        to: (&str, &[Counter]),
        cond: &Cond,
    ) -> Result<Map, Refusal> {
        let ways = if let Cond::Any(ways) = cond { ways } else { std::slice::from_ref(cond) };
        let convex: Option<Vec<Convex>> =
            ways.iter().map(|way| Convex::of(self, [from.1, to.1], &[], way)).collect();
        let maps = convex.into_iter().flatten().map(|convex| convex.into_map([from.0, to.0]));
        if let Some(union) = maps.reduce(|all, map| Ok(all?.union(map?)?)) {
            return union;
        }
        let tuples = format!("{}[{}] -> {}[{}]", from.0, list(from.1), to.0, list(to.1));
        Ok(Map::read_from_str(&self.context, &self.text(&tuples, cond, &[])?)?)
    }

    pub fn access(&self, from: (&str, &[Counter]), access: &Access, cond: &Cond) -> Result<Map, Refusal> {
        self.map(from, (&access.array.to_string(), &access.subscripts), cond)
    }

    pub fn union(&self, maps: impl IntoIterator<Item = Map>) -> Result<UnionMap, Refusal> {
        let empty = UnionMap::empty(
            self.with_parameters(Space::params_alloc(&self.context, self.all.len() as u32)?)?,
        )?;
        Ok(maps.into_iter().try_fold(empty, UnionMap::add_map)?)
    }

    fn with_parameters(&self, space: Space) -> Result<Space, Refusal> {
        let name = |space: Space, (at, param): (u32, &Param)| {
            space.set_dim_name(DimType::Param, at, &param.to_string())
        };
        Ok((0..).zip(&self.all).try_fold(space, name)?)
    }

    fn text(&self, tuples: &str, cond: &Cond, outputs: &[Affine]) -> Result<String, Refusal> {
        let mut writer =
            Writer { parameters: &self.parameters, names: BTreeMap::new(), definitions: Vec::new() };
        let mut parts = vec![writer.cond(cond)];
        parts.extend(outputs.iter().enumerate().map(|(n, value)| format!("o{n} = {}", writer.affine(value))));
        if writer.names.keys().filter(|atom| matches!(atom, Atom::Div(..))).count() > MOST_DIVISIONS {
            return Err(Refusal::Limit(format!(
                "a subscript and its bounds have more than {MOST_DIVISIONS} divisions"
            )));
        }
        if divides_several_multiples(writer.names.keys()) {
            return Err(Refusal::Limit(format!(
                "a subscript and its conditions divide two multiples of one counter by {LARGE_DIVISOR} or more"
            )));
        }
        parts.append(&mut writer.definitions);
        let mut body = parts.join(" and ");
        if !writer.names.is_empty() {
            body = format!("exists ({} : {body})", list(&writer.names.into_values().collect::<Vec<_>>()));
        }
        Ok(format!("[{}] -> {{ {tuples} : {body} }}", list(&self.all)))
    }

    /// The convex pieces of a set, with isl's local unknowns as existential counters.
    pub fn pieces(&self, set: &Set, counters: &[Counter]) -> Result<Vec<Vec<Affine>>, Refusal> {
        let piece = |basic: BasicSet| {
            let locals = (0..basic.dim(DimType::Div)? as usize).map(symbols::existential);
            self.constraints(&basic, counters.iter().copied().chain(locals).map(Affine::from).collect())
        };
        basic_sets(set)?.into_iter().map(piece).collect()
    }

    /// The convex pieces of a set, exactly.
    pub fn exact_pieces(&self, set: Set, counters: &[Counter]) -> Result<Vec<Vec<Affine>>, Refusal> {
        let piece = |basic: BasicSet| {
            let mut locals = Vec::new();
            for position in 0..basic.dim(DimType::Div)? {
                locals.push(self.floor(&basic.get_div(position)?, counters, &locals)?);
            }
            self.constraints(&basic, counters.iter().map(|&counter| counter.into()).chain(locals).collect())
        };
        basic_sets(&set.coalesce()?.compute_divs()?)?.into_iter().map(piece).collect()
    }

    pub fn cond(&self, set: Set, counters: &[Counter]) -> Result<Cond, Refusal> {
        Ok(Cond::any(self.exact_pieces(set, counters)?.into_iter().map(linear::all_hold)))
    }

    /// The floor of a rational expression whose local unknowns are `locals`.
    pub fn floor(&self, value: &Aff, counters: &[Counter], locals: &[Affine]) -> Result<Affine, Refusal> {
        let denominator = value.get_denominator_val()?;
        let scaled = |factor: Val| integer(factor.mul(denominator.copy()?)?);
        let mut sum = Affine::from(scaled(value.get_constant_val()?)?);
        let params: Vec<Affine> = self.all.iter().map(|&param| param.into()).collect();
        let counters: Vec<Affine> = counters.iter().map(|&counter| counter.into()).collect();
        for (kind, atoms) in [(DimType::Param, &params[..]), (DimType::In, &counters), (DimType::Div, locals)]
        {
            for position in 0..value.dim(kind)? {
                match (scaled(value.get_coefficient_val(kind, position)?)?, atoms.get(position as usize)) {
                    (0, _) => {}
                    (factor, Some(atom)) => sum = sum + atom.clone() * factor,
                    (_, None) => {
                        return Err(Refusal::Limit("isl gave an expression that is not affine".into()));
                    }
                }
            }
        }
        Ok(sum.div_floor(integer(denominator)?))
    }

    fn constraints(&self, basic: &BasicSet, unknowns: Vec<Affine>) -> Result<Vec<Affine>, Refusal> {
        let params = self.all.iter().map(|&param| param.into());
        let columns: Vec<Affine> = [1.into()].into_iter().chain(params).chain(unknowns).collect();
        let rows = |matrix: Mat| -> Result<Vec<Affine>, Refusal> {
            if matrix.cols()? as usize != columns.len() {
                return Err(Refusal::Internal("isl changed the dimensions of a set".into()));
            }
            let row = |row| {
                columns.iter().zip(0..).try_fold(Affine::default(), |sum, (atom, column)| {
                    Ok(sum + atom.clone() * integer(matrix.get_element_val(row, column)?)?)
                })
            };
            (0..matrix.rows()?).map(row).collect()
        };
        use DimType::{Cst, Div, Param, Set};
        let mut constraints = Vec::new();
        for equality in rows(basic.equalities_matrix(Cst, Param, Set, Div)?)? {
            constraints.extend([-equality.clone(), equality]);
        }
        constraints.extend(rows(basic.inequalities_matrix(Cst, Param, Set, Div)?)?);
        Ok(constraints)
    }
}

fn divides_several_multiples<'a>(atoms: impl Iterator<Item = &'a Atom>) -> bool {
    let mut multiples: BTreeMap<Counter, BTreeSet<u64>> = BTreeMap::new();
    for atom in atoms {
        let Atom::Div(dividend, LARGE_DIVISOR..) = atom else { continue };
        for (term, factor) in dividend.terms() {
            if let Atom::Counter(counter) = term {
                multiples.entry(*counter).or_default().insert(factor.unsigned_abs());
            }
        }
    }
    multiples.values().any(|factors| factors.len() > 1)
}

fn integer(value: Val) -> Result<i64, Refusal> {
    if !value.is_int()? {
        return Err(Refusal::Limit("isl gave a number that is not an integer".into()));
    }
    Ok(value.get_num_si()?)
}

fn basic_sets(set: &Set) -> Result<Vec<BasicSet>, Refusal> {
    let list = set.get_basic_set_list()?;
    (0..list.size()?).map(|index| Ok(list.get_at(index)?)).collect()
}

pub fn maps_of(union: &UnionMap) -> Result<Vec<Map>, Refusal> {
    let list = union.get_map_list()?;
    (0..list.size()?).map(|index| Ok(list.get_at(index)?)).collect()
}

fn list<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// Gives each atom that is not linear a name and a definition.
struct Writer<'a> {
    parameters: &'a Parameters,
    names: BTreeMap<Atom, String>,
    definitions: Vec<String>,
}

impl Writer<'_> {
    fn cond(&mut self, cond: &Cond) -> String {
        let (parts, word, empty) = match cond {
            Cond::NonNegative(value) => return format!("{} >= 0", self.affine(value)),
            Cond::All(parts) => (parts, " and ", "0 = 0"),
            Cond::Any(parts) => (parts, " or ", "0 = 1"),
        };
        let parts: Vec<String> = parts.iter().map(|part| self.cond(part)).collect();
        if parts.is_empty() { empty.into() } else { format!("({})", parts.join(word)) }
    }

    fn affine(&mut self, value: &Affine) -> String {
        let mut text = value.offset().to_string();
        for (atom, factor) in value.terms() {
            text += &format!(
                " {} {}*{}",
                if *factor < 0 { '-' } else { '+' },
                factor.unsigned_abs(),
                self.atom(atom)
            );
        }
        text
    }

    fn atom(&mut self, atom: &Atom) -> String {
        if let Atom::Param(_) | Atom::Counter(_) = atom {
            return atom.to_string();
        } else if let Some(name) = self.names.get(atom) {
            return name.clone();
        }
        let name = format!("e{}", self.names.len());
        self.names.insert(atom.clone(), name.clone());
        let definition = match (atom, linear::choice(atom)) {
            (_, Some((cond, then, otherwise))) => {
                let first = format!("{} and {name} = {}", self.cond(&cond), self.affine(then));
                format!("(({first}) or ({} and {name} = {}))", self.cond(&!cond), self.affine(otherwise))
            }
            (Atom::Div(dividend, divisor), _) => {
                format!("0 <= {} - {divisor}*{name} < {divisor}", self.affine(dividend))
            }
            (Atom::Load(access), _) => {
                let scan = self.parameters.of_scans.iter().find(|scan| scan.0 == access.array);
                scan.map_or("0 = 0".into(), |(_, least, greatest)| format!("{least} <= {name} <= {greatest}"))
            }
            _ => "0 = 0".into(),
        };
        self.definitions.push(definition);
        name
    }
}
