//! One rank's part of a window, as this process reaches it: its memory, and the shared words that govern it.
//!
//! Invariant **Leased**: what a [`Part`] refers to lies in leases that the last clone of its [`Parts`] drops, and no
//! accessor lets a reference outlive the part.
#![expect(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use zerocopy::FromZeros;

use super::dynamic::Bulletin;
use super::offer::Berth;
use super::site::{Memory, Site};
use super::spare::Recycled;
use super::stripes::{Stripe, Stripes};
use super::view::View;
use crate::heap::Lease;
use crate::ids::Rank;
use crate::message::Context;
use crate::os::foreign::Foreign;
use crate::os::memory::{Mapping, shared_struct};
use crate::sync::lock_word::{LockKind, LockWord};

shared_struct! {
    /// What every origin reads and its owner seldom writes.
    pub(super) struct Notices {
        /// How many of the owner's calls wait for an accumulate.
        pub(super) listeners: AtomicU32,
        /// Counts the accumulates that have found a listener.
        pub(super) changes: AtomicU32,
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

/// Stands in for the words of parts on other nodes. Nothing writes it.
static NO_HEAD: LazyLock<Head> = LazyLock::new(Head::new_zeroed);

/// How many posts and how many completes one rank has addressed to another. Only one process writes them. They lie in
/// different cache lines, so that it can take one back while the other is awaited.
pub(super) type Signals<'a> = [&'a AtomicU32; 2];

/// The bytes that a rank's counts of one signal take.
fn signals_len(ranks: usize) -> usize {
    (ranks * size_of::<AtomicU32>()).next_multiple_of(align_of::<Head>())
}

/// What this process may do to a part now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Reach {
    /// Nothing.
    Closed,
    /// Nothing yet: an epoch is being opened.
    Wanted,
    /// Access it, because its owner takes part in the epoch, or holds its lock for this process on another node.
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
    /// In a vector for which this is the token, at this address. A mapping comes with that of another rank.
    Adopted(Lease, NonNull<u8>, Option<Mapping>),
    /// In this process's private memory.
    Private(NonNull<u8>),
    /// In another's.
    Foreign(Foreign),
}

/// What a part is made from.
pub(super) struct Blueprint {
    /// Absent if it is on another node.
    pub(super) home: Option<(Berth, Location)>,
    pub(super) no_locks: bool,
    pub(super) size: usize,
    pub(super) unit: usize,
}

pub(super) struct Part {
    reach: AtomicU8,
    /// Whether it is on another node. Then only its size and unit are known here.
    pub(super) is_far: bool,
    /// Whether the owner has promised that nobody locks the part.
    pub(super) no_locks: AtomicBool,
    /// Empty if the part is foreign or far.
    mapped: View<'static>,
    pub(super) unit: usize,
    stripes: Stripes<'static>,
    head: &'static Head,
    heard: Signals<'static>,
    told: Signals<'static>,
    /// A private copy of this rank's signals to the part's owner. Reading the shared ones would fetch their line back.
    pub(super) signalled: [AtomicU32; 2],
    foreign: Option<Box<Foreign>>,
    pub(super) size: usize,
}

impl Part {
    /// The bytes that the shared words of a part take.
    pub(super) fn head_len(stripes: usize, ranks: usize) -> usize {
        size_of::<Head>() + stripes * size_of::<Stripe>() + 2 * signals_len(ranks)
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

    /// `len` bytes at `position`, if they are all inside and on this node.
    #[inline]
    pub(super) fn site(&self, position: usize, len: usize) -> Option<Site<'_>> {
        let memory = self.foreign.as_deref().copied().map_or(Memory::Mapped(self.mapped), Memory::Foreign);
        Site { memory, part: self, position: 0 }.slice(position, len)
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

    /// The owner's signals to this rank. Those from another node are written by this rank's porter.
    #[inline]
    pub(super) fn heard(&self) -> &Signals<'_> {
        &self.heard
    }

    /// This rank's signals to the owner, if that is on this node.
    #[inline]
    pub(super) fn told(&self) -> &Signals<'_> {
        &self.told
    }
}

/// All parts of a window, by rank. Clones are the same parts.
#[derive(Clone)]
pub(super) struct Parts {
    parts: Arc<[Part]>,
    rank: Rank,
    holdings: Arc<Holdings>,
}

struct Holdings {
    /// The window's, for waiting and waking.
    context: Context,
    /// The leases of buffers that the window lies over, and whether each is this rank's.
    borrowed: Vec<(Lease, bool)>,
    _vectors: Vec<Mapping>,
    lease: Recycled,
}

