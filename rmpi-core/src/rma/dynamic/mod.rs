//! Regions that a rank attaches to a dynamic window, and how origins find them.
//!
//! Each rank publishes a `directory` of its regions, behind a [`Gate`]. An origin is inside the gate for the whole
//! of an access, and the owner shuts it to detach. So an access that races with a detach either
//! completes first or finds nothing, and a region's memory can be used again at once.
//!
//! A region in shared memory gets addresses that its machine never gives out again, so a stale address, or one of
//! another window or rank there, is in no region. They have the top bit set, which no private memory has.
//!
//! Invariant **Attached**: the memory of an entry in a directory is committed, or offered by an `InPlace`, and no
//! reference to it exists.
#![expect(unsafe_code)]

mod directory;
mod pool;
mod region;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub use self::region::Region;

use self::directory::{Directory, Entry, Slot};
use self::pool::{Block, Chunks, Listing, Pool};
use super::part::Parts;
use super::site::Memory;
use super::view::View;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::mutex::lock;
use crate::os::foreign::Foreign;
use crate::os::memory::{Mapping, shared_struct};
use crate::sync::biased::{BiasedLock, Guard};
use crate::sync::gate::{Gate, Presence, Visit};
use crate::{ensure, error};

shared_struct! {
    struct Whereabouts {
        inside: AtomicU32,
        favourite: AtomicU64,
    }
}

shared_struct! {
    /// What a rank publishes. The directory moves only while its gate is shut.
    pub(super) struct Bulletin {
        presence: Whereabouts,
        gate: AtomicU64,
        /// The block of the directory, or zero.
        table: AtomicU64,
        slots: AtomicU64,
        /// Has the bit of every class in the directory.
        classes: AtomicU64,
        process: AtomicI32,
        listing: Listing,
    }
}

/// The region that this process has accessed last.
struct Recent {
    rank: Rank,
    version: u64,
    start: usize,
    len: usize,
    /// Valid while the rank's gate has that version.
    memory: Memory<'static>,
    /// How many more accesses in a row make it this rank's favourite at the gate.
    countdown: u32,
}

/// The fences of this many accesses cost about as much as the heavy one that detaching a favourite takes.
const STREAK: u32 = 1024;

impl Recent {
    #[inline(always)]
    fn slice(&self, rank: Rank, address: usize, len: usize) -> Option<Memory<'static>> {
        self.memory.slice(address.wrapping_sub(self.start), len).filter(|_| self.rank == rank)
    }
}

/// This rank's account of its own regions.
#[derive(Default)]
struct Ledger {
    regions: BTreeMap<usize, Entry>,
    pool: Pool,
    /// How many more insertions the directory takes. Removed entries still fill slots.
    room: usize,
}

/// A process's side of a dynamic window.
pub(super) struct Attachments {
    /// Its holder is the one thread that uses this rank's presence.
    recent: BiasedLock<Option<Recent>>,
    chunks: Box<[OnceLock<Box<Chunks>>]>,
    ledger: Mutex<Ledger>,
}

/// Keeps a region attached.
pub(super) struct Pin<'a> {
    _visit: Visit<'a>,
    presence: Guard<'a, Option<Recent>>,
}

impl Pin<'_> {
    /// The region's first address and its length.
    pub(super) fn region(&self) -> (usize, usize) {
        self.presence.as_ref().map_or((0, 0), |recent| (recent.start, recent.len))
    }
}

impl Attachments {
    pub(super) fn new(ranks: usize) -> Self {
        let chunks = (0..ranks).map(|_| OnceLock::new()).collect();
        Self { recent: BiasedLock::default(), chunks, ledger: Mutex::default() }
    }

