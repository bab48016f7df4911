//! Most relations are one conjunction of linear constraints, which isl takes far sooner as matrices than as text.

use isl_rs::{BasicMap, DimType, Map, Mat, Space};
use nestwise_ir::{Affine, Atom, Cond, Counter};

use super::Isl;
use crate::Refusal;

/// Each row has the constant, and then the factors of the parameters, the inputs and the outputs.
pub struct Convex<'a> {
    isl: &'a Isl,
    dimensions: [usize; 2],
    equalities: Vec<Vec<i32>>,
    inequalities: Vec<Vec<i32>>,
}

impl<'a> Convex<'a> {
    /// The outputs are the second of `counters`, and then `values`. Nothing if it is not that simple.
    pub fn of(isl: &'a Isl, counters: [&[Counter]; 2], values: &[Affine], cond: &Cond) -> Option<Convex<'a>> {
        let parameters = isl.all.iter().map(|&param| Atom::Param(param));
        let columns: Vec<Atom> = parameters.chain(counters.concat().into_iter().map(Atom::Counter)).collect();
        // In text, a counter that stands twice ties two dimensions together.
        if counters[1].iter().any(|counter| counters[0].contains(counter)) {
            return None;
        }
        let row = |value: &Affine| {
            let mut row = vec![0; 1 + columns.len() + values.len()];
            row[0] = value.offset().try_into().ok()?;
            for (atom, factor) in value.terms() {
                row[1 + columns.iter().position(|column| column == atom)?] = (*factor).try_into().ok()?;
            }
            Some(row)
        };
        let inequality = |part: &Cond| if let Cond::NonNegative(value) = part { row(value) } else { None };
        let parts = if let Cond::All(parts) = cond { parts } else { std::slice::from_ref(cond) };
        let equality = |(at, value): (usize, &Affine)| {
            let mut row = row(value)?;
            row[1 + columns.len() + at] = -1;
            Some(row)
        };
        Some(Convex {
            isl,
            dimensions: [counters[0].len(), counters[1].len() + values.len()],
            equalities: values.iter().enumerate().map(equality).collect::<Option<_>>()?,
            inequalities: parts.iter().map(inequality).collect::<Option<_>>()?,
        })
    }

    /// An empty name leaves its tuple without one.
    pub fn into_map(self, names: [&str; 2]) -> Result<Map, Refusal> {
        use DimType::{Cst, Div, In, Out, Param};
        let (context, parameters) = (&self.isl.context, self.isl.all.len() as u32);
        let [inputs, outputs] = self.dimensions.map(|count| count as u32);
        let mut space = self.isl.with_parameters(Space::alloc(context, parameters, inputs, outputs)?)?;
        for (tuple, name) in [In, Out].into_iter().zip(names).filter(|(_, name)| !name.is_empty()) {
            space = space.set_tuple_name(tuple, name)?;
        }
        let matrix = |rows: &[Vec<i32>]| {
            let mut matrix = Mat::alloc(context, rows.len() as u32, 1 + parameters + inputs + outputs)?;
            for (at, row) in (0..).zip(rows) {
                for (column, &factor) in (0..).zip(row) {
                    matrix = matrix.set_element_si(at, column, factor)?;
                }
            }
            Ok::<_, Refusal>(matrix)
        };
        let (equalities, inequalities) = (matrix(&self.equalities)?, matrix(&self.inequalities)?);
        let basic =
            BasicMap::from_constraint_matrices(space, equalities, inequalities, Cst, Param, In, Out, Div)?;
        Ok(Map::from_basic_map(basic)?)
    }
}
