//! Sleeping until an accumulate has changed this rank's part.
//!
//! A listener counts itself and then takes each stripe once. So an accumulate either has come before, and the
//! listener sees its value, or takes its stripe afterwards, and sees the count.

use std::sync::atomic::Ordering;

use super::epoch::{Epoch, Place};
use super::part::{Part, Parts};
use super::window::Handle;
use crate::error::Result;
use crate::ids::Rank;
use crate::message::Procedure;

pub(super) struct Listener<'a>(&'a Part);

impl<'a> Listener<'a> {
    pub(super) fn new(part: &'a Part) -> Self {
        part.notices().listeners.fetch_add(1, Ordering::Relaxed);
        drop(part.stripes().hold(0, usize::MAX));
        Self(part)
    }

    /// A number that differs after each accumulate. What is read after it is at least as new.
    pub(super) fn changes(&self) -> u32 {
        // Acquire pairs with the release in `wake_listener`.
        self.0.notices().changes.load(Ordering::Acquire)
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        self.0.notices().listeners.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Parts {
    /// Wakes a rank that listens, after an accumulate on its part.
    #[inline(always)]
    pub(super) fn notify(&self, rank: Rank, part: &Part) {
        if part.notices().listeners.load(Ordering::Relaxed) != 0 {
            self.wake_listener(rank, part);
        }
    }

    #[cold]
    fn wake_listener(&self, rank: Rank, part: &Part) {
        part.notices().changes.fetch_add(1, Ordering::Release);
        self.context().wake(rank);
    }
}

impl<W: Handle> Epoch<W> {
    /// Waits until the bytes at `displacement` in this rank's part differ from `seen`. Only an accumulate or a
    /// compare-and-swap is sure to end the wait. Read them with [`update`](Self::update) afterwards.
    #[track_caller]
    pub fn await_change(&self, displacement: isize, seen: &[u8]) -> Result<()> {
        let place = Place { rank: self.window.rank(), displacement };
        let (_listener, mut now) = (Listener::new(self.window.own_part()), seen.to_vec());
        let changed = || self.read(place, &mut now).map(|()| (now != seen).then_some(())).transpose();
        Procedure::new(
            self.window.during("a wait for a change", self.window.context.until(Rank::ANY, changed)),
        )
        .wait()?
    }
}
