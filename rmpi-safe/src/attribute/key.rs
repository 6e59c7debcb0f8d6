//! The one key type, for every kind of object.

use std::fmt;
use std::sync::{Arc, OnceLock};

use rmpi_core::attribute::{self, CopyCallback, DeleteCallback};
use typed_builder::TypedBuilder;

use super::{Carrier, Kind};
use crate::error::{AtCaller, On, Result};

/// A key for values of type `T` on objects of the kind `K`. Use it as [`CommKey`](super::CommKey),
/// [`WindowKey`](crate::window::WindowKey) or [`DatatypeKey`](super::DatatypeKey).
///
/// It differs from every other key, past or future. Dropping it leaves its attributes in place, and their
/// callbacks still run.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # fn main() -> Result<()> {
/// let universe = rmpi_safe::initialize().unwrap();
/// let depth = CommKey::<u32>::builder().on_duplicate(|_comm, depth| Ok(Some(depth + 1))).build();
/// depth.set(&universe.world(), 0)?;
/// let copy = universe.world().duplicate();
/// assert_eq!(depth.get_copy(&copy), Some(1));
/// # Ok(()) }
/// ```
#[doc(alias("MPI_Comm_free_keyval", "MPI_Win_free_keyval", "MPI_Type_free_keyval"))]
pub struct Key<K, T>(OnceLock<attribute::Key<K, T>>);

/// What a key does when an object is duplicated or an attribute goes. [`Key::builder`] collects them.
///
/// No lock is held around a callback: it may use any attribute, drop keys and communicate.
#[derive(TypedBuilder)]
#[builder(doc, build_method(into = Key<K, T>, doc = "The key."), field_defaults(default))]
pub struct Callbacks<K: Kind, T: Send + Sync + 'static> {
    /// Decides what a duplicate gets for an attribute of the original: nothing, or this value. Without it a
    /// duplicate gets nothing. An error fails the duplication on this rank.
    #[builder(setter(
        transform = |copy: impl Fn(&K::Handle, &T) -> Result<Option<T>> + Send + Sync + 'static|
            Some(Box::new(move |host: &K, value: &T| copy(&host.handle(), value)) as CopyCallback<K, T>)
    ))]
    on_duplicate: Option<CopyCallback<K, T>>,
    /// Runs when an attribute has left its object, before the value is dropped. An error comes back from the
    /// call that deleted the attribute, and does not save it.
    #[builder(setter(
        transform = |delete: impl Fn(&K::Handle, &T) -> Result<()> + Send + Sync + 'static|
            Some(Box::new(move |host: &K, value: &T| delete(&host.handle(), value)) as DeleteCallback<K, T>)
    ))]
    on_delete: Option<DeleteCallback<K, T>>,
}

impl<K: Kind, T: Send + Sync + 'static> From<Callbacks<K, T>> for Key<K, T> {
    fn from(callbacks: Callbacks<K, T>) -> Self {
        Self(attribute::Key::new(callbacks.on_duplicate, callbacks.on_delete).into())
    }
}

impl<K: Kind, T: Send + Sync + 'static> Key<K, T> {
    /// A key without callbacks, whose attributes duplicates do not get. It can be a `static`.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Starts a key with callbacks.
    pub fn builder() -> CallbacksBuilder<K, T> {
        Callbacks::builder()
    }

    #[inline]
    fn as_core(&self) -> &attribute::Key<K, T> {
        self.0.get_or_init(|| attribute::Key::new(None, None))
    }

    /// The object's value under this key. The `Arc` keeps it alive even if the attribute is deleted meanwhile.
    #[inline]
    #[doc(alias("MPI_Comm_get_attr", "MPI_Win_get_attr", "MPI_Type_get_attr"))]
    pub fn get(&self, object: &(impl Carrier<K> + ?Sized)) -> Option<Arc<T>> {
        self.as_core().get(&object.host())
    }

    /// A copy of the object's value under this key. Unlike [`get`](Self::get) it counts no reference.
    #[inline]
    pub fn get_copy(&self, object: &(impl Carrier<K> + ?Sized)) -> Option<T>
    where
        T: Copy,
    {
        self.as_core().get_copy(&object.host())
    }

    /// Deletes the object's value under this key, if it has one, and stores `value`.
    ///
    /// # Errors
    /// The delete callback's, in which case `value` is stored all the same; or if MPI has been finalized.
    #[track_caller]
    #[doc(alias("MPI_Comm_set_attr", "MPI_Win_set_attr", "MPI_Type_set_attr"))]
    pub fn set(&self, object: &(impl Carrier<K> + ?Sized), value: T) -> Result<()> {
        self.as_core().set(&object.host(), value).on(&*object.host()).at_caller()
    }

    /// The object's value under this key, after storing what `make` gives if it has none.
    ///
    /// `make` may communicate. Of threads that race here one wins, and the others' values are deleted; so if
    /// `make` is collective, order the calls as you would that collective.
    ///
    /// # Errors
    /// `make`'s, in which case nothing is stored, and those of [`set`](Self::set).
    #[inline]
    #[track_caller]
    pub fn get_or_insert_with(
        &self,
        object: &(impl Carrier<K> + ?Sized),
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.as_core().get_or_insert_with(&object.host(), make).on(&*object.host()).at_caller()
    }

    /// Deletes the object's value under this key. Returns whether it had one.
    ///
    /// # Errors
    /// The delete callback's. The value is gone all the same.
    #[track_caller]
    #[doc(alias("MPI_Comm_delete_attr", "MPI_Win_delete_attr", "MPI_Type_delete_attr"))]
    pub fn delete(&self, object: &(impl Carrier<K> + ?Sized)) -> Result<bool> {
        self.as_core().delete(&object.host()).on(&*object.host()).at_caller()
    }
}

impl<K: Kind, T: Send + Sync + 'static> Default for Key<K, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Kind, T: Send + Sync + 'static> fmt::Debug for Key<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_core().fmt(f)
    }
}
