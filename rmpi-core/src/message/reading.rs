//! When a receiver has the kernel read a message from its sender's private memory, and how two ranks find that it can.
//!
//! That takes three times as long as a copy, so two copies through a ring are quicker, unless the ring is slow: when it
//! is small, or when the cores share no cache and both have other copying to do.
//!
//! A sender introduces itself once, by its process id and a secret that lies in its memory. A peer that can read the
//! secret there says so. That rules out sandboxes, and ids that name another process in the peer's namespace.
#![expect(unsafe_code)]

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use zerocopy::IntoBytes;

use super::engine::Engine;
use super::exchange::{Exchange, Protocol};
use super::frame::Frame;
use crate::ids::Peer;
use crate::os::foreign::{Foreign, admit_siblings};

/// The shortest message that repays the system call.
const SHORTEST: usize = 64 << 10;

static SECRET: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[derive(Clone, Copy, Debug)]
pub(super) struct Introduction {
    pub(super) process: i32,
    pub(super) address: u64,
    pub(super) secret: u64,
}

/// What two ranks know of their access to each other's memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Acquaintance {
    /// The peer's process, if this rank can read it.
    pub(super) process: Option<i32>,
    is_introduced: bool,
    pub(super) is_read_by_peer: bool,
}

impl Exchange {
    /// Whether to let a near `peer` read a message of `len` bytes from private memory.
    pub(super) fn would_be_read(&mut self, peer: Peer, len: usize) -> bool {
        if peer == Engine::running().member().peer() {
            return true;
        }
        if len < SHORTEST || !self.transport.rings.is_slow(peer) {
            return false;
        }
        let known = &mut self.protocol.links[peer.index()].acquaintance;
        if !std::mem::replace(&mut known.is_introduced, true) {
            let address = std::ptr::from_ref::<u64>(&SECRET).expose_provenance() as u64;
            let introduction = Introduction { process: admit_siblings(), address, secret: *SECRET };
            self.protocol.queue_for(peer).control.push_back(Frame::Introduce(introduction));
            return false;
        }
        known.is_read_by_peer
    }
}

impl Protocol {
    pub(super) fn on_introduction(
        &mut self,
        peer: Peer,
        Introduction { process, address, secret }: Introduction,
    ) {
        let mut found = 0u64;
        // SAFETY: the bytes are only read, which no process notices.
        let theirs = unsafe { Foreign::new(process, address as usize, size_of::<u64>()) };
        if theirs.read_all(found.as_mut_bytes()).is_ok() && found == secret {
            let link = self.queue_for(peer);
            link.acquaintance.process = Some(process);
            link.control.push_back(Frame::Readable);
        }
    }

    /// Whether to read a message whose sender would let this rank.
    pub(super) fn would_read(&self) -> bool {
        self.limits.has_small_rings || self.slots.is_offering()
    }
}
