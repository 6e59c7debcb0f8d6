//! A hash table with linear probing, spread over all ranks. In a round each rank inserts its keys, and then looks up
//! those of the next rank.

use rmpi_safe::prelude::*;
use rmpi_safe::window::Locked;

use super::{draw, home};
use crate::harness::{Case, Harness};

/// The slots of each rank's part. A slot is a key, which is zero while it is free, and a value.
const SLOTS: usize = 1 << 15;
/// Each rank's keys, which fill half of the table.
const KEYS: usize = SLOTS / 2;

struct Table<'w> {
    epoch: Locked<'w, u64>,
    ranks: Rank,
}

impl Table<'_> {
    /// The rank that has `key`, and the places there at which it may be.
    fn probes(&self, key: u64) -> (Rank, impl Iterator<Item = usize> + use<>) {
        let (rank, first) = home(key, self.ranks, SLOTS);
        (rank, (first..first + SLOTS).map(|slot| 2 * (slot % SLOTS)))
    }

    fn insert(&self, key: u64, value: u64) -> Result<()> {
        let (rank, probes) = self.probes(key);
        for at in probes {
            if self.epoch.compare_and_swap(rank, at, 0, key)? == 0 {
                self.epoch.put(rank, at + 1, &[value])?;
                return self.epoch.flush(rank);
            }
        }
        panic!("rank {rank}'s part of the table is full");
    }

    fn find(&self, key: u64) -> Result<Option<u64>> {
        let ((rank, probes), mut slot) = (self.probes(key), [0; 2]);
        for at in probes {
            self.epoch.get(rank, at, &mut slot)?;
            match slot {
                [0, _] => break,
                [found, value] if found == key => return Ok(Some(value)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Gives how many keys were found with their values.
fn round(world: &SimpleCommunicator, window: &mut Window<u64>) -> Result<usize> {
    let (rank, ranks, mut found) = (world.rank(), world.size(), 0);
    window.local()?.fill(0);
    world.barrier();
    let table = Table { epoch: window.lock_all()?, ranks };
    (0..KEYS).try_for_each(|index| table.insert(draw(rank, index), index as u64))?;
    world.barrier();
    for index in 0..KEYS {
        found += usize::from(table.find(draw((rank + 1) % ranks, index))? == Some(index as u64));
    }
    table.epoch.close()?;
    world.barrier();
    Ok(found)
}

pub(super) fn run(harness: &Harness, name: &str) -> Result<()> {
    let mut window = Window::allocate(&harness.world, 2 * SLOTS)?;
    harness.measure(Case { name, bytes: size_of::<[u64; 2]>(), operations: 2 * KEYS }, |rounds| {
        for _ in 0..rounds {
            assert_eq!(round(&harness.world, &mut window)?, KEYS, "{name} has lost keys");
        }
        Ok(())
    })?;
    window.free()
}
