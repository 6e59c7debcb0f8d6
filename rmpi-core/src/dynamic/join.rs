//! An intercommunicator of two processes that have a socket to each other.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;

use super::line::{hear, say};
use crate::comm::{Comm, Occasion, Rendezvous};
use crate::error;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::Engine;
use crate::os::machine;

struct Socket<'a, S> {
    stream: &'a mut S,
    /// Why the stream may have been left in the middle of a message.
    failure: Option<Error>,
}

impl<S: Read + Write + Send> Socket<'_, S> {
    /// The stream is only lent, so this blocks its caller, and drives progress meanwhile.
    fn swap_now(&mut self, ours: &[u8]) -> Result<Vec<u8>> {
        let (engine, stream, (sender, receiver)) =
            (Engine::running(), &mut *self.stream, mpsc::channel::<()>());
        let swapped = thread::scope(|scope| {
            let errand =
                thread::Builder::new().name("rmpi-errand".into()).spawn_scoped(scope, move || {
                    // A panic of the program's stream must end the wait too.
                    let swap = || say(stream, ours).and_then(|()| hear(stream));
                    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(swap));
                    drop(sender);
                    engine.stir();
                    outcome
                })?;
            engine
                .wait_until(|| (receiver.try_recv() == Err(mpsc::TryRecvError::Disconnected)).then_some(()));
            errand.join().flatten().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
        });
        swapped
            .map_err(|cause| self.failure.insert(error!(Io, "cannot join over this socket: {cause}")).clone())
    }
}

impl<S: Read + Write + Send> Rendezvous for &mut Socket<'_, S> {
    async fn swap(&mut self, ours: Vec<u8>) -> Result<Vec<u8>> {
        self.swap_now(&ours)
    }
}

/// Joins this process to the one that makes the same call at the other end of `stream`, on which nothing is under way.
/// `own` is the communicator of this process alone.
///
/// Both get `None` unless they run on one node for the same user. Either way nothing is left on the stream.
///
/// # Errors
/// `Io` if the stream fails or carries something else.
#[doc(alias = "MPI_Comm_join")]
pub fn join(own: &Comm, stream: &mut (impl Read + Write + Send)) -> Result<Option<Comm>> {
    own.engine().check_open()?;
    // Jobs on two machines may have the same id.
    let machine = if own.engine().member().seclusion().is_none() { machine::boot_id()? } else { Vec::new() };
    let mut socket = Socket { stream, failure: None };
    if socket.swap_now(&machine)? != machine || machine.is_empty() {
        return Ok(None);
    }
    let joined = own.meet(Occasion::Connect, Rank(0), Ok(&mut socket)).wait();
    socket.failure.map_or(Ok(joined.ok()), Err)
}
