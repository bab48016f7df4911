//! Progress on standard error: a bar on a terminal, and an occasional line in a batch job's log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const BETWEEN_LINES: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn steps(title: &'static str, steps: usize) -> Progress {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}% {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("a valid template"));
        let bar = bar.with_prefix(title).with_finish(ProgressFinish::AndClear);
        Progress { bar, last_line: Mutex::new(Instant::now()) }
    }

    /// For work that is measured by [`Progress::show`].
    pub fn shares(title: &'static str) -> Progress {
        Progress::steps(title, 1000)
    }

    /// Counts the step that gave `result`.
    pub fn step<T>(&self, result: T) -> T {
        self.bar.inc(1);
        self.log();
        result
    }

    pub fn show(&self, share: f64, message: String) {
        self.bar.set_position((1000.0 * share.min(1.0)) as u64);
        self.bar.set_message(message);
        self.log();
    }

    pub fn warn(&self, message: String) {
        self.bar.suspend(|| tracing::warn!("{}", message.trim_end()));
    }

    fn log(&self) {
        let Ok(mut last_line) = self.last_line.lock() else { return };
        if self.bar.is_hidden() && last_line.elapsed() > BETWEEN_LINES {
            *last_line = Instant::now();
            let percent = 100 * self.bar.position() / self.bar.length().unwrap_or(1).max(1);
            eprintln!("{} {percent}% {}", self.bar.prefix(), self.bar.message());
        }
    }
}
