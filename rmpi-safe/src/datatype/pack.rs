//! Packing buffers into bytes and back. It is local, and needs no communicator.

use super::{Buffer, BufferMut, Representation, lower, lower_mut};
use crate::error::{OrPanic, Result};

/// The elements of `source`, packed.
///
/// ```
/// use rmpi_safe::datatype::{Representation::External32, pack, unpack_from};
///
/// let bytes = pack(&(true, 258u16), External32);
/// assert_eq!(bytes, [1, 1, 2]);
///
/// let mut pair = (false, 0u16);
/// unpack_from(&bytes, 0, &mut pair, External32)?;
/// assert_eq!(pair, (true, 258));
/// # rmpi_safe::error::Result::<()>::Ok(())
/// ```
#[track_caller]
pub fn pack<B: Buffer + ?Sized>(source: &B, form: Representation) -> Vec<u8> {
    let source = lower(source);
    let mut packed = vec![0; source.len()];
    source.pack_at(&mut packed, 0, form).or_panic();
    packed
}

/// Packs the elements of `source` at `position`, and returns the position after them.
///
/// # Errors
/// `Truncate` if they do not fit.
#[doc(alias("MPI_Pack", "MPI_Pack_external"))]
#[track_caller]
pub fn pack_into<B>(source: &B, packed: &mut [u8], position: usize, form: Representation) -> Result<usize>
where
    B: Buffer + ?Sized,
{
    lower(source).pack_at(packed, position, form)
}

/// Fills `target` from the bytes at `position`, and returns the position after them. Any bytes are safe to
/// unpack: all but 0 become `true` in a `bool`.
///
/// # Errors
/// `Truncate` if `packed` ends too soon.
#[doc(alias("MPI_Unpack", "MPI_Unpack_external"))]
#[track_caller]
pub fn unpack_from<B>(packed: &[u8], position: usize, target: &mut B, form: Representation) -> Result<usize>
where
    B: BufferMut + ?Sized,
{
    lower_mut(target).unpack_at(packed, position, form)
}
