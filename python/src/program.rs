//! The nests of one region, which run all or not at all.
//!
//! Locks are taken, and code is compiled, only with the GIL, so `fork` never finds either half done.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nestwise_optimizer::cost::interpreter;
use nestwise_runtime::adaptive::interpreted::{Gate, Side};
use nestwise_runtime::cache::Cache;
use nestwise_runtime::contain;
use nestwise_runtime::embedded::{Failure, Settings, Tiers, Turn, Workspace};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::admission::{Admitted, Owners, Step};
use crate::binding::{Argument, Binding, Specification};
use crate::first_compile;
use crate::launch::Manner;
use crate::routine::{Routine, Turns};

/// The expected seconds from which the GIL is released, and from which Ctrl-C is watched for.
const LEAST_WITHOUT_GIL: f64 = 20e-6;
const LEAST_INTERRUPTIBLE: f64 = 10e-3;
const RECORDING_PERIOD: Duration = Duration::from_secs(30);
/// After this many more faults than clean runs, only Python runs.
const MOST_FAULTS: u64 = 2;

/// As `Verdict` in the package numbers them.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Ran,
    PythonIsFaster,
    TimePython,
    GuardFailed,
    Fault,
    Refused,
}

#[derive(FromPyObject)]
enum StepSpecification {
    Nest(Specification),
    Call(Py<PyAny>, Vec<usize>),
}

#[pyclass(frozen, weakref, module = "nestwise._native")]
pub struct Program {
    name: String,
    steps: Vec<Step>,
    tally: Binding,
    owners: Owners,
    /// The argument that is set where Python would raise an error.
    fault: Option<usize>,
    is_eager: bool,
    threads: Option<usize>,
    build: String,
    is_interruptible: Py<PyAny>,
    tiers: OnceLock<Vec<Option<Tiers>>>,
    failure: OnceLock<Failure>,
    runs: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    gate: Gate,
    /// Of the entry that Python is timing.
    timed_work: f64,
    faults: u64,
    compile_seconds: f64,
    unrecorded_since: Option<Instant>,
    latest: Turns,
    routine: Option<Routine>,
}

type Arguments = SmallVec<[Argument; 12]>;

#[pymethods]
impl Program {
    #[new]
    fn new(
        name: String,
        steps: Vec<StepSpecification>,
        tally: Specification,
        inputs: Vec<(usize, usize)>,
        fault: Option<usize>,
        settings: (bool, Option<usize>, String),
        is_interruptible: Py<PyAny>,
    ) -> PyResult<Program> {
        let step = |specification| match specification {
            StepSpecification::Nest(nest) => Binding::new(nest).map(Step::Nest),
            StepSpecification::Call(function, arguments) => Ok(Step::Call(function, arguments)),
        };
        let (is_eager, threads, build) = settings;
        Ok(Program {
            name,
            steps: steps.into_iter().map(step).collect::<PyResult<_>>()?,
            tally: Binding::new(tally)?,
            owners: Owners(inputs),
            fault,
            is_eager,
            threads: threads.map(|threads| threads.min(nestwise_runtime::pool::MOST_THREADS)),
            build,
            is_interruptible,
            tiers: OnceLock::new(),
            failure: OnceLock::new(),
            runs: AtomicU64::new(0),
            state: Mutex::default(),
        })
    }

    #[pyo3(signature = (*values))]
    fn run(&self, values: &Bound<PyTuple>) -> PyResult<u8> {
        let Some(arguments) = arguments_of(values) else { return Ok(Status::GuardFailed as u8) };
        let routine =
            self.state().routine.as_mut().and_then(|it| it.repeat(&self.steps, &self.owners, &arguments));
        let status = match routine {
            Some((admitted, turns, manner)) => self.run_steps(values, &admitted, &turns, manner, None)?,
            None => self.run_measured(values, &arguments)?,
        };
        if status == Status::Ran {
            self.runs.fetch_add(1, Ordering::Relaxed);
        }
        Ok(status as u8)
    }

    /// The status that `run` would give, Python's predicted seconds, and what each step would do.
    #[pyo3(signature = (*values))]
    fn explain(&self, values: &Bound<PyTuple>) -> (u8, f64, Vec<String>) {
        let arguments = arguments_of(values).unwrap_or_default();
        let Some(work) = self.work(&arguments) else { return (Status::GuardFailed as u8, 0.0, Vec::new()) };
        let side = if self.is_eager { Side::Code } else { self.state().gate.side(work) };
        let status = match side {
            Side::Interpreter { .. } if self.state().gate.expected_seconds(work).is_none() => {
                Status::TimePython
            }
            Side::Interpreter { .. } if self.state().gate.has_code_lost(work) => Status::PythonIsFaster,
            _ => match self.prepare(&arguments) {
                Ok((_, turns)) => return (Status::Ran as u8, work, describe(&turns)),
                Err(status) => status,
            },
        };
        (status as u8, work, Vec::new())
    }

