//! The C by which an instrumented file is observed, on `host/probe.c`.

use std::fmt::Write;

use nestwise_ir::Nest;

/// The bits of a loop's id.
pub const ID_BITS: u32 = 40;

pub struct Loop<'a> {
    pub id: u64,
    pub nest: Option<&'a Nest>,
    pub is_threaded: bool,
}

/// Goes after the prelude. The file `name` gets the manifest when the program starts under an observer.
pub fn definitions(loops: &[Loop], name: &str, manifest: &[u8]) -> String {
    let mut text = "static struct nestwise_loop nestwise_loops[] = {".to_owned();
    for Loop { id, nest, is_threaded } in loops {
        let (parameters, words) = nest.map_or((0, 0), |nest| (nest.params.len(), nest.frame_words().max(1)));
        let _ = write!(text, "{{{id}UL, 0, {parameters}, {words}, {}}},", u8::from(*is_threaded));
    }
    text += "};\nstatic __attribute__((__constructor__)) void nestwise_announce_file(void) {\n";
    let _ = write!(text, "  nestwise_announce(\"{name}\", \"");
    manifest.iter().for_each(|byte| _ = write!(text, "\\{byte:o}"));
    let _ = writeln!(text, "\", {});\n}}", manifest.len());
    text
}

/// The declarations whose scope is the loop with this index.
pub fn probe(index: usize, is_modelled: bool) -> String {
    let observation = if is_modelled { "struct nestwise_observation nestwise_seen;" } else { "" };
    format!(
        "const struct nestwise_probe nestwise_probe __attribute__((__cleanup__(nestwise_end))) = \
         nestwise_begin(nestwise_loops + {index}, {}); {observation}",
        u8::from(is_modelled)
    )
}

/// In place of a modelled loop's own least work.
pub fn least_work(own: &str) -> String {
    format!("nestwise_threshold(nestwise_probe.weight, {own})")
}

/// Around a modelled loop's own way in, which applies from its own least work.
pub fn enter(index: usize, least_work: &str, own: &str) -> String {
    format!(
        "(nestwise_observe(&nestwise_seen, nestwise_loops + {index}, nestwise_probe.weight, nestwise_frame, \
         nestwise_work) && nestwise_work >= {least_work} && {own} && nestwise_conclude(&nestwise_seen, 1))"
    )
}

/// After the original has run.
pub fn leave(own: Option<&str>) -> String {
    format!("({}, nestwise_conclude(&nestwise_seen, 0))", own.unwrap_or("0"))
}
