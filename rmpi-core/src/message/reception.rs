//! A receive that uses up its message only when its outcome is taken.
//!
//! A message that is at hand is only claimed until then. Any other is received at once, since its sender waits for
//! that, and is put back with a copy of its data if the reception is dropped. If the landing could not give that data
//! back as it came, it is received as bytes first.
//!
//! All that takes a task, which costs several times as much as a short message. So a reception first only *stands by*
//! with its claim. The task starts when the claim is granted, or when the first poll finds no short message.
//!
//! Invariant **Landed**: a landing's room is read, and the landing concluded, only after a receive into that room
//! has succeeded. Until then the landing stays in the task that awaits the receive.
#![expect(unsafe_code)]

use std::future::poll_fn;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Wake};

use super::claim::{Claim, Claimed, Held, Stub};
use super::context::Context;
use super::engine::Engine;
use super::exchange::BYTES_PER_PASS;
use super::procedure::{Pending, Procedure};
use super::request::{Request, Transfer};
use super::status::Status;
use crate::datatype::BufferMut;
use crate::error;
use crate::error::Result;
use crate::ids::{Rank, Tag};
use crate::mutex::lock;

/// Where a [`Reception`] puts its message, and what it makes of that.
pub trait Landing: Send + 'static {
    /// What the reception gives.
    type Output;

    /// The buffer for the message with this status. If the last call had the same status, so has its buffer the same
    /// contents.
    ///
    /// # Safety
    /// Only bytes that have been written through such a buffer are read.
    unsafe fn room(&mut self, status: Status) -> Result<BufferMut<'_>>;

    /// The result.
    ///
    /// # Safety
    /// `status` is that of a receive into the [`room`](Self::room) for it.
    unsafe fn conclude(self, status: Status) -> Result<Self::Output>;
}

/// A receive that has started. If it is dropped, its message goes back to its place in the order of messages.
#[must_use = "dropping it leaves the message for another receive"]
pub struct Reception<L: Landing>(Stage<L>);

enum Stage<L: Landing> {
    StandingBy(Arc<Standby<L>>),
    Caught(Catch<L>),
    Running(Pending<Catch<L>>),
    Over,
}

/// What a reception shares with its claim, whose waker this is.
struct Standby<L: Landing>(Mutex<State<L>>);

enum State<L: Landing> {
    Claiming(Claim, L),
    Running(Pending<Catch<L>>),
    /// The reception has come back for it.
    Relieved,
}

impl<L: Landing> Standby<L> {
    fn lock(&self) -> MutexGuard<'_, State<L>> {
        lock(&self.0)
    }

    #[inline(always)]
    fn relieve(&self) -> State<L> {
        mem::replace(&mut self.lock(), State::Relieved)
    }
}

impl<L: Landing> Wake for Standby<L> {
    fn wake(self: Arc<Self>) {
        let mut state = self.lock();
        *state = match mem::replace(&mut *state, State::Relieved) {
            State::Claiming(claim, landing) => State::Running(start(Claimed::Later(claim), landing)),
            other => other,
        };
    }
}

enum Catch<L: Landing> {
    AtHand(Held, L),
    Staged(Received<Bytes>, L),
    Received(Received<L>),
}

impl Context {
    /// Starts a receive that can be dropped without losing its message. It fails like [`receive`](Self::receive).
    #[inline(always)]
    pub fn start_reception<L: Landing>(&self, source: Rank, tag: Tag, landing: L) -> Result<Reception<L>> {
        let Some(pattern) = self.pattern(source, tag)? else {
            return Ok(Reception(Stage::Caught(Catch::AtHand(Held::NULL, landing))));
        };
        Ok(Reception(match self.start_claim(pattern)? {
            Claimed::Now(held) if held.is_at_hand() => Stage::Caught(Catch::AtHand(held, landing)),
            claimed @ Claimed::Now(_) => Stage::Running(start(claimed, landing)),
            Claimed::Later(claim) => {
                let park = claim.parking();
                let standby = Arc::new(Standby(Mutex::new(State::Claiming(claim, landing))));
                park(Arc::clone(&standby).into());
                Stage::StandingBy(standby)
            }
        }))
    }
}

#[inline(never)]
fn start<L: Landing>(claimed: Claimed, landing: L) -> Pending<Catch<L>> {
    let pending = Procedure::new(catch(claimed, landing)).start().stop_on_drop();
    pending.as_ref().drive_in_background();
    pending
}

