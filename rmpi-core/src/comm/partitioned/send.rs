//! The sending side.
//!
//! Invariant **Marked**: a partition is read only from when it is marked as ready until the run has ended or the
//! send has been dropped. Both drop all of its requests.
#![expect(unsafe_code)]

use std::sync::Arc;

use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::{Comm, Terms, check_division, check_inactive, check_index, one_each};
use crate::datatype::{Buffer, RetainedBuffer};
use crate::error::{Error, Result};
use crate::ids::{Rank, Tag};
use crate::message::{Context, Procedure, Request, SendMode, during};
use crate::sync::biased::BiasedLock;
use crate::{ensure, error};

/// A send whose partitions leave as they become ready. It is *active* from each start until it has been waited for.
///
/// Dropping it waits for nobody: the partitions that are ready go on from a copy.
pub struct PartitionedSend {
    shared: Arc<Shared>,
    channel: Context,
    data: RetainedBuffer,
    partitions: usize,
    active: bool,
}

struct Shared {
    comm: Comm,
    destination: Rank,
    run: BiasedLock<Run>,
}

#[derive(Default)]
struct Run {
    marks: Vec<Mark>,
    /// How many partitions have yet to start.
    unsent: usize,
    sends: Vec<Request>,
    failure: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Free,
    Lent,
    Ready,
}

impl Comm {
    /// Sets up a send of `data` in equal partitions. It is local.
    ///
    /// # Safety
    /// The data stays valid until the result is dropped. While that is active, only a partition that is
    /// [lent](PartitionedSend::lend) is written.
    ///
    /// # Errors
    /// `Rank` or `Tag` as for any send, `Arg` for no partitions, and `Count` if they cannot be equal.
    #[doc(alias = "MPI_Psend_init")]
    pub unsafe fn partitioned_send(
        &self,
        destination: Rank,
        tag: Tag,
        data: Buffer<'_>,
        partitions: usize,
    ) -> Result<PartitionedSend> {
        check_division(data.count(), partitions)?;
        let run = BiasedLock::new(Run { marks: one_each(partitions)?, ..Run::default() });
        let channel = self.with_id(self.engine().new_context_id());
        let (len, signature) = (data.len() as u64, data.signature().to_bits());
        let terms = Terms { context: channel.id().0, len, partitions: partitions as u32, signature };
        // It goes on from a copy.
        drop(self.matchmaking().outgoing(destination, tag, Buffer::bytes(terms.as_bytes()))?);
        let shared = Arc::new(Shared { comm: self.clone(), destination, run });
        // SAFETY: the caller's promise.
        Ok(PartitionedSend { shared, channel, data: unsafe { data.detach() }, partitions, active: false })
    }
}

impl PartitionedSend {
    /// How many partitions there are.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// Whether it is active.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Fails with `Request`, saying that one cannot do `action` to it, if it is active.
    pub fn check_inactive(&self, action: &'static str) -> Result<()> {
        check_inactive(self.active, action)
    }

    /// Begins a run, in which no partition is ready.
    pub fn start(&mut self) -> Result<()> {
        self.check_inactive("start")?;
        self.channel.engine().check_open()?;
        let mut run = self.shared.run.lock();
        run.marks.clear();
        run.marks.resize(self.partitions, Mark::Free);
        (run.unsent, self.active) = (self.partitions, true);
        Ok(())
    }

    /// Changes the mark of all these partitions from `Free`, or of none.
    fn mark(&self, indices: &[usize], new: Mark) -> Result<()> {
        ensure!(self.active, Request, "a partitioned send has no partitions to fill until it is started");
        let marks = &mut self.shared.run.lock().marks;
        for (done, &index) in indices.iter().enumerate() {
            let outcome = check_index(index, self.partitions).and_then(|()| match marks[index] {
                Mark::Free => Ok(()),
                Mark::Lent => Err(error!(Request, "partition {index} is being filled")),
                Mark::Ready => Err(error!(Request, "partition {index} has been marked as ready already")),
            });
            if outcome.is_err() {
                indices[..done].iter().for_each(|&index| marks[index] = Mark::Free);
                return outcome;
            }
            marks[index] = new;
        }
        Ok(())
    }

    /// Reserves a partition for the caller to write, until it is [given back](Self::give_back) or this is
    /// borrowed mutably.
    ///
    /// # Errors
    /// `Arg` if there is none such, and `Request` if it is lent or ready, or the send is inactive.
    pub fn lend(&self, index: usize) -> Result<()> {
        self.mark(&[index], Mark::Lent)
    }

