//! What the strategies choose from made-up experience.

mod common;

use std::collections::BTreeSet;

use common::*;
use nestwise_features::Feature::{self, *};
use nestwise_kb::{Backend, Basis, Instance, Knowledge, Query, Strategy, Subject, Weights};
use nestwise_transforms::Recipe;

const BLOCKED: &str = "tile(96, 256, 256, 0); jam(reuse, 6); vectorize(lane, 4); pack";
const TIME_TILED: &str = "schedule; tile(16, 32, 512, 0); vectorize(lane, 2)";
const PLAIN: &str = "vectorize(lane, 1)";

#[test]
fn traits_count_for_more_than_counts() {
    let counts = [References, Arrays, Operations, Statements];
    let product = trained(&nest(1, &[OperandReuse, SumLoops]), &[(BLOCKED, 40.0), (TIME_TILED, 3.0)], 1.0);
    let stencil =
        trained(&nest(2, &[&counts[..], &[TimeLoop]].concat()), &[(BLOCKED, 1.0), (TIME_TILED, 6.0)], 1.0);
    let knowledge = knowing(&[product, stencil].concat());
    assert!(
        chosen(&knowledge, &nest(3, &[&counts[..], &[OperandReuse, SumLoops]].concat())).ends_with(BLOCKED)
    );
    assert_eq!(chosen(&knowledge, &nest(4, &[TimeLoop])), TIME_TILED);
}

#[test]
fn a_recipe_near_the_best_everywhere_beats_one_with_a_huge_speedup_somewhere() {
    let first = trained(&nest(1, &[]), &[(BLOCKED, 80.0), (TIME_TILED, 10.0), (PLAIN, 70.0)], 2.0);
    let second = trained(&nest(2, &[Arrays]), &[(BLOCKED, 1.1), (TIME_TILED, 3.0), (PLAIN, 2.8)], 1.0);
    assert_eq!(chosen(&knowing(&[first, second].concat()), &nest(3, &[References])), PLAIN);
}

#[test]
fn a_step_that_never_applied_to_a_neighbour_is_not_held_against_a_recipe() {
    let with_split = format!("split; {BLOCKED}");
    let without = trained(&nest(1, &[]), &[(BLOCKED, 30.0), (PLAIN, 4.0)], 1.0);
    let with = trained(&nest(2, &[Depth]), &[(&with_split, 9.0), (BLOCKED, 6.0)], 1.0);
    assert_eq!(chosen(&knowing(&[without, with].concat()), &nest(3, &[])), with_split);
}

#[test]
fn a_step_that_the_precedent_did_not_need_is_added_for_a_nest_that_may() {
    let mut instances = trained(&nest(1, &[SumLoops]), &[(BLOCKED, 30.0)], 1.0);
    instances
        .retain(|instance| instance.recipe.as_ref().is_none_or(|recipe| !recipe.area().contains("sink")));
    let knowledge = knowing(&instances);
    let first_two = |raised| ranked(&knowledge, &query(&nest(2, raised)), Strategy::Learned, 0)[..2].to_vec();
    assert_eq!(first_two(&[SumLoops]), [format!("sink; {BLOCKED}"), BLOCKED.into()]);
    assert_eq!(first_two(&[ParallelLoops])[0], BLOCKED);
}

#[test]
fn a_sub_area_that_is_good_throughout_beats_a_lucky_point() {
    let tile = |size: u32, other: u32| format!("tile({size}, {other}, 0, 0); {PLAIN}");
    let points =
        [(8, 8, 10.2), (8, 16, 5.0), (16, 8, 5.0), (256, 256, 10.0), (256, 384, 9.9), (384, 256, 9.9)];
    let recipes = points.map(|(size, other, speedup)| (tile(size, other), speedup));
    let speedups: Vec<(&str, f64)> =
        recipes.iter().map(|(recipe, speedup)| (recipe.as_str(), *speedup)).collect();
    let choice = chosen(&knowing(&trained(&nest(1, &[]), &speedups, 1.0)), &nest(2, &[]));
    assert!(choice.contains("256"), "{choice}");
}

#[test]
fn candidates_are_many_and_diverse_and_name_their_precedents() {
    let knowledge = knowing(&trained(&nest(1, &[]), &[(BLOCKED, 20.0)], 2.0));
    let choices = knowledge.candidates(&query(&nest(2, &[])), Strategy::Learned, 0);
    let areas: BTreeSet<String> =
        choices[..12].iter().map(|choice| choice.recipe.as_ref().unwrap().area()).collect();
    assert!(areas.len() >= 8, "{areas:?}");
    assert_eq!(choices[0].precedents[0].to_string(), "program1 (100% alike, 20.0x)");
    assert!(choices.last().unwrap().recipe.is_none());
}

