//! The engine under the calls: sleeping and waking, threads, and the memory that it holds.

mod memory;
mod panics;
mod sleep;
mod threads;

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use rmpi_safe::prelude::*;

/// A length in bytes whose send waits for its receive.
const LONG: usize = 1 << 20;

/// A thread of any rank, as the kernel sees it.
struct Task(PathBuf);

impl Task {
    fn current() -> Self {
        Self(fs::canonicalize("/proc/thread-self").unwrap())
    }

    /// The calling thread of `rank`. Collective.
    fn of_rank(world: &SimpleCommunicator, rank: Rank) -> Self {
        let mut id = [Self::current().0.file_name().unwrap().to_str().unwrap().parse::<u32>().unwrap()];
        world.process_at_rank(rank).broadcast_into(&mut id);
        Self(format!("/proc/{}", id[0]).into())
    }

    fn is_asleep(&self) -> bool {
        fs::read_to_string(self.0.join("status")).unwrap().contains("State:\tS")
    }

    /// Waits, outside MPI, until the thread has stopped spinning and yielding.
    fn await_sleep(&self) {
        while !self.is_asleep() {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
