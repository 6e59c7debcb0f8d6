//! Whole applications, for any number of ranks. `peers/apps.c` has their twins in C.

mod hash_table;
mod random_access;
mod stencil;

use rmpi_safe::prelude::*;

use crate::harness::Harness;

type Application = fn(&Harness, &str) -> Result<()>;

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let applications: [(&str, Application); _] = [
        ("app/stencil", stencil::run),
        ("app/random_access", random_access::run),
        ("app/hash_table", hash_table::run),
    ];
    applications.iter().filter(|(name, _)| harness.wants(name)).try_for_each(|(name, run)| run(harness, name))
}

/// A number that looks random. No two inputs give the same, and only zero gives zero.
fn scramble(number: u64) -> u64 {
    let spread = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ spread >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32)
}

/// The rank that holds what a scrambled number names, and where among its `len` places.
fn home(scrambled: u64, ranks: Rank, len: usize) -> (Rank, usize) {
    ((((scrambled >> 32) * ranks as u64) >> 32) as Rank, scrambled as usize % len)
}

/// The number with this `index` in a rank's own sequence. It is not zero.
fn draw(rank: Rank, index: usize) -> u64 {
    scramble(((rank as u64 + 1) << 40) + index as u64)
}
