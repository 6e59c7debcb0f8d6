//! All that the engine's lock guards, and one pass of progress over it.

use std::collections::{BTreeMap, VecDeque};

use slab::Slab;

use super::describe::Place;
use super::engine::Engine;
use super::envelope::ContextId;
use super::frame::{Frame, MAX_EAGER};
use super::inbound::{Early, Stream};
use super::joint::Slots;
use super::lull::Hearsay;
use super::operation::{OperationId, Operations};
use super::posted::Posted;
use super::reading::Acquaintance;
use super::unexpected::{EarlyId, Unexpected};
use crate::error::Result;
use crate::ids::Peer;
use crate::per_peer::PerPeer;
use crate::transport::Transport;
use crate::{ensure, error};

/// How much a rank promises to buffer for all its peers together.
const BUFFER_SPACE: usize = 32 << 20;

/// How much one pass copies to or from one peer, so that every call that drives progress is short.
pub(super) const BYTES_PER_PASS: usize = 256 << 10;

/// What buffering a message of `len` bytes counts against the promise, bookkeeping included.
#[inline]
pub(super) fn cost(len: usize) -> usize {
    len + 256
}

/// The sizes at which the protocols change.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Longer messages wait for their receive.
    pub(super) eager: usize,
    pub(super) payload: usize,
    pub(super) has_small_rings: bool,
}

/// The state of the protocols between this rank and one peer.
#[derive(Clone, Default)]
pub(super) struct Link {
    /// What is left of the buffer space that the peer has promised us.
    pub(super) credit: usize,
    /// Credit that is out of use because the rank has finalized.
    pub(super) withheld: usize,
    /// Sends that have not started or, if eager, finished, in the order in which they must match.
    pub(super) ordered: VecDeque<OperationId>,
    /// Accepted sends, and receives that copy for themselves, which later messages may overtake.
    pub(super) bulk: VecDeque<OperationId>,
    /// Frames without payload, which overtake both.
    pub(super) control: VecDeque<Frame>,
    pub(super) in_backlog: bool,
    /// Buffer space that we have freed and not yet announced.
    pub(super) freed: usize,
    /// How much of that is worth announcing.
    pub(super) instalment: usize,
    /// Where the peer's `More` frames go.
    pub(super) stream: Option<Stream>,
    pub(super) acquaintance: Acquaintance,
}

impl Link {
    /// One on which each end promises the other this much buffer space.
    pub(super) fn promising(credit: usize) -> Self {
        Self { credit, instalment: credit / 4, ..Self::default() }
    }
}

/// How far finalization has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// Only the messages of services will start, so other offers are refused.
    Closed,
    /// All ranks have finalized, and those have ended too.
    Over,
}

/// The protocols' state. It is apart from the transport so that it can change while a frame is lent.
pub(super) struct Protocol {
    pub(super) operations: Operations,
    pub(super) posted: Posted,
    pub(super) unexpected: Unexpected,
    pub(super) early: Slab<Early>,
    /// How many messages have been early.
    pub(super) kept: u64,
    /// Where the data of each message that has been put back goes, by its age.
    pub(super) feeds: BTreeMap<u64, Stream>,
    /// Early offers whose senders have paid for buffering them, and their ages.
    pub(super) fetchable: VecDeque<(EarlyId, u64)>,
    pub(super) slots: Slots,
    pub(super) links: PerPeer<Link>,
    /// The peers for which something is queued.
    pub(super) backlog: Vec<Peer>,
    pub(super) limits: Limits,
    pub(super) phase: Phase,
    pub(super) hearsay: Hearsay,
}

impl Protocol {
    /// The link to `peer`, for queueing something on it.
    pub(super) fn queue_for(&mut self, peer: Peer) -> &mut Link {
        let link = &mut self.links[peer.index()];
        if !std::mem::replace(&mut link.in_backlog, true) {
            self.backlog.push(peer);
        }
        link
    }

    #[inline]
    pub(super) fn check_open(&self) -> Result<()> {
        ensure!(self.phase == Phase::Open, Other, "{FINALIZED}");
        Ok(())
    }

    /// Whether sends and receives in `context` can start.
    #[inline]
    pub(super) fn admits(&self, context: ContextId) -> bool {
        self.phase == Phase::Open || self.phase == Phase::Closed && context.is_service()
    }

    #[inline]
    pub(super) fn check_admits(&self, context: ContextId) -> Result<()> {
        if self.admits(context) { Ok(()) } else { self.check_open() }
    }
}

pub(super) const FINALIZED: &str = "MPI has been finalized, so its handles can no longer be used";

/// The error of waiting for a peer that will do nothing more.
pub(super) fn departed(peer: Peer) -> crate::error::Error {
    if peer.index() >= Engine::running().member().size() {
        return crate::job::ended();
    }
    error!(ProcAborted, "this call waits for world rank {peer}, which has finalized")
}

pub(super) struct Exchange {
    pub(super) transport: Transport,
    pub(super) protocol: Protocol,
    /// The tasks that want to be polled.
    pub(super) runnable: VecDeque<OperationId>,
    /// How many tasks are being polled, outside the lock.
    pub(super) running: usize,
    /// Whether an operation has got on without a frame since the last pass, which counts as progress.
    pub(super) advanced: bool,
    /// Where each operation that has a parked future was started, if that is known.
    pub(super) awaited_at: BTreeMap<u32, Place>,
    /// Peers on other machines that have finalized, until the engine notes that.
    pub(super) farewells: Vec<Peer>,
}

impl Exchange {
    pub(super) fn new(transport: Transport, ranks: usize) -> Self {
        let credit = (BUFFER_SPACE / ranks).max(32 << 10);
        let limits = Limits {
            eager: (credit / 4).min(256 << 10).min(MAX_EAGER),
            payload: transport.max_payload(),
            has_small_rings: transport.rings.are_small(),
        };
        let protocol = Protocol {
            operations: Operations::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            early: Slab::new(),
            kept: 0,
            feeds: BTreeMap::new(),
            fetchable: VecDeque::new(),
            slots: Slots::default(),
            links: PerPeer::new(Link::promising(credit)),
            backlog: Vec::new(),
            limits,
            phase: Phase::Open,
            hearsay: Hearsay::default(),
        };
        Self {
            transport,
            protocol,
            runnable: VecDeque::new(),
            running: 0,
            advanced: false,
            awaited_at: BTreeMap::new(),
            farewells: Vec::new(),
        }
    }

    /// Handles frames that have come and sends those that are queued. Returns whether there were any.
    #[inline]
    pub(super) fn pass(&mut self) -> bool {
        let (mut moved, awaited) = (std::mem::take(&mut self.advanced), !self.protocol.posted.is_empty());
        for _ in 0..self.transport.rings.count_sources() {
            let peer = self.transport.rings.next_source();
            moved |= self.drain(peer);
            // What else has come would be buffered, although its receive may be about to start.
            if awaited && self.protocol.posted.is_empty() {
                break;
            }
        }
        (moved | self.pass_far() | self.flush()) || !self.protocol.fetchable.is_empty() && self.fetch_offer()
    }
}
