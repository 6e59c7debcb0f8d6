//! The table in which origins find the region that an address lies in, at a cost that their number does not affect.
//!
//! A region of more than `2^(c-1)` and at most `2^c` bytes is of class `c`, and is hashed by its class and the cell
//! of `2^c` addresses that it starts in. So a lookup tries two cells for each class in use. The table lies in shared
//! memory. Its owner inserts at any time, and removes only with its gate shut, so a slot that has a length is whole
//! and stays so while an origin is inside.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::pool::Block;

/// An attached region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// Not zero.
    pub(super) start: usize,
    /// Not zero.
    pub(super) len: usize,
    /// Absent if the region is its owner's private memory at `start`.
    pub(super) block: Option<Block>,
}

impl Entry {
    fn class(self) -> u32 {
        self.len.next_power_of_two().ilog2()
    }

    /// Its bit in a set of classes.
    pub(super) fn class_bit(self) -> u64 {
        1 << self.class()
    }

    #[inline]
    pub(super) fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.len
    }
}

/// Start, length and block. Without a length the slot is free, and if its start is zero too it has never been used.
pub(super) type Slot = [AtomicU64; 3];

/// A power of two of slots, of which at least one has never been used.
#[derive(Clone, Copy)]
pub(super) struct Directory<'a>(pub(super) &'a [Slot]);

impl<'a> Directory<'a> {
    /// The slots in which a region of this class and cell may lie, and then the first unused one.
    fn chain(self, class: u32, cell: usize) -> impl Iterator<Item = (&'a Slot, [usize; 3])> {
        let hash = (cell ^ (class as usize).rotate_right(8)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (before, after) = self.0.split_at(hash >> (usize::BITS - self.0.len().ilog2()));
        after.iter().chain(before).map(|slot @ [start, len, block]| {
            // Acquire pairs with the release in `store`, and so comes first.
            let len = len.load(Acquire);
            (slot, [start.load(Relaxed), len, block.load(Relaxed)].map(|word| word as usize))
        })
    }

    fn home(self, entry: Entry) -> impl Iterator<Item = (&'a Slot, [usize; 3])> {
        self.chain(entry.class(), entry.start >> entry.class())
    }

    pub(super) fn find(self, mut classes: u64, address: usize) -> Option<Entry> {
        let next_class = || {
            let class = (classes != 0).then(|| classes.trailing_zeros())?;
            classes &= classes - 1;
            Some(class)
        };
        std::iter::from_fn(next_class)
            .flat_map(|class| {
                [address >> class, (address >> class).wrapping_sub(1)].map(|cell| (class, cell))
            })
            .flat_map(|(class, cell)| self.chain(class, cell).take_while(|&(_, words)| words[..2] != [0; 2]))
            .map(|(_, [start, len, block])| Entry { start, len, block: (block != 0).then_some(Block(block)) })
            .find(|entry| entry.contains(address))
    }

    pub(super) fn insert(self, entry: Entry) {
        let (slot, _) = self.home(entry).find(|(_, [_, len, _])| *len == 0).expect("the table has room");
        store(slot, [entry.start, entry.len, entry.block.map_or(0, |block| block.0)]);
    }

    pub(super) fn remove(self, entry: Entry) {
        let found = self.home(entry).find(|(_, [start, len, _])| (*start, *len) == (entry.start, entry.len));
        store(found.expect("the entry is in the table").0, [1, 0, 0]);
    }

    pub(super) fn clear(self) {
        self.0.iter().for_each(|slot| store(slot, [0; 3]));
    }
}

fn store(slot: &Slot, [start, len, block]: [usize; 3]) {
    slot[0].store(start as u64, Relaxed);
    slot[2].store(block as u64, Relaxed);
    slot[1].store(len as u64, Release);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_what_a_list_would(
            first in prop_oneof![Just(1usize), Just(isize::MAX as usize - 500)],
            regions in prop::collection::vec((0..3usize, 1..70usize, any::<bool>()), 1..30),
        ) {
            let slots: Vec<Slot> = (0..32).map(|_| Slot::default()).collect();
            let (directory, mut end, mut classes) = (Directory(&slots), first, 0);
            let mut entries = Vec::new();
            for (gap, len, stays) in regions {
                let entry = Entry { start: end + gap, len, block: None };
                directory.insert(entry);
                (end, classes) = (entry.start + len, classes | entry.class_bit());
                entries.push((entry, stays));
            }
            entries.iter().filter(|(_, stays)| !stays).for_each(|&(entry, _)| directory.remove(entry));
            for address in first - 1..end + 2 {
                let expected = entries.iter().find(|(entry, stays)| *stays && entry.contains(address));
                prop_assert_eq!(directory.find(classes, address), expected.map(|&(entry, _)| entry));
            }
        }
    }
}
