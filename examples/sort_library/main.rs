//! Uses a library that caches its private communicator and its plan under a key.
//!
//! `cargo run --release --example sort_library`

mod library;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rmpi_safe::prelude::*;

use crate::library::Sorter;

/// Sorts random numbers on all ranks, and then on the even and the odd ones, and checks the results. It starts 5 ranks,
/// unless it runs under rmpirun.
#[derive(Parser)]
#[command(name = "sort_library")]
struct Arguments {
    /// How many numbers each rank has
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    values: u32,
}

fn main() -> Result<()> {
    let Arguments { values } = Arguments::parse();
    rmpi_safe::launch(5, |world| run(&world, values as usize))
}

fn run(world: &SimpleCommunicator, len: usize) -> Result<()> {
    // This would take the library's first message, if that were sent on `world`.
    let any_message = world.start_receive::<Rank>(ANY_SOURCE, ANY_TAG)?;
    sort_and_check(world, len)?;
    world.this_process().send(&world.rank());
    ensure!(any_message.wait()?.0 == world.rank(), "a message of the library's has come to its caller");

    let half = world.try_split(Color::with_value(world.rank() % 2), 0)?.context("no colour")?;
    sort_and_check(&half, len)?;
    let cached = Arc::downgrade(&Sorter::of(&half)?);
    ensure!(cached.strong_count() == 1, "the communicator has not kept its sorter");
    drop(half);
    ensure!(cached.strong_count() == 0, "the sorter has outlived its communicator");

    world.barrier();
    if world.rank() == 0 {
        println!("sorted {} numbers on all ranks, and then on each half", len * world.size() as usize);
    }
    Ok(())
}

fn sort_and_check(comm: &SimpleCommunicator, len: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(comm.rank() as u64);
    let mut values: Vec<u32> = (0..len).map(|_| random.u32(..)).collect();
    let before = comm.gather_vec(0, &values)?;

    Sorter::of(comm)?.sort(&mut values)?;

    if let Some((mut expected, found)) = before.zip(comm.gather_vec(0, &values)?) {
        expected.sort_unstable();
        ensure!(found == expected, "the numbers are not sorted");
    }
    Ok(())
}
