//! Bytes as [`Plain`] elements, which any bytes are.
#![expect(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::mem::MaybeUninit;
use std::slice;

use rmpi_core::rma::{Moved, Remains, View};

use crate::datatype::{Plain, bytes_of_mut};

/// How many elements `bytes` holds, if it can be seen as those.
#[inline]
fn count<T>(bytes: &[u8]) -> usize {
    assert!(
        bytes.as_ptr().cast::<T>().is_aligned() || bytes.is_empty(),
        "a window is aligned for its elements"
    );
    bytes.len() / size_of::<T>()
}

#[inline]
pub(super) fn elements<T: Plain>(bytes: &[u8]) -> &[T] {
    match count::<T>(bytes) {
        0 => &[],
        // SAFETY: the bytes are aligned and enough, and any bytes are a `T`.
        count => unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), count) },
    }
}

#[inline]
pub(super) fn elements_mut<T: Plain>(bytes: &mut [u8]) -> &mut [T] {
    match count::<T>(bytes) {
        0 => &mut [],
        // SAFETY: as above, and every byte of a `T` is initialised.
        count => unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), count) },
    }
}

/// The element whose bytes are all zero.
#[inline]
pub fn zeroed<T: Plain>() -> T {
    // SAFETY: any bytes are a `T`.
    unsafe { MaybeUninit::zeroed().assume_init() }
}

/// A vector as the data of a new window.
pub fn moved<T: Plain>(vector: Vec<T>) -> Moved {
    // SAFETY: a `Plain` type has no padding, and any bytes are one.
    unsafe { Moved::new(vector) }
}

/// A rank's last elements: the vector that they came in if that is free, or else a copy.
pub fn vector_from<T: Plain>(remains: &Remains) -> Vec<T> {
    remains.take().unwrap_or_else(|| remains.with_view(vector_of))
}

/// A copy of a view that holds whole elements.
pub(super) fn vector_of<T: Plain>(view: View<'_>) -> Vec<T> {
    let len = view.len() / size_of::<T>();
    if len == 0 {
        return Vec::new();
    }
    let layout = Layout::array::<T>(len).expect("the view is as large");
    // SAFETY: the layout is not empty and is that of the vector, and any bytes are a `T`.
    let mut values = unsafe {
        let first = alloc_zeroed(layout);
        if first.is_null() {
            handle_alloc_error(layout);
        }
        Vec::from_raw_parts(first.cast(), len, len)
    };
    view.read(bytes_of_mut(&mut values));
    values
}
