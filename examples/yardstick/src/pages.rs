//! The buffers of the cases.

use std::ops::{Deref, DerefMut};

use rmpi_safe::Rank;

const PAGE: usize = 4096;

/// A slice that starts on a page and has been written all through, so that no trial meets a page fault.
pub(crate) struct Pages<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Copy + Default> Pages<T> {
    /// `len` elements, each computed from its index.
    pub(crate) fn from_fn(len: usize, element: impl FnMut(usize) -> T) -> Self {
        let mut values = Vec::<T>::with_capacity(len + PAGE / size_of::<T>());
        let start = values.as_ptr().align_offset(PAGE);
        values.resize(start, T::default());
        values.extend((0..len).map(element));
        Self { values, start }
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

impl<T> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}
