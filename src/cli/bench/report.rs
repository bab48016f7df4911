//! The results of all races: medians with intervals, and geometric means, as a table and as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use nestwise_training::race::{Agreement, Conditions, Contestant, Entry, Kind, Race, Timing};

/// A program may report 0 seconds, which a ratio cannot take.
const LEAST_SECONDS: f64 = 1e-6;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    flags: Vec<String>,
    threads: usize,
    rounds: usize,
    /// The chance that an interval holds the true median.
    confidence: f64,
    contestants: Vec<Contestant>,
    programs: Vec<Program>,
    speedups: Vec<Speedup>,
}

#[derive(Serialize)]
struct Program {
    name: String,
    results: BTreeMap<Kind, Summary>,
    errors: BTreeMap<Kind, String>,
}

#[derive(Serialize)]
struct Summary {
    median: f64,
    low: f64,
    high: f64,
    first_run: Timing,
    build_seconds: Option<f64>,
    output: Agreement,
    samples: Vec<Timing>,
}

/// Over the programs on which both sides gave the right results.
#[derive(Serialize)]
struct Speedup {
    of: &'static str,
    over: &'static str,
    programs: usize,
    geometric_mean: f64,
    worst: f64,
    worst_program: String,
}

impl Report {
    pub fn new(conditions: &Conditions, contestants: &[Contestant], races: Vec<Race>) -> Report {
        let programs: Vec<Program> = races.into_iter().map(Program::new).collect();
        let mut rivals: Vec<(&str, Option<Kind>)> =
            contestants.iter().filter(|c| c.kind.is_peer()).map(|c| (c.kind.title(), Some(c.kind))).collect();
        if rivals.len() > 1 {
            rivals.push(("the best peer", None));
        }
        let mut speedups = Vec::new();
        for (of, kind, first_run) in [
            ("nestwise cc", Kind::Cc, false),
            ("nestwise run", Kind::Run, false),
            ("first run", Kind::Run, true),
        ] {
            for &(over, rival) in &rivals {
                let ratios = programs.iter().filter_map(|program| {
                    let own = program.correct(kind)?;
                    let seconds = if first_run { own.first_run.seconds } else { own.median };
                    let ratio = program.peer_seconds(rival)?.max(LEAST_SECONDS) / seconds.max(LEAST_SECONDS);
                    Some((ratio, program.name.as_str()))
                });
                speedups.extend(Speedup::new(of, over, &ratios.collect::<Vec<_>>()));
            }
        }
        Report {
            version: 1,
            flags: conditions.flags.iter().map(|flag| flag.to_string_lossy().into()).collect(),
            threads: conditions.threads,
            rounds: conditions.rounds,
            confidence: median_interval(conditions.rounds).1,
            contestants: contestants.to_vec(),
            programs,
            speedups,
        }
    }

    /// Whether nestwise failed on a program or gave other results.
    pub fn nestwise_failed(&self) -> bool {
        let mut own = self.contestants.iter().filter(|contestant| !contestant.kind.is_peer());
        own.any(|own| self.programs.iter().any(|program| program.correct(own.kind).is_none()))
    }
}

impl Program {
    fn new(race: Race) -> Program {
        let mut program = Program { name: race.program, results: BTreeMap::new(), errors: BTreeMap::new() };
        for (kind, entry) in race.entries {
            match entry {
                Ok(entry) => drop(program.results.insert(kind, Summary::new(entry))),
                Err(error) => drop(program.errors.insert(kind, format!("{error:#}"))),
            }
        }
        program
    }

    fn correct(&self, kind: Kind) -> Option<&Summary> {
        self.results.get(&kind).filter(|summary| summary.output != Agreement::Different)
    }

    /// Of one peer, or of the best.
    fn peer_seconds(&self, peer: Option<Kind>) -> Option<f64> {
        let kinds = self.results.keys().filter(|&&kind| peer.map_or(kind.is_peer(), |peer| peer == kind));
        kinds.filter_map(|&kind| Some(self.correct(kind)?.median)).min_by(f64::total_cmp)
    }

