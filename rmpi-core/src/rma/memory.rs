//! Memory that a program has before it makes a window of it.
//!
//! Invariant **Alone**: nothing but a [`SharedMemory`] holds its lease. Only [`ExposedMemory`] hands out others.
#![expect(unsafe_code)]

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use super::view::View;
use crate::error::Result;
use crate::heap::Lease;
use crate::message::Engine;
use crate::{ensure, error};

/// Bytes that other ranks can map, once they have been [exposed](Self::expose). They start on a page.
#[derive(Debug)]
#[doc(alias("MPI_Alloc_mem", "MPI_Free_mem"))]
pub struct SharedMemory {
    lease: Lease,
    len: usize,
}

impl SharedMemory {
    /// `len` zeros, aligned to `align`.
    ///
    /// # Errors
    /// `NoMem` if the memory cannot be had, `Type` if `align` exceeds a page, and `Other` before MPI is initialized.
    pub fn zeroed(len: usize, align: usize) -> Result<Self> {
        check_alignment(align)?;
        let engine =
            Engine::get().ok_or_else(|| error!(Other, "shared memory needs MPI to be initialized"))?;
        Ok(Self { lease: Lease::create(engine.member(), len, len)?, len })
    }

    #[inline]
    fn base(&self) -> NonNull<u8> {
        let (mapping, start) = self.lease.mapping();
        mapping.bytes(start, self.len)
    }

    /// Gives up references to the bytes, so that windows can lie over them.
    pub fn expose(self) -> ExposedMemory {
        ExposedMemory(self)
    }
}

pub(super) fn check_alignment(align: usize) -> Result<()> {
    let page = crate::os::memory::page_size();
    ensure!(
        align.is_power_of_two() && align <= page,
        Type,
        "shared memory can be aligned to a power of two up to {page} bytes, but not to {align}"
    );
    Ok(())
}

impl Deref for SharedMemory {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are committed, and Alone.
        unsafe { slice::from_raw_parts(self.base().as_ptr(), self.len) }
    }
}

impl DerefMut for SharedMemory {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are committed, and Alone.
        unsafe { slice::from_raw_parts_mut(self.base().as_ptr(), self.len) }
    }
}

/// [`SharedMemory`] that windows may lie over. It lives until it and all of those have been dropped.
#[derive(Debug)]
pub struct ExposedMemory(SharedMemory);

impl ExposedMemory {
    /// Its bytes.
    #[inline]
    pub fn view(&self) -> View<'_> {
        // SAFETY: the only way to a reference is `reclaim`, which consumes `self`.
        unsafe { View::new(self.0.base(), self.0.len) }
    }

    /// Some of its bytes, to make a window of. If they are not all inside, making the window fails on every rank.
    pub fn share(&self, range: Range<usize>) -> Share {
        let (Range { start, end }, len) = (range, self.0.len);
        let join = || {
            ensure!(
                start <= end && end <= len,
                Size,
                "bytes {start}..{end} are outside a buffer of {len} bytes"
            );
            Ok((Arc::new(Lease::join(Engine::running().member(), self.0.lease.extent())?), start..end))
        };
        Share(join())
    }

    /// Makes the bytes ordinary again, if every window over them has been freed, or dropped on all its ranks.
    /// Across nodes only a free makes that certain: a dropped window lets go a little later.
    pub fn reclaim(self) -> Result<SharedMemory, Self> {
        if self.0.lease.users() == 1 { Ok(self.0) } else { Err(self) }
    }
}

/// A range of some [`ExposedMemory`].
#[derive(Clone, Debug)]
pub struct Share(pub(super) Result<(Arc<Lease>, Range<usize>)>);

/// Private memory, which other ranks reach with a system call for each transfer.
#[derive(Debug)]
pub struct InPlace {
    pub(super) address: usize,
    pub(super) len: usize,
}

impl InPlace {
    /// The `len` bytes at `base`.
    ///
    /// # Safety
    /// The bytes are initialised and may take any value. They stay allocated until the window has been freed, or
    /// their region detached; if that never succeeds, until the process ends. Meanwhile the program makes a
    /// reference to them only while it knows that no rank accesses them.
    pub unsafe fn new(base: *mut u8, len: usize) -> Self {
        Self { address: base.expose_provenance(), len }
    }
}
