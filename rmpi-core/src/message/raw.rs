//! Requests as plain numbers, for interfaces that pass handles.
#![expect(unsafe_code)]

use super::request::Request;

impl Request {
    /// A number that no other active request has. It is zero for an inactive one.
    #[inline]
    pub fn as_raw(&self) -> usize {
        self.raw
    }

    /// The request that [`as_raw`](Self::as_raw) gave this number for.
    ///
    /// # Safety
    /// That request was forgotten without being used again, and no other has been made from its number.
    #[inline]
    pub unsafe fn from_raw(raw: usize) -> Self {
        Self { raw }
    }
}
