//! The receiving side. A *piece* is one of the sender's partitions, which need not be the receiver's.
//!
//! Invariant **Posted**: only a [`Piece`] writes to the buffer, and only to its own bytes. Ending the run or dropping
//! the receive drops all pieces, and a piece drops its request before its stage.
#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use zerocopy::FromBytes;

use super::{Comm, Terms, check_division, check_inactive, check_index, one_each};
use crate::datatype::{BufferMut, RetainedBufferMut, Signature};
use crate::ensure;
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};
use crate::message::{ContextId, Procedure, Request, Status, during};
use crate::sync::biased::BiasedLock;

/// A receive whose partitions can be used as they arrive. It is *active* from each start until it has been waited for.
///
/// Dropping it waits for nobody, and loses what has not arrived.
pub struct PartitionedReceive {
    shared: Arc<Shared>,
    /// Posts the pieces of the first run, if that starts before the sender is known.
    herald: Request,
    status: Status,
    active: bool,
}

struct Shared {
    comm: Comm,
    source: Rank,
    partitions: usize,
    state: BiasedLock<State>,
}

struct State {
    sender: Sender,
    stage: Stage,
    /// Those that have landed are `None`.
    pieces: Vec<Option<Piece>>,
    /// For each partition, the pieces that it may still lack.
    lacking: Vec<Range<usize>>,
    /// The partitions before this one have arrived.
    front: usize,
    failure: Option<Error>,
    buffer: RetainedBufferMut,
}

enum Sender {
    /// The receive of its terms, and the bytes that this fills.
    Awaited(Request, Vec<u8>),
    Known(Result<Terms>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    Started,
    Posted,
}

struct Piece {
    request: Request,
    /// Where it lands first, if it does not consist of whole elements of the buffer.
    staged: Vec<u8>,
}

impl Comm {
    /// Sets up a receive into equal partitions of `buffer`. It is local.
    ///
    /// # Safety
    /// The buffer stays valid until the result is dropped. While that is active, the buffer is not written, and only
    /// partitions that have arrived are read.
    ///
    /// # Errors
    /// `Rank` or `Tag` as for a *send*, as wildcards are forbidden, `Arg` for no partitions, and `Count` if they
    /// cannot be equal.
    #[doc(alias = "MPI_Precv_init")]
    pub unsafe fn partitioned_receive(
        &self,
        source: Rank,
        tag: Tag,
        buffer: BufferMut<'_>,
        partitions: usize,
    ) -> Result<PartitionedReceive> {
        ensure!(source != Rank::ANY, Rank, "a partitioned receive cannot be from {source}");
        ensure!(tag != Tag::ANY, Tag, "a partitioned receive cannot have {tag}");
        check_division(buffer.count(), partitions)?;
        let (lacking, mut terms) = (one_each(partitions)?, vec![0; size_of::<Terms>()]);
        // SAFETY: the bytes stay with the request.
        let request = unsafe { self.matchmaking().start_receive(source, tag, BufferMut::bytes(&mut terms)) }?;
        let status = Status { source, tag, len: buffer.len(), cancelled: false };
        let state = BiasedLock::new(State {
            sender: Sender::Awaited(request, terms),
            stage: Stage::Idle,
            pieces: Vec::new(),
            lacking,
            front: 0,
            failure: None,
            // SAFETY: the caller's promise (Posted).
            buffer: unsafe { buffer.detach() },
        });
        Ok(PartitionedReceive {
            shared: Arc::new(Shared { comm: self.clone(), source, partitions, state }),
            herald: Request::COMPLETE,
            status: if source == Rank::NULL { Status::NULL } else { status },
            active: false,
        })
    }
}

impl PartitionedReceive {
    /// How many partitions there are.
    pub fn partitions(&self) -> usize {
        self.shared.partitions
    }

    /// Whether it is active.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Fails with `Request`, saying that one cannot do `action` to it, if it is active.
    pub fn check_inactive(&self, action: &'static str) -> Result<()> {
        check_inactive(self.active, action)
    }

