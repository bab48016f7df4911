//! The page of `kb stats --html`. It has no script, and the template escapes every name.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use minijinja::{Environment, Value, context};
use nestwise_kb::{AreaSummary, Category};

use super::report::{Overview, some_programs, times};

const MAP: [f64; 2] = [1000.0, 560.0];
const MAP_MARGIN: [f64; 2] = [70.0, 30.0];
const MOST_ON_MAP: usize = 200;
const LAYOUT_ROUNDS: usize = 80;
/// Of the plots in an area's row.
const PLOT: [f64; 2] = [200.0, 36.0];
/// The ends of the logarithmic axis of speed-ups.
const SPEEDUPS: [f64; 2] = [0.125, 128.0];

pub fn write(overview: &Overview, file: &Path) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_template("page.html", include_str!("page.html"))?;
    let page = environment.get_template("page.html")?.render(context! {
        headline => overview.headline(),
        map => map(&overview.categories[..overview.categories.len().min(MOST_ON_MAP)]),
        categories => overview.categories.iter().map(section).collect::<Vec<_>>(),
        even => along_speedups(1.0),
    })?;
    fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(format!("wrote {}", file.display()))
}

fn map(categories: &[Category]) -> Vec<Value> {
    let places = layout(categories);
    let mut labelled: Vec<([f64; 2], f64)> = Vec::new();
    let dot = |(category, &[x, y]): (&Category, &[f64; 2])| {
        let nearest = category
            .similar
            .first()
            .and_then(|other| categories.iter().position(|known| known.id == other.id));
        let name: String = category.programs[0].chars().take(20).collect();
        let half_width = 3.2 * name.chars().count() as f64;
        let is_free = labelled
            .iter()
            .all(|(at, half)| (at[0] - x).abs() > half + half_width || (at[1] - y).abs() > 13.0);
        labelled.extend(is_free.then_some(([x, y], half_width)));
        let best = category.best_speedup();
        context! {
            id => category.id, x, y,
            nearest => nearest.map(|at| places[at]),
            radius => (4.0 + 1.5 * best.unwrap_or(1.0).clamp(1.0, SPEEDUPS[1]).log2()).round(),
            gains => best.is_some_and(|best| best > 1.05),
            label => is_free.then_some(name),
            title => format!("{} {}", some_programs(category), times(best)),
        }
    };
    categories.iter().zip(&places).map(dot).collect()
}

/// Stress majorization: each dot moves to where the others would have it, given their dissimilarity.
fn layout(categories: &[Category]) -> Vec<[f64; 2]> {
    let row = |a: &Category| categories.iter().map(|b| 1.1 - a.similarity(b)).collect::<Vec<f64>>();
    let wanted: Vec<Vec<f64>> = categories.iter().map(row).collect();
    let mut places: Vec<[f64; 2]> =
        (0..categories.len()).map(|at| (2.4 * at as f64).sin_cos().into()).collect();
    for at in (0..places.len()).cycle().take(LAYOUT_ROUNDS * places.len()) {
        let (here, mut sum, mut total) = (places[at], [0.0; 2], f64::MIN_POSITIVE);
        for (other, there) in places.iter().enumerate().filter(|(other, _)| *other != at) {
            let (distance, weight) = (wanted[at][other], wanted[at][other].powi(-2));
            let stretch = distance / (here[0] - there[0]).hypot(here[1] - there[1]).max(1e-6);
            sum =
                [0, 1].map(|axis| sum[axis] + weight * (there[axis] + stretch * (here[axis] - there[axis])));
            total += weight;
        }
        places[at] = sum.map(|coordinate| coordinate / total);
    }
    for axis in 0..2 {
        let (low, high) = places
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), at| (low.min(at[axis]), high.max(at[axis])));
        for place in &mut places {
            let share = if high > low { (place[axis] - low) / (high - low) } else { 0.5 };
            place[axis] = (MAP_MARGIN[axis] + share * (MAP[axis] - 2.0 * MAP_MARGIN[axis])).round();
        }
    }
    places
}

fn section(category: &Category) -> Value {
    context! {
        id => category.id,
        programs => category.programs.join(", "),
        features => category.features,
        similar => category.similar,
        best => times(category.best_speedup()),
        areas => category.areas.iter().map(area_row).collect::<Vec<_>>(),
    }
}

fn area_row(area: &AreaSummary) -> Value {
    let points = area.points.iter().rev().map(|point| {
        context! {
            chosen => point.chosen,
            x => along_speedups(point.speedup),
            line => polyline(&point.recipe.point()).join(" "),
            title => format!("{} on {}: {}", times(Some(point.speedup)), point.program, point.recipe),
        }
    });
    let top: Vec<f64> = area.corner.iter().map(|low| low + area.side).collect();
    let band: Vec<String> =
        polyline(&area.corner).into_iter().chain(polyline(&top).into_iter().rev()).collect();
    context! {
        significance => times(Some(area.significance)),
        best => times(Some(area.points[0].speedup)),
        recipe => area.points[0].recipe,
        name => area.name,
        points => points.collect::<Vec<_>>(),
        band => area.points.iter().any(|point| point.chosen).then(|| band.join(" ")),
    }
}

/// Parallel coordinates: each parameter is a level stretch at the height of its value.
fn polyline(coordinates: &[f64]) -> Vec<String> {
    let width = PLOT[0] / coordinates.len() as f64;
    let stretch = |(at, value): (usize, &f64)| {
        [0.2, 0.8].map(|share| {
            format!("{:.0},{:.0}", (at as f64 + share) * width, 2.0 + (1.0 - value) * (PLOT[1] - 4.0))
        })
    };
    coordinates.iter().enumerate().flat_map(stretch).collect()
}

fn along_speedups(speedup: f64) -> i32 {
    let share = (speedup / SPEEDUPS[0]).ln() / (SPEEDUPS[1] / SPEEDUPS[0]).ln();
    (4.0 + share.clamp(0.0, 1.0) * (PLOT[0] - 8.0)) as i32
}
