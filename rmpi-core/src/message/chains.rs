//! Queues of small integers, by envelope, from which any member can be taken in constant time.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::envelope::Envelope;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Neighbours {
    before: u32,
    after: u32,
}

/// Doubly linked lists threaded through one array. An item is in at most one of them.
#[derive(Default)]
pub(super) struct Chains {
    ends: HashMap<u128, Ends>,
    neighbours: Vec<Neighbours>,
}

impl Chains {
    #[inline]
    pub(super) fn push(&mut self, envelope: Envelope, item: u32) {
        let mut new = Neighbours { before: NONE, after: NONE };
        if self.neighbours.len() <= item as usize {
            self.neighbours.resize(item as usize + 1, new);
        }
        let ends = self.ends.entry(envelope.key()).or_insert(Ends { first: item, last: NONE });
        new.before = std::mem::replace(&mut ends.last, item);
        if new.before != NONE {
            self.neighbours[new.before as usize].after = item;
        }
        self.neighbours[item as usize] = new;
    }

    pub(super) fn first(&self, envelope: Envelope) -> Option<u32> {
        self.ends.get(&envelope.key()).map(|ends| ends.first)
    }

    /// Takes out the oldest item under `envelope`, with one look-up.
    #[inline]
    pub(super) fn take_first(&mut self, envelope: Envelope) -> Option<u32> {
        let Entry::Occupied(mut ends) = self.ends.entry(envelope.key()) else { return None };
        let Ends { first, last } = *ends.get();
        if first == last {
            ends.remove();
        } else {
            let second = self.neighbours[first as usize].after;
            (ends.get_mut().first, self.neighbours[second as usize].before) = (second, NONE);
        }
        Some(first)
    }

    /// The items under one envelope, oldest first.
    pub(super) fn iter(&self, envelope: Envelope) -> impl Iterator<Item = u32> {
        let after = |&item: &u32| Some(self.neighbours[item as usize].after).filter(|&next| next != NONE);
        std::iter::successors(self.first(envelope), after)
    }

    /// Takes out an item that was pushed under `envelope`.
    pub(super) fn remove(&mut self, envelope: Envelope, item: u32) {
        let Neighbours { before, after } = self.neighbours[item as usize];
        let Entry::Occupied(mut ends) = self.ends.entry(envelope.key()) else {
            unreachable!("the item is in a chain")
        };
        match (before, after) {
            (NONE, NONE) => drop(ends.remove()),
            (NONE, _) => ends.get_mut().first = after,
            (_, NONE) => ends.get_mut().last = before,
            _ => {}
        }
        if before != NONE {
            self.neighbours[before as usize].after = after;
        }
        if after != NONE {
            self.neighbours[after as usize].before = before;
        }
    }
}
