//! Hands programs to workers, adds up their counts, and shrinks what fails.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nestwise_transforms::Recipe;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::program::Program;
use crate::worker::{JOB, Job, Report};
use crate::{Args, generator, hosted, recipes};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The length of the run that is part of `cargo test`.
const USUAL_PAIRS: u64 = 80;

struct Campaign<'a> {
    args: &'a Args,
    folder: tempfile::TempDir,
    corpus: Vec<PathBuf>,
    counts: Mutex<BTreeMap<String, u64>>,
    /// The kinds of failure met so far.
    kinds: Mutex<HashSet<String>>,
}

#[derive(Clone)]
struct Failure {
    stage: String,
    recipe: Recipe,
    message: String,
}

/// Tells whether every stage agreed.
pub fn run(args: &Args) -> Result<bool> {
    let (folder, corpus) = (tempfile::tempdir()?, c_files("corpus/kernels")?);
    let campaign = Campaign { args, folder, corpus, counts: Mutex::default(), kinds: Mutex::default() };
    let support = Path::new(ROOT).join("tests/generated/support/support.c");
    hosted::output_of(hosted::compiler().args(["-O2", "-c"]).arg(support).arg("-o").arg(campaign.support()))?;
    let is_usual = args.time.is_none() && args.pairs.is_none() && args.case.is_empty();
    for case in if is_usual { c_files("tests/generated/cases")? } else { args.case.clone() } {
        campaign.replay(&case)?;
    }
    if args.case.is_empty() {
        let pairs =
            campaign.count("pairs") + args.pairs.unwrap_or(if is_usual { USUAL_PAIRS } else { u64::MAX / 2 });
        let (started, next) = (Instant::now(), AtomicU64::new(args.seed));
        let work = || -> Result<()> {
            while campaign.count("pairs") < pairs && args.time.is_none_or(|time| started.elapsed() < time) {
                campaign.try_number(next.fetch_add(1, Ordering::Relaxed))?;
                if is_usual && campaign.count("failures") > 0 {
                    break;
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..args.jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().unwrap())
        })?;
        println!("programs {} to {}, in {:.0?}", args.seed, next.into_inner() - 1, started.elapsed());
    }
    campaign.counts.lock().unwrap().iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    let agreed = campaign.count("failures") == 0;
    let mostly_optimized = 2 * campaign.count("pairs that ran optimized") > campaign.count("pairs");
    ensure!(!agreed || mostly_optimized || !args.case.is_empty(), "most pairs never left the original loop");
    Ok(agreed)
}

fn c_files(folder: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder))?.flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> = entries.filter(|path| path.extension() == Some("c".as_ref())).collect();
    files.sort();
    Ok(files)
}

impl Failure {
    /// The same for failures that probably have one cause.
    fn kind(&self) -> String {
        let head = if self.message.contains("results differ") { "results differ" } else { &self.message };
        let words: String = head.chars().filter(|c| c.is_alphabetic() || *c == ' ').take(36).collect();
        format!("{}: {words}", self.stage.split(',').next().unwrap())
    }
}

