//! A group and an id: where arguments are checked and messages start.
//!
//! Invariant **Lent**: a buffer whose lifetime is dropped here goes to a [`Request`] that is completed or
//! dropped before the borrow ends: within the call, by a `Transfer`'s destructor, or on the caller's word.
#![expect(unsafe_code)]

use std::future::poll_fn;
use std::hint::cold_path;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use super::buffered::SendBuffer;
use super::describe::{Awaited, note};
use super::direct::{Cargo, Packed};
use super::engine::Engine;
use super::envelope::{ContextId, Envelope, Pattern};
use super::exchange::{Exchange, departed};
use super::object::{Object, Registration};
use super::outbound::SendMode;
use super::request::{Request, Transfer};
use super::status::Status;
use crate::datatype::{Buffer, BufferMut, Signature};
use crate::ensure;
use crate::error::Result;
use crate::group::Group;
use crate::ids::{Peer, Rank, Tag};
use crate::job::Ties;
use crate::transport::INLINE;

/// How often a blocking receive looks again for a frame before it joins the posted receives. It holds the lock
/// meanwhile, which is a microsecond or two.
const DIRECT_LOOKS: u32 = 64;

/// A space in which the ranks of a group exchange messages that no other traffic can match.
///
/// Every call fails with `Rank` or `Tag` if that argument is out of range, with `ProcAborted` if it would wait
/// for a rank that has finalized, and with `Other` after finalization.
pub struct Context {
    engine: &'static Engine,
    id: ContextId,
    rank: Rank,
    group: Group,
    /// The ranks that arguments name. They differ from `group` in an intercommunicator.
    targets: Group,
    no_any_source: AtomicBool,
    no_any_tag: AtomicBool,
    exact_length: AtomicBool,
    send_buffer: SendBuffer,
    registration: Registration,
    /// Present if some of its ranks are of other jobs.
    ties: Option<Box<Ties>>,
}

impl Context {
    /// `group` must contain this process.
    pub(crate) fn new(id: ContextId, group: Group, targets: Group) -> Self {
        let engine = Engine::running();
        let rank = group.rank_of(engine.member().peer()).expect("a context's group contains its maker");
        Self {
            ties: engine.member().tie(id.object().0, group.peers().chain(targets.peers())),
            engine,
            id,
            rank,
            group,
            targets,
            no_any_source: false.into(),
            no_any_tag: false.into(),
            exact_length: false.into(),
            send_buffer: SendBuffer::default(),
            registration: Registration::default(),
        }
    }

    /// What connects this process to other jobs on behalf of the context's object.
    pub(crate) fn ties(&self) -> Option<&Ties> {
        self.ties.as_deref()
    }

    /// The same ranks under another id.
    pub(crate) fn with_id(&self, id: ContextId) -> Self {
        Self::new(id, self.group.clone(), self.targets.clone())
    }

    #[inline]
    pub(crate) fn id(&self) -> ContextId {
        self.id
    }

