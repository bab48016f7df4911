//! From the draft to the nest: places become arrays with subscripts, and only what is used is numbered.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use indexmap::{IndexMap, IndexSet};
use nestwise_ir::{
    Access, Affine, Array, ArrayInfo, Atom, Counter, CounterInfo, ExprKind, Nest, Node, Param, ParamInfo,
    Record, Storage, Stride, Type,
};

use super::draft::{prune, work};
use super::entry::{Address, Entry, Source};
use super::poly::Poly;
use super::shapes::{Shape, Shaper};
use super::value::{Base, Dimension, Place, Pointer, Table, bytes};
use super::{Builder, DraftCounter, Exits, Language, Modelled};
use crate::limits;

/// The memory that several places share.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Root {
    /// With an offset in bytes.
    Entry(Param, Poly),
    Table(Table),
}

/// One place, on its way to being an access.
struct Use {
    place: Array,
    ty: Type,
    row: Option<Affine>,
    dimensions: Vec<Dimension>,
    /// The size of the struct that it is a member of, and its offset there.
    member: Option<(i64, i64)>,
}

/// The arrays so far, whose strides are still entry values, and the access for each place.
#[derive(Default)]
struct Arrays {
    list: Vec<(ArrayInfo, Address)>,
    accesses: BTreeMap<Array, Access>,
    records: u32,
}

impl Arrays {
    fn push(&mut self, name: &str, element: Type, storage: Storage, address: Address) -> Array {
        let live_out = !matches!(address, Address::Unused | Address::Copy { written_back: false, .. });
        self.list
            .push((ArrayInfo { name: name.to_owned(), element, storage, live_out, record: None }, address));
        Array::new(self.list.len() - 1)
    }
}

impl<L: Language> Builder<L> {
    pub fn assemble(mut self, exits: Exits) -> Modelled<(Nest, Entry, L)> {
        let steps = prune(std::mem::take(&mut self.steps), &self.cells);
        let work = work(&steps);
        let mut nest = Nest { body: self.lower(steps, None)?, ..Nest::default() };
        if !self.lessons.unrolled.is_empty() {
            self.tidy_unrolled(&mut nest.body);
        }
        self.roll_up(&mut nest.body);
        self.merge_channels(&mut nest.body);
        self.merge_unknown_channels(&mut nest.body);
        let (places, structural) = self.survey(&nest)?;
        let mut arrays = self.arrays(&places, structural, nest.depth())?;
        let mut numbering = Numbering {
            builder: &self,
            arrays: &mut arrays,
            params: IndexSet::new(),
            counters: IndexSet::new(),
        };
        numbering.block(&mut nest.body);
        numbering.storage();
        let (params, counters) = (numbering.params, numbering.counters);

        for &param in &params {
            nest.params
                .push(ParamInfo { name: self.values.name(param).to_owned(), ty: self.values.ty(param) });
        }
        for counter in counters.into_iter().map(|counter| &self.counters[counter]) {
            let DraftCounter { source_step, sharing, .. } = *counter;
            nest.counters.push(CounterInfo { name: counter.name.clone(), source_step, sharing });
        }
        let addresses =
            arrays.list.into_iter().map(|(info, address)| (nest.arrays.push(info), address).1).collect();
        let mut entry = Entry {
            values: self.values.clone(),
            params: params.into_iter().collect(),
            addresses,
            exits,
            work,
        };
        self.watch(&mut nest, &mut entry);
        if nest.params.len() > limits::PARAMETERS || nest.arrays.len() > limits::ARRAYS {
            return Err(self.too_large(&format!(
                "has more than {} parameters or {} arrays",
                limits::PARAMETERS,
                limits::ARRAYS
            )));
        }
        Ok((nest, entry, self.source))
    }

    /// Everything read on entry is watched, also what cancelled out of the nest's own expressions.
    fn watch(&mut self, nest: &mut Nest, entry: &mut Entry) {
        for memory in std::mem::take(&mut self.watched) {
            let (name, storage) =
                (self.values.name(memory).to_owned(), Storage::Watched(self.values.ty(memory).bytes()));
            nest.arrays.push(ArrayInfo { name, element: Type::U8, storage, live_out: true, record: None });
            entry.addresses.push(Address::At(self.watched_address(memory)));
        }
        entry.values = std::mem::take(&mut self.values);
    }

