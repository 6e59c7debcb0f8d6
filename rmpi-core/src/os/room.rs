//! How much more shared memory this process can have.
//!
//! The kernel does not refuse memory that it lacks: it kills some process. And a process that has used up its
//! mappings aborts in its next allocation. So both are asked about beforehand, and some of each is left over.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::ensure;
use crate::error::Result;

/// How much memory is taken between two looks at what is left. Clearing it takes far longer than a look.
pub(crate) const STEP: usize = 8 << 20;

/// The most that is left over for other uses. A small machine or control group keeps a sixteenth.
const RESERVE: u64 = 256 << 20;

/// Linux's own default for the number of mappings.
const USUAL_MAPPINGS: usize = 65530;

/// Where one version of control groups keeps a group's figures.
struct Hierarchy {
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The keys of the cached files in `memory.stat`, which count as used but give way.
    caches: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        caches: ["active_file", "inactive_file"],
    },
    Hierarchy {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        caches: ["total_active_file", "total_inactive_file"],
    },
];

/// The number after `key` at the start of a line.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|&word| word == key).and(words.next())?.parse().ok()
    })
}

fn number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn spare(total: u64, free: u64) -> u64 {
    free.saturating_sub(RESERVE.min(total / 16))
}

fn spare_in_machine(root: &Path) -> Option<u64> {
    let text = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let bytes = |key| field(&text, key).map(|kilobytes| kilobytes << 10);
    Some(spare(bytes("MemTotal:")?, bytes("MemAvailable:")? + bytes("SwapFree:")?))
}

impl Hierarchy {
    fn spare_in(&self, group: &Path) -> Option<u64> {
        let (limit, usage) = (number(&group.join(self.limit))?, number(&group.join(self.usage))?);
        let details = fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
        let cached: u64 = self.caches.iter().filter_map(|key| field(&details, key)).sum();
        Some(spare(limit, limit.saturating_sub(usage.saturating_sub(cached))))
    }

    /// The least that the process's group and those above it have to spare. A container sees only the topmost.
    fn spare(&self, root: &Path, memberships: &str) -> Option<u64> {
        let group = memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == self.controller).then_some(Path::new(group))
        })?;
        group.ancestors().filter_map(|group| self.spare_in(&root.join(self.mount).join(group))).min()
    }
}

/// The bytes that can be had now, and what sets that bound.
fn tightest(root: &Path) -> Option<(u64, &'static str)> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let groups = HIERARCHIES.iter().filter_map(|hierarchy| hierarchy.spare(root, &memberships));
    let machine = spare_in_machine(root).map(|bytes| (bytes, "the machine"));
    groups.map(|bytes| (bytes, "this process's control group")).chain(machine).min()
}

/// Fails if `len` more bytes cannot be had now. It looks only once in a [`STEP`], so the rest is taken on trust.
pub(crate) fn check(len: usize) -> Result<()> {
    static UNCHECKED: AtomicUsize = AtomicUsize::new(0);
    if UNCHECKED.fetch_add(len.min(STEP), Ordering::Relaxed) + len.min(STEP) < STEP {
        return Ok(());
    }
    if let Some((spare, bound)) = tightest(Path::new("/")) {
        ensure!(
            len as u64 <= spare,
            NoMem,
            "cannot get {len} bytes of shared memory: {bound} has {spare} to spare"
        );
    }
    UNCHECKED.store(0, Ordering::Relaxed);
    Ok(())
}

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// One of the mappings that the kernel allows a process.
#[derive(Debug)]
pub(super) struct MappingPermit(());

impl MappingPermit {
    pub(super) fn take() -> Result<Self> {
        static ALLOWED: LazyLock<usize> = LazyLock::new(|| {
            number(Path::new("/proc/sys/vm/max_map_count")).map_or(USUAL_MAPPINGS, |count| count as usize)
        });
        let (held, permit) = (MAPPINGS.fetch_add(1, Ordering::Relaxed), Self(()));
        let (allowed, most) = (*ALLOWED, *ALLOWED - *ALLOWED / 8);
        ensure!(
            held < most,
            NoMem,
            "cannot map more than {most} pieces of shared memory while vm.max_map_count is {allowed}"
        );
        Ok(permit)
    }
}

impl Drop for MappingPermit {
    fn drop(&mut self) {
        MAPPINGS.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) =
        ("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 2097152 kB\nSwapFree: 1048576 kB\n");

    fn tightest_with(files: &[(&str, &str)]) -> Option<(u64, &'static str)> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        tightest(root.path())
    }

    #[test]
    fn the_machine_spares_its_free_memory_and_swap_less_a_reserve() {
        assert_eq!(tightest_with(&[MACHINE]), Some(((3 << 30) - RESERVE, "the machine")));
        assert_eq!(tightest_with(&[]), None);
    }

    #[test]
    fn a_limit_on_a_group_above_counts_and_cached_files_do_not() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/job/task\n"),
            ("sys/fs/cgroup/job/task/memory.max", "max\n"),
            ("sys/fs/cgroup/job/task/memory.current", "5\n"),
            ("sys/fs/cgroup/job/memory.max", "1600\n"),
            ("sys/fs/cgroup/job/memory.current", "1500\n"),
            ("sys/fs/cgroup/job/memory.stat", "file 900\ninactive_file 400\nactive_file 200\n"),
        ];
        assert_eq!(tightest_with(&files), Some((600, "this process's control group")));
    }

    #[test]
    fn a_container_of_the_first_version_has_its_group_at_the_top() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1600\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n"),
        ];
        assert_eq!(tightest_with(&files), Some((800, "this process's control group")));
    }
}
