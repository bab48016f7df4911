//! The tables of `kb evaluate`, after figure 7 of Long and O'Boyle.

use nestwise_training::evaluate::{Method, Omitted, Score};
use nestwise_training::statistics::{deviation, geometric_mean, lower_median, mean};

use super::table;

/// Below this speed-up a search has no gain to take a share of.
const LEAST_GAIN: f64 = 1.05;
/// And below this one a choice is slower than the original, beyond noise.
const SLOWER: f64 = 0.95;

/// Of one method, on one nest or as the mean of several.
struct Figures {
    best: f64,
    average: f64,
    deviation: f64,
    search_best: f64,
    /// The geometric mean of the search's best time over the chosen time.
    closeness: f64,
    slower_share: f64,
}

pub fn text(scores: &[Score]) -> String {
    let title = |omitted| {
        if omitted == Omitted::Kernel { "Leaving one kernel out" } else { "Leaving one family out" }
    };
    let details =
        Omitted::ALL.map(|omitted| format!("{}, by nest\n{}\n\n", title(omitted), by_nest(scores, omitted)));
    let summaries =
        Omitted::ALL.map(|omitted| format!("{}\n{}\n\n", title(omitted), by_method(scores, omitted)));
    let trials: Vec<f64> = scores.iter().map(|score| score.trials as f64).collect();
    format!(
        "{}{}Figures are speed-ups over the original, timed afresh, on {} nests.\n\
         The search had {} to {} trials for each nest, {} at the median.\n{}",
        details.concat(),
        summaries.concat(),
        scores.len(),
        trials.iter().copied().fold(f64::INFINITY, f64::min),
        trials.iter().copied().fold(0.0, f64::max),
        lower_median(&trials),
        model_errors(scores),
    )
}

fn model_errors(scores: &[Score]) -> String {
    let of_times = scores.iter().flat_map(|score| score.errors.iter().copied());
    let of_speed_ups =
        scores.iter().flat_map(|score| score.errors.iter().skip(1).map(|error| error - score.errors[0]));
    let factor = |errors: Vec<f64>| if errors.is_empty() { 1.0 } else { lower_median(&errors).exp() };
    format!(
        "With the family left out, the cost model is off by a factor of {:.2} at the median for a time, and {:.2} for a speed-up.\n",
        factor(of_times.map(f64::abs).collect()),
        factor(of_speed_ups.map(f64::abs).collect()),
    )
}

fn by_nest(scores: &[Score], omitted: Omitted) -> String {
    let mut table = table::new(&[
        "nest",
        ">trials",
        ">search best",
        ">iblo best",
        ">average",
        ">deviation",
        ">share",
        ">learned",
        ">share",
        ">random",
        ">fixed",
    ]);
    for score in scores {
        let [iblo, learned, random, fixed] =
            Method::ALL.map(|method| Figures::of(std::slice::from_ref(score), omitted, method));
        let numbers = [score.search_best, iblo.best, iblo.average, iblo.deviation].map(number);
        let others = [
            iblo.share(),
            number(learned.average),
            learned.share(),
            number(random.average),
            number(fixed.average),
        ];
        table
            .add_row([score.nest.clone(), score.trials.to_string()].into_iter().chain(numbers).chain(others));
    }
    table.trim_fmt()
}

fn by_method(scores: &[Score], omitted: Omitted) -> String {
    let mut table = table::new(&[
        "method",
        ">best",
        ">average",
        ">deviation",
        ">search best",
        ">share of the gain",
        ">best time / chosen time",
        ">slower than the original",
    ]);
    for method in Method::ALL {
        let figures = Figures::of(scores, omitted, method);
        let numbers = [figures.best, figures.average, figures.deviation, figures.search_best].map(number);
        table.add_row([method.name().into()].into_iter().chain(numbers).chain([
            figures.share(),
            number(figures.closeness),
            format!("{:.0}%", 100.0 * figures.slower_share),
        ]));
    }
    table.trim_fmt()
}

fn number(value: f64) -> String {
    format!("{value:.2}")
}

impl Figures {
    fn of(scores: &[Score], omitted: Omitted, method: Method) -> Figures {
        let draws = || scores.iter().map(|score| (score, &score.chosen[&(omitted, method)]));
        Figures {
            best: mean(draws().map(|(_, draws)| draws.iter().copied().fold(0.0, f64::max))),
            average: mean(draws().map(|(_, draws)| mean(draws.iter().copied()))),
            deviation: mean(draws().map(|(_, draws)| deviation(draws))),
            search_best: mean(scores.iter().map(|score| score.search_best)),
            slower_share: mean(
                draws().flat_map(|(_, draws)| draws.iter().map(|&draw| f64::from(draw < SLOWER))),
            ),
            closeness: geometric_mean(
                draws().flat_map(|(score, draws)| draws.iter().map(|draw| draw / score.search_best)),
            ),
        }
    }

    /// The paper's measure: its average of 1.10 against the search's 1.14 is 71%.
    fn share(&self) -> String {
        match self.search_best < LEAST_GAIN {
            true => "-".into(),
            false => format!("{:.0}%", 100.0 * (self.average - 1.0) / (self.search_best - 1.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(nests: &[(f64, &[f64])]) -> Figures {
        let key = (Omitted::Family, Method::Iblo);
        let score = |&(search_best, draws): &(f64, &[f64])| Score {
            nest: String::new(),
            trials: 1,
            search_best,
            chosen: [(key, draws.to_vec())].into(),
            errors: Vec::new(),
        };
        Figures::of(&nests.iter().map(score).collect::<Vec<_>>(), key.0, key.1)
    }

    #[test]
    fn the_share_is_the_papers() {
        assert_eq!(figures(&[(1.08, &[1.04, 1.06]), (1.20, &[1.15, 1.15])]).share(), "71%");
        assert_eq!(figures(&[(1.0, &[0.9])]).share(), "-");
    }

    #[test]
    fn closeness_weighs_every_nest_alike() {
        let figures = figures(&[(100.0, &[100.0]), (4.0, &[1.0])]);
        assert_eq!((figures.share(), number(figures.closeness)), ("97%".into(), "0.50".into()));
    }

    #[test]
    fn only_a_loss_beyond_noise_counts_as_slower() {
        assert_eq!(figures(&[(2.0, &[2.0, 0.98]), (2.0, &[0.5, 1.0])]).slower_share, 0.25);
    }
}
