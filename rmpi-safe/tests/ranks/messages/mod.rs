//! Point-to-point messages and their requests.

mod bad_input;
mod cancel;
mod exchange;
mod generalized;
mod matching;
mod modes;
mod owned;
mod partitioned;
mod persistent;
mod probe;
mod scoped;
#[cfg(feature = "serde")]
mod serialized;
mod values;

use rmpi_safe::prelude::*;

/// A length in bytes that is far beyond what a receiver buffers, so that its send waits for the receive.
const LONG: usize = 3 << 20;

/// Lengths in bytes on both sides of each change of protocol.
fn lengths() -> impl Iterator<Item = usize> {
    let edges = [32, 64, 1 << 10, 8 << 10, 32 << 10, 64 << 10, 256 << 10, 1 << 20];
    [0, 1, 8180, 8181, LONG].into_iter().chain(edges.into_iter().flat_map(|edge| edge - 1..=edge + 1))
}

/// Bytes whose period is a prime, so that a piece in the wrong place shows.
fn pattern(len: usize, seed: Rank) -> Vec<u8> {
    let period: Vec<u8> = (0..251).map(|index| (index * 7 + seed) as u8).collect();
    let mut bytes = period.repeat(len / period.len() + 1);
    bytes.truncate(len);
    bytes
}

/// The next rank and the previous one, in a ring.
fn neighbours(world: &SimpleCommunicator) -> (Rank, Rank) {
    ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size())
}

/// Repeats a test form until it gives something.
fn poll<T>(mut test: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(value) = test() {
            return value;
        }
    }
}
