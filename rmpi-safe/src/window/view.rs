//! Direct access to elements that other ranks may be writing.

use std::marker::PhantomData;
use std::slice;

use rmpi_core::{error, rma};

use super::cast;
use crate::datatype::{Plain, bytes_of, bytes_of_mut};
use crate::error::{AtCaller, Result};

/// Elements that are loaded, stored and copied directly, but never borrowed.
///
/// Like a put or a get, an access is not atomic: one that races with a write gives some mixture of the values.
/// Every call fails with `RmaRange` if an element lies outside.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(rma::View<'a>, PhantomData<T>);

impl<'a, T: Plain> View<'a, T> {
    #[inline]
    pub(super) fn new(bytes: rma::View<'a>) -> Self {
        Self(bytes, PhantomData)
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len() / size_of::<T>()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Where they start.
    #[inline]
    pub fn as_ptr(self) -> *mut T {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    #[track_caller]
    fn bytes(self, at: usize, count: usize) -> Result<rma::View<'a>> {
        let (len, size) = (self.len(), size_of::<T>());
        let outside =
            || error!(RmaRange, "{count} elements at offset {at} are outside a view of {len} elements");
        self.0.slice(at.saturating_mul(size), count * size).ok_or_else(outside).at_caller()
    }

    /// The element at an offset.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, at: usize) -> Result<T> {
        let mut value = cast::zeroed();
        self.read(at, slice::from_mut(&mut value)).map(|()| value)
    }

    /// Sets the element at an offset.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, at: usize, value: T) -> Result<()> {
        self.write(at, &[value])
    }

    /// Fills `out` with the elements from an offset on.
    #[inline(always)]
    #[track_caller]
    pub fn read(self, at: usize, out: &mut [T]) -> Result<()> {
        self.bytes(at, out.len()).map(|bytes| bytes.read(bytes_of_mut(out)))
    }

    /// Sets the elements from an offset on.
    #[inline(always)]
    #[track_caller]
    pub fn write(self, at: usize, values: &[T]) -> Result<()> {
        self.bytes(at, values.len()).map(|bytes| bytes.write(bytes_of(values)))
    }

    /// A copy of all elements.
    pub fn to_vec(self) -> Vec<T> {
        cast::vector_of(self.0)
    }
}
