//! Reads stored features without allocating, since every process opens thousands.

use std::fmt::{self, Formatter};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use crate::{Feature, Features};

/// Nothing for a name that this release does not know.
struct Name(Option<Feature>);

impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Features, D::Error> {
        input.deserialize_map(Features::default())
    }
}

impl<'de> Visitor<'de> for Features {
    type Value = Features;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("buckets by the names of features")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut entries: M) -> Result<Features, M::Error> {
        while let Some((Name(feature), bucket)) = entries.next_entry::<Name, u8>()? {
            if let Some(feature) = feature.filter(|feature| bucket < feature.buckets()) {
                self.0[feature as usize] = bucket;
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Name, D::Error> {
        input.deserialize_str(Name(None))
    }
}

impl Visitor<'_> for Name {
    type Value = Name;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("the name of a feature")
    }

    fn visit_str<E>(self, name: &str) -> Result<Name, E> {
        Ok(Name(Feature::named(name)))
    }
}