#[test]
fn measurements_hold_only_for_their_own_shape() {
    let (square, skinny) = (nest(1, &[]), nest(1, &[ShortSizes]));
    let instances =
        [trained(&square, &[(BLOCKED, 20.0), (PLAIN, 2.0)], 1.0), trained(&skinny, &[(BLOCKED, 0.2)], 0.9)];
    let knowledge = knowing(&instances.concat());
    assert_eq!([&square, &skinny].map(|subject| chosen(&knowledge, subject)), [BLOCKED, ORIGINAL]);
}

#[test]
fn the_corpus_does_not_stand_for_a_users_unknown_sizes() {
    let basis = |family: &str| {
        let subject = Subject { family: family.into(), ..nest(1, &[]) };
        let query = Query::ahead_of_time(1, subject.features.only(Feature::PAPER), true, CODE_VERSION);
        knowing(&trained(&subject, &[(BLOCKED, 20.0)], 1.0)).candidates(&query, Strategy::Learned, 0)[0].basis
    };
    assert_eq!([basis(""), basis("matmul")], [Basis::Measured, Basis::Precedent]);
}

#[test]
fn own_measurements_come_before_precedents_but_a_lone_recipe_does_not_stick() {
    let own = nest(2, &[]);
    let mut instances = trained(&nest(1, &[]), &[(BLOCKED, 20.0), (PLAIN, 2.0)], 1.0);
    instances.extend([outcome(&own, ORIGINAL, 1.0), outcome(&own, PLAIN, 0.1)]);
    assert_eq!(chosen(&knowing(&instances), &own), BLOCKED);
    instances.push(outcome(&own, BLOCKED, 0.2));
    let first = knowing(&instances).candidates(&query(&own), Strategy::Learned, 0).remove(0);
    assert_eq!((first.recipe, first.basis), (PLAIN.parse().ok(), Basis::Measured));
    assert!((first.speedup.unwrap() - 10.0).abs() < 1e-9);
}

#[test]
fn a_recipe_measured_slower_is_abandoned_also_when_it_was_recorded_shorter() {
    let own = nest(2, &[]);
    let mut instances = trained(&nest(1, &[]), &[(BLOCKED, 20.0), (TIME_TILED, 10.0)], 1.0);
    instances.extend([outcome(&own, ORIGINAL, 1.0), outcome(&own, "tile(96, 256, 256, 0); pack", 3.0)]);
    assert_eq!(chosen(&knowing(&instances), &own), TIME_TILED);
    instances.push(outcome(&own, TIME_TILED, 1.5));
    assert_eq!(chosen(&knowing(&instances), &own), ORIGINAL);
}

#[test]
fn a_slow_time_on_cranelift_does_not_condemn_a_recipe() {
    let own = nest(2, &[]);
    let mut instances = trained(&nest(1, &[]), &[(BLOCKED, 20.0)], 1.0);
    let mut narrow = outcome(&own, BLOCKED, 2.0);
    narrow.conditions.backend = Backend::Cranelift;
    instances.extend([outcome(&own, ORIGINAL, 1.0), narrow]);
    let knowledge = knowing(&instances);
    assert_eq!(chosen(&knowledge, &own), BLOCKED);
    let on_cranelift = Query { backend: Backend::Cranelift, ..query(&own) };
    assert!(!ranked(&knowledge, &on_cranelift, Strategy::Learned, 0).contains(&BLOCKED.into()));
}

#[test]
fn local_measurements_override_imported_ones_and_late_ones_override_early_ones() {
    let own = nest(1, &[]);
    let claims = |imported| {
        (0..20).map(move |_| Instance { imported, recorded: 1, ..outcome(&nest(1, &[]), BLOCKED, 0.01) })
    };
    let mut instances = vec![outcome(&own, PLAIN, 0.5), outcome(&own, BLOCKED, 0.9)];
    assert_eq!(chosen(&knowing(&[instances.clone(), claims(true).collect()].concat()), &own), PLAIN);
    instances.extend(claims(false));
    assert_eq!(chosen(&knowing(&instances), &own), BLOCKED);
    instances.extend([outcome(&own, BLOCKED, 0.9), outcome(&own, BLOCKED, 0.9)]);
    assert_eq!(chosen(&knowing(&instances), &own), PLAIN);
}

#[test]
fn a_like_machine_counts_for_more_than_an_unlike_one() {
    let on = |hash, vector_factor: u32, speedups: &[(&str, f64)]| {
        let mut instances = trained(&nest(hash, &[]), speedups, 1.0);
        for instance in &mut instances {
            instance.conditions.machine.processor = "another".into();
            instance.conditions.machine.vector_bytes *= vector_factor;
        }
        instances
    };
    for (factors, expected) in [([1, 4], BLOCKED), ([4, 1], PLAIN)] {
        let first = on(1, factors[0], &[(BLOCKED, 8.0), (PLAIN, 4.0)]);
        let second = on(2, factors[1], &[(BLOCKED, 4.0), (PLAIN, 8.0)]);
        assert_eq!(chosen(&knowing(&[first, second].concat()), &nest(3, &[])), expected);
    }
}

