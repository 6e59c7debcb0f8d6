//! Receives that wait for a message.
//!
//! Most messages are for the oldest receive, so new receives stay in a plain queue. One moves to the hash
//! table only when a message passes it and several others by, which keeps matching constant in time at any depth.
//!
//! Invariant: every receive in the table is older than every receive in the queue.

use super::chains::Chains;
use super::envelope::{Envelope, Wildcards};
use super::operation::OperationId;

/// The least number of receives that join the queue between two moves of it.
const BATCH: usize = 128;

/// Searching this many receives costs less than moving one to the table and back.
const FEW: usize = 8;

#[derive(Default)]
pub(super) struct Posted {
    /// The queue is what lies from `front` on. Unlike a `VecDeque`, this is pushed and popped without a call.
    queue: Vec<(Envelope, OperationId)>,
    front: usize,
    table: Chains,
    /// How many receives of each kind the table has. A kind that is absent costs no look-up.
    tabled: [usize; Wildcards::KINDS],
    /// The sum of those.
    in_table: usize,
    /// The order in which receives entered the table, by id. It decides between kinds.
    ages: Vec<u64>,
    clock: u64,
}

impl Posted {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.front == self.queue.len() && self.in_table == 0
    }

    /// Whether a push needs no call.
    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.queue.len() != self.queue.capacity()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, wanted: Envelope, receive: OperationId) {
        if !self.has_room() {
            self.make_room();
        }
        self.queue.push((wanted, receive));
    }

    #[cold]
    fn make_room(&mut self) {
        self.queue.drain(..std::mem::take(&mut self.front));
        self.queue.reserve(self.queue.len().max(BATCH));
    }

    /// The oldest receive, if it is in the queue and admits the message.
    #[inline(always)]
    pub(super) fn oldest_for(&self, message: Envelope) -> Option<OperationId> {
        let (wanted, receive) = self.queue.get(self.front)?;
        (self.in_table == 0 && wanted.admits(message)).then_some(*receive)
    }

    /// Takes the receive that [`oldest_for`](Self::oldest_for) just gave.
    #[inline(always)]
    pub(super) fn take_oldest(&mut self) {
        self.front += 1;
    }

    /// Takes the oldest receive that admits the message.
    #[inline(always)]
    pub(super) fn take(&mut self, message: Envelope) -> Option<OperationId> {
        if self.in_table > 0
            && let Some(receive) = self.take_from_table(message)
        {
            return Some(receive);
        }
        let &(ref wanted, receive) = self.queue.get(self.front)?;
        if wanted.admits(message) {
            self.front += 1;
            return Some(receive);
        }
        self.take_from_queue(message)
    }

    #[inline(never)]
    fn take_from_queue(&mut self, message: Envelope) -> Option<OperationId> {
        loop {
            let waiting = &mut self.queue[self.front..];
            if let Some(index) = waiting.iter().take(FEW).position(|(wanted, _)| wanted.admits(message)) {
                // Those that it passes move up, and keep their order.
                let receive = waiting[index].1;
                (0..index).rev().for_each(|passed| waiting[passed + 1] = waiting[passed]);
                self.front += 1;
                return Some(receive);
            }
            if waiting.len() <= FEW {
                return None;
            }
            (0..FEW).for_each(|_| self.table_oldest());
        }
    }

    /// Withdraws a receive that was pushed with this envelope.
    pub(super) fn remove(&mut self, wanted: Envelope, receive: OperationId) {
        while self.front < self.queue.len() {
            self.table_oldest();
        }
        self.table.remove(wanted, receive.0);
        self.count_out(wanted.wildcards());
    }

    #[inline(always)]
    fn take_from_table(&mut self, message: Envelope) -> Option<OperationId> {
        let only_kind = self.tabled.iter().position(|&count| count == self.in_table).map(Wildcards);
        let kind = match only_kind {
            Some(kind) => kind,
            None => self.oldest_kind(message)?,
        };
        let receive = self.table.take_first(message.widened(kind))?;
        self.count_out(kind);
        Some(OperationId(receive))
    }

    /// The kind of the table's oldest receive that admits the message.
    #[inline(never)]
    fn oldest_kind(&self, message: Envelope) -> Option<Wildcards> {
        let kinds = (0..Wildcards::KINDS).filter(|&kind| self.tabled[kind] > 0).map(Wildcards);
        let ages = kinds
            .filter_map(|kind| Some((self.ages[self.table.first(message.widened(kind))? as usize], kind)));
        ages.min_by_key(|&(age, _)| age).map(|(_, kind)| kind)
    }

    #[inline(never)]
    fn table_oldest(&mut self) {
        let (wanted, receive) = self.queue[self.front];
        self.front += 1;
        if self.ages.len() <= receive.index() {
            self.ages.resize(receive.index() + 1, 0);
        }
        self.clock += 1;
        self.ages[receive.index()] = self.clock;
        self.table.push(wanted, receive.0);
        self.tabled[wanted.wildcards().0] += 1;
        self.in_table += 1;
    }

    #[inline]
    fn count_out(&mut self, Wildcards(kind): Wildcards) {
        self.tabled[kind] -= 1;
        self.in_table -= 1;
    }
}