    /// Begins a run, in which no partition has arrived.
    pub fn start(&mut self) -> Result<()> {
        self.check_inactive("start")?;
        let shared = Arc::clone(&self.shared);
        shared.comm.engine().check_open()?;
        self.active = true;
        let mut state = shared.state.lock();
        state.stage = if shared.source == Rank::NULL { Stage::Idle } else { Stage::Started };
        let is_posted = shared.post(&mut state);
        drop(state);
        if !is_posted {
            self.herald = shared.comm.engine().spawn(async move {
                let post = || shared.post(&mut shared.state.lock()).then_some(Status::EMPTY);
                during(
                    shared.comm.id(),
                    || "a partitioned receive".into(),
                    shared.comm.until(shared.source, post),
                )
                .await
            });
        }
        Ok(())
    }

    /// Whether a partition has arrived, after one pass of progress. In an inactive receive all have.
    ///
    /// # Errors
    /// `Arg` if there is none such, and those of [`wait`](Self::wait) once they are known.
    #[doc(alias = "MPI_Parrived")]
    pub fn has_arrived(&self, index: usize) -> Result<bool> {
        check_index(index, self.partitions())?;
        let arrival = self.shared.arrival(index).or_else(|| {
            Request::progress();
            self.shared.arrival(index)
        });
        arrival.transpose().map(|arrival| arrival.is_some())
    }

    /// Waits until a partition has arrived. Fails like [`has_arrived`](Self::has_arrived).
    #[track_caller]
    pub fn wait_for(&self, index: usize) -> Result<()> {
        check_index(index, self.partitions())?;
        self.shared.comm.engine().block_on(self.shared.arrived(index))?
    }

    /// Ends when [`wait_for`](Self::wait_for) or, without an index, [`wait`](Self::wait) would not block, and never
    /// fails. It does not keep the buffer in use.
    pub fn completion(
        &self,
        index: Option<usize>,
    ) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        let shared = Arc::clone(&self.shared);
        Procedure::new(async move {
            match index {
                Some(index) if index < shared.partitions => drop(shared.arrived(index).await),
                Some(_) => {}
                None => drop(shared.over().await),
            }
            Ok(())
        })
    }

    /// Whether [`wait`](Self::wait) would find the run complete, after one pass of progress.
    pub fn is_complete(&self) -> bool {
        Request::progress();
        self.shared.is_over()
    }

    /// Waits until all partitions have arrived, and makes the receive inactive.
    ///
    /// # Errors
    /// `Truncate`, `Count` or `Type` if the sender's buffer is longer, shorter or of another type. Its partitions are
    /// consumed, and the buffer is unchanged.
    #[track_caller]
    pub fn wait(&mut self) -> Result<Status> {
        let status = if self.active { self.status } else { Status::EMPTY };
        let outcome = self.shared.comm.engine().block_on(self.shared.over());
        self.end().map_or(outcome, Err).map(|()| status)
    }

    fn end(&mut self) -> Option<Error> {
        (self.herald, self.active) = (Request::COMPLETE, false);
        let mut state = self.shared.state.lock();
        state.stage = Stage::Idle;
        state.pieces.clear();
        state.failure.take()
    }
}

impl Shared {
    /// Posts the pieces of a run that has started. Returns false if the sender is not known yet.
    fn post(&self, state: &mut State) -> bool {
        if state.stage != Stage::Started {
            return true;
        }
        let Some(terms) = state.sender.terms() else { return false };
        (state.stage, state.front) = (Stage::Posted, 0);
        state.lacking.clear();
        state.failure = terms.and_then(|terms| self.post_pieces(state, terms)).err();
        // The sender's partitions are equal and so are ours, so their shares of the whole say which overlap.
        let (pieces, partitions) = (state.pieces.len(), self.partitions);
        let overlapping =
            |index: usize| index * pieces / partitions..((index + 1) * pieces).div_ceil(partitions);
        state.lacking.extend((0..partitions).map(overlapping));
        true
    }

