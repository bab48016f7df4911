//! The writes whose values a read may see. Every plan with a panel asks, so a model remembers the answers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use isl_rs::Map;
use nestwise_ir::{Access, Affine, Cond};

use crate::Refusal;
use crate::dependences::elements;
use crate::flow::{flows, last_writes};
use crate::isl::Isl;
use crate::model::Model;
use crate::symbols::primed;
use crate::tree::ActionId;

pub struct Source {
    pub action: ActionId,
    /// Of the pairs of instances, with the reader's counters primed.
    pub pieces: Result<Vec<Vec<Affine>>, Refusal>,
    /// The instances of the write that are read.
    pub last_writes: Result<Cond, Refusal>,
}

type Read = (ActionId, Access);

#[derive(Default)]
pub struct KnownSources(RefCell<BTreeMap<Read, Rc<[Source]>>>);

/// A model is copied to be changed, so the copy knows nothing.
impl Clone for KnownSources {
    fn clone(&self) -> KnownSources {
        KnownSources::default()
    }
}

pub fn sources_of(model: &Model, reader: ActionId, read: &Access) -> Result<Rc<[Source]>, Refusal> {
    let key = (reader, read.clone());
    if let Some(known) = model.known_sources.0.borrow().get(&key) {
        return Ok(known.clone());
    }
    let isl = Isl::new(&model.parameters)?;
    let sink = isl.union([elements(&isl, model, reader, read, Cond::TRUE)?])?;
    let source = |(action, _, pairs): (ActionId, ActionId, Map)| {
        let own = &model.actions[action].counters;
        let readers = model.actions[reader].counters.iter().map(|&counter| primed(counter));
        let both: Vec<_> = own.iter().copied().chain(readers).collect();
        let pieces = || isl.pieces(&pairs.copy()?.wrap()?, &both);
        let last_writes = || isl.cond(pairs.copy()?.domain()?, own);
        Source { action, pieces: pieces(), last_writes: last_writes() }
    };
    let found: Rc<[Source]> =
        flows(&last_writes(&isl, model, read.array, sink, false)?)?.into_iter().map(source).collect();
    model.known_sources.0.borrow_mut().insert(key, found.clone());
    Ok(found)
}
