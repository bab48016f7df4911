//! What `explain` says about one nest, as text and as JSON.

use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use nestwise_frontend::Site;
use nestwise_kb::Precedent;
use nestwise_optimizer::{Decision, Optimization, Optimized, Prediction, Verdict};
use nestwise_toolchain::Planner;
use nestwise_toolchain::manifest::Status;
use serde::Serialize;

use super::emit::Form;
use super::quote::quote;
use super::ranking::Observed;
use crate::cli::train::table::time;

const SHOWN_PRECEDENTS: usize = 4;

#[derive(Serialize)]
pub struct Finding {
    pub file: String,
    pub line: u32,
    pub function: String,
    depth: usize,
    pub status: Status,
    pub reason: Option<String>,
    /// Of the expression that blocked a declined nest.
    reason_line: Option<u32>,
    #[serde(skip)]
    blocker: String,
    remedy: Option<String>,
    recipe: Option<String>,
    precedents: Vec<Precedent>,
    prediction: Option<Prediction>,
    /// What its guard checks before the new code runs.
    conditions: Vec<String>,
    /// How an object decides between the original and the new code.
    choice: Option<&'static str>,
    /// Of the further versions, for other sizes.
    other_recipes: Vec<String>,
    /// Memory that the optimized code needs beyond its tiles.
    scratch: Option<String>,
    /// What runs for which strides, if that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    strides: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    emitted: Option<String>,
    /// In the profile that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Observed>,
}

impl Finding {
    pub fn new(
        site: &Site,
        decision: Option<&Decision>,
        planner: &Planner,
        form: Option<Form>,
    ) -> Result<Finding> {
        let blank = Finding {
            file: site.file.clone(),
            line: site.line,
            function: site.function.clone(),
            depth: site.depth,
            status: Status::Kept,
            reason: None,
            reason_line: None,
            blocker: String::new(),
            remedy: None,
            conditions: Vec::new(),
            profile: None,
            recipe: None,
            precedents: Vec::new(),
            prediction: None,
            choice: None,
            other_recipes: Vec::new(),
            scratch: None,
            strides: None,
            emitted: None,
        };
        let nest = match &site.nest {
            Ok(nest) => nest,
            Err(declined) => {
                return Ok(Finding {
                    status: Status::Declined,
                    reason: Some(declined.reason.clone()),
                    reason_line: Some(declined.line),
                    blocker: declined.blocker.clone(),
                    remedy: declined.remedy.clone(),
                    ..blank
                });
            }
        };
        let place = || format!("{}:{}", site.file, site.line);
        let decision = decision.with_context(place)?;
        let blank = Finding { strides: by_strides(decision), ..blank };
        let verdict = decision.main_verdict();
        let dense = decision.dense.as_ref().filter(|dense| dense.verdict.optimized().is_some());
        let nest = dense.map_or(nest, |dense| &dense.nest);
        let emitted =
            form.map(|form| form.of(nest, verdict.optimization())).transpose().with_context(place)?.flatten();
        Ok(match verdict {
            Verdict::Kept(why) => Finding { reason: Some(why.to_string()), emitted, ..blank },
            Verdict::Optimized(Optimized { versions, dispatch }) => {
                let usual = &versions[0];
                let least_work = dispatch
                    .as_ref()
                    .map(|it| format!("an entry runs about {} statements or more", it.least_work));
                Finding {
                    status: Status::Optimized,
                    reason: Some(grounds(usual, planner)),
                    recipe: Some(usual.recipe.to_string()),
                    precedents: usual.choice.precedents.clone(),
                    prediction: usual.prediction.clone(),
                    conditions: usual.guard.conditions(nest).into_iter().chain(least_work).collect(),
                    choice: dispatch
                        .as_ref()
                        .map(|it| if it.choices.times_original() { "timing" } else { "sizes" }),
                    other_recipes: versions[1..].iter().map(|other| other.recipe.to_string()).collect(),
                    scratch: usual.scratch_note.clone(),
                    emitted,
                    ..blank
                }
            }
        })
    }
}

fn by_strides(decision: &Decision) -> Option<String> {
    Some(match (decision.dense.as_ref()?.verdict.optimization(), decision.as_written.optimization()) {
        (None, None) => return None,
        (None, Some(_)) => "the original runs where they are one element".into(),
        (Some(_), None) => "the original runs where they are not one element".into(),
        (Some(_), Some(other)) => format!("`{}` runs where they are not one element", other.recipe),
    })
}

fn grounds(optimization: &Optimization, planner: &Planner) -> String {
    let basis = match planner.forced {
        Some(_) => "the recipe was given".into(),
        None => optimization.choice.basis.to_string(),
    };
    match optimization.choice.speedup {
        Some(speedup) => format!("{basis}, at {speedup:.1} times the original's speed"),
        None => basis,
    }
}

fn predicted(Prediction { assumed_trips, threads, seconds, original_seconds, .. }: &Prediction) -> String {
    let threads = if *threads > 1 { format!(" on {threads} threads") } else { String::new() };
    let sizes = assumed_trips.map_or(String::new(), |trips| format!(", with unknown sizes of up to {trips}"));
    format!("{}{threads} against {}{sizes}", time(*seconds), time(*original_seconds))
}

fn largest_terms(prediction: &Prediction) -> String {
    let terms = prediction.terms.iter().map(|it| format!("{} {:.0}%", it.term, 100.0 * it.share));
    terms.collect::<Vec<_>>().join(", ")
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Finding { file, line, function, depth, .. } = self;
        writeln!(f, "{file}:{line}: {}: nest of depth {depth} in {function}", self.status.name())?;
        if self.reason_line != Some(*line) {
            quote(f, file, *line, "")?;
        }
        self.reason_line.iter().try_for_each(|blocking| quote(f, file, *blocking, &self.blocker))?;
        let conditions = self.conditions.first().map(|_| self.conditions.join(&format!("\n{:14}", "")));
        let precedents: Vec<String> =
            self.precedents.iter().take(SHOWN_PRECEDENTS).map(Precedent::to_string).collect();
        let precedents = (!precedents.is_empty()).then(|| precedents.join(", "));
        let other_recipes = self.other_recipes.first().map(|_| self.other_recipes.join(" or "));
        let choice = self.choice.map(|basis| match basis {
            "timing" => "by predicted time, and then by timing the original against it".to_owned(),
            _ => "by predicted time alone, since the flags let its last bits differ".to_owned(),
        });
        let fields = [
            ("profile", &self.profile.as_ref().map(Observed::to_string)),
            ("recipe", &self.recipe),
            ("because", &self.reason),
            ("precedents", &precedents),
            ("predicted", &self.prediction.as_ref().map(predicted)),
            ("spent on", &self.prediction.as_ref().map(largest_terms)),
            ("other sizes", &other_recipes),
            ("runs if", &conditions),
            ("chosen", &choice),
            ("strides", &self.strides),
            ("scratch", &self.scratch),
            ("remedy", &self.remedy),
        ];
        for (name, value) in fields {
            value.iter().try_for_each(|value| writeln!(f, "{name:>12}: {value}"))?;
        }
        self.emitted.iter().try_for_each(|text| writeln!(f, "\n{}", text.trim_end()))
    }
}
