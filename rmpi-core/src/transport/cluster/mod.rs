//! The transport to other nodes, on the system MPI.
//!
//! Frames travel in *packets*, several at a time. A *payload* goes from buffer to buffer as a message of its own.
//!
//! A rank that finalizes tells only the peers that it has met, as telling all would open a connection between every
//! two ranks. A rank that waits for a stranger greets it with an empty packet. The ranks then add up the packets
//! that they have sent and not received, until that gives zero. The first sum also shows that all have finalized.

mod network;
mod packet;
#[cfg_attr(not(feature = "system-mpi"), path = "no_wire.rs")]
mod wire;

use network::Event;
pub(crate) use network::{Network, Traffic};
use packet::{FAREWELL, MAX_PAYLOAD, PACKET_WORDS, Packet};

use super::Header;
use crate::ids::Peer;
use crate::job::Member;
use crate::per_peer::PerPeer;

/// After this many bytes to a peer a packet is synchronous, which bounds what that peer's system MPI must buffer.
const PACE: usize = 256 << 10;

/// After this many packets in a row to one peer, short frames wait for the next pass, and then share a packet.
const BURST: u32 = 8;
const SHORT: usize = 1 << 10;

/// Each time that this many polls in a row have been fruitless, one more pass goes without, up to [`MAX_SKIPS`].
/// A poll may be a system call, which the traffic within the node should seldom pay for.
const POLLS_PER_SKIP: u32 = 32;
const MAX_SKIPS: u32 = 64;

/// Names the transfer of a payload to whoever started it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token(pub(crate) u32);

/// Bytes that are lent to the system MPI, to be sent or received.
#[cfg_attr(not(feature = "system-mpi"), expect(dead_code))]
pub(crate) struct Payload {
    start: *mut u8,
    len: usize,
    is_incoming: bool,
}

#[expect(unsafe_code)]
impl Payload {
    /// # Safety
    /// The bytes stay valid and unwritten until their transfer has been reported.
    pub(crate) unsafe fn outgoing(start: *const u8, len: usize) -> Self {
        Self { start: start.cast_mut(), len, is_incoming: false }
    }

    /// # Safety
    /// The bytes take any values, and stay valid and otherwise untouched until their transfer has been reported.
    pub(crate) unsafe fn incoming(start: *mut u8, len: usize) -> Self {
        Self { start, len, is_incoming: true }
    }
}

/// A request that the system MPI has finished.
#[cfg_attr(not(feature = "system-mpi"), expect(dead_code))]
enum Completion {
    Arrived(Peer, Packet),
    Sent { packet: Packet, synchronous: bool },
    Transferred(Token),
    Summed(i64),
}

/// What has come from other nodes.
pub(crate) enum News {
    /// This peer has frames for us.
    Frames(Peer),
    Transferred(Token),
    /// This peer has finalized, and all that it sent before has been consumed.
    Finalized(Peer),
    /// Something that may let a send or finalization go on.
    Change,
}

#[derive(Clone, Default)]
struct Contact {
    is_met: bool,
    /// What we have sent since the last synchronous packet, in bytes.
    unpaced: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Open,
    /// This rank has finalized.
    Leaving,
    /// All have, so nobody needs another packet, and we drop them.
    Mute,
    /// Every packet of the job has been consumed.
    Settled,
}

/// A packet that has frames left.
struct Unread {
    peer: Peer,
    packet: Packet,
    consumed: usize,
}

/// This rank's traffic with other nodes.
pub(crate) struct Cluster {
    member: &'static Member,
    network: &'static Network,
    contacts: PerPeer<Contact>,
    /// The packet that frames are being added to.
    outgoing: Option<(Peer, Packet)>,
    incoming: Option<Unread>,
    /// A packet that has been consumed, for the network to take back.
    spent: Option<Packet>,
    /// The peer of the last packet, and how many in a row it has had since the last pass.
    burst: (Peer, u32),
    fruitless_polls: u32,
    skips_left: u32,
    /// Packets sent, less packets consumed.
    balance: i64,
    stage: Stage,
}

impl Cluster {
    /// The longest payload of one frame.
    pub(super) const MAX_PAYLOAD: usize = MAX_PAYLOAD;

    /// Collective. A job that runs on one machine has none.
    pub(super) fn open(member: &'static Member) -> Option<Self> {
        let system = member.system().filter(|_| member.seats().len() < member.size())?;
        Some(Self {
            member,
            network: Box::leak(Box::new(Network::open(system, member.size()))),
            contacts: PerPeer::new(Contact::default()),
            outgoing: None,
            incoming: None,
            spent: None,
            burst: (member.peer(), 0),
            fruitless_polls: 0,
            skips_left: 0,
            balance: 0,
            stage: Stage::Open,
        })
    }

