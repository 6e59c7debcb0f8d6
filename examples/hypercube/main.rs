//! An all-gather on a hypercube, by post and start: a rank only ever synchronises with one partner at a time.
//!
//! In step `d` each rank gives all that it has to the rank whose number differs in bit `d`, so what it has doubles.
//!
//! `cargo run --release --example hypercube`

use anyhow::{Result, ensure};
use clap::Parser;
use rmpi_safe::prelude::*;

/// Gives every rank the blocks of all, and checks them. It starts 8 ranks, unless it runs under rmpirun with another
/// power of two.
#[derive(Parser)]
#[command(name = "hypercube")]
struct Arguments {
    /// The numbers in each rank's block
    #[arg(long, value_name = "N", default_value_t = 1000)]
    block: u32,
    /// How often to do it
    #[arg(long, value_name = "N", default_value_t = 100)]
    rounds: u32,
}

fn main() -> Result<()> {
    let Arguments { block, rounds } = Arguments::parse();
    rmpi_safe::launch(8, |world| run(&world, block as usize, rounds as usize))
}

fn run(world: &SimpleCommunicator, block: usize, rounds: usize) -> Result<()> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    ensure!(ranks.is_power_of_two(), "a hypercube needs a power of two of ranks, and {ranks} is none");
    let mut blocks = Window::<usize>::allocate(world, ranks * block)?;

    for round in 0..rounds {
        // The numbers differ in each round, so one that comes too early or too late is noticed.
        let number = |index| round * ranks * block + index;
        let mut part = blocks.local()?;
        (rank * block..(rank + 1) * block).for_each(|index| part[index] = number(index));
        drop(part);

        all_gather(&blocks, world, block)?;

        for (index, &found) in blocks.local()?.iter().enumerate() {
            ensure!(found == number(index), "in round {round}, element {index} is {found}");
        }
    }
    world.barrier();
    if rank == 0 {
        println!(
            "{ranks} ranks gathered {} numbers in {} steps, {rounds} times",
            ranks * block,
            ranks.ilog2()
        );
    }
    Ok(())
}

/// Each rank's part has its own block at its place, and gets the others. Collective.
fn all_gather(blocks: &Window<usize>, world: &SimpleCommunicator, block: usize) -> Result<()> {
    for dimension in 0..world.size().ilog2() {
        let partner = world.rank() ^ (1 << dimension);
        // So far this rank has the blocks of the ranks that differ from it only in lower bits.
        let start = (world.rank() >> dimension << dimension) as usize * block;
        let gathered = start..start + (block << dimension);

        // Both post before they start, because a start waits for the partner's post.
        let exposure = blocks.post(&[partner])?;
        let epoch = blocks.start(&[partner])?;
        epoch.put(partner, start, &Own(gathered))?;
        epoch.close()?;
        exposure.wait()?;
    }
    Ok(())
}
