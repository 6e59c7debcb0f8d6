//! Drives the `async` functions in which the layers above write their operations.
//!
//! A future that waits for a transfer is polled when that is done. One that waits for shared memory wakes
//! itself each time, and so is polled once in every pass.
//!
//! Invariant **Bare wakers**: the two kinds of waker here own nothing; their data is at most an id.
#![expect(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::ptr;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, RawWaker, RawWakerVTable, Waker};

use super::engine::Engine;
use super::exchange::Exchange;
use super::operation::{OperationId, Owner, Work};
use super::request::Request;
use super::status::Status;
use crate::error;
use crate::error::Result;

pub(super) type Body<'a> = Pin<Box<dyn Future<Output = Result<Status>> + Send + 'a>>;

/// An operation that is a future.
pub(super) struct Task {
    /// Absent while a thread polls it.
    pub(super) body: Option<Body<'static>>,
    /// Whether it is among the runnable tasks, or is to join them when the poll is over.
    woken: bool,
    /// Whether it [serves](Engine::serve) other ranks.
    pub(super) is_service: bool,
}

static BLOCKING: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &BLOCKING), drop, drop, drop);
static SPAWNED: RawWakerVTable = RawWakerVTable::new(|data| RawWaker::new(data, &SPAWNED), wake, wake, drop);

/// An id that has outlived its task costs another task a needless poll, at worst.
fn wake(data: *const ()) {
    let id = OperationId(data.addr() as u32);
    Engine::running().inspect(|exchange| {
        if let Work::Task(task) = exchange.protocol.operations.work(id)
            && !std::mem::replace(&mut task.woken, true)
            && task.body.is_some()
        {
            exchange.runnable.push_back(id);
        }
    });
}

/// The owner to give an operation that a future polled with `waker` waits for, if it needs one.
#[inline]
pub(super) fn owner_for(waker: &Waker) -> Option<Owner> {
    (!ptr::eq(waker.vtable(), &BLOCKING)).then(|| Owner::Task(waker.clone()))
}

impl Engine {
    /// Runs an operation to its end on the caller's stack.
    #[inline]
    #[track_caller]
    pub(crate) fn block_on<T>(&self, operation: impl Future<Output = T>) -> T {
        let mut operation = pin!(operation);
        // SAFETY: the functions do nothing (Bare wakers).
        let waker = unsafe { Waker::new(ptr::null(), &BLOCKING) };
        let mut context = task::Context::from_waker(&waker);
        self.wait_until(|| match operation.as_mut().poll(&mut context) {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        })
    }

    /// Starts an operation, which from now on any thread that drives progress may advance.
    pub(crate) fn spawn(&self, operation: impl Future<Output = Result<Status>> + Send + 'static) -> Request {
        // SAFETY: it borrows nothing.
        unsafe { self.spawn_scoped(operation) }
    }