#[test]
fn ahead_of_time_the_answer_depends_on_neither_seed_nor_order() {
    let mut instances: Vec<Instance> = (0..12)
        .flat_map(|hash| trained(&nest(hash, &[Feature::ALL[hash as usize]]), &[(PLAIN, 2.0)], 2.0))
        .collect();
    let sizeless: Vec<Feature> =
        Feature::ALL.iter().copied().filter(|feature| !Feature::SIZES.contains(feature)).collect();
    let query = Query::ahead_of_time(99, nest(99, &[]).features.only(&sizeless), false, CODE_VERSION);
    let first = ranked(&knowing(&instances), &query, Strategy::Learned, 1);
    instances.reverse();
    assert_eq!(ranked(&knowing(&instances), &query, Strategy::Learned, 2), first);
}

#[test]
fn without_knowledge_learned_guesses_and_iblo_keeps_the_original() {
    let (knowledge, query) = (Knowledge::default(), query(&nest(1, &[])));
    let first = knowledge.candidates(&query, Strategy::Learned, 0).remove(0);
    assert!(first.recipe.is_some() && first.basis == Basis::Guess);
    assert_eq!(ranked(&knowledge, &query, Strategy::Iblo, 0), [ORIGINAL]);
    assert_eq!(ranked(&knowledge, &query, Strategy::Original, 0), [ORIGINAL]);
    let random = |seed| ranked(&knowledge, &query, Strategy::Random, seed);
    assert!(random(1) == random(1) && random(1) != random(2));
}

#[test]
fn iblo_gives_program_d_the_tiling_that_helped_b() {
    let (a, b, c) = (nest(1, &[]), nest(2, &[Depth, UniformDependences]), nest(3, &[Depth, References]));
    let tiling = "tile(20, 15, 0, 0)";
    let speedups = [
        (&a, "reorder", 1.01),
        (&b, "skew(inner, outer, 1)", 0.87),
        (&b, tiling, 1.15),
        (&c, "reverse(inner)", 0.92),
    ];
    let mut instances: Vec<Instance> = [&a, &b, &c].map(|nest| outcome(nest, ORIGINAL, 1.0)).into();
    instances.extend(speedups.map(|(nest, recipe, speedup)| outcome(nest, recipe, 1.0 / speedup)));
    let d = query(&nest(4, &[Depth, UniformDependences, References, Arrays]));
    assert_eq!(ranked(&knowing(&instances), &d, Strategy::Iblo, 0), [tiling, "reorder", ORIGINAL]);
}

#[test]
fn iblo_stays_in_its_own_category_and_draws_from_the_densest_sub_area() {
    let own = nest(1, &[]);
    let crowd = [(512, 512), (512, 1024), (1024, 512), (1024, 1024), (2048, 512)];
    let recipe = |(a, b): (u32, u32)| format!("tile({a}, {b}, 0, 0)");
    let mut instances = vec![outcome(&own, ORIGINAL, 1.0)];
    instances.extend(crowd.map(|sizes| outcome(&own, &recipe(sizes), 0.5)));
    instances.extend([(4, 4), (8, 4), (4, 2048)].map(|sizes| outcome(&own, &recipe(sizes), 0.1)));
    instances.extend(trained(&nest(2, &[Arrays]), &[(BLOCKED, 50.0)], 1.0));
    let (knowledge, query) = (knowing(&instances), query(&nest(3, &[])));
    let drawn: BTreeSet<String> =
        (0..60).map(|seed| ranked(&knowledge, &query, Strategy::Iblo, seed).remove(0)).collect();
    assert_eq!(drawn, crowd.map(recipe).into());
}

#[test]
fn fitting_raises_the_weight_of_the_feature_that_decides() {
    let mut instances = Vec::new();
    for hash in 0..8 {
        let (decides, misleads) = (hash % 2 == 1, [Depth, Rank, Calls, StridedAccesses][hash as usize / 2]);
        let subject = nest(hash, &[&[misleads][..], if decides { &[Conditional] } else { &[] }].concat());
        let (best, other) = if decides { (BLOCKED, PLAIN) } else { (PLAIN, BLOCKED) };
        instances.extend(trained(&subject, &[(best, 9.0), (other, 3.0)], 1.0));
    }
    let weights = Weights::fit(&instances);
    assert!(weights.get(Conditional) > Weights::default().get(Conditional), "{weights:?}");
    assert_eq!(weights.get(TimeLoop), Weights::default().get(TimeLoop));
    let held_out: Vec<Instance> =
        instances.into_iter().filter(|instance| instance.subject.nest != 1).collect();
    let knowledge = Knowledge::from_instances(&held_out, weights);
    assert_eq!(chosen(&knowledge, &nest(1, &[Depth, Conditional])).parse::<Recipe>(), BLOCKED.parse());
}
