//! Buffers divided into one part for each rank, for the collectives whose counts vary.
//!
//! `Partitioned` and `Borrow` are safe to implement and may answer differently each time. So a collective
//! copies the counts and displacements, and checks its copy against what the buffer's unsafe traits say.
#![expect(unsafe_code)]

use std::borrow::Borrow;
use std::ffi::c_void;
use std::ops::Range;

use rmpi_core::collective::Few;
use rmpi_core::ensure;

use super::buffer::first_elements_mut;
use super::{AsDatatype, Buffer, BufferMut, Elements, ElementsMut, Layout, Pointer, PointerMut};
use crate::Count;
use crate::error::{OrPanic, Result};

/// Something divided into parts.
pub trait Partitioned {
    /// The number of elements in each part.
    fn counts(&self) -> &[Count];

    /// The index of each part's first element.
    fn displs(&self) -> &[Count];
}

/// A buffer in parts that can be sent.
pub trait PartitionedBuffer: Partitioned + Pointer + AsDatatype {}

/// A buffer in parts that can be received into.
pub trait PartitionedBufferMut: Partitioned + PointerMut + AsDatatype {}

/// A buffer with the counts and displacements of its parts.
pub struct Partition<'b, B: ?Sized, C, D> {
    buf: &'b B,
    len: usize,
    counts: C,
    displs: D,
}

/// A mutable buffer with the counts and displacements of its parts.
pub struct PartitionMut<'b, B: ?Sized, C, D> {
    buf: &'b mut B,
    len: usize,
    counts: C,
    displs: D,
}

/// The parts as ranges of elements, and the number of elements that they lie within.
#[inline(always)]
fn parts(
    partition: &(impl Partitioned + ?Sized),
    limit: Option<usize>,
) -> Result<(Few<Range<usize>>, usize)> {
    let (counts, displs) = (partition.counts(), partition.displs());
    let (count, other) = (counts.len(), displs.len());
    ensure!(count == other, Arg, "a partition has {count} counts but {other} displacements");
    let part = |(index, (&count, &first)): (usize, (&Count, &Count))| -> Result<_> {
        ensure!(count >= 0, Count, "part {index} of a partition has the negative count {count}");
        ensure!(first >= 0, Disp, "part {index} of a partition has the negative displacement {first}");
        let (end, limit) = (first as usize + count as usize, limit.unwrap_or(usize::MAX));
        ensure!(
            end <= limit,
            Buffer,
            "part {index} of a partition, elements {first}..{end}, is outside a buffer of {limit} elements"
        );
        Ok(first as usize..end)
    };
    let mut parts = Few::with_capacity(count);
    for each in counts.iter().zip(displs).enumerate() {
        parts.push(part(each)?);
    }
    let len = limit.unwrap_or_else(|| parts.iter().map(|part| part.end).max().unwrap_or(0));
    Ok((parts, len))
}

/// The whole buffer and its parts, which lie within it and may overlap.
#[doc(hidden)]
#[inline(always)]
pub fn lower_partition<P>(partition: &P) -> Result<(Elements<'_>, Few<Range<usize>>)>
where
    P: PartitionedBuffer + ?Sized,
{
    let ((parts, len), layout) =
        (parts(partition, partition.readable_elements())?, partition.element_layout());
    layout.packed_len(len)?;
    // SAFETY: `len` is what this crate's own buffer says it has, or what a foreign `Pointer` vouches for.
    Ok((unsafe { Elements::from_raw(partition.pointer().cast(), len, layout) }, parts))
}

/// The whole buffer and its parts, which lie within it and may overlap.
#[doc(hidden)]
#[inline(always)]
pub fn lower_partition_mut<P>(partition: &mut P) -> Result<(ElementsMut<'_>, Few<Range<usize>>)>
where
    P: PartitionedBufferMut + ?Sized,
{
    let (parts, len) = parts(partition, partition.writable_elements())?;
    partition.element_layout().packed_len(len)?;
    // SAFETY: `len` is what this crate's own buffer says it has, or what a foreign `PointerMut` vouches for.
    Ok((unsafe { first_elements_mut(partition, len) }, parts))
}

macro_rules! partitions {
    ($($partition:ident($borrow:ty: $buffer:ident) is $marker:ident by $access:ident),*) => {$(
        impl<'b, B: $buffer + ?Sized, C: Borrow<[Count]>, D: Borrow<[Count]>> $partition<'b, B, C, D> {
            /// Divides `buf`: part `i` is `counts[i]` elements, starting with element `displs[i]`.
            ///
            /// # Panics
            /// If the lists differ in length, a number is negative, or a part is outside the buffer.
            #[track_caller]
            pub fn new(buf: $borrow, counts: C, displs: D) -> Self {
                let partition = Self { len: buf.element_count(), buf, counts, displs };
                parts(&partition, Some(partition.len)).or_panic();
                partition
            }
        }

        impl<B: ?Sized, C: Borrow<[Count]>, D: Borrow<[Count]>> Partitioned for $partition<'_, B, C, D> {
            fn counts(&self) -> &[Count] {
                self.counts.borrow()
            }

            fn displs(&self) -> &[Count] {
                self.displs.borrow()
            }
        }

        // SAFETY: the elements are the inner buffer's.
        unsafe impl<B: AsDatatype + ?Sized, C, D> AsDatatype for $partition<'_, B, C, D> {
            type Out = B::Out;

            fn as_datatype(&self) -> B::Out {
                self.buf.as_datatype()
            }

            fn element_layout(&self) -> &Layout {
                self.buf.element_layout()
            }
        }

        impl<B, C: Borrow<[Count]>, D: Borrow<[Count]>> $marker for $partition<'_, B, C, D>
        where
            B: $access + AsDatatype + ?Sized,
        {
        }
    )*};
}

partitions! {
    Partition(&'b B: Buffer) is PartitionedBuffer by Pointer,
    PartitionMut(&'b mut B: BufferMut) is PartitionedBufferMut by PointerMut
}

// SAFETY: the elements are the inner buffer's, and `len` is its count.
unsafe impl<B: Pointer + ?Sized, C, D> Pointer for Partition<'_, B, C, D> {
    fn pointer(&self) -> *const c_void {
        self.buf.pointer()
    }

    fn readable_elements(&self) -> Option<usize> {
        Some(self.len)
    }
}

// SAFETY: the elements are the inner buffer's, and `len` is its count.
unsafe impl<B: PointerMut + ?Sized, C, D> PointerMut for PartitionMut<'_, B, C, D> {
    fn pointer_mut(&mut self) -> *mut c_void {
        self.buf.pointer_mut()
    }

    fn writable_elements(&self) -> Option<usize> {
        Some(self.len)
    }
}