    #[inline]
    pub(crate) fn engine(&self) -> &'static Engine {
        self.engine
    }

    /// This process's rank in [`group`](Self::group).
    #[inline]
    #[doc(alias = "MPI_Comm_rank")]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The size of [`group`](Self::group).
    #[inline]
    #[doc(alias = "MPI_Comm_size")]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    /// The group that this process belongs to.
    #[inline]
    #[doc(alias = "MPI_Comm_group")]
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The group that sources and destinations are ranks in: the remote one in an intercommunicator.
    #[inline]
    pub fn targets(&self) -> &Group {
        &self.targets
    }

    /// Where this context's own buffer for buffered sends is attached.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.send_buffer
    }

    /// Says whose context this is, so that reports of waits can name it.
    pub(crate) fn belongs_to(&self, object: Weak<impl Object + 'static>) {
        self.registration.enter(self.id, object);
    }

    /// Makes the wildcards errors, as the hints `mpi_assert_no_any_source` and `mpi_assert_no_any_tag` ask.
    pub(crate) fn forbid_wildcards(&self, any_source: bool, any_tag: bool) {
        self.no_any_source.store(any_source, Ordering::Relaxed);
        self.no_any_tag.store(any_tag, Ordering::Relaxed);
    }

    /// Makes a message that does not fill its receive an error, as the hint `mpi_assert_exact_length` asks.
    pub(crate) fn demand_exact_length(&self, exact: bool) {
        self.exact_length.store(exact, Ordering::Relaxed);
    }

    /// The process that a rank argument names, or none for [`Rank::NULL`].
    #[inline(always)]
    fn resolve(&self, role: &'static str, rank: Rank) -> Result<Option<Peer>> {
        let size = self.targets.size();
        if rank.index() < size {
            return Ok(Some(self.targets.peer(rank.index())));
        }
        ensure!(rank == Rank::NULL, Rank, "{role} rank {rank} is outside the communicator's {size} ranks");
        Ok(None)
    }

    #[inline]
    fn address(&self, destination: Rank, tag: Tag) -> Result<Option<(Peer, Envelope)>> {
        ensure!(tag.0 >= 0, Tag, "a send's tag must not be negative, but is {tag}");
        let envelope = Envelope { context: self.id, source: self.rank, tag };
        Ok(self.resolve("destination", destination)?.map(|peer| (peer, envelope)))
    }

    /// What a receive asks for. Nothing for [`Rank::NULL`].
    #[inline(always)]
    pub(super) fn pattern(&self, source: Rank, tag: Tag) -> Result<Option<Pattern>> {
        if tag.0 < 0 {
            ensure!(tag == Tag::ANY, Tag, "a receive's tag must not be negative, but is {tag}");
            let forbidden = self.no_any_tag.load(Ordering::Relaxed);
            ensure!(!forbidden, Tag, "a receive of any tag breaks the hint mpi_assert_no_any_tag");
        }
        let wanted = Envelope { context: self.id, source, tag };
        let exact = self.exact_length.load(Ordering::Relaxed);
        if source == Rank::ANY {
            let forbidden = self.no_any_source.load(Ordering::Relaxed);
            ensure!(!forbidden, Rank, "a receive from any source breaks the hint mpi_assert_no_any_source");
            return Ok(Some(Pattern { wanted, from: None, exact }));
        }
        Ok(self.resolve("source", source)?.map(|peer| Pattern { wanted, from: Some(peer), exact }))
    }

    /// Checks the arguments of a send that is to start later.
    pub fn check_send(&self, destination: Rank, tag: Tag) -> Result<()> {
        self.address(destination, tag).and(self.engine.check_open())
    }

    /// Checks the arguments of a receive that is to start later.
    pub fn check_receive(&self, source: Rank, tag: Tag) -> Result<()> {
        self.pattern(source, tag).and(self.engine.check_open())
    }

    /// Sends `data`, and returns when the mode counts the send as complete.
    #[inline]
    #[track_caller]
    #[doc(alias("MPI_Send", "MPI_Ssend", "MPI_Bsend", "MPI_Rsend"))]
    pub fn send(&self, destination: Rank, tag: Tag, mode: SendMode, data: Buffer<'_>) -> Result<()> {
        // SAFETY: the request is completed or dropped here (Lent).
        unsafe { self.start_send(destination, tag, mode, data) }?.wait().map(drop)
    }

    /// Starts a send.
    ///
    /// # Safety
    /// `data` stays valid and unwritten for as long as [`Request`] says that the operation may use it.
    #[inline]
    #[doc(alias("MPI_Isend", "MPI_Issend", "MPI_Ibsend", "MPI_Irsend"))]
    pub unsafe fn start_send(
        &self,
        destination: Rank,
        tag: Tag,
        mode: SendMode,
        data: Buffer<'_>,
    ) -> Result<Request> {
        if matches!(mode, SendMode::Standard | SendMode::Ready) && self.try_send(destination, tag, &data) {
            return Ok(Request::COMPLETE);
        }
        // SAFETY: the caller's promise.
        unsafe { self.queue_send(destination, tag, mode, data) }
    }

    /// The direct path of a short standard send. Returns whether it is complete; if not, nothing has happened, and
    /// [`start_send`](Self::start_send) reports any error.
    #[inline(always)]
    pub fn try_send(&self, destination: Rank, tag: Tag, data: &Buffer<'_>) -> bool {
        match data.as_bytes() {
            Some(bytes) if bytes.len() <= INLINE => {
                self.send_packed::<INLINE>(destination, tag, bytes, data.signature())
            }
            Some(bytes) if bytes.len() <= Packed::MOST => {
                self.send_packed::<{ Packed::MOST }>(destination, tag, bytes, data.signature())
            }
            _ => self.send_buffer_directly(destination, tag, data),
        }
    }

    /// The less `MOST` is, the less of the ring's code is left.
    #[inline(never)]
    fn send_packed<const MOST: usize>(
        &self,
        destination: Rank,
        tag: Tag,
        bytes: &[u8],
        signature: Signature,
    ) -> bool {
        bytes.len() <= MOST && self.send_directly(destination, tag, &Packed(bytes, signature))
    }

    fn send_buffer_directly(&self, destination: Rank, tag: Tag, data: &Buffer<'_>) -> bool {
        self.send_directly(destination, tag, data)
    }

    #[inline(always)]
    fn send_directly(&self, destination: Rank, tag: Tag, data: &impl Cargo) -> bool {
        if tag.0 >= 0
            && destination.index() < self.targets.size()
            && let Some(mut exchange) = self.engine.lock_if_owner()
            && let envelope = (Envelope { context: self.id, source: self.rank, tag })
            && exchange.try_send(self.targets.peer(destination.index()), envelope, data)
        {
            return true;
        }
        cold_path();
        false
    }

    /// # Safety
    /// As for [`start_send`](Self::start_send).
    unsafe fn queue_send(
        &self,
        destination: Rank,
        tag: Tag,
        mode: SendMode,
        data: Buffer<'_>,
    ) -> Result<Request> {
        let Some(address) = self.address(destination, tag)? else { return Ok(Request::COMPLETE) };
        if mode == SendMode::Buffered {
            return self.send_buffered(destination, tag, data).map(|()| Request::COMPLETE);
        }
        // SAFETY: the caller's promise.
        unsafe { self.dispatch(address, mode, data) }
    }

    /// Starts a standard send that goes on from a copy, if it cannot go at once.
    pub(super) fn start_send_of_copy(
        &self,
        destination: Rank,
        tag: Tag,
        data: Buffer<'_>,
    ) -> Result<Request> {
        let Some(address) = self.address(destination, tag)? else { return Ok(Request::COMPLETE) };
        // SAFETY: the send stops using the data before this returns (Lent).
        unsafe { self.dispatch(address, SendMode::Buffered, data) }.inspect(Request::copy_source)
    }

    /// # Safety
    /// As for [`start_send`](Self::start_send).
    #[inline]
    unsafe fn dispatch(
        &self,
        (peer, envelope): (Peer, Envelope),
        mode: SendMode,
        data: Buffer<'_>,
    ) -> Result<Request> {
        let at_once = |exchange: &mut Exchange| {
            exchange.try_send_far(peer, envelope, &data) || exchange.try_send(peer, envelope, &data)
        };
        if mode != SendMode::Synchronous && self.engine.inspect(at_once) {
            return Ok(Request::COMPLETE);
        }
        // SAFETY: the caller's promise (Lent).
        let data = unsafe { data.detach() };
        self.engine.change(|exchange| exchange.start_send(peer, envelope, mode, data)).map(Request::of)
    }

    /// Receives the oldest message that matches into `buffer`, which may be longer than the message.
    ///
    /// # Errors
    /// `Truncate` or `Type` if the message does not fit the buffer, which is then left as it was.
    #[track_caller]
    #[doc(alias = "MPI_Recv")]
    pub fn receive(&self, source: Rank, tag: Tag, mut buffer: BufferMut<'_>) -> Result<Status> {
        if let Some(status) = self.receive_directly(source, tag, &mut buffer)? {
            return Ok(status);
        }
        // SAFETY: the request is completed or dropped here (Lent).
        unsafe { self.start_receive(source, tag, buffer) }?.wait()
    }

    /// The direct path of a receive, which takes a short message that is there within a moment.
    #[inline(always)]
    pub(crate) fn receive_directly(
        &self,
        source: Rank,
        tag: Tag,
        buffer: &mut BufferMut<'_>,
    ) -> Result<Option<Status>> {
        let Some(pattern) = self.pattern(source, tag)? else { return Ok(Some(Status::NULL)) };
        Ok(self.engine.lock().try_receive(pattern, None, buffer, self.direct_looks()))
    }

    #[inline(always)]
    pub(super) fn direct_looks(&self) -> u32 {
        if self.engine.is_crowded() { 0 } else { DIRECT_LOOKS }
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// `buffer` stays valid and otherwise untouched for as long as [`Request`] says that the operation may use it.
    #[inline]
    #[doc(alias = "MPI_Irecv")]
    pub unsafe fn start_receive(&self, source: Rank, tag: Tag, mut buffer: BufferMut<'_>) -> Result<Request> {
        if let Some(pattern) = self.pattern(source, tag)?
            && let Some(mut exchange) = self.engine.lock_if_owner()
            // SAFETY: the caller's promise (Lent).
            && let Some(id) = exchange.protocol.try_post(pattern, #[inline(always)] || unsafe { buffer.reborrow().detach() })
        {
            return Ok(Request::of(id));
        }
        // SAFETY: the caller's promise.
        unsafe { self.post(source, tag, buffer) }
    }

    /// # Safety
    /// As for [`start_receive`](Self::start_receive).
    #[cold]
    #[inline(never)]
    unsafe fn post(&self, source: Rank, tag: Tag, buffer: BufferMut<'_>) -> Result<Request> {
        let Some(pattern) = self.pattern(source, tag)? else {
            return Ok(Request::finished(Ok(Status::NULL)));
        };
        // SAFETY: the caller's promise (Lent).
        let buffer = unsafe { buffer.detach() };
        self.engine.change_quietly(|exchange| {
            let id = exchange.protocol.post(pattern, buffer)?;
            exchange.flush();
            Ok(Request::of(id))
        })
    }

    /// Gets the memory that messages of up to `len` bytes to `destination` need, so that none fails for want of it.
    pub(crate) fn prepare(&self, destination: Rank, len: usize) -> Result<()> {
        let peer = self.targets.peer(destination.index());
        self.engine.change(|exchange| exchange.transport.prepare(peer, len))
    }

    /// Starts a standard send within an `async` operation.
    #[inline]
    pub(crate) fn outgoing<'a>(&self, destination: Rank, tag: Tag, data: Buffer<'a>) -> Result<Transfer<'a>> {
        // SAFETY: the transfer keeps the borrow (Lent).
        unsafe { self.start_send(destination, tag, SendMode::Standard, data) }.map(Transfer::new)
    }

    /// Starts a receive within an `async` operation.
    #[inline]
    pub(crate) fn incoming<'a>(&self, source: Rank, tag: Tag, buffer: BufferMut<'a>) -> Result<Transfer<'a>> {
        // SAFETY: the transfer keeps the borrow (Lent).
        unsafe { self.start_receive(source, tag, buffer) }.map(Transfer::new)
    }

    /// Waits, within an `async` operation, until `attempt` finds what it looks for in shared memory.
    ///
    /// Whoever makes that possible must call [`wake`](Self::wake) for this rank afterwards. If that is one known
    /// rank, name it as `awaited`, and the wait fails when it has finalized; otherwise pass [`Rank::ANY`].
    #[inline]
    pub(crate) fn until<T>(
        &self,
        awaited: Rank,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = Result<T>> {
        let mut waited = false;
        poll_fn(move |context| {
            // Read before the attempt, as what the rank did before it finalized still counts.
            let peer =
                (waited && awaited.index() < self.targets.size()).then(|| self.targets.peer(awaited.index()));
            let gone = peer.filter(|&peer| self.engine.has_departed(peer));
            match (attempt(), gone) {
                (Some(value), _) => {
                    // The operation goes on now, and may bring about what another of this rank's waits for.
                    // Its next wait starts with fresh patience.
                    self.engine.change(|exchange| exchange.advanced |= waited);
                    Poll::Ready(Ok(value))
                }
                (None, Some(peer)) => Poll::Ready(Err(departed(peer))),
                (None, None) => {
                    waited = true;
                    note(move |notes| {
                        let peer = (awaited.index() < self.targets.size())
                            .then(|| self.targets.peer(awaited.index()));
                        notes.awaited.push(Awaited::Rank(self.id, peer));
                    });
                    context.waker().wake_by_ref();
                    Poll::Pending
                }
            }
        })
    }

    /// Wakes a rank that may be asleep in [`until`](Self::until). It costs one load if it is not.
    #[inline]
    pub(crate) fn wake(&self, rank: Rank) {
        self.engine.member().doorbell(self.targets.peer(rank.index())).ring();
    }
}