    fn cell(&self, kind: Kind) -> String {
        match self.results.get(&kind) {
            None => "FAILED".into(),
            Some(Summary { output: Agreement::Different, .. }) => "WRONG RESULT".into(),
            Some(Summary { median, low, high, .. }) => {
                let spread = (median - low).max(high - median) / median.max(LEAST_SECONDS);
                format!("{median:.4} ±{:2.0}%", 100.0 * spread)
            }
        }
    }
}

impl Summary {
    fn new(entry: Entry) -> Summary {
        let mut sorted: Vec<f64> = entry.samples.iter().map(|timing| timing.seconds).collect();
        sorted.sort_by(f64::total_cmp);
        let (count, (trimmed, _)) = (sorted.len(), median_interval(sorted.len()));
        Summary {
            median: sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
            low: sorted[trimmed],
            high: sorted[count - 1 - trimmed],
            first_run: entry.first_run,
            build_seconds: entry.build_seconds,
            output: entry.agreement,
            samples: entry.samples,
        }
    }
}

impl Speedup {
    fn new(of: &'static str, over: &'static str, ratios: &[(f64, &str)]) -> Option<Speedup> {
        let &(worst, worst_program) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let programs = ratios.len();
        let geometric_mean =
            (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / programs as f64).exp();
        Some(Speedup { of, over, programs, geometric_mean, worst, worst_program: worst_program.into() })
    }
}

/// How many of `count` sorted samples may go from each end while the rest still hold the true median with
/// a chance of 95%, and that chance. Each sample falls below the median as a fair coin does, whatever the noise.
fn median_interval(count: usize) -> (usize, f64) {
    let mut exactly = 0.5f64.powi(count as i32);
    let (mut trimmed, mut at_most) = (0, exactly);
    loop {
        exactly *= (count - trimmed) as f64 / (trimmed + 1) as f64;
        if 2.0 * (at_most + exactly) > 0.05 || exactly == 0.0 {
            return (trimmed, 1.0 - 2.0 * at_most);
        }
        (trimmed, at_most) = (trimmed + 1, at_most + exactly);
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let kinds: Vec<Kind> = self.contestants.iter().map(|contestant| contestant.kind).collect();
        let first_run = kinds.contains(&Kind::Run).then_some("first run (whole)");
        let mut table = Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(
            ["seconds"].into_iter().chain(kinds.iter().map(|kind| kind.title())).chain(first_run),
        );
        for program in &self.programs {
            let first_run = program.correct(Kind::Run).map(|run| run.first_run);
            let first_run = first_run.map(|run| format!("{:.4} ({:.2})", run.seconds, run.wall_seconds));
            let cells = kinds.iter().map(|&kind| program.cell(kind));
            table.add_row([program.name.clone()].into_iter().chain(cells).chain(first_run));
        }
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        writeln!(f, "{table}\n")?;

        for program in &self.programs {
            for (kind, error) in &program.errors {
                writeln!(f, "{} failed on {}: {error}", kind.title(), program.name)?;
            }
        }
        for Speedup { of, over, programs, geometric_mean, worst, worst_program } in &self.speedups {
            write!(f, "{of}: {geometric_mean:.2} times as fast as {over}")?;
            if *programs > 1 {
                write!(f, " (geometric mean of {programs}; worst {worst:.2} on {worst_program})")?;
            }
            writeln!(f)?;
        }
        let (rounds, threads, percent) = (self.rounds, self.threads, 100.0 * self.confidence);
        write!(f, "Medians with {percent:.0}% intervals; rounds: {rounds}; threads: {threads}.")
    }
}

#[cfg(test)]
mod tests {
    use super::median_interval;

    #[test]
    fn intervals_match_the_sign_tests_table() {
        assert_eq!(median_interval(1), (0, 0.0));
        assert_eq!(median_interval(6), (0, 0.96875));
        assert_eq!([8, 9, 12, 20].map(|count| median_interval(count).0), [0, 1, 2, 5]);
    }
}
