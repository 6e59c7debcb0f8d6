//! The requests that rmpi has open in the system MPI.
//!
//! Invariants, beside those of `job::system`:
//! - **Paired**: `requests[i]` is the request whose buffer `purposes[i]` keeps alive, and neither touches that until
//!   the request is complete.
//! - **In order**: MPI matches receives in the order in which they were posted, so packets come in the order of
//!   `receives`, and payloads between two ranks pair up in the order in which both started them.
#![expect(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use mpi::environment::library_version;
use mpi::ffi::{self, MPI_Request, MPI_Status};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, Source};

use super::{Completion, PACKET_WORDS, Packet, Payload, Token};
use crate::ids::Peer;
use crate::job::System;

const PACKET_TAG: c_int = 0;
const PAYLOAD_TAG: c_int = 1;

/// How many receives of packets are posted. The system MPI copies a packet that finds none.
const RECEIVES: usize = 4;

/// A long payload goes in parts, which are all under way at once, so that one's data fills the pauses in the others'
/// handshakes. Over TCP, shorter parts than these cost more than that gains.
const LEAST_PART: usize = 512 << 10;
const USUAL_PARTS: usize = 8;
/// MPI's counts have 31 bits.
const LONGEST_PART: usize = 1 << 30;

/// The length of the parts of a payload that has `len` bytes.
fn part_len(len: usize) -> usize {
    len.div_ceil((len / LEAST_PART).clamp(1, USUAL_PARTS)).clamp(1, LONGEST_PART)
}

enum Purpose {
    Send { packet: Packet, synchronous: bool },
    Transfer { token: Token, in_parts: bool },
    Sum,
}

/// Dropping it is collective, and only receives of packets may be open then.
pub(super) struct Wire {
    comm: SimpleCommunicator,
    requests: Vec<MPI_Request>,
    purposes: Vec<Purpose>,
    /// The posted receives of packets, oldest first.
    receives: VecDeque<(MPI_Request, Packet)>,
    /// Buffers whose receives the next poll posts, so that no reply waits for that.
    spent: Vec<Packet>,
    /// Whether a receive waits until a probe has named its source. MPICH 5.0 over UCX never completes a receive from
    /// any source whose message came first. Open MPI is known to, and there a posted receive saves a copy.
    probes: bool,
    /// Our term of a sum, and the result.
    sum: NonNull<[i64; 2]>,
    completed: Vec<c_int>,
}

// SAFETY: Any thread; `sum` belongs to this value alone.
unsafe impl Send for Wire {}

/// The request that `start` makes.
fn request(start: impl FnOnce(*mut MPI_Request) -> c_int) -> MPI_Request {
    // SAFETY: a constant.
    let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
    start(&mut request);
    request
}

impl Wire {
    /// Collective.
    pub(super) fn open(system: &System) -> Self {
        let mut wire = Self {
            comm: system.world().duplicate(),
            requests: Vec::new(),
            purposes: Vec::new(),
            receives: VecDeque::new(),
            spent: (0..RECEIVES).map(|_| Packet::with_capacity(PACKET_WORDS)).collect(),
            probes: !library_version().is_ok_and(|version| version.starts_with("Open MPI")),
            sum: NonNull::from(Box::leak(Box::new([0; 2]))),
            completed: Vec::new(),
        };
        wire.post_receives();
        wire
    }

    fn add(&mut self, request: MPI_Request, purpose: Purpose) {
        self.requests.push(request);
        self.purposes.push(purpose);
    }

    /// A synchronous packet is complete only when `peer` has had a receive free for it.
    pub(super) fn send(&mut self, peer: Peer, packet: Packet, synchronous: bool) {
        assert!(packet.len() <= PACKET_WORDS);
        let start = if synchronous { ffi::MPI_Issend } else { ffi::MPI_Isend };
        let (words, count, comm) = (packet.as_ptr().cast(), packet.len() as c_int, self.comm.as_raw());
        // SAFETY: Paired, Alive.
        let send = request(|request| unsafe {
            start(words, count, ffi::RSMPI_UINT64_T, peer.0 as c_int, PACKET_TAG, comm, request)
        });
        self.add(send, Purpose::Send { packet, synchronous });
    }

    /// Starts this rank's side of a payload (In order).
    pub(super) fn transfer(&mut self, peer: Peer, payload: Payload, token: Token) {
        let (rank, comm, step) = (peer.0 as c_int, self.comm.as_raw(), part_len(payload.len));
        for offset in (0..payload.len).step_by(step) {
            let (bytes, count) = (payload.start.wrapping_add(offset).cast(), step.min(payload.len - offset));
            // SAFETY: the payload's maker lends its bytes until the token is reported; Alive.
            let part = request(|request| unsafe {
                let (count, byte) = (count as c_int, ffi::RSMPI_UINT8_T);
                if payload.is_incoming {
                    ffi::MPI_Irecv(bytes, count, byte, rank, PAYLOAD_TAG, comm, request)
                } else {
                    ffi::MPI_Isend(bytes, count, byte, rank, PAYLOAD_TAG, comm, request)
                }
            });
            self.add(part, Purpose::Transfer { token, in_parts: payload.len > step });
        }
    }

