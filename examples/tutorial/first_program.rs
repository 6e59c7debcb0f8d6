//! The book's "First program".

// ANCHOR: all
use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let share: i32 = (1..=100).filter(|n| n % size == rank).sum();
    let total = world.all_reduce(share, Op::Sum)?;
    println!("rank {rank} of {size} adds up {share} of {total}");
    Ok(())
}
// ANCHOR_END: all

/* ANCHOR: all_prints
rank 0 of 4 adds up 1300 of 5050
rank 1 of 4 adds up 1225 of 5050
rank 2 of 4 adds up 1250 of 5050
rank 3 of 4 adds up 1275 of 5050
ANCHOR_END: all_prints */
