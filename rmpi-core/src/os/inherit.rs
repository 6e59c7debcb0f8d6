//! Finding, after `exec`, a descriptor that the parent left open.
//!
//! A number alone proves nothing: it may have been closed since, and given to another file.
//!
//! Invariant:
//! - **Identified**: a descriptor number is used only after it was seen to name the expected file, and is
//!   never closed here.
#![expect(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::str::FromStr;
use std::{fmt, io, mem};

use rustix::io::{FdFlags, fcntl_setfd};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A process's descriptor and the identity of its file, in a form that passes through text or bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Heirloom {
    owner: u32,
    number: RawFd,
    device: u64,
    inode: u64,
}

impl Heirloom {
    pub(crate) fn of(fd: impl AsFd) -> io::Result<Self> {
        let (fd, owner) = (fd.as_fd(), std::process::id());
        let stat = rustix::fs::fstat(fd)?;
        Ok(Self { owner, number: fd.as_raw_fd(), device: stat.st_dev, inode: stat.st_ino })
    }

    pub(crate) fn inode(&self) -> u64 {
        self.inode
    }

    /// Whether the owner started this process itself.
    pub(crate) fn is_from_parent(&self) -> bool {
        std::os::unix::process::parent_id() == self.owner
    }

    /// A copy of the descriptor, if this process has inherited it. Its children no longer will.
    pub(crate) fn claim(&self) -> io::Result<Option<OwnedFd>> {
        // SAFETY: `stat` holds only integers.
        let mut stat: libc::stat = unsafe { mem::zeroed() };
        // SAFETY: the call accepts any number, and writes only to `stat`.
        let is_open = unsafe { libc::fstat(self.number, &mut stat) } == 0;
        if !is_open || (stat.st_dev, stat.st_ino) != (self.device, self.inode) {
            return Ok(None);
        }
        // SAFETY: it is open, and nothing else in this process knows of it (Identified).
        let fd = unsafe { BorrowedFd::borrow_raw(self.number) };
        fcntl_setfd(fd, FdFlags::CLOEXEC)?;
        fd.try_clone_to_owned().map(Some)
    }

    /// Opens the file afresh, through our descriptor or, if that has been closed, through the owner's.
    pub(crate) fn reopen(&self, options: &fs::OpenOptions) -> Option<File> {
        options.open(self.path()?).ok()
    }

    /// Like [`reopen`](Self::reopen), for one that another process has named. The file must be this user's, and `/proc`
    /// must call it something that starts with `kind`.
    pub(crate) fn reopen_own(&self, options: &fs::OpenOptions, kind: &str) -> Option<File> {
        let path = self.path()?;
        let is_own = fs::metadata(&path).ok()?.uid() == rustix::process::geteuid().as_raw();
        (is_own && fs::read_link(&path).ok()?.to_str()?.starts_with(kind)).then(|| options.open(path).ok())?
    }

    fn path(&self) -> Option<String> {
        ["self".to_owned(), self.owner.to_string()].into_iter().find_map(|process| {
            let path = format!("/proc/{process}/fd/{}", self.number);
            let file = fs::metadata(&path).ok()?;
            ((file.dev(), file.ino()) == (self.device, self.inode)).then_some(path)
        })
    }
}

impl fmt::Display for Heirloom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}:{}", self.owner, self.number, self.device, self.inode)
    }
}

impl FromStr for Heirloom {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut fields = text.splitn(4, ':');
        let mut next = || fields.next().unwrap_or_default();
        Ok(Self {
            owner: next().parse()?,
            number: next().parse()?,
            device: next().parse()?,
            inode: next().parse()?,
        })
    }
}
