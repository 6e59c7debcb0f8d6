//! Long and large runs that look for hangs, wrong values and leaks. Each exits with status 0 only if it found none.
//!
//! ```sh
//! cargo run --release --example soak -- kills --jobs 1000
//! cargo run --release --example soak -- mix --seconds 600
//! cargo run --release --example soak -- crowd --ranks 256
//! cargo run --release --example soak -- flood
//! ```

mod footprint;
mod kills;
mod mix;
mod scale;
mod steps;

use std::time::Duration;

use clap::Parser;
use rmpi_safe::launch;
use rmpi_safe::prelude::*;

/// Long and large runs that look for hangs, wrong values and leaks.
#[derive(Parser)]
enum Soak {
    /// Starts short jobs, and kills a rank of each at a random moment
    Kills {
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
        jobs: u32,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Mixes messages, collectives and one-sided operations from several threads, and checks every value
    Mix {
        #[arg(long, default_value_t = 600)]
        seconds: u64,
        #[arg(long, default_value_t = 7)]
        ranks: usize,
        #[arg(long, default_value_t = 3)]
        threads: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Has every rank send to every other, and prints the memory that they then use
    Crowd {
        #[arg(long, default_value_t = 64)]
        ranks: usize,
        /// Fail if the ranks use more than this on average
        #[arg(long, value_name = "KIB")]
        limit: Option<u64>,
    },
    /// Has all ranks flood one, and prints how much that buffers
    Flood {
        #[arg(long, default_value_t = 4)]
        ranks: usize,
    },
}

fn main() -> Result<()> {
    match Soak::parse() {
        Soak::Kills { jobs, seed } => kills::run(jobs, seed),
        Soak::Mix { seconds, ranks, threads, seed } => {
            launch(ranks, |world| mix::run(&world, Duration::from_secs(seconds), threads, seed))
        }
        Soak::Crowd { ranks, limit } => launch(ranks, |world| scale::crowd(&world, limit)),
        Soak::Flood { ranks } => launch(ranks, |world| scale::flood(&world)),
    }
}
