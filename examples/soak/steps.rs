//! The random steps of one thread. The threads with the same number on all ranks draw the same steps, and every value
//! is a function of the step and of the rank that made it, so each rank knows what it must get.

use fastrand::Rng;
use rmpi_safe::prelude::*;

/// Elements in each part of a lane's window.
const PART: usize = 1 << 14;

/// One thread's share of the job.
pub(crate) struct Lane<'a> {
    /// All threads use it at once, each with its own tag.
    world: &'a SimpleCommunicator,
    tag: i32,
    comm: SimpleCommunicator,
    window: Window<u64>,
    rng: Rng,
}

/// The values of one step.
#[derive(Clone, Copy)]
struct Values {
    salt: u64,
    len: usize,
}

impl Values {
    /// Small enough to be added up.
    fn at(self, rank: Rank, index: usize) -> u64 {
        (self.salt ^ (rank as u64) << 32 ^ index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
    }

    fn of(self, rank: Rank) -> Vec<u64> {
        (0..self.len).map(|index| self.at(rank, index)).collect()
    }

    fn sum(self, ranks: impl Iterator<Item = Rank> + Clone) -> Vec<u64> {
        (0..self.len).map(|index| ranks.clone().map(|rank| self.at(rank, index)).sum()).collect()
    }

    fn up_to(self, len: usize) -> Self {
        Self { len: self.len.min(len), ..self }
    }
}

/// Like `assert_eq`, without printing megabytes.
#[track_caller]
fn check(found: &[u64], expected: &[u64]) {
    assert_eq!(found.len(), expected.len(), "wrong length");
    if let Some(index) = found.iter().zip(expected).position(|(found, expected)| found != expected) {
        panic!("wrong value at {index} of {}: {} instead of {}", found.len(), found[index], expected[index]);
    }
}

impl<'a> Lane<'a> {
    /// Collective.
    pub(crate) fn new(world: &'a SimpleCommunicator, tag: i32, rng: Rng) -> Result<Self> {
        Ok(Self { world, tag, comm: world.try_duplicate()?, window: Window::allocate(world, PART)?, rng })
    }

    pub(crate) fn step(&mut self) -> Result<()> {
        // From one element to 1 MiB, which covers every protocol. Most are short.
        let bits = self.rng.u32(0..=17).min(self.rng.u32(0..=17));
        let values = Values { salt: self.rng.u64(..), len: self.rng.usize(1..=1 << bits) };
        let steps = [
            Self::shift,
            Self::all_pairs,
            Self::wildcards,
            Self::broadcast,
            Self::reductions,
            Self::gathers,
            Self::split,
            Self::fence,
            Self::post_and_start,
            Self::locks,
            Self::tickets,
            Self::regions,
        ];
        steps[self.rng.usize(..steps.len())](self, values)
    }

    fn place(&self) -> (Rank, Rank) {
        (self.comm.rank(), self.comm.size())
    }

    fn any_rank(&mut self) -> Rank {
        self.rng.i32(0..self.comm.size())
    }

    /// The ranks at some distance below and above.
    fn neighbours(&mut self) -> (Rank, Rank) {
        let ((rank, size), distance) = (self.place(), self.any_rank());
        ((rank + size - distance) % size, (rank + distance) % size)
    }

    fn shift(&mut self, values: Values) -> Result<()> {
        let (left, right) = self.neighbours();
        let route = Route::new(right, left).with_tags(self.tag, self.tag);
        check(&self.world.exchange_vec(route, &values.of(self.comm.rank()))?.0, &values.of(left));
        Ok(())
    }

    fn all_pairs(&mut self, values: Values) -> Result<()> {
        let (rank, size) = self.place();
        let mode = if self.rng.bool() { SendMode::Standard } else { SendMode::Synchronous };
        let sends =
            (0..size).map(|target| self.world.start_send_in_mode(mode, target, self.tag, values.of(rank)));
        let sends = sends.collect::<Result<Vec<_>>>()?;
        for source in (0..size).rev() {
            let request = self.world.start_receive_into(source, self.tag, vec![0; values.len])?;
            check(&request.wait()?.0, &values.of(source));
        }
        sends.into_iter().try_for_each(|send| send.wait().map(drop))
    }

    fn wildcards(&mut self, values: Values) -> Result<()> {
        let ((rank, size), root) = (self.place(), self.any_rank());
        if rank != root {
            self.comm.send_to(root, rank, &values.of(rank))?;
        }
        for _ in (1..size).filter(|_| rank == root) {
            let (data, status) = self.comm.receive_vec_from(ANY_SOURCE, ANY_TAG)?;
            assert_eq!(status.tag(), status.source_rank());
            check(&data, &values.of(status.source_rank()));
        }
        self.comm.try_barrier()
    }

    fn broadcast(&mut self, values: Values) -> Result<()> {
        let root = self.any_rank();
        check(&self.comm.broadcast(root, values.of(self.comm.rank()))?, &values.of(root));
        Ok(())
    }

