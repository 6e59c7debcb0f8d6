//! Counts the ways to place queens on a board. The search starts as one task on rank 0, and spreads by theft.
//!
//! `cargo run --release --example work_stealing`

mod queue;

use anyhow::{Result, ensure};
use clap::Parser;
use rmpi_safe::prelude::*;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::queue::Queue;

/// The known answers for 1 queen and more, which are sequence A000170 of the OEIS.
const ANSWERS: [u64; 16] =
    [1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14_200, 73_712, 365_596, 2_279_184, 14_772_512];

/// A task with this many queens is searched to the end, and one with fewer is split.
const SPLIT_ROWS: u32 = 3;

/// Counts the ways to place N queens on N by N squares so that none attacks another, and checks that against the known
/// answer. It starts 4 ranks, unless it runs under rmpirun.
#[derive(Parser)]
#[command(name = "work_stealing")]
struct Arguments {
    /// The number of queens
    #[arg(long, value_name = "N", default_value_t = 14)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=ANSWERS.len() as i64))]
    queens: u32,
}

/// A board with a queen in each of its first rows. A bit says that a square of the next row is attacked.
#[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Board {
    from_above: u32,
    from_left: u32,
    from_right: u32,
}

impl Board {
    fn queens(self) -> u32 {
        self.from_above.count_ones()
    }

    /// The boards with one more queen.
    fn children(self, side: u32) -> impl Iterator<Item = Self> {
        let attacked = self.from_above | self.from_left | self.from_right;
        (0..side).map(|column| 1 << column).filter(move |square| attacked & square == 0).map(move |square| {
            Self {
                from_above: self.from_above | square,
                from_left: (self.from_left | square) << 1,
                from_right: (self.from_right | square) >> 1,
            }
        })
    }

    fn solutions(self, side: u32) -> u64 {
        if self.queens() == side { 1 } else { self.children(side).map(|child| child.solutions(side)).sum() }
    }
}

fn main() -> Result<()> {
    let Arguments { queens } = Arguments::parse();
    rmpi_safe::launch(4, |world| run(&world, queens))
}

fn run(world: &SimpleCommunicator, side: u32) -> Result<()> {
    // A rank works depth first, so its queue holds the children of at most one board of each row.
    let mut queue = Queue::new(world, (SPLIT_ROWS * side) as usize, Board::new_zeroed())?;
    let (mut tasks, mut solutions) = (0, 0);
    queue.run(|board| {
        tasks += 1;
        if board.queens() < SPLIT_ROWS.min(side) {
            return board.children(side).collect();
        }
        solutions += board.solutions(side);
        Vec::new()
    })?;

    let solutions: u64 = world.all_reduce(solutions, SystemOperation::sum())?;
    let known = ANSWERS[side as usize - 1];
    ensure!(solutions == known, "found {solutions} solutions, but there are {known}");
    if let Some(shares) = world.gather_parts(0, [tasks, queue.stolen])? {
        println!("{side} queens have {solutions} solutions");
        for (rank, share) in shares.iter().enumerate() {
            println!("rank {rank} did {} tasks, of which it stole {}", share[0], share[1]);
        }
    }
    Ok(())
}