    pub(crate) fn network(&self) -> &'static Network {
        self.network
    }

    /// Whether this is the way to `peer`.
    #[inline]
    pub(super) fn reaches(&self, peer: Peer) -> bool {
        self.member.seat_of(peer).is_none()
    }

    /// Adds a frame to the outgoing packet, if there is room, and gives its payload to be filled.
    pub(crate) fn add_frame(&mut self, peer: Peer, header: Header, len: usize) -> Option<&mut [u8]> {
        if !self.outgoing.as_ref().is_some_and(|(to, packet)| *to == peer && packet::has_room(packet, len)) {
            self.dispatch();
            if len > MAX_PAYLOAD || (len < SHORT && self.holds_back(peer)) {
                return None;
            }
            let mut packet = self.network.blank()?;
            packet.clear();
            self.outgoing = Some((peer, packet));
        }
        self.outgoing.as_mut().map(|(_, packet)| packet::append(packet, header, len))
    }

    fn holds_back(&mut self, peer: Peer) -> bool {
        let count = if self.burst.0 == peer { self.burst.1.saturating_add(1) } else { 1 };
        self.burst = (peer, count);
        if count == BURST + 1 {
            self.network.raise(Event::Room);
        }
        count > BURST
    }

    /// Sends the frames that have been added.
    #[inline]
    pub(crate) fn dispatch(&mut self) {
        if let Some((peer, packet)) = self.outgoing.take() {
            self.send_packet(peer, packet);
            self.meet(peer);
        }
    }

    fn send_packet(&mut self, peer: Peer, packet: Packet) {
        if self.stage >= Stage::Mute {
            return;
        }
        // The system MPI keeps some hundred bytes about each message.
        let unpaced = &mut self.contacts[peer.index()].unpaced;
        *unpaced += packet.len() * 8 + 256;
        let synchronous = *unpaced >= PACE;
        *unpaced %= PACE;
        self.network.send(peer, packet, synchronous);
        self.balance += 1;
        (self.fruitless_polls, self.skips_left) = (0, 0);
    }

    /// Returns whether `peer` was a stranger.
    fn meet(&mut self, peer: Peer) -> bool {
        let is_new = !std::mem::replace(&mut self.contacts[peer.index()].is_met, true);
        if is_new && self.stage == Stage::Leaving {
            self.send_packet(peer, FAREWELL.into());
        }
        is_new
    }

    /// Whether the peer is sure to get a frame that asks for a payload.
    pub(crate) fn takes_payloads(&self) -> bool {
        self.stage < Stage::Mute
    }

    /// Starts this rank's side of a payload. Two ranks' payloads pair up in the order in which both start them.
    pub(crate) fn transfer(&mut self, peer: Peer, payload: Payload, token: Token) {
        self.network.transfer(peer, payload, token);
    }

    /// Whether this pass should look for news.
    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        let skips = self.skips_left > 0 && !self.network.is_lively();
        self.skips_left -= u32::from(skips);
        !skips
    }

    /// The next piece of news, for which this may `poll` the system MPI.
    pub(crate) fn next_news(&mut self, poll: bool) -> Option<News> {
        self.burst.1 = 0;
        if let Some(unread) = &self.incoming {
            return Some(News::Frames(unread.peer));
        }
        let Some(event) = self.network.next_event(poll, self.spent.take()) else {
            self.fruitless_polls = self.fruitless_polls.saturating_add(1);
            // In a crowded job a pass is a turn on the core, and the next may be a long time in coming.
            let most = if self.member.is_crowded() { MAX_SKIPS / 8 } else { MAX_SKIPS };
            self.skips_left = (self.fruitless_polls / POLLS_PER_SKIP).min(most);
            return None;
        };
        (self.fruitless_polls, self.skips_left) = (0, 0);
        Some(match event {
            Event::Arrived(peer, packet) => self.on_packet(peer, packet),
            Event::Transferred(token) => News::Transferred(token),
            Event::Summed(sum) => {
                self.on_sum(sum);
                News::Change
            }
            Event::Awaited(peer) => {
                if self.reaches(peer) && self.meet(peer) {
                    self.send_packet(peer, Packet::new());
                }
                News::Change
            }
            Event::Room => News::Change,
        })
    }

    fn on_packet(&mut self, peer: Peer, packet: Packet) -> News {
        self.meet(peer);
        if packet.len() > FAREWELL.len() {
            self.incoming = Some(Unread { peer, packet, consumed: 0 });
            return News::Frames(peer);
        }
        let news = if packet.is_empty() { News::Change } else { News::Finalized(peer) };
        self.retire(packet);
        news
    }

    fn retire(&mut self, packet: Packet) {
        self.spent = Some(packet);
        self.balance -= 1;
    }

    /// Whether the oldest frame that has come is from `peer`.
    #[inline]
    pub(super) fn has_frame_from(&self, peer: Peer) -> bool {
        self.incoming.as_ref().is_some_and(|unread| unread.peer == peer)
    }

    /// The oldest frame, which must exist.
    pub(super) fn oldest_frame(&self) -> (&Header, &[u8]) {
        let Unread { packet, consumed, .. } = self.incoming.as_ref().expect("a frame has come");
        let (header, payload, _) = packet::first_frame(&packet[*consumed..]);
        (header, payload)
    }

    /// Is done with the oldest frame.
    pub(super) fn consume_frame(&mut self) {
        let Unread { packet, consumed, .. } = self.incoming.as_mut().expect("a frame has come");
        *consumed += packet::first_frame(&packet[*consumed..]).2;
        if let Some(unread) = self.incoming.take_if(|unread| unread.consumed == unread.packet.len()) {
            self.retire(unread.packet);
        }
    }

    /// Tells the other nodes that this rank has finalized.
    pub(crate) fn leave(&mut self) {
        self.dispatch();
        self.stage = Stage::Leaving;
        for peer in (0..self.member.size() as u32).map(Peer) {
            if self.contacts[peer.index()].is_met {
                self.send_packet(peer, FAREWELL.into());
            }
        }
        self.network.start_sum(self.balance);
    }

    fn on_sum(&mut self, sum: i64) {
        // A sum counts only if no rank can have sent a packet after giving its term.
        if self.stage == Stage::Mute && sum == 0 {
            self.stage = Stage::Settled;
        } else {
            self.stage = Stage::Mute;
            self.network.start_sum(self.balance);
        }
    }

    /// Gives up the system MPI, if every rank has [left](Self::leave) and all traffic is over. Returns whether it has.
    pub(crate) fn try_close(&mut self) -> bool {
        self.stage == Stage::Settled && self.network.try_close()
    }
}
