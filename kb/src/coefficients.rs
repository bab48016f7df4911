//! The fitted coefficients of the cost model: what one of each term takes, by the term's name.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::{Error, Store, envelope};

/// Each is kept as so many steps above the least, in a byte, so that every copy of them decides alike.
const LEAST_SECONDS: f64 = 1e-12;
const STEPS_PER_DOUBLING: f64 = 8.0;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coefficients(pub(crate) BTreeMap<String, u8>);

impl Coefficients {
    pub fn built_in() -> Coefficients {
        Coefficients::from_json(include_bytes!("../coefficients.json")).unwrap_or_default()
    }

    pub fn seconds(&self, term: &str) -> Option<f64> {
        self.0.get(term).map(|&steps| LEAST_SECONDS * (f64::from(steps) / STEPS_PER_DOUBLING).exp2())
    }

    fn from_json(text: &[u8]) -> serde_json::Result<Coefficients> {
        let nanoseconds: BTreeMap<String, f64> = serde_json::from_slice(text)?;
        Ok(nanoseconds.into_iter().map(|(term, nanoseconds)| (term, 1e-9 * nanoseconds)).collect())
    }

    fn to_json(&self) -> String {
        let nanoseconds = |term: &str| self.seconds(term).map(|seconds| (1e13 * seconds).round() / 1e4);
        let named: BTreeMap<_, _> = self.0.keys().map(|term| (term, nanoseconds(term))).collect();
        format!("{:#}\n", serde_json::json!(named))
    }
}

impl FromIterator<(String, f64)> for Coefficients {
    fn from_iter<I: IntoIterator<Item = (String, f64)>>(seconds: I) -> Coefficients {
        let steps = |seconds: f64| ((seconds / LEAST_SECONDS).log2() * STEPS_PER_DOUBLING).round() as u8;
        Coefficients(seconds.into_iter().map(|(term, seconds)| (term, steps(seconds))).collect())
    }
}

impl Store {
    /// Those that `kb train` fitted here, if it has.
    pub fn coefficients(&self) -> Result<Option<Coefficients>, Error> {
        let path = self.coefficients_path();
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.and_then(|text| Ok(Some(Coefficients::from_json(&text)?))).map_err(Error::at(&path)),
        }
    }

    pub fn set_coefficients(&self, coefficients: &Coefficients) -> Result<(), Error> {
        envelope::replace_file(&self.coefficients_path(), coefficients.to_json().as_bytes())?;
        self.revise();
        Ok(())
    }

    pub(crate) fn coefficients_path(&self) -> PathBuf {
        self.folder().join("coefficients.json")
    }
}
