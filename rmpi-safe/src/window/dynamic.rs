//! Windows to which memory is attached while they are in use.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

use rmpi_core::rma::{self, InPlace};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Returned, Window, cast};
use crate::datatype::{Equivalence, Layout, Plain, Primitive, bytes_of};
use crate::error::{AtCaller, On, Result};

/// Marks a window whose elements are addressed by a [`RemoteAddress`].
#[derive(Clone, Copy, Debug)]
pub enum Dynamic {}

/// A window that starts empty. Each rank attaches regions to it, and tells others their addresses.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(2, |world| -> Result<()> {
/// let window = DynamicWindow::<u64>::new(&world)?;
/// let region = window.attach(vec![0; 4])?;
/// let addresses = world.all_gather(region.address())?;
/// let other = 1 - world.rank();
/// window.lock_all()?.put(other, addresses[other as usize].offset(3), &[7])?;
/// world.barrier();
/// assert_eq!(region.detach(), [0, 0, 0, 7]);
/// # Ok(()) }).unwrap();
/// ```
pub type DynamicWindow<T> = Window<T, Dynamic>;

impl<T: Plain> DynamicWindow<T> {
    /// Moves `data` to shared memory, with one copy, and opens it to all ranks. It is local, and legal during epochs.
    ///
    /// # Errors
    /// `NoMem` or `RmaAttach` if the memory cannot be had.
    #[track_caller]
    #[doc(alias = "MPI_Win_attach")]
    pub fn attach(&self, data: Vec<T>) -> Result<Region<T>, Returned<Vec<T>>> {
        match rma::Region::attach(Arc::clone(self.as_core()), bytes_of(&data)).on(self.as_core()).at_caller()
        {
            Ok(region) => Ok(Region(region, PhantomData)),
            Err(error) => Err(Returned { error, buffer: data }),
        }
    }

    /// Attaches `memory` where it is, at the cost that [`Window::in_place`] describes.
    ///
    /// # Safety
    /// The elements are initialised, and stay allocated until the region has been detached or dropped, or else until
    /// the process ends. Meanwhile the program makes a reference to one only while it knows that no rank accesses it.
    ///
    /// # Errors
    /// `RmaAttach` if it overlaps a region that is attached.
    #[track_caller]
    #[expect(unsafe_code)]
    pub unsafe fn attach_in_place(&self, memory: *mut [T]) -> Result<Region<T>> {
        // SAFETY: the caller's promise, and any bytes are a `T`.
        let memory = unsafe { InPlace::new(memory.cast(), memory.len() * size_of::<T>()) };
        Ok(Region(
            rma::Region::attach_in_place(Arc::clone(self.as_core()), memory)
                .on(self.as_core())
                .at_caller()?,
            PhantomData,
        ))
    }
}

/// Elements that are attached to a [`DynamicWindow`], until this is detached or dropped.
///
/// An access that races with that either completes first or fails with `RmaRange`.
#[derive(Debug)]
#[must_use = "dropping a region detaches it"]
pub struct Region<T>(rma::Region<Arc<rma::Window>>, PhantomData<T>);

impl<T: Plain> Region<T> {
    /// Where its first element is. Only on this rank of this window does that name anything.
    pub fn address(&self) -> RemoteAddress<T> {
        RemoteAddress::from_bits(self.0.address() as u64)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.size() / size_of::<T>()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.size() == 0
    }

    /// Ends all access to it, and gives its elements, or none if they were attached in place. It is local.
    #[doc(alias = "MPI_Win_detach")]
    pub fn detach(self) -> Vec<T> {
        self.0.detach(cast::vector_of)
    }
}

/// The address of a `T` in some rank's attached memory. Send it, or store it in a window.
///
/// Any bits are safe to use, because each access is checked against what is attached at that moment.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
#[doc(alias = "MPI_Aint")]
pub struct RemoteAddress<T>(u64, PhantomData<fn() -> T>);

impl<T> RemoteAddress<T> {
    /// An address at which nothing is ever attached. It is what zeroed memory holds.
    #[doc(alias = "MPI_BOTTOM")]
    pub const NULL: Self = Self::from_bits(0);

    /// The address with these bits.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    /// Its bits.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// Whether it is [`NULL`](Self::NULL).
    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The address `count` elements further on. It wraps around.
    #[inline]
    #[must_use]
    #[doc(alias = "MPI_Aint_add")]
    pub const fn offset(self, count: isize) -> Self {
        Self::from_bits(self.0.wrapping_add((count as u64).wrapping_mul(size_of::<T>() as u64)))
    }

    /// How many whole elements it lies after `origin`.
    #[inline]
    #[doc(alias = "MPI_Aint_diff")]
    pub const fn offset_from(self, origin: Self) -> isize {
        self.0.wrapping_sub(origin.0) as isize / size_of::<T>() as isize
    }
}

impl<T> Clone for RemoteAddress<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RemoteAddress<T> {}

impl<T> Default for RemoteAddress<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for RemoteAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for RemoteAddress<T> {}

impl<T> Hash for RemoteAddress<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for RemoteAddress<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RemoteAddress({:#x})", self.0)
    }
}

#[expect(unsafe_code)]
// SAFETY: it is a `u64`.
unsafe impl<T: 'static> Plain for RemoteAddress<T> {
    const PRIMITIVE: Option<Primitive> = u64::PRIMITIVE;

    #[inline]
    fn plain_layout() -> &'static Layout {
        u64::plain_layout()
    }
}

#[expect(unsafe_code)]
// SAFETY: it is a `u64`.
unsafe impl<T> Equivalence for RemoteAddress<T> {
    type Out = <u64 as Equivalence>::Out;

    fn equivalent_datatype() -> Self::Out {
        u64::equivalent_datatype()
    }

    #[inline]
    fn equivalent_layout() -> &'static Layout {
        u64::equivalent_layout()
    }
}
