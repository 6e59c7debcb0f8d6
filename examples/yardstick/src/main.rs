//! Times rmpi: `rmpirun -n 2 yardstick [FILTER]` runs the cases whose names contain `FILTER`.
//!
//! Each case prints `name<TAB>bytes<TAB>nanoseconds per operation`. The filter `none` only starts the ranks,
//! meets at one barrier and ends, so that run's wall time is the cost of a launch.

mod apps;
mod awaited;
mod coll;
mod harness;
mod io;
mod object;
mod p2p;
mod pages;
mod rma;
mod waiting;

use std::env;
use std::error::Error;

use harness::Harness;
use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 2)]
fn main(world: SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let filter = env::args().nth(1).unwrap_or_default();
    if filter.starts_with("io/") {
        return Ok(io::run(&Harness::new(world, filter))?);
    }
    if filter.starts_with("app/") {
        return Ok(apps::run(&Harness::new(world, filter))?);
    }
    if world.size() % 2 != 0 {
        return Err(
            format!("all cases but io/ and app/ need an even number of ranks, not {}", world.size()).into()
        );
    }
    if filter == "none" {
        world.barrier();
        return Ok(());
    }
    let harness = Harness::new(world, filter);
    p2p::run(&harness)?;
    coll::run(&harness)?;
    object::run(&harness)?;
    rma::run(&harness)?;
    io::run(&harness)?;
    awaited::run(&harness)?;
    waiting::run(&harness)?;
    apps::run(&harness)?;
    Ok(())
}
