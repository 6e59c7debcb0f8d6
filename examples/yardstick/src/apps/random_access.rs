//! Every rank flips bits at random places of a table that is spread over all, with one accumulate for each.

use std::ops::Range;

use rmpi_safe::prelude::*;

use super::{draw, home};
use crate::harness::{Case, Harness};

/// The words of each rank's part: 8 MiB.
const LEN: usize = 1 << 20;
/// The updates from one flush to the next.
const BATCH: usize = 1024;
const CHECKED_BATCHES: usize = 256;

/// Makes this rank's updates of some batches.
fn update(world: &SimpleCommunicator, table: &Window<u64>, batches: Range<usize>) -> Result<()> {
    let (rank, ranks, epoch) = (world.rank(), world.size(), table.lock_all()?);
    for batch in batches {
        for index in batch * BATCH..(batch + 1) * BATCH {
            let bits = draw(rank, index);
            let (target, at) = home(bits, ranks, LEN);
            epoch.accumulate(target, at, &[bits], Op::BitwiseXor)?;
        }
        epoch.flush_all()?;
    }
    epoch.close()
}

pub(super) fn run(harness: &Harness, name: &str) -> Result<()> {
    let world = &harness.world;
    let mut table = Window::allocate(world, LEN)?;

    update(world, &table, 0..CHECKED_BATCHES)?;
    world.barrier();
    let mut expected = vec![0; LEN];
    for bits in
        (0..world.size()).flat_map(|rank| (0..CHECKED_BATCHES * BATCH).map(move |index| draw(rank, index)))
    {
        let (target, at) = home(bits, world.size(), LEN);
        expected[at] ^= if target == world.rank() { bits } else { 0 };
    }
    assert!(*table.local()? == expected, "{name} got wrong data");

    // Each trial goes on with the sequence, so that none finds its places in a cache.
    let mut done = CHECKED_BATCHES;
    harness.measure(Case { name, bytes: size_of::<u64>(), operations: BATCH }, |batches| {
        done += batches;
        update(world, &table, done - batches..done)
    })?;
    table.free()
}
