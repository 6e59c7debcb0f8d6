//! Blocking signals, and receiving them through a descriptor.
//!
//! Invariant:
//! - **Plain**: the C structures used here hold only integers, so zeroed ones are valid.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{io, mem, ptr};

use libc::{c_int, sigset_t};

/// The signals that ask something of a job and not just of its launcher.
const RELAYED: [c_int; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

/// Asks a job what its ranks are doing, and ends nothing.
const QUIT: c_int = libc::SIGQUIT;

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
    // SAFETY: ignoring runs none of our code. The keyboard's signal also reaches wrappers, and ranks that are starting.
    unsafe { libc::signal(QUIT, libc::SIG_IGN) };
    change_mask(libc::SIG_SETMASK, &set_of([]));
}

/// Runs `spawn`, whose new thread then takes no signal that is meant for the program's own.
pub(crate) fn while_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let _blocked = Blocked::all();
    spawn()
}

/// Has SIGQUIT set `flag` to 1, unless the program has a handler for it.
pub(crate) fn flag_quit(flag: &'static AtomicU32) {
    static FLAG: OnceLock<&AtomicU32> = OnceLock::new();
    extern "C" fn handle(_: c_int) {
        FLAG.get().inspect(|flag| flag.store(1, Ordering::Relaxed));
    }
    FLAG.get_or_init(|| flag);
    // SAFETY: the action is valid (Plain), and the handler only loads and stores atomics.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(QUIT, ptr::null(), &mut action);
        if matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            (action.sa_sigaction, action.sa_flags) = (handle as *const () as usize, libc::SA_RESTART);
            libc::sigaction(QUIT, &action, ptr::null_mut());
        }
    }
}

/// Whether a set of signals, as `/proc` writes it, has one that is neither a fault, ours nor the C library's.
pub(super) fn has_requests(set: u64) -> bool {
    let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
    let others = faults.into_iter().chain([QUIT]).chain(32..libc::SIGRTMIN());
    others.fold(set, |set, signal| set & !(1 << (signal - 1))) != 0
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