    /// The `len` bytes at `address` of a rank of the window. They may be used until the pin is dropped.
    #[inline(always)]
    pub(super) fn pin<'a>(
        &'a self,
        parts: &'a Parts,
        call: &'static str,
        rank: Rank,
        address: usize,
        len: usize,
    ) -> Result<(Memory<'a>, Pin<'a>)> {
        let mut recent = self.recent.lock();
        if let Some(favourite @ Recent { countdown: 0, version, .. }) = &*recent
            && let Some(memory) = favourite.slice(rank, address, len)
            && let Some(visit) = parts.gate(rank).enter_for_favourite(parts.presence(), *version)
        {
            return Ok((memory, Pin { _visit: visit, presence: recent }));
        }
        let visit = parts.gate(rank).enter(parts.presence());
        let memory = self.recall(parts, &mut recent, &visit, rank, address)?.slice(rank, address, len);
        let memory = memory.ok_or_else(|| past_the_region(call, rank, address, len))?;
        Ok((memory, Pin { _visit: visit, presence: recent }))
    }

    /// The region that `address` lies in, which becomes the recent one.
    #[inline(never)]
    fn recall<'a>(
        &self,
        parts: &Parts,
        recent: &'a mut Option<Recent>,
        visit: &Visit<'_>,
        rank: Rank,
        address: usize,
    ) -> Result<&'a Recent> {
        let known = recent
            .take()
            .filter(|known| known.version == visit.version && known.slice(rank, address, 1).is_some());
        let found = known
            .map_or_else(|| self.look_up(parts, rank, visit.version, address), |known| Ok(Some(known)))?;
        let found = recent.insert(found.ok_or_else(|| in_no_region(rank, address))?);
        if found.countdown == 1 {
            parts.presence().name_favourite(found.start as u64);
        }
        found.countdown = found.countdown.saturating_sub(1);
        Ok(found)
    }

    /// The caller is inside the rank's gate.
    fn look_up(&self, parts: &Parts, rank: Rank, version: u64, address: usize) -> Result<Option<Recent>> {
        let classes = parts.bulletin(rank).classes.load(Relaxed);
        let found = self.directory(parts, rank)?.and_then(|directory| directory.find(classes, address));
        let Some(entry) = found else { return Ok(None) };
        // SAFETY: Attached, for as long as `Recent` says. The chunks live as long as it does.
        let memory = unsafe {
            match entry.block {
                Some(block) => {
                    let (mapping, offset) = self.find(parts, rank, block)?;
                    Memory::Mapped(View::new(mapping.bytes(offset, entry.len), entry.len))
                }
                None => Memory::Foreign(Foreign::new(
                    parts.bulletin(rank).process.load(Relaxed),
                    entry.start,
                    entry.len,
                )),
            }
        };
        Ok(Some(Recent { rank, version, start: entry.start, len: entry.len, memory, countdown: STREAK }))
    }

    fn chunks(&self, rank: Rank) -> &Chunks {
        self.chunks[rank.index()].get_or_init(Box::default)
    }

    fn find(&self, parts: &Parts, rank: Rank, block: Block) -> Result<(&Mapping, usize)> {
        self.chunks(rank).find(parts.context().engine().member(), &parts.bulletin(rank).listing, block)
    }

    fn directory(&self, parts: &Parts, rank: Rank) -> Result<Option<Directory<'_>>> {
        let (block, slots) = parts.bulletin(rank).table();
        block.map(|block| self.table_at(parts, rank, block, slots)).transpose()
    }

    fn table_at(&self, parts: &Parts, rank: Rank, block: Block, slots: usize) -> Result<Directory<'_>> {
        self.find(parts, rank, block).map(|(mapping, offset)| Directory(mapping.slice(offset, slots)))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    fn take_block(&self, parts: &Parts, ledger: &mut Ledger, len: usize) -> Result<Block> {
        let (member, own) = (parts.context().engine().member(), parts.rank());
        ledger.pool.take(member, &parts.bulletin(own).listing, self.chunks(own), len)
    }

    /// A block of this rank's that is in no directory, or that only views are made of.
    fn own_view(&self, parts: &Parts, block: Block, len: usize) -> View<'_> {
        let (mapping, offset) = self.find(parts, parts.rank(), block).expect("a rank has its own chunks");
        // SAFETY: the block has been taken for that length, and the pool lends no references to regions.
        unsafe { View::new(mapping.bytes(offset, len), len) }
    }

    fn insert(&self, parts: &Parts, entry: Entry) -> Result<()> {
        let (mut ledger, own, Entry { start, len, .. }) = (self.ledger(), parts.rank(), entry);
        let before = ledger.regions.range(..start.saturating_add(len)).next_back();
        let overlaps = before.is_some_and(|(_, other)| other.start + other.len > start);
        ensure!(!overlaps, RmaAttach, "{len} bytes at address {start:#x} overlap a region that is attached");
        if ledger.room == 0 {
            self.rebuild(parts, &mut ledger)?;
        }
        let directory = self.directory(parts, own)?.expect("a directory with room exists");
        parts.bulletin(own).classes.fetch_or(entry.class_bit(), Relaxed);
        directory.insert(entry);
        ledger.room -= 1;
        ledger.regions.insert(start, entry);
        Ok(())
    }

    /// Replaces the directory with one that is at most a quarter full.
    fn rebuild(&self, parts: &Parts, ledger: &mut Ledger) -> Result<()> {
        let (own, slots) = (parts.rank(), (4 * ledger.regions.len()).max(128).next_power_of_two());
        let block = self.take_block(parts, ledger, slots * size_of::<Slot>())?;
        let directory = self.table_at(parts, own, block, slots)?;
        directory.clear();
        ledger.regions.values().for_each(|&entry| directory.insert(entry));
        let classes = ledger.regions.values().fold(0, |classes, entry| classes | entry.class_bit());
        let (old, old_slots) = parts.bulletin(own).table();
        parts.behind_gate(None, |bulletin| {
            bulletin.table.store(block.0 as u64, Relaxed);
            bulletin.slots.store(slots as u64, Relaxed);
            bulletin.classes.store(classes, Relaxed);
        });
        if let Some(old) = old {
            ledger.pool.give(self.chunks(own), old, old_slots * size_of::<Slot>());
        }
        ledger.room = slots / 2 - ledger.regions.len();
        Ok(())
    }

    fn remove(&self, parts: &Parts, entry: Entry) {
        let mut ledger = self.ledger();
        if ledger.regions.remove(&entry.start).is_some() {
            let directory =
                self.directory(parts, parts.rank()).ok().flatten().expect("an entry has a directory");
            parts.behind_gate(Some(entry), |_| directory.remove(entry));
        }
    }
}

