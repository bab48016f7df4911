//! The plans as a scatter plot in text.

use nestwise_runtime::profile::Level;

use super::table;

const COLUMNS: usize = 60;
const ROWS: usize = 12;

/// Shows the `kept` plans as letters, with a legend, and the other `measured` ones as dots.
pub fn frontier(measured: &[Level], kept: &[Level]) -> String {
    let span = |value: fn(&Level) -> f64| {
        measured
            .iter()
            .map(value)
            .fold((f64::INFINITY, 0.0), |(least, most), value| (value.min(least), value.max(most)))
    };
    let (rates, speed_ups) = (span(|level| level.compile_rate), span(|level| level.speed_up));
    let cell = |value: f64, (least, most): (f64, f64), cells: usize| {
        ((value - least) / (most - least) * (cells - 1) as f64).round() as usize
    };
    let mut grid = [[' '; COLUMNS]; ROWS];
    for (mark, level) in measured.iter().map(|level| ('.', level)).chain(('A'..).zip(kept)) {
        grid[cell(level.speed_up, speed_ups, ROWS)][cell(level.compile_rate, rates, COLUMNS)] = mark;
    }

    let mut text = String::from("speed-up\n");
    for (row, cells) in grid.iter().enumerate().rev() {
        let label = [(0, speed_ups.0), (ROWS - 1, speed_ups.1)].into_iter().find(|label| label.0 == row);
        let label = label.map_or(String::new(), |(_, value)| format!("{value:.2}"));
        text += &format!("{label:>8} |{}\n", String::from_iter(cells).trim_end());
    }
    text += &format!(
        "{:>10}{}\n{:10}{:<20.0}{:^20}{:>20.0}\n\n",
        "+",
        "-".repeat(COLUMNS),
        "",
        rates.0,
        "compile rate",
        rates.1
    );
    let mut legend = table::new(&["", "plan", ">compile rate", ">speed-up"]);
    for (mark, level) in ('A'..).zip(kept) {
        legend.add_row([
            mark.into(),
            level.generator.to_string(),
            format!("{:.1}", level.compile_rate),
            format!("{:.2}", level.speed_up),
        ]);
    }
    text + &legend.trim_fmt()
}
