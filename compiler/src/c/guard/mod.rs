//! Prints a [`Guard`] as a C function that decides as [`Guard::passes`] does, on the `guard*.c` files.
//!
//! Extent `n` has its dimensions from `shape<n>` on, and its bytes in `spans[n]`; for rows, those of the table.
//! An overflow sets `failed`, which is tested before any load that depends on the result.
//! In an instrumented build, each way to fail also reports its number.

mod pairs;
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
    printer.declare_blocks();
    guard.extents.iter().enumerate().for_each(|(n, extent)| printer.block(n, extent));
    printer.separate_blocks();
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
            Storage::Local { .. } => return,
        };
        let rank = ranges.len();
        self.line(&format!("if ({touched}) {{"));
        for (d, (range, &stride)) in ranges.iter().zip(strides).enumerate() {
            self.line(&format!(
                "  shape{n}[{d}] = (struct nestwise_dimension){};",
                self.dimension(range, stride)
            ));
        }
        self.line(&match rank {
            0 => format!(
                "  spans[{n}].start = {address} + {offset}, spans[{n}].end = spans[{n}].start + {bytes};"
            ),
            _ => format!(
                "  spans[{n}] = nestwise_span_of(&failed, {address}, {offset}, shape{n}, {rank}, {bytes});"
            ),
        });
        if self.writes_block(extent) && rank > 0 {
            let why = || format!("different subscripts of `{}` may name the same memory", info.name);
            self.refuse_if(&format!("spans[{n}].end && {}", meets_itself(n, n, rank, info)), why);
        }
        self.line("}");
    }

    fn writes_block(&self, extent: &Extent) -> bool {
        extent.written && matches!(self.nest.arrays[extent.array].storage, Storage::Strided(_))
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
