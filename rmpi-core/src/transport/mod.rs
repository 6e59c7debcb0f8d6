//! Frames to a peer: the seam between MPI's protocols and what carries them.
//!
//! A frame is a [`Header`] that the transport does not read and a payload of bounded length. Frames from
//! one peer to another arrive whole and in order. No call blocks. A peer that may be asleep is woken when
//! a frame or room for one arrives. The transport trusts its caller.

mod cluster;
mod shm;

pub(crate) use cluster::{Cluster, Network, News, Payload, Token, Traffic};
pub(crate) use shm::{INLINE, RingArrival, Rings};

use crate::error::Result;
use crate::ids::Peer;
use crate::job::Member;
use crate::stores::Stores;

/// The fixed part of a frame.
pub(crate) type Header = [u64; 3];

/// The way to every peer.
pub(crate) struct Transport {
    /// The way to the peers on this machine. To it, any other has no room and sends nothing.
    pub(crate) rings: Rings,
    cluster: Option<Box<Cluster>>,
}

impl Transport {
    /// Call it once. It is collective if the job spans machines.
    pub(crate) fn open(member: &'static Member) -> Result<Self> {
        Ok(Self { rings: Rings::open(member)?, cluster: Cluster::open(member).map(Box::new) })
    }

    /// The way to other machines, if the job spans several. Without the feature, asking costs nothing.
    #[inline(always)]
    pub(crate) fn cluster(&mut self) -> Option<&mut Cluster> {
        self.cluster.as_deref_mut().filter(|_| cfg!(feature = "system-mpi"))
    }

    /// The way to `peer`, if that is on another machine.
    #[inline(always)]
    pub(crate) fn cluster_to(&mut self, peer: Peer) -> Option<&mut Cluster> {
        self.cluster().filter(|cluster| cluster.reaches(peer))
    }

    /// The longest payload of one frame from this rank.
    pub(crate) fn max_payload(&self) -> usize {
        let far = if self.cluster.is_some() { Cluster::MAX_PAYLOAD } else { usize::MAX };
        self.rings.max_payload().min(far)
    }

    /// Gets the memory that frames of up to `len` bytes to `peer` need.
    #[inline]
    pub(crate) fn prepare(&mut self, peer: Peer, len: usize) -> Result<()> {
        if self.cluster_to(peer).is_some() { Ok(()) } else { self.rings.prepare(peer, len) }
    }

    /// Sends a frame whose `len` bytes of payload `fill` writes. Returns false, and does nothing, if there
    /// is no room now or the peer has not been prepared for that length, or no frame is that long.
    ///
    /// A frame to another machine leaves at the next [`dispatch`](Self::dispatch) at the latest.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        peer: Peer,
        header: Header,
        len: usize,
        fill: impl FnOnce(&mut [u8], Stores),
    ) -> bool {
        match self.cluster_to(peer) {
            Some(cluster) => {
                cluster.add_frame(peer, header, len).map(|payload| fill(payload, Stores::Cached)).is_some()
            }
            None => self.rings.send(peer, header, len, fill),
        }
    }

    /// Has the frames that were sent leave now. Call it before releasing the engine's lock.
    #[inline(always)]
    pub(crate) fn dispatch(&mut self) {
        if let Some(cluster) = self.cluster() {
            cluster.dispatch();
        }
    }

    /// The oldest frame from `peer`, once the rings or the cluster have named that as a source.
    #[inline(always)]
    pub(crate) fn peek(&mut self, peer: Peer) -> Option<Arrival<'_>> {
        if self.cluster().is_some_and(|cluster| cluster.has_frame_from(peer)) {
            return self.cluster().map(Arrival::Far);
        }
        self.rings.peek(peer).map(Arrival::Near)
    }
}

/// A frame that has arrived. Unless it is consumed, it stays the oldest.
pub(crate) enum Arrival<'a> {
    Near(RingArrival<'a>),
    Far(&'a mut Cluster),
}

impl Arrival<'_> {
    #[inline(always)]
    pub(crate) fn contents(&self) -> (&Header, &[u8]) {
        match self {
            Self::Near(arrival) => arrival.contents(),
            Self::Far(cluster) => cluster.oldest_frame(),
        }
    }

    #[inline(always)]
    pub(crate) fn consume(self) {
        match self {
            Self::Near(arrival) => arrival.consume(),
            Self::Far(cluster) => cluster.consume_frame(),
        }
    }
}
