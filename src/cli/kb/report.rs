//! The knowledge base as text and as JSON.

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use nestwise_kb::{Archive, Category, Knowledge, Store};
use serde::Serialize;

const PROGRAMS_IN_A_ROW: usize = 4;

/// The JSON of `kb stats`.
#[derive(Serialize)]
pub struct Overview {
    pub instances: usize,
    pub built_in: usize,
    pub local: usize,
    pub categories: Vec<Category>,
}

impl Overview {
    pub fn of(store: &Store) -> Overview {
        let local = store.archive().inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        let archives = [Archive::built_in(), local];
        let instances = Archive::merge(&archives).len();
        let categories = Knowledge::from_archives(&archives).categories();
        Overview { instances, built_in: archives[0].len(), local: archives[1].len(), categories }
    }

    pub fn headline(&self) -> String {
        let Overview { instances, built_in, local, categories } = self;
        format!(
            "{instances} instances ({built_in} built in, {local} local) in {} categories",
            categories.len()
        )
    }

    pub fn table(&self) -> String {
        let mut table = table([
            "category",
            "programs",
            "features",
            "areas",
            "most significant",
            "mean",
            "best",
            "most similar",
        ]);
        for category in &self.categories {
            let area = category.areas.first();
            table.add_row([
                category.id.clone(),
                some_programs(category),
                outline(category),
                category.areas.len().to_string(),
                area.map_or(String::new(), |area| area.name.clone()),
                times(area.map(|area| area.significance)),
                times(category.best_speedup()),
                category.similar.iter().map(|other| other.id.as_str()).collect::<Vec<_>>().join(" "),
            ]);
        }
        format!("{}\n\n{}", table.trim_fmt(), self.headline())
    }

    pub fn show(&self, wanted: &str) -> Result<String> {
        let named = |category: &&Category| {
            category.id == wanted || category.programs.iter().any(|name| name == wanted)
        };
        let shown: Vec<String> =
            self.categories.iter().filter(named).map(|category| self.details(category)).collect();
        ensure!(
            !shown.is_empty(),
            "no category or program is named `{wanted}`; `nestwise kb stats` lists them"
        );
        Ok(shown.join("\n\n"))
    }

    fn details(&self, category: &Category) -> String {
        let mut features = table(["feature", "value"]);
        features.add_rows(category.features.iter().map(|(name, value)| [*name, value]));
        let mut similar = table(["similar category", "similarity", "programs"]);
        for other in &category.similar {
            let programs = self.categories.iter().find(|known| known.id == other.id).map(some_programs);
            similar.add_row([
                other.id.clone(),
                format!("{:.0}%", 100.0 * other.similarity),
                programs.unwrap_or_default(),
            ]);
        }
        let mut areas =
            table(["significance", "points", "in sub-area", "best", "on", "best recipe of the area"]);
        for area in &category.areas {
            areas.add_row([
                times(Some(area.significance)),
                area.points.len().to_string(),
                area.points.iter().filter(|point| point.chosen).count().to_string(),
                times(Some(area.points[0].speedup)),
                area.points[0].program.clone(),
                area.points[0].recipe.to_string(),
            ]);
        }
        let areas = if category.areas.is_empty() {
            "No speed-ups: no original was timed.".into()
        } else {
            areas.trim_fmt()
        };
        let title = format!("category {}: {}", category.id, category.programs.join(", "));
        [title, features.trim_fmt(), similar.trim_fmt(), areas].join("\n\n")
    }
}

fn table<const COLUMNS: usize>(header: [&str; COLUMNS]) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table
}

pub fn times(speedup: Option<f64>) -> String {
    speedup.map_or(String::new(), |speedup| format!("{speedup:.*}x", if speedup < 10.0 { 2 } else { 1 }))
}

pub fn some_programs(category: &Category) -> String {
    match category.programs.split_at_checked(PROGRAMS_IN_A_ROW) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => category.programs.join(", "),
    }
}

/// The few features that fit in a row.
fn outline(category: &Category) -> String {
    let part = |name: &str| Some(format!("{name} {}", category.features.get(name)?));
    ["depth", "arrays", "statements"].into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