    /// The places that the draft uses, and the parameters in its bounds and conditions.
    fn survey(&self, nest: &Nest) -> Modelled<(IndexSet<Array>, BTreeSet<Param>)> {
        let (mut places, mut structural, mut statements) = (IndexSet::new(), BTreeSet::new(), 0);
        let mut note = |value: &Affine| {
            value.visit(&mut |atom| {
                structural.extend(if let Atom::Param(param) = atom { Some(*param) } else { None })
            });
        };
        nest.visit(&mut |node, _| match node {
            Node::Loop(inner) => [&inner.first, &inner.last].into_iter().for_each(&mut note),
            Node::If { cond, .. } => cond.visit(&mut |side| note(side)),
            Node::Statement(statement) => {
                statements += 1;
                places.extend(statement.accesses().into_iter().map(|access| access.array));
                statement.visit(&mut |expr| {
                    if let ExprKind::Test(cond) = &expr.kind {
                        cond.visit(&mut |side| note(side));
                    }
                });
            }
            Node::Assume(_) => {}
        });
        if statements > limits::STATEMENTS {
            return Err(self.too_large(&format!("has more than {} statements", limits::STATEMENTS)));
        }
        if statements == 0 || nest.depth() == 0 && !self.source.is_standalone() {
            return Err(self.declined("its loops compute nothing that needs a loop".into(), None));
        }
        Ok((places, structural))
    }

    fn arrays(
        &mut self,
        places: &IndexSet<Array>,
        structural: BTreeSet<Param>,
        depth: usize,
    ) -> Modelled<Arrays> {
        let elements = places.iter().filter_map(|&place| match &self.places[place.index()] {
            Place::Element(pointer, ty) => Some((place, pointer.clone(), *ty)),
            Place::Indices { .. } => None,
        });
        let mut elements: Vec<_> = elements.collect();
        join_tables(&mut elements);
        let mut arrays = Arrays::default();
        let mut own = IndexMap::new();
        let mut groups = IndexMap::<(Root, Option<Type>), Vec<Use>>::new();
        for (place, pointer, ty) in &elements {
            if let Base::Local(_) | Base::Copy(_) = pointer.base {
                self.own_access(&mut arrays, &mut own, *place, pointer, *ty)?;
            } else {
                let (root, used) = self.classify(*place, pointer, *ty, &elements)?;
                groups.entry((root, used.member.is_none().then_some(*ty))).or_default().push(used);
            }
        }
        let counters = std::mem::take(&mut self.counters);
        let shaper = Shaper { counters: &counters, structural, depth };
        for ((root, _), uses) in groups {
            self.shape_group(&mut arrays, &shaper, &root, uses)?;
        }
        self.counters = counters;
        Ok(arrays)
    }

    /// A local, or the copy of a scalar.
    fn own_access(
        &mut self,
        arrays: &mut Arrays,
        own: &mut IndexMap<(Base, i64), (Array, Vec<Poly>)>,
        place: Array,
        pointer: &Pointer,
        ty: Type,
    ) -> Modelled<()> {
        let strides: Vec<Poly> =
            pointer.dimensions.iter().map(|dimension| dimension.stride.clone()).collect();
        let (array, known_strides) =
            own.entry((pointer.base.clone(), pointer.member_offset())).or_insert_with(|| {
                let array = match pointer.base {
                    Base::Local(local) => {
                        let storage =
                            Storage::Local { rank: strides.len(), fresh_in: self.locals[local].fresh_in };
                        arrays.push(&self.locals[local].name, ty, storage, Address::Unused)
                    }
                    Base::Copy(variable) => {
                        let (read, written_back) = self.source.liveness(variable);
                        let address = Address::Copy { variable, ty, read, written_back };
                        arrays.push(
                            self.source.variable_name(variable),
                            ty,
                            Storage::Strided(Vec::new()),
                            address,
                        )
                    }
                    Base::Entry(_) | Base::Row(..) => {
                        unreachable!("the program's memory is shaped in groups")
                    }
                };
                (array, strides.clone())
            });
        let info = &arrays.list[array.index()].0;
        let subscripts: Option<Vec<Affine>> =
            pointer.dimensions.iter().map(|dimension| self.affine(&dimension.index)).collect();
        let Some(subscripts) = subscripts.filter(|_| *known_strides == strides && info.element == ty) else {
            return Err(
                self.declined(format!("it reshapes `{}`, which is declared in the nest", info.name), None)
            );
        };
        arrays.accesses.insert(place, Access { array: *array, subscripts });
        Ok(())
    }