    /// Starts to add up one term from each rank.
    pub(super) fn start_sum(&mut self, term: i64) {
        assert!(!self.purposes.iter().any(|purpose| matches!(purpose, Purpose::Sum)));
        let (ours, comm) = (self.sum.cast::<i64>().as_ptr(), self.comm.as_raw());
        // SAFETY: no other request uses the two numbers, which are never freed; Alive.
        let sum = request(|request| unsafe {
            ours.write(term);
            ffi::MPI_Iallreduce(
                ours.cast(),
                ours.add(1).cast(),
                1,
                ffi::RSMPI_INT64_T,
                ffi::RSMPI_SUM,
                comm,
                request,
            )
        });
        self.add(sum, Purpose::Sum);
    }

    /// Takes back the buffer of a packet that has arrived.
    pub(super) fn recycle(&mut self, packet: Packet) {
        assert!(packet.capacity() >= PACKET_WORDS);
        self.spent.push(packet);
    }

    /// The source to post one more receive for, if it is time for one.
    fn next_source(&self) -> Option<c_int> {
        match self.probes {
            // SAFETY: a constant.
            false => Some(unsafe { ffi::RSMPI_ANY_SOURCE }),
            true if self.receives.is_empty() => self
                .comm
                .any_process()
                .immediate_probe_with_tag(PACKET_TAG)
                .map(|status| status.source_rank()),
            true => None,
        }
    }

    fn post_receives(&mut self) {
        while !self.spent.is_empty()
            && let Some(source) = self.next_source()
            && let Some(mut packet) = self.spent.pop()
        {
            packet.clear();
            let (words, count, comm) =
                (packet.as_mut_ptr().cast(), PACKET_WORDS as c_int, self.comm.as_raw());
            // SAFETY: it has that capacity, and stays untouched in `receives`; Alive.
            let receive = request(|request| unsafe {
                ffi::MPI_Irecv(words, count, ffi::RSMPI_UINT64_T, source, PACKET_TAG, comm, request)
            });
            self.receives.push_back((receive, packet));
        }
    }

    /// Drives the system MPI, and reports what is complete.
    pub(super) fn poll(&mut self, mut report: impl FnMut(Completion)) {
        self.post_receives();
        if !self.requests.is_empty() {
            self.test_requests(&mut report);
        }
        if let Some((peer, packet)) = self.test_receive() {
            report(Completion::Arrived(peer, packet));
        }
    }

    /// Unlike a test of several requests, Open MPI's test of one looks again after it has made progress.
    fn test_receive(&mut self) -> Option<(Peer, Packet)> {
        let (receive, _) = self.receives.front_mut()?;
        let (mut is_complete, mut status, mut words) = (0, MaybeUninit::<MPI_Status>::uninit(), 0);
        // SAFETY: the request is open; Alive.
        unsafe { ffi::MPI_Test(receive, &mut is_complete, status.as_mut_ptr()) };
        let (_, mut packet) = self.receives.pop_front_if(|_| is_complete != 0)?;
        // SAFETY: the test has set the status, and the receive has written as many words as that says.
        unsafe {
            ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT64_T, &mut words);
            packet.set_len(words as usize);
            Some((Peer((*status.as_ptr()).MPI_SOURCE as u32), packet))
        }
    }

    fn test_requests(&mut self, report: &mut impl FnMut(Completion)) {
        let (len, mut count) = (self.requests.len(), 0);
        self.completed.resize(len, 0);
        // SAFETY: both arrays have `len` elements, and the requests are open (Paired); Alive.
        unsafe {
            let (requests, indices) = (self.requests.as_mut_ptr(), self.completed.as_mut_ptr());
            ffi::MPI_Testsome(len as c_int, requests, &mut count, indices, ffi::RSMPI_STATUSES_IGNORE);
        }
        self.completed.truncate(count as usize);
        // From the back, a removal moves only a request that is still open.
        self.completed.sort_unstable();
        while let Some(index) = self.completed.pop() {
            self.requests.swap_remove(index as usize);
            match self.purposes.swap_remove(index as usize) {
                Purpose::Send { packet, synchronous } => report(Completion::Sent { packet, synchronous }),
                Purpose::Transfer { token, in_parts: true } if self.is_transferring(token) => {}
                Purpose::Transfer { token, .. } => report(Completion::Transferred(token)),
                // SAFETY: the request that wrote it is complete.
                Purpose::Sum => report(Completion::Summed(unsafe { self.sum.read() }[1])),
            }
        }
    }

    fn is_transferring(&self, wanted: Token) -> bool {
        self.purposes
            .iter()
            .any(|purpose| matches!(purpose, Purpose::Transfer { token, .. } if *token == wanted))
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        assert!(self.purposes.is_empty(), "the wire is idle");
        for (receive, _) in &mut self.receives {
            // SAFETY: the request is open, and its buffer outlives the wait, which cancelling makes local; Alive.
            unsafe {
                ffi::MPI_Cancel(receive);
                ffi::MPI_Wait(receive, ffi::RSMPI_STATUS_IGNORE);
            }
        }
    }
}
