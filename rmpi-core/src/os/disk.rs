//! A user's file: reads and writes that go on until they are whole, and locks on ranges of its bytes.
#![expect(unsafe_code)]

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub(crate) use rustix::fs::Advice;
use rustix::fs::{FallocateFlags, fadvise, fallocate, tell};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};

use crate::ensure;
use crate::error::{Error, ErrorClass, Result};

/// The error of an attempt to do `what`, in the class that MPI has for its cause.
#[cold]
fn refusal(what: impl Display, cause: impl Into<io::Error>) -> Error {
    let cause = cause.into();
    let class = match Errno::from_io_error(&cause) {
        Some(Errno::NOENT) => ErrorClass::NoSuchFile,
        Some(Errno::EXIST) => ErrorClass::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => ErrorClass::Access,
        Some(Errno::NOSPC | Errno::FBIG) => ErrorClass::NoSpace,
        Some(Errno::DQUOT) => ErrorClass::Quota,
        Some(Errno::ROFS) => ErrorClass::ReadOnly,
        Some(Errno::BUSY | Errno::TXTBSY) => ErrorClass::FileInUse,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => ErrorClass::BadFile,
        Some(Errno::OPNOTSUPP | Errno::NOSYS | Errno::SPIPE) => ErrorClass::UnsupportedOperation,
        None if cause.kind() == io::ErrorKind::InvalidInput => ErrorClass::BadFile,
        _ => ErrorClass::Io,
    };
    Error::new(class, format_args!("cannot {what}: {cause}"))
}

/// Removes a file's name.
pub(crate) fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(|cause| refusal("delete the file", cause))
}

/// How to open a file.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) create: bool,
    pub(crate) create_new: bool,
    pub(crate) permissions: u32,
}

/// What a handle holds on a range of bytes. Handles exclude each other even within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    Nothing = libc::F_UNLCK as isize,
    /// The file must be open for reading.
    Shared = libc::F_RDLCK as isize,
    /// The file must be open for writing.
    Exclusive = libc::F_WRLCK as isize,
}

/// An open file.
#[derive(Debug)]
pub(crate) struct DiskFile {
    file: File,
    pub(crate) is_readable: bool,
    /// Whether it is a pipe or the like, which ignores offsets.
    pub(crate) is_stream: bool,
    /// The process's limit on its size. The kernel would answer a breach with a signal that kills.
    size_limit: Option<u64>,
}

impl DiskFile {
    pub(crate) fn open(path: &Path, how: Opening) -> Result<Self> {
        let open = || {
            let mut options = File::options();
            options.read(how.read).write(how.write).create(how.create).create_new(how.create_new);
            let file = options.mode(how.permissions).open(path)?;
            let kind = file.metadata()?.file_type();
            if kind.is_dir() { Err(io::Error::from(Errno::ISDIR)) } else { Ok((file, kind.is_file())) }
        };
        let (file, is_regular) = open().map_err(|cause| refusal("open the file", cause))?;
        let size_limit = getrlimit(Resource::Fsize).current.filter(|_| is_regular);
        Ok(Self { is_stream: tell(&file) == Err(Errno::SPIPE), is_readable: how.read, size_limit, file })
    }

    fn check_size(&self, size: u64) -> Result<()> {
        let limit = self.size_limit.unwrap_or(u64::MAX);
        ensure!(
            size <= limit,
            NoSpace,
            "cannot reach {size} bytes: this process's files are limited to {limit}"
        );
        Ok(())
    }

    /// Returns how many bytes there were, which is fewer only at the end of the file.
    pub(crate) fn read(&self, at: usize, bytes: &mut [u8]) -> Result<usize> {
        let (len, mut done) = (bytes.len(), 0);
        while done < len {
            let rest = &mut bytes[done..];
            match if self.is_stream {
                (&self.file).read(rest)
            } else {
                self.file.read_at(rest, (at + done) as u64)
            } {
                Ok(0) => break,
                Ok(more) => done += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(refusal(format_args!("read {len} bytes at byte {at}"), cause)),
            }
        }
        Ok(done)
    }

    pub(crate) fn write(&self, at: usize, bytes: &[u8]) -> Result<()> {
        self.check_size((at + bytes.len()) as u64)?;
        let written = if self.is_stream {
            (&self.file).write_all(bytes)
        } else {
            self.file.write_all_at(bytes, at as u64)
        };
        written.map_err(|cause| refusal(format_args!("write {} bytes at byte {at}", bytes.len()), cause))
    }

    pub(crate) fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(|cause| refusal("find the file's size", cause))?.len())
    }

    pub(crate) fn set_size(&self, size: u64) -> Result<()> {
        self.check_size(size)?;
        self.file.set_len(size).map_err(|cause| refusal(format_args!("set the size to {size} bytes"), cause))
    }

    /// Gives storage to the first `size` bytes.
    pub(crate) fn allocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.check_size(size)?;
        retry_on_intr(|| fallocate(&self.file, FallocateFlags::empty(), 0, size))
            .map_err(|cause| refusal(format_args!("allocate {size} bytes"), cause))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        match self.file.sync_data() {
            // A pipe or a device has no storage.
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::INVAL) => Ok(()),
            outcome => outcome.map_err(|cause| refusal("bring the data to storage", cause)),
        }
    }

    pub(crate) fn advise(&self, advice: Advice) {
        // Advice that is not taken changes no outcome.
        _ = fadvise(&self.file, 0, None, advice);
    }

    /// Replaces this handle's hold on a range that is not empty, and waits for other handles if it must.
    pub(crate) fn hold(&self, range: &Range<usize>, hold: Hold) -> Result<()> {
        let held = self.control(libc::F_OFD_SETLKW, range, hold);
        held.map(drop).map_err(|cause| refusal(format_args!("lock bytes {range:?}"), cause))
    }

    /// Like [`hold`](Self::hold), but says no instead of waiting.
    pub(crate) fn try_hold(&self, range: &Range<usize>, hold: Hold) -> Result<bool> {
        match self.control(libc::F_OFD_SETLK, range, hold) {
            Ok(_) => Ok(true),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
            Err(cause) => Err(refusal(format_args!("lock bytes {range:?}"), cause)),
        }
    }

    /// Whether another handle holds anything on the range.
    pub(crate) fn is_held_elsewhere(&self, range: &Range<usize>) -> Result<bool> {
        let found = self.control(libc::F_OFD_GETLK, range, Hold::Exclusive);
        let found =
            found.map_err(|cause| refusal(format_args!("look for locks on bytes {range:?}"), cause))?;
        Ok(found.l_type != Hold::Nothing as i16)
    }

    fn control(&self, command: i32, range: &Range<usize>, hold: Hold) -> Result<libc::flock, Errno> {
        let mut lock = libc::flock {
            l_type: hold as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: range.start as i64,
            l_len: range.len() as i64,
            l_pid: 0,
        };
        // SAFETY: each of the three commands takes a pointer to one `flock`, and touches nothing else.
        retry_on_intr(|| match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            _ => Ok(lock),
        })
    }
}
