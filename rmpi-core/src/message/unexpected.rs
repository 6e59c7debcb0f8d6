//! Messages that wait for a receive.
//!
//! Most receives are for the oldest message, so new messages stay in a plain queue. One moves to the hash
//! tables, of which each kind of receive has its own, only when a receive passes it by.
//!
//! Invariant: every message in the tables is older than every message in the queue.

use std::collections::VecDeque;

use super::chains::Chains;
use super::envelope::{Envelope, Wildcards};

/// Names a message that has arrived and not been received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EarlyId(pub(super) u32);

#[derive(Default)]
pub(super) struct Unexpected {
    queue: VecDeque<(Envelope, EarlyId)>,
    tables: [Chains; Wildcards::KINDS],
    len: usize,
}

impl Unexpected {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn push(&mut self, envelope: Envelope, message: EarlyId) {
        self.queue.push_back((envelope, message));
        self.len += 1;
    }

    /// Adds a message that may be older than others.
    pub(super) fn reinsert(&mut self, envelope: Envelope, message: EarlyId, age: impl Fn(EarlyId) -> u64) {
        let place = self.queue.partition_point(|&(_, other)| age(other) < age(message));
        if place > 0 || self.len == self.queue.len() {
            self.queue.insert(place, (envelope, message));
        } else {
            for (kind, table) in self.tables.iter_mut().enumerate() {
                let is_younger = |other| age(EarlyId(other)) > age(message);
                table.insert(envelope.widened(Wildcards(kind)), message.0, is_younger);
            }
        }
        self.len += 1;
    }

    /// The oldest message that the receive admits.
    pub(super) fn find(&mut self, wanted: Envelope) -> Option<EarlyId> {
        if self.len > self.queue.len()
            && let Some(message) = self.tables[wanted.wildcards().0].first(wanted)
        {
            return Some(EarlyId(message));
        }
        loop {
            let &(envelope, message) = self.queue.front()?;
            if wanted.admits(envelope) {
                return Some(message);
            }
            self.table_oldest();
        }
    }

    /// Takes out a message that [`find`](Self::find) or [`with_envelope`](Self::with_envelope) just gave.
    pub(super) fn remove(&mut self, envelope: Envelope, message: EarlyId) {
        self.len -= 1;
        if self.queue.pop_front_if(|(_, oldest)| *oldest == message).is_none() {
            for (kind, table) in self.tables.iter_mut().enumerate() {
                table.remove(envelope.widened(Wildcards(kind)), message.0);
            }
        }
    }

    /// All messages with exactly this envelope.
    pub(super) fn with_envelope(&mut self, envelope: Envelope) -> impl Iterator<Item = EarlyId> {
        while !self.queue.is_empty() {
            self.table_oldest();
        }
        self.tables[envelope.wildcards().0].iter(envelope).map(EarlyId)
    }

    fn table_oldest(&mut self) {
        let (envelope, message) = self.queue.pop_front().expect("the queue has a message");
        for (kind, table) in self.tables.iter_mut().enumerate() {
            table.push(envelope.widened(Wildcards(kind)), message.0);
        }
    }
}