    /// Decides what a struct's members are: arrays of their own, fields of records, or columns of one array.
    fn classify(
        &self,
        place: Array,
        pointer: &Pointer,
        ty: Type,
        all: &[(Array, Pointer, Type)],
    ) -> Modelled<(Root, Use)> {
        let root_of = |pointer: &Pointer| match &pointer.base {
            Base::Row(table, row) => Some((Root::Table(table.clone()), Some(row.clone()))),
            Base::Entry(base) => Some((Root::Entry(*base, Poly::default()), None)),
            Base::Local(_) | Base::Copy(_) => None,
        };
        let (root, row) = root_of(pointer).expect("a place in the program's memory");
        let mut used = Use { place, ty, row, dimensions: pointer.dimensions.clone(), member: None };
        let Some(member) = pointer.member else {
            // The components of a small array that unrolled loops pick from are scalars, which may be private.
            let is_component =
                |other: &Pointer| other.member.is_none() && other.offset().as_constant().is_some();
            if let Base::Entry(base) = pointer.base
                && !self.lessons.unrolled.is_empty()
                && matches!(self.values.source(base), Source::Address(_))
                && all.iter().filter(|other| other.1.base == pointer.base).all(|other| is_component(&other.1))
            {
                used.dimensions.clear();
                return Ok((Root::Entry(base, pointer.offset()), used));
            }
            return Ok((root, used));
        };
        let kin = || {
            all.iter().filter(|other| {
                other.1.member.is_some() && root_of(&other.1).is_some_and(|other| other.0 == root)
            })
        };
        let (outer, inner) = pointer.around_member();
        let within = bytes(inner) + i128::from(member.offset);
        if let (Root::Entry(base, _), false) =
            (&root, kin().any(|other| bytes(other.1.around_member().0).varies()))
        {
            used.dimensions = inner.to_vec();
            return Ok((Root::Entry(*base, bytes(outer) + i128::from(member.offset)), used));
        }
        used.dimensions = outer.to_vec();
        if kin().all(|other| bytes(other.1.around_member().1).as_constant().is_some()) {
            used.member = within.as_constant().map(|offset| (member.record_bytes, offset as i64));
            return Ok((root, used));
        }
        let unit = Poly::from(i128::from(ty.bytes()));
        let conflicting = kin().any(|other| other.2 != ty) && kin().any(|other| self.is_written(&other.1));
        let Some(index) = within.divide_exactly(&unit).filter(|_| !conflicting) else {
            let reason = format!(
                "it indexes arrays inside the structs of `{}`, beside members of other types",
                self.root_name(&root)
            );
            return Err(self.declined(reason, None));
        };
        if used.dimensions.is_empty() {
            used.dimensions.push(Dimension {
                stride: i128::from(member.record_bytes).into(),
                index: Poly::default(),
                declared: false,
            });
        }
        used.dimensions.push(Dimension { stride: unit, index, declared: true });
        Ok((root, used))
    }

    fn root_name(&self, root: &Root) -> String {
        match root {
            Root::Entry(base, _) | Root::Table(Table::Memory(base)) => self.values.name(*base).to_owned(),
            Root::Table(Table::Built(rows)) => {
                rows.iter().map(|&row| self.values.name(row)).collect::<Vec<_>>().join("|")
            }
        }
    }

