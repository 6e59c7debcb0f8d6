//! The buffers of the cases.

use std::ops::{Deref, DerefMut};

use rmpi_safe::prelude::*;

use crate::harness::Case;

const PAGE: usize = 4096;

/// A slice that starts on a page and has been written all through, so that no trial meets a page fault.
pub(crate) enum Pages<T> {
    Private { values: Vec<T>, start: usize },
    Shared(SharedBuffer<T>),
}

impl<T: Plain + Default> Pages<T> {
    /// `len` elements, each computed from its index.
    pub(crate) fn from_fn(len: usize, element: impl FnMut(usize) -> T) -> Self {
        let mut values = Vec::<T>::with_capacity(len + PAGE / size_of::<T>());
        let start = values.as_ptr().align_offset(PAGE);
        values.resize(start, T::default());
        values.extend((0..len).map(element));
        Self::Private { values, start }
    }

    /// The same values, in shared memory if `case` is one of those that are named for that.
    pub(crate) fn placed(self, case: Case) -> Result<Self> {
        if !case.name.starts_with("shared/") {
            return Ok(self);
        }
        let mut shared = SharedBuffer::zeroed(self.len())?;
        shared.copy_from_slice(&self);
        Ok(Self::Shared(shared))
    }
}

impl Pages<u8> {
    /// Bytes that differ from rank to rank and from page to page.
    pub(crate) fn of_rank(rank: Rank, len: usize) -> Self {
        Self::from_fn(len, |index| ((index + rank as usize) % 251) as u8)
    }

    /// Bytes that [`of_rank`](Self::of_rank) never gives.
    pub(crate) fn blank(len: usize) -> Self {
        Self::from_fn(len, |_| u8::MAX)
    }
}

impl<T: Plain> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Private { values, start } => &values[*start..],
            Self::Shared(values) => values,
        }
    }
}

impl<T: Plain> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Private { values, start } => &mut values[*start..],
            Self::Shared(values) => values,
        }
    }
}
