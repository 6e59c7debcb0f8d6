//! Copying to and from the shared file without a mapping, for when the job is failing and memory may be short.

use rustix::io::{pread, pwrite};

use super::memory::SharedFile;

impl SharedFile {
    /// Returns the number of bytes that could be written.
    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> usize {
        pwrite(self, bytes, offset).unwrap_or(0)
    }

    /// Returns the number of bytes that could be read.
    pub(crate) fn read_at(&self, offset: u64, bytes: &mut [u8]) -> usize {
        pread(self, bytes, offset).unwrap_or(0)
    }
}
