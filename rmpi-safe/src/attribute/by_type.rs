//! rsmpi's attributes, whose key is their type.
//!
//! `get_attr` lends a plain reference, while another handle on the same communicator may replace the value.
//!
//! Invariant **Pinned**: a value that has been lent stays in the lending handle's [`Pins`] until that handle is
//! borrowed mutably or dropped.
#![expect(unsafe_code)]

use std::any::{Any, type_name};
use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::CommKey;
use crate::error::OrPanic;
use crate::raw::AsRaw;
use crate::topology::Communicator;

type AnyKey = &'static (dyn Any + Send + Sync);

/// The [`CommKey`] of each type that has been used. An [`AttributeKey`] is an index into this.
static KEYS: RwLock<Vec<AnyKey>> = RwLock::new(Vec::new());

/// A type of which a communicator can carry one value. [`CommKey`] does the same with callbacks, and with any
/// number of keys for a type.
pub trait CommAttribute: Clone + Send + Sync + 'static {
    /// Whether a duplicate of the communicator gets a clone of the value.
    const CLONE_ON_DUP: bool = false;

    /// The key under which values of this type are stored.
    fn get_key() -> AttributeKey {
        let find = |keys: &[AnyKey]| keys.iter().position(|&key| key.is::<CommKey<Self>>());
        let known = find(&KEYS.read().unwrap_or_else(PoisonError::into_inner));
        let index = known.unwrap_or_else(|| {
            let mut keys = KEYS.write().unwrap_or_else(PoisonError::into_inner);
            find(&keys).unwrap_or_else(|| {
                let key = CommKey::<Self>::builder()
                    .on_duplicate(|_, value| Ok(Self::CLONE_ON_DUP.then(|| value.clone())));
                keys.push(Box::leak(Box::new(key.build())));
                keys.len() - 1
            })
        });
        AttributeKey(index as c_int)
    }
}

/// The number of a [`CommAttribute`] type's key, in this process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeKey(c_int);

impl AttributeKey {
    /// The key with the number `k`.
    ///
    /// # Safety
    /// Nothing is required: the call is `unsafe` only because rsmpi's is. Using a number that is not the key of
    /// the attribute's type panics.
    pub unsafe fn new_unchecked(k: c_int) -> Self {
        Self(k)
    }
}

// SAFETY: keys are never freed.
unsafe impl AsRaw for AttributeKey {
    type Raw = c_int;

    fn as_raw(&self) -> c_int {
        self.0
    }
}

#[track_caller]
fn key_of<A: CommAttribute>() -> &'static CommKey<A> {
    let AttributeKey(number) = A::get_key();
    let key = KEYS.read().unwrap_or_else(PoisonError::into_inner).get(number as usize).copied();
    let Some(key) = key.and_then(|key| key.downcast_ref()) else {
        panic!("{number} is not the key of the attribute type {}", type_name::<A>())
    };
    key
}

/// The values that one communicator handle has lent.
#[derive(Default)]
pub(crate) struct Pins(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Pins {
    fn lend<A: Send + Sync + 'static>(&self, value: Arc<A>) -> &A {
        let address = Arc::as_ptr(&value);
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !pins.iter().rev().any(|pin| std::ptr::addr_eq(Arc::as_ptr(pin), address)) {
            pins.push(value);
        }
        // SAFETY: the list holds the value for as long as `self` is borrowed (Pinned).
        unsafe { &*address }
    }
}

/// The calls of every communicator that `dyn Communicator` could not have.
pub trait AnyCommunicator: Communicator {
    /// The communicator's value of type `A`.
    ///
    /// If the value is replaced or deleted through another handle, it is dropped only when this handle is dropped
    /// or sets an attribute.
    #[doc(alias = "MPI_Comm_get_attr")]
    fn get_attr<A: CommAttribute>(&self) -> Option<&A>;

    /// Gives the communicator a value of type `A`, in place of the one that it had.
    ///
    /// # Panics
    /// If MPI has been finalized.
    #[doc(alias = "MPI_Comm_set_attr")]
    fn set_attr<A: CommAttribute>(&mut self, val: A);
}

impl<C: Communicator + ?Sized> AnyCommunicator for C {
    #[track_caller]
    fn get_attr<A: CommAttribute>(&self) -> Option<&A> {
        Some(self.as_handle().pins().lend(key_of::<A>().get(self)?))
    }

    #[track_caller]
    fn set_attr<A: CommAttribute>(&mut self, val: A) {
        self.unpin();
        key_of::<A>().set(self, val).or_panic();
    }
}
