//! The controller and the search, on invented timings.

use nestwise_compiler::{Backend, Isa};
use nestwise_transforms::Recipe;

use super::Algorithm;
use super::controller::{Controller, Moment};
use super::history::{Audit, Build, Pending, Pick, Purpose, Track, Variant};
use super::pins::Pins;
use super::trials::{Occasion, Trials};
use crate::encoding::{decode, encode};
use crate::helper::RecipeSource;
use crate::profile::{Level, Profile};

/// The quick level costs 0.1 s and gains 6 times; the top one costs 1 s and gains 8 times.
fn controller() -> Controller {
    let level = |backend: Backend, compile_rate, speed_up| Level {
        generator: backend.into(),
        compile_rate,
        speed_up,
    };
    Controller {
        settings: Profile::default().settings,
        levels: vec![level(Backend::Wide, 10.0, 6.0), level(Backend::C, 1.0, 8.0)],
        size: 1.0,
        analysis_seconds: 0.02,
        host: Default::default(),
        processors: 2,
        revision: 1,
        fixed: false,
        recipe: None,
        learning: true,
    }
}

fn track(work: f64) -> Track {
    Track { work, assumed_rate: 1e-9, ..Track::default() }
}

fn add_variant(track: &mut Track, recipe: &str, backend: Backend) -> Pick {
    let (recipe, generator) = (recipe.parse().unwrap(), backend.into());
    track.variants.push(Variant::new(Build { recipe, generator, pins: Pins::default() }, false));
    track.advised = Some(1);
    Pick::Variant(track.variants.len() - 1)
}

fn spend(track: &mut Track, pick: Pick, seconds: f64, entries: usize) {
    (0..entries).for_each(|_| track.add_sample(pick, seconds, track.work, 1));
}

/// The back end that is ordered now, and whether the program waits for it.
fn order(track: &Track, moment: Moment) -> Option<(Backend, bool)> {
    let pending = controller().next_order(track, moment)?;
    Some((pending.order.generator.backend(), controller().patience(track, &pending, moment) > 0.0))
}

#[test]
fn the_length_of_a_first_entry_picks_its_level() {
    assert_eq!(order(&track(1e7), Moment::Entry), None);
    assert_eq!(order(&track(1e9), Moment::Entry), Some((Backend::Wide, true)));
    assert_eq!(order(&track(1e11), Moment::Entry), Some((Backend::C, true)));
}

#[test]
fn no_recipe_is_sought_while_the_guard_alone_outlasts_the_original() {
    let mut track = track(1e6);
    spend(&mut track, Pick::Original, 1e-3, 10);
    track.guard.add(5e-9);
    assert!(track.leaves_time_to_gain(), "one sample may have been interrupted");
    track.guard.add(4e-9);
    assert!(!track.leaves_time_to_gain());
    track.guard.add(0.5e-9);
    assert!(track.leaves_time_to_gain());
}

#[test]
fn an_entry_waits_no_longer_than_it_is_predicted_to_win_back() {
    let (controller, second_long) = (controller(), track(1e9));
    let pending = controller.next_order(&second_long, Moment::Entry).unwrap();
    assert!((controller.patience(&second_long, &pending, Moment::Entry) - 5.0 / 6.0).abs() < 1e-9);
}

#[test]
fn short_entries_are_compiled_in_the_background_once_they_add_up() {
    let mut track = track(1e6);
    spend(&mut track, Pick::Original, 1e-3, 10);
    assert_eq!(order(&track, Moment::Entry), None);
    assert_eq!(order(&track, Moment::Exit), Some((Backend::Wide, false)));
    spend(&mut track, Pick::Original, 1e-3, 40);
    assert_eq!(order(&track, Moment::Entry), Some((Backend::Wide, false)));
}

#[test]
fn a_cold_nest_is_never_analysed() {
    let mut track = track(1e4);
    spend(&mut track, Pick::Original, 1e-5, 50);
    assert_eq!([Moment::Start, Moment::Entry, Moment::Exit].map(|moment| order(&track, moment)), [None; 3]);
}

#[test]
fn the_top_level_waits_for_the_exit_unless_the_run_is_long() {
    let mut track = track(1e8);
    let quick = add_variant(&mut track, "parallelize", Backend::Wide);
    track.variants[0].threaded = true;
    spend(&mut track, quick, 0.02, 100);
    assert_eq!(order(&track, Moment::Entry), None);
    assert_eq!(order(&track, Moment::Exit), Some((Backend::C, false)));
    spend(&mut track, quick, 0.02, 150);
    assert_eq!(order(&track, Moment::Entry), Some((Backend::C, false)));
}

#[test]
fn a_slower_variant_is_withdrawn_and_its_runner_up_ordered() {
    let mut track = track(1e8);
    spend(&mut track, Pick::Original, 0.1, 2);
    let slow = add_variant(&mut track, "reverse(inner)", Backend::Wide);
    assert_eq!(track.pick(), slow);
    spend(&mut track, slow, 0.3, 1);
    assert_eq!(track.pick(), Pick::Original);
    let Pending { order, purpose, .. } = controller().next_order(&track, Moment::Exit).unwrap();
    assert_eq!((purpose, order.tried), (Purpose::Correction, track.recipes()));
}

