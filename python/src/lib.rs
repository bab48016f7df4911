//! `nestwise._native`: the optimizer and the runtime, for the front end in the Python package.
//!
//! Internal to nestwise: this API changes between releases.

mod admission;
mod arrays;
mod binding;
mod first_compile;
mod launch;
mod program;
mod routine;

#[pyo3::pymodule]
mod _native {
    use nestwise_optimizer::cost::interpreter;
    use pyo3::prelude::*;
    use tracing::level_filters::LevelFilter;
    use tracing_subscriber::fmt::format::FmtSpan;

    use crate::arrays::Header;
    #[pymodule_export]
    use crate::program::Program;

    /// Warnings show by default; `NESTWISE_LOG=debug` shows each step and its time.
    #[pymodule_init]
    fn start_logging(_module: &Bound<PyModule>) -> PyResult<()> {
        let level = std::env::var("NESTWISE_LOG").ok().and_then(|text| text.parse().ok());
        let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
        _ = logger.with_max_level(level.unwrap_or(LevelFilter::WARN)).try_init();
        Ok(())
    }

    /// Only for a process that is about to end.
    #[pyfunction]
    fn maintain_store() {
        _ = nestwise_runtime::contain(|| nestwise_kb::Store::home()?.maintain());
    }

    #[pyfunction]
    fn layout(value: &Bound<PyAny>) -> u64 {
        Header::of(value).map_or(0, |header| header.layout())
    }

    #[pyfunction]
    fn stride_order(array: &Bound<PyAny>) -> Option<(Vec<usize>, usize)> {
        Header::of(array)?.stride_order().map(|(axes, dense)| (axes.to_vec(), dense))
    }

    #[pyfunction]
    fn prefers_blas(rows: u64, columns: u64, terms: u64) -> bool {
        interpreter::prefers_blas(rows, columns, terms)
    }
}
