//! Starting, signalling and reaping child processes.
//!
//! `std::process::Command` copies the parent's address space as soon as the child has anything to do before
//! `exec`. Here the child borrows it instead, as with `vfork`, so the cost does not depend on its size.
//!
//! Invariant:
//! - **Borrowed**: until `exec` the child runs in the parent's memory, on a stack of its own, while the
//!   calling thread is suspended. It runs no signal handler, takes no lock, allocates nothing and does not
//!   unwind.
#![expect(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use rustix::io::{Errno, FdFlags, fcntl_setfd, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

use super::cores::Cores;
use super::signal::{self, Blocked};

/// What a child runs, and what it starts with.
pub(crate) struct Image<'a> {
    /// A path, or a name to look for in this process's `PATH`.
    pub(crate) program: &'a CStr,
    /// Starts with the program's name.
    pub(crate) arguments: &'a [CString],
    /// Entries of the form `NAME=value`.
    pub(crate) environment: &'a [&'a CStr],
    pub(crate) directory: Option<&'a CStr>,
    /// Replacements for standard input, output and error.
    pub(crate) standard: [Option<BorrowedFd<'a>>; 3],
    /// Descriptors that stay open under their numbers.
    pub(crate) inherited: &'a [BorrowedFd<'a>],
    pub(crate) cores: Option<Cores>,
}

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Status(u8),
    Signal(i32),
}

/// A child process. Readable once it has ended; dropping it kills and reaps it.
///
/// It also dies with the *thread* that started it, which therefore has to keep it.
#[derive(Debug)]
pub(crate) struct Child {
    pidfd: OwnedFd,
    reaped: bool,
}

/// What the child reads, and where it leaves its error.
struct Handover<'a> {
    image: &'a Image<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    parent: Pid,
    error: Option<io::Error>,
}

impl Child {
    /// Returns when the program has been loaded, or with the reason why it could not be.
    pub(crate) fn spawn(image: &Image<'_>) -> io::Result<Self> {
        let mut handover = Handover {
            image,
            arguments: image.arguments.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect(),
            environment: image.environment.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect(),
            parent: process::getpid(),
            error: None,
        };
        // `execvpe` puts a path on the stack and, for a script, a copy of the argument pointers.
        let mut stack = Box::<[u128]>::new_uninit_slice(4096 + image.arguments.len());
        let top = stack.as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
        let mut pidfd: c_int = -1;

        let blocked = Blocked::all();
        // SAFETY: `enter` keeps to what a child may do, and the stack and `handover` outlive that (Borrowed).
        if unsafe { libc::clone(enter, top, flags, (&raw mut handover).cast(), &raw mut pidfd) } < 0 {
            return Err(io::Error::last_os_error());
        }
        drop(blocked);
        if pidfd < 0 {
            return Err(io::Error::other("starting ranks needs Linux 5.4 or later"));
        }
        // SAFETY: the kernel has made this descriptor for us.
        let child = Self { pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) }, reaped: false };
        handover.error.map_or(Ok(child), Err)
    }

    /// Sends one of the signals that have names. A child that has ended ignores it.
    pub(crate) fn signal(&self, signal: i32) {
        if let Some(signal) = Signal::from_named_raw(signal) {
            let _ = process::pidfd_send_signal(&self.pidfd, signal);
        }
    }

    pub(crate) fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    /// Waits for the child to end.
    pub(crate) fn reap(mut self) -> io::Result<Exit> {
        self.wait()
    }

    fn wait(&mut self) -> io::Result<Exit> {
        self.reaped = true;
        let status = retry_on_intr(|| process::waitid(WaitId::PidFd(self.as_fd()), WaitIdOptions::EXITED))?;
        let exit = status.and_then(|status| {
            let code = status.exit_status().map(|code| Exit::Status(code as u8));
            code.or(status.terminating_signal().map(Exit::Signal))
        });
        Ok(exit.ok_or(Errno::CHILD)?)
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            self.kill();
            // It fails only if somebody else has reaped the child.
            let _ = self.wait();
        }
    }
}

extern "C" fn enter(handover: *mut c_void) -> c_int {
    // SAFETY: `spawn` passed its `Handover`, and is suspended (Borrowed).
    let handover = unsafe { &mut *handover.cast::<Handover<'_>>() };
    let Err(error) = handover.execute();
    handover.error = Some(error);
    127
}

impl Handover<'_> {
    /// Runs in the child (Borrowed). Errors of the operating system are not allocated.
    fn execute(&self) -> io::Result<Infallible> {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(self.parent) {
            return Err(Errno::SRCH.into());
        }
        for (number, replacement) in (0..).zip(self.image.standard) {
            // SAFETY: the table of descriptors is the child's own, and nothing uses it again before `exec`.
            if replacement.is_some_and(|fd| unsafe { libc::dup2(fd.as_raw_fd(), number) } < 0) {
                return Err(io::Error::last_os_error());
            }
        }
        for fd in self.image.inherited {
            fcntl_setfd(fd, FdFlags::empty())?;
        }
        if let Some(directory) = self.image.directory {
            process::chdir(directory)?;
        }
        if let Some(cores) = &self.image.cores {
            cores.confine()?;
        }
        signal::reset();
        // SAFETY: both lists end in a null pointer, and point to strings that `image` borrows.
        unsafe {
            libc::execvpe(self.image.program.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr())
        };
        Err(io::Error::last_os_error())
    }
}

/// Has `hook` run when this process exits, while its other threads still do.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the call only notes the function.
    assert_eq!(unsafe { libc::atexit(hook) }, 0, "memory for an exit hook");
}

/// Like [`at_exit`], but only if the status is 0.
#[cfg(target_env = "gnu")]
pub(crate) fn at_success(hook: extern "C" fn()) {
    unsafe extern "C" {
        /// Its last argument is a word that it only passes on.
        safe fn on_exit(call: extern "C" fn(c_int, extern "C" fn()), hook: extern "C" fn()) -> c_int;
    }
    extern "C" fn call(status: c_int, hook: extern "C" fn()) {
        if status == 0 {
            hook();
        }
    }
    assert_eq!(on_exit(call, hook), 0, "memory for an exit hook");
}

/// Other C libraries do not tell a hook the status.
#[cfg(not(target_env = "gnu"))]
pub(crate) use at_exit as at_success;

/// Ends the process with another status, from a hook of [`at_exit`]'s. Later hooks do not run.
pub(crate) fn exit_from_hook(status: c_int) -> ! {
    // SAFETY: the call touches no memory.
    unsafe { libc::_exit(status) }
}

/// Ends this process, which a hook may do too.
pub(crate) fn exit_at_once(status: u8) -> ! {
    // SAFETY: the call runs none of our code.
    unsafe { libc::_exit(status.into()) }
}