    fn latest_decisions(&self) -> Vec<String> {
        describe(&self.state().latest)
    }

    /// Takes the time that the last status asked for.
    fn observe(&self, seconds: f64) {
        let state = &mut *self.state();
        state.gate.observe(Side::Interpreter { is_timed: true }, state.timed_work, seconds);
    }

    fn flush(&self) {
        _ = contain(|| self.all_tiers().for_each(Tiers::finish));
    }

    /// The reason, and whether it is a bug of ours.
    #[getter]
    fn refusal(&self) -> Option<(String, bool)> {
        self.failure.get().map(|failure| (failure.to_string(), matches!(failure, Failure::Internal(_))))
    }

    #[getter]
    fn compile_seconds(&self) -> f64 {
        self.state().compile_seconds
    }

    #[getter]
    fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
    }
}

impl Program {
    fn run_measured(&self, values: &Bound<PyTuple>, arguments: &[Argument]) -> PyResult<Status> {
        let Some(work) = self.work(arguments) else { return Ok(Status::GuardFailed) };
        if self.failure.get().is_some() {
            return Ok(Status::Refused);
        }
        let expected_seconds = {
            let mut state = self.state();
            if !self.is_eager
                && let Side::Interpreter { is_timed } = state.gate.enter(work)
            {
                state.timed_work = work;
                return Ok(if is_timed { Status::TimePython } else { Status::PythonIsFaster });
            }
            state.gate.expected_seconds(work).unwrap_or(work)
        };
        let (mut began, compiled_before) = (Instant::now(), self.compile_seconds());
        let (admitted, turns) = match self.prepare(arguments) {
            Ok(prepared) => prepared,
            Err(status) => return Ok(status),
        };
        began += Duration::from_secs_f64(self.compile_seconds() - compiled_before);
        let manner = self.manner(values.py(), expected_seconds)?;
        let mut times = SmallVec::new();
        let status = self.run_steps(values, &admitted, &turns, manner, Some(&mut times))?;
        if status == Status::Ran {
            self.take_note(arguments, turns, &times, work, began.elapsed().as_secs_f64());
        }
        Ok(status)
    }

    /// Python's predicted seconds.
    fn work(&self, arguments: &[Argument]) -> Option<f64> {
        Some(interpreter::seconds(&self.tally.nest, &self.tally.frame(arguments)?))
    }

    /// Checks every guard and compiles what is due, before anything is written.
    fn prepare(&self, arguments: &[Argument]) -> Result<(Admitted<'_>, Turns), Status> {
        if self.state().faults > self.runs() + MOST_FAULTS {
            return Err(Status::Fault);
        }
        let shared = Workspace::with_lasting_knowledge();
        let tiers = self.compiling(|| self.tiers(arguments))?;
        let admitted =
            Admitted::check(&self.steps, tiers, &self.owners, arguments).ok_or(Status::GuardFailed)?;
        let turn = |(tiers, frame): (&Option<Tiers>, &[u64])| {
            tiers.as_ref().map(|it| it.turn(frame, &shared)).transpose()
        };
        let frames = admitted.frames.iter().map(|frame| &frame[..]);
        let turns = self.compiling(|| tiers.iter().zip(frames).map(turn).collect())?;
        self.compiling(|| {
            drop(shared);
            Ok((admitted, turns))
        })
    }

    fn compiling<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Status> {
        let began = Instant::now();
        let result = self.failure.get().is_none().then(|| contain(work).map_err(Failure::Internal).flatten());
        let seconds = began.elapsed().as_secs_f64();
        // Anything shorter is the controller's everyday work.
        if seconds > 100e-6 {
            self.state().compile_seconds += seconds;
        }
        result.ok_or(Status::Refused)?.map_err(|failure| {
            self.failure.get_or_init(|| failure);
            Status::Refused
        })
    }

    fn tiers(&self, arguments: &[Argument]) -> Result<&[Option<Tiers>], Failure> {
        if let Some(tiers) = self.tiers.get() {
            return Ok(tiers);
        }
        let settings = Settings {
            threads: self.threads,
            eager: true,
            has_original: true,
            record: true,
            maintains_store: false,
            home: None,
            cache: Cache::from_environment(),
            build: self.build.clone(),
        };
        let tiers = first_compile::compile(&self.name, &self.steps, arguments, &settings)?;
        Ok(self.tiers.get_or_init(|| tiers))
    }

