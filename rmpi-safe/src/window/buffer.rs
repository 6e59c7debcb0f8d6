//! Buffers in shared memory, which windows can lie over.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use rmpi_core::error;
use rmpi_core::rma::{Backing, ExposedMemory, SharedMemory};

use super::{Returned, View, cast};
use crate::datatype::Plain;
use crate::error::{AtCaller, Result};

/// A slice in memory that other ranks can map. Until it is [exposed](Self::expose) it is this rank's alone.
#[doc(alias("MPI_Alloc_mem", "MPI_Free_mem"))]
pub struct SharedBuffer<T>(SharedMemory, PhantomData<T>);

impl<T: Plain> SharedBuffer<T> {
    /// `len` zeroed elements, which start on a page.
    ///
    /// # Errors
    /// `NoMem` if the memory cannot be had, and `Other` before MPI is initialized.
    #[track_caller]
    pub fn zeroed(len: usize) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's element must have a size") };
        let memory = SharedMemory::zeroed(len.saturating_mul(size_of::<T>()), align_of::<T>()).at_caller()?;
        Ok(Self(memory, PhantomData))
    }

    /// Gives up slices of it, so that [`Window::over`](super::Window::over) can use it.
    pub fn expose(self) -> ExposedBuffer<T> {
        ExposedBuffer(self.0.expose(), PhantomData)
    }
}

impl<T: Plain> Deref for SharedBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        cast::elements(&self.0)
    }
}

impl<T: Plain> DerefMut for SharedBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        cast::elements_mut(&mut self.0)
    }
}

impl<T: Plain> AsRef<[T]> for SharedBuffer<T> {
    #[inline]
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Plain> AsMut<[T]> for SharedBuffer<T> {
    #[inline]
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Plain + fmt::Debug> fmt::Debug for SharedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A [`SharedBuffer`] that windows may lie over, and that therefore only copies in and out. Its memory lives until
/// it and all those windows are gone.
#[derive(Debug)]
pub struct ExposedBuffer<T>(ExposedMemory, PhantomData<T>);

impl<T: Plain> ExposedBuffer<T> {
    /// Its elements.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.0.view())
    }

    /// Makes it a slice again.
    ///
    /// # Errors
    /// `Win` unless every window over it has been freed, or dropped on all its ranks. Across nodes a dropped
    /// window lets go a little later, so free it there.
    #[track_caller]
    pub fn reclaim(self) -> Result<SharedBuffer<T>, Returned<Self>> {
        match self.0.reclaim() {
            Ok(memory) => Ok(SharedBuffer(memory, PhantomData)),
            Err(memory) => Err(Returned {
                error: error!(Win, "the buffer cannot be reclaimed while a window lies over it").at_caller(),
                buffer: Self(memory, PhantomData),
            }),
        }
    }

    /// The backing of a window over a range of it.
    #[doc(hidden)]
    pub fn backing(&self, range: Range<usize>) -> Backing {
        let [start, end] = [range.start, range.end].map(|index| index.saturating_mul(size_of::<T>()));
        Backing::Over(self.0.share(start..end))
    }
}
