//! How a profile ends: what the whole program gained, and what to try next.

use nestwise_toolchain::manifest::Status;
use nestwise_training::observe::profile::LoopProfile;

/// A loop with less of the run is not worth a user's time.
const NOTABLE_SHARE: f64 = 0.05;
const MOST_LOOPS: usize = 3;

/// Over the same run with every original.
pub fn whole_speed_up(loops: &[LoopProfile]) -> f64 {
    let saved = |it: &LoopProfile| {
        it.share * it.optimized_part * (it.speed_up.or(it.estimated_speed_up).unwrap_or(1.0) - 1.0)
    };
    1.0 + loops.iter().map(saved).sum::<f64>()
}

pub fn gain(loops: &[LoopProfile]) -> String {
    let optimized = |it: &LoopProfile| it.share * it.optimized_part;
    let all: f64 = loops.iter().map(optimized).sum();
    let estimated: f64 = loops.iter().filter(|it| it.speed_up.is_none()).map(optimized).sum();
    if all == 0.0 {
        return "No time went to optimized code, so the program gained nothing.".into();
    }
    let caveat = match estimated > NOTABLE_SHARE * all {
        true => " Speed-ups with ~ rest on a predicted time of the original, which `tune` would measure.",
        false => "",
    };
    let speed_up = whole_speed_up(loops);
    format!(
        "Optimized code took {} of the run, which made the program about {speed_up:.2} times as fast.{caveat}",
        percent(all)
    )
}

pub fn next_steps(loops: &[LoopProfile], command: &str) -> Vec<String> {
    let mut steps = Vec::new();
    let place = |it: &LoopProfile| format!("{}:{} in {}", it.file, it.line, it.function);
    let failing = loops.iter().filter(|it| it.share >= NOTABLE_SHARE && it.guard_failures > it.ran_optimized);
    for it in failing.take(MOST_LOOPS) {
        let reason = it.reason.as_deref().unwrap_or_default();
        steps.push(format!(
            "{} ({}) has new code, but {reason}. Change that, and it can run.",
            place(it),
            percent(it.share)
        ));
    }
    // One that only drives optimized loops has little to gain, and of nested ones the innermost comes first.
    let is_blocked = |it: &&LoopProfile| {
        let inside = || {
            loops.iter().filter(|other| {
                other.file == it.file
                    && other.function == it.function
                    && (it.line..=it.last_line).contains(&other.line)
            })
        };
        let is_next = |other: &LoopProfile| {
            other.status == Status::Declined
                && (it.whole_share / 2.0..it.whole_share).contains(&other.whole_share)
        };
        it.whole_share - inside().map(|other| other.share * other.optimized_part).sum::<f64>()
            >= NOTABLE_SHARE
            && !inside().any(is_next)
    };
    let notable = loops.iter().filter(|it| it.status == Status::Declined && it.whole_share >= NOTABLE_SHARE);
    let mut blocked: Vec<&LoopProfile> =
        notable.filter(|it| it.remedy.is_some()).filter(is_blocked).collect();
    blocked.sort_by(|a, b| b.whole_share.total_cmp(&a.whole_share));
    blocked.dedup_by_key(|it| (&it.file, &it.function, &it.reason));
    for it in blocked.into_iter().take(MOST_LOOPS) {
        let [reason, remedy] = [&it.reason, &it.remedy].map(|text| text.as_deref().unwrap_or_default());
        steps.push(format!(
            "{} ({}) is declined because {reason}. Remedy: {remedy}.",
            place(it),
            percent(it.whole_share)
        ));
    }
    let modelled: f64 = loops.iter().filter(|it| it.status != Status::Declined).map(|it| it.share).sum();
    if modelled >= NOTABLE_SHARE {
        let share = percent(modelled);
        steps.push(format!(
            "Search recipes for the modelled nests ({share}): nestwise tune --save app.nwkb -- {command}"
        ));
    }
    let outside = 1.0 - loops.iter().map(|it| it.share).sum::<f64>();
    if outside > 0.5 {
        let share = percent(outside);
        steps.push(format!(
            "{share} of the run was spent waiting or outside instrumented loops; `perf` can show where."
        ));
    }
    steps
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share.abs())
}
