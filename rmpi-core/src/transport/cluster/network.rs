//! The wire and what has come of it, under a lock of their own.
//!
//! The thread that keeps the network moving looks here without the engine's lock, since taking that from a busy rank
//! interrupts every core of the node. Whoever holds both locks takes the engine's first.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::wire::Wire;
use super::{Completion, PACE, PACKET_WORDS, Packet, Payload, Token};
use crate::ids::Peer;
use crate::job::System;
use crate::mutex::lock;

/// How much may be on its way, in bytes.
const WINDOW: usize = 1 << 20;

/// How many buffers are kept for later packets.
const BLANKS: usize = WINDOW / (PACKET_WORDS * 8);

/// What a packet counts against the window. A synchronous one stands for all that it paces.
fn weight(packet: &Packet, synchronous: bool) -> usize {
    if synchronous { PACE } else { (packet.len() * 8).max(4 << 10) }
}

/// Something that the engine must see.
pub(super) enum Event {
    Arrived(Peer, Packet),
    Transferred(Token),
    Summed(i64),
    /// A frame that was refused can go now.
    Room,
    /// Some call waits for this peer, for the first time.
    Awaited(Peer),
}

/// What a look at the network has found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Traffic {
    /// Nothing, and nothing of ours is on its way.
    Idle,
    /// Something is on its way, and may move only while we keep looking.
    Busy,
    /// The engine must make a pass.
    News,
    /// Another thread is at the network.
    Attended,
    /// The network will not be used again.
    Closed,
}

struct State {
    /// Absent once closed.
    wire: Option<Wire>,
    events: VecDeque<Event>,
    blanks: Vec<Packet>,
    /// The weight of the packets on their way.
    load: usize,
    transfers: usize,
    wants_room: bool,
}

impl State {
    fn wire(&mut self) -> &mut Wire {
        self.wire.as_mut().expect("the network is open")
    }

    fn is_busy(&self) -> bool {
        self.load > 0 || self.transfers > 0
    }

    /// Nothing more is taken in while the engine has yet to see what came before.
    fn poll(&mut self) {
        let Self { wire: Some(wire), events, blanks, load, transfers, wants_room } = self else { return };
        if !events.is_empty() {
            return;
        }
        wire.poll(|completion| match completion {
            Completion::Arrived(peer, packet) => events.push_back(Event::Arrived(peer, packet)),
            Completion::Sent { packet, synchronous } => {
                *load -= weight(&packet, synchronous);
                if blanks.len() < BLANKS {
                    blanks.push(packet);
                }
            }
            Completion::Transferred(token) => {
                *transfers -= 1;
                events.push_back(Event::Transferred(token));
            }
            Completion::Summed(sum) => events.push_back(Event::Summed(sum)),
        });
        if *load < WINDOW && std::mem::take(wants_room) {
            events.push_back(Event::Room);
        }
    }
}

/// This rank's connection to the other nodes. The flags are hints, and order nothing.
pub(crate) struct Network {
    state: Mutex<State>,
    /// Whether there are events, or something is on its way.
    is_lively: AtomicBool,
    /// Whether a pass has left work that no event will announce.
    is_unfinished: AtomicBool,
    /// Whether some call has waited for each peer.
    awaited: Box<[AtomicBool]>,
}

impl Network {
    /// Collective.
    pub(super) fn open(system: &System, ranks: usize) -> Self {
        let state = State {
            wire: Some(Wire::open(system)),
            events: VecDeque::new(),
            blanks: Vec::new(),
            load: 0,
            transfers: 0,
            wants_room: false,
        };
        let awaited = (0..ranks).map(|_| AtomicBool::new(false)).collect();
        Self {
            state: Mutex::new(state),
            is_lively: AtomicBool::new(false),
            is_unfinished: AtomicBool::new(false),
            awaited,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    #[inline]
    fn change<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        self.change_locked(self.lock(), action)
    }

    #[inline]
    fn change_locked<T>(&self, mut state: MutexGuard<'_, State>, action: impl FnOnce(&mut State) -> T) -> T {
        let value = action(&mut state);
        self.is_lively.store(state.is_busy() || !state.events.is_empty(), Ordering::Relaxed);
        value
    }

    /// Whether polling is known to be worthwhile.
    #[inline]
    pub(crate) fn is_lively(&self) -> bool {
        self.is_lively.load(Ordering::Relaxed)
    }

    /// Drives the system MPI once, unless another thread does.
    pub(crate) fn look(&self) -> Traffic {
        let Ok(state) = self.state.try_lock() else { return Traffic::Attended };
        self.change_locked(state, |state| {
            state.poll();
            match state {
                State { wire: None, .. } => Traffic::Closed,
                _ if self.is_unfinished.swap(false, Ordering::Relaxed) => Traffic::News,
                State { events, .. } if !events.is_empty() => Traffic::News,
                _ if state.is_busy() => Traffic::Busy,
                _ => Traffic::Idle,
            }
        })
    }

    /// Has the next look ask for a pass, as the caller's own has stopped short and may be its last.
    pub(crate) fn note_unfinished(&self) {
        self.is_unfinished.store(true, Ordering::Relaxed);
    }

    /// Sees to it that we hear when `peer` finalizes.
    #[inline]
    pub(crate) fn note_awaited(&self, peer: Peer) {
        if self.awaited.get(peer.index()).is_some_and(|awaited| !awaited.load(Ordering::Relaxed)) {
            self.awaited[peer.index()].store(true, Ordering::Relaxed);
            self.raise(Event::Awaited(peer));
        }
    }

    #[cold]
    pub(super) fn raise(&self, event: Event) {
        self.change(|state| state.events.push_back(event));
    }

    /// The oldest event, for which this may `poll`. `spent` is a packet that came with an earlier one.
    pub(super) fn next_event(&self, poll: bool, spent: Option<Packet>) -> Option<Event> {
        self.change(|state| {
            if let Some((packet, wire)) = spent.zip(state.wire.as_mut()) {
                wire.recycle(packet);
            }
            if poll {
                state.poll();
            }
            state.events.pop_front()
        })
    }

    /// A buffer for a packet, if there is room for one. If not, [`Event::Room`] follows.
    pub(super) fn blank(&self) -> Option<Packet> {
        let mut state = self.lock();
        state.wants_room |= state.load >= WINDOW;
        (state.load < WINDOW).then(|| state.blanks.pop().unwrap_or_default())
    }

    pub(super) fn send(&self, peer: Peer, packet: Packet, synchronous: bool) {
        self.change(|state| {
            state.load += weight(&packet, synchronous);
            state.wire().send(peer, packet, synchronous);
        });
    }

    pub(super) fn transfer(&self, peer: Peer, payload: Payload, token: Token) {
        self.change(|state| {
            state.transfers += 1;
            state.wire().transfer(peer, payload, token);
        });
    }

    pub(super) fn start_sum(&self, term: i64) {
        self.lock().wire().start_sum(term);
    }

    /// Gives up the wire, unless something is on its way or unseen. Returns whether it is closed.
    pub(super) fn try_close(&self) -> bool {
        self.change(|state| {
            if !state.is_busy() && state.events.is_empty() {
                state.wire = None;
            }
            state.wire.is_none()
        })
    }
}
