//! Collectives, against what one process would compute from all ranks' data.

mod between_groups;
mod forms;
mod mismatches;
mod mistakes;
mod movement;
mod neighbors;
mod reductions;
mod requests;
mod rsmpi;
mod scale;
mod values;

use std::sync::LazyLock;

use rmpi_safe::prelude::*;

/// Numbers of 8-byte elements on both sides of each length at which an algorithm gives way to another.
const SHORT_COUNTS: [usize; 14] = [0, 1, 4, 5, 32, 33, 128, 129, 512, 513, 1024, 1025, 2048, 2049];
const LONG_COUNTS: [usize; 5] = [(8 << 10) + 1, 16 << 10, (16 << 10) + 1, (32 << 10) + 1, (128 << 10) + 3];

/// The counts to try on a communicator. The long ones would take too long with many ranks.
fn counts(comm: &SimpleCommunicator) -> impl Iterator<Item = usize> + use<> {
    let long = if matches!(comm.size(), 2 | 3 | 5) { &LONG_COUNTS[..] } else { &[] };
    SHORT_COUNTS.into_iter().chain(long.iter().copied())
}

/// Seeded random numbers, of which every rank can look up any other's.
fn data(seed: usize, count: usize) -> &'static [u64] {
    const LEN: usize = 140 << 10;
    static TABLE: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let scramble = |index: u64| (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        (0..LEN as u64).map(|index| scramble(scramble(index) >> 1)).collect()
    });
    &TABLE[seed * 7 % 8191..][..count]
}

/// This rank and the number of ranks, as indices.
fn place(comm: &impl Communicator) -> (usize, usize) {
    (comm.rank() as usize, comm.size() as usize)
}

fn shared_memory(wanted: bool) -> Info {
    CommHints::builder().use_shared_memory(wanted).build().into()
}

/// Runs `test` on a duplicate that keeps to messages, on one that has shared memory from the start, and on one that
/// gets more and more of it as it goes.
fn on_each_path(world: &SimpleCommunicator, test: impl Fn(&SimpleCommunicator) -> Result<()>) -> Result<()> {
    for wish in [Some(false), Some(true), None] {
        let comm = world.duplicate_with_info(&wish.map(shared_memory).unwrap_or_default())?;
        assert_eq!(comm.as_core().team().uses_shared_memory(), wish == Some(true));
        test(&comm)?;
    }
    Ok(())
}
