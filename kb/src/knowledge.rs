//! A read-only view of instances that answers queries.

use std::collections::HashSet;
use std::path::Path;

use nestwise_transforms::Recipe;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::iblo::Categories;
use crate::profile::Profile;
use crate::{
    Archive, Choice, Coefficients, Error, Instance, Query, Scope, Store, Strategy, Tuning, Weights, learned,
    own,
};

const RANDOM_CHOICES: usize = 48;

#[derive(Debug, Default)]
pub struct Knowledge {
    /// In order of their nests' hashes.
    pub(crate) profiles: Vec<Profile>,
    pub(crate) categories: Categories,
    pub(crate) weights: Weights,
    pub(crate) warning: Option<String>,
}

impl Knowledge {
    /// The file that `NESTWISE_KB` pins, alone; otherwise the built-in knowledge and the user's store.
    /// It fails only for a pinned file that cannot be used.
    pub fn open(scope: Scope) -> Result<Knowledge, Error> {
        match std::env::var_os("NESTWISE_KB").filter(|path| !path.is_empty()) {
            Some(path) => Knowledge::pinned(path.as_ref()),
            None => Ok(Store::home().map_or_else(|_| Knowledge::built_in(), |store| store.knowledge(scope))),
        }
    }

    pub fn built_in() -> Knowledge {
        Knowledge::from_archives(&[Archive::built_in()])
    }

    /// A tuning holds no precedents, so it stands for the built-in knowledge.
    pub fn pinned(path: &Path) -> Result<Knowledge, Error> {
        if Tuning::is_at(path) {
            return Tuning::read(path).map(|_| Knowledge::built_in());
        }
        Ok(Knowledge::from_archives(&[Archive::read(path)?]))
    }

    pub fn from_instances<'a>(
        instances: impl IntoIterator<Item = &'a Instance>,
        weights: Weights,
    ) -> Knowledge {
        Knowledge { weights, ..Knowledge::from_archives(&[Archive::of(instances)]) }
    }

    /// With the weights of the first.
    pub fn from_archives(archives: &[Archive]) -> Knowledge {
        let profiles = Profile::all(archives);
        let weights = archives.first().and_then(|first| first.weights.clone()).unwrap_or_default();
        Knowledge { categories: Categories::of(&profiles), profiles, weights, warning: None }
    }

    /// To show to the user: part of the store could not be read.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Empty for the built-in ones.
    pub fn coefficients(&self) -> &Coefficients {
        &self.weights.coefficients
    }

    /// The most promising first, without repeats. The original is always among them. Recipes after it are not
    /// expected to gain, and serve when a nest must be transformed.
    pub fn candidates(&self, query: &Query, strategy: Strategy, seed: u64) -> Vec<Choice> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed ^ query.nest as u64);
        let mut choices = match strategy {
            Strategy::Learned => {
                let precedents = learned::choices(&self.profiles, &self.weights, query);
                own::apply(self.profiles_of(query.nest), query, precedents)
            }
            Strategy::Iblo => self.categories.choices(&self.profiles, &query.features, &mut rng),
            Strategy::Random => {
                (0..RANDOM_CHOICES).map(|_| Choice::guess(Some(Recipe::random(&mut rng)))).collect()
            }
            Strategy::Original => Vec::new(),
        };
        choices.push(Choice::guess(None));
        let mut seen = HashSet::new();
        choices.retain(|choice| seen.insert(choice.recipe.clone()));
        choices
    }

    fn profiles_of(&self, nest: u128) -> &[Profile] {
        let start = self.profiles.partition_point(|profile| profile.subject.nest < nest);
        &self.profiles[start..self.profiles.partition_point(|profile| profile.subject.nest <= nest)]
    }
}
