//! The machine's name, clock and random numbers.

use std::io;
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

pub(crate) fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
}

/// Differs between any two running kernels.
pub(crate) fn boot_id() -> io::Result<Vec<u8>> {
    std::fs::read("/proc/sys/kernel/random/boot_id")
}

pub(crate) fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}

/// The reading of a clock that never goes back and that all processes of the machine share.
#[inline]
pub(crate) fn clock() -> Duration {
    duration(clock_gettime(ClockId::Monotonic))
}

pub(crate) fn clock_resolution() -> Duration {
    duration(clock_getres(ClockId::Monotonic))
}

#[inline]
fn duration(time: Timespec) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
