//! Blocking work within an operation.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};

use crate::error;
use crate::error::Result;
use crate::message::Engine;
use crate::mutex::lock;
use crate::os::signal;

/// Starts a thread that leaves signals to the program's own.
pub(super) fn start<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let thread = signal::while_blocked(|| thread::Builder::new().name(name.into()).spawn(work));
    thread.map_err(|cause| error!(Other, "cannot start a thread: {cause}"))
}

/// Does `work` on a thread of its own.
pub(super) async fn run<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let slot = Arc::new(Mutex::new((None, None::<Waker>)));
    let theirs = Arc::clone(&slot);
    start("rmpi-errand", move || {
        let outcome = Some(work());
        let (_, waker) = std::mem::replace(&mut *lock(&theirs), (outcome, None));
        waker.into_iter().for_each(Waker::wake);
        Engine::running().stir();
    })?;
    poll_fn(|context| {
        let (outcome, waker) = &mut *lock(&slot);
        *waker = Some(context.waker().clone());
        outcome.take().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
