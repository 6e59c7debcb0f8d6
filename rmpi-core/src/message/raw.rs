//! Requests as plain numbers, for interfaces that pass handles.
#![expect(unsafe_code)]

use super::operation::OperationId;
use super::request::Request;

impl Request {
    /// A number that no other active request has. It is zero for an inactive one.
    #[inline]
    pub fn as_raw(&self) -> usize {
        self.id().map_or(0, |id| id.index() + 1)
    }

    /// The request that [`as_raw`](Self::as_raw) gave this number for.
    ///
    /// # Safety
    /// That request was forgotten without being used again, and no other has been made from its number.
    #[inline]
    pub unsafe fn from_raw(raw: usize) -> Self {
        raw.checked_sub(1).map_or(Self::COMPLETE, |index| Self::of(OperationId(index as u32)))
    }
}
