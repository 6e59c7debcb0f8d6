//! What the kernel says of a process's threads: whether they sleep, and who could wake them.
//!
//! It all comes from `/proc`, and disturbs no thread. Whatever cannot be read or understood gives `None` or `false`.

use std::ops::Range;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::{fs, process};

use super::signal;

/// What the scheduler does with a thread, from the most active to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    Running,
    /// By a signal or a debugger.
    Stopped,
    Asleep,
}

/// One look at a thread. If two are equal and find it asleep, it has not run in between.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Thread {
    id: u32,
    pub(crate) activity: Activity,
    /// How often it has left a core.
    switches: u64,
    /// Whether its process has a handler for a signal by which somebody outside could ask something of it.
    handles_signals: bool,
}

/// A process of this user's.
#[derive(Clone, Copy)]
pub(crate) struct Process(pub(crate) u32);

/// A range of a process's addresses.
struct Region {
    addresses: Range<u64>,
    is_private: bool,
    /// The device, as `/proc` writes it, and the inode.
    file: String,
}

impl Process {
    fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Names of files and threads need not be UTF-8.
    fn read(self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.path(name)).ok()?).into_owned())
    }

    /// Its threads, but for the calling one. Nothing if one has started or ended meanwhile.
    pub(crate) fn threads(self) -> Option<Vec<Thread>> {
        let id = |entry: std::io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
        let ids: Vec<u32> = fs::read_dir(self.path("task")).ok()?.map(id).collect::<Option<_>>()?;
        let caller = (self.0 == process::id()).then(|| rustix::thread::gettid().as_raw_pid() as u32);
        ids.iter().filter(|&&id| Some(id) != caller).map(|&id| self.thread(id, ids.len())).collect()
    }

    fn thread(self, id: u32, siblings: usize) -> Option<Thread> {
        let status = self.read(&format!("task/{id}/status"))?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let number = |name| field(name)?.parse::<u64>().ok();
        let activity = match field("State:")?.chars().next()? {
            'S' => Activity::Asleep,
            'T' | 't' => Activity::Stopped,
            _ => Activity::Running,
        };
        (number("Threads:")? == siblings as u64).then_some(Thread {
            id,
            activity,
            switches: number("voluntary_ctxt_switches:")? + number("nonvoluntary_ctxt_switches:")?,
            handles_signals: signal::has_requests(u64::from_str_radix(field("SigCgt:")?, 16).ok()?),
        })
    }

    /// Whether it maps `shared`, and nothing can wake any of these sleeping threads but another of its own, or one of
    /// a process that maps that too. A time limit, a descriptor or a signal's handler could.
    pub(crate) fn depends_only_on(self, shared: impl AsFd, threads: &[Thread]) -> bool {
        let Some((regions, shared)) = self.regions().zip(file_name(shared)) else { return false };
        let is_closed_in = |thread: &Thread| {
            let is_within_process = match self.system_call(thread)? {
                (libc::SYS_futex, [address, operation, _, 0]) if is_futex_wait(operation as i32) => {
                    let region = regions.iter().find(|region| region.addresses.contains(&address))?;
                    if region.file == shared {
                        return Some(true);
                    }
                    region.is_private
                }
                (number, [set, _, _, timeout]) if is_epoll_wait(number) && (timeout as i32) < 0 => {
                    self.is_idle_reactor(set, threads)?
                }
                _ => false,
            };
            // A handler may post a semaphore, or write to the reactor.
            Some(is_within_process && !thread.handles_signals)
        };
        regions.iter().any(|region| region.file == shared)
            && threads.iter().all(|thread| is_closed_in(thread) == Some(true))
    }

    /// The number and first arguments of the call that a thread sleeps in.
    fn system_call(self, thread: &Thread) -> Option<(libc::c_long, [u64; 4])> {
        let text = self.read(&format!("task/{}/syscall", thread.id))?;
        let mut words = text.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let mut argument = || hexadecimal(words.next()?.strip_prefix("0x")?);
        Some((number, [argument()?, argument()?, argument()?, argument()?]))
    }

    fn regions(self) -> Option<Vec<Region>> {
        let region = |line: &str| {
            let words: Vec<&str> = line.split_whitespace().take(5).collect();
            let [addresses, access, _, device, inode] = words[..] else { return None };
            let (start, end) = addresses.split_once('-')?;
            let (addresses, file) = (hexadecimal(start)?..hexadecimal(end)?, format!("{device} {inode}"));
            Some(Region { addresses, is_private: access.ends_with('p'), file })
        };
        self.read("maps")?.lines().map(region).collect()
    }

    /// Whether an epoll set holds just what tokio's does when no task waits for input: an eventfd under the key 0, by
    /// which other threads wake it, and perhaps a socket under the key 1, which its signal handlers write to.
    fn is_idle_reactor(self, set: u64, threads: &[Thread]) -> Option<bool> {
        let (members, mut keys) = (self.read(&format!("fdinfo/{set}"))?, Vec::new());
        for line in members.lines().filter(|line| line.starts_with("tfd:")) {
            let words: Vec<&str> = line.split_whitespace().collect();
            let [_, fd, _, _, _, key, ..] = words[..] else { return None };
            let target = fs::read_link(self.path(&format!("fd/{fd}"))).ok()?;
            let is_tokios = match key {
                "0" => target.as_os_str() == "anon_inode:[eventfd]",
                // A child could have the other end.
                "1" => self.is_own_socket(fd.parse().ok()?) && threads.iter().all(|it| self.is_childless(it)),
                _ => false,
            };
            keys.push(is_tokios.then_some(key)?);
        }
        keys.sort_unstable();
        Some(matches!(keys[..], ["0"] | ["0", "1"]))
    }

    fn is_childless(self, thread: &Thread) -> bool {
        self.read(&format!("task/{}/children", thread.id)).is_some_and(|children| children.is_empty())
    }

    /// Whether a descriptor is one of a pair of sockets that the process has made.
    fn is_own_socket(self, fd: i32) -> bool {
        use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
        let check = || {
            let pid = Pid::from_raw(self.0 as i32)?;
            let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
            let socket = pidfd_getfd(process, fd, PidfdGetfdFlags::empty()).ok()?;
            // A socket that listens has its maker's credentials too.
            let is_connected = rustix::net::getpeername(&socket).is_ok();
            Some(is_connected && rustix::net::sockopt::socket_peercred(&socket).ok()?.pid == pid)
        };
        check() == Some(true)
    }
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// How a [`Region`] names this file.
fn file_name(file: impl AsFd) -> Option<String> {
    let status = rustix::fs::fstat(file).ok()?;
    let (major, minor) = (rustix::fs::major(status.st_dev), rustix::fs::minor(status.st_dev));
    Some(format!("{major:02x}:{minor:02x} {}", status.st_ino))
}

fn is_futex_wait(operation: i32) -> bool {
    matches!(operation & libc::FUTEX_CMD_MASK, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
}

fn is_epoll_wait(number: libc::c_long) -> bool {
    #[cfg(target_arch = "x86_64")]
    if number == libc::SYS_epoll_wait {
        return true;
    }
    number == libc::SYS_epoll_pwait
}
