//! The traits of things that can be sent or received into, and their lowering to the core's buffers.
//!
//! Invariant *elements*: a value, slice, vector or array of an `Equivalence` type is a row of that type's
//! datatype, by that trait's contract. The core's buffers hold the same invariant themselves.
#![expect(unsafe_code)]

use std::ffi::c_void;
use std::mem::needs_drop;
use std::ptr;

use rmpi_core::error;

use super::layout_of;
use super::user::length;
use super::{Datatype, DatatypeRef, Elements, ElementsMut, Equivalence, Layout, cache};
use crate::Count;
use crate::error::OrPanic;
use crate::raw::AsRaw;

/// Something whose elements have a datatype.
///
/// An implementation that returns an owning handle, such as a new `UserDatatype`, costs a lookup in each call,
/// and each distinct datatype that it returns is kept until the process ends. Store the datatype and return a
/// [`DatatypeRef`] to avoid both.
///
/// # Safety
/// The datatype describes the elements: see [`Buffer`] and [`BufferMut`].
pub unsafe trait AsDatatype {
    /// The kind of handle that is returned.
    type Out: Datatype;

    /// The datatype of one element.
    fn as_datatype(&self) -> Self::Out;

    /// The datatype, for as long as the buffer is borrowed. It does not lie inside `self`.
    #[doc(hidden)]
    fn element_layout(&self) -> &Layout {
        let datatype = self.as_datatype();
        if needs_drop::<Self::Out>() {
            return cache::intern(layout_of(&datatype));
        }
        // SAFETY: by `AsRaw`'s contract the handle is valid while an `Out` could be kept, and `Out` can name no
        // lifetime that ends before `Self` does.
        unsafe { &*datatype.as_raw().0 }
    }
}

/// Something with a number of elements.
///
/// # Safety
/// There are that many: see [`Buffer`] and [`BufferMut`].
pub unsafe trait Collection {
    /// The number of elements.
    ///
    /// # Panics
    /// If it exceeds `Count::MAX`. Such a buffer can still be sent and received.
    fn count(&self) -> Count;

    /// The number of elements, however large.
    #[doc(hidden)]
    #[track_caller]
    fn element_count(&self) -> usize {
        length("buffer's count", self.count()).or_panic()
    }
}

/// Something whose elements can be read through a pointer.
///
/// # Safety
/// The pointer is the origin of the first element while `self` is borrowed. If the type is also a
/// [`PartitionedBuffer`](super::PartitionedBuffer), every part is a valid [`Buffer`].
pub unsafe trait Pointer {
    /// The origin of the first element.
    fn pointer(&self) -> *const c_void;

    /// How many elements lie behind the pointer. Safe code can make any of this crate's buffers `Partitioned`,
    /// so each of those says.
    #[doc(hidden)]
    fn readable_elements(&self) -> Option<usize> {
        None
    }
}

/// Something whose elements can be written through a pointer.
///
/// # Safety
/// The pointer is the origin of the first element while `self` is borrowed. If the type is also a
/// [`PartitionedBufferMut`](super::PartitionedBufferMut), every part is a valid [`BufferMut`].
pub unsafe trait PointerMut {
    /// The origin of the first element.
    fn pointer_mut(&mut self) -> *mut c_void;

    /// As [`Pointer::readable_elements`].
    #[doc(hidden)]
    fn writable_elements(&self) -> Option<usize> {
        None
    }
}

/// Something that can be sent.
///
/// # Safety
/// While `self` is borrowed, the bytes that the pointer, the count and the datatype name are initialised and
/// nothing writes them. They are at most `isize::MAX`, counting repeats.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent as it is",
    note = "a buffer is a number, `bool`, tuple or `#[derive(Equivalence)]` struct, or a slice, array or `Vec` of those",
    note = "with the feature `serde`, the `_serialized` calls take values that own memory, such as a `String`"
)]
pub unsafe trait Buffer: Pointer + Collection + AsDatatype {}

/// Something that can be received into.
///
/// # Safety
/// While `self` is borrowed mutably, nothing else touches the bytes that the pointer, the count and the datatype
/// name. They are initialised, no two elements share one, and any value may be stored in them (only 0 or 1 where the
/// datatype says `bool`).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be received into",
    note = "a buffer is a number, `bool`, tuple or `#[derive(Equivalence)]` struct, or a slice, array or `Vec` of those",
    note = "a broadcast or reduction takes its buffer by value, and gives it back with the result"
)]
pub unsafe trait BufferMut: PointerMut + Collection + AsDatatype {}

/// The core's form of a buffer.
#[doc(hidden)]
#[inline]
#[track_caller]
pub fn lower<B: Buffer + ?Sized>(buffer: &B) -> Elements<'_> {
    // SAFETY: the contract of `Buffer`.
    unsafe { Elements::from_raw(buffer.pointer().cast(), buffer.element_count(), buffer.element_layout()) }
}

