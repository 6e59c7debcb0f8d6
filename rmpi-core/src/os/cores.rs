//! The cores on which a thread may run.

use std::time::Duration;
use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

/// Cores are numbered below this.
pub(crate) const MAX_CORES: usize = CpuSet::MAX_CPU;

/// A set of cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cores(CpuSet);

impl Cores {
    /// Those that the calling thread may use. Unknown on a machine with more than [`MAX_CORES`].
    pub(crate) fn allowed() -> Option<Self> {
        sched_getaffinity(None).ok().map(Self)
    }

    pub(crate) fn only(core: usize) -> Self {
        let mut set = CpuSet::new();
        set.set(core);
        Self(set)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.count() as usize
    }

    /// The members in ascending order, starting at `first` and wrapping round.
    pub(crate) fn starting_at(&self, first: usize) -> impl Iterator<Item = usize> + Clone {
        (first..first + MAX_CORES).map(|core| core % MAX_CORES).filter(|&core| self.0.is_set(core))
    }

    /// Whether all lie in one `part` of the machine, which is `core` or `package`. Unknown without sysfs.
    pub(crate) fn share(&self, part: &str) -> Option<bool> {
        let mates =
            |core| fs::read(format!("/sys/devices/system/cpu/cpu{core}/topology/{part}_cpus_list")).ok();
        let lists: Vec<_> = self.starting_at(0).map(mates).collect::<Option<_>>()?;
        Some(lists.iter().all(|list| *list == lists[0]))
    }

    /// Confines the calling thread to these cores. It runs on one of them when this returns.
    pub(crate) fn confine(&self) -> io::Result<()> {
        Ok(sched_setaffinity(None, &self.0)?)
    }
}

/// The core on which the calling thread ran a moment ago.
pub(crate) fn current() -> usize {
    sched_getcpu()
}

/// How long the calling thread has run on any core.
pub(crate) fn run_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
