//! Memory read through any datatype, on the caller's word. [`Selection`](super::Selection) is the checked way.
#![expect(unsafe_code)]

use super::buffer::buffer_traits;
use super::layout_of;
use super::user::length;
use super::{Datatype, Layout, Pointer, PointerMut};
use crate::Count;
use crate::error::OrPanic;

/// A buffer to be read with another count and datatype.
pub struct View<'d, 'b, D: Datatype, B: Pointer + ?Sized> {
    datatype: &'d D,
    count: usize,
    buffer: &'b B,
}

/// A buffer to be written with another count and datatype.
pub struct MutView<'d, 'b, D: Datatype, B: PointerMut + ?Sized> {
    datatype: &'d D,
    count: usize,
    buffer: &'b mut B,
}

#[track_caller]
pub(super) fn checked_count(count: Count, layout: &Layout) -> usize {
    length("count", count).and_then(|count| layout.packed_len(count).map(|_| count)).or_panic()
}

impl<'d, 'b, D: Datatype, B: Pointer + ?Sized> View<'d, 'b, D, B> {
    /// `count` elements of `datatype`, starting where `buffer` does.
    ///
    /// # Safety
    /// Every byte that they name is an initialised byte of `buffer`.
    ///
    /// # Panics
    /// If `count` is negative, or the elements do not fit in the address space.
    #[track_caller]
    pub unsafe fn with_count_and_datatype(buffer: &'b B, count: Count, datatype: &'d D) -> Self {
        Self { datatype, count: checked_count(count, layout_of(datatype)), buffer }
    }
}

impl<'d, 'b, D: Datatype, B: PointerMut + ?Sized> MutView<'d, 'b, D, B> {
    /// `count` elements of `datatype`, starting where `buffer` does.
    ///
    /// # Safety
    /// Every byte that they name is an initialised byte of `buffer`, no two of them share one, and `buffer` stays
    /// valid whatever is stored in them (only 0 or 1 where the datatype says `bool`).
    ///
    /// # Panics
    /// If `count` is negative, or the elements do not fit in the address space.
    #[track_caller]
    pub unsafe fn with_count_and_datatype(buffer: &'b mut B, count: Count, datatype: &'d D) -> Self {
        Self { datatype, count: checked_count(count, layout_of(datatype)), buffer }
    }
}

// Their constructors demand what the traits promise.
buffer_traits! {
    ['d, D: Datatype, B: Pointer + ?Sized] View<'d, '_, D, B>, |self|
    datatype: &'d D = self.datatype, layout: layout_of(self.datatype), count: self.count,
    read: self.buffer.pointer()
}
buffer_traits! {
    ['d, D: Datatype, B: PointerMut + ?Sized] MutView<'d, '_, D, B>, |self|
    datatype: &'d D = self.datatype, layout: layout_of(self.datatype), count: self.count,
    write: self.buffer.pointer_mut()
}
