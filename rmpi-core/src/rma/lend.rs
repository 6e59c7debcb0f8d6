//! The two ways to a reference into a window. The parent module argues that nothing else accesses it meanwhile.
#![expect(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use super::asserts::Asserts;
use super::part::Reach;
use super::state::{Meeting, Mode};
use super::window::{Handle, Window};
use crate::ensure;
use crate::error::Result;
use crate::ids::Rank;
use crate::message::Procedure;
use crate::sync::lock_word::LockKind;

impl Window {
    /// Whether every part is memory that only this window can reach.
    pub(super) fn check_lends(&self, call: &'static str) -> Result<()> {
        let constructor = self.constructor;
        ensure!(constructor.owns_memory(), RmaFlavor, "{call} is not possible in a window {constructor}");
        Ok(())
    }
}

/// This rank's part as ordinary bytes, under its exclusive lock.
pub struct Loan<W: Handle>(W);

impl<W: Handle> Loan<W> {
    /// Waits for the lock. The hint `no_locks` does not forbid it.
    ///
    /// # Errors
    /// `RmaSync` if this process has an epoch open, and `RmaFlavor` unless the window owns its memory.
    pub fn take(window: W) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        const CALL: &str = "borrowing the local part";
        Procedure::new(async move {
            window.check_lends(CALL)?;
            window.enter(|state| state.begin(CALL, Mode::Lent)).await?;
            let loan = Self(window);
            loan.0.parts.acquire(loan.0.own_part(), LockKind::Exclusive).await?;
            loan.0.own_part().set_reach(Reach::Exclusive);
            Ok(loan)
        })
    }
}

impl<W: Handle> Deref for Loan<W> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let view = self.0.own_part().mapped();
        // SAFETY: Mode and Consent.
        unsafe { slice::from_raw_parts(view.as_ptr(), view.len()) }
    }
}

impl<W: Handle> DerefMut for Loan<W> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let view = self.0.own_part().mapped();
        // SAFETY: Mode and Consent, and this is the one loan.
        unsafe { slice::from_raw_parts_mut(view.as_ptr(), view.len()) }
    }
}

impl<W: Handle> Drop for Loan<W> {
    fn drop(&mut self) {
        self.0.close_part(self.0.own_part());
        self.0.state.lock().shift(Mode::Idle);
    }
}

impl<W: Handle> fmt::Debug for Loan<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loan").field(&*self.0).finish()
    }
}

/// A window that no rank can write, so that all may read every part on their node as ordinary bytes.
///
/// Dropping it thaws the window, and the window's next call waits for the other ranks to do so.
#[must_use = "dropping it thaws the window"]
pub struct Frozen<W: Handle> {
    window: W,
    thawing: bool,
}

impl<W: Handle> Frozen<W> {
    /// The window that is frozen.
    #[inline]
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// Freezes a window. Collective.
    ///
    /// # Errors
    /// As for [`Loan::take`] and [`Epoch::fence`](super::Epoch::fence).
    pub fn freeze(window: W) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        Self::freeze_with(window, |_| ()).map(|(frozen, ())| frozen)
    }

    /// Like [`freeze`](Self::freeze), and gives what `begun` makes before the wait for the other ranks.
    pub fn freeze_with<T: Send>(
        window: W,
        begun: fn(&Window) -> T,
    ) -> Procedure<impl Future<Output = Result<(Self, T)>> + Send> {
        Procedure::new(async move {
            window.check_lends("freezing")?;
            window.enter(|state| state.begin("freezing", Mode::Frozen)).await?;
            let made = begun(&window);
            window.meet(Meeting::Freeze, Asserts::NONE).body().await?;
            Ok((Self { window, thawing: false }, made))
        })
    }

    /// A rank's part.
    ///
    /// # Errors
    /// `Rank` if there is no such rank, and `RmaShared` if it is on another node.
    #[inline]
    pub fn part(&self, rank: Rank) -> Result<&[u8]> {
        let view = self.window.near_part("a frozen part", rank)?.mapped();
        // SAFETY: every rank is frozen until this one has thawed (Meetings).
        Ok(unsafe { slice::from_raw_parts(view.as_ptr(), view.len()) })
    }

    /// Makes the window writable again. Collective. Fails like [`Epoch::fence`](super::Epoch::fence).
    pub fn thaw(mut self) -> Procedure<impl Future<Output = Result<()>> + Send> {
        Procedure::new(async move {
            let this = &mut self;
            this.thawing = true;
            this.window.part_ways(Meeting::Thaw).await
        })
    }
}

impl<W: Handle> Drop for Frozen<W> {
    fn drop(&mut self) {
        if !self.thawing {
            self.window.part_ways_later(Meeting::Thaw);
        }
    }
}

impl<W: Handle> fmt::Debug for Frozen<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Frozen").field(&*self.window).finish()
    }
}
