//! The objects behind contexts, for reports that have only an id to go by.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use super::envelope::ContextId;
use crate::ids::Peer;
use crate::job::Lock;
use crate::mutex::lock;

/// A communicator, window or file.
pub(crate) trait Object: Send + Sync {
    /// Such as "window".
    fn noun(&self) -> &'static str;

    /// What the user has named it, which may be nothing.
    fn name(&self) -> String;

    /// The indices of those of its locks that this rank holds.
    fn locks(&self) -> Vec<usize> {
        Vec::new()
    }
}

/// By the id of lane 0. A context that is not here is a communicator's that has no name.
static OBJECTS: Mutex<BTreeMap<u64, Weak<dyn Object>>> = Mutex::new(BTreeMap::new());

fn objects() -> MutexGuard<'static, BTreeMap<u64, Weak<dyn Object>>> {
    lock(&OBJECTS)
}

/// A context's place among the objects, if it has taken one.
#[derive(Default)]
pub(super) struct Registration(OnceLock<ContextId>);

impl Registration {
    pub(super) fn enter(&self, id: ContextId, object: Weak<dyn Object>) {
        objects().insert(self.0.get_or_init(|| id.object()).0, object);
    }
}

impl Drop for Registration {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.0.get() {
            objects().remove(&id.0);
        }
    }
}

/// Words for the object that a context belongs to.
pub(crate) fn title(id: ContextId) -> String {
    let id = id.object();
    let object = objects().get(&id.0).and_then(Weak::upgrade);
    let (noun, name) = object.map_or(("communicator", String::new()), |it| (it.noun(), it.name()));
    match id {
        ContextId::WORLD | ContextId::SELF if name.starts_with("MPI_COMM_") => name,
        _ if name.is_empty() => format!("{noun} {id}"),
        _ => format!("{noun} {:?}", name.chars().take(80).collect::<String>()),
    }
}

/// Words for a peer, which a user would otherwise take for a rank of that context's.
pub(super) fn whom(id: ContextId, peer: Peer) -> String {
    format!("{}rank {peer}", if id.object() == ContextId::WORLD { "" } else { "world " })
}

/// The locks that this rank holds.
pub(super) fn locks() -> Vec<Lock> {
    // Dropping the last handle on one takes the map's lock.
    let all: Vec<(u64, Arc<dyn Object>)> =
        objects().iter().filter_map(|(&id, object)| Some((id, object.upgrade()?))).collect();
    let held = |(id, object): (u64, Arc<dyn Object>)| {
        object.locks().into_iter().map(move |index| Lock { object: id, index })
    };
    all.into_iter().flat_map(held).collect()
}
