//! `--report` and `--verbose`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use comfy_table::{Table, presets};
use nestwise_runtime::adaptive::{NestReport, Report};

use crate::cli::output_file;

#[derive(Clone)]
pub(super) struct Reporter {
    /// Absolute, since the program may change its folder.
    file: Option<PathBuf>,
    verbose: bool,
}

impl Reporter {
    pub(super) fn new(file: Option<&Path>, verbose: bool) -> Result<Reporter> {
        file.map(|file| output_file::check_report("--report", file)).transpose()?;
        Ok(Reporter { file: file.map(std::path::absolute).transpose()?, verbose })
    }

    /// `plain` says why the program runs as the host compiler built it.
    pub(super) fn publish(&self, report: &Report, plain: Option<&str>) {
        if self.verbose {
            let text = plain.map_or_else(|| summary(report), |why| format!("nothing is optimized: {why}"));
            _ = writeln!(io::stderr(), "nestwise: {text}");
        }
        if let Some(file) = &self.file
            && let Err(error) = write(report, file)
        {
            tracing::warn!("cannot write the report {}: {error:#}", file.display());
        }
    }
}

fn write(report: &Report, file: &Path) -> Result<()> {
    let text = if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html")) {
        // The name's ending turns escaping on.
        minijinja::Environment::new().render_named_str("report.html", include_str!("report.html"), report)?
    } else {
        serde_json::to_string_pretty(report)?
    };
    Ok(fs::write(file, text + "\n")?)
}

fn summary(report: &Report) -> String {
    let mut table = Table::new();
    let header =
        ["", "nest", "entries", "guard failures", "seconds", "compile", "speed-up", "back end", "recipe"];
    table.load_preset(presets::NOTHING).set_header(header);
    let entered: Vec<_> = report.nests.iter().filter(|nest| nest.entries > 0).collect();
    table.add_rows(entered.iter().map(|nest| row(nest)));
    let verified = match report.nests.iter().map(|nest| nest.verified).sum() {
        0u64 => String::new(),
        entries => format!("; {entries} entries verified"),
    };
    format!(
        "{:.3} s; threads: {}; {} of {} modelled nests had work; trials have taken {:.1}% of all runs{verified}\n{}",
        report.seconds,
        report.threads,
        entered.len(),
        report.nests.len(),
        100.0 * report.trial_share,
        table.trim_fmt()
    )
}

fn row(nest: &NestReport) -> [String; 9] {
    let bound = nest.speed_up_exceeds.map(|least| format!("over {least:.1}x"));
    [
        nest.number.to_string(),
        format!("{}:{} {}", nest.file, nest.line, nest.function),
        nest.entries.to_string(),
        nest.guard_failures.to_string(),
        format!("{:.4}", nest.seconds),
        if nest.cached { "cached".into() } else { format!("{:.0} ms", nest.compile_ms) },
        nest.speed_up.map(|speed_up| format!("{speed_up:.2}x")).or(bound).unwrap_or_default(),
        nest.backend.into(),
        nest.recipe.clone().or(nest.reason.clone()).unwrap_or_default(),
    ]
}
