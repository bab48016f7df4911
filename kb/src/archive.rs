//! Instances as they are stored: what they share stands once. These types are format version 1.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use nestwise_transforms::Recipe;
use serde::{Deserialize, Serialize};

use crate::envelope::{self, EXPORT, TUNING};
use crate::instance::{LONGEST_NAME, shortened};
use crate::{Conditions, Error, Flaw, Instance, LARGEST_EXPORT, Origin, Subject, Weights};

/// The contents of an exported file, of a journal record and of the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub(crate) recipes: Vec<Arc<str>>,
    pub(crate) series: Vec<Series>,
    /// The text form of nests, by hash.
    pub(crate) nests: BTreeMap<u128, String>,
    /// Used when the file is the built-in or pinned knowledge.
    pub weights: Option<Weights>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    pub heading: Heading,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub subject: Subject,
    pub conditions: Conditions,
    pub origin: Origin,
    pub imported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub id: u128,
    /// An index into the archive's recipes.
    pub recipe: Option<u32>,
    pub seconds: f64,
    pub work: f64,
    pub recorded: u64,
}

impl Row {
    fn is_plausible(&self) -> bool {
        (1e-12..1e9).contains(&self.seconds) && (1e-6..1e24).contains(&self.work)
    }
}

/// Collects rows, each id once.
#[derive(Default)]
pub(crate) struct Builder {
    archive: Archive,
    recipes: HashMap<String, u32>,
    series: HashMap<Heading, usize>,
    ids: HashSet<u128>,
}

impl Builder {
    pub fn add<'a>(&mut self, heading: &Heading, rows: impl IntoIterator<Item = (Row, Option<&'a str>)>) {
        let mut fresh = Vec::new();
        for (row, text) in rows {
            if row.is_plausible() && self.ids.insert(row.id) {
                fresh.push(Row { recipe: text.map(|text| self.recipe_index(text)), ..row });
            }
        }
        if let Some(&at) = self.series.get(heading) {
            self.archive.series[at].rows.extend(fresh);
        } else if !fresh.is_empty() {
            self.series.insert(heading.clone(), self.archive.series.len());
            self.archive.series.push(Series { heading: heading.clone(), rows: fresh });
        }
    }

    fn recipe_index(&mut self, text: &str) -> u32 {
        self.recipes.get(text).copied().unwrap_or_else(|| {
            let index = self.archive.recipes.len() as u32;
            self.archive.recipes.push(text.into());
            self.recipes.insert(text.into(), index);
            index
        })
    }

    pub fn finish(self) -> Archive {
        self.archive
    }
}

impl Archive {
    /// Leaves out instances without a positive, finite time and work.
    pub fn of<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> Archive {
        let mut builder = Builder::default();
        for instance in instances {
            let Instance { id, seconds, work, recorded, origin, imported, .. } = *instance;
            let Subject { nest, features, program, family, ir } = &instance.subject;
            if let Some(ir) = ir {
                builder.archive.nests.entry(*nest).or_insert_with(|| ir.clone());
            }
            let (program, family) = (shortened(program), shortened(family));
            let subject =
                Subject { nest: *nest, features: features.with_work(work), program, family, ir: None };
            let heading = Heading { subject, conditions: instance.conditions.clone(), origin, imported };
            let text = instance.recipe.as_ref().map(Recipe::to_string);
            builder.add(&heading, [(Row { id, recipe: None, seconds, work, recorded }, text.as_deref())]);
        }
        builder.finish()
    }

    /// The knowledge that nestwise ships with.
    pub fn built_in() -> Archive {
        envelope::open(EXPORT, include_bytes!(concat!(env!("OUT_DIR"), "/shipped.nwkb")))
            .unwrap_or_default()
            .0
    }

