//! A pipe that ties a process to a distant ancestor, which holds the reading end.
//!
//! The kernel kills the process when that end closes. This reaches through any number of shells and
//! debuggers, where a parent-death signal covers one generation. The process can also write a byte to
//! call the ancestor's attention. The ancestor only polls: reading would kill, too.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::inherit::Heirloom;

/// From `<asm-generic/fcntl.h>`.
const F_SETSIG: libc::c_int = 10;

/// The descendant's end.
#[derive(Debug)]
pub(crate) struct Lifeline(File);

impl Lifeline {
    /// Ties this process to the pipe whose writing end is `pipe`, if that can be reached.
    pub(crate) fn tie(pipe: &Heirloom) -> io::Result<Option<Self>> {
        // Whom to signal is a property of the open file, so each process needs its own.
        let Some(file) = pipe.reopen(File::options().write(true)) else { return Ok(None) };
        for (command, argument) in [
            (libc::F_SETOWN, std::process::id() as libc::c_int),
            (F_SETSIG, libc::SIGKILL),
            (libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK),
        ] {
            // SAFETY: these commands take an integer and touch no memory.
            if unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        // Only an error is reported when no event is asked for: the other end closed before we were tied.
        if poll(&mut [PollFd::new(&file, PollFlags::empty())], Some(&Timespec::default()))? > 0 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(Some(Self(file)))
    }

    /// Makes the ancestor's end readable.
    pub(crate) fn tug(&self) {
        // A full pipe is readable already, and a broken one kills us.
        let _ = (&self.0).write(&[0]);
    }
}

/// Another job's lifeline, as seen by a process that is not tied to it.
#[derive(Debug)]
pub(crate) struct Lookout(File);

impl Lookout {
    pub(crate) fn on(pipe: &Heirloom) -> Option<Self> {
        pipe.reopen_own(File::options().write(true), "pipe:").map(Self)
    }

    /// Sleeps until the reading end has closed.
    pub(crate) fn await_end(&self) {
        // The call fails only for a signal or for want of memory.
        while poll(&mut [PollFd::new(&self.0, PollFlags::empty())], None) != Ok(1) {}
    }
}