async fn catch<L: Landing>(claimed: Claimed, mut landing: L) -> Result<Catch<L>> {
    let held = match claimed {
        Claimed::Now(held) => held,
        Claimed::Later(claim) => claim.granted().await?,
    };
    if held.is_at_hand() {
        return Ok(Catch::AtHand(held, landing));
    }
    let stub = held.stub();
    if stub.is_settled() {
        // A message is copied back only once, so that receives which keep timing out come to an end.
        poll_fn(|context| {
            context.waker().wake_by_ref();
            if stub.is_being_fed() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        return Ok(Catch::AtHand(held, landing));
    }
    // SAFETY: nothing is read.
    let room = unsafe { landing.room(held.status()) };
    Ok(if room.is_ok_and(|room| stub.survives_in(&room)) {
        Catch::Received(Received::start(held, stub, landing).await?)
    } else {
        Catch::Staged(Received::start(held, stub, Bytes::default()).await?, landing)
    })
}

/// The landing of a message as it was sent.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Landing for Bytes {
    type Output = Vec<u8>;

    unsafe fn room(&mut self, Status { len, .. }: Status) -> Result<BufferMut<'_>> {
        let room = self.0.try_reserve_exact(len - self.0.len());
        room.map_err(|_| error!(NoMem, "cannot get memory for a message of {len} bytes"))?;
        self.0.resize(len, 0);
        Ok(BufferMut::bytes(&mut self.0))
    }

    unsafe fn conclude(self, _: Status) -> Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// A message on which a receive has started. Dropping it puts that back.
struct Received<L: Landing> {
    stub: Stub,
    landing: Option<Pending<L>>,
}

impl<L: Landing> Received<L> {
    /// Ends when the receive does.
    async fn start(held: Held, stub: Stub, mut landing: L) -> Result<Self> {
        let message = held.into_message();
        let receive = async move {
            // SAFETY: the transfer ends before the landing is touched again (Landed).
            let request = unsafe { message.start_receive(landing.room(stub.status())?) }?;
            Transfer::new(request).await.map(|_| landing)
        };
        let mut received = Self { stub, landing: Some(Procedure::new(receive).start()) };
        let outcome = received.landing.as_mut().expect("it was just made").end().await;
        outcome.inspect_err(|_| received.landing = None)?;
        Ok(received)
    }

    /// Uses the message up.
    fn take(mut self) -> Result<(L, Stub)> {
        Ok((self.landing.take().expect("its receive has succeeded").wait()?, self.stub))
    }
}

impl<L: Landing> Drop for Received<L> {
    fn drop(&mut self) {
        if let Some(landing) = self.landing.take() {
            self.stub.put_back();
            drop(Procedure::new(feed(self.stub, landing)).start());
        }
    }
}

/// Copies a message out of its landing, once it has all arrived there.
async fn feed<L: Landing>(stub: Stub, mut pending: Pending<L>) -> Result<()> {
    pending.end().await?;
    let (mut landing, status, mut piece) = (pending.wait()?, stub.status(), Vec::new());
    for start in (0..status.len).step_by(BYTES_PER_PASS) {
        Engine::running().pause().await;
        piece.resize(BYTES_PER_PASS.min(status.len - start), 0);
        // SAFETY: the receive has written these bytes (Landed).
        unsafe { landing.room(status) }?.as_buffer().pack(start, &mut piece);
        stub.feed(&piece, start + piece.len());
    }
    Ok(())
}

impl<L: Landing> Reception<L> {
    /// Gives the outcome, and uses the message up, if this is the first attempt and a short message comes within a
    /// moment. Call it before each look at the request.
    #[inline(always)]
    pub fn attempt(&mut self) -> Option<Result<L::Output>> {
        let Stage::StandingBy(standby) = &self.0 else { return None };
        let state = standby.relieve();
        self.0 = Stage::Over;
        self.0 = Stage::Running(match state {
            State::Claiming(mut claim, mut landing) => {
                claim.unpark();
                // SAFETY: the receive only writes.
                if let Some(status) = claim.receive_directly(|status| unsafe { landing.room(status) }) {
                    // SAFETY: Landed.
                    return Some(unsafe { landing.conclude(status) });
                }
                start(Claimed::Later(claim), landing)
            }
            State::Running(pending) => pending,
            State::Relieved => unreachable!("only the reception relieves its standby"),
        });
        None
    }

    /// Uses the message up. Call it when the request is complete after an [`attempt`](Self::attempt) that gave nothing.
    #[inline(always)]
    #[track_caller]
    pub fn take(mut self) -> Result<L::Output> {
        match mem::replace(&mut self.0, Stage::Over) {
            Stage::Caught(catch) => catch.conclude(),
            Stage::Running(pending) => pending.wait()?.conclude(),
            Stage::StandingBy(_) | Stage::Over => panic!("a reception is taken after a fruitless attempt"),
        }
    }
}

impl<L: Landing> Drop for Reception<L> {
    #[inline]
    fn drop(&mut self) {
        if let Stage::StandingBy(standby) = &self.0 {
            // The claim's waker would keep the claim alive.
            drop(standby.relieve());
        }
    }
}

impl<L: Landing> Catch<L> {
    #[inline(always)]
    fn conclude(self) -> Result<L::Output> {
        let (landing, status) = match self {
            Catch::AtHand(held, mut landing) => {
                // SAFETY: the receive only writes.
                let status = match unsafe { landing.room(held.status()) } {
                    Ok(room) => held.deliver(room)?,
                    Err(error) => return Err(held.refuse(error)),
                };
                (landing, status)
            }
            Catch::Staged(received, mut landing) => {
                let (Bytes(data), stub) = received.take()?;
                // SAFETY: the room is only written.
                let mut room = unsafe { landing.room(stub.status()) }?;
                let status = stub.outcome(&room)?;
                room.unpack(0, &data);
                (landing, status)
            }
            Catch::Received(received) => received.take().map(|(landing, stub)| (landing, stub.status()))?,
        };
        // SAFETY: Landed.
        unsafe { landing.conclude(status) }
    }
}

/// The request to advance after a fruitless [`attempt`](Reception::attempt).
impl<L: Landing> AsRef<Request> for Reception<L> {
    #[inline]
    fn as_ref(&self) -> &Request {
        static COMPLETE: Request = Request::COMPLETE;
        match &self.0 {
            Stage::Running(pending) => pending.as_ref(),
            _ => &COMPLETE,
        }
    }
}