    /// Each id once.
    pub fn merge<'a>(archives: impl IntoIterator<Item = &'a Archive>) -> Archive {
        Archive::select(archives, |_| {}, |_| true)
    }

    /// Merges the rows that `keep` accepts, under headings that `edit` has changed.
    pub(crate) fn select<'a>(
        archives: impl IntoIterator<Item = &'a Archive>,
        mut edit: impl FnMut(&mut Heading),
        keep: impl Fn(&Row) -> bool,
    ) -> Archive {
        let mut builder = Builder::default();
        for archive in archives {
            for series in &archive.series {
                let mut heading = series.heading.clone();
                edit(&mut heading);
                builder.add(&heading, archive.rows(series).filter(|(row, _)| keep(row)));
            }
            builder.archive.nests.extend(archive.nests.clone());
        }
        let present: HashSet<u128> = builder.series.keys().map(|heading| heading.subject.nest).collect();
        builder.archive.nests.retain(|nest, _| present.contains(nest));
        builder.finish()
    }

    /// Archives of at most so many rows. A nest's text is in the first that needs it.
    pub(crate) fn in_pieces(&self, most_rows: usize) -> Vec<Archive> {
        let rows = self.series.iter().flat_map(|series| self.rows(series).map(|row| (&series.heading, row)));
        let mut nests = self.nests.clone();
        let piece = |rows: &[(&Heading, (Row, Option<&str>))]| {
            let mut builder = Builder::default();
            for &(heading, row) in rows {
                builder.add(heading, [row]);
                builder.archive.nests.extend(nests.remove_entry(&heading.subject.nest));
            }
            builder.finish()
        };
        rows.collect::<Vec<_>>().chunks(most_rows).map(piece).collect()
    }

    pub(crate) fn rows<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = (Row, Option<&'a str>)> {
        self.rows_sharing_text(series).map(|(row, text)| (row, text.map(|text| &**text)))
    }

    pub(crate) fn rows_sharing_text<'a>(
        &'a self,
        series: &'a Series,
    ) -> impl Iterator<Item = (Row, Option<&'a Arc<str>>)> {
        series.rows.iter().filter_map(|&row| match row.recipe {
            None => Some((row, None)),
            Some(index) => Some((row, Some(self.recipes.get(index as usize)?))),
        })
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u128> {
        self.series.iter().flat_map(|series| &series.rows).map(|row| row.id)
    }

    pub fn len(&self) -> usize {
        self.series.iter().map(|series| series.rows.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Leaves out instances with a recipe that this version cannot read.
    pub fn instances(&self) -> Vec<Instance> {
        let mut instances = Vec::new();
        for series in &self.series {
            for (Row { id, seconds, work, recorded, .. }, text) in self.rows(series) {
                let Ok(recipe) = text.map(str::parse).transpose() else { continue };
                let Heading { subject, conditions, origin, imported } = series.heading.clone();
                instances.push(Instance {
                    id,
                    subject,
                    conditions,
                    origin,
                    imported,
                    recipe,
                    seconds,
                    work,
                    recorded,
                });
            }
        }
        instances
    }

    /// The exported form, without nests and without the names of users' functions.
    pub fn to_bytes(&self) -> Vec<u8> {
        let anonymize = |heading: &mut Heading| {
            if heading.subject.family.is_empty() {
                heading.subject.program.clear();
            }
        };
        let shared = Archive::select([self], anonymize, |_| true);
        envelope::seal(EXPORT, &Archive { nests: BTreeMap::new(), weights: self.weights.clone(), ..shared })
    }

    /// Reads the exported form, which is not trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Archive, Flaw> {
        if bytes.starts_with(TUNING) {
            return Err(Flaw::Tuning);
        }
        if bytes.starts_with(EXPORT) && bytes.len() as u64 > LARGEST_EXPORT {
            return Err(Flaw::Oversized);
        }
        let (archive, length): (Archive, _) = envelope::open(EXPORT, bytes)?;
        if length != bytes.len() {
            return Err(Flaw::Malformed("bytes follow its end".into()));
        }
        archive.verify().map_err(Flaw::Malformed)?;
        Ok(archive)
    }

    fn verify(&self) -> Result<(), String> {
        for text in &self.recipes {
            let error =
                |error| shortened(&format!("a recipe is invalid: {error}")).replace(char::is_control, "?");
            text.parse::<Recipe>().map_err(error)?;
        }
        for Series { heading: Heading { subject, conditions, .. }, rows } in &self.series {
            let names = [&subject.program, &subject.family, &conditions.machine.processor];
            if names.iter().any(|name| name.len() > LONGEST_NAME) {
                return Err(format!("a name has more than {LONGEST_NAME} bytes"));
            }
            if subject.ir.is_some() || !self.nests.is_empty() {
                return Err("it holds a nest".into());
            }
            if rows.iter().any(|row| row.recipe.is_some_and(|index| index as usize >= self.recipes.len())) {
                return Err("an instance names a missing recipe".into());
            }
            if !rows.iter().all(Row::is_plausible) {
                return Err("an instance has an impossible time or work".into());
            }
        }
        Ok(())
    }

    /// Whether the file starts like an export.
    pub fn is_at(path: &Path) -> bool {
        envelope::starts_file(EXPORT, path)
    }

    pub fn read(path: &Path) -> Result<Archive, Error> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_EXPORT + 1).read_to_end(&mut bytes))
            .map_err(Error::at(path))?;
        Archive::from_bytes(&bytes).map_err(Error::refusing(path))
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let bytes = self.to_bytes();
        if bytes.len() as u64 > LARGEST_EXPORT {
            return Err(Error::refusing(path)(Flaw::Oversized));
        }
        envelope::replace_file(path, &bytes)
    }
}