    /// Like [`spawn`](Self::spawn), for an operation that borrows.
    ///
    /// # Safety
    /// What it borrows stays valid, and is not used otherwise, for as long as [`Request`] demands of a buffer.
    pub(crate) unsafe fn spawn_scoped<'a>(
        &self,
        operation: impl Future<Output = Result<Status>> + Send + 'a,
    ) -> Request {
        // SAFETY: only the lifetime changes, and the caller answers for that.
        let body = unsafe { std::mem::transmute::<Body<'a>, Body<'static>>(Box::pin(operation)) };
        let id = self.inspect(|exchange| {
            exchange.running += 1;
            exchange
                .protocol
                .operations
                .insert(|| Work::Task(Task { body: None, woken: false, is_service: false }))
        });
        self.poll_task(id, body);
        // A sleeping thread must learn that there is a task to drive.
        self.stir();
        Request::of(id)
    }

    /// Starts a task that acts for other ranks, in the background if need be. Finalizing does not wait for it. It
    /// goes on until all ranks have finalized, when its messages fail.
    pub(crate) fn serve(&self, service: impl Future<Output = ()> + Send + 'static) {
        let request = self.spawn(async {
            service.await;
            Ok(Status::EMPTY)
        });
        self.inspect(|exchange| {
            if let Some(Work::Task(task)) = request.id().map(|id| exchange.protocol.operations.work(id)) {
                task.is_service = true;
            }
        });
        self.watcher.is_beside_courier.store(self.member().system().is_some(), Ordering::Relaxed);
        self.watcher.thread();
        request.detach(Box::new(()));
    }

    /// Has the task of `waker` polled in the next pass, which the watcher makes within a nap or two.
    pub(crate) fn wake_at_leisure(&self, waker: Waker) {
        self.watcher.note_activity();
        waker.wake();
        self.stir();
    }

    /// Polls up to `count` runnable tasks. Returns whether any has finished or paused.
    #[inline(never)]
    pub(super) fn run_tasks(&self, count: usize) -> bool {
        let next = |exchange: &mut Exchange| {
            let id = exchange.runnable.pop_front()?;
            let Work::Task(task) = exchange.protocol.operations.work(id) else { return None };
            let body = task.body.take()?;
            task.woken = false;
            exchange.running += 1;
            Some((id, body))
        };
        let mut finished = false;
        for _ in 0..count {
            if let Some((id, body)) = self.inspect(next) {
                finished |= self.poll_task(id, body);
            }
        }
        finished | self.inspect(|exchange| std::mem::take(&mut exchange.advanced))
    }

    /// Has every task polled again, and every sleeping thread make another attempt.
    pub(super) fn wake_all_tasks(&self) {
        let tasks: Vec<OperationId> = self.inspect(|exchange| {
            let operations = exchange.protocol.operations.iter();
            operations.filter_map(|(id, work, _)| matches!(work, Work::Task(_)).then_some(id)).collect()
        });
        tasks.into_iter().for_each(|id| wake(ptr::without_provenance(id.index())));
        self.stir();
    }

    /// Polls a task on this thread, whether or not it has been woken. Returns whether it is still pending.
    pub(super) fn poll_out_of_turn(&self, id: OperationId) -> bool {
        let take = |exchange: &mut Exchange| {
            let Work::Task(task) = exchange.protocol.operations.work(id) else { return Some(None) };
            let body = task.body.take()?;
            task.woken = false;
            exchange.runnable.retain(|&runnable| runnable != id);
            exchange.running += 1;
            Some(Some(body))
        };
        // Another thread has it for a moment, unless a callback of the task's is what waits.
        for _ in 0..1000 {
            match self.inspect(take) {
                Some(body) => return body.is_some_and(|body| !self.poll_task(id, body)),
                None => std::thread::yield_now(),
            }
        }
        false
    }

    /// Ends a task's turn between two pieces of long work, so that the pass that polls it stays short.
    pub(crate) fn pause(&self) -> impl Future<Output = ()> {
        let mut paused = false;
        std::future::poll_fn(move |context| {
            // A blocking call is polled by no pass, and its thread could fall asleep with work left to do.
            if std::mem::replace(&mut paused, true) || ptr::eq(context.waker().vtable(), &BLOCKING) {
                return Poll::Ready(());
            }
            self.inspect(|exchange| exchange.advanced = true);
            context.waker().wake_by_ref();
            Poll::Pending
        })
    }

    fn poll_task(&self, id: OperationId, mut body: Body<'static>) -> bool {
        // SAFETY: the functions treat the data as a number (Bare wakers).
        let waker = unsafe { Waker::new(ptr::without_provenance(id.index()), &SPAWNED) };
        // The thread that polls may be waiting for something else, so the panic goes to the task's owner.
        let poll =
            catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(&mut task::Context::from_waker(&waker))))
                .unwrap_or_else(|_| Poll::Ready(Err(error!(Other, "a callback of this operation panicked"))));
        match poll {
            Poll::Ready(outcome) => {
                drop(body);
                self.change(|exchange| {
                    exchange.running -= 1;
                    exchange.protocol.operations.finish(id, outcome);
                });
                true
            }
            Poll::Pending => self.inspect(|exchange| {
                exchange.running -= 1;
                let Work::Task(task) = exchange.protocol.operations.work(id) else {
                    unreachable!("a task stays in the table while it is polled")
                };
                task.body = Some(body);
                if task.woken {
                    exchange.runnable.push_back(id);
                }
                false
            }),
        }
    }
}
