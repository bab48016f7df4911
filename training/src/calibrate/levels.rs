//! Step two: which plans become the levels, and the controller's settings, evolved on whole runs.

use std::time::Instant;

use anyhow::{Context, Result};
use nestwise_runtime::profile::{Profile, Settings};
use nestwise_search::{Algorithm, Budget, Random, Search, Space, Stop};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::plans::Survey;
use crate::progress::Progress;

const MOST_LEVELS: u32 = 3;
/// A setting is its default times two to a power from minus to plus this.
const FARTHEST: i8 = 2;
/// How often the leaders are measured again, since the least of many noisy costs flatters its profile.
const RECOUNT_EVERY: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Genome {
    /// One bit for each kept plan.
    levels: u8,
    powers: [i8; 6],
}

/// Every way to take one to three of so many plans.
struct Genomes(Vec<u8>);

/// The profile of least `cost`, how many were tried, and why no more.
pub fn evolve(
    survey: &Survey,
    deadline: Instant,
    seed: u64,
    cost: impl Fn(&Profile) -> Result<f64>,
) -> Result<(Profile, usize, Stop)> {
    let (progress, began) = (Progress::shares("evolving profiles"), Instant::now());
    let budget = deadline.saturating_duration_since(began);
    let last = survey.kept.len() - 1;
    let root = Genome { levels: 1 | 1 << (last / 2) | 1 << last, powers: [0; 6] };
    let mut search = Search::new(Algorithm::Genetic, root, Budget::default(), seed);
    let (genomes, mut tried) = (Genomes::of(survey.kept.len()), 0);
    let stop = loop {
        let genome = match search.ask(&genomes) {
            Ok(genome) => genome,
            Err(stop) => break stop,
        };
        search.tell(&genome, Some(cost(&genome.profile(survey))?));
        tried += 1;
        if let Some((&leader, _)) = search.best().filter(|_| tried % RECOUNT_EVERY == 0) {
            search.tell(&leader, Some(cost(&leader.profile(survey))?));
        }
        progress.show(began.elapsed().div_duration_f64(budget), format!("{tried} profiles"));
        if Instant::now() >= deadline {
            break Stop::Time;
        }
    };
    Ok((search.best().context("no profile was measured")?.0.profile(survey), tried, stop))
}

impl Genome {
    fn profile(self, survey: &Survey) -> Profile {
        let default = Profile::default();
        let usual = default.settings;
        let [work, future, forgetting, background, idle, threaded] =
            self.powers.map(|power| 2f64.powi(power.into()));
        let settings = Settings {
            least_work: (usual.least_work as f64 * work) as i64,
            operation_seconds: survey.operation_seconds,
            future: usual.future * future,
            decay: usual.decay.powf(forgetting),
            background_cost: usual.background_cost * background,
            idle_cost: usual.idle_cost * idle,
            least_threaded_seconds: usual.least_threaded_seconds * threaded,
        };
        let levels = survey.kept.iter().enumerate().filter(|(at, _)| self.levels >> at & 1 == 1);
        Profile {
            analysis_rate: survey.analysis_rate,
            levels: levels.map(|(_, level)| *level).collect(),
            settings,
            ..default
        }
    }
}

impl Genomes {
    fn of(plans: usize) -> Genomes {
        Genomes((1..=u8::MAX >> (8 - plans)).filter(|levels| levels.count_ones() <= MOST_LEVELS).collect())
    }
}

impl Space for Genomes {
    type Point = Genome;

    fn random(&self, rng: &mut Random) -> Genome {
        let levels = self.0.choose(rng).copied().unwrap_or(1);
        Genome { levels, powers: std::array::from_fn(|_| rng.random_range(-FARTHEST..=FARTHEST)) }
    }

    fn mutate(&self, genome: &Genome, rng: &mut Random) -> Genome {
        let (mut genome, other) = (*genome, self.random(rng));
        match rng.random_range(0..2 * genome.powers.len()) {
            at if at < genome.powers.len() => genome.powers[at] = other.powers[at],
            _ => genome.levels = other.levels,
        }
        genome
    }

    fn crossover(&self, first: &Genome, second: &Genome, rng: &mut Random) -> Genome {
        let mut parent = || if rng.random() { first } else { second };
        Genome { levels: parent().levels, powers: std::array::from_fn(|at| parent().powers[at]) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use nestwise_runtime::Generator;

    use super::*;

    #[test]
    fn eight_plans_have_the_papers_92_assignments() {
        assert_eq!((Genomes::of(8).0.len(), Genomes::of(1).0), (92, vec![1]));
    }

    #[test]
    fn a_profile_takes_its_levels_and_settings_from_the_genome() {
        let kept = Profile::default().levels;
        let survey = Survey {
            measured: Vec::new(),
            kept,
            analysis_rate: 7.0,
            operation_seconds: 1e-9,
            stop: Stop::Time,
        };
        let profile = Genome { levels: 0b1001, powers: [0, 1, 0, 0, 0, 0] }.profile(&survey);
        let generators: Vec<Generator> = profile.levels.iter().map(|level| level.generator).collect();
        assert_eq!(generators, [survey.kept[0].generator, survey.kept[3].generator]);
        assert_eq!(profile.settings.future, 2.0 * Profile::default().settings.future);

        let (_, tried, stop) =
            evolve(&survey, Instant::now() - Duration::from_nanos(1), 0, |_| Ok(1.0)).unwrap();
        assert_eq!((tried, stop), (1, Stop::Time));
    }
}
