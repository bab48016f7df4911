//! The searches, on grids whose optima are known.

use nestwise_search::{Algorithm, Budget, Random, Search, Space, Spea2, Stop, Threshold, dominates, thin};
use rand::Rng;

/// Six coordinates, each below the given number.
struct Grid(u8);
type Point = [u8; 6];

impl Space for Grid {
    type Point = Point;

    fn random(&self, rng: &mut Random) -> Point {
        std::array::from_fn(|_| rng.random_range(0..self.0))
    }

    fn mutate(&self, point: &Point, rng: &mut Random) -> Point {
        let mut point = *point;
        point[rng.random_range(0..6)] = rng.random_range(0..self.0);
        point
    }

    fn crossover(&self, first: &Point, second: &Point, rng: &mut Random) -> Point {
        std::array::from_fn(|at| if rng.random() { first[at] } else { second[at] })
    }
}

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Random, Algorithm::HillClimbing, Algorithm::Genetic];

fn distance(point: &Point, to: u8) -> f64 {
    point.iter().map(|&coordinate| f64::from(coordinate.abs_diff(to))).sum()
}

fn bowl(point: &Point) -> Option<f64> {
    Some(1.0 + distance(point, 6))
}

fn finish(search: &mut Search<Point>, grid: Grid, cost: impl Fn(&Point) -> Option<f64>) -> Stop {
    loop {
        match search.ask(&grid) {
            Ok(point) => search.tell(&point, cost(&point)),
            Err(stop) => return stop,
        }
    }
}

#[test]
fn climbing_and_breeding_beat_random_search() {
    let [random, climbing, genetic] = ALGORITHMS.map(|algorithm| {
        let best = |seed| {
            let mut search = Search::new(algorithm, [0; 6], Budget::trials(200), seed);
            assert_eq!(finish(&mut search, Grid(10), bowl), Stop::Trials);
            assert_eq!(search.nodes().len(), 200);
            search.best().unwrap().1
        };
        (0..8).map(best).sum::<f64>() / 8.0
    });
    assert!(climbing < 0.6 * random && genetic < 0.6 * random, "{random} {climbing} {genetic}");
}

#[test]
fn the_climb_goes_on_from_a_better_child_and_backtracks_from_a_worse() {
    let mut search = Search::new(Algorithm::HillClimbing, [0; 6], Budget::default(), 1).with_margin(0.05);
    for cost in [Some(10.0), Some(11.0), Some(9.9), Some(8.0), None, Some(5.0), Some(6.0)] {
        let point = search.ask(&Grid(10)).unwrap();
        search.tell(&point, cost);
    }
    let parents: Vec<Option<usize>> = search.nodes().iter().map(|node| node.parent).collect();
    assert_eq!(parents, [None, Some(0), Some(0), Some(0), Some(3), Some(3), Some(5)]);
}

#[test]
fn good_leaves_are_crossed() {
    let mut search = Search::new(Algorithm::HillClimbing, [0; 6], Budget::default(), 1);
    search.tell(&[0; 6], Some(1.0));
    search.tell(&[9; 6], Some(2.0));
    let count = |point: &Point, value| point.iter().filter(|&&coordinate| coordinate == value).count();
    let mut asked = (0..20).map(|_| search.ask(&Grid(10)).unwrap());
    assert!(asked.any(|point| count(&point, 0) >= 2 && count(&point, 9) >= 3));
}

#[test]
fn a_stored_search_goes_on_as_if_never_interrupted() {
    for algorithm in ALGORITHMS {
        let mut whole = Search::new(algorithm, [0; 6], Budget::trials(40), 5);
        let mut resumed = whole.clone();
        finish(&mut whole, Grid(10), bowl);
        while let Ok(point) = resumed.ask(&Grid(10)) {
            resumed = serde_json::from_str(&serde_json::to_string(&resumed).unwrap()).unwrap();
            assert_eq!(resumed.pending(), Some(&point));
            resumed.tell(&point, bowl(&point));
        }
        assert_eq!(resumed, whole);
    }
}

#[test]
fn the_threshold_decays_once_before_it_ends_the_search() {
    let mut search =
        Search::new(Algorithm::Genetic, [0; 6], Budget::default(), 1).with_threshold(Threshold::new(0.5));
    for cost in [100.0, 60.0, 50.0, 48.0, 47.0] {
        let point = search.ask(&Grid(10)).unwrap();
        search.tell(&point, Some(cost));
    }
    assert_eq!(search.ask(&Grid(10)), Err(Stop::Threshold));
}

#[test]
fn each_limit_is_named() {
    for algorithm in ALGORITHMS {
        let mut search = Search::new(algorithm, [0; 6], Budget::default(), 1);
        assert_eq!(finish(&mut search, Grid(2), |_| None), Stop::Exhausted);
        assert!(search.best().is_none() && (60..=64).contains(&search.nodes().len()));

        let mut search = Search::new(algorithm, [6; 6], Budget { patience: Some(5), ..Budget::default() }, 1);
        assert_eq!(finish(&mut search, Grid(10), bowl), Stop::Converged);
        assert_eq!(search.nodes().len(), 6);

        let mut search =
            Search::new(algorithm, [0; 6], Budget { seconds: Some(1.0), ..Budget::default() }, 1);
        search.spend(1.5);
        assert_eq!(search.ask(&Grid(10)), Err(Stop::Time));
    }
}

#[test]
fn repeated_costs_are_averaged_and_a_failure_is_final() {
    let mut search = Search::new(Algorithm::Random, [0; 6], Budget::default(), 1);
    [1.0, 2.0, 6.0].into_iter().for_each(|cost| search.tell(&[0; 6], Some(cost)));
    [Some(1.0), None, Some(1.0)].into_iter().for_each(|cost| search.tell(&[1; 6], cost));
    assert_eq!(search.best(), Some((&[0; 6], 3.0)));
}

#[test]
fn spea2_spreads_along_the_true_frontier() {
    let mut search = Spea2::new(vec![[0; 6], [9; 6]], 16, Budget::trials(400), 3);
    while let Ok(point) = search.ask(&Grid(10)) {
        search = serde_json::from_str(&serde_json::to_string(&search).unwrap()).unwrap();
        search.tell(&point, Some([distance(&point, 3), distance(&point, 5)]));
    }
    assert_eq!((search.stopped(), search.measured()[1].point), (Some(Stop::Trials), [9; 6]));
    let mut frontier: Vec<[f64; 2]> = search.frontier().iter().map(|plan| plan.costs).collect();
    frontier.dedup();
    assert!(frontier.len() >= 7, "{frontier:?}");
    assert!(frontier.iter().all(|costs| costs[0] + costs[1] == 12.0), "{frontier:?}");
    assert!(frontier.iter().all(|&a| frontier.iter().all(|&b| !dominates(a, b))));
}

/// The example of section 3.3: B and C compile at about one rate, D and E give about one speed-up.
#[test]
fn thinning_keeps_the_plans_of_the_papers_example() {
    let plans = [
        ('A', 1.0, 9.0),
        ('B', 3.0, 8.0),
        ('C', 3.2, 6.0),
        ('D', 5.0, 4.2),
        ('E', 7.0, 4.0),
        ('F', 9.0, 1.0),
    ];
    let kept = thin(plans.to_vec(), 4, |&(_, rate, speed_up)| [-rate, -speed_up]);
    assert_eq!(kept.iter().map(|plan| plan.0).collect::<String>(), "FEBA");
}
