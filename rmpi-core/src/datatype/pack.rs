//! Packing at the user's request, in this machine's representation or the portable one.

use super::members::members;
use super::{Buffer, BufferMut, Layout};
use crate::error::Result;
use crate::{ensure, error};

/// How packed data stores its primitives. Both have the same length and no header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Representation {
    /// As in memory. Such bytes may be sent to a receive of the original types.
    #[default]
    Native,
    /// MPI's `external32`: big-endian, with IEEE floating point and a `bool` in one byte.
    External32,
}

impl Representation {
    fn reverses_bytes(self) -> bool {
        self == Self::External32 && cfg!(target_endian = "little")
    }
}

fn swap<const N: usize>(packed: &mut [u8], reverse: impl Fn([u8; N]) -> [u8; N]) {
    packed.as_chunks_mut().0.iter_mut().for_each(|scalar| *scalar = reverse(*scalar));
}

/// Reverses each scalar in the packed bytes of whole elements.
fn reverse_scalars(layout: &Layout, packed: &mut [u8]) {
    if let Some(primitive) = layout.primitive() {
        // Loops with a fixed length compile to byte swaps.
        return match primitive.component().size() {
            1 => {}
            2 => swap(packed, |bytes| u16::from_be_bytes(bytes).to_le_bytes()),
            4 => swap(packed, |bytes| u32::from_be_bytes(bytes).to_le_bytes()),
            8 => swap(packed, |bytes| u64::from_be_bytes(bytes).to_le_bytes()),
            size => packed.chunks_exact_mut(size).for_each(<[u8]>::reverse),
        };
    }
    for mut element in packed.chunks_exact_mut(layout.size().max(1)) {
        for (count, member) in members(layout.contents(), layout.size()) {
            let (front, rest) = element.split_at_mut(count * member.size());
            reverse_scalars(member, front);
            element = rest;
        }
    }
}

impl Buffer<'_> {
    /// Packs all the elements into `packed` at `position`, and returns the position after them.
    ///
    /// # Errors
    /// `Truncate` if they do not fit.
    #[doc(alias("MPI_Pack", "MPI_Pack_external"))]
    pub fn pack_at(&self, packed: &mut [u8], position: usize, form: Representation) -> Result<usize> {
        let (len, room) = (self.len(), packed.len());
        let packed = packed.get_mut(position..).and_then(|rest| rest.get_mut(..len)).ok_or_else(|| {
            error!(Truncate, "packing {len} bytes at position {position} overruns a buffer of {room} bytes")
        })?;
        self.pack(0, packed);
        if form.reverses_bytes() {
            reverse_scalars(self.layout(), packed);
        }
        Ok(position + len)
    }
}

impl BufferMut<'_> {
    /// Fills all the elements from `packed` at `position`, and returns the position after what was read.
    ///
    /// # Errors
    /// `Truncate` if `packed` ends too soon.
    #[doc(alias("MPI_Unpack", "MPI_Unpack_external"))]
    pub fn unpack_at(&mut self, packed: &[u8], position: usize, form: Representation) -> Result<usize> {
        /// About how many bytes are converted at a time.
        const STAGE_BYTES: usize = 1 << 16;

        let (len, room) = (self.len(), packed.len());
        ensure!(
            position <= room && len <= room - position,
            Truncate,
            "unpacking {len} bytes at position {position} overruns a buffer of {room} bytes"
        );
        let packed = &packed[position..][..len];
        if form.reverses_bytes() && len > 0 {
            let (step, mut stage) = (STAGE_BYTES.next_multiple_of(self.layout().size()), Vec::new());
            for (index, elements) in packed.chunks(step).enumerate() {
                elements.clone_into(&mut stage);
                reverse_scalars(self.layout(), &mut stage);
                self.unpack(index * step, &stage);
            }
        } else {
            self.unpack(0, packed);
        }
        Ok(position + len)
    }
}
