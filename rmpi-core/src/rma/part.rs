//! One rank's part of a window, as this process reaches it: its memory, and the shared words that govern it.
//!
//! Invariant **Leased**: what a [`Part`] refers to lies in leases that its [`Parts`] drops after it, and no
//! accessor lets a reference outlive the part.
#![expect(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use super::dynamic::Bulletin;
use super::site::Memory;
use super::spare::Recycled;
use super::stripes::{Stripe, Stripes};
use super::view::View;
use crate::heap::Lease;
use crate::os::foreign::Foreign;
use crate::os::memory::shared_struct;
use crate::sync::lock_word::{LockKind, LockWord};

shared_struct! {
    /// What every origin reads and its owner seldom writes.
    pub(super) struct Notices {
        /// How many of the owner's calls wait for an accumulate.
        pub(super) listeners: AtomicU32,
        /// Counts the accumulates that have found a listener.
        pub(super) changes: AtomicU32,
        /// Whether the owner has promised that nobody locks the part.
        pub(super) no_locks: AtomicU32,
    }
}

shared_struct! {
    struct Lock {
        word: [AtomicU32; 2],
    }
}

shared_struct! {
    struct Head {
        lock: Lock,
        notices: Notices,
        bulletin: Bulletin,
    }
}

/// How many posts and how many completes a part's owner has addressed to one rank. Only the owner writes them.
pub(super) type Signals = [AtomicU32; 2];

/// What this process may do to a part now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Reach {
    /// Nothing.
    Closed,
    /// Nothing yet: an epoch is being opened.
    Wanted,
    /// Access it, because its owner takes part in the epoch.
    Active,
    /// Access it, under a shared lock.
    Shared,
    /// Access it, under the exclusive lock.
    Exclusive,
}

impl Reach {
    #[inline]
    pub(super) fn of(kind: LockKind) -> Self {
        if kind == LockKind::Shared { Self::Shared } else { Self::Exclusive }
    }
}

/// Where a part's bytes are.
pub(super) enum Location {
    /// At this offset of the window's own lease.
    Within(usize),
    /// At this offset of another.
    Leased(Lease, usize),
    /// In this process's private memory.
    Private(NonNull<u8>),
    /// In another's.
    Foreign(Foreign),
}

/// What a part is made from.
pub(super) struct Blueprint {
    /// The offset of its shared words in the window's lease.
    pub(super) head: usize,
    pub(super) stripes: usize,
    pub(super) location: Location,
    pub(super) size: usize,
    pub(super) unit: usize,
}

pub(super) struct Part {
    reach: AtomicU8,
    /// Empty if the part is foreign.
    mapped: View<'static>,
    pub(super) unit: usize,
    stripes: Stripes<'static>,
    head: &'static Head,
    signals: &'static [Signals],
    /// A private copy of this rank's signals to the part's owner. Reading the shared ones would fetch their line back.
    pub(super) signalled: Signals,
    foreign: Option<Foreign>,
    pub(super) size: usize,
}

impl Part {
    /// The bytes that the shared words of a part take.
    pub(super) fn head_len(stripes: usize, ranks: usize) -> usize {
        let signals = (ranks * size_of::<Signals>()).next_multiple_of(align_of::<Head>());
        size_of::<Head>() + stripes * size_of::<Stripe>() + signals
    }

    /// Whether this process may access the part.
    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        // Acquire pairs with the release in `try_reach`, by a thread that has taken the lock for all.
        self.reach.load(Ordering::Acquire) >= Reach::Active as u8
    }

    #[inline]
    pub(super) fn is(&self, reach: Reach) -> bool {
        self.reach.load(Ordering::Relaxed) == reach as u8
    }

    /// For whoever alone decides on the part now.
    #[inline]
    pub(super) fn set_reach(&self, reach: Reach) {
        self.reach.store(reach as u8, Ordering::Release);
    }

    /// Changes the reach from `Closed`, unless another thread has.
    pub(super) fn try_reach(&self, reach: Reach) -> bool {
        self.reach
            .compare_exchange(Reach::Closed as u8, reach as u8, Ordering::Release, Ordering::Relaxed)
            .is_ok()
    }

    /// Its bytes, if they are in this address space.
    #[inline(always)]
    pub(super) fn mapped(&self) -> View<'_> {
        self.mapped
    }

    pub(super) fn memory(&self) -> Memory<'_> {
        self.foreign.map_or(Memory::Mapped(self.mapped), Memory::Foreign)
    }

    #[inline(always)]
    pub(super) fn stripes(&self) -> &Stripes<'_> {
        &self.stripes
    }

    #[inline]
    pub(super) fn lock_word(&self) -> LockWord<'_> {
        LockWord::new(&self.head.lock.word)
    }

    #[inline(always)]
    pub(super) fn notices(&self) -> &Notices {
        &self.head.notices
    }

    #[inline]
    pub(super) fn bulletin(&self) -> &Bulletin {
        &self.head.bulletin
    }

    /// By the rank that they are addressed to.
    #[inline]
    pub(super) fn signals(&self) -> &[Signals] {
        self.signals
    }
}

/// All parts of a window, by rank.
pub(super) struct Parts {
    parts: Box<[Part]>,
    /// The leases of buffers that the window lies over.
    borrowed: Vec<Lease>,
    _own: Recycled,
}

impl Parts {
    /// # Safety
    /// The blueprints describe what all ranks have agreed on and committed, and the parts' bytes are used only
    /// as the protocol in the parent module allows. A private location stays valid until the window is freed.
    pub(super) unsafe fn new(own: Arc<Lease>, stripe_width: usize, blueprints: Vec<Blueprint>) -> Self {
        let (ranks, mut borrowed) = (blueprints.len(), Vec::new());
        let (mapping, start) = own.mapping();
        let build = |Blueprint { head, stripes, location, size, unit }| {
            let (head, mut foreign) = (start + head, None);
            let base = match location {
                Location::Within(offset) => Some(mapping.bytes(start + offset, size)),
                Location::Leased(lease, offset) => {
                    let (mapping, start) = lease.mapping();
                    let base = mapping.bytes(start + offset, size);
                    borrowed.push(lease);
                    Some(base)
                }
                Location::Private(base) => Some(base),
                Location::Foreign(memory) => {
                    foreign = Some(memory);
                    None
                }
            };
            let locks = mapping.slice::<Stripe>(head + size_of::<Head>(), stripes);
            let signals = mapping.slice::<Signals>(head + size_of::<Head>() + size_of_val(locks), ranks);
            // SAFETY: Leased, and the caller's promise.
            unsafe {
                Part {
                    reach: AtomicU8::new(Reach::Closed as u8),
                    mapped: base.map_or(View::EMPTY, |base| View::new(base, size)),
                    unit,
                    stripes: Stripes::new(NonNull::from(locks).as_ref(), stripe_width),
                    head: NonNull::from(mapping.get::<Head>(head)).as_ref(),
                    signals: NonNull::from(signals).as_ref(),
                    signalled: Signals::default(),
                    foreign,
                    size,
                }
            }
        };
        Self { parts: blueprints.into_iter().map(build).collect(), borrowed, _own: Recycled(own) }
    }

    /// Gives buffers back to their owners. No part may be opened afterwards.
    pub(super) fn release_buffers(&self) {
        self.borrowed.iter().for_each(Lease::release);
    }
}

impl Deref for Parts {
    type Target = [Part];

    #[inline(always)]
    fn deref(&self) -> &[Part] {
        &self.parts
    }
}