impl Campaign<'_> {
    fn support(&self) -> PathBuf {
        self.folder.path().join("support.o")
    }

    fn count(&self, what: &str) -> u64 {
        self.counts.lock().unwrap().get(what).copied().unwrap_or(0)
    }

    fn add(&self, what: String) {
        *self.counts.lock().unwrap().entry(what).or_default() += 1;
    }

    fn replay(&self, case: &Path) -> Result<()> {
        let text = fs::read_to_string(case).with_context(|| case.display().to_string())?;
        let mut recipes = text.lines().filter_map(|line| line.strip_prefix("// recipe:"));
        for recipe in [recipes.next().unwrap_or("normal")].into_iter().chain(recipes) {
            if let Some(failure) = self.try_text(&text, vec![(recipe.parse()?, true)], None)? {
                println!(
                    "FAILED {}\n  {}\n  {}: {}",
                    case.display(),
                    failure.recipe,
                    failure.stage,
                    failure.message
                );
                self.add("failures".into());
            }
        }
        Ok(())
    }

    fn try_number(&self, number: u64) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(!number);
        let every = self.args.corpus_every;
        let program = (every == 0 || number % every != every - 1).then(|| generator::program(number));
        let text = match &program {
            Some(program) => program.to_string(),
            // A prime stride spreads a short run over the families.
            None => fs::read_to_string(&self.corpus[(number / every * 251) as usize % self.corpus.len()])?,
        };
        let recipes =
            (0..self.args.recipes).map(|_| (recipes::draw(&mut rng), rng.random_bool(self.args.c_share)));
        let Some(mut failure) = self.try_text(&text, recipes.collect(), None)? else { return Ok(()) };
        self.add("failures".into());
        self.add(format!("failed: {}", failure.kind()));
        let is_new = self.kinds.lock().unwrap().insert(failure.kind());
        let text = if is_new { self.shrink(program, text, &mut failure)? } else { text };
        let Failure { stage, recipe, message } = failure;
        let (path, summary) =
            (self.args.failures.join(format!("{number}.c")), message.lines().next().unwrap_or(""));
        fs::create_dir_all(&self.args.failures)?;
        fs::write(&path, format!("// {stage}: {summary}\n// recipe: {recipe}\n{text}"))?;
        println!("FAILED {}\n  {recipe}\n  {stage}: {summary}", path.display());
        Ok(())
    }

    /// Drops steps, statements and operands for as long as the same kind of failure remains.
    fn shrink(
        &self,
        mut program: Option<Program>,
        mut text: String,
        failure: &mut Failure,
    ) -> Result<String> {
        let started = Instant::now();
        let still_fails = |text: &str, recipe: Recipe, failure: &mut Failure| -> Result<bool> {
            if started.elapsed() >= self.args.shrink {
                return Ok(false);
            }
            let again = self.try_text(text, vec![(recipe, true)], Some(failure.stage.clone()))?;
            Ok(again.filter(|again| again.kind() == failure.kind()).map(|again| *failure = again).is_some())
        };
        for position in (0..failure.recipe.steps().len()).rev() {
            let mut steps = failure.recipe.steps().to_vec();
            if position < steps.len() {
                steps.remove(position);
                still_fails(&text, Recipe::new(steps)?, failure)?;
            }
        }
        // After a cut, the candidates before it have mostly been tried.
        let (mut position, mut candidates) = (0, program.as_ref().map(Program::simpler).unwrap_or_default());
        while let Some(candidate) = candidates.get(position) {
            if still_fails(&candidate.to_string(), failure.recipe.clone(), failure)? {
                (text, program) = (candidate.to_string(), Some(candidate.clone()));
                candidates = program.as_ref().map(Program::simpler).unwrap_or_default();
            } else {
                position += 1;
            }
        }
        Ok(text)
    }

    fn try_text(
        &self,
        text: &str,
        recipes: Vec<(Recipe, bool)>,
        only: Option<String>,
    ) -> Result<Option<Failure>> {
        let source = tempfile::Builder::new().suffix(".c").tempfile_in(self.folder.path())?;
        fs::write(&source, text)?;
        let (headers, explain) = (Path::new(ROOT).join("tests/generated/support"), self.args.explain);
        let job =
            Job { source: source.path().into(), headers, support: self.support(), recipes, only, explain };
        let mut worker = Command::new(std::env::current_exe()?);
        worker
            .env(JOB, serde_json::to_string(&job)?)
            .env("OMP_NUM_THREADS", "3")
            .env("OMP_WAIT_POLICY", "passive");
        let output = worker.stderr(if explain { Stdio::inherit() } else { Stdio::piped() }).output()?;
        let (mut stage, mut recipe) = (String::new(), Recipe::default());
        for line in String::from_utf8(output.stdout)?.lines() {
            match serde_json::from_str(line)? {
                Report::Stage(next) => stage = next,
                Report::Recipe(next) => recipe = next,
                Report::Count(what) if job.only.is_none() => self.add(what),
                Report::Count(_) => {}
                Report::Failed(message) => return Ok(Some(Failure { stage, recipe, message })),
            }
        }
        let message = format!("{} {}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok((!output.status.success()).then_some(Failure { stage, recipe, message }))
    }
}
