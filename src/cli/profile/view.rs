//! A profile in words, for the table and for the page.

use std::fmt::{self, Display, Formatter};

use nestwise_training::observe::profile::{LoopProfile, Profile};
use serde::Serialize;

use super::advice::{self, percent};
use crate::cli::explain::printable;
use crate::cli::train::table;

const LEAST_SHARE: f64 = 0.001;
const ROWS_IN_TABLE: usize = 15;
const ROWS_ON_PAGE: usize = 100;
/// Of a long loop, the page shows the first lines, and those around what blocked it.
const FIRST_LINES: u32 = 24;

#[derive(Serialize)]
pub struct View {
    command: String,
    headline: String,
    rows: Vec<Row>,
    gain: String,
    pub advice: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    place: String,
    function: String,
    share: String,
    status: &'static str,
    sizes: String,
    entries: u64,
    ran_optimized: u64,
    guard_failures: u64,
    speed_up: String,
    reason: Option<String>,
    remedy: Option<String>,
    recipe: Option<String>,
    /// None if the file has changed since the build.
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    number: u32,
    text: String,
    is_blocker: bool,
    follows_gap: bool,
}

impl View {
    pub fn new(profile: &Profile, command: String) -> View {
        let Profile { status, seconds, loops } = profile;
        let in_loops = percent(loops.iter().map(|it| it.share).sum());
        let entered = loops.iter().filter(|it| it.entries > 0).count();
        let ending = if status.success() { String::new() } else { format!(" It ended with {status}.") };
        View {
            headline: format!(
                "The run took {}, {in_loops} of it in {entered} of {} instrumented loops.{ending}",
                table::time(*seconds),
                loops.len()
            ),
            rows: loops
                .iter()
                .filter(|it| it.share >= LEAST_SHARE)
                .take(ROWS_ON_PAGE)
                .map(Row::new)
                .collect(),
            gain: advice::gain(loops),
            advice: advice::next_steps(loops, &command),
            command,
        }
    }
}

impl Row {
    fn new(it: &LoopProfile) -> Row {
        let sizes = it.sizes.iter().map(|trips| trips.map_or("?".into(), |trips| trips.to_string()));
        let estimate = it.estimated_speed_up.map(|speed_up| format!("~{speed_up:.1}"));
        Row {
            place: printable(&format!("{}:{}", it.file, it.line)),
            function: it.function.clone(),
            share: percent(it.share),
            status: it.status.name(),
            sizes: sizes.collect::<Vec<_>>().join("x"),
            entries: it.entries,
            ran_optimized: it.ran_optimized,
            guard_failures: it.guard_failures,
            speed_up: it.speed_up.map(|speed_up| format!("{speed_up:.2}")).or(estimate).unwrap_or_default(),
            reason: it.reason.as_deref().map(printable),
            remedy: it.remedy.clone(),
            recipe: it.recipe.clone(),
            lines: lines(it),
        }
    }
}

fn lines(it: &LoopProfile) -> Vec<Line> {
    let source = it.source.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
    let is_shown = |number: u32| {
        let is_near_blocker = it.reason_line.is_some_and(|blocker| blocker.abs_diff(number) <= 1);
        (it.line..=it.last_line).contains(&number) && (number < it.line + FIRST_LINES || is_near_blocker)
    };
    let line = |(number, text): (u32, &str)| Line {
        number,
        text: text.trim_end().into(),
        is_blocker: it.reason_line == Some(number),
        follows_gap: number > it.line && !is_shown(number - 1),
    };
    (1..).zip(source.lines()).filter(|(number, _)| is_shown(*number)).map(line).collect()
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let headings = [">share", "loop", "status", "usual sizes", ">entries", ">ran optimized", ">speed-up"];
        let mut table = table::new(&headings);
        let rows = &self.rows[..self.rows.len().min(ROWS_IN_TABLE)];
        for row in rows {
            let place = format!("{} {}", row.place, row.function);
            let ran = if row.status == "optimized" { row.ran_optimized.to_string() } else { String::new() };
            table.add_row([
                &row.share,
                &place,
                row.status,
                &row.sizes,
                &row.entries.to_string(),
                &ran,
                &row.speed_up,
            ]);
        }
        writeln!(f, "nestwise: {}\n", self.headline)?;
        let table = table.trim_fmt();
        let mut table_lines = table.lines().filter(|_| !rows.is_empty());
        table_lines.next().into_iter().try_for_each(|heading| writeln!(f, "{heading}"))?;
        for (figures, row) in table_lines.zip(rows) {
            writeln!(f, "{figures}")?;
            row.lines
                .iter()
                .take(1)
                .try_for_each(|line| writeln!(f, "       | {}", printable(line.text.trim())))?;
            let failures = if row.guard_failures > 0 {
                format!("{} times, ", row.guard_failures)
            } else {
                String::new()
            };
            row.reason.iter().try_for_each(|reason| writeln!(f, "       {failures}{reason}"))?;
        }
        writeln!(f, "\n{}", self.gain)?;
        self.advice.first().into_iter().try_for_each(|_| writeln!(f, "To try next:"))?;
        self.advice.iter().try_for_each(|step| writeln!(f, "- {}", step.replace(char::is_control, " ")))
    }
}
