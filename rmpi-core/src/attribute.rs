//! Attribute caching: typed values hung on communicators, windows and datatypes, under keys with callbacks.
//!
//! Each value is deleted exactly once: by an overwrite, a delete, the freeing of its host or finalization.
//! A value leaves its store before its callback runs, and no lock is held around a callback or a drop.
//!
//! Invariant **Typed**: only a `Key<H, T>` and its callbacks make the values under its id, so each is a `T`.
#![expect(unsafe_code)]

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use hashbrown::HashMap;

use crate::ensure;
use crate::error::Result;
use crate::mutex::lock;
use crate::sync::biased::BiasedLock;

/// An object that can carry attributes. Clones are handles on the same object.
pub trait Host: Clone + Send + Sync + 'static {
    /// The object's one store.
    fn attributes(&self) -> &Attributes<Self>;

    /// Deletes all attributes, newest first, as freeing the object does.
    ///
    /// # Errors
    /// The first that a delete callback returns. The others still run.
    fn delete_attributes(&self) -> Result<()> {
        let mut outcome = Ok(());
        // A callback may set more.
        while let Some(mut keys) = self.attributes().keys_or_unregister() {
            while let Some(key) = keys.pop() {
                outcome = outcome.and(delete(self, key).map(drop));
            }
        }
        outcome
    }

    /// Gives `duplicate` what the copy callbacks make of this object's attributes.
    ///
    /// # Errors
    /// The first that a callback returns. The other callbacks' copies have then been deleted.
    fn copy_attributes_to(&self, duplicate: &Self) -> Result<()> {
        Copies::of(self).give_to(duplicate)
    }
}

/// The attributes of a duplicate that may not exist yet.
pub(crate) struct Copies<H> {
    made: Vec<(KeyId, Arc<dyn Behaviour<H>>, Value)>,
    outcome: Result<()>,
}

impl<H: Host> Copies<H> {
    /// Runs the copy callbacks, oldest attribute first.
    ///
    /// All run even if one fails, since other ranks' may be waiting for them in a collective.
    #[inline]
    pub(crate) fn of(original: &H) -> Self {
        let mut copies = Self { made: Vec::new(), outcome: Ok(()) };
        let keys = original.attributes().store.lock().keys_by_age();
        copies.made.reserve(keys.len());
        for key in keys {
            let Some(Entry { behaviour, value, .. }) = original.attributes().entry(key) else { continue };
            match behaviour.copy(original, value) {
                Ok(copy) => copies.made.extend(copy.map(|copy| (key, behaviour, copy))),
                Err(error) => copies.outcome = copies.outcome.and(Err(error)),
            }
        }
        copies
    }

    /// Fails if a callback did, after deleting the copies.
    #[inline]
    pub(crate) fn give_to(self, duplicate: &H) -> Result<()> {
        if !self.made.is_empty() {
            duplicate.attributes().store.lock().entries.reserve(self.made.len());
        }
        let give =
            |outcome: Result<()>, (key, behaviour, copy)| outcome.and(set(duplicate, key, behaviour, copy));
        self.made.into_iter().fold(self.outcome, give).inspect_err(|_| drop(duplicate.delete_attributes()))
    }
}

type Value = Arc<dyn Any + Send + Sync>;

/// Decides what a duplicate gets for an attribute: nothing, or this value.
pub type CopyCallback<H, T> = Box<dyn Fn(&H, &T) -> Result<Option<T>> + Send + Sync>;
/// Runs when an attribute goes, before its value is dropped.
pub type DeleteCallback<H, T> = Box<dyn Fn(&H, &T) -> Result<()> + Send + Sync>;

struct Callbacks<H, T> {
    copy: Option<CopyCallback<H, T>>,
    delete: Option<DeleteCallback<H, T>>,
}

/// A key's callbacks, with the type of its values forgotten.
trait Behaviour<H>: Send + Sync {
    fn copy(&self, host: &H, value: Value) -> Result<Option<Value>>;
    fn delete(&self, host: &H, value: Value) -> Result<()>;
}

#[inline]
fn typed<T: Send + Sync + 'static>(value: Value) -> Arc<T> {
    value.downcast().expect("a key stores values of one type")
}

