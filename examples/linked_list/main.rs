//! All ranks append to one linked list at once. Each node lies in the memory of the rank that made it.
//!
//! `cargo run --release --example linked_list`

mod list;

use anyhow::{Result, ensure};
use clap::Parser;
use rmpi_safe::prelude::*;

use crate::list::List;

/// Builds a list in a dynamic window, and checks that it has each rank's values once and in order. It starts 4 ranks,
/// unless it runs under rmpirun.
#[derive(Parser)]
#[command(name = "linked_list")]
struct Arguments {
    /// How many values each rank appends
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    values: u32,
}

fn main() -> Result<()> {
    let Arguments { values } = Arguments::parse();
    rmpi_safe::launch(4, |world| run(&world, values.into()))
}

fn run(world: &SimpleCommunicator, count: u64) -> Result<()> {
    let (rank, ranks) = (world.rank() as u64, world.size() as u64);
    let mut list = List::new(world)?;
    for index in 0..count {
        list.push(index * ranks + rank)?;
    }
    world.barrier();

    if rank == 0 {
        let values = list.to_vec()?;
        let mut seen = vec![0; ranks as usize];
        for value in &values {
            let (index, maker) = (value / ranks, (value % ranks) as usize);
            ensure!(index == seen[maker], "rank {maker}'s value {index} is in the place of {}", seen[maker]);
            seen[maker] += 1;
        }
        ensure!(
            seen.iter().all(|&found| found == count),
            "the list has {seen:?} of the ranks' {count} values"
        );
        let hops = values.windows(2).filter(|pair| pair[0] % ranks != pair[1] % ranks).count();
        println!("the list has all {} values, and leads to another rank {hops} times", values.len());
    }
    Ok(list.free()?)
}