impl Bulletin {
    #[inline]
    fn presence(&self) -> Presence<'_> {
        Presence { inside: &self.presence.inside, favourite: &self.presence.favourite }
    }

    fn table(&self) -> (Option<Block>, usize) {
        let block = self.table.load(Relaxed) as usize;
        ((block != 0).then_some(Block(block)), self.slots.load(Relaxed) as usize)
    }
}

impl Parts {
    #[inline]
    fn bulletin(&self, rank: Rank) -> &Bulletin {
        self[rank.index()].bulletin()
    }

    #[inline]
    fn gate(&self, rank: Rank) -> Gate<'_> {
        Gate { word: &self.bulletin(rank).gate, name: rank.index() as u32 + 1 }
    }

    #[inline]
    fn presence(&self) -> Presence<'_> {
        self.own().bulletin().presence()
    }

    /// Changes this rank's bulletin or directory, and perhaps ends all access to a region. The caller holds the ledger.
    fn behind_gate(&self, removed: Option<Entry>, change: impl FnOnce(&Bulletin)) {
        let (presences, own) = (self.near().map(|(_, part)| part.bulletin().presence()), self.rank());
        self.gate(own)
            .shut(presences, removed.map(|entry| entry.start as u64), || change(self.bulletin(own)));
    }

    /// Makes sure that no origin goes on to join a chunk, as this rank is about to let go of them.
    pub(super) fn withdraw_regions(&self) {
        self.behind_gate(None, |bulletin| bulletin.table.store(0, Relaxed));
    }
}

#[cold]
pub(super) fn in_no_region(rank: Rank, address: usize) -> Error {
    error!(RmaRange, "address {address:#x} is in no attached region on rank {rank}")
}

#[cold]
pub(super) fn past_the_region(call: &'static str, rank: Rank, address: usize, len: usize) -> Error {
    error!(
        RmaRange,
        "{call} of {len} bytes at address {address:#x} runs past the end of its attached region on rank {rank}"
    )
}
