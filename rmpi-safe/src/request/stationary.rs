//! A box whose contents the engine may point into.
//!
//! Moving a `Box` asserts that nothing else points to its contents, so a request keeps this instead.
//!
//! Invariant **Boxed**: the pointer came from a `Box`, and only this value frees it.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// A value on the heap, which is not touched when this is moved.
pub(crate) struct Stationary<S: ?Sized>(NonNull<S>, PhantomData<S>);

// SAFETY: it owns the value, as a box does (Boxed).
unsafe impl<S: Send + ?Sized> Send for Stationary<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Sync + ?Sized> Sync for Stationary<S> {}
impl<S: ?Sized> Unpin for Stationary<S> {}

impl<S: ?Sized> Stationary<S> {
    #[inline]
    pub(crate) fn new(value: Box<S>) -> Self {
        Self(NonNull::from(Box::leak(value)), PhantomData)
    }

    /// Where the value lies.
    #[inline]
    pub(crate) fn as_ptr(&self) -> NonNull<S> {
        self.0
    }

    /// The value. No operation may be writing it.
    #[inline]
    pub(crate) fn get(&self) -> &S {
        // SAFETY: Boxed. Whoever lends the value to an operation answers for that.
        unsafe { self.0.as_ref() }
    }

    /// The value. No operation may be using it.
    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut S {
        // SAFETY: as in `get`.
        unsafe { self.0.as_mut() }
    }

    /// The value. No operation may be using it.
    #[inline]
    pub(crate) fn into_box(self) -> Box<S> {
        // SAFETY: Boxed, and `self` is not dropped.
        unsafe { Box::from_raw(ManuallyDrop::new(self).0.as_ptr()) }
    }

    /// The same value as a trait object.
    ///
    /// # Safety
    /// `coerce` returns its argument.
    #[inline]
    pub(super) unsafe fn unsize<U: ?Sized>(
        self,
        coerce: impl FnOnce(NonNull<S>) -> NonNull<U>,
    ) -> Stationary<U> {
        Stationary(coerce(ManuallyDrop::new(self).0), PhantomData)
    }
}

impl<S: ?Sized> Drop for Stationary<S> {
    fn drop(&mut self) {
        // SAFETY: Boxed.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
