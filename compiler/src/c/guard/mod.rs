//! Prints a [`Guard`] as a C function that decides as [`Guard::passes`] does, on the `guard*.c` files.
//!
//! Extent `n` has its dimensions in `shape<n>` and its bytes in `span<n>`; for rows, those of the table.
//! An overflow sets `failed`, which is tested before any load that depends on the result.
//! In an instrumented build, each way to fail also reports its number.

mod rows;
mod values;

use cranelift_entity::EntityRef;
use nestwise_ir::{
    Affine, Array, ArrayInfo, Cond, Extent, Guard, Nest, PARAM_LIMIT, RowByRow, Scan, Storage, Stride, Type,
};

pub(super) use self::values::Values;
use super::{Unit, literal};

pub(super) const NO_SCRATCH: &str = "its scratch memory is too large, or cannot be had";
const OVERFLOW: &str = "a size or an address is too large to compute with";

pub(super) fn print(unit: &mut Unit, guard: &Guard, nest: &Nest, name: &str) {
    let mut printer = Printer { unit, guard, nest };
    printer.unit.text +=
        &format!("static int {name}(const struct nestwise_host *host, const unsigned long long *frame) {{\n");
    printer.line("int failed = 0;");
    for &param in &guard.bounded {
        let why = || format!("`{}` is beyond 2^{}", nest.params[param].name, PARAM_LIMIT.ilog2());
        printer.refuse_if(&unbounded(&Values::any(nest).affine(&param.into())), why);
    }
    for (index, scan) in guard.scans.iter().enumerate() {
        printer.scan(scan, nest.params.len() + 2 * index);
    }
    for part in guard.condition.parts() {
        let why = || format!("it needs {}", guard.in_words(nest, part));
        printer.refuse_if(&format!("!{}", printer.cond(part)), why);
    }
    printer.refuse_if("failed", || OVERFLOW.into());
    guard.extents.iter().enumerate().for_each(|(n, extent)| printer.block(n, extent));
    (0..guard.extents.len()).for_each(|n| printer.separate_from_earlier(n));
    printer.refuse_if("failed", || OVERFLOW.into());
    printer.rows();
    printer.line("return 1;\n}");
}

/// Tests `guard` on the frame of each iteration, as [`RowByRow::all`] makes them, and then runs `code` on each.
pub(super) fn print_row_by_row(unit: &mut Unit, rows: &RowByRow, nest: &Nest, guard: &str, name: &str) {
    let (when, (bound, one)) = (Values::any(nest).cond(&rows.when), rows.bound);
    let word = |at: usize| if at == bound.index() { literal(one) } else { format!("frame[{at}]") };
    let words = (0..nest.frame_words()).map(word).collect::<Vec<_>>().join(", ");
    let step = |&(word, factor, stride): &(usize, i64, Stride)| {
        format!(" row[{word}] += (unsigned long){} * {};", literal(factor), bytes_of(stride))
    };
    let (moves, one, bound) = (rows.moves.iter().map(step).collect::<String>(), literal(one), bound.index());
    unit.text += &format!(
        "static int {name}(const struct nestwise_host *host, const unsigned long long *frame, nestwise_code *code) {{
  int failed = 0, runs;
  long at;
  if (!{when} || failed) return 0;
  for (runs = 0; runs < 2; runs++) {{
    unsigned long long row[] = {{{words}}};
    for (at = {one}; at <= (long)frame[{bound}]; at++) {{
      if (!(runs ? code(host, (long)row, 0, 0) : {guard}(host, row))) return 0;
     {moves}
    }}
  }}
  return 1;
}}\n"
    );
}

fn bytes_of(stride: Stride) -> String {
    match stride {
        Stride::Constant(bytes) => literal(bytes),
        Stride::Param(param) => format!("(long)frame[{}]", param.index()),
    }
}

