//! A lock that costs no atomic read-modify-write while one thread has it to itself.
//!
//! On x86 every such instruction waits for earlier stores, so an ordinary lock would make each send wait
//! for the previous message's cache line. Here the thread that keeps taking the lock becomes its *owner*
//! and enters with a plain store and a load. Any other thread takes a spin lock, the *gate*, and evicts
//! the owner with a heavy fence.
//!
//! Invariants:
//! - **Own flag**: only its thread writes an `Owner`'s `inside`, so an evicted owner that is slow to notice
//!   disturbs nobody.
//! - **Exclusion**: `owner` changes only behind the gate, and whoever passes the gate clears it and waits
//!   until that owner is not inside. So at most one guard exists.
//! - **Kept**: every `Owner` that `owner` has ever pointed to lives as long as the lock.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Arc;

use super::primitive::{AtomicBool, AtomicPtr, AtomicU64, Ordering, membarrier, thread_key, yield_now};

/// A later thread may get the key of one that has ended, and inherits the ownership with it.
type ThreadKey = u64;

struct Owner {
    /// A [`ThreadKey`] that never changes. It is atomic so that loom checks how it is published.
    thread: AtomicU64,
    inside: AtomicBool,
}

/// Who has been passing the gate.
#[derive(Default)]
struct History {
    owners: Vec<Arc<Owner>>,
    last: ThreadKey,
    streak: u32,
}

/// A lock biased towards the thread that has taken it `STREAK` times in a row.
///
/// Waiters yield and never sleep, so hold it briefly and run no user code under it. It is not re-entrant.
pub(crate) struct BiasedLock<T, const STREAK: u32 = 256> {
    owner: AtomicPtr<Owner>,
    value: UnsafeCell<T>,
    gate: AtomicBool,
    history: UnsafeCell<History>,
}

// SAFETY: only a guard reaches the value (Exclusion), and only the holder of the gate the history.
unsafe impl<T: Send, const STREAK: u32> Sync for BiasedLock<T, STREAK> {}

impl<T, const STREAK: u32> BiasedLock<T, STREAK> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            owner: AtomicPtr::new(ptr::null_mut()),
            value: UnsafeCell::new(value),
            gate: AtomicBool::new(false),
            history: UnsafeCell::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| self.guard(self.enter_by_gate()))
    }

    /// Takes the lock if that needs no call, which lets a short caller keep all its values in registers.
    #[inline(always)]
    pub(crate) fn lock_if_owner(&self) -> Option<Guard<'_, T>> {
        self.enter_as_owner().map(|held| self.guard(held))
    }

    #[inline(always)]
    fn guard<'a>(&'a self, held: &'a AtomicBool) -> Guard<'a, T> {
        Guard { value: &self.value, held, _lends: PhantomData }
    }

    #[inline(always)]
    fn enter_as_owner(&self) -> Option<&AtomicBool> {
        // Acquire pairs with the release that installed the owner.
        let pointer = self.owner.load(Ordering::Acquire);
        // SAFETY: null or alive (Kept).
        let owner = unsafe { pointer.as_ref() }?;
        if owner.thread.load(Ordering::Relaxed) != thread_key() || owner.inside.load(Ordering::Relaxed) {
            return None;
        }
        owner.inside.store(true, Ordering::Relaxed);
        // Pairs with the heavy fence of an eviction: it sees us inside, or we see it.
        membarrier::light();
        if self.owner.load(Ordering::Relaxed) == pointer {
            return Some(&owner.inside);
        }
        // Release hands on what our last guard released, as this store hides that one.
        owner.inside.store(false, Ordering::Release);
        None
    }

    /// Returns the flag that the guard must clear.
    #[cold]
    fn enter_by_gate(&self) -> &AtomicBool {
        // Acquire pairs with the release that opened the gate.
        while self.gate.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_err() {
            yield_now();
        }
        // SAFETY: null or alive (Kept).
        if let Some(owner) = unsafe { self.owner.load(Ordering::Relaxed).as_ref() } {
            self.owner.store(ptr::null_mut(), Ordering::Relaxed);
            membarrier::heavy();
            // Acquire pairs with the release of the owner's guard.
            while owner.inside.load(Ordering::Acquire) {
                yield_now();
            }
        }
        // SAFETY: we hold the gate, and do not use the reference after opening it.
        let history = unsafe { &mut *self.history.get() };
        let thread = thread_key();
        history.streak = if history.last == thread { history.streak.saturating_add(1) } else { 1 };
        history.last = thread;
        if history.streak < STREAK {
            return &self.gate;
        }

        let known = history.owners.iter().position(|owner| owner.thread.load(Ordering::Relaxed) == thread);
        let index = known.unwrap_or_else(|| {
            history
                .owners
                .push(Arc::new(Owner { thread: AtomicU64::new(thread), inside: AtomicBool::new(false) }));
            history.owners.len() - 1
        });
        let pointer = Arc::as_ptr(&history.owners[index]);
        // SAFETY: alive (Kept).
        let owner = unsafe { &*pointer };
        assert!(!owner.inside.swap(true, Ordering::Relaxed), "only this thread sets its flag (Own flag)");
        self.owner.store(pointer.cast_mut(), Ordering::Release);
        self.gate.store(false, Ordering::Release);
        &owner.inside
    }
}

impl<T: Default, const STREAK: u32> Default for BiasedLock<T, STREAK> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// Exclusive access to the value of a [`BiasedLock`]. It stays on its thread (Own flag).
pub(crate) struct Guard<'a, T> {
    value: &'a UnsafeCell<T>,
    held: &'a AtomicBool,
    _lends: PhantomData<*mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard (Exclusion).
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard (Exclusion).
        unsafe { &mut *self.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with the acquires in `enter_by_gate`.
        self.held.store(false, Ordering::Release);
    }
}
