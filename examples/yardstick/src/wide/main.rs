//! Times many more operations, sizes and rank counts than `yardstick` does, each for a few milliseconds:
//! `rmpirun -n 2 wide [FILTER]`. Its twin is `peers/wide.c`, and its output is that of `yardstick`.
//!
//! Each case is first run once on fresh buffers, and prints a digest of what all ranks have received. The twin must
//! print the same.

mod bench;
mod collectives;
mod curves;
mod futures;
#[path = "../harness.rs"]
mod harness;
mod many;
mod messages;
mod threads;
mod types;
mod values;
mod windows;

use std::env;
use std::error::Error;
use std::hint::black_box;

use harness::{Harness, Pace};
use rmpi_safe::prelude::*;

#[cfg(feature = "shared-heap")]
#[global_allocator]
static HEAP: SharedHeap = SharedHeap;

#[rmpi_safe::main(ranks = 2)]
fn main(world: SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let ranks = world.size();
    if ranks < 2 {
        return Err("the cases need at least 2 ranks".into());
    }
    // Once it has freed a long block, glibc keeps those up to that length, and results do not meet page faults.
    drop(black_box(Vec::<u8>::with_capacity(30 << 20)));
    let mut harness = Harness::new(world, env::args().nth(1).unwrap_or_default());
    let of_any = [("group", collectives::CASES), ("value", values::CASES), ("contended", windows::CONTENDED)];
    let of_two = [
        ("curve", curves::CASES),
        ("message", messages::CASES),
        ("type", types::CASES),
        ("window", windows::CASES),
        ("future", futures::CASES),
        ("many", many::CASES),
        ("threads", threads::CASES),
    ];
    for (family, cases) in of_any.into_iter().chain(of_two.into_iter().filter(|_| ranks == 2)) {
        // Threads that take turns on a core need longer trials.
        let seconds = if ranks > 2 || family == "threads" { 0.002 } else { 0.0005 };
        harness.pace = Pace { trials: 5, seconds };
        bench::run(&harness, family, cases)?;
    }
    Ok(())
}
