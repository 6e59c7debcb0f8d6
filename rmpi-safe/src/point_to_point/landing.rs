//! What the receives of `rmpi-async` fill, and what they give.
#![expect(unsafe_code)]

use rmpi_core::message::{self, Landing};

use super::arrival::{Slot, room_for};
use super::status::Status;
use crate::datatype::{BufferMut, ElementsMut, Equivalence, lower_mut};
use crate::error::Result;

/// Exactly one value.
pub struct Value<T>(Slot<T>);

impl<T: Equivalence> Default for Value<T> {
    #[inline]
    fn default() -> Self {
        Self(Slot::new())
    }
}

impl<T: Equivalence + Send + 'static> Landing for Value<T> {
    type Output = (T, Status);

    #[inline]
    unsafe fn room(&mut self, _: message::Status) -> Result<ElementsMut<'_>> {
        Ok(self.0.buffer())
    }

    #[inline]
    unsafe fn conclude(self, status: message::Status) -> Result<(T, Status)> {
        // SAFETY: the caller's promise.
        unsafe { self.0.filled(status) }
    }
}

/// However many values there are.
pub struct Values<T> {
    values: Vec<T>,
    /// The length of the message that room was last made for, and how many values that has.
    made: Option<(usize, usize)>,
}

impl<T> Default for Values<T> {
    fn default() -> Self {
        Self { values: Vec::new(), made: None }
    }
}

impl<T: Equivalence + Send + 'static> Landing for Values<T> {
    type Output = (Vec<T>, Status);

    unsafe fn room(&mut self, status: message::Status) -> Result<ElementsMut<'_>> {
        // SAFETY: the buffer borrows the vector, which has room for the count. The caller reads nothing unwritten.
        unsafe {
            let count = match self.made {
                Some((len, count)) if len == status.len => count,
                _ => self.made.insert((status.len, room_for(status, &mut self.values)?.count())).1,
            };
            Ok(ElementsMut::from_raw(self.values.as_mut_ptr().cast(), count, T::equivalent_layout()))
        }
    }

    unsafe fn conclude(mut self, status: message::Status) -> Result<(Vec<T>, Status)> {
        // SAFETY: the room was made for just that message, so all its values are whole.
        unsafe { self.values.set_len(self.made.map_or(0, |(_, count)| count)) };
        Ok((self.values, Status(status)))
    }
}

/// A buffer of the program's.
pub struct Given<B>(pub B);

impl<B: BufferMut + Send + 'static> Landing for Given<B> {
    type Output = (B, Status);

    #[inline]
    unsafe fn room(&mut self, _: message::Status) -> Result<ElementsMut<'_>> {
        Ok(lower_mut(&mut self.0))
    }

    #[inline]
    unsafe fn conclude(self, status: message::Status) -> Result<(B, Status)> {
        Ok((self.0, Status(status)))
    }
}
