//! Receives that wait for a message.
//!
//! Most messages are for the oldest receive, so new receives stay in a plain queue. One moves to the hash
//! table only when a message passes it by, which keeps matching constant in time at any depth.
//!
//! Invariant: every receive in the table is older than every receive in the queue.

use std::collections::VecDeque;

use super::chains::Chains;
use super::envelope::{Envelope, Wildcards};
use super::operation::OperationId;

#[derive(Default)]
pub(super) struct Posted {
    queue: VecDeque<(Envelope, OperationId)>,
    table: Chains,
    /// How many receives of each kind the table has. A kind that is absent costs no look-up.
    tabled: [usize; Wildcards::KINDS],
    /// The order in which receives entered the table, by id. It decides between kinds.
    ages: Vec<u64>,
    clock: u64,
    len: usize,
}

impl Posted {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(super) fn push(&mut self, wanted: Envelope, receive: OperationId) {
        self.queue.push_back((wanted, receive));
        self.len += 1;
    }

    /// Takes the oldest receive that admits the message.
    #[inline(always)]
    pub(super) fn take(&mut self, message: Envelope) -> Option<OperationId> {
        if self.len > self.queue.len()
            && let Some(receive) = self.take_from_table(message)
        {
            return Some(receive);
        }
        loop {
            let &(ref wanted, receive) = self.queue.front()?;
            if wanted.admits(message) {
                self.queue.pop_front();
                self.len -= 1;
                return Some(receive);
            }
            self.table_oldest();
        }
    }

    /// Withdraws a receive that was pushed with this envelope.
    pub(super) fn remove(&mut self, wanted: Envelope, receive: OperationId) {
        while !self.queue.is_empty() {
            self.table_oldest();
        }
        self.leave_table(wanted, receive);
    }

    #[inline(never)]
    fn take_from_table(&mut self, message: Envelope) -> Option<OperationId> {
        let kinds = (0..Wildcards::KINDS).filter(|&kind| self.tabled[kind] > 0);
        let candidates = kinds.filter_map(|kind| {
            let wanted = message.widened(Wildcards(kind));
            Some((wanted, OperationId(self.table.first(wanted)?)))
        });
        let (wanted, receive) = candidates.min_by_key(|(_, receive)| self.ages[receive.index()])?;
        self.leave_table(wanted, receive);
        Some(receive)
    }

    #[inline(never)]
    fn table_oldest(&mut self) {
        let (wanted, receive) = self.queue.pop_front().expect("the queue has a receive");
        if self.ages.len() <= receive.index() {
            self.ages.resize(receive.index() + 1, 0);
        }
        self.clock += 1;
        self.ages[receive.index()] = self.clock;
        self.table.push(wanted, receive.0);
        self.tabled[wanted.wildcards().0] += 1;
    }

    fn leave_table(&mut self, wanted: Envelope, receive: OperationId) {
        self.table.remove(wanted, receive.0);
        self.tabled[wanted.wildcards().0] -= 1;
        self.len -= 1;
    }
}