    fn all_tiers(&self) -> impl Iterator<Item = &Tiers> {
        self.tiers.get().into_iter().flatten().flatten()
    }

    fn manner(&self, py: Python, seconds: f64) -> PyResult<Manner> {
        Ok(match seconds {
            ..LEAST_WITHOUT_GIL => Manner::Brief,
            LEAST_INTERRUPTIBLE.. if self.is_interruptible.call0(py)?.is_truthy(py)? => Manner::Interruptible,
            _ => Manner::WithoutGil,
        })
    }

    fn run_steps(
        &self,
        values: &Bound<PyTuple>,
        admitted: &Admitted,
        turns: &[Option<Turn>],
        manner: Manner,
        mut times: Option<&mut SmallVec<[f64; 8]>>,
    ) -> PyResult<Status> {
        let py = values.py();
        let Some(saved) = self.fault.map_or(Some(Vec::new()), |_| admitted.save()) else {
            return Ok(Status::Fault);
        };
        for (at, (step, turn)) in self.steps.iter().zip(turns).enumerate() {
            let began = times.is_some().then(Instant::now);
            if let Step::Call(function, own) = step {
                let own =
                    own.iter().map(|&argument| values.get_item(argument)).collect::<PyResult<Vec<_>>>()?;
                function.call1(py, PyTuple::new(py, own)?)?;
            } else if let Some(turn) = turn
                && !admitted.run(py, at, &turn.code, turn.threads, manner)?
            {
                self.run_plain(py, admitted, at, manner)?;
            }
            times.iter_mut().zip(began).for_each(|(times, began)| times.push(began.elapsed().as_secs_f64()));
        }
        if let Some(flag) = self.fault
            && values.get_item(flag)?.is_truthy()?
        {
            admitted.undo(&saved);
            self.state().faults += 1;
            return Ok(Status::Fault);
        }
        Ok(Status::Ran)
    }

    /// A recipe may limit the strides, or want far more scratch memory than the loops themselves.
    fn run_plain(&self, py: Python, admitted: &Admitted, step: usize, manner: Manner) -> PyResult<()> {
        let tiers = self.tiers.get().and_then(|tiers| tiers[step].as_ref());
        match tiers.map(|tiers| tiers.plain(&Workspace::default())) {
            Some(Ok(plain)) if admitted.run(py, step, &plain, 1, manner)? => Ok(()),
            _ => Err(PyMemoryError::new_err("there is no memory for the temporaries of a loop")),
        }
    }

    fn take_note(&self, arguments: &[Argument], turns: Turns, times: &[f64], work: f64, seconds: f64) {
        let steps = self.tiers.get().into_iter().flatten().zip(turns.iter()).zip(times);
        let nests =
            steps.filter_map(|((tiers, turn), &seconds)| Some((tiers.as_ref()?, turn.as_ref()?, seconds)));
        let (mut has_outcomes, mut is_settled) = (false, true);
        for (tiers, turn, seconds) in nests {
            has_outcomes |= tiers.observe(turn, seconds);
            is_settled &= tiers.is_settled(turn) && tiers.guard().scans.is_empty();
        }
        let mut state = self.state();
        state.gate.observe(Side::Code, work, seconds);
        is_settled &= self.fault.is_none() && (self.is_eager || state.gate.side(work) == Side::Code);
        let manner = if seconds < LEAST_WITHOUT_GIL { Manner::Brief } else { Manner::WithoutGil };
        state.routine =
            is_settled.then(|| Routine::after(arguments, turns.clone(), manner, seconds)).flatten();
        state.latest = turns;
        if has_outcomes
            && state.unrecorded_since.get_or_insert_with(Instant::now).elapsed() > RECORDING_PERIOD
        {
            state.unrecorded_since = None;
            drop(state);
            self.flush();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn arguments_of(values: &Bound<PyTuple>) -> Option<Arguments> {
    values.iter_borrowed().map(|value| Argument::of(&value)).collect()
}

fn describe(turns: &[Option<Turn>]) -> Vec<String> {
    let describe = |turn: &Option<Turn>| {
        let Some(Turn { code, threads, .. }) = turn else {
            return "NumPy's BLAS: it is predicted to be faster at this product".into();
        };
        let threads = if *threads > 1 { format!("{threads} threads") } else { "one thread".into() };
        match code.recipe() {
            Some(recipe) => format!("optimized, on {threads}\nrecipe: {recipe}\nwhy: {}", code.basis()),
            None => "compiled as written: no recipe is legal".into(),
        }
    };
    turns.iter().map(describe).collect()
}