    fn shape_group(
        &mut self,
        arrays: &mut Arrays,
        shaper: &Shaper,
        root: &Root,
        uses: Vec<Use>,
    ) -> Modelled<()> {
        let name = self.root_name(root);
        let unit = uses[0].member.map_or(i64::from(uses[0].ty.bytes()), |member| member.0);
        let accesses: Vec<_> = uses.iter().map(|used| used.dimensions.clone()).collect();
        let shape = fields_are_disjoint(&uses).then(|| shaper.shape(&accesses, unit.into())).flatten();
        let Some(mut shape) = shape else {
            return Err(self.declined(format!("the subscripts of `{name}` do not fit one shape"), None));
        };
        let movable = matches!(root, Root::Entry(..));
        let offsets = if movable { shaper.loosen(&mut shape) } else { vec![Poly::default(); uses.len()] };
        let mut parts = IndexMap::<Poly, (Vec<Use>, Vec<Vec<Poly>>)>::new();
        for ((used, subscripts), offset) in uses.into_iter().zip(shape.subscripts).zip(offsets) {
            let part = parts.entry(offset).or_default();
            part.0.push(used);
            part.1.push(subscripts);
        }
        for (offset, (uses, subscripts)) in parts {
            let mut shape = Shape { strides: shape.strides.clone(), subscripts };
            let offset = offset + drop_fixed_dimensions(&mut shape, movable);
            let fitted = self.add_arrays(arrays, root, offset, &uses, shape);
            fitted
                .ok_or_else(|| self.declined(format!("the subscripts of `{name}` are not affine"), None))?;
        }
        Ok(())
    }

    /// One array, or one for each field.
    fn add_arrays(
        &mut self,
        arrays: &mut Arrays,
        root: &Root,
        offset: Poly,
        uses: &[Use],
        shape: Shape,
    ) -> Option<()> {
        let stride = |stride: &Poly| match stride.as_constant() {
            Some(bytes) => Stride::Constant(bytes as i64),
            None => Stride::Param(self.invariant_param(stride)),
        };
        let strides: Vec<Stride> = shape.strides.iter().map(stride).collect();
        let name = self.root_name(root);
        let (storage, address) = match root {
            Root::Entry(base, start) => (
                Storage::Strided(strides),
                Address::At(self.offset_address(*base, &(offset + start.clone()))),
            ),
            Root::Table(Table::Memory(table)) => {
                (Storage::Rows(strides), Address::At(self.values.expr(*table)))
            }
            Root::Table(Table::Built(rows)) => (Storage::Rows(strides), Address::Table(rows.clone())),
        };
        let mut fields = BTreeMap::new();
        for (used, subscripts) in uses.iter().zip(shape.subscripts) {
            let array = *fields.entry(used.member).or_insert_with(|| {
                let array = arrays.push(&name, used.ty, storage.clone(), address.clone());
                if let Some((bytes, offset)) = used.member {
                    let info = &mut arrays.list[array.index()].0;
                    info.record =
                        Some(Record { id: arrays.records, bytes: bytes as u32, offset: offset as u32 });
                    info.name += &self
                        .source
                        .field_name(bytes, offset)
                        .map_or(format!("+{offset}"), |name| format!(".{name}"));
                }
                array
            });
            let is_point = subscripts.iter().all(|index| !index.varies());
            let subscripts = used
                .row
                .clone()
                .map(Some)
                .into_iter()
                .chain(subscripts.iter().map(|index| self.subscript(index, is_point)));
            arrays
                .accesses
                .insert(used.place, Access { array, subscripts: subscripts.collect::<Option<_>>()? });
        }
        arrays.records += u32::from(uses[0].member.is_some());
        Some(())
    }

    /// A fixed point such as `n / 2` gets a parameter of its own, or isl would schedule in steps of one half.
    fn subscript(&mut self, index: &Poly, is_point: bool) -> Option<Affine> {
        match is_point && index.any(|atom| matches!(atom, Atom::Div(..))) {
            true => Some(self.invariant_param(index).into()),
            false => self.affine(index),
        }
    }
}

/// A buffer that is named directly, and also takes turns with others, is a row of their table.
fn join_tables(elements: &mut [(Array, Pointer, Type)]) {
    let built = |pointer: &Pointer| {
        if let Base::Row(Table::Built(rows), _) = &pointer.base { Some(rows.clone()) } else { None }
    };
    let tables: IndexSet<Vec<Param>> = elements.iter().filter_map(|element| built(&element.1)).collect();
    for (_, pointer, _) in elements {
        if let Base::Entry(base) = pointer.base
            && let Some((rows, row)) =
                tables.iter().find_map(|rows| Some((rows, rows.iter().position(|row| *row == base)?)))
        {
            pointer.base = Base::Row(Table::Built(rows.clone()), (row as i64).into());
        }
    }
}