    fn reductions(&mut self, values: Values) -> Result<()> {
        let (rank, size) = self.place();
        let total = self.comm.start_all_reduce(values.of(rank), Op::Sum)?;
        check(&self.comm.scan(values.of(rank), Op::Sum)?, &values.sum(0..rank + 1));
        check(&total.wait()?, &values.sum(0..size));
        Ok(())
    }

    fn gathers(&mut self, values: Values) -> Result<()> {
        let ((rank, size), values) = (self.place(), values.up_to(PART));
        let uneven = |rank: Rank| values.up_to(values.len >> (rank % 3)).of(rank);
        check(&self.comm.all_gather_vec(uneven(rank))?, &(0..size).flat_map(uneven).collect::<Vec<_>>());
        let sent: Vec<_> = (0..size).flat_map(|target| values.of(rank * size + target)).collect();
        let expected: Vec<_> = (0..size).flat_map(|source| values.of(source * size + rank)).collect();
        check(&self.comm.all_to_all(&sent)?, &expected);
        Ok(())
    }

    fn split(&mut self, values: Values) -> Result<()> {
        let ((rank, size), colors) = (self.place(), self.rng.i32(1..=3));
        let part = self.comm.try_split(Color::with_value(rank % colors), -rank)?.expect("it has a colour");
        let members = (rank % colors..size).step_by(colors as usize);
        check(&part.all_reduce(values.of(rank), Op::Sum)?, &values.sum(members));
        Ok(())
    }

    /// On a window of its own.
    fn fence(&mut self, values: Values) -> Result<()> {
        let ((left, right), rank) = (self.neighbours(), self.comm.rank());
        let (mut window, mut fetched) = (Window::from_vec(&self.comm, values.of(rank))?, vec![0; values.len]);
        let mut epoch = window.fence()?;
        epoch.get(left, 0, &mut fetched)?;
        epoch.next()?;
        epoch.accumulate(right, 0, &fetched, Op::Sum)?;
        epoch.close()?;
        let far_left = (2 * left + self.comm.size() - rank) % self.comm.size();
        check(&window.into_vec()?, &values.sum([rank, far_left].into_iter()));
        Ok(())
    }

    fn post_and_start(&mut self, values: Values) -> Result<()> {
        let ((left, right), values) = (self.neighbours(), values.up_to(PART));
        let exposure = self.window.post(&[left])?;
        let epoch = self.window.start(&[right])?;
        epoch.put(right, 0, &values.of(self.comm.rank()))?;
        epoch.close()?;
        exposure.wait()?;
        check(&self.window.local()?[..values.len], &values.of(left));
        Ok(())
    }

    /// Every rank adds to one part with a get and a put, which only the lock makes atomic.
    fn locks(&mut self, values: Values) -> Result<()> {
        let ((rank, size), target, values) = (self.place(), self.any_rank(), values.up_to(PART));
        self.clear(values.len)?;
        let (epoch, mut sum) = (self.window.lock(target, LockKind::Exclusive)?, vec![0; values.len]);
        epoch.get(target, 0, &mut sum)?;
        sum.iter_mut().zip(values.of(rank)).for_each(|(sum, value)| *sum += value);
        epoch.put(target, 0, &sum)?;
        epoch.close()?;
        self.comm.try_barrier()?;
        self.window.lock(target, LockKind::Shared)?.get(target, 0, &mut sum)?;
        check(&sum, &values.sum(0..size));
        self.comm.try_barrier()
    }

    /// No number is drawn twice.
    fn tickets(&mut self, values: Values) -> Result<()> {
        let (target, count) = (self.any_rank(), values.len.min(20));
        self.clear(1)?;
        let epoch = self.window.lock_all()?;
        let drawn =
            (0..count).map(|_| epoch.fetch_and_op(target, 0, 1, Op::Sum)).collect::<Result<Vec<_>>>()?;
        epoch.close()?;
        let mut all = self.comm.all_gather_vec(drawn)?;
        all.sort_unstable();
        check(&all, &(0..count as u64 * self.comm.size() as u64).collect::<Vec<_>>());
        Ok(())
    }

    fn regions(&mut self, values: Values) -> Result<()> {
        let ((left, right), window) = (self.neighbours(), DynamicWindow::new(&self.comm)?);
        let region = window.attach(vec![0; values.len])?;
        let addresses = self.comm.all_gather(region.address())?;
        let epoch = window.lock_all()?;
        epoch.put(right, addresses[right as usize], &values.of(self.comm.rank()))?;
        epoch.close()?;
        self.comm.try_barrier()?;
        check(&region.detach(), &values.of(left));
        Ok(())
    }

    fn clear(&mut self, len: usize) -> Result<()> {
        self.window.local()?[..len].fill(0);
        self.comm.try_barrier()
    }
}