    /// Ends a loan.
    ///
    /// # Safety
    /// The caller has the loan, and writes the partition no more.
    pub unsafe fn give_back(&self, index: usize) {
        self.shared.run.lock().marks[index] = Mark::Free;
    }

    /// Ends the loans that have been forgotten.
    fn recall(&mut self) {
        let marks = &mut self.shared.run.lock().marks;
        marks.iter_mut().filter(|mark| **mark == Mark::Lent).for_each(|mark| *mark = Mark::Free);
    }

    /// Lets these partitions leave. If one fails as in [`lend`](Self::lend), none does.
    #[doc(alias("MPI_Pready", "MPI_Pready_range", "MPI_Pready_list"))]
    pub fn ready(&self, indices: impl IntoIterator<Item = usize>) -> Result<()> {
        // Any more would be one too many. An iterator need not give the same twice, so it runs once.
        let indices: SmallVec<[usize; 4]> = indices.into_iter().take(self.partitions + 1).collect();
        self.mark(&indices, Mark::Ready)?;
        self.send(&indices)
    }

    /// Ends a loan, and lets the partition leave.
    ///
    /// # Safety
    /// As for [`give_back`](Self::give_back).
    pub unsafe fn ready_lent(&self, index: usize) -> Result<()> {
        self.shared.run.lock().marks[index] = Mark::Ready;
        self.send(&[index])
    }

    /// Whether all partitions are ready, or the send is inactive.
    pub fn is_ready(&self) -> bool {
        self.shared.run.lock().unsent == 0
    }

    fn send(&self, indices: &[usize]) -> Result<()> {
        let data = self.data.as_buffer();
        let (each, mut outcome) = (data.count() / self.partitions, Ok(()));
        for &index in indices {
            let (tag, part) = (Tag(index as i32), data.slice(index * each, each));
            // SAFETY: Marked.
            let send =
                unsafe { self.channel.start_send(self.shared.destination, tag, SendMode::Standard, part) };
            let mut run = self.shared.run.lock();
            run.unsent -= 1;
            match send {
                Ok(send) => run.sends.push(send),
                Err(error) => outcome = Err(run.failure.insert(error).clone()),
            }
        }
        // Long partitions that were ready earlier may have had their answer, and another thread may wait for these.
        if !self.shared.run.lock().has_sent_all() {
            self.channel.engine().progress();
        }
        self.channel.engine().stir();
        outcome
    }

    /// Ends when [`wait`](Self::wait) would not block, and never fails. It does not keep the data in use.
    pub fn completion(&self) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        let shared = Arc::clone(&self.shared);
        Procedure::new(async move { shared.over().await.or(Ok(())) })
    }

    /// Whether [`wait`](Self::wait) would find the run complete, after one pass of progress.
    pub fn is_complete(&self) -> bool {
        Request::progress();
        self.shared.run.lock().is_over()
    }

    /// Waits until all partitions have left, and makes the send inactive.
    ///
    /// # Errors
    /// `Request` if one is not ready, as nobody could change that. The send then stays active.
    #[track_caller]
    pub fn wait(&mut self) -> Result<()> {
        self.recall();
        let unready = self.shared.run.lock().marks.iter().position(|&mark| mark != Mark::Ready);
        if let Some(index) = unready {
            return Err(error!(
                Request,
                "partition {index} has not been marked as ready, so the send cannot end"
            ));
        }
        let outcome = self.channel.engine().block_on(self.shared.over());
        self.end().map_or(outcome, Err)
    }

    fn end(&mut self) -> Option<Error> {
        let mut run = self.shared.run.lock();
        run.sends.clear();
        (run.unsent, self.active) = (0, false);
        run.failure.take()
    }
}

impl Shared {
    fn over(&self) -> impl Future<Output = Result<()>> {
        during(
            self.comm.id(),
            || "a partitioned send".into(),
            self.comm.until(self.destination, || self.run.lock().is_over().then_some(())),
        )
    }
}

impl Run {
    fn is_over(&mut self) -> bool {
        self.has_sent_all() && self.unsent == 0
    }

    /// Whether the partitions that have started have left.
    fn has_sent_all(&mut self) -> bool {
        while let Some(mut send) = self.sends.pop_if(|send| send.is_complete()) {
            self.failure = self.failure.take().or(send.wait().err());
        }
        self.sends.is_empty()
    }
}

impl Drop for PartitionedSend {
    fn drop(&mut self) {
        self.end();
    }
}
