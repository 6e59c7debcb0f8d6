//! Requests for operations that the program carries out itself.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::describe::note_wait;
use super::engine::Engine;
use super::request::Request;
use super::status::Status;
use crate::error;
use crate::error::Result;
use crate::mutex::lock;

/// Completes a [generalized](Request::generalized) request when it is dropped, on any thread.
#[derive(Debug)]
#[doc(alias = "MPI_Grequest_complete")]
pub struct Trigger(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_complete: bool,
    waker: Option<Waker>,
}

impl Request {
    /// A request that is complete once the trigger is gone. Dropping or cancelling it tells nobody.
    ///
    /// # Errors
    /// `Other` unless the world or a session is in use.
    #[doc(alias = "MPI_Grequest_start")]
    pub fn generalized() -> Result<(Self, Trigger)> {
        let engine = Engine::get().ok_or_else(|| error!(Other, "MPI has not been initialized"))?;
        engine.check_open()?;
        let trigger = Trigger(Arc::default());
        let state = Arc::clone(&trigger.0);
        let request = engine.spawn(poll_fn(move |context| {
            let mut state = lock(&state);
            state.waker = (!state.is_complete).then(|| context.waker().clone());
            note_wait(|| "waits for a generalized request to be completed".into());
            if state.is_complete { Poll::Ready(Ok(Status::EMPTY)) } else { Poll::Pending }
        }));
        Ok((request, trigger))
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        let mut state = lock(&self.0);
        state.is_complete = true;
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
            Engine::running().stir();
        }
    }
}
