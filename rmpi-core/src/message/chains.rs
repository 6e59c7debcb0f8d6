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
        let ends = self.ends.entry(envelope.key()).or_insert(Ends { first: item, last: NONE });
        let before = std::mem::replace(&mut ends.last, item);
        self.link(item, Neighbours { before, after: NONE });
    }

    /// Like [`push`](Self::push), but ahead of the items for which `follows` holds, which are the last ones.
    pub(super) fn insert(&mut self, envelope: Envelope, item: u32, follows: impl Fn(u32) -> bool) {
        let ends = self.ends.get(&envelope.key()).filter(|ends| follows(ends.last));
        let Some(&Ends { first: mut front, last: mut back }) = ends else { return self.push(envelope, item) };
        // Items come back in their order or its reverse, so the place is near one end.
        let after = loop {
            if follows(front) {
                break front;
            }
            let before = self.neighbours[back as usize].before;
            if !follows(before) {
                break back;
            }
            (front, back) = (self.neighbours[front as usize].after, before);
        };
        let before = std::mem::replace(&mut self.neighbours[after as usize].before, item);
        self.link(item, Neighbours { before, after });
        if before == NONE {
            self.ends.get_mut(&envelope.key()).expect("the chain has an item").first = item;
        }
    }

    /// Gives an item its neighbours, and tells the one before it.
    fn link(&mut self, item: u32, neighbours: Neighbours) {
        if self.neighbours.len() <= item as usize {
            self.neighbours.resize(item as usize + 1, neighbours);
        }
        if neighbours.before != NONE {
            self.neighbours[neighbours.before as usize].after = item;
        }
        self.neighbours[item as usize] = neighbours;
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
