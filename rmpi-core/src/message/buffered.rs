//! Buffered sends, and the attached buffers that limit how much they may hold.
//!
//! A buffer is a number of bytes and no memory: a message that cannot leave at once is copied to the heap, and
//! counts against the buffer until it has left. So a buffer has no overhead per message and does not fragment.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

use super::context::Context;
use super::engine::Engine;
use super::request::Request;
use super::status::Status;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::ids::{Rank, Tag};
use crate::mutex::lock;
use crate::{ensure, error};

static PROCESS: SendBuffer = SendBuffer { attached: Mutex::new(None), session: OnceLock::new() };

/// The place where the process, a session or a communicator may have a buffer attached for buffered sends.
#[derive(Debug, Default)]
pub struct SendBuffer {
    attached: Mutex<Option<Arc<Space>>>,
    /// That of the session which a communicator descends from.
    session: OnceLock<Arc<Self>>,
}

#[derive(Debug)]
struct Space {
    size: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Debug, Default)]
struct Ledger {
    used: usize,
    /// The serial numbers of the messages that have not left.
    held: BTreeSet<u64>,
    next: u64,
}

/// One message's share of a buffer.
pub(super) struct Reservation {
    space: Arc<Space>,
    serial: u64,
    len: usize,
}

impl SendBuffer {
    /// The size of a buffer that holds as much as memory does.
    #[doc(alias = "MPI_BUFFER_AUTOMATIC")]
    pub const AUTOMATIC: usize = usize::MAX;

    /// The process's, which serves every communicator that has none of its own or of its session's.
    pub fn of_process() -> &'static Self {
        &PROCESS
    }

    /// Lets buffered sends hold up to `size` packed bytes at a time.
    ///
    /// # Errors
    /// `Buffer` if a buffer is attached already.
    #[track_caller]
    #[doc(alias("MPI_Buffer_attach", "MPI_Comm_attach_buffer", "MPI_Session_attach_buffer"))]
    pub fn attach(&self, size: usize) -> Result<()> {
        let mut attached = lock(&self.attached);
        if let Some(old) = attached.as_ref().map(|space| space.size) {
            let error = error!(Buffer, "cannot attach a buffer of {size} bytes beside one of {old} bytes");
            return Err(error.at_caller());
        }
        *attached = Some(Arc::new(Space { size, ledger: Mutex::default() }));
        Ok(())
    }

    /// The size of the attached buffer, if there is one.
    pub fn size(&self) -> Option<usize> {
        self.space().map(|space| space.size)
    }

    /// Takes the buffer away, waits until its messages have left, and returns its size. `None` if there is none.
    #[track_caller]
    #[doc(alias("MPI_Buffer_detach", "MPI_Comm_detach_buffer", "MPI_Session_detach_buffer"))]
    pub fn detach(&self) -> Option<usize> {
        let space = lock(&self.attached).take()?;
        space.flush();
        Some(space.size)
    }

    /// Waits until the messages that are in the buffer now have left.
    #[track_caller]
    #[doc(alias("MPI_Buffer_flush", "MPI_Comm_flush_buffer", "MPI_Session_flush_buffer"))]
    pub fn flush(&self) {
        if let Some(space) = self.space() {
            space.flush();
        }
    }

    /// Starts a [`flush`](Self::flush).
    #[doc(alias("MPI_Buffer_iflush", "MPI_Comm_iflush_buffer", "MPI_Session_iflush_buffer"))]
    pub fn start_flush(&self) -> Request {
        self.space().map_or(Request::COMPLETE, |space| space.start_flush())
    }

    /// That of the session, if this is the place of a communicator that descends from one.
    pub(crate) fn session(&self) -> Option<&Arc<Self>> {
        self.session.get()
    }

    /// Gives the place of a new communicator its [`session`](Self::session).
    #[inline]
    pub(crate) fn fall_back_on(&self, session: Option<&Arc<Self>>) {
        if let Some(session) = session {
            self.session.get_or_init(|| Arc::clone(session));
        }
    }

    fn space(&self) -> Option<Arc<Space>> {
        lock(&self.attached).clone()
    }
}

impl Space {
    #[track_caller]
    fn flush(self: &Arc<Self>) {
        self.start_flush().wait().expect("a flush has no way to fail");
    }

    fn start_flush(self: &Arc<Self>) -> Request {
        let Some(newest) = lock(&self.ledger).held.last().copied() else { return Request::COMPLETE };
        let space = Arc::clone(self);
        Engine::running().spawn(poll_fn(move |context| {
            if lock(&space.ledger).held.first().is_none_or(|&oldest| oldest > newest) {
                return Poll::Ready(Ok(Status::EMPTY));
            }
            context.waker().wake_by_ref();
            Poll::Pending
        }))
    }

    fn reserve(self: &Arc<Self>, len: usize) -> Result<Reservation> {
        let mut ledger = lock(&self.ledger);
        let (size, free, serial) = (self.size, self.size - ledger.used, ledger.next);
        ensure!(
            len <= free,
            Buffer,
            "a buffered send of {len} bytes does not fit the attached buffer, which has {free} of {size} bytes free"
        );
        ledger.used += len;
        ledger.next += 1;
        ledger.held.insert(serial);
        Ok(Reservation { space: Arc::clone(self), serial, len })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = lock(&self.space.ledger);
        ledger.used -= self.len;
        ledger.held.remove(&self.serial);
        drop(ledger);
        // Another thread may be asleep in a flush.
        Engine::running().stir();
    }
}

impl Context {
    /// A standard send that goes on by itself, from a copy.
    #[inline(never)]
    pub(super) fn send_buffered(&self, destination: Rank, tag: Tag, data: Buffer<'_>) -> Result<()> {
        let len = data.len();
        self.engine().check_open()?;
        let own = self.send_buffer();
        let space = own.space().or_else(|| own.session()?.space()).or_else(|| PROCESS.space());
        let space =
            space.ok_or_else(|| error!(Buffer, "a buffered send of {len} bytes needs an attached buffer"))?;
        let reservation = loop {
            match space.reserve(len) {
                // Messages that have been received leave the buffer only when we look.
                Err(_) if self.engine().progress() => {}
                reservation => break reservation?,
            }
        };
        self.start_send_of_copy(destination, tag, data)?.detach(Box::new(reservation));
        Ok(())
    }
}
