//! One step of the program: its communicator, its random choices and its results.

use std::fmt::{Debug, Write};
use std::hash::{DefaultHasher, Hasher};

use fastrand::Rng;
use mpi::point_to_point::Status;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, Rank, Tag};

use crate::element::Element;

pub struct Step<'a> {
    pub comm: &'a SimpleCommunicator,
    pub rank: Rank,
    pub size: Rank,
    /// A tag that no other step uses.
    pub tag: Tag,
    /// Gives the same on all ranks, which must therefore draw from it alike.
    pub shared: Rng,
    /// Gives this rank's data and private choices.
    pub own: Rng,
    log: &'a mut String,
}

impl<'a> Step<'a> {
    pub fn new(comm: &'a SimpleCommunicator, number: i32, seed: u64, log: &'a mut String) -> Self {
        let own = Rng::with_seed(seed.rotate_left(17) ^ SimpleCommunicator::world().rank() as u64);
        let (rank, size) = (comm.rank(), comm.size());
        Self { comm, rank, size, tag: number, shared: Rng::with_seed(seed), own, log }
    }

    /// A number of elements that all ranks agree on: mostly a few, and at times enough for any protocol.
    pub fn count(&mut self) -> usize {
        let limit = [4, 4, 4, 40, 40, 40, 2000, 2000, 2000, 50_000][self.shared.usize(..10)];
        self.shared.usize(..limit)
    }

    pub fn values<T: Element>(&mut self, count: usize) -> Vec<T> {
        // An empty vector of bytes that has never allocated has the address 1, which is Open MPI's `MPI_IN_PLACE`.
        let mut values = Vec::with_capacity(count + 1);
        values.resize_with(count, || T::draw(&mut self.own));
        values
    }

    /// The destination and the source in a ring with a random stride.
    pub fn ring(&mut self) -> (Rank, Rank) {
        let stride = self.shared.i32(0..self.size);
        ((self.rank + stride) % self.size, (self.rank + self.size - stride) % self.size)
    }

    /// Displacements for parts with these counts, out of order and with gaps, and the length that holds them.
    pub fn arrange(&mut self, counts: &[Count]) -> (Vec<Count>, usize) {
        let mut order = Vec::from_iter(0..counts.len());
        self.own.shuffle(&mut order);
        let (mut displacements, mut end) = (vec![0; counts.len()], 0);
        for part in order {
            displacements[part] = end + self.own.i32(0..3);
            end = displacements[part] + counts[part];
        }
        (displacements, end as usize)
    }

    /// Records a result.
    pub fn note(&mut self, name: &str, result: impl Debug) {
        writeln!(self.log, "{} {name}: {result:?}", self.tag).unwrap();
    }

    /// Records the first few values, and a hash of all.
    pub fn note_values<T: Element>(&mut self, name: &str, values: &[T]) {
        let mut hasher = DefaultHasher::new();
        values.iter().for_each(|value| hasher.write_u64(value.bits()));
        self.note(name, (values.len(), &values[..values.len().min(6)], hasher.finish()));
    }

    pub fn note_message<T: Element>(&mut self, name: &str, values: &[T], status: Status) {
        self.note(name, (status, status.count(T::equivalent_datatype())));
        self.note_values(name, values);
    }
}
