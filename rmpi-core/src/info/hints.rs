//! What any object remembers of its hints, and the keys that all kinds of object know.

use std::sync::{Mutex, MutexGuard};

use super::Info;
use crate::mutex::lock;

/// The hint that lists the kinds of memory that buffers may lie in. Every object reports it.
pub(crate) const MEMORY_KINDS_KEY: &str = "mpi_memory_alloc_kinds";
/// The kinds that rmpi supports.
pub(crate) const MEMORY_KINDS: &str = "mpi,system";
/// The promise that buffers lie only in some of those.
pub(crate) const ASSERTED_KINDS: &str = "mpi_assert_memory_alloc_kinds";

const RESTRICTED_KINDS: [&str; 3] = ["mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared"];

fn is_supported(kind: &str) -> bool {
    MEMORY_KINDS.split(',').chain(RESTRICTED_KINDS).any(|known| known == kind)
}

/// The kinds of memory that a session reports: the usual ones, and those that are `given` and supported.
pub(crate) fn memory_kinds_for(given: &Info) -> String {
    let is_given =
        |kind: &&str| given.list(MEMORY_KINDS_KEY).is_some_and(|mut kinds| kinds.any(|other| other == *kind));
    [MEMORY_KINDS]
        .into_iter()
        .chain(RESTRICTED_KINDS.into_iter().filter(is_given))
        .collect::<Vec<_>>()
        .join(",")
}

/// One object's hints. Those given and those in use are kept apart.
#[derive(Debug, Default)]
pub(crate) struct Hints(Mutex<Record>);

#[derive(Debug, Default)]
struct Record {
    requested: Info,
    /// The requested hints that are in use, and earlier values of keys whose latest was ignored.
    honoured: Info,
}

impl Hints {
    fn lock(&self) -> MutexGuard<'_, Record> {
        lock(&self.0)
    }

    /// Every hint that was given, as it was typed.
    pub(crate) fn requested(&self) -> Info {
        self.lock().requested.clone()
    }

    /// The honoured hints, on top of the object's `defaults`.
    pub(crate) fn in_use(&self, mut defaults: Info) -> Info {
        defaults.set(MEMORY_KINDS_KEY, MEMORY_KINDS);
        defaults.extend(&self.lock().honoured);
        defaults
    }

    /// Whether a Boolean hint is honoured and true.
    pub(crate) fn holds(&self, key: &str) -> bool {
        self.lock().honoured.boolean(key) == Ok(Some(true))
    }

    /// Merges in hints whose values have been checked. `honours` decides on the object's own keys.
    pub(crate) fn record(&self, given: Info, honours: impl Fn(&str) -> bool) {
        let mut honoured = given.clone();
        honoured.retain(|key, _| match key {
            ASSERTED_KINDS => given.list(key).is_some_and(|mut kinds| kinds.all(is_supported)),
            _ => honours(key),
        });
        let mut record = self.lock();
        record.honoured.extend(honoured);
        record.requested.extend(given);
    }
}
