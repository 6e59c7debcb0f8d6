//! Slices whose element type is known only at run time.
//!
//! Invariant *slice*: the wrapped buffer is valid, and if its layout is that of an `Equivalence` type, it is a
//! slice of values of that type, except perhaps for its alignment.
#![expect(unsafe_code)]

use std::ffi::c_void;
use std::slice;

use super::buffer::buffer_traits;
use super::view::checked_count;
use super::{DatatypeRef, Elements, ElementsMut, Equivalence, lower, lower_mut};
use crate::Count;

/// A slice of some [`Equivalence`] type.
#[derive(Clone, Copy, Debug)]
pub struct DynBuffer<'a>(Elements<'a>);

/// A mutable slice of some [`Equivalence`] type.
#[derive(Debug)]
pub struct DynBufferMut<'a>(ElementsMut<'a>);

impl<'a> DynBuffer<'a> {
    /// Forgets the type of a slice.
    pub fn new<T: Equivalence>(buf: &'a [T]) -> Self {
        Self(lower(buf))
    }

    /// `len` elements of `datatype` at `ptr`.
    ///
    /// # Safety
    /// They meet the contract of [`Buffer`](super::Buffer) for `'a`. If `datatype` is that of an `Equivalence`
    /// type, they are values of that type.
    ///
    /// # Panics
    /// If `len` is negative, or the elements do not fit in the address space.
    #[track_caller]
    pub unsafe fn from_raw<T>(ptr: *const T, len: Count, datatype: DatatypeRef<'a>) -> Self {
        // SAFETY: the caller's promise, and the checked count.
        Self(unsafe { Elements::from_raw(ptr.cast(), checked_count(len, &datatype), datatype.0) })
    }

    /// # Safety
    /// The invariant *slice*.
    pub(crate) unsafe fn from_elements(elements: Elements<'a>) -> Self {
        Self(elements)
    }

    /// Whether the elements have the datatype of `T`. A duplicate of that is another datatype.
    pub fn is<T: Equivalence>(&self) -> bool {
        self.0.layout().is(T::equivalent_layout()) && self.as_ptr().cast::<T>().is_aligned()
    }

    /// The slice, if its elements are `T`s.
    pub fn downcast<T: Equivalence>(self) -> Option<&'a [T]> {
        // SAFETY: *slice*, and `is` has checked the alignment.
        self.is::<T>().then(|| unsafe { slice::from_raw_parts(self.as_ptr().cast(), self.len()) })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.count()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The origin of the first element.
    pub fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }
}

impl<'a> DynBufferMut<'a> {
    /// Forgets the type of a slice.
    pub fn new<T: Equivalence>(buf: &'a mut [T]) -> Self {
        Self(lower_mut(buf))
    }

    /// `len` elements of `datatype` at `ptr`.
    ///
    /// # Safety
    /// They meet the contract of [`BufferMut`](super::BufferMut) for `'a`. If `datatype` is that of an
    /// `Equivalence` type, they are values of that type.
    ///
    /// # Panics
    /// If `len` is negative, or the elements do not fit in the address space.
    #[track_caller]
    pub unsafe fn from_raw<T>(ptr: *mut T, len: Count, datatype: DatatypeRef<'a>) -> Self {
        // SAFETY: the caller's promise, and the checked count.
        Self(unsafe { ElementsMut::from_raw(ptr.cast(), checked_count(len, &datatype), datatype.0) })
    }

    /// # Safety
    /// The invariant *slice*.
    pub(crate) unsafe fn from_elements(elements: ElementsMut<'a>) -> Self {
        Self(elements)
    }

    /// Whether the elements have the datatype of `T`. A duplicate of that is another datatype.
    pub fn is<T: Equivalence>(&self) -> bool {
        self.reborrow().is::<T>()
    }

    /// The slice, if its elements are `T`s.
    pub fn downcast<T: Equivalence>(mut self) -> Option<&'a mut [T]> {
        // SAFETY: *slice*, and `is` has checked the alignment.
        self.is::<T>().then(|| unsafe { slice::from_raw_parts_mut(self.as_mut_ptr().cast(), self.len()) })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.count()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The origin of the first element.
    pub fn as_ptr(&self) -> *const c_void {
        self.reborrow().as_ptr()
    }

    /// The origin of the first element.
    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }

    /// The same elements, to be read for a shorter time.
    pub fn reborrow(&self) -> DynBuffer<'_> {
        DynBuffer(self.0.as_buffer())
    }

    /// The same elements, for a shorter time.
    pub fn reborrow_mut(&mut self) -> DynBufferMut<'_> {
        DynBufferMut(self.0.reborrow())
    }

    /// The same elements, to be read for the rest of the borrow.
    pub fn downgrade(self) -> DynBuffer<'a> {
        DynBuffer(self.0.into_buffer())
    }
}

// Both hold *slice*.
buffer_traits! {
    ['a] DynBuffer<'a>, |self|
    datatype: DatatypeRef<'a> = self.0.layout().into(), layout: self.0.layout(), count: self.len(),
    read: self.as_ptr()
}
buffer_traits! {
    ['a] DynBufferMut<'a>, |self|
    datatype: DatatypeRef<'a> = self.0.layout().into(), layout: self.0.layout(), count: self.len(),
    read: self.as_ptr(), write: self.as_mut_ptr()
}
