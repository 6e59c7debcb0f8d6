//! Slices of a window, for the times when nothing else can access it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rmpi_core::{ids, rma};

use super::{Window, cast};
use crate::datatype::Plain;
use crate::error::{AtCaller, On, Result, Source};
use crate::topology::Rank;

impl<T: Plain> Window<T> {
    /// This rank's part as a slice. It waits for the exclusive lock on the part, and holds it until the result is
    /// dropped.
    ///
    /// # Errors
    /// `RmaFlavor` if the window lies over a buffer or exposes memory in place, and `RmaSync` if a guard of it has
    /// been forgotten.
    #[track_caller]
    pub fn local(&mut self) -> Result<Local<'_, T>> {
        rma::Loan::take(Arc::clone(self.as_core()))
            .wait()
            .map(Local::from_core)
            .on(self.as_core())
            .at_caller()
    }

    /// Makes the window read-only on all ranks, so that each can borrow every part. Collective.
    ///
    /// ```
    /// use rmpi_safe::prelude::*;
    ///
    /// # rmpi_safe::launch(2, |world| -> Result<()> {
    /// let squares = if world.rank() == 0 { (0..1000).map(|n| n * n).collect() } else { Vec::<u32>::new() };
    /// let mut window = Window::from_vec(&world, squares)?;
    /// let table = window.freeze()?;
    /// assert_eq!(table.part(0)?[12], 144);
    /// table.thaw()
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    /// As for [`local`](Self::local) and [`fence`](Self::fence).
    #[track_caller]
    pub fn freeze(&mut self) -> Result<Frozen<'_, T>> {
        rma::Frozen::freeze(Arc::clone(self.as_core()))
            .wait()
            .map(Frozen::from_core)
            .on(self.as_core())
            .at_caller()
    }
}

/// This rank's part of a window, under its exclusive lock.
pub struct Local<'w, T>(rma::Loan<Arc<rma::Window>>, Borrow<'w>, PhantomData<T>);

impl<T: Plain> Local<'_, T> {
    #[doc(hidden)]
    pub fn from_core(loan: rma::Loan<Arc<rma::Window>>) -> Self {
        Self(loan, Borrow(PhantomData), PhantomData)
    }
}

impl<T: Plain> Deref for Local<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        cast::elements(&self.0)
    }
}

impl<T: Plain> DerefMut for Local<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        cast::elements_mut(&mut self.0)
    }
}

impl<T: Plain + fmt::Debug> fmt::Debug for Local<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A window that no rank can write. Dropping this thaws it, and the window's next call waits for the other ranks.
#[derive(Debug)]
#[must_use = "dropping it thaws the window"]
pub struct Frozen<'w, T>(rma::Frozen<Arc<rma::Window>>, Borrow<'w>, PhantomData<T>);

/// A borrow that lasts until it is dropped.
#[derive(Debug)]
struct Borrow<'w>(PhantomData<&'w ()>);

impl Drop for Borrow<'_> {
    fn drop(&mut self) {}
}

impl<T: Plain> Frozen<'_, T> {
    #[doc(hidden)]
    pub fn from_core(frozen: rma::Frozen<Arc<rma::Window>>) -> Self {
        Self(frozen, Borrow(PhantomData), PhantomData)
    }

    #[doc(hidden)]
    pub fn into_core(self) -> rma::Frozen<Arc<rma::Window>> {
        self.0
    }

    /// A rank's part.
    ///
    /// # Errors
    /// `Rank` if there is no such rank.
    #[inline]
    #[track_caller]
    pub fn part(&self, rank: Rank) -> Result<&[T]> {
        self.0.part(ids::Rank(rank)).map(cast::elements).on(self.0.window()).at_caller()
    }

    /// Makes the window writable again. Collective. It fails like [`Window::fence`].
    #[track_caller]
    pub fn thaw(self) -> Result<()> {
        let origin = self.0.window().origin();
        self.0.thaw().wait().on(&origin).at_caller()
    }
}
