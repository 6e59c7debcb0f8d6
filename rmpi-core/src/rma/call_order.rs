//! The order of a window's calls that do not block.
//!
//! A collective that finds an epoch ending waits for that before it meets the other ranks. Later calls must not
//! overtake it meanwhile, as they would do so on some ranks only.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::window::Window;
use crate::collective::{Queue, Ticket};
use crate::error::Result;
use crate::message::Procedure;
use crate::sync::biased::BiasedLock;

/// Lets one window's calls begin in the order in which they were made. Clones are the same order.
#[derive(Clone)]
pub struct CallOrder(Arc<Shared>);

struct Shared {
    window: Arc<Window>,
    queue: BiasedLock<Queue<()>>,
}

/// A call's place in the order. It has no ticket once it is the first.
struct Place(Arc<Shared>, Option<Ticket>);

impl Place {
    fn poll_first(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.1 = self.1.filter(|&ticket| self.0.queue.lock().claim(ticket, Some(context.waker())).is_none());
        if self.1.is_none() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let next = self.0.queue.lock().leave(self.1);
        next.into_iter().for_each(Waker::wake);
        self.0.window.context.engine().stir();
    }
}

impl CallOrder {
    /// An order with no calls yet.
    pub fn new(window: Arc<Window>) -> Self {
        Self(Arc::new(Shared { window, queue: BiasedLock::new(Queue::new(())) }))
    }

    /// The procedure that `call` gives once all earlier calls have begun.
    pub fn then<T, F, C>(&self, call: C) -> Procedure<impl Future<Output = Result<T>> + Send + use<T, F, C>>
    where
        T: Send,
        F: Future<Output = Result<T>> + Send,
        C: FnOnce(Arc<Window>) -> Procedure<F> + Send,
    {
        self.enqueue(false, call)
    }

    /// Like [`then`](Self::then), for a collective that needs the window idle. It keeps its place until the epochs that
    /// are ending are over.
    pub fn then_when_idle<T, F, C>(
        &self,
        call: C,
    ) -> Procedure<impl Future<Output = Result<T>> + Send + use<T, F, C>>
    where
        T: Send,
        F: Future<Output = Result<T>> + Send,
        C: FnOnce(Arc<Window>) -> Procedure<F> + Send,
    {
        self.enqueue(true, call)
    }

    fn enqueue<T, F, C>(
        &self,
        settles: bool,
        call: C,
    ) -> Procedure<impl Future<Output = Result<T>> + Send + use<T, F, C>>
    where
        T: Send,
        F: Future<Output = Result<T>> + Send,
        C: FnOnce(Arc<Window>) -> Procedure<F> + Send,
    {
        let ticket = self.0.queue.lock().join().err();
        let (mut place, window) = (Place(Arc::clone(&self.0), ticket), Arc::clone(&self.0.window));
        let begun = if ticket.is_none() && (!settles || window.try_enter(|_| Ok(())).is_some()) {
            match call(window).try_outcome() {
                Ok(outcome) => return Procedure::over(outcome),
                Err(procedure) => Ok(procedure),
            }
        } else {
            Err((call, window))
        };
        Procedure::new(async move {
            poll_fn(|context| place.poll_first(context)).await;
            let procedure = match begun {
                Ok(procedure) => procedure,
                Err((call, window)) => {
                    if settles {
                        window.enter(|_| Ok(())).await?;
                    }
                    call(window)
                }
            };
            // Its first poll changes the window's state, and takes a collective's place among the ranks.
            let (mut body, mut place) = (pin!(procedure.body()), Some(place));
            poll_fn(|context| {
                let _place = place.take();
                body.as_mut().poll(context)
            })
            .await
        })
    }
}
