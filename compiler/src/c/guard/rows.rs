//! The part of a printed guard that inspects tables of rows, on `guard_rows.c`.

use cranelift_entity::EntityRef;
use nestwise_ir::{Extent, Storage, Stride, Type};

use super::{NO_SCRATCH, Printer, meets_itself, unit_bytes};

impl Printer<'_> {
    /// The inspector: lists every row, tests it against the blocks, and sorts the list to find rows that meet.
    pub(super) fn rows(&mut self) {
        let (nest, extents) = (self.nest, self.guard.extents.iter().enumerate());
        let tables: Vec<_> = extents
            .clone()
            .filter_map(|(n, extent)| match &nest.arrays[extent.array].storage {
                Storage::Rows(strides) => Some((n, extent, strides)),
                _ => None,
            })
            .collect();
        if tables.is_empty() {
            return;
        }
        self.ordered_rows(&tables);
        self.line("long room = 0, count = 0, row;");
        for (n, ..) in &tables {
            let entries = format!("(spans[{n}].end - spans[{n}].start) / 8");
            self.line(&format!("room = nestwise_add(&failed, room, {entries});"));
        }
        self.line("room = nestwise_mul(&failed, room, sizeof(struct nestwise_row));");
        self.line("struct nestwise_row *rows = failed ? 0 : (void *)nestwise_allocate(host, room);");
        self.refuse_if("!rows", || NO_SCRATCH.into());
        for &(n, extent, strides) in &tables {
            let (info, table, rank) = (&nest.arrays[extent.array], self.address(extent.array), strides.len());
            let owner = info.record.map_or(extent.array.index() as i64, |record| !i64::from(record.id));
            let (bytes, written) = (unit_bytes(info), u8::from(extent.written));
            let blocks = extents.clone().filter(|(_, other)| extent.written || self.writes_block(other));
            let mut refusal: String =
                blocks.map(|(m, _)| format!(" | nestwise_meet(span, spans[{m}])")).collect();
            if extent.written {
                refusal += &format!(" | {}", meets_itself("", "", rank, info));
            }
            let (shape, pointer) =
                (self.shape(&extent.ranges[1..], strides), self.unit.type_name(Type::U64, 1));
            self.line(&format!(
                "if (spans[{n}].end) for (row = shape{n}->least; row <= shape{n}->greatest && !failed; row++) {{
    const struct nestwise_dimension shape[] = {shape};
    if (failed || !nestwise_has_elements(shape, {rank})) continue;
    const struct nestwise_span span =
        nestwise_span_of(&failed, (({pointer}_u *){table})[row], 0, shape, {rank}, {bytes});
    failed |= 0{refusal};
    rows[count++] = (struct nestwise_row){{span, {table}, row, {owner}, {written}}};
  }}"
            ));
        }
        let records = tables.iter().any(|(_, extent, _)| nest.arrays[extent.array].record.is_some());
        if tables.iter().any(|(_, extent, _)| extent.written) {
            self.line(&format!("failed = failed || nestwise_rows_meet(rows, count, {});", u8::from(records)));
        }
        self.line("nestwise_release(host, (long)rows);");
        self.refuse_if("failed", || {
            let names: Vec<String> = tables.iter().map(|(_, extent, _)| nest.quoted(extent.array)).collect();
            format!("rows of {} overlap each other or another array", names.join(", "))
        });
    }

    /// Passes at once where the quick proof holds.
    fn ordered_rows(&mut self, tables: &[(usize, &Extent, &Vec<Stride>)]) {
        let (mut declarations, mut tests) = (String::new(), Vec::new());
        for (at, &(n, extent, strides)) in tables.iter().enumerate() {
            let Some(ranges) = &extent.across_rows else { return };
            let (info, shape) = (&self.nest.arrays[extent.array], self.shape(ranges, strides));
            let (rank, bytes, written) = (strides.len(), unit_bytes(info), u8::from(extent.written));
            declarations += &format!(
                "    struct nestwise_stretches rows{n};\n    const struct nestwise_dimension widest{n}[] = {shape};\n"
            );
            tests.push(format!(
                "nestwise_survey_rows(&rows{n}, spans[{n}], widest{n}, {rank}, {bytes}, {written})"
            ));
            for (m, other) in self.guard.extents.iter().enumerate() {
                let is_written = self.writes_block(other);
                let test =
                    || format!("nestwise_surely_miss_block(&rows{n}, spans[{m}], {})", u8::from(is_written));
                tests.extend((extent.written || is_written).then(test));
            }
            for (m, other, _) in tables[..at].iter().filter(|other| extent.written || other.1.written) {
                let records = info.record.zip(self.nest.arrays[other.array].record);
                let has_same_ranges =
                    extent.ranges[0] == other.ranges[0] && extent.across_rows == other.across_rows;
                let same_rows = match records.is_some_and(|(a, b)| a.id == b.id) && has_same_ranges {
                    true => format!("{} == {} || ", self.address(extent.array), self.address(other.array)),
                    false => String::new(),
                };
                tests.push(format!("({same_rows}nestwise_surely_miss(&rows{n}, &rows{m}))"));
            }
        }
        self.line(&format!("{{\n{declarations}    if (!failed && {}) return 1;\n  }}", tests.join(" && ")));
    }
}
