//! Memory in another process's private address space, which the kernel copies to and from.
//!
//! Invariant **Offered**: the process that owns a [`Foreign`]'s bytes lets us read and write them.
#![expect(unsafe_code)]

use std::ops::Range;

use libc::{iovec, pid_t};
use rustix::process::{PTracer, getpid, getppid, set_ptracer};

use crate::error::Result;
use crate::{ensure, error};

/// Lets the other children of this process's parent use [`Foreign`] on it, and gives the id that they need.
pub(crate) fn admit_siblings() -> pid_t {
    // Only the Yama module knows this request, and without that module nothing needs permitting.
    let _ = getppid().map(|parent| set_ptracer(PTracer::ProcessID(parent)));
    getpid().as_raw_pid()
}

/// A range of a process's addresses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Foreign {
    process: pid_t,
    address: usize,
    len: usize,
}

type Call = unsafe extern "C" fn(pid_t, *const iovec, u64, *const iovec, u64, u64) -> isize;

impl Foreign {
    /// # Safety
    /// Whenever the result is used, the process lets these bytes be read and written behind its back.
    pub(crate) unsafe fn new(process: pid_t, address: usize, len: usize) -> Self {
        Self { process, address, len }
    }

    /// `len` bytes at `offset`, if they are all inside.
    pub(crate) fn slice(self, offset: usize, len: usize) -> Option<Self> {
        (offset <= self.len && len <= self.len - offset).then(|| Self {
            address: self.address + offset,
            len,
            ..self
        })
    }

    /// Fills `packed` from `runs`, which are offsets into this range.
    pub(crate) fn read(self, runs: &[Range<usize>], packed: &mut [u8]) -> Result<()> {
        // SAFETY: the call writes only `packed`.
        unsafe { self.copy(libc::process_vm_readv, runs, packed.as_mut_ptr(), packed.len()) }
    }

    /// Fills `packed` from the start of this range.
    pub(crate) fn read_all(self, packed: &mut [u8]) -> Result<()> {
        self.read(std::slice::from_ref(&(0..packed.len())), packed)
    }

    /// Fills `runs` from `packed`.
    pub(crate) fn write(self, runs: &[Range<usize>], packed: &[u8]) -> Result<()> {
        // SAFETY: the call only reads `packed`.
        unsafe { self.copy(libc::process_vm_writev, runs, packed.as_ptr().cast_mut(), packed.len()) }
    }

    /// # Safety
    /// `call` may do what it does to the `len` bytes at `packed`.
    unsafe fn copy(self, call: Call, runs: &[Range<usize>], packed: *mut u8, len: usize) -> Result<()> {
        let vector = |run: &Range<usize>| {
            let run = self.slice(run.start, run.len()).expect("runs lie within the range");
            iovec { iov_base: std::ptr::without_provenance_mut(run.address), iov_len: run.len }
        };
        let mut remote: Vec<iovec> = runs.iter().map(vector).collect();
        let (mut done, mut next) = (0, 0);
        // The kernel takes a limited number of runs and bytes at a time.
        while done < len {
            let local = iovec { iov_base: packed.wrapping_add(done).cast(), iov_len: len - done };
            let batch = &remote[next..remote.len().min(next + libc::UIO_MAXIOV as usize)];
            // SAFETY: the caller answers for the local bytes, and the remote ones are Offered.
            let moved = unsafe { call(self.process, &local, 1, batch.as_ptr(), batch.len() as u64, 0) };
            let mut moved = usize::try_from(moved).map_err(|_| {
                let (process, cause) = (self.process, std::io::Error::last_os_error());
                error!(Io, "cannot reach memory that process {process} exposes in place: {cause}")
            })?;
            ensure!(moved > 0, Io, "memory that is exposed in place ends early");
            done += moved;
            while let Some(run) = remote.get_mut(next).filter(|_| moved > 0) {
                let used = moved.min(run.iov_len);
                *run = iovec { iov_base: run.iov_base.wrapping_byte_add(used), iov_len: run.iov_len - used };
                moved -= used;
                next += usize::from(run.iov_len == 0);
            }
        }
        Ok(())
    }
}
