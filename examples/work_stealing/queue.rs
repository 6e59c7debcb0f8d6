//! A queue of tasks on each rank, from which idle ranks steal while its owner computes.
//!
//! The owner takes its newest task, which keeps the queue short. A thief takes the oldest, which is likely the largest.

use std::thread::yield_now;

use anyhow::{Result, ensure};
use rmpi_safe::prelude::*;

/// One rank's handle on all the queues.
pub(crate) struct Queue<T> {
    /// How many tasks each rank's ring has lost at its old end, and where its new end is. Its lock guards the ring too.
    ends: Window<[usize; 2]>,
    rings: Window<T>,
    /// On rank 0: the tasks that wait or are being done. Empty queues alone do not mean that the work is over.
    unfinished: Window<i64>,
    rank: Rank,
    ranks: Rank,
    /// How many tasks this rank has taken from others.
    pub(crate) stolen: u64,
}

impl<T: Plain> Queue<T> {
    /// Queues with room for `capacity` tasks each, of which rank 0's has `first`. Collective.
    pub(crate) fn new(comm: &impl Communicator, capacity: usize, first: T) -> Result<Self> {
        let queue = Self {
            ends: Window::allocate(comm, 1)?,
            rings: Window::allocate(comm, capacity)?,
            unfinished: Window::from_vec(comm, vec![1])?,
            rank: comm.rank(),
            ranks: comm.size(),
            stolen: 0,
        };
        if queue.rank == 0 {
            queue.push(&[first])?;
        }
        Ok(queue)
    }

    /// Does tasks until no rank has any. `work` gives the further tasks that one leads to. All ranks call it.
    pub(crate) fn run(&mut self, mut work: impl FnMut(T) -> Vec<T>) -> Result<()> {
        while let Some(task) = self.next()? {
            let more = work(task);
            // They count before a thief can finish one, so the count is 0 only at the end.
            self.add_unfinished(more.len() as i64 - 1)?;
            self.push(&more)?;
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Option<T>> {
        if let Some(task) = self.take(self.rank)? {
            return Ok(Some(task));
        }
        while self.add_unfinished(0)? > 0 {
            if let Some(task) = self.take(fastrand::i32(0..self.ranks))? {
                self.stolen += 1;
                return Ok(Some(task));
            }
            yield_now();
        }
        Ok(None)
    }

    fn push(&self, tasks: &[T]) -> Result<()> {
        let (rank, capacity) = (self.rank, self.rings.len());
        let ends = self.ends.lock(rank, LockKind::Exclusive)?;
        let [old, new] = ends.load(rank, 0)?;
        ensure!(
            new - old + tasks.len() <= capacity,
            "rank {rank}'s queue has room for only {capacity} tasks"
        );
        let ring = self.rings.lock(rank, LockKind::Shared)?;
        for (index, &task) in (new..).zip(tasks) {
            ring.store(rank, index % capacity, task)?;
        }
        ring.close()?;
        ends.store(rank, 0, [old, new + tasks.len()])?;
        Ok(ends.close()?)
    }

    fn take(&self, from: Rank) -> Result<Option<T>> {
        let ends = self.ends.lock(from, LockKind::Exclusive)?;
        let (index, rest) = match ends.load(from, 0)? {
            [old, new] if old == new => return Ok(None),
            [old, new] if from == self.rank => (new - 1, [old, new - 1]),
            [old, new] => (old, [old + 1, new]),
        };
        let task = self.rings.lock(from, LockKind::Shared)?.load(from, index % self.rings.len())?;
        ends.store(from, 0, rest)?;
        ends.close()?;
        Ok(Some(task))
    }

    /// Gives the count before the change.
    fn add_unfinished(&self, change: i64) -> Result<i64> {
        Ok(self.unfinished.lock(0, LockKind::Shared)?.fetch_and_op(0, 0, change, Op::Sum)?)
    }
}
