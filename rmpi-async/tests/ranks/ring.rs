//! The ranks as a ring, and data that tells where it came from.

use rmpi_async::prelude::*;

/// More elements than one piece of a transfer, or an eager message, holds. It is no multiple of either.
pub(crate) const LONG: usize = 100_003;

pub(crate) fn right(world: &AsyncComm) -> Rank {
    (world.rank() + 1) % world.size()
}

pub(crate) fn left(world: &AsyncComm) -> Rank {
    (world.rank() + world.size() - 1) % world.size()
}

pub(crate) fn pattern(seed: i32, len: usize) -> Vec<u64> {
    (0..len as u64).map(|index| (seed as u64) << 32 | index).collect()
}
