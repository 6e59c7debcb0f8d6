//! Conversions between objects and their [handles](crate::ffi).
#![expect(unsafe_code)]

/// The traits of this module.
pub mod traits {
    pub use super::{AsRaw, AsRawMut, FromRaw, MatchesRaw};
}

/// An object that has a handle.
///
/// # Safety
/// The handle stays valid for as long as `self` is borrowed. If `Self` needs no drop, it stays valid for as
/// long as a value of `Self` could be kept.
pub unsafe trait AsRaw {
    /// The type of the handle.
    type Raw;

    /// The handle.
    fn as_raw(&self) -> Self::Raw;
}

// SAFETY: the object outlives any reference to it.
unsafe impl<T: AsRaw> AsRaw for &T {
    type Raw = T::Raw;

    #[inline]
    fn as_raw(&self) -> T::Raw {
        T::as_raw(self)
    }
}

/// An object whose handle can be replaced.
///
/// # Safety
/// The pointer is valid for reading and writing while `self` is borrowed.
pub unsafe trait AsRawMut: AsRaw {
    /// Where the object keeps its handle.
    fn as_raw_mut(&mut self) -> *mut Self::Raw;
}

/// An object that can be made from a handle.
pub trait FromRaw: AsRaw {
    /// The object with this handle.
    ///
    /// # Safety
    /// The handle is valid now and, if `Self` only borrows the object, for as long as the result lives.
    unsafe fn from_raw(handle: Self::Raw) -> Self;
}

/// An object that is a handle and nothing more, so that a slice of them can stand for a list of handles.
///
/// # Safety
/// [`AsRaw::as_raw`] always returns the same handle for one value.
pub unsafe trait MatchesRaw: AsRaw {}
