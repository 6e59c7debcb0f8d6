//! The machine's name and clock.

use std::time::Duration;

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

pub(crate) fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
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
