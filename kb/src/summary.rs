//! The knowledge as categories, areas and sub-areas, for people to look at.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_features::Features;
use nestwise_transforms::Recipe;
use serde::Serialize;

use crate::iblo::{Area, areas, similarity};
use crate::profile::Profile;
use crate::{Knowledge, envelope};

const SIMILAR_CATEGORIES: usize = 3;

/// Nests that agree in the paper's fourteen features.
#[derive(Clone, Debug, Serialize)]
pub struct Category {
    /// Derived from the features, so it stays the same as knowledge grows.
    pub id: String,
    pub features: BTreeMap<&'static str, String>,
    pub programs: Vec<String>,
    /// The most similar categories.
    pub similar: Vec<Similar>,
    /// The most significant first. Only nests whose original was timed have points in them.
    pub areas: Vec<AreaSummary>,
    #[serde(skip)]
    key: Features,
}

#[derive(Clone, Debug, Serialize)]
pub struct Similar {
    pub id: String,
    pub similarity: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct AreaSummary {
    pub name: String,
    /// The mean speed-up of its points.
    pub significance: f64,
    /// The fastest first.
    pub points: Vec<PointSummary>,
    /// The lowest corner of the densest sub-area, in the unit cube of [`Recipe::point`].
    #[serde(skip)]
    pub corner: Vec<f64>,
    #[serde(skip)]
    pub side: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct PointSummary {
    pub recipe: Recipe,
    pub program: String,
    pub speedup: f64,
    /// It lies in the densest sub-area.
    pub chosen: bool,
}

impl Knowledge {
    /// The category with the greatest speed-up first.
    pub fn categories(&self) -> Vec<Category> {
        let keys: Vec<(&Features, String)> = self.categories.0.keys().map(|key| (key, id_of(key))).collect();
        let category = |((key, id), members): (&(&Features, String), &Vec<usize>)| {
            let profiles: Vec<&Profile> = members.iter().map(|&at| &self.profiles[at]).collect();
            let programs: BTreeSet<String> = profiles.iter().map(|profile| profile.subject.name()).collect();
            let others = keys.iter().filter(|other| other.0 != *key);
            let mut others: Vec<(f64, &String)> =
                others.map(|other| (similarity(key, other.0), &other.1)).collect();
            others.sort_by(|a, b| b.0.total_cmp(&a.0));
            let similar = others.iter().take(SIMILAR_CATEGORIES);
            Category {
                id: id.clone(),
                features: key
                    .known()
                    .map(|(feature, bucket)| (feature.name(), feature.label(bucket)))
                    .collect(),
                programs: programs.into_iter().collect(),
                similar: similar.map(|&(similarity, id)| Similar { id: id.clone(), similarity }).collect(),
                areas: areas(&profiles).into_iter().map(AreaSummary::of).collect(),
                key: **key,
            }
        };
        let mut categories: Vec<Category> =
            keys.iter().zip(self.categories.0.values()).map(category).collect();
        categories
            .sort_by(|a, b| b.best_speedup().unwrap_or(0.0).total_cmp(&a.best_speedup().unwrap_or(0.0)));
        categories
    }
}

fn id_of(features: &Features) -> String {
    format!("{:08x}", u128::from_be_bytes(envelope::digest(&envelope::encode(features))) >> 96)
}

impl Category {
    pub fn best_speedup(&self) -> Option<f64> {
        self.areas.iter().map(|area| area.points[0].speedup).max_by(f64::total_cmp)
    }

    /// From 0 to 1.
    pub fn similarity(&self, other: &Category) -> f64 {
        similarity(&self.key, &other.key)
    }
}

impl AreaSummary {
    fn of(area: Area) -> AreaSummary {
        let densest = area.densest();
        let points = area.points.into_iter().enumerate().map(|(at, point)| PointSummary {
            recipe: point.recipe,
            program: point.profile.subject.name(),
            speedup: point.speedup,
            chosen: densest.members.binary_search(&at).is_ok(),
        });
        let mut points: Vec<PointSummary> = points.collect();
        points.sort_by(|a, b| b.speedup.total_cmp(&a.speedup));
        AreaSummary {
            name: area.name,
            significance: area.significance,
            points,
            corner: densest.corner,
            side: densest.side,
        }
    }
}