impl<H, T: Send + Sync + 'static> Behaviour<H> for Callbacks<H, T> {
    fn copy(&self, host: &H, value: Value) -> Result<Option<Value>> {
        let Some(copy) = &self.copy else { return Ok(None) };
        Ok(copy(host, &typed(value))?.map(|copy| Arc::new(copy) as Value))
    }

    fn delete(&self, host: &H, value: Value) -> Result<()> {
        self.delete.as_ref().map_or(Ok(()), |delete| delete(host, &typed(value)))
    }
}

/// Never reused, so an attribute that outlives its key cannot be taken for a later key's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct KeyId(u64);

/// Numbers keys, and tells which of two hosts came later.
fn tick() -> u64 {
    static CLOCK: AtomicU64 = AtomicU64::new(0);
    CLOCK.fetch_add(1, Ordering::Relaxed)
}

#[derive(Clone)]
struct Entry<H> {
    value: Value,
    behaviour: Arc<dyn Behaviour<H>>,
    set_at: u64,
}

struct Store<H> {
    entries: HashMap<KeyId, Entry<H>>,
    /// The host's place in [`HOSTS`].
    registration: Option<u64>,
    /// How often an attribute has been set.
    clock: u64,
}

impl<H> Store<H> {
    fn keys_by_age(&self) -> Vec<KeyId> {
        let mut keys: Vec<_> = self.entries.iter().map(|(&key, entry)| (entry.set_at, key)).collect();
        keys.sort_unstable_by_key(|&(set_at, _)| set_at);
        keys.into_iter().map(|(_, key)| key).collect()
    }
}

/// The attributes of one object.
pub struct Attributes<H> {
    store: BiasedLock<Store<H>>,
}

impl<H> Default for Attributes<H> {
    fn default() -> Self {
        Self { store: BiasedLock::new(Store { entries: HashMap::new(), registration: None, clock: 0 }) }
    }
}

impl<H: Host> Attributes<H> {
    fn entry(&self, key: KeyId) -> Option<Entry<H>> {
        self.store.lock().entries.get(&key).cloned()
    }

    /// The keys, oldest attribute first. When there are none, finalization need not visit the host.
    fn keys_or_unregister(&self) -> Option<Vec<KeyId>> {
        let mut store = self.store.lock();
        if !store.entries.is_empty() {
            return Some(store.keys_by_age());
        }
        let registration = store.registration.take()?;
        drop(store);
        let cleanup = hosts().live.remove(&registration);
        drop(cleanup);
        None
    }
}

type Cleanup = Box<dyn FnOnce() -> Result<()> + Send>;

struct Hosts {
    live: BTreeMap<u64, Cleanup>,
    finalized: bool,
}

/// Holds each object that has had an attribute until it is freed, so that even a leaked one's are deleted.
static HOSTS: Mutex<Hosts> = Mutex::new(Hosts { live: BTreeMap::new(), finalized: false });

fn hosts() -> MutexGuard<'static, Hosts> {
    lock(&HOSTS)
}

/// Deletes the attributes of every object, the latest object's first, and lets no more be set.
pub(crate) fn delete_all() -> Result<()> {
    let mut outcome = Ok(());
    loop {
        let mut hosts = hosts();
        let Some((_, cleanup)) = hosts.live.pop_last() else {
            hosts.finalized = true;
            return outcome;
        };
        drop(hosts);
        outcome = outcome.and(cleanup());
    }
}

/// Lets attributes be set again after [`delete_all`].
pub(crate) fn resume() {
    hosts().finalized = false;
}

/// Stores the value unless the key has one. Then it gives that one, and its arguments back.
fn insert<H: Host>(
    host: &H,
    key: KeyId,
    behaviour: Arc<dyn Behaviour<H>>,
    value: Value,
) -> Result<Option<Refused<H>>> {
    let mut store = host.attributes().store.lock();
    if let Some(entry) = store.entries.get(&key) {
        return Ok(Some(Refused { present: entry.value.clone(), behaviour, value }));
    }
    if store.registration.is_none() {
        let (mut hosts, host, now) = (hosts(), host.clone(), tick());
        ensure!(!hosts.finalized, Other, "an attribute cannot be set after MPI has been finalized");
        hosts.live.insert(now, Box::new(move || host.delete_attributes()));
        store.registration = Some(now);
    }
    store.clock += 1;
    let set_at = store.clock;
    store.entries.insert(key, Entry { value, behaviour, set_at });
    Ok(None)
}

