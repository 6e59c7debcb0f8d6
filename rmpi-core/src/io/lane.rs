//! A thread that carries out a file's nonblocking operations, in the order of their calls.

use std::future::{poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread;

use crate::error;
use crate::error::Result;
use crate::message::{Engine, Pending, Procedure, note_wait};
use crate::mutex::lock;

type Job = Box<dyn FnOnce() + Send>;

/// Its thread starts with the first job, and ends when the lane has been dropped and no job is left.
#[derive(Debug, Default)]
pub(super) struct Lane(Mutex<Option<Sender<Job>>>);

/// A place in a lane.
#[derive(Debug)]
pub(super) struct Mark(Option<Receiver<()>>);

impl Mark {
    /// Waits for the jobs before it.
    pub(super) fn wait(&self) {
        // It is the end of the channel that is awaited.
        _ = self.0.as_ref().map(Receiver::recv);
    }
}

impl Lane {
    /// The place after all jobs so far.
    pub(super) fn mark(&self) -> Mark {
        Mark(lock(&self.0).as_ref().map(|jobs| {
            let (reached, mark) = mpsc::channel();
            _ = jobs.send(Box::new(move || drop(reached)));
            mark
        }))
    }

    /// Has the thread run `job`, to its end even if the result is dropped.
    pub(super) fn start<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.start_with((), |()| job(), |(), outcome| outcome)
    }

    /// Like [`start`](Self::start), and lends `state` to the job. `conclude` gets it back whatever happens.
    pub(super) fn start_with<S: Send + 'static, T, R: Send + 'static>(
        &self,
        mut state: S,
        job: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
        conclude: impl FnOnce(S, Result<T>) -> Result<R> + Send + 'static,
    ) -> Pending<R> {
        let jobs = match self.sender() {
            Ok(jobs) => jobs,
            Err(error) => return Procedure::new(ready(conclude(state, Err(error)))).start(),
        };
        let slot = Arc::new(Mutex::new((None, None::<Waker>)));
        let filled = Arc::clone(&slot);
        let job = Box::new(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&mut state)))
                .unwrap_or_else(|_| Err(error!(Other, "a callback of this operation panicked")));
            let concluded = (Some(conclude(state, outcome)), None);
            let waiter = std::mem::replace(&mut *lock(&filled), concluded).1;
            if let Some(waiter) = waiter {
                waiter.wake();
                Engine::running().stir();
            }
        });
        jobs.send(job).expect("the thread lives as long as its lane");
        let outcome = poll_fn(move |context| {
            let (outcome, waiter) = &mut *lock(&slot);
            *waiter = Some(context.waker().clone());
            note_wait(|| "waits for a file's nonblocking operation".into());
            outcome.take().map_or(Poll::Pending, Poll::Ready)
        });
        Procedure::new(outcome).start()
    }

    fn sender(&self) -> Result<Sender<Job>> {
        let mut sender = lock(&self.0);
        if let Some(sender) = &*sender {
            return Ok(sender.clone());
        }
        let (new, jobs) = mpsc::channel::<Job>();
        let thread = thread::Builder::new().name("rmpi-file".into());
        thread.spawn(|| jobs.into_iter().for_each(|job| job())).map_err(|cause| {
            error!(NoMem, "cannot start a thread for a file's nonblocking calls: {cause}")
        })?;
        Ok(sender.insert(new).clone())
    }
}