impl Parts {
    /// # Safety
    /// The blueprints describe what all ranks of the node have agreed on and committed, and the parts' bytes are used
    /// only as the protocol in the parent module allows. A private location stays valid until the window is freed.
    pub(super) unsafe fn new(
        context: Context,
        lease: Arc<Lease>,
        stripe_width: usize,
        blueprints: Vec<Blueprint>,
    ) -> Self {
        let (ranks, own, mut borrowed) = (blueprints.len(), context.rank().index(), Vec::new());
        let ((mapping, start), mut vectors) = (lease.mapping(), Vec::new());
        let words = |Berth { head, stripes, .. }| {
            let locks = mapping.slice::<Stripe>(start + head + size_of::<Head>(), stripes);
            let first = start + head + size_of::<Head>() + size_of_val(locks);
            let signals = [first, first + signals_len(ranks)].map(|at| mapping.slice::<AtomicU32>(at, ranks));
            (mapping.get::<Head>(start + head), locks, signals)
        };
        let (_, _, ours) = words(blueprints[own].home.as_ref().expect("a rank is on its own node").0);
        let build = |(index, Blueprint { home, no_locks, size, unit })| {
            let ((berth, location), mut foreign) = (home.unzip(), None);
            let base = location.and_then(|location| match location {
                Location::Within(offset) => Some(mapping.bytes(start + offset, size)),
                Location::Leased(lease, offset) => {
                    let (mapping, start) = lease.mapping();
                    let base = mapping.bytes(start + offset, size);
                    borrowed.push((lease, index == own));
                    Some(base)
                }
                Location::Adopted(token, base, mapping) => {
                    borrowed.push((token, index == own));
                    vectors.extend(mapping);
                    Some(base)
                }
                Location::Private(base) => Some(base),
                Location::Foreign(memory) => {
                    foreign = Some(Box::new(memory));
                    None
                }
            });
            let told: Signals<'_> = ours.map(|counts| &counts[index]);
            let (head, locks, heard) = match berth.map(words) {
                Some((head, locks, signals)) => (head, locks, signals.map(|counts| &counts[own])),
                None => (&*NO_HEAD, &[][..], told),
            };
            // SAFETY: Leased, and the caller's promise.
            unsafe {
                Part {
                    reach: AtomicU8::new(Reach::Closed as u8),
                    is_far: berth.is_none(),
                    no_locks: AtomicBool::new(no_locks),
                    mapped: base.map_or(View::EMPTY, |base| View::new(base, size)),
                    unit,
                    stripes: Stripes::new(NonNull::from(locks).as_ref(), stripe_width),
                    head: NonNull::from(head).as_ref(),
                    heard: heard.map(|count| NonNull::from(count).as_ref()),
                    told: told.map(|count| NonNull::from(count).as_ref()),
                    signalled: Default::default(),
                    foreign,
                    size,
                }
            }
        };
        let parts = blueprints.into_iter().enumerate().map(build).collect();
        Self {
            parts,
            rank: context.rank(),
            holdings: Arc::new(Holdings {
                context,
                borrowed,
                _vectors: vectors,
                lease: Recycled::new(lease),
            }),
        }
    }

    /// This process's rank.
    #[inline(always)]
    pub(super) fn rank(&self) -> Rank {
        self.rank
    }

    #[inline(always)]
    pub(super) fn own(&self) -> &Part {
        &self[self.rank.index()]
    }

    /// Those on this node.
    pub(super) fn near(&self) -> impl Iterator<Item = (Rank, &Part)> + Clone {
        self.iter().enumerate().filter(|(_, part)| !part.is_far).map(|(index, part)| (Rank::at(index), part))
    }

    pub(super) fn lease(&self) -> &Recycled {
        &self.holdings.lease
    }

    pub(super) fn context(&self) -> &Context {
        &self.holdings.context
    }

    /// Gives this rank's buffer, or those of the others, back to the owner. Its part may not be accessed afterwards.
    pub(super) fn release_buffers(&self, own: bool) {
        self.holdings
            .borrowed
            .iter()
            .filter(|(_, is_own)| *is_own == own)
            .for_each(|(lease, _)| lease.release());
    }
}

impl Deref for Parts {
    type Target = [Part];

    #[inline(always)]
    fn deref(&self) -> &[Part] {
        &self.parts
    }
}
