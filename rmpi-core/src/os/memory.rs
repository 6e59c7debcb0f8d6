//! Anonymous shared memory: one sparse file per job, and mappings of parts of it.
//!
//! Invariants:
//! - **Mapped**: a [`Mapping`] owns `len` readable and writable bytes of address space at `base` until it
//!   is dropped.
//! - **Shared types**: references into a mapping are only made to [`Shared`] types.
#![expect(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::io::retry_on_intr;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap};
use rustix::process::{Resource, getrlimit};
use zerocopy::FromBytes;

use super::room::MappingPermit;
use crate::error::Result;
use crate::{ensure, error};

/// The size of a page, which offsets of mappings are multiples of.
pub(crate) fn page_size() -> usize {
    rustix::param::page_size()
}

/// The machine's memory and swap.
pub(crate) fn machine_bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let info = rustix::system::sysinfo();
        (info.totalram + info.totalswap) * u64::from(info.mem_unit)
    });
    *BYTES
}

/// Refuses more memory than the machine has at all, which its ranks judge alike. [`room`](super::room) knows what is free.
pub(crate) fn check_room(len: usize) -> Result<()> {
    let limit = machine_bytes();
    ensure!(len as u64 <= limit, NoMem, "cannot get {len} bytes of shared memory: the machine has {limit}");
    Ok(())
}

/// A type that other processes may write while we hold a reference to it.
///
/// # Safety
/// Every byte that is not padding lies in an atomic or an `UnsafeCell`.
pub(crate) unsafe trait Shared: FromBytes {}

// SAFETY: an atomic.
unsafe impl Shared for AtomicU32 {}
// SAFETY: an atomic.
unsafe impl Shared for AtomicI32 {}
// SAFETY: an atomic.
unsafe impl Shared for AtomicU64 {}
// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: Shared, const N: usize> Shared for [T; N] {}

/// Declares a struct that lies in shared memory, on cache lines of its own. Its fields must be [`Shared`].
macro_rules! shared_struct {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(zerocopy::FromBytes)]
        // Processors fetch lines in pairs, so unrelated writers stay two lines apart.
        #[repr(C, align(128))]
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),+ }

        #[allow(unsafe_code)]
        // SAFETY: the bounds demand of each field what the trait demands of the whole.
        unsafe impl $crate::os::memory::Shared for $name where $($type: $crate::os::memory::Shared),+ {}
    };
}
pub(crate) use shared_struct;

/// A file that lives in memory, has no name and goes with its last descriptor and mapping.
#[derive(Debug)]
pub(crate) struct SharedFile(OwnedFd);

impl SharedFile {
    /// An empty file whose descriptor closes on `exec`.
    pub(crate) fn create() -> Result<Self> {
        let fd = memfd_create("rmpi", MemfdFlags::CLOEXEC);
        fd.map(Self).map_err(|cause| error!(NoMem, "cannot create shared memory: {cause}"))
    }