/// The core's form of a buffer that is written.
#[doc(hidden)]
#[inline]
#[track_caller]
pub fn lower_mut<B: BufferMut + ?Sized>(buffer: &mut B) -> ElementsMut<'_> {
    let count = buffer.element_count();
    // SAFETY: the contract of `BufferMut`.
    unsafe { first_elements_mut(buffer, count) }
}

/// # Safety
/// The first `count` elements meet the contract of [`BufferMut`].
#[inline]
pub(super) unsafe fn first_elements_mut<B>(buffer: &mut B, count: usize) -> ElementsMut<'_>
where
    B: PointerMut + AsDatatype + ?Sized,
{
    let layout = ptr::from_ref(buffer.element_layout());
    // SAFETY: the layout outlives the borrow and lies outside `buffer`, so borrowing that again leaves it valid.
    unsafe { ElementsMut::from_raw(buffer.pointer_mut().cast(), count, &*layout) }
}

#[inline]
#[track_caller]
pub(super) fn narrow(count: usize) -> Count {
    Count::try_from(count)
        .map_err(|_| error!(Count, "{count} elements are too many for a `Count`"))
        .or_panic()
}

/// Implements the traits of a buffer from expressions for its parts. Each use says why they agree.
macro_rules! buffer_traits {
    (
        [$($generics:tt)*] $buffer:ty, |$this:ident|
        datatype: $out:ty = $datatype:expr, layout: $layout:expr, count: $count:expr
        $(, read: $read:expr)? $(, write: $write:expr)?
    ) => {
        // SAFETY: see where the macro is used.
        unsafe impl<$($generics)*> $crate::datatype::AsDatatype for $buffer {
            type Out = $out;

            #[inline]
            fn as_datatype(&$this) -> $out {
                $datatype
            }

            #[inline]
            fn element_layout(&$this) -> &$crate::datatype::Layout {
                $layout
            }
        }

        // SAFETY: see where the macro is used.
        unsafe impl<$($generics)*> $crate::datatype::Collection for $buffer {
            #[inline]
            #[track_caller]
            fn count(&$this) -> $crate::Count {
                $crate::datatype::buffer::narrow($count)
            }

            #[inline]
            fn element_count(&$this) -> usize {
                $count
            }
        }

        buffer_traits!(@access [$($generics)*] $buffer, Buffer, Pointer, readable_elements, $this, $count
            $(, fn pointer(&$this) -> *const std::ffi::c_void { $read.cast() })?);
        buffer_traits!(@access [$($generics)*] $buffer, BufferMut, PointerMut, writable_elements, $this, $count
            $(, fn pointer_mut(&mut $this) -> *mut std::ffi::c_void { $write.cast() })?);
    };
    (@access $generics:tt $buffer:ty, $marker:ident, $access:ident, $limit:ident, $this:ident, $count:expr) => {};
    (
        @access [$($generics:tt)*] $buffer:ty, $marker:ident, $access:ident, $limit:ident, $this:ident,
        $count:expr, $($method:tt)+
    ) => {
        // SAFETY: see where the macro is used.
        unsafe impl<$($generics)*> $crate::datatype::$access for $buffer {
            #[inline]
            $($method)+

            fn $limit(&$this) -> Option<usize> {
                Some($count)
            }
        }

        // SAFETY: see where the macro is used.
        unsafe impl<$($generics)*> $crate::datatype::$marker for $buffer {}
    };
}
pub(super) use buffer_traits;

macro_rules! rows {
    ($([$($generics:tt)*] $row:ty),*) => {$(
        buffer_traits! {
            [$($generics)*] $row, |self|
            datatype: T::Out = T::equivalent_datatype(), layout: T::equivalent_layout(), count: self.len(),
            read: self.as_ptr(), write: self.as_mut_ptr()
        }
    )*};
}

// All of these hold *elements*.
rows!([T: Equivalence] [T], [T: Equivalence] Vec<T>, [T: Equivalence, const N: usize] [T; N]);
buffer_traits! {
    [T: Equivalence] T, |self|
    datatype: T::Out = T::equivalent_datatype(), layout: T::equivalent_layout(), count: 1,
    read: ptr::from_ref(self), write: ptr::from_mut(self)
}
buffer_traits! {
    ['a] Elements<'a>, |self|
    datatype: DatatypeRef<'a> = self.layout().into(), layout: self.layout(), count: Elements::count(self),
    read: self.as_ptr()
}
buffer_traits! {
    ['a] ElementsMut<'a>, |self|
    datatype: DatatypeRef<'a> = self.layout().into(), layout: self.layout(), count: ElementsMut::count(self),
    read: self.as_buffer().as_ptr(), write: self.as_mut_ptr()
}
