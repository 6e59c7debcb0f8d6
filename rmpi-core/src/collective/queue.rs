//! The queue in which a team's calls wait for each other.
//!
//! Only the call whose turn it is gets polled, so any number can be pending at a constant cost each.

use std::collections::VecDeque;
use std::task::Waker;

enum Waiter {
    Waiting(Option<Waker>),
    Gone,
}

/// A place in a [`Queue`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket(u64);

/// Lends a value to one holder at a time, in the order of their asking.
pub(crate) struct Queue<T> {
    /// Absent while it is lent.
    value: Option<T>,
    /// The ticket of the first waiter, who is never `Gone`.
    first: u64,
    waiters: VecDeque<Waiter>,
}

impl<T> Queue<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), first: 0, waiters: VecDeque::new() }
    }

    /// The value, if nobody holds it or waits for it.
    #[inline]
    pub(super) fn idle(&mut self) -> Option<&mut T> {
        self.value.as_mut().filter(|_| self.waiters.is_empty())
    }

    /// The value if nobody is ahead, or else a ticket for it.
    #[inline]
    pub(crate) fn join(&mut self) -> Result<T, Ticket> {
        if self.waiters.is_empty()
            && let Some(value) = self.value.take()
        {
            return Ok(value);
        }
        self.waiters.push_back(Waiter::Waiting(None));
        Err(Ticket(self.first + self.waiters.len() as u64 - 1))
    }

    /// The value, if the ticket's time has come. Otherwise `waker` is woken when it does. Without a waker the
    /// ticket is given up.
    pub(crate) fn claim(&mut self, Ticket(ticket): Ticket, waker: Option<&Waker>) -> Option<T> {
        let value = if ticket == self.first { self.value.take() } else { None };
        let waker = waker.filter(|_| value.is_none());
        self.waiters[(ticket - self.first) as usize] =
            waker.map_or(Waiter::Gone, |waker| Waiter::Waiting(Some(waker.clone())));
        while self.waiters.pop_front_if(|waiter| matches!(waiter, Waiter::Gone)).is_some() {
            self.first += 1;
        }
        value
    }

    /// Takes the value back. Returns whom to wake, if the next in line has asked for that.
    #[inline]
    pub(crate) fn give_back(&mut self, value: T) -> Option<Waker> {
        self.value = Some(value);
        match self.waiters.front_mut()? {
            Waiter::Waiting(waker) => waker.take(),
            Waiter::Gone => None,
        }
    }
}

impl Queue<()> {
    /// Gives up a ticket, or with none the turn. Answers like [`give_back`](Self::give_back).
    pub(crate) fn leave(&mut self, ticket: Option<Ticket>) -> Option<Waker> {
        ticket.map_or(Some(()), |ticket| self.claim(ticket, None)).and_then(|()| self.give_back(()))
    }
}
