//! A rank's side of the job.

use std::sync::atomic::Ordering;

use super::HEAP_OFFSET;
use super::roster::Roster;
use crate::error::Result;
use crate::ids::Peer;
use crate::os::memory::{SharedFile, page_size};
use crate::sync::doorbell::Doorbell;

/// This process's membership of its job.
#[derive(Debug)]
pub(crate) struct Member {
    roster: Roster,
    peer: Peer,
    crowded: bool,
}

impl Member {
    /// Joins the job that started this process, or makes a job of one rank.
    pub(crate) fn join() -> Result<Self> {
        Ok(Self { roster: Roster::create(1)?, peer: Peer(0), crowded: false })
    }

    #[inline]
    pub(crate) fn peer(&self) -> Peer {
        self.peer
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.roster.size
    }

    pub(crate) fn file(&self) -> &SharedFile {
        &self.roster.file
    }

    /// The page-aligned offset of `len` bytes of the file that nobody else has been or will be given.
    pub(crate) fn reserve(&self, len: u64) -> u64 {
        let len = len.next_multiple_of(page_size() as u64);
        HEAP_OFFSET + self.roster.header().heap_used.fetch_add(len, Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn doorbell(&self, peer: Peer) -> Doorbell<'_> {
        Doorbell(&self.roster.seats()[peer.index()].doorbell)
    }

    /// Whether the ranks outnumber the cores that the job may use.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.crowded
    }

    /// Tells everybody that this rank will communicate no more.
    pub(crate) fn finalize(&self) {
        if self.roster.seats()[self.peer.index()].state.swap(1, Ordering::Release) == 0 {
            self.roster.header().finalized.fetch_add(1, Ordering::Release);
        }
        self.roster.seats().iter().for_each(|seat| Doorbell(&seat.doorbell).ring());
    }

    /// If so, all that `peer` wrote before it finalized is visible.
    pub(crate) fn has_finalized(&self, peer: Peer) -> bool {
        self.roster.seats()[peer.index()].state.load(Ordering::Acquire) == 1
    }

    pub(crate) fn all_finalized(&self) -> bool {
        self.roster.header().finalized.load(Ordering::Acquire) as usize == self.size()
    }

    /// Ends the whole job with the status `code`.
    pub(crate) fn abort(&self, code: i32) -> ! {
        std::process::exit(code)
    }
}
