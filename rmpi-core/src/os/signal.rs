//! Blocking signals, and receiving them through a descriptor.
//!
//! Invariant:
//! - **Plain**: the C structures used here hold only integers, so zeroed ones are valid.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use libc::{c_int, sigset_t};

/// The signals that ask something of a job and not just of its launcher.
const RELAYED: [c_int; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: the set is valid (Plain), and the calls write only to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: the call reads one set and writes the other.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

/// Holds signals back from the calling thread until it is dropped.
pub(super) struct Blocked {
    before: sigset_t,
    on_this_thread: PhantomData<*const ()>,
}

impl Blocked {
    fn new(set: &sigset_t) -> Self {
        Self { before: change_mask(libc::SIG_BLOCK, set), on_this_thread: PhantomData }
    }

    pub(super) fn all() -> Self {
        Self::new(&set_of(1..=libc::SIGRTMAX()))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, &self.before);
    }
}

/// Removes every handler and unblocks every signal, ahead of `exec`. Takes no lock and allocates nothing.
pub(super) fn reset() {
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: the action is valid (Plain), and the default disposition runs none of our code.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            // What `nohup` ignores stays ignored, but SIGPIPE was Rust's runtime's choice.
            if !matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) || signal == libc::SIGPIPE {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
    }
    change_mask(libc::SIG_SETMASK, &set_of([]));
}

/// Sends `signal` to the calling thread.
pub(crate) fn raise(signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::raise(signal) };
}

/// The usual name of a signal that ends processes.
pub(crate) fn name(signal: i32) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)+) => { match signal { $(libc::$name => Some(stringify!($name)),)+ _ => None } };
    }
    names! {
        SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE
        SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGSYS
    }
}

/// A signal that an [`Inbox`] has caught.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caught {
    pub(crate) signal: i32,
    /// Ctrl-C goes to the whole process group, so our children have had it too.
    pub(crate) from_keyboard: bool,
}

/// Catches the signals that a launcher relays, for as long as it lives. Readable when it holds one.
pub(crate) struct Inbox {
    fd: OwnedFd,
    _blocked: Blocked,
}

impl Inbox {
    pub(crate) fn open() -> io::Result<Self> {
        let set = set_of(RELAYED);
        // SAFETY: the call only reads the set.
        let fd = unsafe { libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new.
        Ok(Self { fd: unsafe { OwnedFd::from_raw_fd(fd) }, _blocked: Blocked::new(&set) })
    }

    pub(crate) fn take(&self) -> Option<Caught> {
        // SAFETY: the record is valid (Plain).
        let mut record: libc::signalfd_siginfo = unsafe { mem::zeroed() };
        // SAFETY: the call writes no more than the record.
        let read = unsafe { libc::read(self.fd.as_raw_fd(), (&raw mut record).cast(), size_of_val(&record)) };
        let signal = record.ssi_signo as i32;
        let from_keyboard = signal == libc::SIGINT && record.ssi_code == libc::SI_KERNEL;
        (read > 0).then_some(Caught { signal, from_keyboard })
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