struct Refused<H> {
    present: Value,
    behaviour: Arc<dyn Behaviour<H>>,
    value: Value,
}

fn set<H: Host>(host: &H, key: KeyId, mut behaviour: Arc<dyn Behaviour<H>>, mut value: Value) -> Result<()> {
    let mut outcome = Ok(());
    // The callback, or another thread, may have set the key again.
    while let Some(refused) = insert(host, key, behaviour, value)? {
        (behaviour, value) = (refused.behaviour, refused.value);
        drop(refused.present);
        outcome = outcome.and(delete(host, key).map(drop));
    }
    outcome
}

fn delete<H: Host>(host: &H, key: KeyId) -> Result<bool> {
    let entry = host.attributes().store.lock().entries.remove(&key);
    entry.map_or(Ok(false), |Entry { value, behaviour, .. }| behaviour.delete(host, value).map(|()| true))
}

/// A key for values of type `T` on objects of kind `H`. All its calls are local.
///
/// Dropping it leaves its attributes in place, with their callbacks.
#[doc(alias("MPI_Comm_create_keyval", "MPI_Win_create_keyval", "MPI_Type_create_keyval"))]
pub struct Key<H, T> {
    id: KeyId,
    callbacks: Arc<Callbacks<H, T>>,
}

impl<H: Host, T: Send + Sync + 'static> Key<H, T> {
    /// A key that differs from every other. Without a copy callback duplicates do not get its attributes.
    pub fn new(copy: Option<CopyCallback<H, T>>, delete: Option<DeleteCallback<H, T>>) -> Self {
        Self { id: KeyId(tick()), callbacks: Arc::new(Callbacks { copy, delete }) }
    }

    /// The value under this key.
    #[inline]
    pub fn get(&self, host: &H) -> Option<Arc<T>> {
        let value = host.attributes().store.lock().entries.get(&self.id)?.value.clone();
        Some(typed(value))
    }

    /// A copy of the value under this key.
    #[inline]
    pub fn get_copy(&self, host: &H) -> Option<T>
    where
        T: Copy,
    {
        let store = host.attributes().store.lock();
        // SAFETY: Typed. Asking the value for its type would take longer than all the rest.
        Some(unsafe { *Arc::as_ptr(&store.entries.get(&self.id)?.value).cast::<T>() })
    }

    /// Deletes the value under this key, if there is one, and stores a new one.
    ///
    /// # Errors
    /// The delete callback's. The new value is stored all the same.
    #[inline]
    pub fn set(&self, host: &H, mut value: T) -> Result<()> {
        // Without a callback nothing happens between deleting and storing.
        if self.callbacks.delete.is_none() && self.swap(host, &mut value).is_some() {
            return Ok(());
        }
        set(host, self.id, self.callbacks.clone(), Arc::new(value))
    }

    /// Swaps `value` with the one under this key, if there is one that nobody else holds.
    #[inline]
    fn swap(&self, host: &H, value: &mut T) -> Option<()> {
        let Store { entries, clock, .. } = &mut *host.attributes().store.lock();
        let entry = entries.get_mut(&self.id)?;
        let present = std::ptr::from_mut(Arc::get_mut(&mut entry.value)?).cast::<T>();
        // SAFETY: Typed.
        std::mem::swap(unsafe { &mut *present }, value);
        *clock += 1;
        entry.set_at = *clock;
        Some(())
    }

    /// The value under this key, after storing what `make` gives if there is none.
    ///
    /// Of threads that race here one wins, and the others' values are deleted.
    pub fn get_or_insert_with(&self, host: &H, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(value) = self.get(host) {
            return Ok(value);
        }
        let ours = Arc::new(make()?);
        match insert(host, self.id, self.callbacks.clone(), ours.clone())? {
            None => Ok(ours),
            Some(Refused { present, behaviour, value }) => {
                drop(ours);
                behaviour.delete(host, value).map(|()| typed(present))
            }
        }
    }

    /// Deletes the value under this key. Returns whether there was one.
    ///
    /// # Errors
    /// The delete callback's. The value is gone all the same.
    pub fn delete(&self, host: &H) -> Result<bool> {
        delete(host, self.id)
    }
}

impl<H, T> fmt::Debug for Key<H, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key<{}>({})", std::any::type_name::<T>(), self.id.0)
    }
}