#[test]
fn one_disturbed_sample_does_not_decide() {
    let mut track = track(1e5);
    spend(&mut track, Pick::Original, 100e-6, 8);
    let variant = add_variant(&mut track, "vectorize(lane, 2)", Backend::Wide);
    spend(&mut track, variant, 300e-6, 1);
    assert_eq!(track.pick(), variant);
    spend(&mut track, variant, 50e-6, 4);
    spend(&mut track, variant, 900e-6, 1);
    assert_eq!(track.pick(), variant);
    spend(&mut track, variant, 900e-6, 8);
    assert_eq!(track.pick(), Pick::Original, "old samples decay");
    track.begin_run(0.9);
    assert_eq!(track.pick(), variant, "it once did better, so it gets another chance");
}

#[test]
fn the_original_is_audited_only_while_in_doubt() {
    let after_two_runs = |seconds| {
        let mut track = track(1e9);
        let variant = add_variant(&mut track, "normal", Backend::Wide);
        spend(&mut track, variant, seconds, 1);
        assert!(!controller().wants_copy(&track));
        track.end_run();
        track
    };
    assert!(!controller().wants_copy(&after_two_runs(0.05)));
    let mut slow = after_two_runs(2.0);
    assert!(controller().wants_copy(&slow) && !controller().wants_live_audit(&slow));
    slow.audit = Audit::NoCopy;
    assert!(controller().wants_live_audit(&slow));
}

#[test]
fn a_guard_that_keeps_failing_is_seldom_tried() {
    let mut track = track(1e5);
    let mut tries = 0;
    for _ in 0..10_000 {
        tries += u32::from(track.tries_guard());
        track.note_guard(false);
    }
    assert_eq!(tries, 16 + 10);
    track.note_guard(true);
    assert!(track.tries_guard());
}

#[test]
fn a_forced_back_end_has_a_level_only_where_it_can_serve() {
    let profile = Profile { levels: controller().levels, ..Profile::default() };
    assert_eq!(profile.levels_for(Isa::Avx2, Some(Backend::Cranelift)).len(), 1);
    assert_eq!(profile.levels_for(Isa::Baseline, Some(Backend::Wide)), []);
}

#[test]
fn a_trial_is_compiled_beside_the_program_only_if_the_allowance_covers_that() {
    let starts = |processors, moment, seconds: f64| {
        let (controller, mut track) = (Controller { processors, ..controller() }, track(1e4));
        let serial = add_variant(&mut track, "vectorize(lane, 2)", Backend::Wide);
        spend(&mut track, serial, seconds / 100.0, 100);
        let algorithm = Algorithm::HillClimbing;
        let occasion = Occasion { controller: &controller, owner: None, algorithm, seed: 1, moment, seconds };
        Trials::default().next(&mut track, &occasion).is_some()
    };
    assert_eq!([1.0, 10.0, 30.0].map(|seconds| starts(2, Moment::Entry, seconds)), [false, true, true]);
    assert_eq!([1.0, 10.0, 30.0].map(|seconds| starts(1, Moment::Entry, seconds)), [false, false, true]);
    assert!(starts(1, Moment::Exit, 1.0));
}

#[test]
fn a_short_run_leaves_the_runner_up_for_its_exit() {
    let mut track = track(1e5);
    spend(&mut track, Pick::Original, 1e-4, 5000);
    let disappointing = add_variant(&mut track, "vectorize(lane, 2)", Backend::Wide);
    track.run = Default::default();
    spend(&mut track, disappointing, 0.5e-4, 100);
    let purpose = |moment| controller().next_order(&track, moment).map(|pending| pending.purpose);
    assert_eq!([Moment::Entry, Moment::Exit].map(purpose), [None, Some(Purpose::Correction)]);
}

/// A nest entered once per run, whose time depends on its first tile size and is least at 256.
#[test]
fn a_search_resumes_across_runs_and_keeps_to_its_allowance() {
    let seconds_of = |recipe: &Recipe| {
        let tile = recipe.steps().iter().find(|step| step.kind().name() == "tile");
        tile.map_or(2.0, |tile| 1.0 + 0.1 * (tile.arguments()[0].max(1) as f64 / 256.0).log2().abs())
    };
    for algorithm in [Algorithm::HillClimbing, Algorithm::Genetic] {
        let (controller, owner) = (controller(), Some((0, 0)));
        let mut stored = (Track { runners_up: u32::MAX, ..track(1e9) }, Trials::default());
        add_variant(&mut stored.0, "tile(8, 0, 0, 0)", Backend::Wide);
        for _ in 0..700 {
            let (track, trials) = &mut stored;
            let pick @ Pick::Variant(at) = track.pick() else { panic!("the original was never timed") };
            let seconds = seconds_of(&track.variants[at].build.recipe);
            if track.is_trial(pick) {
                trials.spent_seconds += (seconds - track.best().unwrap().1 * track.work).max(0.0);
            }
            spend(track, pick, seconds, 1);
            trials.conclude(track, owner);
            let occasion = Occasion {
                controller: &controller,
                owner,
                algorithm,
                seed: 1,
                moment: Moment::Exit,
                seconds,
            };
            if let Some(Pending { order, pins, purpose }) =
                track.contender().is_none().then(|| trials.next(track, &occasion)).flatten()
            {
                let RecipeSource::Given(recipe) = order.source else { panic!("the runners-up are used up") };
                let (generator, on_trial) = (order.generator, Some(purpose));
                track
                    .variants
                    .push(Variant { on_trial, ..Variant::new(Build { recipe, generator, pins }, false) });
            }
            trials.program_seconds += seconds;
            assert!(trials.spent_seconds <= 0.05 * trials.program_seconds);
            if trials.program_seconds % 50.0 < 2.0 {
                stored = decode(&encode(&stored)).unwrap();
            }
        }
        let best = stored.0.best().unwrap().1 * stored.0.work;
        assert!(best < 1.15, "{algorithm:?} got from 1.5 to {best}");
    }
}
