//! A value that the engine takes back if its owner is slow to collect it, as a lock that others wait for must be.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::engine::Engine;
use super::procedure::Procedure;
use crate::error::Result;
use crate::mutex::lock;

/// The value of a [`perishable`](Procedure::perishable) procedure.
#[derive(Debug)]
pub struct Perishable<T>(Arc<Mutex<Option<T>>>);

impl<T> Perishable<T> {
    /// The value, unless it has been dropped.
    pub fn take(self) -> Option<T> {
        self.lock().take()
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        lock(&self.0)
    }

    /// The engine has no timers, so this keeps it awake until the value is gone.
    async fn expire(self, deadline: Instant) -> Result<()> {
        loop {
            Engine::running().pause().await;
            if self.lock().is_none() || Instant::now() > deadline {
                return Ok(());
            }
            // The owner may need this core.
            std::thread::yield_now();
        }
    }
}

impl<T> Drop for Perishable<T> {
    /// The value goes under the lock, so that whoever finds it missing can ask for it again.
    fn drop(&mut self) {
        *self.lock() = None;
    }
}

impl<T: Send + 'static, F: Future<Output = Result<T>>> Procedure<F> {
    /// The same operation. If it has had to wait, its value is dropped unless it is taken within `grace`.
    pub fn perishable(self, grace: Duration) -> Procedure<impl Future<Output = Result<Perishable<T>>>> {
        Procedure::new(async move {
            let (mut body, mut has_waited) = (pin!(self.body()), false);
            let value = poll_fn(|context| {
                let poll = body.as_mut().poll(context);
                has_waited |= poll.is_pending();
                poll
            });
            let value = value.await?;
            let shelf = Arc::new(Mutex::new(Some(value)));
            if has_waited {
                drop(Procedure::new(Perishable(Arc::clone(&shelf)).expire(Instant::now() + grace)).start());
            }
            Ok(Perishable(shelf))
        })
    }
}