struct Printer<'a> {
    unit: &'a mut Unit,
    guard: &'a Guard,
    nest: &'a Nest,
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        self.unit.text.extend(["  ", line, "\n"]);
    }

    fn refuse_if(&mut self, condition: &str, why: impl FnOnce() -> String) {
        let refusal = self.unit.refusal(why);
        self.line(&format!("if ({condition}) return {refusal};"));
    }

    fn scan(&mut self, scan: &Scan, first_param: usize) {
        let (least, greatest) = (format!("p{first_param}"), format!("p{}", first_param + 1));
        let info = &self.nest.arrays[scan.array];
        self.line(&format!("long {least} = 0, {greatest} = -1;"));
        let Storage::Strided(strides) = &info.storage else { return self.line("return 0;") };
        let (shape, rank) = (self.shape(&scan.ranges, strides), scan.ranges.len());
        // With one dimension, the empty one that ends `shape` stands for the rows.
        let [rows, columns] = if rank == 1 { ["shape[1]", "shape[0]"] } else { ["shape[0]", "shape[1]"] };
        let (address, offset, bytes) = (self.address(scan.array), field_offset(info), info.element.bytes());
        let element = self.unit.type_name(info.element, 1);
        let mut refusal = format!("{} || {}", unbounded(&least), unbounded(&greatest));
        if info.element == Type::U64 {
            refusal += &format!(" || {least} < 0");
        }
        if scan.ascending {
            refusal += " || descends";
        }
        let order = if scan.ascending { "decrease, or " } else { "" };
        let refused = self
            .unit
            .refusal(|| format!("the elements of {} {order}are out of range", self.nest.quoted(scan.array)));
        let start = format!("{address} + {offset} + m * {rows}.stride");
        let in_vectors = match scan.runs_in_vectors(self.nest) {
            true => format!(
                " + nestwise_scan_{}({start} + {bytes} * {columns}.least, \
                 {columns}.greatest - {columns}.least + 1, &low, &high)",
                info.element.name()
            ),
            false => String::new(),
        };
        self.line(&format!(
            "{{
    const struct nestwise_dimension shape[] = {shape};
    if (nestwise_span_of(&failed, {address}, {offset}, shape, {rank}, {bytes}).end && !failed) {{
      long m, n, descends = 0, low = {}, high = {};
      {least} = low, {greatest} = high;
      for (m = {rows}.least; m <= {rows}.greatest; m++) for (n = {columns}.least{in_vectors}; n <= {columns}.greatest; n++) {{
        const long value = *({element}_u *)({start} + n * {columns}.stride);
        descends |= value < {greatest};
        {least} = nestwise_min({least}, value), {greatest} = nestwise_max({greatest}, value);
      }}
      {least} = nestwise_min({least}, low), {greatest} = nestwise_max({greatest}, high);
      if ({refusal}) return {refused};
    }}
  }}",
            literal(i64::MAX),
            literal(i64::MIN)
        ));
    }

    fn block(&mut self, n: usize, extent: &Extent) {
        let (info, address) = (&self.nest.arrays[extent.array], self.address(extent.array));
        let mut touched = self.cond(&extent.touched);
        let (ranges, strides, offset, bytes) = match &info.storage {
            Storage::Strided(strides) => {
                (&extent.ranges[..], &strides[..], field_offset(info), info.element.bytes())
            }
            Storage::Rows(_) => (&extent.ranges[..1], &[Stride::Constant(8)][..], 0, 8),
            Storage::Watched(bytes) => {
                touched += &format!(" && {address}");
                (&[][..], &[][..], 0, *bytes)
            }
            Storage::Local { .. } => {
                return self
                    .line(&format!("struct nestwise_span span{n} = {{0, 0}}; void *const shape{n} = 0;"));
            }
        };
        let rank = ranges.len();
        self.line(&format!("struct nestwise_dimension shape{n}[{}];", rank.max(1)));
        self.line(&format!("struct nestwise_span span{n} = {{0, 0}};"));
        self.line(&format!("if ({touched}) {{"));
        for (d, (range, &stride)) in ranges.iter().zip(strides).enumerate() {
            self.line(&format!(
                "  shape{n}[{d}] = (struct nestwise_dimension){};",
                self.dimension(range, stride)
            ));
        }
        self.line(&match rank {
            0 => format!("  span{n}.start = {address} + {offset}, span{n}.end = span{n}.start + {bytes};"),
            _ => format!(
                "  span{n} = nestwise_span_of(&failed, {address}, {offset}, shape{n}, {rank}, {bytes});"
            ),
        });
        if self.writes_block(extent) && rank > 0 {
            let why = || format!("different subscripts of `{}` may name the same memory", info.name);
            self.refuse_if(&format!("span{n}.end && {}", meets_itself(n, n, rank, info)), why);
        }
        self.line("}");
    }

    fn writes_block(&self, extent: &Extent) -> bool {
        extent.written && matches!(self.nest.arrays[extent.array].storage, Storage::Strided(_))
    }

    fn strided_rank(&self, extent: &Extent) -> usize {
        if let Storage::Strided(strides) = &self.nest.arrays[extent.array].storage {
            strides.len()
        } else {
            0
        }
    }

    fn separate_from_earlier(&mut self, n: usize) {
        let extent = &self.guard.extents[n];
        for (m, other) in self.guard.extents[..n].iter().enumerate() {
            if !self.writes_block(extent) && !self.writes_block(other) {
                continue;
            }
            let mut refusal = format!("nestwise_meet(span{n}, span{m})");
            if self.may_share_memory(extent.array, other.array) {
                let (a, b) = (self.address(extent.array), self.address(other.array));
                let meets = meets_itself(n, m, extent.ranges.len(), &self.nest.arrays[extent.array]);
                refusal += &format!(" && ({a} != {b} || {meets})");
            }
            let [a, b] = [extent, other].map(|extent| self.strided_rank(extent));
            if a + b > 0 {
                refusal += &format!(
                    " && !nestwise_take_other_columns(span{n}, shape{n}, {a}, span{m}, shape{m}, {b})"
                );
            }
            let nest = self.nest;
            self.refuse_if(&refusal, || {
                format!("{} overlaps {}", nest.quoted(extent.array), nest.quoted(other.array))
            });
        }
    }

    /// Whether two arrays are fields of the same records, or may be one array under two names.
    fn may_share_memory(&self, a: Array, b: Array) -> bool {
        let (first, second) = (&self.nest.arrays[a], &self.nest.arrays[b]);
        let layout = |info: &ArrayInfo| (info.element.bytes(), field_offset(info), unit_bytes(info));
        let listed = self.guard.may_coincide.iter().any(|&pair| pair == (a, b) || pair == (b, a));
        let same_record = first.record.zip(second.record).is_some_and(|(a, b)| a.id == b.id);
        (same_record || listed && layout(first) == layout(second))
            && [first, second].iter().all(|info| matches!(info.storage, Storage::Strided(_)))
            && first.rank() == second.rank()
    }

    /// The initializer of an array of dimensions, which C does not allow to be empty.
    fn shape(&self, ranges: &[(Affine, Affine)], strides: &[Stride]) -> String {
        let dimensions =
            ranges.iter().zip(strides).map(|(range, &stride)| self.dimension(range, stride) + ", ");
        format!("{{{}{{0, 0, 0}}}}", dimensions.collect::<String>())
    }

    fn dimension(&self, (least, greatest): &(Affine, Affine), stride: Stride) -> String {
        format!(
            "{{{}, {}, {}}}",
            self.values().affine(least),
            self.values().affine(greatest),
            bytes_of(stride)
        )
    }

    fn address(&self, array: Array) -> String {
        format!("frame[{}]", self.nest.frame_word_of(array))
    }

    fn cond(&self, cond: &Cond) -> String {
        self.values().cond(cond)
    }

    /// The guard starts by testing that these parameters are bounded.
    fn values(&self) -> Values<'_> {
        Values { nest: self.nest, bounded: &self.guard.bounded }
    }
}

fn unbounded(value: &str) -> String {
    format!("{value} <= -{PARAM_LIMIT}L || {value} >= {PARAM_LIMIT}L")
}

fn meets_itself(
    a: impl std::fmt::Display,
    b: impl std::fmt::Display,
    rank: usize,
    info: &ArrayInfo,
) -> String {
    format!("nestwise_meets_itself(shape{a}, shape{b}, {rank}, {})", unit_bytes(info))
}

fn field_offset(info: &ArrayInfo) -> u32 {
    info.record.map_or(0, |record| record.offset)
}

fn unit_bytes(info: &ArrayInfo) -> u32 {
    info.record.map_or(info.element.bytes(), |record| record.bytes)
}