    fn post_pieces(&self, state: &mut State, terms: Terms) -> Result<()> {
        let (channel, pieces) = (self.comm.with_id(ContextId(terms.context)), terms.partitions as usize);
        let mut buffer = state.buffer.as_buffer_mut();
        let fit = self.check_fit(&buffer, terms);
        // Pieces that do not fit are still received, into nothing, so that their sender does not wait for ever.
        let (len, size) = (if fit.is_ok() { buffer.len() / pieces } else { 0 }, buffer.layout().size());
        if state.pieces.capacity() < pieces {
            state.pieces = one_each(pieces)?;
        }
        for index in 0..pieces {
            let is_whole = len > 0 && len.is_multiple_of(size);
            let mut staged = vec![0; if is_whole { 0 } else { len }];
            let place = match is_whole {
                true => buffer.slice(index * (len / size), len / size),
                false => BufferMut::bytes(&mut staged),
            };
            // SAFETY: Posted.
            let request = unsafe { channel.start_receive(self.source, Tag(index as i32), place) }?;
            state.pieces.push(Some(Piece { request, staged }));
        }
        fit
    }

    fn check_fit(&self, buffer: &BufferMut<'_>, terms: Terms) -> Result<()> {
        let (source, theirs, ours, layout) = (self.source, terms.len as usize, buffer.len(), buffer.layout());
        if theirs != ours {
            let class = if theirs > ours { ErrorClass::Truncate } else { ErrorClass::Count };
            return Err(Error::new(
                class,
                format!("rank {source} sends {theirs} partitioned bytes to a buffer of {ours}"),
            ));
        }
        let is_alike = buffer.accepts(Signature::from_bits(terms.signature), ours);
        ensure!(is_alike, Type, "rank {source} sends partitions of another type than {layout}");
        Ok(())
    }

    /// The outcome for a partition, if there is one.
    fn arrival(&self, index: usize) -> Option<Result<()>> {
        let mut state = self.state.lock();
        let has_arrived = self.post(&mut state) && (state.stage == Stage::Idle || state.land(index));
        state.failure.clone().map(Err).or(has_arrived.then_some(Ok(())))
    }

    fn is_over(&self) -> bool {
        let state = &mut *self.state.lock();
        if !self.post(state) {
            return false;
        }
        while state.stage == Stage::Posted && state.front < self.partitions {
            if !state.land(state.front) {
                return false;
            }
            state.front += 1;
        }
        true
    }

    fn arrived(&self, index: usize) -> impl Future<Output = Result<Result<()>>> {
        during(
            self.comm.id(),
            || "a partitioned receive".into(),
            self.comm.until(self.source, move || self.arrival(index)),
        )
    }

    fn over(&self) -> impl Future<Output = Result<()>> {
        during(
            self.comm.id(),
            || "a partitioned receive".into(),
            self.comm.until(self.source, || self.is_over().then_some(())),
        )
    }
}

impl Sender {
    fn terms(&mut self) -> Option<Result<Terms>> {
        match self {
            Self::Known(terms) => Some(terms.clone()),
            Self::Awaited(request, _) if !request.is_complete() => None,
            Self::Awaited(request, bytes) => {
                let read = |_| Terms::read_from_bytes(bytes).expect("the bytes have that length");
                *self = Self::Known(request.wait().map(read));
                self.terms()
            }
        }
    }
}

impl State {
    /// Takes in the pieces of a partition that have come. Returns whether that is all of them.
    fn land(&mut self, partition: usize) -> bool {
        let lacking = &mut self.lacking[partition];
        while lacking.start < lacking.end {
            let slot = &mut self.pieces[lacking.start];
            if slot.as_ref().is_some_and(|piece| !piece.request.is_complete()) {
                return false;
            }
            if let Some(Piece { mut request, staged }) = slot.take() {
                match request.wait() {
                    Ok(_) if staged.is_empty() => {}
                    Ok(_) => self.buffer.as_buffer_mut().unpack(lacking.start * staged.len(), &staged),
                    Err(error) => drop(self.failure.get_or_insert(error)),
                }
            }
            lacking.start += 1;
        }
        true
    }
}

impl Drop for PartitionedReceive {
    fn drop(&mut self) {
        self.end();
        // The terms are this receive's even if it never ran. Left in the queue, they would mislead the next.
        if let Sender::Awaited(request, bytes) = &mut self.shared.state.lock().sender {
            mem::take(request).detach(Box::new(mem::take(bytes)));
        }
    }
}