fn fields_are_disjoint(uses: &[Use]) -> bool {
    let fields: BTreeSet<_> = uses.iter().filter_map(|used| Some((used.member?, used.ty))).collect();
    let mut end = 0;
    let size = fields.first().map_or(0, |field| field.0.0);
    fields.iter().all(|&((bytes, offset), ty)| {
        let after = offset >= std::mem::replace(&mut end, offset + i64::from(ty.bytes()));
        after && bytes == size && end <= size && size < 1 << 31
    })
}

/// Removes each dimension in which all accesses agree on one invariant. Gives the bytes that this leaves out.
fn drop_fixed_dimensions(shape: &mut Shape, movable: bool) -> Poly {
    let mut offset = Poly::default();
    for at in (0..shape.strides.len()).rev() {
        let index = shape.subscripts[0][at].clone();
        if !index.varies()
            && (movable || index.is_zero())
            && shape.subscripts.iter().all(|access| access[at] == index)
        {
            offset = offset + index * shape.strides.remove(at);
            shape.subscripts.iter_mut().for_each(|access| drop(access.remove(at)));
        }
    }
    offset
}

/// Numbers parameters and counters in the order of their first use, and puts accesses in for places.
struct Numbering<'m, L> {
    builder: &'m Builder<L>,
    arrays: &'m mut Arrays,
    params: IndexSet<Param>,
    counters: IndexSet<Counter>,
}

impl<L: Language> Numbering<'_, L> {
    fn param(&mut self, param: Param) -> Param {
        Param::new(self.params.insert_full(param).0)
    }

    fn counter(&mut self, counter: Counter) -> Counter {
        Counter::new(self.counters.insert_full(counter).0)
    }

    fn affine(&mut self, value: &Affine) -> Affine {
        value.rewrite(&mut |atom| match atom {
            Atom::Param(param) => Some(self.param(*param).into()),
            Atom::Counter(counter) => Some(self.counter(*counter).into()),
            Atom::Load(access) => {
                let array = self.index_array(access.array);
                Some(
                    Atom::Load(Box::new(Access { array, ..access.map(&mut |index| self.affine(index)) }))
                        .into(),
                )
            }
            _ => None,
        })
    }

    fn index_array(&mut self, place: Array) -> Array {
        if let Place::Indices { base, address, row, stride, ty } = &self.builder.places[place.index()]
            && !self.arrays.accesses.contains_key(&place)
        {
            let (name, address) =
                (self.builder.values.name(*base), self.builder.offset_address(*base, address));
            let array = self.arrays.push(
                name,
                *ty,
                Storage::Strided(
                    row.map(Stride::Param).into_iter().chain([Stride::Constant(*stride)]).collect(),
                ),
                Address::At(address),
            );
            self.arrays.accesses.insert(place, Access::scalar(array));
        }
        self.arrays.accesses[&place].array
    }

    fn block(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    (inner.first, inner.last) = (self.affine(&inner.first), self.affine(&inner.last));
                    inner.counter = self.counter(inner.counter);
                    self.block(&mut inner.body);
                }
                Node::If { cond, then, otherwise } => {
                    *cond = cond.map(&mut |side| self.affine(side));
                    self.block(then);
                    self.block(otherwise);
                }
                Node::Assume(cond) => *cond = cond.map(&mut |side| self.affine(side)),
                Node::Statement(statement) => {
                    statement
                        .map_accesses(&mut |access| *access = self.arrays.accesses[&access.array].clone());
                    statement.map_affine(&mut |value| self.affine(value));
                    statement.visit_mut(&mut |expr| {
                        if let ExprKind::Param(param) = &mut expr.kind {
                            *param = self.param(*param);
                        }
                    });
                }
            }
        }
    }

    fn storage(&mut self) {
        let mut list = std::mem::take(&mut self.arrays.list);
        for (info, _) in &mut list {
            match &mut info.storage {
                Storage::Strided(strides) | Storage::Rows(strides) => {
                    for stride in strides {
                        if let Stride::Param(param) = stride {
                            *param = self.param(*param);
                        }
                    }
                }
                Storage::Local { fresh_in, .. } => {
                    *fresh_in = fresh_in.and_then(|c| self.counters.get_index_of(&c)).map(Counter::new)
                }
                Storage::Watched(_) => {}
            }
        }
        self.arrays.list = list;
    }
}
