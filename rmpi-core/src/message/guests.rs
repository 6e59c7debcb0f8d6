//! The engine's side of other jobs: admitting one, noticing its end, and finalizing with it.
//!
//! For each job a thread sleeps until that is over. If it has failed while connected to this process, so does this job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::engine::Engine;
use super::envelope::ContextId;
use super::exchange::{Exchange, Link};
use super::operation::Work;
use crate::error;
use crate::error::Result;
use crate::ids::{Peer, Seat};
use crate::job::{Address, Guest, ended};
use crate::os::{machine, signal};

/// The buffer space that each guest is promised, besides what the job's own ranks share.
const GUEST_CREDIT: usize = 512 << 10;

impl Engine {
    /// The peer of rank 0 of the job at `address`, whose other ranks follow. The job becomes a guest if it is new.
    pub(crate) fn admit(&'static self, address: Address) -> Result<Peer> {
        let member = self.member();
        if address.id() == member.address()?.id() {
            return Ok(Peer(0));
        }
        self.change(|exchange| {
            if let Some(job) = member.guests.with_id(address.id()) {
                return Ok(job.peer(Seat(0)));
            }
            // Ids that count from one would meet the other job's.
            self.salt.store(ContextId::from_random(machine::random()?).0, Ordering::Relaxed);
            let job = member.admit(address)?;
            for seat in job.seats() {
                self.departed.push(AtomicBool::new(false));
                exchange.protocol.links[job.peer(seat).index()] = Link::promising(GUEST_CREDIT);
            }
            let (first, watched) = (job.peer(Seat(0)), Arc::clone(&job));
            let watch =
                || thread::Builder::new().name("rmpi-guest".into()).spawn(move || self.outlive(&watched));
            if let Err(cause) = signal::while_blocked(watch) {
                member.guests.remove(&job);
                return Err(error!(Other, "cannot start the thread that watches another job: {cause}"));
            }
            exchange.transport.rings.answer_knocks();
            Ok(first)
        })
    }

    fn outlive(&self, job: &Guest) {
        let failure = job.await_end();
        let is_connected = self.change(|exchange| {
            exchange.transport.rings.count_sources();
            self.member().guests.remove(job);
            job.is_connected()
        });
        if let Some(failure) = failure.filter(|_| is_connected && !self.member().has_left()) {
            self.member().fail(&failure);
        }
        self.see_off(job.seats().map(|seat| job.peer(seat)).collect());
    }

    /// The guests that have finalized. It sees off those that have left altogether.
    pub(super) fn finalized_guests(&self) -> Vec<Peer> {
        let (mut finalized, mut gone) = (Vec::new(), Vec::new());
        for job in self.member().guests.all() {
            for seat in job.seats() {
                finalized.extend(job.roster.has_finalized(seat).then(|| job.peer(seat)));
                gone.extend(job.roster.has_left(seat).then(|| job.peer(seat)));
            }
        }
        if !gone.is_empty() {
            gone = self.inspect(|exchange| {
                gone.into_iter().filter(|&peer| exchange.protocol.links.existing(peer).is_some()).collect()
            });
            self.see_off(gone);
        }
        finalized
    }

    /// Handles the last frames of guests that will answer no more, and ends all that waits for them.
    fn see_off(&self, mut gone: Vec<Peer>) {
        if gone.is_empty() {
            return;
        }
        gone.sort_unstable();
        self.change(|exchange| {
            exchange.transport.rings.count_sources();
            for &peer in &gone {
                while exchange.drain(peer) {}
                exchange.forget(peer);
                // Pairs with the acquire in `has_departed`.
                self.departed[peer.index()].store(true, Ordering::Release);
            }
            let is_gone = |peer: Peer| gone.binary_search(&peer).is_ok();
            let is_lost = |work: &Work| match work {
                Work::Send(sending) => is_gone(sending.peer),
                Work::Receive(receiving) => receiving.sender().is_some_and(is_gone),
                _ => false,
            };
            let protocol = &mut exchange.protocol;
            let lost: Vec<_> =
                protocol.operations.iter().filter(|(_, work, _)| is_lost(work)).map(|(id, ..)| id).collect();
            for id in lost {
                if matches!(protocol.operations.work(id), Work::Send(_)) || !protocol.unpost(id, Err(ended()))
                {
                    protocol.operations.finish(id, Err(ended()));
                }
            }
        });
    }

    /// Whether some send in a context has yet to complete, whether or not anybody still has its request.
    pub(crate) fn has_sends(&self, context: ContextId) -> bool {
        let is_one = |work: &Work| matches!(work, Work::Send(sending) if sending.envelope.context == context);
        self.inspect(|exchange| exchange.protocol.operations.iter().any(|(_, work, _)| is_one(work)))
    }

    /// Whether no other job needs this rank any more, once it has finalized.
    pub(super) fn is_done_with_guests(&self) -> bool {
        let (member, jobs) = (self.member(), self.member().guests.all());
        let owes_frames = |exchange: &mut Exchange| {
            exchange.protocol.backlog.iter().any(|peer| peer.index() >= member.size())
        };
        jobs.iter().all(|job| !job.is_tied() || job.has_finalized()) && !self.inspect(owes_frames)
    }
}

impl Exchange {
    fn forget(&mut self, peer: Peer) {
        self.transport.rings.see_off(peer);
        self.protocol.links.remove(peer);
        self.protocol.backlog.retain(|&other| other != peer);
    }
}