    /// Backs a range with zeroed memory, growing the file as needed, so that touching it cannot fault.
    pub(crate) fn commit(&self, offset: u64, len: usize) -> Result<()> {
        static FILE_LIMIT: LazyLock<u64> =
            LazyLock::new(|| getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        let limit = *FILE_LIMIT;
        // The kernel kills a process that goes past the limit, however sparse the file.
        ensure!(
            offset + len as u64 <= limit,
            NoMem,
            "shared memory is a vast, sparse file, but `ulimit -f` limits files to {limit} bytes"
        );
        retry_on_intr(|| fallocate(&self.0, FallocateFlags::empty(), offset, len as u64))
            .map_err(|cause| error!(NoMem, "cannot get {len} bytes of shared memory: {cause}"))
    }

    /// Gives a range's memory back to the system. It reads as zeros afterwards.
    pub(crate) fn discard(&self, offset: u64, len: usize) {
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        retry_on_intr(|| fallocate(&self.0, punch, offset, len as u64)).expect("a memfd accepts holes");
    }

    /// Maps `len` bytes from a page-aligned offset. Touch only what some process has committed.
    pub(crate) fn map(&self, offset: u64, len: usize) -> Result<Mapping> {
        let _permit = MappingPermit::take()?;
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel chooses the address, so no existing memory is affected.
        let base = unsafe { mmap(ptr::null_mut(), len, access, flags, &self.0, offset) }
            .map_err(|cause| error!(NoMem, "cannot map {len} bytes of shared memory: {cause}"))?;
        Ok(Mapping { base: NonNull::new(base.cast()).expect("mmap never chooses address 0"), len, _permit })
    }

    /// Like [`map`](Self::map), for a range that is mostly holes. A core dump leaves it out, as it would fill them.
    pub(crate) fn map_sparse(&self, offset: u64, len: usize) -> Result<Mapping> {
        let mapping = self.map(offset, len)?;
        // SAFETY: the range is ours (Mapped), and the advice changes none of its bytes.
        unsafe { madvise(mapping.base.as_ptr().cast(), len, Advice::LinuxDontDump) }
            .map_err(|cause| error!(NoMem, "cannot map {len} bytes of shared memory: {cause}"))?;
        Ok(mapping)
    }
}

impl From<OwnedFd> for SharedFile {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

impl AsFd for SharedFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A range of a [`SharedFile`] in this process's address space.
#[derive(Debug)]
pub(crate) struct Mapping {
    base: NonNull<u8>,
    len: usize,
    _permit: MappingPermit,
}

// SAFETY: a mapping belongs to the process and not to a thread (Mapped).
unsafe impl Send for Mapping {}
// SAFETY: `&Mapping` yields only raw pointers and references to interior-mutable data (Shared types).
unsafe impl Sync for Mapping {}

impl Mapping {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The address of `len` bytes at `offset`.
    ///
    /// # Panics
    /// If they are not all inside the mapping.
    #[inline]
    pub(crate) fn bytes(&self, offset: usize, len: usize) -> NonNull<u8> {
        assert!(offset <= self.len && len <= self.len - offset);
        // SAFETY: the offset is inside the mapping (Mapped).
        unsafe { self.base.add(offset) }
    }

    /// Enters committed pages in this process's tables at once, which is much quicker than a fault for each.
    pub(crate) fn populate(&self, offset: usize, len: usize) {
        // SAFETY: the range is ours (Mapped), and the advice changes none of its bytes. An old kernel refuses it.
        let _ = unsafe { madvise(self.bytes(offset, len).as_ptr().cast(), len, Advice::LinuxPopulateWrite) };
    }

    /// Gives the memory of whole pages back, like [`SharedFile::discard`]. Returns whether the kernel has taken it.
    ///
    /// It goes through the C library, as `drop` does, since a system MPI listens there for pages that it has pinned.
    pub(crate) fn discard(&self, offset: usize, len: usize) -> bool {
        // SAFETY: the range is ours (Mapped), and its bytes may change at any time (Shared types).
        unsafe { libc::madvise(self.bytes(offset, len).as_ptr().cast(), len, libc::MADV_REMOVE) == 0 }
    }

    /// `count` values at `offset`.
    ///
    /// # Panics
    /// If they are misaligned or not all inside the mapping.
    #[inline]
    pub(crate) fn slice<T: Shared>(&self, offset: usize, count: usize) -> &[T] {
        let first = self.bytes(offset, size_of::<T>().strict_mul(count)).cast::<T>();
        assert!(first.is_aligned());
        // SAFETY: in bounds and aligned (Mapped); any bytes are a `T`, and may change (Shared types).
        unsafe { std::slice::from_raw_parts(first.as_ptr(), count) }
    }

    /// The value at `offset`. Panics like [`slice`](Self::slice).
    #[inline]
    pub(crate) fn get<T: Shared>(&self, offset: usize) -> &T {
        &self.slice(offset, 1)[0]
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours (Mapped), and every reference into it borrowed `self`.
        let failure = unsafe { libc::munmap(self.base.as_ptr().cast(), self.len) };
        assert!(failure == 0, "a whole mapping can be unmapped");
    }
}
