//! Buffers that a request keeps after the call that started it. They own their datatype and borrow nothing.
//!
//! Invariant *kept*: whoever detached the buffer keeps its memory as the borrow did, for as long as the
//! retained form is used.
#![expect(unsafe_code)]

use super::runs::{Address, copy_run};
use super::{Buffer, BufferMut, Datatype, Signature};

/// A [`Buffer`] without its lifetime.
#[derive(Clone, Debug)]
pub struct RetainedBuffer {
    origin: *const u8,
    count: usize,
    datatype: Datatype,
}

/// A [`BufferMut`] without its lifetime.
#[derive(Debug)]
pub struct RetainedBufferMut(RetainedBuffer);

// SAFETY: it stands for a `Buffer` or a `BufferMut` (*kept*), which are `Send` and `Sync`.
unsafe impl Send for RetainedBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for RetainedBuffer {}

impl Buffer<'_> {
    /// Drops the lifetime and retains the datatype.
    ///
    /// # Safety
    /// The memory stays valid and unwritten for as long as the result, or a clone of it, is used to reach it.
    #[inline]
    pub unsafe fn detach(self) -> RetainedBuffer {
        RetainedBuffer { origin: self.as_ptr(), count: self.count(), datatype: self.layout().retain() }
    }
}

impl BufferMut<'_> {
    /// Drops the lifetime and retains the datatype.
    ///
    /// # Safety
    /// The memory stays valid, and nothing else touches it, for as long as the result is used to reach it.
    #[inline]
    pub unsafe fn detach(self) -> RetainedBufferMut {
        // SAFETY: the caller promises more than that needs.
        RetainedBufferMut(unsafe { self.into_buffer().detach() })
    }
}

impl RetainedBuffer {
    /// The elements.
    #[inline]
    pub fn as_buffer(&self) -> Buffer<'_> {
        // SAFETY: *kept*.
        unsafe { Buffer::from_raw(self.origin, self.count, &self.datatype) }
    }
}

impl RetainedBufferMut {
    /// The elements, to be read.
    #[inline]
    pub fn as_buffer(&self) -> Buffer<'_> {
        self.0.as_buffer()
    }

    /// Stores a message if the datatype is predefined and takes it as it is, and up to 32 bytes without a call.
    /// Otherwise it does nothing, and returns false.
    #[inline(always)]
    pub(crate) fn try_store(&mut self, signature: Signature, packed: &[u8]) -> bool {
        let RetainedBuffer { origin, count, ref datatype } = self.0;
        let fits = datatype.as_predefined().is_some_and(|layout| {
            layout.is_plain()
                && signature == layout.summary.signature
                && packed.len() <= count * layout.size()
        });
        if fits {
            // SAFETY: *kept*: a plain buffer starts with that many bytes, which take any value and are exclusive.
            unsafe { copy_run::<true>(Address::of(origin), packed.as_ptr().cast_mut(), packed.len(), false) };
        }
        fits
    }

    /// The elements, to be written.
    #[inline]
    pub(crate) fn as_buffer_mut(&mut self) -> BufferMut<'_> {
        // SAFETY: *kept*; the origin came from a `BufferMut`, and this type is not `Clone`.
        unsafe { BufferMut::from_raw(self.0.origin.cast_mut(), self.0.count, &self.0.datatype) }
    }
}
