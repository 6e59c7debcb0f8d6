//! What the protocols add for peers on other machines: their part of a pass, and messages from buffer to buffer.
//!
//! An offer says if its data is contiguous, and the answer says so too if the receive's buffer is. Then both ranks
//! lend their buffers to the system MPI in place of `Data` frames. Answers are sent and served in order, so the two
//! sides of each transfer pair up.
//!
//! Invariant **On the wire**: an operation whose buffer is lent is finished only by the report of its transfer, and
//! does not let go of the buffer before. That report needs no call from the peer's program, as its courier is enough.
#![expect(unsafe_code)]

use std::future::poll_fn;
use std::pin::pin;

use super::context::Context;
use super::courier::Courier;
use super::engine::Engine;
use super::envelope::Envelope;
use super::exchange::{Exchange, cost};
use super::frame::Frame;
use super::operation::{OperationId, Work};
use super::outbound::ONE_FRAME;
use super::status::Status;
use crate::datatype::{Buffer, BufferMut};
use crate::ids::{Peer, Rank, Tag};
use crate::transport::{Cluster, News, Payload, Token};

/// These take about as long as a turn of another rank's on the core would.
const INSISTENT_POLLS: u32 = 4;

/// Sends contiguous `data` of the send `id`, which is on the wire from now on.
pub(super) fn lend_data(cluster: &mut Cluster, peer: Peer, id: OperationId, data: Buffer<'_>) {
    assert!(data.layout().is_dense());
    // SAFETY: a dense buffer is its packed bytes; On the wire.
    let payload = unsafe { Payload::outgoing(data.as_ptr(), data.len()) };
    cluster.transfer(peer, payload, Token(id.0));
}

/// Receives `len` bytes into the plain `buffer` of the receive `id`, which is on the wire from now on.
pub(super) fn lend_room(
    cluster: &mut Cluster,
    peer: Peer,
    id: OperationId,
    mut buffer: BufferMut<'_>,
    len: usize,
) {
    assert!(buffer.layout().is_plain() && len <= buffer.len());
    // SAFETY: a plain buffer is contiguous and takes any bytes; On the wire.
    let payload = unsafe { Payload::incoming(buffer.as_mut_ptr(), len) };
    cluster.transfer(peer, payload, Token(id.0));
}

impl Work {
    /// Whether the system MPI is using its buffer.
    fn is_on_the_wire(&self) -> bool {
        match self {
            Self::Send(sending) => sending.is_on_the_wire(),
            Self::Receive(receiving) => receiving.on_the_wire().is_some(),
            _ => false,
        }
    }
}

impl Engine {
    /// Awaits a step across machines during which this node's other ranks can only wait. Where those share our core,
    /// it polls a few times before it first lets them have that.
    pub(crate) async fn keeping_the_core<T>(&self, step: impl Future<Output = T>) -> T {
        let is_worthwhile = self.is_crowded() && self.member().system().is_some();
        let (mut step, mut polls) = (pin!(step), 0..if is_worthwhile { INSISTENT_POLLS } else { 0 });
        poll_fn(|context| {
            loop {
                let poll = step.as_mut().poll(context);
                if poll.is_ready() || polls.next().is_none() {
                    return poll;
                }
                self.change(|exchange| exchange.advanced |= exchange.pass());
            }
        })
        .await
    }
}

impl Context {
    /// Like [`try_send`](Self::try_send), for a checked tag and a checked rank on another machine.
    pub(crate) fn try_send_far(&self, destination: Rank, tag: Tag, data: &Buffer<'_>) -> bool {
        let envelope = Envelope { context: self.id(), source: self.rank(), tag };
        self.engine().lock().try_send_far(self.targets().peer(destination.index()), envelope, data)
    }
}

impl Exchange {
    /// Like [`try_send`](Self::try_send), for a peer on another machine.
    #[inline(always)]
    pub(super) fn try_send_far(&mut self, peer: Peer, envelope: Envelope, data: &Buffer<'_>) -> bool {
        let Some(cluster) = self.transport.cluster_to(peer) else { return false };
        let Some(link) = self.protocol.links.existing(peer) else { return false };
        if data.len() > ONE_FRAME || link.credit < cost(data.len()) || !link.ordered.is_empty() {
            return false;
        }
        let header = Frame::Message { envelope, signature: data.signature(), len: data.len() }.encode();
        let Some(payload) = cluster.add_frame(peer, header, data.len()) else { return false };
        data.pack(0, payload);
        cluster.dispatch();
        link.credit -= cost(data.len());
        true
    }

    /// Handles what has come from other machines, up to one packet of frames. Returns whether anything had.
    #[inline(always)]
    pub(super) fn pass_far(&mut self) -> bool {
        self.transport.cluster().is_some_and(Cluster::is_due) && self.take_news()
    }

    /// Leaves the rest of a pass's work to the courier, in case no other thread makes another.
    #[inline(always)]
    pub(super) fn note_unfinished(&mut self) {
        self.transport.cluster().inspect(|cluster| cluster.network().note_unfinished());
    }

    /// Whether the system MPI was using the buffer of the operation `id`. If so, this has made a pass.
    pub(super) fn awaits_wire(&mut self, id: OperationId) -> bool {
        let is_on_the_wire = self.protocol.operations.work(id).is_on_the_wire();
        if is_on_the_wire && self.pass() {
            Engine::running().stir();
        }
        is_on_the_wire
    }

    /// Gives up the system MPI, if all ranks have finalized and their traffic is over. Returns whether it has.
    pub(super) fn try_close_far(&mut self) -> bool {
        // A peer may have lent a buffer for a send that is still queued here.
        self.flush();
        self.transport.cluster().is_none_or(|cluster| self.protocol.backlog.is_empty() && cluster.try_close())
    }

    #[inline(never)]
    fn take_news(&mut self) -> bool {
        Courier::note_poll();
        let mut moved = false;
        // A second poll would delay whoever waits for what the first has brought.
        while let Some(news) = self.transport.cluster().and_then(|cluster| cluster.next_news(!moved)) {
            moved = true;
            match news {
                News::Frames(peer) => {
                    self.drain_some(peer);
                    if self.transport.peek(peer).is_some() {
                        self.note_unfinished();
                    }
                    break;
                }
                News::Transferred(Token(id)) => {
                    let (operations, id) = (&mut self.protocol.operations, OperationId(id));
                    let status = match operations.work(id) {
                        Work::Receive(receiving) => receiving.on_the_wire().expect("it has lent its buffer"),
                        _ => Status::EMPTY,
                    };
                    operations.finish(id, Ok(status));
                }
                News::Finalized(peer) => self.farewells.push(peer),
                News::Change => {}
            }
        }
        moved
    }
}
