//! One preprocessed file and its sites.

use crate::{Hookup, Options, Site};

pub struct Unit {
    source: Vec<u8>,
    sites: Vec<Site>,
}

impl Unit {
    pub fn parse(preprocessed: &[u8], _options: &Options) -> Unit {
        Unit { source: preprocessed.to_vec(), sites: Vec::new() }
    }

    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    pub fn rewrite(&self, prelude: &[u8], _hookups: &[Option<Hookup>]) -> Vec<u8> {
        [prelude, b"\n", &self.source].concat()
    }
}
